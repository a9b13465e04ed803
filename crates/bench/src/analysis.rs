//! Runs `parlens report` and says what it cost.

use std::path::Path;

use anyhow::{Context, Result, ensure};
use serde_json::Value;

use crate::installed;
use crate::process::CommandLine;
use crate::rig::Rig;

const CORES: usize = 2;
const DESCRIPTORS: &str = "--nofile=1024";
const PEAK_FILE: &str = "peak-kilobytes";

pub struct Analysis {
    pub wall_ms: f64,
    pub peak_mb: f64,
    pub report: Value,
}

impl Analysis {
    pub fn of(rig: &Rig, trace: &Path) -> Result<Self> {
        let time = CommandLine::new(installed::program("time", "time")?);
        let limit = CommandLine::new(installed::program("prlimit", "util-linux")?).arg(DESCRIPTORS);
        let line = time.args(["-f", "%M", "-o", PEAK_FILE]).around(&limit);
        let run = rig.run(CORES, &line.around(&rig.parlens.report(trace)))?;
        let peak_kb: f64 = std::fs::read_to_string(rig.path(PEAK_FILE))?.trim().parse()?;
        let report = serde_json::from_str(&run.stdout).context("the report is not JSON")?;
        Ok(Self { wall_ms: run.wall_s * 1e3, peak_mb: peak_kb * 1024.0 / 1e6, report })
    }

    /// The time and the memory, unless the analysis left work undone, which would win every comparison.
    pub fn cost(rig: &Rig, trace: &Path, least_events: u64) -> Result<[f64; 2]> {
        let Self { wall_ms, peak_mb, report } = Self::of(rig, trace)?;
        let is_whole = report["events"].as_u64() >= Some(least_events)
            && report["messages"]["unmatched"] == 0
            && report["causes"][0].is_object()
            && report["critical_path"]["seconds"].as_f64() > Some(0.0);
        ensure!(
            is_whole,
            "the analysis of {} is not whole: {}",
            trace.display(),
            report["warnings"]
        );
        Ok([wall_ms, peak_mb])
    }
}
