//! Archives are written through their queues, and read back as a source would.

use std::fs;
use std::path::{Path, PathBuf};

use fastrand::Rng;
use qsc_core::ring::End;
use qsc_core::{Direction, Kind, Row, Span, Tape, Text, Time, Tuple};
use qsc_formats::archive::{
    Block, Content, Event, Head, INNER_HEADS, PROGRESS, Reader, Role, Segment, all_segments, entries,
    path_of, segments,
};
use qsc_formats::testing::{Mixed, NAMES, seeds};
use qsc_formats::{Encode, Epoch, Mark, Next, RowReader};
use tempfile::TempDir;

use super::Keep;
use super::history::{History, Reading};
use super::queue::ArchiveQueue;
use super::segments::SegmentWriter;
use super::wiring::head;
use super::writer::{ArchiveWriter, columns};
use crate::console::Failure;
use crate::plan::SourcePlan;
use crate::stats::SinkStats;
use crate::task::{Flush, Moment, Queue, SinkWriter};
use crate::testing::{hand_over, leak, saved, source};

const ALL: Keep = Keep { span: Span::FOREVER, bytes: u64::MAX };

struct Rig {
    queue: ArchiveQueue<Mixed>,
    writer: ArchiveWriter<Mixed>,
    stats: &'static SinkStats,
    time: i64,
    /// All that it was given.
    given: Vec<String>,
}

fn plan() -> &'static SourcePlan {
    leak(SourcePlan { name: "log", epoch: Epoch::Relative, ..source(&NAMES) })
}

fn described() -> Head {
    head(Role::History, "log", Epoch::Relative, columns::<Mixed>(NAMES))
}

fn spelled(tuple: &Tuple<Mixed>) -> String {
    let mut cells = vec![tuple.time.0.to_string(), format!("{:?}", tuple.kind)];
    tuple.row.encode(&mut cells);
    cells.join(" ")
}

impl Rig {
    /// `change` sets up the writer of segments. One that has the lock of the folder resumes.
    fn with(folder: &Path, keep: Keep, change: impl FnOnce(&mut SegmentWriter)) -> Result<Self, Failure> {
        let stats = leak(SinkStats::default());
        let (queue, queues) = ArchiveQueue::new(Queue::new::<64>(), stats);
        let mut segments = SegmentWriter::new(folder, described(), keep, stats);
        change(&mut segments);
        let resumes = segments.progress_file.is_some();
        let mut writer = ArchiveWriter::new(queues, segments, stats, resumes);
        writer.prepare(&[], &[]).map(|()| Self { queue, writer, stats, time: 0, given: Vec::new() })
    }

    /// A process that another test starts has a copy of each descriptor until its `exec`, and so an earlier rig's lock.
    fn new(folder: &Path, keep: Keep) -> Self {
        for _ in 0..10_000 {
            match Self::with(folder, keep, |_| ()) {
                Err(Failure::Io(why)) if why.contains("is writing there") => {
                    std::thread::sleep(std::time::Duration::from_millis(1));
                }
                rig => return rig.unwrap(),
            }
        }
        panic!("the folder stays locked");
    }

    /// A periodic turn. Many of its tuples have equal times.
    fn give(&mut self, rng: &mut Rng, count: usize) {
        self.queue.begin(Time(0), Time::MIN, Moment::Release(Span::ZERO));
        for _ in 0..count {
            self.time += rng.i64(0..3);
            let row = Mixed {
                x: rng.choice([f64::NAN, -0.0, f64::INFINITY, rng.clone().f64()]).unwrap(),
                n: rng.choice([None, Some(i32::MIN), Some(self.given.len() as i32)]).unwrap(),
                ok: rng.choice([None, Some(true), Some(false)]).unwrap(),
                tag: Text::literal(rng.choice(["", "é", "12345678"]).unwrap()),
            };
            let tuple = match rng.u8(..20) {
                0 => Tuple::gap(Time(self.time)),
                1 => Tuple { time: Time(self.time), kind: Kind::Bridged, row },
                _ => Tuple::new(Time(self.time), row),
            };
            self.given.push(spelled(&tuple));
            self.queue.take(&[tuple]);
        }
        self.time += rng.i64(0..3);
        self.queue.finish(Time(self.time), None);
    }

