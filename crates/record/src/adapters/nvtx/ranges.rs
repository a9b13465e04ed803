//! Pushed ranges, which nest in their thread, and started ones, which may end in any thread.
//!
//! Each function returns what NVTX's function of its name does.

use super::{NCCL, Text};
use crate::arch::Registers;
use crate::core::held::Held;
use crate::core::named::{Fields, Named};
use crate::core::notebook::{self, PerProcess};
use crate::core::open_calls::ends;
use crate::core::{process, unnoticed};
use parlens_channel::calls::Name;
use parlens_channel::notes::{Note, Track};
use parlens_model::Class;
use rustc_hash::FxHashMap;
use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::Relaxed;

/// Deeper ranges are not recorded.
const MAX_DEPTH: usize = 256;
/// Nor are further ones, of a program that starts ranges and never ends them.
const MAX_STARTED: usize = 1 << 16;
const NOT_TRACKED: u64 = -2i64 as u64;

#[derive(Clone, Copy)]
struct Pushed {
    domain: &'static [u8],
    name: Name,
    serial: u64,
    fields: Fields,
}

/// All zeros is the empty state.
pub struct ThreadState {
    depth: usize,
    beyond_depth: u64,
    serial: u64,
    pushed: [std::mem::MaybeUninit<Pushed>; MAX_DEPTH],
}

impl ThreadState {
    fn pushed(&mut self) -> &mut [Pushed] {
        // SAFETY: `push` has written all below `depth`.
        unsafe { std::slice::from_raw_parts_mut(self.pushed.as_mut_ptr().cast(), self.depth) }
    }

    fn level(&mut self, domain: &[u8]) -> u64 {
        self.pushed().iter().filter(|pushed| pushed.domain == domain).count() as u64
    }
}

fn shown(text: &[u8]) -> &[u8] {
    if text.is_empty() { b"[unnamed range]" } else { text }
}

pub fn push(domain: &'static [u8], text: &[u8], fields: Fields, caller: Registers) -> u64 {
    let Some(mut thread) = Held::current() else { return NOT_TRACKED };
    let is_nccl_call = domain == NCCL && text.starts_with(b"nccl");
    let (text, state) = (shown(text), &mut thread.adapters.nvtx);
    let name = Name::of(if is_nccl_call { Class::GpuCall } else { Class::Annotation }, text);
    let (level, serial) = (state.level(domain), state.serial + 1);
    let Some(slot) = state.pushed.get_mut(state.depth) else {
        state.beyond_depth += 1;
        return NOT_TRACKED;
    };
    slot.write(Pushed { domain, name, serial, fields });
    (state.depth, state.serial) = (state.depth + 1, serial);
    thread.enter_named(&Named { name, text, serial, end: ends::WHEN_TOLD }, caller, false);
    level
}

pub fn pop(domain: &[u8]) -> u64 {
    let Some(mut thread) = Held::existing() else { return NOT_TRACKED };
    let state = &mut thread.adapters.nvtx;
    if state.beyond_depth > 0 {
        state.beyond_depth -= 1;
        return NOT_TRACKED;
    }
    let pushed = state.pushed();
    let Some(position) = pushed.iter().rposition(|pushed| pushed.domain == domain) else {
        return NOT_TRACKED;
    };
    let Pushed { name, serial, fields, .. } = pushed[position];
    pushed.copy_within(position + 1.., position);
    state.depth -= 1;
    let level = state.level(domain);
    thread.leave_named(name, serial, || Some(fields));
    level
}

pub fn mark(text: &[u8], caller: Registers) -> u64 {
    if let Some(mut thread) = Held::current() {
        let text = shown(text);
        let name = Name::of(Class::Annotation, text);
        if thread.enter_named(&Named { name, text, serial: 0, end: ends::WHEN_TOLD }, caller, false)
        {
            thread.leave_named(name, 0, || Some(Fields::default()));
        }
    }
    0
}

/// By their numbers, each with the ticks at which it started.
static STARTED: PerProcess<FxHashMap<u64, (Text, u64)>> = PerProcess::new();
static LAST_NUMBER: AtomicU64 = AtomicU64::new(0);

pub fn start(text: &[u8]) -> u64 {
    let number = LAST_NUMBER.fetch_add(1, Relaxed) + 1;
    match STARTED.lock() {
        Some(mut started) if started.len() < MAX_STARTED => {
            unnoticed(|| started.insert(number, (shown(text).into(), process::ticks())));
        }
        _ => notebook::warn("Too many NVTX ranges were started and not ended; some are left out."),
    }
    number
}

pub fn end(number: u64) -> u64 {
    let now = process::ticks();
    if let Some((text, start)) = STARTED.lock().and_then(|mut started| started.remove(&number)) {
        notebook::write(|notebook| {
            let name = notebook.name(Class::Annotation, &text);
            let (track, ticks) = (Track::Ranges, (start, now));
            notebook.add(&Note::Work { name, track, ticks, launch: None, fields: &[] });
        });
    }
    0
}

/// The process is exiting, perhaps from a signal handler.
pub fn end_all() {
    if LAST_NUMBER.load(Relaxed) > 0 && STARTED.is_free() && notebook::is_free() {
        let numbers: Vec<u64> =
            STARTED.lock().map(|all| all.keys().copied().collect()).unwrap_or_default();
        numbers.into_iter().for_each(|number| _ = end(number));
    }
}

/// A program may register the same text again and again, so each gets one handle.
pub fn register(text: &[u8]) -> u64 {
    static HANDLES: PerProcess<FxHashMap<&[u8], u64>> = PerProcess::new();
    let Some(mut handles) = HANDLES.lock() else { return 0 };
    handles.get(text).copied().unwrap_or_else(|| {
        let kept: &'static Text = Box::leak(Box::new(text.into()));
        *handles.entry(kept).or_insert(std::ptr::from_ref(kept) as u64)
    })
}
