//! Finds the programs and files that come from Debian's packages.

use std::path::PathBuf;
use std::{env, fs};

use anyhow::{Context, Result};

pub fn program(name: &str, package: &str) -> Result<PathBuf> {
    env::split_paths(&env::var_os("PATH").unwrap_or_default())
        .map(|folder| folder.join(name))
        .find(|path| path.is_file())
        .with_context(|| format!("`{name}` is not on PATH: install the Debian package {package}"))
}

/// Prefers Open MPI's program to the default MPI's: Debian's applications are linked to it.
pub fn mpi_program(name: &str, package: &str) -> Result<PathBuf> {
    program(&format!("{name}.openmpi"), package).or_else(|_| program(name, package))
}

pub fn text(path: &str, package: &str) -> Result<String> {
    fs::read_to_string(path)
        .with_context(|| format!("cannot read {path}: install the Debian package {package}"))
}
