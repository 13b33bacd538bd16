//! A plan that spins on an isolated CPU of a guest, whose kernel stalls if its own threads there are starved.

use super::System;
use super::vm::Vm;
use crate::checkout::{Result, Words, ensure, list, output};

/// Two tasks, slow enough for an emulator.
const PLAN: &str = "
    source.sensor = { kind = 'simulate', rate = '500 Hz', class = 'continuous', columns.x = { type = 'f64', signal = 'sin(t)' } }
    stream.level = { from = 'sensor', window = '50 ms', aggregate.rms = 'rms(x)' }
    sink.valve = { from = 'sensor', kind = 'discard', qos.max_delay = '5 ms' }
    sink.log = { from = 'level', kind = 'csv', path = '-' }
    target.wait = 'spin'";

const SCRIPT: &str = r#"
ulimit -r 80
ulimit -l unlimited
run() { su qstream -c "exec taskset $1 /usr/bin/rig --require-realtime $2"; }
refused() { status=0; run "$1" '--duration 1s' 2>"$2" || status=$?; [ $status = 1 ]; }
# The name, the last CPU and the policy of each thread.
threads() { cat /proc/$(pidof rig)/task/*/stat | cut -d ' ' -f 2,39,41 | sort -u | xargs; }
await() { rows=$(($(wc -l <live.csv) + 3)); until [ $(wc -l <live.csv) -ge $rows ]; do sleep 0.1; done; }

refused 2 alone
: >live.csv
run 3 '--report report.json' >live.csv 2>said &
await
threads >before
refused 3 second
kill -HUP $(pidof rig)
until grep -q 'has taken over\|is refused' said; do sleep 0.1; done
await
threads >after
kill $(pidof rig)
wait
"#;

pub fn keeps_its_cpu(system: &System) -> Result<()> {
    let executable = system.build(&system.folder.write("rig.toml", PLAN)?)?;
    let guest = Vm::new(system).with_isolated_cpu().program("rig", &executable).run(SCRIPT)?;
    for (file, wanted) in [
        ("alone", "would take the last CPU"),
        ("second", "another plan spins on CPU 1"),
        ("said", "has taken over"),
        ("before", "(monitor) 0 0 (rig) 0 0 (valve) 1 0 (write) 0 0"),
        ("after", "(monitor) 0 0 (rig) 0 0 (valve) 1 0 (write) 0 0"),
    ] {
        let text = guest.read(file)?;
        ensure(text.contains(wanted), format!("`{file}` lacks `{wanted}`: {text}"))?;
    }
    let report = guest.json("report.json")?;
    let is_quiet = |task: &serde_json::Value| task["allocations"] == 0 && task["page_faults"] == 0;
    ensure(
        report["realtime"] == true
            && list(&report["broken_assumptions"]).len() == 0
            && list(&report["tasks"]).filter(|task| is_quiet(task)).count() == 2,
        format!("the run is not what the bounds assume: {report}"),
    )?;
    let (live, replayed) =
        (guest.read("live.csv")?, output(system.command(&executable).words("--replay --duration 3min"))?);
    ensure(replayed.starts_with(&live), format!("live.csv differs from the replay:\n{live}"))
}
