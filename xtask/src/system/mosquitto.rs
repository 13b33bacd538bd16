//! Mosquitto on loopback, with TLS, a password and persistence, and its own clients.

use std::fs::{self, File};
use std::net::{TcpListener, TcpStream};
use std::process::{Child, Command, Stdio};
use std::thread::sleep;
use std::time::{Duration, Instant};

use super::debian::Unpacked;
use super::{System, ensure};
use crate::checkout::{Result, output};

pub const USER: &str = "station";
pub const PASSWORD: &str = "correct:horse battery";

/// Waits until `holds` does.
pub fn until(what: &str, mut holds: impl FnMut() -> bool) -> Result<()> {
    let start = Instant::now();
    while !holds() {
        ensure(start.elapsed() < Duration::from_secs(60), format!("it has waited a minute until {what}"))?;
        sleep(Duration::from_millis(10));
    }
    Ok(())
}

/// A process that does not outlive its scenario.
pub struct Process(Child);

impl Process {
    /// Its stdout and stderr go to `NAME.out` and `NAME.err`.
    pub fn start(system: &System, name: &str, command: &mut Command) -> Result<Self> {
        let file = |ending| {
            File::options().create(true).append(true).open(system.folder.join(format!("{name}.{ending}")))
        };
        Ok(Self(command.stdin(Stdio::null()).stdout(file("out")?).stderr(file("err")?).spawn()?))
    }

    pub fn signal(&self, name: &str) -> Result<()> {
        output(Command::new("sh").arg("-c").arg(format!("kill -{name} {}", self.0.id()))).map(drop)
    }

    pub fn exit_code(&mut self) -> Result<Option<i32>> {
        until("a process has ended", || !matches!(self.0.try_wait(), Ok(None)))?;
        Ok(self.0.wait()?.code())
    }
}

impl Drop for Process {
    fn drop(&mut self) {
        let _ = self.0.kill().and_then(|()| self.0.wait());
    }
}

pub struct Mosquitto<'a> {
    system: &'a System<'a>,
    programs: Unpacked,
    pub port: u16,
}

impl<'a> Mosquitto<'a> {
    /// Leaves `ca.pem` and `broker.secret` in the scenario's folder, and `other.pem`, which has signed nothing.
    pub fn install(system: &'a System) -> Result<Self> {
        let packages = ["mosquitto", "mosquitto-clients", "openssl"];
        let programs = Unpacked::programs(system.tools.join("mosquitto"), &packages, &[])?;
        let broker = Self { system, programs, port: TcpListener::bind("127.0.0.1:0")?.local_addr()?.port() };
        let signed =
            "-CA ca.pem -CAkey ca.key -addext subjectAltName=DNS:localhost -addext basicConstraints=CA:FALSE";
        for (name, how) in [("ca", ""), ("other", ""), ("server", signed)] {
            let request = format!(
                "req -x509 -nodes -newkey ec -pkeyopt ec_paramgen_curve:P-256 -days 2 -subj /CN={name} \
                 -keyout {name}.key -out {name}.pem {how}"
            );
            output(broker.command("bin/openssl")?.args(request.split_whitespace()))?;
        }
        output(broker.command("bin/mosquitto_passwd")?.args(["-b", "-c", "passwords", USER, PASSWORD]))?;
        fs::write(system.folder.join("broker.secret"), format!("{USER}:{PASSWORD}\n"))?;
        // `user` only keeps root from becoming a user that cannot read this folder.
        let configuration = format!(
            "user root\nlistener {} localhost\ncafile ca.pem\ncertfile server.pem\nkeyfile server.key\n\
             password_file passwords\npersistence true\nmax_queued_messages 0\nset_tcp_nodelay true\n",
            broker.port
        );
        fs::write(system.folder.join("mosquitto.conf"), configuration)?;
        Ok(broker)
    }

    fn command(&self, program: &str) -> Result<Command> {
        let mut command = self.system.command(self.programs.find(program)?);
        self.programs.lend(&mut command)?;
        Ok(command)
    }

    pub fn start(&self) -> Result<Process> {
        let broker = Process::start(
            self.system,
            "mosquitto",
            self.command("sbin/mosquitto")?.args(["-c", "mosquitto.conf"]),
        )?;
        until("Mosquitto listens", || TcpStream::connect(("127.0.0.1", self.port)).is_ok()).map(|()| broker)
    }

    /// `mosquitto_pub` or `mosquitto_sub`, logged in.
    pub fn client(&self, verb: &str) -> Result<Command> {
        let mut command = self.command(&format!("bin/mosquitto_{verb}"))?;
        command.args([
            "-h",
            "localhost",
            "-p",
            &self.port.to_string(),
            "--cafile",
            "ca.pem",
            "-u",
            USER,
            "-P",
            PASSWORD,
        ]);
        Ok(command)
    }
}
