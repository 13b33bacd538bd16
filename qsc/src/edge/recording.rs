//! A user's file, to be read from its start several times. It may be compressed, or be a series of files.

use std::fs::File;
use std::io::{self, Read};
use std::os::unix::fs::FileExt;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::Duration;

use qsc_formats::series::{Codec, Content, Decompressed, Pattern};
use qsc_formats::{ByteSource, Input};

/// So much of a pipe is kept in a scratch file at most. A device such as `/dev/zero` never ends.
const LONGEST_PIPE: u64 = 1 << 30;

/// Whether a file at `path` is the one that `input` names, or would be one of its series.
pub fn is_part_of(path: &Path, input: &Path) -> bool {
    let real = std::fs::canonicalize(path).ok();
    let covers =
        |pattern: Pattern| pattern.covers(path) || real.as_ref().is_some_and(|real| pattern.covers(real));
    Pattern::of(input).map_or_else(|| real.is_some() && std::fs::canonicalize(input).ok() == real, covers)
}

#[derive(Clone)]
pub struct Recording {
    /// Never empty.
    parts: Arc<[Part]>,
    /// The one that it begins with.
    first: usize,
}

/// One of its files.
struct Part {
    path: PathBuf,
    /// `None` unless it is of a series.
    name: Option<&'static str>,
    /// `None` if each pass opens it anew, since it is compressed or one of many.
    file: Option<Arc<File>>,
    /// Every pass of a plain file ends here, even while a logger adds to it.
    length: u64,
}

enum Bytes {
    /// With the position and the end.
    Plain(Arc<File>, u64, u64),
    Compressed(Decompressed),
}

impl Part {
    fn single(path: &Path, file: Option<File>) -> io::Result<Self> {
        let length = file.as_ref().map_or(Ok(0), |file| file.metadata().map(|metadata| metadata.len()))?;
        Ok(Self { path: path.into(), name: None, file: file.map(Arc::new), length })
    }

    fn of_series(path: PathBuf) -> io::Result<Self> {
        let name = &*path.display().to_string().leak();
        let length = match path.metadata() {
            Ok(metadata) if metadata.is_file() => metadata.len(),
            Ok(_) => return Err(io::Error::other(format!("{name} is no regular file"))),
            Err(error) => return Err(io::Error::other(format!("{name}: {error}"))),
        };
        Ok(Self { path, name: Some(name), file: None, length })
    }

    fn bytes(&self) -> io::Result<Bytes> {
        if let Some(file) = &self.file {
            return Ok(Bytes::Plain(file.clone(), 0, self.length));
        }
        Ok(match Content::of(&self.path, File::open(&self.path)?)? {
            // An unpacked copy has another length, and does not grow.
            Content::Plain(file) if Codec::by_extension(&self.path).is_some() => {
                Bytes::Plain(file.into(), 0, u64::MAX)
            }
            Content::Plain(file) => Bytes::Plain(file.into(), 0, self.length),
            Content::Compressed(bytes) => Bytes::Compressed(bytes),
        })
    }
}

impl Recording {
    /// `-` is stdin, and a path with wildcards a series.
    pub fn open(path: &Path) -> io::Result<Self> {
        let Some(pattern) = Pattern::of(path) else { return Self::single(path) };
        let files = pattern.files().map_err(io::Error::other)?;
        let mut parts = files.into_iter().map(Part::of_series).collect::<io::Result<Vec<_>>>()?;
        parts.retain(|part| !matches!(part.bytes().and_then(|mut bytes| bytes.read(&mut [0])), Ok(0)));
        match parts.is_empty() {
            true => Err(io::Error::other("all of its files are empty")),
            false => Ok(Self { parts: parts.into(), first: 0 }),
        }
    }

    /// The file with that very name.
    pub fn single(path: &Path) -> io::Result<Self> {
        let opened = (path.as_os_str() != "-").then(|| File::open(path)).transpose()?;
        let file = match opened {
            Some(file) if file.metadata()?.is_file() => match Content::of(path, file)? {
                Content::Plain(file) => Some(file),
                Content::Compressed(_) => None,
            },
            _ => {
                let pipe: Box<dyn Read> =
                    opened.map_or_else(|| Box::new(io::stdin()) as _, |file| Box::new(file) as _);
                let mut copy = tempfile::tempfile()?;
                if io::copy(&mut pipe.take(LONGEST_PIPE + 1), &mut copy)? > LONGEST_PIPE {
                    return Err(io::Error::other("it is a pipe of more than 1 GiB; save it as a file"));
                }
                Some(copy)
            }
        };
        Ok(Self { parts: [Part::single(path, file)?].into(), first: 0 })
    }

    /// That of its first file. [`Input::following`] gives the next.
    pub fn input(&self) -> Input {
        Input::new(Pass { bytes: self.parts[self.first].bytes(), recording: self.clone() })
    }
}

/// Reads the first file of a recording.
struct Pass {
    recording: Recording,
    bytes: io::Result<Bytes>,
}

impl ByteSource for Pass {
    fn read(&mut self, buffer: &mut [u8], _timeout: Duration) -> io::Result<usize> {
        self.bytes.as_mut().map_err(|error| io::Error::other(error.to_string()))?.read(buffer)
    }

    fn file(&self) -> Option<&File> {
        if let Ok(Bytes::Plain(file, ..)) = &self.bytes { Some(file) } else { None }
    }

    fn name(&self) -> Option<&'static str> {
        self.recording.parts[self.recording.first].name
    }

    fn following(&self) -> Option<Input> {
        let rest = Recording { first: self.recording.first + 1, ..self.recording.clone() };
        (rest.first < rest.parts.len()).then(|| rest.input())
    }
}

impl Read for Bytes {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        match self {
            Self::Plain(file, at, end) => {
                let room = (*end - *at).min(buffer.len() as u64) as usize;
                file.read_at(&mut buffer[..room], *at).inspect(|&count| *at += count as u64)
            }
            Self::Compressed(bytes) => bytes.read(buffer),
        }
    }
}
