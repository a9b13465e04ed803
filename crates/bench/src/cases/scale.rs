//! The analysis of a simulated halo exchange on many ranks, by one process and by four.

use std::path::Path;

use anyhow::{Context, Result, ensure};

use crate::analysis::Analysis;
use crate::figures::folder_bytes;
use crate::process::CommandLine;
use crate::rig::Rig;
use crate::table::{Row, Unit};
use crate::{installed, mpi, traces};

pub const RANKS: u32 = 16_384;
pub const EVENTS: u64 = 100_000_000;
const PROCESSES: usize = 4;

pub fn measure(rig: &Rig) -> Result<Vec<Row>> {
    let (experiment, archive) = (rig.path("ours"), rig.path("otf2"));
    traces::generate_experiment(&experiment, RANKS, EVENTS)?;
    traces::generate_otf2(&archive, RANKS, EVENTS)?;
    let [otf2, ours] = rig.compare([&|_: &Path| Analysis::cost(rig, &archive, EVENTS), &|_| {
        Analysis::cost(rig, &experiment, EVENTS)
    }])?;

    let mut rows = Vec::new();
    for (format, [ms, mb]) in [("OTF2", otf2), ("ours", ours)] {
        rows.push(
            Row::new(format!("scale, {format}: time"), ms / 1e3, Unit::Seconds).at_most(30.0),
        );
        rows.push(
            Row::new(format!("scale, {format}: memory"), mb, Unit::Megabytes).at_most(2000.0),
        );
    }
    let share = most_bytes_read(rig, &archive)? / folder_bytes(&archive)?;
    rows.push(
        Row::new("scale, OTF2: most read by one of 4 processes", share, Unit::Percent)
            .at_most(0.35),
    );
    Ok(rows)
}

fn most_bytes_read(rig: &Rig, archive: &Path) -> Result<f64> {
    let compiler = CommandLine::new(installed::program("gcc", "gcc")?).args(["-shared", "-fPIC"]);
    rig.compile(compiler, include_str!("../../workloads/count_reads.c"))?;
    let counted =
        CommandLine::new("env").arg("LD_PRELOAD=./scale").around(&rig.parlens.report(archive));
    let run = rig.run(2, &mpi::launcher(PROCESSES)?.around(&counted))?;
    let shared: serde_json::Value = serde_json::from_str(&run.stdout)?;
    ensure!(
        shared == Analysis::of(rig, archive)?.report,
        "{PROCESSES} processes give another report"
    );
    let counts =
        run.stderr.lines().filter_map(|line| line.strip_prefix("bytes_read=")?.parse().ok());
    counts.reduce(f64::max).context("no reads were counted")
}
