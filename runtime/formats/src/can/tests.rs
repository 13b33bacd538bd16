//! The three kinds of log, as tools write them and as they get damaged. The system test `can` holds them to python-can.

use std::io::{self, Cursor};
use std::time::Duration;

use fastrand::Rng;
use qsc_core::{Direction, Grid, Row, Span, State, Tape, Time, Tuple};

use super::*;
use crate::testing::{Mixed, seeds};
use crate::{
    ByteSource, Datum, Decode, Dialect, Fault, Format, Input, Next, Place, Request, RowReader, TimeLimits,
    TimeUnit, Timing, Wanted,
};

/// Gives a few bytes at a time, as a pipe may.
struct Trickle(Cursor<Vec<u8>>, Rng);

impl ByteSource for Trickle {
    fn read(&mut self, buffer: &mut [u8], _: Duration) -> io::Result<usize> {
        io::Read::read(&mut self.0, &mut buffer[..self.1.usize(1..40)])
    }
}

/// Each frame as candump would spell it with its time in microseconds, each other event of note, and each fault.
fn events_of(input: Input) -> Vec<String> {
    let Ok(Ok(mut log)) = LogReader::open(input) else { return vec!["no log".into()] };
    let mut events = Vec::new();
    loop {
        let (event, Entry { time, channel, frame }) = (log.read(), log.entry);
        match event {
            Ok(Some(Event::Frame)) => {
                let (digits, data) =
                    (if frame.is_extended() { 8 } else { 3 }, &frame.data[..frame.length.into()]);
                let data: String = data.iter().map(|byte| format!("{byte:02X}")).collect();
                events.push(format!("{} {channel} {:0digits$X}#{data}", time.0 / 1000, frame.identifier()));
            }
            Ok(Some(Event::Other)) => {}
            Ok(Some(event)) => events.push(format!("{event:?}")),
            Err(Fault::Row(why)) => events.push(why),
            Ok(None) | Err(Fault::File(_)) => return events,
        }
    }
}

/// They are the same however the bytes come.
fn events(bytes: impl AsRef<[u8]>) -> Vec<String> {
    let whole = Cursor::new(bytes.as_ref().to_vec());
    let events = events_of(Input::new(whole.clone()));
    assert_eq!(events_of(Input::new(Trickle(whole, Rng::with_seed(1)))), events);
    events
}

const CANDUMP: &str = "\
pi@van:~ $ candump -L any
(1700000000.000100) can0 123#1122334455667788
(1700000000.000200) vcan10 00000123#aabb R
(1700000000.000300) can0 7FF# T
(1700000000.000400) can0 123#R8
(1700000000.000500) can0 18FEF100##1000102030405060708090A0B
(1700000000.000600) can0 123#1122334455667788_E
(1700000000.000700) can0 20000040#0000000000000000
(1700000000.000800) can0 20000004#0001000000000000
(1700000000.000900) can0 20000080#
DROPCOUNT: dropped 3 CAN frames on 'can0' socket (total drops 3)
(1700000000.001000) can0 45123#81:00:12345678#1122

 (000.001100)  can1  123   [2]  11 22                     '.\"'
 (000.001200)  can1  RX B -  18FEF100  [12]  00 01 02 03 04 05 06 07 08 09 0A 0B
 (000.001300)  can1  123   [8]  remote request
 (2023-11-14 22:13:20.001400)  can1  001   [0]
 (000.001500)  can1  20000004   [8]  00 04 00 00 00 00 00 00   ERRORFRAME
\tcontroller-problem{rx-error-warning}
";

