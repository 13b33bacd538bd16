mod ambiguous;
mod forms;
mod series;

use std::io;

use qsc_core::Grid;
use qsc_formats::text::reader::Reader;
use qsc_formats::{Datum, Dialect, Fault, Request, Timing, Wanted};

use super::*;
use crate::ir::Origin;
use crate::plan::{self, Cell, Type};

fn input(file: &[u8]) -> Input {
    Input::new(io::Cursor::new(file.to_vec()))
}

fn hinted(file: impl AsRef<[u8]>, hints: &Hints) -> Result<Inferred, String> {
    infer("log \"1\".csv", &|| Ok(input(file.as_ref())), hints)
}

/// The rows that the printed plan reads, each with its time if the file has times.
fn replay(plan: &str, file: &[u8]) -> Vec<String> {
    read(plan, file).unwrap_or_else(|why| panic!("{why} with\n{plan}"))
}

fn read(plan: &str, file: &[u8]) -> Result<Vec<String>, String> {
    let source = parse::parse(plan, &Default::default()).unwrap().sources.remove(0);
    let place = |cell: &Cell| match cell {
        Cell::Header(heading) => Place::Header(heading.clone().leak()),
        &Cell::Index(index) => Place::Index(index),
    };
    let columns = source.columns.iter().map(|column| {
        let Origin::Cell(cell) = &column.origin else { panic!("{plan}") };
        let kind = match column.ty {
            Type::Text(length) => FieldType::Text(length),
            Type::Bool => FieldType::Bool,
            Type::I64 => FieldType::Integer(64),
            Type::I32 => FieldType::Integer(32),
            Type::I16 => FieldType::Integer(16),
            Type::F32 => FieldType::F32,
            _ => FieldType::F64,
        };
        let name = column.name.value.clone().leak();
        Wanted { name, place: place(cell), kind, is_read: true, is_spare: false }
    });
    let plan::Dialect { separator, decimal, dates, zone, repeated_hour, wrap, .. } = source.dialect;
    let plan::Dialect { multiline, skip_lines, ragged, skips_bad_rows, .. } = source.dialect;
    let plan::Dialect { time_parts, time_format, affixes, first_separator, missing, .. } = &source.dialect;
    let text = |text: &Option<String>| text.clone().map(|text| &*text.leak());
    let time_parts = time_parts.iter().map(place).collect::<Vec<_>>().leak();
    let missing = missing.iter().map(|word| &*word.clone().leak()).collect::<Vec<_>>().leak();
    let time = source.time.as_ref();
    let request = Request {
        source: "input",
        columns: columns.collect(),
        timing: time.map_or(Timing::Counted, |time| Timing::Column(place(&time.cell), time.unit)),
        default_unit: TimeUnit::Seconds,
        disorder: source.disorder.0,
        grid: Grid::new(1, 1),
        log: &(),
        dialect: Dialect {
            separator,
            decimal,
            dates,
            zone,
            repeated_hour,
            time_parts,
            time_format: text(time_format),
            wrap,
            affixes: affixes.clone().leak(),
            first_separator: text(first_separator),
            multiline,
            missing,
            skip_lines,
            ragged,
            skips_bad_rows,
        },
    };
    let (mut reader, mut rows) = (Reader::open(request, input(file)).unwrap(), Vec::new());
    loop {
        let mut cells = vec![String::new(); source.columns.len()];
        let mut put = |column: usize, datum: Datum| {
            cells[column] = match datum {
                Datum::Null => String::new(),
                Datum::Float(value) => format!("{value:?}"),
                Datum::Integer(value) => value.to_string(),
                Datum::Bool(value) => value.to_string(),
                Datum::Text(text) => format!("'{text}'"),
            }
        };
        match reader.next(&mut put, Duration::ZERO) {
            Ok(Next::End) => return Ok(rows),
            Ok(Next::Row(time)) => {
                let time = time.map(|time| format!("{}:", time.0 as f64 / 1e9));
                rows.push(Vec::from_iter(time.into_iter().chain(cells)).join(" "));
            }
            Ok(_) => {}
            Err(Fault::Row(_)) if skips_bad_rows => {}
            Err(fault) => return Err(fault.message()),
        }
    }
}

/// The plan has to have each of `parts`, and none of those that begin with `!`.
#[track_caller]
fn says(file: &str, parts: &[&str]) -> String {
    let plan = hinted(file, &Hints::default()).unwrap().plan;
    let flat = plan.replace("\n#   ", " ");
    for part in parts {
        let is_said = part.strip_prefix('!').map_or(flat.contains(part), |part| !flat.contains(part));
        assert!(is_said, "{part} in\n{plan}");
    }
    plan
}

