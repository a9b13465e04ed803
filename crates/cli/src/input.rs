//! The input of a command, and the part of it that is wanted.

use anyhow::{Context, Result, bail, ensure};
use clap::Args;
use parlens_analysis::Selection;
use parlens_channel::socket::{self, Hello};
use parlens_model::{Nanos, Rank, Trace};
use parlens_otf2::Archive;
use parlens_store::folder::{self, Manifest};
use parlens_store::{Experiment, OpenError};
use rustix::net::RecvFlags;
use rustix::net::sockopt::{Timeout, set_socket_timeout};
use std::ops::RangeInclusive;
use std::path::PathBuf;
use std::time::{Duration, Instant};

const OTHER_NODES_PATIENCE: Duration = Duration::from_secs(2);
const FLUSH_PATIENCE: Duration = Duration::from_secs(5);

#[derive(Args)]
pub struct Input {
    /// An experiment's folder, or an OTF2 archive's anchor or folder
    input: PathBuf,
    /// Only these ranks, as in 0-3,8
    #[arg(long, value_delimiter = ',', value_parser = parse_ranks)]
    ranks: Vec<RangeInclusive<Rank>>,
    /// Only from this time on, as in 2s or 500ms
    #[arg(long, value_parser = parse_time, value_name = "TIME")]
    from: Option<Nanos>,
    /// Only up to this time
    #[arg(long, value_parser = parse_time, value_name = "TIME")]
    until: Option<Nanos>,
}

impl Input {
    pub fn open(&self) -> Result<(Box<dyn Trace>, Selection)> {
        let window = self.from.unwrap_or(Nanos::ZERO)..self.until.unwrap_or(Nanos::MAX);
        ensure!(!window.is_empty(), "--from must be earlier than --until");
        let trace = self.recognise()?;
        let (selection, definitions) =
            (Selection { ranks: self.ranks.clone(), window }, trace.definitions());
        if let Some(last) = definitions.processes.last() {
            ensure!(
                !selection.processes(definitions).is_empty(),
                "--ranks names none of the ranks, which go up to {}",
                last.rank
            );
            let end = definitions
                .locations
                .iter()
                .map(|location| location.span.end)
                .max()
                .unwrap_or_default();
            ensure!(
                selection.window.start <= end,
                "--from is after the end of the run, at {:.3} s",
                end.seconds()
            );
        }
        Ok((trace, selection))
    }

    fn recognise(&self) -> Result<Box<dyn Trace>> {
        self.wait_for_collector();
        match Experiment::open(&self.input) {
            Err(OpenError::NotAnExperiment(_)) if Archive::is_at(&self.input) => {
                Ok(Box::new(Archive::open(&self.input)?))
            }
            Err(error @ OpenError::NotAnExperiment(_)) => {
                bail!("{error}. Nor is it an OTF2 archive")
            }
            experiment => Ok(Box::new(experiment?)),
        }
    }

    /// Their collectors finish a moment after the launcher, unless they were killed with the job.
    pub fn wait_for_other_nodes(&self) {
        let deadline = Instant::now() + OTHER_NODES_PATIENCE;
        while folder::is_running(&self.input) && Instant::now() < deadline {
            std::thread::sleep(Duration::from_millis(10));
        }
    }

    pub fn tidy_after_killed_collector(&self) {
        if let Some(launch) = self.launch().filter(|&launch| socket::connect(launch).is_err()) {
            parlens_collect::remove_staged(&self.input, launch);
        }
    }

    fn launch(&self) -> Option<u64> {
        Manifest::read(Experiment::folder_of(&self.input)).ok()?.launch()
    }

    /// A job that has only just been killed may still have events in this node's memory.
    fn wait_for_collector(&self) -> Option<()> {
        let connection = socket::greet(self.launch()?, Hello::Flush, None).ok()?;
        set_socket_timeout(&connection, Timeout::Recv, Some(FLUSH_PATIENCE)).ok()?;
        rustix::net::recv(&connection, &mut [0; 1], RecvFlags::empty()).ok().map(drop)
    }
}

fn parse_ranks(text: &str) -> Result<RangeInclusive<Rank>> {
    let (first, last) = text.split_once('-').unwrap_or((text, text));
    let rank = |text: &str| {
        text.trim().parse().map(Rank).ok().context("expected a rank, or a range such as 0-3")
    };
    let range = rank(first)?..=rank(last)?;
    ensure!(!range.is_empty(), "the range runs backwards");
    Ok(range)
}

/// A bare number is seconds.
fn parse_time(text: &str) -> Result<Nanos> {
    let duration = match text.parse() {
        Ok(seconds) => Duration::try_from_secs_f64(seconds)?,
        Err(_) => humantime::parse_duration(text)?,
    };
    Ok(Nanos(duration.as_nanos().try_into()?))
}
