//! Reads chunks.

use super::{Action, Columns, token};
use crate::definition::Stamp;
use parlens_model::gpu::Field;
use parlens_model::{
    Block, Bytes, Event, EventKind, Fold, LocationId, Nanos, Open, Renumbering, SiteId, StackId,
};
use parlens_mpi::arguments::Value;
use parlens_mpi::{Function, Role, Traffic};
use parlens_varint::{take, unzigzag};

/// What a node's numbers and times stand for. Times are given to it in nominal nanoseconds.
pub trait Meaning: Renumbering {
    /// The MPI function of a site, by the number that [`Renumbering::site`] has given it.
    fn function(&self, site: SiteId) -> Option<&Function>;

    /// Whether that site's outputs are [`Field`]s.
    fn has_fields(&self, site: SiteId) -> bool;

    fn location(&self, _thread: u32) -> Option<LocationId> {
        None
    }
}

/// What a call moves if it succeeds, worked out once for each entry of the dictionary.
#[derive(Clone, Copy)]
enum Moves {
    Nothing,
    This(Traffic),
    WhatItStarts,
    /// A read may end with its file.
    WhatItsStatusSays,
    WhatItsFieldsSay,
}

fn nominal(stamp: u64) -> Nanos {
    Nanos(stamp.wrapping_mul(Stamp::NANOSECONDS))
}

impl Columns {
    /// `None` if the columns do not fit together.
    pub fn decode(&self, meaning: &impl Meaning, block: &mut Block) -> Option<()> {
        let (entries, moves) = self.entries(meaning)?;
        block.span = meaning.instant(nominal(self.begin.0))..meaning.instant(nominal(self.end.0));
        block.arguments.clone_from(&self.dictionary);
        block.open = entries
            .get(..self.depth.try_into().ok()?)?
            .iter()
            .map(entered)
            .collect::<Option<_>>()?;
        block.folds.clear();
        block.events.clear();
        block.transfers.clear();
        let events = &mut block.events;
        let moves_data = moves.iter().any(|moves| !matches!(moves, Moves::Nothing));
        let mut open: Vec<usize> = (0..block.open.len()).collect();

        let (mut tokens, mut times, mut details) =
            (&self.tokens[..], &self.times[..], &self.details[..]);
        let (mut stamp, mut unused) = (self.begin.0, block.open.len()..entries.len());
        loop {
            if !moves_data {
                stamp = add_short_events(&mut tokens, &mut times, &entries, stamp, meaning, events);
            }
            let Some(token) = take(&mut tokens) else { break };
            stamp = stamp.wrapping_add(take(&mut times)?);
            let time = meaning.instant(nominal(stamp));
            let position = match (token as u32).checked_sub(token::FIRST_ENTRY) {
                Some(position) => position as usize,
                None if token as u32 == token::NEXT_ENTRY => unused.next()?,
                None => {
                    let calls = unused.by_ref().map(|position| entered(&entries[position]));
                    let kind = other_event(
                        token as u32,
                        stamp,
                        &mut details,
                        calls,
                        meaning,
                        &mut block.folds,
                    )?;
                    events.extend(kind.map(|kind| Event { time, kind }));
                    continue;
                }
            };
            let kind = *entries.get(position)?;
            match kind {
                _ if !moves_data => {}
                EventKind::Leave { outputs, .. } => {
                    let mut transfer = |traffic| {
                        events.push(Event {
                            time,
                            kind: EventKind::Transfer(block.transfers.len() as u32),
                        });
                        block.transfers.push(traffic);
                    };
                    match (moves[open.pop()?], outputs.of(&self.dictionary)) {
                        (Moves::This(traffic), [0, ..]) => transfer(traffic),
                        (Moves::WhatItStarts, [0, started @ ..]) => {
                            Traffic::list(started).for_each(transfer)
                        }
                        (Moves::WhatItsStatusSays, [0, status @ ..]) => {
                            transfer(Traffic::Bytes(take(&mut &status[..])?))
                        }
                        (Moves::WhatItsFieldsSay, fields) => Field::Bytes
                            .find(fields)
                            .map(Traffic::Bytes)
                            .into_iter()
                            .for_each(transfer),
                        _ => {}
                    }
                }
                _ => open.push(position),
            }
            events.push(Event { time, kind });
        }
        Some(())
    }

