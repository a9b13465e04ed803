//! Runs a pass in which threads wait for each other.
//!
//! Each thread goes on until it needs something of another, or reaches the horizon. Mail for other
//! shards is exchanged whenever no thread here can go on. The horizon moves once that holds
//! everywhere: it keeps a thread that needs nothing from filling memory with what it gives.

use crate::layout::Layout;
use crate::progress::Meter;
use crate::run::Run;
use crate::shards::{Parcel, all_to_all, sum};
use parlens_model::Exchange;
use std::collections::VecDeque;
use std::ops::Range;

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
}

pub struct Desk<'a, Mail> {
    layout: &'a Layout<'a>,
    own: Range<u32>,
    statuses: Vec<Status>,
    ready: VecDeque<u32>,
    /// By shard.
    outgoing: Vec<Vec<Mail>>,
}

impl<Mail> Desk<'_, Mail> {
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
            self.ready.push_back(thread);
        }
    }
}

/// Returns whether every thread came to its end. Only calls that need each other at the very same
/// instant can prevent that.
pub fn sweep<P: Pass>(run: &Run, pass: &mut P, horizons: &[u64], exchange: &dyn Exchange) -> bool {
    let (own, meter) = (run.own_threads(), Meter::new(run.progress, P::NAME, horizons.len()));
    let mut desk = Desk {
        layout: run.layout,
        statuses: vec![Status::AtHorizon; own.len()],
        own: own.clone(),
        ready: VecDeque::new(),
        outgoing: (0..exchange.count()).map(|_| Vec::new()).collect(),
    };
    for &horizon in horizons {
        own.clone().for_each(|thread| desk.wake_if(thread, Status::AtHorizon));
        let mut is_busy = true;
        while std::mem::take(&mut is_busy) {
            while let Some(thread) = desk.ready.pop_front() {
                desk.statuses[(thread - own.start) as usize] =
                    pass.advance(thread, horizon, &mut desk);
            }
            let has_mail = desk.outgoing.iter().any(|mail| !mail.is_empty());
            let outgoing = desk.outgoing.iter_mut().map(|mail| (has_mail, std::mem::take(mail)));
            for (had_mail, mail) in all_to_all(exchange, outgoing.collect()) {
                is_busy |= had_mail;
                mail.into_iter().for_each(|mail| pass.receive(mail, &mut desk));
            }
        }
        meter.add(1.0);
    }
    sum(exchange, desk.statuses.iter().any(|&status| status != Status::Done).into()) == 0
}
