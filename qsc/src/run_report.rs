//! Reads the report of a run, and the admission report within it. Both may come from another machine.

use std::collections::BTreeMap;

use serde::Deserialize;

/// The version of both formats.
const FORMAT: u64 = 1;

/// What `qsc check --json` prints. A time is `None` where it is unbounded.
#[derive(Deserialize)]
pub struct Bounds {
    pub query: String,
    pub conditional: bool,
    pub costs: Vec<String>,
    pub wakeup_latency_s: Option<f64>,
    /// Absent where the tasks sleep.
    pub wait: Option<String>,
    pub utilization: Option<f64>,
    pub memory_bytes: u64,
    pub memory: BTreeMap<String, u64>,
    pub streams: BTreeMap<String, Stream>,
    pub sinks: BTreeMap<String, SinkBounds>,
    #[serde(default)]
    pub graph: Vec<Vertex>,
    pub tasks: Vec<Task>,
    pub steps: Vec<Step>,
    #[serde(default)]
    pub adapted: Vec<Adapted>,
}

/// An entry of a profile, as text.
#[derive(Deserialize)]
pub struct Adapted {
    pub at: String,
    pub input: Option<String>,
    pub fingerprint: String,
    pub figure: String,
    pub value: String,
    pub replaces: Option<String>,
}

#[derive(Deserialize)]
pub struct Vertex {
    pub name: String,
    pub section: String,
    pub operator: String,
    pub inputs: Vec<String>,
    pub pruned: Vec<String>,
    /// The equal streams that it runs for.
    pub shared: Vec<String>,
    #[serde(default)]
    pub keys: Vec<String>,
    /// The unit of the bins of a spectrum.
    pub bins: Option<String>,
}

#[derive(Deserialize)]
pub struct Stream {
    pub rate_hz: f64,
    pub classes: BTreeMap<String, String>,
    /// In the order of its columns.
    pub types: serde_json::Map<String, serde_json::Value>,
    #[serde(default)]
    pub units: BTreeMap<String, String>,
}

#[derive(Deserialize)]
pub struct SinkBounds {
    pub delay_s: Option<f64>,
    pub delay_parts: BTreeMap<String, Option<f64>>,
    /// The age at which a row should have had a successor.
    pub stale_after_s: Option<f64>,
    /// All values of each column that is the state of a machine.
    #[serde(default)]
    pub states: BTreeMap<String, Vec<String>>,
}

#[derive(Deserialize)]
pub struct Task {
    pub name: String,
    pub operators: Vec<String>,
    pub period_s: f64,
    pub offset_s: Option<f64>,
    pub response_s: Option<f64>,
    pub cost_s: Option<f64>,
    pub priority: u8,
    pub cpu: usize,
}

#[derive(Deserialize)]
pub struct Step {
    pub name: String,
    pub section: String,
    pub operator: Option<String>,
    pub part: String,
    pub key: String,
    pub inputs: Vec<usize>,
    pub task: usize,
    pub rate_hz: f64,
    pub cost_s: Option<f64>,
    pub capacity: u64,
}

impl Step {
    pub fn is_sink(&self) -> bool {
        self.section == "sink"
    }

    /// Tells it from the other steps of its operator, and a sink from the stream of the same name.
    pub fn label(&self, bounds: &Bounds) -> String {
        match self.part.as_str() {
            "" if self.is_sink() && bounds.streams.contains_key(&self.name) => format!("sink.{}", self.name),
            "" => self.name.clone(),
            part => format!("{} ({part})", self.name),
        }
    }
}

impl Bounds {
    pub fn parse(json: &[u8]) -> Option<Self> {
        serde_json::from_slice(json).ok().filter(Self::is_consistent)
    }

    /// In the order of the plan.
    pub fn sinks_in_order(&self) -> impl Iterator<Item = (&str, &SinkBounds)> {
        let sinks = self.steps.iter().filter(|step| step.is_sink());
        sinks.filter_map(|step| Some((step.name.as_str(), self.sinks.get(&step.name)?)))
    }

    /// Whether both promise the same, with the same tasks and rings. Times count to the nanosecond.
    pub fn has_schedule_of(&self, other: &Self) -> bool {
        let outline = |bounds: &Self| -> Vec<_> {
            let tasks =
                bounds.tasks.iter().flat_map(|task| [Some(task.period_s), task.offset_s, task.response_s]);
            let steps = bounds.steps.iter().flat_map(|step| [step.cost_s, Some(step.capacity as f64)]);
            let delays = bounds.sinks.values().map(|sink| sink.delay_s);
            tasks.chain(steps).chain(delays).map(|value| value.map(|value| (value * 1e9).round())).collect()
        };
        outline(self) == outline(other)
    }

