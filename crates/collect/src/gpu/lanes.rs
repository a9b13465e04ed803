//! Turns work that no thread ran into chunks.
//!
//! Work in one stream can overlap, and can be reported late. So a stream has as many lanes as it needs,
//! each stored like a thread, and no time is ever moved to make it fit.

use crate::tools::Tools;
use parlens_channel::calls::Name;
use parlens_channel::notes::UNNUMBERED_STREAM;
use parlens_model::Exit;
use parlens_store::chunk::{Action, Builder, Entry};
use parlens_store::definition::{Definition, Stamp, ThreadEntry, ThreadKind};
use rustc_hash::FxHashMap;
use std::ops::Range;

/// A program may make new streams for ever. Past this many, a device's new ones share lanes.
const MAX_STREAMS: usize = 1024;

pub struct Work {
    pub name: Name,
    pub span: Range<Stamp>,
    pub launch: Option<u32>,
    pub fields: Box<[u8]>,
}

pub struct Lanes {
    process: u32,
    by_stream: FxHashMap<ThreadKind, Vec<Lane>>,
}

struct Lane {
    id: u32,
    free_from: Stamp,
    builder: Builder,
    /// The entries of the chunk being built.
    entries: FxHashMap<Action, FxHashMap<Box<[u8]>, Entry>>,
}

impl Lanes {
    pub fn new(process: u32) -> Self {
        Self { process, by_stream: FxHashMap::default() }
    }

    pub fn add(&mut self, tools: &mut Tools, mut kind: ThreadKind, work: &Work) {
        let is_crowded = self.by_stream.len() >= MAX_STREAMS && !self.by_stream.contains_key(&kind);
        if let (ThreadKind::Stream { number, .. }, true) = (&mut kind, is_crowded) {
            *number = UNNUMBERED_STREAM;
        }
        let lanes = self.by_stream.entry(kind).or_default();
        let free = lanes.iter().position(|lane| lane.free_from <= work.span.start);
        let position = free.unwrap_or_else(|| {
            let (id, process) = (tools.node.new_thread_id(), self.process);
            let entry = ThreadEntry { id, process, has_ended: true, kind, ..Default::default() };
            tools.define(Definition::Thread(entry));
            let (mut builder, entries): (Builder, _) = Default::default();
            builder.restart(work.span.start);
            lanes.push(Lane { id, free_from: work.span.start, builder, entries });
            lanes.len() - 1
        });
        lanes[position].add(tools, work);
    }

    pub fn seal(&mut self, tools: &mut Tools) {
        self.by_stream.values_mut().flatten().for_each(|lane| lane.seal(tools));
    }
}

impl Lane {
    fn add(&mut self, tools: &mut Tools, work: &Work) {
        let launch = work.launch.and_then(|number| tools.launches.find(number));
        let site = tools.work_site(work.name, launch.map(|launch| launch.path));
        self.event(work.span.start, Action::Enter(site), &[]);
        if let Some(launch) = launch {
            self.builder.launched(launch.thread, launch.at);
        }
        self.event(work.span.end, Action::Leave(Exit::Returned), &work.fields);
        self.free_from = work.span.end;
        if self.builder.is_full() {
            self.seal(tools);
        }
    }

    fn event(&mut self, time: Stamp, action: Action, fields: &[u8]) {
        let entries = self.entries.entry(action).or_default();
        let mut again = entries.get(fields).map(|&entry| (time, entry));
        match again {
            Some(_) => self.builder.repeat(|| again.take()),
            None => drop(entries.insert(fields.into(), self.builder.add(time, action, fields))),
        }
    }

    fn seal(&mut self, tools: &mut Tools) {
        if !self.builder.is_empty() {
            tools.hand_in(self.id, self.builder.columns(), false);
            self.entries.clear();
            self.builder.next_chunk();
        }
    }
}
