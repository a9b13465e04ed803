//! Runs a command to its end, and reads figures from what it printed.

use std::ffi::{OsStr, OsString};
use std::process::Command;
use std::str::FromStr;
use std::time::{Instant, SystemTime, UNIX_EPOCH};

use anyhow::{Context, Result, ensure};

/// A program and its arguments. Unlike a `Command`, it can be nested in another.
#[derive(Clone)]
pub struct CommandLine(Vec<OsString>);

impl CommandLine {
    pub fn new(program: impl AsRef<OsStr>) -> Self {
        Self(vec![program.as_ref().into()])
    }

    pub fn arg(self, argument: impl AsRef<OsStr>) -> Self {
        self.args([argument])
    }

    pub fn args(mut self, arguments: impl IntoIterator<Item: AsRef<OsStr>>) -> Self {
        self.0.extend(arguments.into_iter().map(|argument| argument.as_ref().into()));
        self
    }

    pub fn around(&self, inner: &Self) -> Self {
        self.clone().args(&inner.0)
    }

    pub fn to_command(&self) -> Command {
        let mut command = Command::new(&self.0[0]);
        command.args(&self.0[1..]);
        command
    }
}

pub struct Finished {
    pub launched_unix_s: f64,
    pub wall_s: f64,
    pub stdout: String,
    pub stderr: String,
}

impl Finished {
    /// The number that follows each `label` in the output.
    pub fn numbers_after<T: FromStr>(&self, label: &str) -> impl Iterator<Item = T> {
        let rests = self.stdout.split(label).skip(1);
        rests.filter_map(|rest| rest.split_whitespace().next()?.parse().ok())
    }

    pub fn number_after<T: FromStr>(&self, label: &str) -> Result<T> {
        let first = self.numbers_after(label).next();
        first.with_context(|| format!("no number after `{label}` in:\n{}", self.stdout))
    }
}

pub fn run(command: &mut Command) -> Result<Finished> {
    let launched_unix_s = SystemTime::now().duration_since(UNIX_EPOCH)?.as_secs_f64();
    let launched = Instant::now();
    let output = command.output().with_context(|| format!("cannot start {command:?}"))?;
    let wall_s = launched.elapsed().as_secs_f64();
    let stdout = String::from_utf8_lossy(&output.stdout).into_owned();
    let stderr = String::from_utf8_lossy(&output.stderr).into_owned();
    ensure!(output.status.success(), "{command:?} ended with {}\n{stderr}", output.status);
    Ok(Finished { launched_unix_s, wall_s, stdout, stderr })
}