    fn is_consistent(&self) -> bool {
        let mut steps = self.steps.iter().enumerate();
        steps.all(|(id, step)| step.task < self.tasks.len() && step.inputs.iter().all(|&input| input < id))
            && self.tasks.iter().all(|task| task.period_s >= 1e-10)
    }
}

#[derive(Deserialize)]
pub struct Run {
    pub plan: String,
    pub query: String,
    pub pid: u32,
    pub running: bool,
    pub exit_code: u8,
    /// A replay has none, and measures no time.
    pub elapsed_s: Option<f64>,
    pub stopped_by: Option<String>,
    pub replay: bool,
    pub realtime: bool,
    pub broken_assumptions: Vec<String>,
    pub processor: String,
    pub sources: BTreeMap<String, Source>,
    pub sinks: BTreeMap<String, Sink>,
    pub tasks: Vec<TaskRun>,
    pub breaches: Vec<Breach>,
    pub warnings: Vec<Breach>,
    #[serde(default)]
    pub omissions: Vec<Breach>,
    pub hand_overs: Vec<HandOver>,
    /// The latest, of its parameters.
    #[serde(default)]
    pub changes: Vec<Change>,
    #[serde(default)]
    pub persisted: BTreeMap<String, Persisted>,
    pub refused_hand_overs: u64,
    pub refusal: Option<String>,
    pub errors: Vec<String>,
    #[serde(default)]
    pub requirements: BTreeMap<String, Findings>,
    pub bounds: Bounds,
    pub history: History,
    #[serde(default)]
    pub traces: Vec<Trace>,
    #[serde(default)]
    pub statistics: Vec<Statistics>,
}

#[derive(Deserialize)]
pub struct Source {
    pub read: u64,
    pub late: u64,
    pub lost: u64,
    pub gaps: u64,
    pub rate_hz: Option<f64>,
    pub peak_rate_hz: Option<f64>,
    pub burst: u64,
    /// The tuples since the last hand-over, and the furthest that one was out of order.
    #[serde(default)]
    pub recent: u64,
    #[serde(default)]
    pub disorder_s: f64,
    /// Of a source of messages.
    pub malformed: Option<u64>,
    pub connected: Option<bool>,
}

#[derive(Deserialize)]
pub struct Sink {
    pub written: u64,
    pub lost: u64,
    /// Of a sink on a broker or a database.
    pub connected: Option<bool>,
    pub spooled: Option<u64>,
    pub max_delay_s: Option<f64>,
    /// Since the last hand-over.
    pub recent_max_delay_s: Option<f64>,
    pub delay_sum_s: Option<f64>,
    /// The upper limit and the count of each bucket that is not empty.
    pub delays: Vec<(f64, f64)>,
}

impl Sink {
    /// How many delays were measured: one for each batch.
    pub fn batches(&self) -> f64 {
        self.delays.iter().fold(0.0, |sum, bucket| sum + bucket.1)
    }

    pub fn worst(&self) -> Option<f64> {
        self.max_delay_s.filter(|_| !self.delays.is_empty())
    }

    /// That of the executable which wrote the report, and so the one to hold against its bound.
    pub fn recent_worst(&self) -> Option<f64> {
        self.recent_max_delay_s.map_or(self.worst(), |recent| {
            self.worst().filter(|&worst| recent > 0.0 || worst == 0.0).map(|_| recent)
        })
    }
}

/// From the best to the worst.
#[derive(Clone, Copy, Deserialize, PartialEq, Eq, PartialOrd, Ord)]
#[serde(rename_all = "lowercase")]
pub enum Verdict {
    Pass,
    Untriggered,
    Undecided,
    Fail,
}

impl Verdict {
    pub const ALL: [Self; 4] = [Self::Pass, Self::Fail, Self::Undecided, Self::Untriggered];

    pub fn name(self) -> &'static str {
        match self {
            Self::Pass => "pass",
            Self::Untriggered => "untriggered",
            Self::Undecided => "undecided",
            Self::Fail => "fail",
        }
    }
}

/// Of a requirement.
#[derive(Deserialize)]
pub struct Findings {
    pub verdict: Verdict,
    pub triggers: u64,
    pub violations: u64,
    pub undecided: u64,
    pub first_undecided_s: Option<f64>,
    pub margin: Option<f64>,
    pub margin_time_s: Option<f64>,
    pub spare_s: Option<f64>,
}

