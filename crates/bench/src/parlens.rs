//! The `parlens` binary being measured.

use std::env;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};

use anyhow::{Context, Result, ensure};
use serde_json::Value;

use crate::process::{self, CommandLine};

pub struct Parlens {
    binary: PathBuf,
}

impl Parlens {
    pub fn at(path: &Path) -> Result<Self> {
        let binary =
            path.canonicalize().with_context(|| format!("cannot find {}", path.display()))?;
        Ok(Self { binary })
    }

    /// Builds the release binary, and lets cargo say where it went.
    pub fn build() -> Result<Self> {
        let messages = process::run(
            Command::new(env::var_os("CARGO").unwrap_or_else(|| "cargo".into()))
                .args(["build", "--release", "--package", "parlens", "--bin", "parlens"])
                .arg("--message-format=json-render-diagnostics")
                .current_dir(env!("CARGO_MANIFEST_DIR"))
                .stderr(Stdio::inherit()),
        )?;
        let binary = messages
            .stdout
            .lines()
            .filter_map(|line| serde_json::from_str::<Value>(line).ok())
            .find_map(|message| message["executable"].as_str().map(PathBuf::from))
            .context("cargo built no parlens binary")?;
        Ok(Self { binary })
    }

    /// `parlens run`, up to where the measured command goes.
    pub fn run(&self, experiment: &Path, options: &[&str]) -> CommandLine {
        let run = CommandLine::new(&self.binary).args(["run", "--no-report"]).args(options);
        run.arg("-o").arg(experiment).arg("--")
    }

    pub fn report(&self, experiment: &Path) -> CommandLine {
        CommandLine::new(&self.binary).arg("report").arg(experiment).arg("--json")
    }

    /// Fails unless all was recorded, since dropping events would win every comparison.
    pub fn check_recorded(&self, experiment: &Path, least_events: u64) -> Result<()> {
        let json = process::run(&mut self.report(experiment).to_command())?.stdout;
        let report: Value = serde_json::from_str(&json).context("the report is not JSON")?;
        let (events, lost) = (&report["events"], &report["lost_events"]);
        ensure!(
            events.as_u64() >= Some(least_events) && lost == 0,
            "parlens recorded {events} events and lost {lost}; \
             expected at least {least_events} and none lost"
        );
        Ok(())
    }
}
