//! A stack for reading unwind tables, which takes more than a coroutine or a small thread has to spare.

use super::unnoticed;
use crate::arch;

#[repr(C, align(16))]
pub struct SideStack([u8; 64 * 1024]);

impl SideStack {
    /// Signals are held back meanwhile: a handler, or a garbage collector, would not expect this stack.
    pub fn run<T>(&mut self, work: impl FnOnce() -> T) -> Option<T> {
        let (mut work, mut result, mut mask) = (Some(work), None, 0u64);
        let top = self.0.as_mut_ptr_range().end;
        // SAFETY: the masks are the kernel's 64 bits, and nothing else uses this stack.
        unnoticed(|| unsafe {
            libc::syscall(libc::SYS_rt_sigprocmask, libc::SIG_BLOCK, &u64::MAX, &mut mask, 8);
            arch::run_on_stack(top, &mut || result = work.take().map(|work| work()));
            libc::syscall(libc::SYS_rt_sigprocmask, libc::SIG_SETMASK, &mask, 0, 8);
        });
        result
    }
}
