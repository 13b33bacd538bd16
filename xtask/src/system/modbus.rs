//! Sources, a sink and the probe against the servers of pymodbus and libmodbus, on TCP and behind a pseudo-terminal.

use std::ffi::OsStr;
use std::path::Path;

use super::System;
use super::debian::Unpacked;
use super::process::{Process, until};
use crate::checkout::{Result, Words, ensure, output};
use crate::python;

/// Each with the keys that lead there, and the flags of the probe.
const LINKS: [(&str, &str, &str); 2] = [
    ("tcp", "address = \"{place}\"", "--unit-id 1"),
    ("rtu", "device = \"{place}\"\nbaud = 115200", "--baud 115200"),
];
const ROW: &str = "230.5,-0.15625,4000000000,6.02214076e+23,-61.5,-4611686018427387905,PM5100,true,false,false,true,true,true,";
/// As the server decodes what is written.
const DRIVEN: &str = "100.0 -615 -156250 1 1 0 1 1";
const SAFE: &str = "-1.0 0 0 0 0 1 1 0";

pub fn agrees_with_other_servers(system: &System) -> Result<()> {
    let python = python::with(python::PYMODBUS, &system.tools.join("pymodbus"))?;
    let library = Unpacked::files(system.tools.join("libmodbus"), &["libmodbus5"], &["*/libmodbus.so.*"])?;
    let library = library.find("lib/x86_64-linux-gnu/libmodbus.so.5")?;
    for (link, keys, flags) in LINKS {
        let plan = include_str!("../../system/modbus.toml").replace("\nLINK\n", &format!("\n{keys}\n"));
        let executable = system.build(&system.folder.write(&format!("{link}.toml"), plan)?)?;
        for (peer, which) in [("pymodbus", OsStr::new("pymodbus")), ("libmodbus", library.as_os_str())] {
            let (name, script) =
                (format!("{peer}-{link}"), system.checkout.root.join("xtask/system/modbus_server.py"));
            let _server =
                Process::start(system, &name, system.command(&python).arg(script).arg(which).arg(link))?;
            agrees(system, &name, &executable, flags).map_err(|error| format!("{name}: {error}"))?;
        }
    }
    Ok(())
}

fn agrees(system: &System, server: &str, executable: &Path, probe_flags: &str) -> Result<()> {
    let read = |ending: &str| system.folder.read(&format!("{server}{ending}")).unwrap_or_default();
    let shows = |state: &str| {
        until(&format!("the server has {state}"), || read(".out").ends_with(&format!("\n{state}\n")))
    };
    until("the server listens", || read(".out").lines().count() > 1)?;
    let place = read(".out").lines().next().unwrap_or_default().to_owned();
    let source =
        output(system.command(system.qsc).arg("probe").arg(format!("modbus://{place}")).words(probe_flags))?;
    let finds =
        ["holding = 0 }  # 17254; as f32 in ABCD 230.5", "coil = 11 }  # true", "discrete = 9 }  # true"];
    ensure(finds.iter().all(|line| source.contains(line)), format!("the probe says\n{source}"))?;

    let start = |name: &str| {
        let flags =
            format!("--param=place={place} --output=out={server}-{name}.csv --report={server}-{name}.json");
        Process::start(system, &format!("{server}-{name}"), system.command(executable).words(&flags))
    };
    let mut run = start("stopped")?;
    shows(DRIVEN)?;
    until("there are rows", || read("-stopped.csv").lines().count() > 5)?;
    run.signal("HUP")?;
    until("it has taken over", || read("-stopped.err").contains("has taken over"))?;
    until("there are more rows", || read("-stopped.csv").lines().count() > 20)?;
    run.signal("TERM")?;
    // The unit that has never answered makes it 3.
    ensure(run.exit_code()? == Some(3), read("-stopped.err"))?;
    shows(SAFE)?;
    let bins: String = (0..70).map(|bin| format!(",{:?}", f64::from(bin) / 4.0)).collect();
    for row in read("-stopped.csv").lines().skip(1) {
        ensure(
            row.split_once(',').is_some_and(|(_, values)| values == [ROW, &bins].concat()),
            format!("a row is {row}"),
        )?;
    }
    let report = system.folder.json(&format!("{server}-stopped.json"))?;
    let count = |source: &str, key: &str| report["sources"][source][key].as_u64().unwrap_or(u64::MAX);
    // Of its six requests, the one beyond the server's registers is refused.
    let polls = count("meter", "requests") as f64 / 6.0;
    let holds = (count("meter", "illegal_data_address") as f64 - polls).abs() < 1.0
        && (read("-stopped.csv").lines().count() as f64 - 1.0 - polls).abs() < 3.0
        && ["timeouts", "garbled", "outages"].iter().all(|key| count("meter", key) == 0)
        && count("dead", "timeouts") == count("dead", "requests")
        && (2.0..polls / 2.0).contains(&(count("dead", "requests") as f64))
        && report["sinks"]["drive"]["lost"] == 0;
    ensure(holds, read("-stopped.err"))?;

    let mut run = start("killed")?;
    shows(DRIVEN)?;
    run.signal("USR1")?;
    ensure(run.exit_code()?.is_none(), read("-killed.err"))?;
    shows(SAFE)
}
