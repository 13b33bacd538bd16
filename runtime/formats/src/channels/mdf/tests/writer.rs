//! Writes files block by block, so also those that no library writes.

pub struct Writer(pub Vec<u8>);

/// The fields of a channel.
#[derive(Clone, Copy, Default)]
pub struct Cn<'a> {
    pub name: &'a str,
    pub role: u8,
    pub data_type: u8,
    pub byte: u32,
    pub bit: u8,
    pub bits: u32,
    pub invalidation: Option<u32>,
    pub members: u64,
    pub conversion: u64,
    pub data: u64,
    pub unit: u64,
}

pub fn cn(name: &str, data_type: u8, byte: u32, bits: u32) -> Cn<'_> {
    Cn { name, data_type, byte, bits, ..Cn::default() }
}

/// Whole seconds in the first byte.
pub fn master() -> Cn<'static> {
    Cn { role: 2, ..cn("t", 0, 0, 8) }
}

/// Those of a channel group.
#[derive(Clone, Copy, Default)]
pub struct Cg {
    pub next: u64,
    pub channels: u64,
    pub id: u64,
    pub count: u64,
    pub flags: u16,
    pub size: u32,
    pub invalidation: u32,
}

impl Writer {
    /// It begins one second after 1970 did.
    pub fn new() -> Self {
        let mut writer = Self(b"MDF     4.10    ".to_vec());
        writer.0.resize(64, 0);
        writer.block(b"HD", &[0; 6], &[1_000_000_000u64, 0, 0, 0].map(u64::to_le_bytes).concat());
        writer
    }

    pub fn leave_undone(&mut self, steps: u8) {
        self.0[..8].copy_from_slice(b"UnFinMF ");
        self.0[60] = steps;
    }

    pub fn block(&mut self, id: &[u8; 2], links: &[u64], data: &[u8]) -> u64 {
        let address = self.0.len().next_multiple_of(8);
        self.0.resize(address, 0);
        self.0.extend([b"##", id, &[0; 2], &[0; 2]].into_iter().flatten());
        let sizes = [(24 + 8 * links.len() + data.len()) as u64, links.len() as u64];
        self.0.extend(sizes.iter().chain(links).flat_map(|number| number.to_le_bytes()));
        self.0.extend(data);
        address as u64
    }

    pub fn link(&mut self, block: u64, index: usize, target: u64) {
        self.0[block as usize + 24 + 8 * index..][..8].copy_from_slice(&target.to_le_bytes());
    }

    pub fn text(&mut self, text: &str) -> u64 {
        self.block(b"TX", &[], format!("{text}\0").as_bytes())
    }

    pub fn conversion(&mut self, kind: u8, values: &[f64], references: &[u64]) -> u64 {
        let mut data = vec![kind, 0, 0, 0, references.len() as u8, 0, values.len() as u8, 0];
        data.extend([0.0; 2].iter().chain(values).flat_map(|value| value.to_le_bytes()));
        self.block(b"CC", &[&[0; 4], references].concat(), &data)
    }

    /// Returns the first.
    pub fn channels(&mut self, channels: &[Cn]) -> u64 {
        channels.iter().rev().fold(0, |next, channel| {
            let Cn { name, role, data_type, byte, bit, bits, invalidation, members, conversion, data, unit } =
                *channel;
            let links = [next, members, self.text(name), 0, conversion, data, unit, 0];
            let words =
                [byte, bits, invalidation.map_or(0, |_| 2), invalidation.unwrap_or(0)].map(u32::to_le_bytes);
            self.block(
                b"CN",
                &links,
                &[&[role, u8::from(role / 2 == 1), data_type, bit], words.as_flattened()].concat(),
            )
        })
    }

    pub fn group(&mut self, Cg { next, channels, id, count, flags, size, invalidation }: Cg) -> u64 {
        let data = [id, count, flags.into(), u64::from(invalidation) << 32 | u64::from(size)];
        self.block(b"CG", &[next, channels, 0, 0, 0, 0], &data.map(u64::to_le_bytes).concat())
    }

    /// It becomes the first.
    pub fn data_group(&mut self, groups: u64, id_size: u8, data: u64) -> u64 {
        let next = u64::from_le_bytes(*self.0[88..].first_chunk().unwrap());
        let address = self.block(b"DG", &[next, groups, data, 0], &[id_size]);
        self.link(64, 0, address);
        address
    }

    /// A data group with one channel group.
    pub fn sorted(&mut self, channels: &[Cn], size: u32, records: &[u8]) -> u64 {
        let (channels, count) = (self.channels(channels), records.len() as u64 / u64::from(size));
        let (group, data) =
            (self.group(Cg { channels, count, size, ..Cg::default() }), self.block(b"DT", &[], records));
        self.data_group(group, 0, data)
    }

    /// With Zstandard or LZ4, by the `method`.
    pub fn zipped(&mut self, method: u8, width: usize, bytes: &[u8]) -> u64 {
        let (mut turned, rows) = (bytes.to_vec(), bytes.len() / width * usize::from(method % 2));
        (0..rows * width).for_each(|at| turned[at % width * rows + at / width] = bytes[at]);
        let packed = match method {
            ..4 => zstd::encode_all(&turned[..], 1).unwrap(),
            _ => {
                let mut encoder = lz4_flex::frame::FrameEncoder::new(Vec::new());
                std::io::Write::write_all(&mut encoder, &turned).unwrap();
                encoder.finish().unwrap()
            }
        };
        let sizes = [bytes.len() as u64, packed.len() as u64].map(u64::to_le_bytes);
        let head = [b'D', b'T', method, 0, width as u8, 0, 0, 0];
        self.block(b"DZ", &[], &[&head, sizes.as_flattened(), &packed].concat())
    }

    pub fn list(&mut self, next: u64, blocks: &[u64]) -> u64 {
        self.block(b"DL", &[&[next], blocks].concat(), &[0; 16])
    }
}

/// A value of variable length.
pub fn counted(bytes: &[u8]) -> Vec<u8> {
    [&(bytes.len() as u32).to_le_bytes(), bytes].concat()
}
