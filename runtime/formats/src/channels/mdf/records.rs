//! The records of one channel group, with the values of variable length that they point to.

use super::data::{Data, Undone};
use super::layout::{ChannelGroup, DataGroup, Layout};
use super::signal::{Place, Signal};
use crate::channels::stored::number;
use crate::{Datum, counted, quoted};

/// Picks the records with one identifier from a data group.
struct Records {
    data: Data,
    data_group: std::sync::Arc<DataGroup>,
    id: u64,
    is_finalised: bool,
    /// Of the latest.
    size: u64,
    /// Whether they have ended within a record.
    is_cut_short: bool,
}

impl Records {
    fn new(layout: &Layout, group: &ChannelGroup) -> Result<Self, String> {
        let (data_group, id, is_finalised) = (group.data_group.clone(), group.id, layout.is_finalised);
        let data = Data::new(&layout.source, data_group.data)?;
        Ok(Self { data, data_group, id, is_finalised, size: 0, is_cut_short: false })
    }

    fn latest(&self) -> &[u8] {
        self.data.latest(self.size)
    }

    /// Returns false at the end.
    #[inline]
    fn advance(&mut self) -> Result<bool, String> {
        let DataGroup { id_size, ref sizes, data: address } = *self.data_group;
        self.is_cut_short = loop {
            let start = self.data.offset();
            let Some(id) = self.data.take(id_size)?.map(number) else { break self.data.is_cut_short() };
            let id = if id_size == 0 { self.id } else { id };
            let size = match sizes.binary_search_by_key(&id, |&(id, _)| id).map(|index| sizes[index].1) {
                Ok(Some(size)) => Some(size),
                Ok(None) => self.data.take(4)?.map(number),
                // A logger that loses its power leaves what the medium had.
                Err(_) if !self.is_finalised => break true,
                Err(_) => {
                    return Err(format!(
                        "after {start} bytes of the data at byte {address}, a record is of no channel group; the file is damaged"
                    ));
                }
            };
            match size {
                Some(size) if id == self.id && self.data.take(size)?.is_some() => {
                    self.size = size;
                    return Ok(self.data.offset() > start);
                }
                Some(size) if id != self.id && self.data.seek(self.data.offset() + size)? => {}
                _ => break self.data.offset() > start || self.data.is_cut_short(),
            }
        };
        self.size = 0;
        Ok(false)
    }
}

/// Where a channel of variable length has its values. Each is its length in four bytes, and those bytes.
enum Store {
    Data(Data),
    /// With the offset of the next value.
    Records(Records, u64),
}

struct Apart {
    signal: Signal,
    store: Store,
    /// That of the latest record.
    value: Vec<u8>,
}

impl Apart {
    /// Takes the value at `offset`, or else the next. Returns false if the store ends before that.
    fn fetch(&mut self, offset: Option<u64>) -> Result<bool, String> {
        let value = match &mut self.store {
            Store::Data(data) => {
                let is_there = data.seek(offset.unwrap_or(data.offset()))?;
                let Some(length) = data.take(4)?.map(number).filter(|_| is_there) else { return Ok(false) };
                data.take(length)?
            }
            Store::Records(records, next) => {
                let offset = offset.unwrap_or(*next);
                if offset < *next {
                    *next = records.data.seek(0).map(|_| 0)?;
                }
                while *next <= offset {
                    if !records.advance()? {
                        return Ok(false);
                    }
                    *next += 4 + records.size;
                }
                if *next - 4 - records.size != offset {
                    return Err(format!(
                        "{} points into a value; the file is damaged",
                        quoted(&self.signal.name)
                    ));
                }
                Some(records.latest())
            }
        };
        Ok(value.map(|value| value.clone_into(&mut self.value)).is_some())
    }
}

pub struct Cursor {
    records: Records,
    apart: Vec<Apart>,
    has_offsets: bool,
    stated: Option<u64>,
    /// The records that have been read.
    count: u64,
    /// Once it has ended: what is amiss with the end, until that is told.
    end: Option<Option<String>>,
}

