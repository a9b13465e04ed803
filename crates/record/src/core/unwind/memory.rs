//! Reads our own memory through the kernel, where a bad address is an error and not a crash.

use rustix::fd::OwnedFd;
use rustix::fs::{Mode, OFlags};

/// Opened on first use and closed with the unwind, since the program may close any descriptor.
#[derive(Default)]
pub struct Memory(Option<OwnedFd>);

impl Memory {
    pub fn read(&mut self, address: u64, buffer: &mut [u8]) -> Option<()> {
        if self.0.is_none() {
            let flags = OFlags::RDONLY | OFlags::CLOEXEC;
            self.0 = rustix::fs::open(c"/proc/thread-self/mem", flags, Mode::empty()).ok();
        }
        let wanted = buffer.len();
        (rustix::io::pread(self.0.as_ref()?, buffer, address) == Ok(wanted)).then_some(())
    }
}

impl Drop for Memory {
    fn drop(&mut self) {
        if let Some(file) = self.0.take() {
            crate::core::unnoticed(|| drop(file));
        }
    }
}
