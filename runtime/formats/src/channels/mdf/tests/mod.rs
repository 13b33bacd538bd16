//! What asammdf cannot write, and damaged files. The system test `formats` holds the rest to asammdf.

pub mod writer;

use fastrand::Rng;

use super::Mdf;
use super::formula::Formula;
use crate::channels::listing::{file, listing, mangled};
use crate::channels::{ChannelFile, Clock};
use crate::testing::seeds;
use writer::{Cg, Cn, Writer, cn, counted, master};

const SECOND: u64 = 1_000_000_000;

#[test]
fn a_bit_field_is_found_anywhere_in_either_byte_order() {
    for seed in seeds(300) {
        let mut rng = Rng::with_seed(seed);
        let (data_type, bit, byte) = (rng.u8(..4), rng.u8(..8), rng.u32(..3));
        let bits = rng.u32(1..80).min(64);
        let (record, size) =
            (Vec::from_iter((0..12).map(|_| rng.u8(..))), (u32::from(bit) + bits).div_ceil(8));
        let at = |place: u32| {
            let index = if data_type % 2 == 0 { place / 8 } else { size - 1 - place / 8 };
            i128::from(record[(byte + index) as usize] >> (place % 8) & 1)
        };
        let sign = |place| if data_type >= 2 && place == bits - 1 { -1 } else { 1 };
        let value: i128 = (0..bits).map(|place| sign(place) * (at(place + u32::from(bit)) << place)).sum();
        let mut writer = Writer::new();
        writer.sorted(&[Cn { bit, ..cn("x", data_type, byte, bits) }], 12, &record);
        assert_eq!(listing::<Mdf>(&writer.0)[1..], [value.to_string()], "seed {seed}");
    }
}

fn with_conversions() -> Vec<u8> {
    let mut writer = Writer::new();
    let [low, high, fault, one, formula, power] =
        ["low", "high", "fault", "1", "-X1**2 + 1e+1", "X^2"].map(|text| writer.text(text));
    let half = writer.conversion(1, &[0.0, 0.5], &[]);
    let unit = writer.block(b"MD", &[], b"<CCunit xmlns='x'>\n<TX>&#176;C &amp; K</TX></CCunit>\0");
    writer.link(half, 1, unit);
    let conversions = [
        ("steps", writer.conversion(6, &[0.0, 2.0, 10.0, 4.0, 9.0, 20.0, -1.0], &[])),
        ("near", writer.conversion(5, &[1.0, 10.0, 3.0, 30.0], &[])),
        ("band", writer.conversion(8, &[0.0, 2.0, 3.0, 3.0], &[low, high, 0])),
        ("heat", writer.conversion(7, &[255.0], &[fault, half])),
        ("curve", writer.conversion(3, &[], &[formula])),
        ("odd", writer.conversion(3, &[], &[power])),
    ];
    let mut channels =
        Vec::from(conversions.map(|(name, conversion)| Cn { conversion, ..cn(name, 0, 0, 8) }));
    writer.sorted(&channels, 1, &[2, 3, 255]);
    channels = vec![
        Cn { conversion: writer.conversion(9, &[7.0, -1.0], &[one]), ..cn("code", 6, 0, 8) },
        Cn { conversion: writer.conversion(10, &[], &[one, low, 0]), ..cn("word", 6, 0, 8) },
        Cn { conversion: conversions[0].1, ..cn("float", 5, 1, 16) },
    ];
    writer.sorted(&channels, 3, b"1\x40\x00\xe9\x3c\x00");
    writer.0
}

#[test]
fn conversions_give_numbers_or_texts_and_hide_nothing() {
    let expected = [
        ": code=f64 word=text(0) word.raw=text(0) float=f64",
        "7.0 low 1 -1.0",
        "-1.0 é é 10.0",
        ": steps=f64 near=f64 band=text(4) band.raw=i16 heat=f64[°C & K] heat.text=text(5) heat.raw=i16 curve=f64 odd.raw=i16",
        "odd has the formula `X^2`, which is not read; take `odd.raw`",
        "10.0 10.0 low 2 1.0 - 2 6.0 2",
        "-1.0 30.0 high 3 1.5 - 3 1.0 3",
        "-1.0 30.0 - 255 - fault 255 -65015.0 255",
    ];
    assert_eq!(listing::<Mdf>(&with_conversions()), expected);
}

