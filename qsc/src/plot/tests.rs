use std::collections::BTreeMap;
use std::f64::consts::TAU;

use fastrand::Rng;
use qsc_core::Zone;
use qsc_formats::Datum;

use super::axis::{Axis, Quantity, Scale};
use super::figure::{Body, Panel, runs};
use super::trace::{Holes, Point, Style, Thinner, Trace, Values};
use super::*;
use crate::plan::{Class, zone};
use crate::seeds;

const MILLI: i64 = 1_000_000;
const SECOND: i64 = 1000 * MILLI;
const SIZE: Size = Size { width: 400, panel_height: Some(40) };

fn thin(points: &[Point], capacity: usize, values: Values, holes: Holes) -> Trace {
    let mut thinner = Thinner::new(capacity, values);
    points.iter().for_each(|&point| thinner.push(point));
    thinner.finish(String::new(), Style::Steps, holes)
}

/// The lowest and the highest value of each bucket, and whether it has a NULL.
fn extremes(points: &[Point], width: i64) -> BTreeMap<i64, (u64, u64, bool)> {
    let mut buckets = BTreeMap::new();
    for point in points {
        let (low, high, has_null) =
            buckets.entry(point.x.div_euclid(width)).or_insert((f64::NAN, f64::NAN, false));
        (*low, *high, *has_null) = (low.min(point.y), high.max(point.y), *has_null || point.y.is_nan());
    }
    buckets
        .into_iter()
        .map(|(bucket, (low, high, null))| (bucket, (low.to_bits(), high.to_bits(), null)))
        .collect()
}

#[test]
fn thinning_keeps_the_extremes_and_the_gaps_of_each_bucket_in_any_order() {
    for seed in seeds(40) {
        let (mut rng, mut time) = (Rng::with_seed(seed), -5000);
        let point = |index: usize| {
            time += rng.i64(1..50) * if rng.u8(..) == 0 { 100 } else { 1 };
            Point { x: time, y: if index % 2 == 1 && rng.u8(..) < 4 { f64::NAN } else { rng.f64() - 0.5 } }
        };
        let sorted = Vec::from_iter((0..5000).map(point));
        let mut points = sorted.clone();
        match seed % 3 {
            0 => points.reverse(),
            1 => rng.shuffle(&mut points),
            _ => {}
        }
        let capacity = rng.usize(100..1000);
        let mut trace = thin(&points, capacity, Values::Numbers, Holes::Never);
        for most in [capacity, 60] {
            trace.shrink(most);
            assert!((most / 5..=most).contains(&trace.points.len()), "{} of {most}", trace.points.len());
            assert_eq!(
                extremes(&trace.points, trace.resolution),
                extremes(&sorted, trace.resolution),
                "{seed}"
            );
            let mut rest = sorted.iter();
            let is_sample =
                |kept: &Point| rest.any(|it| (it.x, it.y.to_bits()) == (kept.x, kept.y.to_bits()));
            assert!(trace.points.iter().all(is_sample), "{seed}");
        }
    }
}

fn gaps(trace: &Trace) -> Vec<[i64; 2]> {
    trace.points.windows(2).filter(|pair| pair[0].y.is_nan()).map(|pair| [pair[0].x, pair[1].x]).collect()
}

#[test]
fn a_hole_is_a_gap_and_what_was_thinned_away_is_none() {
    let times = || (0..30_000).filter(|time| !(20_000..21_000).contains(time));
    let noise = Vec::from_iter(times().map(|x| Point { x, y: (x * 7919 % 101) as f64 }));
    assert_eq!(gaps(&thin(&noise, 1000, Values::Numbers, Holes::Always)), [[20_000, 21_000]]);
    let bursts = [0, 1, 2, 3, 50, 51, 52, 100, 101].map(|x| Point { x, y: x as f64 });
    assert_eq!(gaps(&thin(&bursts, 1000, Values::Numbers, Holes::Always)), [[4, 50], [53, 100]]);
    let states = Vec::from_iter(
        times().map(|x| Point { x, y: if x == 12_345 { 1.0 } else { (x / 9000 % 2 * 2) as f64 } }),
    );
    let sampled = thin(&states, 1000, Values::SampledStates, Holes::Never);
    let wanted = [
        ([0, 9000], 0),
        ([9000, 12_345], 2),
        ([12_345, 12_346], 1),
        ([12_346, 18_000], 2),
        ([18_000, 20_000], 0),
    ];
    assert_eq!(
        (&runs(&sampled)[..5], gaps(&sampled), sampled.holds),
        (&wanted[..], vec![[20_000, 21_000]], false)
    );
    let changes = Vec::from_iter([0, 10, 20, 30, 40, 900].map(|x| Point { x, y: (x / 10 % 2) as f64 }));
    let held = thin(&changes, 1000, Values::SampledStates, Holes::Never);
    assert!(gaps(&held).is_empty() && held.holds);
}

