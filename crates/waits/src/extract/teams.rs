//! Steps for what threads do with each other. A team is a group like a communicator: its fork is a
//! broadcast and its join a reduction. Handing over a lock, or starting a thread, is a message.

use super::Shared;
use super::cursor::{Cursor, Frame};
use super::sites::Purpose;
use crate::WaitKind;
use crate::step::{Activity, Flags, Role, StepId, Wait};
use crate::thread::key_of;
use parlens_model::{Communicator, Interaction, Nanos};

impl Cursor<'_> {
    pub fn interact(&mut self, shared: &mut Shared, interaction: Interaction, time: u64) {
        let none = Flags::empty();
        let address = |id: u64, tag| [id as u32, (id >> 32) as u32, tag];
        match interaction {
            Interaction::TeamBarrier if self.teams.last().is_some_and(|team| team.size > 1) => {
                self.held.push(interaction)
            }
            Interaction::Fork => {
                self.spend(shared, Activity::within(self.top().node), time);
                shared.forked_at.clear();
                shared.forked_at.extend(self.frames[1..].iter().map(|frame| frame.open));
            }
            Interaction::TeamBegin { team, member, size } => {
                let key = key_of(shared.process.rank.0, team);
                self.begin_team(
                    shared,
                    Communicator { key, member, size, ..Communicator::default() },
                    time,
                );
            }
            Interaction::TeamEnd => self.end_team(shared, time),
            Interaction::Join => {
                if let Some(team) = self.teams.pop_if(|team| team.member == 0) {
                    self.begin_stretch(shared, time);
                    self.meet(shared, &team, WaitKind::Join, Flags::ROOT | Flags::RECEIVES, 0);
                }
            }
            Interaction::Acquire { lock, order } => {
                self.begin_wait(shared, time);
                let from = address(lock, order.wrapping_sub(1));
                shared.links.give_and_take(Role::Post, WaitKind::Lock, none, from);
                shared.links.end(none);
            }
            Interaction::Release { lock, order } => {
                self.signal(shared, WaitKind::Lock, address(lock, order), time)
            }
            Interaction::ThreadCreate { thread } => {
                self.signal(shared, WaitKind::Idle, address(thread, 0), time)
            }
            Interaction::ThreadBegin { thread } => {
                self.begin_idle(shared, time);
                shared.links.give_and_take(Role::Post, WaitKind::Idle, none, address(thread, 0));
                shared.links.end(none);
            }
            Interaction::ThreadEnd { thread } => {
                self.signal(shared, WaitKind::Join, address(thread, 0), time)
            }
            Interaction::ThreadWait { thread } => {
                self.begin_wait(shared, time);
                shared.links.give_and_take(Role::Post, WaitKind::Join, none, address(thread, 0));
                shared.links.end(none);
            }
            _ => return,
        }
        self.outline.meets_threads = true;
    }

    pub fn leave_barrier(&mut self, shared: &mut Shared, frame: &Frame, time: u64) {
        let call = self.begin_call(shared, frame, None, time);
        shared.links.begin(self.thread, call);
        let team = self.teams.last().copied().unwrap_or_default();
        let in_tasks = call.enter.saturating_sub(frame.entered);
        self.meet(shared, &team, WaitKind::TeamBarrier, Flags::SENDS | Flags::RECEIVES, in_tasks);
    }

    pub fn idle_until_the_end(&mut self, shared: &mut Shared, end: u64) {
        let timeline = &mut shared.links.timelines[self.thread];
        timeline.discard();
        let mut step = timeline.begin_call(Activity::default(), timeline.end, end);
        step.reassign(Role::Taker, WaitKind::Idle, Flags::MATCHED);
        step.set_wait(Wait { hub: StepId::NONE, until: end, rest: 0.0 });
        timeline.tape.push(step);
    }

    fn begin_team(&mut self, shared: &mut Shared, team: Communicator, time: u64) {
        if team.member > 0 && self.frames.len() == 1 {
            if !self.is_idle && shared.links.timelines[self.thread].tape.len() > 0 {
                self.spend(shared, Activity::default(), time);
            }
            self.tallier.end_part(&mut self.block, self.next, Nanos(time), true);
            for position in 0..shared.forked_at.len() {
                let open = parlens_model::Open {
                    inputs: Default::default(),
                    ..shared.forked_at[position]
                };
                let frame = self.frame(shared, open, time);
                self.frames.push(frame);
            }
            self.adopted = self.frames.len() - 1;
            self.begin_part(self.next, Nanos(time));
        }
        if team.member == 0 {
            self.begin_stretch(shared, time);
            self.meet(shared, &team, WaitKind::Idle, Flags::ROOT | Flags::SENDS, 0);
        } else {
            self.begin_idle(shared, time);
            self.meet(shared, &team, WaitKind::Idle, Flags::RECEIVES, 0);
            (self.outline.is_worker, self.is_idle) = (true, false);
        }
        self.teams.push(team);
    }

    fn end_team(&mut self, shared: &mut Shared, time: u64) {
        self.spend(shared, Activity::within(self.top().node), time);
        let Some(team) = self.teams.pop_if(|team| team.member > 0) else { return };
        self.begin_stretch(shared, time);
        self.meet(shared, &team, WaitKind::Join, Flags::SENDS, 0);
        if self.teams.is_empty() && self.frames.len() == 1 + self.adopted {
            self.tallier.end_part(&mut self.block, self.next, Nanos(time), false);
            self.frames.truncate(1);
            (self.adopted, self.is_idle) = (0, true);
            self.begin_part(self.next, Nanos(time));
        }
    }

    /// Ends the call that has been begun, as this thread's part in a collective of the team.
    fn meet(
        &mut self,
        shared: &mut Shared,
        team: &Communicator,
        kind: WaitKind,
        flags: Flags,
        lead: u64,
    ) {
        if team.size > 1 {
            let giver = shared.links.arrive(team, kind, flags, lead);
            shared.links.take(giver, kind);
        }
        shared.links.end(Flags::empty());
    }

    /// Begins a call that covers the time since the last event that took any.
    fn begin_stretch(&mut self, shared: &mut Shared, time: u64) {
        let frame = *self.top();
        let call = self.begin_call(shared, &frame, None, time);
        shared.links.begin(self.thread, call);
    }

    /// Only time in a call can have been spent waiting.
    fn begin_wait(&mut self, shared: &mut Shared, time: u64) {
        if self.top().facts.purpose == Purpose::Code {
            self.spend(shared, Activity::within(self.top().node), time);
        }
        self.begin_stretch(shared, time);
    }

    /// Begins a call that covers all the time for which the thread has had nothing to do. Waking it
    /// takes time too, which belongs to the code that forked its team.
    fn begin_idle(&mut self, shared: &mut Shared, time: u64) {
        let timeline = &mut shared.links.timelines[self.thread];
        if timeline.tape.len() == 0 {
            timeline.end = timeline.end.min(shared.begin);
            self.outline.begin = timeline.end;
        } else if !self.is_idle {
            return self.begin_wait(shared, time);
        }
        timeline.discard();
        let call = timeline.begin_call(Activity::within(self.top().node), timeline.end, time);
        shared.links.begin(self.thread, call);
        self.now = time;
    }

    fn signal(&mut self, shared: &mut Shared, kind: WaitKind, to: [u32; 3], time: u64) {
        self.spend(shared, Activity::within(self.top().node), time);
        let frame = Frame { lent: 0, ..*self.top() };
        let call = self.begin_call(shared, &frame, None, time);
        shared.links.begin(self.thread, call);
        shared.links.give(Role::Send, kind, Flags::empty(), to);
        shared.links.end(Flags::empty());
    }
}
