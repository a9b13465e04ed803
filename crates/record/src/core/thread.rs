//! One thread's state, and the events that adapters record on it.

use super::held::Claim;
use super::memo::Memo;
use super::open_calls::{Open, OpenCalls};
use super::process::{self, Process};
use super::sampler::Sampler;
use super::sites::Sites;
use super::unwind::{self, Start, Unwinder};
use super::writer::{Room, Writer};
use crate::adapters::ThreadState;
use crate::arch::Registers;
use parlens_channel::calls::Callee;
use parlens_channel::ring::{Frame, Ring, action, kind};
use std::ops::Range;
use std::sync::atomic::Ordering::Relaxed;

/// Large, and mostly never touched. It is made in place, in zeroed memory of its own.
#[repr(C)]
pub struct Thread {
    /// First, so that its signal stack runs into a guard page and not into the rest.
    pub sampler: Sampler,
    pub claim: Claim,
    pub writer: Writer,
    pub stack: Range<u64>,
    pub every_call: bool,
    /// The count of unloaded libraries when the caches were filled.
    unloads: u32,
    pub adapters: ThreadState,
    pub open: OpenCalls,
    pub memo: Memo,
    sites: Sites,
    pub unwinder: Unwinder,
}

const _: () = assert!(size_of::<Thread>() + size_of::<Ring>() < 8_000_000);

impl Thread {
    pub fn start(&mut self, process: &Process) {
        let period = self.sampler.start(process);
        self.writer.ring().sample_period.store(period, Relaxed);
        self.restart();
    }

    /// Tells the collector what is open, as it has not seen it being entered.
    pub fn restart(&mut self) {
        self.forget_sites();
        self.writer.ensure_room();
        self.writer.write_time(kind::RESTART, self.writer.ticks());
        for position in 0..self.open.all().len() {
            self.writer.ensure_room();
            let open = self.open.all()[position];
            let callee = open.callee();
            let address = match callee {
                Callee::Instrumented => open.what,
                Callee::Named(_) => 0,
                _ => open.return_address - 1,
            };
            let site = self.define_lone_frame(callee, address);
            self.writer.write(kind::REOPEN, site, &[]);
        }
        self.open.untracked = 0;
    }

    /// Comes before each event.
    #[inline(always)]
    pub fn prepare(&mut self) {
        if !self.writer.has_room() {
            self.make_room();
        }
    }

    #[cold]
    #[inline(never)]
    fn make_room(&mut self) {
        if let Room::AfterLoss = self.writer.make_room() {
            self.restart();
        }
    }

    pub fn note_time(&mut self) {
        self.prepare();
        self.writer.write_time(kind::TIME, self.writer.ticks());
        self.writer.settle_losses();
    }

    /// Another library may now lie where an unloaded one did.
    #[inline(always)]
    fn forget_unloaded(&mut self) {
        if self.unloads != unwind::unloads() {
            self.clear_caches();
        }
    }

    #[cold]
    fn clear_caches(&mut self) {
        self.unloads = unwind::unloads();
        self.forget_sites();
        self.unwinder.clear();
    }

    fn forget_sites(&mut self) {
        self.sites.clear();
        self.memo.clear();
    }

    fn new_site(&mut self) -> u32 {
        if self.sites.is_full() {
            self.forget_sites();
        }
        self.sites.new_site()
    }

    /// The number of the path by which `caller` has reached `what`, as in [`Open::what`].
    #[inline(always)]
    pub fn path_site(&mut self, what: u64, caller: Registers) -> u32 {
        self.forget_unloaded();
        let Registers { ip, sp, bp } = caller;
        self.sites.find_path(what, caller).unwrap_or_else(|| self.define_path(what, ip, sp, bp))
    }

    #[cold]
    #[inline(never)]
    fn define_path(&mut self, what: u64, ip: u64, sp: u64, bp: u64) -> u32 {
        let (start, mut caller) = (self.writer.ticks(), Registers { ip, sp, bp });
        let site = self.new_site();
        let callee = Callee::from_code(what);
        let entry = (callee == Callee::Instrumented).then(|| self.unwinder.frame_at(what));
        let unwound = self.unwinder.unwind(caller, Start::Returning, &self.stack);
        if let Some((checks, used_frame_pointer)) = unwound.depends_on {
            caller.bp = if used_frame_pointer { caller.bp } else { 0 };
            self.sites.add_path(site, what, caller, checks);
        }
        // The hook's own caller stands for the function, but may be code that it was inlined into.
        if let (Some(entry), [_, innermost, ..]) = (entry, &mut *unwound.record) {
            *innermost = entry.0;
        }
        unwound.record[0] = callee.code();
        self.writer.write(kind::SITE, site, unwound.record);
        self.writer.charge(start);
        site
    }

    /// The number of an instrumented function whose path is given by the functions around it.
    #[inline(always)]
    pub fn function_site(&mut self, address: u64) -> u32 {
        self.forget_unloaded();
        self.sites
            .find_function(address)
            .unwrap_or_else(|| self.define_lone_frame(Callee::Instrumented, address))
    }

