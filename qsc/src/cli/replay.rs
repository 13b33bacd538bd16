//! `qsc run --plot`.

use std::ffi::OsString;
use std::io::{self, BufRead, BufReader};
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use super::plot::{Format, Picture};
use super::{Crate, Stop, crate_folder, inputs_among, load_executable, tell, verdict};
use crate::edge::logs::{Scratch, flag};
use crate::edge::process::Child;
use crate::edge::recording::Recording;
use crate::edge::{Failure, cargo, files, tables};
use crate::ir::Node;
use crate::plot::{Collected, View, plan};
use crate::testing::suite::{Output, Suite, Supply};
use crate::{Compilation, Invalid};

/// Takes `--plot` and its picture out of the executable's `arguments`, where it is easily put beside `--replay`.
pub fn take_flag(arguments: &mut Vec<OsString>) -> Option<Option<PathBuf>> {
    let place = arguments.iter().position(|argument| argument == "--plot")?;
    let has_picture = arguments.get(place + 1).is_some_and(|next| !next.as_encoded_bytes().starts_with(b"-"));
    Some(arguments.drain(place..=place + usize::from(has_picture)).nth(1).map(PathBuf::from))
}

/// The `arguments` of a replay that ends.
fn replaying(arguments: &[OsString], suite: &Suite) -> Result<Vec<OsString>, Failure> {
    let has = |flag: &str| arguments.iter().any(|it| it.to_string_lossy().split('=').next() == Some(flag));
    if has("--rehearse") || has("--calibrate") || has("--require-realtime") {
        return Err("--plot draws a replay; for another run, give its files to `qsc plot` afterwards".into());
    } else if suite.has(Supply::Signal) && !has("--duration") && !has("--input") {
        return Err("a simulated source never ends; say how much to draw, as with `-- --duration 10s`".into());
    }
    let replay = (!has("--replay") && !has("--plant")).then(|| "--replay".into());
    Ok(replay.into_iter().chain(arguments.iter().cloned()).collect())
}

/// Returns the exit code. The run's messages are passed on, but for its summary of the `copies`.
fn execute(command: &mut Command, copies: &[(usize, Output)]) -> io::Result<u8> {
    // Ctrl-C reaches the run too, which then completes its files.
    let has_ended = Arc::new(AtomicBool::new(false));
    signal_hook::flag::register_conditional_default(libc::SIGINT, has_ended.clone())?;
    let mut child = Child::spawn(command.stderr(Stdio::piped()))?;
    for line in child.stderr().into_iter().flat_map(|pipe| BufReader::new(pipe).split(b'\n')) {
        let line = String::from_utf8_lossy(&line?).into_owned() + "\n";
        if !copies.iter().any(|(_, copy)| line.starts_with(&format!("  sink {}: ", copy.sink))) {
            tell(&line);
        }
    }
    let code = child.wait();
    has_ended.store(true, Ordering::Relaxed);
    Ok(code)
}

/// The files that a run may read or write, whatever their names are.
fn inputs(deployed: &Compilation, arguments: &[OsString]) -> Vec<PathBuf> {
    let own = deployed
        .analysis
        .query
        .nodes
        .iter()
        .filter_map(|node| Some(node.connector()?.needs().path?.value.into()));
    let given = arguments.iter().filter_map(|argument| Some(argument.to_str()?.rsplit('=').next()?.into()));
    own.chain(given).collect()
}

/// The tables of the sinks of the plan as it is `deployed`.
fn read(
    deployed: &Compilation,
    copies: &[(usize, Output)],
    scratch: &Scratch,
    view: &View,
) -> Result<Vec<Collected>, Failure> {
    let query = &deployed.analysis.query;
    let read = |&(id, ref copy): &(usize, Output)| {
        let (node, table) = (&query.nodes[id], plan::table(query, id));
        let table = if node.as_sink().is_some_and(|sink| sink.is_of_verdicts()) {
            plan::violations(table)
        } else {
            table
        };
        let input = Recording::single(&scratch.path(copy)).map_err(|error| error.to_string());
        let read = input.and_then(|file| tables::read_sink(copy, file.input(), table, view, copies.len()));
        read.map_err(|why| format!("cannot draw `{}`: {why}", node.name))
    };
    copies.iter().map(read).collect()
}

/// Returns the exit code of the run, whose sinks write where they do without a picture.
pub fn run(
    request: &Crate,
    arguments: &[OsString],
    out: Option<PathBuf>,
    picture: &Picture,
) -> Result<u8, Stop> {
    let out = out.unwrap_or_else(|| request.plan.with_extension("plot.html"));
    let (view, _) = (picture.view()?, Format::of(&out)?);
    let deployed = load_executable(&request.plan, request.flags)?;
    tell(&(deployed.report() + "\n"));
    verdict(&deployed)?;
    let arguments = replaying(arguments, &Suite::of(&deployed.analysis))?;
    let invalid = |error| Stop::Invalid(Invalid { file: deployed.file.clone(), errors: vec![error] });
    let drawn = plan::drawn(&deployed.analysis.query, &view);
    let copied = Compilation::of(
        deployed.file.clone(),
        plan::with_copies(&deployed.analysis, &drawn).map_err(invalid)?,
        None,
    );
    if !copied.is_admitted() {
        verdict(&copied)?;
    }
    let mut folder = crate_folder(request.out.as_deref(), &deployed).into_os_string();
    folder.push(if request.out.is_none() { "-plot" } else { "" });
    let (folder, generated) =
        (Path::new(&folder), copied.files_reading(&inputs_among(&arguments)).ok_or(Stop::Rejected)?);
    files::write_crate(folder, &generated)?;
    let executable = cargo::build_incrementally(folder, generated)?.executable;
    let copy = |node: &Node| Output { sink: plan::copy_of(&node.name), ..Output::of(node) };
    let copies = Vec::from_iter(drawn.into_iter().map(|id| (id, copy(&deployed.analysis.query.nodes[id]))));
    let scratch = Scratch::new()?;
    let outputs = copies.iter().map(|(_, copy)| flag("output", &copy.sink, &scratch.path(copy)));
    let code = execute(Command::new(&executable).args(&arguments).args(outputs), &copies);
    let code = code.map_err(|error| format!("cannot run {}: {error}", executable.display()))?;
    // A run that has only lost tuples has its results, and one for `--help` has none.
    if matches!(code, 0 | 3) && copies.iter().any(|(_, copy)| scratch.path(copy).exists()) {
        let (tables, inputs) = (read(&deployed, &copies, &scratch, &view)?, inputs(&deployed, &arguments));
        let inputs = Vec::from_iter(inputs.iter().chain([&request.plan]).map(PathBuf::as_path));
        picture.write(&out, deployed.name(), (tables, &view), &inputs)?;
        tell(&format!("picture: {}\n", out.display()));
    }
    Ok(code)
}
