//! Turns a crew's givers into offers, in the order in which each process made them.

use crate::WaitKind;
use crate::layout::Layout;
use crate::run::Run;
use crate::step::{Flags, Gate, NONE, Role, Step, StepId};
use crate::thread::{Scope, Thread};
use parlens_model::Communicator;
use serde::{Deserialize, Serialize};
use std::ops::Range;

/// A step and the times of its call.
#[derive(Debug, Clone, Copy, Serialize, Deserialize)]
pub struct End {
    pub id: StepId,
    pub enter: u64,
    pub leave: u64,
}

impl End {
    const NONE: Self = Self { id: StepId::NONE, enter: 0, leave: 0 };

    #[inline(always)]
    pub fn exists(&self) -> bool {
        self.id.thread != NONE
    }
}

/// Offers that belong together have equal labels.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
pub struct Label {
    /// The processes that send and receive. For a lock, `to` is the target.
    pub from: u32,
    pub to: u32,
    /// A position in the groups, or between threads half of an id.
    pub group: u32,
    /// For a collective, how many came before it.
    pub tag: u32,
}

impl std::hash::Hash for Label {
    #[inline(always)]
    fn hash<H: std::hash::Hasher>(&self, state: &mut H) {
        state.write_u64(u64::from(self.from) << 32 | u64::from(self.to));
        state.write_u64(u64::from(self.group) << 32 | u64::from(self.tag));
    }
}

#[derive(Debug, Clone, Copy, Serialize, Deserialize)]
pub struct Offer {
    pub label: Label,
    pub giver: End,
    pub taker: End,
    pub role: Role,
    pub kind: WaitKind,
    pub flags: Flags,
    /// In a collective: its rank, with its side as the top bit, and how long it ran tasks.
    pub member: u32,
    pub lead: f32,
}

impl Offer {
    /// Where it is matched, unless its partner was not recorded.
    #[inline(always)]
    pub fn crew(&self, layout: &Layout) -> Option<usize> {
        let Label { from, to, group, tag } = self.label;
        match self.role {
            Role::Unaddressed => None,
            _ if self.kind == WaitKind::WindowLock => Some(group as usize % layout.crew_count()),
            _ if self.kind.is_between_threads() => {
                Some(layout.crew_of(if to == NONE { 0 } else { to }))
            }
            Role::Arrival => Some((group as usize + tag as usize) % layout.crew_count()),
            _ => (from != NONE && to != NONE).then(|| layout.crew_of(to)),
        }
    }
}

struct Member {
    process: u32,
    origin: u64,
    /// By scope: its group, and how many collectives have been offered.
    scopes: Vec<(Communicator, u32, u32)>,
}

pub struct Scanner {
    members: Vec<Member>,
    first_thread: u32,
    /// By thread, the next step.
    pub next: Vec<u32>,
}

impl Scanner {
    /// Each process comes with its scopes, and the time that horizons count from.
    pub fn new<'a>(
        run: &Run,
        processes: impl Iterator<Item = (u32, &'a [Scope], u64)>,
        threads: Range<u32>,
    ) -> Self {
        let members = processes.map(|(process, scopes, origin)| {
            let scope = |scope: &Scope| {
                (scope.communicator, run.groups.position_of(&scope.communicator), 0)
            };
            Member { process, origin, scopes: scopes.iter().map(scope).collect() }
        });
        Self {
            members: members.collect(),
            first_thread: threads.start,
            next: vec![0; threads.len()],
        }
    }

    /// In the pass that `is_final`, each giver's address makes way for its gate, and times are cut.
    #[inline(always)]
    pub fn scan(
        &mut self,
        run: &Run,
        threads: &mut [Thread],
        horizon: u64,
        is_final: bool,
        mut offer: impl FnMut(Offer),
    ) {
        let (mut givers, window) = (Vec::new(), run.window.filter(|_| is_final));
        let cut = |step: &Step| {
            [step.enter, step.leave]
                .map(|time| window.map_or(time, |[start, end]| time.clamp(start, end)))
        };
        for member in &mut self.members {
            let (ids, horizon) =
                (run.layout.threads_of(member.process), horizon.saturating_add(member.origin));
            let mut make = |threads: &mut [Thread], id: StepId, step: &Step| {
                let taker = step.address().taker;
                let mut made = member.offer(run, id, step);
                if taker.thread != NONE {
                    let call =
                        threads[(taker.thread - self.first_thread) as usize].tape.get(taker.step);
                    let [enter, leave] = cut(call);
                    made.taker = End { id: taker, enter, leave };
                }
                [made.giver.enter, made.giver.leave] = cut(step);
                offer(made);
            };
            for thread in ids.clone() {
                let local = (thread - self.first_thread) as usize;
                let mut next = self.next[local];
                while next < threads[local].tape.len() {
                    let step = *threads[local].tape.get(next);
                    if step.enter > horizon {
                        break;
                    }
                    if window.is_some() {
                        let own = threads[local].tape.get_mut(next);
                        [own.enter, own.leave] = cut(&step);
                    }
                    if step.is_giver() {
                        if is_final {
                            let gate = Gate {
                                hub: StepId::default(),
                                waiters: 0,
                                partner: NONE,
                                rest: 0.0,
                            };
                            threads[local].tape.get_mut(next).set_gate(gate);
                        }
                        let id = StepId { thread, step: next };
                        if ids.len() == 1 {
                            make(threads, id, &step)
                        } else {
                            givers.push((id, step))
                        }
                    }
                    next += 1;
                }
                self.next[local] = next;
            }
            givers.sort_by_key(|(_, step)| step.enter);
            givers.drain(..).for_each(|(id, step)| make(threads, id, &step));
        }
    }
}

impl Member {
    #[inline(always)]
    fn offer(&mut self, run: &Run, id: StepId, step: &Step) -> Offer {
        let (address, role, kind, own) = (step.address(), step.role(), step.kind(), self.process);
        let mut offer = Offer {
            label: Label { from: address.peer, to: own, group: address.scope, tag: address.tag },
            giver: End { id, enter: step.enter, leave: step.leave },
            taker: End::NONE,
            role,
            kind,
            flags: step.flags,
            member: 0,
            lead: 0.0,
        };
        if role == Role::Unaddressed || role != Role::Arrival && kind.is_between_threads() {
            return offer;
        }
        let (within, group, offered) = &mut self.scopes[address.scope as usize];
        let label = &mut offer.label;
        label.group = *group;
        if role == Role::Arrival {
            (label.from, label.tag, *offered) = (0, *offered, *offered + 1);
            label.to = if kind.is_between_threads() { own } else { 0 };
            offer.member = within.member | u32::from(within.side) << 31;
            offer.flags.set(Flags::TWO_GROUPS, within.remote_size > 0);
            offer.lead = f32::from_bits(address.peer);
        } else {
            let peer = run.groups.resolve(run.layout, own, within, address.peer);
            (label.from, label.to) =
                if matches!(role, Role::Post | Role::Peek) { (peer, own) } else { (own, peer) };
        }
        offer
    }
}
