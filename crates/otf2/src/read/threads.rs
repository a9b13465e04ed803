//! The records of OpenMP and of other threads as interactions.

use super::decoder::Decoder;
use crate::format::Record;
use crate::format::codes::Paradigm;
use crate::format::events::*;
use crate::format::fields::Cursor;
use crate::format::references::{CommRef, Kind};
use parlens_model::Interaction;

impl<const NOTES: bool> Decoder<'_, NOTES> {
    pub(super) fn threading(&mut self, id: u8, body: Cursor) -> Option<()> {
        let interaction = match id {
            OmpFork::ID | ThreadFork::ID => Interaction::Fork,
            OmpJoin::ID | ThreadJoin::ID => Interaction::Join,
            ThreadTeamBegin::ID => self.begin_team(ThreadTeamBegin::read(body)?.team),
            ThreadTeamEnd::ID if self.teams > 0 => {
                self.teams -= 1;
                Interaction::TeamEnd
            }
            OmpAcquireLock::ID | ThreadAcquireLock::ID => {
                lock(id, body).map(|(lock, order)| Interaction::Acquire { lock, order })?
            }
            OmpReleaseLock::ID | ThreadReleaseLock::ID => {
                lock(id, body).map(|(lock, order)| Interaction::Release { lock, order })?
            }
            ThreadCreate::ID..=ThreadEnd::ID => {
                let ThreadCreate { contingent, sequence: thread } = Record::read(body)?;
                match id {
                    _ if contingent == CommRef::NONE || thread == u64::MAX => return Some(()),
                    ThreadCreate::ID => Interaction::ThreadCreate { thread },
                    ThreadBegin::ID => Interaction::ThreadBegin { thread },
                    ThreadWait::ID => Interaction::ThreadWait { thread },
                    _ => Interaction::ThreadEnd { thread },
                }
            }
            _ => return Some(()),
        };
        self.interact(interaction);
        Some(())
    }

    fn begin_team(&mut self, team: CommRef) -> Interaction {
        self.teams += 1;
        let team = self.local.global(Kind::Comm, team.0);
        if let Some((member, size)) = self.archive.groups.team(team, self.location) {
            return Interaction::TeamBegin { team, member, size };
        }
        self.remark("Some teams of threads are not defined, so their waits are left out.".into());
        Interaction::TeamBegin { team: 1 << 32 | u64::from(self.location.0), member: 0, size: 1 }
    }
}

/// Acquisitions and releases have the same fields.
fn lock(id: u8, body: Cursor) -> Option<(u64, u32)> {
    let ThreadAcquireLock { model, lock, order } = if id < ThreadFork::ID {
        let OmpAcquireLock { lock, order } = Record::read(body)?;
        ThreadAcquireLock { model: Paradigm::OPENMP, lock, order }
    } else {
        Record::read(body)?
    };
    Some((u64::from(model.0) << 32 | u64::from(lock), order))
}
