//! Memory that two processes share, and waiting on words in it.

use rustix::fd::{AsFd, OwnedFd};
use rustix::fs::{MemfdFlags, fstat, ftruncate, memfd_create};
use rustix::io::{Errno, Result};
use rustix::mm::{MapFlags, ProtFlags, mmap, munmap};
use rustix::process::{Resource, getrlimit};
use rustix::thread::futex;
use std::ops::Deref;
use std::ptr::NonNull;
use std::sync::atomic::AtomicU32;
use std::time::Duration;

/// A type that can live in shared memory.
///
/// # Safety
/// Every bit pattern must be valid, all zeros must be the initial state, and every field must
/// allow changes behind a shared reference.
pub unsafe trait Shareable {}

pub struct Shared<T: Shareable>(NonNull<T>);

// SAFETY: a `Shareable` is made for use by several threads at once.
unsafe impl<T: Shareable> Send for Shared<T> {}
// SAFETY: as above.
unsafe impl<T: Shareable> Sync for Shared<T> {}

impl<T: Shareable> Shared<T> {
    /// Makes a zeroed `T`, with a descriptor by which another process can map it.
    pub fn create() -> Result<(Self, OwnedFd)> {
        // Growing a file past this limit would kill the program with SIGXFSZ.
        if getrlimit(Resource::Fsize).current.is_some_and(|limit| limit < size_of::<T>() as u64) {
            return Err(Errno::FBIG);
        }
        let memory = memfd_create(c"parlens", MemfdFlags::CLOEXEC)?;
        ftruncate(&memory, size_of::<T>() as u64)?;
        Ok((Self::map(&memory)?, memory))
    }

    pub fn map(memory: impl AsFd) -> Result<Self> {
        if fstat(&memory)?.st_size != size_of::<T>() as i64 {
            return Err(Errno::INVAL);
        }
        let (access, anywhere) = (ProtFlags::READ | ProtFlags::WRITE, std::ptr::null_mut());
        // SAFETY: a new mapping at an address of the kernel's choice.
        let address =
            unsafe { mmap(anywhere, size_of::<T>(), access, MapFlags::SHARED, memory, 0) }?;
        NonNull::new(address.cast()).map(Self).ok_or(Errno::NOMEM)
    }
}

impl<T: Shareable> Deref for Shared<T> {
    type Target = T;

    fn deref(&self) -> &T {
        // SAFETY: mapped until `self` is dropped, and valid whatever it holds.
        unsafe { self.0.as_ref() }
    }
}

impl<T: Shareable> Drop for Shared<T> {
    fn drop(&mut self) {
        // SAFETY: no reference outlives `self`.
        let _ = unsafe { munmap(self.0.as_ptr().cast(), size_of::<T>()) };
    }
}

/// Sleeps while `word` is `expected`, for at most `timeout`. It may also return early.
pub fn wait(word: &AtomicU32, expected: u32, timeout: Duration) {
    let timeout = futex::Timespec::try_from(timeout).ok();
    let _ = futex::wait(word, futex::Flags::empty(), expected, timeout.as_ref());
}

pub fn wake(word: &AtomicU32) {
    let _ = futex::wake(word, futex::Flags::empty(), i32::MAX as u32);
}
