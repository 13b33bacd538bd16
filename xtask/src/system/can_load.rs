//! What a saturated bus costs an executable, for the benchmarks.
//!
//! The guest's clock counts instructions, a nanosecond each, so its figures do not depend on the emulator's speed.
//! They include the executable's system calls, and leave out the driver's work, which `vcan` does in the sender.

use std::path::Path;
use std::time::Duration;

use super::System;
use super::can::with_can_utils;
use super::vm::Vm;
use crate::checkout::{Checkout, Folder, Result, ensure};

/// At 1 Mbit/s, a frame of eight bytes takes at least 111 µs.
const SCRIPT: &str = r#"
modprobe -a can can_raw vcan
ip link add dev can0 type vcan && ip link set can0 up
plan --report report.json &
run=$!
sleep 1
for id in 100 101 102 103; do chrt -f 90 cangen can0 -I $id -L 8 -g 0.44 & senders="$senders $!"; done
sample() {
    echo $(cut -d ' ' -f 1 /proc/uptime) $(cat /sys/class/net/can0/statistics/tx_packets) \
        $(cat /proc/$run/task/*/schedstat | awk '{ sum += $1 } END { printf "%.0f", sum }') >>samples
}
sleep 1 && sample && sleep 5 && sample
kill $senders
sleep 0.2
cat /sys/class/net/can0/statistics/tx_packets >sent
kill $run
wait $run || :
"#;

/// The frames in a second, and the share of the guest's time for which `executable` runs.
pub fn measure(checkout: &Checkout, qsc: &Path, executable: &Path) -> Result<(f64, f64)> {
    let home = checkout.target.join("system");
    let system = System::prepare(checkout, qsc, Folder(home.join("can-load")), true)?;
    let vm = Vm::new(&system).program("plan", executable).program("chrt", Path::new("/usr/bin/chrt"));
    let guest =
        with_can_utils(&system, vm)?.counting_instructions().timeout(Duration::from_secs(900)).run(SCRIPT)?;
    let (report, sent) = (guest.json("report.json")?, guest.read("sent")?.trim().parse::<u64>()?);
    let sources = report["sources"].as_object().into_iter().flatten();
    let received: u64 = sources.filter_map(|(_, source)| source["messages"].as_u64()).sum();
    ensure(received == sent, format!("{received} of {sent} frames were received"))?;
    let samples = guest
        .read("samples")?
        .split_whitespace()
        .map(str::parse)
        .collect::<std::result::Result<Vec<f64>, _>>()?;
    let [start, first_frames, first_nanos, end, frames, nanos] = samples[..] else {
        return Err("no two samples".into());
    };
    Ok(((frames - first_frames) / (end - start), (nanos - first_nanos) / 1e9 / (end - start)))
}
