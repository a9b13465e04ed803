//! What every adapter builds on: the process, its threads, their buffers, call paths and samples.

pub mod held;
pub mod memo;
pub mod named;
pub mod next;
pub mod notebook;
pub mod open_calls;
pub mod process;
pub mod sampler;
mod side_stack;
pub mod signal;
mod sites;
pub mod thread;
pub mod unwind;
pub mod writer;

/// Where `key` goes in a table whose size is a power of two.
#[inline(always)]
pub fn slot<const SLOTS: usize>(key: u64) -> usize {
    (key.wrapping_mul(0x9e37_79b9_7f4a_7c15) >> (64 - SLOTS.ilog2())) as usize
}

unsafe extern "C-unwind" {
    fn pthread_setcancelstate(state: i32, old: *mut i32) -> i32;
}

/// Runs `work` so that the C library's calls in it neither change `errno` nor act on a pending
/// `pthread_cancel`, as even `close` would.
pub fn unnoticed<T>(work: impl FnOnce() -> T) -> T {
    const CANCEL_DISABLE: i32 = 1;
    // SAFETY: all of it is this thread's own state.
    unsafe {
        let (errno, mut cancel_state) = (*libc::__errno_location(), 0);
        pthread_setcancelstate(CANCEL_DISABLE, &mut cancel_state);
        let result = work();
        pthread_setcancelstate(cancel_state, &mut cancel_state);
        *libc::__errno_location() = errno;
        result
    }
}
