//! Interrupts a thread at a steady rate of its own CPU time, to see where it is.
//!
//! A CPU timer costs next to nothing, since it rides on the kernel's tick, and it sees time in the
//! kernel too: its signal comes as the thread returns to the code that made the system call or the
//! page fault. But it is no faster than that tick. So a perf event, which takes an interrupt of its
//! own, samples user code for up to a thread's first second, or for good if a rate is asked for or there is
//! no timer. Meanwhile the timer samples only the kernel. Each sample carries the time it stands for.

use super::held::Held;
use super::process::{self, Process};
use super::signal::{PROGRAM_USES_SIGNAL_STACK, SIGNAL, is_installed, program_has_handler};
use super::thread::Thread;
use super::unnoticed;
use crate::arch::{PAGE, Registers};
use parlens_channel::page::Flag;
use parlens_channel::sampling;
use rustix::mm::{MapFlags, ProtFlags, mmap, munmap};
use std::ffi::{c_int, c_void};
use std::os::fd::AsRawFd;
use std::ptr::{null, null_mut};
use std::sync::atomic::Ordering::Relaxed;

pub const TIMER_MARK: usize = 0x7061_726c;
/// Nanoseconds: the commonest tick.
const TIMER_PERIOD: u32 = 4_000_000;
/// A prime, so that no loop is likely to keep step with it. It is also how many samples perf takes
/// before it hands over to the timer.
const USUAL_PERF_RATE: u32 = 499;
/// One that lands inside a call shows nothing, and brings the handover this much nearer.
const WASTED_SAMPLE: u32 = 8;
const SIGNAL_STACK_BYTES: usize = 256 * 1024;
const NO_STACK: libc::stack_t =
    libc::stack_t { ss_sp: null_mut(), ss_flags: libc::SS_DISABLE, ss_size: 0 };
/// Our handler's own frames, above what the kernel puts on the stack.
const HANDLER_BYTES: usize = 4096;
/// Ticks of sampling that are always allowed (some 50 ms), and the share of all time after that.
const FREE_TICKS: u64 = 1 << 27;
const MOST_SHARE: u64 = 50;

/// All zeros is a sampler that has not started.
#[repr(C)]
pub struct Sampler {
    /// Small stacks have no room for a signal frame. Its first page is a guard.
    signal_stack: [u8; SIGNAL_STACK_BYTES],
    /// A mapping keeps a perf event alive without a descriptor, and no child inherits it.
    perf_page: *mut c_void,
    /// One more than the kernel's id of the timer.
    timer: c_int,
    period: u32,
    /// Zero if perf is to go on for good.
    perf_samples_left: u32,
    /// The CPU time that the timer's samples have stood for so far.
    timer_total: u64,
    ticks_spent: u64,
    /// The program has blocked the signal, and we have kept it open.
    pub program_blocks_signal: bool,
}

/// Stops sampling this thread, and has the report say so.
pub fn give_up(thread: &mut Thread) {
    unnoticed(|| thread.sampler.stop());
    thread.writer.ring().sample_period.store(0, Relaxed);
    if let Some(process) = process::current() {
        process.page().raise(Flag::NoSampler);
    }
}

pub fn take_sample(registers: Registers, weigh: fn(&mut Sampler) -> u64) {
    let Some(mut thread) = Held::existing() else { return };
    let start = thread.writer.ticks();
    let ring = thread.writer.ring();
    ring.signals.fetch_add(1, Relaxed);
    // Generated code or endless unloading can make each unwind slow; the program must not pay for it.
    let elapsed = start.saturating_sub(ring.started_at.load(Relaxed));
    if thread.open.innermost_call().is_some() && thread.sampler.perf_samples_left > WASTED_SAMPLE {
        thread.sampler.perf_samples_left -= WASTED_SAMPLE;
    }
    let weight = weigh(&mut thread.sampler);
    if weight > 0 && thread.sampler.ticks_spent < FREE_TICKS + elapsed / MOST_SHARE {
        thread.sample(registers, weight);
        thread.sampler.ticks_spent += thread.writer.ticks().saturating_sub(start);
    }
    thread.writer.charge(start);
}

/// Whether a signal stack of this size can take our handler.
pub fn fits(stack_bytes: usize) -> bool {
    // SAFETY: reads the auxiliary vector.
    let kernel_frame = unsafe { libc::getauxval(libc::AT_MINSIGSTKSZ) } as usize;
    stack_bytes >= kernel_frame.max(3584) + HANDLER_BYTES
}

/// The system call itself: the C library's function is one that we intercept.
unsafe fn signal_stack(new: *const libc::stack_t) -> libc::stack_t {
    let mut old = NO_STACK;
    // SAFETY: `new` is null or valid, by the caller's promise.
    unsafe { libc::syscall(libc::SYS_sigaltstack, new, &mut old) };
    old
}

impl Sampler {
    /// Returns the period in nanoseconds, or zero if this thread will have no samples.
    pub fn start(&mut self, process: &Process) -> u32 {
        // After a fork these name the parent's event and timer.
        (self.perf_page, self.timer, self.ticks_spent) = (null_mut(), 0, 0);
        if !is_installed() {
            return 0;
        }
        let period = 1_000_000_000 / process.settings.sample_rate.unwrap_or(USUAL_PERF_RATE).max(1);
        if self.prepare_for_signals() {
            let has_perf = self.start_perf(period).is_some();
            let has_timer = self.start_timer(period.max(TIMER_PERIOD));
            let hands_over = has_timer && process.settings.sample_rate.is_none();
            self.perf_samples_left = if hands_over { USUAL_PERF_RATE } else { 0 };
            self.period = period;
            self.timer_weight();
            if has_perf || has_timer {
                return period;
            }
        }
        process.page().raise(Flag::NoSampler);
        0
    }

