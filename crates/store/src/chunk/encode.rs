//! Writes chunks.

use super::{Columns, token};
use crate::definition::Stamp;
use crate::record::{self, Header, kind};
use parlens_model::{Exit, SiteId, StackId};
use parlens_varint::{push, push_bytes};
use zstd::zstd_safe::{CParameter, ParamSwitch};

/// Small enough that a decoded chunk stays in a core's own cache.
const FULL_TOKEN_BYTES: usize = 32 * 1024;
const FULL_OTHER_BYTES: usize = 512 * 1024;

#[derive(Clone, Copy)]
struct OpenEntry {
    token: u32,
    /// Where its inputs are in the arguments column, if it has any.
    inputs_at: u32,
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
    open: Vec<OpenEntry>,
    /// The time from which the next delta counts. A run of folds ends later than this.
    last: Stamp,
}

impl Builder {
    /// Forgets what is open, and begins again at `time`.
    pub fn restart(&mut self, time: Stamp) {
        self.open.clear();
        self.columns.end = self.columns.end.max(time);
        self.next_chunk();
    }

    /// Adds to the opening stack, before any event.
    pub fn reopen(&mut self, site: SiteId) {
        self.open_site(site, &[]);
        self.columns.depth += 1;
    }

    pub fn columns(&self) -> &Columns {
        &self.columns
    }

    pub fn is_empty(&self) -> bool {
        self.columns.times.is_empty() && self.columns.begin == self.columns.end
    }

    #[inline(always)]
    pub fn is_full(&self) -> bool {
        let columns = &self.columns;
        // A deep opening stack must not crowd the events out.
        columns.tokens.len() > FULL_TOKEN_BYTES + 8 * columns.depth as usize
            || columns.arguments.len() + columns.details.len() > FULL_OTHER_BYTES
                && !columns.times.is_empty()
    }

    pub fn innermost(&self) -> Option<SiteId> {
        self.open.last().map(|open| SiteId((open.token - token::ENTER as u32) / 2))
    }

    /// Begins the next chunk where this one ends.
    pub fn next_chunk(&mut self) {
        let columns = &mut self.columns;
        let mut kept = 0;
        columns.tokens.clear();
        for open in &mut self.open {
            push(&mut columns.tokens, open.token.into());
            if open.token & 1 == 1 {
                let (start, mut rest) =
                    (open.inputs_at as usize, &columns.arguments[open.inputs_at as usize..]);
                parlens_varint::take_bytes(&mut rest);
                let inputs = start..columns.arguments.len() - rest.len();
                open.inputs_at = kept as u32;
                columns.arguments.copy_within(inputs.clone(), kept);
                kept += inputs.len();
            }
        }
        columns.arguments.truncate(kept);
        columns.times.clear();
        columns.details.clear();
        (columns.depth, columns.begin, self.last) =
            (self.open.len() as u64, columns.end, columns.end);
    }

    /// Lets the chunk run on to `time` with nothing happening.
    pub fn extend(&mut self, time: Stamp) {
        self.columns.end = self.columns.end.max(time);
    }

    #[inline(always)]
    fn at(&mut self, time: Stamp) {
        self.extend(time);
        let since = std::mem::replace(&mut self.last, self.columns.end);
        push(&mut self.columns.times, self.last.0 - since.0);
    }

    #[inline(always)]
    fn event(&mut self, time: Stamp, token: u64) {
        self.at(time);
        push(&mut self.columns.tokens, token);
    }

    #[inline(always)]
    fn open_site(&mut self, site: SiteId, inputs: &[u8]) {
        let token = token::ENTER as u32 + 2 * site.0 + u32::from(!inputs.is_empty());
        self.open.push(OpenEntry { token, inputs_at: self.columns.arguments.len() as u32 });
        push(&mut self.columns.tokens, token.into());
        if !inputs.is_empty() {
            push_bytes(&mut self.columns.arguments, inputs);
        }
    }

    #[inline(always)]
    pub fn enter(&mut self, time: Stamp, site: SiteId, inputs: &[u8]) {
        self.at(time);
        self.open_site(site, inputs);
    }

    #[inline(always)]
    pub fn leave(&mut self, time: Stamp, exit: Exit, outputs: &[u8]) {
        if self.open.pop().is_none() {
            return;
        }
        let token = match exit {
            Exit::Returned if outputs.is_empty() => token::LEAVE,
            Exit::Returned => {
                push_bytes(&mut self.columns.arguments, outputs);
                token::LEAVE_WITH_OUTPUTS
            }
            Exit::Idle => token::LEAVE_IDLE,
            Exit::Abandoned => token::ABANDON,
        };
        self.event(time, token);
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

    /// The first fold must be the first to begin.
    pub fn folded(&mut self, run: &[FoldEntry]) {
        let Some(first) = run.first() else { return };
        self.event(first.first_entry, token::FOLDED);
        push(&mut self.columns.details, run.len() as u64);
        for fold in run {
            let entry = fold.first_entry.max(self.last).0;
            let length = fold.last_exit.0.saturating_sub(entry);
            for field in [
                fold.site.0.into(),
                fold.calls,
                entry - self.last.0,
                length,
                fold.inside.0.min(length),
            ] {
                push(&mut self.columns.details, field);
            }
            push_bytes(&mut self.columns.arguments, &fold.inputs);
            self.extend(fold.last_exit);
        }
    }
}

#[derive(Default)]
pub struct Compressor {
    zstd: zstd::bulk::Compressor<'static>,
    frame: Vec<u8>,
    body: Vec<u8>,
}

impl Compressor {
    /// A whole record. `hurry` trades size for speed, for a thread that fills chunks one after another.
    pub fn compress(&mut self, thread: u32, columns: &Columns, hurry: bool) -> Vec<u8> {
        self.body.clear();
        push(&mut self.body, columns.depth);
        let level = if hurry { 1 } else { 6 };
        self.add(&columns.tokens, level);
        // Times are noise, so looking for repeats is wasted: skip that, and keep the entropy coding.
        self.add(&columns.times, -1000);
        self.add(&columns.arguments, level);
        self.add(&columns.details, level);
        let header = Header {
            thread,
            begin: columns.begin.0,
            end: columns.end.0,
            ..Header::of(kind::CHUNK)
        };
        record::frame(header, &self.body)
    }

    fn add(&mut self, column: &[u8], level: i32) {
        self.frame.clear();
        self.frame.reserve(zstd::zstd_safe::compress_bound(column.len()));
        self.zstd
            .set_parameter(CParameter::CompressionLevel(level))
            .and_then(|()| {
                self.zstd.set_parameter(CParameter::LiteralCompressionMode(ParamSwitch::Enable))
            })
            .and_then(|()| self.zstd.compress_to_buffer(column, &mut self.frame))
            .expect("compression into enough memory");
        push_bytes(&mut self.body, &self.frame);
    }
}
