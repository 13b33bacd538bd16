//! The monitor of a real executable, from before its start to after its end.

use std::fs;
use std::os::unix::fs::PermissionsExt;
use std::path::Path;
use std::process::{Command, Stdio};

use super::browser::Browser;
use super::client::{Monitor, lint, value};
use super::{COLUMN, SINK, SOURCE, STREAM, Setting};
use crate::checkout::{Result, ensure, output};
use crate::system::process::{Process, eventually};

/// Every chart has coloured pixels. Its axes and its grid are grey. They are read from a copy, since
/// Chromium warns when a canvas is read twice.
const CHARTS_ARE_DRAWN: &str = "all('figure').every((figure) => {
    const canvas = figure.querySelector('canvas');
    const copy = new OffscreenCanvas(canvas.width, canvas.height).getContext('2d');
    copy.drawImage(canvas, 0, 0);
    const { data } = copy.getImageData(0, 0, canvas.width, canvas.height);
    return data.filter((red, at) => at % 4 == 0 && data[at + 3] > 128 && Math.abs(red - data[at + 2]) > 100).length > 20;
})";

pub fn start(executable: &Path, arguments: &[&str]) -> Result<Process> {
    let run = Process(Command::new(executable).args(arguments).stderr(Stdio::null()).spawn()?);
    let socket = format!("@qstream/{}\n", run.0.id());
    eventually("the executable listens", || Ok(fs::read_to_string("/proc/net/unix")?.contains(&socket)))?;
    Ok(run)
}

fn is_found(setting: &Setting, pid: &str) -> Result<()> {
    setting.qsc("monitor --metrics", 0, "qstream_up{plan=\"pages\"} 1")?;
    setting.qsc("monitor other", 2, &format!("{pid}  pages"))?;
    let second = start(&setting.executable, &[])?;
    let list = setting.qsc("monitor", 2, &format!("{}  pages", second.0.id()))?;
    ensure(list.contains("several") && list.contains(pid), list)?;
    lint(setting, &setting.qsc(&format!("monitor {pid} --metrics"), 0, "qstream_source_read_total")?)
}

fn is_private(setting: &Setting, monitor: &Monitor) -> Result<()> {
    let Monitor { address, token, .. } = monitor;
    let port = address.strip_prefix("127.0.0.1:").ok_or(format!("{address} is not loopback"))?;
    let listener = format!(" 0100007F:{:04X} 00000000:0000 0A ", port.parse::<u16>()?);
    ensure(fs::read_to_string("/proc/net/tcp")?.contains(&listener), "it does not listen on loopback alone")?;
    for path in ["/", "/view", "/chart?of=%7B%22search%22:%22x%22%7D&from=0&to=1&pixels=9", "/metrics"] {
        for (host, token, wanted) in [
            (&address[..], "", 401),
            (address, &token[1..], 401),
            ("rebound.example", token, 403),
            ("localhost", token, 200),
        ] {
            let (status, _) = monitor.get(path, host, token)?;
            ensure(status == wanted, format!("{path} at {host} with `{token}` gives {status}"))?;
        }
    }
    ensure(
        monitor.get("/chart?of=1&from=0&to=nan", address, token)?.0 == 400,
        "a chart of nothing is served",
    )?;
    ensure(fs::metadata("token")?.permissions().mode() & 0o777 == 0o600, "others may read the token")?;
    setting.qsc(&format!("monitor --port {port}"), 2, "give another --port")?;
    fs::write("open", token)?;
    fs::set_permissions("open", fs::Permissions::from_mode(0o644))?;
    setting.qsc("monitor --token-file open", 2, "other users may read").map(drop)
}

fn has_metrics(setting: &Setting, monitor: &Monitor) -> Result<()> {
    let metrics = monitor.metrics()?;
    lint(setting, &metrics)?;
    let of_sink = |name: &str| {
        value(&metrics, &format!(r#"qstream_sink_{name}{{plan="pages",sink="\"><u>'\\\n&amp;""#))
    };
    let (batches, bound) = (of_sink("delay_seconds_count")?, of_sink("delay_bound_seconds")?);
    let is_whole = of_sink("delay_seconds_bucket")? == batches && batches > 0.0;
    ensure(is_whole && 0.0 < bound && bound <= 0.2 && of_sink("written_total")? > 0.0, &metrics)?;
    let documented = fs::read_to_string(setting.root.join("docs/operation/monitoring.md"))?;
    let names = metrics.lines().filter_map(|line| line.strip_prefix("# TYPE qstream_")?.split(' ').next());
    let missing: Vec<_> = names.filter(|name| !documented.contains(&format!("`{name}`"))).collect();
    ensure(missing.is_empty(), format!("docs/operation/monitoring.md lacks {missing:?}"))
}

fn is_drawn(browser: &mut Browser, monitor: &Monitor) -> Result<()> {
    browser.open(&monitor.url)?;
    browser.expect("all('#graph .node').length == 3 && all('#graph .edge').length == 2")?;
    browser.expect("all('#timing figure').length == 3 && all('#signals figure').length == 2")?;
    browser.expect(CHARTS_ARE_DRAWN)?;
    for name in [SOURCE, STREAM, SINK] {
        browser.expect_text("#graph title", name)?;
        browser.expect_text("#steps th", name)?;
    }
    browser.expect_text("#signals figcaption", COLUMN)?;
    browser.expect_text("#status", "Live")?;
    browser.inspect("monitor", &format!("http://{}/", monitor.address))
}

/// Leaves the run's report in `run.json`.
pub fn watches_a_run(setting: &Setting, browser: &mut Browser) -> Result<()> {
    setting.qsc("monitor", 2, "no executable is running")?;
    let mut run = start(&setting.executable, &["--report", "run.json"])?;
    let pid = run.0.id().to_string();
    is_found(setting, &pid)?;
    let monitor = Monitor::start(setting, &["pages", "--token-file", "token"])?;
    is_private(setting, &monitor)?;
    is_drawn(browser, &monitor)?;
    has_metrics(setting, &monitor)?;

    output(Command::new("sh").args(["-c", "kill $0", &pid]))?;
    ensure(run.0.wait()?.success(), "the run failed")?;
    browser.expect_text("#status", "The run has ended")?;
    browser.expect_text("#notice .plain", "asked to stop, by Ctrl-C or SIGTERM. Its exit code is 0.")?;
    eventually("the end is announced", || {
        Ok(fs::read_to_string("monitor.log")?.contains("the run has ended"))
    })?;
    ensure(value(&monitor.metrics()?, "qstream_up")? == 0.0, "it is still up")?;

    let next = start(&setting.executable, &[])?;
    browser.expect_text("#status", &format!("process {} · running", next.0.id()))?;
    browser.inspect("restarted", &format!("http://{}/", monitor.address))?;
    let token = monitor.token.clone();
    drop(monitor);
    browser.expect_text("#lost:not([hidden])", "The monitor is gone")?;
    ensure(Monitor::start(setting, &["--token-file", "token"])?.token == token, "the token was not kept")?;
    ensure(Monitor::start(setting, &[])?.token != token, "a token without a file is not new")
}
