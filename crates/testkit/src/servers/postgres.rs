//! PostgreSQL.

use std::fs;
use std::net::TcpListener;
use std::os::unix::fs::{MetadataExt, chown};
use std::os::unix::process::CommandExt;
use std::path::PathBuf;
use std::process::{Child, Command, Stdio};
use std::thread::sleep;
use std::time::{Duration, Instant};

use tempfile::TempDir;

use super::LOOPBACK;

const NOBODY: u32 = 65534;
const PASSWORD: &str = "loopback-password";

/// A PostgreSQL server with default limits and a password. It does not sync to disk, so it survives
/// its own crash but not the machine's.
#[derive(Debug)]
pub struct PostgresServer {
    home: TempDir,
    /// PostgreSQL refuses to run as root.
    as_nobody: bool,
    port: u16,
    process: Option<Child>,
}

impl PostgresServer {
    /// Starts one that does not offer TLS.
    pub fn start() -> PostgresServer {
        PostgresServer::initialise().first_start()
    }

    /// Starts one that accepts only TLS, with a self-signed certificate for `localhost` made by `openssl`.
    pub fn start_with_tls() -> PostgresServer {
        let server = PostgresServer::initialise();
        run(&mut server.command(
            "openssl req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -days 2 -subj /CN=localhost \
             -addext subjectAltName=DNS:localhost -keyout data/server.key -out data/server.crt",
        ));
        server.write("data/postgresql.auto.conf", "ssl = on");
        server.write("data/pg_hba.conf", "hostssl all all all scram-sha-256");
        server.first_start()
    }

    /// Starts a standby that follows this server, until `SELECT pg_promote()` is run on it.
    pub fn start_standby(&self) -> PostgresServer {
        let standby = PostgresServer::in_new_home();
        run(standby
            .command("pg_basebackup -D data --write-recovery-conf --no-sync --checkpoint=fast")
            .envs(self.environment()));
        standby.first_start()
    }

    /// The port that it listens on, before and after a restart.
    pub fn port(&self) -> u16 {
        self.port
    }

    /// The URL of its database, with the superuser's name and password.
    pub fn url(&self) -> String {
        format!("postgres://postgres:{PASSWORD}@{LOOPBACK}:{}/postgres", self.port)
    }

    /// The `PG*` variables that say the same as [`url`](Self::url).
    pub fn environment(&self) -> Vec<(&'static str, String)> {
        let port = self.port.to_string();
        let variables = [
            ("PGHOST", LOOPBACK),
            ("PGPORT", &port),
            ("PGUSER", "postgres"),
            ("PGPASSWORD", PASSWORD),
            ("PGDATABASE", "postgres"),
        ];
        variables.map(|(name, value)| (name, value.to_owned())).into()
    }

    /// The certificate of a server started with TLS.
    pub fn certificate(&self) -> PathBuf {
        self.home.path().join("data/server.crt")
    }

    /// Runs SQL with `psql`, and returns what the last statement printed.
    pub fn sql(&self, sql: &str) -> String {
        let mut psql = self.command("psql --no-psqlrc --quiet --no-align --tuples-only --command");
        run(psql.arg(sql).envs(self.environment())).trim().to_owned()
    }

    /// Stops it as a crash would, with no checkpoint and no goodbye.
    pub fn stop(&mut self) {
        if let Some(mut process) = self.process.take() {
            if !self.command("pg_ctl stop -D data -m immediate").output().is_ok_and(|output| output.status.success()) {
                let _ = process.kill();
            }
            let _ = process.wait();
        }
    }

    /// Stops it if it is running, and starts it again with the same data.
    pub fn restart(&mut self) {
        self.stop();
        assert!(self.launch(), "PostgreSQL did not start again:\n{}", self.read("log"));
    }

    fn in_new_home() -> PostgresServer {
        let home = TempDir::with_prefix("stepwright-postgres-").expect("a temporary folder can be made");
        let as_nobody = home.path().metadata().is_ok_and(|folder| folder.uid() == 0);
        if as_nobody {
            chown(&home, Some(NOBODY), Some(NOBODY)).expect("root can give a folder away");
        }
        PostgresServer { home, as_nobody, port: 0, process: None }
    }

    fn initialise() -> PostgresServer {
        let server = PostgresServer::in_new_home();
        server.write("password", PASSWORD);
        run(&mut server
            .command("initdb -D data -U postgres -A scram-sha-256 --pwfile=password -E UTF8 --no-locale --no-sync"));
        server
    }

    fn first_start(mut self) -> PostgresServer {
        // Another process may take the port between our finding it and the server's binding it.
        for _ in 0..5 {
            self.port =
                TcpListener::bind((LOOPBACK, 0)).and_then(|free| free.local_addr()).expect("a port is free").port();
            if self.launch() {
                return self;
            }
        }
        panic!("PostgreSQL did not start:\n{}", self.read("log"));
    }

    /// Returns whether the server came up.
    fn launch(&mut self) -> bool {
        let log = fs::File::create(self.home.path().join("log")).expect("the log can be written");
        let mut command = self.command(&format!("postgres -D data -F -h {LOOPBACK} -p {}", self.port));
        self.process = Some(command.args(["-k", ""]).stderr(log).spawn().expect("postgres must be on PATH"));
        let deadline = Instant::now() + Duration::from_secs(120);
        while Instant::now() < deadline
            && self.process.as_mut().is_some_and(|process| matches!(process.try_wait(), Ok(None)))
        {
            if self.read("log").contains("is ready to accept") {
                return true;
            }
            sleep(Duration::from_millis(20));
        }
        self.stop();
        false
    }

    fn command(&self, line: &str) -> Command {
        let mut words = line.split_whitespace();
        let mut command = Command::new(words.next().expect("a command has a program"));
        command.args(words).current_dir(&self.home).stdin(Stdio::null());
        command.env_clear().envs(std::env::var_os("PATH").map(|path| ("PATH", path)));
        if self.as_nobody {
            command.uid(NOBODY).gid(NOBODY);
        }
        command
    }

    fn read(&self, file: &str) -> String {
        fs::read_to_string(self.home.path().join(file)).unwrap_or_default()
    }

    fn write(&self, file: &str, text: &str) {
        fs::write(self.home.path().join(file), text).expect("the server's folder can be written");
    }
}

impl Drop for PostgresServer {
    fn drop(&mut self) {
        self.stop();
    }
}

fn run(command: &mut Command) -> String {
    let program = command.get_program().display().to_string();
    let output = command.output().unwrap_or_else(|error| panic!("{program} must be on PATH: {error}"));
    assert!(output.status.success(), "{program} failed:\n{}", String::from_utf8_lossy(&output.stderr));
    String::from_utf8_lossy(&output.stdout).into()
}
