//! A thread that has CUPTI hand over its buffers, which it would otherwise keep until they are full.
//!
//! The last flush is made there too. A program may end from a signal handler that has interrupted
//! CUPTI, and must then not wait for CUPTI's lock without limit.

use super::cupti::Cupti;
use super::{activity, devices};
use crate::core::held::Held;
use crate::core::{notebook, process};
use parlens_channel::shared::{wait, wake};
use std::sync::atomic::Ordering::{Acquire, Relaxed, Release};
use std::sync::atomic::{AtomicBool, AtomicU32};
use std::time::Duration;

const INTERVAL: Duration = Duration::from_millis(250);
const WAIT_STEP: Duration = Duration::from_millis(50);
const MOST_WAIT_STEPS: u32 = 60;
/// Has CUPTI give up buffers with unfinished work in them too.
const FORCED: u32 = 1;

/// The process that has the thread, or zero. A forked child has none.
static OWNER: AtomicU32 = AtomicU32::new(0);
static REQUESTED: AtomicU32 = AtomicU32::new(0);
static DONE: AtomicU32 = AtomicU32::new(0);
static IS_STOPPING: AtomicBool = AtomicBool::new(false);

pub fn start(cupti: &'static Cupti) {
    extern "C" fn on_exit() {
        stop();
    }
    // While this thread's state is held, the new one is not recorded, and gets the mask as it is set.
    let _held = Held::current();
    // SAFETY: plain data. The handler runs before the driver's own, which were registered earlier.
    unsafe {
        let (mut all, mut old) = std::mem::zeroed();
        libc::sigfillset(&mut all);
        libc::pthread_sigmask(libc::SIG_SETMASK, &all, &mut old);
        let spawned = std::thread::Builder::new().name("parlens".into()).spawn(|| run(cupti));
        libc::pthread_sigmask(libc::SIG_SETMASK, &old, std::ptr::null_mut());
        match spawned {
            Ok(_) => OWNER.store(std::process::id(), Relaxed),
            Err(error) => notebook::warn(&format!("The GPU's last work is missing: {error}.")),
        }
        libc::atexit(on_exit);
    }
}

fn run(cupti: &Cupti) {
    loop {
        wait(&REQUESTED, DONE.load(Relaxed), INTERVAL);
        let (request, is_last) = (REQUESTED.load(Acquire), IS_STOPPING.load(Relaxed));
        // SAFETY: allowed from any thread, outside CUPTI's callbacks.
        unsafe { (cupti.flush)(if is_last { FORCED } else { 0 }) };
        activity::count_dropped(cupti);
        devices::describe_new();
        DONE.store(if is_last { u32::MAX } else { request }, Release);
        wake(&DONE);
        if is_last {
            return;
        }
    }
}

pub fn stop() {
    flush(true);
}

/// Waits until the work that has finished is in the collector's hands. Safe in a signal handler.
pub fn flush(is_last: bool) {
    if OWNER.load(Relaxed) == 0 || process::own().is_none_or(|own| own.pid() != OWNER.load(Relaxed))
    {
        return;
    }
    IS_STOPPING.fetch_or(is_last, Relaxed);
    let request = REQUESTED.fetch_add(1, Release) + 1;
    wake(&REQUESTED);
    for _ in 0..MOST_WAIT_STEPS {
        match DONE.load(Acquire) {
            done if done >= request => return,
            done => wait(&DONE, done, WAIT_STEP),
        }
    }
    if is_last {
        OWNER.store(0, Relaxed);
    }
}