const ASC: &str = "\
date Mit Mär 1 03:06:13.191 pm 2023
base hex  timestamps absolute
no internal events logged
// version 13.0.0
Begin TriggerBlock Mit Mär 1 03:06:13.191 pm 2023
   0.000000 Start of measurement
   0.000100 1  123             Rx   d 8 11 22 33 44 55 66 77 88  Length = 240015 BitCount = 124 ID = 291
   0.000150 1  123             TxRq d 1 11
   0.000200 12 123x            Tx   d 2 aa bb
   0.000300 1  7FF             Rx   d 0
   0.000400 1  123             Rx   r 8
   0.000450 1  Statistic: D 0 R 0 XD 0 XR 0 E 0 O 0 B 0.00%
   0.000460 L1 23              Rx   2 01 02 checksum = 5d
   0.000470 1  J1939TP FEE3p 6 0 0 - Rx d 9 01 02 03 04 05 06 07 08 09
   0.000500 CANFD   2 Rx 18FEF100x  Name_1 1 0 9 12 00 01 02 03 04 05 06 07 08 09 0A 0B 102203 133 303000 e0006659
   0.000600 CANFD   2 Tx      100          0 0 1  1 FF 102203 133 200000 0
   0.000650 CANFD   2 Tx      100          0 0 5  0 140000 73 200050 7a60
   0.000660 1  123             Rx   d F 11 22 33 44 55 66 77 88
   0.000700 1  ErrorFrame
   0.000800 CAN 1 Status:chip status busoff - TxErr: 255 RxErr: 0
End TriggerBlock
";

#[test]
fn candump_is_read_as_it_logs_and_as_it_prints() {
    let wanted = [
        "1700000000000100 can0 123#1122334455667788",
        "1700000000000200 vcan10 00000123#AABB",
        "1700000000000300 can0 7FF#",
        "1700000000000500 can0 18FEF100#000102030405060708090A0B",
        "1700000000000600 can0 123#1122334455667788",
        "BusOff",
        "Dropped(1)",
        "Error",
        "Dropped(3)",
        "1100 can1 123#1122",
        "1200 can1 18FEF100#000102030405060708090A0B",
        "1700000000001400 can1 001#",
        "Error",
    ];
    assert_eq!(events(CANDUMP), wanted);
}

#[test]
fn asc_gives_its_data_frames_in_either_base_and_either_kind_of_time() {
    let wanted = [
        "100 1 123#1122334455667788",
        "200 12 00000123#AABB",
        "300 1 7FF#",
        "500 2 18FEF100#000102030405060708090A0B",
        "600 2 100#FF",
        "660 1 123#1122334455667788",
        "Error",
        "BusOff",
    ];
    assert_eq!(events(ASC), wanted);
    let relative =
        "base dec timestamps relative\n0.5 1 291 Rx d 2 17 255\n0.25 1 Statistic: D 0\n0.25 1 291x Rx d 1 9";
    assert_eq!(events(relative), ["500000 1 123#11FF", "1000000 1 00000123#09"]);
}

#[test]
fn a_log_is_the_same_however_an_editor_has_saved_it() {
    for text in [CANDUMP, ASC] {
        let utf16: Vec<u8> = ["\u{feff}", text].concat().encode_utf16().flat_map(u16::to_le_bytes).collect();
        let others = [
            text.replace('\n', "\r\n"),
            text.replace('\n', "\r"),
            format!("\u{feff}{text}"),
            text.trim_end().into(),
        ];
        for bytes in
            others.map(String::into_bytes).into_iter().chain([utf16, text.replace("  ", " \t").into()])
        {
            assert_eq!(events(bytes), events(text));
        }
    }
}

#[test]
fn a_line_that_is_cut_or_garbled_is_no_frame() {
    let candump = [
        "123#112",
        "123#11GG",
        "123#112233445566778899",
        "800#11",
        "123#11(0.2) can0 124#22",
        "123 [2] 11 2",
        "123#11 22",
    ];
    for frame in candump {
        let found = events(format!("(0.1) can0 001#\n(0.1) can0 {frame}\n(0.2) can0 002#\n"));
        assert!(
            found.len() == 3 && found[1].starts_with("line 2 (`(0.1)") && found[2].ends_with("002#"),
            "{found:?}"
        );
    }
    for frame in [
        "1 123 Rx d 2 11 2",
        "1 123 Rx d 2 11",
        "1 123 Rx",
        "1 Engine Rx d 1 11",
        "CANFD 1 Rx 123 1 0 f 65 00",
    ] {
        let found = events(format!("base hex\n0.1 {frame}\n"));
        assert!(found.len() == 1 && found[0].starts_with("line 2"), "{found:?}");
    }
    assert!(events("  can0  123   [1]  11\n")[0].contains("it has no time"));
    assert_eq!(events("time,x\n0.1,2\n"), ["no log"]);
}

