//! The fleet of `plans/` on Mosquitto: through a restart of the broker and through hand-overs, no
//! result is missing or repeated.

use std::collections::BTreeMap;
use std::fs;
use std::net::UdpSocket;
use std::path::{Path, PathBuf};
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::Relaxed;
use std::thread::{self, sleep};
use std::time::Duration;

use serde_json::Value;

use super::System;
use super::mosquitto::{Mosquitto, PASSWORD, USER};
use super::process::{Process, until};
use crate::checkout::{Folder, Result, Words, ensure, output};

const STATIONS: [&str; 2] = ["inlet", "outlet"];
/// Under this name the broker keeps what the fleet publishes, until `mosquitto_sub` comes back for it.
const READER: &str = "-c -i reader -q 2 -v -t pipeline/+/summary -t pipeline/leak";
const WINDOW: i64 = 100_000_000;

struct Fleet<'a> {
    system: &'a System<'a>,
    broker: Mosquitto<'a>,
    edge: PathBuf,
    central: PathBuf,
}

/// The nanoseconds of a time in seconds that is a whole number of milliseconds.
fn nanos(seconds: f64) -> i64 {
    (seconds * 1e3).round() as i64 * 1_000_000
}

/// The rows of a CSV file by their times, which must not repeat.
fn table(text: &str) -> Result<BTreeMap<i64, Vec<Option<f64>>>> {
    let row = |line: &str| {
        let mut cells = line.split(',').map(|cell| cell.parse().ok());
        (nanos(cells.next().flatten().unwrap_or(0.0)), cells.collect())
    };
    let rows: BTreeMap<_, _> = text.lines().skip(1).map(row).collect();
    ensure(rows.len() + 1 == text.lines().count(), format!("a time is there twice:\n{text}")).map(|()| rows)
}

