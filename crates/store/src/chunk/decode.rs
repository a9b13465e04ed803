//! Reads chunks.

use super::{Columns, token};
use crate::definition::Stamp;
use crate::record::{Header, unpacked_len};
use parlens_model::{
    Block, Bytes, Event, EventKind, Exit, Fold, Nanos, Open, Renumbering, SiteId, StackId,
};
use parlens_mpi::arguments::Value;
use parlens_mpi::{Function, Traffic};
use parlens_varint::{take, take_bytes};

/// What a node's numbers and times stand for. Times are given to it in nominal nanoseconds.
pub trait Meaning: Renumbering {
    /// The MPI function of a site, by the number that [`Renumbering::site`] has given it.
    fn function(&self, site: SiteId) -> Option<&Function>;
}

#[derive(Default)]
pub struct Decoder {
    zstd: zstd::bulk::Decompressor<'static>,
    columns: Columns,
}

impl Decoder {
    /// `None` if the body makes no sense.
    pub fn decompress(&mut self, header: &Header, mut body: &[u8]) -> Option<&Columns> {
        let columns = &mut self.columns;
        (columns.begin, columns.end, columns.depth) =
            (Stamp(header.begin), Stamp(header.end), take(&mut body)?);
        for column in
            [&mut columns.tokens, &mut columns.times, &mut columns.arguments, &mut columns.details]
        {
            let frame = take_bytes(&mut body)?;
            column.clear();
            column.reserve(unpacked_len(frame)?);
            self.zstd.decompress_to_buffer(frame, column).ok()?;
        }
        Some(columns)
    }
}

fn nominal(stamp: u64) -> Nanos {
    Nanos(stamp.wrapping_mul(Stamp::NANOSECONDS))
}

struct Arguments<'a> {
    all: &'a [u8],
    unread: &'a [u8],
}

impl Arguments<'_> {
    #[inline(always)]
    fn take(&mut self) -> Option<Bytes> {
        let len = take_bytes(&mut self.unread)?.len();
        Some(Bytes { start: (self.all.len() - self.unread.len() - len) as u32, len: len as u32 })
    }

    #[inline(always)]
    fn open(&mut self, token: u64, meaning: &impl Meaning) -> Option<Open> {
        let site = meaning.site(SiteId((token.checked_sub(token::ENTER)? / 2) as u32));
        Some(Open { site, inputs: if token & 1 == 1 { self.take()? } else { Bytes::default() } })
    }
}

impl Columns {
    /// `None` if the columns do not fit together.
    pub fn decode(&self, meaning: &impl Meaning, block: &mut Block) -> Option<()> {
        let (mut tokens, mut times, mut details) =
            (&self.tokens[..], &self.times[..], &self.details[..]);
        let mut arguments = Arguments { all: &self.arguments, unread: &self.arguments };
        let instant = |stamp| meaning.instant(nominal(stamp));
        block.span = instant(self.begin.0)..instant(self.end.0);
        block.arguments.clone_from(&self.arguments);
        block.open.clear();
        block.events.clear();
        block.folds.clear();
        for _ in 0..self.depth {
            block.open.push(arguments.open(take(&mut tokens)?, meaning)?);
        }

        let mut open = block.open.clone();
        let mut values: Vec<Value> = Vec::new();
        let mut stamp = self.begin.0;
        while let Some(token) = take(&mut tokens) {
            stamp = stamp.wrapping_add(take(&mut times)?);
            let time = instant(stamp);
            let mut leave =
                |exit| open.pop().map(|_| EventKind::Leave { outputs: Bytes::default(), exit });
            let kind = if token >= token::ENTER {
                let entered = arguments.open(token, meaning)?;
                open.push(entered);
                EventKind::Enter(entered)
            } else if token == token::LEAVE {
                leave(Exit::Returned)?
            } else {
                match token {
                    token::LEAVE_IDLE => leave(Exit::Idle)?,
                    token::ABANDON => leave(Exit::Abandoned)?,
                    token::LEAVE_WITH_OUTPUTS => {
                        let (call, outputs) = (open.pop()?, arguments.take()?);
                        if let Some(function) =
                            meaning.function(call.site).filter(|function| function.moves_data())
                        {
                            let (inputs, outputs) =
                                (call.inputs.of(&self.arguments), outputs.of(&self.arguments));
                            function.for_each_transfer(inputs, outputs, &mut values, |traffic| {
                                if traffic != Traffic::Nothing {
                                    block
                                        .events
                                        .push(Event { time, kind: EventKind::Transfer(traffic) });
                                }
                            });
                        }
                        EventKind::Leave { outputs, exit: Exit::Returned }
                    }
                    token::SAMPLE => EventKind::Sample {
                        stack: meaning.stack(StackId(take(&mut details)? as u32)),
                        weight: Nanos(take(&mut details)?.saturating_mul(1000)),
                    },
                    token::OFF_CPU => {
                        EventKind::OffCpu(meaning.duration(nominal(take(&mut details)?)))
                    }
                    token::FOLDED => {
                        let (first, len) =
                            (block.folds.len() as u32, take(&mut details)?.try_into().ok()?);
                        for _ in 0..len {
                            block.folds.push(fold(
                                stamp,
                                &mut details,
                                arguments.take()?,
                                meaning,
                            )?);
                        }
                        EventKind::Folded { first, len }
                    }
                    _ => return None,
                }
            };
            block.events.push(Event { time, kind });
        }
        Some(())
    }
}

fn fold(
    run_start: u64,
    details: &mut &[u8],
    inputs: Bytes,
    meaning: &impl Meaning,
) -> Option<Fold> {
    let (site, calls) = (meaning.site(SiteId(take(details)? as u32)), take(details)?);
    let entry = run_start.wrapping_add(take(details)?);
    Some(Fold {
        call: Open { site, inputs },
        calls,
        first_entry: meaning.instant(nominal(entry)),
        last_exit: meaning.instant(nominal(entry.wrapping_add(take(details)?))),
        inside: meaning.duration(nominal(take(details)?)),
    })
}
