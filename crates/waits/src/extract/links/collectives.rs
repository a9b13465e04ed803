//! The steps of MPI's collectives. One with neighbours is a message along each edge.

use super::Links;
use crate::WaitKind;
use crate::groups::pack;
use crate::step::{Flags, NONE, Role, StepId};
use parlens_model::{Collective, CollectiveKind, Interaction, Root};

impl Links<'_> {
    /// Returns the first of the givers that await completion, and their number.
    #[inline(always)]
    pub fn start_collective(
        &mut self,
        collective: Option<&Collective>,
        all: &[Interaction],
    ) -> (StepId, u32) {
        let (kind, none) = (WaitKind::AllToAll, Flags::empty());
        let Some(neighbourhood) = collective.filter(|it| it.kind == CollectiveKind::Neighbourhood)
        else {
            let giver = self.give(Role::Unaddressed, kind, none, [NONE, NONE, 0]);
            if let Some(collective) = collective {
                self.address_collective(giver, collective);
            }
            return (giver, 1);
        };
        let scope = self.scope(&neighbourhood.communicator);
        let mut add = |role, sources| {
            let first = self.next_id();
            for interaction in all {
                match *interaction {
                    Interaction::Neighbour { peer, is_source } if is_source == sources => {
                        self.give(role, kind, Flags::LOOSE, [scope, pack(peer), 0]);
                    }
                    _ => {}
                }
            }
            (first, self.next_id().step - first.step)
        };
        add(Role::Send, false);
        add(Role::Post, true)
    }

    #[inline(always)]
    fn address_collective(&mut self, giver: StepId, collective: &Collective) {
        use CollectiveKind::*;
        let within = &collective.communicator;
        let (kind, mut flags) = match collective.kind {
            _ if within.size <= 1 && within.remote_size == 0 => return,
            Neighbourhood => return,
            Barrier => (WaitKind::Barrier, Flags::SENDS | Flags::RECEIVES),
            Handle => (WaitKind::Handle, Flags::SENDS | Flags::RECEIVES | Flags::LOOSE),
            Fence => (WaitKind::Fence, Flags::SENDS | Flags::RECEIVES | Flags::LOOSE),
            Broadcast | Scatter => (WaitKind::LateBroadcast, Flags::empty()),
            Gather | Reduce => (WaitKind::EarlyReduce, Flags::empty()),
            Scan | Exscan => (WaitKind::EarlyScan, Flags::empty()),
            Allreduce | Allgather => (WaitKind::AllToAll, Flags::empty()),
            Alltoall | ReduceScatter => (WaitKind::AllToAll, Flags::LOOSE),
        };
        for (flag, holds) in [
            (Flags::SENDS, collective.sent > 0),
            (Flags::RECEIVES, collective.received > 0),
            (Flags::ROOT, collective.root == Root::This),
        ] {
            flags |= if holds { flag } else { Flags::empty() };
        }
        let scope = self.scope(within);
        self.scopes[scope as usize].collectives += 1;
        self.readdress(giver, Role::Arrival, kind, flags, [scope, 0, 0]);
    }

    #[inline(always)]
    pub fn complete_collective(&mut self, collective: &Collective, (first, count): (StepId, u32)) {
        for step in first.step..first.step + count {
            let giver = StepId { step, ..first };
            if self.step(giver).is(Role::Unaddressed) {
                self.address_collective(giver, collective);
            }
            let kind = self.step(giver).kind();
            self.take(giver, kind);
        }
    }
}
