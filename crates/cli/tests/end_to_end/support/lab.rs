//! The place where a test works.

use super::job::{Job, Outcome, wait_until};
use super::processes::Process;
use super::{Mpi, PROGRAMS, Report};
use rustix::process::Signal;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::{env, fs};
use tempfile::TempDir;

const MARK: &str = "PARLENS_TEST_LAB";

/// A temporary folder in which a test runs shell commands, as a user would type them.
///
/// They find `parlens` on the path; `$MPICC`, `$MPICXX`, `$MPIFC` and `$MPIRUN` of the chosen MPI;
/// and source code in `$PROGRAMS` and `$WORKLOADS`. Whatever they leave running is killed at the end.
pub struct Lab {
    folder: TempDir,
    pub mpi: Mpi,
}

impl Lab {
    pub fn new() -> Self {
        Self::with(Mpi::OPEN_MPI_4)
    }

    pub fn with(mpi: Mpi) -> Self {
        let lab = Self { folder: TempDir::new_in(env!("CARGO_TARGET_TMPDIR")).unwrap(), mpi };
        // Not a symbolic link: on the test cluster, this folder is all that the hosts share.
        fs::create_dir(lab.path("bin")).unwrap();
        let (built, own) = (env!("CARGO_BIN_EXE_parlens"), lab.path("bin/parlens"));
        fs::hard_link(built, &own).or_else(|_| fs::copy(built, &own).map(drop)).unwrap();
        lab
    }

    pub fn path(&self, name: impl AsRef<Path>) -> PathBuf {
        self.folder.path().join(name)
    }

    pub fn start(&self, line: &str) -> Job {
        let mut shell = Command::new("/bin/sh");
        // `ip` is in a folder that ordinary users may not have on their path.
        let path =
            format!("{}:{}:/usr/sbin", self.path("bin").display(), env::var("PATH").unwrap());
        shell
            .current_dir(&self.folder)
            .envs(self.mpi.environment())
            .env("PATH", path)
            .env("PROGRAMS", PROGRAMS)
            .env("WORKLOADS", concat!(env!("CARGO_MANIFEST_DIR"), "/../bench/workloads"))
            .env("OMP_NUM_THREADS", "1")
            // Open MPI cannot remove its files after a kill, so they had better be in here.
            .env("OMPI_MCA_btl_vader_backing_directory", self.folder.path())
            .env(MARK, self.folder.path());
        Job::start(line, shell)
    }

    /// Runs a command that may fail.
    #[track_caller]
    pub fn attempt(&self, line: &str) -> Outcome {
        self.start(line).finish()
    }

    /// Runs a command that must succeed.
    #[track_caller]
    pub fn run(&self, line: &str) -> Outcome {
        let outcome = self.attempt(line);
        assert_ne!(outcome.status.code(), Some(127), "is a test dependency missing? {line}");
        assert!(outcome.status.success(), "{}: {line}", outcome.status);
        outcome
    }

    /// Builds `$PROGRAMS/NAME.c` with the MPI as `./NAME`.
    #[track_caller]
    pub fn build(&self, name: &str) {
        self.compile("$MPICC", name);
    }

    /// Like [`Self::build`], without MPI.
    #[track_caller]
    pub fn build_serial(&self, name: &str) {
        self.compile("gcc", name);
    }

    #[track_caller]
    pub fn compile(&self, compiler: &str, name: &str) {
        self.run(&format!("{compiler} -g -O2 -fomit-frame-pointer $PROGRAMS/{name}.c -o {name}"));
    }

    /// Runs a command that records into the default folder, and expects a flawless experiment.
    #[track_caller]
    pub fn record(&self, line: &str) -> Report {
        assert_eq!(self.run(line).messages(), [""; 0]);
        self.report("parlens-run").whole()
    }

    #[track_caller]
    pub fn report(&self, arguments: &str) -> Report {
        self.wait_for_collectors();
        Report::parse(&self.run(&format!("parlens report {arguments} --json")).stdout)
    }

    /// The events of `parlens dump`, each without its time.
    #[track_caller]
    pub fn dump(&self, arguments: &str) -> Vec<String> {
        self.wait_for_collectors();
        let text = self.run(&format!("parlens dump {arguments}")).stdout;
        let events = text.lines().filter(|line| !line.starts_with('#'));
        let without_time = |line: &str| {
            let (seconds, event) = line.split_once(' ').expect("a time and an event");
            assert!(seconds.parse::<f64>().is_ok(), "no time in {line}");
            event.to_owned()
        };
        events.map(without_time).collect()
    }

    #[track_caller]
    pub fn wait_for_collectors(&self) {
        wait_until("the collectors end", || !self.processes().iter().any(Process::is_collector));
    }

    #[track_caller]
    pub fn wait_for_file(&self, name: &str) {
        wait_until(&format!("{name} exists"), || self.path(name).exists());
    }

    /// The files in `folder` whose names end in `suffix`, in order.
    #[track_caller]
    pub fn files(&self, folder: &str, suffix: &str) -> Vec<PathBuf> {
        let paths = fs::read_dir(self.path(folder)).unwrap().map(|entry| entry.unwrap().path());
        let mut paths: Vec<_> = paths.filter(|it| it.to_string_lossy().ends_with(suffix)).collect();
        paths.sort();
        paths
    }

    pub fn processes(&self) -> Vec<Process> {
        Process::with_variable(&format!("{MARK}={}", self.folder.path().display()))
    }

    /// Stops everything first, so that no process can react to the death of another.
    pub fn kill_everything(&self) {
        for signal in [Signal::STOP, Signal::KILL] {
            self.processes().iter().for_each(|process| process.signal(signal));
        }
    }
}

impl Drop for Lab {
    fn drop(&mut self) {
        self.kill_everything();
    }
}
