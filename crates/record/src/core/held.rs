//! Who may use a thread's state, from its creation to its end.
//!
//! A thread-local word points to the state. Whoever uses it puts a mark there instead, and the pointer
//! back afterwards, so a signal handler, or a hook that our own work sets off, leaves the state alone.

use super::process::{self, Process};
use super::thread::Thread;
use super::unnoticed;
use super::unwind::Unwinder;
use super::writer::Writer;
use crate::arch::{PAGE, set_thread_word, stack_pointer, thread_word};
use parlens_channel::page::Flag;
use parlens_channel::ring::Ring;
use parlens_channel::shared::Shared;
use parlens_channel::socket::{self, Hello};
use rustix::fd::AsFd;
use rustix::mm::{
    Advice, MapFlags, MprotectFlags, ProtFlags, madvise, mmap_anonymous, mprotect, munmap,
};
use std::ffi::c_void;
use std::ops::{Deref, DerefMut, Range};
use std::sync::OnceLock;
use std::sync::atomic::Ordering::{Relaxed, Release};

/// The two thread-local words: the one that is marked, and one that always has the pointer.
const ACCESS: usize = 0;
const POINTER: usize = 1;
const UNSEEN: usize = 0;
/// Ended, or not to be recorded. While the state is in use, it is added to the user's stack pointer.
const UNAVAILABLE: usize = 1;

/// A page of its own, which the kernel clears in a child of any kind of fork.
#[repr(C, align(4096))]
pub struct Claim {
    /// The ring is this process's, and not its parent's.
    is_own: bool,
}

/// Sole use of the current thread's state.
pub struct Held(*mut Thread);

impl Held {
    /// Adopts a thread whose start was not seen.
    #[inline(always)]
    pub fn current() -> Option<Self> {
        Self::existing()
            .or_else(|| if thread_word::<ACCESS>() == UNSEEN { begin(None) } else { None })
    }

    #[inline(always)]
    pub fn existing() -> Option<Self> {
        let word = thread_word::<ACCESS>();
        if word & UNAVAILABLE != 0 {
            return if word == UNAVAILABLE { None } else { Self::take_over(word, stack_pointer()) };
        }
        let thread = word as *mut Thread;
        // SAFETY: an unmarked word is null, or points to a state that nobody is using.
        if thread.is_null() || !unsafe { (*thread).claim.is_own } {
            return None;
        }
        set_thread_word::<ACCESS>(stack_pointer() as usize + UNAVAILABLE);
        Some(Self(thread))
    }

    /// A signal handler that interrupted us may have jumped out and never come back. Code that is no
    /// deeper in the stack than the holder was cannot be running inside it.
    #[cold]
    fn take_over(word: usize, sp: u64) -> Option<Self> {
        let (holder, thread) =
            ((word - UNAVAILABLE) as u64, thread_word::<POINTER>() as *mut Thread);
        // SAFETY: neither field is in flux while the state is held.
        let (claim, stack) = unsafe { (&(*thread).claim, &(*thread).stack) };
        if !claim.is_own || sp < holder || !stack.contains(&sp) || !stack.contains(&holder) {
            return None;
        }
        set_thread_word::<ACCESS>(sp as usize + UNAVAILABLE);
        let mut held = Self(thread);
        held.note_time();
        held.restart();
        Some(held)
    }
}

impl Drop for Held {
    #[inline(always)]
    fn drop(&mut self) {
        set_thread_word::<ACCESS>(self.0 as usize);
    }
}

impl Deref for Held {
    type Target = Thread;

    #[inline(always)]
    fn deref(&self) -> &Thread {
        // SAFETY: the word is marked, so nothing else uses the state.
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
    set_thread_word::<ACCESS>(UNAVAILABLE);
}

/// Starts recording the current thread. Its stack is looked up unless it is given.
#[cold]
pub fn begin(stack: Option<Range<u64>>) -> Option<Held> {
    set_thread_word::<ACCESS>(UNAVAILABLE);
    let process = process::start()?;
    let held = unnoticed(|| create(process, stack));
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
        let _ = madvise(memory, size_of::<Thread>(), Advice::LinuxNoHugepage);
        let thread = memory.cast::<Thread>();
        let _ = mprotect(memory, PAGE, MprotectFlags::empty());
        let _ = madvise((&raw mut (*thread).claim).cast(), PAGE, Advice::LinuxWipeOnFork);
        (*thread).claim.is_own = true;
        set_thread_word::<POINTER>(thread as usize);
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
    ignore_current();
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
    let word = thread_word::<ACCESS>();
    if word == UNSEEN || word & UNAVAILABLE != 0 {
        return;
    }
    ignore_current();
    if let Some((process, writer)) = process.and_then(|process| Some((process, connect(process)?)))
    {
        let mut thread = Held(word as *mut Thread);
        (thread.writer, thread.claim.is_own) = (writer, true);
        thread.start(process);
    }
}
