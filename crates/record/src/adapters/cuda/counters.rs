//! Decides which launches the counters are read over. Those run one at a time.

use super::calls::{CallData, Function};
use super::cupti::{Context, Cupti, text};
use super::devices;
use super::profiler::{DURATION, Profiler};
use crate::core::{notebook, process, unnoticed};
use parlens_channel::clock::nanoseconds;
use parlens_channel::notes::{Note, Track, UNNUMBERED_STREAM};
use parlens_model::Class;
use rustc_hash::FxHashMap;
use rustix::time::ClockId;
use std::collections::BTreeSet;
use std::sync::{Condvar, LazyLock, Mutex};
use std::thread::ThreadId;

#[derive(Default)]
struct State {
    /// `None` for a context whose counters cannot be read.
    profilers: FxHashMap<Context, Option<Profiler>>,
    /// The thread that is launching, and its outermost call.
    launching: Option<(ThreadId, &'static str)>,
    /// Reading counters waits for the GPU, which would make the capture of a graph fail.
    captures: usize,
    /// The clocks as the launch began.
    began: (u64, u64),
}

static STATE: LazyLock<Mutex<State>> = LazyLock::new(Mutex::default);
/// The launches that have been reported here, until CUPTI's own records of them come.
static COUNTED: Mutex<BTreeSet<u32>> = Mutex::new(BTreeSet::new());
static IS_FREE: Condvar = Condvar::new();

fn wanted() -> Option<&'static [String]> {
    Some(&process::current()?.settings.counters[..]).filter(|names| !names.is_empty())
}

pub fn was_counted(launch: u32) -> bool {
    wanted().is_some() && COUNTED.lock().is_ok_and(|mut counted| counted.remove(&launch))
}

/// Ticks and nanoseconds.
fn clocks() -> (u64, u64) {
    (process::ticks(), nanoseconds(ClockId::Monotonic))
}

fn launches_kernel(function: &Function) -> bool {
    function.stem.starts_with("Launch") && function.stem.contains("Kernel")
}

pub fn before(cupti: &Cupti, function: &Function, data: &CallData) {
    let Some(names) = wanted() else { return };
    let may_end_context = function.ends_context || function.stem == "DevicePrimaryCtxRelease";
    let begins_capture = function.stem.starts_with("StreamBeginCapture");
    if !(launches_kernel(function) || may_end_context || begins_capture) {
        return;
    }
    let thread = std::thread::current().id();
    let is_anothers = |state: &mut State| state.launching.is_some_and(|(owner, _)| owner != thread);
    let state = STATE.lock().and_then(|state| IS_FREE.wait_while(state, is_anothers));
    let Some(mut state) = state.ok().filter(|state| state.launching.is_none()) else { return };
    // SAFETY: a launch comes with its kernel's name.
    let is_collective = || unsafe { text(data.kernel) }.windows(4).any(|part| part == b"nccl");
    unnoticed(|| {
        if begins_capture {
            state.captures += 1;
        } else if may_end_context {
            state
                .profilers
                .drain()
                .flat_map(|(_, profiler)| profiler)
                .for_each(|profiler| profiler.close(cupti));
        // A kernel may be run several times, and one that waits for other GPUs would then hang.
        } else if state.captures == 0 && data.context != 0 && !is_collective() {
            let open = || Profiler::open(cupti, data.context, names).map_err(refused).ok();
            let profiler = state.profilers.entry(data.context).or_insert_with(open);
            if profiler
                .as_mut()
                .is_some_and(|profiler| profiler.start(cupti).map_err(refused).is_ok())
            {
                (state.launching, state.began) = (Some((thread, function.text)), clocks());
                let _ = COUNTED.lock().map(|mut counted| counted.insert(data.correlation));
            } else if let Some(profiler) = profiler.take() {
                profiler.close(cupti);
            }
        }
    });
}

pub fn after(cupti: &Cupti, function: &Function, data: &CallData) {
    let Some(names) = wanted() else { return };
    let Ok(mut state) = STATE.lock() else { return };
    if function.stem == "StreamEndCapture" {
        state.captures = state.captures.saturating_sub(1);
    }
    if state.launching != Some((std::thread::current().id(), function.text)) {
        return;
    }
    let began = state.began;
    if let Some(Some(profiler)) = state.profilers.get_mut(&data.context) {
        let values = unnoticed(|| profiler.stop(cupti).map_err(refused).unwrap_or_default());
        let (device, ended) = (profiler.device, clocks());
        let ticks_per_ns = (ended.0 - began.0) as f64 / (ended.1 - began.1).max(1) as f64;
        if values.is_empty() {
            was_counted(data.correlation);
        }
        notebook::write(|notebook| {
            // SAFETY: a launch comes with its kernel's name.
            let kernel = notebook.name(Class::Kernel, unsafe { text(data.kernel) });
            for (counter, value) in values.into_iter().filter(|(_, value)| value.is_finite()) {
                if names.iter().any(|name| name == counter) {
                    notebook.add(&Note::Counter { kernel, counter, value });
                }
                if counter == DURATION {
                    devices::note(device);
                    notebook.add(&Note::Work {
                        name: kernel,
                        track: Track::Stream { device, number: UNNUMBERED_STREAM },
                        ticks: (began.0, began.0.saturating_add((value * ticks_per_ns) as u64)),
                        launch: Some(data.correlation),
                        fields: &[],
                    });
                }
            }
        });
    }
    state.launching = None;
    IS_FREE.notify_all();
}

fn refused(reason: String) {
    let hint = match reason.contains("PRIVILEGES") {
        true => {
            " The driver keeps them for administrators, unless NVreg_RestrictProfilingToAdminUsers is 0."
        }
        false => "",
    };
    notebook::warn(&format!("The GPU's counters cannot be read: {reason}.{hint}"));
}
