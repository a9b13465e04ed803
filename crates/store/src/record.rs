//! The frame around everything in a binary file. A file is a sequence of records.
//!
//! | offset | bytes | field, little-endian |
//! |---|---|---|
//! | 0 | 4 | `PLrc` |
//! | 4 | 2 | the format's version |
//! | 6 | 2 | kind; readers skip kinds that they do not know |
//! | 8 | 4 | length of the body |
//! | 12 | 4 | a chunk's thread |
//! | 16 | 8 | a chunk's beginning; for an index or a trailer, see [`crate::log`] |
//! | 24 | 8 | a chunk's end |
//! | 32 | 4 | CRC-32 of the body |
//! | 36 | 4 | CRC-32 of the 36 bytes above |
//! | 40 | | the body |
//!
//! After damage, a reader finds the next record by its magic and checksum. Apart from chunks,
//! a body is one zstd frame that holds a value in the postcard encoding.

use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use std::ops::Range;

pub const HEADER_BYTES: usize = 40;
const MAGIC: &[u8; 4] = b"PLrc";
/// No value or column is larger once unpacked; a record that claims to be is damaged.
pub const MAX_UNPACKED_BYTES: usize = 1 << 30;

pub mod kind {
    pub const CHUNK: u16 = 1;
    pub const DEFINITIONS: u16 = 2;
    pub const INDEX: u16 = 3;
    pub const TRAILER: u16 = 4;
    pub const TOTALS: u16 = 5;
    pub const SYMBOLS: u16 = 6;
}

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Header {
    pub kind: u16,
    pub len: u32,
    pub thread: u32,
    pub begin: u64,
    pub end: u64,
}

/// A header, and where in its file it stands.
pub type Entry = (usize, Header);

impl Header {
    pub fn of(kind: u16) -> Self {
        Self { kind, ..Self::default() }
    }

    pub fn record_bytes(&self) -> usize {
        HEADER_BYTES + self.len as usize
    }

    /// The header at the start of `bytes`, and its body's checksum.
    pub fn parse(bytes: &[u8]) -> Option<(Self, u32)> {
        let bytes = bytes.first_chunk::<HEADER_BYTES>().filter(|bytes| bytes.starts_with(MAGIC))?;
        let field = |range: Range<usize>| {
            bytes[range].iter().rfold(0, |value, &byte| value << 8 | u64::from(byte))
        };
        let header = Self {
            kind: field(6..8) as u16,
            len: field(8..12) as u32,
            thread: field(12..16) as u32,
            begin: field(16..24),
            end: field(24..32),
        };
        let is_sound = field(36..40) == u64::from(crc32fast::hash(&bytes[..36]))
            && field(4..6) <= crate::VERSION.into();
        is_sound.then(|| (header, field(32..36) as u32))
    }
}

/// A whole record. The header's length is filled in.
pub fn frame(header: Header, body: &[u8]) -> Vec<u8> {
    let mut record = Vec::with_capacity(HEADER_BYTES + body.len());
    record.extend(MAGIC);
    record.extend(crate::VERSION.to_le_bytes());
    record.extend(header.kind.to_le_bytes());
    record.extend((body.len() as u32).to_le_bytes());
    record.extend(header.thread.to_le_bytes());
    record.extend(header.begin.to_le_bytes());
    record.extend(header.end.to_le_bytes());
    record.extend(crc32fast::hash(body).to_le_bytes());
    record.extend(crc32fast::hash(&record).to_le_bytes());
    record.extend(body);
    record
}

/// The body of the record at `offset`, if it is intact.
pub fn body(file: &[u8], offset: usize) -> Option<&[u8]> {
    let (header, checksum) = Header::parse(file.get(offset..)?)?;
    file.get(offset + HEADER_BYTES..offset + header.record_bytes())
        .filter(|body| crc32fast::hash(body) == checksum)
}

pub fn pack(header: Header, value: &impl Serialize) -> Vec<u8> {
    let plain = postcard::to_stdvec(value).expect("our types have known lengths");
    frame(header, &zstd::bulk::compress(&plain, 3).expect("compression into memory"))
}

pub fn unpack<T: DeserializeOwned>(file: &[u8], offset: usize) -> Option<T> {
    let body = body(file, offset)?;
    postcard::from_bytes(&zstd::bulk::decompress(body, unpacked_len(body)?).ok()?).ok()
}

pub fn unpacked_len(frame: &[u8]) -> Option<usize> {
    let len = zstd::zstd_safe::get_frame_content_size(frame).ok()??;
    usize::try_from(len).ok().filter(|&len| len <= MAX_UNPACKED_BYTES)
}

/// Every record whose header is sound, and how many bytes belong to none.
pub fn scan(file: &[u8]) -> (Vec<Entry>, usize) {
    let (mut entries, mut offset, mut skipped) = (Vec::new(), 0, 0);
    while offset < file.len() {
        let rest = &file[offset..];
        if let Some((header, _)) =
            Header::parse(rest).filter(|(header, _)| header.record_bytes() <= rest.len())
        {
            entries.push((offset, header));
            offset += header.record_bytes();
        } else {
            let gap = 1 + memchr::memmem::find(&rest[1..], MAGIC).unwrap_or(rest.len() - 1);
            (offset, skipped) = (offset + gap, skipped + gap);
        }
    }
    (entries, skipped)
}
