//! Where the values of each channel lie in the raw data of a segment, which are any number of chunks of one layout.

use super::segments::Segment;
use super::types::Type;

/// One input of a DAQmx channel: so many bytes into each row of a buffer.
pub struct Scaler {
    pub id: u32,
    pub ty: Type,
    pub buffer: usize,
    pub offset: u64,
    /// Of a digital line.
    pub bit: Option<u8>,
}

/// What a channel has in each chunk.
pub enum Index {
    Plain {
        ty: Type,
        count: u64,
        bytes: u64,
    },
    /// A chunk has one buffer after the other, each with rows of its width.
    Daqmx {
        count: u64,
        scalers: Vec<Scaler>,
        widths: Vec<u64>,
    },
}

/// The scale that stands for the values of a channel that is not from DAQmx.
pub const RAW: u32 = u32::MAX;

/// A sequence of raw values: the number of its object, and that of its scale.
pub type Lane = (usize, u32);

/// Values of one lane: `runs` times `length`.
#[derive(Clone, Copy)]
pub struct Extent {
    pub ty: Type,
    pub bit: Option<u8>,
    pub is_big_endian: bool,
    pub start: u64,
    pub length: u64,
    /// The bytes from a value to the next, and from a run to the next.
    pub stride: u64,
    pub leap: u64,
    pub runs: u64,
    /// Those of one run. Text has its offsets first, and then the characters.
    pub bytes: u64,
}

#[derive(Default)]
pub struct Layout {
    /// As they lie in one chunk that is not interleaved, each with the start of its buffer.
    lanes: Vec<(Lane, Extent, u64)>,
    chunk: u64,
    is_daqmx: bool,
}

impl Layout {
    pub fn new(indices: &[(usize, &Index)]) -> Result<Self, String> {
        let run = |ty, start, length, stride, bytes| Extent {
            ty,
            bit: None,
            is_big_endian: false,
            start,
            length,
            stride,
            leap: 0,
            runs: 1,
            bytes,
        };
        // The rows and the width of each.
        let (mut layout, mut buffers) = (Self::default(), Vec::<(u64, u64)>::new());
        for &(number, index) in indices {
            match *index {
                Index::Plain { count: 0, bytes, .. } => layout.chunk = layout.chunk.saturating_add(bytes),
                Index::Plain { ty, count, bytes } if ty == Type::Void || bytes / ty.size() < count => {
                    return Err("a channel has more values than bytes".into());
                }
                Index::Plain { ty, count, bytes } => {
                    layout.lanes.push((
                        (number, RAW),
                        run(ty, layout.chunk, count, ty.size(), bytes),
                        layout.chunk,
                    ));
                    layout.chunk = layout.chunk.saturating_add(bytes);
                }
                Index::Daqmx { count, ref scalers, ref widths } => {
                    if !std::mem::replace(&mut layout.is_daqmx, true) {
                        buffers = widths.iter().map(|&width| (0, width)).collect();
                    }
                    for scaler in scalers {
                        let fits = |(_, width): &&mut (u64, u64)| {
                            widths.get(scaler.buffer) == Some(width)
                                && scaler.offset + scaler.ty.size() <= *width
                        };
                        let buffer = buffers.get_mut(scaler.buffer).filter(fits);
                        let (rows, _) = buffer.ok_or("a DAQmx channel lies outside its buffer")?;
                        *rows = count.max(*rows);
                    }
                }
            }
        }
        if layout.is_daqmx && layout.chunk > 0 {
            return Err("it mixes DAQmx data with others".into());
        }
        let mut starts = Vec::new();
        for (rows, width) in &buffers {
            starts.push(layout.chunk);
            layout.chunk = layout.chunk.saturating_add(rows.saturating_mul(*width));
        }
        for &(number, index) in indices {
            let Index::Daqmx { scalers, .. } = index else { continue };
            for &Scaler { id, ty, buffer, offset, bit } in scalers {
                let ((rows, width), start) = (buffers[buffer], starts[buffer]);
                let extent = run(ty, start.saturating_add(offset), rows, width, rows.saturating_mul(width));
                layout.lanes.push(((number, id), Extent { bit, ..extent }, start));
            }
        }
        if layout.chunk >= 1 << 62 { Err("its chunks are larger than any file".into()) } else { Ok(layout) }
    }

    /// Gives `visit` all values of `segment`, those of each lane in their order.
    pub fn extents(&self, segment: &Segment, visit: &mut dyn FnMut(Lane, Extent)) -> Result<(), String> {
        let &Segment { start, bytes, is_big_endian, is_cut, .. } = segment;
        if bytes == 0 {
            return Ok(());
        } else if self.chunk == 0 {
            return Err("it has data of no channel".into());
        }
        let mut visit = |lane, extent: Extent| {
            if extent.length > 0 && extent.runs > 0 {
                visit(lane, Extent { start: start + extent.start, is_big_endian, ..extent });
            }
        };
        let has_text = self.lanes.iter().any(|(_, extent, _)| extent.ty == Type::Text);
        // LabVIEW also marks a segment with one channel of text as interleaved.
        if segment.is_interleaved && !self.is_daqmx && self.lanes.len() > 1 {
            if has_text || self.lanes.iter().any(|(_, extent, _)| extent.length != self.lanes[0].1.length) {
                return Err("it interleaves text, or channels of different lengths".into());
            }
            let (stride, mut start) = (self.lanes.iter().map(|(_, extent, _)| extent.stride).sum(), 0);
            for &(lane, extent, _) in &self.lanes {
                visit(lane, Extent { start, length: bytes / stride, stride, ..extent });
                start += extent.stride;
            }
            return Ok(());
        }
        let (runs, rest) = (bytes / self.chunk, bytes % self.chunk);
        if has_text && rest > 0 && !is_cut {
            return Err("it ends within a chunk that has text".into());
        }
        let (last, mut packed) = (bytes - rest, 0);
        for &(lane, extent, buffer) in &self.lanes {
            visit(lane, Extent { runs, leap: self.chunk, ..extent });
            let (start, length) = match rest.saturating_sub(buffer).min(extent.bytes) {
                left if extent.ty == Type::Text => {
                    (extent.start, if left == extent.bytes { extent.length } else { 0 })
                }
                left if is_cut || self.is_daqmx => (extent.start, left / extent.stride),
                // A last chunk that was written short has the same share of each channel.
                _ => (packed, (u128::from(extent.length) * u128::from(rest) / u128::from(self.chunk)) as u64),
            };
            packed += length * extent.stride;
            visit(lane, Extent { start: last + start, length, ..extent });
        }
        Ok(())
    }
}
