//! The record that a thread's events are reduced to.
//!
//! A thread is a sequence of *calls*, each with the gap before it. Everything that one thread needs
//! of another is a *gate*: it opens when all its *givers* have entered their calls, and its *takers*
//! cannot leave theirs before. A message is two gates, since its send may wait for its receive too.
//! A call has one step for each giver and then one for each taker. The latest giver is the gate's
//! *hub*: it names the gate, and is the cause of any wait at it.

use crate::WaitKind;
use bytemuck::{Pod, Zeroable};
use serde::{Deserialize, Serialize};

/// Stands for no thread, step, process or peer.
pub const NONE: u32 = u32::MAX;

/// Where a thread's time goes: a node of its tally, or the gap that leads up to that node.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Hash, PartialOrd, Ord, Pod, Zeroable)]
#[repr(transparent)]
pub struct Activity(u32);

impl Activity {
    pub fn within(node: u32) -> Self {
        Self(node * 2)
    }

    pub fn before(node: u32) -> Self {
        Self(node * 2 + 1)
    }

    /// All those of a thread that has this many.
    pub fn all(count: usize) -> impl Iterator<Item = Self> {
        (0..count as u32).map(Self)
    }

    pub fn node(self) -> usize {
        self.index() / 2
    }

    pub fn index(self) -> usize {
        self.0 as usize
    }
}

#[derive(
    Debug,
    Clone,
    Copy,
    Default,
    PartialEq,
    Eq,
    Hash,
    PartialOrd,
    Ord,
    Pod,
    Zeroable,
    Serialize,
    Deserialize,
)]
#[repr(C)]
pub struct StepId {
    pub thread: u32,
    pub step: u32,
}

impl StepId {
    pub const NONE: Self = Self { thread: NONE, step: NONE };
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
pub enum Role {
    /// It only takes time.
    Work,
    Sample,
    Taker,
    /// This and the rest are givers. They differ in how they are matched.
    Send,
    Post,
    /// Looks at the message that the next post will get.
    Peek,
    Arrival,
    Unlock,
    /// One of the calls in which a window's lock may have been waited for.
    LockRequest,
    /// It was cancelled, or its address never became known.
    Unaddressed,
}

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Pod, Zeroable, Serialize, Deserialize)]
#[repr(transparent)]
pub struct Flags(u16);

bitflags::bitflags! {
    impl Flags: u16 {
        /// It belongs to the same call as the step before.
        const CONTINUES = 1;

        /// A taker that matching has yet to answer.
        const OPEN = 1 << 1;
        /// A taker whose giver is known.
        const MATCHED = 1 << 2;
        /// A giver or taker that is part of a gate.
        const GATED = 1 << 3;
        /// A taker in a call that does not block.
        const NEVER_WAITS = 1 << 4;
        /// The taker that its call waited for.
        const WAITED = 1 << 5;

        const HUB = 1 << 6;
        /// All the group was in this call at one time.
        const MEETS_GROUP = 1 << 7;
        /// A send that cannot complete before its receive is posted, or an exclusive lock.
        const STRICT = 1 << 8;
        /// A send that is probably too large to be buffered.
        const LARGE = 1 << 9;
        /// Its taker may well finish first.
        const LOOSE = 1 << 10;
        const SENDS = 1 << 11;
        const RECEIVES = 1 << 12;
        const ROOT = 1 << 13;
        /// A collective on an inter-communicator.
        const TWO_GROUPS = 1 << 14;
        /// A taker whose wait counts, and is charged to nobody.
        const BLAMELESS = 1 << 15;
    }
}

#[derive(Debug, Clone, Copy, Pod, Zeroable)]
#[repr(C)]
pub struct Step {
    pub enter: u64,
    pub leave: u64,
    /// What the thread did from the call before until `enter`, and from there until `leave`.
    pub before: Activity,
    pub call: Activity,
    /// An [`Address`], [`Gate`], [`Wait`] or [`Sample`].
    payload: [u32; 5],
    pub flags: Flags,
    role: u8,
    kind: u8,
}

const _: () = assert!(size_of::<Step>() == 48);

/// What a giver holds until it is matched.
#[derive(Debug, Clone, Copy, Pod, Zeroable)]
#[repr(C)]
pub struct Address {
    /// A position in the process's scopes. Between threads, it and `peer` are the two halves of an id.
    pub scope: u32,
    pub peer: u32,
    pub tag: u32,
    /// The step that completes the operation.
    pub taker: StepId,
}

/// What a giver holds afterwards.
#[derive(Debug, Clone, Copy, Pod, Zeroable)]
#[repr(C)]
pub struct Gate {
    /// The hub. The hub itself keeps here how many other givers and how many takers there are.
    pub hub: StepId,
    /// How many takers waited for it.
    pub waiters: u32,
    /// With [`Flags::MEETS_GROUP`] the group, and otherwise the lowest thread that waited.
    pub partner: u32,
    /// How long before the call's end the first of those partners left.
    pub rest: f32,
}

/// What a taker holds.
#[derive(Debug, Clone, Copy, Pod, Zeroable)]
#[repr(C, packed(4))]
pub struct Wait {
    pub hub: StepId,
    /// When the hub entered its call.
    pub until: u64,
    /// How long before the call's end the hub left. With [`Flags::MEETS_GROUP`], the completion
    /// time, or in a team's barrier how much of the wait was for tasks.
    pub rest: f32,
}

#[derive(Debug, Clone, Copy, Pod, Zeroable)]
#[repr(C, packed(4))]
pub struct Sample {
    pub stack: u32,
    pub weight: u64,
    pub unused: u64,
}

macro_rules! payloads {
    ($($name:ident $setter:ident $type:ty,)*) => {
        impl Step {$(
            #[inline(always)]
            pub fn $name(&self) -> $type {
                bytemuck::cast(self.payload)
            }

            #[inline(always)]
            pub fn $setter(&mut self, value: $type) {
                self.payload = bytemuck::cast(value);
            }
        )*}
    };
}

payloads! {
    address set_address Address,
    gate set_gate Gate,
    wait set_wait Wait,
    sample set_sample Sample,
}

impl Step {
    #[inline(always)]
    pub fn new(role: Role, kind: WaitKind, flags: Flags) -> Self {
        Self { role: role as u8, kind: kind as u8, flags, ..Self::zeroed() }
    }

    #[inline(always)]
    pub fn role(&self) -> Role {
        use Role::*;
        let all = [Work, Sample, Taker, Send, Post, Peek, Arrival, Unlock, LockRequest];
        all.get(usize::from(self.role)).copied().unwrap_or(Unaddressed)
    }

    #[inline(always)]
    pub fn is(&self, role: Role) -> bool {
        self.role == role as u8
    }

    #[inline(always)]
    pub fn is_giver(&self) -> bool {
        self.role > Role::Taker as u8
    }

    /// For a giver, the kind of wait that it may cause.
    #[inline(always)]
    pub fn kind(&self) -> WaitKind {
        WaitKind::ALL[usize::from(self.kind)]
    }

    pub fn reassign(&mut self, role: Role, kind: WaitKind, flags: Flags) {
        (self.role, self.kind) = (role as u8, kind as u8);
        self.flags |= flags;
    }

    #[inline(always)]
    pub fn has(&self, flags: Flags) -> bool {
        self.flags.contains(flags)
    }

    /// When a taker stopped waiting.
    #[inline(always)]
    pub fn wait_end(&self) -> u64 {
        { self.wait().until }.min(self.leave).max(self.enter)
    }
}
