//! Sources and the probe against two servers of asyncua.

use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::{fs, thread};

use serde_json::Value;

use super::System;
use super::process::{Process, until};
use crate::checkout::{Result, Words, ensure, output};
use crate::python;

const SECRET: &str = "sealed words";
const CONSTANTS: &str =
    "true,-64.0,65535,4000000000,-4611686018427387905,61.7,6.02214076e+23,Öl 7,idle,1700000000.5,2.5,3.5,0";
const EACH: &str = "kind = 'opcua'\nrate = '20 Hz'\npublish_interval = '50 ms'\nclass = 'step'
columns.count = { type = 'i64', node = 'nsu=urn:line;s=Count' }";
const PKI: &str = "state/qstream/pki";

struct Rig<'a> {
    system: &'a System<'a>,
    python: PathBuf,
    /// The two ports, and the thumbprint.
    facts: Vec<String>,
}

pub fn agrees_with_asyncua(system: &System) -> Result<()> {
    // The build of the libraries often has work for one core only.
    let home = system.tools.join("asyncua");
    let pip = thread::spawn(move || python::with(python::ASYNCUA, &home).map_err(|error| error.to_string()));
    let sound = system.build_committed("xtask/system/opcua.toml");
    let (python, sound) = (pip.join().map_err(|_| "the install of asyncua has panicked")??, sound?);
    system.folder.write("anna.secret", format!("anna:{SECRET}\n"))?;
    system.folder.write("otto.secret", "otto\nopen words")?;
    let faults = include_str!("../../system/opcua-faults.toml");
    let names = faults.lines().filter_map(|line| line.strip_prefix("[source.")?.strip_suffix(']'));
    let sinks =
        names.map(|name| format!("[sink.{name}]\nfrom = '{name}'\nkind = 'csv'\npath = '{name}.csv'\n"));
    let faults = faults.replace("\nEACH\n", &format!("\n{EACH}\n")) + &sinks.collect::<String>();
    let faulty = system.build(&system.folder.write("faults.toml", faults)?)?;
    ensure(!output(Command::new("readelf").arg("-d").arg(&sound))?.contains("NEEDED"), "it is not static")?;

    let mut rig = Rig { system, python, facts: vec!["0".into(); 2] };
    let server = rig.loses_only_an_outage(&sound)?;
    rig.probes()?;
    rig.tells_of_faults(&faulty, &server)?;
    ensure(
        !["first.out", "second.out"].iter().any(|log| rig.read(log).contains("overheard anna")),
        "a password was sent as it is",
    )?;
    let leaks =
        system.command("grep").args(["-rl", "--exclude=anna.secret", SECRET, "."]).arg(&sound).output()?;
    ensure(
        leaks.status.code() == Some(1),
        format!("the password is in {}", String::from_utf8_lossy(&leaks.stdout)),
    )
}

