//! Against the examples of the specifications. The system test has other implementations at the far end.

use super::*;
use crate::Datum;
use crate::testing::seeds;

fn sealed(bytes: &[u8]) -> Vec<u8> {
    [bytes, &checksum(bytes).to_le_bytes()].concat()
}

#[test]
fn requests_are_those_of_the_specification() {
    let write = |table: Table, place, is_single, data: &[u8]| {
        let mut request = Vec::new();
        table.write(place, is_single, data, &mut request);
        (Subject(&request).to_string(), request)
    };
    assert_eq!(write(Table::Coil, (172, 1), true, &[1]), ("coil 172".into(), vec![5, 0, 0xac, 0xff, 0]));
    assert_eq!(write(Table::Holding, (1, 1), true, &[0, 3]).1, [6, 0, 1, 0, 3]);
    assert_eq!(write(Table::Coil, (19, 10), false, &[0xcd, 1]).1, [15, 0, 0x13, 0, 10, 2, 0xcd, 1]);
    let registers = ("holding 1 to 2".into(), vec![16, 0, 1, 0, 2, 4, 0, 10, 1, 2]);
    assert_eq!(write(Table::Holding, (1, 2), false, &[0, 10, 1, 2]), registers);
    let exchange = Exchange { unit: 0x11, transaction: None, request: &Table::Holding.read(107, 3) };
    assert_eq!(exchange.frame(&mut [0; LONGEST]), [0x11, 3, 0, 0x6b, 0, 3, 0x76, 0x87]);
    let on_tcp = Exchange { transaction: Some(0x1501), ..exchange };
    assert_eq!(on_tcp.frame(&mut [0; LONGEST]), [0x15, 1, 0, 0, 0, 6, 0x11, 3, 0, 0x6b, 0, 3]);
}

/// Feeds `bytes` in pieces, as a client does. Returns the answer, spelled.
fn answer(exchange: Exchange, mut bytes: &[u8], rng: &mut fastrand::Rng) -> Option<String> {
    let mut received = Vec::new();
    while !bytes.is_empty() {
        received.extend(bytes.split_off(..rng.usize(1..=bytes.len())).unwrap());
        match exchange.find(&received) {
            Err(why) => return Some(format!("{why:?}")),
            Ok((_, Some(answer))) => return Some(format!("{answer:?}")),
            Ok((used, None)) => _ = received.drain(..used),
        }
    }
    None
}

#[test]
fn only_the_answer_to_the_request_is_taken() {
    let line = Exchange { unit: 7, transaction: None, request: &Table::Holding.read(0, 3) };
    let tcp = Exchange { transaction: Some(9), ..line };
    let write = Exchange { request: &[6, 0, 1, 0, 3], ..tcp };
    let good = sealed(&[7, 3, 6, 1, 2, 3, 4, 5, 6]);
    let (data, refusal) = (Some("Data([1, 2, 3, 4, 5, 6])"), sealed(&[7, 0x83, 2]));
    let disguised = format!("Data({:?})", [&refusal[..], &[0]].concat());
    let cases: [(Exchange, Vec<u8>, Option<&str>); 11] = [
        (line, [&[0, 7, 7, 0xff], line.frame(&mut [0; LONGEST]), &good].concat(), data),
        (line, [sealed(&[8, 3, 6, 9, 9, 9, 9, 9, 9]), sealed(&[7, 3, 2, 9, 9]), good.clone()].concat(), data),
        (line, refusal.clone(), Some("Exception(2)")),
        (line, sealed(&[&[7, 3, 6], &refusal[..], &[0]].concat()), Some(&disguised)),
        (line, good[..10].to_vec(), None),
        (tcp, vec![0, 8, 0, 0, 0, 3, 7, 0x83, 2, 0, 9, 0, 0, 0, 9, 7, 3, 6, 1, 2, 3, 4, 5, 6], data),
        (tcp, vec![0, 9, 0, 0, 0, 5, 7, 3, 2, 1, 2], Some("Garbled")),
        (tcp, vec![0, 9, 0, 0, 0, 9, 7, 4, 6, 1, 2, 3, 4, 5, 6], Some("Garbled")),
        (tcp, b"HTTP/1.1 400 Bad Request".to_vec(), Some("NotModbus")),
        (write, vec![0, 9, 0, 0, 0, 6, 7, 6, 0, 1, 0, 3], Some("Data([])")),
        (write, vec![0, 9, 0, 0, 0, 6, 7, 6, 0, 2, 0, 3], Some("Garbled")),
    ];
    for seed in seeds(200) {
        let rng = &mut fastrand::Rng::with_seed(seed);
        for (exchange, bytes, wanted) in &cases {
            assert_eq!(answer(*exchange, bytes, rng).as_deref(), *wanted, "{bytes:?}, seed {seed}");
        }
        let mut damaged = good.clone();
        damaged[rng.usize(..good.len())] ^= rng.u8(1..);
        assert_eq!(answer(line, &damaged, rng), None, "{damaged:?}");
        let noise: Vec<u8> = (0..300).map(|_| rng.u8(..10)).collect();
        assert!(answer(tcp, &noise, rng).is_none_or(|answer| !answer.starts_with("Data")), "{noise:?}");
    }
}

#[test]
fn values_lie_in_registers_as_their_order_says() {
    let pi: [&[u8]; 4] = [
        &[0x40, 0x49, 0x0f, 0xdb],
        &[0x0f, 0xdb, 0x40, 0x49],
        &[0x49, 0x40, 0xdb, 0x0f],
        &[0xdb, 0x0f, 0x49, 0x40],
    ];
    let long: [&[u8]; 4] = [
        &[0, 1, 2, 3, 4, 5, 6, 7],
        &[6, 7, 4, 5, 2, 3, 0, 1],
        &[1, 0, 3, 2, 5, 4, 7, 6],
        &[7, 6, 5, 4, 3, 2, 1, 0],
    ];
    let short: [&[u8]; 4] = [&[0xff, 0xf6], &[0xff, 0xf6], &[0xf6, 0xff], &[0xf6, 0xff]];
    let cases = [
        (Raw::F32, Datum::Float(std::f32::consts::PI.into()), pi),
        (Raw::U32, Datum::Integer(0x4049_0fdb), pi),
        (Raw::I64, Datum::Integer(0x01_0203_0405_0607), long),
        (Raw::F64, Datum::Float(f64::from_bits(0x01_0203_0405_0607)), long),
        (Raw::I16, Datum::Integer(-10), short),
        (Raw::U16, Datum::Integer(65_526), short),
    ];
    for (raw, datum, spellings) in cases {
        for ((_, order), bytes) in Order::NAMES.into_iter().zip(spellings) {
            assert_eq!(raw.decode(order, &mut bytes.to_vec()), datum, "{raw:?} {order:?}");
            let value = match datum {
                Datum::Integer(whole) => whole as f64 - 0.4,
                other => <f64 as crate::Field>::of(other),
            };
            let mut written = vec![0; bytes.len()];
            raw.encode(order, value, &mut written);
            assert_eq!(written, bytes, "{raw:?} {order:?}");
        }
    }
    assert_eq!(Raw::Bit(9).decode(Order::Abcd, &mut [2, 0]), Datum::Integer(1));
    assert_eq!(Raw::U64.decode(Order::Abcd, &mut [0xff; 8]), Datum::Float(u64::MAX as f64));
    assert_eq!(Raw::Text(5).decode(Order::Dcba, &mut b"ba c\0\0".to_owned()), Datum::Text("abc"));
}
