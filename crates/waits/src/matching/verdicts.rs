//! What follows from a taker and its hub, once they have been paired.

use super::messages::Unmatched;
use super::offers::{End, Offer};
use crate::WaitKind;
use crate::clocks::Bounds;
use crate::layout::Layout;
use crate::step::{Flags, Role, StepId};
use serde::{Deserialize, Serialize};

/// A taker that seems to leave up to this long before its hub enters is taken to leave just then.
pub const TOLERANCE: u64 = 100_000;
/// A greater violation of causality is taken for a wrong match, and not for a clock's error.
const MAX_REPAIR: u64 = 10_000_000;

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Aim<'a> {
    /// Only collects bounds on the differences between clocks, which are given by process.
    Measure(&'a [u32]),
    /// Only finds the takers that leave too early.
    Repair,
    Match,
}

impl Aim<'_> {
    /// What stays on one clock says nothing about the others.
    #[inline(always)]
    pub fn ignores(self, offer: &Offer) -> bool {
        let Self::Measure(clocks) = self else { return false };
        let clock = |process: u32| clocks.get(process as usize);
        offer.kind.is_between_threads()
            || offer.role != Role::Arrival && clock(offer.label.from) == clock(offer.label.to)
    }

    pub fn name(self) -> &'static str {
        if self == Self::Match { "Matching" } else { "Aligning clocks" }
    }
}

/// How sure it is that a taker needs its hub.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Need {
    Certain,
    /// It does, unless it has left before the hub enters. Then it waited for all of its call.
    Likely,
    /// It does, unless it has left before the hub enters. Then it did not wait.
    Possible,
    /// Only if the hub enters during its call.
    Observed,
}

#[derive(Debug, Clone, Copy, Serialize, Deserialize)]
pub struct Reply {
    pub to: StepId,
    pub news: News,
}

#[derive(Debug, Clone, Copy, Serialize, Deserialize)]
pub enum News {
    /// For a taker.
    Hub {
        hub: StepId,
        until: u64,
        rest: f32,
        flags: Flags,
    },
    NoHub,
    LeaveAt(u64),
    /// For a hub.
    Counts {
        other_givers: u32,
        takers: u32,
    },
    Waiter {
        thread: u32,
        leave: u64,
    },
    /// For another giver.
    Gate(StepId),
    MeetsGroup {
        group: u32,
        first_leave: u64,
    },
}

pub struct Verdicts<'a> {
    layout: &'a Layout<'a>,
    aim: Aim<'a>,
    /// By crew.
    pub replies: Vec<Vec<Reply>>,
    pub unmatched: Unmatched,
    pub violations: u64,
    pub bounds: Bounds,
}

impl<'a> Verdicts<'a> {
    pub fn new(layout: &'a Layout<'a>, aim: Aim<'a>) -> Self {
        let (replies, (unmatched, bounds)) =
            (vec![Vec::new(); layout.crew_count()], Default::default());
        Self { layout, aim, replies, unmatched, violations: 0, bounds }
    }

    pub fn has_replies(&self) -> bool {
        self.replies.iter().any(|replies| !replies.is_empty())
    }

    pub fn is_measuring(&self) -> bool {
        matches!(self.aim, Aim::Measure(_))
    }

    #[inline(always)]
    pub fn reply(&mut self, to: StepId, news: News) {
        if self.aim == Aim::Match {
            self.send(to, news);
        }
    }

    /// Answers a taker, and returns whether it is part of the hub's gate.
    #[inline(always)]
    pub fn take(
        &mut self,
        taker: &End,
        hub: &End,
        need: Need,
        rest: u64,
        mut flags: Flags,
    ) -> bool {
        if !taker.exists() {
            return false;
        }
        if need == Need::Certain {
            self.order(hub, taker);
        }
        let tolerance = if need == Need::Certain { TOLERANCE } else { 0 };
        let is_in_time = hub.enter < taker.leave
            || hub.enter - taker.leave <= tolerance && taker.enter < taker.leave;
        let is_gated = is_in_time && (need != Need::Observed || hub.enter > taker.enter);
        if is_gated || matches!(need, Need::Certain | Need::Likely) {
            flags.set(Flags::GATED, is_gated);
            self.reply(
                taker.id,
                News::Hub { hub: hub.id, until: hub.enter, rest: rest as f32, flags },
            );
        } else {
            self.reply(taker.id, News::NoHub);
        }
        is_gated
    }

    /// A gate with one giver.
    #[inline(always)]
    pub fn link(&mut self, taker: &End, hub: &End, need: Need, flags: Flags) {
        if self.take(taker, hub, need, taker.leave.saturating_sub(hub.leave), flags) {
            self.reply(hub.id, News::Counts { other_givers: 0, takers: 1 });
        }
    }

    /// `taker` cannot have left before `giver` entered.
    #[inline(always)]
    pub fn order(&mut self, giver: &End, taker: &End) {
        let early = giver.enter.saturating_sub(taker.leave);
        match self.aim {
            Aim::Match => self.violations += u64::from(early > TOLERANCE),
            Aim::Repair if (1..=MAX_REPAIR).contains(&early) => {
                self.violations += 1;
                self.send(taker.id, News::LeaveAt(giver.enter + 1));
            }
            Aim::Repair => {}
            Aim::Measure(clocks) => {
                let clock = |end: &End| clocks[self.layout.process_of(end.id.thread) as usize];
                self.bounds.add([clock(giver), clock(taker)], giver.enter, taker.leave);
            }
        }
    }

    #[inline(always)]
    pub fn release(&mut self, taker: &End) {
        if taker.exists() {
            self.reply(taker.id, News::NoHub);
        }
    }

    /// The offer has no partner.
    pub fn abandon(&mut self, offer: &Offer) {
        self.release(&offer.taker);
        if offer.kind == WaitKind::LateSender && matches!(offer.role, Role::Send | Role::Post) {
            let label = offer.label;
            *self
                .unmatched
                .entry((label.from, label.to, label.group, offer.role == Role::Send))
                .or_default() += 1;
        }
    }

    #[inline(always)]
    fn send(&mut self, to: StepId, news: News) {
        self.replies[self.layout.crew_of(self.layout.process_of(to.thread))]
            .push(Reply { to, news });
    }
}
