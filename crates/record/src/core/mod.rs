//! What every adapter builds on: the process, its threads, their buffers, call paths and samples.

pub mod memo;
pub mod next;
pub mod open_calls;
pub mod process;
pub mod sampler;
mod sites;
pub mod thread;
pub mod unwind;
pub mod writer;

/// Runs `work` and leaves `errno` as the program had it.
pub fn keeping_errno<T>(work: impl FnOnce() -> T) -> T {
    // SAFETY: the pointer is this thread's own.
    unsafe {
        let errno = libc::__errno_location();
        let saved = *errno;
        let result = work();
        *errno = saved;
        result
    }
}
