//! One thread's state, and the events that adapters record on it.
//!
//! The thread-local word points to the state. Whoever uses it takes the pointer out and puts it
//! back afterwards, so a signal handler, or a hook that our own work sets off, finds nothing there.

use super::keeping_errno;
use super::memo::Memo;
use super::open_calls::{Open, OpenCalls};
use super::process::{self, Process};
use super::sampler::Sampler;
use super::sites::Sites;
use super::unwind::{self, Start, Unwinder};
use super::writer::{Room, Writer};
use crate::adapters::ThreadState;
use crate::arch::{Registers, set_thread_word, thread_word};
use parlens_channel::calls::Callee;
use parlens_channel::page::Flag;
use parlens_channel::ring::{Frame, Ring, action, kind};
use parlens_channel::shared::Shared;
use parlens_channel::socket::{self, Hello};
use rustix::fd::AsFd;
use rustix::mm::{MapFlags, ProtFlags, mmap_anonymous, munmap};
use std::ffi::c_void;
use std::ops::{Deref, DerefMut, Range};
use std::sync::OnceLock;
use std::sync::atomic::Ordering::{Relaxed, Release};

const UNSEEN: usize = 0;
/// In use further up the stack, ended, or not to be recorded.
const UNAVAILABLE: usize = 1;

/// Large, and mostly never touched. It is made in place, in zeroed memory of its own.
#[repr(C)]
pub struct Thread {
    pub writer: Writer,
    pub stack: Range<u64>,
    pub every_call: bool,
    /// The count of unloaded libraries when the caches were filled.
    unloads: u32,
    pub adapters: ThreadState,
    pub open: OpenCalls,
    pub memo: Memo,
    sites: Sites,
    pub unwinder: Unwinder,
    pub sampler: Sampler,
}

const _: () = assert!(size_of::<Thread>() + size_of::<Ring>() < 8_000_000);

/// Sole use of the current thread's state.
pub struct Held(*mut Thread);

impl Held {
    /// Adopts a thread whose start was not seen.
    #[inline(always)]
    pub fn current() -> Option<Self> {
        Self::existing().or_else(|| if thread_word() == UNSEEN { begin(None) } else { None })
    }

    #[inline(always)]
    pub fn existing() -> Option<Self> {
        let word = thread_word();
        (word > UNAVAILABLE).then(|| {
            set_thread_word(UNAVAILABLE);
            Self(word as *mut Thread)
        })
    }
}

impl Drop for Held {
    #[inline(always)]
    fn drop(&mut self) {
        set_thread_word(self.0 as usize);
    }
}

impl Deref for Held {
    type Target = Thread;

    #[inline(always)]
    fn deref(&self) -> &Thread {
        // SAFETY: the pointer is out of the thread-local word, so nothing else can reach it.
        unsafe { &*self.0 }
    }
}

impl DerefMut for Held {
    #[inline(always)]
    fn deref_mut(&mut self) -> &mut Thread {
        // SAFETY: as in `deref`.
        unsafe { &mut *self.0 }
    }
}

pub fn ignore_current() {
    set_thread_word(UNAVAILABLE);
}

/// Whether the current thread is ignored, or is inside the recorder itself.
pub fn is_unavailable() -> bool {
    thread_word() == UNAVAILABLE
}

/// Starts recording the current thread. Its stack is looked up unless it is given.
#[cold]
pub fn begin(stack: Option<Range<u64>>) -> Option<Held> {
    set_thread_word(UNAVAILABLE);
    let process = process::start()?;
    let held = keeping_errno(|| create(process, stack));
    if held.is_none() {
        process.page().raise(Flag::ThreadMissed);
    }
    held
}

fn create(process: &'static Process, stack: Option<Range<u64>>) -> Option<Held> {
    static END: OnceLock<libc::pthread_key_t> = OnceLock::new();
    let writer = connect(process)?;
    let (access, flags) =
        (ProtFlags::READ | ProtFlags::WRITE, MapFlags::PRIVATE | MapFlags::NORESERVE);
    // SAFETY: every field is valid as zeros, apart from the two that are written first.
    let mut thread = unsafe {
        let memory =
            mmap_anonymous(std::ptr::null_mut(), size_of::<Thread>(), access, flags).ok()?;
        // A huge page would make all of it resident at the first touch.
        let _ =
            rustix::mm::madvise(memory, size_of::<Thread>(), rustix::mm::Advice::LinuxNoHugepage);
        let thread = memory.cast::<Thread>();
        (&raw mut (*thread).writer).write(writer);
        Unwinder::initialise(&raw mut (*thread).unwinder);
        let key = END.get_or_init(|| {
            let mut key = 0;
            libc::pthread_key_create(&mut key, Some(end));
            key
        });
        libc::pthread_setspecific(*key, memory);
        Held(thread)
    };
    thread.every_call = process.settings.every_call;
    thread.stack = stack.unwrap_or_else(|| thread.unwinder.find_own_stack());
    thread.start(process);
    Some(thread)
}