    fn entries(&self, meaning: &impl Meaning) -> Option<(Vec<EventKind>, Vec<Moves>)> {
        let (mut unread, mut entries, mut moves) = (&self.dictionary[..], Vec::new(), Vec::new());
        let mut values: Vec<Value> = Vec::new();
        while !unread.is_empty() {
            let (action, arguments) = Action::take(&mut unread)?;
            let start = self.dictionary.len() - unread.len() - arguments.len();
            let bytes = Bytes { start: start as u32, len: arguments.len() as u32 };
            let (kind, function) = match action {
                Action::Leave(exit) => (EventKind::Leave { outputs: bytes, exit }, None),
                Action::Enter(site) => {
                    let site = meaning.site(site);
                    (EventKind::Enter(Open { site, inputs: bytes }), meaning.function(site))
                }
            };
            entries.push(kind);
            moves.push(match function.filter(|function| function.moves_data()) {
                None if entered(&kind).is_some_and(|open| meaning.has_fields(open.site)) => {
                    Moves::WhatItsFieldsSay
                }
                None => Moves::Nothing,
                Some(function) if function.role == Role::Start => Moves::WhatItStarts,
                Some(function)
                    if function.name.starts_with("MPI_File_read")
                        && function.position("status").is_some() =>
                {
                    Moves::WhatItsStatusSays
                }
                Some(function) => Moves::This(function.traffic(arguments, &mut values)),
            });
        }
        Some((entries, moves))
    }
}

/// Takes the events at the front that repeat an entry and have one byte in each column, as nearly
/// all do in a flood of function calls. Returns the stamp of the last.
#[inline(never)]
fn add_short_events(
    tokens: &mut &[u8],
    times: &mut &[u8],
    entries: &[EventKind],
    mut stamp: u64,
    meaning: &impl Meaning,
    events: &mut Vec<Event>,
) -> u64 {
    const FIRST: u8 = token::FIRST_ENTRY as u8;
    let known = entries.len().min(usize::from(0x80 - FIRST)) as u8;
    let is_short = |&(&token, &time): &(&u8, &u8)| token.wrapping_sub(FIRST) < known && time < 0x80;
    let len = tokens.iter().zip(*times).take_while(is_short).count();
    events.extend(tokens[..len].iter().zip(&times[..len]).map(|(&token, &time)| {
        stamp = stamp.wrapping_add(time.into());
        Event { time: meaning.instant(nominal(stamp)), kind: entries[usize::from(token - FIRST)] }
    }));
    (*tokens, *times) = (&tokens[len..], &times[len..]);
    stamp
}

fn entered(entry: &EventKind) -> Option<Open> {
    if let &EventKind::Enter(open) = entry { Some(open) } else { None }
}

/// `calls` are the dictionary's unused entries. The inner `None` is a launch by an unknown thread.
fn other_event(
    token: u32,
    stamp: u64,
    details: &mut &[u8],
    mut calls: impl Iterator<Item = Option<Open>>,
    meaning: &impl Meaning,
    folds: &mut Vec<Fold>,
) -> Option<Option<EventKind>> {
    let mut detail = || take(details);
    Some(Some(match token {
        token::LAUNCHED => {
            let (by, before) = (meaning.location(detail()? as u32), unzigzag(detail()?));
            let at = meaning.instant(nominal(stamp.wrapping_sub(before as u64)));
            return Some(by.map(|by| EventKind::Launched { by, at }));
        }
        token::SAMPLE => EventKind::Sample {
            stack: meaning.stack(StackId(detail()? as u32)),
            weight: Nanos(detail()?.saturating_mul(1000)),
        },
        token::OFF_CPU => EventKind::OffCpu(meaning.duration(nominal(detail()?))),
        _ => {
            let (first, len) = (folds.len() as u32, detail()?.try_into().ok()?);
            for _ in 0..len {
                let (call, calls, entry) =
                    (calls.next()??, detail()?, stamp.wrapping_add(detail()?));
                folds.push(Fold {
                    call,
                    calls,
                    first_entry: meaning.instant(nominal(entry)),
                    last_exit: meaning.instant(nominal(entry.wrapping_add(detail()?))),
                    inside: meaning.duration(nominal(detail()?)),
                });
            }
            EventKind::Folded { first, len }
        }
    }))
}
