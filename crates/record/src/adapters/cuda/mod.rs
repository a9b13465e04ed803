//! NVIDIA GPUs, through CUPTI: the calls of runtime and driver, and the work that they launch.

mod activity;
mod calls;
mod counters;
mod cupti;
mod devices;
mod flusher;
mod library;
mod profiler;

pub use flusher::flush;

use crate::core::next::Next;
use crate::core::{notebook, open_calls, process, unnoticed};
use cupti::{Cupti, Subscriber};
use std::ffi::c_int;
use std::sync::OnceLock;
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::Relaxed;

static SESSION: OnceLock<(Cupti, Subscriber)> = OnceLock::new();
/// CUPTI serves one client, and the program's own profiler comes first.
static IS_PROGRAMS: AtomicBool = AtomicBool::new(false);
const TAKEN: &str = "The GPU is not recorded while another profiler, or the program's own, has CUPTI, nor afterwards.";

/// The driver calls this once, from `cuInit`.
#[unsafe(no_mangle)]
extern "C" fn InitializeInjection() -> c_int {
    if process::start().is_some()
        && SESSION.get().is_none()
        && let Err(reason) = unnoticed(start)
    {
        notebook::warn(&reason);
    }
    1
}

fn start() -> Result<(), String> {
    if IS_PROGRAMS.load(Relaxed) {
        return Err(TAKEN.into());
    }
    let cupti = Cupti::load()?;
    let subscriber = cupti.subscribe(calls::on_call).map_err(|error| {
        match error.contains("MULTIPLE_SUBSCRIBERS") {
            true => TAKEN.into(),
            false => format!("The GPU is not recorded: CUPTI answers {error}."),
        }
    })?;
    let (cupti, subscriber) = SESSION.get_or_init(|| (cupti, subscriber));
    calls::enable(cupti, *subscriber);
    activity::enable(cupti)?;
    flusher::start(cupti);
    Ok(())
}

static CLAIMS: [Next; 3] = [
    Next::new(c"cuptiSubscribe"),
    Next::new(c"cuptiSubscribe_v2"),
    Next::new(c"cuptiActivityRegisterCallbacks"),
];
detour!(cuptiSubscribe, 0, give_way);
detour!(cuptiSubscribe_v2, 1, give_way);
detour!(cuptiActivityRegisterCallbacks, 2, give_way);

extern "C" fn give_way(position: u32) -> usize {
    extern "C" fn without_cupti() -> u32 {
        cupti::ERROR_NOT_INITIALIZED
    }
    if !IS_PROGRAMS.swap(true, Relaxed)
        && let Some((cupti, subscriber)) = SESSION.get()
    {
        activity::disable(cupti);
        flusher::stop();
        activity::give_up_clock();
        cupti.unsubscribe(*subscriber);
        open_calls::end_reported_calls();
        notebook::warn(TAKEN);
    }
    let claim = &CLAIMS[position as usize];
    let ours = SESSION.get().and_then(|(cupti, _)| cupti.address_of(claim.name));
    match ours
        .and_then(|ours| library::other_than(ours, claim.name))
        .unwrap_or_else(|| claim.address())
    {
        0 => without_cupti as *const () as usize,
        address => address,
    }
}
