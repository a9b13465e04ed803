//! Finds the function that the program would have called without us.

use super::unnoticed;
use std::ffi::{CStr, CString, c_int, c_void};
use std::ops::Range;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicU64, AtomicUsize};

pub struct Next {
    pub name: &'static CStr,
    address: AtomicUsize,
    /// How many libraries had been loaded when it was last found to be missing.
    missing_at: AtomicU64,
}

impl Next {
    pub const fn new(name: &'static CStr) -> Self {
        Self { name, address: AtomicUsize::new(0), missing_at: AtomicU64::new(0) }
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
        let loads = loads();
        if self.missing_at.load(Relaxed) == loads {
            return 0;
        }
        let address = unnoticed(|| find(self.name));
        self.address.store(address, Relaxed);
        self.missing_at.store(if address == 0 { loads } else { 0 }, Relaxed);
        address
    }
}

/// The next definition of `name` after ours, in any loaded library; zero if there is none.
pub fn find(name: &CStr) -> usize {
    find_global(name).or_else(|| find_in_private_libraries(name)).unwrap_or(0)
}

pub fn find_global(name: &CStr) -> Option<usize> {
    // SAFETY: plain look-ups of a valid name.
    let address = unsafe {
        // Older C libraries answer an unversioned look-up with the condition variables of 2002.
        if name == c"pthread_cond_wait" || name == c"pthread_cond_timedwait" {
            libc::dlvsym(libc::RTLD_NEXT, name.as_ptr(), c"GLIBC_2.3.2".as_ptr())
        } else {
            libc::dlsym(libc::RTLD_NEXT, name.as_ptr())
        }
    };
    Some(address as usize).filter(|&address| address != 0)
}

/// Python opens its extensions with `RTLD_LOCAL`, which hides their MPI from `RTLD_NEXT`.
fn find_in_private_libraries(name: &CStr) -> Option<usize> {
    let found = loaded_libraries().into_iter().find_map(|path| {
        let library = Library::loaded(&path)?;
        // It stays open, because its address is kept.
        library.find(name).inspect(|_| std::mem::forget(library))
    });
    clear_error();
    found
}

/// The program would take the error of our failed look-up for its own.
pub fn clear_error() {
    // SAFETY: always allowed.
    unsafe { libc::dlerror() };
}

/// The recorder's headers, read-only data and code, which linkers put in one unbroken range.
pub fn own_image() -> Range<usize> {
    unsafe extern "C" {
        static __ehdr_start: u8;
        static _etext: u8;
    }
    &raw const __ehdr_start as usize..&raw const _etext as usize
}

pub fn is_ours(address: usize) -> bool {
    own_image().contains(&address)
}

pub static DLCLOSE: Next = Next::new(c"dlclose");

pub struct Library(*mut c_void);

// SAFETY: the loader's functions may be called from any thread.
unsafe impl Send for Library {}
// SAFETY: as above.
unsafe impl Sync for Library {}

impl Library {
    pub fn loaded(path: &CStr) -> Option<Self> {
        Self::open_with(path, libc::RTLD_NOLOAD)
    }

    /// Its symbols stay out of the program's sight.
    pub fn open(path: &CStr) -> Option<Self> {
        Self::open_with(path, libc::RTLD_LOCAL)
    }

    fn open_with(path: &CStr, flags: c_int) -> Option<Self> {
        // SAFETY: a valid name.
        let handle = unsafe { libc::dlopen(path.as_ptr(), libc::RTLD_LAZY | flags) };
        (!handle.is_null()).then(|| Self(handle))
    }

    /// # Safety
    /// `F` must be the function's pointer type.
    pub unsafe fn function<F: Copy>(&self, name: &CStr) -> Option<F> {
        // SAFETY: the caller's promise.
        self.find(name).map(|address| unsafe { std::mem::transmute_copy(&address) })
    }

    /// A definition in this library or in one that it needs, other than ours.
    pub fn find(&self, name: &CStr) -> Option<usize> {
        // SAFETY: an open library and a valid name.
        let address = unsafe { libc::dlsym(self.0, name.as_ptr()) } as usize;
        (address != 0 && !is_ours(address)).then_some(address)
    }
}

impl Drop for Library {
    fn drop(&mut self) {
        // SAFETY: the function's own type, and a handle of ours.
        unsafe { DLCLOSE.function::<unsafe extern "C" fn(*mut c_void) -> c_int>()(self.0) };
    }
}

/// How many libraries have ever been loaded.
pub fn loads() -> u64 {
    unsafe extern "C" fn first(
        info: *mut libc::dl_phdr_info,
        _: usize,
        loads: *mut c_void,
    ) -> c_int {
        // SAFETY: the loader passes a valid record, and `loads` is the number below.
        unsafe { *loads.cast() = (*info).dlpi_adds };
        1
    }
    let mut loads = 0u64;
    // SAFETY: `loads` outlives the call.
    unsafe { libc::dl_iterate_phdr(Some(first), (&raw mut loads).cast()) };
    loads
}

pub fn loaded_libraries() -> Vec<CString> {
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
