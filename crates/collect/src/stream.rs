//! Turns one thread's ring into chunks.
//!
//! The ring is the program's memory, and a wild store can put anything in it: every length and
//! position is checked before it is used.

use crate::catalog::ModuleIds;
use crate::clock::Scale;
use crate::node::Node;
use crate::polls::Run;
use parlens_channel::calls::Callee;
use parlens_channel::page::ProcessPage;
use parlens_channel::ring::{Header, Ring, SEGMENT_WORDS, SEGMENTS, kind};
use parlens_channel::shared::{self, Shared};
use parlens_model::{Block, Exit, Renumbering, SiteId, Tally};
use parlens_store::chunk::{Builder, Compressor, Meaning};
use parlens_store::definition::{Definition, Stamp, ThreadEntry};
use std::sync::atomic::Ordering::{Acquire, Relaxed, Release};

/// Shorter absences are interrupts and the error of reading two clocks.
const SHORTEST_OFF_CPU: Stamp = Stamp(1000);
/// A thread with no sample for this many periods, or this long, has not been running.
const SILENT_PERIODS: u64 = 3;
const SILENT_NS: u64 = 10_000_000;
const MAX_ARGUMENT_BYTES: usize = 1 << 28;

/// What the streams of one process share.
pub struct Tools<'a> {
    node: &'a Node,
    page: &'a ProcessPage,
    scale: Scale,
    modules: ModuleIds,
    callees: Callees,
    compressor: Compressor,
    block: Block,
}

impl<'a> Tools<'a> {
    pub fn new(node: &'a Node, page: &'a ProcessPage, scale: Scale) -> Self {
        let (modules, callees, compressor, block) = Default::default();
        Self { node, page, scale, modules, callees, compressor, block }
    }
}

/// By the node's number for a site; `None` for those that this process has not used.
#[derive(Default)]
struct Callees(Vec<Option<Callee>>);

impl Callees {
    fn get(&self, site: SiteId) -> Option<Callee> {
        *self.0.get(site.index())?
    }
}

impl Renumbering for Callees {}

impl Meaning for Callees {
    fn function(&self, site: SiteId) -> Option<&parlens_mpi::Function> {
        let Callee::Mpi(position) = self.get(site)? else { return None };
        parlens_mpi::functions().get(usize::from(position))
    }
}

pub struct Stream {
    ring: Shared<Ring>,
    entry: ThreadEntry,
    /// The next word to read.
    position: usize,
    ticks: u64,
    /// The node's number for each of the thread's sites.
    sites: Vec<SiteId>,
    /// Arguments that came ahead of their event.
    parts: Vec<u8>,
    /// When the thread's CPU clock was last read, and what it said.
    cpu_reading: (Stamp, u64),
    run: Run,
    builder: Builder,
}

impl Stream {
    pub fn new(tools: &Tools, ring: Shared<Ring>, id: u32, process: u32) -> Self {
        let (tid, ticks) = (ring.thread_id.load(Relaxed), ring.started_at.load(Relaxed));
        let entry = ThreadEntry {
            id,
            process,
            tid,
            has_ended: false,
            lost_events: 0,
            overhead: Stamp(0),
            signals: 0,
        };
        tools.node.define(Definition::Thread(entry.clone()));
        let (sites, parts, cpu_reading, run, mut builder): (_, _, _, _, Builder) =
            Default::default();
        builder.restart(tools.scale.stamp(ticks));
        Self { ring, entry, position: 0, ticks, sites, parts, cpu_reading, run, builder }
    }

    /// The time of the last record.
    pub fn ticks(&self) -> u64 {
        self.ticks
    }

    pub fn ended_at(&self) -> Option<u64> {
        Some(self.ring.ended_at.load(Acquire)).filter(|&ticks| ticks != 0)
    }

    pub fn drain(&mut self, tools: &mut Tools) {
        let head =
            (self.ring.head.load(Acquire).wrapping_sub(self.ring.base.load(Relaxed)) / 8) as usize;
        // SAFETY: the mapping outlives this call, and the thread writes nothing between our position
        // and `head`. If a wild store does, the words are still only numbers.
        let words = unsafe { &*self.ring.words.get() };
        for _ in 0..SEGMENTS {
            let segment = self.position / SEGMENT_WORDS;
            let is_last = head / SEGMENT_WORDS == segment;
            let end = if is_last { head } else { (segment + 1) * SEGMENT_WORDS };
            self.read(tools, words.get(self.position..end).unwrap_or_default());
            if is_last {
                self.position = head;
                return;
            }
            self.position = end % words.len();
            self.ring.consumed.0.fetch_add(1, Release);
            shared::wake(&self.ring.consumed.0);
        }
    }