#[test]
fn a_formula_binds_as_in_c() {
    let cases = [
        ("10 - X - 1", 6.0),
        ("12 / x * 2", 8.0),
        ("2 ** X ** 2", 512.0),
        ("2*-X", -6.0),
        ("pow(X, 2) + sqrt(X + 1)", 11.0),
        ("X << 1 + 1 & 0x0E | 1", 13.0),
        ("(X-1.5e-1*20)", 0.0),
    ];
    for (text, value) in cases {
        assert_eq!(Formula::parse(text).map(|formula| formula.at(3.0)), Some(value), "{text}");
    }
    for text in ["", "X +", "Y", "f(X)", "(X", "X && 1", "X 2", &"(".repeat(2000), &"X**".repeat(600)] {
        assert!(Formula::parse(text).is_none(), "{text}");
    }
}

/// Two groups and the texts of the first share a data group, whose records straddle blocks of each kind.
fn unsorted(rng: &mut Rng) -> (Vec<u8>, Vec<String>) {
    let (mut writer, mut records, mut offset) = (Writer::new(), Vec::new(), 0u64);
    let (mut first, mut second) = (vec![": word=text(0)".to_owned()], vec![": x=i32".to_owned()]);
    for time in 0..rng.u8(1..60) {
        let (word, x, is_valid) = ("ab".repeat(rng.usize(..5)), rng.u16(..), rng.bool());
        let pair = [
            [&[1, 0, time], &offset.to_le_bytes()[..]].concat(),
            [&[3, 0], &counted(word.as_bytes())[..]].concat(),
        ];
        records.extend(if rng.bool() { pair.concat() } else { [&pair[1][..], &pair[0]].concat() });
        offset += 4 + word.len() as u64;
        first.push(format!("{} {word}", u64::from(time) * SECOND));
        if rng.bool() {
            records
                .extend([&[2, 1, time], &x.to_be_bytes()[..], &[0xff, !(u8::from(is_valid) << 2)]].concat());
            second.push(format!(
                "{} {}",
                u64::from(time) * SECOND,
                if is_valid { x.to_string() } else { "-".into() }
            ));
        }
    }
    let blocks = records.chunks(rng.usize(5..200)).map(|bytes| match rng.u8(1..6) {
        1 => writer.block(b"DT", &[], bytes),
        method => writer.zipped(method, rng.usize(1..9), bytes),
    });
    let list = Vec::from_iter(blocks).chunks(3).rev().fold(0, |next, blocks| writer.list(next, blocks));
    let (data, store) =
        (writer.block(b"HL", &[list], &[0; 8]), writer.group(Cg { id: 3, flags: 1, ..Cg::default() }));
    let channels = writer.channels(&[master(), Cn { invalidation: Some(10), ..cn("x", 1, 1, 16) }]);
    let count = second.len() as u64 - 1;
    let next = writer.group(Cg { next: store, channels, id: 258, count, size: 3, invalidation: 2, flags: 0 });
    let channels = writer.channels(&[master(), Cn { role: 1, data: store, ..cn("word", 7, 1, 64) }]);
    let groups =
        writer.group(Cg { next, channels, id: 1, count: first.len() as u64 - 1, size: 9, ..Cg::default() });
    writer.data_group(groups, 2, data);
    (writer.0, [first, second].concat())
}

#[test]
fn unsorted_records_are_told_apart_across_blocks() {
    for seed in seeds(40) {
        let (bytes, expected) = unsorted(&mut Rng::with_seed(seed));
        assert_eq!(listing::<Mdf>(&bytes), expected, "seed {seed}");
    }
}

