//! Calls from Fortran. The binding converts the arguments and calls C, where they are recorded.
//! Entering here first says which of the binding's calls is the program's, and where it was made.

use super::entries::SYMBOLS;
use super::plan::Plan;
use super::{Abi, Whose, is_callback, pass_through};
use crate::arch::{Call, Registers, Returned};
use crate::core::held::Held;
use crate::core::open_calls::has_returned;
use crate::core::thread::Thread;
use parlens_channel::calls::Callee;
use parlens_channel::ring::{action, kind};

/// Beyond C's arguments: the error code, and the lengths of up to three strings.
const EXTRA_ARGUMENTS: usize = 4;

/// All zeros is outside any binding.
#[derive(Clone, Copy)]
pub struct Binding {
    /// Valid only until it has returned, which `caller` is there to tell.
    call: Call,
    caller: Registers,
    family: u16,
    /// How many calls were open around it, which tells its own calls from those of a callback.
    depth: usize,
    is_recorded: bool,
}

impl Binding {
    #[inline(always)]
    pub fn is_open(&self) -> bool {
        self.caller.sp != 0
    }
}

/// Says whose a C call is, if a binding made it.
pub fn claim(thread: &mut Thread, plan: &Plan, sp: u64) -> Option<Whose> {
    let binding = &mut thread.adapters.mpi.binding;
    if binding.is_open() && has_returned(binding.caller.sp, binding.caller.ip, sp, &thread.stack) {
        binding.caller.sp = 0;
    }
    if !binding.is_open() || binding.depth != thread.open.all().len() {
        return None;
    }
    if binding.family != plan.family || binding.is_recorded || !thread.open.can_track_call() {
        return Some(Whose::Binding);
    }
    binding.is_recorded = true;
    Some(Whose::Program(binding.call))
}

pub extern "C-unwind" fn from_fortran(call: Call, symbol: u32) -> Returned {
    let symbol = &SYMBOLS[symbol as usize];
    let (plan, caller) = (symbol.plan(), call.caller());
    let forward = || pass_through(call, symbol, plan.params.len() + EXTRA_ARGUMENTS);
    let Some(mut thread) = Abi::current(symbol.next.address()).and_then(|_| Held::current()) else {
        return forward();
    };
    let is_hidden = thread.is_inside_mpi(caller.sp) && !is_callback(&mut thread, symbol, caller.ip);
    // One binding may be built on another, as `use mpi_f08` can be on `mpif.h`.
    let outer = thread.adapters.mpi.binding;
    let is_inner = outer.is_open()
        && outer.depth == thread.open.all().len()
        && !has_returned(outer.caller.sp, outer.caller.ip, caller.sp, &thread.stack);
    if is_hidden || is_inner {
        drop(thread);
        return forward();
    }
    let depth = thread.open.all().len();
    thread.adapters.mpi.binding =
        Binding { call, caller, family: plan.family, depth, is_recorded: false };
    drop(thread);

    let returned = forward();

    let Some(mut thread) = Held::existing() else { return returned };
    let binding = std::mem::replace(&mut thread.adapters.mpi.binding, outer);
    if !binding.is_recorded && thread.open.can_track_call() {
        record_without_arguments(&mut thread, plan, caller);
    }
    returned
}

/// Attribute and error-handler routines, and in some libraries the clock, never reach C.
/// They are over in nanoseconds, so they are recorded once that is known.
fn record_without_arguments(thread: &mut Thread, plan: &Plan, caller: Registers) {
    let callee = Callee::Mpi(plan.function);
    let site = thread.open_call(callee, caller);
    let is_idle = plan.role == parlens_mpi::Role::Clock && !thread.every_call;
    thread.write_enter(if is_idle { kind::POLL } else { kind::EVENT }, site);
    if let Some(delta) = thread.close_call(callee, caller.sp) {
        thread.writer.event(if is_idle { action::LEAVE_IDLE } else { action::LEAVE }, delta);
    }
}
