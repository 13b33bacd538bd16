//! Parquet: `time`, and a column that may be NULL for each of the stream's.
//!
//! The library encodes each row group, and its entry in the footer. The footer is put together here from those entries,
//! since the library's own description of a group takes several times the memory and cannot be handed over.

use std::io;
use std::ops::Range;
use std::sync::Arc;

use parquet::basic::{Compression, Encoding, LogicalType, Repetition, TimeUnit, Type as Physical};
use parquet::column::writer::ColumnWriter;
use parquet::data_type::ByteArray;
use parquet::errors::Result;
use parquet::file::metadata::{
    ColumnChunkMetaData, FileMetaData, KeyValue, ParquetMetaData, ParquetMetaDataWriter, RowGroupMetaData,
};
use parquet::file::properties::{EnabledStatistics, WriterProperties};
use parquet::file::writer::{SerializedRowGroupWriter, TrackedWrite};
use parquet::schema::types::{SchemaDescriptor, Type};
use qsc_core::{Time, Tuple};

use super::{Container, Extent, Placed, Table, arrow};
use crate::json::string;
use crate::{Datum, Encode, Epoch, Field, FieldType, FieldWriter};

const MAGIC: &[u8; 4] = b"PAR1";
/// In Thrift's compact protocol: the next field, which is a list; and a list of structs, whose length follows if it is long.
const LIST_FIELD: u8 = 0x19;
const STRUCTS: u8 = 0x0c;
const LONG_LIST: u64 = 15;

fn push_varint(mut number: u64, bytes: &mut Vec<u8>) {
    while number >= 0x80 {
        bytes.push(number as u8 | 0x80);
        number >>= 7;
    }
    bytes.push(number as u8);
}

/// What a footer has between its schema and its first group.
fn push_counts(rows: u64, groups: u64, bytes: &mut Vec<u8>) {
    push_varint(2 * rows, bytes);
    bytes.extend([LIST_FIELD, (groups.min(LONG_LIST) as u8) << 4 | STRUCTS]);
    if groups >= LONG_LIST {
        push_varint(groups, bytes);
    }
}

fn trailer(footer: u64) -> Vec<u8> {
    [&(footer as u32).to_le_bytes()[..], MAGIC].concat()
}

/// Each cell of a row that waits is 0 for NULL, or else 1 and its value. Text has its length before it.
struct Cells<'a>(&'a mut Vec<u8>);

impl FieldWriter for Cells<'_> {
    #[inline]
    fn write<F: Field>(&mut self, field: F) {
        let (datum, bytes) = (field.datum(), &mut *self.0);
        bytes.push((!matches!(datum, Datum::Null)).into());
        match (datum, F::TYPE) {
            (Datum::Null, _) => {}
            (Datum::Float(value), FieldType::F32) => bytes.extend((value as f32).to_le_bytes()),
            (Datum::Float(value), _) => bytes.extend(value.to_le_bytes()),
            (Datum::Integer(value), FieldType::Integer(64)) => bytes.extend(value.to_le_bytes()),
            (Datum::Integer(value), _) => bytes.extend((value as i32).to_le_bytes()),
            (Datum::Bool(value), _) => bytes.push(value.into()),
            (Datum::Text(text), _) => {
                bytes.extend((text.len() as u32).to_le_bytes().iter().chain(text.as_bytes()))
            }
        }
    }
}

/// The cells of one column.
#[derive(Clone, Default)]
struct Column {
    /// 1 for each that has a value.
    levels: Vec<i16>,
    values: Vec<u8>,
}

impl Column {
    fn numbers<const N: usize, V>(&self, of: fn([u8; N]) -> V) -> Vec<V> {
        self.values.as_chunks().0.iter().map(|&bytes| of(bytes)).collect()
    }

    fn write(&self, writer: &mut ColumnWriter) -> Result<usize> {
        let levels = Some(&self.levels[..]).filter(|levels| !levels.is_empty());
        match writer {
            ColumnWriter::BoolColumnWriter(to) => {
                to.write_batch(&self.numbers(|[byte]| byte != 0), levels, None)
            }
            ColumnWriter::Int32ColumnWriter(to) => {
                to.write_batch(&self.numbers(i32::from_le_bytes), levels, None)
            }
            ColumnWriter::Int64ColumnWriter(to) => {
                to.write_batch(&self.numbers(i64::from_le_bytes), levels, None)
            }
            ColumnWriter::FloatColumnWriter(to) => {
                to.write_batch(&self.numbers(f32::from_le_bytes), levels, None)
            }
            ColumnWriter::DoubleColumnWriter(to) => {
                to.write_batch(&self.numbers(f64::from_le_bytes), levels, None)
            }
            ColumnWriter::ByteArrayColumnWriter(to) => {
                let (whole, mut texts, mut at) = (ByteArray::from(self.values.clone()), Vec::new(), 0);
                while let Some(&length) = self.values[at..].first_chunk() {
                    texts.push(whole.slice(at + 4, u32::from_le_bytes(length) as usize));
                    at += 4 + u32::from_le_bytes(length) as usize;
                }
                to.write_batch(&texts, levels, None)
            }
            _ => unreachable!("no column has another type"),
        }
    }
}

