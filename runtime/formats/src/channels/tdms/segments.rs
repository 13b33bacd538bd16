//! Walks through the segments of a file. Each says only what differs from the one before it.

use std::collections::HashMap;
use std::sync::Arc;

use super::blocks::Blocks;
use super::layout::{Index, Layout, Scaler};
use super::types::Type;
use crate::encoding::decode_cell;

const LEAD_IN: u64 = 28;
/// The bits of a segment's table of contents.
const HAS_METADATA: u32 = 1 << 1;
const HAS_NEW_LIST: u32 = 1 << 2;
const IS_INTERLEAVED: u32 = 1 << 5;
const IS_BIG_ENDIAN: u32 = 1 << 6;
/// What stands in place of the length of an index. NI's description has 0x1369 for digital lines, and its files 0x126A.
const NO_DATA: u32 = u32::MAX;
const AS_BEFORE: u32 = 0;
const DAQMX: u32 = 0x1269;
const DIGITAL_LINES: [u32; 2] = [0x126a, 0x1369];
/// The rest of a longer name or property is passed over.
const LONGEST_TEXT: u64 = 4096;

#[derive(Clone, Debug, PartialEq)]
pub enum Property {
    Number(f64),
    /// Nanoseconds since 1970.
    Time(i128),
    Text(String),
}

/// The metadata of one segment.
struct Metadata<'a> {
    blocks: &'a mut Blocks,
    position: u64,
    end: u64,
    is_big_endian: bool,
}

impl Metadata<'_> {
    /// Returns where they began.
    fn pass(&mut self, bytes: u64) -> Result<u64, String> {
        self.position += bytes;
        (self.position <= self.end)
            .then_some(self.position - bytes)
            .ok_or_else(|| "its metadata overrun their size".into())
    }

    fn bits(&mut self, ty: Type) -> Result<u128, String> {
        let start = self.pass(ty.size())?;
        Ok(ty.bits(self.blocks.at(start)?, self.is_big_endian))
    }

    fn u32(&mut self) -> Result<u32, String> {
        self.bits(Type::Unsigned(4)).map(|bits| bits as u32)
    }

    fn u64(&mut self) -> Result<u64, String> {
        self.bits(Type::Unsigned(8)).map(|bits| bits as u64)
    }

    fn text(&mut self) -> Result<String, String> {
        let length = self.u32()?.into();
        let start = self.pass(length)?;
        Ok(decode_cell(&self.blocks.read(start, length.min(LONGEST_TEXT) as usize)?).into())
    }

    fn property(&mut self) -> Result<Property, String> {
        Ok(match Type::of(self.u32()?)? {
            Type::Text => Property::Text(self.text()?),
            ty @ Type::Timestamp => Property::Time(ty.whole(self.bits(ty)?)),
            ty => Property::Number(ty.number(self.bits(ty)?)),
        })
    }

    fn scaler(&mut self, is_digital: bool) -> Result<Scaler, String> {
        let (ty, buffer, offset) =
            (Type::of_daqmx(self.u32()?)?, self.u32()? as usize, u64::from(self.u32()?));
        self.pass(if is_digital { 1 } else { 4 })?;
        let (offset, bit) = if is_digital { (offset / 8, Some((offset % 8) as u8)) } else { (offset, None) };
        Ok(Scaler { id: self.u32()?, ty, buffer, offset, bit })
    }

    fn index(&mut self, header: u32) -> Result<Index, String> {
        let (code, dimension, count) = (self.u32()?, self.u32()?, self.u64()?);
        if dimension != 1 {
            return Err(format!("a channel has {dimension} dimensions"));
        } else if header != DAQMX && !DIGITAL_LINES.contains(&header) {
            let ty = Type::of(code)?;
            let bytes = if ty == Type::Text { self.u64()? } else { count.saturating_mul(ty.size()) };
            return Ok(Index::Plain { ty, count, bytes });
        }
        let scalers = (0..self.u32()?).map(|_| self.scaler(header != DAQMX)).collect::<Result<_, _>>()?;
        let widths = (0..self.u32()?).map(|_| self.u32().map(u64::from)).collect::<Result<_, _>>()?;
        Ok(Index::Daqmx { count, scalers, widths })
    }
}