fn object(kind: u32, (flags, time): (u32, u64), body: &[u8]) -> Vec<u8> {
    let head = [0x1_0020, 32 + body.len() as u32, kind, flags, 0].map(u32::to_le_bytes).concat();
    [b"LOBJ", &head[..], &time.to_le_bytes(), body, &[0; 3][..body.len() % 4]].concat()
}

/// A file that began at 2023-11-14 22:13:20.5, with its objects in containers of so many bytes.
fn blf(objects: &[u8], size: usize) -> Vec<u8> {
    let container = |(index, part): (usize, &[u8])| {
        let mut room = vec![0; zlib_rs::compress_bound(part.len())];
        let stored: &[u8] = if index % 2 == 0 {
            zlib_rs::compress_slice(&mut room, part, Default::default()).0
        } else {
            part
        };
        let head =
            [0x1_0010, 32 + stored.len() as u32, 10, 2 - 2 * (index as u32 % 2), 0, part.len() as u32, 0];
        [b"LOBJ", &head.map(u32::to_le_bytes).concat()[..], stored, &[0; 3][..stored.len() % 4]].concat()
    };
    let (containers, mut header) =
        (objects.chunks(size).enumerate().flat_map(container).collect::<Vec<u8>>(), [0; 144]);
    header[..8].copy_from_slice(b"LOGG\x90\0\0\0");
    header[16..24].copy_from_slice(&(144 + containers.len() as u64).to_le_bytes());
    header[40..56].copy_from_slice(&[2023_u16, 11, 2, 14, 22, 13, 20, 500].map(u16::to_le_bytes).concat());
    [&header[..], &containers].concat()
}

fn objects() -> Vec<u8> {
    let classic = |flags| [1, 0, flags, 2, 0x23, 1, 0, 0, 0x11, 0x22, 9, 9, 9, 9, 9, 9];
    let fd = [&[12, 0, 0, 9, 0x23, 1, 0, 0x80, 0, 0, 0, 0, 0, 1, 12, 0, 0, 0, 0, 0][..], &[7; 64]].concat();
    let fd_64 = [&[2, 9, 12, 0, 0x23, 1, 0, 0][..], &[0; 32], &[5; 10]].concat();
    let all = [
        object(1, (1, 10), &classic(0)),
        object(65, (2, 0), b"some text"),
        object(86, (2, 200_000), &classic(0x80)),
        object(100, (2, 300_000), &fd),
        object(101, (2, 400_000), &fd_64),
        object(73, (2, 500_000), &[0; 32]),
        object(86, (2, 600_000), &classic(1)),
    ];
    all.concat()
}

#[test]
fn blf_gives_its_objects_wherever_its_containers_end() {
    let wanted = [
        "1700000000500100 1 123#1122",
        "1700000000500300 12 00000123#070707070707070707070707",
        "1700000000500400 2 123#050505050505050505050000",
        "Error",
        "1700000000500600 1 123#1122",
    ];
    (1..500).step_by(3).for_each(|size| assert_eq!(events(blf(&objects(), size)), wanted, "{size}"));
}

#[test]
fn a_blf_file_that_is_cut_anywhere_says_so() {
    let file = blf(&objects(), 100);
    let whole = events(&file);
    for length in 144..file.len() - 4 {
        let found = events(&file[..length]);
        let (last, before) = found.split_last().unwrap();
        assert!(
            last.ends_with("before all of it was written") && whole.starts_with(before),
            "{length}: {found:?}"
        );
    }
}

#[test]
fn no_damage_causes_a_panic_or_a_reader_without_end() {
    let files = [CANDUMP.into(), ASC.into(), blf(&objects(), 100), [&blf(&[], 1)[..], &objects()].concat()];
    for seed in seeds(4000) {
        let mut rng = Rng::with_seed(seed);
        let mut bytes: Vec<u8> = files[seed as usize % files.len()].clone();
        for _ in 0..rng.usize(1..6) {
            let at = rng.usize(..bytes.len());
            match rng.u8(..4) {
                0 => drop(bytes.drain(at..(at + rng.usize(1..9)).min(bytes.len()))),
                1 => bytes[at] = rng.u8(..),
                2 => bytes[at] = [0, 0xff][rng.usize(..2)],
                _ => bytes.insert(at, b"0123456789 #x.-("[rng.usize(..16)]),
            }
        }
        assert!(events(&bytes).len() < 40, "{seed}");
    }
}

