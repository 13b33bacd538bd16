//! Mosquitto on loopback, with TLS, a password and persistence, and its own clients.

use std::net::{TcpListener, TcpStream};
use std::process::Command;

use super::debian::Unpacked;
use super::process::{Process, until};
use super::{System, certificates};
use crate::checkout::{Result, Words, output};

pub const USER: &str = "station";
pub const PASSWORD: &str = "correct:horse battery";

pub struct Mosquitto<'a> {
    system: &'a System<'a>,
    programs: Unpacked,
    pub port: u16,
    /// Here its certificate is of X.509 version 1.
    pub dated_port: u16,
}

impl<'a> Mosquitto<'a> {
    /// Leaves `ca.pem` and `broker.secret` in the scenario's folder, and `other.pem`, which has signed nothing.
    pub fn install(system: &'a System) -> Result<Self> {
        let packages = ["mosquitto", "mosquitto-clients", "openssl"];
        let programs = Unpacked::programs(system.tools.join("mosquitto"), &packages, &[])?;
        let free = [TcpListener::bind("127.0.0.1:0")?, TcpListener::bind("127.0.0.1:0")?];
        let (port, dated_port) = (free[0].local_addr()?.port(), free[1].local_addr()?.port());
        let broker = Self { system, programs, port, dated_port };
        certificates::issue(|| broker.command("bin/openssl"))?;
        for request in [
            "req -new -key server.key -subj /CN=localhost -out dated.csr",
            "x509 -req -in dated.csr -CA ca.pem -CAkey ca.key -set_serial 2 -days 2 -out dated.pem",
        ] {
            output(broker.command("bin/openssl")?.words(request))?;
        }
        output(broker.command("bin/mosquitto_passwd")?.args(["-b", "-c", "passwords", USER, PASSWORD]))?;
        system.folder.write("broker.secret", format!("{USER}:{PASSWORD}\n"))?;
        // `user` only keeps root from becoming a user that cannot read this folder.
        let configuration = format!(
            "user root\nlistener {} localhost\ncafile ca.pem\ncertfile server.pem\nkeyfile server.key\n\
             password_file passwords\npersistence true\nmax_queued_messages 0\nset_tcp_nodelay true\n\
             listener {} localhost\ncertfile dated.pem\nkeyfile server.key\n",
            broker.port, broker.dated_port
        );
        system.folder.write("mosquitto.conf", configuration)?;
        Ok(broker)
    }

    fn command(&self, program: &str) -> Result<Command> {
        let mut command = self.system.command(self.programs.find(program)?);
        self.programs.lend(&mut command)?;
        Ok(command)
    }

    pub fn start(&self) -> Result<Process> {
        let mut command = self.command("sbin/mosquitto")?;
        let broker = Process::start(self.system, "mosquitto", command.words("-c mosquitto.conf"))?;
        until("Mosquitto listens", || TcpStream::connect(("127.0.0.1", self.port)).is_ok()).map(|()| broker)
    }

    /// `mosquitto_pub` or `mosquitto_sub`, logged in.
    pub fn client(&self, verb: &str) -> Result<Command> {
        let mut command = self.command(&format!("bin/mosquitto_{verb}"))?;
        command.words(&format!("-h localhost -p {} --cafile ca.pem -u {USER} -P", self.port)).arg(PASSWORD);
        Ok(command)
    }
}
