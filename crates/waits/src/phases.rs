//! The efficiencies of each phase of the run, and those over threads.
//!
//! The run is cut into equal slices. Neighbours in which each rank works about as much are joined,
//! the most alike first.

use crate::replay::{SLICES, Usage};
use crate::run::Run;
use parlens_analysis::Efficiency;
use parlens_model::Nanos;
use std::ops::Range;

const MAX_PHASES: usize = 6;
/// Phases differ by at least this much in the part of its time that a rank works, on average.
const LEAST_DIFFERENCE: f64 = 0.12;

pub struct Phase {
    pub span: Range<Nanos>,
    pub efficiency: Efficiency,
}

/// `usage` is by thread.
fn chosen<'a>(run: &Run, usage: &'a [Usage], with_workers: bool) -> Vec<&'a Usage> {
    let layout = run.layout;
    let is_chosen = |&thread: &u32| {
        let is_worker = with_workers && run.outlines[thread as usize].is_worker;
        (layout.is_main(thread) || is_worker)
            && layout.is_selected[layout.process_of(thread) as usize]
    };
    (0..usage.len() as u32).filter(is_chosen).map(|thread| &usage[thread as usize]).collect()
}

/// Over all threads that are in teams, if there are any.
pub fn over_threads(run: &Run, usage: &[Usage], runtime: Nanos) -> Option<Efficiency> {
    run.outlines.iter().find(|outline| outline.is_worker)?;
    let work = chosen(run, usage, true).into_iter().map(|usage| Nanos(usage.work.iter().sum()));
    Efficiency::of(work.collect(), runtime, false)
}

pub fn phases(run: &Run, usage: &[Usage]) -> Vec<Phase> {
    let (has_mpi, period) = (run.layout.has_mpi, run.period());
    let units = chosen(run, usage, !has_mpi);
    let useful = |slices: &Range<usize>| -> Vec<Nanos> {
        let of = |usage: &Usage, slice: usize| {
            usage.work[slice] + usage.in_runtime[slice] * u64::from(has_mpi)
        };
        units
            .iter()
            .map(|usage| Nanos(slices.clone().map(|slice| of(usage, slice)).sum()))
            .collect()
    };
    let span = |slices: &Range<usize>| {
        Nanos(Usage::start_of(&period, slices.start))..Nanos(Usage::start_of(&period, slices.end))
    };
    let length = |slices: &Range<usize>| span(slices).end - span(slices).start;
    let difference = |pair: &[Range<usize>]| {
        let parts = |slices| {
            useful(slices).into_iter().map(|time| time.0 as f64 / length(slices).0.max(1) as f64)
        };
        let sum: f64 =
            parts(&pair[0]).zip(parts(&pair[1])).map(|(one, other)| (one - other).abs()).sum();
        sum / units.len().max(1) as f64
    };
    let mut phases: Vec<Range<usize>> = (0..SLICES).map(|slice| slice..slice + 1).collect();
    loop {
        // A single slice is most likely where two phases meet.
        let is_single = |pair: &[Range<usize>]| {
            phases.len() <= MAX_PHASES * 2 && pair.iter().any(|it| it.len() == 1)
        };
        let pairs = phases.windows(2).map(|pair| (!is_single(pair), difference(pair))).enumerate();
        let closest = pairs
            .min_by(|(_, one), (_, other)| one.0.cmp(&other.0).then(one.1.total_cmp(&other.1)));
        let joins = |&(_, (are_long, by)): &(usize, (bool, f64))| {
            !are_long || by < LEAST_DIFFERENCE || phases.len() > MAX_PHASES
        };
        let Some((first, _)) = closest.filter(joins) else { break };
        phases[first].end = phases.remove(first + 1).end;
    }
    let reached = |slice: usize| {
        units.iter().filter_map(|usage| usage.ideal.get(slice.checked_sub(1)?)).max().copied()
    };
    let phase = |slices: &Range<usize>| {
        let ideal = Nanos(reached(slices.end)?) - Nanos(reached(slices.start).unwrap_or(0));
        let efficiency = Efficiency::of(useful(slices), length(slices), has_mpi)?;
        Some(Phase { span: span(slices), efficiency: efficiency.with_ideal(ideal) })
    };
    phases.iter().filter_map(phase).collect()
}
