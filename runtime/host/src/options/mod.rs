//! The executable's command line, and what follows from it for each source and sink.

pub mod params;
pub mod toml;

use std::ffi::{OsStr, OsString};
use std::os::unix::ffi::OsStrExt;
use std::path::PathBuf;

use lexopt::Arg::{Long, Short};
use lexopt::ValueExt;
use qsc_core::Span;
use qsc_formats::cell::decimal::decimal;

use crate::console::Failure;
use crate::fs::has_extension;
use crate::parts;
use crate::plan::{Connector, Medium, Plan, SinkPlan, SourcePlan, Stamps};

#[expect(clippy::large_enum_variant, reason = "a run has one")]
pub enum Command {
    Print(String),
    Run(Options),
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Mode {
    Live,
    Replay,
    Rehearse,
    Calibrate,
}

/// The changes of parameters that a run plays.
#[derive(Clone)]
pub enum Played {
    /// Those that lie beside its inputs.
    Beside,
    File(PathBuf),
    Nothing,
    /// In a backfiller, those of its run.
    Inherited(String),
}

/// What a run does with the stored states of the streams that persist.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Storage {
    Ignore,
    Read,
    Update,
}

#[derive(Clone)]
pub struct Options {
    /// With the parameters that the command line has set.
    pub plan: &'static Plan,
    /// Those that a `--param` names.
    pub flagged_params: Vec<&'static str>,
    pub changes: Played,
    /// As `--state` has it.
    pub state: Option<Storage>,
    pub mode: Mode,
    /// Whether the run is in virtual time. A backfiller replays, whichever time its run is in.
    pub is_virtual: bool,
    /// For each source, the file in its place. An empty path stands for its plant.
    pub inputs: Vec<Option<PathBuf>>,
    /// For each sink, the file in its place.
    pub outputs: Vec<Option<PathBuf>>,
    /// For each sink, whether it may send in virtual time.
    pub sends: Vec<bool>,
    /// Whether a run in virtual time may write over what a live run has stored.
    pub overwrites_live: bool,
    pub duration: Option<Span>,
    pub report: Option<PathBuf>,
    /// The folder for the recordings.
    pub record: Option<PathBuf>,
    /// In a backfiller, whether each sink writes its past. An empty path among `inputs` is then a source without tuples.
    pub backfills: Option<Vec<bool>>,
    pub require_realtime: bool,
    pub is_monitored: bool,
}

impl Options {
    pub fn new(plan: &'static Plan) -> Self {
        Self {
            plan,
            flagged_params: Vec::new(),
            changes: Played::Beside,
            state: None,
            mode: Mode::Live,
            is_virtual: false,
            inputs: vec![None; plan.sources.len()],
            outputs: vec![None; plan.sinks.len()],
            sends: vec![false; plan.sinks.len()],
            overwrites_live: false,
            duration: None,
            report: None,
            record: None,
            backfills: None,
            require_realtime: false,
            is_monitored: parts::MONITOR,
        }
    }

    fn path(&self, other: &Option<PathBuf>, connector: &dyn Connector) -> Option<PathBuf> {
        other.clone().or_else(|| Some(self.plan.spell(connector.medium().path()?).into()))
    }

    /// The file that a source reads, if it does.
    pub fn input_path(&self, index: usize) -> Option<PathBuf> {
        self.path(&self.inputs[index], self.plan.sources[index].connector)
    }

    /// The file that a sink writes in the run, if it does.
    pub fn output_path(&self, index: usize) -> Option<PathBuf> {
        self.path(&self.outputs[index], self.plan.sinks[index].connector)
    }

