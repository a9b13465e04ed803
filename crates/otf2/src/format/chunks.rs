//! How records are laid out in a file.
//!
//! A file is chunks of one size, of which the last is cut short. A chunk begins with 3, the byte
//! order, and the numbers of its first and last events in 8 bytes each. Then each item begins with
//! one byte:
//!
//! | byte | item |
//! |---|---|
//! | 0 | the rest of the chunk is unused |
//! | 2 | the file ends |
//! | 5, among events | the time of the events that follow, in 8 bytes |
//! | a record's id | its length, as one byte or as 255 and 8 bytes, unless it is bare; its fields |
//!
//! Nothing says where a record begins but the end of the one before it.

use super::Record;
use super::fields::{Cursor, Field, Full};

pub const END_OF_CHUNK: u8 = 0;
pub const END_OF_FILE: u8 = 2;
pub const TIMESTAMP: u8 = 5;
pub const HEADER_BYTES: usize = 18;
pub const TIMESTAMP_BYTES: usize = 9;
pub const CHUNK_BYTES: std::ops::RangeInclusive<u64> = 256 << 10..=16 << 20;

const MARK: u8 = 3;
const LITTLE_ENDIAN: u8 = 0x42;
const BIG_ENDIAN: u8 = 0x23;
const LONG: u8 = 255;
pub(super) const START: [u8; 2] = [MARK, LITTLE_ENDIAN];

/// A cursor just past the mark and the byte order.
pub(super) fn begin(bytes: &[u8]) -> Option<Cursor<'_>> {
    let &[MARK, order @ (LITTLE_ENDIAN | BIG_ENDIAN), ..] = bytes else { return None };
    Some(Cursor { position: 2, ..Cursor::new(bytes, order == BIG_ENDIAN) })
}

/// A cursor at a chunk's first item.
pub fn open(chunk: &[u8]) -> Option<Cursor<'_>> {
    Some(Cursor { position: HEADER_BYTES, ..begin(chunk)? })
}

/// How many events a chunk says that it has. Some versions count lists of attributes too.
pub fn declared_events(chunk: &[u8]) -> Option<u64> {
    let mut header = begin(chunk)?;
    let (Full(first), Full(last)) = (header.read()?, header.read()?);
    last.checked_sub(first)?.checked_add(1)
}

/// Takes the fields of the record whose id has just been read.
#[inline(always)]
pub fn take_body<'a>(cursor: &mut Cursor<'a>, is_bare: bool) -> Option<Cursor<'a>> {
    let mut body = *cursor;
    let len = match cursor.read::<u8>()? {
        LONG if is_bare => 0,
        LONG => cursor.read::<Full>()?.0.min(*CHUNK_BYTES.end()) as usize,
        len => len.into(),
    };
    if !is_bare {
        body.position = cursor.position;
    }
    cursor.position += len;
    body.end = cursor.position;
    (!cursor.is_overrun()).then_some(body)
}

/// Lays records out as a file.
pub struct Writer {
    bytes: Vec<u8>,
    chunk_bytes: usize,
    /// Where the current chunk begins.
    chunk: usize,
    events: u64,
    /// The last timestamp in the current chunk.
    time: Option<u64>,
    item: Vec<u8>,
}

impl Writer {
    pub fn new(chunk_bytes: usize) -> Self {
        let (bytes, item) = (Vec::new(), Vec::new());
        let mut writer = Self { bytes, chunk_bytes, chunk: 0, events: 0, time: None, item };
        writer.begin_chunk();
        writer
    }

    pub fn define(&mut self, record: &impl Record) {
        self.make_room(record);
        self.bytes.extend(&self.item);
    }

    pub fn event(&mut self, time: u64, record: &impl Record) {
        self.make_room(record);
        if self.time.replace(time) != Some(time) {
            (TIMESTAMP, Full(time)).write(&mut self.bytes);
        }
        self.bytes.extend(&self.item);
        self.events += 1;
    }

    pub fn events(&self) -> u64 {
        self.events
    }

    pub fn finish(mut self) -> Vec<u8> {
        self.end_chunk();
        // The C library wants a byte after the last item.
        self.bytes.extend([END_OF_FILE, 1]);
        self.bytes
    }

    /// Encodes the record as `item`, and begins a new chunk unless it fits.
    fn make_room<R: Record>(&mut self, record: &R) {
        self.item.clear();
        self.item.extend(&[R::ID, LONG][..if R::IS_BARE { 1 } else { 2 }]);
        record.write(&mut self.item);
        match self.item.len() - 2 {
            _ if R::IS_BARE => {}
            len if len < LONG.into() => self.item[1] = len as u8,
            len => drop(self.item.splice(2..2, (len as u64).to_le_bytes())),
        }
        let needed = TIMESTAMP_BYTES + self.item.len() + 2;
        assert!(HEADER_BYTES + needed <= self.chunk_bytes, "a record is larger than a chunk");
        if self.bytes.len() + needed > self.chunk + self.chunk_bytes {
            self.end_chunk();
            self.chunk += self.chunk_bytes;
            self.bytes.resize(self.chunk, END_OF_CHUNK);
            self.begin_chunk();
        }
    }

    fn begin_chunk(&mut self) {
        self.bytes.extend(START);
        (Full(self.events + 1), Full(0)).write(&mut self.bytes);
        self.time = None;
    }

    fn end_chunk(&mut self) {
        let last_event = &mut self.bytes[self.chunk..][HEADER_BYTES - 8..HEADER_BYTES];
        last_event.copy_from_slice(&self.events.to_le_bytes());
    }
}
