//! Sleeps and blocking calls, which no sample would ever see.

use crate::arch::{Call, Returned};
use crate::core::held::Held;
use crate::core::next::Next;
use parlens_channel::calls::Callee;
use parlens_channel::ring::{action, kind};

include!(concat!(env!("OUT_DIR"), "/blocking.rs"));

/// Looks every function up while it is safe to: some are first called from a signal handler.
pub fn look_up_all() {
    for next in &NEXT {
        next.address();
    }
}

extern "C-unwind" fn intercept(call: Call, position: u32) -> Returned {
    let (callee, caller) = (Callee::Blocking(position as u16), call.caller());
    // What MPI, or another blocking call, waits for inside is part of that call.
    let is_recorded = Held::existing().is_some_and(|mut thread| {
        let is_outermost =
            thread.enclosing_call(caller.sp).is_none() && thread.open.can_track_call();
        if is_outermost {
            let site = thread.open_call(callee, caller);
            thread.write_enter(kind::EVENT, site);
        }
        is_outermost
    });
    // SAFETY: the program called it, so it exists, and none has more than six arguments.
    let returned = unsafe { call.forward(NEXT[position as usize].address(), 6) };
    if is_recorded
        && let Some(mut thread) = Held::existing()
        && let Some(delta) = thread.close_call(callee, caller.sp)
    {
        thread.writer.event(action::LEAVE, delta);
    }
    returned
}
