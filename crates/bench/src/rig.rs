//! What a case is given to work with: a scratch folder, and ways to build and run programs in it.

use std::fs;
use std::num::NonZeroUsize;
use std::path::{Path, PathBuf};

use anyhow::{Result, ensure};
use rustix::thread::{CpuSet, sched_getaffinity};
use tempfile::TempDir;

use crate::figures::medians;
use crate::installed;
use crate::parlens::Parlens;
use crate::process::{self, CommandLine, Finished};

/// One way to run a case's program, such as bare or under a peer. It is given a folder that
/// does not exist yet, for what it records, and returns the figures of that one run.
pub type Variant<'a, const FIGURES: usize> = &'a dyn Fn(&Path) -> Result<[f64; FIGURES]>;

pub struct Rig<'a> {
    pub parlens: &'a Parlens,
    case: &'a str,
    repeats: NonZeroUsize,
    scratch: TempDir,
}

impl<'a> Rig<'a> {
    pub fn new(case: &'a str, parlens: &'a Parlens, repeats: NonZeroUsize) -> Result<Self> {
        Ok(Self { parlens, case, repeats, scratch: TempDir::with_prefix("parlens-bench-")? })
    }

    /// In the folder where programs run.
    pub fn path(&self, name: &str) -> PathBuf {
        self.scratch.path().join(name)
    }

    pub fn write(&self, name: &str, contents: &str) -> Result<()> {
        Ok(fs::write(self.path(name), contents)?)
    }

    pub fn compile(&self, compiler: CommandLine, source: &str) -> Result<CommandLine> {
        let binary = self.scratch.path().join(self.case);
        fs::write(binary.with_extension("c"), source)?;
        let compile = compiler.args(["-O2", "-g", "-o"]).arg(&binary);
        process::run(&mut compile.arg(binary.with_extension("c")).to_command())?;
        Ok(CommandLine::new(binary))
    }

    /// Runs a command, with all that it starts, on this many cores.
    pub fn run(&self, cores: usize, line: &CommandLine) -> Result<Finished> {
        let taskset = CommandLine::new(installed::program("taskset", "util-linux")?);
        let mut command = taskset.arg("-c").arg(core_list(cores)?).around(line).to_command();
        command.current_dir(self.scratch.path()).envs([
            ("OMP_NUM_THREADS", "1"),
            // Containers often have no other user.
            ("OMPI_ALLOW_RUN_AS_ROOT", "1"),
            ("OMPI_ALLOW_RUN_AS_ROOT_CONFIRM", "1"),
        ]);
        process::run(&mut command)
    }

    /// The median figures of each variant. They take turns, so that a machine whose speed
    /// drifts affects them alike.
    pub fn compare<const VARIANTS: usize, const FIGURES: usize>(
        &self,
        variants: [Variant<FIGURES>; VARIANTS],
    ) -> Result<[[f64; FIGURES]; VARIANTS]> {
        let mut samples = variants.map(|_| Vec::new());
        for round in 1..=self.repeats.get() {
            eprintln!("{}: round {round} of {}", self.case, self.repeats);
            for (variant, samples) in variants.iter().zip(&mut samples) {
                // Removed at once, or a peer's trace would go to disk during the next run.
                let parent = TempDir::new_in(self.scratch.path())?;
                samples.push(variant(&parent.path().join("recording"))?);
            }
        }
        Ok(samples.map(|samples| medians(&samples)))
    }
}

/// The first cores that we are allowed to use, as `taskset` takes them.
fn core_list(count: usize) -> Result<String> {
    let allowed = sched_getaffinity(None)?;
    let cores = (0..CpuSet::MAX_CPU).filter(|&core| allowed.is_set(core));
    let cores: Vec<_> = cores.take(count).map(|core| core.to_string()).collect();
    ensure!(cores.len() == count, "{count} cores are needed, but there is only {}", cores.len());
    Ok(cores.join(","))
}
