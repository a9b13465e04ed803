//! Follows one process from its greeting to its death.

use crate::gpu::Notes;
use crate::node::{Node, Topic};
use crate::stream::Stream;
use crate::tools::Tools;
use parking_lot::Mutex;
use parlens_channel::clock::{Clock, nanoseconds};
use parlens_channel::launch;
use parlens_channel::page::{Flag, Leaving, ProcessPage};
use parlens_channel::ring::Ring;
use parlens_channel::shared::{self, Shared};
use parlens_model::Ending;
use parlens_store::definition::{Definition, MpiEntry, ProcessEntry};
use rustix::process::Pid;
use rustix::thread::{CpuSet, sched_getaffinity, sched_setaffinity};
use rustix::time::ClockId;
use std::sync::atomic::Ordering::{Acquire, Relaxed, Release};
use std::sync::{Arc, OnceLock};
use std::time::{Duration, Instant};

/// Less than the recorder waits as it exits, so that it still gets the notices.
const EXIT_PATIENCE: Duration = Duration::from_millis(2500);
/// Events this long after an `exec` show that it failed: some 10 ms.
const EXEC_TICKS: u64 = 1 << 25;

/// Totals must not grow without end either. After this many threads, a new one goes on with the
/// totals of one that has ended. After this many processes, a short one without MPI is left out.
const CROWD: u32 = 4096;
const SHORT_LIFE: Duration = Duration::from_secs(60);

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Departure {
    Died,
    /// Another program has greeted under its process id.
    Replaced,
}

/// What the server and a worker share.
pub struct Watched {
    pub page: Shared<ProcessPage>,
    /// Each with its thread's number, or `None` for the ring of notes.
    new_rings: Mutex<Vec<(Option<u32>, Shared<Ring>)>>,
    /// How, and at how many ticks.
    departure: OnceLock<(Departure, u64)>,
}

impl Watched {
    pub fn new(page: Shared<ProcessPage>) -> Self {
        Self { page, new_rings: Mutex::default(), departure: OnceLock::new() }
    }

    fn clock(&self) -> Clock {
        if self.page.has(Flag::CounterClock) { Clock::Counter } else { Clock::Monotonic }
    }

    pub fn add_ring(&self, thread: Option<u32>, ring: Shared<Ring>) {
        self.new_rings.lock().push((thread, ring));
        self.page.ring_doorbell();
    }

    pub fn depart(&self, departure: Departure) {
        let _ = self.departure.set((departure, self.clock().ticks()));
        self.page.ring_doorbell();
    }
}

struct Worker<'a> {
    node: &'a Node,
    watched: &'a Watched,
    tools: Tools<'a>,
    streams: Vec<Stream>,
    notes: Option<Notes>,
    ended_threads: Vec<u32>,
    entry: ProcessEntry,
    published: Option<ProcessEntry>,
    is_active: bool,
}

pub fn spawn(node: &Arc<Node>, watched: Arc<Watched>, id: u32, pid: u32, parent: Option<u32>) {
    let has_keeper = node.update(|state| {
        (state.present, state.workers, state.active) =
            (state.present + 1, state.workers + 1, state.active + 1);
        state.keeper.is_some()
    });
    if has_keeper {
        // `parlens run` will wait for the collector, so the process need not.
        release(&watched.page);
    }
    let leave = |node: &Node| {
        node.update(|state| (state.present, state.workers) = (state.present - 1, state.workers - 1))
    };
    let own = node.clone();
    let spawned = std::thread::Builder::new().spawn(move || {
        follow_cores_of(pid);
        Worker::new(&own, &watched, describe(&watched.page, id, pid, parent)).run();
        leave(&own);
    });
    if spawned.is_err() {
        node.update(|state| state.active -= 1);
        leave(node);
    }
}

fn release(page: &ProcessPage) {
    page.released.store(1, Release);
    shared::wake(&page.released);
}

/// A collector that a rank started has that rank's cores, and must not do every rank's work there.
fn follow_cores_of(pid: u32) {
    if let (Ok(ours), Ok(theirs)) =
        (sched_getaffinity(None), sched_getaffinity(Pid::from_raw(pid as i32)))
        && (0..CpuSet::MAX_CPU).any(|core| theirs.is_set(core) && !ours.is_set(core))
    {
        let _ = sched_setaffinity(None, &theirs);
    }
}

fn describe(page: &ProcessPage, id: u32, pid: u32, parent: Option<u32>) -> ProcessEntry {
    let program = page.program.to_text();
    ProcessEntry {
        id,
        pid,
        parent,
        is_wrapper: launch::is_wrapper(&program),
        program,
        command: page.command.to_text().split_terminator('\0').map(str::to_owned).collect(),
        uses_counter: page.has(Flag::CounterClock),
        is_fork: page.has(Flag::Forked),
        is_replaced: false,
        launched_as: page.launched_as.load(Relaxed).checked_sub(1),
        mpi: None,
        ending: Ending::Unfinished,
        warnings: Vec::new(),
    }
}

impl<'a> Worker<'a> {
    fn new(node: &'a Arc<Node>, watched: &'a Watched, entry: ProcessEntry) -> Self {
        let mut tools = Tools::new(node, &watched.page, node.clock().scale(watched.clock()));
        if entry.id >= CROWD && !node.keeps_events() {
            tools.withhold();
        }
        Self {
            node,
            watched,
            tools,
            streams: Vec::new(),
            notes: None,
            ended_threads: Vec::new(),
            entry,
            published: None,
            is_active: true,
        }
    }