    /// Whether a source gives the present: from its peer, its device or a pipe. A regular file gives the past.
    pub fn is_live(&self, index: usize) -> bool {
        let source = &self.plan.sources[index];
        let is_pipe = |path: &PathBuf| {
            let path = if path.as_os_str() == "-" { "/proc/self/fd/0".as_ref() } else { path.as_path() };
            #[cfg(feature = "series")]
            if qsc_formats::series::Pattern::of(path).is_some() {
                return false;
            }
            !path.is_file() && !path.is_dir()
        };
        self.mode == Mode::Live
            && match source.stamps {
                Stamps::Arrival => self.inputs[index].as_ref().is_none_or(is_pipe),
                _ => source.connector.medium().is_external() && self.inputs[index].is_none(),
            }
    }

    /// Whether its plant computes a source.
    pub fn is_planted(&self, index: usize) -> bool {
        self.backfills.is_none()
            && self.inputs[index].as_ref().is_some_and(|path| path.as_os_str().is_empty())
    }

    /// Whether a sink's rows leave this process.
    pub fn writes(&self, index: usize) -> bool {
        self.backfills.as_ref().is_none_or(|writes| writes[index])
    }

    /// Whether a sink's rows stay away from its peer or its device, and go nowhere else.
    pub fn holds_back(&self, index: usize) -> bool {
        let is_external = self.plan.sinks[index].connector.medium().is_external();
        is_external && self.is_virtual && self.outputs[index].is_none() && !self.sends[index]
    }

    /// Whether they go there.
    pub fn reaches_out(&self, index: usize) -> bool {
        self.mode != Mode::Calibrate
            && self.outputs[index].is_none()
            && !self.holds_back(index)
            && self.writes(index)
    }
}

const FLAGS: &str = "
  --replay             Run in virtual time, as fast as the input can be read
  --rehearse           The same with the plan's periods and quotas, to find breaches and delays
  --plant              The same as --replay, with each source that has a [plant] computed by that
  --input SOURCE=PATH  Read this file, or the folder of a history, in place of a source; - is stdin
  --output SINK=PATH   Write this file in place of a sink, overwriting it; - is stdout. A store also takes FOLDER/
  --send SINK          Let this sink send to its peer or broker, which it otherwise does only in a live run
  --overwrite-live     In virtual time, write where the plan says even over a live run's data, not in replay/
  --param NAME=VALUE   Override a parameter of the plan
  --params FILE        The same for each NAME = VALUE in a TOML file; --param goes before it
  --changes FILE       Play these changes of parameters, in place of those beside a recording
  --no-changes         Play none
  --state MODE         What to do with the state that `persist` stores: update (as a live run does), read, or ignore
  --duration 10s       Stop the sources this long after the first tuple
  --report PATH        Write the run report as JSON; a live run renews it every second
  --record DIR         Write each source to DIR/SOURCE.csv, which --input replays exactly
  --require-realtime   Fail if SCHED_FIFO or locked memory is refused
  --no-monitor         Gather no statistics of the operators, and answer no `qsc monitor`
  --describe           Print the plan and its bounds
  --calibrate          Measure the costs on this machine, and print them for `qsc profile --from`
  --probe DEVICE       In a plan that uses a board: print the description of a board
  --help               Print this text

";

/// The end of `--help`, without what is left out.
fn flags() -> String {
    let is_there = |line: &&str| {
        let flag = line.strip_prefix("  --").and_then(|rest| rest.split(' ').next());
        flag.and_then(parts::lacking_for).is_none()
    };
    let mut text: String = FLAGS.split_inclusive('\n').filter(is_there).collect();
    if let names @ [_, ..] = &Vec::from_iter(parts::left_out())[..] {
        text += &format!("Built without, by the plan's `leave_out`: {}\n", names.join(", "));
    }
    text += "SIGINT and SIGTERM drain and stop.";
    if parts::HAND_OVER {
        text += " SIGHUP hands the run over to the executable that then stands at this path.";
    }
    text + "\nExit: 0 done, 1 I/O error or unreadable input, 2 usage, 3 tuples late or lost, or stopped by a breach.\n"
}

