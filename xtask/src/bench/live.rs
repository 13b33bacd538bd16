//! Live runs: how soon they answer beside `cyclictest`, and what they take of the machine.

use std::path::Path;
use std::process::{Command, Stdio};
use std::time::{Duration, Instant};

use super::usage::{memory, processor_time, under_load, watched};
use super::{Bench, Spread, rounds, show};
use crate::checkout::{Result, Words, list, output};

const ROUNDS: usize = 5;
const TICK: &str = "
    source.tick = { kind = 'simulate', rate = '1 kHz', class = 'event', columns.x = { type = 'f64', signal = 't' } }
    stream.scaled = { from = 'tick', select.y = '2 * x + 1' }
    sink.out = { from = 'scaled', kind = 'csv', path = '/dev/null' }
    schedule.microperiods = 1";
/// A PI controller. Its `wait` and its `max_delay` follow.
const LOOP: &str = "
    source.sensor = { kind = 'simulate', rate = '20 kHz', class = 'continuous', columns.x = { type = 'f64', signal = 'sin(314 * t)' } }
    stream.demand = { from = 'sensor', select.u = '2 * (0.5 - x) + 40 * integral(0.5 - x)' }
    target.wakeup_latency = '5 us'
    sink.out.from = 'demand'
    sink.out.kind = 'csv'
    sink.out.path = '/dev/null'";
/// The 6024E's most, from a file of its 16-bit samples.
const CHANNELS: u32 = 16;
const SCANS: u32 = 12_500;
const BOARD: &str = "
    [source.board]
    kind = 'wav'
    path = 'board.wav'
    rate = '12.5 kHz'
    class = 'continuous'
    columns.'v{0..15}' = { type = 'f32', channel = '{i}' }
    [stream.levels]
    from = 'board'
    aggregate = { 'rms{i}' = 'rms(v{i})', 'peak{i}' = 'peak(v{i})' }
    window = '100 ms'
    [sink.out]
    from = 'levels'
    kind = 'csv'
    path = '/dev/null'
    qos.max_delay = '50 ms'";

/// The median and the 99th percentile of buckets, each given by its ends and its count.
fn percentiles(buckets: &[([f64; 2], f64)]) -> [f64; 2] {
    [0.5, 0.99].map(|share| {
        let mut left = share * buckets.iter().map(|(_, count)| count).sum::<f64>();
        let mut within = |&([from, to], count): &([f64; 2], f64)| {
            left -= count;
            (left <= 0.0 && count > 0.0).then(|| to + (to - from) * left / count)
        };
        buckets.iter().find_map(&mut within).unwrap_or(f64::NAN)
    })
}