    fn read(&mut self, tools: &mut Tools, mut words: &[u64]) {
        let (scale, mut ticks) = (tools.scale, self.ticks);
        while let Some((header, payload)) = take_record(&mut words) {
            ticks = ticks.wrapping_add(header.delta());
            let time = scale.stamp(ticks);
            let bytes = &as_bytes(payload)[..header.payload_bytes()];
            match header.kind() {
                kind::ENTER if self.parts.is_empty() => {
                    let site = self.site(header);
                    if let Some(exit) = words
                        .first()
                        .map(|&word| Header(word))
                        .filter(|next| next.kind() == kind::LEAVE_IDLE)
                    {
                        (words, ticks) = (&words[1..], ticks.wrapping_add(exit.delta()));
                        self.run.add(&mut self.builder, site, bytes, time, scale.stamp(ticks));
                    } else {
                        self.run.end(&mut self.builder);
                        self.builder.enter(time, site, bytes);
                    }
                }
                kind::LEAVE if self.parts.is_empty() => {
                    self.run.end(&mut self.builder);
                    self.builder.leave(time, Exit::Returned, bytes);
                }
                kind::NEXT => break,
                _ => {
                    self.ticks = ticks;
                    self.read_rare(tools, header, payload);
                    ticks = self.ticks;
                }
            }
            if self.builder.is_full() {
                self.seal(tools, true);
            }
        }
        self.ticks = ticks;
    }

    #[inline(always)]
    fn site(&self, header: Header) -> SiteId {
        self.sites.get(header.site()).copied().unwrap_or(SiteId::UNKNOWN)
    }

    #[inline(never)]
    fn read_rare(&mut self, tools: &mut Tools, header: Header, payload: &[u64]) {
        let (time, site) = (tools.scale.stamp(self.ticks), self.site(header));
        if header.kind() <= kind::SAMPLE {
            self.run.end(&mut self.builder);
        }
        match (header.kind(), payload) {
            (kind::ENTER, _) => self.builder.enter(time, site, &std::mem::take(&mut self.parts)),
            (kind::LEAVE, _) => {
                self.builder.leave(time, Exit::Returned, &std::mem::take(&mut self.parts))
            }
            (kind::LEAVE_IDLE, _) => self.builder.leave(time, Exit::Idle, &[]),
            (kind::ABANDON, _) => self.builder.leave(time, Exit::Abandoned, &[]),
            (kind::PART, _) if self.parts.len() < MAX_ARGUMENT_BYTES => {
                self.parts.extend(&as_bytes(payload)[..header.payload_bytes()])
            }
            (kind::SAMPLE, &[weight, ref frames @ ..]) => {
                let stack =
                    tools.node.catalog.lock().sample_stack(frames, tools.page, &mut tools.modules);
                self.builder.sample(time, stack, weight);
            }
            (kind::SITE, &[callee, ref frames @ ..]) => {
                self.define_site(tools, header.site(), Callee::from_code(callee as u32), frames)
            }
            (kind::TIME, &[ticks, cpu_ns]) => self.note_cpu_time(tools, ticks, cpu_ns),
            (kind::RESTART, &[ticks, cpu_ns]) => {
                self.seal(tools, false);
                self.parts.clear();
                (self.ticks, self.cpu_reading) = (ticks, (tools.scale.stamp(ticks), cpu_ns));
                self.builder.restart(self.cpu_reading.0);
            }
            (kind::REOPEN, _) => self.builder.reopen(site),
            _ => {}
        }
    }

    fn define_site(&mut self, tools: &mut Tools, own: usize, callee: Callee, frames: &[u64]) {
        let site = tools.node.catalog.lock().site(callee, frames, tools.page, &mut tools.modules);
        self.sites.resize(self.sites.len().max(own + 1), SiteId::UNKNOWN);
        self.sites[own] = site;
        tools.callees.0.resize(tools.callees.0.len().max(site.index() + 1), None);
        tools.callees.0[site.index()] = Some(callee).filter(|_| site != SiteId::UNKNOWN);
    }

