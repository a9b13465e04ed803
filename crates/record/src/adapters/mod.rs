//! One module for each kind of thing that is recorded. Each speaks only to the core.

mod blocking;
mod cuda;
mod functions;
mod injection;
mod lifecycle;
mod mpi;
mod nvtx;
mod signals;

/// What adapters keep for each thread. All zeros is the initial state.
pub struct ThreadState {
    mpi: mpi::ThreadState,
    nvtx: nvtx::ThreadState,
}
