//! This process's part in the experiment: joining it, forking, and leaving.

use super::held::{self, Held};
use super::{next, signal, unnoticed, unwind};
use parlens_channel::clock::Clock;
use parlens_channel::page::{Flag, Leaving, ProcessPage};
use parlens_channel::shared::{self, Shared};
use parlens_channel::socket::{self, Hello};
use parlens_channel::{Settings, launch};
use rustix::fd::AsFd;
use std::os::unix::ffi::OsStrExt;
use std::sync::OnceLock;
use std::sync::atomic::Ordering::{Acquire, Relaxed, Release};
use std::sync::atomic::{AtomicBool, AtomicPtr, AtomicU32};
use std::time::Duration;

pub struct Process {
    pub settings: Settings,
    pub clock: Clock,
    /// Replaced in a forked child. A page is never unmapped.
    page: AtomicPtr<ProcessPage>,
    pid: AtomicU32,
}

static PROCESS: OnceLock<Option<Process>> = OnceLock::new();

/// `None` if this process is not being recorded.
pub fn current() -> Option<&'static Process> {
    PROCESS.get()?.as_ref()
}

/// Zero if this process is not being recorded.
pub fn ticks() -> u64 {
    current().map_or(0, |process| process.clock.ticks())
}

/// Like [`current`], but `None` in a `vfork` child, which runs in its parent's memory.
pub fn own() -> Option<&'static Process> {
    current().filter(|process| process.pid.load(Relaxed) == std::process::id())
}

/// Other libraries' constructors may run before ours, so whichever hook comes first calls this.
pub fn start() -> Option<&'static Process> {
    static STARTED: AtomicBool = AtomicBool::new(false);
    if !STARTED.swap(true, Relaxed) {
        let _ = PROCESS.set(unnoticed(Process::join));
    }
    own()
}

impl Process {
    pub fn page(&self) -> &'static ProcessPage {
        // SAFETY: always a leaked mapping.
        unsafe { &*self.page.load(Acquire) }
    }

    pub fn pid(&self) -> u32 {
        self.pid.load(Relaxed)
    }

    fn join() -> Option<Self> {
        let settings = Settings::decode(&std::env::var(Settings::VARIABLE).ok()?)?;
        // NVTX or CUDA's driver may load us into a child that has dropped `LD_PRELOAD`.
        let preloaded = std::env::var_os("LD_PRELOAD")?;
        launch::preloaded(preloaded.as_bytes()).find(|path| launch::is_recorder(path))?;
        let executable = std::env::current_exe().ok()?;
        let program = executable.file_name()?;
        if launch::is_launcher(&program.to_string_lossy()) {
            // SAFETY: a launcher starts no thread before its `main`.
            unsafe { launch::forward_from_open_mpi_4(&program.to_string_lossy(), &settings) };
            return None;
        }
        let clock = if settings.monotonic_clock { Clock::Monotonic } else { Clock::best() };
        let (page, memory) = Shared::<ProcessPage>::create().ok()?;
        page.program.set(program.as_bytes().iter().copied());
        page.command.set(std::fs::read("/proc/self/cmdline").unwrap_or_default());
        page.parent.store(std::os::unix::process::parent_id(), Relaxed);
        if clock == Clock::Counter {
            page.raise(Flag::CounterClock);
        }
        page.launched_as.store(launch::rank().map_or(0, |rank| rank.saturating_add(1)), Relaxed);
        settings.greet_collector(Hello::Process, Some(memory.as_fd())).ok()?;

        load_own_pages();
        if settings.sample_rate != Some(0) {
            signal::install_handler();
        }
        // SAFETY: the handler is async-signal-safe.
        unsafe { libc::pthread_atfork(None, None, Some(after_fork_in_child)) };
        Some(Self { settings, clock, page: leak(page).into(), pid: std::process::id().into() })
    }

    /// Gives a forked child a page of its own.
    fn rejoin(&self) -> Option<()> {
        let (page, memory) = Shared::<ProcessPage>::create().ok()?;
        let parent = self.page();
        page.program.set(parent.program.bytes());
        page.command.set(parent.command.bytes());
        page.parent.store(self.pid.load(Relaxed), Relaxed);
        page.raise(Flag::Forked);
        if self.clock == Clock::Counter {
            page.raise(Flag::CounterClock);
        }
        for (copy, module) in page.modules.iter().zip(&parent.modules).take(unwind::module_count())
        {
            copy.build_id.set(module.build_id.bytes());
            copy.path.set(module.path.bytes());
        }
        socket::greet(self.settings.launch, Hello::Process, Some(memory.as_fd())).ok()?;
        self.page.store(leak(page), Release);
        self.pid.store(std::process::id(), Relaxed);
        Some(())
    }

    /// A batch system kills the collector once the last task has gone, so the last process of a
    /// node waits for it to finish. The others are released at once.
    fn wait_for_collector(&self) {
        const STEP: Duration = Duration::from_millis(50);
        const MOST_STEPS: u32 = 60;
        let page = self.page();
        for step in 0..MOST_STEPS {
            let is_gone = || step > 0 && socket::connect(self.settings.launch).is_err();
            if page.released.load(Acquire) != 0 || is_gone() {
                break;
            }
            shared::wait(&page.released, 0, STEP);
        }
        let mut line = [0; 1024];
        let len = line.iter_mut().zip(page.notice.bytes()).map(|(slot, byte)| *slot = byte).count();
        if len > 0 {
            page.notice.set([]);
            // SAFETY: writing to a closed standard error only fails.
            let _ =
                rustix::io::write(unsafe { rustix::fd::BorrowedFd::borrow_raw(2) }, &line[..len]);
        }
    }
}

/// The recorder may lie on a file system that later stalls, so none of it is left to load on demand.
fn load_own_pages() {
    for page in next::own_image().step_by(crate::arch::PAGE) {
        // SAFETY: all of it is mapped.
        unsafe { (page as *const u8).read_volatile() };
    }
}

fn leak(page: Shared<ProcessPage>) -> *mut ProcessPage {
    std::ptr::from_ref::<ProcessPage>(&std::mem::ManuallyDrop::new(page)).cast_mut()
}

extern "C" fn after_fork_in_child() {
    if let Some(process) = current() {
        unnoticed(|| held::restart_in_child(process.rejoin().map(|()| process)));
    }
}

/// Marks the end as intended. Recording goes on, for destructors that are still to run.
pub fn leave(mut way: Leaving, stack_pointer: u64) {
    let Some(process) = own() else { return };
    if let Some(mut thread) = Held::existing() {
        if way == Leaving::Exit && thread.is_inside_mpi(stack_pointer) {
            way = Leaving::Abort;
        }
        thread.note_time();
    }
    let page = process.page();
    if page.leaving() == Some(Leaving::Abort) {
        return;
    }
    page.left_at.store(process.clock.ticks(), Relaxed);
    page.leaving.store(way as u32, Release);
    page.ring_doorbell();
    if way != Leaving::Exec {
        unnoticed(|| process.wait_for_collector());
    }
}
