//! Exact function events from code built with `-finstrument-functions`.

use crate::arch::Registers;
use crate::core::held::Held;
use crate::core::open_calls::Open;
use crate::core::thread::Thread;
use parlens_channel::ring::{action, kind};

entry_with_caller!(__cyg_profile_func_enter, enter);
entry_with_caller!(__cyg_profile_func_exit, leave);

extern "C-unwind" fn enter(function: u64, return_address: u64, ip: u64, sp: u64, bp: u64) {
    let Some(mut thread) = Held::current() else { return };
    let new = Open { what: function, sp, return_address, detail: ip };
    // An empty stack's sentinel has a stack pointer of zero, so it takes the slow way too.
    if thread.open.top().sp <= sp || !thread.open.can_track_function() {
        return enter_with_care(&mut thread, new, Registers { ip, sp, bp });
    }
    thread.prepare();
    let site = thread.function_site(function);
    thread.open.push(new);
    thread.write_enter(kind::EVENT, site);
}

#[inline(never)]
fn enter_with_care(thread: &mut Thread, new: Open, hook: Registers) {
    match thread.open.gone_before(&new, &thread.stack) {
        0 => {}
        count => thread.abandon(count),
    }
    thread.prepare();
    // Only the outermost function's callers have to be found by unwinding.
    let site = if thread.open.is_empty() {
        thread.path_site(new.what, hook)
    } else {
        thread.function_site(new.what)
    };
    if thread.open.can_track_function() {
        thread.open.push(new);
    } else {
        thread.open.untracked += 1;
    }
    thread.write_enter(kind::EVENT, site);
}

extern "C-unwind" fn leave(function: u64, _: u64, _: u64, sp: u64) {
    let Some(mut thread) = Held::existing() else { return };
    if thread.open.top().what != function || thread.open.untracked > 0 {
        return leave_with_care(&mut thread, function, sp);
    }
    thread.write_leave(action::LEAVE);
    thread.open.pop();
}

#[cold]
fn leave_with_care(thread: &mut Thread, function: u64, sp: u64) {
    if thread.open.untracked > 0 && sp <= thread.open.top().sp {
        thread.open.untracked -= 1;
        return thread.write_leave(action::LEAVE);
    }
    thread.abandon_untracked();
    // A function that was never seen to enter has nothing to close.
    if let Some(above) = thread.open.all().iter().rev().position(|open| open.what == function) {
        thread.abandon(above);
        thread.write_leave(action::LEAVE);
        thread.open.pop();
    }
}
