//! The lines of GPIO chips. None is requested, so none moves.

use std::fmt::Write;
use std::fs::File;
use std::io::ErrorKind;
use std::path::{Path, PathBuf};

use gpiocdev_uapi::v2::{self, LineFlags, LineInfo};

use super::Request;
use crate::diagnostic::printable;
use crate::edge::Failure;
use crate::plan::table::{key, string};
use crate::sort::Sort;

/// Those of one source.
const MOST_LINES: usize = 64;

fn number(path: &Path) -> Option<u32> {
    path.file_name()?.to_str()?.strip_prefix("gpiochip")?.parse().ok()
}

struct Chip {
    name: String,
    label: String,
    lines: Vec<LineInfo>,
}

pub fn probe(Request { target, .. }: &Request) -> Option<Result<String, Failure>> {
    let is_chip = number(&target.canonicalize().unwrap_or(target.clone())).is_some();
    (is_chip || target.as_os_str() == "gpio").then(|| {
        let entries = std::fs::read_dir("/dev").into_iter().flatten().flatten().map(|entry| entry.path());
        let mut paths: Vec<PathBuf> =
            entries.filter(|path| number(path).is_some() && !path.is_symlink()).collect();
        paths.order_by_key(|path| number(path));
        let all: Vec<_> = paths.iter().map(|path| Chip::read(path)).collect();
        let describe = |chip: &Chip| {
            let namesakes =
                all.iter().filter(|other| other.as_ref().is_ok_and(|other| other.label == chip.label));
            chip.source(!chip.label.is_empty() && namesakes.count() == 1)
        };
        if is_chip {
            return Ok(describe(&Chip::read(&Path::new("/dev").join(target))?));
        }
        let sources = all.iter().map(|chip| chip.as_ref().map(describe).map_err(Clone::clone));
        let text = sources.collect::<Result<Vec<_>, _>>()?.join("\n");
        if text.is_empty() {
            Err("this machine has no GPIO chip; they are /dev/gpiochip0 and so on".into())
        } else {
            Ok(text)
        }
    })
}

impl Chip {
    fn read(path: &Path) -> Result<Self, Failure> {
        let fail = |why: String| format!("cannot read {}: {why}", path.display());
        let file = File::open(path).map_err(|error| match error.kind() {
            ErrorKind::PermissionDenied => fail("this user needs the group `gpio`".into()),
            _ => fail(error.to_string()),
        })?;
        let info = v2::get_chip_info(&file).map_err(|_| fail("it is no GPIO chip".into()))?;
        let lines =
            (0..info.num_lines).map(|offset| v2::get_line_info(&file, offset)).collect::<Result<_, _>>();
        let lines = lines.map_err(|error| fail(format!("its lines take Linux 5.10: {error}")))?;
        Ok(Self { name: (&info.name).into(), label: (&info.label).into(), lines })
    }

    /// A label `is_unique` outlasts a change of the chips' numbers.
    fn source(&self, is_unique: bool) -> String {
        let Self { name, label, lines } = self;
        let mut text = format!(
            "# {name}, {}, has {} lines. Keep those that are wired as inputs, and give `rate` their edges in a second.\n\
             [source.{}]\nkind = \"gpio\"\nchip = {}\nrate = \"100 Hz\"\nclass = \"step\"\n",
            printable(label),
            lines.len(),
            key(name),
            string(if is_unique { label } else { name })
        );
        let mut free = 0;
        for line in lines {
            let (own, offset) = (String::from(&line.name), line.offset);
            let is_named =
                !own.is_empty() && lines.iter().filter(|other| other.name == line.name).count() == 1;
            let is_word = own.starts_with(char::is_alphabetic)
                && own.chars().all(|c| c.is_ascii_alphanumeric() || c == '_');
            let column =
                if is_named && is_word && own != "time" { own.clone() } else { format!("line_{offset}") };
            let id = if is_named { string(&own) } else { offset.to_string() };
            // To read a line would make it an input.
            let obstacle = match String::from(&line.consumer) {
                user if line.flags.contains(LineFlags::USED) && user.is_empty() => {
                    "used by the kernel".into()
                }
                user if line.flags.contains(LineFlags::USED) => format!("used by {}", printable(&user)),
                _ if line.flags.contains(LineFlags::OUTPUT) => "an output".into(),
                _ if free == MOST_LINES => "one more than a source takes".into(),
                _ => String::new(),
            };
            free += usize::from(obstacle.is_empty());
            let (mark, why) = if obstacle.is_empty() { ("", "") } else { ("# ", ", ") };
            let _ = writeln!(
                text,
                "{mark}columns.{column} = {{ type = \"bool\", line = {id} }}  # {offset}{why}{obstacle}"
            );
        }
        text
    }
}
