//! Describes each GPU on which work has been reported.

use super::cupti::Status;
use crate::core::next::Library;
use crate::core::notebook;
use parlens_channel::notes::Note;
use std::collections::BTreeMap;
use std::ffi::{CStr, c_int};
use std::sync::Mutex;

/// By the process's number for it, whether it has been described.
static SEEN: Mutex<BTreeMap<u32, bool>> = Mutex::new(BTreeMap::new());

pub fn note(number: u32) {
    if let Ok(mut seen) = SEEN.lock() {
        seen.entry(number).or_default();
    }
}

/// Asks the driver, which may not be done from one of CUPTI's callbacks.
pub fn describe_new() {
    let Ok(mut seen) = SEEN.lock() else { return };
    let new = seen
        .iter_mut()
        .filter_map(|(&number, is_old)| (!std::mem::replace(is_old, true)).then_some(number));
    let new: Vec<u32> = new.collect();
    drop(seen);
    for number in new {
        describe(number);
    }
}

fn describe(number: u32) -> Option<()> {
    type Get = unsafe extern "C" fn(&mut c_int, u32) -> Status;
    type GetUuid = unsafe extern "C" fn(&mut [u8; 16], c_int) -> Status;
    type GetName = unsafe extern "C" fn(*mut u8, c_int, c_int) -> Status;
    let driver = Library::loaded(c"libcuda.so.1")?;
    let (mut device, mut uuid, mut name) = (0, [0; 16], [0; 256]);
    // SAFETY: the functions' own types, and room for their answers.
    let is_known = unsafe {
        driver.function::<Get>(c"cuDeviceGet")?(&mut device, number) == 0
            && driver.function::<GetUuid>(c"cuDeviceGetUuid")?(&mut uuid, device) == 0
            && driver.function::<GetName>(c"cuDeviceGetName")?(name.as_mut_ptr(), 255, device) == 0
    };
    let name = CStr::from_bytes_until_nul(&name).ok().filter(|_| is_known)?.to_bytes();
    notebook::write(|notebook| notebook.add(&Note::Device { number, uuid, name }));
    Some(())
}