/// The figure of `rows`, whose first cells are their times in milliseconds, under `NAME:KIND` for each column.
fn figure(heading: &str, rows: impl IntoIterator<Item = String>, view: &View) -> Result<Figure, String> {
    let column = |cell: &str| match cell.split_once(':') {
        Some((name, "text")) => Column::new(name, Kind::Text),
        Some((name, "flag")) => Column::new(name, Kind::Flag),
        Some((name, _)) => Column::new(name, Kind::Integer),
        None => Column::new(cell, Kind::Float),
    };
    let table = Table::new("table", heading.split(',').map(column).collect(), Clock::Seconds);
    let mut collector = Collector::new(table, view, 1);
    for row in rows {
        let cells = Vec::from_iter(row.split(','));
        let datum =
            |column: usize| cells[column + 1].parse().map_or(Datum::Text(cells[column + 1]), Datum::Float);
        collector.data(cells[0].parse::<i64>().unwrap() * MILLI, &datum);
    }
    Figure::new("title", vec![collector.finish()?], view)
}

/// The title of each panel, and the labels and styles of what it has.
fn outline(figure: Result<Figure, String>) -> String {
    let panel = |Panel { title, body, .. }: &Panel| match body {
        Body::Traces { traces, .. } => {
            let traces = traces
                .iter()
                .map(|(trace, _)| format!("{} {:?}", trace.label, trace.style).trim().to_owned());
            format!("{title}: {}", Vec::from_iter(traces).join(", "))
        }
        Body::Lanes(lanes) => {
            format!("{title}: {} {}", lanes.traces.len(), if lanes.is_alarm { "alarm" } else { "lanes" })
        }
        Body::Spectrogram(cells, _) => format!("{title}: {} by {}", cells.spans.len(), cells.bands),
    };
    figure.map_or_else(
        |why| why,
        |it| Vec::from_iter(it.sections.iter().flat_map(|it| &it.panels).map(panel)).join("; "),
    )
}

#[test]
fn the_rows_decide_what_a_column_is() {
    let of =
        |heading: &str, row: fn(i64) -> String| outline(figure(heading, (0..60).map(row), &View::default()));
    assert_eq!(
        of("x,set,n:int,relay:int,mode:text,active:flag", |n| {
            format!("{n},{},{},{n},{},m{},{}", n * n, n / 20, n / 7 % 2, n / 30, n / 50)
        }),
        "active: 1 alarm; x: Line; set: Steps; n: Steps; relay: 1 lanes; mode: 1 lanes"
    );
    assert_eq!(of("a_x,a_y,b", |n| format!("{n},{n},{n},{n}")), "a_x, a_y: a_x Line, a_y Line; b: Line");
    assert_eq!(of("room:text,x", |n| format!("{},r{},{n}", n / 2, n % 2)), "x: r0 Line, r1 Line");
    assert_eq!(of("oven:int,active:flag", |n| format!("{},{},{}", n / 3, n % 3, n / 30)), "active: 3 alarm");
    assert_eq!(of("state:text,x", |n| format!("{n},s{},{n}", n % 2)), "state: 1 lanes; x: Line");
    assert_eq!(
        of("frequency,x", |n| format!("{},{},{n}", n / 20, n % 20)),
        "x: 3 by 20; x: highest Line, mean Line"
    );
    assert_eq!(of("stamp:text,x", |n| format!("{n},2024-03-01T12:00:{n:02}Z,{n}")), "x: Line");
    // A counter under coarse times is no frequency.
    assert_eq!(of("count,x", |n| format!("{},{n},{n}", n / 20)), "count: Line; x: Line");
}

