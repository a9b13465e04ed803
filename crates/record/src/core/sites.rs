//! Gives each call path a small number, without unwinding it each time.
//!
//! An unwind is a pure function of the registers and of a few words on the stack. A path is
//! filed under its return address and stack pointer together with those words, and it applies
//! again whenever they all still hold. That costs one comparison for each frame, and is exact.

use super::slot;
use super::unwind::Check;
use crate::arch::Registers;
use parlens_channel::ring::{MAX_FRAMES, action};

const BUCKETS: usize = 1 << 12;
const MAX_PATHS: usize = 1 << 14;
const MAX_CHECKS: usize = 64 * 1024;
const FUNCTION_SLOTS: usize = 1 << 14;
/// A frame depends on at most its return address, a saved frame pointer and a saved stack pointer.
pub const CHECKS_PER_PATH: usize = 3 * MAX_FRAMES;

#[derive(Clone, Copy)]
struct Path {
    what: u64,
    ip: u64,
    sp: u64,
    /// The frame pointer if the unwind used it, else zero.
    bp: u64,
    first_check: u32,
    checks: u32,
    site: u32,
    next: u32,
}

/// All zeros is the empty state. When anything fills up, everything is forgotten and found again.
pub struct Sites {
    sites: u32,
    paths: u32,
    checks: u32,
    functions: u32,
    /// Positions in `path_list`, whose entry 0 is unused.
    buckets: [u32; BUCKETS],
    function_slots: [(u64, u32); FUNCTION_SLOTS],
    path_list: [Path; MAX_PATHS],
    check_list: [Check; MAX_CHECKS],
}

#[inline(always)]
fn bucket(caller: Registers) -> usize {
    slot::<BUCKETS>(caller.ip ^ caller.sp << 16)
}

impl Sites {
    #[inline(always)]
    pub fn find_path(&mut self, what: u64, caller: Registers) -> Option<u32> {
        let first = self.buckets[bucket(caller)];
        let path = &self.path_list[first as usize % MAX_PATHS];
        if self.applies(path, what, caller) {
            Some(path.site)
        } else {
            self.find_further(what, caller.ip, caller.sp, caller.bp)
        }
    }

    #[inline(always)]
    fn applies(&self, path: &Path, what: u64, caller: Registers) -> bool {
        let range = path.first_check as usize..(path.first_check + path.checks) as usize;
        (path.what, path.ip, path.sp) == (what, caller.ip, caller.sp)
            && (path.bp == 0 || path.bp == caller.bp)
            // SAFETY: `add_path` filed the range, and each word lies in this thread's stack above `sp`.
            && unsafe { self.check_list.get_unchecked(range).iter().all(|check| check.holds()) }
    }

    /// Searches the rest of the bucket, and moves what it finds to the front. The registers come one
    /// by one, since passing them together would put them in memory on the fast path too.
    #[inline(never)]
    fn find_further(&mut self, what: u64, ip: u64, sp: u64, bp: u64) -> Option<u32> {
        let caller = Registers { ip, sp, bp };
        let first = self.buckets[bucket(caller)];
        let mut previous = first as usize;
        loop {
            let position = self.path_list[previous].next;
            let path = self.path_list[position as usize];
            if position == 0 {
                return None;
            }
            if self.applies(&path, what, caller) {
                self.path_list[previous].next = path.next;
                self.path_list[position as usize].next = first;
                self.buckets[bucket(caller)] = position;
                return Some(path.site);
            }
            previous = position as usize;
        }
    }

    pub fn is_full(&self) -> bool {
        action::FIRST_SITE + self.sites == action::END
            || self.paths as usize + 1 == MAX_PATHS
            || self.checks as usize + CHECKS_PER_PATH > MAX_CHECKS
            || self.functions as usize > FUNCTION_SLOTS / 4 * 3
    }

    /// A number for a new site, after which one path or function can be added.
    pub fn new_site(&mut self) -> u32 {
        self.sites += 1;
        action::FIRST_SITE + self.sites - 1
    }

    /// `caller.bp` must be zero unless the unwind used it.
    pub fn add_path(&mut self, site: u32, what: u64, caller: Registers, checks: &[Check]) {
        let first_check = self.checks;
        self.check_list[first_check as usize..][..checks.len()].copy_from_slice(checks);
        self.checks += checks.len() as u32;
        self.paths += 1;
        let next = std::mem::replace(&mut self.buckets[bucket(caller)], self.paths);
        let (Registers { ip, sp, bp }, checks) = (caller, checks.len() as u32);
        self.path_list[self.paths as usize] =
            Path { what, ip, sp, bp, first_check, checks, site, next };
    }

    #[inline(always)]
    pub fn find_function(&self, address: u64) -> Option<u32> {
        let (found, site) = self.function_slots[self.function_slot(address)];
        (found == address).then_some(site)
    }

    pub fn add_function(&mut self, site: u32, address: u64) {
        self.function_slots[self.function_slot(address)] = (address, site);
        self.functions += 1;
    }

    #[inline(always)]
    fn function_slot(&self, address: u64) -> usize {
        let mut position = slot::<FUNCTION_SLOTS>(address);
        while self.function_slots[position].0 != address && self.function_slots[position].0 != 0 {
            position = (position + 1) % FUNCTION_SLOTS;
        }
        position
    }

    pub fn clear(&mut self) {
        // Most programs have no instrumented function, and need never touch those pages.
        if self.functions > 0 {
            self.function_slots.fill((0, 0));
        }
        self.buckets.fill(0);
        (self.sites, self.paths, self.checks, self.functions) = (0, 0, 0, 0);
    }
}