impl Fleet<'_> {
    fn read(&self, name: &str) -> Result<String> {
        self.system.folder.read(name)
    }

    /// Null until there is one.
    fn report(&self, name: &str) -> Value {
        self.system.folder.json(&format!("{name}.json")).unwrap_or_default()
    }

    fn start(&self, executable: &Path, name: &str, folder: &Path, flags: &[String]) -> Result<Process> {
        let mut command = self.system.command(executable);
        command.current_dir(folder).args(flags).env("BROKER_LOGIN", format!("{USER}:{PASSWORD}"));
        command.arg(format!("--param=broker=localhost:{}", self.broker.port));
        command.arg("--report").arg(self.system.folder.join(format!("{name}.json")));
        Process::start(self.system, name, &mut command)
    }

    /// A folder for a station, which trusts the certificate `ca` and has `login`, or else the right one.
    fn home(&self, name: &str, ca: &str, login: Option<&str>) -> Result<Folder> {
        let folder = Folder(self.system.folder.join(name));
        fs::create_dir(&folder)?;
        folder.write("ca.pem", self.read(ca)?)?;
        folder.write("broker.secret", login.unwrap_or(&self.read("broker.secret")?))?;
        Ok(folder)
    }

    /// Also returns a socket that sends to its meter's.
    fn station(&self, name: &str, folder: &Path, flags: &[&str]) -> Result<(Process, UdpSocket)> {
        let meter = UdpSocket::bind("127.0.0.1:0")?;
        let address = UdpSocket::bind("127.0.0.1:0")?.local_addr()?;
        meter.connect(address)?;
        let params = [format!("--param=station={name}"), format!("--param=meter={address}")];
        let flags: Vec<String> = flags.iter().map(|&flag| flag.into()).chain(params).collect();
        Ok((self.start(&self.edge, name, folder, &flags)?, meter))
    }

    fn hand_over(&self, runs: [(&str, &Process); 2], count: usize) -> Result<()> {
        runs.iter().try_for_each(|(_, run)| run.signal("HUP"))?;
        let has_taken_over = |name: &str| {
            self.read(&format!("{name}.err"))
                .is_ok_and(|said| said.matches("has taken over").count() == count)
        };
        until("the replacements have taken over", || runs.iter().all(|(name, _)| has_taken_over(name)))
    }

    fn tolerate(&self, flags: &[&str]) -> Result<()> {
        output(self.broker.client("pub")?.args(["-t", "pipeline/tolerance/ann"]).args(flags)).map(drop)
    }

    /// Runs the fleet, and returns the broker and the readings that each meter sent.
    fn run(&self) -> Result<(Process, u64)> {
        let (folder, mut broker) = (&self.system.folder, self.broker.start()?);
        output(self.broker.client("sub")?.words(READER).arg("-E"))?;
        self.tolerate(&["--retain", "-q", "1", "-m", "2.5"])?;
        let mut central = self.start(&self.central, "central", folder, &["--record=recorded".into()])?;
        let is_subscribed = |source: &&str| self.report("central")["sources"][source]["connected"] == true;
        until("the central plan has subscribed", || {
            ["inlet", "outlet", "operator"].iter().all(is_subscribed)
        })?;
        let (inlet, entering) = self.station("inlet", folder, &[])?;
        let (outlet, leaving) = self.station("outlet", folder, &[])?;
        until("the stations run", || STATIONS.iter().all(|name| self.report(name)["running"] == true))?;

        let is_over = AtomicBool::new(false);
        let measure = || {
            let mut readings = 0;
            while !is_over.load(Relaxed) {
                // It leaks in every other half second.
                let (flow, leak) = (100 + readings % 7, readings / 50 % 2 * 10);
                entering.send(format!(r#"{{"flow": {flow}, "pressure": 6.5}}"#).as_bytes())?;
                leaving.send(format!(r#"{{"flow": {}, "pressure": 6}}"#, flow - leak).as_bytes())?;
                readings += 1;
                sleep(Duration::from_millis(10));
            }
            std::io::Result::Ok(readings)
        };
        let mut disturb = || {
            sleep(Duration::from_secs(1));
            self.hand_over([("inlet", &inlet), ("central", &central)], 1)?;
            self.tolerate(&["-q", "1", "-m", "plenty"])?;
            sleep(Duration::from_secs(1));
            broker.signal("TERM")?;
            ensure(broker.exit_code()? == Some(0), "Mosquitto has failed")?;
            sleep(Duration::from_millis(500));
            self.hand_over([("inlet", &inlet), ("central", &central)], 2)?;
            broker = self.broker.start()?;
            sleep(Duration::from_secs(2));
            Result::Ok(())
        };
        let (disturbed, readings) = thread::scope(|scope| {
            let meters = scope.spawn(measure);
            let disturbed = disturb();
            is_over.store(true, Relaxed);
            (disturbed, meters.join())
        });
        disturbed?;

        let mut stations = [inlet, outlet];
        stations.iter().try_for_each(|station| station.signal("INT"))?;
        for (name, station) in STATIONS.iter().zip(&mut stations) {
            ensure(station.exit_code()? == Some(0), self.read(&format!("{name}.err"))?)?;
        }
        // A station's last window ends after its stop.
        sleep(Duration::from_millis(300));
        central.signal("INT")?;
        self.strangers_are_refused()?;
        self.version_1_is_explained()?;
        self.spool_outlasts_runs()?;
        ensure(central.exit_code()? == Some(0), self.read("central.err")?)?;
        Ok((broker, readings.map_err(|_| "the meters have panicked")??))
    }

    /// With a wrong password or a broker that it cannot trust, a station spools what it could not
    /// publish, and keeps its own log all the same.
    fn strangers_are_refused(&self) -> Result<()> {
        let cases = [
            ("guessing", "ca.pem", Some("station:guess-1234"), "refuses the login"),
            ("wary", "other.pem", None, "certificate"),
        ];
        let start =
            |(name, ca, login, _)| self.station(name, &self.home(name, ca, login)?, &["--duration=1s"]);
        for ((name, .., why), started) in cases.into_iter().zip(cases.map(start)) {
            let code = started?.0.exit_code()?;
            let (said, sinks) = (self.read(&format!("{name}.err"))?, &self.report(name)["sinks"]);
            let logged = table(&self.read(&format!("{name}/{name}.csv"))?)?.len();
            let is_counted =
                logged >= 10 && sinks["uplink"]["spooled"] == logged && sinks["uplink"]["written"] == 0;
            let is_explained = said.contains(why) && !said.contains("guess-1234");
            ensure(code == Some(3) && is_counted && is_explained, said)?;
        }
        Ok(())
    }

    fn version_1_is_explained(&self) -> Result<()> {
        let mut station = self.system.command(&self.edge);
        station.current_dir(self.home("dated", "ca.pem", None)?);
        station.arg(format!("--param=meter={}", UdpSocket::bind("127.0.0.1:0")?.local_addr()?));
        station.arg(format!("--param=broker=localhost:{}", self.broker.dated_port));
        let _station = Process::start(self.system, "dated", &mut station)?;
        until("the station says why", || {
            self.read("dated.err").is_ok_and(|said| said.contains("X.509 version 1"))
        })
    }

    /// The station with the wrong password is killed in a second run, replayed, and then given the right one.
    fn spool_outlasts_runs(&self) -> Result<()> {
        let (name, folder) = ("guessing", self.system.folder.join("guessing"));
        let set_aside = |run: u32| fs::rename(folder.join("guessing.csv"), folder.join(format!("{run}.csv")));
        set_aside(1)?;
        let (mut station, _) = self.station(name, &folder, &[])?;
        until("it has logged more", || {
            self.read("guessing/guessing.csv").is_ok_and(|log| log.lines().count() > 6)
        })?;
        station.signal("KILL")?;
        station.exit_code()?;
        let spool = fs::read_dir(folder.join("spool"))?.next().ok_or("there is no spool")??.path();
        until("its relay has ended", || fs::File::open(&spool).is_ok_and(|file| file.try_lock().is_ok()))?;
        set_aside(2)?;
        fs::write(folder.join("broker.secret"), self.read("broker.secret")?)?;
        let before = fs::read(&spool)?;
        fs::write(folder.join("meter.csv"), "time,flow,pressure\n")?;
        let replay = ["--replay", "--input=meter=meter.csv", "--output=log=replayed.csv"];
        self.station(name, &folder, &replay)?.0.exit_code()?;
        ensure(fs::read(&spool)? == before, "a replay has touched the spool")?;
        let code = self.station(name, &folder, &["--duration=1s"])?.0.exit_code()?;
        ensure(code == Some(0), self.read("guessing.err")?)?;
        until("the spool is gone", || !spool.exists())?;
        Ok(set_aside(3)?)
    }

    /// Each row that those three runs have logged is published once. The kill may have come between a row
    /// and its log, in either order.
    fn check_spooled(&self, heard: &str) -> Result<()> {
        let time =
            |message: &str| Some(nanos(message.strip_prefix("{\"time\":")?.split(',').next()?.parse().ok()?));
        let mut published: Vec<i64> =
            Self::messages(heard, "pipeline/guessing/summary").filter_map(time).collect();
        published.sort_unstable();
        let mut logs = Vec::new();
        for run in 1..=3 {
            logs.push(Vec::from_iter(table(&self.read(&format!("guessing/{run}.csv"))?)?.into_keys()));
        }
        let last = logs[1].pop().unwrap_or_default();
        published.retain(|time| !(last..=last + WINDOW).contains(time) || logs[2].contains(time));
        ensure(published == logs.concat(), format!("{published:?} is published of {logs:?}"))?;
        let status = output(self.broker.client("sub")?.words("-t pipeline/guessing/status -C 1 -W 5"))?;
        ensure(status.trim() == "offline", "the station is not said to be offline")
    }

    /// The messages of `topic` among what `mosquitto_sub` has printed.
    fn messages<'t>(heard: &'t str, topic: &str) -> impl Iterator<Item = &'t str> {
        heard.lines().filter_map(move |line| line.strip_prefix(topic)?.strip_prefix(' '))
    }

    /// What a station has logged, which has to be whole, and what it has published.
    fn summaries(&self, name: &str, readings: u64, heard: &str) -> Result<BTreeMap<i64, Vec<Option<f64>>>> {
        let logged = table(&self.read(&format!("{name}.csv"))?)?;
        let is_whole = logged.keys().zip(logged.keys().skip(1)).all(|(one, next)| next - one == WINDOW);
        let counted: f64 = logged.values().filter_map(|row| row[2]).sum();
        ensure(is_whole, format!("{name}.csv lacks a window"))?;
        ensure(counted == readings as f64, format!("{name}.csv has {counted} of {readings} readings"))?;
        // Read as the log is, since `serde_json` does not keep the last bit of a number.
        let published = |message: &str| {
            let value = |key: &str| {
                message.split_once(&format!("\"{key}\":"))?.1.split([',', '}']).next()?.parse().ok()
            };
            (nanos(value("time").unwrap_or(0.0)), ["flow", "pressure", "readings"].map(value).to_vec())
        };
        let mut published: Vec<_> =
            Self::messages(heard, &format!("pipeline/{name}/summary")).map(published).collect();
        // `mosquitto_sub` may print a backlog out of order. The central plan would count that as late.
        published.sort_by_key(|&(time, _)| time);
        ensure(
            published == Vec::from_iter(logged.clone()),
            format!("{name} has published other rows than it has logged"),
        )?;
        let uplink = &self.report(name)["sinks"]["uplink"];
        let central = &self.report("central")["sources"][name];
        let is_counted = uplink["written"] == logged.len() && central["read"] == logged.len();
        ensure(
            is_counted && uplink["outages"] == 1 && central["outages"] == 1,
            format!("{name}: {uplink}\n{central}"),
        )?;
        Ok(logged)
    }

    fn check(&self, readings: u64) -> Result<()> {
        // It ends with an error once nothing more has come.
        let heard = self.broker.client("sub")?.words(READER).args(["-W", "2"]).output()?.stdout;
        self.system.folder.write("heard", &heard)?;
        let heard = String::from_utf8(heard)?;
        self.check_spooled(&heard)?;
        let inlet = self.summaries("inlet", readings, &heard)?;
        let outlet = self.summaries("outlet", readings, &heard)?;
        let join = |(time, entering): (&i64, &Vec<Option<f64>>)| {
            let (entering, leaving) = (entering[0], outlet.get(time)?[0]);
            let missing = entering.zip(leaving).map(|(entering, leaving)| entering - leaving);
            Some((*time, vec![entering, leaving, missing]))
        };
        let (joined, live) = (BTreeMap::from_iter(inlet.iter().filter_map(join)), self.read("central.out")?);
        let mut balance = table(&live)?;
        // Beyond that, one station's flow holds until its timeout.
        let ends = joined.keys().next().zip(joined.keys().next_back());
        balance.retain(|time, _| ends.is_some_and(|(first, last)| (first..=last).contains(&time)));
        ensure(
            joined.len() >= 40 && balance == joined,
            "central.out is not the join of inlet.csv and outlet.csv",
        )?;

        let leaks: Vec<_> = joined
            .iter()
            .filter_map(|(&time, row)| Some((time, row[2].filter(|&missing| missing > 2.5)?)))
            .collect();
        let alarm = |line: &str| {
            let (fields, time) = line.strip_prefix("leak ")?.split_once(' ')?;
            fields.split(',').find(|&field| field == "set_by=\"ann\"")?;
            let missing = fields.split(',').find_map(|field| field.strip_prefix("missing="))?;
            Some((time.parse().ok()?, missing.parse().ok()?))
        };
        let alarms = Self::messages(&heard, "pipeline/leak").map(alarm).collect::<Option<_>>();
        let mut alarms: Vec<(i64, f64)> = alarms.ok_or("an alarm is not as line protocol has it")?;
        alarms.retain(|(time, _)| joined.contains_key(time));
        alarms.sort_by_key(|&(time, _)| time);
        ensure(
            leaks.len() >= 10 && alarms == leaks,
            format!("the alarms are {alarms:?}, and not {leaks:?}"),
        )?;

        let report = self.report("central");
        let operator = &report["sources"]["operator"];
        ensure(
            operator["read"] == 1 && operator["malformed"] == 1,
            format!("the operator's messages: {operator}"),
        )?;
        let bound = report["sinks"]["alarms"]["delay_bound_s"].as_f64();
        ensure(
            bound.is_some_and(|bound| (5.0..=5.2).contains(&bound)),
            format!("the bound of {bound:?} s lacks the link"),
        )?;
        for name in ["central.json", "central.err", "inlet.json", "inlet.err"] {
            ensure(!self.read(name)?.contains(PASSWORD), format!("{name} has the password"))?;
        }

        let inputs =
            ["inlet", "outlet", "operator"].map(|name| format!("--input={name}=recorded/{name}.csv"));
        let mut replay = self.system.command(&self.central);
        let replayed = output(replay.words("--replay --output=alarms=alarms.csv").args(inputs))?;
        ensure(replayed == live, format!("the recording gives another balance:\n{replayed}"))
    }
}

pub fn outlasts_its_broker(system: &System) -> Result<()> {
    let build = |name: &str| system.build_committed(&format!("plans/fleet-{name}.toml"));
    let broker = Mosquitto::install(system)?;
    let fleet = Fleet { system, broker, edge: build("edge")?, central: build("central")? };
    let (_broker, readings) = fleet.run()?;
    fleet.check(readings)
}
