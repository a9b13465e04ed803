//! A thread's steps, of which only a few pages are in memory. The rest lie in unlinked temporary files.

use crate::step::Step;
use bytemuck::Zeroable;
use std::fs::File;
use std::io;
use std::os::unix::fs::FileExt;
use std::sync::OnceLock;
use std::sync::atomic::{AtomicU64, Ordering};

/// How many steps all tapes together hold in memory, unless each is at its least.
const RESIDENT_STEPS: usize = 1 << 18;
const LEAST_PER_TAPE: usize = 256;
const MOST_PER_TAPE: usize = 16 * 1024;
const MAX_FILES: usize = 16;
const UNWRITTEN: u64 = u64::MAX;

pub struct Spill {
    /// Each with its length. File systems let only one thread at a time write to a file.
    files: Vec<(OnceLock<io::Result<File>>, AtomicU64)>,
    page_bits: u32,
    slots: usize,
    failure: OnceLock<String>,
}

impl Spill {
    pub fn new(threads: usize) -> Self {
        let per_tape = (RESIDENT_STEPS / threads.max(1)).clamp(LEAST_PER_TAPE, MOST_PER_TAPE);
        let bits = per_tape.ilog2();
        let page_bits = (bits / 2 + 3).min(bits - 1);
        let files = rayon::current_num_threads().min(MAX_FILES);
        Self {
            files: (0..files).map(|_| Default::default()).collect(),
            page_bits,
            slots: 1 << (bits - page_bits),
            failure: OnceLock::new(),
        }
    }

    pub fn resident_per_tape(&self) -> usize {
        self.slots << self.page_bits
    }

    /// After a failure tapes hold blank steps, and no result may be shown.
    pub fn failure(&self) -> Option<String> {
        self.failure.get().cloned()
    }

    pub fn tape(&self) -> Tape<'_> {
        let slot = Slot { page: u32::MAX, is_dirty: false, steps: Vec::new() };
        Tape {
            spill: self,
            file: rayon::current_thread_index().unwrap_or(0) % self.files.len(),
            page_bits: self.page_bits,
            len: 0,
            slots: vec![slot; self.slots],
            offsets: Vec::new(),
        }
    }

    fn access(&self, file: usize, action: impl FnOnce(&File) -> io::Result<()>) -> bool {
        let done = match self.files[file].0.get_or_init(tempfile::tempfile) {
            Ok(file) => action(file).map_err(|error| error.to_string()),
            Err(error) => Err(error.kind().to_string()),
        };
        done.map_err(|reason| self.failure.set(reason)).is_ok()
    }
}

#[derive(Clone)]
struct Slot {
    page: u32,
    is_dirty: bool,
    steps: Vec<Step>,
}

/// A clone reads on its own. Neither may be changed afterwards, and [`Tape::seal`] must come first.
#[derive(Clone)]
pub struct Tape<'a> {
    spill: &'a Spill,
    file: usize,
    page_bits: u32,
    len: u32,
    /// A page can only be in the slot that its low bits name.
    slots: Vec<Slot>,
    offsets: Vec<u64>,
}

impl Tape<'_> {
    #[inline(always)]
    pub fn len(&self) -> u32 {
        self.len
    }

    #[inline(always)]
    pub fn get(&mut self, position: u32) -> &Step {
        let (slot, within) = self.find(position);
        &slot.steps[within]
    }

    #[inline(always)]
    pub fn get_mut(&mut self, position: u32) -> &mut Step {
        let (slot, within) = self.find(position);
        slot.is_dirty = true;
        &mut slot.steps[within]
    }

    #[inline(always)]
    pub fn push(&mut self, step: Step) {
        let (slot, _) = self.find(self.len);
        slot.is_dirty = true;
        slot.steps.push(step);
        self.len += 1;
    }

    /// Writes what has changed, unless all of it stays in memory.
    pub fn seal(&mut self) {
        if self.len as usize > self.spill.resident_per_tape() {
            (0..self.slots.len()).for_each(|slot| self.write(slot));
        }
    }

    #[inline(always)]
    fn find(&mut self, position: u32) -> (&mut Slot, usize) {
        let page = position >> self.page_bits;
        let slot = page as usize & (self.slots.len() - 1);
        if self.slots[slot].page != page {
            self.load(slot, page);
        }
        (&mut self.slots[slot], (position - (page << self.page_bits)) as usize)
    }

    #[cold]
    #[inline(never)]
    fn load(&mut self, position: usize, page: u32) {
        self.write(position);
        let slot = &mut self.slots[position];
        let len = (self.len - (page << self.page_bits)).min(1 << self.page_bits);
        slot.page = page;
        slot.steps.resize(len as usize, Step::zeroed());
        if len > 0 {
            let offset = self.offsets[page as usize];
            let bytes = bytemuck::cast_slice_mut(&mut slot.steps);
            if !self.spill.access(self.file, |file| file.read_exact_at(bytes, offset)) {
                slot.steps.fill(Step::zeroed());
            }
        }
    }

    fn write(&mut self, position: usize) {
        let slot = &mut self.slots[position];
        if !std::mem::take(&mut slot.is_dirty) {
            return;
        }
        let page = slot.page as usize;
        self.offsets.resize(self.offsets.len().max(page + 1), UNWRITTEN);
        if self.offsets[page] == UNWRITTEN {
            let size = (size_of::<Step>() as u64) << self.page_bits;
            self.offsets[page] = self.spill.files[self.file].1.fetch_add(size, Ordering::Relaxed);
        }
        let (bytes, offset) = (bytemuck::cast_slice(&slot.steps), self.offsets[page]);
        self.spill.access(self.file, |file| file.write_all_at(bytes, offset));
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use proptest::prelude::*;

    proptest! {
        #![proptest_config(ProptestConfig { cases: 32, rng_seed: prop::test_runner::RngSeed::Fixed(1), ..Default::default() })]

        #[test]
        fn a_tape_is_a_vector(actions in prop::collection::vec((0..4u8, any::<u32>()), 1..4000)) {
            let spill = Spill::new(usize::MAX);
            let (mut tape, mut vector) = (spill.tape(), Vec::new());
            for (action, number) in actions {
                if action > 0 || vector.is_empty() {
                    tape.push(Step::zeroed());
                    vector.push(0);
                } else {
                    tape.get_mut(number % tape.len()).enter += u64::from(number);
                    vector[(number % tape.len()) as usize] += u64::from(number);
                }
            }
            tape.seal();
            for mut tape in [tape.clone(), tape] {
                let read: Vec<u64> = (0..tape.len()).map(|position| tape.get(position).enter).collect();
                prop_assert_eq!(&read, &vector);
            }
        }
    }
}
