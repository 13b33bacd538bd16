//! gzip and Zstandard, with any number of members or frames.

use std::fs::{self, File};
use std::io::{self, ErrorKind, Read, Seek};
use std::os::unix::fs::{FileExt, OpenOptionsExt};
use std::path::{Path, PathBuf};
use std::sync::atomic::{AtomicU64, Ordering};

/// How the files begin whose readers seek: Parquet, TDMS, MDF and MCAP.
const SEEKING_FORMATS: [&[u8]; 5] = [b"PAR1", b"TDSm", b"MDF  ", b"UnFinMF ", b"\x89MCAP"];

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Codec {
    Gzip,
    Zstd,
}

impl Codec {
    pub fn by_extension(path: &Path) -> Option<Self> {
        match path.extension()?.to_ascii_lowercase().as_encoded_bytes() {
            b"gz" => Some(Self::Gzip),
            b"zst" | b"zstd" => Some(Self::Zstd),
            _ => None,
        }
    }

    fn name(self) -> &'static str {
        if self == Self::Gzip { "gzip" } else { "Zstandard" }
    }
}

/// `rig.csv` for `rig.csv.gz`.
pub fn plain_name(path: &Path) -> PathBuf {
    if Codec::by_extension(path).is_some() { path.with_extension("") } else { path.into() }
}

#[cfg(feature = "series-gzip")]
struct Gzip<R> {
    source: R,
    /// `None` between members.
    member: Option<zlib_rs::Inflate>,
}

#[cfg(feature = "series-gzip")]
impl<R: io::BufRead> Read for Gzip<R> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        /// The largest window, behind the header of gzip.
        const WINDOW_BITS: u8 = 16 + 15;
        loop {
            let packed = self.source.fill_buf()?;
            if buffer.is_empty() || packed.is_empty() && self.member.is_none() {
                return Ok(0);
            }
            let member = self.member.get_or_insert_with(|| zlib_rs::Inflate::new(true, WINDOW_BITS));
            let before = (member.total_in(), member.total_out());
            let status = member
                .decompress(packed, buffer, zlib_rs::InflateFlush::NoFlush)
                .map_err(|error| io::Error::other(member.error_message().unwrap_or(error.as_str())))?;
            let (taken, given) = (member.total_in() - before.0, member.total_out() - before.1);
            self.source.consume(taken as usize);
            if status == zlib_rs::Status::StreamEnd {
                self.member = None;
            } else if taken + given == 0 {
                return Err(ErrorKind::UnexpectedEof.into());
            }
            if given > 0 {
                return Ok(given as usize);
            }
        }
    }
}

/// What a compressed file holds. It ends only where that is whole, and a read that has failed fails again.
pub struct Decompressed {
    pub codec: Codec,
    decoder: Box<dyn Read + Send>,
    failure: Option<String>,
}

impl Decompressed {
    /// From the start of `file`, whose position it moves.
    pub fn new(codec: Codec, mut file: File) -> io::Result<Self> {
        file.rewind()?;
        let source = io::BufReader::with_capacity(32 << 10, file);
        let decoder: Option<Box<dyn Read + Send>> = match codec {
            #[cfg(feature = "series-gzip")]
            Codec::Gzip => Some(Box::new(Gzip { source, member: None })),
            #[cfg(feature = "series-zstd")]
            Codec::Zstd => Some(Box::new(zstd::stream::read::Decoder::with_buffer(source)?)),
            #[allow(unreachable_patterns, reason = "that depends on the features")]
            _ => None,
        };
        let lacking = || {
            io::Error::other(format!(
                "it is compressed with {}, and this executable was built without that; use `qsc run`, or give the \
                 source such a `path` in the plan",
                codec.name()
            ))
        };
        Ok(Self { codec, decoder: decoder.ok_or_else(lacking)?, failure: None })
    }

    /// Passes so many bytes, or all that are left. Returns how many.
    pub fn skip(&mut self, most: u64) -> io::Result<u64> {
        io::copy(&mut self.take(most), &mut io::sink())
    }

    /// A file without a name that has all of it.
    fn spill(mut self) -> io::Result<File> {
        static MADE: AtomicU64 = AtomicU64::new(0);
        let (folder, number) = (std::env::temp_dir(), MADE.fetch_add(1, Ordering::Relaxed));
        let nanos = std::time::UNIX_EPOCH.elapsed().unwrap_or_default().as_nanos();
        let path = folder.join(format!("qstream-{}-{nanos}-{number}", std::process::id()));
        let created = File::options().read(true).write(true).create_new(true).mode(0o600).open(&path);
        let filled = created.and_then(|mut file| {
            fs::remove_file(&path)?;
            io::copy(&mut self, &mut file).and_then(|_| file.rewind()).map(|()| file)
        });
        filled.map_err(|error| match self.failure {
            Some(_) => error,
            None => io::Error::other(format!(
                "it cannot be unpacked in {}: {error}; set TMPDIR to a folder with room",
                folder.display()
            )),
        })
    }
}

impl Read for Decompressed {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let name = self.codec.name();
        let why = match self.failure.take().ok_or_else(|| self.decoder.read(buffer)) {
            Ok(earlier) => earlier,
            Err(Ok(count)) => return Ok(count),
            Err(Err(error)) if error.raw_os_error().is_some() => return Err(error),
            Err(Err(error)) if error.kind() == ErrorKind::UnexpectedEof => {
                format!("its {name} data are cut short; copy it anew, or wait until it is complete")
            }
            Err(Err(error)) => format!("its {name} data are damaged ({error}); copy it anew"),
        };
        Err(io::Error::other(self.failure.insert(why).clone()))
    }
}

/// A regular file, ready to be read from its start.
pub enum Content {
    /// The file itself, or an unpacked copy if its format has to seek.
    Plain(File),
    Compressed(Decompressed),
}

impl Content {
    /// Of the `file` at `path`. One that was unpacked and has kept its name is read as it is.
    pub fn of(path: &Path, file: File) -> io::Result<Self> {
        let Some(named) = Codec::by_extension(path) else { return Ok(Self::Plain(file)) };
        let mut head = [0; 8];
        let length = file.read_at(&mut head, 0)?;
        let is_text = |bytes: &[u8]| bytes.iter().all(|&byte| byte >= b' ' || byte.is_ascii_whitespace());
        let codec = match &head[..length] {
            [] => return Err(io::Error::other(format!("it is empty, as no file of {} is", named.name()))),
            [0x1f, 0x8b, ..] => Codec::Gzip,
            [0x28, 0xb5, 0x2f, 0xfd, ..] => Codec::Zstd,
            head if length > 3 && is_text(head) || head.starts_with(b"RIFF") => return Ok(Self::Plain(file)),
            _ => named,
        };
        let mut head = Vec::new();
        Decompressed::new(codec, file.try_clone()?)?.take(8).read_to_end(&mut head)?;
        let whole = Decompressed::new(codec, file)?;
        match SEEKING_FORMATS.iter().any(|start| head.starts_with(start)) {
            true => whole.spill().map(Self::Plain),
            false => Ok(Self::Compressed(whole)),
        }
    }
}
