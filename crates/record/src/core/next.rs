//! Finds the function that the program would have called without us.

use super::keeping_errno;
use std::ffi::{CStr, CString, c_int, c_void};
use std::sync::atomic::AtomicUsize;
use std::sync::atomic::Ordering::Relaxed;

pub struct Next {
    pub name: &'static CStr,
    address: AtomicUsize,
}

impl Next {
    pub const fn new(name: &'static CStr) -> Self {
        Self { name, address: AtomicUsize::new(0) }
    }

    /// Zero if nothing else defines the name.
    #[inline(always)]
    pub fn address(&self) -> usize {
        match self.address.load(Relaxed) {
            0 => self.look_up(),
            address => address,
        }
    }

    /// # Safety
    /// `F` must be the function's pointer type, and the C library must define the function.
    pub unsafe fn function<F: Copy>(&self) -> F {
        // SAFETY: the caller's promise.
        unsafe { std::mem::transmute_copy(&self.address()) }
    }

    #[cold]
    fn look_up(&self) -> usize {
        let address = keeping_errno(|| find(self.name));
        self.address.store(address, Relaxed);
        address
    }
}

/// The next definition of `name` after ours, in any loaded library.
pub fn find(name: &CStr) -> usize {
    // SAFETY: plain look-ups of a valid name.
    let address = unsafe {
        // Older C libraries answer an unversioned look-up with the condition variables of 2002.
        if name == c"pthread_cond_wait" || name == c"pthread_cond_timedwait" {
            libc::dlvsym(libc::RTLD_NEXT, name.as_ptr(), c"GLIBC_2.3.2".as_ptr())
        } else {
            libc::dlsym(libc::RTLD_NEXT, name.as_ptr())
        }
    };
    if address.is_null() { find_in_private_libraries(name) } else { address as usize }
}

/// Python opens its extensions with `RTLD_LOCAL`, which hides their MPI from `RTLD_NEXT`.
fn find_in_private_libraries(name: &CStr) -> usize {
    let own = library_base(find as *const c_void);
    let found = loaded_libraries().into_iter().find_map(|path| {
        // SAFETY: opens only what is loaded already. A library that has the name stays open,
        // because its address is kept.
        unsafe {
            let library = libc::dlopen(path.as_ptr(), libc::RTLD_LAZY | libc::RTLD_NOLOAD);
            if library.is_null() {
                return None;
            }
            let address = libc::dlsym(library, name.as_ptr());
            if !address.is_null() && library_base(address) != own {
                return Some(address as usize);
            }
            Next::new(c"dlclose").function::<unsafe extern "C" fn(*mut c_void) -> c_int>()(library);
            None
        }
    });
    // SAFETY: clears the error of our failed look-ups, which the program would take for its own.
    unsafe { libc::dlerror() };
    found.unwrap_or(0)
}

fn loaded_libraries() -> Vec<CString> {
    unsafe extern "C" fn add(info: *mut libc::dl_phdr_info, _: usize, paths: *mut c_void) -> c_int {
        // SAFETY: the loader passes a valid record, and `paths` is the vector below.
        let (path, paths) =
            unsafe { (CStr::from_ptr((*info).dlpi_name), &mut *paths.cast::<Vec<CString>>()) };
        if !path.is_empty() {
            paths.push(path.to_owned());
        }
        0
    }
    let mut paths = Vec::new();
    // SAFETY: `paths` outlives the iteration.
    unsafe { libc::dl_iterate_phdr(Some(add), (&raw mut paths).cast()) };
    paths
}

fn library_base(address: *const c_void) -> usize {
    // SAFETY: `Dl_info` is plain data, and `dladdr` accepts any address.
    unsafe {
        let mut info: libc::Dl_info = std::mem::zeroed();
        libc::dladdr(address, &mut info);
        info.dli_fbase as usize
    }
}