    /// Turns of up to `most` tuples, each of which is written.
    fn write(&mut self, rng: &mut Rng, turns: usize, most: usize) {
        for _ in 0..turns {
            let count = rng.usize(..=most);
            self.give(rng, count);
            self.writer.write(Flush::Never);
        }
    }

    fn end(&mut self) {
        self.queue.finish(Time(self.time), Some(End::default()));
        assert!(self.writer.write(Flush::Never).done);
    }
}

fn open(path: &Path, reading: Reading) -> Result<History, String> {
    History::at::<Mixed>(plan(), path, reading)
}

#[derive(Debug, Default)]
struct Read {
    start: Option<i64>,
    tuples: Vec<String>,
    holes: usize,
    progress: i64,
    stop: Option<Next>,
}

/// Reads until it has to wait or ends, and holds it to its promises about time.
fn read(history: &mut History) -> Result<Read, String> {
    let mut read = Read::default();
    while read.stop.is_none() {
        let mut row = Mixed::NULL;
        let next = history.next(&mut row, Span::ZERO)?;
        let (time, kind) = match next {
            Next::Row(time) => (time.unwrap(), Some(Kind::Data)),
            Next::Marked(Mark::Bridged, time) => (time, Some(Kind::Bridged)),
            Next::Marked(Mark::Gap, time) => (time, Some(Kind::Gap)),
            Next::Hole(Time::MIN) | Next::Wait | Next::End => (Time(read.progress), None),
            Next::Marked(_, time) | Next::Reached(time) | Next::Hole(time) => (time, None),
        };
        assert!(time.0 >= read.progress, "{next:?} after {}", read.progress);
        read.progress = time.0;
        read.tuples.extend(kind.map(|kind| spelled(&Tuple { time, kind, row })));
        match next {
            Next::Marked(Mark::Start, _) => assert_eq!(read.start.replace(time.0), None),
            Next::Hole(_) => read.holes += 1,
            Next::Wait | Next::End | Next::Marked(Mark::End | Mark::Broken, _) => read.stop = Some(next),
            _ => {}
        }
    }
    Ok(read)
}

fn replay(path: &Path) -> Read {
    read(&mut open(path, Reading::Replay).unwrap()).unwrap()
}

fn follow(path: &Path) -> Result<Read, String> {
    read(&mut open(path, Reading::Follow).unwrap())
}

fn from(given: &[String], start: i64) -> &[String] {
    &given[given.partition_point(|tuple| tuple.split(' ').next().unwrap().parse::<i64>().unwrap() < start)..]
}

fn files(folder: &Path) -> Vec<PathBuf> {
    segments(folder).unwrap().into_iter().map(|number| path_of(folder, number)).collect()
}

#[test]
fn format_1_keeps_its_bytes() {
    let (word, half) = (|number: i64| number.to_le_bytes(), |number: u32| number.to_le_bytes());
    let mut head = Head { run: 1, began: 2, sequence: 3, lost: 4, from: -5, age: 6, ..described() };
    head.columns.truncate(1);
    let numbers = [1, 2, 3, 4, -5, 6].map(word).concat();
    let column = [&half(1)[..], b"xf", &half(8), &1_f64.to_le_bytes(), &[0; 8]].concat();
    let body = [&[0, 0], &numbers[..], &half(3), b"log", &half(0), &half(0), &half(1), &column].concat();
    // The checksums are those of Python's `zlib.crc32`.
    assert_eq!(head.bytes(), [&b"QSTRARC\n"[..], &half(1), &half(95), &body, &half(0xabbf_2e34)].concat());
    let block = Block { content: Content::End, length: 1, count: 2, sequence: 3, progress: 4, checksum: 5 };
    let header = [&b"\xffQB\x02"[..], &half(1), &half(2), &word(3), &word(4), &half(5), &half(0x6c5c_3596)];
    assert_eq!(block.header(6, 7)[..], header.concat());

    let folder = TempDir::new().unwrap();
    let mut rig = Rig::new(folder.path(), ALL);
    let row = Mixed { x: 0.5, n: Some(-2), ok: Some(true), tag: Text::literal("é") };
    rig.queue.begin(Time(7), Time::MIN, Moment::Replay);
    rig.queue.take(&[Tuple::new(Time(7), row), Tuple::gap(Time(8)), Tuple::new(Time(9), Mixed::NULL)]);
    rig.queue.finish(Time(10), None);
    rig.writer.write(Flush::Never);
    let full =
        [&[0][..], &word(7), &0.5_f64.to_le_bytes(), &[1], &(-2_i32).to_le_bytes(), &[1], &half(2)].concat();
    let null = [&[0][..], &word(9), &word(0x7ff8 << 48), &[0, 2], &half(0)].concat();
    let records = [&full[..], "é".as_bytes(), &[2], &word(8), &null].concat();
    assert!(fs::read(folder.path().join("000000000001.qsa")).unwrap().ends_with(&records));
    let progress_file = [&b"QSTRPRG\n"[..], &word(1), &word(3), &word(10), &half(0x13cc_8aba)].concat();
    assert_eq!(fs::read(folder.path().join("progress")).unwrap(), progress_file);

    // Its state in a snapshot: the writer's, two flags, four counters and no error.
    let began = entries(folder.path()).unwrap()[0].head.began;
    let writer = [1, began, 3, 0, 10, 3, 1, 9, 10].map(word).concat();
    let counters = [3, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0].map(word).concat();
    assert_eq!(saved(&mut rig.writer), [&writer[..], &[1, 0], &counters, &[0]].concat());
}

