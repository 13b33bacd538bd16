//! The standard measurements and one's own filters, against theory. The system test `filters` has the oracles.

use std::f64::consts::{PI, SQRT_2};

use serde_json::json;

use super::assert_rows;
use crate::harness::{Folder, Json, assert_no_allocation, assert_same, check, each, example, sinks};
use crate::running::Running;

const NULL: f64 = f64::NAN;

#[track_caller]
fn assert_within(got: f64, wanted: f64, tolerance: f64) {
    assert!((got - wanted).abs() <= tolerance, "{got} is not {wanted}");
}

#[test]
fn the_examples_measure_their_signals() {
    let plans = ["noise", "vibration-severity", "thermocouples", "own-filter"];
    let (folder, plan) = (Folder::new(), plans.map(|name| example(&format!("{name}.toml"))).concat());
    let executable = folder.build("crate", &plan, &[]);
    folder.lint("crate");
    let run = folder.run(executable, "--replay --duration 6s --report report.json").exits(0);
    assert_no_allocation(&folder.report());

    let (table, noise) = (folder.csv("noise"), folder.numbers("noise"));
    assert!(table.starts_with("time,LAeq,LAFmax,LCpeak,L12.5,L16,L20,L25,L31.5,L40,"), "{table}");
    let level = |row: usize, name| noise[row][table.split(',').position(|column| column == name).unwrap()];
    for (name, wanted, tolerance) in [("LAeq", 74.85, 0.1), ("LAFmax", 74.85, 0.15), ("LCpeak", 96.7, 0.1)] {
        assert_within(level(1, name), wanted, tolerance);
    }
    assert_within(level(0, "LAFmax"), 74.85, 0.3);
    assert_within(level(1, "L100"), 93.98, 0.01);
    assert_within(level(4, "L4000"), 73.98, 0.01);
    assert!(level(4, "L1000") < 10.0 && level(1, "L4000") < 10.0);

    let velocity = |g: f64, hertz: f64| {
        let band = (1.0 + (10.0 / hertz).powi(6)) * (1.0 + (hertz / 1e3).powi(6));
        g * 9806.65 / (2.0 * PI * hertz * SQRT_2 * band.sqrt())
    };
    let severity = folder.numbers("severity");
    for (row, g) in [(0, 0.05), (1, 0.05), (5, 0.15)] {
        assert_within(severity[row][1] / velocity(g, 25.0).hypot(velocity(0.3, 800.0)), 1.0, 0.002);
    }
    let changes = |text: &str| Vec::from_iter(super::numbers(text).iter().map(|row| (row[0], row[1])));
    assert_eq!(changes(&run.stdout).iter().find(|change| change.1 == 1.0), Some(&(5.0, 1.0)));

    let zones = folder.numbers("zones");
    assert_within(zones[0][1], 25.0, 0.01);
    assert_within(zones[0][2], 500.0, 0.02);
    assert!(zones[49][5] < 600.0 && zones[50][5].is_nan());
    assert_eq!(changes(&folder.csv("overheated")).iter().find(|change| change.1 == 1.0), Some(&(5.0, 1.0)));

    let smoothed = folder.numbers("smoothed");
    assert!(smoothed[10..1000].iter().all(|row| (row[1] - 20.0).abs() < 1e-9 && (row[2] - 20.0).abs() < 0.3));
    assert!(smoothed.iter().all(|row| row[2] < 121.2) && smoothed[1200][2] > 119.9);
}

#[test]
fn one_microphone_with_third_octaves_takes_less_than_a_tenth_of_a_processor() {
    let report = check(&example("noise.toml"));
    assert!(report["utilization"].number() < 0.1, "{}", report["utilization"]);
}

const PLAN: &str = r#"
functions = 'own.rs'
[source]
rows = { kind = 'csv', path = 'rows.in', rate = '1 Hz', class = 'event', columns = { id = 'i16', n = 'i16', x = 'f64' } }
holed = { kind = 'csv', path = 'holed.in', rate = '4 kHz', class = 'continuous', time = { column = 't', unit = 'us' }, columns.p = 'f64' }
[stream]
plain = { from = 'rows', select = { c = 'clamp(x, 0, 200)', wide = 'clamp(n * n, 0, n * n - 1)', crossed = 'clamp(x, id, 1)', b = 'bits(n, 4, 8)', moving = 'bits(n, 62 + id, 1)', h = '0x21A + 0Xf_f - id', own = 'spl(x)' } }
counted = { from = 'rows', select = { u = 'unwrap(x, 360)', f = 'fir(x, [1, 0.5])', s = 'sos(x, [[1, 0, 0, 2, -1, 0]])' } }
keyed = { from = 'rows', by = 'id', max_groups = 2, select = { f = 'fir(x, [1, 0.5])', s = 'sos(x, [[1, 0, 0, 2, -1, 0]])' } }
queried = { sql = "SELECT fir(x, [1, 0.5]) OVER (PARTITION BY id) AS f, sos(x, [[1, 0, 0, 2, -1, 0]]) OVER (PARTITION BY id) AS s FROM rows WHERE id < 0x10", max_groups = 2 }
levels = { from = 'holed', select = { fast = "sound_level(p, 'fast')", v = "velocity(p, '10 Hz', '1 kHz')", a = 'a_weighting(p)', u = 'unwrap(fir(p, [3, 2, 1]) % 1, 1)' } }
quiet = { from = 'levels', alarm.set = 'fast < 60 or abs(v) > 0.01' }
bands = { from = 'holed', window = '500 ms', aggregate."b{i}" = 'rms(octave(p, {i}))' }
loudest = { from = 'bands', select = { top = 'greatest(b{i})', "twice{i}" = '2 * b{i}' } }
"#;

