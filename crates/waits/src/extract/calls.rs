//! Decides what becomes of each MPI call: a step, a failed poll, or only time.

use super::Shared;
use super::cursor::{Cursor, Frame};
use super::sites::Purpose;
use crate::WaitKind;
use crate::blocked::{Awaited, Stuck};
use crate::groups::pack;
use crate::step::{Activity, Flags, Role, Step, StepId};
use crate::thread::key_of;
use parlens_model::{Communicator, Ending, Interaction};

impl Cursor<'_> {
    #[inline(always)]
    pub fn leave_mpi(&mut self, shared: &mut Shared, frame: &Frame, time: u64) {
        let (purpose, held) = (frame.facts.purpose, &self.held[frame.first_held..]);
        if matches!(purpose, Purpose::Init | Purpose::Finalize) {
            return self.meet_job(shared, frame, time, true);
        }
        let is_blind_probe = purpose == Purpose::Probe && !frame.facts.has_arguments;
        let is_trivial = |it: &Interaction| match it {
            Interaction::Access { .. } => !shared.links.epochs.are_open(),
            _ => matches!(it, Interaction::Pending(_)),
        };
        let may_wait =
            is_blind_probe || purpose == Purpose::Flush && shared.links.epochs.are_open();
        if held.iter().all(is_trivial) && !may_wait {
            if frame.facts.needs_records {
                self.add_bare_collective(shared, frame);
            }
            let (timeline, inside) = (&mut shared.links.timelines[self.thread], time - self.now);
            if purpose.is_poll() {
                timeline.polls(self.now, 1, inside, 0);
                timeline.add(Activity::within(frame.node), inside);
                (self.last_poll, self.now) = (Some(*frame), time);
            } else {
                self.spend(shared, Activity::within(frame.node), time);
            }
            return;
        }
        let spin =
            shared.links.timelines[self.thread].is_spinning().then(|| self.end_spin(shared, frame));
        let (spin, call) = (spin.flatten(), self.begin_call(shared, frame, spin.flatten(), time));
        shared.links.begin(self.thread, call);
        if is_blind_probe {
            shared.links.blind_probe(Flags::empty());
        }
        let mut flags = Flags::empty();
        flags.set(Flags::NEVER_WAITS, purpose.is_poll() && spin.is_none());
        shared.links.mpi(&self.held[frame.first_held..], frame.facts, true, flags);
    }

    /// A call that ends at `time`. Its own time is put after whatever was nested in it.
    #[inline(always)]
    pub fn begin_call(
        &mut self,
        shared: &mut Shared,
        frame: &Frame,
        since: Option<u64>,
        time: u64,
    ) -> Step {
        let (timeline, call) =
            (&mut shared.links.timelines[self.thread], Activity::within(frame.node));
        let lent = if frame.lent > 0 { timeline.take_back(call, frame.lent) } else { 0 };
        let enter = since.unwrap_or(self.now - lent);
        self.now = time;
        timeline.begin_call(call, enter, time)
    }

    /// Returns when the spin began, if this call is what it was waiting for.
    fn end_spin(&mut self, shared: &mut Shared, frame: &Frame) -> Option<u64> {
        let held = &self.held[frame.first_held..];
        let sends = held.iter().any(|it| matches!(it, Interaction::Send(..)));
        if frame.facts.purpose.is_poll() || frame.facts.purpose == Purpose::BlockingSend && !sends {
            return self.take_spin(shared);
        }
        let receives =
            held.iter().any(|it| matches!(it, Interaction::Post(..) | Interaction::Receive(..)));
        let probe = self
            .last_poll
            .filter(|poll| receives && poll.facts.purpose == Purpose::PollingProbe)?;
        let start = self.take_spin(shared)?;
        let timeline = &mut shared.links.timelines[self.thread];
        let call = timeline.begin_call(Activity::within(probe.node), start, self.now);
        shared.links.begin(self.thread, call);
        shared.links.blind_probe(Flags::LOOSE);
        shared.links.end(Flags::empty());
        None
    }

    /// `MPI_Init` and `MPI_Finalize` are collective over the job.
    fn meet_job(&mut self, shared: &mut Shared, frame: &Frame, time: u64, has_returned: bool) {
        let call = self.begin_call(shared, frame, None, time);
        shared.links.begin(self.thread, call);
        let is_init = frame.facts.purpose == Purpose::Init;
        if is_init {
            self.outline.init = self.outline.init.or(Some([call.enter, call.leave]));
        } else {
            self.outline.finalize = self.outline.finalize.or(Some(call.enter));
        }
        if let Some(job) = &shared.process.job {
            let group = Communicator {
                key: key_of(job.first_rank.0, u64::MAX - u64::from(is_init)),
                member: shared.process.rank.0.wrapping_sub(job.first_rank.0),
                size: job.size,
                ..Communicator::default()
            };
            let (kind, loose) = if is_init {
                (WaitKind::Init, Flags::empty())
            } else {
                (WaitKind::Finalize, Flags::LOOSE)
            };
            let giver =
                shared.links.arrive(&group, kind, Flags::SENDS | Flags::RECEIVES | loose, 0);
            if has_returned {
                shared.links.take(giver, kind);
            }
        }
        shared.links.end(Flags::empty());
    }

    /// Writes the thread's last steps. Returns the MPI call that it never left, if any.
    pub fn finish(&mut self, shared: &mut Shared, process_end: u64) -> Option<Stuck> {
        self.tallier.finish();
        let end = self.outline.end.max(self.now);
        if self.is_idle {
            self.idle_until_the_end(shared, process_end);
            return None;
        }
        let location =
            shared.input.layout.locations[shared.links.next_id_of(self.thread).thread as usize];
        let goes_on = self.is_cut || shared.input.trace.totals(location).is_some();
        let is_ended = shared.process.ending == Ending::Exited || goes_on;
        let Some((frame, inputs)) = self.unfinished.take().filter(|_| !is_ended) else {
            self.spend(shared, Activity::within(self.top().node), end);
            shared.links.timelines[self.thread].flush(end);
            return None;
        };
        self.held.drain(..frame.first_held.min(self.held.len()));
        if frame.facts.has_arguments {
            shared.translator.unfinished(frame.open.site, &inputs, &mut self.held);
        }
        let spin = self.take_spin(shared);
        let first = shared.links.next_id_of(self.thread);
        if matches!(frame.facts.purpose, Purpose::Init | Purpose::Finalize) {
            self.meet_job(shared, &frame, end, false);
        } else {
            let call = self.begin_call(shared, &frame, spin, end);
            shared.links.begin(self.thread, call);
            shared.links.mpi(&self.held, frame.facts, false, Flags::empty());
        }
        let awaited = self.awaited(shared, first);
        let (since, until) = (spin.unwrap_or(frame.entered), shared.input.selection.window.end.0);
        if frame.facts.purpose == Purpose::Abort || since >= until {
            return None;
        }
        self.add_never_returned(shared, &frame, since..end);
        let lasted = end.min(until).saturating_sub(since);
        Some(Stuck { thread: first.thread, call: Activity::within(frame.node), lasted, awaited })
    }

    /// What the last call, whose steps begin at `first`, needs of others.
    fn awaited(&self, shared: &mut Shared, first: StepId) -> Vec<Awaited> {
        let links = &mut shared.links;
        let (mut awaited, mut givers) =
            (Vec::new(), vec![(first, links.next_id().step - first.step)]);
        for interaction in &self.held {
            match interaction {
                Interaction::Pending(request) => givers.extend(links.requests.get(request)),
                Interaction::Receive(message, _) => {
                    let scope = links.scope(&message.communicator);
                    awaited.push(Awaited::Sender { scope, peer: pack(message.peer) });
                }
                &Interaction::WindowLock { ref window, target, is_exclusive } => {
                    let scope = links.scope(window);
                    awaited.push(Awaited::Lock { scope, peer: pack(target), is_exclusive });
                }
                _ => {}
            }
        }
        for (first, count) in givers {
            for step in first.step..first.step + count {
                let step = *links.step(StepId { step, ..first });
                let (scope, peer) = (step.address().scope, step.address().peer);
                awaited.extend(match (step.role(), step.kind()) {
                    (Role::Send, WaitKind::LateSender) => Some(Awaited::Receiver { scope, peer }),
                    (Role::Post | Role::Peek, _) | (Role::Unaddressed, WaitKind::LateSender) => {
                        Some(Awaited::Sender { scope, peer })
                    }
                    (Role::Arrival, _) => Some(Awaited::Members { scope }),
                    _ => None,
                });
            }
        }
        awaited
    }
}
