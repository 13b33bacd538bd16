//! Random plans for a Cortex-M4F. Each is a text that still lacks its clock.

use fastrand::Rng;

use super::operators::{Class, OPERATORS, Operator, Pace};

/// Few of them divide each other.
const RATES: [f64; 10] = [53.0, 100.0, 147.0, 200.0, 250.0, 333.0, 441.0, 640.0, 730.0, 1000.0];
/// Neither has a sine, whose estimate for far angles would be most of a plan's load.
const SIGNALS: [&str; 2] = ["random() - 0.5", "1.6 * abs(7 * t - floor(7 * t) - 0.5) - 0.5 + 0.2 * random()"];
const BAUDS: [f64; 4] = [9600.0, 38_400.0, 115_200.0, 230_400.0];
/// Of the longest line, with its start and stop bits.
const LINE_BITS: f64 = 600.0;
const UARTS: usize = 4;

/// The instructions of a round of `burn`.
pub const ROUND: u32 = 64;
/// One in so many tuples of a burner is a heavy one.
const HEAVY: u32 = 17;
/// What a declared cost has beside the rounds, in instructions: for each tuple, and for each turn of the step.
const BESIDE: [f64; 2] = [600.0, 800.0];

/// The file of `functions`, in which a round takes so many `instructions`.
pub fn functions(instructions: u32) -> String {
    let idle = instructions - 2;
    format!(
        r#"pub fn burn(x: f64, time: f64, hertz: f32, rounds: i32, extra: i32) -> f64 {{
    let is_heavy = (time as f32 * hertz + 0.5) as u32 % {HEAVY} == 0;
    spin(rounds + if is_heavy {{ extra }} else {{ 0 }});
    x
}}

// The compiler does not see how long `.rept` makes it, so no branch of another function may span it.
#[inline(never)]
fn spin(rounds: i32) {{
    // SAFETY: it touches only its register and the flags.
    unsafe {{ core::arch::asm!("2:", ".rept {idle}", "nop", ".endr", "subs {{0}}, #1", "bne 2b", inout(reg) rounds => _) }};
}}
"#
    )
}

/// Where the costs of a plan come from.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Costs {
    Estimated,
    /// By a calibration on the emulated board, with a small margin.
    Measured,
    /// Most of its load is in functions that take a known time, which it declares for each tuple.
    PerTuple,
    /// The same for each period, with its jitter. Such a step has no headroom in its quota.
    PerPeriod,
}

impl Costs {
    pub const ALL: [Self; 4] = [Self::Estimated, Self::Measured, Self::PerPeriod, Self::PerTuple];

    pub fn name(self) -> &'static str {
        match self {
            Self::Estimated => "estimated",
            Self::Measured => "measured",
            Self::PerTuple => "declared per tuple",
            Self::PerPeriod => "declared per period",
        }
    }
}

#[derive(Clone)]
struct Stream {
    name: String,
    class: Class,
    /// At most.
    hertz: f64,
    /// Whether it has a tuple for each of a source's.
    follows_a_source: bool,
    is_read: bool,
}

/// A stream that calls `burn`.
struct Burner {
    name: String,
    from: Stream,
    rounds: u32,
    /// The further rounds of a heavy tuple.
    extra: u32,
}

pub struct Sink {
    pub name: String,
    keys: String,
    /// The rate of its rows, if that is known.
    pub hertz: Option<f64>,
    /// The seconds that it allows beyond what its operators wait for.
    pub patience: f64,
    pub max_delay: Option<f64>,
}

pub struct Plan {
    pub costs: Costs,
    microperiods: Option<u32>,
    /// The lines that depend on no clock.
    text: String,
    streams: Vec<Stream>,
    burners: Vec<Burner>,
    pub sinks: Vec<Sink>,
    /// The kinds of operators and settings that it has.
    pub families: Vec<&'static str>,
}

fn pick<T: Copy>(rng: &mut Rng, choices: &[T]) -> T {
    choices[rng.usize(..choices.len())]
}

fn nanos(seconds: f64) -> String {
    format!("'{} ns'", (seconds * 1e9).ceil())
}

impl Plan {
    pub fn random(rng: &mut Rng, costs: Costs) -> Self {
        let microperiods =
            (costs == Costs::PerPeriod || rng.u8(..4) == 0).then(|| pick(rng, &[1, 2, 3, 5, 8]));
        let (run_time, fuses) = (pick(rng, &["min-delay", "max-throughput"]), rng.u8(..3) > 0);
        let text = format!("schedule.run_time = '{run_time}'\nschedule.fuse = {fuses}\n")
            + &microperiods.map_or(String::new(), |runs| format!("schedule.microperiods = {runs}\n"));
        let (families, (streams, burners, sinks)) =
            (vec![run_time, if fuses { "fused" } else { "unfused" }], Default::default());
        let mut plan = Self { costs, microperiods, text, streams, burners, sinks, families };
        (0..rng.u8(2..=3)).for_each(|_| plan.source(rng));
        let burners = if matches!(costs, Costs::Estimated | Costs::Measured) { 0 } else { rng.u8(2..=4) };
        let instructions = pick(rng, &[150e6, 250e6, 330e6]) / f64::from(burners);
        (0..burners).for_each(|_| plan.burner(rng, instructions));
        for _ in 0..rng.u8(3..=6) {
            if rng.u8(..4) == 0 { plan.merge(rng) } else { plan.operator(rng) }
        }
        for stream in plan.streams.clone() {
            if !stream.is_read || rng.u8(..6) == 0 {
                plan.sink(rng, &stream);
            }
        }
        plan
    }