/// The first two bytes of 0x123.
struct Pair;

impl Message for Pair {
    const NAME: &str = "`Pair`";
    const FILTER: Filter = Filter::standard(0x123);

    fn decode(frame: &Frame, row: &mut impl Decode) -> u8 {
        put(row, 0, Datum::Float((frame.big_endian(0) >> 48) as f64));
        2
    }
}

fn request() -> Request {
    Request {
        source: "bus",
        columns: vec![Wanted::of::<Mixed>(0, "x", Place::Header("x"), true)],
        timing: Timing::Column(Place::Header("time"), TimeUnit::Seconds),
        default_unit: TimeUnit::Seconds,
        dialect: Dialect::DETECTED,
        disorder: 0,
        grid: Grid::new(1, 1),
        log: &(),
    }
}

/// The values and the errors. With `hands_over`, another reader takes over after each row.
fn rows(bytes: &[u8], hands_over: bool) -> Vec<Result<f64, String>> {
    let input = || Input::new(Cursor::new(bytes.to_vec()));
    let (mut file, mut rows) = (LogFile::<Pair>::open(request(), input(), "log").unwrap(), Vec::new());
    loop {
        let mut slots = [Tuple::new(Time::MIN, Mixed::NULL); 2];
        match file.next(&mut slots[0].row, Span::ZERO) {
            Ok(Next::End) => return rows,
            next => rows.push(next.map(|_| slots[0].row.x)),
        }
        if hands_over {
            let mut saved = vec![0; 1 << 16];
            file.pass(&mut Tape::new(Direction::Save, &mut saved, Time(0)));
            let rest = Input::new(Cursor::new(Vec::new()));
            file = LogFile::resume(request(), rest, &mut Tape::new(Direction::Load, &mut saved, Time(0)));
        } else {
            let count = file.batch(&mut slots, TimeLimits::ANY);
            rows.extend(slots[..count].iter().map(|slot| Ok(slot.row.x)));
        }
    }
}

#[test]
fn a_source_takes_its_message_whole_and_from_one_bus() {
    let log = "(1) a 123#0001\n(2) a 123#0002\n(3) b 124#0003\n(4) a 00000123#0004\n(5) a 123#05\n(6) a 123#000600\n(7) b 123#0007\n";
    let found = rows(log.as_bytes(), false);
    let [Ok(1.0), Ok(2.0), Err(short), Ok(6.0), Err(other)] = &found[..] else { panic!("{found:?}") };
    assert!(short.starts_with("line 5: the frame has 1 byte, but the signals of `Pair` need 2"), "{short}");
    assert!(other.starts_with("line 7: `Pair` is on the channels a and b"), "{other}");
    assert_eq!(rows(b"time,x\n1,5\n", false), [Ok(5.0)]);
}

#[test]
fn a_frame_is_not_passed_over_with_the_line_of_another_message_that_hides_it() {
    let logs = [
        "(1) a 124#0001\n(2) a 124#00(3) a 123#0003\n(4) a 123#0004\n",
        "base hex\n1 1 124 Rx d 1 01\n2 1 124  Rx   d 4 00 3.0 1 123  Rx   d 2 00 03\n4 1 123  Tx   d 2 00 04\n",
    ];
    for found in logs.map(|log| rows(log.as_bytes(), false)) {
        assert!(matches!(found[..], [Err(_), Ok(4.0)]), "{found:?}");
    }
}

#[test]
fn a_hand_over_goes_on_in_any_log() {
    let relative =
        b"base dec timestamps relative\r\n1 1 291 Rx d 2 0 17\r\n1 1 291 Rx d 2 0 18\r\n1 1 291 Rx d 1 9\r\n";
    for log in [CANDUMP.as_bytes(), ASC.as_bytes(), relative, &blf(&objects(), 90), b"time,x\n1,5\n2,6\n"] {
        assert!(rows(log, false).len() >= 2);
        assert_eq!(rows(log, true), rows(log, false));
    }
}
