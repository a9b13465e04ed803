//! What only a walk over a whole unit can tell, since entries point neither to their parents
//! nor to their instances. It is read only for units with functions that lack a linkage name.

use std::collections::HashMap;

use gimli::UnitOffset;

use super::entry::{Entry, EntryId};

#[derive(Default)]
pub struct Outline {
    /// Pairs of an entry and its scope, sorted by entry.
    scopes: Vec<(UnitOffset, UnitOffset)>,
    /// The addresses of the out-of-line copies of each declaration.
    copies: HashMap<EntryId, Vec<u64>>,
    /// False for `-g1` and the like, where a function without parameters proves nothing.
    pub describes_parameters: bool,
    pub main_program: Option<UnitOffset>,
}

impl Outline {
    pub fn read(root: Entry) -> Self {
        let mut outline = Self::default();
        // What came before any damage is still of use.
        let _ = outline.walk(root);
        outline
    }

    pub fn scope_of(&self, entry: UnitOffset) -> Option<UnitOffset> {
        let index = self.scopes.binary_search_by_key(&entry, |&(entry, _)| entry);
        Some(self.scopes[index.ok()?].1)
    }

    pub fn copies_of(&self, declaration: Entry) -> &[u64] {
        self.copies.get(&declaration.id()).map_or(&[], Vec::as_slice)
    }

    fn walk(&mut self, root: Entry) -> gimli::Result<()> {
        let mut open_scopes: Vec<(isize, UnitOffset)> = Vec::new();
        let mut entries = root.unit.entries_raw(None)?;
        while !entries.is_empty() {
            let (depth, offset) = (entries.next_depth(), entries.next_offset());
            let Some(abbreviation) = entries.read_abbreviation()? else {
                continue;
            };
            let (tag, attributes) = (abbreviation.tag(), abbreviation.attributes());
            entries.skip_attributes(attributes)?;
            while open_scopes.pop_if(|(opened, _)| *opened >= depth).is_some() {}

            self.describes_parameters |=
                matches!(tag, gimli::DW_TAG_formal_parameter | gimli::DW_TAG_base_type);
            if is_scope(tag) {
                self.scopes.extend(open_scopes.last().map(|&(_, scope)| (offset, scope)));
                open_scopes.push((depth, offset));
            }
            if tag != gimli::DW_TAG_subprogram {
                continue;
            }
            let has = |name| attributes.iter().any(|attribute| attribute.name() == name);
            if has(gimli::DW_AT_main_subprogram) {
                self.main_program = Some(offset);
            }
            if has(gimli::DW_AT_low_pc) || has(gimli::DW_AT_ranges) {
                let function = root.at(offset);
                let copies = self.copies.entry(function.declaration().id()).or_default();
                copies.extend(function.code_start());
            }
        }
        Ok(())
    }
}

fn is_scope(tag: gimli::DwTag) -> bool {
    matches!(
        tag,
        gimli::DW_TAG_namespace
            | gimli::DW_TAG_module
            | gimli::DW_TAG_class_type
            | gimli::DW_TAG_structure_type
            | gimli::DW_TAG_union_type
            | gimli::DW_TAG_enumeration_type
            | gimli::DW_TAG_subprogram
    )
}
