//! Binary records: the time as an `i64` if there is one, then the columns, with no padding.

use qsc_core::{Time, Tuple};

use crate::message::{Pack, Packing, Unpack, Unpacked};
use crate::{Datum, Decode, Encode, Field, FieldReader, FieldType, FieldWriter, Request, Timing};

/// The least integer stands for NULL, and 255 for that of a truth value.
pub(crate) fn pack<const BIG: bool, F: Field>(field: F, record: &mut Vec<u8>) {
    let length = F::TYPE.bytes();
    let word = match (F::TYPE, field.datum()) {
        (FieldType::Text(_), _) => {
            return record
                .extend(field.text().unwrap_or("").bytes().chain(std::iter::repeat(0)).take(length));
        }
        (FieldType::F32, _) => (field.to_sample() as f32).to_bits().into(),
        (FieldType::F64, _) => field.to_sample().to_bits(),
        (_, Datum::Integer(value)) => value as u64,
        (_, Datum::Bool(value)) => value.into(),
        (FieldType::Integer(bits), _) => 1 << (bits - 1),
        (FieldType::Bool, _) => 255,
    };
    let (big, little) = (word.to_be_bytes(), word.to_le_bytes());
    record.extend_from_slice(if BIG { &big[8 - length..] } else { &little[..length] });
}

#[inline]
fn unpack<const BIG: bool>(kind: FieldType, bytes: &[u8]) -> Option<Datum<'_>> {
    let push = |word: u64, &byte: &u8| word << 8 | u64::from(byte);
    let word = || if BIG { bytes.iter().fold(0, push) } else { bytes.iter().rfold(0, push) };
    Some(match kind {
        // As in C, what follows the first zero does not count.
        FieldType::Text(_) => Datum::Text(str::from_utf8(bytes.split(|&byte| byte == 0).next()?).ok()?),
        FieldType::F32 => Datum::Float(f32::from_bits(word() as u32).into()),
        FieldType::F64 => Datum::Float(f64::from_bits(word())),
        // The least of 16 bits is read as a number, since converters give it.
        FieldType::Integer(bits @ 32..) if word() == 1 << (bits - 1) => Datum::Null,
        FieldType::Integer(bits) => Datum::Integer((word() as i64) << (64 - bits) >> (64 - bits)),
        FieldType::Bool if word() == 255 => Datum::Null,
        FieldType::Bool => Datum::Bool([false, true].get(word() as usize).copied()?),
    })
}

pub struct Binary<const BIG: bool> {
    request: Request,
    /// The bytes of a record.
    length: usize,
}

pub type LittleEndian = Binary<false>;
pub type BigEndian = Binary<true>;

struct Record<'a, const BIG: bool> {
    rest: &'a [u8],
    /// What the latest field was not.
    wanted: Option<String>,
}

impl<const BIG: bool> FieldReader for Record<'_, BIG> {
    fn read<F: Field>(&mut self, field: &mut F) {
        match self.rest.split_off(..F::TYPE.bytes()).and_then(|bytes| unpack::<BIG>(F::TYPE, bytes)) {
            Some(datum) => *field = F::of(datum),
            None => self.wanted = Some(F::TYPE.expected()),
        }
    }

    fn skip<F: Field>(&mut self) {
        self.rest = self.rest.get(F::TYPE.bytes()..).unwrap_or_default();
    }
}

impl<const BIG: bool> Binary<BIG> {
    fn row<T: Decode>(&self, record: &[u8]) -> Unpacked<T> {
        let (mut record, mut row, mut time) = (Record::<BIG> { rest: record, wanted: None }, T::NULL, None);
        if let Timing::Column(_, unit) = self.request.timing {
            let mut count: Option<i64> = None;
            record.read(&mut count);
            let nanos = count.and_then(|count| count.checked_mul(unit.nanos()?));
            time = Some(Time(nanos.ok_or("the time is too large for its `unit`; check `byte_order`")?));
        }
        for (index, column) in self.request.columns.iter().enumerate() {
            row.decode(index, &mut record);
            if record.wanted.take_if(|_| !column.is_read).is_some() {
                self.request.log.count_unreadable(1);
            } else if let Some(wanted) = record.wanted {
                return Err(format!("the column `{}` is not {wanted}", column.name));
            }
        }
        Ok((time, row))
    }
}

impl<const BIG: bool> Unpack for Binary<BIG> {
    fn new(request: Request, _measurement: Option<&'static str>) -> Self {
        let time = if let Timing::Column(..) = request.timing { 8 } else { 0 };
        let length = time + request.columns.iter().map(|column| column.kind.bytes()).sum::<usize>();
        Self { request, length }
    }

    fn unpack<T: Decode>(&mut self, message: &[u8], each: &mut impl FnMut(Unpacked<T>)) {
        let (bytes, length) = (message.len(), self.length);
        if bytes == 0 || bytes % length != 0 {
            let why = format!("it has {bytes} bytes, but a record of the plan's columns has {length}");
            return each(Err(why));
        }
        message.chunks(length).for_each(|record| each(self.row(record)));
    }
}

struct Fields<'a, const BIG: bool>(&'a mut Vec<u8>);

impl<const BIG: bool> FieldWriter for Fields<'_, BIG> {
    fn write<F: Field>(&mut self, field: F) {
        pack::<BIG, F>(field, self.0);
    }
}

impl<const BIG: bool> Pack for Binary<BIG> {
    fn pack<T: Encode>(_packing: &mut Packing, tuple: &Tuple<T>, message: &mut Vec<u8>) {
        pack::<BIG, _>(Some(tuple.time.0), message);
        tuple.row.encode(&mut Fields::<BIG>(message));
    }
}
