//! `NAME.service`: the systemd unit that runs a plan's executable in real time, without privileges.

use std::collections::BTreeSet;

use serde_json::json;

use super::package::{package_name, render};
use crate::analysis::Analysis;
use crate::ir::{Access, Epoch, Node, Source};
use crate::plan::Part;
use crate::rust::MARKER;

const TEMPLATE: &str = include_str!("../../templates/service.hbs");

/// What is locked beside the plan's memory: code, the heap, the main stack, and a device's buffer.
const OTHER_MEBIBYTES: u64 = 64;

/// Spells what is not printable as Rust would, and keeps `%` from starting a specifier.
fn text(raw: &str) -> String {
    let spell = |c: char| match c {
        '%' => "%%".into(),
        c if is_plain(c) => c.to_string(),
        c => c.escape_default().to_string(),
    };
    raw.chars().map(spell).collect()
}

fn is_plain(c: char) -> bool {
    c == ' ' || c.is_ascii_graphic() || c.is_alphanumeric()
}

fn quoted(word: &str) -> String {
    format!("\"{}\"", text(word).replace('\\', "\\\\").replace('"', "\\\""))
}

/// Whether the plan alone names a path below `root`, in a way that a unit can repeat.
fn is_fixed(path: &str, root: &str) -> bool {
    path.starts_with(root)
        && path.chars().all(|c| is_plain(c) && c != '{')
        && !path.split('/').any(|part| part == "..")
}