#[derive(Deserialize)]
pub struct TaskRun {
    pub name: String,
    pub max_response_s: Option<f64>,
    pub allocations: u64,
    pub page_faults: u64,
}

/// A breach or a warning.
#[derive(Deserialize)]
pub struct Breach {
    pub kind: String,
    pub at: String,
    pub count: u64,
    /// Those since the last hand-over.
    pub recent: u64,
    pub first_s: Option<f64>,
    pub last_s: Option<f64>,
    pub first_line: Option<u64>,
    pub last_line: Option<u64>,
    /// Those of the lines, in a series of files.
    pub first_file: Option<String>,
    pub last_file: Option<String>,
    pub first_time: Option<String>,
}

#[derive(Deserialize)]
pub struct HandOver {
    pub at_s: f64,
    pub pause_s: f64,
    pub snapshot_bytes: u64,
    pub fresh: Vec<String>,
}

#[derive(Deserialize)]
pub struct Change {
    pub time: String,
    pub time_s: Option<f64>,
    pub by: String,
    pub params: BTreeMap<String, serde_json::Value>,
}

#[derive(Deserialize)]
pub struct Persisted {
    pub path: Option<String>,
    pub went_on_from: Option<String>,
    pub writes: u64,
}

#[derive(Deserialize)]
pub struct History {
    pub task_columns: Vec<String>,
    pub step_columns: Vec<String>,
    pub tasks: Vec<TaskHistory>,
}

#[derive(Deserialize)]
pub struct TaskHistory {
    pub name: String,
    pub dropped_turns: u64,
    pub windows: Vec<Vec<f64>>,
    pub steps: Vec<StepHistory>,
}

#[derive(Deserialize)]
pub struct StepHistory {
    pub key: String,
    pub peak_fill: u64,
    pub windows: Vec<Vec<f64>>,
}

/// The latest tuples of a source or sink.
#[derive(Deserialize)]
pub struct Trace {
    pub section: String,
    pub name: String,
    pub columns: Vec<String>,
    /// Of a sink: its last row, or that of each key if `labels` has the columns of those; and the present among their times.
    #[serde(default)]
    pub latest: Vec<Latest>,
    pub labels: Option<Vec<usize>>,
    pub now_s: Option<f64>,
}

#[derive(Deserialize)]
pub struct Latest {
    pub time_s: f64,
    /// NULL is empty.
    pub cells: Vec<String>,
}

/// What a step has noted of its data.
#[derive(Deserialize)]
pub struct Statistics {
    pub key: String,
    /// One, or one for each input of a `match`.
    #[serde(default)]
    pub tables: Vec<Gauges>,
    /// The same.
    #[serde(default)]
    pub samples: Vec<Samples>,
}

#[derive(Deserialize)]
pub struct Gauges {
    pub tuples: u64,
    pub span_s: f64,
    pub opened: u64,
    pub keys: u64,
    pub per_key: u64,
    pub age_s: f64,
    pub missed: u64,
}

#[derive(Deserialize)]
pub struct Samples {
    /// A bit for each test that is passed, and how many samples have that outcome.
    pub outcomes: Vec<(u32, u32)>,
    /// `None` for a test that was never timed.
    pub costs_ns: Vec<Option<f64>>,
}

impl Run {
    pub fn parse(json: &[u8]) -> Result<Self, String> {
        #[derive(Deserialize)]
        struct Head {
            format: u64,
        }
        let Head { format } = serde_json::from_slice(json).map_err(|error| error.to_string())?;
        if format != FORMAT {
            return Err(format!("it has format {format}, which needs a newer qsc"));
        }
        let run: Self = serde_json::from_slice(json).map_err(|error| error.to_string())?;
        if run.bounds.is_consistent() { Ok(run) } else { Err("its `bounds` contradict themselves".into()) }
    }

    /// Those of the executable that wrote the report. Earlier ones had other bounds.
    pub fn breaches(&self) -> impl Iterator<Item = &Breach> {
        self.breaches.iter().filter(|breach| breach.recent > 0)
    }

    pub fn is_breached(&self) -> bool {
        self.breaches().next().is_some()
    }

    pub fn has_breach(&self, kind: &str, at: &str) -> bool {
        self.breaches().any(|breach| breach.kind == kind && breach.at == at)
    }
}
