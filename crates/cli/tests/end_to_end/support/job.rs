//! One running command, and what came of it.

use rustix::process::Pid;
use std::fs;
use std::os::unix::process::CommandExt;
use std::process::{Child, Command, ExitStatus, Stdio};
use std::time::{Duration, Instant};
use tempfile::NamedTempFile;

const TIMEOUT: Duration = Duration::from_secs(90);

/// Output goes to files, so that waiting for a command never means waiting for its descendants.
pub struct Job {
    line: String,
    child: Child,
    stdout: NamedTempFile,
    stderr: NamedTempFile,
}

impl Job {
    /// Starts `line` as the leader of a new process group.
    pub fn start(line: &str, mut shell: Command) -> Self {
        let [stdout, stderr] = [(); 2].map(|()| NamedTempFile::new().unwrap());
        shell.args(["-c", line]).process_group(0).stdin(Stdio::null());
        shell.stdout(stdout.as_file().try_clone().unwrap());
        shell.stderr(stderr.as_file().try_clone().unwrap());
        Self { line: line.to_owned(), child: shell.spawn().unwrap(), stdout, stderr }
    }

    pub fn pid(&self) -> Pid {
        Pid::from_child(&self.child)
    }

    #[track_caller]
    pub fn finish(mut self) -> Outcome {
        let status = poll(|| self.child.try_wait().unwrap());
        let [stdout, stderr] = [&self.stdout, &self.stderr]
            .map(|file| String::from_utf8_lossy(&fs::read(file).unwrap()).into_owned());
        // The test harness shows this only if the test fails.
        eprintln!("$ {}\n{stdout:.2000}{stderr:.6000}", self.line);
        let status = status.expect("the command timed out");
        assert_ne!(status.code(), Some(101), "the command panicked");
        Outcome { status, stdout, stderr }
    }
}

pub struct Outcome {
    pub status: ExitStatus,
    pub stdout: String,
    pub stderr: String,
}

impl Outcome {
    /// The lines that parlens itself wrote, other than the report.
    pub fn messages(&self) -> Vec<&str> {
        self.stderr.lines().filter(|line| line.starts_with("parlens: ")).collect()
    }

    #[track_caller]
    pub fn only_message(&self) -> &str {
        let [message] = self.messages()[..] else { panic!("expected one message from parlens") };
        message
    }
}

#[track_caller]
pub fn wait_until(what: &str, mut condition: impl FnMut() -> bool) {
    assert!(poll(|| condition().then_some(())).is_some(), "timed out waiting until {what}");
}

fn poll<T>(mut attempt: impl FnMut() -> Option<T>) -> Option<T> {
    let start = Instant::now();
    while start.elapsed() < TIMEOUT {
        if let Some(value) = attempt() {
            return Some(value);
        }
        std::thread::sleep(Duration::from_millis(10));
    }
    None
}
