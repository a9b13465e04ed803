//! Walks the stack by the unwind tables that compilers leave in every binary.
//!
//! It runs inside signal handlers, at any instruction, so it takes no lock, allocates nothing and
//! trusts no pointer. Unlike a general unwinder it also reports the words that its answer depended
//! on, which is what lets `sites` reuse the answer.

mod maps;
mod memory;
mod modules;
mod rule;

pub use modules::{module_count, note_unload, unloads};

use super::side_stack::SideStack;
use super::sites::CHECKS_PER_PATH;
use crate::arch::Registers;
use memory::Memory;
use modules::Scratch;
use parlens_channel::ring::{Frame, MAX_FRAMES};
use rule::{Base, Context, Place, Rule, Step};
use std::ops::Range;

const CACHED_RULES: usize = 1 << 12;

/// A word of the stack, and what it held.
#[derive(Clone, Copy)]
pub struct Check {
    address: u64,
    value: u64,
}

impl Check {
    /// # Safety
    /// The address must be readable.
    #[inline(always)]
    pub unsafe fn holds(&self) -> bool {
        // SAFETY: the caller's promise.
        unsafe { *(self.address as *const u64) == self.value }
    }
}

#[derive(PartialEq, Eq)]
pub enum Start {
    /// `ip` is a return address.
    Returning,
    /// `ip` is the instruction that was about to run.
    Interrupted,
}

pub struct Unwound<'a> {
    /// A free word, then the frames, innermost first. The last is `UNKNOWN` if the walk was cut short.
    pub record: &'a mut [u64],
    /// The words that were read, and whether the first frame pointer was used. `None` if some
    /// lie outside the thread's stack, where they may not be there next time.
    pub depends_on: Option<(&'a [Check], bool)>,
    pub starts_in_recorder: bool,
}

pub struct Unwinder {
    side_stack: SideStack,
    context: Context,
    scratch: Scratch,
    record: [u64; 1 + MAX_FRAMES],
    checks: [Check; CHECKS_PER_PATH],
    /// By instruction address; all zeros is an empty slot.
    rules: [(u64, Rule); CACHED_RULES],
}

/// The frame pointer is read only when a frame needs it: most code keeps other things in it.
#[derive(Clone, Copy)]
enum FramePointer {
    Initial(u64),
    SavedAt(u64),
    Known(u64),
}

struct Walk<'a> {
    sp: u64,
    bp: FramePointer,
    used_initial_bp: bool,
    /// The part of the thread's own stack that is in use.
    live: Range<u64>,
    left_own_stack: bool,
    memory: Memory,
    checks: &'a mut [Check],
    checked: usize,
}

impl Unwinder {
    /// # Safety
    /// `unwinder` must point to zeroed memory.
    pub unsafe fn initialise(unwinder: *mut Self) {
        // SAFETY: the other fields are valid as zeros.
        unsafe { (&raw mut (*unwinder).context).write(Context::new_in()) };
    }

    pub fn clear(&mut self) {
        self.rules.iter_mut().filter(|(address, _)| *address != 0).for_each(|slot| slot.0 = 0);
    }

    /// The mapping that holds the current stack; for the first thread, all that it may grow to.
    pub fn find_own_stack(&mut self) -> Range<u64> {
        const ROOM_WITHOUT_LIMIT: u64 = 64 << 30;
        let here = std::hint::black_box(0u8);
        let Some(mapping) = maps::find(&raw const here as u64, &mut self.scratch.maps) else {
            return 0..0;
        };
        if mapping.path != b"[stack]" {
            return mapping.range;
        }
        let limit = rustix::process::getrlimit(rustix::process::Resource::Stack).current;
        let room = limit.unwrap_or(u64::MAX).min(ROOM_WITHOUT_LIMIT);
        mapping.range.end.saturating_sub(room)..mapping.range.end
    }

    pub fn frame_at(&mut self, address: u64) -> Frame {
        let module = self
            .side_stack
            .run(|| modules::find(address, &mut Memory::default(), &mut self.scratch));
        module.flatten().map_or(Frame::UNKNOWN, |module| module.frame(address))
    }

