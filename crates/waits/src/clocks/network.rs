//! From the lines between pairs of clocks to one for each clock.
//!
//! Each clock is tied to the first along the chain of pairs with the least error. The other pairs
//! may then still be violated, so offsets are lowered until none is, as in Bellman and Ford's method.

use super::Bounds;
use super::fit::{Corridor, Line};
use crate::run::Run;
use rayon::prelude::*;
use std::cmp::Reverse;
use std::collections::{BTreeSet, BinaryHeap};

const RELAXATIONS: usize = 100;

pub struct Network {
    bounds: Bounds,
    /// By clock: its first and last times, and when its first process left `MPI_Init`.
    spans: Vec<[f64; 2]>,
    inits: Vec<Option<u64>>,
}

impl Network {
    /// `clocks` are by process.
    pub fn new(run: &Run, clocks: &[u32], count: usize, bounds: Bounds) -> Self {
        let (mut spans, mut inits) = (vec![[u64::MAX, 0]; count], vec![None::<u64>; count]);
        for (outline, thread) in run.outlines.iter().zip(0..).filter(|(it, _)| it.end > 0) {
            let clock = clocks[run.layout.process_of(thread) as usize] as usize;
            spans[clock] = [spans[clock][0].min(outline.begin), spans[clock][1].max(outline.end)];
            inits[clock] =
                inits[clock].into_iter().chain(outline.init.map(|[_, leave]| leave)).min();
        }
        let spans =
            spans.into_iter().map(|[begin, end]| [begin.min(end) as f64, end as f64]).collect();
        Self { bounds, spans, inits }
    }

    /// How far ahead each clock is, and the most by which two may still differ, if that is known.
    /// The earliest event keeps its time.
    pub fn solve(&self) -> (Vec<Line>, Option<u64>) {
        let (chained, mut errors) = self.chain();
        let level = chained
            .iter()
            .zip(&self.spans)
            .map(|(lead, span)| Line { offset: lead.at(span[0]), slope: 0.0 });
        let relaxed = self.relax(chained.clone()).or_else(|| self.relax(level.collect()));
        let mut leads = relaxed.unwrap_or_else(|| chained.clone());
        for (clock, error) in errors.iter_mut().enumerate() {
            let moved = self.spans[clock]
                .map(|time| (leads[clock].at(time) - chained[clock].at(time)).abs());
            *error = error.saturating_add(moved[0].max(moved[1]) as u64);
        }
        let begins = || self.spans.iter().enumerate().filter(|(_, span)| span[1] > 0.0);
        let first =
            begins().map(|(clock, span)| span[0] - leads[clock].at(span[0])).reduce(f64::min);
        let shift = first.unwrap_or(0.0)
            - begins().map(|(_, span)| span[0]).reduce(f64::min).unwrap_or(0.0);
        leads.iter_mut().for_each(|lead| lead.offset += shift);
        // Two clocks may each be off from the first, in opposite directions.
        errors.sort_unstable();
        let error = errors.iter().rev().take(2).fold(0u64, |sum, &error| sum.saturating_add(error));
        (leads, Some(error).filter(|&error| error < u64::MAX))
    }

    /// The most that two clocks differ by.
    pub fn spread(&self, leads: &[Line]) -> f64 {
        let at_ends = || {
            leads.iter().zip(&self.spans).flat_map(|(lead, span)| span.map(|time| lead.at(time)))
        };
        at_ends().fold(f64::MIN, f64::max) - at_ends().fold(f64::MAX, f64::min)
    }

    /// How long before its send the earliest receive would be.
    pub fn violation(&self, leads: &[Line]) -> f64 {
        self.bounds.0.keys().map(|&pair| self.excess(pair, leads)).fold(0.0, f64::max)
    }

    /// How much further ahead of the sender's clock the receiver's is than it can be.
    fn excess(&self, pair: [u32; 2], leads: &[Line]) -> f64 {
        let [from, to] = pair.map(|clock| leads[clock as usize]);
        let excesses = self.bounds.0[&pair].points.iter().map(|&(time, most)| {
            let (time, most) = (time as f64, most as f64);
            let sent = if pair[0] < pair[1] { time } else { time - most };
            to.at(sent + most) - from.at(sent) - most
        });
        excesses.fold(f64::MIN, f64::max)
    }

    fn relax(&self, mut leads: Vec<Line>) -> Option<Vec<Line>> {
        let pairs = BTreeSet::from_iter(self.bounds.0.keys().copied());
        for _ in 0..RELAXATIONS {
            let mut is_settled = true;
            for &pair in &pairs {
                let excess = self.excess(pair, &leads);
                if excess > 0.0 {
                    (leads[pair[1] as usize].offset, is_settled) =
                        (leads[pair[1] as usize].offset - excess - 1.0, false);
                }
            }
            if is_settled {
                return Some(leads);
            }
        }
        None
    }

    /// Each clock's lead and its error.
    fn chain(&self) -> (Vec<Line>, Vec<u64>) {
        let (edges, count) = (self.edges(), self.spans.len());
        let (mut leads, mut errors) = (vec![Line::default(); count], vec![None::<u64>; count]);
        let mut is_done = vec![false; count];
        for root in 0..count {
            let mut frontier =
                BinaryHeap::from([Reverse((if root == 0 { 0 } else { u64::MAX }, root))]);
            while let Some(Reverse((error, clock))) = frontier.pop() {
                if std::mem::replace(&mut is_done[clock], true) {
                    continue;
                }
                errors[clock] = Some(error);
                let own = leads[clock];
                for &(other, line, step) in &edges[clock] {
                    let error = error.saturating_add(step);
                    if !is_done[other] && errors[other].is_none_or(|best| error < best) {
                        let slope = line.slope + own.slope * (1.0 - line.slope);
                        leads[other] = Line { offset: line.offset + own.at(-line.offset), slope };
                        errors[other] = Some(error);
                        frontier.push(Reverse((error, other)));
                    }
                }
            }
        }
        (leads, errors.into_iter().flatten().collect())
    }

    /// By clock: each other that it has met, that one's lead as a function of its time, and the error.
    fn edges(&self) -> Vec<Vec<(usize, Line, u64)>> {
        let pairs = BTreeSet::from_iter(
            self.bounds.0.keys().map(|&[one, other]| [one.min(other), one.max(other)]),
        );
        let fit = |&[first, second]: &[u32; 2]| {
            let inits = self.inits[first as usize].zip(self.inits[second as usize]);
            let corridor = Corridor {
                above: self.bounds.0.get(&[first, second]),
                below: self.bounds.0.get(&[second, first]),
                span: self.spans[first as usize],
                hint: inits.map(|(first, second)| (second as f64 - first as f64, first as f64)),
            };
            (first as usize, second as usize, corridor.fit())
        };
        let mut edges = vec![Vec::new(); self.spans.len()];
        for (first, second, (line, error)) in pairs.par_iter().map(fit).collect::<Vec<_>>() {
            let times =
                |factor: f64| Line { offset: line.offset * factor, slope: line.slope * factor };
            edges[first].push((second, times(1.0 / (1.0 + line.slope)), error as u64));
            edges[second].push((first, times(-1.0), error as u64));
        }
        edges
    }
}
