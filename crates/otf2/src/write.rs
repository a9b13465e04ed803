//! Puts records into the files of an archive. What they say is the caller's business.

use crate::format::Record;
use crate::format::anchor::Anchor;
use crate::format::chunks::Writer;
use crate::format::definitions::{Location, Text};
use crate::format::references::{LocationRef, StringRef};
use rustc_hash::FxHashMap;
use std::path::{Path, PathBuf};
use std::{fs, io};

const EVENT_CHUNK_BYTES: usize = 1 << 20;
const DEFINITION_CHUNK_BYTES: usize = 4 << 20;

pub struct NewArchive {
    /// Of the locations' files.
    folder: PathBuf,
    definitions: Writer,
    strings: FxHashMap<String, StringRef>,
    records: u64,
    locations: u64,
}

impl NewArchive {
    /// Its anchor will be `folder/traces.otf2`.
    pub fn create(folder: &Path) -> io::Result<Self> {
        let (folder, definitions) = (folder.join("traces"), Writer::new(DEFINITION_CHUNK_BYTES));
        fs::create_dir_all(&folder)?;
        Ok(Self { folder, definitions, strings: FxHashMap::default(), records: 0, locations: 0 })
    }

    pub fn define<R: Record>(&mut self, record: &R) {
        self.definitions.define(record);
        self.records += 1;
        self.locations += u64::from(R::ID == Location::ID);
    }

    /// Defines it if it is new.
    pub fn string(&mut self, text: &str) -> StringRef {
        if let Some(&id) = self.strings.get(text) {
            return id;
        }
        let id = StringRef(self.strings.len() as u32);
        self.strings.insert(text.into(), id);
        self.define(&Text { id, text: text.into() });
        id
    }

    /// For a location's own definitions, and for its events.
    pub fn new_location() -> (Writer, Writer) {
        (Writer::new(DEFINITION_CHUNK_BYTES), Writer::new(EVENT_CHUNK_BYTES))
    }

    pub fn add_location(&self, id: LocationRef, local: Writer, events: Writer) -> io::Result<()> {
        fs::write(self.folder.join(format!("{}.def", id.0)), local.finish())?;
        fs::write(self.folder.join(format!("{}.evt", id.0)), events.finish())
    }

    /// Returns the anchor's path.
    pub fn finish(self) -> io::Result<PathBuf> {
        let anchor = Anchor {
            trace_format: Anchor::TRACE_FORMAT,
            event_chunk_bytes: EVENT_CHUNK_BYTES as u64,
            definition_chunk_bytes: DEFINITION_CHUNK_BYTES as u64,
            substrate: Anchor::PLAIN_FILES,
            compression: Anchor::UNCOMPRESSED,
            locations: self.locations,
            definitions: self.records,
            creator: "parlens".into(),
        };
        fs::write(self.folder.with_extension("def"), self.definitions.finish())?;
        let path = self.folder.with_extension("otf2");
        fs::write(&path, anchor.to_bytes())?;
        Ok(path)
    }
}