    #[cold]
    #[inline(never)]
    fn define_lone_frame(&mut self, callee: Callee, address: u64) -> u32 {
        if !callee.is_call() && callee != Callee::Instrumented {
            return self.define_annotation(callee);
        }
        let (site, frame) = (self.new_site(), self.unwinder.frame_at(address));
        self.writer.write(kind::SITE, site, &[callee.code(), frame.0, Frame::UNKNOWN.0]);
        if callee == Callee::Instrumented {
            self.sites.add_function(site, address);
        }
        site
    }

    /// An annotation has no path: what happens inside it does.
    fn define_annotation(&mut self, callee: Callee) -> u32 {
        let site = self.new_site();
        self.writer.write(kind::SITE, site, &[callee.code()]);
        self.sites.add_function(site, callee.code());
        site
    }

    /// The site of something named, if the collector has been told of it.
    pub fn known_site(&mut self, callee: Callee, caller: Registers) -> Option<u32> {
        self.forget_unloaded();
        match callee.is_call() {
            true => self.sites.find_path(callee.code(), caller),
            false => self.sites.find_function(callee.code()),
        }
    }

    pub fn define_site(&mut self, callee: Callee, Registers { ip, sp, bp }: Registers) -> u32 {
        match callee.is_call() {
            true => self.define_path(callee.code(), ip, sp, bp),
            false => self.define_annotation(callee),
        }
    }

    /// Closes the innermost `count` entries, which the program has left without saying so.
    #[cold]
    pub fn abandon(&mut self, count: usize) {
        if count > 0 {
            self.abandon_untracked();
        }
        for _ in 0..count {
            self.write_leave(action::ABANDON);
            self.open.pop();
        }
    }

    #[cold]
    pub fn abandon_untracked(&mut self) {
        while self.open.untracked > 0 {
            self.open.untracked -= 1;
            self.write_leave(action::ABANDON);
        }
    }

    #[inline(always)]
    pub fn write_enter(&mut self, kind: u8, action: u32) {
        let delta = self.writer.stamp_entry();
        self.writer.record(kind, action, delta, &[]);
    }

    #[inline(always)]
    pub fn write_leave(&mut self, action: u32) {
        self.prepare();
        let delta = self.writer.stamp();
        self.writer.event(action, delta);
    }

    /// The call that the code running at `sp` is inside, if any.
    #[inline(always)]
    pub fn enclosing_call(&mut self, sp: u64) -> Option<Callee> {
        if self.open.is_empty() {
            return None;
        }
        match self.open.gone_at(sp, &self.stack) {
            0 => {}
            count => self.abandon(count),
        }
        self.open.innermost_call().map(Open::callee)
    }

    /// The first bytes of the name of the file that holds `address`, without its folder.
    pub fn module_name(&mut self, address: u64) -> [u8; 16] {
        let (module, mut name, mut len) = (self.unwinder.frame_at(address).module(), [0; 16], 0);
        let module = process::current().and_then(|process| process.page().modules.get(module));
        for byte in module.into_iter().flat_map(|module| module.path.bytes()) {
            match name.get_mut(len) {
                _ if byte == b'/' => (name, len) = ([0; 16], 0),
                Some(slot) => (*slot, len) = (byte, len + 1),
                None => {}
            }
        }
        name
    }

    pub fn is_inside_mpi(&mut self, sp: u64) -> bool {
        matches!(self.enclosing_call(sp), Some(Callee::Mpi(_)))
    }

    /// Opens a call, and returns its site, for the adapter to enter.
    #[inline(always)]
    pub fn open_call(&mut self, callee: Callee, caller: Registers) -> u32 {
        self.prepare();
        let site = self.path_site(callee.code(), caller);
        self.open.push_call(callee, caller);
        site
    }

    /// Closes the call made at `sp`, and returns the delta for its outputs. `None` if this thread
    /// did not see it open, as when a coroutine has moved.
    #[inline(always)]
    pub fn close_call(&mut self, callee: Callee, sp: u64) -> Option<u64> {
        self.close(|open| open.sp == sp && open.what == callee.code())
    }

    /// Closes the innermost entry that `is_it`, and whatever is still open inside it.
    #[inline(always)]
    pub fn close(&mut self, is_it: impl Fn(&Open) -> bool) -> Option<u64> {
        if !is_it(self.open.top()) {
            let above = self.open.all().iter().rev().position(is_it)?;
            self.abandon(above);
        }
        self.prepare();
        self.open.pop();
        Some(self.writer.stamp())
    }

    /// `weight` is the CPU time, in nanoseconds, that the sample stands for.
    pub fn sample(&mut self, interrupted: Registers, weight: u64) {
        // With no call open, nothing is checked: a function may have dropped its frame, and be
        // about to jump to its exit hook.
        if self.open.innermost_call().is_some() && self.enclosing_call(interrupted.sp).is_some() {
            return;
        }
        self.prepare();
        self.forget_unloaded();
        let now = self.writer.ticks();
        let unwound = self.unwinder.unwind(interrupted, Start::Interrupted, &self.stack);
        if !unwound.starts_in_recorder {
            self.writer.write_time(kind::TIME, now);
            unwound.record[0] = weight;
            self.writer.write(kind::SAMPLE, 0, unwound.record);
        }
    }
}
