//! Finds the MPI that `mpirun` belongs to.

use parlens_channel::launch;
use std::fs;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Family {
    OpenMpi,
    Mpich,
}

pub struct InstalledMpi {
    pub launcher: PathBuf,
    /// `None` for one that we do not recognise.
    pub family: Option<Family>,
    pub version: String,
}

impl InstalledMpi {
    pub fn on_path() -> Option<Self> {
        let launcher = which::which("mpirun").or_else(|_| which::which("mpiexec")).ok()?;
        let output = Command::new(&launcher).arg("--version").stdin(Stdio::null()).output().ok()?;
        let text = String::from_utf8_lossy(&output.stdout);
        let number = text
            .split_whitespace()
            .find(|word| word.starts_with(|letter: char| letter.is_ascii_digit()))
            .unwrap_or_default();
        let (family, version) = if text.contains("Open MPI") || text.contains("OpenRTE") {
            (Some(Family::OpenMpi), format!("Open MPI {number}"))
        } else if text.contains("HYDRA") || text.contains("Intel(R) MPI") {
            (Some(Family::Mpich), format!("MPICH family, launcher {number}"))
        } else {
            (None, text.lines().next().unwrap_or_default().into())
        };
        Some(Self { launcher, family, version })
    }

    pub fn library(&self) -> Option<PathBuf> {
        library_beside(&self.launcher, self.family?)
    }
}

/// The library of the MPI whose launcher has started this process. The one on the path may be
/// another, and is only taken under a batch system's launcher.
pub fn library_of_launcher() -> Option<PathBuf> {
    let family = if std::env::var_os("OMPI_COMM_WORLD_RANK").is_some() {
        Family::OpenMpi
    } else if std::env::var_os("MPI_LOCALRANKID").is_some() {
        Family::Mpich
    } else {
        return InstalledMpi::on_path()?.library();
    };
    let mut programs =
        launch::ancestors().filter_map(|pid| fs::read_link(format!("/proc/{pid}/exe")).ok());
    let is_launcher = |path: &PathBuf| {
        path.file_name().is_some_and(|name| launch::is_launcher(&name.to_string_lossy()))
    };
    library_beside(&programs.find(is_launcher).or_else(|| which::which("mpirun").ok())?, family)
}

/// Beside the launcher if it is there, else wherever the loader looks.
fn library_beside(launcher: &Path, family: Family) -> Option<PathBuf> {
    let names: &[&str] = match family {
        Family::OpenMpi => &["libmpi.so.40"],
        Family::Mpich => &["libmpich.so.12", "libmpi.so.12", "libmpi.so.0"],
    };
    let prefix = launcher.canonicalize().ok()?.parent()?.parent()?.to_owned();
    let folders =
        [prefix.join("lib"), prefix.join("lib64"), prefix.join("lib/release"), PathBuf::new()];
    let mut candidates =
        folders.iter().flat_map(|folder| names.iter().map(|name| folder.join(name)));
    // SAFETY: loading an MPI library does nothing until it is initialised. It is never unloaded.
    candidates.find(|path| unsafe { libloading::Library::new(path) }.map(std::mem::forget).is_ok())
}
