//! Waits, causes and the critical path of a ring of messages, against merely reading it with the
//! OTF2 library. EZTrace's archive will not do: it does not say when a receive completes.

use std::path::{Path, PathBuf};

use anyhow::Result;

use crate::analysis::Analysis;
use crate::process::CommandLine;
use crate::rig::Rig;
use crate::table::{Row, Unit};
use crate::{installed, mpi, traces};

const ROUNDS: u64 = 500_000;
/// On two ranks: four calls, which OTF2 has 14 records for.
const EVENTS_PER_ROUND: [u64; 2] = [2 * 8, 2 * 14];

pub fn measure(rig: &Rig) -> Result<Vec<Row>> {
    let print = CommandLine::new(installed::program("otf2-print", "otf2-tools")?).arg("--silent");
    let program = rig.compile(mpi::compiler()?, include_str!("../../workloads/mpi_storm.c"))?;
    let (plain, long) = (record(rig, &program, ROUNDS)?, record(rig, &program, 10 * ROUNDS)?);
    let cost = |traces: &[PathBuf; 2], format: usize, rounds| {
        Analysis::cost(rig, &traces[format], rounds * EVENTS_PER_ROUND[format])
    };
    let [[read_ms, _], ours, otf2, long_ours, long_otf2] = rig.compare([
        &|_: &Path| Ok([rig.run(2, &print.clone().arg(&plain[1]))?.wall_s * 1e3, 0.0]),
        &|_| cost(&plain, 0, ROUNDS),
        &|_| cost(&plain, 1, ROUNDS),
        &|_| cost(&long, 0, 10 * ROUNDS),
        &|_| cost(&long, 1, 10 * ROUNDS),
    ])?;

    let rows = |format, [ms, mb]: [f64; 2], [long_ms, long_mb]: [f64; 2]| {
        let row = |what, value, unit| Row::new(format!("analysis, {format}: {what}"), value, unit);
        [
            row("time", ms, Unit::Milliseconds).beside("otf2-print", read_ms).ratio_at_most(1.7),
            row("memory", mb, Unit::Megabytes).at_most(256.0),
            row("time of 10× the events", long_ms / ms, Unit::Factor).at_most(11.0),
            row("memory of 10× the events", long_mb / mb, Unit::Factor).at_most(2.0),
        ]
    };
    Ok(rows("OTF2", otf2, long_otf2).into_iter().chain(rows("ours", ours, long_ours)).collect())
}

/// The experiment, and the anchor of the same run in OTF2.
fn record(rig: &Rig, program: &CommandLine, rounds: u64) -> Result<[PathBuf; 2]> {
    let [experiment, archive] =
        ["ours", "otf2"].map(|format| rig.path(&format!("{format}-{rounds}")));
    let job = mpi::launcher(2)?.around(program).args([&rounds.to_string(), "ring"]);
    rig.run(2, &rig.parlens.run(&experiment, &[]).around(&job))?;
    traces::convert_to_otf2(&experiment, &archive)?;
    Ok([experiment, archive.join("traces.otf2")])
}
