//! Traces to analyse, of sizes that this machine could not record.

mod experiment;
mod halo;
mod otf2;

pub use otf2::convert_to_otf2;

use anyhow::Result;
use std::path::Path;

/// Writes an experiment of a simulated halo exchange, with at least this many events.
pub fn generate_experiment(folder: &Path, ranks: u32, events: u64) -> Result<()> {
    experiment::write(&halo::Run::simulate(ranks, events, halo::EVENTS_PER_STEP), folder)
}

/// The same as an OTF2 archive, in which a step takes more events.
pub fn generate_otf2(folder: &Path, ranks: u32, events: u64) -> Result<()> {
    let experiment = tempfile::tempdir()?;
    let run = halo::Run::simulate(ranks, events, halo::RECORDS_PER_STEP);
    experiment::write(&run, experiment.path())?;
    convert_to_otf2(experiment.path(), folder)
}
