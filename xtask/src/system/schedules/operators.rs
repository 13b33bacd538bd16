//! The operators of random plans. Each reads a float `x` that is about 0 in the mean, and gives one.

use Class::{Continuous, Event, Step};

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Class {
    Continuous,
    Step,
    Event,
}

/// How the rate of an operator follows from that of its input.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Pace {
    /// A tuple for each.
    Same,
    /// The data decide, up to so many for each.
    UpTo(u8),
    /// A row for each `EVERY`, or so many at most.
    Windows(u8),
    /// It has the rate `RATE`.
    Resampled,
}

pub struct Operator {
    /// What the summary counts it as.
    pub family: &'static str,
    pub reads: &'static [Class],
    /// `None` for the class of its input.
    pub gives: Option<Class>,
    pub pace: Pace,
    /// The keys of streams that each read the one before. A word in capitals stands for a figure that is drawn.
    pub streams: &'static [&'static str],
}

const ANY: &[Class] = &[Continuous, Step, Event];
const SIGNAL: &[Class] = &[Continuous];
const HELD: &[Class] = &[Continuous, Step];

/// Gives each tuple one of five keys.
const KEYED: &str = "select = { x = 'x', k = 'CAST(floor(time * 997) AS BIGINT) % 5' }, class = 'event'";
const ACTIVE: &str = "select.x = 'active::f32 - 0.5'";
const ONLY_X: &str = "select = ['x']";

const fn each(family: &'static str, reads: &'static [Class], streams: &'static [&'static str]) -> Operator {
    Operator { family, reads, gives: None, pace: Pace::Same, streams }
}

const fn other(family: &'static str, gives: Class, pace: Pace, streams: &'static [&'static str]) -> Operator {
    Operator { family, reads: ANY, gives: Some(gives), pace, streams }
}

#[rustfmt::skip]
pub const OPERATORS: &[Operator] = &[
    each("formulas", ANY, &["select.x = '2 * x - x * abs(x)'"]),
    each("formulas", ANY, &["select.x = 'if(x > 0, ln(1 + x), tanh(x))'"]),
    each("formulas", ANY, &["select.x = 'interp(x, [-1, 0, 0.2, 1], [-0.5, 0, 0.4, 0.6]) - 0.5 * prev(x)'"]),
    each("filters", SIGNAL, &["select.x = \"lowpass(x, CORNER, 4)\""]),
    each("filters", SIGNAL, &["select.x = \"highpass(x, CORNER)\""]),
    each("filters", SIGNAL, &["select.x = 'fir(x, [0.1, 0.2, 0.4, 0.2, 0.1])'"]),
    each("filters", ANY, &["select.x = 'moving_median(x, 9)'"]),
    each("control", SIGNAL, &["select.x = 'pid(0, x, kp := 2, ki := 1, kd := 0.001, low := -1, high := 1)'"]),
    each("control", SIGNAL, &["select.x = 'lti(x, [400], [1, 20, 400])'"]),
    each("temporal", SIGNAL, &["select.x = \"if(eventually(x > 0.2, SHORT) AND once(x < 0, LONG), x, -x)\""]),
    each("temporal", SIGNAL, &["select.x = \"if(until(x > -0.4, x > 0.3, LONG), x, -x)\""]),
    Operator { pace: Pace::UpTo(2), ..each("machines", HELD, &[
        "machine = { initial = 'a', transitions = [{ from = 'a', to = 'b', when = 'x > 0' }, \
         { from = 'b', to = 'c', after = SHORT }, { from = '*', to = 'a', when = 'x < -0.2' }] }",
        "select.x = \"if(state = 'b', x, -x)\"",
    ]) },
    Operator { pace: Pace::Resampled, ..each("resampling", HELD, &["resample = RATE"]) },
    Operator { pace: Pace::Resampled, ..each("resampling", SIGNAL, &["resample = RATE"]) },
    Operator { pace: Pace::UpTo(1), ..each("selections", ANY, &["where = 'x > -0.45'"]) },
    other("selections", Event, Pace::UpTo(1), &["where = 'x > 0', class = 'event'"]),
    other("selections", Event, Pace::UpTo(1), &["sample = { keep = 2, of = 3, seed = 1 }"]),
    other("windows", Step, Pace::Windows(1), &["window = WINDOW, every = EVERY, aggregate.x = 'max(x) + min(x)'"]),
    other("windows", Step, Pace::Windows(1), &["window = WINDOW, every = EVERY, aggregate.x = 'avg(x) * rms(x)'"]),
    other("windows", Step, Pace::Windows(1), &["window = WINDOW, every = EVERY, aggregate.x = 'skewness(x)'"]),
    other("windows", Step, Pace::Windows(1), &["window = WINDOW, every = EVERY, aggregate.x = 'median(x)'"]),
    other("windows", Step, Pace::UpTo(1), &["window = { while = 'x > 0', max = LONG }, aggregate.x = 'max(x) - 0.3'"]),
    other("alarms", Step, Pace::UpTo(2), &["alarm = { set = 'x > 0' }", ACTIVE]),
    other("alarms", Step, Pace::UpTo(2), &["alarm = { set = 'x > 0.1', clear = 'x < 0', set_after = SHORT }", ACTIVE]),
    Operator { pace: Pace::UpTo(1), ..each("captures", ANY, &["capture = { when = 'x > 0.3', before = LONG, after = SHORT }", ONLY_X]) },
    other("rainflow", Event, Pace::UpTo(1), &["rainflow = { of = 'x' }", "select.x = 'mean'"]),
    other("rules", Event, Pace::UpTo(3), &["rules = 'rules.toml'", ONLY_X]),
    other("keys", Event, Pace::Windows(5), &[KEYED, "by = 'k', max_groups = 5, window = WINDOW, every = EVERY, aggregate.x = 'avg(x)'", ONLY_X]),
    other("keys", Event, Pace::UpTo(1), &[KEYED, "by = 'k', max_groups = 5, idle = LONG, select.x = 'x - coalesce(prev(x), 0)'", ONLY_X]),
    other("keys", Event, Pace::UpTo(3), &[KEYED, "by = 'k', max_groups = 5, alarm = { set = 'x > 0', set_after = SHORT }", ACTIVE]),
];

/// The file of their rules.
pub const RULES: &str =
    "high = 'x > 0.2'\nmiddle = 'x BETWEEN -0.3 AND 0.3'\nsquare = 'x > -1 AND x * x > 0.01'\n";
