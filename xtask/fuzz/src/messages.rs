//! What peers send.

use qsc_formats::binary::{BigEndian, LittleEndian};
use qsc_formats::influx::LineProtocol;
use qsc_formats::message::{Unpack, Unpacked};
use qsc_formats::modbus::{Answer, Exchange, Order, Raw, Table};
use qsc_formats::testing::{Mixed, NAMES};
use qsc_formats::text::{CsvMessages, JsonMessages};
use qsc_formats::{Dialect, Place, TimeUnit, Timing};

use crate::requests;

fn unpack<F: Unpack>(message: &[u8]) {
    let stamped = |unit| Timing::Column(Place::Header("t"), unit);
    for timing in [Timing::Counted, stamped(TimeUnit::Seconds), stamped(TimeUnit::Nanos)] {
        let request = requests::of(&NAMES.map(Place::Header), timing, Dialect::DETECTED);
        F::new(request, Some("rig")).unpack(message, &mut |_: Unpacked<Mixed>| {});
    }
}

pub fn rows(message: &[u8]) {
    unpack::<CsvMessages>(message);
    unpack::<JsonMessages>(message);
    unpack::<LineProtocol>(message);
    unpack::<LittleEndian>(message);
    unpack::<BigEndian>(message);
}

/// The first bytes are the request that the others answer.
pub fn modbus(input: &[u8]) {
    let Some((&[table, count], bytes)) = input.split_first_chunk() else { return };
    let table = Table::NAMES[usize::from(table & 3)].1;
    let count = u16::from(count).clamp(1, table.most_read());
    for transaction in [None, Some(1)] {
        let exchange = Exchange { unit: 1, transaction, request: &table.read(0, count) };
        let Ok((used, answer)) = exchange.find(bytes) else { continue };
        assert!(used <= bytes.len());
        let Some(Answer::Data(data)) = answer else { continue };
        assert_eq!(data.len(), table.bytes(count));
        for raw in Raw::NAMES.map(|(_, raw)| raw).into_iter().chain([Raw::Text(5)]) {
            let Some(registers) = data.get(..2 * usize::from(raw.registers())) else { continue };
            for (_, order) in Order::NAMES {
                raw.decode(order, &mut registers.to_vec());
            }
        }
    }
}