#[test]
fn a_follower_gets_every_tuple_and_the_exact_progress_as_they_are_written() {
    for seed in seeds(10) {
        let (folder, mut rng) = (TempDir::new().unwrap(), Rng::with_seed(seed));
        let mut rig = Rig::new(folder.path(), Keep { span: Span(3000), ..ALL });
        let (mut history, mut seen) = (open(folder.path(), Reading::Follow).unwrap(), Vec::new());
        for _ in 0..100 {
            let (turns, most) = (rng.usize(1..4), rng.choice([0, 60]).unwrap());
            rig.write(&mut rng, turns, most);
            let read = read(&mut history).unwrap();
            assert!(read.stop == Some(Next::Wait) && (read.progress == rig.time || read.progress == 0));
            seen.extend(read.tuples);
        }
        // Between blocks, the progress file tells of progress.
        rig.queue.finish(Time(rig.time + 9), None);
        rig.writer.write(Flush::Always);
        assert_eq!(read(&mut history).unwrap().progress, rig.time + 9);
        rig.end();
        assert_eq!(read(&mut history).unwrap().stop, Some(Next::Marked(Mark::End, Time(rig.time + 9))));
        assert!(seen == rig.given && files(folder.path()).len() > 5);
    }
}

#[test]
fn the_silence_before_a_kill_outlasts_the_restart() {
    let (folder, mut rng) = (TempDir::new().unwrap(), Rng::with_seed(6));
    let mut rig = Rig::new(folder.path(), ALL);
    rig.write(&mut rng, 3, 9);
    rig.queue.finish(Time(1000), None);
    rig.writer.write(Flush::Always);
    let given = rig.given.clone();
    drop(rig);
    Rig::new(folder.path(), ALL).write(&mut rng, 3, 9);
    let read = replay(&path_of(folder.path(), 1));
    assert_eq!((read.tuples, read.progress, read.holes), (given, 1000, 0));
}

#[test]
fn a_follower_that_is_overtaken_says_so() {
    let (folder, mut rng) = (TempDir::new().unwrap(), Rng::with_seed(1));
    let mut rig = Rig::new(folder.path(), Keep { span: Span(300), ..ALL });
    let mut history = open(folder.path(), Reading::Follow).unwrap();
    rig.write(&mut rng, 100, 30);
    assert!(read(&mut history).unwrap_err().ends_with("they have been overwritten"));
}

#[test]
fn what_the_queue_lost_is_counted_and_leaves_a_hole() {
    for seed in seeds(20) {
        let (folder, mut rng) = (TempDir::new().unwrap(), Rng::with_seed(seed));
        let mut rig = Rig::new(folder.path(), ALL);
        rig.write(&mut rng, 5, 30);
        let kept = rig.given.len() + 64;
        (0..5).for_each(|_| rig.give(&mut rng, 20));
        let resumed = rig.given.len();
        rig.writer.write(Flush::Always);
        rig.write(&mut rng, 5, 30);
        let (all, followed) = (replay(folder.path()), follow(folder.path()).unwrap());
        assert_eq!((all.holes, rig.stats.lost.count()), (1, 36));
        assert_eq!(all.tuples, [&rig.given[..kept], &rig.given[resumed..]].concat());
        assert_eq!(followed.tuples, from(&rig.given, followed.start.unwrap()));
        assert!(followed.holes == 0 && followed.tuples.len() + 12 > rig.given.len() - resumed);
    }
}