impl From<lexopt::Error> for Failure {
    fn from(error: lexopt::Error) -> Self {
        Failure::Usage(error.to_string())
    }
}

pub fn parse(plan: &'static Plan, arguments: impl Iterator<Item = OsString>) -> Result<Command, Failure> {
    let sources: Vec<&str> = plan.sources.iter().map(|source| source.name).collect();
    let sinks: Vec<&str> = plan.sinks.iter().map(|sink| sink.name).collect();
    let mut options = Options::new(plan);
    let mut parser = lexopt::Parser::from_args(arguments);
    let (mut param_files, mut param_flags) = (Vec::new(), Vec::new());
    let mut has_plants = false;
    while let Some(argument) = parser.next()? {
        if let Long(flag) = argument
            && let Some(part) = parts::lacking_for(flag)
        {
            let lacks = parts::lacks("this executable", part);
            return Err(Failure::Usage(format!(
                "--{flag} is not there, since {lacks}; build it without that"
            )));
        }
        match argument {
            Long("replay") => choose(&mut options.mode, Mode::Replay)?,
            Long("rehearse") => choose(&mut options.mode, Mode::Rehearse)?,
            Long("plant") => has_plants = true,
            Long("calibrate") => choose(&mut options.mode, Mode::Calibrate)?,
            Long("input") if parts::INPUT => {
                assign(&parser.value()?, "--input", "source", &sources, &mut options.inputs)?
            }
            Long("output") if parts::OUTPUT => {
                assign(&parser.value()?, "--output", "sink", &sinks, &mut options.outputs)?
            }
            Long("send") => options.sends[sender(plan, &parser.value()?)?] = true,
            Long("overwrite-live") => options.overwrites_live = true,
            Long("param") => param_flags.push(parser.value()?.string()?),
            Long("params") => param_files.push(parser.value()?),
            Long("changes") => options.changes = Played::File(parser.value()?.into()),
            Long("no-changes") => options.changes = Played::Nothing,
            Long("state") => options.state = Some(storage(&parser.value()?)?),
            Long("duration") => options.duration = Some(duration(&parser.value()?.to_string_lossy())?),
            Long("report") => options.report = Some(parser.value()?.into()),
            Long("record") => options.record = Some(parser.value()?.into()),
            Long("probe") => {
                let device = parser.value()?;
                let described = plan.connectors().find_map(|(_, connector)| connector.probe(device.as_ref()));
                let described =
                    described.ok_or(Failure::Usage("this plan uses no board; use `qsc probe`".into()))?;
                return described.map(Command::Print).map_err(Failure::Io);
            }
            Long("require-realtime") => options.require_realtime = true,
            Long("no-monitor") => options.is_monitored = false,
            Long("describe") => return Ok(Command::Print(plan.description.into())),
            Long("help") | Short('h') => {
                let (name, sources, sinks) = (plan.name, sources.join(", "), sinks.join(", "));
                let head = format!("Runs the QStream plan {name}.\nSources: {sources}\nSinks: {sinks}\n");
                let params = plan.params.iter().map(|param| format!("Parameter: {param}\n"));
                return Ok(Command::Print(head + &params.collect::<String>() + &flags()));
            }
            _ => return Err(argument.unexpected().into()),
        }
    }
    if has_plants {
        add_plants(&mut options).map_err(|message| Failure::Usage(message.into()))?;
    }
    options.is_virtual = options.mode != Mode::Live;
    if parts::PARAM {
        let (params, flagged) = params::resolve(plan, &param_files, &param_flags)?;
        (options.plan, options.flagged_params) =
            (Box::leak(Box::new(Plan { params: params.leak(), ..*plan })), flagged);
    }
    check(plan, &options).map_err(|message| Failure::Usage(message.into()))?;
    check_inputs(plan, &options).map_err(Failure::Usage)?;
    check_outputs(plan, &options).map_err(Failure::Usage)?;
    Ok(Command::Run(options))
}

