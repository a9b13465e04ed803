//! What the collector's threads share.

use crate::budget::{self, Reason};
use crate::catalog::Catalog;
use crate::clock::NodeClock;
use parking_lot::{Condvar, Mutex};
use parlens_channel::Settings;
use parlens_channel::clock::Clock;
use parlens_store::definition::Definition;
use parlens_store::totals::Totals;
use rustc_hash::FxHashSet;
use rustix::fd::OwnedFd;
use rustix::net::SendFlags;
use std::path::PathBuf;
use std::sync::atomic::AtomicU32;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::{Arc, OnceLock};
use std::time::{Duration, Instant};

/// Workers close their chunks this often, and the writer follows them. So a kill of the collector
/// loses little more than this.
pub const TICK: Duration = Duration::from_secs(1);
/// The writer does not wait for the tick once this much has gathered.
pub const LARGE_WRITE_BYTES: usize = 4 << 20;
/// With more than this waiting for the file system, events give way to totals.
const MAX_WAITING_BYTES: usize = 64 << 20;
/// A write that has taken this long is not waited for.
const STALL: Duration = Duration::from_secs(2);

pub struct Node {
    pub settings: Settings,
    pub recorder: &'static [u8],
    /// The recorder as an anonymous file, for programs that start on this node.
    pub recorder_file: OnceLock<Option<OwnedFd>>,
    clock: OnceLock<NodeClock>,
    started: Instant,
    next_thread: AtomicU32,
    /// The experiment's folder, or why there is none.
    pub folder: OnceLock<Result<PathBuf, String>>,
    pub catalog: Mutex<Catalog>,
    pub state: Mutex<State>,
    /// Signals every change of `state` that another thread may be waiting for.
    pub changed: Condvar,
}

#[derive(Default)]
pub struct State {
    pub chunks: Vec<Vec<u8>>,
    pub waiting_bytes: usize,
    pub totals: Totals,
    pub totals_only: Option<Reason>,
    /// Bytes of chunks and definitions accepted so far.
    pub stored_bytes: u64,
    /// The disk's free space, plus what this node has taken of it.
    pub space: Option<u64>,
    /// The sum of 1 / job size over this node's ranks.
    pub share: f64,
    pub workers_cpu_ns: u64,

    /// Processes and guests that the collector must stay for.
    pub present: usize,
    pub workers: usize,
    /// Those of them that may still have something to record.
    pub active: usize,
    pub writes_requested: u64,
    pub writes_done: u64,
    pub writing_since: Option<Instant>,

    /// The connection to `parlens run`, which prints notices.
    pub keeper: Option<Arc<OwnedFd>>,
    pub undelivered: String,
    topics: Vec<Topic>,
    warnings: FxHashSet<String>,
}

/// The user is told of each at most once.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Topic {
    Storage,
    UnknownMpi,
}

impl Node {
    pub fn new(settings: Settings, recorder: &'static [u8]) -> Self {
        let node = Self {
            catalog: Mutex::new(Catalog::new(settings.max_size)),
            settings,
            recorder,
            recorder_file: OnceLock::new(),
            clock: OnceLock::new(),
            started: Instant::now(),
            next_thread: AtomicU32::new(0),
            folder: OnceLock::new(),
            state: Mutex::default(),
            changed: Condvar::new(),
        };
        if node.settings.max_size == Some(0) {
            node.keep_totals_only(Reason::Asked);
        }
        node
    }

    /// Calibrated on first use, so that no guest has to wait for it.
    pub fn clock(&self) -> &NodeClock {
        self.clock.get_or_init(|| {
            NodeClock::calibrate(if self.settings.monotonic_clock {
                Clock::Monotonic
            } else {
                Clock::best()
            })
        })
    }

    pub fn new_thread_id(&self) -> u32 {
        self.next_thread.fetch_add(1, Relaxed)
    }

    pub fn define(&self, definition: Definition) {
        self.catalog.lock().define(definition);
    }

