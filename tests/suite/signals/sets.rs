//! A channel set is an array and a loop, and each member gives what it would alone.

use std::collections::HashMap;

use crate::harness::{Folder, assert_same, each, entries, sinks};
use crate::stored::{log, take_over};

const PLAN: &str = include_str!("../../stored/plan-sets.toml");
const MEMBERS: &str = "{0..19}";
/// All but the last have a column for each member.
const STREAMS: [&str; 10] =
    ["plain", "tracked", "levels", "pruned", "slow", "bins", "joined", "keyed", "groups", "folds"];
const REPLAY: &str = "--replay --duration 3s --report report.json";
/// More than one function has room for.
const UNLIKE: usize = 90;

/// The cells of each column, by its name.
fn columns(text: &str) -> HashMap<&str, Vec<&str>> {
    let rows: Vec<Vec<&str>> = text.lines().map(|line| line.split(',').collect()).collect();
    let column = |place: usize| (rows[0][place], rows[1..].iter().map(|row| row[place]).collect());
    (0..rows[0].len()).map(column).collect()
}

/// The plan with three members of each set, which are too few for an array.
fn three_members() -> String {
    let line = |line: &str| match line.contains(MEMBERS) {
        true => each(&line.replace(MEMBERS, "{{}..{}}"), [0, 10, 19]),
        false => format!("{line}\n"),
    };
    PLAN.lines().map(line).collect()
}

/// A name without a number.
fn letters(number: usize) -> String {
    [
        "c".into(),
        [number / 26, number % 26].map(|digit| char::from(b'a' + digit as u8)).iter().collect::<String>(),
    ]
    .concat()
}

/// A stream whose entries are no set. Each reads the one before, and the bits of its number choose its formula.
fn unlike_entries() -> String {
    let entry = |number: usize| {
        let before = if number == 0 { "y".into() } else { letters(number - 1) };
        let terms = (0..7).map(|bit| [" + y", " - prev(y)"][number >> bit & 1]);
        format!("{} = '{before}{}'\n", letters(number), terms.collect::<String>())
    };
    let entries: String = (0..UNLIKE).map(entry).collect();
    format!("[stream.unlike]\nfrom = 'log'\n[stream.unlike.select]\ny = 'y'\n{entries}{}", sinks(["unlike"]))
}

fn assert_unlike_entries(rows: &[Vec<f64>]) {
    assert!(rows.len() > 100);
    for pair in rows.windows(2) {
        let mut wanted = pair[1][1];
        for number in 0..UNLIKE {
            let ones = f64::from(number.count_ones());
            wanted += (7.0 - ones) * pair[1][1] - ones * pair[0][1];
            assert_eq!(pair[1][2 + number], wanted, "{}", letters(number));
        }
    }
}

fn assert_folds(folder: &Folder) {
    let recording = folder.read("recorded/rig.csv");
    let (rig, folds) = (columns(&recording), folder.numbers("folds"));
    assert_eq!(folds.len(), 600);
    for (row, got) in folds.iter().enumerate() {
        let cell = |set: &str, member: u8| rig[&*format!("{set}{member}")][row].parse().unwrap_or(f64::NAN);
        let x =
            |member: u8| if member == 10 { cell("x", member) } else { f64::from(cell("x", member) as f32) };
        let top = (0..20).map(x).fold(f64::NAN, f64::max);
        let bottom = (0..20).map(|member| cell("n", member) + f64::from(member)).fold(f64::NAN, f64::min);
        let first = (0..20).map(|member| cell("n", member)).find(|&n| n > 80.0);
        assert_eq!((got[1], got[2], Some(got[3]).filter(|n| !n.is_nan())), (top, bottom, first), "row {row}");
    }
}

#[test]
fn members_give_what_they_would_alone_and_take_over_their_stored_states() {
    let (whole, alone) = (Folder::new(), Folder::new());
    let executable = whole.build("crate", PLAN, &[]);
    whole.lint("crate");
    for (name, [whole, rest]) in
        STREAMS.iter().zip(take_over("snapshot-sets.bin", PLAN, &executable, &STREAMS))
    {
        assert!(!rest.is_empty() && whole.ends_with(&rest), "{name}");
    }

    [&whole, &alone].iter().for_each(|folder| folder.write("log.csv", log(0..600)));
    whole.run(&executable, format!("{REPLAY} --record recorded")).exits(0);
    alone.run(alone.build("crate", &(three_members() + &unlike_entries()), &[]), REPLAY).exits(0);
    alone.lint("crate");
    let outputs = STREAMS.map(|name| whole.csv(name));
    for (name, output) in STREAMS.iter().zip(&outputs).take(STREAMS.len() - 1) {
        let (all, few) = (columns(output), alone.csv(name));
        for (column, cells) in columns(&few) {
            assert!(cells.len() > 10 && cells == all[column], "`{column}` of `{name}`");
        }
    }
    assert_folds(&whole);
    assert_unlike_entries(&alone.numbers("unlike"));

    whole.run(&executable, format!("{REPLAY} --input rig=recorded/rig.csv")).exits(0);
    STREAMS.iter().zip(&outputs).for_each(|(name, output)| assert_same(&whole.csv(name), output));
}

/// The statements and the fields of the crate for sets of so many members. Tables of numbers do not count.
fn length_of_code(members: usize) -> usize {
    // Every filter needs an edge below half the rate.
    let plan = PLAN.replace(MEMBERS, &format!("{{0..{}}}", members - 1)).replace("{i}.5 Hz", "1.{i}1 Hz");
    let folder = Folder::new();
    folder.qsc("generate", &plan, "--replay-only --out crate").exits(0);
    let files = entries(&folder.path("crate/src")).into_iter();
    let sources = files.filter(|path| path.extension() == Some("rs".as_ref()) && !path.ends_with("plan.rs"));
    let length =
        |text: String| [";", "(", "{", ": "].map(|mark| text.matches(mark).count()).iter().sum::<usize>();
    sources.map(|path| length(std::fs::read_to_string(path).unwrap())).sum()
}

#[test]
fn the_code_does_not_grow_with_a_set() {
    let [few, many] = [40, 120].map(length_of_code);
    assert!(few > 1000 && many <= few, "{few} and {many}");
}