    pub fn perf_weight(&mut self) -> u64 {
        if self.perf_samples_left == 1 {
            self.stop_perf();
            self.timer_weight();
        }
        self.perf_samples_left = self.perf_samples_left.saturating_sub(1);
        self.period.into()
    }

    /// The CPU time since the timer's last signal that perf does not cover.
    pub fn timer_weight(&mut self) -> u64 {
        // The thread's own clocks as the kernel's tick counts them: in all, and in user code.
        const ALL: libc::clockid_t = !0 << 3 | 4;
        const USER: libc::clockid_t = ALL | 1;
        let read = |clock| {
            let mut time = libc::timespec { tv_sec: 0, tv_nsec: 0 };
            // SAFETY: room for the answer.
            unsafe { libc::clock_gettime(clock, &mut time) };
            time.tv_sec as u64 * 1_000_000_000 + time.tv_nsec as u64
        };
        let total = read(ALL).saturating_sub(if self.perf_page.is_null() { 0 } else { read(USER) });
        total.saturating_sub(std::mem::replace(&mut self.timer_total, total))
    }

    fn prepare_for_signals(&mut self) -> bool {
        let ours = libc::stack_t {
            ss_sp: self.signal_stack.as_mut_ptr().cast(),
            ss_flags: 0,
            ss_size: SIGNAL_STACK_BYTES,
        };
        // SAFETY: the stack lives until `end` takes it away; the masks are the kernel's 64 bits.
        unsafe {
            let existing = signal_stack(null());
            if existing.ss_flags & libc::SS_DISABLE != 0 {
                if !PROGRAM_USES_SIGNAL_STACK.load(Relaxed) {
                    signal_stack(&ours);
                }
            } else if !fits(existing.ss_size) {
                return false;
            }
            if !program_has_handler() {
                let (only_ours, mut blocked) = (1u64 << (SIGNAL - 1), 0u64);
                libc::syscall(
                    libc::SYS_rt_sigprocmask,
                    libc::SIG_UNBLOCK,
                    &only_ours,
                    &mut blocked,
                    8,
                );
                self.program_blocks_signal |= blocked & only_ours != 0;
            }
        }
        true
    }

    fn start_perf(&mut self, period: u32) -> Option<()> {
        const F_SETSIG: c_int = 10;
        const F_SETOWN_EX: c_int = 15;
        const F_OWNER_TID: c_int = 0;
        let event = sampling::open_cpu_clock(period).ok()?;
        let owner = [F_OWNER_TID, rustix::thread::gettid().as_raw_nonzero().get()];
        // SAFETY: calls on a descriptor of our own, and a new mapping of it.
        unsafe {
            let descriptor = event.as_raw_fd();
            let is_set_up = libc::fcntl(descriptor, F_SETSIG, SIGNAL) == 0
                && libc::fcntl(descriptor, F_SETOWN_EX, &owner) == 0
                && libc::fcntl(descriptor, libc::F_SETFL, libc::O_ASYNC) == 0;
            is_set_up.then_some(())?;
            self.perf_page =
                mmap(null_mut(), PAGE, ProtFlags::READ, MapFlags::SHARED, &event, 0).ok()?;
        }
        Some(())
    }

    fn start_timer(&mut self, period: u32) -> bool {
        let nanoseconds = i64::from(period);
        let interval = libc::timespec {
            tv_sec: nanoseconds / 1_000_000_000,
            tv_nsec: nanoseconds % 1_000_000_000,
        };
        let schedule = libc::itimerspec { it_interval: interval, it_value: interval };
        let mut id: c_int = 0;
        // SAFETY: valid structures. The system calls are used because the C library's may allocate.
        unsafe {
            let mut event: libc::sigevent = std::mem::zeroed();
            event.sigev_notify = libc::SIGEV_THREAD_ID;
            event.sigev_signo = SIGNAL;
            event.sigev_value.sival_ptr = TIMER_MARK as *mut c_void;
            event.sigev_notify_thread_id = rustix::thread::gettid().as_raw_nonzero().get();
            let clock = libc::CLOCK_THREAD_CPUTIME_ID;
            if !sampling::timers_are_safe()
                || libc::syscall(libc::SYS_timer_create, clock, &event, &mut id) != 0
            {
                return false;
            }
            self.timer = id + 1;
            libc::syscall(libc::SYS_timer_settime, id, 0, &schedule, 0) == 0
        }
    }

    fn stop_perf(&mut self) {
        let page = std::mem::replace(&mut self.perf_page, null_mut());
        if !page.is_null() {
            // SAFETY: mapped by `start`, in this process.
            let _ = unsafe { munmap(page, PAGE) };
        }
    }

    pub fn is_running(&self) -> bool {
        !self.perf_page.is_null() || self.timer != 0
    }

    fn stop(&mut self) {
        self.stop_perf();
        if let timer @ 1.. = std::mem::take(&mut self.timer) {
            // SAFETY: made by `start`, in this process.
            unsafe { libc::syscall(libc::SYS_timer_delete, timer - 1) };
        }
    }

    /// Stops, and takes our signal stack away before its memory goes.
    pub fn end(&mut self) {
        self.stop();
        self.withdraw_signal_stack();
    }

    pub fn owns(&self, stack: &libc::stack_t) -> bool {
        std::ptr::addr_eq(stack.ss_sp, &self.signal_stack)
    }

    pub fn withdraw_signal_stack(&self) {
        // SAFETY: valid arguments.
        unsafe {
            if self.owns(&signal_stack(null())) {
                signal_stack(&NO_STACK);
            }
        }
    }
}
