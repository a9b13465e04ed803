//! What `parlens run` adds before a job's `main` starts, in both ways of launching.

use std::thread;
use std::time::Duration;

use anyhow::{Result, ensure};

use crate::mpi;
use crate::process::CommandLine;
use crate::rig::Rig;
use crate::table::{Row, Unit};

const RANKS: usize = 2;
const TARGET_MS: f64 = 100.0;

pub fn measure(rig: &Rig) -> Result<Vec<Row>> {
    let program = rig.compile(mpi::compiler()?, include_str!("../../workloads/start.c"))?;
    let mpirun = mpi::launcher(RANKS)?;
    let bare = mpirun.around(&program);
    let [bare, around, under] = rig.compare([
        &|_| launch(rig, &bare),
        &|folder| launch(rig, &rig.parlens.run(folder, &[]).around(&bare)),
        &|folder| launch(rig, &mpirun.around(&rig.parlens.run(folder, &[])).around(&program)),
    ])?;

    let [around_start, around_whole] = [around[0] - bare[0], around[1] - bare[1]];
    let [under_start, under_whole] = [under[0] - bare[0], under[1] - bare[1]];
    let row = |measure, added_ms| Row::new(measure, added_ms, Unit::Milliseconds);
    Ok(vec![
        row("start: added before main, around mpirun", around_start).at_most(TARGET_MS),
        row("start: added before main, under mpirun", under_start).at_most(TARGET_MS),
        row("start: added in all, around mpirun", around_whole),
        row("start: added in all, under mpirun", under_whole),
    ])
}

/// Milliseconds until the last rank's `main` starts, and until the command ends.
fn launch(rig: &Rig, line: &CommandLine) -> Result<[f64; 2]> {
    let run = rig.run(RANKS, line)?;
    // Under a launcher the collector may outlive the command; keep it out of the next run.
    thread::sleep(Duration::from_millis(300));

    let mains: Vec<f64> = run.numbers_after("main_at=").collect();
    ensure!(mains.len() == RANKS, "not every rank said when it started:\n{}", run.stdout);
    let last_unix_s = mains.into_iter().fold(f64::MIN, f64::max);
    Ok([(last_unix_s - run.launched_unix_s) * 1e3, run.wall_s * 1e3])
}
