//! How each process used each of its GPUs.
//!
//! Streams overlap, so their times cannot be added. Their work is merged in order of time instead.

use crate::{Kind, Selection};
use parlens_model::gpu::{Device, KernelCounter, Sensors};
use parlens_model::{
    Block, Definitions, EventKind, LocationId, LocationKind, Nanos, Process, Rank, Trace,
};
use serde::{Deserialize, Serialize};
use std::cmp::Reverse;
use std::collections::{BTreeMap, BinaryHeap};
use std::ops::Range;

pub struct GpuUse<'a> {
    pub rank: Rank,
    pub device: &'a Device,
    /// The device's position in the definitions.
    pub position: usize,
    /// `None` once events have given way to totals, which cannot say what overlapped.
    pub busy: Option<Busy>,
    /// Those taken from the beginning of its first work to the end of the process.
    pub readings: Vec<Sensors>,
}

#[derive(Debug, Clone, Default, Serialize, Deserialize)]
pub struct Busy {
    first: Nanos,
    /// While at least one kernel ran.
    pub kernels: Nanos,
    pub copies: Nanos,
    /// While a kernel and a copy ran at once.
    pub both: Nanos,
}

impl Busy {
    pub fn any(&self) -> Nanos {
        self.kernels + self.copies - self.both
    }
}

/// By the device's position, for each that the process has streams on.
pub type BusyByDevice = BTreeMap<usize, Option<Busy>>;

pub fn busy_by_device(trace: &dyn Trace, process: &Process, selection: &Selection) -> BusyByDevice {
    let mut streams = BTreeMap::<usize, Vec<LocationId>>::new();
    for &location in &process.locations {
        if let LocationKind::Stream { device, .. } =
            trace.definitions().locations[location.index()].kind
        {
            streams.entry(device).or_default().push(location);
        }
    }
    streams
        .into_iter()
        .map(|(device, streams)| (device, busy(trace, &streams, selection)))
        .collect()
}

pub fn gpu_uses<'a>(
    definitions: &'a Definitions,
    process: &Process,
    selection: &Selection,
    busy: BusyByDevice,
) -> impl Iterator<Item = GpuUse<'a>> {
    let ends = process.locations.iter().map(|id| definitions.locations[id.index()].span.end);
    let (rank, end) = (process.rank, ends.max().unwrap_or_default().min(selection.window.end));
    busy.into_iter().map(move |(position, busy)| {
        let device = &definitions.devices[position];
        let span = busy.as_ref().map_or(end, |busy| busy.first)..end;
        let readings = device.readings.iter().filter(|(time, _)| span.contains(time));
        let readings = readings.map(|&(_, sensors)| sensors).collect();
        GpuUse { rank, device, position, busy, readings }
    })
}

fn busy(trace: &dyn Trace, streams: &[LocationId], selection: &Selection) -> Option<Busy> {
    if streams.iter().any(|&stream| trace.totals(stream).is_some()) {
        return None;
    }
    let count = streams.len();
    let mut streams: Vec<_> =
        streams.iter().map(|&stream| work(trace, stream, selection)).collect();
    let mut next = |stream: usize| {
        let (span, is_kernel) = streams[stream].next()?;
        Some(Reverse((span.start, span.end, is_kernel, stream)))
    };
    let mut queue: BinaryHeap<_> = (0..count).filter_map(&mut next).collect();
    let first = queue.peek().map_or(Nanos::ZERO, |Reverse((start, ..))| *start);
    let (mut kernels, mut copies, mut any) = <(Cover, Cover, Cover)>::default();
    while let Some(Reverse((start, end, is_kernel, stream))) = queue.pop() {
        if is_kernel { &mut kernels } else { &mut copies }.add(start..end);
        any.add(start..end);
        queue.extend(next(stream));
    }
    let both = kernels.length + copies.length - any.length;
    Some(Busy { first, kernels: kernels.length, copies: copies.length, both })
}

/// The union of spans that come in order of their starts.
#[derive(Default)]
struct Cover {
    length: Nanos,
    until: Nanos,
}

impl Cover {
    fn add(&mut self, span: Range<Nanos>) {
        self.length += span.end - span.start.max(self.until);
        self.until = self.until.max(span.end);
    }
}

/// When each kernel (true) or copy (false) of a stream ran, in order.
fn work(
    trace: &dyn Trace,
    stream: LocationId,
    selection: &Selection,
) -> impl Iterator<Item = (Range<Nanos>, bool)> {
    let (mut reader, mut block) = (trace.read(stream, selection.window.clone()), Block::default());
    let blocks = std::iter::from_fn(move || {
        // The profile reports a damaged block.
        let work = reader.next(&mut block)?.map(|()| {
            block.clip(&selection.window);
            work_in(&block, trace.definitions())
        });
        Some(work.unwrap_or_default())
    });
    blocks.flatten()
}

/// What is nested in a kernel or a copy is part of it.
fn work_in(block: &Block, definitions: &Definitions) -> Vec<(Range<Nanos>, bool)> {
    let entries = block.open.iter().map(|open| (block.span.start, Some(open.site)));
    let events = block.events.iter().filter_map(|event| match event.kind {
        EventKind::Enter(open) => Some((event.time, Some(open.site))),
        EventKind::Leave { .. } => Some((event.time, None)),
        _ => None,
    });
    let (mut work, mut depth) = (Vec::new(), 0usize);
    for (time, site) in entries.chain(events) {
        match site.map(|site| Kind::of(&definitions.sites[site.index()].callee)) {
            Some(_) if depth > 0 => depth += 1,
            Some(kind) if kind.is_on_device() => {
                work.push((time..block.span.end, kind == Kind::Kernel));
                depth = 1;
            }
            Some(_) => {}
            None => {
                work.last_mut().filter(|_| depth == 1).into_iter().for_each(|it| it.0.end = time);
                depth = depth.saturating_sub(1);
            }
        }
    }
    work
}

/// By kernel and counter. One whose name ends in `.sum` is added over the launches. Any other is a
/// rate or an extreme, and is averaged. They are kept as totals, so a window of time has none.
pub fn kernel_counters<'a>(
    definitions: &'a Definitions,
    selection: &Selection,
) -> BTreeMap<&'a str, BTreeMap<&'a str, f64>> {
    let mut sums = BTreeMap::<_, (u64, f64)>::new();
    for process in selection.processes(definitions) {
        let span = |location: &LocationId| &definitions.locations[location.index()].span;
        if !process.locations.iter().all(|location| selection.covers(span(location))) {
            return BTreeMap::new();
        }
        for KernelCounter { kernel, counter, launches, sum } in &process.kernel_counters {
            let total = sums.entry((&**kernel, &**counter)).or_default();
            *total = (total.0.saturating_add(*launches), total.1 + sum);
        }
    }
    let mut counters = BTreeMap::<_, BTreeMap<_, _>>::new();
    for ((kernel, counter), (launches, sum)) in sums {
        let value = if counter.ends_with(".sum") { sum } else { sum / launches as f64 };
        counters.entry(kernel).or_default().insert(counter, value);
    }
    counters
}
