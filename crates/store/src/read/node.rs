//! One node's files, in that node's own numbers.

use super::clock::ClockMap;
use super::code::NodeCode;
use super::nominal;
use crate::definition::{ClockReading, CounterEntry, Definition, ProcessEntry, Stamp, ThreadEntry};
use crate::folder::NODES;
use crate::record::{self, Entry, kind};
use crate::symbols::Module;
use crate::totals::Totals;
use memmap2::{Mmap, UncheckedAdvice};
use parlens_model::gpu::{Device, KernelCounter};
use parlens_model::{Class, Ending, Nanos};
use std::collections::BTreeMap;
use std::fs::{self, File};
use std::io::{self, ErrorKind};
use std::ops::Range;
use std::path::Path;

/// Stands for the process of threads whose definitions were lost.
const LOST_PROCESS: u32 = u32::MAX;

#[derive(Default)]
pub struct Node {
    pub name: String,
    pub host: String,
    file: Option<Mmap>,
    chunks: BTreeMap<u32, Vec<Entry>>,
    readings: Option<(ClockReading, ClockReading)>,
    pub processes: BTreeMap<u32, ProcessEntry>,
    pub threads: BTreeMap<u32, ThreadEntry>,
    /// With readings on `CLOCK_MONOTONIC`.
    devices: BTreeMap<u32, Device>,
    /// By process.
    counters: BTreeMap<u32, Vec<CounterEntry>>,
    pub lost_gpu_events: u64,
    pub code: NodeCode,
    pub totals: Totals,
    expects_totals: bool,
    pub warnings: Vec<String>,
    pub clock_read_ns: f64,
    pub collector_cost: Nanos,
    pub damage: Vec<String>,
}

impl Node {
    pub fn read(folder: &Path, name: &str) -> Self {
        let host = name.rsplit_once('-').map_or(name, |(host, _)| host).to_owned();
        let mut node = Self { name: name.to_owned(), host, ..Self::default() };
        let events = node.read_events(&folder.join(format!("{name}.events")));
        node.note_damage("events", events);
        let totals = node.read_totals(&folder.join(format!("{name}.totals")));
        node.note_damage("totals", totals);
        node.stand_in_for_lost_definitions();
        node
    }

    fn note_damage(&mut self, extension: &str, unreadable_bytes: io::Result<usize>) {
        let file = format!("{NODES}/{}.{extension}", self.name);
        match unreadable_bytes {
            Ok(0) => {}
            Ok(bytes) => self
                .damage
                .push(format!("{file} is damaged or cut short: {bytes} bytes cannot be read.")),
            Err(error) => self.damage.push(format!("{file} cannot be read: {error}.")),
        }
    }

    fn read_events(&mut self, path: &Path) -> io::Result<usize> {
        if !fs::metadata(path)?.is_file() {
            return Err(ErrorKind::InvalidInput.into());
        }
        // SAFETY: the file is only ever appended to, and every record is checked as it is read.
        let file = unsafe { Mmap::map(&File::open(path)?) }?;
        let (entries, mut unreadable) = crate::log::entries(&file);
        if entries.is_empty() {
            return Err(io::Error::other("it holds no whole record"));
        }
        for (offset, header) in entries {
            match header.kind {
                kind::CHUNK => self.chunks.entry(header.thread).or_default().push((offset, header)),
                kind::DEFINITIONS => match record::unpack::<Vec<Definition>>(&file, offset) {
                    Some(definitions) => {
                        definitions.into_iter().for_each(|definition| self.define(definition))
                    }
                    None => unreadable += header.record_bytes(),
                },
                _ if record::body(&file, offset).is_none() => unreadable += header.record_bytes(),
                _ => {}
            }
        }
        self.file = Some(file);
        Ok(unreadable)
    }

    fn read_totals(&mut self, path: &Path) -> io::Result<usize> {
        let file = match fs::read(path) {
            Err(error) if error.kind() == ErrorKind::NotFound && !self.expects_totals => {
                return Ok(0);
            }
            Ok(file) if file.is_empty() => return Err(io::Error::other("it is empty")),
            file => file?,
        };
        let (entries, mut unreadable) = record::scan(&file);
        for (offset, header) in
            entries.into_iter().filter(|(_, header)| header.kind == kind::TOTALS)
        {
            match record::unpack(&file, offset) {
                Some(totals) => self.totals.add(&totals),
                None => unreadable += header.record_bytes(),
            }
        }
        if let Some(reading) = self.totals.clock {
            self.define(Definition::Clock(reading));
        }
        Ok(unreadable)
    }