fn schema(table: &Table) -> Result<SchemaDescriptor> {
    let field = |name, (physical, logical), repetition| {
        let field = Type::primitive_type_builder(name, physical).with_logical_type(logical);
        field.with_repetition(repetition).build().map(Arc::new)
    };
    let stamp = (table.epoch != Epoch::Relative).then(|| LogicalType::timestamp(true, TimeUnit::NANOS));
    let columns = table.columns.iter().map(|&(name, kind, _)| {
        let types = match kind {
            FieldType::F32 => (Physical::FLOAT, None),
            FieldType::F64 => (Physical::DOUBLE, None),
            FieldType::Integer(64) => (Physical::INT64, None),
            FieldType::Integer(bits) => (Physical::INT32, Some(LogicalType::integer(bits as i8, true))),
            FieldType::Bool => (Physical::BOOLEAN, None),
            FieldType::Text(_) => (Physical::BYTE_ARRAY, Some(LogicalType::String)),
        };
        field(name, types, Repetition::OPTIONAL)
    });
    let fields = [field("time", (Physical::INT64, stamp), Repetition::REQUIRED)].into_iter().chain(columns);
    let root = Type::group_type_builder("schema").with_fields(fields.collect::<Result<_>>()?);
    Ok(SchemaDescriptor::new(root.build()?.into()))
}

/// Parquet has no place for a unit. Arrow's schema has, and `units` is for readers that know nothing of that.
fn key_values(table: &Table) -> Vec<KeyValue> {
    let time = (table.epoch == Epoch::Relative).then_some(("time", "ns"));
    let units = time.into_iter().chain(table.columns.iter().map(|&(name, _, unit)| (name, unit)));
    let units = units
        .filter(|(_, unit)| !unit.is_empty())
        .map(|(name, unit)| format!("{}:{}", string(name), string(unit)));
    let units = format!("{{{}}}", Vec::from_iter(units).join(","));
    vec![
        KeyValue::new("ARROW:schema".into(), arrow::schema(table, &units)),
        KeyValue::new("units".into(), units),
    ]
}

/// With its trailer.
fn footer(
    schema: &Arc<SchemaDescriptor>,
    groups: Vec<RowGroupMetaData>,
    table: Option<&Table>,
) -> Result<Vec<u8>> {
    let (creator, mut bytes) = (table.map(|_| "QStream".into()), Vec::new());
    let file = FileMetaData::new(1, 0, creator, table.map(key_values), schema.clone(), None);
    ParquetMetaDataWriter::new(&mut bytes, &ParquetMetaData::new(file, groups)).finish().map(|()| bytes)
}

pub struct Parquet {
    schema: Arc<SchemaDescriptor>,
    properties: Arc<WriterProperties>,
    kinds: Vec<FieldType>,
    /// What a footer has before its counts, and after its groups.
    before: Vec<u8>,
    after: Vec<u8>,
    /// The bytes after the groups of one that says nothing of the table.
    bare_after: usize,
    overhead: u64,
}

impl Parquet {
    fn of(table: &Table) -> Result<Self> {
        let schema = Arc::new(schema(table)?);
        let mut properties = WriterProperties::builder()
            .set_compression(Compression::SNAPPY)
            .set_dictionary_enabled(false)
            .set_statistics_enabled(EnabledStatistics::Chunk)
            .set_offset_index_disabled(true)
            .set_column_encoding("time".into(), Encoding::DELTA_BINARY_PACKED);
        for &(name, ..) in table.columns.iter().filter(|column| matches!(column.1, FieldType::Text(_))) {
            properties = properties.set_column_dictionary_enabled(name.into(), true);
        }
        let (bare, full) = (footer(&schema, Vec::new(), None)?, footer(&schema, Vec::new(), Some(table))?);
        // The two differ from the field on that follows the groups. Without rows, the counts have three bytes.
        let split = bare.iter().zip(&full).take_while(|(one, other)| one == other).count();
        let each = |&(name, kind, _): &(&str, FieldType, _)| {
            name.len() + if let FieldType::Text(_) = kind { 320 } else { 160 }
        };
        Ok(Self {
            properties: properties.build().into(),
            kinds: table.columns.iter().map(|column| column.1).collect(),
            before: full[..split - 3].into(),
            after: full[split..full.len() - Self::TRAILER].into(),
            bare_after: bare.len() - split,
            overhead: (full.len() + 768 + table.columns.iter().map(each).sum::<usize>()) as u64,
            schema,
        })
    }

