//! What a process reports through its shared ring: GPU work, counters and warnings.

mod lanes;
pub mod launches;
mod sensors;

use crate::ring_reader::{self, Parts};
use crate::tools::Tools;
use lanes::{Lanes, Work};
use parlens_channel::calls::Name;
use parlens_channel::notes::{Note, Track};
use parlens_channel::ring::{Header, Ring, as_bytes, kind};
use parlens_channel::shared::Shared;
use parlens_store::definition::{CounterEntry, Definition, ThreadKind};
use rustc_hash::FxHashMap;
use std::rc::Rc;
use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;

/// Work is reported in no order. It is held back until the next tick, or until there is this much.
const MOST_WAITING: usize = 1 << 16;
/// What tracing adds to each launch, mostly inside CUPTI: measured, on an H200.
const LAUNCH_COST_NS: u64 = 2_000;

pub struct Notes {
    ring: Rc<Shared<Ring>>,
    position: usize,
    parts: Parts,
    process: u32,
    /// The node's number for each of the process's.
    devices: FxHashMap<u32, u32>,
    waiting: Vec<(Track, Work)>,
    lanes: Lanes,
    /// Launches and their sum, since the last tick.
    counters: FxHashMap<(Name, String), (u64, f64)>,
    dropped: u64,
    /// The ring's own losses that have been told.
    told_lost: u64,
}

impl Notes {
    pub fn new(ring: Shared<Ring>, process: u32) -> Self {
        let (position, parts, devices, waiting, counters, dropped, told_lost) = Default::default();
        let lanes = Lanes::new(process);
        Self {
            ring: ring.into(),
            position,
            parts,
            process,
            devices,
            waiting,
            lanes,
            counters,
            dropped,
            told_lost,
        }
    }

    /// The threads' rings are drained after this and before anything is filed, so that each piece
    /// of work finds its launch.
    pub fn drain(&mut self, tools: &mut Tools) {
        let ring = Rc::clone(&self.ring);
        self.position = ring_reader::drain(&ring, self.position, |words| self.read(tools, words));
    }

    fn read(&mut self, tools: &mut Tools, mut words: &[u64]) {
        while let Some(header) = words.split_off_first().copied().map(Header)
            && header.kind() != kind::NEXT
            && let Some(payload) = words.split_off(..header.payload_words())
        {
            let bytes = &as_bytes(payload)[..header.payload_bytes()];
            match header.kind() {
                kind::PART => self.parts.add(bytes),
                kind::NOTE => {
                    if let Some(note) = Note::decode(&self.parts.joined(bytes)) {
                        self.take(tools, note);
                    }
                }
                _ => self.parts = Parts::default(),
            }
        }
    }

    fn take(&mut self, tools: &mut Tools, note: Note) {
        match note {
            Note::Name { name, text } => {
                _ = tools.node.catalog.lock().names.admit(name, Some(text))
            }
            Note::Device { number, uuid, name } => {
                let (id, is_new) = tools.node.catalog.lock().device(uuid, name);
                self.devices.insert(number, id);
                if is_new {
                    sensors::watch(Arc::clone(tools.node), id, uuid);
                }
            }
            Note::Work { name, track, ticks: (start, end), launch, fields } => {
                let span = tools.scale.stamp(start)..tools.scale.stamp(end.max(start));
                self.waiting.push((track, Work { name, span, launch, fields: fields.into() }));
            }
            Note::Counter { kernel, counter, value } => {
                let (launches, sum) = self.counters.entry((kernel, counter.into())).or_default();
                (*launches, *sum) = (*launches + 1, *sum + value);
            }
            Note::Lost(events) => self.dropped = self.dropped.saturating_add(events),
            Note::Warning(text) => tools.node.warn(text),
        }
    }

    pub fn file_if_crowded(&mut self, tools: &mut Tools) {
        if self.waiting.len() >= MOST_WAITING {
            self.file(tools, true);
        }
    }

    /// Unless it `must_go`, work waits for its device to be described.
    fn file(&mut self, tools: &mut Tools, must_go: bool) {
        let mut launches = 0;
        self.waiting.sort_by_key(|(_, work)| work.span.start);
        for (track, work) in std::mem::take(&mut self.waiting) {
            let kind = match track {
                Track::Ranges => ThreadKind::Ranges,
                Track::Stream { device, .. } if !must_go && !self.devices.contains_key(&device) => {
                    self.waiting.push((track, work));
                    continue;
                }
                Track::Stream { device, number } => {
                    let unknown = || tools.node.catalog.lock().device([0; 16], b"[unknown]").0;
                    let device = *self.devices.entry(device).or_insert_with(unknown);
                    ThreadKind::Stream { device, number }
                }
            };
            launches += u64::from(work.launch.is_some());
            self.lanes.add(tools, kind, &work);
        }
        tools.node.state.lock().workers_cpu_ns += launches * LAUNCH_COST_NS;
    }

    /// Hands in what has gathered.
    pub fn tick(&mut self, tools: &mut Tools, is_last: bool) {
        self.file(tools, is_last);
        self.lanes.seal(tools);
        let lost = self.ring.lost.load(Relaxed);
        let events = lost.saturating_sub(std::mem::replace(&mut self.told_lost, lost));
        let events = events.saturating_add(std::mem::take(&mut self.dropped));
        if events > 0 {
            tools.define(Definition::LostGpuEvents(events));
        }
        if !self.counters.is_empty() {
            let mut catalog = tools.node.catalog.lock();
            let counters = self.counters.drain().map(|((kernel, counter), (launches, sum))| {
                CounterEntry { kernel: catalog.names.admit(kernel, None).1, counter, launches, sum }
            });
            let counters = counters.collect();
            drop(catalog);
            tools.define(Definition::KernelCounters { process: self.process, counters });
        }
    }
}