    fn define(&mut self, definition: Definition) {
        match definition {
            Definition::Node { host, clock_read_ns } => {
                (self.host, self.clock_read_ns) = (host, clock_read_ns)
            }
            Definition::Clock(reading) => {
                let (_, last) = self.readings.get_or_insert((reading, reading));
                if reading.monotonic_ns > last.monotonic_ns {
                    *last = reading;
                }
            }
            Definition::Module { id, path, build_id } => {
                drop(self.code.modules.insert(id, Module { path, build_id }))
            }
            Definition::Stacks { first, stacks } => self.code.stacks.push((first, stacks)),
            Definition::Site { id, callee, stack } => self.code.sites.push((id, callee, stack)),
            Definition::Function { id, function } => drop(self.code.functions.insert(id, function)),
            Definition::Process(process) => drop(self.processes.insert(process.id, process)),
            Definition::Thread(thread) => drop(self.threads.insert(thread.id, thread)),
            Definition::TotalsOnly(reason) => {
                self.expects_totals = true;
                self.warnings.push(reason);
            }
            Definition::Warning(text) => self.warnings.push(text),
            Definition::Cost { nanoseconds } => self.collector_cost = Nanos(nanoseconds),
            Definition::LostGpuEvents(events) => {
                self.lost_gpu_events = self.lost_gpu_events.saturating_add(events)
            }
            Definition::Name { id, text } => drop(self.code.names.0.insert(id, text)),
            Definition::Device { id, name } => self.devices.entry(id).or_default().name = name,
            Definition::Sensors { device, monotonic_ns, sensors } => self
                .devices
                .entry(device)
                .or_default()
                .readings
                .push((Nanos(monotonic_ns), sensors)),
            Definition::KernelCounters { process, counters } => {
                self.counters.entry(process).or_default().extend(counters)
            }
        }
    }

    /// Events that are intact are shown even if nothing says whose they are.
    fn stand_in_for_lost_definitions(&mut self) {
        for &id in self.chunks.keys().chain(self.totals.by_thread.keys()) {
            let unknown =
                ThreadEntry { id, process: LOST_PROCESS, has_ended: true, ..Default::default() };
            self.threads.entry(id).or_insert(unknown);
        }
        for thread in self.threads.values() {
            self.processes.entry(thread.process).or_insert_with(|| ProcessEntry {
                id: thread.process,
                pid: 0,
                parent: None,
                program: "[unknown]".into(),
                command: Vec::new(),
                uses_counter: self.readings.is_some_and(|(first, _)| first.counter.0 != 0),
                is_fork: false,
                is_wrapper: false,
                is_replaced: false,
                launched_as: Some(0),
                mpi: None,
                ending: Ending::Unfinished,
                warnings: Vec::new(),
            });
        }
    }

    pub fn bytes(&self) -> &[u8] {
        self.file.as_deref().unwrap_or_default()
    }

    /// Mapped pages count as resident memory, and touching one may map a huge page's worth.
    pub fn release(&self, offset: usize, len: usize) {
        const HUGE_PAGE: usize = 2 << 20;
        let Some(file) = &self.file else { return };
        let start = offset - offset % HUGE_PAGE;
        let end = file.len().min((offset + len).next_multiple_of(HUGE_PAGE));
        // SAFETY: the mapping is shared and read-only, so the pages come back as they were.
        let _ = unsafe {
            file.unchecked_advise_range(UncheckedAdvice::DontNeed, start, end.saturating_sub(start))
        };
    }

    pub fn chunks_of(&self, thread: u32) -> &[Entry] {
        self.chunks.get(&thread).map_or(&[], Vec::as_slice)
    }

    pub fn clock_of(&self, thread: u32) -> ClockMap {
        ClockMap::new(self.readings, self.processes[&self.threads[&thread].process].uses_counter)
    }

    pub fn kernel_counters(&self, process: u32) -> Vec<KernelCounter> {
        let named = |CounterEntry { kernel, counter, launches, sum }| KernelCounter {
            kernel: self.code.names.get(kernel, Class::Kernel),
            counter,
            launches,
            sum,
        };
        self.counters.get(&process).into_iter().flatten().cloned().map(named).collect()
    }

    /// With times since `origin`.
    pub fn device(&self, id: u32, origin: Nanos) -> Device {
        let mut device = self.devices.get(&id).cloned().unwrap_or_default();
        let clock = ClockMap::new(self.readings, false).since(origin);
        device.readings.iter_mut().for_each(|(time, _)| *time = clock.instant(*time));
        Device { host: self.host.clone(), ..device }
    }

    /// In nominal nanoseconds of the node's own clock.
    pub fn span_of(&self, thread: u32) -> Option<Range<Nanos>> {
        let chunks = self.chunks_of(thread);
        let ends = chunks.first().into_iter().chain(chunks.last());
        let spans =
            ends.map(|(_, header)| nominal(Stamp(header.begin))..nominal(Stamp(header.end)));
        let totals = self.totals.by_thread.get(&thread).map(|tally| tally.begin..tally.end);
        spans.chain(totals).reduce(|one, other| one.start.min(other.start)..one.end.max(other.end))
    }

    /// The time of day of the node's last sign of life.
    pub fn watched_until(&self) -> Nanos {
        let last = self.readings.map_or(0, |(_, last)| last.monotonic_ns);
        ClockMap::new(self.readings, false).instant(Nanos(last))
    }
}
