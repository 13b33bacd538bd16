//! What the Python packages do not write, and damaged files. The system test `formats` holds the rest to those packages.

use fastrand::Rng;

use super::Mcap;
use super::record::{CHANNEL, CHUNK, DATA_END, MAGIC, MESSAGE, SCHEMA};
use crate::channels::listing::{listing, mangled};
use crate::testing::seeds;

fn record(opcode: u8, parts: &[&[u8]]) -> Vec<u8> {
    let content = parts.concat();
    [&[opcode][..], &(content.len() as u64).to_le_bytes(), &content].concat()
}

fn string(text: &str) -> Vec<u8> {
    [&(text.len() as u32).to_le_bytes(), text.as_bytes()].concat()
}

/// With a schema of the same number.
fn channel(id: u8, topic: &str, [encoding, language, schema]: [&str; 3]) -> Vec<u8> {
    let schema = record(SCHEMA, &[&[id, 0], &string("rig/msg/State"), &string(language), &string(schema)]);
    [schema, record(CHANNEL, &[&[id, 0, id, 0], &string(topic), &string(encoding), &[0; 4]])].concat()
}

fn message(channel: u8, time: u64, bytes: impl AsRef<[u8]>) -> Vec<u8> {
    record(MESSAGE, &[&[channel, 0, 0, 0, 0, 0], &time.to_le_bytes(), &[0; 8], bytes.as_ref()])
}

fn chunk(compression: &str, records: &[u8]) -> Vec<u8> {
    let packed = if compression == "zstd" { &zstd::encode_all(records, 1).unwrap() } else { records };
    let [size, stored] = [records.len(), packed.len()].map(|size| (size as u64).to_le_bytes());
    record(
        CHUNK,
        &[&[0; 16], &size, &crc32fast::hash(records).to_le_bytes(), &string(compression), &stored, packed],
    )
}

fn closed(records: &[Vec<u8>]) -> Vec<u8> {
    [&MAGIC[..], &records.concat(), &record(DATA_END, &[&[0; 4]]), MAGIC].concat()
}

const BARE_JSON: [&str; 3] = ["json", "", ""];
const STATE: &str = "\
# A comment = no constant
uint8 IDLE=0
string NAME = \"a # b\"
Header header
int8 mode -1
float64[] gaps
Empty nothing
Point[<=2] points
uint64 wide
================================================================================
MSG: std_msgs/Header
builtin_interfaces/Time stamp
string<=8 frame_id \"x=1\"
================================================================================
MSG: rig/Empty
================================================================================
MSG: rig/msg/Point
bool seen
float32[2] at
";

fn with_cdr() -> Vec<u8> {
    let big = b"\0\0\0\0\0\0\0\x02\0\0\0\x05\0\0\0\x03ab\0\xfe\0\0\0\0\0...\0\0\0\x01\x01...\x3f\xc0\0\0\xc0\0\0\0\x80\0\0\0\0\0\0\0";
    let little = b"\0\x01\0\0\x03\0\0\0\0\0\0\0\x01\0\0\0\0\x07..\x01\0\0\0....\0\0\0\0\0\0\xf0\x3f\0...\0\0\0\0\x09\0\0\0\0\0\0\0";
    closed(&[
        channel(1, "/s", ["cdr", "ros2msg", STATE]),
        message(1, 10, big),
        message(1, 11, little),
        message(1, 12, &little[..50]),
    ])
}

#[test]
fn cdr_is_aligned_in_either_byte_order() {
    let expected = [
        "/s: header.stamp=i64[date] header.stamp.sec=i32 header.stamp.nanosec=i64 header.frame_id=text(0) mode=i16 gaps[0]=f64 \
         points[0].seen=bool points[0].at[0]=f32 points[0].at[1]=f32 wide=f64",
        "10 2000000005 2 5 ab -2 - true 1.5 -2.0 9.223372036854776e18",
        "11 3000000000 3 0  7 1.0 - - - 9.0",
        "error: message 3 of `/s`: it is shorter than its schema says",
    ];
    assert_eq!(listing::<Mcap>(&with_cdr()), expected);
}

