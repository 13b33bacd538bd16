//! Filters, the admission of a bus, and mistakes. The system test `can` holds decoding and encoding to cantools.

use qsc_formats::can::Frame;

use super::bus::Shape;
use super::dbc::tests::damaged;
use super::*;
use crate::{Compilation, Invalid, Options, Text, compile};

const VEHICLE: &str = include_str!("tests.dbc");

/// A plan with a source `a` of `Engine`, unless `source` names another message, and with these further tables.
fn compiled_with(dbc: &str, source: &str, rest: &str) -> std::result::Result<Compilation, Invalid> {
    let message = if source.contains("message") { "" } else { "message = 'Engine'" };
    let plan = format!(
        "[source.a]\nkind = 'can'\ninterface = 'can0'\ndbc = 'v.dbc'\nclass = 'step'\n{message}\n{source}\n\
         [sink.out]\nfrom = 'a'\nkind = 'discard'\n{rest}"
    );
    compile(Text::new("plan.toml", &plan).with_file("v.dbc", dbc), None, Options::default())
}

fn said(source: &str, rest: &str) -> String {
    compiled_with(VEHICLE, source, rest)
        .map_or_else(|invalid| invalid.to_string(), |compiled| compiled.messages())
}

fn sink(name: &str, message: &str, keys: &str) -> String {
    format!(
        "[sink.{name}]\nfrom = 'a'\nkind = 'can'\ninterface = 'can0'\ndbc = 'v.dbc'\nmessage = '{message}'\n{keys}\n"
    )
}

fn file(source: &str, rest: &str, path: &str) -> String {
    let compiled = compiled_with(VEHICLE, source, rest).unwrap();
    let files = compiled.files().unwrap_or_else(|| panic!("{}", compiled.messages()));
    files.into_iter().find(|file| file.path == path).unwrap().text.split_whitespace().collect()
}

#[test]
fn a_source_has_the_signals_the_units_and_the_rate_of_its_message() {
    let compiled = compiled_with(VEHICLE, "", "").unwrap();
    let node = &compiled.analysis.query.nodes[0];
    let columns =
        node.schema.0.iter().map(|column| format!("{} {} {:?}", column.name, column.ty, column.unit));
    let wanted = [
        "Speed f64 Some(\"rpm\")",
        "Page i64 None",
        "Oil i64 Some(\"C\")",
        "Boost f64 Some(\"bar\")",
        "time_ i64 None",
    ];
    assert_eq!((columns.collect::<Vec<_>>(), node.rate.hertz()), (wanted.map(String::from).into(), 100.0));
}

#[test]
fn a_parameter_group_comes_from_anyone_unless_the_dbc_tells_its_senders_apart() {
    let database = dbc::parse(VEHICLE).unwrap();
    let admits = |name: &str, addressing, id: u32| {
        let message = database.messages.iter().find(|message| message.name == name).unwrap();
        filter(&database, message, addressing).admits(id | Frame::EXTENDED)
    };
    let (any, exact) = (Addressing::default(), Addressing { is_j1939: Some(false), source_address: None });
    let third = Addressing { is_j1939: Some(true), source_address: Some(3) };
    for (name, addressing, ids, others) in [
        ("EEC1", any, [0x0CF0_0400, 0x18F0_0403], [0x0CF0_0500, 0x0DF0_0400]),
        ("EEC1", third, [0x0CF0_0403, 0x18F0_0403], [0x0CF0_0400, 0x0CF0_04FE]),
        ("EEC1", exact, [0x0CF0_04FE; 2], [0x0CF0_0400, 0x18F0_04FE]),
        ("Left", any, [0x18EF_1021, 0x0CEF_FF21], [0x18EF_1022, 0x18EE_1021]),
    ] {
        assert!(
            ids.iter()
                .all(|&id| admits(name, addressing, id) && !admits(name, addressing, id | Frame::REMOTE))
        );
        assert!(!others.iter().any(|&id| admits(name, addressing, id)), "{name}");
    }
}