impl Rig<'_> {
    fn read(&self, name: &str) -> String {
        self.system.folder.read(name).unwrap_or_default()
    }

    fn awaits(&self, file: &str, words: &str) -> Result<()> {
        until(&format!("{file} has `{words}`"), || self.read(file).contains(words))
    }

    /// Waits for so many more `lines` in a file.
    fn grows(&self, file: &str, lines: usize) -> Result<()> {
        let wanted = self.read(file).lines().count() + lines;
        until(&format!("{file} grows"), || self.read(file).lines().count() >= wanted)
    }

    /// On the ports that they had before.
    fn serve(&mut self, name: &str) -> Result<Process> {
        let (system, script) = (self.system, self.system.checkout.root.join("xtask/system/opcua_server.py"));
        let server =
            Process::start(system, name, system.command(&self.python).arg(script).args(&self.facts[..2]))?;
        let facts = || {
            Some(
                self.read(&format!("{name}.out"))
                    .lines()
                    .find(|line| line.starts_with(char::is_numeric))?
                    .to_owned(),
            )
        };
        until("the servers listen", || facts().is_some())?;
        self.facts = facts().unwrap_or_default().split(' ').map(String::from).collect();
        Ok(server)
    }

    /// Its certificate is made in the scenario's folder.
    fn client(&self, program: &Path) -> Command {
        let mut command = self.system.command(program);
        command.env("XDG_STATE_HOME", self.system.folder.join("state")).env_remove("STATE_DIRECTORY");
        command
    }

    fn start(&self, name: &str, executable: &Path, flags: &str) -> Result<Process> {
        let [secure, bare, thumbprint] = &self.facts[..] else {
            return Err("the servers have not said where they are".into());
        };
        let params = format!(
            "--param=secure=127.0.0.1:{secure} --param=bare=127.0.0.1:{bare} --param=thumbprint={thumbprint}"
        );
        let mut command = self.client(executable);
        command.words(&format!("{params} --report={name}.json {flags}")).env("WRONG_LOGIN", "anna:guess");
        Process::start(self.system, name, &mut command)
    }

    /// Through a first refusal, a dropped message, a hand-over and a restart of the server, which it returns.
    fn loses_only_an_outage(&mut self, executable: &Path) -> Result<Process> {
        let (folder, first) = (&self.system.folder, self.serve("first")?);
        let mut run = self.start("run", executable, "--record=recorded")?;
        self.awaits(
            "run.err",
            &format!("BadCertificateUntrusted); have the server trust {}", folder.join(PKI).display()),
        )?;
        let mode = fs::metadata(folder.join(PKI).join("private/private.pem"))?.permissions().mode();
        ensure(mode & 0o077 == 0, "others can read the client's key")?;
        fs::copy(folder.join(PKI).join("own/cert.der"), folder.join("trusted.der"))?;
        self.grows("out.csv", 10)?;
        self.grows("levels.csv", 1)?;
        folder.write("drop", "")?;
        self.awaits("run.err", "came only when it was asked for again")?;
        run.signal("HUP")?;
        self.awaits("run.err", "has taken over")?;
        self.awaits("first.out", "Renew SignAndEncrypt Aes256_Sha256_RsaPss")?;
        self.awaits("first.out", "Renew Sign Basic256Sha256")?;
        self.grows("out.csv", 45)?;
        drop(first);
        let second = self.serve("second")?;
        self.awaits("second.out", "login anna")?;
        self.awaits("second.out", "login None")?;
        self.grows("out.csv", 20)?;
        run.signal("TERM")?;
        ensure(run.exit_code()? == Some(0), self.read("run.err"))?;
        ensure(self.read("first.out").matches("login").count() == 2, "the hand-over has made a session")?;

        let (rows, report) = (self.read("out.csv"), folder.json("run.json")?);
        let [bad, uncertain] = check_rows(&rows)?;
        // What came after the stop has been counted too.
        let is_near = |key: &str, least: u64| (least..least + 20).contains(&count(&report, "press", key));
        let exact = [
            ("outages", 1),
            ("republished", 1),
            ("missed", 0),
            ("mistimed", 0),
            ("revised", 0),
            ("insecure", 0),
        ];
        let holds = exact.iter().all(|&(key, number)| count(&report, "press", key) == number);
        ensure(
            holds && is_near("bad", bad) && is_near("uncertain", uncertain),
            report["sources"].to_string(),
        )?;
        let levels = self.read("levels.csv");
        let (values, gaps) = (levels.matches(",7.0\n").count(), levels.matches(",\n").count());
        ensure(
            values > 45 && gaps == 1 && levels.lines().count() == values + 2,
            format!("the levels are\n{levels}"),
        )?;

        let inputs = "--replay --input=press=recorded/press.csv --input=level=recorded/level.csv";
        output(
            self.client(executable)
                .words(inputs)
                .words("--output=out=again.csv --output=levels=levels-again.csv"),
        )?;
        ensure(
            self.read("again.csv") == rows && self.read("levels-again.csv") == levels,
            "the replay differs",
        )?;
        let history = output(self.system.command(self.system.qsc).words("fetch history/press"))?;
        ensure(history == rows, format!("the history is\n{history}"))?;
        Ok(second)
    }

    fn probes(&self) -> Result<()> {
        let (url, qsc) = (format!("opc.tcp://127.0.0.1:{}", self.facts[0]), self.system.qsc);
        let source = output(self.client(qsc).args(["probe", &url]))?;
        let finds = [
            &format!("\ntrust = \"{}\"", self.facts[2]),
            r#"columns.oil_temperature = { type = "f32", node = "nsu=urn:line;s=OilTemperature", unit = "°C" }  # 61.7"#,
            r#"columns.recipe_a = { type = "text(32)", node = 'nsu=urn:line;s=Recipe "A"' }  # Öl 7"#,
            r#"columns."zones_{0..2}" = { type = "f64", node = "nsu=urn:line;s=Zones", element = 0 }  # 1.5, the first of 3"#,
            r#"columns.word = { type = "i32", node = "nsu=urn:line;s=Word" }  # 65535"#,
            r#"# "nsu=urn:line;s=Blob" has no number, flag or text"#,
        ];
        let holds =
            finds.iter().all(|line| source.contains(line)) && source.matches("\ncolumns.").count() == 16;
        ensure(holds, format!("the probe says\n{source}"))?;
        let pasted =
            self.system.folder.write("pasted.toml", source + "[sink.out]\nfrom = 'plc'\nkind = 'discard'")?;
        output(self.client(qsc).arg("check").arg(pasted))?;
        let refusal = self.client(qsc).args(["probe", &url, "--credentials=anna.secret"]).output()?;
        let why = String::from_utf8_lossy(&refusal.stderr);
        ensure(refusal.status.code() == Some(2) && why.contains("is not trusted yet"), why)
    }

    fn tells_of_faults(&self, executable: &Path, server: &Process) -> Result<()> {
        let before = self.read("second.out").matches("login anna").count();
        let mut run = self.start("faults", executable, "")?;
        let says = |source: &str, words: &str| {
            let is_it = |line: &str| line.contains(&format!("source `{source}`")) && line.contains(words);
            until(&format!("`{source}` says `{words}`"), || self.read("faults.err").lines().any(is_it))
        };
        let told = [
            ("unknown", &*format!("write trust = \"{}\"", self.facts[2])),
            ("other", "is not the one in `trust`"),
            ("downgraded", "for security the server offers only: none"),
            ("exposed", "would take the password only unprotected"),
            ("denied", "the login is refused"),
            ("skewed", "is neither signed nor encrypted"),
            ("skewed", "the server queues 5 changes of `count`, not 17"),
            ("skewed", "rows are restamped"),
            ("misfit", "changes of `flooded` have overrun the server's queue"),
            ("misfit", "`narrow` is NULL, since its node has 65535"),
            ("misfit", "does not give ns=3;s=Missing: BadNodeIdUnknown"),
        ];
        told.into_iter().try_for_each(|(source, words)| says(source, words))?;
        ["wrapped.csv", "plain.csv", "skewed.csv", "rough.csv"]
            .iter()
            .try_for_each(|file| self.grows(file, 3))?;
        // One is that of `wrapped`, and one that of `denied`.
        let logins = self.read("second.out").matches("login anna").count() - before;
        ensure(
            logins == 2 && self.read("second.out").contains("overheard otto"),
            format!("there were {logins} logins"),
        )?;
        let orders = [
            ("lose", "and does not have that"),
            ("forge", "has not signed"),
            ("garble", "the client has failed"),
        ];
        for (order, words) in orders {
            self.system.folder.write(order, "")?;
            says("rough", words)?;
            self.grows("rough.csv", 20)?;
        }
        ensure(!self.read("rough.csv").contains(",-1\n"), "a forged value was taken")?;
        // As if the cable were pulled, since nothing closes the connection.
        server.signal("STOP")?;
        says("plain", "the server does not answer in time")?;
        server.signal("CONT")?;
        says("plain", "is connected")?;
        run.signal("TERM")?;
        ensure(run.exit_code()? == Some(1), self.read("faults.err"))?;
        let report = self.system.folder.json("faults.json")?;
        // Which other sources have noticed the silence, and subscribed anew, depends on how long it was.
        let least = [
            ("rough", "outages", 3),
            ("plain", "outages", 1),
            ("misfit", "refused", 1),
            ("misfit", "unfit", 1),
            ("misfit", "queue_overflows", 1),
            ("skewed", "mistimed", 1),
        ];
        let unreached = ["unknown", "other", "downgraded", "exposed", "denied"];
        let holds = least
            .iter()
            .all(|&(source, key, least)| (least..u64::MAX).contains(&count(&report, source, key)))
            && unreached.iter().all(|source| count(&report, source, "read") == 0)
            && count(&report, "rough", "missed") == 1
            && ["late", "malformed"]
                .iter()
                .all(|key| report["sources"]["skewed"][key].as_u64().unwrap_or(0) == 0);
        ensure(holds, report["sources"].to_string())
    }
}