/// The number of each object by its path: the file, its groups and their channels, in the order in which they first come.
pub type Paths = HashMap<String, usize>;

/// Takes the number of an object, and a property of it with its name.
pub type Properties<'a> = &'a mut dyn FnMut(usize, String, Property);

/// Where the raw data of a segment are.
pub struct Segment {
    pub start: u64,
    pub bytes: u64,
    pub is_big_endian: bool,
    pub is_interleaved: bool,
    /// Its writer did not finish it.
    pub is_cut: bool,
}

#[derive(Clone, Default)]
struct Object {
    index: Option<Arc<Index>>,
    has_data: bool,
    is_listed: bool,
}

#[derive(Clone, Default)]
pub struct Walker {
    /// Of the next segment.
    pub position: u64,
    objects: Vec<Object>,
    /// Those of the latest segment, in the order of their data.
    list: Vec<usize>,
    pub layout: Arc<Layout>,
}

impl Walker {
    fn update(
        &mut self,
        metadata: &mut Metadata,
        paths: &mut Paths,
        properties: Properties,
    ) -> Result<(), String> {
        for _ in 0..metadata.u32()? {
            let count = paths.len();
            let number = *paths.entry(metadata.text()?).or_insert(count);
            self.objects.resize_with(self.objects.len().max(number + 1), Object::default);
            let (object, header) = (&mut self.objects[number], metadata.u32()?);
            match header {
                AS_BEFORE if object.index.is_none() => {
                    return Err("a channel is to be as before, but is new".into());
                }
                NO_DATA | AS_BEFORE => {}
                _ => object.index = Some(Arc::new(metadata.index(header)?)),
            }
            object.has_data = header != NO_DATA;
            self.list.extend((!std::mem::replace(&mut object.is_listed, true)).then_some(number));
            for _ in 0..metadata.u32()? {
                properties(number, metadata.text()?, metadata.property()?);
            }
        }
        let with_data = self.list.iter().filter(|&&number| self.objects[number].has_data);
        let indices = with_data.filter_map(|&number| Some((number, &**self.objects[number].index.as_ref()?)));
        Layout::new(&Vec::from_iter(indices)).map(|layout| self.layout = Arc::new(layout))
    }

    /// `None` where no further segment has data, which is before the end of a file that was cut short.
    pub fn next(
        &mut self,
        blocks: &mut Blocks,
        paths: &mut Paths,
        properties: Properties,
    ) -> Result<Option<Segment>, String> {
        let (position, length) = (self.position, blocks.length);
        let lead_in = blocks.read(position, LEAD_IN as usize)?;
        if lead_in.len() < LEAD_IN as usize
            || !lead_in.starts_with(b"TDSm") && blocks.is_zero_from(position)?
        {
            return Ok(None);
        } else if !lead_in.starts_with(b"TDSm") {
            return Err("it does not begin with TDSm".into());
        }
        let contents = Type::Unsigned(4).bits(&lead_in[4..], false) as u32;
        let is_big_endian = contents & IS_BIG_ENDIAN != 0;
        let [end, start] = [12, 20].map(|at| {
            (position + LEAD_IN).saturating_add(Type::Unsigned(8).bits(&lead_in[at..], is_big_endian) as u64)
        });
        let (is_cut, end) = (end > length, end.min(length));
        if start > end {
            return if is_cut { Ok(None) } else { Err("its data begin after its end".into()) };
        }
        if contents & HAS_METADATA != 0 {
            if contents & HAS_NEW_LIST != 0 {
                self.list.drain(..).for_each(|number| self.objects[number].is_listed = false);
            }
            let mut metadata = Metadata { blocks, position: position + LEAD_IN, end: start, is_big_endian };
            self.update(&mut metadata, paths, properties)?;
        }
        self.position = end;
        let is_interleaved = contents & IS_INTERLEAVED != 0;
        Ok(Some(Segment { start, bytes: end - start, is_big_endian, is_interleaved, is_cut }))
    }
}