/// A file of `--input` goes before a plant.
fn add_plants(options: &mut Options) -> Result<(), &'static str> {
    if options.plan.sources.iter().all(|source| !source.has_plant) {
        return Err("--plant needs a model of the machine; add a table [plant.SOURCE] to the plan");
    }
    choose(&mut options.mode, Mode::Replay)
        .map_err(|_| "--plant replays, so it takes no --rehearse or --calibrate")?;
    for (_, input) in
        options.plan.sources.iter().zip(&mut options.inputs).filter(|(source, _)| source.has_plant)
    {
        input.get_or_insert_default();
    }
    Ok(())
}

/// Only a plan that has a sink of a binary format has the code for that, and text must not pass for it.
fn check_outputs(plan: &Plan, options: &Options) -> Result<(), String> {
    for (index, SinkPlan { name, connector, .. }) in plan.sinks.iter().enumerate() {
        let is_compressed = |path: PathBuf| ["gz", "zst", "zstd"].iter().any(|end| has_extension(&path, end));
        if options.output_path(index).is_some_and(is_compressed) {
            return Err(format!(
                "the sink `{name}` does not compress; give its file another name, or pipe --output {name}=- into a \
                 program that does"
            ));
        }
        for (kind, format) in [("wav", "WAV"), ("parquet", "Parquet"), ("mcap", "MCAP")] {
            let is_asked_for = options.outputs[index].as_ref().is_some_and(|path| has_extension(path, kind));
            if is_asked_for && !connector.layout().starts_with(kind) {
                return Err(format!(
                    "the sink `{name}` writes no {format}; give it kind = \"{kind}\" in the plan, or give the file \
                     another name"
                ));
            }
        }
    }
    Ok(())
}

/// Live sources give the present, and files the past, so a run reads one or the other.
fn check_inputs(plan: &Plan, options: &Options) -> Result<(), String> {
    let has_file_instead = |(index, source): (usize, &SourcePlan)| {
        (source.connector.medium().is_external() || source.stamps == Stamps::Arrival)
            && !options.is_live(index)
    };
    let is_mixed = plan.sources.iter().enumerate().any(has_file_instead);
    for (index, SourcePlan { name, connector, .. }) in plan.sources.iter().enumerate() {
        let is_virtual =
            matches!(options.mode, Mode::Replay | Mode::Rehearse) && options.inputs[index].is_none();
        let why = match connector.medium() {
            Medium::Network if is_virtual => "a run in virtual time listens on no socket",
            Medium::Device if is_virtual => "a run in virtual time reads no board or other device",
            _ if is_mixed && options.is_live(index) => {
                "files stand in for all pipes, sockets and devices or none"
            }
            _ => continue,
        };
        return Err(format!("{why}; add --input {name}=PATH, with a file such as --record writes"));
    }
    Ok(())
}

fn storage(word: &OsStr) -> Result<Storage, Failure> {
    match word.as_bytes() {
        b"ignore" => Ok(Storage::Ignore),
        b"read" => Ok(Storage::Read),
        b"update" => Ok(Storage::Update),
        _ => Err(Failure::Usage(format!("--state takes update, read or ignore, not `{}`", word.display()))),
    }
}

fn choose(mode: &mut Mode, chosen: Mode) -> Result<(), Failure> {
    match std::mem::replace(mode, chosen) {
        before if before == Mode::Live || before == chosen => Ok(()),
        _ => Err(Failure::Usage("give only one of --replay, --rehearse and --calibrate".into())),
    }
}