#[track_caller]
fn gives(file: &str, parts: &[&str], rows: &[&str]) {
    let plan = says(file, parts);
    assert_eq!(replay(&plan, file.as_bytes()), rows, "{plan}");
}

#[track_caller]
fn refusal(file: &str, parts: &[&str]) -> String {
    let why = hinted(file, &Hints::default()).map(|inferred| inferred.plan).unwrap_err();
    assert!(parts.iter().all(|part| why.contains(part)), "{why}");
    why
}

const FORMS: [&str; 15] = [
    "t,x\n0,1.5\n0.5,-2.25\n1,3\n",
    "\u{feff}Rig 7, run 3\r\n\r\nGain,10\r\n\"T\" , x \r\ns,N\r\n0,1.5\r\n\r\n0.5,-2.25\r\n1,3\r\n,\r\n",
    "sep=;\nZeit [ms];Kraft / N;\n0;1,5;\n500;-2,25;\n1000;3;\n",
    "# from the rig\n# time force\n0 1.5\n0.5   -2.25\n# a pause\n1 3\n",
    "Time (s)  Force (N)\n0,0 1,5\n0,5 -2,25\n1,0 3,0\n",
    "0\t1.5\n0.5\t-2.25\n1\t3\n",
    "0,1.5\n0.5,-2.25\n1,3",
    "Rig\n0,1.5\n0.5,-2.25\n1,3",
    "x|timestamp\n1.5|1970-01-01T00:00:00Z\n-2.25|1970-01-01T01:00:00.5+01:00\n3|1970-01-01 00:00:01\n",
    "time x\n1970-01-01 00:00:00.0 1.5\n1970-01-01 00:00:00.5 -2.25\n1970-01-01 00:00:01.0 3\n",
    "Date\tTime\tx\n1 Jan 1970\t00:00:00\t1,5\n1 Jan 1970\t00:00:00,5\t-2,25\n1 Jan 1970\t00:00:01\t3\n",
    "x-axis,1\nsecond,Volt\n+0.0E+00,+1.5E+00\n500.0E-03,-2.25E+00\n1.0E+00,3.0E+00\n",
    "Record Length,3.0e+00,,0.0,1.5,\nSample Interval,5.0e-01,,0.5,-2.25,\n,,,1.0,3.0,\n",
    "Details,Values\nelapsed,x\n00:00:00,1.5\n00:00:00.5,-2.25\n00:00:01,3\nTotal,2.25\n",
    "{\"time_us\":0,\"a\":{\"x\":1.5}}\n{\"a\":{\"x\":-2.25},\"time_us\":500000}\n{\"time_us\":1000000,\"a\":{\"x\":3}}\n",
];

#[test]
fn one_table_saved_many_ways() {
    let parts = ["rate = \"2 Hz\"", "class = \"continuous\"", "!burst", "!disorder"];
    for form in FORMS {
        gives(form, &parts, &["0: 1.5", "0.5: -2.25", "1: 3.0"]);
    }
}

#[test]
fn types_hold_for_every_row() {
    gives(
        "t,n,Force (N),on,id,time,x[0],x[0],,state\n0,1,1,yes,007,a,1e3,NA,4,none\n1,-2,2.5,No,12,b,2,,5,off\n",
        &[
            "n = \"i64\"",
            "force = { type = \"f64\", header = \"Force (N)\", unit = \"N\" }",
            "on = \"bool\"",
            "time_ = ",
            "x_0_2 = { type = \"f64\", index = 7 }",
        ],
        &["0: 1 1.0 true '007' 'a' 1000.0  4 'none'", "1: -2 2.5 false '12' 'b' 2.0  5 'off'"],
    );
    let rows: String = (0..3000).map(|row| format!("{row},1,2,3,4\n")).collect();
    let late = format!("t,a,b,c,d\n{rows}3000,1.5,oops,OVER,18446744073709551615\n");
    let types = ["a = \"f64\"", "c = \"i64\"", "d = \"text(32)\""];
    let remarks = ["`b` is text, since line 3002 has `oops`", "missing = [\"OVER\"]"];
    let plan = says(&late, &[&types[..], &remarks].concat());
    assert_eq!(replay(&plan, late.as_bytes())[3000], "3000: 1.5 'oops'  '18446744073709551615'");
    gives("t,x,note\n0,1\n1,2,ok\n", &["ragged = true"], &["0: 1 ", "1: 2 'ok'"]);
    gives("t,x,y\n0,1.25,2\n1,1.25,2\n2,1.2", &["on_bad_row", "!\nragged"], &["0: 1.25 2", "1: 1.25 2"]);
    gives("name,place\nann,\"a,b\"\n", &["1 Hz is a guess"], &["'ann' 'a,b'"]);
    gives("x\n1\noops\n2\n3\n4\n", &["line 3 has `oops`"], &["'1'", "'oops'", "'2'", "'3'", "'4'"]);
    let file = "Key,Value\nGain,10\n\nid,x\na,1\nb,2\nc,3\n";
    gives(file, &["Check: Line 2 looks like a row"], &["'a' 1", "'b' 2", "'c' 3"]);
    gives("t,a\n0,\"b\nc, d\"\n1,e\n2,f\n", &["!skip"], &["0: 'b\nc, d'", "1: 'e'", "2: 'f'"]);
    gives("t,\"Force\n(N)\"\n0,1\n1,2\n", &["skip_lines = 2"], &["0: 1", "1: 2"]);
    gives("x\n1,5\n2,5\n", &["decimal = \",\""], &["1.5", "2.5"]);
    gives("{\"t\":0,\"a\":null}\n{\"t\":1,\"a\":[1],\"b\":\" c\"}\n", &["jsonl"], &["0:  ", "1: 1 ' c'"]);
}

