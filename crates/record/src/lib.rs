//! The recorder: the library that `parlens run` preloads into every process of a job.
//!
//! It does as little as it can. It stamps events, finds their call paths, and puts them in memory
//! that it shares with the node's collector. It writes no file, keeps no descriptor open,
//! never communicates through MPI, and starts a thread only in a program that uses CUDA.
//!
//! `core` holds what every adapter needs, and uses no lock and no `malloc` once a process has
//! started, because it runs inside signal handlers and inside the program's own allocator. Only
//! `named` and `notebook` do, which serve libraries that do so themselves.

/// The built library.
#[cfg(not(feature = "preload"))]
pub static IMAGE: &[u8] = include_bytes!(env!("PARLENS_RECORDER"));
/// The library does not contain itself.
#[cfg(feature = "preload")]
pub static IMAGE: &[u8] = &[];

#[cfg(feature = "preload")]
#[macro_use]
mod x86_64;
#[cfg(feature = "preload")]
use x86_64 as arch;
#[cfg(feature = "preload")]
mod adapters;
#[cfg(feature = "preload")]
mod core;
