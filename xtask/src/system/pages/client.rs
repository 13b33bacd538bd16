//! A running `qsc monitor`, as Prometheus and other programs see it.

use std::fs::{self, File};
use std::io::{BufRead, BufReader, Read, Write};
use std::net::TcpStream;
use std::process::{Command, Stdio};

use super::Setting;
use crate::checkout::{Result, Words, ensure};
use crate::system::process::{Process, TIMEOUT};

pub struct Monitor {
    pub process: Process,
    pub url: String,
    pub address: String,
    pub token: String,
}

impl Monitor {
    /// Its stderr goes to `monitor.log`.
    pub fn start(setting: &Setting, arguments: &[&str]) -> Result<Self> {
        let mut command = Command::new(&setting.qsc);
        command.arg("monitor").args(arguments).stdout(Stdio::piped()).stderr(File::create("monitor.log")?);
        let mut process = Process(command.spawn()?);
        let url = BufReader::new(process.0.stdout.take().ok_or("no stdout")?).lines().next();
        let url = url.ok_or_else(|| fs::read_to_string("monitor.log").unwrap_or_default())??;
        let parts = url.strip_prefix("http://").and_then(|rest| rest.split_once("/?token="));
        let (address, token) = parts.ok_or(format!("{url} has no token"))?;
        Ok(Self { process, address: address.into(), token: token.into(), url })
    }

    /// The status and the body.
    pub fn get(&self, path: &str, host: &str, token: &str) -> Result<(u16, String)> {
        let (mut stream, mut reply) = (TcpStream::connect(&self.address)?, Vec::new());
        stream.set_read_timeout(Some(TIMEOUT))?;
        write!(
            stream,
            "GET {path} HTTP/1.1\r\nHost: {host}\r\nAuthorization: Bearer {token}\r\nConnection: close\r\n\r\n"
        )?;
        stream.read_to_end(&mut reply)?;
        let reply = String::from_utf8_lossy(&reply);
        let (head, body) = reply.split_once("\r\n\r\n").ok_or("the reply has no body")?;
        Ok((head.split(' ').nth(1).ok_or("the reply has no status")?.parse()?, body.into()))
    }

    pub fn metrics(&self) -> Result<String> {
        let (status, body) = self.get("/metrics", &self.address, &self.token)?;
        ensure(status == 200, format!("/metrics gives {status}: {body}")).map(|()| body)
    }
}

/// Fails unless `promtool` accepts `metrics` without a remark.
pub fn lint(setting: &Setting, metrics: &str) -> Result<()> {
    fs::write("metrics.txt", metrics)?;
    let mut promtool = Command::new(&setting.promtool);
    let output = promtool.words("check metrics").stdin(File::open("metrics.txt")?).output()?;
    ensure(output.status.success(), format!("promtool: {}", String::from_utf8_lossy(&output.stderr)))
}

/// The value of the last sample that starts with `series`.
pub fn value(metrics: &str, series: &str) -> Result<f64> {
    let line = metrics.lines().rfind(|line| line.starts_with(series));
    Ok(line.and_then(|line| line.rsplit(' ').next()).ok_or(format!("no {series} in:\n{metrics}"))?.parse()?)
}
