//! Executables that `leave_out` has made smaller.

use std::fs;
use std::path::Path;

use crate::harness::{Folder, Json, QSC, assert_has, assert_same, committed, compile, example};
use crate::running::Running;

const PARTS: [&str; 9] =
    ["calibrate", "hand-over", "input", "monitor", "output", "param", "record", "replay", "report"];

/// The pantograph, whose last table is `[target]`.
fn without(parts: &[&str]) -> String {
    format!("{}leave_out = {parts:?}\n", example("pantograph.toml"))
}

fn size(path: &Path) -> u64 {
    fs::metadata(path).unwrap().len()
}

fn hello_world(folder: &Folder) -> u64 {
    folder.write("hello.rs", "fn main() { std::thread::spawn(|| println!(\"hello\")).join().unwrap() }");
    let flags = "-Ctarget-feature=+crt-static -Copt-level=3 -Clto -Cpanic=abort -Cstrip=symbols";
    folder.run("rustc", format!("hello.rs {flags}")).exits(0);
    size(&folder.path("hello"))
}

/// Runs `first` live, offers it `second`, and returns what it has said and written a while later.
fn offered(folder: &Folder, first: &Path, second: &Path) -> (String, String) {
    folder.clear("running");
    fs::hard_link(first, folder.path("running")).unwrap();
    let mut command = folder.command(folder.path("running"), &[]);
    let mut running =
        Running::spawn(folder, command.stdout(fs::File::create(folder.path("log.csv")).unwrap()));
    running.until_grown("log.csv", 2);
    folder.remove("running");
    fs::hard_link(second, folder.path("running")).unwrap();
    running.signal("HUP");
    running.until_said("the replacement is refused, and the run goes on", 1);
    running.until_grown("log.csv", 2);
    running.signal("TERM");
    (running.finish().stderr, folder.read("log.csv"))
}

#[test]
fn without_any_part_the_pantograph_is_small_gives_the_same_rows_and_names_what_it_lacks() {
    let folder = Folder::released();
    let built = folder.qsc("build", &without(&PARTS), &[]).exits(0).stdout;
    let lean = Path::new(built.trim_end());
    let above = size(lean).saturating_sub(hello_world(&folder));
    assert!(above <= 300 << 10, "{above} bytes above a hello world");
    assert!(!fs::read_to_string(lean.with_extension("service")).unwrap().contains("ExecReload"));
    let manifest = folder.json(lean.with_extension("manifest.json").to_str().unwrap());
    assert_eq!(manifest["left_out"].sorted_texts(), PARTS);

    let help = folder.run(lean, "--help").exits(0).stdout;
    assert_has(&help, &["--duration", "`leave_out`", &PARTS.join(", ")]);
    for (flags, part) in [
        ("--calibrate", "calibrate"),
        ("--input wire=wire.csv", "input"),
        ("--output valve=made", "output"),
        ("--param wanted=100.0", "param"),
        ("--params rig.toml", "param"),
        ("--record made", "record"),
        ("--replay", "replay"),
        ("--rehearse", "replay"),
        ("--report=made", "report"),
    ] {
        let flag = flags.split([' ', '=']).next().unwrap();
        folder.run(lean, flags).exits(2).says(&[flag, &format!("\"{part}\" in `leave_out`")]);
        assert!(!help.contains(&format!("  {flag} ")) && !folder.has("made"), "{flag}");
    }

    let other = Folder::new();
    let whole = other.build("crate", &example("pantograph.toml"), &[]);
    for (first, second, who) in [(lean, &*whole, "the running executable"), (&whole, lean, "it")] {
        let (said, rows) = offered(&folder, first, second);
        let refusal = format!("goes on: {who} was built with \"hand-over\" in `leave_out`");
        assert_has(&said, &[&refusal, "source wire: ", "worst delay"]);
        let replayed =
            other.run(&whole, format!("--replay --duration {}s", rows.lines().count() / 4 + 1)).stdout;
        // The stop cuts the last window short.
        let rows = rows.trim_end().rsplit_once('\n').unwrap().0;
        assert_same(rows, &replayed[..rows.len()]);
    }

    // Breaches are never left out. Here the process stands still for longer than its bound.
    let mut running = Running::piped(&folder, lean, &[]);
    running.read_lines(2);
    let pid = running.child.id().to_string();
    folder.run(QSC, &["monitor", &pid, "--metrics"]).exits(2).says(&["\"monitor\"", "`leave_out`"]);
    running.signal("STOP");
    std::thread::sleep(std::time::Duration::from_millis(300));
    running.signal("CONT");
    running.until(|folder| folder.read("said").contains("breach at"));
    running.signal("TERM");
    running.finish().says(&["  breach at"]);
}

#[test]
fn a_command_that_needs_a_part_points_at_it() {
    let folder = Folder::new();
    for part in ["hand-over", "monitor", "report"] {
        let needs = format!("`qsc supervise` needs \"{part}\"");
        folder.qsc("supervise", &without(&["record", part]), &[]).exits(2).says(&[&needs, "leave_out = ["]);
    }
    for verb in ["check", "build"] {
        let said = folder.qsc(verb, &without(&["replay"]), "--replay-only").exits(2);
        said.says(&["only replays needs \"replay\""]);
    }
    let misspelt = compile(&without(&["handover"])).err().unwrap();
    assert_has(&misspelt.to_string(), &["did you mean `hand-over`?"]);
}

#[test]
fn the_schema_and_the_runtime_know_the_same_parts() {
    let schema = Folder::new().run(QSC, "schema").exits(0).json();
    let described = &schema["properties"]["target"]["properties"]["leave_out"]["items"]["enum"];
    assert_eq!(described.sorted_texts(), PARTS);
    let host: serde_json::Value = toml::from_str(&committed("runtime/host/Cargo.toml")).unwrap();
    assert_eq!(host["features"]["all-parts"].sorted_texts(), PARTS);

    let folder = Folder::new();
    for part in PARTS {
        folder.qsc("generate", &without(&[part]), "--out crate").exits(0);
        let manifest: serde_json::Value = toml::from_str(&folder.read("crate/Cargo.toml")).unwrap();
        let features = manifest["dependencies"]["qsc-host"]["features"].sorted_texts();
        assert!(PARTS.iter().all(|other| features.contains(other) == (*other != part)), "{features:?}");
    }
}
