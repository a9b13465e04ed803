//! Source lines and inlined calls, from DWARF.

mod cpp_signature;
mod entry;
mod function_name;
mod outline;
mod sections;

use std::cell::RefCell;
use std::collections::HashMap;
use std::path::Path;
use std::sync::Arc;

use addr2line::{Context, Location, LookupContinuation, LookupResult};

use self::entry::{Entry, EntryId, Units};
use self::function_name::Namer;
use crate::elf::{Elf, Reader};
use crate::names::Fortran;
use crate::symbol_table::SymbolTable;
use crate::{Source, debug_files};

#[derive(Default)]
pub struct Frame {
    pub function: Option<String>,
    pub source: Option<Source>,
}

pub struct DebugInfo<'a, 'data> {
    file: &'a Elf<'data>,
    context: Context<Reader<'data>>,
    units: Units<'data>,
    namer: Namer<'a, 'data>,
    names: RefCell<HashMap<EntryId, Option<String>>>,
}

impl<'a, 'data> DebugInfo<'a, 'data> {
    pub fn load(
        file: &'a Elf<'data>,
        debug_root: &Path,
        symbols: &'a SymbolTable<'data>,
        fortran: Fortran,
    ) -> Option<Self> {
        if !file.has_dwarf() {
            return None;
        }
        let mut dwarf = sections::load(file)?;
        if let Some(shared) = debug_files::supplementary(file, debug_root) {
            dwarf.set_sup(sections::load(&shared)?);
        }
        let dwarf = Arc::new(dwarf);
        Some(Self {
            file,
            context: Context::from_arc_dwarf(dwarf.clone()).ok()?,
            units: Units::new(dwarf),
            namer: Namer::new(symbols, fortran),
            names: RefCell::default(),
        })
    }

    /// The frames at `address`, outermost first.
    pub fn frames(&self, address: u64) -> Option<Vec<Frame>> {
        // The lookup works on the range up to the next address.
        address.checked_add(1)?;
        let unit = self.finish(self.context.find_dwarf_and_unit(address))?;
        let mut found = self.finish(self.context.find_frames(address)).ok()?;
        let mut frames = Vec::new();
        while let Some(frame) = found.next().ok()? {
            let entry = frame.dw_die_offset.map(|offset| self.units.entry(unit, offset));
            if entry.is_some_and(|entry| entry.was_discarded()) {
                return None;
            }
            frames.push(Frame {
                function: entry.and_then(|entry| self.name(entry)),
                source: frame.location.and_then(source),
            });
        }
        frames.reverse();
        Some(frames)
    }

    fn name(&self, function: Entry<'_, 'data>) -> Option<String> {
        // All inlined copies share their origin, so that each function is named once.
        let origin = function.reference(gimli::DW_AT_abstract_origin).unwrap_or(function);
        let mut names = self.names.borrow_mut();
        names.entry(origin.id()).or_insert_with(|| self.namer.name(function)).clone()
    }

    /// Completes a lookup, opening the `.dwo` files that it asks for.
    fn finish<L>(&self, mut lookup: LookupResult<L>) -> L::Output
    where
        L: LookupContinuation<Buf = Reader<'data>>,
    {
        loop {
            match lookup {
                LookupResult::Output(output) => return output,
                LookupResult::Load { load, continuation } => {
                    lookup =
                        continuation.resume(sections::load_split(self.file, &load).map(Arc::new));
                }
            }
        }
    }
}

fn source(location: Location) -> Option<Source> {
    Some(Source { file: location.file?.to_owned(), line: location.line? })
}