#[test]
fn they_meet_nulls_gaps_keys_queries_alarms_and_hand_overs() {
    let folder = Folder::new();
    folder.write("own.rs", "pub fn spl(x: f64) -> f64 { -x }");
    folder.write("rows.in", "id,n,x\n1,4660,350\n2,-1,10\n1,,\n1,-32768,190\n2,0,-5\n");
    // A tone of 31.6 Hz on an offset, with nothing between 1 and 2 s.
    let tone = |micros: i32| 5.0 + (2e-6 * PI * 31.623 * f64::from(micros)).cos();
    let rows = (0..4000).chain(8000..12_000).map(|row| format!("{},{}\n", 250 * row, tone(250 * row)));
    folder.write("holed.in", String::from("t,p\n") + &rows.collect::<String>());
    let names = ["plain", "counted", "keyed", "queried", "levels", "quiet", "loudest"];
    let executable = folder.build("crate", &(PLAN.to_owned() + &sinks(names)), &[]);
    folder.lint("crate");
    folder.run(&executable, "--replay").exits(0);
    let plain = [
        [0.0, 200.0, 4660.0 * 4660.0 - 1.0, 1.0, 35.0, 0.0, 792.0, -350.0],
        [1.0, 10.0, 0.0, NULL, 255.0, NULL, 791.0, -10.0],
        [2.0, NULL, NULL, NULL, NULL, NULL, 792.0, NULL],
        [3.0, 190.0, 32768.0 * 32768.0 - 1.0, 1.0, 0.0, 1.0, 792.0, -190.0],
        [4.0, 0.0, NULL, NULL, 0.0, NULL, 791.0, 5.0],
    ];
    assert_rows("plain", &folder.numbers("plain"), &plain, 0.0);
    let counted = [
        [0.0, 350.0, 525.0, 350.0],
        [1.0, 370.0, 185.0, 180.0],
        [2.0, NULL, NULL, NULL],
        [3.0, 550.0, 195.0, 185.0],
        [4.0, 715.0, 90.0, 90.0],
    ];
    assert_rows("counted", &folder.numbers("counted"), &counted, 0.0);
    for name in ["keyed", "queried"] {
        let results = Vec::from_iter(folder.numbers(name).iter().map(|row| row[row.len() - 2..].to_vec()));
        assert_rows(
            name,
            &results,
            &[[525.0, 350.0], [15.0, 10.0], [NULL; 2], [365.0, 270.0], [0.0, 2.5]],
            0.0,
        );
    }

    for row in folder.numbers("levels").iter().filter(|row| row[0] != 1.0) {
        let (since, &[_, fast, v, a, _]) = (row[0] % 2.0, &row[..]) else { panic!() };
        assert!((since - 0.125).abs() < 5e-4 || fast.is_nan() == (since < 0.125), "{row:?}");
        assert!((since - 0.3).abs() < 1e-4 || v.is_nan() == (since < 0.3), "{row:?}");
        assert!(fast.is_nan() || (fast - 10.0 * (25.5_f64 / 4e-10).log10()).abs() < 0.15, "{row:?}");
        assert!(
            (v.is_nan() || v.abs() < 1.001 / (2.0 * PI * 31.623)) && (since < 0.1 || a.abs() < 0.0107),
            "{row:?}"
        );
    }
    // The gap sets it and no warm-up does. It clears once both values are back.
    assert_eq!(folder.csv("quiet"), "time,active\n0,false\n1,true\n2.3,false\n");
    assert!(folder.csv("loudest").starts_with("time,top,twice16,twice31.5,twice63,"));
    let loudest = &folder.numbers("loudest")[1];
    assert_within(loudest[1], 1.0 / SQRT_2, 0.01);
    assert_eq!(loudest[3], 2.0 * loudest[1]);

    let (unbroken, input) = (names.map(|name| folder.csv(name)), folder.read("holed.in"));
    folder.clear(each("{}.csv", names));
    let mut running = Running::start(&folder, &executable, "--replay --input holed=-");
    // Each is more than a pipe holds, so the executable has started when it is written.
    for piece in input.as_bytes().chunks(70_000) {
        running.feed(piece);
        running.hand_over(&executable);
    }
    running.wait();
    names.iter().zip(unbroken).for_each(|(name, unbroken)| assert_same(&folder.csv(name), &unbroken));
}

