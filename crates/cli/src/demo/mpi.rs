//! Just enough MPI for the demo, loaded at run time.

use super::solver;
use crate::installed_mpi::Family;
use anyhow::{Context, Result};
use libloading::os::unix::{Library, RTLD_GLOBAL, RTLD_NOW};
use parlens_mpi::handles::predefined;
use std::path::Path;

const HALO_CELLS: usize = 1024;

pub fn solve(family: Family, library: &Path) -> Result<()> {
    type Word = usize;
    // SAFETY: the library is of this family, and each call has the arguments that MPI specifies.
    unsafe {
        std::mem::forget(Library::open(Some(library), RTLD_NOW | RTLD_GLOBAL)?);
        // As in a program linked against MPI, the first definition of each name is the one used.
        let program = Library::this();
        let handle = |name: &str| -> Result<Word> {
            let handle = predefined().iter().find(|handle| handle.name == name);
            Ok(match family {
                Family::Mpich => {
                    handle.and_then(|handle| handle.mpich).context("no such handle")? as Word
                }
                Family::OpenMpi => *program.get::<Word>(
                    handle.and_then(|handle| handle.open_mpi_symbol).context("no such handle")?,
                )?,
            })
        };
        let (world, double, sum) =
            (handle("MPI_COMM_WORLD")?, handle("MPI_DOUBLE")?, handle("MPI_SUM")?);
        let init = program.get::<unsafe extern "C" fn(Word, Word) -> i32>("MPI_Init")?;
        let comm_rank =
            program.get::<unsafe extern "C" fn(Word, *mut i32) -> i32>("MPI_Comm_rank")?;
        let exchange = program.get::<unsafe extern "C" fn(
            *mut f64,
            usize,
            Word,
            i32,
            i32,
            i32,
            i32,
            Word,
            *mut [u64; 4],
        ) -> i32>("MPI_Sendrecv_replace")?;
        let allreduce =
            program
                .get::<unsafe extern "C" fn(*const f64, *mut f64, i32, Word, Word, Word) -> i32>(
                    "MPI_Allreduce",
                )?;
        let finalize = program.get::<unsafe extern "C" fn() -> i32>("MPI_Finalize")?;

        let (mut rank, mut halo) = (0, [0.0; HALO_CELLS]);
        init(0, 0);
        comm_rank(world, &mut rank);
        solver::solve(rank as usize, |residual| {
            let own = *residual;
            allreduce(&own, residual, 1, double, sum, world);
            exchange(
                halo.as_mut_ptr(),
                HALO_CELLS,
                double,
                rank ^ 1,
                0,
                rank ^ 1,
                0,
                world,
                &mut [0; 4],
            );
        });
        finalize();
    }
    Ok(())
}