fn count(report: &Value, source: &str, key: &str) -> u64 {
    report["sources"][source][key].as_u64().unwrap_or(u64::MAX)
}

/// Each cycle of the server has to be a row, but for one gap. Returns how many have a bad and an uncertain value.
fn check_rows(rows: &str) -> Result<[u64; 2]> {
    let (mut previous, mut gaps, mut doubted) = (None, 0, [0; 2]);
    for row in rows.lines().skip(1) {
        let (time, values) = row.split_once(',').ok_or("a row has no values")?;
        let Ok(count) = values.split(',').next().unwrap_or_default().parse::<u64>() else {
            ensure(values.chars().all(|c| c == ',') && previous.take().is_some(), format!("a row is {row}"))?;
            gaps += 1;
            continue;
        };
        let flaky = if matches!(count % 10, 3 | 7) { String::new() } else { (count % 10).to_string() };
        // The first row has what holds when the subscription is made, and so no event.
        let pulse =
            if count % 5 == 0 && previous.is_some() { (count / 5).to_string() } else { String::new() };
        let millis = count * 50 + 1;
        let is_next =
            |previous| count == previous + 1 && time == format!("{}.{:03}", millis / 1000, millis % 1000);
        let holds = values == format!("{count},{},{flaky},{pulse},{CONSTANTS}", 2 * count);
        ensure(holds && previous.replace(count).is_none_or(is_next), format!("a row is {row}"))?;
        doubted.iter_mut().zip([3, 7]).for_each(|(number, digit)| *number += u64::from(count % 10 == digit));
    }
    ensure(gaps == 1 && previous.is_some(), format!("there are {gaps} gaps"))?;
    Ok(doubted)
}