fn connect(process: &'static Process) -> Option<Writer> {
    let (ring, memory) = Shared::<Ring>::create().ok()?;
    ring.thread_id.store(rustix::thread::gettid().as_raw_nonzero().get() as u32, Relaxed);
    let writer = Writer::new(ring, process.page(), process.clock);
    socket::greet(process.settings.launch, Hello::Thread, Some(memory.as_fd())).ok()?;
    Some(writer)
}

unsafe extern "C" fn end(_: *mut c_void) {
    let Some(mut thread) = Held::existing() else { return };
    thread.note_time();
    thread.sampler.end();
    thread.writer.ring().ended_at.store(thread.writer.ticks(), Release);
    if let Some(process) = process::current() {
        process.page().ring_doorbell();
    }
    let memory = std::mem::ManuallyDrop::new(thread).0;
    // SAFETY: the thread-local word stays unavailable, so this was the last use.
    unsafe {
        memory.drop_in_place();
        let _ = munmap(memory.cast(), size_of::<Thread>());
    }
}

/// A forked child must not write to its parent's ring. `process` is `None` if it could not rejoin.
pub fn restart_in_child(process: Option<&'static Process>) {
    let Some(mut thread) = Held::existing() else { return };
    match process.and_then(|process| Some((process, connect(process)?))) {
        Some((process, writer)) => {
            thread.writer = writer;
            thread.start(process);
        }
        None => std::mem::forget(thread),
    }
}

impl Thread {
    fn start(&mut self, process: &Process) {
        let period = self.sampler.start(process);
        self.writer.ring().sample_period.store(period, Relaxed);
        self.restart();
    }

    /// Tells the collector what is open, as it has not seen it being entered.
    fn restart(&mut self) {
        self.forget_sites();
        self.writer.write_time(kind::RESTART, self.writer.ticks());
        // Each takes a few words, so even the deepest stack fits the segment that has just begun.
        for position in 0..self.open.all().len() {
            let open = self.open.all()[position];
            let callee = open.callee();
            let address =
                if callee == Callee::Instrumented { open.what } else { open.return_address - 1 };
            let site = self.define_lone_frame(callee, address);
            self.writer.write(kind::REOPEN, site, &[]);
        }
        self.open.untracked = 0;
    }

    /// Comes before each event.
    #[inline(always)]
    pub fn prepare(&mut self) {
        if !self.writer.has_room() {
            self.make_room();
        }
    }

    #[cold]
    #[inline(never)]
    fn make_room(&mut self) {
        let start = self.writer.ticks();
        if let Room::AfterLoss = self.writer.make_room() {
            self.restart();
        }
        self.writer.charge(start);
    }

    pub fn note_time(&mut self) {
        self.prepare();
        self.writer.write_time(kind::TIME, self.writer.ticks());
        self.writer.settle_losses();
    }

    /// Another library may now lie where an unloaded one did.
    #[inline(always)]
    fn forget_unloaded(&mut self) {
        if self.unloads != unwind::unloads() {
            self.clear_caches();
        }
    }

    #[cold]
    fn clear_caches(&mut self) {
        self.unloads = unwind::unloads();
        self.forget_sites();
        self.unwinder.clear();
    }

    fn forget_sites(&mut self) {
        self.sites.clear();
        self.memo.clear();
    }

    fn new_site(&mut self) -> u32 {
        if self.sites.is_full() {
            self.forget_sites();
        }
        self.sites.new_site()
    }

    /// The number of the path by which `caller` has reached `what`, as in [`Open::what`].
    #[inline(always)]
    pub fn path_site(&mut self, what: u64, caller: Registers) -> u32 {
        self.forget_unloaded();
        self.sites.find_path(what, caller).unwrap_or_else(|| self.define_path(what, caller))
    }

