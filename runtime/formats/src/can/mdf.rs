//! The frames of an MDF 4 file, as ASAM's standard for bus logging has them: groups with the channel `CAN_DataFrame`.
//!
//! A logger may have a group for each bus or for each message, so the groups are merged by their times.

use std::cmp::Reverse;
use std::collections::{BinaryHeap, VecDeque};

use qsc_core::Time;

use super::frame::{Channel, Frame};
use super::log::{Entry, Event};
use crate::channels::mdf::layout::{ChannelGroup, Layout};
use crate::channels::mdf::records::Cursor;
use crate::channels::mdf::signal::Signal;
use crate::{Datum, Fault, Input};

/// So many events are read at once.
const BATCH: usize = 1024;
/// The bytes of a frame of CAN FD, by its DLC.
const FD_LENGTHS: [u8; 16] = [0, 1, 2, 3, 4, 5, 6, 7, 8, 12, 16, 20, 24, 32, 48, 64];
const BAD_FRAME: &str = "it has no valid identifier or length, or fewer bytes than its length says";

/// The members of `CAN_DataFrame`.
struct Members {
    id: Signal,
    bytes: Signal,
    is_extended: Option<Signal>,
    length: Option<Signal>,
    dlc: Option<Signal>,
    is_fd: Option<Signal>,
    bus: Option<Signal>,
}

/// A group of data frames, or of error frames if it has no `members`.
struct Events {
    cursor: Cursor,
    time: Signal,
    members: Option<Members>,
}

impl Events {
    fn of(layout: &Layout, group: &ChannelGroup) -> Result<Option<Self>, String> {
        let member = |name: &str| {
            let name = format!("CAN_DataFrame.{name}");
            group.signals.iter().find(|signal| signal.name.ends_with(&name)).cloned()
        };
        let number = |name| member(name).filter(Signal::is_number);
        let members = match number("ID") {
            _ if group.count == Some(0) => return Ok(None),
            Some(id) => Some(Members {
                id,
                bytes: member("DataBytes")
                    .ok_or("its CAN frames have no channel `CAN_DataFrame.DataBytes`")?,
                is_extended: number("IDE"),
                length: number("DataLength"),
                dlc: number("DLC"),
                is_fd: number("EDL"),
                bus: number("BusChannel"),
            }),
            None if group.signals.iter().any(|signal| signal.name.contains("CAN_ErrorFrame")) => None,
            None => return Ok(None),
        };
        let time = group.time().ok_or("its CAN frames have no times")?.clone();
        let signals =
            members.iter().flat_map(|Members { id, bytes, is_extended, length, dlc, is_fd, bus }| {
                [is_extended, length, dlc, is_fd, bus].into_iter().flatten().chain([id, bytes])
            });
        let cursor = Cursor::new(layout, group, signals.chain([&time]))?;
        Ok(Some(Self { cursor, time, members }))
    }

    /// A table of texts only names the values of a member, but a constant one is a virtual channel with a conversion.
    fn number(&self, signal: Option<&Signal>) -> Option<u64> {
        let (signal, raw) = (signal?, self.cursor.raw(signal?));
        match (signal.physical(raw), raw) {
            (Datum::Float(value), _) => Some(value as u64),
            (_, Datum::Integer(value)) => Some(value as u64),
            _ => None,
        }
    }

