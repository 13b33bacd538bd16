//! A Parquet file as one group of channels. Each column is read a page at a time, however large its row groups are.

use std::fs::File;
use std::io::{self, BufReader, Read};
use std::os::unix::fs::FileExt;
use std::sync::Arc;

use bytes::Bytes;
use parquet::basic::Compression;
use parquet::errors::{ParquetError, Result};
use parquet::file::metadata::{
    ParquetMetaData, ParquetMetaDataOptions, ParquetMetaDataReader, ParquetStatisticsPolicy,
};
use parquet::file::reader::{ChunkReader, Length, SerializedPageReader};

use super::arrow;
use super::columns::{Column, Meaning};
use crate::channels::{Channel, ChannelFile, Clock, Group, Rows, batch_rows};
use crate::quoted;

/// A file from a position on. The library's own reader would move the offset that a hand-over shares.
#[derive(Clone)]
struct Positioned {
    file: Arc<File>,
    position: u64,
    length: u64,
}

impl Read for Positioned {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        self.file.read_at(buffer, self.position).inspect(|&count| self.position += count as u64)
    }
}

impl Length for Positioned {
    fn len(&self) -> u64 {
        self.length
    }
}

impl ChunkReader for Positioned {
    type T = BufReader<Self>;

    fn get_read(&self, position: u64) -> Result<Self::T> {
        Ok(BufReader::with_capacity(512, Self { position, ..self.clone() }))
    }

    fn get_bytes(&self, start: u64, length: usize) -> Result<Bytes> {
        if start.saturating_add(length as u64) > self.length {
            return Err(ParquetError::General("a part lies beyond its end".into()));
        }
        let mut bytes = vec![0; length];
        self.file.read_exact_at(&mut bytes, start)?;
        Ok(bytes.into())
    }
}

pub struct Parquet {
    file: Arc<Positioned>,
    metadata: ParquetMetaData,
    group: [Group; 1],
    meanings: Vec<Meaning>,
    selected: Vec<usize>,
    /// The row groups that it has begun, the rows that are left of the last, and its readers.
    begun: usize,
    left: u64,
    readers: Vec<Column>,
}

fn reason(error: ParquetError) -> String {
    match error {
        ParquetError::General(why) | ParquetError::EOF(why) | ParquetError::NYI(why) => why,
        ParquetError::External(why) => why.to_string(),
        other => other.to_string(),
    }
    .replace(char::is_control, " ")
}

fn footer(file: &Positioned) -> Result<ParquetMetaData, String> {
    match file.get_bytes(file.length.saturating_sub(4), 4).as_deref().map_err(ToString::to_string)? {
        b"PAR1" => {}
        b"PARE" => return Err("it is encrypted; save it without encryption".into()),
        _ => {
            return Err(
                "it lacks the footer that says what it has, so it was cut short or is still being written"
                    .into(),
            );
        }
    }
    let skip = || ParquetStatisticsPolicy::SkipAll;
    let options = ParquetMetaDataOptions::new().with_column_stats_policy(skip());
    let options = options.with_encoding_stats_policy(skip()).with_size_stats_policy(skip());
    let parsed = ParquetMetaDataReader::new().with_metadata_options(Some(options)).parse_and_finish(file);
    parsed.map_err(|error| format!("its footer is damaged: {}", reason(error)))
}

impl Parquet {
    fn reader(&self, row_group: usize, channel: usize) -> Result<Column> {
        let chunk = self.metadata.row_group(row_group).column(channel);
        let places =
            [chunk.dictionary_page_offset().unwrap_or(0), chunk.data_page_offset(), chunk.compressed_size()];
        if places.iter().any(|&place| place < 0) || chunk.file_path().is_some() {
            return Err(ParquetError::General("its pages are not in this file".into()));
        }
        // Some writers have 0 for a column without a dictionary.
        let dictionary = chunk.dictionary_page_offset().filter(|&offset| offset > 0);
        let chunk = chunk.clone().into_builder().set_dictionary_page_offset(dictionary).build()?;
        let pages = SerializedPageReader::new(self.file.clone(), &chunk, self.left as usize, None)?;
        Ok(Column::new(chunk.column_descr(), Box::new(pages)))
    }

    fn damage(&self, channel: usize, error: ParquetError) -> String {
        let name = quoted(&self.group[0].channels[channel].name);
        format!("the channel {name} is damaged in row group {}: {}", self.begun, reason(error))
    }

