//! Just enough MPI for the demo, loaded at run time.

use super::solver;
use crate::loaded_mpi::{Handle, LoadedMpi, Status};
use anyhow::Result;
use std::path::Path;

const HALO_CELLS: usize = 1024;

type Allreduce = unsafe extern "C" fn(*const f64, *mut f64, i32, Handle, Handle, Handle) -> i32;
type SendrecvReplace =
    unsafe extern "C" fn(*mut f64, usize, Handle, i32, i32, i32, i32, Handle, *mut Status) -> i32;

pub fn solve(library: &Path) -> Result<()> {
    let mpi = LoadedMpi::open(library)?;
    let (world, double, sum) =
        (mpi.handle("MPI_COMM_WORLD")?, mpi.handle("MPI_DOUBLE")?, mpi.handle("MPI_SUM")?);
    // SAFETY: each function has the type, and is given the arguments, that MPI specifies.
    unsafe {
        let init: unsafe extern "C" fn(usize, usize) -> i32 = mpi.function("MPI_Init")?;
        let comm_rank: unsafe extern "C" fn(Handle, *mut i32) -> i32 =
            mpi.function("MPI_Comm_rank")?;
        let exchange: SendrecvReplace = mpi.function("MPI_Sendrecv_replace")?;
        let allreduce: Allreduce = mpi.function("MPI_Allreduce")?;
        let finalize: unsafe extern "C" fn() -> i32 = mpi.function("MPI_Finalize")?;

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
