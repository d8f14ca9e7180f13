//! The real `curfew` binary, run as a child process on the real clock.

use std::ops::Deref;
use std::os::unix::fs::{PermissionsExt, symlink};
use std::path::PathBuf;
use std::process::{Child, Command, ExitStatus, Stdio};

use rustix::process::{Pid, Signal, kill_process};
use tempfile::{NamedTempFile, TempDir};

use super::{Client, RedisServer, eventually};

/// The command `curfew <flags>`, on a free port unless the flags say otherwise, and with none of
/// the caller's variables but PATH.
pub fn curfew(flags: &[impl AsRef<str>]) -> Command {
    let mut command = Command::new(env!("CARGO_BIN_EXE_curfew"));
    command
        .args(flags.iter().map(AsRef::as_ref))
        .env_clear()
        .env("PATH", std::env::var_os("PATH").unwrap())
        .env("CURFEW_LISTEN", "127.0.0.1:0");
    command
}

/// For the embedded Redis: a data folder, and a PATH on which the only server is the one under test.
pub struct Machine(TempDir);

impl Machine {
    pub fn new() -> Self {
        let machine = Self(TempDir::new().unwrap());
        std::fs::create_dir(machine.program("")).unwrap();
        symlink(RedisServer::program(), machine.program("redis-server")).unwrap();
        machine
    }

    pub fn program(&self, name: &str) -> PathBuf {
        self.0.path().join("bin").join(name)
    }

    /// Puts a shell script on the PATH.
    pub fn install(&self, name: &str, script: &str) {
        std::fs::write(self.program(name), format!("#!/bin/sh\n{script}\n")).unwrap();
        std::fs::set_permissions(self.program(name), PermissionsExt::from_mode(0o755)).unwrap();
    }

    pub fn data_dir(&self) -> PathBuf {
        self.0.path().join("données de l'app")
    }

    pub fn curfew(&self) -> Command {
        let mut command = curfew(&["--timezone", "UTC", "--threads", "1", "--data-dir"]);
        command.arg(self.data_dir()).env("PATH", self.program(""));
        command
    }
}

/// A running service. It dereferences to a [`Client`], and is killed when dropped.
pub struct Process {
    child: Running,
    client: Client,
}

/// What a process left behind.
#[derive(Debug)]
pub struct Finished {
    pub status: ExitStatus,
    pub stdout: String,
    pub stderr: String,
}

struct Running {
    child: Child,
    stdout: NamedTempFile,
    stderr: NamedTempFile,
}

impl Process {
    /// Starts the service and waits until it is ready.
    pub async fn start(command: &mut Command) -> Self {
        let process = Self::launch(command).await;
        process.ready().await;
        process
    }

    /// Starts the service and waits only until it listens.
    pub async fn launch(command: &mut Command) -> Self {
        let mut child = Running::spawn(command);
        let mut port = None;
        eventually("the service listens", async || {
            assert!(!child.has_ended(), "curfew ended: {}", read(&child.stderr));
            port = listening_port(&read(&child.stderr));
            port.is_some()
        })
        .await;
        let client = Client::new(([127, 0, 0, 1], port.unwrap()).into());
        Self { child, client }
    }

    /// Runs a command that ends by itself.
    pub async fn run(command: &mut Command) -> Finished {
        Running::spawn(command).finish().await
    }

    /// Runs a command that must refuse to start, and returns its error.
    pub async fn refusal(command: &mut Command) -> String {
        let finished = Self::run(command).await;
        let is_error = matches!(finished.status.code(), Some(1 | 2));
        assert!(is_error, "{command:?}: {finished:?}");
        finished.stderr
    }

    pub fn id(&self) -> u32 {
        self.child.child.id()
    }

    pub fn log(&self) -> String {
        read(&self.child.stderr)
    }

    pub fn signal(&self, signal: Signal) {
        kill_process(Pid::from_child(&self.child.child), signal).unwrap();
    }

    /// Waits for the process to end.
    pub async fn finish(self) -> Finished {
        self.child.finish().await
    }

    /// Sends SIGTERM and waits for the process to end.
    pub async fn terminate(self) -> Finished {
        self.signal(Signal::TERM);
        self.finish().await
    }
}

impl Deref for Process {
    type Target = Client;

    fn deref(&self) -> &Client {
        &self.client
    }
}

impl Running {
    fn spawn(command: &mut Command) -> Self {
        let [stdout, stderr] = [(); 2].map(|()| NamedTempFile::new().unwrap());
        let child = command
            .stdin(Stdio::null())
            .stdout(stdout.reopen().unwrap())
            .stderr(stderr.reopen().unwrap())
            .spawn()
            .unwrap();
        Self { child, stdout, stderr }
    }

    fn has_ended(&mut self) -> bool {
        self.child.try_wait().unwrap().is_some()
    }

    async fn finish(mut self) -> Finished {
        eventually("curfew ends", async || self.has_ended()).await;
        Finished { status: self.child.wait().unwrap(), stdout: read(&self.stdout), stderr: read(&self.stderr) }
    }
}

impl Drop for Running {
    fn drop(&mut self) {
        self.child.kill().unwrap();
        self.child.wait().unwrap();
    }
}

fn read(file: &NamedTempFile) -> String {
    String::from_utf8_lossy(&std::fs::read(file).unwrap()).into_owned()
}

/// The port in the log's `listening` line, whether the log is text or JSON.
fn listening_port(log: &str) -> Option<u16> {
    let line = log.split_inclusive('\n').find(|line| line.contains("listening") && line.ends_with('\n'))?;
    let (_, rest) = line.split_once("address")?;
    let address = rest.trim_start_matches(['=', '"', ':']).split([' ', '"', '\n']).next()?;
    address.rsplit_once(':')?.1.parse().ok()
}