/// The records up to the end of each block of the segment `number`.
fn ends(folder: &Path, number: u64) -> Vec<(u64, usize)> {
    let segment = Segment::open(folder, number).unwrap().unwrap();
    let bytes = fs::read(&segment.path).unwrap();
    let mut ends = vec![(segment.start, segment.head.sequence as usize)];
    while let Some(&(at, records)) = ends.last().filter(|(at, _)| (*at as usize) < bytes.len()) {
        let field = |place: u64| u32::from_le_bytes(*bytes[(at + place) as usize..].first_chunk().unwrap());
        ends.push((at + 36 + u64::from(field(4)), records + field(8) as usize));
    }
    ends
}

#[test]
fn a_tail_that_is_torn_at_any_byte_opens_with_every_whole_block_and_goes_on() {
    let (folder, mut rng) = (TempDir::new().unwrap(), Rng::with_seed(3));
    let mut rig = Rig::new(folder.path(), Keep { span: Span(160), ..ALL });
    while files(folder.path()).len() < 3 || ends(folder.path(), 3).len() < 4 {
        rig.write(&mut rng, 1, 4);
    }
    let (given, ends, last) = (rig.given.clone(), ends(folder.path(), 3), path_of(folder.path(), 3));
    drop(rig);
    let bytes = fs::read(&last).unwrap();
    for length in 0..=bytes.len() {
        files(folder.path()).iter().skip(2).for_each(|path| fs::remove_file(path).unwrap());
        fs::write(&last, &bytes[..length]).and(fs::write(folder.path().join(PROGRESS), "")).unwrap();
        let whole = ends.iter().rfind(|(end, _)| *end <= length as u64).unwrap_or(&ends[0]).1;
        let mut next = Rig::new(folder.path(), ALL);
        let before = replay(folder.path());
        assert_eq!((&before.tuples[..], before.holes, before.stop), (&given[..whole], 0, Some(Next::End)));
        next.write(&mut rng, 1, 4);
        assert_eq!(replay(folder.path()).tuples, next.given);
        assert_eq!(replay(&path_of(folder.path(), 1)).tuples, given[..whole]);
    }
}

#[test]
fn damage_at_any_byte_costs_its_block_at_most_and_is_noticed() {
    let (folder, mut rng) = (TempDir::new().unwrap(), Rng::with_seed(4));
    let mut rig = Rig::new(folder.path(), Keep { span: Span(160), ..ALL });
    rig.write(&mut rng, 14, 4);
    rig.end();
    assert!(files(folder.path()).len() > 2);
    for number in segments(folder.path()).unwrap() {
        let (path, ends) = (path_of(folder.path(), number), ends(folder.path(), number));
        let sound = fs::read(&path).unwrap();
        for at in 0..sound.len() {
            let mut bytes = sound.clone();
            bytes[at] ^= rng.u8(1..);
            fs::write(&path, bytes).unwrap();
            let block = ends.windows(2).find(|pair| (pair[0].0..pair[1].0).contains(&(at as u64)));
            let (lost, read) = (block.map_or(0..0, |pair| pair[0].1..pair[1].1), replay(folder.path()));
            let kept = [&rig.given[..lost.start], &rig.given[lost.end..]].concat();
            assert_eq!(read.tuples, kept, "{number} {at}");
            assert_eq!(read.holes, usize::from(!lost.is_empty()));
            if let (Some(block), false) = (block, lost.is_empty()) {
                let place = format!("{} is damaged at byte {}", path.display(), block[0].0);
                assert!(follow(folder.path()).unwrap_err().ends_with(&place));
            }
        }
        fs::write(&path, sound).unwrap();
    }
}

