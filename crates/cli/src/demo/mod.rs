//! `demo`: records this same executable as it runs a small imbalanced solver.

mod mpi;
mod solver;

use crate::installed_mpi::{Family, InstalledMpi};
use crate::run;
use anyhow::Result;
use clap::Args;
use std::ffi::OsString;
use std::path::PathBuf;
use std::process::ExitCode;

/// No more than the smallest machine has cores.
const WORKERS: usize = 2;

#[derive(Args)]
pub struct ProgramOptions {
    /// Without it, the program runs on threads
    library: Option<PathBuf>,
}

pub fn run() -> Result<ExitCode> {
    let mut command: Vec<OsString> = vec![std::env::current_exe()?.into(), "demo-program".into()];
    let usable = InstalledMpi::on_path().and_then(|mpi| Some((mpi.family?, mpi.library()?, mpi)));
    if let Some((family, library, mpi)) = usable {
        println!("Recording a built-in solver on {WORKERS} ranks of {}.", mpi.version);
        let flags: &[&str] = if family == Family::OpenMpi {
            &["--allow-run-as-root", "--oversubscribe", "-n"]
        } else {
            &["-n"]
        };
        let launcher = [mpi.launcher.into()].into_iter().chain(flags.iter().map(OsString::from));
        command.splice(..0, launcher.chain([WORKERS.to_string().into()]));
        command.push(library.into());
    } else {
        println!("No MPI was found. Recording a built-in solver on {WORKERS} threads.");
    }
    println!(
        "The first has three times the other's work in refine_mesh, so the other waits for it."
    );
    run::run(run::Options::plain(
        tempfile::Builder::new().prefix("parlens-demo-").tempdir()?.keep(),
        command,
    ))
}

pub fn program(options: &ProgramOptions) -> Result<()> {
    if let Some(library) = &options.library {
        return mpi::solve(library);
    }
    let barrier = &PthreadBarrier::new();
    std::thread::scope(|scope| {
        for worker in 1..WORKERS {
            scope.spawn(move || solver::solve(worker, |_| barrier.wait()));
        }
        solver::solve(0, |_| barrier.wait());
    });
    Ok(())
}

/// The C library's barrier, as a C or Fortran program would have it. Rust's own goes straight to
/// the kernel, and would show only as time off the CPU.
struct PthreadBarrier(Box<std::cell::UnsafeCell<libc::pthread_barrier_t>>);

// SAFETY: a barrier is made to be shared.
unsafe impl Sync for PthreadBarrier {}

impl PthreadBarrier {
    fn new() -> Self {
        // SAFETY: initialised in place, and never moved out of its box.
        unsafe {
            let barrier = Self(Box::new(std::mem::zeroed()));
            libc::pthread_barrier_init(barrier.0.get(), std::ptr::null(), WORKERS as u32);
            barrier
        }
    }

    fn wait(&self) {
        // SAFETY: initialised by `new`.
        unsafe { libc::pthread_barrier_wait(self.0.get()) };
    }
}
