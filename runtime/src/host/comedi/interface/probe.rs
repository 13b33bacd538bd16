//! Asks a driver what its board can do, and writes that as a board's description. It reads inputs,
//! and never touches an output.

use std::fmt::Write;
use std::io::{self, ErrorKind};
use std::path::Path;
use std::time::Duration;

use super::{Command, Driver, Kernel, Reference, Trigger, Verdict, abi, explain, pack};

/// The version of the description's format.
pub const FORMAT: u64 = 1;
pub const REFERENCES: [(&str, Reference); 4] = [
    ("ground", Reference::Ground),
    ("common", Reference::Common),
    ("differential", Reference::Differential),
    ("other", Reference::Other),
];
const MILLISECOND: u32 = 1_000_000;
/// How long the deliveries of a scan are watched.
const TRIAL: i64 = 1_000_000_000;

/// The description of the board at `device`, or why there is none.
pub fn device(device: &Path) -> Result<String, String> {
    Kernel::open(device)
        .and_then(|kernel| describe(&kernel))
        .map_err(|error| explain(&device.to_string_lossy(), &error))
}

/// As a plan spells it.
pub fn spell(range: abi::Range) -> String {
    let decimal = |millionths: i32| {
        let (sign, size) = (if millionths < 0 { "-" } else { "" }, millionths.unsigned_abs());
        let text = format!("{sign}{}.{:06}", size / 1_000_000, size % 1_000_000);
        text.trim_end_matches('0').trim_end_matches('.').to_owned()
    };
    let unit = match range.flags & 0xff {
        _ if range.flags & abi::RF_EXTERNAL != 0 => " ref",
        abi::UNIT_VOLT => " V",
        abi::UNIT_MA => " mA",
        abi::UNIT_NONE.. => "",
    };
    format!("{}..{}{unit}", decimal(range.min), decimal(range.max))
}

/// Those of an analog subdevice. One that names none has ground.
pub fn references(info: &abi::SubdInfo) -> Vec<(&'static str, Reference)> {
    let mut references = REFERENCES.to_vec();
    references.retain(|&(_, reference)| info.subd_flags & (abi::SDF_GROUND << reference as u32) != 0);
    if references.is_empty() { vec![REFERENCES[0]] } else { references }
}

pub fn describe(driver: &impl Driver) -> io::Result<String> {
    // The names are printable ASCII, for which Rust's escapes are TOML's.
    let [name, board] = driver.identity()?.names();
    let mut text = format!(
        "# A board, as its driver describes it.\nformat = {FORMAT}\ndriver = {name:?}\nboard = {board:?}\n"
    );
    for (index, info) in (0..).zip(driver.subdevices()?) {
        let known = abi::Kind::NAMES.iter().find(|(_, kind)| *kind as u32 == info.r#type);
        let Some(&(name, kind)) =
            known.filter(|_| info.n_chan > 0 && info.subd_flags & abi::SDF_INTERNAL == 0)
        else {
            continue;
        };
        let _ = write!(text, "\n[[subdevice]]\nindex = {index}\nkind = \"{name}\"\n");
        if !kind.is_analog() {
            let _ = writeln!(text, "channels = {}", info.n_chan);
            continue;
        }
        let first = driver.channel(index, 0)?;
        let is_like_first = |&channel: &u32| driver.channel(index, channel).is_ok_and(|other| other == first);
        let channels = (0..info.n_chan).take_while(is_like_first).count() as u32;
        if channels < info.n_chan {
            let _ =
                writeln!(text, "# The other {} have other ranges, and are left out.", info.n_chan - channels);
        }
        let references = references(&info);
        let ranges: Vec<String> = first.1.iter().copied().map(spell).collect();
        let names: Vec<&str> = references.iter().map(|(name, _)| *name).collect();
        let _ = writeln!(
            text,
            "channels = {channels}\nmaxdata = {}\nranges = {ranges:?}\nreferences = {names:?}",
            first.0
        );
        if kind == abi::Kind::AnalogInput && info.subd_flags & abi::SDF_CMD_READ != 0 {
            let scans = Scans { driver, subdevice: index, reference: references[0].1 };
            text += &scans.describe(&info, channels, ranges.len())?.unwrap_or_default();
        }
    }
    Ok(text)
}

struct Scans<'a, D> {
    driver: &'a D,
    subdevice: u32,
    reference: Reference,
}

fn period(trigger: Trigger) -> Option<u32> {
    if let Trigger::Timer(period) = trigger { Some(period) } else { None }
}

fn greatest_divisor(a: u32, b: u32) -> u32 {
    if b == 0 { a } else { greatest_divisor(b, a % b) }
}

