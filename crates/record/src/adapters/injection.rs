//! Has NVIDIA's driver and NVTX call the recorder as they start. Each loads the library that a
//! variable names, so a program that uses neither pays nothing.

use std::ffi::{CStr, OsStr};
use std::os::unix::ffi::OsStrExt;

/// # Safety
/// No other thread may be using the environment.
pub unsafe fn announce() {
    // SAFETY: plain data, which the loader fills with the name that it knows us by.
    let path = unsafe {
        let mut info: libc::Dl_info = std::mem::zeroed();
        if libc::dladdr(announce as *const _, &mut info) == 0 {
            return;
        }
        OsStr::from_bytes(CStr::from_ptr(info.dli_fname).to_bytes())
    };
    for variable in ["CUDA_INJECTION64_PATH", "NVTX_INJECTION64_PATH"] {
        // Another tool's stays. An ancestor's recorder may be another file, or on another node.
        let is_ours = |other: &OsStr| parlens_channel::launch::is_recorder(other.as_bytes());
        if std::env::var_os(variable).is_none_or(|other| other.is_empty() || is_ours(&other)) {
            // SAFETY: the caller's promise.
            unsafe { std::env::set_var(variable, path) };
        }
    }
}