fn with_json() -> Vec<u8> {
    let schema = r#"{"type": "object", "properties": {"f": {"type": ["number", "null"], "unit": "N"}, "never": {"type": "boolean"},
        "type": {"properties": {"v": {"type": "array", "items": {"type": "number", "unit": "m"}}}, "type": "object"}}}"#;
    closed(&[
        channel(1, "a", ["json", "jsonschema", schema]),
        message(1, 1, r#"{"f": 1, "n": 9007199254740993, "x": 1, "type": {"v": [2]}, "mixed": 1}"#),
        message(1, 2, r#"{"f": "-Infinity", "x": 0.5, "late": "é", "mixed": "one", "n": null}"#),
    ])
}

#[test]
fn json_has_the_members_of_its_schema_and_of_all_its_messages() {
    let expected = [
        "a: f=f64[N] never=bool n=i64 x=f64 type.v[0]=f64[m] mixed=text(0) late=text(0)",
        "1 1.0 - 9007199254740993 1.0 2.0 1 -",
        "2 -inf - - 0.5 - one é",
    ];
    assert_eq!(listing::<Mcap>(&with_json()), expected);
}

#[test]
fn messages_come_in_the_order_of_their_times_and_then_of_the_file() {
    for seed in seeds(6) {
        let mut rng = Rng::with_seed(seed);
        let (mut records, mut rows) =
            (vec![channel(1, "a", BARE_JSON), channel(2, "a", BARE_JSON)], Vec::new());
        for _ in 0..30 {
            let (start, mut messages) = (rng.u64(..100), Vec::new());
            for _ in 0..rng.usize(..6) {
                // They are so long that the file has several stretches.
                let (time, spaces) = (start + rng.u64(..20), " ".repeat(rng.usize(..150_000)));
                messages.extend(message(rng.u8(1..3), time, format!("{{\"n\": {}}}{spaces}", rows.len())));
                rows.push((time, rows.len()));
            }
            records.push(if rng.bool() { chunk("", &messages) } else { messages });
        }
        rows.sort_unstable();
        let rows = Vec::from_iter(rows.iter().map(|(time, number)| format!("{time} {number}")));
        assert_eq!(listing::<Mcap>(&closed(&records))[1..], rows, "seed {seed}");
    }
}

#[test]
fn a_file_that_is_cut_anywhere_gives_its_whole_messages() {
    let messages = [1, 2, 3, 4].map(|time| message(1, time, r#"{"n":7}"#));
    let records = [
        channel(1, "a", BARE_JSON),
        chunk("zstd", &messages[0]),
        messages[1].clone(),
        chunk("", &messages[2..].concat()),
    ];
    let (whole, end) = (closed(&records), |count| MAGIC.len() + records[..count].concat().len());
    for length in end(2)..=end(4) {
        let count =
            1 + [end(3), end(4) - messages[3].len(), end(4)].iter().filter(|&&end| end <= length).count();
        let mut expected = ["a: n=i64", "1 7", "2 7", "3 7", "4 7"][..=count].to_vec();
        expected.push("it was cut short, so it is read up to its last whole message");
        assert_eq!(listing::<Mcap>(&whole[..length]), expected, "{length}");
    }
    assert_eq!(listing::<Mcap>(&[&whole[..end(3)], &[0; 100]].concat()).len(), 4);
}

#[test]
fn what_is_not_read_says_why() {
    let cdr = |schema| channel(1, "a", ["cdr", "ros2msg", schema]);
    let image = [&[0, 1, 0, 0, 0, 16, 0, 0][..], &[0; 4096], &[5]].concat();
    let mut wrong = chunk("", &message(1, 1, "{}"));
    *wrong.last_mut().unwrap() = b']';
    let cases = [
        (
            vec![channel(1, "a", ["protobuf", "protobuf", ""])],
            "a has messages in `protobuf`, and only `json` and `cdr`",
        ),
        (vec![channel(1, "a", ["cdr", "ros2idl", ""])], "a has a schema in `ros2idl`"),
        (vec![cdr("Pose pose")], "its schema does not define `rig/Pose`"),
        (vec![cdr("State[] inner")], "its schema is nested more than 32 deep"),
        (vec![cdr("int8[2] x")], "a: x[0]=i16 x[1]=i16"),
        (vec![cdr("int8 x"), message(1, 1, [0, 7, 0, 0, 1])], "it is not in plain CDR of version 1"),
        (vec![cdr("uint8[] data\nint8 x"), message(1, 1, image)], "that are read\n1 5"),
        (vec![message(1, 1, "{}")], "a message at byte 8 is of no channel"),
        (vec![chunk("bz2", &[])], "the chunk at byte 8 is compressed with `bz2`"),
        (vec![wrong], "the record at byte 8 has a wrong checksum"),
        (vec![vec![MESSAGE; 9]], "the record at byte 8 is longer than the file"),
    ];
    for (records, expected) in cases {
        let found = listing::<Mcap>(&closed(&records)).join("\n");
        assert!(found.contains(expected), "{found}");
    }
}

#[test]
fn damage_causes_no_panic() {
    let messages = [3, 1, 2].map(|time| message(1, time, r#"{"n":7}"#));
    let chunked = closed(&[
        channel(1, "a", BARE_JSON),
        chunk("zstd", &messages[0]),
        chunk("", &messages[1..].concat()),
    ]);
    let sound = [with_cdr(), with_json(), chunked];
    let has_rows = |seed: &u64| {
        let mut rng = Rng::with_seed(*seed);
        let bytes = mangled(&sound[rng.usize(..3)], &mut rng);
        listing::<Mcap>(&bytes[..bytes.len() - rng.usize(..30)]).len() > 2
    };
    let read = seeds(3000).filter(has_rows).count();
    assert!((1..seeds(3000).count()).contains(&read));
}