pub fn unit(plan: &str, analysis: &Analysis) -> String {
    let mut sources = analysis.query.used().filter_map(|(_, node)| node.as_source());
    let endless = sources.any(|source| source.connector.needs().path.is_none());
    // Wrong usage does not mend itself. After exit 3, a restart would undo the stop that the plan
    // asked for, or read the same files again.
    let final_statuses = if endless && !analysis.plan.schedule.stop_on_breach { "2" } else { "2 3" };
    let archives = analysis.archives().map(|(_, archive, _)| Access::Folder(archive.path.value.clone()));
    let states =
        analysis.query.used().filter_map(|(_, node)| node.persist.as_ref()?.path.value.rsplit_once('/'));
    let archives = archives.chain(states.map(|(folder, _)| Access::Folder(folder.into())));
    let access: BTreeSet<Access> = analysis.needs().flat_map(|needs| needs.access).chain(archives).collect();
    let (mut folders, mut devices) = (Vec::new(), BTreeSet::new());
    let (mut modules, mut groups) = (Vec::new(), Vec::new());
    for access in &access {
        match access {
            // With the dash, it may be missing until the executable makes it.
            Access::Folder(path) if is_fixed(path, "/") => {
                folders.push(json!({ "path": quoted(path), "optional": quoted(&format!("-{path}")) }))
            }
            Access::Device { path, .. } if is_fixed(path, "/dev/") => _ = devices.insert(quoted(path)),
            Access::Device { class, .. } => _ = devices.insert(format!("char-{class}")),
            Access::Driver { class, module } => {
                devices.insert(format!("char-{class}"));
                modules.push(module);
            }
            Access::Group(group) => groups.push(group),
            Access::Can => modules.extend([&"can", &"can_raw"]),
            Access::Folder(_) | Access::Network | Access::LowPort | Access::Environment => {}
        }
    }
    // A peer's timestamps and certificates are held against the clock, which a run reads only once.
    let is_live = |node: &Node| node.epoch == Epoch::Unix || node.as_source().is_some_and(Source::is_live);
    let needs_clock =
        access.contains(&Access::Network) || analysis.query.used().any(|(_, node)| is_live(node));
    let values = json!({
        "needs_clock": needs_clock,
        "watchdog": analysis.plan.target.watchdog.as_ref().map(|watchdog| &watchdog.device),
        "has_sockets": access.contains(&Access::Network),
        "has_can": access.contains(&Access::Can),
        "reads_environment": access.contains(&Access::Environment),
        "has_low_port": access.contains(&Access::LowPort),
        "hands_over": !analysis.plan.target.left_out.has(Part::HandOver),
        "marker": MARKER,
        "name": package_name(plan),
        "plan": text(plan),
        "spins": analysis.plan.target.spins(),
        "endless": endless,
        "final_statuses": final_statuses,
        "priority": analysis.schedule.tasks.iter().map(|task| task.priority).max(),
        "locked_mebibytes": analysis.sizes.memory.total().0.div_ceil(1 << 20) + OTHER_MEBIBYTES,
        "devices": devices,
        "modules": modules,
        "groups": groups,
        "folders": folders,
    });
    render(TEMPLATE, &values)
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::{Options, Text, compile};

    const SIMULATED: &str = "kind = 'simulate', columns.x = { type = 'f64', signal = 't' }";

    const LATENCY: &str = "/dev/cpu_dma_latency w";

    fn unit_of(name: &str, source: &str, rest: &str, boards: &[&str]) -> String {
        let sinks = boards.iter().enumerate().map(|(n, path)| {
            let line = format!("columns.x = {{ channel = {}, range = '±10 V', safe = 0 }}", n / 2);
            format!("sink.s{n} = {{ from = 'a', kind = 'comedi', board = 'ni-pci-6024e', device = {path:?}, {line} }}\n")
        });
        let rest = rest.to_owned() + &sinks.collect::<String>();
        let plan = format!(
            "source.a = {{ rate = '1 kHz', class = 'event', {source} }}
             sink.out = {{ from = 'a', kind = 'discard' }}
             {rest}"
        );
        let compilation = compile(Text::new("plan.toml", &plan), None, Options::default()).unwrap();
        unit(name, &compilation.analysis)
    }

    fn values<'a>(unit: &'a str, key: &str) -> Vec<&'a str> {
        unit.lines().filter_map(|line| line.strip_prefix(key)?.strip_prefix('=')).collect()
    }

    #[test]
    fn each_device_is_allowed_once_and_brings_its_group() {
        let unit = unit_of("rig", SIMULATED, "", &["/dev/comedi1", "/dev/comedi0", "/dev/comedi1"]);
        assert_eq!(values(&unit, "DeviceAllow"), [LATENCY, r#""/dev/comedi0" rw"#, r#""/dev/comedi1" rw"#]);
        assert_eq!(values(&unit, "SupplementaryGroups"), ["iocard"]);
        // A group that does not exist would keep the service from starting.
        assert!(!unit_of("rig", SIMULATED, "", &[]).contains("iocard"));
    }

    #[test]
    fn sockets_get_the_network_and_no_more_rights_than_they_need() {
        let on = |keys: &str| unit_of("rig", &format!("format = 'json', columns.x = 'f64', {keys}"), "", &[]);
        let low = on("kind = 'udp', address = '[::1]:514'");
        let high = on("kind = 'udp', address = '[::1]:5140'");
        assert_eq!(values(&low, "AmbientCapabilities"), ["CAP_NET_BIND_SERVICE"]);
        assert_eq!(values(&low, "CapabilityBoundingSet"), ["CAP_NET_BIND_SERVICE"]);
        assert_eq!(values(&high, "CapabilityBoundingSet"), [""]);
        assert_eq!(
            (values(&high, "After"), values(&high, "EnvironmentFile")),
            (vec!["network-online.target", "time-sync.target"], vec![])
        );
        let broker = on("kind = 'mqtt', address = 'localhost:883', topic = 'a', credentials.env = 'LOGIN'");
        assert_eq!(values(&broker, "EnvironmentFile"), ["-/etc/qstream/rig.env"]);
        assert_eq!(values(&broker, "CapabilityBoundingSet"), [""]);
        assert!(!unit_of("rig", SIMULATED, "", &[]).contains("network-online"));
    }

    #[test]
    fn an_opcua_client_gets_the_network_its_login_and_the_folder_of_its_certificate() {
        let source = "kind = 'opcua', address = 'localhost', columns.x = { type = 'f64', node = 'i=1' }";
        let unit = unit_of("rig", &format!("{source}, pki = '/etc/pki', credentials.env = 'LOGIN'"), "", &[]);
        assert_eq!(values(&unit, "RestrictAddressFamilies"), ["AF_UNIX AF_INET AF_INET6"]);
        assert_eq!(values(&unit, "EnvironmentFile"), ["-/etc/qstream/rig.env"]);
        assert_eq!(values(&unit, "ReadWritePaths"), [r#""-/etc/pki""#]);
    }

    #[test]
    fn a_folder_outside_the_state_directory_is_mounted_and_writable() {
        let source = format!("{SIMULATED}, retain = {{ keep = '1 s', path = '/home/5% of it' }}");
        let unit = unit_of("rig", &source, "sink.kept = { from = 'a', kind = 'store', keep = '1 s' }", &[]);
        assert_eq!(values(&unit, "RequiresMountsFor"), [r#""/home/5%% of it""#]);
        assert_eq!(values(&unit, "ReadWritePaths"), [r#""-/home/5%% of it""#]);
        let broker =
            "kind = 'mqtt', address = 'localhost', topic = 'a', format = 'json', spool.path = '/home/spool'";
        let unit = unit_of("rig", SIMULATED, &format!("sink.up = {{ from = 'a', {broker} }}"), &[]);
        assert_eq!(values(&unit, "ReadWritePaths"), [r#""-/home/spool""#]);
        let total =
            "stream.t = { from = 'a', select.e = 'integral(x)', persist.path = '/home/totals/t.state' }
                     sink.t = { from = 't', kind = 'discard' }";
        assert_eq!(values(&unit_of("rig", SIMULATED, total, &[]), "ReadWritePaths"), [r#""-/home/totals""#]);
    }

    #[test]
    fn the_watchdog_and_the_latency_device_are_allowed_and_given_to_the_user() {
        let unit = unit_of("rig", SIMULATED, "target.watchdog = '/dev/watchdog1'", &[]);
        assert_eq!(values(&unit, "DeviceAllow"), [LATENCY, "/dev/watchdog1 w"]);
        assert_eq!(
            values(&unit, "ExecStartPre"),
            ["-+/bin/chown qstream /dev/cpu_dma_latency", "-+/bin/chown qstream /dev/watchdog1"]
        );
    }

    #[test]
    fn only_a_plan_with_unix_time_waits_for_the_clock() {
        let board = "kind = 'comedi', device = '/dev/comedi0', board = 'comedi-test', \
                     columns.x = { type = 'f64', channel = 0, range = '±5 V' }";
        let socket = "kind = 'udp', address = '[::1]:5140', format = 'json', columns.x = 'f64'";
        for (source, waits) in [(SIMULATED, false), (board, true), (socket, true)] {
            let unit = unit_of("rig", source, "", &[]);
            assert_eq!(values(&unit, "After").contains(&"time-sync.target"), waits);
            assert_eq!(unit.contains("systemd-time-wait-sync"), waits);
        }
    }

    #[test]
    fn restarts_have_a_limit() {
        let unit = unit_of("rig", SIMULATED, "", &[]);
        assert_eq!(
            ["StartLimitIntervalSec", "StartLimitBurst"].map(|key| values(&unit, key)),
            [["1h"], ["20"]]
        );
    }

    #[test]
    fn the_users_text_stays_text() {
        let devices = [r#"/dev/a "b" %h\"#, "board", "/dev/../board"];
        assert!(!is_fixed("/dev/x\nUser=root", "/dev/"));
        let unit = unit_of("Prüfung 5%n\nUser=root\\", SIMULATED, "", &devices);
        assert_eq!(values(&unit, "Description"), [r"Prüfung 5%%n\nUser=root\ (QStream)"]);
        assert_eq!(values(&unit, "DeviceAllow"), [LATENCY, r#""/dev/a \"b\" %%h\\" rw"#, "char-comedi rw"]);
        assert_eq!(values(&unit, "User"), ["qstream"]);
    }

    #[test]
    fn a_run_that_was_meant_to_end_is_not_restarted() {
        for (source, rest, restart, statuses) in [
            (SIMULATED, "", "always", "2"),
            (SIMULATED, "schedule.on_breach = 'stop'", "always", "2 3"),
            ("kind = 'csv', path = 'a.csv', columns.x = 'f64'", "", "on-failure", "2 3"),
        ] {
            let unit = unit_of("rig", source, rest, &[]);
            assert_eq!(values(&unit, "Restart"), [restart]);
            assert_eq!(values(&unit, "RestartPreventExitStatus"), [statuses]);
        }
    }
}
