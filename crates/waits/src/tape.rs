//! A thread's steps, of which only a few pages are in memory. The rest lie in unlinked temporary files.

use crate::clocks::Line;
use crate::step::{Flags, Step, Wait};
use bytemuck::Zeroable;
use std::fs::File;
use std::io;
use std::ops::Range;
use std::os::unix::fs::FileExt;
use std::sync::OnceLock;
use std::sync::atomic::{AtomicU64, Ordering};

/// How many steps all tapes together hold in memory, unless each is at its least.
const RESIDENT_STEPS: usize = 1 << 18;
const LEAST_PER_TAPE: usize = 256;
const MOST_PER_TAPE: usize = 16 * 1024;
const MAX_FILES: usize = 16;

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

    pub fn steps_per_milestone(&self) -> usize {
        1 << (self.page_bits - 1)
    }

    pub fn tape(&self) -> Tape<'_> {
        Tape {
            current: Slot::default(),
            len: 0,
            page_bits: self.page_bits,
            slots: vec![Slot::VACANT; self.slots],
            pages: Vec::new(),
            spill: self,
            lead: Line::default(),
            file: rayon::current_thread_index().unwrap_or(0) % self.files.len(),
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

#[derive(Clone, Default)]
struct Slot {
    /// The position of its first step.
    first: u32,
    is_dirty: bool,
    steps: Vec<Step>,
}

impl Slot {
    const VACANT: Self = Self { first: u32::MAX, is_dirty: false, steps: Vec::new() };

    fn retime(&mut self, lead: Line) {
        self.is_dirty = true;
        for step in &mut self.steps {
            (step.enter, step.leave) = (lead.correct(step.enter), lead.correct(step.leave));
            if step.has(Flags::MATCHED) {
                step.set_wait(Wait { until: step.leave, ..step.wait() });
            }
        }
    }

    fn milestones(&self) -> Option<[u64; 2]> {
        Some([self.steps.get(self.steps.len() / 2)?.enter, self.steps.last()?.enter])
    }
}

#[derive(Clone, Copy, Default)]
struct Page {
    /// Once it has been written.
    offset: Option<u64>,
    milestones: [u64; 2],
    /// Its times have yet to be corrected by the tape's `lead`.
    is_stale: bool,
}

/// A clone reads on its own. Neither may be changed afterwards, and [`Tape::seal`] must come first.
#[derive(Clone)]
pub struct Tape<'a> {
    /// The page that was used last. Its slot is empty meanwhile.
    current: Slot,
    len: u32,
    page_bits: u32,
    /// A page can only be in the slot that its low bits name.
    slots: Vec<Slot>,
    pages: Vec<Page>,
    spill: &'a Spill,
    file: usize,
    lead: Line,
}