fn check(plan: &Plan, options: &Options) -> Result<(), &'static str> {
    let on_stdin = (0..plan.sources.len()).filter(|&index| options.input_path(index) == Some("-".into()));
    if on_stdin.count() > 1 {
        Err("only one source can read stdin; give the others files with --input")
    } else if options.mode == Mode::Calibrate {
        let mut paths =
            options.inputs.iter().chain(&options.outputs).chain([&options.report, &options.record]);
        if paths.any(Option::is_some) || options.duration.is_some() || options.sends.contains(&true) {
            Err("--calibrate makes up its own input, and writes only to stdout")
        } else {
            Ok(())
        }
    } else if matches!(options.changes, Played::File(_))
        && plan.params.iter().all(|param| param.fixed.is_some())
    {
        Err("no parameter of this plan can change, so it takes no --changes")
    } else if plan.replay_only && options.mode != Mode::Replay {
        Err(
            "this executable was built with --replay-only, or with `replay_only` in its plan; pass --replay, or \
             build it without that",
        )
    } else if options.mode != Mode::Live && options.require_realtime {
        Err("this run is in virtual time, so --require-realtime cannot hold; leave one out")
    } else {
        Ok(())
    }
}

/// The sink on the network that has this name.
fn sender(plan: &Plan, name: &OsStr) -> Result<usize, Failure> {
    let sends = |sink: &SinkPlan| sink.connector.medium() == Medium::Network;
    plan.sinks.iter().position(|sink| sends(sink) && name == sink.name).ok_or_else(|| {
        let names: Vec<_> = plan.sinks.iter().filter(|sink| sends(sink)).map(|sink| sink.name).collect();
        let names = if names.is_empty() { "this plan has none".into() } else { names.join(", ") };
        Failure::Usage(format!(
            "--send takes the name of a sink on the network ({names}), not `{}`",
            name.display()
        ))
    })
}

/// Reads `NAME=PATH`. A name may itself hold `=`, so the longest that fits is taken.
fn assign(
    value: &OsStr,
    flag: &str,
    what: &str,
    names: &[&str],
    paths: &mut [Option<PathBuf>],
) -> Result<(), Failure> {
    let path_after = |name: &str| value.as_bytes().strip_prefix(name.as_bytes())?.strip_prefix(b"=");
    let found = names.iter().enumerate().filter_map(|(index, name)| Some((index, path_after(name)?)));
    match found.min_by_key(|(_, path)| path.len()) {
        Some((index, _)) if paths[index].is_some() => {
            Err(Failure::Usage(format!("{flag} names the {what} `{}` twice", names[index])))
        }
        Some((index, path)) if !path.is_empty() => {
            paths[index] = Some(OsStr::from_bytes(path).into());
            Ok(())
        }
        _ => Err(Failure::Usage(format!(
            "{flag} takes NAME=PATH with the name of a {what} ({}), not `{}`",
            names.join(", "),
            value.display()
        ))),
    }
}

fn duration(text: &str) -> Result<Span, Failure> {
    // A unit, the decimal places that make it nanoseconds, and a factor.
    const UNITS: [(&str, u32, i64); 9] = [
        ("ns", 0, 1),
        ("us", 3, 1),
        ("µs", 3, 1),
        ("μs", 3, 1),
        ("ms", 6, 1),
        ("s", 9, 1),
        ("min", 9, 60),
        ("h", 9, 3600),
        ("d", 9, 86_400),
    ];
    let with_unit = |&(unit, places, factor): &(&str, u32, i64)| {
        decimal(text.trim().strip_suffix(unit)?.trim_end(), places)?.checked_mul(factor)
    };
    UNITS.iter().find_map(with_unit).filter(|&nanos| nanos > 0).map(Span).ok_or_else(|| {
        Failure::Usage(format!(
            "--duration takes a positive time with its unit, such as 10s or 2min, not `{text}`"
        ))
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn durations_need_a_unit() {
        let nanos = |text| duration(text).ok().map(|span| span.0);
        assert_eq!(
            ["10s", "1.5 min", "250ms"].map(nanos),
            [10_000_000_000, 90_000_000_000, 250_000_000].map(Some)
        );
        assert_eq!(["10", "s", "-1s", "0s", "1e30 d", "1 fortnight"].map(nanos), [None; 6]);
    }
}
