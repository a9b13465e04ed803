//! One module for each kind of thing that is recorded. Each speaks only to the core.

mod blocking;
mod functions;
mod lifecycle;
mod mpi;
mod signals;

/// What adapters keep for each thread. All zeros is the initial state.
pub struct ThreadState {
    mpi: mpi::ThreadState,
}
