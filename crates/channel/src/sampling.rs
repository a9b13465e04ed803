//! The kernel's two ways to interrupt a thread by its CPU time.

use perf_event_open_sys::bindings as perf;
use std::io;
use std::os::fd::{FromRawFd, OwnedFd};

/// A perf event that overflows each `period` nanoseconds that this thread runs, but only in user code.
pub fn open_cpu_clock(period: u32) -> io::Result<OwnedFd> {
    let mut attributes = perf::perf_event_attr {
        type_: perf::PERF_TYPE_SOFTWARE,
        size: perf::PERF_ATTR_SIZE_VER5,
        config: perf::PERF_COUNT_SW_TASK_CLOCK.into(),
        ..Default::default()
    };
    attributes.__bindgen_anon_1.sample_period = period.into();
    attributes.set_exclude_kernel(1);
    attributes.set_exclude_hv(1);
    let flags = perf::PERF_FLAG_FD_CLOEXEC.into();
    // SAFETY: valid attributes, and a new descriptor that nothing else owns.
    unsafe {
        match perf_event_open_sys::perf_event_open(&mut attributes, 0, -1, -1, flags) {
            ..0 => Err(io::Error::last_os_error()),
            descriptor => Ok(OwnedFd::from_raw_fd(descriptor)),
        }
    }
}

/// Before Linux 5.10 a CPU timer could fire inside a system call, and make it fail with `EINTR`.
pub fn timers_are_safe() -> bool {
    let system = rustix::system::uname();
    let release = system.release().to_str().unwrap_or_default();
    let mut numbers = release.split(['.', '-']).map(|number| number.parse().unwrap_or(0));
    (numbers.next(), numbers.next()) >= (Some(5), Some(10))
}
