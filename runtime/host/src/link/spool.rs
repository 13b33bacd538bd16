//! A sink's messages on disk: a file that holds a queue in a circle.
//!
//! The head has 64 bytes: eight of magic, and then the format, the room of the circle, the number and
//! the place of the first message, the same of the one after the last, and a CRC-32 of all that. Each
//! has 64 bits. A message in the circle is its length, a CRC-32 of its number and its bytes, and those
//! bytes; the first two have 32 bits. All are little-endian. A place is taken modulo the room.
//!
//! A message is written before the head that counts it, so a process can be killed at any point. The
//! checksums find what a loss of power has left out.

use std::fs::{self, File, TryLockError};
use std::io::{self, ErrorKind};
use std::os::unix::fs::{FileExt, MetadataExt};
use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};

const MAGIC: [u8; 8] = *b"QSSPOOL\n";
const FORMAT: u64 = 1;
const HEAD: u64 = 64;
const PREFIX: u64 = 8;
/// An empty spool gives back its disk if it has taken more.
const SPARE: u64 = 1 << 20;
/// A message that claims to be longer is damaged.
const LONGEST: usize = 8 << 20;
/// What has waited for so long is made to outlast a loss of power.
const SYNC: Duration = Duration::from_secs(1);

/// Where a sink's rows wait on disk until its peer has confirmed them.
#[derive(Clone, Copy, Debug)]
pub struct Spooling {
    /// It may name parameters.
    pub folder: &'static str,
    pub max_bytes: u64,
    /// Whether the plan has left both to the defaults.
    pub is_default: bool,
}

/// How the name of the file of a `sink` begins. With its `destination` in that, no run sends what was meant for another.
pub fn stem(sink: &str, destination: &str) -> String {
    let plain = |c: char| if c.is_alphanumeric() || "-_".contains(c) { c } else { '_' };
    let name: String = sink.chars().take(50).map(plain).collect();
    format!("{name}-{:08x}", crc32fast::hash(format!("{sink}\0{destination}").as_bytes()))
}

#[derive(Clone, Copy, Default)]
struct Position {
    number: u64,
    place: u64,
}

impl Position {
    fn after(self, length: usize) -> Self {
        Self { number: self.number + 1, place: self.place + PREFIX + length as u64 }
    }

    fn checksum(self, message: &[u8]) -> [u8; 4] {
        let mut hasher = crc32fast::Hasher::new();
        hasher.update(&self.number.to_le_bytes());
        hasher.update(message);
        hasher.finalize().to_le_bytes()
    }
}

pub struct Spool {
    /// It is locked.
    file: File,
    path: PathBuf,
    /// That of the circle, and the one that it takes once it is empty.
    room: u64,
    planned_room: u64,
    first: Position,
    unread: Position,
    end: Position,
    /// When it was last looked at for a sync, and the number after its last message then.
    synced: (Instant, u64),
}

fn invalid(why: &str) -> io::Error {
    io::Error::new(ErrorKind::InvalidData, why)
}

impl Spool {
    /// A file of `max_bytes` at most, and how many of its messages were damaged. It fails with `WouldBlock`
    /// while another process has it, and leaves a file alone that it does not know.
    pub fn open(path: &Path, max_bytes: u64) -> io::Result<(Self, u64)> {
        path.parent().map_or(Ok(()), fs::create_dir_all)?;
        let file = File::options().read(true).write(true).create(true).truncate(false).open(path)?;
        match file.try_lock() {
            Err(TryLockError::Error(error)) => return Err(error),
            // The last to have it may have removed it.
            Ok(()) if file.metadata()?.nlink() > 0 => {}
            _ => return Err(io::Error::new(ErrorKind::WouldBlock, "another run has it")),
        }
        let (room, [first, unread, end]) = (max_bytes.saturating_sub(HEAD).max(1), Default::default());
        let (path, synced) = (path.into(), (Instant::now(), 0));
        let mut spool = Self { file, path, room, planned_room: room, first, unread, end, synced };
        if spool.file.metadata()?.len() > 0 {
            spool.read_head()?;
        }
        let (mut sound, all) = (spool.first, spool.len());
        while sound.number < spool.end.number
            && let Some(message) = spool.message_at(sound)?
        {
            sound = sound.after(message.len());
        }
        spool.end = sound;
        spool.write_head()?;
        let damaged = all - spool.len();
        Ok((spool, damaged))
    }