    fn name(&self) -> String {
        format!("s{}", self.streams.len())
    }

    /// One of the streams that `fits`, and most often one that nothing reads yet.
    fn read(&mut self, rng: &mut Rng, fits: impl Fn(&Stream) -> bool) -> Option<Stream> {
        let fitting = self.streams.iter_mut().filter(|stream| fits(stream));
        let stream = fitting.min_by_key(|stream| rng.u32(..100) + 50 * u32::from(stream.is_read))?;
        stream.is_read = true;
        Some(stream.clone())
    }

    /// Adds streams that each read the one before, but for the first. The last is `like` that one.
    fn chain(&mut self, keys: &[String], like: Stream) {
        let name = self.name();
        let part =
            |index: usize| if index + 1 == keys.len() { name.clone() } else { format!("{name}_{index}") };
        for (index, keys) in keys.iter().enumerate() {
            let from =
                index.checked_sub(1).map_or(String::new(), |before| format!("from = '{}', ", part(before)));
            self.text += &format!("stream.{} = {{ {from}{keys} }}\n", part(index));
        }
        self.streams.push(Stream { name, is_read: false, ..like });
    }

    fn source(&mut self, rng: &mut Rng) {
        let (name, hertz, signal) = (self.name(), pick(rng, &RATES), pick(rng, &SIGNALS));
        let classes = [(Class::Continuous, "continuous"), (Class::Step, "step"), (Class::Event, "event")];
        let (class, word) = classes[if self.streams.is_empty() { 0 } else { pick(rng, &[0, 0, 1, 2]) }];
        let (ty, offset) =
            (pick(rng, &["f32", "f32", "f64"]), nanos(pick(rng, &[0.0, 0.0, 0.37, 2.0]) / hertz));
        self.text += &format!(
            "source.{name} = {{ kind = 'simulate', rate = '{hertz} Hz', class = '{word}', offset = {offset}, \
             columns.x = {{ type = '{ty}', signal = '{signal}' }} }}\n"
        );
        self.streams.push(Stream { name, class, hertz, follows_a_source: true, is_read: false });
    }

    /// It takes about so many `instructions` in a second.
    fn burner(&mut self, rng: &mut Rng, instructions: f64) {
        let Some(from) = self.read(rng, |_| true) else { return };
        let rounds = (instructions * (0.3 + rng.f64()) / from.hertz / f64::from(ROUND)) as u32;
        let extra = if self.costs == Costs::PerPeriod { pick(rng, &[0, rounds / 8, rounds]) } else { 0 };
        self.burners.push(Burner { name: self.name(), from: from.clone(), rounds, extra });
        self.streams.push(Stream { name: self.name(), is_read: false, ..from });
    }

    fn operator(&mut self, rng: &mut Rng) {
        let Operator { family, reads, gives, pace, streams } = &OPERATORS[rng.usize(..OPERATORS.len())];
        let Some(from) = self.read(rng, |stream| reads.contains(&stream.class) && stream.hertz >= 40.0)
        else {
            return;
        };
        let periods = |count: f64| (count / from.hertz * 1e4).ceil() / 1e4;
        let (every, rate) = (
            periods(pick(rng, &[2.0, 3.3, 10.0])),
            (from.hertz * pick(rng, &[0.1, 0.25, 0.5, 0.73, 1.5])).ceil(),
        );
        let micros = |seconds: f64| format!("'{} us'", (seconds * 1e6).round());
        let figures = [
            ("CORNER", format!("'{} Hz'", (from.hertz / 10.0).ceil())),
            ("RATE", format!("'{rate} Hz'")),
            ("SHORT", micros(periods(pick(rng, &[0.5, 1.0, 3.0])))),
            ("LONG", micros(periods(pick(rng, &[4.0, 12.0])))),
            ("WINDOW", micros(every * pick(rng, &[1.0, 1.0, 2.5, 4.0]))),
            ("EVERY", micros(every)),
        ];
        let fill =
            |keys: &&str| figures.iter().fold(keys.to_string(), |keys, (word, it)| keys.replace(word, it));
        let mut keys = Vec::from_iter(streams.iter().map(fill));
        keys[0].insert_str(0, &format!("from = '{}', ", from.name));
        let hertz = match *pace {
            Pace::Same => from.hertz,
            Pace::UpTo(tuples) => f64::from(tuples) * from.hertz,
            Pace::Windows(rows) => f64::from(rows) / every,
            Pace::Resampled => rate,
        };
        let (class, follows_a_source) =
            (gives.unwrap_or(from.class), from.follows_a_source && *pace == Pace::Same);
        if rng.bool() && !keys.iter().any(|keys| keys.contains("rules")) {
            keys.iter_mut().for_each(|keys| *keys += ", precision = 'f32'");
        }
        self.families.push(family);
        self.chain(&keys, Stream { class, hertz, follows_a_source, ..from });
    }

