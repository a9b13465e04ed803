//! Shares the sampling signal with the program, which sees its own handler and mask as it set them.

use crate::core::held::Held;
use crate::core::next::Next;
use crate::core::process;
use crate::core::sampler;
use crate::core::signal::{self, PROGRAM_FLAGS, PROGRAM_HANDLER, SIGACTION, SIGNAL, Sigaction};
use libc::{sighandler_t, sigset_t};
use std::ffi::c_int;
use std::sync::atomic::Ordering::Relaxed;

static SIGNAL_BSD: Next = Next::new(c"signal");
static SIGNAL_SYSV: Next = Next::new(c"__sysv_signal");
static PROCESS_MASK: Next = Next::new(c"sigprocmask");
static THREAD_MASK: Next = Next::new(c"pthread_sigmask");
static SIGNAL_STACK: Next = Next::new(c"sigaltstack");

/// Looks every function up while it is safe to: signal handlers call them.
pub fn look_up_all() {
    for next in [&SIGACTION, &SIGNAL_BSD, &SIGNAL_SYSV, &PROCESS_MASK, &THREAD_MASK, &SIGNAL_STACK]
    {
        next.address();
    }
}

fn is_shared(signal: c_int) -> bool {
    signal == SIGNAL && signal::is_installed() && process::own().is_some()
}

#[unsafe(no_mangle)]
unsafe extern "C" fn sigaction(
    signal: c_int,
    new: *const libc::sigaction,
    old: *mut libc::sigaction,
) -> c_int {
    // SAFETY: the program's own arguments, each null or valid.
    unsafe {
        if new.as_ref().is_some_and(|new| new.sa_flags & libc::SA_ONSTACK != 0) && is_shared(SIGNAL)
        {
            // Other threads follow at their next sample.
            signal::PROGRAM_USES_SIGNAL_STACK.store(true, Relaxed);
            Held::existing().inspect(|thread| thread.sampler.withdraw_signal_stack());
        }
        if !is_shared(signal) {
            return SIGACTION.function::<Sigaction>()(signal, new, old);
        }
        let new = new.as_ref().copied();
        if let Some(old) = old.as_mut() {
            *old = std::mem::zeroed();
            (old.sa_sigaction, old.sa_flags) =
                (PROGRAM_HANDLER.load(Relaxed), PROGRAM_FLAGS.load(Relaxed));
        }
        if let Some(new) = new {
            signal::adopt_action(&new);
        }
    }
    0
}

#[unsafe(no_mangle)]
unsafe extern "C" fn signal(signal: c_int, handler: sighandler_t) -> sighandler_t {
    set_handler(&SIGNAL_BSD, signal, handler, libc::SA_RESTART)
}

#[unsafe(no_mangle)]
unsafe extern "C" fn __sysv_signal(signal: c_int, handler: sighandler_t) -> sighandler_t {
    set_handler(&SIGNAL_SYSV, signal, handler, 0)
}

fn set_handler(next: &Next, signal: c_int, handler: sighandler_t, flags: c_int) -> sighandler_t {
    // SAFETY: the function's own type, and plain data.
    unsafe {
        if !is_shared(signal) {
            return next.function::<unsafe extern "C" fn(c_int, sighandler_t) -> sighandler_t>()(
                signal, handler,
            );
        }
        let old = PROGRAM_HANDLER.load(Relaxed);
        signal::adopt_action(&libc::sigaction {
            sa_sigaction: handler,
            sa_flags: flags,
            ..std::mem::zeroed()
        });
        old
    }
}

#[unsafe(no_mangle)]
unsafe extern "C-unwind" fn sigprocmask(
    how: c_int,
    new: *const sigset_t,
    old: *mut sigset_t,
) -> c_int {
    // SAFETY: the program's own arguments.
    unsafe { change_mask(&PROCESS_MASK, how, new, old) }
}

#[unsafe(no_mangle)]
unsafe extern "C-unwind" fn pthread_sigmask(
    how: c_int,
    new: *const sigset_t,
    old: *mut sigset_t,
) -> c_int {
    // SAFETY: the program's own arguments.
    unsafe { change_mask(&THREAD_MASK, how, new, old) }
}

/// A sample left pending behind a full mask would later reach the program's `sigwait`, or cut a
/// `ppoll` short. So the signal stays open, unless the program has a handler that must not run.
unsafe fn change_mask(next: &Next, how: c_int, new: *const sigset_t, old: *mut sigset_t) -> c_int {
    type Change = unsafe extern "C-unwind" fn(c_int, *const sigset_t, *mut sigset_t) -> c_int;
    let thread = Held::existing().filter(|_| signal::is_installed());
    // SAFETY: both pointers are null or valid.
    unsafe {
        let Some(mut thread) = thread else { return next.function::<Change>()(how, new, old) };
        let was_blocked = thread.sampler.program_blocks_signal;
        let mut mask = new.as_ref().copied();
        if let Some(mask) = &mut mask {
            let is_named = libc::sigismember(mask, SIGNAL) == 1;
            thread.sampler.program_blocks_signal = match how {
                libc::SIG_BLOCK => was_blocked || is_named,
                libc::SIG_UNBLOCK => was_blocked && !is_named,
                _ => is_named,
            };
            if how != libc::SIG_UNBLOCK
                && thread.sampler.is_running()
                && !signal::program_has_handler()
            {
                libc::sigdelset(mask, SIGNAL);
            }
        }
        // The change may let another signal in, whose handler should be recorded.
        drop(thread);
        let result = next.function::<Change>()(
            how,
            mask.as_ref().map_or(std::ptr::null(), |mask| mask),
            old,
        );
        if was_blocked && result == 0 && !old.is_null() {
            libc::sigaddset(old, SIGNAL);
        }
        result
    }
}

/// The kernel kills a thread whose signal stack cannot hold a signal, so ours must stop coming.
#[unsafe(no_mangle)]
unsafe extern "C" fn sigaltstack(new: *const libc::stack_t, old: *mut libc::stack_t) -> c_int {
    type Change = unsafe extern "C" fn(*const libc::stack_t, *mut libc::stack_t) -> c_int;
    let is_too_small = |stack: &libc::stack_t| {
        stack.ss_flags & libc::SS_DISABLE == 0 && !sampler::fits(stack.ss_size)
    };
    // SAFETY: the program's own arguments, each null or valid.
    unsafe {
        if new.as_ref().is_some_and(is_too_small)
            && is_shared(SIGNAL)
            && let Some(mut thread) = Held::existing()
        {
            sampler::give_up(&mut thread);
        }
        SIGNAL_STACK.function::<Change>()(new, old)
    }
}