impl Cursor {
    /// It stands before the first record, and can give the values of the `signals`.
    pub fn new<'a>(
        layout: &Layout,
        group: &ChannelGroup,
        signals: impl IntoIterator<Item = &'a Signal>,
    ) -> Result<Self, String> {
        let mut apart: Vec<Apart> = Vec::new();
        for signal in signals {
            if let Some(why) = &signal.obstacle {
                return Err(format!("the channel {} {why}", quoted(&signal.name)));
            } else if let Place::Apart(address @ 1..) = signal.place
                && apart.iter().all(|other| other.signal.byte != signal.byte)
            {
                let store = match layout.stores.iter().find(|store| store.address == address) {
                    Some(store) => Store::Records(Records::new(layout, store)?, 0),
                    None => Store::Data(Data::new(&layout.source, address)?),
                };
                apart.push(Apart { signal: signal.clone(), store, value: Vec::new() });
            }
        }
        let (records, has_offsets) =
            (Records::new(layout, group)?, !layout.source.undone.has(Undone::VLSD_OFFSETS));
        Ok(Self { records, apart, has_offsets, stated: group.count, count: 0, end: None })
    }

    /// Goes to the next record. Returns false at the end.
    pub fn advance(&mut self) -> Result<bool, String> {
        if self.end.is_some() {
            return Ok(false);
        } else if self.stated == Some(self.count) {
            let has_more = self.records.advance() == Ok(true);
            let more = || {
                format!(
                    "a group states {}, and what it holds beyond is not read",
                    counted(self.count, "record")
                )
            };
            self.end = Some(has_more.then(more));
            return Ok(false);
        }
        let mut is_whole = self.records.advance()?;
        for apart in &mut self.apart {
            let record = self.records.latest();
            if is_whole && (apart.signal.is_valid(record) || !self.has_offsets) {
                is_whole = apart.fetch(self.has_offsets.then(|| number(apart.signal.stored(record))))?;
                self.records.is_cut_short |= !is_whole;
            }
        }
        let read = || counted(self.count, "whole record");
        match self.stated {
            _ if is_whole => self.count += 1,
            Some(stated) => {
                self.end = Some(Some(format!("it was cut short: a group has {} of {stated}", read())))
            }
            None => {
                self.end =
                    Some(self.records.is_cut_short.then(|| format!("it was cut short after {}", read())))
            }
        }
        Ok(is_whole)
    }

    /// What is amiss with the end, once.
    pub fn take_note(&mut self) -> Option<String> {
        self.end.as_mut()?.take()
    }

    pub fn bits(&self, signal: &Signal) -> u64 {
        signal.bits_in(self.records.latest())
    }

    pub fn time(&self, master: &Signal) -> Result<i64, String> {
        let time = master.nanoseconds(self.records.latest(), self.count - 1);
        time.ok_or_else(|| format!("record {}: {} is no time", self.count, quoted(&master.name)))
    }

    /// The raw value of a number.
    #[inline]
    pub fn raw(&self, signal: &Signal) -> Datum<'static> {
        let record = self.records.latest();
        if signal.is_valid(record) { signal.raw(record, self.count - 1) } else { Datum::Null }
    }

    /// The bytes of any channel that is not virtual, if they are valid.
    pub fn bytes(&self, signal: &Signal) -> Option<&[u8]> {
        let record = Some(self.records.latest()).filter(|record| signal.is_valid(record))?;
        Some(match &signal.place {
            Place::Virtual => return None,
            Place::Record => signal.stored(record),
            Place::Apart(_) => &self.apart.iter().find(|apart| apart.signal.byte == signal.byte)?.value,
            Place::Counted(count) => match count.physical(count.raw(record, self.count - 1)) {
                Datum::Integer(count) => &signal.stored(record)[..signal.size().min(count as usize)],
                Datum::Float(count) => &signal.stored(record)[..signal.size().min(count as usize)],
                _ => return None,
            },
        })
    }
}