#[test]
fn both_bounds_hold_across_runs_and_spare_other_files() {
    for seed in seeds(6) {
        let (folder, mut rng) = (TempDir::new().unwrap(), Rng::with_seed(seed));
        let others = ["000000000002.qsa", "000000000040.qsa", "7.qsa", "notes.txt"]
            .map(|name| folder.path().join(name));
        others.iter().for_each(|path| fs::write(path, "mine").unwrap());
        let keep =
            if seed % 2 == 0 { Keep { bytes: 100_000, ..ALL } } else { Keep { span: Span(2000), ..ALL } };
        for _ in 0..3 {
            let mut rig = Rig::new(folder.path(), keep);
            for _ in 0..200 {
                rig.write(&mut rng, 1, 60);
                let paths = folder.path().read_dir().unwrap().map(|entry| entry.unwrap().path());
                let lengths =
                    paths.filter(|path| !others.contains(path)).map(|path| fs::metadata(path).unwrap().len());
                assert!(lengths.map(|length| length.next_multiple_of(4096)).sum::<u64>() <= keep.bytes);
            }
            let read = replay(folder.path());
            let start = read.start.unwrap();
            assert_eq!(read.tuples, from(&rig.given, start));
            let is_enough = if seed % 2 == 0 {
                read.tuples.len() > 1500
            } else {
                (2000..2300).contains(&(rig.time - start))
            };
            assert!(is_enough && start > 0 && read.holes == 0, "{start} {} {}", rig.time, read.tuples.len());
        }
        assert!(others.iter().all(|path| fs::read(path).unwrap() == b"mine"));
    }
}

#[test]
fn a_folder_has_one_writer_and_one_stream() {
    let folder = TempDir::new().unwrap();
    let refusal = |head: Head| match Rig::with(folder.path(), ALL, |writer| writer.head = head) {
        Err(Failure::Io(why)) => why,
        _ => "none".into(),
    };
    let first = Rig::new(folder.path(), ALL);
    assert!(refusal(described()).contains("another run, source or sink is writing there"));
    drop(first);
    assert!(refusal(Head { name: "other".into(), ..described() }).contains("it has the history of `log`"));
    // Runs that have written nothing leave nothing.
    assert_eq!([refusal(described()), refusal(described())], ["none"; 2]);
    assert_eq!(segments(folder.path()).unwrap(), [3]);
    fs::write(folder.path().join(PROGRESS), "50 %").unwrap();
    assert!(refusal(described()).contains("of another program"));
}

fn handed_over(mut rig: Rig, folder: &Path) -> Rig {
    let lock = rig.writer.file().unwrap().try_clone().unwrap();
    let mut next = Rig::with(folder, ALL, |writer| writer.progress_file = Some(lock)).unwrap();
    hand_over(&mut rig.writer, &mut next.writer);
    Rig { time: rig.time, given: rig.given, ..next }
}

#[test]
fn a_backfill_counts_only_once_the_replacement_goes_on_with_it() {
    for has_ended in [false, true] {
        let (folder, mut rng) = (TempDir::new().unwrap(), Rng::with_seed(7));
        let (folder, mut earlier) = (folder.path(), Rig::new(folder.path(), ALL));
        earlier.write(&mut rng, 5, 9);
        let given = earlier.given.clone();
        drop(earlier);
        let mut attempt = || {
            let mut rig =
                Rig::with(folder, Keep { span: Span(800), ..ALL }, |writer| writer.is_hidden = true).unwrap();
            rig.write(&mut rng, 20, 9);
            if has_ended {
                rig.end();
            }
            let (rig, seen) = (handed_over(rig, folder), replay(folder));
            assert!(seen.tuples == given && seen.holes == 0 && all_segments(folder).unwrap().len() > 2);
            rig
        };
        // This replacement fails before it has taken over.
        drop(attempt());
        let mut rig = attempt();
        rig.writer.write(Flush::Always);
        assert_eq!(replay(folder).tuples, rig.given);
        let mut runs: Vec<_> = entries(folder).unwrap().into_iter().map(|entry| entry.head).collect();
        runs.dedup_by_key(|head| head.run);
        assert!(runs.iter().map(|head| head.sequence).eq([0, given.len() as u64]));
    }
}

#[test]
fn the_records_of_a_run_without_a_head_are_missed_and_their_numbers_are_not_used_again() {
    let (folder, mut rng) = (TempDir::new().unwrap(), Rng::with_seed(8));
    let mut run = || {
        let mut rig = Rig::new(folder.path(), ALL);
        rig.write(&mut rng, 5, 9);
        rig.given.len() as u64
    };
    let ([first, second], holes) = ([run(), run()], || replay(&path_of(folder.path(), 1)).holes);
    let newest = || entries(folder.path()).unwrap().pop().unwrap().head.sequence;
    fs::write(path_of(folder.path(), 2), [0; 4096]).unwrap();
    assert_eq!(holes(), 1);
    let third = run();
    assert_eq!((holes(), newest()), (1, first + second));
    files(folder.path()).iter().for_each(|path| fs::remove_file(path).unwrap());
    run();
    assert_eq!(newest(), first + second + third);
}

