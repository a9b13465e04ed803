//! Turns one thread's ring into chunks.

use crate::actions::Actions;
use crate::clock::Scale;
use crate::polls::Run;
use crate::ring_reader::{self, Parts};
use crate::tools::Tools;
use parlens_channel::calls::Callee;
use parlens_channel::notes::Note;
use parlens_channel::ring::{Header, Ring, action, as_bytes, kind};
use parlens_channel::shared::Shared;
use parlens_store::chunk::{Action, Builder};
use parlens_store::definition::{Definition, Stamp, ThreadEntry};
use std::rc::Rc;
use std::sync::atomic::Ordering::{Acquire, Relaxed};

/// Shorter absences are interrupts and the error of reading two clocks.
const SHORTEST_OFF_CPU: Stamp = Stamp(1000);
/// A thread with no sample for this many periods, or this long, has not been running.
const SILENT_PERIODS: u64 = 3;
const SILENT_NS: u64 = 25_000_000;

pub struct Stream {
    ring: Rc<Shared<Ring>>,
    entry: ThreadEntry,
    goes_on: bool,
    /// The next word to read.
    position: usize,
    ticks: u64,
    actions: Actions,
    parts: Parts,
    /// When the thread's CPU clock was last read, and what it said.
    cpu_reading: (Stamp, u64),
    run: Run,
    builder: Builder,
}

impl Stream {
    /// A thread that `goes_on` from an earlier one takes over its number and its definition.
    pub fn new(
        tools: &mut Tools,
        ring: Shared<Ring>,
        id: u32,
        goes_on: bool,
        process: u32,
    ) -> Self {
        let (tid, ticks) = (ring.thread_id.load(Relaxed), ring.started_at.load(Relaxed));
        let entry = ThreadEntry { id, process, tid, ..Default::default() };
        if !goes_on {
            tools.define(Definition::Thread(entry.clone()));
        }
        let (parts, cpu_reading, run, mut builder): (_, _, _, Builder) = Default::default();
        builder.restart(tools.scale.stamp(ticks));
        Self {
            ring: ring.into(),
            entry,
            goes_on,
            position: 0,
            ticks,
            actions: Actions::new(),
            parts,
            cpu_reading,
            run,
            builder,
        }
    }

    pub fn id(&self) -> u32 {
        self.entry.id
    }

    /// The time of the last record.
    pub fn ticks(&self) -> u64 {
        self.ticks
    }

    pub fn ended_at(&self) -> Option<u64> {
        Some(self.ring.ended_at.load(Acquire)).filter(|&ticks| ticks != 0)
    }

    pub fn drain(&mut self, tools: &mut Tools) {
        let ring = Rc::clone(&self.ring);
        self.position = ring_reader::drain(&ring, self.position, |words| self.read(tools, words));
    }

    fn read(&mut self, tools: &mut Tools, mut words: &[u64]) {
        while let Some(&first) = words.first() {
            let unread = words.len();
            match Header(first).kind() {
                kind::EVENT => self.read_known_events(tools.scale, &mut words),
                kind::POLL => self.read_idle_polls(tools.scale, &mut words),
                kind::NEXT => return,
                _ => {}
            }
            if words.len() == unread {
                let header = Header(first);
                let Some(record) = words.split_off(..=header.payload_words()) else { return };
                self.read_other(tools, header, &record[1..]);
            }
            if self.builder.is_full() {
                self.seal(tools, true);
            }
        }
    }

    #[inline(never)]
    fn read_known_events(&mut self, scale: Scale, words: &mut &[u64]) {
        self.run.end(&mut self.builder);
        let (mut unread, mut ticks, entries) = (*words, self.ticks, &self.actions.entries[..]);
        self.builder.repeat(|| {
            let header =
                Some(Header(*unread.first()?)).filter(|header| header.kind() == kind::EVENT)?;
            let entry = *entries.get(header.action()).filter(|entry| entry.exists())?;
            (unread, ticks) = (&unread[1..], ticks.wrapping_add(header.value()));
            Some((scale.stamp(ticks), entry))
        });
        (*words, self.ticks) = (unread, ticks);
    }