    pub fn update<T>(&self, change: impl FnOnce(&mut State) -> T) -> T {
        let result = change(&mut self.state.lock());
        self.changed.notify_all();
        result
    }

    /// The next whole tick since the collector started. All threads wake together, and then not again.
    pub fn next_tick(&self) -> Instant {
        self.started + TICK * (self.started.elapsed().div_duration_f64(TICK) as u32 + 1)
    }

    pub fn keeps_events(&self) -> bool {
        self.state.lock().totals_only.is_none()
    }

    /// False if the chunk was not taken, and is to be tallied like all that follow it.
    pub fn offer_chunk(&self, chunk: Vec<u8>) -> bool {
        let mut state = self.state.lock();
        let share = if state.share > 0.0 { state.share.min(1.0) } else { 1.0 };
        let (limit, reason) = budget::event_limit(self.settings.max_size, share, state.space);
        let refusal = state
            .totals_only
            .or((state.stored_bytes + chunk.len() as u64 > limit).then_some(reason))
            .or((state.waiting_bytes > MAX_WAITING_BYTES).then_some(Reason::Stalled));
        if let Some(reason) = refusal {
            drop(state);
            self.keep_totals_only(reason);
            return false;
        }
        state.stored_bytes += chunk.len() as u64;
        state.waiting_bytes += chunk.len();
        state.chunks.push(chunk);
        if state.waiting_bytes >= LARGE_WRITE_BYTES {
            self.changed.notify_all();
        }
        true
    }

    pub fn keep_totals_only(&self, reason: Reason) {
        let is_new = {
            let mut state = self.state.lock();
            state.totals_only.is_none() && state.totals_only.replace(reason).is_none()
        };
        if is_new {
            self.define(Definition::TotalsOnly(reason.explanation().into()));
        }
        if is_new && reason == Reason::Space {
            self.notify(
                Topic::Storage,
                "the disk is low on space, so only totals are kept from here on",
            );
        }
    }

    /// Adds a sentence to the report, once.
    pub fn warn(&self, text: &str) {
        if self.state.lock().warnings.insert(text.into()) {
            self.define(Definition::Warning(text.into()));
        }
    }

    pub fn notify(&self, topic: Topic, text: &str) {
        let mut state = self.state.lock();
        if !state.topics.contains(&topic) {
            state.topics.push(topic);
            state.undelivered += &format!("parlens: {text}\n");
            state.deliver();
        }
    }

    /// Returns the value that `writes_done` reaches once everything so far is written.
    pub fn request_write(&self) -> u64 {
        self.update(|state| {
            state.writes_requested += 1;
            state.writes_requested
        })
    }

    /// Has the writer write everything, and waits until it has, or for `patience`.
    pub fn write_now(&self, patience: Duration) {
        let deadline = Instant::now() + patience;
        let ticket = self.request_write();
        let mut state = self.state.lock();
        while state.writes_done < ticket && !state.is_stalled() && Instant::now() < deadline {
            self.changed.wait_for(&mut state, STALL / 20);
        }
        drop(state);
        self.notice_stall();
    }

    pub fn notice_stall(&self) {
        if self.state.lock().is_stalled() {
            let folder = self.settings.folder.display();
            self.notify(Topic::Storage, &format!("the file system of {folder} does not answer; the program goes on, and its record waits in memory"));
        }
    }
}

impl State {
    pub fn is_stalled(&self) -> bool {
        self.writing_since.is_some_and(|since| since.elapsed() > STALL)
    }

    pub fn deliver(&mut self) {
        let flags = SendFlags::DONTWAIT | SendFlags::NOSIGNAL;
        let send = |keeper| rustix::net::send(keeper, self.undelivered.as_bytes(), flags).is_ok();
        if !self.undelivered.is_empty() && self.keeper.as_ref().is_some_and(send) {
            self.undelivered.clear();
        }
    }
}
