//! An MPI library of Open MPI's or MPICH's family, loaded at run time without its header.

use anyhow::{Context, Result};
use libloading::os::unix::{Library, RTLD_GLOBAL, RTLD_NOW};
use parlens_mpi::handles::predefined;
use std::path::Path;

/// A pointer in Open MPI, and an `int` in MPICH. Either is passed in one register.
pub type Handle = usize;
/// Room for any MPI's status.
pub type Status = [u64; 4];

/// It is never unloaded.
pub struct LoadedMpi {
    /// As in a program linked against MPI, the first definition of each name is the one used.
    program: Library,
}

impl LoadedMpi {
    pub fn open(library: &Path) -> Result<Self> {
        // SAFETY: loading an MPI library does nothing until it is initialised.
        std::mem::forget(unsafe { Library::open(Some(library), RTLD_NOW | RTLD_GLOBAL) }?);
        Ok(Self { program: Library::this() })
    }

    pub fn handle(&self, name: &str) -> Result<Handle> {
        let handle = predefined().iter().find(|handle| handle.name == name);
        let handle = handle.context("no such handle")?;
        // SAFETY: only the object's address is taken.
        let object = handle.open_mpi_symbol.and_then(|name| unsafe { self.function(name) }.ok());
        object.or(handle.mpich.map(|value| value as Handle)).context("no such handle")
    }

    /// # Safety
    /// `F` must be the function's type.
    pub unsafe fn function<F: Copy>(&self, name: &str) -> Result<F> {
        // SAFETY: the caller's promise.
        Ok(*unsafe { self.program.get::<F>(name) }?)
    }
}