    #[cold]
    #[inline(never)]
    fn define_path(&mut self, what: u64, mut caller: Registers) -> u32 {
        let start = self.writer.ticks();
        let site = self.new_site();
        let callee = Open { what, sp: 0, return_address: 0, detail: 0 }.callee();
        let entry = (callee == Callee::Instrumented).then(|| self.unwinder.frame_at(what));
        let unwound = self.unwinder.unwind(caller, Start::Returning, &self.stack);
        if let Some((checks, used_frame_pointer)) = unwound.depends_on {
            caller.bp = if used_frame_pointer { caller.bp } else { 0 };
            self.sites.add_path(site, what, caller, checks);
        }
        // The hook's own caller stands for the function, but may be code that it was inlined into.
        if let (Some(entry), [_, innermost, ..]) = (entry, &mut *unwound.record) {
            *innermost = entry.0;
        }
        unwound.record[0] = callee.code().into();
        self.writer.write(kind::SITE, site, unwound.record);
        self.writer.charge(start);
        site
    }

    /// The number of an instrumented function whose path is given by the functions around it.
    #[inline(always)]
    pub fn function_site(&mut self, address: u64) -> u32 {
        self.forget_unloaded();
        self.sites
            .find_function(address)
            .unwrap_or_else(|| self.define_lone_frame(Callee::Instrumented, address))
    }

    #[cold]
    #[inline(never)]
    fn define_lone_frame(&mut self, callee: Callee, address: u64) -> u32 {
        let (site, frame) = (self.new_site(), self.unwinder.frame_at(address));
        self.writer.write(kind::SITE, site, &[callee.code().into(), frame.0, Frame::UNKNOWN.0]);
        if callee == Callee::Instrumented {
            self.sites.add_function(site, address);
        }
        site
    }

    /// Closes the innermost `count` entries, which the program has left without saying so.
    #[cold]
    pub fn abandon(&mut self, count: usize) {
        if count > 0 {
            self.abandon_untracked();
        }
        for _ in 0..count {
            self.write_leave(action::ABANDON);
            self.open.pop();
        }
    }

    #[cold]
    pub fn abandon_untracked(&mut self) {
        while self.open.untracked > 0 {
            self.open.untracked -= 1;
            self.write_leave(action::ABANDON);
        }
    }

    #[inline(always)]
    pub fn write_enter(&mut self, kind: u8, action: u32) {
        let delta = self.writer.stamp();
        self.writer.record(kind, action, delta, &[]);
    }

    #[inline(always)]
    pub fn write_leave(&mut self, action: u32) {
        self.prepare();
        let delta = self.writer.stamp();
        self.writer.event(action, delta);
    }

    /// The call that the code running at `sp` is inside, if any.
    #[inline(always)]
    pub fn enclosing_call(&mut self, sp: u64) -> Option<Callee> {
        if self.open.is_empty() {
            return None;
        }
        match self.open.gone_at(sp, &self.stack) {
            0 => {}
            count => self.abandon(count),
        }
        self.open.innermost_call().map(Open::callee)
    }

    pub fn is_inside_mpi(&mut self, sp: u64) -> bool {
        matches!(self.enclosing_call(sp), Some(Callee::Mpi(_)))
    }

    /// Opens a call, and returns its site, for the adapter to enter.
    #[inline(always)]
    pub fn open_call(&mut self, callee: Callee, caller: Registers) -> u32 {
        self.prepare();
        let site = self.path_site(callee.code().into(), caller);
        self.open.push_call(callee, caller);
        site
    }

    /// Closes the call made at `sp`, and returns the delta for its outputs. `None` if this thread
    /// did not see it open, as when a coroutine has moved.
    #[inline(always)]
    pub fn close_call(&mut self, callee: Callee, sp: u64) -> Option<u64> {
        let is_it = |open: &Open| open.sp == sp && open.what == u64::from(callee.code());
        if !is_it(self.open.top()) {
            let above = self.open.all().iter().rev().position(is_it)?;
            self.abandon(above);
        }
        self.prepare();
        self.open.pop();
        Some(self.writer.stamp())
    }

    /// `weight` is the CPU time, in nanoseconds, that the sample stands for.
    pub fn sample(&mut self, interrupted: Registers, weight: u64) {
        // With no call open, nothing is checked: a function may have dropped its frame, and be
        // about to jump to its exit hook.
        if self.open.innermost_call().is_some() && self.enclosing_call(interrupted.sp).is_some() {
            return;
        }
        self.prepare();
        self.forget_unloaded();
        let now = self.writer.ticks();
        let unwound = self.unwinder.unwind(interrupted, Start::Interrupted, &self.stack);
        if !unwound.starts_in_recorder {
            self.writer.write_time(kind::TIME, now);
            unwound.record[0] = weight;
            self.writer.write(kind::SAMPLE, 0, unwound.record);
        }
    }
}
