//! `doctor`: what can be recorded here, and why not the rest. Each answer comes from trying.

use crate::installed_mpi::InstalledMpi;
use anyhow::Result;
use parlens_channel::clock::Clock;
use parlens_channel::{launch, sampling};
use std::io::{self, Write};
use std::path::Path;
use std::process::Command;

pub fn run() -> Result<()> {
    let kernel = rustix::system::uname().release().to_string_lossy().into_owned();
    let rows = [
        ("parlens", format!("{} on Linux {kernel}", env!("CARGO_PKG_VERSION"))),
        ("Recording", trial().unwrap_or_else(|error| format!("could not be tried: {error:#}"))),
        ("MPI", mpi()),
        (
            "Launch",
            launch::identity()
                .map_or(
                    "not under a launcher",
                    |_| "under a launcher: the ranks share one experiment",
                )
                .into(),
        ),
        ("Clock", clock().into()),
        ("Sampling", sampling()),
        (
            "OpenMP",
            found(&[
                ("libgomp.so.1", "GCC's libgomp"),
                ("libomp.so.5", "LLVM's libomp"),
                ("libomp.so", "LLVM's libomp"),
                ("libiomp5.so", "Intel's libiomp5"),
            ]),
        ),
        ("GPUs", gpus()),
        ("This folder", folder()),
    ];
    let mut out = io::stdout().lock();
    rows.iter().try_for_each(|(topic, answer)| writeln!(out, "{topic:<12} {answer}"))?;
    Ok(())
}

fn trial() -> Result<String> {
    let (folder, parlens) = (tempfile::tempdir()?, std::env::current_exe()?);
    let output = Command::new(&parlens)
        .args(["run", "--no-report", "-o"])
        .arg(folder.path())
        .arg("--")
        .arg(&parlens)
        .arg("--version")
        .output()?;
    let report = Command::new(&parlens).arg("dump").arg(folder.path()).output()?;
    Ok(if report.stdout.starts_with(b"# rank 0") {
        "works".into()
    } else {
        format!(
            "does not work: {}",
            String::from_utf8_lossy(&[output.stderr, report.stderr].concat()).trim()
        )
    })
}

fn mpi() -> String {
    let Some(mpi) = InstalledMpi::on_path() else {
        return "no mpirun on PATH; a program's own MPI is recognised when it runs".into();
    };
    let verdict = if mpi.family.is_some() {
        "supported"
    } else {
        "not known by its launcher; its library is tried when a program runs"
    };
    format!("{} ({}): {verdict}", mpi.version, mpi.launcher.display())
}

fn clock() -> &'static str {
    match Clock::best() {
        Clock::Counter => "the processor's cycle counter",
        Clock::Monotonic => {
            "CLOCK_MONOTONIC, which costs more for each event: the kernel does not use the cycle counter"
        }
    }
}

fn sampling() -> String {
    let paranoid =
        std::fs::read_to_string("/proc/sys/kernel/perf_event_paranoid").unwrap_or_default();
    let refused = |error| {
        format!("perf events are refused ({error}; perf_event_paranoid is {})", paranoid.trim())
    };
    match (sampling::open_cpu_clock(1_000_000_000), sampling::timers_are_safe()) {
        (Ok(_), true) => "a CPU timer, and perf events for short runs and higher rates".into(),
        (Ok(_), false) => "perf events; time in the kernel is not sampled before Linux 5.10".into(),
        (Err(error), true) => {
            format!("a CPU timer, no faster than the kernel's tick: {}", refused(error))
        }
        (Err(error), false) => {
            format!("none: {}, and CPU timers are unsafe before Linux 5.10", refused(error))
        }
    }
}

fn found(libraries: &[(&str, &str)]) -> String {
    // SAFETY: these runtimes do nothing until they are called, and are never unloaded.
    let loads =
        |name: &str| unsafe { libloading::Library::new(name) }.map(std::mem::forget).is_ok();
    let mut names: Vec<&str> =
        libraries.iter().filter(|(file, _)| loads(file)).map(|&(_, name)| name).collect();
    names.dedup();
    if names.is_empty() {
        "no runtime found".into()
    } else {
        format!("{}; threads are sampled, and their constructs are not recorded", names.join(", "))
    }
}

fn gpus() -> String {
    let drivers = [
        (
            "/dev/nvidiactl",
            "NVIDIA: recorded through CUPTI, which comes with CUDA and with PyTorch",
        ),
        ("/dev/kfd", "AMD: only the host's side is recorded"),
    ];
    let present = drivers.iter().filter(|(device, _)| Path::new(device).exists());
    let answers: Vec<&str> = present.map(|&(_, answer)| answer).collect();
    if answers.is_empty() { "none found".into() } else { answers.join("; ") }
}

fn folder() -> String {
    match (tempfile::tempfile_in("."), rustix::fs::statvfs(".")) {
        (Err(error), _) => format!("not writable ({}): give `run` another with -o", error.kind()),
        (_, Ok(system)) => format!(
            "writable, with {:.1} GB free",
            system.f_bavail as f64 * system.f_frsize as f64 / 1e9
        ),
        _ => "writable".into(),
    }
}
