//! Finds a chip and its lines, and asks the kernel for them.

use std::fs::File;
use std::io::{self, ErrorKind};
use std::path::Path;

use gpiocdev_uapi::v2::{self, LineConfig, LineFlags, LineInfo, LineRequest, LineValues};
use qsc_core::Span;
use rustix::fs::{OFlags, fcntl_setfl};

use super::{Bias, Id, Line, Lines, Mode};
use crate::plan::Plan;
use crate::run::Run;

/// How the items of requests begin. None is kept open for a rollback, since it would keep its lines from others.
const ITEM: &str = "gpio ";
/// How often a chip that has gone is looked for.
pub const RETRY: Span = Span(200_000_000);

pub fn os_error(error: v2::Error) -> io::Error {
    match error {
        v2::Error::Os(errno) => io::Error::from_raw_os_error(errno.0),
        v2::Error::UnderRead(_) => ErrorKind::UnexpectedEof.into(),
    }
}

fn open_path(path: &Path) -> Result<(File, v2::ChipInfo), String> {
    let chip = File::open(path).map_err(|error| match error.kind() {
        ErrorKind::NotFound => "there is no such chip; `qsc probe gpio` lists those that there are".into(),
        ErrorKind::PermissionDenied => {
            format!("{} is forbidden to this user, who needs the group `gpio`", path.display())
        }
        _ => error.to_string(),
    })?;
    let info = v2::get_chip_info(&chip).map_err(|_| "it is no GPIO chip")?;
    Ok((chip, info))
}

/// The chip with this path, name or label, and how many lines it has.
fn open_chip(name: &str) -> Result<(File, u32), String> {
    let is_name = |name: &str| name.strip_prefix("gpiochip").is_some_and(|rest| rest.parse::<u32>().is_ok());
    if name.starts_with('/') || is_name(name) {
        return open_path(&Path::new("/dev").join(name)).map(|(chip, info)| (chip, info.num_lines));
    }
    let (mut found, mut why) =
        (None, "no chip has this label; `qsc probe gpio` lists those that there are".to_owned());
    let entries = std::fs::read_dir("/dev").into_iter().flatten().flatten();
    // A link to a chip is not a second one.
    let is_chip = |entry: &std::fs::DirEntry| {
        entry.file_name().to_str().is_some_and(is_name) && !entry.path().is_symlink()
    };
    for entry in entries.filter(is_chip) {
        match open_path(&entry.path()) {
            Ok((_, info)) if info.label.as_os_str() != name => {}
            Ok(_) if found.is_some() => return Err("several chips have this label; give its path".into()),
            Ok((chip, info)) => found = Some((chip, info.num_lines)),
            Err(error) => why = error,
        }
    }
    found.ok_or(why)
}

impl Line {
    fn flags(&self) -> LineFlags {
        let input = LineFlags::INPUT | LineFlags::EVENT_CLOCK_REALTIME;
        let mode = match self.mode {
            Mode::Both => input | LineFlags::EDGE_RISING | LineFlags::EDGE_FALLING,
            Mode::Rising => input | LineFlags::EDGE_RISING,
            Mode::Falling => input | LineFlags::EDGE_FALLING,
            Mode::PushPull => LineFlags::OUTPUT,
            Mode::OpenDrain => LineFlags::OUTPUT | LineFlags::OPEN_DRAIN,
            Mode::OpenSource => LineFlags::OUTPUT | LineFlags::OPEN_SOURCE,
        };
        let bias = match self.bias {
            Bias::AsIs => LineFlags::empty(),
            Bias::PullUp => LineFlags::BIAS_PULL_UP,
            Bias::PullDown => LineFlags::BIAS_PULL_DOWN,
            Bias::Disabled => LineFlags::BIAS_DISABLED,
        };
        mode | bias | if self.is_active_low { LineFlags::ACTIVE_LOW } else { LineFlags::empty() }
    }

    fn micros(&self) -> u32 {
        (self.debounce.0 / 1000) as u32
    }

    /// As messages call it.
    fn name(&self) -> String {
        match self.id {
            Id::Offset(offset) => format!("line {offset}"),
            Id::Name(name) => format!("line {name:?}"),
        }
    }

    /// Its offset among `all` of its chip.
    fn find(&self, all: &[LineInfo]) -> Result<u32, String> {
        let mut found = all.iter().filter(|info| match self.id {
            Id::Offset(offset) => info.offset == offset,
            Id::Name(name) => info.name.as_os_str() == name,
        });
        match (found.next(), found.next()) {
            (Some(only), None) => Ok(only.offset),
            (Some(one), Some(other)) => {
                Err(format!("{} is both {} and {}; give its number", self.name(), one.offset, other.offset))
            }
            (None, _) => Err(format!("it has no {}; `qsc probe` lists its {} lines", self.name(), all.len())),
        }
    }
}

