//! The functions of CUPTI that tracing needs.

use crate::core::next::Library;
use std::ffi::{CStr, c_char, c_void};
use std::mem::ManuallyDrop;
use std::ops::RangeInclusive;

/// CUDA 11.8 to 12.9, and 13, whose headers agree on all that we read.
const KNOWN_VERSIONS: [RangeInclusive<u32>; 2] = [18..=28, 130_000..=139_999];
pub const ERROR_NOT_INITIALIZED: u32 = 15;

/// Zero is success.
pub type Status = u32;
pub type Context = usize;

#[derive(Clone, Copy)]
#[repr(transparent)]
pub struct Subscriber(usize);

pub type Requested = unsafe extern "C" fn(&mut *mut u8, &mut usize, &mut usize);
pub type Completed = unsafe extern "C" fn(Context, u32, *mut u8, usize, usize);

macro_rules! functions {
    ($($field:ident $name:literal ($($parameter:ty),*),)*) => {
        pub struct Cupti {
            library: ManuallyDrop<Library>,
            $(pub $field: unsafe extern "C" fn($($parameter),*) -> Status,)*
        }

        impl Cupti {
            fn bind(library: ManuallyDrop<Library>) -> Option<Self> {
                // SAFETY: each has the type that CUPTI's headers give it.
                unsafe { Some(Self { $($field: library.function($name)?,)* library }) }
            }
        }
    };
}

functions! {
    result_string c"cuptiGetResultString" (Status, &mut *const c_char),
    subscribe c"cuptiSubscribe" (&mut Subscriber, unsafe extern "C" fn(), *mut c_void),
    unsubscribe c"cuptiUnsubscribe" (Subscriber),
    callback_name c"cuptiGetCallbackName" (u32, u32, &mut *const c_char),
    enable_callback c"cuptiEnableCallback" (u32, Subscriber, u32, u32),
    device_number c"cuptiGetDeviceId" (Context, &mut u32),
    stream_number c"cuptiGetStreamIdEx" (Context, u64, u8, &mut u32),
    register_clock c"cuptiActivityRegisterTimestampCallback" (extern "C" fn() -> u64),
    register_buffers c"cuptiActivityRegisterCallbacks" (Requested, Completed),
    enable_activity c"cuptiActivityEnable" (u32),
    disable_activity c"cuptiActivityDisable" (u32),
    next_record c"cuptiActivityGetNextRecord" (*mut u8, usize, &mut *const u8),
    dropped_records c"cuptiActivityGetNumDroppedRecords" (Context, u32, &mut usize),
    flush c"cuptiActivityFlushAll" (u32),
}

impl Cupti {
    /// The error is a sentence for the report.
    pub fn load() -> Result<Self, String> {
        const MISSING: &str = "The GPU is not recorded, because CUPTI was not found. Set CUDA_HOME, or add the folder of libcupti.so to LD_LIBRARY_PATH.";
        let library = ManuallyDrop::new(super::library::find().ok_or(MISSING)?);
        let mut version = 0;
        // SAFETY: the function's own type.
        unsafe {
            let ask: Option<unsafe extern "C" fn(&mut u32) -> Status> =
                library.function(c"cuptiGetVersion");
            ask.map(|ask| ask(&mut version));
        }
        let is_known = KNOWN_VERSIONS.iter().any(|range| range.contains(&version));
        is_known.then(|| Self::bind(library)).flatten().ok_or_else(|| {
            format!("The GPU is not recorded: CUPTI has version {version}, and parlens knows those of CUDA 11.8 to 13.")
        })
    }

    pub fn subscribe(&self, callback: unsafe extern "C" fn()) -> Result<Subscriber, String> {
        let mut subscriber = Subscriber(0);
        // SAFETY: the callback lives as long as the process.
        let status = unsafe { (self.subscribe)(&mut subscriber, callback, std::ptr::null_mut()) };
        self.check(status).map(|()| subscriber)
    }

    pub fn address_of(&self, name: &CStr) -> Option<usize> {
        self.library.find(name)
    }

    pub fn unsubscribe(&self, subscriber: Subscriber) {
        // SAFETY: a handle of CUPTI's own.
        unsafe { (self.unsubscribe)(subscriber) };
    }

    /// The error is CUPTI's name for it.
    pub fn check(&self, status: Status) -> Result<(), String> {
        if status == 0 {
            return Ok(());
        }
        let mut name = c"an unknown error".as_ptr();
        // SAFETY: CUPTI leaves the pointer, or points it to a string of its own.
        unsafe {
            (self.result_string)(status, &mut name);
            Err(text(name).escape_ascii().to_string())
        }
    }

    /// Calls one of the functions that take all their arguments in one structure.
    ///
    /// # Safety
    /// `parameters` must be that function's, with every pointer in them valid.
    pub unsafe fn call<T>(&self, name: &CStr, parameters: &mut T) -> Result<(), String> {
        // SAFETY: the caller's promise.
        unsafe {
            let function: Option<unsafe extern "C" fn(&mut T) -> Status> =
                self.library.function(name);
            self.check(function.ok_or("they need the CUPTI of CUDA 12.6 or later")?(parameters))
        }
    }
}

/// Empty for null.
///
/// # Safety
/// It must be null, or a string that lasts for `'a`.
pub unsafe fn text<'a>(string: *const c_char) -> &'a [u8] {
    // SAFETY: the caller's promise.
    if string.is_null() { b"" } else { unsafe { CStr::from_ptr(string) }.to_bytes() }
}