    fn decode(&self, entry: &mut Entry) -> Option<Event> {
        let Some(members) = &self.members else { return Some(Event::Error) };
        let number = |signal: &Option<Signal>| self.number(signal.as_ref());
        let (id, bytes) = (self.number(Some(&members.id))? as u32, self.cursor.bytes(&members.bytes));
        let bytes = bytes.unwrap_or_default();
        let length = match (number(&members.length), number(&members.dlc)) {
            (Some(length), _) => length as usize,
            (None, Some(dlc)) if number(&members.is_fd) == Some(1) => (*FD_LENGTHS.get(dlc as usize)?).into(),
            (None, Some(dlc)) => dlc.min(8) as usize,
            (None, None) => bytes.len(),
        };
        // Vector's tools set the highest bit of an extended identifier.
        let is_extended = id > Frame::STANDARD_BITS || number(&members.is_extended) == Some(1);
        entry.frame.data[..Frame::LONGEST].get_mut(..length)?.copy_from_slice(bytes.get(..length)?);
        entry.frame.id = id & Frame::ID_BITS | if is_extended { Frame::EXTENDED } else { 0 };
        entry.frame.length = length as u8;
        entry.channel = Channel::numbered(number(&members.bus).unwrap_or(1) as u16);
        Some(Event::Frame)
    }
}

struct Merge {
    start: i64,
    groups: Vec<Events>,
    /// The time of the record at which each group stands.
    heads: BinaryHeap<Reverse<(i64, usize)>>,
    /// The groups whose records have been given.
    behind: Vec<usize>,
}

impl Merge {
    fn open(input: &Input) -> Result<Self, String> {
        let file =
            input.file().ok_or("it is an MDF file, which cannot be read from a pipe; save it first")?;
        let layout = Layout::read(file.try_clone().map_err(|error| format!("cannot be read: {error}"))?)?;
        let groups = layout.groups.iter().filter_map(|group| Events::of(&layout, group).transpose());
        let groups = groups.collect::<Result<Vec<_>, _>>()?;
        if groups.is_empty() && !layout.groups.iter().any(|group| group.has_bus_events) {
            return Err(
                "it is an MDF file without CAN frames; a source with kind = \"mdf\" reads its channels"
                    .into(),
            );
        }
        let behind = (0..groups.len()).collect();
        Ok(Self { start: layout.start.unwrap_or(0), groups, heads: BinaryHeap::new(), behind })
    }

    fn next(&mut self) -> Result<Option<(Option<Event>, Entry)>, String> {
        while let Some(index) = self.behind.pop() {
            let Events { cursor, time, .. } = &mut self.groups[index];
            if cursor.advance()? {
                self.heads.push(Reverse((cursor.time(time)?, index)));
            }
        }
        let Some(Reverse((time, index))) = self.heads.pop() else { return Ok(None) };
        self.behind.push(index);
        let mut entry = Entry { time: Time(self.start.saturating_add(time)), ..Entry::new() };
        Ok(Some((self.groups[index].decode(&mut entry), entry)))
    }
}

/// It saves no state. One that goes on where another has stopped opens the file again, and passes the events before.
#[derive(Default)]
pub struct Mdf {
    merge: Option<Merge>,
    ready: VecDeque<(Option<Event>, Entry)>,
    /// The events that have been taken from `merge`.
    count: u64,
    /// What follows those that are ready.
    end: Option<Result<(), String>>,
}

impl Mdf {
    pub fn open(input: &Input) -> Result<Self, String> {
        Ok(Self { merge: Some(Merge::open(input)?), ..Self::default() })
    }

    #[inline]
    pub fn peek(&self, entry: &mut Entry) -> Option<Result<Event, &'static str>> {
        let event;
        (event, *entry) = *self.ready.front()?;
        Some(event.ok_or(BAD_FRAME))
    }

    #[inline]
    pub fn consume(&mut self) {
        self.ready.pop_front();
    }

    /// For when `peek` has nothing, after `consumed` events. Returns false at the end.
    pub fn refill(&mut self, input: &Input, consumed: u64) -> Result<bool, Fault> {
        let merge = match &mut self.merge {
            Some(merge) => merge,
            none => none.insert(Merge::open(input).map_err(Fault::File)?),
        };
        if let Some(end) = &self.end {
            end.clone().map_err(|why| Fault::File(format!("after frame {consumed}: {why}")))?;
            // All groups of one data group are cut short together.
            let notes: Vec<_> =
                merge.groups.iter_mut().filter_map(|group| group.cursor.take_note()).collect();
            return notes
                .first()
                .map_or(Ok(false), |why| Err(Fault::Row(format!("after frame {consumed}: {why}"))));
        }
        while self.ready.len() < BATCH && self.end.is_none() {
            match merge.next() {
                Ok(Some(event)) => {
                    self.count += 1;
                    self.ready.extend((self.count > consumed).then_some(event));
                }
                end => self.end = Some(end.map(drop)),
            }
        }
        Ok(true)
    }
}

