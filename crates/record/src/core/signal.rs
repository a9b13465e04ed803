//! The signal by which samples arrive, and which the program may use as well.
//!
//! The signal is `SIGURG`, which is ignored by default, so one that outlives our handler does no
//! harm. It is raised only while the thread runs user code, so it never makes a system call fail.

use super::held::Held;
use super::next::Next;
use super::sampler::{Sampler, TIMER_MARK, give_up, take_sample};
use super::unnoticed;
use crate::arch::Registers;
use std::ffi::{c_int, c_void};
use std::ptr::{null, null_mut};
use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicBool, AtomicI32, AtomicUsize};

pub const SIGNAL: c_int = libc::SIGURG;
/// The `si_code` of a signal from a perf event.
const POLL_IN: c_int = 1;

pub static SIGACTION: Next = Next::new(c"sigaction");
pub type Sigaction =
    unsafe extern "C" fn(c_int, *const libc::sigaction, *mut libc::sigaction) -> c_int;

static INSTALLED: AtomicBool = AtomicBool::new(false);
/// The program has a handler that asks for a signal stack. On a thread that has none it runs on the
/// ordinary stack, and may need all of that, so we must not provide one.
pub static PROGRAM_USES_SIGNAL_STACK: AtomicBool = AtomicBool::new(false);
/// What the program believes that it has set for the signal.
pub static PROGRAM_HANDLER: AtomicUsize = AtomicUsize::new(libc::SIG_DFL);
pub static PROGRAM_FLAGS: AtomicI32 = AtomicI32::new(0);

pub fn is_installed() -> bool {
    INSTALLED.load(Relaxed)
}

pub fn program_has_handler() -> bool {
    ![libc::SIG_DFL, libc::SIG_IGN].contains(&PROGRAM_HANDLER.load(Relaxed))
}

pub fn install_handler() {
    // SAFETY: plain data, filled in by the C library.
    let existing = unsafe {
        let mut existing: libc::sigaction = std::mem::zeroed();
        SIGACTION.function::<Sigaction>()(SIGNAL, null(), &mut existing);
        existing
    };
    adopt_action(&existing);
    INSTALLED.store(true, Relaxed);
}

/// Keeps our handler in place, and has it pass the signals that are not ours on to `action`.
pub fn adopt_action(action: &libc::sigaction) {
    PROGRAM_FLAGS.store(action.sa_flags, Relaxed);
    PROGRAM_HANDLER.store(action.sa_sigaction, Relaxed);
    let restart =
        if program_has_handler() { action.sa_flags & libc::SA_RESTART } else { libc::SA_RESTART };
    let mut ours = *action;
    ours.sa_sigaction = handle as *const () as usize;
    ours.sa_flags = libc::SA_SIGINFO | libc::SA_ONSTACK | restart;
    // SAFETY: a valid action. With all signals blocked, no other handler can jump out of ours.
    unsafe {
        libc::sigfillset(&mut ours.sa_mask);
        SIGACTION.function::<Sigaction>()(SIGNAL, &ours, null_mut());
    }
}

unsafe extern "C-unwind" fn handle(
    signal: c_int,
    info: *mut libc::siginfo_t,
    context: *mut c_void,
) {
    // SAFETY: the kernel passes both.
    let (details, registers) = unsafe { (&*info, Registers::interrupted(&*context.cast())) };
    // SAFETY: a timer's signal has a value.
    let from_timer = || unsafe { details.si_value() }.sival_ptr as usize == TIMER_MARK;
    if PROGRAM_USES_SIGNAL_STACK.load(Relaxed)
        && let Some(thread) = Held::existing()
    {
        // SAFETY: the kernel passes it, and sets the signal stack from it when we return.
        let stack = unsafe { &mut (*context.cast::<libc::ucontext_t>()).uc_stack };
        if thread.sampler.owns(stack) {
            stack.ss_flags = libc::SS_DISABLE;
        }
    }
    match details.si_code {
        POLL_IN => return take_sample(registers, Sampler::perf_weight),
        libc::SI_TIMER if from_timer() => return take_sample(registers, Sampler::timer_weight),
        _ => {}
    }
    // SAFETY: as above.
    if unsafe { hold_back(details, &mut *context.cast()) }.is_none() && program_has_handler() {
        type Handler = unsafe extern "C-unwind" fn(c_int, *mut libc::siginfo_t, *mut c_void);
        // SAFETY: the program installed it for this signal; a one-argument handler ignores the rest.
        unsafe {
            std::mem::transmute::<usize, Handler>(PROGRAM_HANDLER.load(Relaxed))(
                signal, info, context,
            )
        };
    }
}

/// A signal that is not ours has come through a mask that we kept open. The thread gives sampling
/// up, closes its mask for real, and has the signal sent again, to wait as the program expects.
fn hold_back(details: &libc::siginfo_t, context: &mut libc::ucontext_t) -> Option<()> {
    let mut thread = Held::existing().filter(|thread| thread.sampler.program_blocks_signal)?;
    give_up(&mut thread);
    // SAFETY: plain calls. The mask in the context is the one that the thread returns to.
    unnoticed(|| unsafe {
        libc::sigaddset(&mut context.uc_sigmask, SIGNAL);
        match details.si_code {
            libc::SI_TKILL => libc::pthread_kill(libc::pthread_self(), SIGNAL),
            _ => libc::kill(libc::getpid(), SIGNAL),
        }
    });
    Some(())
}