    /// Those of the row group that comes next.
    fn next_rows(&self) -> Result<Option<u64>, String> {
        let rows = self.metadata.row_groups().get(self.begun).map(|group| group.num_rows().try_into());
        rows.transpose()
            .map_err(|_| "its footer is damaged: a row group has a negative number of rows".into())
    }
}

impl ChannelFile for Parquet {
    fn open(file: File) -> Result<Self, String> {
        let length = file.metadata().map_err(|error| format!("cannot be read: {error}"))?.len();
        let file = Arc::new(Positioned { file: Arc::new(file), position: 0, length });
        let metadata = footer(&file)?;
        let columns = metadata.file_metadata().schema_descr().columns();
        let mut entries = metadata.file_metadata().key_value_metadata().into_iter().flatten();
        let schema = entries.find(|entry| entry.key == arrow::KEY).and_then(|entry| entry.value.as_deref());
        let paths = Vec::from_iter(columns.iter().map(|column| column.path().parts()));
        let (mut channels, mut meanings) = (Vec::new(), Vec::new());
        for (index, (column, unit)) in
            columns.iter().zip(arrow::units(schema.unwrap_or_default(), &paths)).enumerate()
        {
            let mut codecs = metadata.row_groups().iter().map(|group| group.column(index).compression());
            let found = match codecs.any(|codec| matches!(codec, Compression::BROTLI(_) | Compression::LZO)) {
                true => {
                    Err("is compressed with Brotli or LZO, and only Snappy, Zstandard, gzip and LZ4 are read"
                        .into())
                }
                false => Meaning::of(column),
            };
            let meaning = *found.as_ref().unwrap_or(&Meaning::Plain);
            let is_date_time = matches!(meaning, Meaning::DateTime { .. });
            channels.push(Channel {
                name: column.path().string(),
                unit: meaning.unit().map(Into::into).or(unit).filter(|_| !is_date_time).unwrap_or_default(),
                kind: found.map(|meaning| meaning.kind(column.physical_type())),
                is_date_time,
            });
            meanings.push(meaning);
        }
        let group = [Group { name: String::new(), start: None, clock: Clock::Unknown, channels }];
        Ok(Self {
            file,
            metadata,
            group,
            meanings,
            selected: Vec::new(),
            begun: 0,
            left: 0,
            readers: Vec::new(),
        })
    }

    fn groups(&self) -> &[Group] {
        &self.group
    }

    fn select(&mut self, _group: usize, channels: &[usize]) -> Result<(), String> {
        for Channel { name, kind, .. } in channels.iter().map(|&channel| &self.group[0].channels[channel]) {
            kind.as_ref().map_err(|why| format!("the channel {} {why}", quoted(name)))?;
        }
        (self.selected, self.begun, self.left) = (channels.into(), 0, 0);
        Ok(())
    }

    fn skip(&mut self, rows: u64) -> Result<u64, String> {
        let mut passed = 0;
        while let Some(more) = self.next_rows()?.filter(|&more| more <= rows - passed) {
            (self.begun, passed) = (self.begun + 1, passed + more);
        }
        Ok(passed)
    }

    fn is_local(&self, _group: usize, channel: usize) -> bool {
        matches!(self.meanings[channel], Meaning::DateTime { is_local: true, .. })
    }

    fn next(&mut self) -> Result<Option<Rows>, String> {
        while self.left == 0 {
            let Some(rows) = self.next_rows()? else { return Ok(None) };
            (self.begun, self.left, self.readers) = (self.begun + 1, rows, Vec::new());
            let reader = |&channel: &usize| {
                self.reader(self.begun - 1, channel).map_err(|error| self.damage(channel, error))
            };
            self.readers = self.selected.iter().map(reader).collect::<Result<_, _>>()?;
        }
        let (count, mut columns) =
            (self.left.min(batch_rows(self.selected.len()) as u64) as usize, Vec::new());
        for (place, &channel) in self.selected.iter().enumerate() {
            let read = self.readers[place].read(self.meanings[channel], count);
            columns.push(read.map_err(|error| self.damage(channel, error))?);
        }
        self.left -= count as u64;
        Ok(Some(Rows { count, times: Vec::new(), columns }))
    }

    fn take_notes(&mut self) -> Vec<String> {
        Vec::new()
    }
}
