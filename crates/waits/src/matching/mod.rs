//! Finds each taker's hub, and how long each call waited.
//!
//! No thread depends on another here, so crews work side by side on one stretch of time after
//! another. Each turns its givers into offers, and sends them to where their partners' will go. What
//! is matched there comes back as replies, which are written into the steps. Memory holds one
//! stretch, and whatever is in flight at its end.

mod collectives;
mod messages;
mod offers;
mod settle;
mod verdicts;
mod window_locks;

pub use messages::Unmatched;
pub use verdicts::Aim;

use crate::WaitKind;
use crate::clocks::Bounds;
use crate::layout::Layout;
use crate::progress::Meter;
use crate::run::Run;
use crate::shards::{Parcel, all_to_all, sum};
use crate::step::{Role, StepId};
use crate::thread::{Scope, Thread};
use offers::{Offer, Scanner};
use parlens_model::Exchange;
use rayon::prelude::*;
use settle::Settler;
use verdicts::{Reply, Verdicts};

#[derive(Default)]
pub struct Outcome {
    pub unmatched: Unmatched,
    /// How many takers left well before their hubs entered, although they cannot have.
    pub violations: u64,
    /// With [`Aim::Measure`].
    pub bounds: Bounds,
    /// With [`Aim::Repair`], each such taker and when it should have left.
    pub repairs: Vec<(StepId, u64)>,
}

struct Crew<'a, 'spill> {
    threads: &'a mut [Thread<'spill>],
    scanner: Scanner,
    settler: Settler,
    messages: messages::Channels,
    collectives: collectives::Instances,
    locks: window_locks::Queue,
    verdicts: Verdicts<'a>,
    offers: Vec<Vec<Offer>>,
}

/// `scopes` are those of each of this shard's processes.
pub fn pass(
    run: &Run,
    threads: &mut [Thread],
    scopes: &[Vec<Scope>],
    aim: Aim,
    exchange: &dyn Exchange,
) -> Outcome {
    let layout = run.layout;
    // Until clocks agree, only the time since a process's start says what is simultaneous.
    let origin = |process| if matches!(aim, Aim::Measure(_)) { run.start_of(process) } else { 0 };
    let horizons = run.horizons(threads, |thread| origin(layout.process_of(thread)), exchange);
    let (mut crews, mut rest) = (Vec::new(), threads);
    let first_process = layout.processes_in(layout.own_crews()).start;
    for crew in layout.own_crews() {
        let (ids, processes) =
            (layout.threads_in(crew..crew + 1), layout.processes_in(crew..crew + 1));
        let threads = rest.split_off_mut(..ids.len()).unwrap_or_default();
        let members = processes.map(|process| {
            (process, &scopes[(process - first_process) as usize][..], origin(process))
        });
        crews.push(Crew {
            scanner: Scanner::new(run, members, ids.clone()),
            settler: Settler::new(ids),
            threads,
            messages: Default::default(),
            collectives: Default::default(),
            locks: Default::default(),
            verdicts: Verdicts::new(layout, aim),
            offers: vec![Vec::new(); layout.crew_count()],
        });
    }

    let meter = Meter::new(run.progress, aim.name(), horizons.len());
    for &horizon in &horizons {
        crews.par_iter_mut().for_each(|crew| crew.offer(run, horizon, aim));
        let offers = route(layout, crews.iter_mut().map(|crew| &mut crew.offers), exchange);
        crews.par_iter_mut().zip(offers).for_each(|(crew, offers)| crew.pair(run, offers, horizon));
        deliver(run, &mut crews, aim, exchange);
        meter.add(1.0);
    }
    let has_mail = |crew: &Crew| !crew.settler.is_done(crew.threads) || crew.verdicts.has_replies();
    // A failed file loses replies, so their takers would stay open for ever.
    let is_sound = || sum(exchange, run.spill.failure().is_some().into()) == 0;
    while aim == Aim::Match && is_sound() && sum(exchange, crews.iter().any(has_mail).into()) > 0 {
        deliver(run, &mut crews, aim, exchange);
    }

    let mut outcome = Outcome::default();
    for crew in crews {
        outcome.unmatched.extend(crew.verdicts.unmatched);
        outcome.violations += crew.verdicts.violations;
        outcome.bounds.merge(crew.verdicts.bounds);
        outcome.repairs.extend(crew.settler.repairs);
    }
    outcome.violations = sum(exchange, outcome.violations);
    outcome
}

fn deliver(run: &Run, crews: &mut [Crew], aim: Aim, exchange: &dyn Exchange) {
    if matches!(aim, Aim::Measure(_)) {
        return;
    }
    let replies =
        route(run.layout, crews.iter_mut().map(|crew| &mut crew.verdicts.replies), exchange);
    crews.par_iter_mut().zip(replies).for_each(|(crew, replies): (_, Vec<Vec<Reply>>)| {
        replies.iter().flatten().for_each(|reply| crew.settler.apply(crew.threads, reply));
        if aim == Aim::Match {
            crew.settler.settle(
                crew.threads,
                &crew.scanner.next,
                run.stride() * 8,
                &mut crew.verdicts,
            );
        }
    });
}

/// Empties each own crew's lists, which are by crew. Returns, for each own crew, the lists for it.
fn route<'a, T: Parcel + 'a>(
    layout: &Layout,
    outboxes: impl Iterator<Item = &'a mut Vec<Vec<T>>>,
    exchange: &dyn Exchange,
) -> Vec<Vec<Vec<T>>> {
    let per_shard = layout.crews_per_shard;
    let mut outgoing: Vec<Vec<(usize, Vec<T>)>> = (0..layout.shards).map(|_| Vec::new()).collect();
    for (crew, list) in outboxes.flat_map(|lists| lists.iter_mut().enumerate()) {
        if !list.is_empty() {
            let list = std::mem::replace(list, Vec::with_capacity(list.len() + list.len() / 8));
            outgoing[crew / per_shard].push((crew % per_shard, list));
        }
    }
    let mut inboxes: Vec<Vec<Vec<T>>> = (0..per_shard).map(|_| Vec::new()).collect();
    for (crew, list) in all_to_all(exchange, outgoing).into_iter().flatten() {
        inboxes[crew].push(list);
    }
    inboxes
}

impl Crew<'_, '_> {
    fn offer(&mut self, run: &Run, horizon: u64, aim: Aim) {
        let (offers, verdicts) = (&mut self.offers, &mut self.verdicts);
        self.scanner.scan(run, self.threads, horizon, aim == Aim::Match, |offer| {
            match offer.crew(run.layout) {
                Some(_) if aim.ignores(&offer) => {}
                Some(crew) => offers[crew].push(offer),
                None => verdicts.abandon(&offer),
            }
        });
    }

    fn pair(&mut self, run: &Run, offers: Vec<Vec<Offer>>, horizon: u64) {
        for offer in offers.iter().flatten() {
            match offer.role {
                Role::Arrival => self.collectives.add(offer, &run.groups, &mut self.verdicts),
                _ if offer.kind == WaitKind::WindowLock => self.locks.add(offer),
                _ => self.messages.add(offer, &mut self.verdicts),
            }
        }
        self.locks.pass(horizon, &mut self.verdicts);
        if horizon == u64::MAX {
            self.messages.abandon(&mut self.verdicts);
            self.collectives.abandon(&mut self.verdicts);
        }
    }
}
