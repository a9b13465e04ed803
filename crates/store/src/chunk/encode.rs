//! Writes chunks.

use super::{Action, Columns, token};
use crate::definition::Stamp;
use parlens_model::{SiteId, StackId};
use parlens_varint::{MAX_LEN, push, push_bytes, zigzag};

/// Larger chunks are quicker to write, and smaller ones to read, as they stay in the cache.
const FULL_EVENTS: usize = 96 * 1024;
const FULL_OTHER_BYTES: usize = 512 * 1024;

/// An entry of the current chunk's dictionary. The default is none.
#[derive(Clone, Copy, Default)]
pub struct Entry {
    token: u32,
    /// What it does to the depth of the stack.
    step: i32,
}

impl Entry {
    #[inline(always)]
    pub fn exists(self) -> bool {
        self.step != 0
    }
}

#[derive(Clone)]
pub struct FoldEntry {
    pub site: SiteId,
    pub inputs: Vec<u8>,
    pub calls: u64,
    pub first_entry: Stamp,
    pub last_exit: Stamp,
    pub inside: Stamp,
}

/// Times must not decrease; one that does is moved up to the one before it.
#[derive(Default)]
pub struct Builder {
    columns: Columns,
    events: usize,
    /// Where each entry starts in the dictionary.
    entries: Vec<u32>,
    /// The tokens of the entries that are open.
    open: Vec<u32>,
    /// The time from which the next delta counts. A run of folds ends later than this.
    last: Stamp,
}

impl Builder {
    /// Forgets what is open, and begins a chunk at `time`.
    pub fn restart(&mut self, time: Stamp) {
        self.open.clear();
        self.extend(time);
        self.next_chunk();
    }

    /// Adds to the opening stack, before any event.
    pub fn reopen(&mut self, site: SiteId, inputs: &[u8]) {
        let entry = self.define(Action::Enter(site), inputs);
        self.open.push(entry.token);
        self.columns.depth += 1;
    }

    pub fn columns(&self) -> &Columns {
        &self.columns
    }

    pub fn is_empty(&self) -> bool {
        self.events == 0 && self.columns.begin == self.columns.end
    }

    #[inline(always)]
    pub fn is_full(&self) -> bool {
        let other_bytes = self.columns.dictionary.len() + self.columns.details.len();
        // A deep opening stack must not crowd the events out.
        (self.events >= FULL_EVENTS || other_bytes > FULL_OTHER_BYTES)
            && self.events > self.columns.depth as usize
    }

    /// Outermost first.
    pub fn open_sites(&self) -> impl DoubleEndedIterator<Item = SiteId> {
        self.open.iter().filter_map(|&token| Some(self.look_up(token)?.0))
    }

    fn look_up(&self, token: u32) -> Option<(SiteId, &[u8])> {
        let start = self.entries[(token - token::FIRST_ENTRY) as usize] as usize;
        let (Action::Enter(site), inputs) = Action::take(&mut &self.columns.dictionary[start..])?
        else {
            return None;
        };
        Some((site, inputs))
    }

    /// Begins the next chunk where this one ends. No [`Entry`] is valid any more.
    pub fn next_chunk(&mut self) {
        let open = self.open.iter().filter_map(|&token| self.look_up(token));
        let open: Vec<(SiteId, Vec<u8>)> =
            open.map(|(site, inputs)| (site, inputs.to_vec())).collect();
        let Columns { begin, end, depth, dictionary, tokens, times, details } = &mut self.columns;
        [dictionary, tokens, times, details].into_iter().for_each(Vec::clear);
        (*begin, *depth, self.last, self.events) = (*end, 0, *end, 0);
        self.entries.clear();
        self.open.clear();
        open.iter().for_each(|(site, inputs)| self.reopen(*site, inputs));
    }

    /// Lets the chunk run on to `time` with nothing happening.
    pub fn extend(&mut self, time: Stamp) {
        self.columns.end = self.columns.end.max(time);
    }

