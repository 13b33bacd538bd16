//! The command line of `qsc`.

use crate::harness::{Finish, Folder, QSC, assert_has, discarded, entries, simulated, target_dir};

fn plan(delay: &str) -> String {
    simulated("a", "1 kHz", "event") + &discarded("out", "a") + &format!("qos.max_delay = '{delay}'\n")
}

#[test]
fn check_takes_many_plans_and_exits_with_the_worst() {
    let folder = Folder::new();
    for (name, text) in [("good.toml", plan("1 s")), ("la,te.toml", plan("1 us")), ("bad.toml", plan("soon"))]
    {
        folder.write(name, text);
    }
    folder.write("other.profile.toml", "");
    folder.run(QSC, "check good.toml other.profile.toml").exits(0);
    let annotated = folder.run(QSC, "check --annotate github la,te.toml good.toml").exits(1);
    assert_has(&annotated.stdout, &["\n::error file=la%2Cte.toml,line=9,title=qsc::the sink `out`"]);
    let all = folder.run(QSC, "check --json bad.toml la,te.toml missing.toml good.toml");
    let all = all.exits(2).says(&["missing.toml"]);
    let admitted = |line: &str| serde_json::from_str::<serde_json::Value>(line).unwrap()["admitted"] == true;
    assert_eq!(all.stdout.lines().map(admitted).collect::<Vec<_>>(), [false, false, false, true]);
}

#[test]
fn plans_saved_on_windows_mean_the_same() {
    let (folder, text) = (Folder::new(), plan("900 µs").replace('\n', "\r\n"));
    let want = folder.qsc("check", &plan("900 us"), "--json").exits(0).stdout;
    let marked = format!("\u{feff}{text}");
    let wide = |text: &str| text.encode_utf16().flat_map(u16::to_le_bytes).collect();
    let narrow: Vec<u8> = text.chars().map(|c| c as u8).collect();
    for bytes in [marked.clone().into_bytes(), wide(&marked), wide(&text), narrow.clone()] {
        folder.write("plan.toml", bytes);
        assert_eq!(folder.run(QSC, "check plan.toml --json").exits(0).stdout, want);
    }
    folder.write("plan.toml", [narrow, "# °C".into()].concat());
    folder.run(QSC, "check plan.toml").exits(2).says(&["line 9", "UTF-8"]);
    folder.qsc("check", "format\u{a0}= 1", &[]).exits(2).says(&["no-break space"]);
    let escaped = "sink.out = { from = 'a', kind = 'csv', path = \"runs\\test.csv\" }";
    folder.qsc("check", escaped, &[]).exits(2).says(&["backslash", "with /"]);
}

#[test]
fn a_rejected_plan_generates_nothing() {
    let folder = Folder::new();
    for verb in ["generate", "build", "run"] {
        folder.qsc(verb, &plan("1 us"), &[]).exits(1).says(&["max_delay"]);
    }
    assert!(!folder.has("generated"));
    assert_eq!(folder.qsc("generate", &plan("1 us"), "--replay-only").exits(0).stdout, "generated/plan\n");
}

#[test]
fn generating_replaces_only_what_it_generated() {
    let folder = Folder::new();
    folder.create("mine/src");
    folder.write("mine/src/main.rs", "mine");
    folder.qsc("generate", &plan("1 s"), "--out mine").exits(2).says(&["main.rs", "--out"]);
    assert!(folder.read("mine/src/main.rs") == "mine" && !folder.has("mine/Cargo.toml"));

    let filtered = simulated("a", "1 kHz", "continuous")
        + "[stream.b]\nfrom = 'a'\nresample = '500 Hz'\n"
        + &discarded("out", "b");
    folder.qsc("generate", &filtered, "--out crate").exits(0);
    folder.write("crate/src/notes.rs", "mine");
    assert!(folder.has("crate/src/taps.rs"));
    folder.qsc("generate", &plan("1 s"), "--out crate").exits(0);
    assert!(!folder.has("crate/src/taps.rs") && folder.has("crate/src/notes.rs"));
}