    fn run(&mut self) {
        let page = &*self.watched.page;
        let (started, mut tick) = (Instant::now(), self.node.next_tick());
        loop {
            // Read before draining, so that all which came before them is drained.
            let doorbell = page.doorbell.load(Acquire);
            let (departure, leaving) = (self.watched.departure.get().copied(), page.leaving());
            self.drain();
            let leaving = leaving.filter(|&way| way != Leaving::Exec || !self.went_on());
            self.note_ending(leaving, departure.map(|(how, _)| how));
            let exit = leaving.filter(|&way| way != Leaving::Exec);
            if departure.is_some() || (exit.is_some() && self.is_active) {
                // Again once it is dead, for what its destructors have added.
                let killed_at = departure.filter(|_| leaving.is_none()).map(|(_, ticks)| ticks);
                let ticks = killed_at.unwrap_or(page.left_at.load(Relaxed));
                self.streams.iter_mut().for_each(|stream| stream.end(&mut self.tools, ticks));
                self.notes.iter_mut().for_each(|notes| notes.tick(&mut self.tools, true));
            } else if Instant::now() >= tick {
                let now = self.watched.clock().ticks();
                self.streams.iter_mut().for_each(|stream| stream.tick(&mut self.tools, now));
                self.notes.iter_mut().for_each(|notes| notes.tick(&mut self.tools, false));
                tick = self.node.next_tick();
            }
            self.publish();
            if self.entry.mpi.is_some() || started.elapsed() > SHORT_LIFE {
                self.tools.stop_withholding();
            }
            if departure.is_some() && self.tools.is_withheld() {
                self.node.warn("After events had given way to totals, short processes without MPI were left out.");
            }
            if departure.is_some() || exit.is_some() {
                self.retire(departure.is_none());
            }
            if departure.is_some() {
                return;
            }
            shared::wait(&page.doorbell, doorbell, tick.saturating_duration_since(Instant::now()));
        }
    }

    fn drain(&mut self) {
        let new_rings = std::mem::take(&mut *self.watched.new_rings.lock());
        for (thread, ring) in new_rings {
            let Some(id) = thread else {
                self.notes = Some(Notes::new(ring, self.entry.id));
                continue;
            };
            let is_crowded = id >= CROWD && !self.node.keeps_events();
            let earlier = if is_crowded { self.ended_threads.pop() } else { None };
            let (id, process) = (earlier.unwrap_or(id), self.entry.id);
            self.streams.push(Stream::new(&mut self.tools, ring, id, earlier.is_some(), process));
        }
        self.notes.iter_mut().for_each(|notes| notes.drain(&mut self.tools));
        self.streams.retain_mut(|stream| {
            let ended_at = stream.ended_at();
            stream.drain(&mut self.tools);
            let Some(ticks) = ended_at else { return true };
            stream.end(&mut self.tools, ticks);
            self.ended_threads.push(stream.id());
            false
        });
        self.notes.iter_mut().for_each(|notes| notes.file_if_crowded(&mut self.tools));
    }

    fn went_on(&self) -> bool {
        let left_at = self.watched.page.left_at.load(Relaxed);
        self.streams.iter().any(|stream| stream.ticks() > left_at.saturating_add(EXEC_TICKS))
    }

    fn note_ending(&mut self, leaving: Option<Leaving>, departure: Option<Departure>) {
        self.entry.is_replaced =
            leaving == Some(Leaving::Exec) || departure == Some(Departure::Replaced);
        self.entry.ending = match (leaving, departure) {
            (None, None) => Ending::Unfinished,
            (None, Some(Departure::Died)) => Ending::Killed,
            (Some(Leaving::Abort), _) => Ending::Aborted,
            _ => Ending::Exited,
        };
    }

    fn retire(&mut self, is_waiting: bool) {
        if !std::mem::take(&mut self.is_active) {
            return;
        }
        let is_last = self.node.update(|state| {
            state.workers_cpu_ns += nanoseconds(ClockId::ThreadCPUTime);
            state.active -= 1;
            state.active == 0
        });
        if is_last {
            self.node.write_now(EXIT_PATIENCE);
        }
        let page = &self.watched.page;
        if is_waiting && page.released.load(Relaxed) == 0 {
            page.notice.set(std::mem::take(&mut self.node.state.lock().undelivered).bytes());
            release(page);
        }
    }

    fn publish(&mut self) {
        const WARNINGS: [(Flag, &str); 3] = [
            (
                Flag::UnknownMpi,
                "MPI calls were not recorded: the library is neither Open MPI nor of the MPICH family, and has no standard ABI.",
            ),
            (
                Flag::ThreadMissed,
                "Some threads were not recorded, for lack of memory or file descriptors.",
            ),
            (Flag::NoSampler, "Some threads could not be sampled; `parlens doctor` may say why."),
        ];
        let page = &self.watched.page;
        if let (None, size @ 1..) = (&self.entry.mpi, page.world_size.load(Acquire)) {
            let (job, rank) = (page.job.load(Relaxed), page.rank.load(Relaxed));
            self.entry.mpi =
                Some(MpiEntry { job, rank, size, library: page.mpi_library.to_text() });
            self.node.state.lock().share += 1.0 / f64::from(size);
        }
        self.entry.warnings = WARNINGS
            .iter()
            .filter(|(flag, _)| page.has(*flag))
            .map(|&(_, text)| text.into())
            .collect();
        if self.published.as_ref() == Some(&self.entry) {
            return;
        }
        if page.has(Flag::UnknownMpi) {
            self.node.notify(
                Topic::UnknownMpi,
                &format!(
                    "the MPI of {:?} is not recognised; its calls pass through unrecorded",
                    self.entry.program
                ),
            );
        }
        self.tools.define(Definition::Process(self.entry.clone()));
        self.published = Some(self.entry.clone());
    }
}
