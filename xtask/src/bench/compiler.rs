//! How quick the compiler is, and how lean its output.

use std::fs;
use std::io::{BufRead, BufReader};
use std::path::Path;
use std::process::Stdio;
use std::time::Instant;

use super::{Bench, Spread, show, timed};
use crate::checkout::{Result, Words, ensure, output};

const HELLO: &str = "fn main() { std::thread::spawn(|| println!(\"hello\")).join().unwrap() }";

/// What it changes, a text of the pantograph, and what it puts after that. `#` is the round.
type Edit = (&'static str, &'static str, &'static str);

const EDITS: [Edit; 3] = [
    ("a gain", "3.4 + 1.5", "#"),
    ("a signal", "5.5 - 0.12", "#"),
    ("a new column", "[stream.summary.aggregate]\n", "most_# = \"max(force) + #\"\n"),
];

const LEFT_OUT: [(&str, &[&str]); 3] = [
    ("the pantograph's executable", &[]),
    (
        "that can replay, report and be monitored",
        &["calibrate", "hand-over", "input", "output", "param", "record"],
    ),
    (
        "with all left out",
        &["calibrate", "hand-over", "input", "monitor", "output", "param", "record", "replay", "report"],
    ),
];

fn edited(plan: &str, (_, place, addition): Edit, round: usize) -> Result<String> {
    ensure(plan.contains(place), format!("the pantograph has no `{place}` to edit"))?;
    Ok(plan.replacen(place, &(place.to_owned() + &addition.replace('#', &round.to_string())), 1))
}

/// 50 sources at rates of their own, each with a chain of 18 streams and a sink: 1,000 operators.
fn large_plan(fuse: bool) -> String {
    let operators = [
        "where = 'x > 0.1'",
        "select = { x = 'sqrt(x) + 1' }",
        "aggregate = { x = 'max(x)' }\nwindow = '1 s'\nevery = '20 ms'",
    ];
    let mut plan = format!("schedule.fuse = {fuse}\n");
    for chain in 0..50 {
        let (rate, delay) = (100 + 7 * chain, 4000 + 200 * chain);
        plan += &format!("[source.s{chain}_0]\nkind = 'simulate'\nrate = '{rate} Hz'\nclass = 'event'\n");
        plan += "columns.x = { type = 'f64', signal = 'random()' }\n";
        for link in 0..18 {
            let operator = operators[link % operators.len()];
            plan += &format!(
                "[stream.s{chain}_{}]\nfrom = 's{chain}_{link}'\nclass = 'event'\n{operator}\n",
                link + 1
            );
        }
        plan += &format!(
            "[sink.out{chain}]\nfrom = 's{chain}_18'\nkind = 'discard'\nqos.max_delay = '{delay} ms'\n"
        );
    }
    plan
}

impl Bench<'_> {
    fn check_time(&self, what: &str, plan: &Path) -> Result<()> {
        let round = || Ok(1e3 * timed(self.pinned(&self.qsc)?.words("check --json").arg(plan))?);
        show(what, format!("{:.1} ms", Spread::measure(round)?));
        Ok(())
    }

    pub(super) fn compiler(&self) -> Result<()> {
        let pantograph = self.checkout.root.join("plans/pantograph.toml");
        self.check_time("check, the pantograph", &pantograph)?;
        for (what, fuse) in
            [("check, 1,000 operators", true), ("check, 1,000 operators in 1,000 tasks", false)]
        {
            self.check_time(what, &self.folder.write("large.toml", large_plan(fuse))?)?;
        }
        let pantograph = fs::read_to_string(pantograph)?;
        let cache = tempfile::tempdir_in(&self.folder)?;
        self.builds(&pantograph, cache.path())?;
        self.edits(&pantograph, cache.path())?;
        self.sizes(&pantograph, cache.path())
    }

    /// The crates that it needs are downloaded already.
    fn builds(&self, pantograph: &str, cache: &Path) -> Result<()> {
        let build = |round: usize| {
            let plan = self.folder.write("edited.toml", edited(pantograph, EDITS[0], round)?)?;
            timed(self.command(&self.qsc).arg("build").arg(&plan).env("CARGO_TARGET_DIR", cache))
        };
        show("a first build of the pantograph", format!("{:.1} s", build(0)?));
        let edits = (1..=3).map(build).collect::<Result<Vec<_>>>()?;
        show("a build after an edit", format!("{:.1} s", Spread::of(edits)));
        Ok(())
    }

    /// The seconds from saving `plan` to the first row of its live run, on one CPU.
    fn first_row(&self, plan: &str, cache: &Path) -> Result<f64> {
        let mut qsc = self.pinned(&self.qsc)?;
        qsc.words("run edited.toml -- --duration 1s")
            .env("CARGO_TARGET_DIR", cache)
            .env_remove("CARGO_INCREMENTAL");
        let start = Instant::now();
        self.folder.write("edited.toml", plan)?;
        let mut run = qsc.stdout(Stdio::piped()).stderr(Stdio::null()).spawn()?;
        let mut lines = BufReader::new(run.stdout.take().ok_or("the run has no stdout")?).lines();
        // The first is the header.
        let (row, seconds) = (lines.nth(1), start.elapsed().as_secs_f64());
        lines.for_each(drop);
        run.wait()?;
        row.ok_or("`qsc run` gave no row")??;
        Ok(seconds)
    }

    fn edits(&self, pantograph: &str, cache: &Path) -> Result<()> {
        show("the first `qsc run`, to its first row", format!("{:.1} s", self.first_row(pantograph, cache)?));
        let mut plan = pantograph.to_owned();
        for edit @ (what, ..) in EDITS {
            let round = |round| {
                plan = edited(&plan, edit, round)?;
                self.first_row(&plan, cache)
            };
            let times = (1..=5).map(round).collect::<Result<Vec<_>>>()?;
            show(&format!("from an edit to the first row: {what}"), format!("{:.2} s", Spread::of(times)));
        }
        Ok(())
    }

    fn sizes(&self, pantograph: &str, cache: &Path) -> Result<()> {
        let kibibytes = |path: &Path| fs::metadata(path).map(|file| file.len() as i64 / 1024);
        let qsc = |words: &str| output(self.command(&self.qsc).words(words).env("CARGO_TARGET_DIR", cache));
        self.folder.write("hello.rs", HELLO)?;
        let flags = ["target-feature=+crt-static", "opt-level=3", "lto", "panic=abort", "strip=symbols"];
        output(self.command("rustc").arg("hello.rs").args(flags.map(|flag| format!("-C{flag}"))))?;
        let hello = kibibytes(&self.folder.join("hello"))?;
        show("a static hello world with a thread", format!("{hello} KiB"));

        self.folder.write("greeting.toml", pantograph)?;
        qsc("generate greeting.toml")?;
        self.folder.write("generated/greeting/src/main.rs", HELLO)?;
        qsc("rebuild generated/greeting greeting")?;
        let linked_alike = kibibytes(&self.folder.join("greeting"))?;
        show("the same, linked as a plan is", format!("{linked_alike} KiB"));

        for (what, parts) in LEFT_OUT {
            // `[target]` is its last table.
            self.folder.write("sized.toml", format!("{pantograph}leave_out = {parts:?}\n"))?;
            let size = kibibytes(qsc("build sized.toml")?.trim_end().as_ref())?;
            show(
                what,
                format!("{size} KiB, which is {} and {} above those", size - hello, size - linked_alike),
            );
        }
        Ok(())
    }
}
