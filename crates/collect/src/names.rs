//! The node's numbers for names. A forked child may use a name before its parent's text has been read.

use parlens_channel::calls::Name;
use parlens_model::Class;
use parlens_store::definition::Definition;
use rustc_hash::FxHashMap;

/// A program may number its annotations. Past this many, new ones are counted together.
const MAX_ANNOTATIONS: usize = 1 << 14;
const FURTHER_ANNOTATIONS: &[u8] = b"[further ranges]";

#[derive(Default)]
pub struct Names {
    /// Each with whether its text is known.
    numbers: FxHashMap<Name, (u32, bool)>,
    annotations: usize,
    pub unwritten: Vec<Definition>,
}

impl Names {
    /// `name`, or the one that stands for it. Its `text` need be given only once.
    pub fn admit(&mut self, mut name: Name, mut text: Option<&[u8]>) -> (Name, u32) {
        if name.class() == Class::Annotation && !self.numbers.contains_key(&name) {
            self.annotations += 1;
            if self.annotations > MAX_ANNOTATIONS {
                name = Name::of(Class::Annotation, FURTHER_ANNOTATIONS);
                text = Some(FURTHER_ANNOTATIONS);
            }
        }
        let new = self.numbers.len() as u32;
        let (id, is_known) = self.numbers.entry(name).or_insert((new, false));
        if let Some(text) = text.filter(|_| !*is_known) {
            *is_known = true;
            self.unwritten
                .push(Definition::Name { id: *id, text: String::from_utf8_lossy(text).into() });
        }
        (name, *id)
    }
}