#[test]
fn texts_are_found_in_any_order() {
    let mut writer = Writer::new();
    let values = [counted(b"\0a\0b"), counted(b"\xd8\x3d\xde\x00"), counted(b"")].concat();
    let blocks = [writer.block(b"SD", &[], &values[..6]), writer.zipped(2, 1, &values[6..])];
    let data = writer.list(0, &blocks);
    writer.sorted(
        &[Cn { role: 1, data, ..cn("word", 9, 0, 64) }],
        8,
        &[16u64, 8, 0, 8].map(u64::to_le_bytes).concat(),
    );
    let data = writer.channels(&[cn("length", 0, 0, 8)]);
    writer.sorted(&[Cn { role: 5, data, ..cn("part", 7, 1, 24) }], 4, b"\x02abc\x09def");
    assert_eq!(
        listing::<Mdf>(&writer.0),
        [": part=text(0)", "ab", "def", ": word=text(0)", "", "😀", "ab", "😀"]
    );
}

fn with_members() -> Vec<u8> {
    let mut writer = Writer::new();
    let mut array = |flags: u64, members| {
        writer.block(b"CA", &[members], &[2 << 16 | flags << 32, 1, 2, 2].map(u64::to_le_bytes).concat())
    };
    let (by_rows, by_columns) = (array(0, 0), array(0x40, 0));
    let members = writer.channels(&[cn("s.a", 0, 0, 8), cn("b", 0, 1, 8), cn("far", 0, 4, 8)]);
    let channels = [
        Cn { members: by_rows, ..cn("r", 0, 0, 8) },
        Cn { members: by_columns, ..cn("c", 0, 0, 8) },
        Cn { members, ..cn("s", 10, 0, 16) },
        cn("blob", 10, 0, 32),
    ];
    writer.sorted(&channels, 4, &[1, 2, 3, 4]);
    writer.0
}

#[test]
fn arrays_and_structures_are_their_members() {
    let expected = [
        ": r[0][0]=i16 r[0][1]=i16 r[1][0]=i16 r[1][1]=i16 c[0][0]=i16 c[0][1]=i16 c[1][0]=i16 c[1][1]=i16 s.a=i16 s.b=i16",
        "s.far lies outside its record; the file is damaged",
        "blob holds bytes, and neither numbers nor text",
        "1 2 3 4 1 3 2 4 1 2",
    ];
    assert_eq!(listing::<Mdf>(&with_members()), expected);
}

#[test]
fn a_master_gives_exact_times() {
    let mut writer = Writer::new();
    let (even, ticks) = (writer.conversion(1, &[2.0, 0.25], &[]), writer.conversion(1, &[0.0, 1e-9], &[]));
    writer.sorted(
        &[Cn { role: 2, conversion: ticks, ..cn("t", 0, 0, 64) }],
        8,
        &1_700_000_000_123_456_789u64.to_le_bytes(),
    );
    writer.sorted(
        &[Cn { role: 3, conversion: even, ..cn("t", 0, 0, 0) }, Cn { role: 6, ..cn("n", 0, 0, 0) }],
        1,
        &[0; 2],
    );
    assert_eq!(listing::<Mdf>(&writer.0), [": n=i64", "0", "1", ":", "1700000000123456789"]);
    let group = Mdf::open(file(&writer.0)).unwrap().groups()[0].clone();
    assert_eq!(
        (group.clock, group.start),
        (Clock::Even { offset: 2.0, increment: 0.25 }, Some(SECOND as i64))
    );
}