    pub fn unwind(&mut self, from: Registers, start: Start, stack: &Range<u64>) -> Unwound<'_> {
        // Leaf functions keep data in the 128 bytes below the stack pointer.
        let live = if stack.contains(&from.sp) { from.sp - 128..stack.end } else { 0..0 };
        let mut walk = Walk {
            sp: from.sp,
            bp: FramePointer::Initial(from.bp),
            used_initial_bp: false,
            live,
            left_own_stack: false,
            memory: Memory::default(),
            checks: &mut self.checks,
            checked: 0,
        };
        let mut address = from.ip.wrapping_sub(u64::from(start == Start::Returning));
        let (mut len, mut starts_in_recorder, mut is_whole) = (1, false, false);
        for depth in 0..MAX_FRAMES - 1 {
            let slot = &mut self.rules[(address ^ address >> 12) as usize % CACHED_RULES];
            if slot.0 != address || address == 0 {
                self.side_stack.run(|| {
                    *slot = (
                        address,
                        Rule::find(address, &mut walk.memory, &mut self.scratch, &mut self.context),
                    )
                });
            }
            let rule = slot.1;
            starts_in_recorder |= depth == 0 && rule.is_recorder;
            if !rule.is_hidden {
                self.record[len] = rule.frame.0;
                len += 1;
            }
            let next = if rule.step == Step::Outermost { Some(0) } else { walk.step(&rule) };
            is_whole = next == Some(0);
            match next {
                None | Some(0) => break,
                Some(next) => address = next - u64::from(rule.step != Step::Signal),
            }
        }
        if !is_whole && (len == 1 || self.record[len - 1] != Frame::UNKNOWN.0) {
            self.record[len] = Frame::UNKNOWN.0;
            len += 1;
        }
        let Walk { mut checked, used_initial_bp, left_own_stack, .. } = walk;
        if is_whole {
            // The two outermost return addresses lie in the C library's start-up code, which stays put.
            checked = checked.saturating_sub(2);
        }
        Unwound {
            record: &mut self.record[..len],
            depends_on: (!left_own_stack).then_some((&self.checks[..checked], used_initial_bp)),
            starts_in_recorder,
        }
    }
}

impl Walk<'_> {
    /// Moves to the caller's frame, and returns the address at which it goes on.
    fn step(&mut self, rule: &Rule) -> Option<u64> {
        let mut frame = self.address_of(rule.frame_address, 0)?;
        if rule.frame_address_is_saved {
            frame = self.read(frame)?;
        }
        // A signal handler may have run on another stack; any other caller lies further up.
        if frame <= self.sp && rule.step != Step::Signal {
            return None;
        }
        let return_slot = self.address_of(rule.return_address, frame)?;
        if rule.saved_frame_pointer.base != Base::Nowhere {
            self.bp = FramePointer::SavedAt(self.address_of(rule.saved_frame_pointer, frame)?);
        }
        self.sp = frame;
        self.read(return_slot)
    }

    fn address_of(&mut self, place: Place, frame: u64) -> Option<u64> {
        let base = match (place.base, self.bp) {
            (Base::Nowhere, _) => return None,
            (Base::Frame, _) => frame,
            (Base::StackPointer, _) => self.sp,
            (Base::FramePointer, FramePointer::Known(value)) => value,
            (Base::FramePointer, FramePointer::Initial(value)) => {
                self.used_initial_bp = true;
                value
            }
            (Base::FramePointer, FramePointer::SavedAt(address)) => {
                let value = self.read(address)?;
                self.bp = FramePointer::Known(value);
                value
            }
        };
        base.checked_add_signed(place.offset.into())
    }

    fn read(&mut self, address: u64) -> Option<u64> {
        if !self.live.contains(&address) || !address.is_multiple_of(8) {
            self.left_own_stack = true;
            let mut word = [0; 8];
            return self.memory.read(address, &mut word).map(|()| u64::from_ne_bytes(word));
        }
        // SAFETY: an aligned word of the stack that is in use.
        let value = unsafe { *(address as *const u64) };
        *self.checks.get_mut(self.checked)? = Check { address, value };
        self.checked += 1;
        Some(value)
    }
}