    fn read_head(&mut self) -> io::Result<()> {
        let mut head = [0; HEAD as usize];
        let length = self.file.read_at(&mut head, 0)?;
        let word = |index: usize| u64::from_le_bytes(head.as_chunks().0[index]);
        if head == [0; HEAD as usize] {
            // The power went before anything had reached the disk.
            return Ok(());
        } else if length < head.len() || head[..8] != MAGIC {
            return Err(invalid("it is no spool; move it away"));
        } else if word(1) != FORMAT {
            return Err(invalid("it is in a newer format; build the plan with a newer qsc"));
        }
        let [first, end] = [3, 5].map(|index| Position { number: word(index), place: word(index + 1) });
        let is_ordered =
            first.number <= end.number && first.place <= end.place && end.place - first.place <= word(2);
        let is_in_range = word(2) > 0 && (word(2) | end.number | end.place) < 1 << 62;
        if word(7) != u64::from(crc32fast::hash(&head[..56])) || !is_ordered || !is_in_range {
            return Err(invalid("its head is damaged; move it away"));
        }
        (self.room, self.first, self.unread, self.end) = (word(2), first, first, end);
        Ok(())
    }

    fn write_head(&mut self) -> io::Result<()> {
        // While the peer keeps up, one page of the file is all that is ever written.
        let gives_back = self.len() == 0 && (self.end.place > SPARE || self.room != self.planned_room);
        if self.len() == 0 {
            let start = Position { place: 0, ..self.end };
            (self.room, self.first, self.unread, self.end) = (self.planned_room, start, start, start);
        }
        let words = [FORMAT, self.room, self.first.number, self.first.place, self.end.number, self.end.place];
        let mut head = [&MAGIC[..], words.map(u64::to_le_bytes).as_flattened()].concat();
        head.extend(u64::from(crc32fast::hash(&head)).to_le_bytes());
        self.file.write_all_at(&head, 0)?;
        if gives_back { self.file.set_len(HEAD) } else { Ok(()) }
    }

    /// Where `length` bytes from `place` on begin in the file, and how many of them lie before its end.
    fn locate(&self, place: u64, length: usize) -> (u64, usize) {
        (HEAD + place % self.room, (self.room - place % self.room).min(length as u64) as usize)
    }

    /// `None` if the file is too short.
    fn bytes_at(&self, place: u64, length: usize) -> io::Result<Option<Vec<u8>>> {
        let (mut bytes, (offset, before)) = (vec![0; length], self.locate(place, length));
        let (front, back) = bytes.split_at_mut(before);
        match self.file.read_exact_at(front, offset).and_then(|()| self.file.read_exact_at(back, HEAD)) {
            Err(error) if error.kind() == ErrorKind::UnexpectedEof => Ok(None),
            read => read.map(|()| Some(bytes)),
        }
    }

    /// `None` if it is damaged.
    fn message_at(&self, at: Position) -> io::Result<Option<Vec<u8>>> {
        let Some(prefix) = self.bytes_at(at.place, PREFIX as usize)? else { return Ok(None) };
        let length = u32::from_le_bytes(prefix.as_chunks().0[0]) as usize;
        if length > LONGEST || at.after(length).place > self.end.place {
            return Ok(None);
        }
        Ok(self.bytes_at(at.place + PREFIX, length)?.filter(|message| at.checksum(message) == prefix[4..]))
    }

    pub fn len(&self) -> u64 {
        self.end.number - self.first.number
    }

    pub fn unread(&self) -> u64 {
        self.end.number - self.unread.number
    }

    /// Returns false if there is no room.
    pub fn push(&mut self, message: &[u8]) -> io::Result<bool> {
        let (last, end) = (self.end, self.end.after(message.len()));
        if end.place - self.first.place > self.room {
            return Ok(false);
        }
        let record = [&(message.len() as u32).to_le_bytes()[..], &last.checksum(message), message].concat();
        let (offset, before) = self.locate(last.place, record.len());
        self.file.write_all_at(&record[..before], offset)?;
        self.file.write_all_at(&record[before..], HEAD)?;
        self.end = end;
        self.write_head().inspect_err(|_| self.end = last).map(|()| true)
    }

    /// The first message that has not been read since the file was opened.
    pub fn read(&mut self) -> io::Result<Option<Vec<u8>>> {
        if self.unread() == 0 {
            return Ok(None);
        }
        let message = self.message_at(self.unread)?.ok_or_else(|| invalid("a message is damaged"))?;
        self.unread = self.unread.after(message.len());
        Ok(Some(message))
    }

    /// Has `read` begin with the first message again.
    #[cfg(any(feature = "postgres", test))]
    pub fn rewind(&mut self) {
        self.unread = self.first;
    }

    /// Forgets the first message, which has been read with this `length`.
    pub fn pop(&mut self, length: usize) -> io::Result<()> {
        self.first = self.first.after(length);
        self.write_head()
    }

