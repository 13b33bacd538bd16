use qsc_core::{Direction, Kind, State, Tape, Text, Time, pass};
use qsc_formats::Datum;

use super::*;
use crate::Options;

const BEARING: &str = include_str!("../../../plans/bearing.toml");
const STRAIN: &str = include_str!("../../../plans/strain.toml");
const ROOMS: &str = "
    [source.rooms]
    kind = 'csv'
    path = 'in.csv'
    rate = '10 Hz'
    class = 'event'
    columns = { room = 'text(4)', celsius = 'i16', note = 'i64' }
    [stream.warm]
    from = 'rooms'
    by = ['room']
    max_groups = 10
    alarm.set = 'celsius > 8'
    [stream.idle]
    from = 'rooms'
    where = 'note > 0'
    [sink.out]
    from = 'warm'
    kind = 'discard'
";

fn bounds(plan: &str) -> Bounds {
    let compilation = crate::compile(crate::Text::new("plan.toml", plan), None, Options::default()).unwrap();
    Bounds::parse(compilation.json().as_bytes()).unwrap()
}

fn scope(plan: &str) -> Scope {
    let mut scope = Scope::default();
    scope.begin(&bounds(plan));
    scope
}

/// A frame of a run that began at 100 s, with rows at so many seconds into it.
fn give<R: State>(scope: &mut Scope, frame: Frame, stream: &str, rows: impl IntoIterator<Item = (f64, R)>) {
    let mut bytes = vec![0; 1 << 20];
    let tape = &mut Tape::new(Direction::Save, &mut bytes, Time::MIN);
    Time::from_seconds(100.0).pass(tape);
    for (seconds, mut row) in rows {
        pass!(tape, { Kind::Data as u8 }, Time::from_seconds(100.0 + seconds), row);
    }
    let length = std::mem::replace(tape, Tape::new(Direction::Save, &mut [], Time::MIN)).finish().unwrap();
    let step = scope.stream(stream).unwrap().about.ring.as_ref().unwrap().step;
    scope.take(frame, step, &bytes[..length]).unwrap();
}

fn found(scope: &Scope, text: &str) -> Vec<String> {
    let signals = search(&scope.streams, text).signals.into_iter();
    signals.map(|signal| format!("{}.{}", signal.stream.about.name, signal.about().name)).collect()
}

#[test]
fn any_column_is_found_by_its_name_its_number_its_set_its_unit_or_its_sink() {
    let scope = scope(STRAIN);
    let of_37 = ["bridges.raw37", "strain.strain37", "peaks.peak37"];
    assert!(found(&scope, "37") == of_37 && found(&scope, "Channel 37") == of_37);
    assert_eq!(found(&scope, "strain{i}"), Vec::from_iter((0..64).map(|i| format!("strain.strain{i}"))));
    assert_eq!(found(&scope, "raw{9..10}"), ["bridges.raw9", "bridges.raw10"]);
    assert_eq!(found(&scope, "b*w{7..7}"), ["bridges.raw7"]);
    assert_eq!(found(&scope, "mv/v 63"), ["bridges.raw63"]);
    assert_eq!(found(&scope, "alarm"), ["overload.active"]);
    assert!(found(&scope, "nothing").is_empty() && found(&scope, "raw peak").is_empty());
    assert_eq!(found(&self::scope(BEARING), "alarms."), ["damage.active"]);
}

#[test]
fn the_step_of_each_stream_of_each_example_has_the_columns_of_that_stream() {
    let plans = [BEARING, ROOMS, include_str!("../../../xtask/bench/operators.toml")];
    let more =
        [include_str!("../../../plans/fatigue-test.toml"), include_str!("../../../plans/nexmark.toml")];
    for plan in plans.into_iter().chain(more) {
        let analysis =
            crate::compile(crate::Text::new("plan.toml", plan), None, Options::default()).unwrap().analysis;
        let mut steps = Vec::from_iter(0..analysis.circuit.steps.len());
        steps.order_by_key(|&step| analysis.schedule.grouping.task_of[step]);
        let scope = scope(plan);
        for Stream { about, .. } in scope.streams.iter().filter(|stream| !stream.about.operator.is_empty()) {
            let id = steps[about.ring.as_ref().expect(&about.name).step];
            let row = &analysis.circuit.rows[analysis.circuit.steps[id].row];
            let wanted =
                row.schema.0.iter().enumerate().map(|(place, column)| (column.ty, row.is_needed(place)));
            assert!(wanted.eq(about.columns.iter().map(|it| (it.ty, it.is_computed))), "{}", about.name);
            assert!(analysis.sizes.steps[id].capacity > 0, "{}", about.name);
        }
    }
}