fn plan_with(stream: &str) -> String {
    format!(
        "params.gain = 2.0
        source.s = {{ kind = 'simulate', rate = '3 kHz', class = 'continuous', columns = {{ \
            a = {{ type = 'f32', unit = 'm/s²', signal = 't' }}, n = {{ type = 'i32', unit = 'N', signal = '1' }} }} }}
        stream.out = {{ from = 's', {stream} }}
        sink.out = {{ from = 'out', kind = 'discard' }}"
    )
}

#[test]
fn a_unit_follows_only_what_keeps_it() {
    let units = |stream: &str| check(&plan_with(stream))["streams"]["out"]["units"].clone();
    let select = r#"select = { v = "velocity(a, '10 Hz', '1 kHz')", way = 'integral(v)', jerk = 'derivative(a)',
        e = "envelope(a, '9 Hz')", f = 'clamp(fir(n, [1]) - n, 0, 5)', t = 'rtd(a, 100)', l = "sound_level(a, 'slow')",
        scaled = '1000 * a', shifted = 't + 273.15', mixed = 'greatest(a, n)', flag = 'a > 0' }"#;
    assert_eq!(
        units(&select.replace('\n', "")),
        json!({ "v": "m/s", "way": "m", "jerk": "(m/s²)/s", "e": "m/s²", "f": "N", "t": "°C", "l": "dB" })
    );
    let aggregate = "window = '1 s', aggregate = { r = 'rms(a)', range = 'max(n) - min(n)', m = 'mean(a)', s = 'stddev(a)', \
        p = 'peak(n)', c = 'count(a)', k = 'kurtosis(a)', crest = 'crest(a)', square = 'mean(a * a)' }";
    assert_eq!(units(aggregate), json!({ "r": "m/s²", "range": "N", "m": "m/s²", "s": "m/s²", "p": "N" }));
}

#[test]
fn what_cannot_be_measured_is_refused() {
    let folder = Folder::new();
    for (call, says) in [
        ("sos(a, [[1, 0, 0, 1, -1, 0]])", "unstable"),
        ("sos(a, [[1, 0, 0, 1, 0, 0], [1, 0, 0, -1, 0, -1.01]])", "unstable"),
        ("sos(a, [[1, 0, 0, 1, 1.6, 0.5]])", "unstable"),
        ("sos(a, [[1, 0, 0, 0, 0, 0]])", "a0"),
        ("sos(a, [[1, 0, 0, 1, 0]])", "5 numbers, not 6"),
        ("sos(a, [1, 0, 0, 1, 0, 0])", "both brackets"),
        ("sos(a, [[1e300, 0, 0, 1, 0, 0], [1e300, 0, 0, 1, 0, 0]])", "beyond the range"),
        ("fir(a, [gain])", "constants"),
        ("fir(a, [])", "list of numbers"),
        (&format!("fir(a, [1{}])", ",1".repeat(2048)), "limit is 2048"),
        ("fir(CASE WHEN n = 1 THEN a END, [1])", "evenly spaced"),
        ("a_weighting(a)", "at least 4 kHz"),
        ("sound_level(a, 'impulse')", "'fast', 'slow'"),
        ("octave(a, 100)", "the nearest is 125"),
        ("third_octave(a, '1.6 kHz')", "this band reaches to"),
        ("third_octave(a, gain)", "nominal frequency"),
        ("velocity(a, '1 kHz', '10 Hz')", "lower first"),
        ("velocity(a)", "velocity(x, '10 Hz', '1 kHz')"),
        ("thermocouple('L', a, 0)", "'B', 'E', 'J', 'K', 'N', 'R', 'S', 'T'"),
        ("clamp(a, 1, 0)", "swap them"),
        ("unwrap(a, 0)", "positive"),
        ("bits(n, 60, 5)", "within an integer"),
        ("bits(a, 0, 1)", "an integer"),
        ("0xFFFFFFFFFFFFFFFF", "up to 0x7F"),
        ("X'1F'", "0x21A"),
    ] {
        folder.qsc("check", &plan_with(&format!("select.y = \"{call}\"")), &[]).exits(2).says(&[says]);
    }
}