    /// Forgets those that have not been read, and says how many.
    pub fn truncate(&mut self) -> u64 {
        let count = self.unread();
        self.end = self.unread;
        let _ = self.write_head();
        count
    }

    /// Makes it outlast a loss of power, if a message has waited for a while.
    pub fn sync_if_due(&mut self) -> io::Result<()> {
        let (looked_at, end) = self.synced;
        if looked_at.elapsed() < SYNC {
            return Ok(());
        }
        let synced = if self.first.number < end { self.file.sync_data() } else { Ok(()) };
        self.synced = (Instant::now(), self.end.number);
        synced
    }

    /// Removes the file if it is empty.
    pub fn close(self) {
        let folder = self.path.parent().unwrap_or(Path::new("."));
        let _ = match self.len() {
            0 => fs::remove_file(&self.path),
            _ => self.file.sync_data().and_then(|()| File::open(folder)?.sync_all()),
        };
    }
}

#[cfg(test)]
mod tests {
    use std::collections::VecDeque;

    use super::*;

    fn all(path: &Path) -> io::Result<(Vec<Vec<u8>>, u64)> {
        let (mut spool, damaged) = Spool::open(path, 1 << 20)?;
        Ok((std::iter::from_fn(|| spool.read().unwrap()).collect(), damaged))
    }

    #[test]
    fn it_is_a_bounded_queue_whenever_it_is_killed() {
        let folder = tempfile::tempdir().unwrap();
        for seed in 0..20 {
            let (mut rng, path) = (fastrand::Rng::with_seed(seed), folder.path().join(seed.to_string()));
            let (mut model, mut read, bound) = (VecDeque::<Vec<u8>>::new(), 0, rng.u64(100..400));
            let mut spool = Spool::open(&path, bound).unwrap().0;
            for _ in 0..500 {
                match rng.u8(..10) {
                    0..4 => {
                        let message: Vec<u8> = (0..rng.usize(..50)).map(|_| rng.u8(..)).collect();
                        let needed: usize =
                            model.iter().chain([&message]).map(|message| message.len() + 8).sum();
                        assert_eq!(spool.push(&message).unwrap(), 64 + needed as u64 <= bound, "seed {seed}");
                        model.extend((64 + needed as u64 <= bound).then_some(message));
                    }
                    4..7 => {
                        assert_eq!(spool.read().unwrap().as_ref(), model.get(read), "seed {seed}");
                        read = model.len().min(read + 1);
                    }
                    7..9 if read > 0 => {
                        spool.pop(model.pop_front().unwrap().len()).unwrap();
                        read -= 1;
                    }
                    _ => {
                        drop(spool);
                        // A process that another test starts shares the lock for a moment.
                        let reopened = std::iter::repeat_with(|| Spool::open(&path, bound)).find(|opened| {
                            !opened.as_ref().is_err_and(|error| error.kind() == ErrorKind::WouldBlock)
                        });
                        let damaged;
                        ((spool, damaged), read) = (reopened.unwrap().unwrap(), 0);
                        assert_eq!(damaged, 0);
                    }
                }
                assert!(spool.len() == model.len() as u64 && fs::metadata(&path).unwrap().len() <= bound);
            }
        }
    }

    /// Its circle of 60 bytes has had `first` too, and the last message goes round its end.
    const SAMPLE: &[u8] = include_bytes!("../../../../tests/stored/spool-1.qsq");
    const KEPT: [&[u8]; 3] = [b"second", b"", "{\"third\":\"é\"}    ".as_bytes()];

    #[test]
    fn the_stored_sample_opens_and_damage_is_told() {
        let folder = tempfile::tempdir().unwrap();
        let mut paths = (0..).map(|number| folder.path().join(number.to_string()));
        let mut open = |bytes: &[u8]| {
            let path = paths.next().unwrap();
            fs::write(&path, bytes).unwrap();
            all(&path).inspect_err(|_| assert_eq!(fs::read(&path).unwrap(), bytes))
        };
        assert_eq!(open(SAMPLE).unwrap(), (KEPT.map(Vec::from).into(), 0));
        let newer = [&SAMPLE[..8], &[2], &SAMPLE[9..]].concat();
        assert!(open(&newer).unwrap_err().to_string().contains("newer format"));
        for at in 1..SAMPLE.len() {
            let mut changed = SAMPLE.to_vec();
            changed[at] ^= 1;
            for (messages, damaged) in [open(&changed), open(&SAMPLE[..at])].into_iter().flatten() {
                assert!(at >= 64 && messages == KEPT[..3 - damaged as usize], "byte {at}");
            }
        }
    }
}