    /// With the times first.
    fn columns(&self, mut rows: &[u8]) -> Vec<Column> {
        let mut columns = vec![Column::default(); self.kinds.len() + 1];
        while let Some(time) = rows.split_off(..8) {
            columns[0].values.extend_from_slice(time);
            for (column, kind) in columns[1..].iter_mut().zip(&self.kinds) {
                let length = match (rows[0], kind) {
                    (0, _) => 0,
                    (_, FieldType::Text(_)) => {
                        4 + u32::from_le_bytes([rows[1], rows[2], rows[3], rows[4]]) as usize
                    }
                    (_, FieldType::Integer(16)) => 4,
                    (_, kind) => kind.bytes(),
                };
                column.levels.push(rows[0].into());
                column.values.extend_from_slice(&rows[1..][..length]);
                rows = &rows[1 + length..];
            }
        }
        columns
    }
}

impl Container for Parquet {
    const NAME: &str = "Parquet";
    const NEEDS_INDEX: bool = true;
    /// The length of the footer, and the magic.
    const TRAILER: usize = 8;
    const FULL: usize = 2 << 20;
    /// As at the start of a file.
    type Group = (Vec<u8>, Arc<RowGroupMetaData>);

    fn new(table: Table) -> Self {
        Self::of(&table).expect("each type has a column, and a footer is written to memory")
    }

    #[inline]
    fn refusal(&self, _time: Time) -> Option<String> {
        None
    }

    #[inline]
    fn row<T: Encode>(&self, tuple: &Tuple<T>, bytes: &mut Vec<u8>) {
        bytes.extend(tuple.time.0.to_le_bytes());
        tuple.row.encode(&mut Cells(bytes));
    }

    fn encode(&self, rows: &[u8]) -> io::Result<Self::Group> {
        let mut bytes = TrackedWrite::new(Vec::new());
        let mut group =
            SerializedRowGroupWriter::new(self.schema.clone(), self.properties.clone(), &mut bytes, 0, None);
        for column in self.columns(rows) {
            let mut writer = group.next_column()?.expect("the schema has these columns");
            column.write(writer.untyped())?;
            writer.close()?;
        }
        let metadata = group.close()?;
        Ok((bytes.into_inner()?, metadata))
    }

    fn overhead(&self) -> u64 {
        self.overhead
    }

    fn head(&self) -> Vec<u8> {
        MAGIC.into()
    }

    fn place(&self, (bytes, group): &Self::Group, at: u64) -> io::Result<Placed> {
        let moved = |column: &ColumnChunkMetaData| {
            (column.clone().into_builder())
                .set_data_page_offset(column.data_page_offset() + at as i64)
                .set_dictionary_page_offset(column.dictionary_page_offset().map(|offset| offset + at as i64))
                .build()
        };
        let metadata = RowGroupMetaData::builder(self.schema.clone())
            .set_column_metadata(group.columns().iter().map(moved).collect::<Result<_>>()?)
            .set_total_byte_size(group.total_byte_size())
            .set_num_rows(group.num_rows())
            .set_file_offset(at as i64);
        let (alone, mut counts) = (footer(&self.schema, vec![metadata.build()?], None)?, Vec::new());
        let rows = group.num_rows() as u64;
        push_counts(rows, 1, &mut counts);
        let entry = alone[self.before.len() + counts.len()..alone.len() - self.bare_after].into();
        Ok(Placed { bytes: bytes.clone(), entry, rows, ..Placed::default() })
    }

    fn ending(&self, extent: Extent, index: [&[u8]; 2], _is_last: bool, bytes: &mut Vec<u8>) {
        let start = bytes.len();
        bytes.reserve_exact(self.before.len() + extent.index + self.after.len() + 32);
        bytes.extend_from_slice(&self.before);
        push_counts(extent.rows, extent.groups, bytes);
        [index[0], index[1], &self.after].iter().for_each(|part| bytes.extend_from_slice(part));
        bytes.extend(trailer((bytes.len() - start) as u64));
    }

    /// A footer says itself where it ends, so readers ignore what its length has beyond that, as they do a signature.
    fn guard(&self, old: Range<u64>, at: u64) -> Vec<u8> {
        trailer(at - old.start)
    }

    fn switch(&self, _from: u64, at: u64, copy: &[u8]) -> (u64, Vec<u8>) {
        let start = copy.len() - Self::TRAILER;
        (at + start as u64, copy[start..].into())
    }
}
