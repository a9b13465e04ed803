//! The steps of sends, receives and probes.

use super::Links;
use crate::WaitKind;
use crate::extract::{Purpose, SiteFacts};
use crate::groups::pack;
use crate::step::{Flags, NONE, Role, StepId};
use parlens_model::{Message, Request};

pub const SMALL_MESSAGE: u64 = 1024;
/// No MPI in wide use buffers a message of this size.
const LARGE_MESSAGE: u64 = 64 * 1024;

impl Links<'_> {
    /// The message is that of the thread's next receive.
    pub fn blind_probe(&mut self, flags: Flags) {
        let giver = self.give(Role::Unaddressed, WaitKind::LateSender, flags, [0, NONE, 0]);
        self.take(giver, WaitKind::LateSender);
        self.blind_probes[self.thread] = Some(giver);
    }

    #[inline(always)]
    pub fn address(&mut self, message: &Message) -> [u32; 3] {
        [self.scope(&message.communicator), pack(message.peer), message.tag]
    }

    #[inline(always)]
    fn count_end(&mut self, thread: usize, node: usize, is_small: bool) {
        let ends = &mut self.message_ends[thread];
        if ends.len() <= node {
            ends.resize(node + 1, [0; 2]);
        }
        ends[node][usize::from(!is_small)] += 1;
    }

    #[inline(always)]
    pub fn send(&mut self, message: &Message, request: Option<Request>, site: SiteFacts) {
        let mut flags = Flags::empty();
        flags.set(Flags::STRICT, site.is_synchronous);
        flags.set(Flags::LARGE, message.bytes >= LARGE_MESSAGE);
        let to = self.address(message);
        let giver = self.give(Role::Send, WaitKind::LateSender, flags, to);
        self.count_end(self.thread, self.call.call.node(), message.bytes <= SMALL_MESSAGE);
        match request {
            Some(request) => drop(self.requests.insert(request, (giver, 1))),
            None => self.complete_send(giver, site),
        }
    }

    #[inline(always)]
    pub fn complete_send(&mut self, giver: StepId, site: SiteFacts) {
        let mut flags = Flags::OPEN;
        flags.set(
            Flags::NEVER_WAITS,
            !matches!(site.purpose, Purpose::BlockingSend | Purpose::Test),
        );
        self.takers.push((Some(giver), WaitKind::LateReceiver, flags));
    }

    #[inline(always)]
    pub fn receive(&mut self, message: &Message, request: Option<Request>) {
        let (kind, from) = (WaitKind::LateSender, self.address(message));
        let is_small = message.bytes <= SMALL_MESSAGE;
        let giver = match request.and_then(|request| self.requests.remove(&request)) {
            Some((giver, _)) => {
                let node = self.readdress(giver, Role::Post, kind, Flags::empty(), from);
                self.count_end((giver.thread - self.first_thread) as usize, node, is_small);
                giver
            }
            None => self.give(Role::Post, kind, Flags::empty(), from),
        };
        let is_next = |probe: &mut StepId| probe.thread == giver.thread && probe.step < giver.step;
        if let Some(probe) = self.blind_probes[self.thread].take_if(is_next) {
            self.readdress(probe, Role::Peek, kind, Flags::empty(), from);
        }
        self.count_end(self.thread, self.call.call.node(), is_small);
        self.take(giver, kind);
    }
}
