//! Random plans with several tasks, for a processor that runs 250 million instructions in a second.

use fastrand::Rng;

/// Those whose volume does not depend on the data, as the average rate needs. `FROM` is a source.
const STEADY: [&str; 7] = [
    "from = 'FROM', select.y = \"lowpass(x, '100 Hz', 4)\"",
    "from = 'FROM', select.y = 'pid(0, x, kp := 2, ki := 1, kd := 0.1, low := -1, high := 1)'",
    // A run takes this branch, and a calibration soon leaves it.
    "from = 'FROM', select.y = 'case when early then pow(1 + x, 1.7) + ln(2 + x) + atan2(x, 2) else x end'",
    "from = 'FROM', aggregate = { y = 'rms(x)', z = 'kurtosis(x)' }, window = '100 ms', every = '5 ms'",
    "from = 'FROM', aggregate.y = 'median(x)', window = '100 ms'",
    "from = 'FROM', select.y = 'moving_median(x, 31)'",
    "from = 'FROM', sample = { keep = 1, of = 2 }",
];
const VARYING: [&str; 6] = [
    "from = 'FROM', where = 'x > 0.1'",
    "from = 'FROM', alarm.set = 'x > 0.5'",
    "from = 'FROM', by = 'key', max_groups = 16, aggregate.y = 'avg(x)', window = '50 ms'",
    "from = 'FROM', select.y = \"until(x > 0.01, x > 0.9, '2 ms')\"",
    "join = ['a', 'slow']",
    "from = 'slow', select.y = 'derivative(level)'",
];

/// What a profile is taken of.
pub struct Query {
    sources: String,
    streams: Vec<String>,
    is_average: bool,
}

/// One way of running a query.
pub struct Schedule {
    /// For each stream, what its sink allows.
    delays_in_micros: Vec<u64>,
    fuses: bool,
    run_time: &'static str,
}

/// What brings a plan to its limit, and leaves its profile valid.
#[derive(Clone, Copy)]
pub struct Load {
    /// The rate of the source `bulk`.
    pub hertz: u64,
    /// Multiplies every `max_delay`.
    pub patience: u64,
    /// Whether the plan declares far too small a cost for the steps of `bulk`.
    pub is_understated: bool,
}

impl Query {
    pub fn random(rng: &mut Rng) -> Self {
        let is_average = rng.u8(..4) == 0;
        let mut source = |name: &str| {
            format!(
                "source.{name} = {{ kind = 'simulate', rate = '{} kHz', class = 'continuous', columns = {{ \
                 x = {{ type = 'f64', signal = 'random()' }}, early = {{ type = 'bool', class = 'step', signal = 't < 2' }}, \
                 key = {{ type = 'i64', class = 'step', signal = 'cast(15 * random() as bigint)' }} }} }}\n",
                [1, 2, 4][rng.usize(..3)]
            )
        };
        let sources = source("a") + &source("b");
        // With a spectrum in each, all plans share one build of the runtime.
        let window = [100, 128, 250][rng.usize(..3)];
        let mut streams = vec![
            "from = 'bulk', select.y = 'ln(1 + x) + exp(x)'".into(),
            format!("from = 'b', spectrum = ['x'], window = '{window} ms'"),
        ];
        let mut choices = [&STEADY[..], if is_average { &[] } else { &VARYING }].concat();
        rng.shuffle(&mut choices);
        choices.truncate(rng.usize(3..=5));
        streams.extend(choices.iter().map(|stream| stream.replace("FROM", ["a", "b"][rng.usize(..2)])));
        Self { sources, streams, is_average }
    }

    /// The delays are from 1 to 200 ms, and as likely within any one doubling.
    pub fn schedule(&self, rng: &mut Rng, fuses: bool) -> Schedule {
        let delays_in_micros = self.streams.iter().map(|_| (1e3 * 200_f64.powf(rng.f64())) as u64).collect();
        Schedule { delays_in_micros, fuses, run_time: ["min-delay", "max-throughput"][rng.usize(..2)] }
    }

    pub fn plan(&self, schedule: &Schedule, load: Load) -> String {
        let cost = if load.is_understated { ", cost.per_tuple = '1 ns'" } else { "" };
        let mut plan = format!(
            "schedule = {{ fuse = {}, run_time = '{}', data_rate = '{}' }}\n{}\
             source.bulk = {{ kind = 'simulate', rate = '{} Hz', class = 'continuous', \
             columns.x = {{ type = 'f64', signal = 'random()' }}{cost} }}\n",
            schedule.fuses,
            schedule.run_time,
            if self.is_average { "average" } else { "max" },
            self.sources,
            load.hertz,
        );
        // The filter of `slow` looks ahead.
        let reads_slow = |stream: &String| stream.contains("'slow'");
        if self.streams.iter().any(reads_slow) {
            plan += "stream.level = { from = 'b', select.level = 'x' }\nstream.slow = { from = 'level', resample = '500 Hz' }\n";
        }
        for (index, (stream, micros)) in self.streams.iter().zip(&schedule.delays_in_micros).enumerate() {
            let cost = if index == 0 { cost } else { "" };
            let kind =
                if index == 1 { "'csv', path = '/tmp/spectra.csv', overwrite = true" } else { "'discard'" };
            let ahead = if reads_slow(stream) { 60_000 } else { 0 };
            plan += &format!(
                "stream.work{index} = {{ {stream}{cost} }}\n\
                 sink.out{index} = {{ from = 'work{index}', kind = {kind}, qos.max_delay = '{} us'{cost} }}\n",
                ahead + micros * load.patience
            );
        }
        plan
    }
}
