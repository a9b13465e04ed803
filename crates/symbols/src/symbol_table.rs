//! The code symbols of `.symtab` and `.dynsym`, searchable by address.

use std::cell::OnceCell;
use std::collections::HashMap;

use object::{Object, ObjectSymbol, SymbolKind};

use crate::elf::Elf;
use crate::names;

pub struct SymbolTable<'data> {
    /// Sorted by start.
    entries: Vec<Entry<'data>>,
    /// The start of each symbol that shares its address with another.
    aliased: OnceCell<HashMap<&'data str, u64>>,
}

struct Entry<'data> {
    name: &'data str,
    start: u64,
    end: u64,
    is_local: bool,
    /// The highest end among this entry and all before it. Symbols can nest.
    reach: u64,
}

impl Entry<'_> {
    /// Among aliases, the lowest is the name that a programmer would call.
    fn obscurity(&self) -> impl Ord {
        let name = names::without_version(self.name);
        let underscores = name.bytes().take_while(|&byte| byte == b'_').count();
        (underscores, self.is_local, name.len(), name)
    }
}

impl<'data> SymbolTable<'data> {
    pub fn new(binary: &Elf<'data>, debug: Option<&Elf<'data>>) -> Self {
        let mut entries: Vec<Entry> = debug
            .iter()
            .flat_map(|debug| debug.object.symbols())
            .chain(binary.object.symbols())
            .chain(binary.object.dynamic_symbols())
            .filter_map(|symbol| code_entry(&symbol))
            .collect();
        entries.sort_unstable_by_key(|entry| entry.start);
        let mut reach = 0;
        for entry in &mut entries {
            reach = entry.end.max(reach);
            entry.reach = reach;
        }
        Self { entries, aliased: OnceCell::new() }
    }

    /// The innermost symbol whose extent holds `address`.
    pub fn containing(&self, address: u64) -> Option<&'data str> {
        let earlier = self.up_to(address).iter().rev();
        let innermost =
            earlier.take_while(|entry| entry.reach > address).find(|entry| entry.end > address)?;
        let aliases = self.starting_at(innermost.start).iter();
        most_public(aliases.filter(|entry| entry.end > address))
    }

    /// A symbol at exactly `address` that does not state its size, as is common in assembly.
    pub fn sizeless_at(&self, address: u64) -> Option<&'data str> {
        most_public(self.starting_at(address).iter().filter(|entry| entry.end == address))
    }

    pub fn names_at(&self, address: u64) -> impl Iterator<Item = &'data str> {
        self.starting_at(address).iter().map(|entry| entry.name)
    }

    /// Where the last of the symbols that start at or before `address` ends.
    pub fn previous_end(&self, address: u64) -> Option<u64> {
        self.up_to(address).last().map(|entry| entry.reach)
    }

    /// `malloc` for `__libc_malloc`. The alias must be a part of the name, because unrelated
    /// functions also share an address once identical code has been folded.
    pub fn public_alias(&self, name: &str) -> Option<&'data str> {
        let aliased = self.aliased.get_or_init(|| {
            self.entries
                .chunk_by(|a, b| a.start == b.start)
                .filter(|aliases| aliases.iter().any(|alias| alias.name != aliases[0].name))
                .flatten()
                .map(|entry| (names::without_version(entry.name), entry.start))
                .collect()
        });
        let aliases = self.starting_at(*aliased.get(name)?).iter();
        most_public(aliases.filter(|alias| name.contains(names::without_version(alias.name))))
    }

    fn up_to(&self, address: u64) -> &[Entry<'data>] {
        &self.entries[..self.entries.partition_point(|entry| entry.start <= address)]
    }

    fn starting_at(&self, address: u64) -> &[Entry<'data>] {
        let entries = self.up_to(address);
        &entries[entries.partition_point(|entry| entry.start < address)..]
    }
}

fn most_public<'a, 'data: 'a>(
    aliases: impl Iterator<Item = &'a Entry<'data>>,
) -> Option<&'data str> {
    aliases.min_by_key(|entry| entry.obscurity()).map(|entry| entry.name)
}

fn code_entry<'data>(symbol: &object::Symbol<'data, '_>) -> Option<Entry<'data>> {
    symbol.section_index()?;
    // Assembly often leaves out the type.
    if !matches!(symbol.kind(), SymbolKind::Text | SymbolKind::Label | SymbolKind::Unknown) {
        return None;
    }
    let name = symbol.name().ok()?;
    // Arm's mapping symbols and the assembler's local labels are not functions.
    if name.is_empty() || name.starts_with('$') || name.starts_with(".L") {
        return None;
    }
    Some(Entry {
        name,
        start: symbol.address(),
        end: symbol.address().checked_add(symbol.size())?,
        is_local: symbol.is_local(),
        reach: 0,
    })
}
