//! The calls and instrumented functions that a thread has entered and not yet left.
//!
//! Exceptions, `longjmp` and cancellation leave without telling us. So each entry keeps its stack
//! pointer, and an event from further up the stack shows that the entry is gone.

use crate::arch::{Registers, return_slot};
use parlens_channel::calls::Callee;
use std::ops::Range;
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::Relaxed;

/// Deeper functions are still recorded, but a jump out of them is noticed less exactly.
const MAX_FUNCTIONS: usize = 8192;
const MAX_NESTED_CALLS: usize = 16;
/// An inlined function shares its parent's frame, whose stack pointer moves as arguments are pushed.
const PUSHED_ARGUMENTS: u64 = 256;

/// In place of a stack pointer, for what is entered and left in different frames.
pub mod ends {
    pub const WHEN_TOLD: u64 = u64::MAX;
    /// Or at [`super::end_reported_calls`].
    pub const WHILE_REPORTED: u64 = u64::MAX - 1;
}

static HAVE_REPORTS_ENDED: AtomicBool = AtomicBool::new(false);

/// The library that reports calls has stopped, so those that are open will never be seen to end.
pub fn end_reported_calls() {
    HAVE_REPORTS_ENDED.store(true, Relaxed);
}

#[derive(Clone, Copy)]
pub struct Open {
    /// An instrumented function's address, or else its `Callee` code.
    pub what: u64,
    /// For something named, one of [`ends`].
    pub sp: u64,
    /// For something named, its serial number.
    pub return_address: u64,
    /// For a function, where its entry hook returns to. For a call, the call around it.
    pub detail: u64,
}

impl Open {
    pub fn callee(&self) -> Callee {
        Callee::from_code(self.what)
    }
}

/// All zeros is the empty state. Entry 0 is a sentinel.
pub struct OpenCalls {
    depth: usize,
    /// The innermost entry that is a call, or zero.
    call: usize,
    /// Functions entered beyond `MAX_FUNCTIONS`.
    pub untracked: u64,
    entries: [Open; 1 + MAX_FUNCTIONS + MAX_NESTED_CALLS],
}

impl OpenCalls {
    #[inline(always)]
    pub fn top(&self) -> &Open {
        // SAFETY: `push` keeps `depth` inside the array.
        unsafe { self.entries.get_unchecked(self.depth) }
    }

    pub fn all(&self) -> &[Open] {
        &self.entries[1..=self.depth]
    }

    #[inline(always)]
    pub fn is_empty(&self) -> bool {
        self.depth == 0
    }

    #[inline(always)]
    pub fn innermost_call(&self) -> Option<&Open> {
        self.entries.get(self.call).filter(|_| self.call != 0)
    }

    #[inline(always)]
    pub fn can_track_function(&self) -> bool {
        self.depth < MAX_FUNCTIONS
    }

    #[inline(always)]
    pub fn can_track_call(&self) -> bool {
        self.depth + 1 < self.entries.len()
    }

    #[inline(always)]
    pub fn push(&mut self, open: Open) {
        if let Some(entry) = self.entries.get_mut(self.depth + 1) {
            *entry = open;
            self.depth += 1;
        }
    }

    #[inline(always)]
    pub fn push_call(&mut self, callee: Callee, caller: Registers) {
        let (what, detail) = (callee.code(), self.call as u64);
        self.push(Open { what, sp: caller.sp, return_address: caller.ip, detail });
        self.call = self.depth;
    }

    #[inline(always)]
    pub fn pop(&mut self) {
        if self.call == self.depth {
            self.call = self.top().detail as usize;
        }
        self.depth = self.depth.saturating_sub(1);
    }

    /// How many entries cannot be callers of code that runs with this stack pointer.
    pub fn gone_at(&self, sp: u64, stack: &Range<u64>) -> usize {
        let is_gone = |position: usize| {
            let (open, below) = (&self.entries[position], &self.entries[position - 1]);
            if open.sp == ends::WHILE_REPORTED {
                return HAVE_REPORTS_ENDED.load(Relaxed);
            }
            if open.callee() != Callee::Instrumented {
                return has_returned(open.sp, open.return_address, sp, stack);
            }
            let slack =
                if open.return_address == below.return_address { PUSHED_ARGUMENTS } else { 0 };
            stack.contains(&open.sp) && stack.contains(&sp) && open.sp + slack < sp
        };
        (1..=self.depth).rev().take_while(|&position| is_gone(position)).count()
    }

    /// How many entries cannot be callers of the function that is being entered.
    pub fn gone_before(&self, new: &Open, stack: &Range<u64>) -> usize {
        let comparable = |open: &&Open| stack.contains(&open.sp) && stack.contains(&new.sp);
        let level =
            self.all().iter().rev().take_while(comparable).take_while(|open| open.sp <= new.sp);
        // What shares the new function's return address has it inlined, unless it is the same
        // instruction running again.
        let is_gone =
            |open: &Open| open.return_address != new.return_address || open.detail == new.detail;
        level.enumerate().filter(|(_, open)| is_gone(open)).last().map_or(0, |(above, _)| above + 1)
    }
}

/// Whether a call made at `call_sp` is over, seen from code that runs at `sp`. On a coroutine's or
/// a signal's own stack there is no telling, and the call counts as open.
#[inline]
pub fn has_returned(call_sp: u64, return_address: u64, sp: u64, stack: &Range<u64>) -> bool {
    stack.contains(&call_sp)
        && stack.contains(&sp)
        // SAFETY: the slot is in this thread's stack, above the stack pointer.
        && (call_sp <= sp || unsafe { *(return_slot(call_sp) as *const u64) } != return_address)
}
