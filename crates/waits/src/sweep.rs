//! Runs a pass in which threads wait for each other.
//!
//! Each thread goes on until it needs something of another, or reaches the horizon. Mail for other
//! shards is exchanged whenever no thread here can go on. The horizon moves once that holds
//! everywhere: it keeps a thread that needs nothing from filling memory with what it gives.

use crate::layout::Layout;
use crate::progress::{Meter, Progress};
use crate::run::Run;
use crate::shards::{Parcel, all_to_all, share};
use parlens_model::Exchange;

use std::ops::Range;

/// Thousands of threads do not fit in the cache. They take their turns in order, and the steps of
/// this many are fetched at once.
const BATCH: usize = 16;
pub const STEPS_TOUCHED: u32 = 12;

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Status {
    Ready,
    AtHorizon,
    Blocked,
    Done,
}

pub trait Pass {
    type Mail: Parcel;
    const NAME: &str;

    fn advance(&mut self, thread: u32, horizon: u64, desk: &mut Desk<Self::Mail>) -> Status;

    fn receive(&mut self, mail: Self::Mail, desk: &mut Desk<Self::Mail>);

    /// Brings a thread's next steps into the cache.
    fn touch(&self, thread: u32);

    /// How far a thread has come, as a number that rises.
    fn position(&mut self, thread: u32) -> u64;

    /// Lets a blocked thread go on without what it needs.
    fn release(&mut self, thread: u32);
}

pub struct Desk<'a, Mail> {
    layout: &'a Layout<'a>,
    own: Range<u32>,
    statuses: Vec<Status>,
    ready: Vec<u32>,
    /// By shard.
    outgoing: Vec<Vec<Mail>>,
}

impl<Mail: Parcel> Desk<'_, Mail> {
    /// Goes on until no thread of any shard can.
    fn work(&mut self, pass: &mut impl Pass<Mail = Mail>, horizon: u64, exchange: &dyn Exchange) {
        let (mut is_busy, mut turn) = (true, Vec::new());
        while std::mem::take(&mut is_busy) {
            while !self.ready.is_empty() {
                std::mem::swap(&mut turn, &mut self.ready);
                turn.sort_unstable();
                for batch in turn.chunks(BATCH) {
                    batch
                        .iter()
                        .filter(|_| batch.len() == BATCH)
                        .for_each(|&thread| pass.touch(thread));
                    for &thread in batch {
                        self.statuses[(thread - self.own.start) as usize] =
                            pass.advance(thread, horizon, self);
                    }
                }
                turn.clear();
            }
            let has_mail = self.outgoing.iter().any(|mail| !mail.is_empty());
            let outgoing = self.outgoing.iter_mut().map(|mail| (has_mail, std::mem::take(mail)));
            for (had_mail, mail) in all_to_all(exchange, outgoing.collect()) {
                is_busy |= had_mail;
                mail.into_iter().for_each(|mail| pass.receive(mail, self));
            }
        }
    }

    #[inline(always)]
    pub fn is_here(&self, thread: u32) -> bool {
        self.own.contains(&thread)
    }

    /// For a thread that is not here.
    pub fn post(&mut self, thread: u32, mail: Mail) {
        self.outgoing[self.layout.shard_of(thread)].push(mail);
    }

    #[inline(always)]
    pub fn wake(&mut self, thread: u32) {
        self.wake_if(thread, Status::Blocked);
    }

    #[inline(always)]
    fn wake_if(&mut self, thread: u32, status: Status) {
        let own = &mut self.statuses[(thread - self.own.start) as usize];
        if *own == status {
            *own = Status::Ready;
            self.ready.push(thread);
        }
    }
}

/// Wrong matches or wrong clocks can make threads wait in a circle. The one that is furthest behind
/// is then released.
pub fn sweep<P: Pass>(
    run: &Run,
    pass: &mut P,
    horizons: &[u64],
    progress: Progress,
    exchange: &dyn Exchange,
) {
    let (own, meter) = (run.own_threads(), Meter::new(progress, P::NAME, horizons.len()));
    let mut desk = Desk {
        layout: run.layout,
        statuses: vec![Status::AtHorizon; own.len()],
        own: own.clone(),
        ready: Vec::new(),
        outgoing: (0..exchange.count()).map(|_| Vec::new()).collect(),
    };
    for &horizon in horizons {
        own.clone().for_each(|thread| desk.wake_if(thread, Status::AtHorizon));
        desk.work(pass, horizon, exchange);
        meter.add(1.0);
    }
    loop {
        let blocked =
            own.clone().zip(&desk.statuses).filter(|(_, status)| **status == Status::Blocked);
        let furthest = blocked.map(|(thread, _)| (pass.position(thread), thread)).min();
        let Some((_, thread)) = share(exchange, Vec::from_iter(furthest)).into_iter().min() else {
            return;
        };
        if desk.is_here(thread) {
            pass.release(thread);
            desk.wake(thread);
        }
        desk.work(pass, horizons[horizons.len() - 1], exchange);
    }
}
