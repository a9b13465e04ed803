//! Debugging entries, and the references between them. Link-time optimisation and `dwz` make
//! those cross units and even files.

use std::cell::{OnceCell, RefCell};
use std::collections::HashMap;
use std::rc::Rc;
use std::sync::Arc;

use gimli::{AttributeValue, DebugInfoOffset, DwAt, DwTag, Dwarf, Unit, UnitOffset, UnitRef};

use super::outline::Outline;
use crate::elf::Reader;

/// Damaged references can form a cycle.
const LONGEST_ORIGIN_CHAIN: usize = 8;

/// Unique across files: it is where the entry's bytes lie in memory.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub struct EntryId(usize);

/// The units of a file and its supplement, each parsed when a reference first leads into it.
pub struct Units<'data> {
    dwarf: Arc<Dwarf<Reader<'data>>>,
    own: OnceCell<Vec<LazyUnit<'data>>>,
    supplementary: OnceCell<Vec<LazyUnit<'data>>>,
    outlines: RefCell<HashMap<EntryId, Rc<Outline>>>,
}

struct LazyUnit<'data> {
    start: DebugInfoOffset,
    parsed: OnceCell<Option<Box<Unit<Reader<'data>>>>>,
}

impl<'data> Units<'data> {
    pub fn new(dwarf: Arc<Dwarf<Reader<'data>>>) -> Self {
        Self {
            dwarf,
            own: OnceCell::new(),
            supplementary: OnceCell::new(),
            outlines: RefCell::default(),
        }
    }

    pub fn entry<'a>(
        &'a self,
        unit: UnitRef<'a, Reader<'data>>,
        offset: UnitOffset,
    ) -> Entry<'a, 'data> {
        Entry { units: self, unit, offset }
    }

    fn find<'a>(
        &'a self,
        dwarf: &'a Dwarf<Reader<'data>>,
        offset: DebugInfoOffset,
    ) -> Option<Entry<'a, 'data>> {
        let list = if std::ptr::eq(dwarf, &*self.dwarf) {
            &self.own
        } else if std::ptr::eq(dwarf, self.dwarf.sup()?) {
            &self.supplementary
        } else {
            return None;
        };
        let list = list.get_or_init(|| {
            let mut headers = dwarf.units();
            std::iter::from_fn(|| headers.next().ok()??.debug_info_offset())
                .map(|start| LazyUnit { start, parsed: OnceCell::new() })
                .collect()
        });
        let lazy = list[..list.partition_point(|unit| unit.start <= offset)].last()?;
        let parse = || dwarf.unit(dwarf.unit_header(lazy.start).ok()?).ok().map(Box::new);
        let unit = lazy.parsed.get_or_init(parse).as_ref()?;
        Some(self.entry(unit.unit_ref(dwarf), offset.to_unit_offset(&unit.header)?))
    }
}

#[derive(Clone, Copy)]
pub struct Entry<'a, 'data> {
    units: &'a Units<'data>,
    pub unit: UnitRef<'a, Reader<'data>>,
    offset: UnitOffset,
}

impl<'data> Entry<'_, 'data> {
    pub fn id(self) -> EntryId {
        let section = gimli::Section::reader(&self.unit.dwarf.debug_info).as_ptr().addr();
        EntryId((section + self.unit.header.offset().0).wrapping_add(self.offset.0))
    }

    /// Another entry of the same unit.
    pub fn at(self, offset: UnitOffset) -> Self {
        Self { offset, ..self }
    }

    pub fn unit_root(self) -> Self {
        self.at(self.unit.header.root_offset())
    }

    pub fn outline(self) -> Rc<Outline> {
        let root = self.unit_root();
        let mut outlines = self.units.outlines.borrow_mut();
        outlines.entry(root.id()).or_insert_with(|| Rc::new(Outline::read(root))).clone()
    }

    pub fn tag(self) -> Option<DwTag> {
        let mut entries = self.unit.entries_raw(Some(self.offset)).ok()?;
        Some(entries.read_abbreviation().ok()??.tag())
    }

    pub fn attribute(self, name: DwAt) -> Option<AttributeValue<Reader<'data>>> {
        self.unit.entry(self.offset).ok()?.attr_value(name)
    }

    pub fn has(self, name: DwAt) -> bool {
        self.attribute(name).is_some()
    }

    pub fn text(self, name: DwAt) -> Option<&'data str> {
        let text = self.unit.attr_string(self.attribute(name)?).ok()?;
        str::from_utf8(text.slice()).ok().filter(|text| !text.is_empty())
    }

    pub fn reference(self, name: DwAt) -> Option<Self> {
        match self.attribute(name)? {
            AttributeValue::UnitRef(offset) => Some(self.at(offset)),
            AttributeValue::DebugInfoRef(offset) => self.units.find(self.unit.dwarf, offset),
            AttributeValue::DebugInfoRefSup(offset) => {
                self.units.find(self.unit.dwarf.sup()?, offset)
            }
            _ => None,
        }
    }

    /// This entry, then each that it is an instance or the definition of.
    pub fn origins(self) -> impl Iterator<Item = Self> {
        let origin = |entry: &Self| {
            let instance_of = entry.reference(gimli::DW_AT_abstract_origin);
            instance_of.or_else(|| entry.reference(gimli::DW_AT_specification))
        };
        std::iter::successors(Some(self), origin).take(LONGEST_ORIGIN_CHAIN)
    }

    /// The entry that all copies of a function have in common, which stands in its scope.
    pub fn declaration(self) -> Self {
        self.origins().last().unwrap_or(self)
    }

    pub fn name(self) -> Option<&'data str> {
        self.origins().find_map(|entry| entry.text(gimli::DW_AT_name))
    }

    /// The namespace, module, type or function that holds this entry.
    pub fn scope(self) -> Option<Self> {
        self.outline().scope_of(self.offset).map(|offset| self.at(offset))
    }

    pub fn children(self) -> Vec<Self> {
        let mut found = Vec::new();
        if let Ok(mut tree) = self.unit.entries_tree(Some(self.offset))
            && let Ok(root) = tree.root()
        {
            let mut children = root.children();
            while let Ok(Some(child)) = children.next() {
                found.push(self.at(child.entry().offset()));
            }
        }
        found
    }

    /// Where the first piece of this entry's code starts.
    pub fn code_start(self) -> Option<u64> {
        match self.attribute(gimli::DW_AT_ranges) {
            Some(ranges) => Some(self.unit.attr_ranges(ranges).ok()??.next().ok()??.begin),
            None => self.unit.attr_address(self.attribute(gimli::DW_AT_low_pc)?).ok()?,
        }
    }

    /// Linkers move the entries of dropped functions to address 0, where a long one overlaps
    /// the live code of a position-independent file.
    pub fn was_discarded(self) -> bool {
        self.tag() == Some(gimli::DW_TAG_subprogram) && self.code_start() == Some(0)
    }
}