#[test]
fn a_spectrum_is_the_latest_whole_one_up_to_a_time() {
    let mut scope = scope(BEARING);
    let bins = |at: f64, count| (0..count).map(move |bin| (at, [f64::from(bin), 0.0, 0.0, at, 0.0]));
    give(&mut scope, Frame::Tuples, "spectra", bins(1.0, 501).chain(bins(2.0, 501)).chain(bins(3.0, 200)));
    let stream = scope.stream("spectra").unwrap();
    assert_eq!(stream.about.role, Role::Spectrum("Hz".into(), Some(0)));
    for (time, wanted) in [(1.0, 1.0), (1.9, 1.0), (9.0, 2.0)] {
        let (at, bins) = stream.spectrum(3, time).unwrap();
        assert_eq!((at, bins.len(), bins[107]), (wanted, 501, [107.0, wanted]));
    }
    assert!(stream.spectrum(3, 0.5).is_none() && scope.stream("faults").unwrap().about.role == Role::Plain);
}

#[test]
fn an_alarm_is_followed_for_each_key_and_through_a_hand_over() {
    let mut scope = scope(ROOMS);
    let row = |at, room, is_on| (at, (Text::<4>::literal(room), Some(is_on)));
    give(&mut scope, Frame::Tuples, "warm", [row(1.0, "a", false), row(2.0, "b", true), row(3.0, "a", true)]);
    scope.begin(&bounds(ROOMS));
    // The new ring begins with what had not been read.
    give(&mut scope, Frame::Tuples, "warm", [row(2.0, "b", true), row(3.0, "a", true), row(4.0, "b", false)]);
    let warm = scope.stream("warm").unwrap();
    assert_eq!(warm.alarms, [("a".into(), 3.0)].into());
    assert!(warm.changes.iter().map(|change| change.at).eq([2.0, 3.0, 4.0]) && warm.missed.is_empty());
    assert_eq!(warm.latest(Some(1)).unwrap(), [Datum::Text("b"), Datum::Bool(false)]);
    assert_eq!(warm.history.points(1, Some(0), [0.0, 9.0]), [[1.0, 0.0], [3.0, 1.0]]);

    scope.begin(&bounds(&ROOMS.replace("i16", "i32")));
    assert!(
        scope.stream("warm").unwrap().alarms.is_empty() && scope.stream("idle").unwrap().about.ring.is_none()
    );
}

#[test]
fn no_line_is_drawn_across_tuples_that_were_not_seen() {
    let mut scope = scope(BEARING);
    give(&mut scope, Frame::Tuples, "gearbox", [(1.0, [1.0_f32; 4])]);
    give(&mut scope, Frame::AfterMissed, "gearbox", [(2.0, [2.0_f32; 4])]);
    let stream = scope.stream("gearbox").unwrap();
    let points = stream.history.points(0, None, [0.0, 9.0]);
    assert!(
        stream.missed == [[1.0, 2.0]]
            && points.iter().map(|point| point[1].is_nan()).eq([false, true, false])
    );
}

#[test]
fn what_a_loop_has_kept_in_registers_counts_as_not_seen() {
    let mut scope = scope(include_str!("../../../xtask/system/instrument.toml"));
    for at in [1.0, 2.0] {
        give(&mut scope, Frame::Tuples, "doubled", [(at, 0.0_f32)]);
        give(&mut scope, Frame::Tuples, "probe", [(at, [0.0_f32; 2])]);
        scope.miss_loops();
    }
    assert!(
        scope.stream("doubled").unwrap().missed == [[1.0, 2.0]]
            && scope.stream("probe").unwrap().missed.is_empty()
    );
}

#[test]
fn it_asks_for_alarms_always_and_for_a_very_fast_stream_while_that_is_charted() {
    let scope = scope(&STRAIN.replace("1 kHz", "20 kHz"));
    let wished = |is_open, charted: &str| {
        let wishes = scope.wishes(is_open, &|stream| stream == charted);
        Vec::from_iter(scope.streams.iter().map(|it| wishes[HEAD + it.about.ring.as_ref().unwrap().step]))
    };
    let [nothing, latest, all] = [Wish::Nothing, Wish::Latest, Wish::All].map(|wish| wish as u8);
    assert_eq!(wished(false, "strain"), [nothing, nothing, nothing, all]);
    assert_eq!(wished(true, ""), [all, latest, all, all]);
    assert_eq!(wished(true, "strain"), [all; 4]);
}

#[test]
fn any_bytes_are_taken_or_refused() {
    let (mut scope, mut rng) = (scope(ROOMS), fastrand::Rng::with_seed(4));
    let mut taken = 0;
    for _ in 0..20_000 {
        let bytes = Vec::from_iter((0..rng.usize(..60)).map(|_| [0, 1, rng.u8(..)][rng.usize(..3)]));
        taken += scope.take(Frame::ALL[rng.usize(1..4)], rng.usize(..4), &bytes).iter().count();
    }
    assert!(
        taken > 10
            && scope
                .streams
                .iter()
                .all(|stream| stream.history.points(0, None, [-1e99, 1e99]).is_sorted_by_key(|it| it[0]))
    );
}