#[test]
fn writer_and_reader_go_on_through_hand_overs() {
    let (folder, mut rng) = (TempDir::new().unwrap(), Rng::with_seed(5));
    let (mut rig, mut seen) = (Rig::new(folder.path(), ALL), Vec::new());
    let mut history = open(folder.path(), Reading::Follow).unwrap();
    for _ in 0..50 {
        rig.write(&mut rng, 2, 9);
        rig = handed_over(rig, folder.path());
        for _ in 0..rng.usize(..12) {
            let mut row = Mixed::NULL;
            if let Next::Row(Some(time)) = history.next(&mut row, Span::ZERO).unwrap() {
                seen.push(spelled(&Tuple::new(time, row)));
            }
        }
        let mut bytes = saved(&mut history);
        let mut tape = Tape::new(Direction::Load, &mut bytes, Time::MIN);
        history = History::resume::<Mixed>(plan(), &mut tape);
        tape.finish().unwrap();
    }
    seen.extend(read(&mut history).unwrap().tuples);
    assert_eq!(
        (replay(folder.path()).tuples, rig.stats.written.count()),
        (rig.given.clone(), rig.given.len() as u64)
    );
    [&mut seen, &mut rig.given].into_iter().for_each(|all| all.retain(|tuple| tuple.contains("Data")));
    assert_eq!(seen, rig.given);
}

fn pages(folder: &Path) -> u64 {
    let files = folder.read_dir().unwrap().map(|entry| entry.unwrap().metadata().unwrap().len());
    files.map(|length| length.next_multiple_of(4096)).sum()
}

/// The tuples of each run, as one reader finds them that walks through all, and what it misses.
fn walk(folder: &Path) -> (Vec<(u64, u32)>, usize) {
    let mut reader = Reader::open(folder, entries(folder).unwrap()[0].place).unwrap().unwrap();
    let (mut runs, mut missed): (Vec<(u64, u32)>, _) = (Vec::new(), 0);
    loop {
        match (reader.next_event().unwrap(), reader.segment.head.run) {
            (Event::Block(block), run) if block.count > 0 => match runs.last_mut() {
                Some(last) if last.0 == run => last.1 += block.count,
                _ => runs.push((run, block.count)),
            },
            (Event::Missing(missing), _) => missed += missing.records.count(),
            (Event::Tail, _) => return (runs, missed),
            _ => {}
        }
    }
}

#[test]
fn ten_thousand_short_runs_push_nothing_out() {
    let (folder, mut rng) = (TempDir::new().unwrap(), Rng::with_seed(9));
    // What `qsc` allows for them, and a tenth of the pages that they would take by themselves.
    let folder = folder.path();
    let keep = Keep { span: Span(1 << 40), bytes: 10_000 * (2 * INNER_HEADS + 3 * 36 + 35) };
    let mut long = Rig::new(folder, keep);
    long.write(&mut rng, 50, 20);
    let (given, mut counts) = (long.given.clone(), vec![long.given.len() as u32]);
    drop(long);
    for run in 0..10_000 {
        let mut rig = Rig::new(folder, keep);
        // One fails to start, and one is killed in a silence.
        if run % 10 != 0 {
            rig.give(&mut rng, 1);
            rig.writer.write(Flush::Never);
            counts.push(1);
        }
        if run % 10 == 1 {
            rig.queue.finish(Time(100), None);
            rig.writer.write(Flush::Always);
        } else if run % 10 != 0 {
            rig.end();
        }
        if run % 1110 == 9 {
            assert_eq!(replay(folder).tuples, rig.given);
        }
    }
    let (runs, missed) = walk(folder);
    assert_eq!((Vec::from_iter(runs.iter().map(|run| run.1)), missed), (counts, 0));
    assert_eq!(replay(&path_of(folder, 1)).tuples, given);
    assert_eq!(replay(&path_of(folder, runs[5000].0)).tuples.len(), 1);
    assert!(pages(folder) <= keep.bytes);
}

