//! The anchor file.
//!
//! | bytes | holds |
//! |---|---|
//! | 2 | as a chunk begins: its mark and the byte order |
//! | 5 | `OTF2` and a zero |
//! | 2 | the versions of the anchor's layout and of the trace's |
//! | 3 | the version of the library that wrote it |
//! | 8, 8 | the sizes of chunks of events and of definitions |
//! | 1, 1 | how files are stored, and how they are compressed |
//! | 8, 8 | how many locations and global definitions there are |
//! | 3 strings | the machine, the creator and a description |
//!
//! Layout 2 adds properties and an identifier, and layout 3 counts of snapshots and thumbnails.

use super::chunks::{self, END_OF_FILE, START};
use super::fields::{Field, Full};

const MAGIC: &str = "OTF2";

#[derive(Debug, Clone)]
pub struct Anchor {
    pub trace_format: u8,
    pub event_chunk_bytes: u64,
    pub definition_chunk_bytes: u64,
    pub substrate: u8,
    pub compression: u8,
    pub locations: u64,
    pub definitions: u64,
    pub creator: String,
}

impl Anchor {
    /// Raised by a version whose records earlier ones cannot skip.
    pub const TRACE_FORMAT: u8 = 2;
    pub const PLAIN_FILES: u8 = 1;
    pub const SION: u8 = 2;
    pub const UNCOMPRESSED: u8 = 1;

    pub fn is_one(bytes: &[u8]) -> bool {
        chunks::begin(bytes).and_then(|mut cursor| cursor.read::<String>()).as_deref()
            == Some(MAGIC)
    }

    pub fn read(bytes: &[u8]) -> Option<Self> {
        let mut cursor = chunks::begin(bytes)?;
        cursor.read::<String>().filter(|magic| magic == MAGIC)?;
        let versions = cursor.list::<u8>(5)?;
        Some(Self {
            trace_format: versions[1],
            event_chunk_bytes: cursor.read::<Full>()?.0,
            definition_chunk_bytes: cursor.read::<Full>()?.0,
            substrate: cursor.read()?,
            compression: cursor.read()?,
            locations: cursor.read::<Full>()?.0,
            definitions: cursor.read::<Full>()?.0,
            creator: cursor.read::<(String, String)>()?.1,
        })
    }

    /// In layout 3, as version 3.0.0.
    pub fn to_bytes(&self) -> Vec<u8> {
        let mut out = START.to_vec();
        MAGIC.to_owned().write(&mut out);
        out.extend([3, self.trace_format, 3, 0, 0]);
        (Full(self.event_chunk_bytes), Full(self.definition_chunk_bytes)).write(&mut out);
        out.extend([self.substrate, self.compression]);
        (Full(self.locations), Full(self.definitions)).write(&mut out);
        ["", &self.creator, ""].iter().for_each(|&text| text.to_owned().write(&mut out));
        out.extend([0; 4 + 8 + 4 + 4].iter().chain(&[END_OF_FILE]));
        out
    }
}