/// Lines that this process has. They are free again when all copies of `file` are closed.
pub struct Request {
    /// It never blocks.
    pub file: File,
    /// Of each line on its chip. After a hand-over, its owner has to load them.
    pub offsets: Vec<u32>,
}

impl Lines {
    /// Those for which `holds`.
    pub(super) fn mask(&self, holds: impl Fn(&Line) -> bool) -> u64 {
        self.all.iter().rfold(0, |mask, line| mask << 1 | u64::from(holds(line)))
    }

    /// Two executables that set the same lines up alike share the request, so no edge is lost and no output moves.
    pub(super) fn item(&self, plan: &Plan) -> String {
        let lines = self
            .all
            .iter()
            .map(|line| format!(" {} {:x} {}", line.name(), line.flags().bits(), line.micros()));
        format!("{ITEM}{:?}{}", plan.spell(self.chip), String::from_iter(lines))
    }

    /// The compiler has seen to it that the kernel takes so many attributes.
    fn config(&self, levels: u64) -> LineConfig {
        let mut config = LineConfig { flags: self.all[0].flags(), ..LineConfig::default() };
        for (index, line) in self.all.iter().enumerate() {
            let is_first = |mask: u64| mask.trailing_zeros() as usize == index;
            let alike = self.mask(|other| other.flags() == line.flags());
            if index > 0 && is_first(alike) {
                config.add_flags(line.flags(), alike);
            }
            let alike = self.mask(|other| other.debounce == line.debounce);
            if line.micros() > 0 && is_first(alike) {
                config.add_debounce(line.micros(), alike);
            }
        }
        if config.flags.contains(LineFlags::OUTPUT) {
            config.add_values(&LineValues { bits: levels, mask: self.mask(|_| true) });
        }
        config
    }

    /// Outputs begin at `levels`, and the kernel keeps so many `edges` of inputs. `make_way` is called if a line is taken.
    pub(super) fn request(
        &self,
        plan: &Plan,
        (levels, edges): (u64, u32),
        make_way: impl FnOnce(),
    ) -> Result<Request, String> {
        let (chip, count) = open_chip(&plan.spell(self.chip))?;
        let infos = || {
            let all =
                (0..count).map(|offset| v2::get_line_info(&chip, offset)).collect::<Result<Vec<_>, _>>();
            all.map_err(|error| format!("its lines cannot be listed, which takes Linux 5.10: {error}"))
        };
        let mut all = infos()?;
        let offsets = self.all.iter().map(|line| line.find(&all)).collect::<Result<Vec<_>, _>>()?;
        if let Some(index) = (0..offsets.len()).find(|&index| offsets[..index].contains(&offsets[index])) {
            return Err(format!("two columns have line {}; give each a line of its own", offsets[index]));
        }
        let taken = |all: &[LineInfo]| {
            let mut wanted =
                self.all.iter().zip(&offsets).map(|(line, &offset)| (line, &all[offset as usize]));
            let (line, info) = wanted.find(|(_, info)| info.flags.contains(LineFlags::USED))?;
            let user = Some(String::from(&info.consumer)).filter(|user| !user.is_empty());
            let user = user.map_or("the kernel".into(), |user| format!("{user:?}"));
            Some(format!("{} is used by {user}; stop that, or take another line", line.name()))
        };
        if taken(&all).is_some() {
            make_way();
            all = infos()?;
        }
        // The kernel would set the lines before that one up, and then let them go.
        taken(&all).map_or(Ok(()), Err)?;
        let request = LineRequest {
            offsets: v2::Offsets::from_slice(&offsets),
            consumer: format!("qstream {}", plan.name).as_str().into(),
            config: self.config(levels),
            num_lines: offsets.len() as u32,
            event_buffer_size: edges,
            ..LineRequest::default()
        };
        let file =
            v2::get_line(&chip, request).map_err(os_error).map_err(|error| match error.raw_os_error() {
                Some(libc::ENXIO | libc::ENODEV) if edges > 0 => {
                    "one of its lines has no interrupt, and so cannot tell of its edges; take another".into()
                }
                _ => format!("the driver refuses these lines, or the kernel is older than 5.11: {error}"),
            })?;
        fcntl_setfl(&file, OFlags::NONBLOCK).map_err(|error| error.to_string())?;
        Ok(Request { file, offsets })
    }

    /// The request of the executable before, with `true`, or else a new one. `wanted` is as for `request`.
    pub(super) fn open(&self, run: &Run, wanted: (u64, u32)) -> Result<(Request, bool), String> {
        let plan = run.shared.plan;
        // A replacement that has failed may have closed it.
        if let Ok(Some(file)) = run.inherited(&self.item(plan)) {
            return Ok((Request { file, offsets: Vec::new() }, true));
        }
        Ok((self.request(plan, wanted, || run.close_unused(ITEM))?, false))
    }
}
