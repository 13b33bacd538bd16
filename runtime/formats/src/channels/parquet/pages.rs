//! The rows of one column of a row group, a page at a time.

use bytes::Bytes;
use parquet::basic::{Encoding, Type};
use parquet::column::page::{Page, PageReader};
use parquet::errors::{ParquetError, Result};
use parquet::schema::types::ColumnDescriptor;

use super::encodings::{Decoder, Hybrid, Value};

fn fault(why: impl Into<String>) -> ParquetError {
    ParquetError::General(why.into())
}

pub struct Pages<V> {
    reader: Box<dyn PageReader>,
    /// The bits of a value, or 0 if each has its own length.
    width: usize,
    /// The level of definition of a row that is not NULL.
    defined: u64,
    dictionary: Vec<V>,
    page: Bytes,
    /// The rows that are left of the page.
    left: u32,
    levels: Option<Hybrid>,
    values: Decoder,
}

impl<V: Value> Pages<V> {
    pub fn new(column: &ColumnDescriptor, reader: Box<dyn PageReader>) -> Self {
        let width = match column.physical_type() {
            Type::BOOLEAN => 1,
            Type::INT32 | Type::FLOAT => 32,
            Type::INT64 | Type::DOUBLE => 64,
            Type::INT96 => 96,
            Type::BYTE_ARRAY => 0,
            Type::FIXED_LEN_BYTE_ARRAY => 8 * column.type_length().max(1) as usize,
        };
        let (defined, (dictionary, page, left, levels)) = (column.max_def_level() as u64, Default::default());
        Self { reader, width, defined, dictionary, page, left, levels, values: Decoder::Plain(0) }
    }

    /// `None` if it is damaged.
    fn begin(&mut self, page: &Page) -> Option<()> {
        let (bytes, level_bits) = (&page.buffer()[..], (u64::BITS - self.defined.leading_zeros()) as usize);
        let levels = match *page {
            Page::DictionaryPage {
                num_values,
                encoding: Encoding::PLAIN | Encoding::PLAIN_DICTIONARY,
                ..
            } => {
                let mut at = 0;
                self.dictionary =
                    (0..num_values).map(|_| V::plain(bytes, &mut at, self.width)).collect::<Option<_>>()?;
                return Some(());
            }
            Page::DataPage { .. } if self.defined == 0 => Hybrid::new(0, 0, 0),
            Page::DataPage { def_level_encoding: Encoding::RLE, .. } => {
                Hybrid::measured(bytes, 0, level_bits)?
            }
            Page::DataPageV2 { rep_levels_byte_len: start, def_levels_byte_len: length, .. } => {
                Hybrid::new(start as usize, start as usize + length as usize, level_bits)
            }
            _ => return None,
        };
        self.values = Decoder::new(page.encoding(), bytes, levels.end, self.width)?;
        (self.page, self.left, self.levels) =
            (page.buffer().clone(), page.num_values(), (self.defined > 0).then_some(levels));
        Some(())
    }

    /// The next `count` rows.
    pub fn read(&mut self, count: usize) -> Result<Vec<Option<V>>> {
        let mut rows = Vec::with_capacity(count);
        while rows.len() < count {
            while self.left == 0 {
                self.page = Bytes::new();
                let page =
                    self.reader.get_next_page()?.ok_or_else(|| fault("it has fewer values than rows"))?;
                self.begin(&page)
                    .ok_or_else(|| fault(format!("a page in {} cannot be decoded", page.encoding())))?;
            }
            let (page, more) = (&self.page[..], (count - rows.len()).min(self.left as usize));
            let mut row = || match self.levels.as_mut().map_or(Some(0), |levels| levels.next(page))? {
                level if level == self.defined => {
                    self.values.next(page, self.width, &self.dictionary).map(Some)
                }
                level => (level < self.defined).then_some(None),
            };
            for _ in 0..more {
                rows.push(row().ok_or_else(|| fault("a page does not have its values"))?);
            }
            self.left -= more as u32;
        }
        Ok(rows)
    }
}