#[cfg(test)]
mod tests {
    use std::fs::File;
    use std::os::unix::fs::FileExt;
    use std::time::Duration;

    use qsc_core::{Direction, State, Tape};

    use super::*;
    use crate::ByteSource;
    use crate::can::LogReader;
    use crate::channels::listing::file;
    use crate::channels::mdf::tests::writer::{Cn, Writer, cn, counted, master};

    struct Opened(File);

    impl ByteSource for Opened {
        fn read(&mut self, buffer: &mut [u8], _: Duration) -> std::io::Result<usize> {
            self.0.read_at(buffer, 0)
        }

        fn file(&self) -> Option<&File> {
            Some(&self.0)
        }
    }

    #[test]
    fn groups_are_merged_by_time_also_through_hand_overs() {
        let mut writer = Writer::new();
        let data = writer.block(b"SD", &[], &[counted(&[7; 12]), counted(&[8])].concat());
        let second = writer.conversion(1, &[2.0, 0.0], &[]);
        let members = writer.channels(&[
            cn("CAN_DataFrame.ID", 0, 1, 32),
            cn("CAN_DataFrame.DLC", 0, 5, 4),
            Cn { bit: 4, ..cn("CAN_DataFrame.EDL", 0, 5, 1) },
            Cn { role: 1, data, ..cn("CAN_DataFrame.DataBytes", 10, 6, 8) },
            Cn { role: 6, conversion: second, ..cn("CAN_DataFrame.BusChannel", 0, 0, 0) },
        ]);
        let records = [[1, 5, 0, 0, 0x80, 0x19, 0], [4, 5, 0, 0, 0, 1, 16], [5, 5, 0, 0, 0, 2, 16]];
        writer.sorted(
            &[master(), Cn { members, ..cn("CAN2.CAN_DataFrame", 10, 1, 48) }],
            7,
            records.as_flattened(),
        );
        let members =
            writer.channels(&[cn("ID", 0, 1, 8), cn("DataLength", 0, 2, 8), cn("DataBytes", 10, 3, 16)]);
        writer.sorted(&[master(), Cn { members, ..cn("CAN_DataFrame", 10, 1, 32) }], 5, &[2, 9, 1, 3, 4]);
        writer.sorted(&[master(), cn("CAN_ErrorFrame.ErrorType", 0, 1, 8)], 2, &[3, 0]);

        let input = || Input::new(Opened(file(&writer.0)));
        let (mut log, mut events) = (LogReader::open(input()).unwrap().ok().unwrap(), Vec::new());
        while let Some(event) = log.read().transpose() {
            let Entry { time, channel, frame } = log.entry;
            events.push(match event {
                Ok(Event::Frame) => {
                    format!("{} {channel} {:x} {:?}", time.0, frame.id, &frame.data[..frame.length.into()])
                }
                other => format!("{other:?}"),
            });
            let mut saved = vec![0; 1 << 16];
            log.pass(&mut Tape::new(Direction::Save, &mut saved, Time(0)));
            log = LogReader::resume(input(), &mut Tape::new(Direction::Load, &mut saved, Time(0)));
        }
        let (long, bad) =
            (format!("2000000000 2 80000005 {:?}", [7; 12]), format!("Err(Row(\"frame 5: {BAD_FRAME}\"))"));
        assert_eq!(events, [&long, "3000000000 1 9 [3]", "Ok(Error)", "5000000000 2 5 [8]", &bad]);
    }
}