#[test]
fn a_view_chooses_columns_keys_and_times() {
    let texts = |text: &str| Vec::from_iter(text.split(',').map(String::from));
    let rows = || (0..60).map(|n| format!("{},k{},{n},{},{}", n / 3, n % 3, 2 * n, n / 30));
    let of = |view: View| figure("id:text,force,oil,set", rows(), &view);
    let chosen =
        View { columns: texts("O*,set+force"), keys: texts("k1"), steps: texts("force"), ..View::default() };
    assert_eq!(outline(of(chosen)), "oil: k1 Line; force, set: force k1 Steps, set k1 Steps");
    let unknown = outline(of(View { columns: texts("oil+speed"), ..View::default() }));
    assert_eq!(unknown, "it has no column `speed`; it has `id`, `force`, `oil` and `set`");
    let late =
        outline(of(View { from: Some(Bound::Seconds(SECOND)), columns: texts("oil"), ..View::default() }));
    assert_eq!(late, "it has no rows between --from and --to; its times go from 0 to 0.019");
    let view = View {
        from: Some(Bound::Seconds(3 * SECOND)),
        to: Some(Bound::Seconds(8 * SECOND)),
        ..View::default()
    };
    let changes = ["0,0", "1000,1", "5000,0", "9500,1"].map(String::from);
    let section = &figure("active:flag", changes, &view).unwrap().sections[0];
    assert_eq!(
        (section.axis.range, section.alarms()),
        ([3 * SECOND, 8 * SECOND], vec![[3 * SECOND, 5 * SECOND]])
    );
}

#[test]
fn a_known_key_with_a_row_for_each_value_makes_no_traces() {
    let key = |name| Column { is_key: true, ..Column::new(name, Kind::Integer) };
    let table =
        Table::new("", vec![key("oven"), key("batch"), Column::new("x", Kind::Float)], Clock::Seconds);
    let view = View::default();
    let mut collector = Collector::new(table, &view, 1);
    (0..40).for_each(|n| collector.row(n.into(), &[n % 2, n, n].map(f64::from)));
    assert_eq!(collector.finish().unwrap().keys, ["oven"]);
}

#[test]
fn an_alarm_that_a_log_ends_with_is_seen() {
    let section =
        &figure("active:flag", ["0,0", "2000,1"].map(String::from), &View::default()).unwrap().sections[0];
    assert_eq!(section.alarms(), [[2000 * MILLI, 2100 * MILLI]]);
}

fn curve(figure: &Figure) -> &Trace {
    let Body::Traces { traces, .. } = &figure.sections.last().unwrap().panels[0].body else { panic!() };
    &traces[0].0
}

#[test]
fn the_spectrum_of_a_signal_is_that_of_the_plain_formula() {
    let mut rng = Rng::with_seed(0);
    let samples =
        Vec::from_iter((0..64).map(|n| 9.0 + 2.0 * (TAU * f64::from(n) / 8.0).sin() + 0.1 * rng.f64()));
    let view = View { transformed: Some(Transformed::Spectrum), ..View::default() };
    let figure = figure("x", samples.iter().zip(0..).map(|(x, n)| format!("{n},{x}")), &view).unwrap();
    let (points, mean) = (&curve(&figure).points, samples.iter().sum::<f64>() / 64.0);
    for (point, bin) in points.iter().zip(0..33).skip(1) {
        let term = |(x, n): (&f64, i32), wave: fn(f64) -> f64| {
            (x - mean) * (TAU * f64::from(n) / 128.0).sin().powi(2) * wave(TAU * f64::from(n * bin) / 64.0)
        };
        let [real, imaginary] =
            [f64::cos, f64::sin].map(|wave| samples.iter().zip(0..).map(|it| term(it, wave)).sum::<f64>());
        let wanted = real.hypot(imaginary) / if bin == 32 { 32.0 } else { 16.0 };
        assert!((point.y - wanted).abs() < 1e-12, "{bin}: {} against {wanted}", point.y);
    }
    assert!(points.len() == 33 && points[0].y == mean && (points[8].y - 2.0).abs() < 0.03);
    assert_eq!(figure.sections[0].axis.number(8), 125.0);
}

#[test]
fn one_cell_among_many_windows_and_bins_stays_in_a_spectrogram() {
    let mut windows = spectra::Windows::new(true);
    for window in 0..2500 {
        let mut bins = [1.0; 520];
        bins[301] = if window == 1777 { 50.0 } else { 1.0 };
        windows.add(window * SECOND, &bins);
    }
    let bins = axis::Bins { first: 0.0, step: 1.0 };
    let cells = windows.finish(bins, Default::default()).unwrap().spectrogram.unwrap();
    let levels = cells.levels();
    let [cell] = Vec::from_iter((0..levels.len()).filter(|&cell| levels[cell] == 255))[..] else { panic!() };
    let [from, to] = cells.spans[cell / cells.bands];
    assert!(
        (from + 1..=to).contains(&(1777 * SECOND)) && cell % cells.bands == 150 && cells.spans.len() <= 2048
    );
}

