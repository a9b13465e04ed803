//! Runs parlens beside its peers and prints how each figure compares with its target.
//!
//! Absolute times move between machines, so most targets are ratios to a peer measured in the
//! same run. Everything is pinned to the cores that the program uses: a cluster has no spare
//! core, so whatever a tool does in the background is paid for by the program.

mod analysis;
mod cases;
mod figures;
mod installed;
mod mpi;
mod parlens;
mod process;
mod rig;
mod table;
mod traces;

use std::num::NonZeroUsize;
use std::path::PathBuf;
use std::process::ExitCode;

use anyhow::{Context, Result};
use clap::builder::PossibleValuesParser;
use clap::{Parser, value_parser};

use crate::cases::{CASES, scale};
use crate::parlens::Parlens;
use crate::rig::Rig;

/// Measures parlens beside uftrace, EZTrace and the OTF2 library. Use an otherwise idle machine.
#[derive(Parser)]
struct Arguments {
    /// The cases to run [default: all]
    #[arg(value_name = "CASE", value_parser = PossibleValuesParser::new(cases::names()))]
    cases: Vec<String>,
    /// How many runs each median is taken over
    #[arg(long, value_name = "N", default_value = "5")]
    repeats: NonZeroUsize,
    /// Measure this binary instead of building the workspace's
    #[arg(long, value_name = "PATH")]
    parlens: Option<PathBuf>,
    /// Only write the traces of the case `scale`, as FOLDER/ours and FOLDER/otf2
    #[arg(long, value_name = "FOLDER", conflicts_with = "cases")]
    generate: Option<PathBuf>,
    #[arg(long, value_name = "N", requires = "generate", default_value_t = scale::RANKS, value_parser = value_parser!(u32).range(1..))]
    ranks: u32,
    #[arg(long, value_name = "N", requires = "generate", default_value_t = scale::EVENTS)]
    events: u64,
}

fn main() -> ExitCode {
    match run(&Arguments::parse()) {
        Ok(()) => ExitCode::SUCCESS,
        Err(error) => {
            eprintln!("parlens-bench: {error:#}");
            ExitCode::FAILURE
        }
    }
}

fn run(arguments: &Arguments) -> Result<()> {
    if let Some(folder) = &arguments.generate {
        traces::generate_experiment(&folder.join("ours"), arguments.ranks, arguments.events)?;
        return traces::generate_otf2(&folder.join("otf2"), arguments.ranks, arguments.events);
    }
    let parlens = match &arguments.parlens {
        Some(path) => Parlens::at(path)?,
        None => Parlens::build()?,
    };

    let mut rows = Vec::new();
    let outcome = CASES
        .iter()
        .filter(|(name, _)| arguments.cases.is_empty() || arguments.cases.iter().any(|c| c == name))
        .try_for_each(|&(name, measure)| {
            let rig = Rig::new(name, &parlens, arguments.repeats)?;
            rows.extend(measure(&rig).with_context(|| format!("case `{name}` failed"))?);
            Ok(())
        });
    // Cases take minutes, so those that finished are shown even if a later one failed.
    if !rows.is_empty() {
        println!("{}", table::render(&rows));
    }
    outcome
}
