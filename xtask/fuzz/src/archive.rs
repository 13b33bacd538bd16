//! A history or a store, as the two files of a folder.

use std::fs;

use qsc_formats::archive::{self, Block, Content, Event, Reader, Records};

fn word(bytes: &[u8], at: usize) -> Option<u32> {
    bytes.get(at..)?.first_chunk().copied().map(u32::from_le_bytes)
}

fn long(bytes: &[u8], at: usize) -> Option<u64> {
    bytes.get(at..)?.first_chunk().copied().map(u64::from_le_bytes)
}

/// Makes the checksums of the leading heads and blocks right, so that changes get past them.
fn seal(bytes: &mut [u8], file: u64) -> Option<()> {
    let length = 16 + word(bytes, 12)? as usize;
    let first = crc32fast::hash(bytes.get(..length)?);
    bytes.get_mut(length..length + 4)?.copy_from_slice(&first.to_le_bytes());
    let (mut at, mut own) = (2 * (length + 4), first);
    loop {
        use Content::*;
        let (content, length) = (
            *[Records, Start, End, Broken, Head].get(usize::from(*bytes.get(at + 3)?))?,
            word(bytes, at + 4)?,
        );
        let body = bytes.get(at + Block::HEADER..)?.get(..length as usize)?;
        let (count, sequence, progress) =
            (word(bytes, at + 8)?, long(bytes, at + 12)?, long(bytes, at + 20)? as i64);
        let block = Block { content, length, count, sequence, progress, checksum: crc32fast::hash(body) };
        if content == Head {
            own = first ^ long(body, 0)?.wrapping_sub(file) as u32;
        }
        let header = block.header(if content == Head { first } else { own }, at as u64);
        bytes[at..][..Block::HEADER].copy_from_slice(&header);
        at += block.size() as usize;
    }
}

fn read_records(reader: &Reader) -> Option<()> {
    let (mut records, head) = (Records::new(&reader.body), &reader.segment.head);
    while records.left() > 0 {
        head.epoch.spell(records.begin()?.1);
        for column in &head.columns[head.marked..] {
            column.scaled(records.value(column)?);
        }
    }
    Some(())
}

/// A second file begins where the magic of a head stands for the third time.
pub fn read(input: &[u8]) {
    let second = (0..input.len()).filter(|&at| input[at..].starts_with(b"QSTRARC\n")).nth(2);
    let (first, second) = input.split_at(second.unwrap_or(input.len()));
    let folder = tempfile::tempdir().unwrap();
    for (number, bytes) in [(1, first), (2, second)].into_iter().filter(|(_, bytes)| !bytes.is_empty()) {
        let mut bytes = bytes.to_vec();
        seal(&mut bytes, number);
        fs::write(archive::path_of(folder.path(), number), bytes).unwrap();
    }
    let _ = archive::newest(folder.path());
    for entry in archive::entries(folder.path()).unwrap_or_default() {
        let Ok(Some(mut reader)) = Reader::open(folder.path(), entry.place) else { continue };
        reader.skip(|block| block.progress < 0);
        // Each event but the last passes some bytes, or is the note before one that does.
        let ends = (0..2 * input.len() + 8).any(|_| match reader.next_event() {
            Ok(Event::Block(_)) => read_records(&reader).is_none(),
            Ok(Event::Missing(missing)) => missing.to_string().is_empty(),
            Ok(Event::Segment) => false,
            Ok(Event::Tail) | Err(_) => true,
        });
        assert!(ends, "it reads for ever");
    }
}