    /// A join or a union of two streams.
    fn merge(&mut self, rng: &mut Rng) {
        let Some(one) = self.read(rng, |_| true) else { return };
        let Some(other) = self.read(rng, |stream| stream.name != one.name) else { return };
        let (inputs, hertz) = ([&one, &other], one.hertz + other.hertz);
        let [a, b] = inputs.map(|input| &input.name);
        let has = |class: Class| inputs.iter().any(|input| input.class == class);
        let like = Stream { class: Class::Event, hertz, follows_a_source: false, ..one.clone() };
        if rng.u8(..4) == 0 {
            let [a, b] = [a, b].map(|input| {
                let name = format!("{}_{input}", self.name());
                self.text += &format!(
                    "stream.{name} = {{ from = '{input}', select.x = 'x::f64', class = 'event' }}\n"
                );
                name
            });
            self.families.push("unions");
            return self.chain(&[format!("union = ['{a}', '{b}']")], like);
        }
        let mode = if has(Class::Event) { "inner" } else { pick(rng, &["inner", "outer"]) };
        let align = pick(rng, &["", ", align = 'hold'", ", align = 'linear'"]);
        let join = format!("join = ['{a}', '{b}'], mode = '{mode}'{align}");
        let class =
            [Class::Event, Class::Continuous].into_iter().find(|&class| has(class)).unwrap_or(Class::Step);
        let hertz = if class == Class::Continuous { one.hertz.min(other.hertz) } else { hertz };
        self.families.push("joins");
        self.chain(&[join, format!("select.x = '{a}.x - {b}.x'")], Stream { class, hertz, ..like });
    }

    fn sink(&mut self, rng: &mut Rng, from: &Stream) {
        let uart = self.sinks.iter().filter(|sink| sink.keys.contains("uart")).count();
        let baud = BAUDS.into_iter().find(|baud| *baud > LINE_BITS * from.hertz);
        let kind = match baud.filter(|_| uart < UARTS && rng.u8(..3) == 0) {
            Some(baud) => {
                self.families.push("UARTs");
                let format = pick(rng, &["csv", "json"]);
                format!("kind = 'serial', device = 'uart{uart}', baud = {baud}, format = '{format}'")
            }
            None => "kind = 'discard'".into(),
        };
        self.sinks.push(Sink {
            name: format!("out_{}", from.name),
            keys: format!("from = '{}', {kind}", from.name),
            hertz: from.follows_a_source.then_some(from.hertz),
            // As likely within any one doubling.
            patience: 0.004 * 100_f64.powf(rng.f64()),
            max_delay: None,
        });
    }

    /// Whether the plan says what its periods are.
    pub fn has_fixed_periods(&self) -> bool {
        self.microperiods.is_some()
    }

    /// An instruction takes so many `seconds`.
    fn cost(&self, Burner { rounds, extra, .. }: &Burner, seconds: f64) -> String {
        let [each, heavy] = [rounds, extra].map(|rounds| f64::from(rounds * ROUND) * seconds);
        let [per_tuple, per_turn] = BESIDE.map(|instructions| instructions * seconds);
        match self.microperiods.filter(|_| self.costs == Costs::PerPeriod) {
            Some(runs) => {
                let time = f64::from(runs) * (each + heavy / f64::from(HEAVY) + per_tuple + per_turn);
                format!(
                    "{{ time = {}, slower = {jitter}, backlog = {jitter} }}",
                    nanos(time),
                    jitter = nanos(heavy)
                )
            }
            None => format!("{{ per_tuple = {} }}", nanos(each + per_tuple + per_turn)),
        }
    }

    /// For a clock of so many `hertz`, at which an instruction takes so many `cycles`.
    pub fn text(&self, hertz: u64, cycles: f64) -> String {
        let mut text = format!(
            "functions = 'burn.rs'\n\
             target = {{ platform = 'cortex-m4f', clock = '{hertz} Hz', memory = '2 MiB', max_utilization = 1 }}\n{}",
            self.text
        );
        for burner @ Burner { name, from, rounds, extra } in &self.burners {
            let call = format!("burn(x, time, {:?}, {rounds}, {extra})", from.hertz);
            let cost = self.cost(burner, cycles / hertz as f64);
            text += &format!(
                "stream.{name} = {{ from = '{}', select.x = '{call}', cost = {cost} }}\n",
                from.name
            );
        }
        for Sink { name, keys, max_delay, .. } in &self.sinks {
            let qos = max_delay.map_or(String::new(), |delay| format!(", qos.max_delay = {}", nanos(delay)));
            text += &format!("sink.{name} = {{ {keys}{qos} }}\n");
        }
        text
    }
}