#[test]
fn a_classic_frame_has_the_published_lengths() {
    for bytes in 0..=8 {
        let bits = |is_extended, is_stuffed| {
            Shape { bytes, is_extended, is_fd: false, switches_bitrate: true }.bits(is_stuffed)
        };
        assert_eq!([bits(false, true), bits(true, true)], [[55 + 10 * bytes, 0], [80 + 10 * bytes, 0]]);
        assert_eq!([bits(false, false), bits(true, false)], [[47 + 8 * bytes, 0], [67 + 8 * bytes, 0]]);
    }
}

#[test]
fn a_plan_is_admitted_as_far_as_its_bus_carries_it() {
    // A frame of `Engine` is 111 bits at least, and one of `Fan` 75 at most: 1344 of each fill 250,000.
    let fan =
        |keys: &str| sink("fan", "Fan", &format!("columns.Oil = {{ signal = 'Duty', safe = 0 }}\n{keys}"));
    assert_eq!(said("rate = '1344 Hz'", &fan("")), "");
    let rejection = said("rate = '1345 Hz'", &fan(""));
    assert!(
        rejection.contains("100 % of 250000 bit/s") && rejection.contains("`fan` takes 40.3 %"),
        "{rejection}"
    );
    assert_eq!(said("rate = '1345 Hz'", &fan("bitrate = 500_000")), "");
    assert!(said("rate = '2300 Hz'", "").contains("keep `a` below"));
    assert!(said("bitrate = 125_000", &fan("bitrate = 500_000")).contains("`a` gives this bus 125000 bit/s"));
    let unknown = |rate: &str| {
        compiled_with(&VEHICLE.replace("Baudrate", "Other"), rate, &fan("constant_delay = false")).unwrap()
    };
    assert!(unknown("rate = '700 Hz'").messages().contains("nothing says how fast can0 is"));
    assert!(unknown("rate = '600 Hz'").messages().is_empty() && !unknown("rate = '5400 Hz'").is_admitted());
}

#[test]
fn a_sink_fills_in_what_its_columns_leave_open_and_keeps_to_its_limits() {
    let code = file(
        "",
        &sink("s", "Engine", "columns.Boost = { safe = 0, limits = [0.0004, 1.0006] }"),
        "src/connectors.rs",
    );
    // The start value of `Speed`, and the page of `Boost`.
    assert!(
        code.contains("blank:&[0x20,0x3,0x1,0x0,0x0,0x0,0x0,0x0]") && code.contains("limits:[0.001,1.0]"),
        "{code}"
    );
    let keys = "source_address = 0x80\ncolumns.Speed = { signal = 'EngineSpeed', safe = 8191.875 }";
    let code = file("", &sink("s", "EEC1", keys), "src/connectors.rs");
    assert!(
        code.contains("id:0xcf00480|") && code.contains("blank:&[0xff,0xff,0xff,0x0,0x0,0xff,0xff,0xff]"),
        "{code}"
    );
    assert!(code.contains("limits:[0.0,8031.875]"), "{code}");
}

#[test]
fn the_unit_allows_can_sockets() {
    let unit = crate::emit::unit("plan", &compiled_with(VEHICLE, "", "").unwrap().analysis);
    assert!(unit.contains(" AF_INET6 AF_CAN\n") && unit.contains("Wants=modprobe@can_raw.service"), "{unit}");
}