impl<D: Driver> Scans<'_, D> {
    /// `entries` are channels with their ranges.
    fn ask(&self, [scan, convert]: [Trigger; 2], entries: &[[u32; 2]]) -> io::Result<Option<Command>> {
        let list: Vec<u32> =
            entries.iter().map(|&[channel, range]| pack(channel, range, self.reference)).collect();
        let command = Command { subdevice: self.subdevice, scan, convert, wakes_each_scan: true };
        Ok(match self.driver.negotiate(command, &list)? {
            Verdict::Granted(command) => Some(command),
            Verdict::BadTriggers | Verdict::BadList => None,
        })
    }

    /// `None` if no timer of the board can pace a scan.
    fn describe(&self, info: &abi::SubdInfo, channels: u32, ranges: usize) -> io::Result<Option<String>> {
        type Timers = fn(u32) -> [Trigger; 2];
        let ways: [(&str, Timers); 3] = [
            ("both", |period| [Trigger::Timer(period), Trigger::Timer(1)]),
            ("scan", |period| [Trigger::Timer(period), Trigger::Now]),
            ("conversion", |period| [Trigger::Follow, Trigger::Timer(period)]),
        ];
        for (name, timers) in ways {
            let Some(usual) = self.ask(timers(MILLISECOND), &[[0, 0]])? else { continue };
            let granted = |asked: u32| {
                let command = self.ask(timers(asked), &[[0, 0]])?.ok_or(ErrorKind::InvalidData)?;
                io::Result::Ok(period(command.scan).or(period(command.convert)).unwrap_or(asked))
            };
            let (shortest, longest) = (granted(1)?, granted(4000 * MILLISECOND)?);
            let mut tick = 0;
            // Periods that share no factor, so that only the board's rounding gives them one.
            for step in 0..48 {
                tick =
                    greatest_divisor(granted(shortest.saturating_add(100_003 + 7919 * step * step))?, tick);
            }
            // A driver may round the shortest conversion down to 0, which no plan asks for.
            let timed = period(usual.convert).map_or(0, |convert| convert.max(tick));
            let conversion = if name == "conversion" { shortest } else { timed };
            let refuses = |entries| self.ask(timers(MILLISECOND), entries).map(|command| command.is_none());
            let consecutive = channels > 2 && refuses(&[[0, 0], [2, 0]])?;
            let one_range = channels > 1 && ranges > 1 && refuses(&[[0, 0], [1, 1]])?;
            let bytes = if info.subd_flags & abi::SDF_LSAMPL == 0 { 2 } else { 4 };
            return Ok(Some(format!(
                "\n[subdevice.scan]\ntimers = \"{name}\"\ntick = \"{tick} ns\"\nconversion = \"{conversion} ns\"\n\
                 shortest = \"{shortest} ns\"\nlongest = \"{longest} ns\"\nentries = {}\nconsecutive = {consecutive}\n\
                 one_range = {one_range}\nsample_bytes = {bytes}\n\
                 # Twice the longest wait for a scan in a trial of one second. A loaded machine may need more.\n\
                 delivery = \"{} us\"\n\
                 # Assumed, not measured: scans closer together than this come in blocks of so many bytes.\n\
                 shortest_wake = \"50 us\"\nblock_bytes = 4096\n",
                info.len_chanlist,
                2 * self.longest_wait(&usual, bytes)? / 1000 + 1,
            )));
        }
        Ok(None)
    }

    /// Runs a scan of one channel. Returns the nanoseconds by which the oldest scan of a delivery
    /// can be older than the freshest of all.
    fn longest_wait(&self, command: &Command, bytes: usize) -> io::Result<i64> {
        let (driver, every) = (self.driver, period(command.scan).or(period(command.convert)).unwrap_or(0));
        driver.prepare(self.subdevice, 0)?;
        driver.start(command, &[pack(0, 0, self.reference)])?;
        let (start, mut buffer, mut read) = (driver.now(), vec![0; 1 << 16], 0);
        let (mut least, mut most) = (i64::MAX, i64::MIN);
        while driver.now() - start < if read == 0 { 5 * TRIAL } else { TRIAL } {
            let age = |read: usize| driver.now() - start - (read / bytes) as i64 * i64::from(every);
            match driver.read(&mut buffer) {
                Ok(count) => {
                    most = most.max(age(read));
                    read += count;
                    least = least.min(age(read) + i64::from(every));
                }
                Err(error) if error.kind() == ErrorKind::WouldBlock => {}
                Err(error) => return Err(error),
            }
            driver.pause(Duration::from_micros(100));
        }
        driver.cancel(self.subdevice)?;
        if read == 0 {
            return Err(io::Error::other("a trial scan gave no samples"));
        }
        Ok((most - least).max(0) + 100_000)
    }
}