    #[inline(never)]
    fn read_idle_polls(&mut self, scale: Scale, words: &mut &[u64]) {
        let (mut unread, mut ticks) = (*words, self.ticks);
        while let Some((pair, rest)) = unread.split_first_chunk()
            && let [enter, leave] = pair.map(Header)
            && (enter.kind(), leave.kind(), leave.action())
                == (kind::POLL, kind::EVENT, action::LEAVE_IDLE as usize)
        {
            let entered = ticks.wrapping_add(enter.value());
            (unread, ticks) = (rest, entered.wrapping_add(leave.value()));
            self.run.add(
                &mut self.builder,
                self.actions.get(enter.action()),
                scale.stamp(entered),
                scale.stamp(ticks),
            );
        }
        (*words, self.ticks) = (unread, ticks);
    }

    fn read_other(&mut self, tools: &mut Tools, header: Header, payload: &[u64]) {
        let (number, bytes) = (header.action(), &as_bytes(payload)[..header.payload_bytes()]);
        match (header.kind(), payload) {
            (kind::EVENT | kind::POLL, _) => {
                self.ticks = self.ticks.wrapping_add(header.value());
                self.run.end(&mut self.builder);
                self.actions.add_event(&mut self.builder, tools.scale.stamp(self.ticks), number);
            }
            (kind::ARGUMENTS, _) => {
                let plain = self.actions.get(header.value() as usize).action;
                self.actions.define(number, plain, &self.parts.joined(bytes));
            }
            (kind::PART, _) => self.parts.add(bytes),
            (kind::NOTE, _) => {
                if let Some(Note::Name { name, text }) = Note::decode(&self.parts.joined(bytes)) {
                    tools.node.catalog.lock().names.admit(name, Some(text));
                }
            }
            (kind::LAUNCH, _) => {
                let (at, open) = (tools.scale.stamp(self.ticks), self.builder.open_sites());
                tools.launches.add(header.value() as u32, self.entry.id, at, open);
            }
            (kind::SAMPLE, &[weight, ref frames @ ..]) => {
                let stack = tools.sample_stack(frames);
                self.run.end(&mut self.builder);
                self.builder.sample(tools.scale.stamp(self.ticks), stack, weight);
            }
            (kind::SITE, &[callee, ref frames @ ..]) => {
                let site = tools.site(Callee::from_code(callee), frames);
                self.actions.define(number, Action::Enter(site), &[]);
            }
            (kind::TIME, &[ticks, cpu_ns]) => self.note_cpu_time(tools, ticks, cpu_ns),
            (kind::RESTART, &[ticks, cpu_ns]) => {
                self.seal(tools, false);
                self.parts = Parts::default();
                (self.ticks, self.cpu_reading) = (ticks, (tools.scale.stamp(ticks), cpu_ns));
                self.builder.restart(self.cpu_reading.0);
            }
            (kind::REOPEN, _) => {
                if let Action::Enter(site) = self.actions.get(number).action {
                    self.builder.reopen(site, &[]);
                }
            }
            _ => {}
        }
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
        self.builder.open_sites().next_back().is_some_and(|site| tools.is_call(site))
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

    fn publish(&mut self, tools: &mut Tools) {
        self.entry.lost_events = self.ring.lost.load(Relaxed);
        self.entry.overhead = tools.scale.stamp(self.ring.overhead.load(Relaxed));
        self.entry.signals = self.ring.signals.load(Relaxed);
        if !self.goes_on || self.entry.lost_events > 0 {
            tools.define(Definition::Thread(self.entry.clone()));
        }
    }

    #[inline(never)]
    fn seal(&mut self, tools: &mut Tools, hurry: bool) {
        self.run.end(&mut self.builder);
        if self.builder.is_empty() {
            return;
        }
        tools.hand_in(self.entry.id, self.builder.columns(), hurry);
        self.actions.next_chunk();
        self.builder.next_chunk();
    }
}