#[test]
fn the_whole_file_settles_what_a_row_leaves_open() {
    gives("t\tx\n0\t1,234\n1\t0,5\n", &["decimal = \",\""], &["0: 1.234", "1: 0.5"]);
    gives("t,x\n0,\"1,234\"\n1,0.5\n", &["decimal = \".\""], &["0: 1234.0", "1: 0.5"]);
    gives("t;x\n0;1.234\n1;0,5\n", &["decimal = \",\""], &["0: 1234.0", "1: 0.5"]);
    gives("day,x\n01/02/1970,1\n01/13/1970,2\n", &["dates = \"month-first\""], &["86400: 1", "1036800: 2"]);
    let point = Hints { decimal: Some(b'.'), ..Hints::default() };
    let day_first = Hints { dates: Some(DateOrder::DayFirst), ..Hints::default() };
    let china = Hints { zone: plan::zone::named("+08:00"), ..Hints::default() };
    for (file, key, hints, row) in [
        ("t\tx\n0\t1,234\n", "--decimal", point, "0: 1234"),
        ("t,x\n01/02/1970,1\n", "--dates", day_first, "2678400: 1"),
        ("t,x\n1970-01-01 08:00 CST,1\n", "--zone", china, "0: 1"),
    ] {
        refusal(file, &[key, "line 2"]);
        assert_eq!(replay(&hinted(file, &hints).unwrap().plan, file.as_bytes()), [row]);
    }
}

#[test]
fn loggers_and_oscilloscopes() {
    gives(
        "\"TOA5\",\"Mast\",\"CR1000\",\"1\",\"OS\",\"CPU:a\",\"2\",\"Slow\"\n\"TIMESTAMP\",\"RECORD\",\"AirT\"\n\"TS\",\"RN\",\"Deg C\"\n\"\",\"\",\"Avg\"\n\
         \"1970-01-01 00:10:00\",0,21.5\n\"1970-01-01 00:20:00\",1,\"NAN\"\n",
        &["1 per 10 min", "AirT = { type = \"f64\", unit = \"Deg C\" }"],
        &["600: 0 21.5", "1200: 1 "],
    );
    gives(
        "\"Plot Title: 1\"\n\"#\",\"Date Time, GMT-05:00\",\"Temp, °C\"\n1,01/13/70 12:00:00 AM,20.5\n2,01/13/70 01:00:00 AM,21\n",
        &["zone = \"-05:00\"", "1 per 1 h"],
        &["1054800: 1 20.5", "1058400: 2 21.0"],
    );
    gives(
        "X,CH1,Start,Increment,\nSequence,Volt,-6.0e-03,1.0e-05\n0,1.5e-01,\n1,2.5e-01,\n",
        &["rate = \"100 kHz\"", "offset = \"-6 ms\"", "!Increment", "unit = \"Volt\""],
        &["0 0.15", "1 0.25"],
    );
    gives(
        "Model,MSO\nSample Interval,4e-09\nRecord Length,2\nGating,0%\nProbe,1\n\nTIME,CH1\n-4e-09,0.5\n0,1\n",
        &["250 MHz", "replay_only = true"],
        &["-0.000000004: 0.5", "0: 1.0"],
    );
    gives("Sampling rate (kHz);2,5\na;b\n1;2\n3;1\n", &["rate = \"2.5 kHz\"", "!time ="], &["1 2", "3 1"]);
    gives(
        "LabVIEW Measurement\t\nDecimal_Separator\t,\n***End_of_Header***\t\n\nChannels\t1\t\nY_Unit_Label\tg\t\nX0\t2,0E+0\t\nDelta_X\t3,906250E-5\t3,906250E-5\t\n\
         ***End_of_Header***\t\t\nX_Value\tShaker\tComment\n\t1,234\n\t2,500\n",
        &["rate = \"25.6 kHz\"", "offset = \"2 s\"", "unit = \"g\"", "!Comment"],
        &["1.234", "2.5"],
    );
    gives(
        "time,x,tag,qstream recording 1\n0,,,start\n1,0.5,\"'a '\",\n2,1,b,\n3,,,end\n",
        &["1 Hz"],
        &["1: 0.5 'a '", "2: 1.0 'b'"],
    );
}