    fn define(&mut self, action: Action, arguments: &[u8]) -> Entry {
        let token = token::FIRST_ENTRY + self.entries.len() as u32;
        self.entries.push(self.columns.dictionary.len() as u32);
        push(&mut self.columns.dictionary, action.code());
        push_bytes(&mut self.columns.dictionary, arguments);
        Entry { token, step: if matches!(action, Action::Enter(_)) { 1 } else { -1 } }
    }

    fn event(&mut self, time: Stamp, token: u32) {
        self.extend(time);
        let since = std::mem::replace(&mut self.last, self.columns.end);
        push(&mut self.columns.times, self.last.0 - since.0);
        push(&mut self.columns.tokens, token.into());
        self.events += 1;
    }

    /// Adds an event with a new entry, by which [`Self::repeat`] can add more like it.
    pub fn add(&mut self, time: Stamp, action: Action, arguments: &[u8]) -> Entry {
        if matches!(action, Action::Leave(_)) && self.open.pop().is_none() {
            return Entry::default();
        }
        let entry = self.define(action, arguments);
        self.open.extend(Some(entry.token).filter(|_| entry.step > 0));
        self.event(time, token::NEXT_ENTRY);
        entry
    }

    /// Adds events for as long as `next` gives them and there is room. It is the collector's inner loop.
    #[inline(always)]
    pub fn repeat(&mut self, mut next: impl FnMut() -> Option<(Stamp, Entry)>) {
        const BATCH: usize = 2048;
        let Columns { tokens, times, end, .. } = &mut self.columns;
        tokens.reserve(BATCH * MAX_LEN);
        times.reserve(BATCH * MAX_LEN);
        self.open.reserve(BATCH + 1);
        let (mut last, mut latest, mut depth, mut added) = (self.last.0, end.0, self.open.len(), 0);
        // SAFETY: there is room for a batch in all three, and lengths cover only what has been written.
        unsafe {
            let (mut token_at, mut time_at) =
                (tokens.as_mut_ptr().add(tokens.len()), times.as_mut_ptr().add(times.len()));
            let open = self.open.as_mut_ptr();
            while added < BATCH
                && let Some((time, entry)) = next()
            {
                let Ok(new_depth) = usize::try_from(depth as isize + entry.step as isize) else {
                    continue;
                };
                // Past the top for a leave, where it does no harm and saves a branch.
                *open.add(depth) = entry.token;
                latest = latest.max(time.0);
                time_at = parlens_varint::write(time_at, latest - last);
                token_at = parlens_varint::write(token_at, entry.token.into());
                (last, depth, added) = (latest, new_depth, added + 1);
            }
            tokens.set_len(token_at.offset_from_unsigned(tokens.as_ptr()));
            times.set_len(time_at.offset_from_unsigned(times.as_ptr()));
            self.open.set_len(depth);
        }
        (self.last.0, end.0, self.events) = (last, latest, self.events + added);
    }

    pub fn sample(&mut self, time: Stamp, stack: StackId, weight_ns: u64) {
        self.event(time, token::SAMPLE);
        push(&mut self.columns.details, stack.0.into());
        push(&mut self.columns.details, weight_ns / 1000);
    }

    pub fn off_cpu(&mut self, time: Stamp, length: Stamp) {
        self.event(time, token::OFF_CPU);
        push(&mut self.columns.details, length.0);
    }

    /// Follows the entry of a GPU's work.
    pub fn launched(&mut self, thread: u32, at: Stamp) {
        self.event(self.last, token::LAUNCHED);
        push(&mut self.columns.details, thread.into());
        push(&mut self.columns.details, zigzag(self.last.0.wrapping_sub(at.0) as i64));
    }

    /// The first fold must be the first to begin.
    pub fn folded(&mut self, run: &[FoldEntry]) {
        let Some(first) = run.first() else { return };
        self.event(first.first_entry, token::FOLDED);
        push(&mut self.columns.details, run.len() as u64);
        for fold in run {
            self.define(Action::Enter(fold.site), &fold.inputs);
            let entry = fold.first_entry.max(self.last).0;
            let length = fold.last_exit.0.saturating_sub(entry);
            for field in [fold.calls, entry - self.last.0, length, fold.inside.0.min(length)] {
                push(&mut self.columns.details, field);
            }
            self.extend(fold.last_exit);
        }
    }
}