impl Bench<'_> {
    /// The median, the 99th percentile and the most, in microseconds.
    fn our_delays(&self, executable: &mut Command) -> Result<[f64; 3]> {
        output(executable.words("--duration 4s --report live.json"))?;
        let sink = &self.folder.json("live.json")?["sinks"]["out"];
        let buckets = list(&sink["delays"]).filter_map(|bucket| {
            // Four divide each doubling evenly.
            let nanos = (1e9 * bucket[0].as_f64()?).round() as u64;
            let ends = [nanos - (1 << (nanos - 1).ilog2()) / 4, nanos].map(|end| end as f64 / 1e3);
            Some((ends, bucket[1].as_f64()?))
        });
        let [median, high] = percentiles(&buckets.collect::<Vec<_>>());
        Ok([median, high, 1e6 * sink["max_delay_s"].as_f64().ok_or("the report has no delay")?])
    }

    fn their_delays(&self) -> Result<[f64; 3]> {
        let flags = "--mlockall --priority=80 --interval=1000 --loops=4000 --quiet --histogram=20000";
        let said = output(self.pinned("cyclictest")?.words(flags))
            .map_err(|error| format!("{error}; Debian has it in rt-tests"))?;
        let buckets = said.lines().filter_map(|line| {
            let (micros, count) = line.split_once(' ')?;
            Some((micros.parse().ok().map(|micros: f64| [micros, micros + 1.0])?, count.trim().parse().ok()?))
        });
        let [median, high] = percentiles(&buckets.collect::<Vec<_>>());
        let most = said.lines().find_map(|line| line.strip_prefix("# Max Latencies:")?.trim().parse().ok());
        Ok([median, high, most.ok_or("cyclictest gave no latency")?])
    }

    pub(super) fn wake_up(&self) -> Result<()> {
        let executable = self.build_text("tick", TICK)?;
        for load in [0, 4] {
            let ours = || self.our_delays(self.pinned(&executable)?.arg("--require-realtime"));
            let round = || Ok([ours()?, self.their_delays()?]);
            let rounds = under_load(load, || rounds(ROUNDS, round))?;
            println!("  {load} busy threads per CPU, in microseconds");
            for (index, name) in ["QStream", "cyclictest"].into_iter().enumerate() {
                let [median, high, most] =
                    [0, 1, 2].map(|figure| Spread::over(&rounds, |round| round[index][figure]));
                show(name, format!("median {median:.0}, 99 % {high:.0}, worst {most:.0}"));
            }
            show(
                "medians apart",
                format!("{:.1}", Spread::over(&rounds, |[ours, theirs]| ours[0] - theirs[0])),
            );
        }
        Ok(())
    }

    /// The least `max_delay` that a rejection offers for `plan`.
    fn least_delay(&self, plan: &str) -> Result<String> {
        let path = self.folder.write("least.toml", format!("{plan}\nsink.out.qos.max_delay = '1 us'"))?;
        let said = self.command(&self.qsc).words("check --json").arg(path).output()?.stdout;
        let report: serde_json::Value = serde_json::from_slice(&said)?;
        let mut changes = list(&report["offers"]).flat_map(|offer| list(&offer["changes"]));
        let least = changes.find(|change| change["key"][3] == "max_delay");
        Ok(least.and_then(|change| change["value"].as_str()).ok_or("no delay was offered")?.into())
    }

    pub(super) fn spin(&self) -> Result<()> {
        let mut executables = Vec::new();
        for (wait, wanted) in [("spin", Some("25 us")), ("sleep", None)] {
            let plan = format!("{LOOP}\ntarget.wait = '{wait}'");
            let least = self.least_delay(&plan)?;
            let asked = wanted.unwrap_or(&least);
            let plan = format!("{plan}\nsink.out.qos.max_delay = '{asked}'");
            executables
                .push((format!("{wait}, at {asked}"), self.build_text(&format!("loop-{wait}"), &plan)?));
            show(&format!("{wait}, the least admitted delay"), least);
        }
        let delays = |index: usize| self.our_delays(&mut self.command(&executables[index].1));
        let rounds = rounds(ROUNDS, || Ok([delays(0)?, delays(1)?]))?;
        println!("  measured, in microseconds");
        for (index, (name, _)) in executables.iter().enumerate() {
            let [median, high, most] =
                [0, 1, 2].map(|figure| Spread::over(&rounds, |round| round[index][figure]));
            show(name, format!("median {median:.1}, 99 % {high:.1}, worst {most:.0}"));
        }
        Ok(())
    }

    fn write_scans(&self, seconds: u32) -> Result<()> {
        let (frame, mut rng) = (2 * CHANNELS, fastrand::Rng::with_seed(0));
        let length = frame * SCANS * seconds;
        let format = [16, 1 | CHANNELS << 16, SCANS, SCANS * frame, frame | 16 << 16].map(u32::to_le_bytes);
        let head = [b"RIFF", &(length + 36).to_le_bytes(), b"WAVE", b"fmt "].map(|word| *word);
        let mut bytes = [&head[..], &format, &[*b"data", length.to_le_bytes()]].concat().concat();
        bytes.extend((0..length).map(|_| rng.u8(..)));
        self.folder.write("board.wav", bytes).map(drop)
    }

    /// After its first second, which has its start-up.
    fn footprint_of(&self, what: &str, executable: &Path) -> Result<()> {
        let (mut looks, mut resident) = (Vec::new(), 0.0);
        let mut run = self.command(executable);
        run.words("--require-realtime --duration 9500ms --report live.json").stdin(Stdio::null());
        watched(&mut run, Duration::from_secs(1), |run| {
            looks.push((Instant::now(), processor_time(run)?));
            resident = memory(run, "VmHWM").unwrap_or(resident);
            Ok(())
        })?;
        let shares = looks
            .windows(2)
            .map(|pair| 100.0 * (pair[1].1 - pair[0].1) / (pair[1].0 - pair[0].0).as_secs_f64());
        let report = self.folder.json("live.json")?;
        let total = |key| list(&report["tasks"]).filter_map(|task| task[key].as_u64()).sum::<u64>();
        let ([faults, allocations], shares) = (["page_faults", "allocations"].map(total), Spread::of(shares));
        show(what, format!("{shares} % of a core, {resident:.0} KiB resident"));
        show("in its tasks", format!("{faults} page faults and {allocations} allocations"));
        Ok(())
    }

    pub(super) fn footprint(&self) -> Result<()> {
        self.write_scans(10)?;
        self.footprint_of("200 kS/s", &self.build_text("board", BOARD)?)?;
        self.footprint_of("the pantograph", &self.build_example("pantograph")?)
    }
}