    /// The CPU clock is read after every long interval, so what it has fallen behind since its last
    /// reading was lost in the interval that has just ended.
    fn note_cpu_time(&mut self, tools: &Tools, ticks: u64, cpu_ns: u64) {
        let (previous, now) = (tools.scale.stamp(self.ticks), tools.scale.stamp(ticks));
        let (read_at, cpu_before) = std::mem::replace(&mut self.cpu_reading, (now, cpu_ns));
        let ran = cpu_ns.saturating_sub(cpu_before) / Stamp::NANOSECONDS;
        let behind = now.0.saturating_sub(read_at.0).saturating_sub(ran);
        self.ticks = ticks;
        self.note_off_cpu(tools, now, Stamp(behind.min(now.0.saturating_sub(previous.0))));
    }

    fn note_off_cpu(&mut self, tools: &Tools, now: Stamp, length: Stamp) {
        if length >= SHORTEST_OFF_CPU && !self.is_inside_call(tools) {
            self.run.end(&mut self.builder);
            self.builder.off_cpu(now, length);
        }
    }

    fn is_inside_call(&self, tools: &Tools) -> bool {
        let callee = self.builder.innermost().and_then(|site| tools.callees.get(site));
        callee.is_some_and(|callee| callee != Callee::Instrumented)
    }

    /// Hands in what has gathered in the last second.
    pub fn tick(&mut self, tools: &mut Tools, now_ticks: u64) {
        // Totals have no last event from which a reader could see that the thread is blocked.
        if !tools.node.keeps_events() && self.is_inside_call(tools) && !self.entry.has_ended {
            self.builder.extend(tools.scale.stamp(now_ticks));
        }
        self.seal(tools, false);
        if self.ring.lost.load(Relaxed) != self.entry.lost_events {
            self.publish(tools);
        }
    }

    /// The thread ended at `ticks`, or its process did.
    pub fn end(&mut self, tools: &mut Tools, ticks: u64) {
        let (last, end) = (tools.scale.stamp(self.ticks), tools.scale.stamp(ticks));
        let is_first_time = !std::mem::replace(&mut self.entry.has_ended, true);
        self.run.end(&mut self.builder);
        // While events are being lost, the last that we have says nothing about the rest.
        if is_first_time && end > last && self.ring.lost.load(Relaxed) == self.entry.lost_events {
            let period = u64::from(self.ring.sample_period.load(Relaxed));
            if period > 0
                && (end.0 - last.0) * Stamp::NANOSECONDS > SILENT_NS.max(SILENT_PERIODS * period)
            {
                self.note_off_cpu(tools, end, Stamp(end.0 - last.0));
            }
            self.builder.extend(end);
        }
        self.seal(tools, false);
        if is_first_time {
            self.publish(tools);
        }
    }

    fn publish(&mut self, tools: &Tools) {
        self.entry.lost_events = self.ring.lost.load(Relaxed);
        self.entry.overhead = tools.scale.stamp(self.ring.overhead.load(Relaxed));
        self.entry.signals = self.ring.signals.load(Relaxed);
        tools.node.define(Definition::Thread(self.entry.clone()));
    }

    #[inline(never)]
    fn seal(&mut self, tools: &mut Tools, hurry: bool) {
        self.run.end(&mut self.builder);
        if self.builder.is_empty() {
            return;
        }
        let (columns, node) = (self.builder.columns(), tools.node);
        let is_kept = node.keeps_events()
            && node.offer_chunk(tools.compressor.compress(self.entry.id, columns, hurry));
        if !is_kept && columns.decode(&tools.callees, &mut tools.block).is_some() {
            let mut tally = Tally::default();
            tally.add(&tools.block);
            node.add_totals(self.entry.id, &tally);
        }
        self.builder.next_chunk();
    }
}

#[inline(always)]
fn take_record<'a>(words: &mut &'a [u64]) -> Option<(Header, &'a [u64])> {
    let header = Header(*words.split_off_first()?);
    Some((header, words.split_off(..header.payload_words())?))
}

#[inline(always)]
fn as_bytes(words: &[u64]) -> &[u8] {
    // SAFETY: the same memory, as a type with no alignment and no invalid values.
    unsafe { std::slice::from_raw_parts(words.as_ptr().cast(), size_of_val(words)) }
}