#[test]
fn each_mistake_is_named_with_a_fix() {
    let engine = |columns: &str| sink("s", "Engine", columns);
    let fan = |name| sink(name, "Fan", "columns.Oil = { signal = 'Duty', safe = 0 }");
    for (source, rest, wanted) in [
        ("message = 'Engin'", String::new(), "did you mean `Engine`?"),
        ("message = 'EEC1'", String::new(), "the DBC has no cycle time"),
        ("message = 'DM1'", String::new(), "no single frame of its bus carries"),
        ("message = 'Broken'", String::new(), "v.dbc:"),
        ("columns = ['Sped']", String::new(), "did you mean `Speed`?"),
        ("columns = ['Oil', 'Oil']", String::new(), "is there twice"),
        ("columns = []", String::new(), "without a signal"),
        ("columns.Speed = 'i32'", String::new(), "a whole number that fits i32"),
        ("columns.Oil = 'bool'", String::new(), "is no `bool`"),
        ("columns.Oil.labels = true", String::new(), "no words"),
        ("columns.Page = 'text(2)'", String::new(), "need 5 bytes"),
        ("j1939 = true", String::new(), "a standard identifier"),
        ("path = 'a.log'", String::new(), "`interface` does not apply"),
        ("", engine("columns.Page.safe = 0"), "is a multiplexor"),
        ("", engine("columns = { Oil.safe = 0, Boost.safe = 0 }"), "no frame has `Boost` together"),
        (
            "",
            engine("columns = { Oil.safe = 0, Speed = { signal = 'Oil', safe = 0 } }"),
            "has bits that `Oil`",
        ),
        ("", engine("columns.Oil.safe = 216"), "gives -40 to 215"),
        ("", engine("columns.Oil = { safe = 0, limits = [0.2, 0.8] }"), "no value of `Oil`"),
        ("", sink("s", "EEC1", "columns.Speed = { signal = 'EngineSpeed', safe = 0 }"), "no sender"),
        ("", fan("s") + &fan("t"), "`s` sends this message on can0 already"),
    ] {
        let said = said(source, &rest);
        assert!(said.contains(wanted) && said.contains("= help: "), "{source}{rest}: {said}");
    }
    assert_eq!(
        said(
            "message = 0x100",
            &(engine("columns.Oil.safe = 0") + &sink("t", "Engine", "columns.Boost.safe = 0"))
        ),
        ""
    );
}

#[test]
fn no_damaged_dbc_keeps_an_admitted_plan_from_its_code() {
    let fan = sink("s", "Engine", "columns = { Speed.safe = 0, Boost.safe = 0 }");
    let compiled = crate::seeds(60)
        .map(|seed| compiled_with(&damaged(VEHICLE, seed), "null_outside_range = true", &fan));
    assert!(compiled.filter_map(|compiled| compiled.ok()?.files()).count() > 10);
}

#[test]
fn a_signal_that_is_read_without_code_has_the_bits_that_the_dbc_numbers() {
    use super::dbc::{Encoding, Field, Signal};
    for seed in crate::seeds(2000) {
        let (mut rng, mut frame) = (fastrand::Rng::with_seed(seed), Frame::new(0, 64));
        rng.fill(&mut frame.data);
        let (start, bits, is_intel) = (rng.u32(..440), rng.u32(1..=64), rng.bool());
        let next = |&bit: &u32| {
            Some(if is_intel {
                bit + 1
            } else if bit % 8 == 0 {
                bit + 15
            } else {
                bit - 1
            })
        };
        let mut places = Vec::from_iter(std::iter::successors(Some(start), next).take(bits as usize));
        if is_intel {
            places.reverse();
        }
        let raw = places
            .iter()
            .fold(0, |raw, bit| 2 * raw + i128::from(frame.data[*bit as usize / 8] >> (bit % 8) & 1));
        let field = if is_intel { Field::Intel(start) } else { Field::Motorola(start) };
        let signal = Signal { scale: 0.5, offset: 3.0, ..Signal::new("", field, bits) };
        assert_eq!(signal.read(&frame), (raw, raw as f64 * 0.5 + 3.0));
        let signed = Signal { encoding: Encoding::Signed, ..signal }.read(&frame).0;
        assert_eq!(signed, raw - (raw >> (bits - 1) << bits));
    }
}
