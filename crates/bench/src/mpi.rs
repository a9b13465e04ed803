//! Builds and launches MPI programs, and compares them bare, under parlens and under EZTrace.

use anyhow::Result;

use crate::figures::folder_bytes;
use crate::installed;
use crate::process::{CommandLine, Finished};
use crate::rig::Rig;

pub fn compiler() -> Result<CommandLine> {
    Ok(CommandLine::new(installed::mpi_program("mpicc", "libopenmpi-dev")?))
}

pub fn launcher(ranks: usize) -> Result<CommandLine> {
    Ok(CommandLine::new(installed::mpi_program("mpirun", "openmpi-bin")?)
        .args(["-n", &ranks.to_string()])
        // Open MPI would not count a hardware thread as a slot.
        .args(["-host", &format!("localhost:{ranks}")])
        // Its own binding would escape the cores that we pinned it to.
        .args(["--bind-to", "none"]))
}

/// An MPI program, run on one core for each rank.
pub struct Job {
    pub program: CommandLine,
    pub ranks: usize,
    /// The fewest events that a whole recording can hold.
    pub least_events: u64,
    /// The figure by which a run is timed.
    pub time: fn(&Finished) -> Result<f64>,
}

impl Job {
    /// The time and the bytes recorded: bare, under parlens and under EZTrace.
    pub fn compare(&self, rig: &Rig) -> Result<[[f64; 2]; 3]> {
        let eztrace = CommandLine::new(installed::program("eztrace", "eztrace")?);
        let mpirun = launcher(self.ranks)?;
        let bare = mpirun.around(&self.program);
        let time = |line: &CommandLine| (self.time)(&rig.run(self.ranks, line)?);
        rig.compare([
            &|_| Ok([time(&bare)?, 0.0]),
            &|folder| {
                let time = time(&rig.parlens.run(folder, &[]).around(&bare))?;
                let bytes = folder_bytes(folder)?;
                rig.parlens.check_recorded(folder, self.least_events)?;
                Ok([time, bytes])
            },
            &|folder| {
                let eztrace = eztrace.clone().args(["-t", "openmpi", "-o"]).arg(folder);
                Ok([time(&mpirun.around(&eztrace).around(&self.program))?, folder_bytes(folder)?])
            },
        ])
    }
}