#[test]
fn times_give_rate_class_burst_and_disorder() {
    let file = |heading: &str, time: &dyn Fn(i64) -> i64| {
        format!("{heading},x\n{}", (0..400).map(|row| format!("{},0.5\n", time(row))).collect::<String>())
    };
    says(&file("t (ns)", &|row| row * 1_000_000_000 / 44_100), &["\"44.1 kHz\"", "continuous\"", "!Check"]);
    says(&file("millis", &|row| 10 * row + row * 7 % 3), &["\"100 Hz\"", "class = \"continuous\"", "!burst"]);
    says(&file("time_ms", &|row| 7 * row), &["\"1 per 7 ms\""]);
    let unix = file("time", &|row| 1_700_000_000_000 + 300_000 * row);
    says(&unix, &["unit = \"ms\"", "\"1 per 5 min\"", "!Check"]);
    let holed = file("timestamp", &|row| 112_000_000 + 4000 * (row + row / 300));
    says(&holed, &["unit = \"us\"", "a guess", "\"250 Hz\"", "class = \"event\"", "max_gap = \"8 ms\""]);
    says(&file("t_ms", &|row| row / 20 * 100), &["class = \"event\"", "burst = 19 "]);
    says(&file("t_ms", &|row| row * row), &["class = \"event\"", "burst = "]);
    let swapped = file("t_s", &|row| if matches!(row, 9 | 10) { 19 - row } else { row });
    says(&swapped, &["disorder = \"1 s\"", "line 12", "class = \"continuous\""]);
    says(&file("t_s", &|row| -row), &["disorder = \"399 s\""]);
    says(&file("T (°C)", &|row| row), &["!time = "]);
}

#[test]
fn what_is_left_out_or_may_be_days_is_said() {
    says("{\"t\":0.5,\"v\":1}\n{\"t\":1.5,\"v\":{\"error\":2}}\n", &["`v` is left out"]);
    says("time,x\n45000.5,1\n45000.75,2\n45001,3\n", &["a guess"]);
}

#[test]
fn what_has_no_plan_is_refused() {
    for header in ["time,x,", "time,x,x", "time,x,time"] {
        refusal(&format!("{header},qstream recording 1\n0,1,2,\n1,3,4,\n"), &["cell 3", "no name"]);
    }
    let wide = (0..5000).map(|cell| format!("{cell}.5,")).collect::<String>() + "\n";
    for (file, why) in [
        (&b""[..], "empty"),
        (b"t,x\n", "no rows"),
        (b"\x7fELF\x02\x01\x01\x03\x04", "not text"),
        (b"\x1f\x8b\x08", "gzip"),
        (wide.as_bytes(), "the limit is 4096"),
    ] {
        let outcome = hinted(file, &Hints::default()).map(|inferred| inferred.plan);
        assert!(outcome.as_ref().is_err_and(|message| message.contains(why)), "{why}: {outcome:?}");
    }
}

#[test]
fn the_starter_is_admitted() {
    let compiled = crate::compile(crate::Text::new("plan.toml", STARTER), None, Options::default());
    assert!(compiled.unwrap().is_admitted());
}

#[test]
fn a_damaged_file_is_refused_or_gets_a_plan_that_reads_it() {
    let signs = ",;\t \"\n\r.-e#0é\0:/{()\u{1b}\\";
    let pieces = Vec::from_iter(signs.split_inclusive(|_| true).chain(["99999999999"]));
    let mut planned = 0;
    for seed in crate::seeds(1500) {
        let mut rng = fastrand::Rng::with_seed(seed);
        let mut file = rng.choice(FORMS).unwrap().as_bytes().to_vec();
        for _ in 0..rng.usize(1..4) {
            let at = rng.usize(..file.len());
            file.splice(at..at + rng.usize(..2), rng.choice(&pieces).unwrap().bytes());
        }
        let attempt = std::panic::catch_unwind(|| match hinted(&file, &Hints::default()) {
            Ok(Inferred { plan, .. }) => !replay(&plan, &file).is_empty(),
            Err(why) if why.contains("no valid plan") => panic!("{why}"),
            Err(_) => false,
        });
        planned += usize::from(attempt.unwrap_or_else(|_| panic!("seed {seed}: {}", file.escape_ascii())));
    }
    assert!(planned > 1000, "{planned}");
}