#[test]
fn an_unfinalised_file_is_read_as_far_as_it_goes() {
    let unfinalised = "it was not finalised, so it is read as far as it goes";
    let mut writer = Writer::new();
    writer.leave_undone(0x15);
    let channels = writer.channels(&[cn("x", 0, 0, 16)]);
    let (group, list) = (writer.group(Cg { channels, size: 2, ..Cg::default() }), writer.list(0, &[0; 3]));
    writer.data_group(group, 0, list);
    let listed = writer.block(b"DT", &[], &[1, 0, 2]);
    writer.link(list, 1, listed);
    writer.block(b"DT", &[], &[]);
    writer.0.extend([0, 3, 0, 4, 0, 5, 0, 6]);
    let rows = [": x=i32", "1", "2", "3", "4", "5", unfinalised, "it was cut short after 5 whole records"];
    assert_eq!(listing::<Mdf>(&writer.0), rows);

    // The offsets of its texts are not written yet, and an attachment follows the records.
    let mut writer = Writer::new();
    writer.leave_undone(0x45);
    let next = writer.group(Cg { id: 2, flags: 1, ..Cg::default() });
    let channels = writer.channels(&[Cn { role: 1, data: next, ..cn("word", 7, 0, 64) }]);
    let group = writer.group(Cg { next, channels, id: 1, size: 8, ..Cg::default() });
    let data = writer.block(b"DT", &[], &[]);
    writer.0.extend(
        ["up", "do"]
            .iter()
            .flat_map(|word| [&[1, 0, 0, 0, 0, 0, 0, 0, 0, 2], &counted(word.as_bytes())[..]].concat()),
    );
    let attachment = writer.block(b"AT", &[], &[1; 40]);
    writer.link(64, 3, attachment);
    writer.data_group(group, 1, data);
    assert_eq!(listing::<Mdf>(&writer.0), [": word=text(0)", "up", "do", unfinalised]);
}

#[test]
fn what_is_not_read_says_why() {
    let last = |change: &dyn Fn(&mut Writer, u64)| {
        let mut writer = Writer::new();
        let group = writer.sorted(&[cn("x", 0, 0, 8)], 1, &[1, 2]);
        change(&mut writer, group);
        listing::<Mdf>(&writer.0).join("\n")
    };
    let with_data = |data: fn(&mut Writer) -> u64| {
        last(&|writer, group| {
            let data = data(writer);
            writer.link(group, 2, data);
        })
    };
    let cases = [
        (
            last(&|writer, _| writer.0[8..12].copy_from_slice(b"3.30")),
            "it is MDF 3.30, and only MDF 4 is read",
        ),
        (last(&|writer, _| writer.0.truncate(200)), "it was cut short"),
        (last(&|writer, group| writer.link(group, 0, group)), "follows itself"),
        (
            with_data(|writer| writer.block(b"DT", &[], &[1])),
            "1\nit was cut short: a group has 1 whole record of 2",
        ),
        (
            with_data(|writer| writer.block(b"DT", &[], &[1, 2, 3])),
            "2\na group states 2 records, and what it holds",
        ),
        (with_data(|writer| writer.block(b"LD", &[], &[])), "x is stored in columns"),
        (with_data(|writer| writer.zipped(6, 1, &[1, 2])), "compressed by the method 6"),
        (with_data(|writer| writer.zipped(0, 1, &[1, 2])), "cannot be unpacked"),
        (
            with_data(|writer| writer.list(writer.0.len().next_multiple_of(8) as u64, &[])),
            "is no further list",
        ),
    ];
    for (found, expected) in cases {
        assert!(found.contains(expected), "{found}");
    }
}

#[test]
fn damage_causes_no_panic() {
    let sound = [with_conversions(), with_members(), unsorted(&mut Rng::with_seed(3)).0];
    let is_refused = |seed: &u64| {
        let mut rng = Rng::with_seed(*seed);
        let mut bytes = mangled(&sound[rng.usize(..3)], &mut rng);
        if rng.bool() {
            bytes[..8].copy_from_slice(b"UnFinMF ");
            bytes[60] = rng.u8(..);
        }
        listing::<Mdf>(&bytes).last().is_some_and(|last| last.starts_with("error: "))
    };
    let refused = seeds(1500).filter(is_refused).count();
    assert!((1..seeds(1500).count()).contains(&refused));
}