#[test]
fn a_missing_toolchain_is_named() {
    let folder = Folder::new();
    folder.write("plan.toml", plan("1 s"));
    let built = folder.command(QSC, "build plan.toml").env_remove("CARGO").env("PATH", "").finish();
    built.exits(2).says(&["cargo", "rustup"]);
}

#[test]
fn a_missing_linker_is_named() {
    let folder = Folder::new();
    folder.write("plan.toml", plan("1 s"));
    let rustc = folder.run("rustc", "--print sysroot").exits(0).stdout.trim().to_owned() + "/bin/rustc";
    let built = folder.command(QSC, "build plan.toml").env_clear().env("RUSTC", rustc).finish();
    built.exits(2).says(&["`cc` is not on the PATH", "apt install gcc"]);
}

#[test]
fn a_shell_completes_commands_and_flags() {
    let folder = Folder::new();
    folder.write("qsc.bash", folder.run(QSC, "completions bash").exits(0).stdout);
    let script = r#"source qsc.bash; COMP_WORDS=("$@"); COMP_CWORD=$(($# - 1))
        _qsc qsc "${@: -1}" "${@: -2:1}"; echo "${COMPREPLY[@]}""#;
    let completed =
        |words: &[&str]| folder.command("bash", &["-c", script, "-", "qsc"]).args(words).finish().stdout;
    assert_eq!(completed(&["gen"]), "generate\n");
    assert_eq!(completed(&["build", "--rep"]), "--replay-only\n");
    for shell in ["zsh", "fish"] {
        assert!(folder.run(QSC, &["completions", shell]).exits(0).stdout.contains("replay-only"));
    }
    folder.run(QSC, "completions dos").exits(2).says(&["bash"]);
}

#[test]
fn plans_of_one_name_never_get_each_others_executable() {
    let folder = Folder::new();
    let constant = |value: u8| plan("1 s").replace("random()", &value.to_string());
    // The second crate is older than the build of the first, which is all that Cargo would look at.
    folder.qsc("generate", &constant(2), "--out second").exits(0);
    for (value, name) in [(1, "first"), (2, "second")] {
        let flags = format!("--out {name} -- --replay --duration 1ms --output out=-");
        let rows = folder.qsc("run", &constant(value), flags).exits(0).stdout;
        assert_eq!(rows, format!("time,a_x\n0,{value}.0\n"));
    }
}

/// That of the only plan of this `name` that has been built.
fn manifest_of(name: &str) -> std::path::PathBuf {
    let folders = entries(&target_dir().join("plans")).into_iter();
    folders.map(|folder| folder.join(format!("{name}.manifest.json"))).find(|path| path.exists()).unwrap()
}

#[test]
fn a_run_is_built_incrementally_unless_costs_depend_on_the_build() {
    let folder = Folder::optimised();
    // The cache is shared, and goes by the plan's name.
    let name = format!("edited-{}", std::process::id());
    let file = format!("{name}.toml");
    let run = |text: &str, flags: &str| {
        folder.write(&file, text);
        let mut qsc =
            folder.command(QSC, format!("run {file} --out crate -- --duration 2ms --output out=- {flags}"));
        let rows = qsc.env_remove("CARGO_INCREMENTAL").finish().stdout;
        let manifest = folder.json(manifest_of(&name).to_str().unwrap());
        (rows, manifest["incremental"] == true)
    };
    let constant = |value: u8| plan("1 s").replace("random()", &value.to_string());
    let rows = |value: u8| format!("time,a_x\n0,{value}.0\n0.001,{value}.0\n");
    // It goes back to an earlier text too.
    for (value, flags) in [(1, "--replay"), (2, ""), (1, "--replay")] {
        assert_eq!(run(&constant(value), flags), (rows(value), true));
    }
    let declared = constant(3).replace("kind = 'discard'", "kind = 'discard'\ncost.per_tuple = '1 us'");
    assert_eq!(run(&declared, "--replay"), (rows(3), true));
    assert_eq!(run(&declared, ""), (rows(3), false));
    // That build is there already.
    assert_eq!(run(&declared, "--replay"), (rows(3), false));
    std::fs::remove_dir_all(manifest_of(&name).parent().unwrap()).unwrap();
}