#[test]
fn hand_overs_take_no_page_each_and_may_describe_their_records_anew() {
    let (folder, mut rng) = (TempDir::new().unwrap(), Rng::with_seed(10));
    let (folder, mut rig) = (folder.path(), Rig::new(folder.path(), ALL));
    for _ in 0..1000 {
        rig.write(&mut rng, 1, 2);
        rig = handed_over(rig, folder);
    }
    assert_eq!(replay(folder).tuples, rig.given);
    assert!(pages(folder) < 100 * 4096);
    drop(rig);
    let mut scaled = described();
    scaled.columns[0].scale = 2.0;
    let before = files(folder);
    Rig::with(folder, ALL, |writer| writer.head = scaled.clone()).unwrap().write(&mut rng, 1, 2);
    assert_eq!(
        (entries(folder).unwrap().pop().unwrap().head.columns, files(folder)),
        (scaled.columns, before)
    );
}

#[test]
fn damage_or_a_cut_among_runs_that_share_a_file_gives_no_run_the_records_of_another() {
    let (folder, mut rng) = (TempDir::new().unwrap(), Rng::with_seed(11));
    let (folder, keep) = (folder.path(), Keep { bytes: 100_000, ..ALL });
    let run = |rng: &mut Rng, count| {
        let mut rig = Rig::new(folder, keep);
        rig.give(rng, count);
        rig.end();
    };
    (1..=4).for_each(|count| run(&mut rng, count));
    let ([path], (whole, _)) = (&files(folder)[..], walk(folder)) else { panic!("they share no file") };
    let (sound, progress_file) = (fs::read(path).unwrap(), fs::read(folder.join(PROGRESS)).unwrap());
    for at in Segment::open(folder, 1).unwrap().unwrap().start as usize..sound.len() {
        for width in [1, 200] {
            let mut bytes = sound.clone();
            bytes[at..].iter_mut().take(width).for_each(|byte| *byte ^= 0x55);
            fs::write(path, bytes).and(fs::write(folder.join(PROGRESS), &progress_file)).unwrap();
            let (runs, missed) = walk(folder);
            assert!(
                runs.iter().all(|run| whole.contains(run)) && runs.len() + 1 + width / 200 >= 4,
                "{at} {width}: {runs:?}"
            );
            let found: usize = runs.iter().map(|run| run.1 as usize).sum();
            assert_eq!(found + missed, 10, "{at} {width}: {runs:?}");
        }
        fs::write(path, &sound[..at]).unwrap();
        run(&mut rng, 5);
        let (mut runs, _) = walk(folder);
        assert!(runs.pop().unwrap().1 == 5 && whole.starts_with(&runs), "{at}");
        files(folder).iter().filter(|&other| other != path).for_each(|path| fs::remove_file(path).unwrap());
    }
}

#[test]
fn a_backfill_gives_a_store_only_what_its_run_has_not_given_it() {
    for (history_begins, runs) in [(0, 1), (9000, 2)] {
        let folder = TempDir::new().unwrap();
        let (folder, mut before) = (folder.path(), Rig::new(folder.path(), ALL));
        before.write(&mut Rng::with_seed(12), 10, 9);
        let row = |time| Tuple::new(Time(time), Mixed::NULL);
        before.queue.take(&[row(500), row(500)]);
        before.queue.finish(Time(500), None);
        before.writer.write(Flush::Never);
        let had = before.given.len() as u32 + 2;
        drop(before);
        let hide = |writer: &mut SegmentWriter| (writer.is_hidden, writer.had) = (true, Some(Time(500)));
        let mut rig = Rig::with(folder, ALL, hide).unwrap();
        rig.writer.write(Flush::Always);
        rig.queue.begin(Time(history_begins), Time::MIN, Moment::Replay);
        let times = [3, 500, 500, 501, 9000].into_iter().filter(|&time| time >= history_begins);
        rig.queue.take(&Vec::from_iter(times.map(row)));
        rig.queue.finish(Time(9001), None);
        rig.writer.write(Flush::Never);
        assert_eq!(walk(folder), (vec![(1, had)], 0));
        handed_over(rig, folder).writer.write(Flush::Always);
        let (found, missed) = walk(folder);
        let total = found.iter().map(|run| run.1).sum::<u32>();
        assert_eq!((found.len(), total, missed), (runs, had + 3 - runs as u32, 0));
    }
}
