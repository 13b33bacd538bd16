//! The monitor of a stand-in for an executable, which has the troubles that a real one has only by chance.

use std::io::Write;
use std::os::linux::net::SocketAddrExt;
use std::os::unix::net::{SocketAddr, UnixListener};
use std::process::Command;
use std::sync::atomic::{AtomicU32, Ordering::Relaxed};
use std::sync::{Arc, Mutex};
use std::time::Instant;
use std::{fs, thread};

use serde_json::{Value, json};

use super::browser::Browser;
use super::client::{Monitor, lint, value};
use super::{COLUMN, SOURCE, STREAM, Setting};
use crate::checkout::{Result, ensure};
use crate::system::process::Process;

struct StandIn {
    report: Mutex<Value>,
    whole_replies: AtomicU32,
}

impl StandIn {
    /// Every other reply is cut short.
    fn listen_as(pid: u32, report: Value) -> Result<Arc<Self>> {
        let listener = UnixListener::bind_addr(&SocketAddr::from_abstract_name(format!("qstream/{pid}"))?)?;
        let stand_in = Arc::new(Self { report: report.into(), whole_replies: 0.into() });
        let shared = stand_in.clone();
        thread::spawn(move || {
            for (number, mut client) in listener.incoming().flatten().enumerate() {
                let (reply, is_whole) = (shared.report.lock().unwrap().to_string(), number % 2 == 1);
                shared.whole_replies.fetch_add(is_whole.into(), Relaxed);
                let _ = client.write_all(&reply.as_bytes()[..if is_whole { reply.len() } else { 100 }]);
            }
        });
        Ok(stand_in)
    }
}

/// A breach, and then a hand-over to a query without its sink.
fn adapt(report: &mut Value) {
    report["breaches"] = json!([{ "kind": "ring_full", "at": SOURCE, "count": 3, "recent": 1, "first_s": 0.1, "last_s": 0.2 }]);
    report["warnings"] = json!([{ "kind": "ring_nearly_full", "at": STREAM, "count": 1, "recent": 1, "first_s": 0.1, "last_s": 0.1 }]);
    report["hand_overs"] =
        json!([{ "at_s": 0.15, "pause_s": 0.002, "snapshot_bytes": 2048, "fresh": [COLUMN] }]);
    (report["history"]["tasks"], report["sinks"], report["bounds"]["sinks"]) =
        (json!([]), json!({}), json!({}));
    report["bounds"]["steps"].as_array_mut().map(Vec::pop);
}

pub fn troubles_are_shown(setting: &Setting, browser: &mut Browser) -> Result<()> {
    let report: Value = serde_json::from_slice(&fs::read("run.json")?)?;
    let other = Process(Command::new("sleep").arg("600").spawn()?);
    StandIn::listen_as(other.0.id(), report.clone())?;
    setting.qsc(&format!("monitor {} --metrics", other.0.id()), 2, "is held by process")?;

    let (stand_in, start) = (StandIn::listen_as(std::process::id(), report)?, Instant::now());
    let monitor = Monitor::start(setting, &[&std::process::id().to_string()])?;
    browser.open(&monitor.url)?;
    browser.expect("all('#graph .node').length == 3")?;
    // A batch may fill a ring, as long as the executable finds nothing in that to warn of.
    {
        let report = &mut *stand_in.report.lock().unwrap();
        report["history"]["tasks"][0]["steps"][0]["peak_fill"] =
            report["bounds"]["steps"][0]["capacity"].clone();
        (report["breaches"], report["warnings"]) = (json!([]), json!([]));
    }
    browser.expect_text(".tile.good", "Fullest ring100 %")?;
    adapt(&mut stand_in.report.lock().unwrap());
    browser.expect("all('#graph .node').map((node) => node.dataset.level).join() == 'bad,near'")?;
    browser.expect_text("#status", "Breached")?;
    browser.expect_text("#events li", &format!("ring full at {SOURCE} 3 ×"))?;
    browser.expect_text("#events li", &format!("paused 2 ms for 2 KiB; began afresh: {COLUMN}"))?;
    browser.inspect("adapted", &format!("http://{}/", monitor.address))?;

    let metrics = monitor.metrics()?;
    lint(setting, &metrics)?;
    let counts = [value(&metrics, "qstream_breaches_total")?, value(&metrics, "qstream_hand_overs_total")?];
    ensure(counts == [3.0, 1.0], metrics)?;

    // However slow the machine, there are two readings a second at most.
    (0..200).try_for_each(|_| monitor.metrics().map(drop))?;
    let (readings, seconds) = (stand_in.whole_replies.load(Relaxed), start.elapsed().as_secs_f64());
    ensure(f64::from(readings) <= 1.0 + 2.0 * seconds, format!("{readings} readings in {seconds} s"))
}