impl Tape<'_> {
    #[inline(always)]
    pub fn len(&self) -> u32 {
        self.len
    }

    #[inline(always)]
    pub fn get(&mut self, position: u32) -> &Step {
        let within = self.find(position);
        &self.current.steps[within]
    }

    #[inline(always)]
    pub fn get_mut(&mut self, position: u32) -> &mut Step {
        let within = self.find(position);
        self.current.is_dirty = true;
        &mut self.current.steps[within]
    }

    #[inline(always)]
    pub fn push(&mut self, step: Step) {
        if (self.len ^ self.current.first) >> self.page_bits != 0 {
            self.turn_to(self.len);
        }
        self.current.is_dirty = true;
        self.current.steps.push(step);
        self.len += 1;
    }

    /// Brings some steps into the cache, if their page is at hand.
    #[inline(always)]
    pub fn touch(&self, positions: Range<u32>) {
        let steps = positions
            .filter_map(|at| self.current.steps.get(at.wrapping_sub(self.current.first) as usize));
        std::hint::black_box(steps.fold(0, |sum, step| sum ^ step.enter));
    }

    /// The times of evenly spaced steps, to plan passes by.
    pub fn milestones(&self) -> impl Iterator<Item = u64> {
        let page = |page: u32| {
            let slots = [&self.current, &self.slots[self.slot_of(page << self.page_bits)]];
            let resident = slots.into_iter().find(|slot| slot.first == page << self.page_bits);
            resident
                .and_then(Slot::milestones)
                .or(self.pages.get(page as usize).map(|it| it.milestones))
        };
        (0..self.len >> self.page_bits).filter_map(page).flatten()
    }

    /// Corrects all times, once. A page on disk waits until it is next read, which saves a pass; so
    /// every step must be read again before [`Self::seal`].
    pub fn retime(&mut self, lead: Line) {
        self.lead = lead;
        for page in &mut self.pages {
            (page.is_stale, page.milestones) =
                (true, page.milestones.map(|time| lead.correct(time)));
        }
        for slot in
            self.slots.iter_mut().chain([&mut self.current]).filter(|slot| !slot.steps.is_empty())
        {
            slot.retime(lead);
            let page = self.pages.get_mut((slot.first >> self.page_bits) as usize);
            page.into_iter().for_each(|page| page.is_stale = false);
        }
    }

    /// Writes what has changed, and keeps only the first page, unless all of it fits in memory.
    pub fn seal(&mut self) {
        if self.len as usize > self.spill.resident_per_tape() {
            self.turn_to(0);
            for position in 1..self.slots.len() {
                let mut slot = std::mem::replace(&mut self.slots[position], Slot::VACANT);
                self.write(&mut slot);
            }
            let mut current = std::mem::take(&mut self.current);
            self.write(&mut current);
            self.current = current;
        }
    }

    #[inline(always)]
    fn find(&mut self, position: u32) -> usize {
        if position.wrapping_sub(self.current.first) as usize >= self.current.steps.len() {
            self.turn_to(position);
        }
        (position - self.current.first) as usize
    }

    fn slot_of(&self, position: u32) -> usize {
        (position >> self.page_bits) as usize & (self.slots.len() - 1)
    }

    #[inline(never)]
    fn turn_to(&mut self, position: u32) {
        let (home, wanted) = (self.slot_of(self.current.first), self.slot_of(position));
        self.slots[home] = std::mem::take(&mut self.current);
        let mut slot = std::mem::replace(&mut self.slots[wanted], Slot::VACANT);
        let first = position >> self.page_bits << self.page_bits;
        if slot.first != first {
            self.write(&mut slot);
            slot.first = first;
            slot.steps.resize((self.len - first).min(1 << self.page_bits) as usize, Step::zeroed());
            if let Some(page) = self.pages.get_mut((first >> self.page_bits) as usize)
                && let Some(offset) = page.offset
            {
                let bytes = bytemuck::cast_slice_mut(&mut slot.steps);
                if !self.spill.access(self.file, |file| file.read_exact_at(bytes, offset)) {
                    slot.steps.fill(Step::zeroed());
                }
                if std::mem::take(&mut page.is_stale) {
                    slot.retime(self.lead);
                }
            }
        }
        self.current = slot;
    }

    fn write(&mut self, slot: &mut Slot) {
        if !std::mem::take(&mut slot.is_dirty) {
            return;
        }
        let position = (slot.first >> self.page_bits) as usize;
        self.pages.resize(self.pages.len().max(position + 1), Page::default());
        let (page, size) =
            (&mut self.pages[position], (size_of::<Step>() as u64) << self.page_bits);
        page.milestones = slot.milestones().unwrap_or_default();
        let offset = *page.offset.get_or_insert_with(|| {
            self.spill.files[self.file].1.fetch_add(size, Ordering::Relaxed)
        });
        self.spill
            .access(self.file, |file| file.write_all_at(bytemuck::cast_slice(&slot.steps), offset));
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
            tape.retime(Line { offset: -7.0, slope: 0.0 });
            for (position, time) in (0..).zip(&mut vector) {
                *time += 7;
                prop_assert_eq!(tape.get(position).enter, *time);
            }
            tape.seal();
            for mut tape in [tape.clone(), tape] {
                let read: Vec<u64> = (0..tape.len()).map(|position| tape.get(position).enter).collect();
                prop_assert_eq!(&read, &vector);
            }
        }
    }
}