#[test]
fn ticks_are_round_on_the_clocks_of_the_zone() {
    let labels = |clock, range| {
        let ticks = Axis { quantity: Quantity::Time(clock), range }.ticks(5.0);
        Vec::from_iter(ticks.into_iter().map(|(_, label)| label)).join(", ")
    };
    assert_eq!(labels(Clock::Seconds, [-MILLI, 3 * MILLI]), "−1, 0, 1, 2, 3");
    // The clocks of Berlin went back at 01:00 UTC on that day.
    let (berlin, midnight, hour) =
        (Clock::Dates(zone::named("Europe/Berlin").unwrap()), 1_729_987_200 * SECOND, 3600 * SECOND);
    assert_eq!(
        labels(berlin, [midnight - 2 * hour, midnight + 2 * hour]),
        "2024-10-27, 01:00, 02:00, 02:00, 03:00"
    );
    let utc = Clock::Dates(Zone::UTC);
    assert_eq!(
        labels(utc, [midnight, midnight + 700 * MILLI]),
        "00:00:00.0, 00:00:00.2, 00:00:00.4, 00:00:00.6"
    );
    assert_eq!(labels(utc, [midnight, midnight + 8000 * hour]), "2025-01, 2025-04, 2025-07");
    let labels = |ends, is_logarithmic| {
        Vec::from_iter(Scale::around(ends, is_logarithmic).ticks(4.0).into_iter().map(|it| it.1))
    };
    assert_eq!(labels([1e9 + 0.1, 1e9 + 0.3], false), ["1000000000.1", "1000000000.2", "1000000000.3"]);
    assert_eq!(labels([0.01, 10.0], true), ["0.01", "0.1", "1", "10"]);
}

#[test]
fn any_table_is_drawn_within_its_picture() {
    const VALUES: [f64; 9] = [0.0, 1.0, -1.5, 5e-324, 1e-300, f64::MAX, f64::MIN, f64::INFINITY, f64::NAN];
    for seed in seeds(150) {
        let mut rng = Rng::with_seed(seed);
        let column = |name: &str| Column {
            class: rng
                .choice([None, Some(Class::Event), Some(Class::Step), Some(Class::Continuous)])
                .unwrap(),
            ..Column::new(
                name,
                rng.choice([Kind::Float, Kind::Float, Kind::Integer, Kind::Flag, Kind::Text]).unwrap(),
            )
        };
        let columns = ["hertz", "<\u{1}\u{ffff}温", "alarm"].map(column).into();
        let clock = rng.choice([Clock::Seconds, Clock::Rows, Clock::Dates(Zone::UTC)]).unwrap();
        let transformed = rng.choice([None, None, Some(Transformed::Spectrogram)]).unwrap();
        let view = View { transformed, is_logarithmic: rng.bool(), ..View::default() };
        let mut collector = Collector::new(Table::new("", columns, clock), &view, 1);
        let (start, step) =
            (rng.choice([0, -1 << 61, 1 << 60]).unwrap(), rng.choice([0, 1, MILLI, 1 << 55]).unwrap());
        let (bins, first) = (rng.choice([1, 4]).unwrap(), rng.usize(..VALUES.len()));
        for row in 0..rng.i64(..70) {
            let mut value = || VALUES[(first + rng.usize(..3)) % VALUES.len()];
            let values = [(row % bins) as f64, value(), value()];
            collector.data(start + row / bins * step, &|column| Datum::Float(values[column]));
        }
        let Ok(figure) = collector.finish().and_then(|table| Figure::new("", vec![table], &view)) else {
            continue;
        };
        let text = svg(&figure, SIZE);
        assert!(
            !text.contains(",NaN") && !text.contains("\"NaN") && !text.contains(['\u{1}', '\u{ffff}']),
            "{text}"
        );
        for shape in layout::scene(&figure, SIZE, 1.0).shapes {
            let shapes::Shape::Lines(lines, ..) = shape else { continue };
            assert!(lines.concat().iter().all(|[x, y]| (0.0..400.0).contains(x) && *y > 0.0), "{seed}");
        }
        assert!(seed % 16 > 0 || png(&figure, SIZE).unwrap().0.starts_with(b"\x89PNG"));
        assert!(crate::pages::plot::render(figure, SIZE).contains("data-chart"));
    }
}
