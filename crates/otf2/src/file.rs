//! Reads a file of records from front to back, a piece at a time, and keeps no descriptor open.

use crate::format::chunks::{self, END_OF_CHUNK, END_OF_FILE, HEADER_BYTES};
use crate::format::fields::Cursor;
use std::fs::{self, File};
use std::io::{self, ErrorKind, Read, Seek, SeekFrom};
use std::path::PathBuf;

/// Each piece costs an `open`, and should still be in the cache when it is decoded.
pub const PIECE_BYTES: u64 = 256 << 10;

pub trait Visitor {
    /// Reads the item that begins with `id`. `None`, with nothing changed, if it is not whole.
    fn item(&mut self, id: u8, cursor: &mut Cursor) -> Option<()>;

    fn is_full(&self) -> bool {
        false
    }

    /// How many events and lists of attributes it has read, if it counts them.
    fn events(&self) -> Option<u64> {
        None
    }
}

/// Visits the fields of each record in a file of definitions.
pub struct Bodies<F>(pub F);

impl<F: FnMut(u8, Cursor) -> Option<()>> Visitor for Bodies<F> {
    fn item(&mut self, id: u8, cursor: &mut Cursor) -> Option<()> {
        self.0(id, chunks::take_body(cursor, false)?)
    }
}

/// Why reading has paused.
#[derive(Debug)]
pub enum Pause {
    Full,
    End,
    /// The rest of a chunk is lost. Reading may go on with the next.
    Damaged,
    CutShort,
    Unreadable(io::Error),
}

impl Pause {
    /// What is wrong with the file called `name`, if anything.
    pub fn complaint(&self, name: &str) -> Option<String> {
        Some(match self {
            Self::Full | Self::End => return None,
            Self::Damaged => format!("{name} is damaged"),
            Self::CutShort => format!("{name} is cut short"),
            Self::Unreadable(_) if self.is_missing() => format!("{name} is missing"),
            Self::Unreadable(error) => format!("{name} cannot be read ({error})"),
        })
    }

    pub fn is_missing(&self) -> bool {
        matches!(self, Self::Unreadable(error) if error.kind() == ErrorKind::NotFound)
    }

    pub fn is_final(&self) -> bool {
        !matches!(self, Self::Full | Self::Damaged)
    }
}

pub struct RecordFile {
    path: PathBuf,
    chunk_bytes: u64,
    piece_bytes: u64,
    /// Known once the first piece has been read.
    len: Option<u64>,
    piece: Vec<u8>,
    /// Where in the file the piece begins, and where the next item does.
    start: u64,
    next: u64,
    /// Where the current chunk ends, or 0 before the first.
    chunk_end: u64,
    /// How many events the visitor should have read by then.
    events_due: Option<u64>,
    is_big_endian: bool,
}

impl RecordFile {
    pub fn new(path: PathBuf, chunk_bytes: u64, piece_bytes: u64) -> Self {
        Self {
            path,
            chunk_bytes,
            piece_bytes,
            len: None,
            piece: Vec::new(),
            start: 0,
            next: 0,
            chunk_end: 0,
            events_due: None,
            is_big_endian: false,
        }
    }

    pub fn progress(&self) -> f64 {
        self.len.map_or(0.0, |len| (self.next as f64 / len.max(1) as f64).min(1.0))
    }

    /// Reads all that can be read, and returns the first trouble.
    pub fn visit_all(mut self, visitor: &mut impl Visitor) -> Pause {
        let first = self.visit(visitor);
        while !first.is_final() && !self.visit(visitor).is_final() {}
        first
    }

    #[inline(always)]
    pub fn visit(&mut self, visitor: &mut impl Visitor) -> Pause {
        loop {
            if self.next >= self.chunk_end
                && let Err(pause) = self.begin_chunk(visitor.events())
            {
                return pause;
            }
            let mut cursor = Cursor::new(&self.piece, self.is_big_endian);
            cursor.position = (self.next - self.start) as usize;
            let (stop, id) = loop {
                let stop = cursor.position;
                if visitor.is_full() {
                    self.next = self.start + stop as u64;
                    return Pause::Full;
                }
                match cursor.read::<u8>() {
                    Some(id) if id > END_OF_FILE && visitor.item(id, &mut cursor).is_some() => {}
                    id => break (stop, id),
                }
            };
            self.next = self.start + stop as u64;
            match id {
                Some(END_OF_FILE) if self.is_in_last_chunk() => return Pause::End,
                // A stretch of zeros looks like the end, but comes too soon.
                Some(END_OF_CHUNK) if visitor.events() < self.events_due => {
                    return self.give_up_chunk();
                }
                Some(END_OF_CHUNK) => self.next = self.chunk_end,
                _ => {
                    if let Err(pause) = self.read_on() {
                        return pause;
                    }
                }
            }
        }
    }

    fn is_in_last_chunk(&self) -> bool {
        self.len.is_some_and(|len| len <= self.chunk_end)
    }

    fn begin_chunk(&mut self, events_read: Option<u64>) -> Result<(), Pause> {
        (self.next, self.chunk_end) = (self.chunk_end, self.chunk_end + self.chunk_bytes);
        self.load(self.piece_bytes).map_err(Pause::Unreadable)?;
        match chunks::open(&self.piece) {
            _ if self.piece.len() < HEADER_BYTES => return Err(Pause::CutShort),
            Some(cursor) => self.is_big_endian = cursor.is_big_endian,
            None => return Err(self.give_up_chunk()),
        }
        let declared = chunks::declared_events(&self.piece);
        self.events_due = events_read.zip(declared).map(|(read, more)| read.saturating_add(more));
        self.next += HEADER_BYTES as u64;
        Ok(())
    }

    /// The next item is not whole in this piece: it goes on in the file, or it is damaged.
    fn read_on(&mut self) -> Result<(), Pause> {
        let loaded_to = self.start + self.piece.len() as u64;
        self.load(self.piece_bytes.max(2 * (loaded_to - self.next))).map_err(Pause::Unreadable)?;
        let has_more = self.start + self.piece.len() as u64 > loaded_to;
        if has_more { Ok(()) } else { Err(self.give_up_chunk()) }
    }

    pub fn give_up_chunk(&mut self) -> Pause {
        self.next = self.chunk_end;
        if self.is_in_last_chunk() { Pause::CutShort } else { Pause::Damaged }
    }

    fn load(&mut self, bytes: u64) -> io::Result<()> {
        let len = match self.len {
            Some(len) => len,
            None => *self.len.insert(regular_len(&self.path)?),
        };
        let bytes = bytes.min(self.chunk_end.min(len).saturating_sub(self.next));
        let mut file = File::open(&self.path)?;
        file.seek(SeekFrom::Start(self.next))?;
        self.start = self.next;
        self.piece.resize(bytes as usize, 0);
        file.read_exact(&mut self.piece)
    }
}

/// Opening a pipe would wait for ever.
pub fn regular_len(path: &std::path::Path) -> io::Result<u64> {
    let metadata = fs::metadata(path)?;
    if metadata.is_file() { Ok(metadata.len()) } else { Err(io::Error::other("not a file")) }
}
