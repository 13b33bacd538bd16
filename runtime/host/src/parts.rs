//! The parts of an executable that a plan can leave out. Each is a feature of this crate.
//!
//! The code of a part is always compiled, but nothing reaches it where its constant is false, so the linker drops it.

pub const CALIBRATE: bool = cfg!(feature = "calibrate");
pub const HAND_OVER: bool = cfg!(feature = "hand-over");
pub const INPUT: bool = cfg!(feature = "input");
pub const MONITOR: bool = cfg!(feature = "monitor");
pub const OUTPUT: bool = cfg!(feature = "output");
pub const PARAM: bool = cfg!(feature = "param");
pub const RECORD: bool = cfg!(feature = "record");
pub const REPLAY: bool = cfg!(feature = "replay");
pub const REPORT: bool = cfg!(feature = "report");

/// Each part's name in the plan, whether this executable has it, and the flags that need it.
const ALL: [(&str, bool, &[&str]); 9] = [
    ("calibrate", CALIBRATE, &["calibrate"]),
    ("hand-over", HAND_OVER, &[]),
    ("input", INPUT, &["input"]),
    ("monitor", MONITOR, &[]),
    ("output", OUTPUT, &["output"]),
    ("param", PARAM, &["param", "params", "changes", "no-changes"]),
    ("record", RECORD, &["record"]),
    ("replay", REPLAY, &["replay", "rehearse", "plant"]),
    ("report", REPORT, &["report"]),
];

pub fn left_out() -> impl Iterator<Item = &'static str> {
    ALL.iter().filter(|(_, is_built, _)| !is_built).map(|&(name, ..)| name)
}

/// The part that `--flag` needs, if that is left out.
pub fn lacking_for(flag: &str) -> Option<&'static str> {
    ALL.iter().find(|(_, is_built, flags)| !is_built && flags.contains(&flag)).map(|&(name, ..)| name)
}

/// Says of `executable` that it lacks `part`.
pub fn lacks(executable: &str, part: &str) -> String {
    format!("{executable} was built with \"{part}\" in `leave_out` of [target]")
}
