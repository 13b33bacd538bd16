//! Debian's PostgreSQL on loopback, and `psql`.

use std::fs::{self, Permissions};
use std::net::TcpListener;
use std::os::unix::fs::{MetadataExt, PermissionsExt};
use std::path::{Path, PathBuf};
use std::process::Command;

use tempfile::TempDir;

use crate::checkout::{Result, Words, output};
use crate::system::debian::Unpacked;
use crate::system::process::{Process, until};
use crate::system::{System, certificates};

pub const PASSWORD: &str = "correct:horse battery";
/// It confirms a commit before that is on disk, unless a client asks otherwise.
const SETTINGS: &str = "listen_addresses = '127.0.0.1'\nshared_buffers = 16MB\nfsync = off\njit = off\n\
    synchronous_commit = off\nwal_writer_delay = 10s\ndatestyle = 'German, DMY'\ntimezone = '<+0545>-05:45'\n\
    ssl = on\nssl_cert_file = '../server.pem'\nssl_key_file = '../server.key'\n";
const ACCESS: &str =
    "local all all trust\nhost all dated 127.0.0.1/32 password\nhost all all 127.0.0.1/32 scram-sha-256\n";
/// The user `nobody`, and its group.
const NOBODY: &str = "65534";

/// The server must not run as root, and another user may not reach the checkout. So it lives in a temporary folder.
pub struct Postgres<'a> {
    system: &'a System<'a>,
    home: TempDir,
    programs: Unpacked,
    bin: PathBuf,
    is_root: bool,
    pub port: u16,
}

/// It is stopped as by a crash.
pub struct Running(Process);

impl Drop for Running {
    fn drop(&mut self) {
        let _ = self.0.signal("QUIT").and_then(|()| self.0.exit_code());
    }
}

impl<'a> Postgres<'a> {
    /// Leaves `ca.pem` and `other.pem` in the scenario's folder.
    pub fn install(system: &'a System) -> Result<Self> {
        let packages = ["postgresql", "openssl"];
        let fetched = Unpacked::programs(system.tools.join("postgresql"), &packages, &["postgresql-"])?;
        let home = TempDir::new()?;
        let programs = Unpacked { root: home.path().join("programs") };
        output(Command::new("cp").arg("-r").arg(&fetched.root).arg(&programs.root))?;
        certificates::issue(|| {
            let mut openssl = programs.command("openssl")?;
            openssl.current_dir(&home);
            Ok(openssl)
        })?;
        for name in ["ca.pem", "other.pem"] {
            fs::copy(home.path().join(name), system.folder.join(name))?;
        }
        fs::set_permissions(home.path().join("server.key"), Permissions::from_mode(0o600))?;
        let is_root = fs::metadata(&home)?.uid() == 0;
        if is_root {
            output(Command::new("chown").words(&format!("-R {NOBODY}:{NOBODY}")).arg(home.path()))?;
        }
        let version = programs.find("lib/postgresql")?.read_dir()?.next().ok_or("there is no server")??;
        let (bin, port) =
            (version.path().join("bin"), TcpListener::bind("127.0.0.1:0")?.local_addr()?.port());
        let server = Self { system, home, programs, bin, is_root, port };
        output(server.command("initdb")?.words("-D data -U admin -E UTF8 --no-locale --no-sync"))?;
        let place = format!("port = {port}\nunix_socket_directories = '{}'\n", server.folder().display());
        fs::write(server.folder().join("data/postgresql.conf"), place + SETTINGS)?;
        fs::write(server.folder().join("data/pg_hba.conf"), ACCESS)?;
        Ok(server)
    }

    fn folder(&self) -> &Path {
        self.home.path()
    }

    pub fn socket(&self) -> String {
        format!("{}/.s.PGSQL.{}", self.folder().display(), self.port)
    }

    fn command(&self, program: &str) -> Result<Command> {
        let mut command = Command::new("setpriv");
        if self.is_root {
            command.words(&format!("--reuid={NOBODY} --regid={NOBODY} --clear-groups"));
        }
        self.programs.lend(command.arg(self.bin.join(program)).current_dir(self.folder()))?;
        Ok(command)
    }

    pub fn start(&self) -> Result<Running> {
        let running =
            Running(Process::start(self.system, "server", self.command("postgres")?.words("-D data"))?);
        until("PostgreSQL answers", || self.psql("postgres", "SELECT 1").is_ok()).map(|()| running)
    }

    /// A line for each row, with `|` between its cells and `∅` for NULL.
    pub fn psql(&self, database: &str, statement: &str) -> Result<String> {
        let mut psql = self.command("psql")?;
        psql.words(&format!("-XqAt -P null=∅ -U admin -d {database} -p {} -h", self.port)).arg(self.folder());
        psql.envs([("PGCLIENTENCODING", "UTF8"), ("PGTZ", "UTC0"), ("PGDATESTYLE", "ISO")]);
        Ok(output(psql.arg("-c").arg(statement))?.trim_end().into())
    }

    /// `rig` and `dated` may make tables, and `guest` may not. The one that runs this needs no password on the socket.
    pub fn furnish(&self) -> Result<()> {
        let own = output(Command::new("id").arg("-un"))?;
        self.psql("postgres", "CREATE DATABASE plant")?;
        let users =
            ["rig", "dated", "guest"].map(|user| format!("CREATE USER {user} PASSWORD '{PASSWORD}';"));
        let rights = format!(
            "CREATE USER \"{0}\"; CREATE SCHEMA \"Line 1\" AUTHORIZATION \"{0}\"; \
             REVOKE CREATE ON SCHEMA public FROM PUBLIC; GRANT CREATE ON SCHEMA public TO rig, dated",
            own.trim()
        );
        self.psql("plant", &(users.concat() + &rights))?;
        self.psql("plant", "CHECKPOINT").map(drop)
    }
}
