//! A node's `.events` file, and its time index.
//!
//! Every so often comes an index record, which lists the headers of the records since the index
//! before it. Its `begin` is one more than that earlier index's offset, or zero. A finished file
//! ends with a trailer, an empty record whose `begin` points to the last index in the same way.
//! So a reader of a finished file need touch only the indexes; any other file it scans.

use crate::record::{self, Entry, HEADER_BYTES, Header, kind};
use std::fs::{File, OpenOptions};
use std::io;
use std::os::unix::fs::FileExt;
use std::path::PathBuf;

const ENTRIES_PER_INDEX: usize = 4096;

pub struct Log {
    path: PathBuf,
    file: Option<File>,
    written: usize,
    /// Kept until it is on disk, so that a full disk delays it and does not lose it.
    unwritten: Vec<u8>,
    unindexed: Vec<Entry>,
    last_index: u64,
}

impl Log {
    /// The file is created by the first write.
    pub fn new(path: PathBuf) -> Self {
        Self {
            path,
            file: None,
            written: 0,
            unwritten: Vec::new(),
            unindexed: Vec::new(),
            last_index: 0,
        }
    }

    /// Its size once everything is written.
    pub fn size(&self) -> usize {
        self.written + self.unwritten.len()
    }

    pub fn append(&mut self, record: &[u8]) {
        let (header, _) = Header::parse(record).expect("a record of our own");
        self.unindexed.push((self.size(), header));
        self.unwritten.extend(record);
        if self.unindexed.len() == ENTRIES_PER_INDEX {
            self.append_index();
        }
    }

    fn append_index(&mut self) {
        let header = Header { begin: self.last_index, ..Header::of(kind::INDEX) };
        self.last_index = self.size() as u64 + 1;
        self.unwritten.extend(record::pack(header, &std::mem::take(&mut self.unindexed)));
    }

    /// One write. After an error, the next call writes the same bytes to the same place.
    pub fn flush(&mut self) -> io::Result<()> {
        if self.unwritten.is_empty() {
            return Ok(());
        }
        let file = match &mut self.file {
            Some(file) => file,
            closed => closed.insert(
                OpenOptions::new().write(true).create(true).truncate(false).open(&self.path)?,
            ),
        };
        file.write_all_at(&self.unwritten, self.written as u64)?;
        self.written += self.unwritten.len();
        self.unwritten.clear();
        Ok(())
    }

    /// Ends the file for now. Closing it is what makes NFS show it to other nodes.
    pub fn finish(&mut self) -> io::Result<()> {
        if !self.unindexed.is_empty() {
            self.append_index();
            let trailer = Header { begin: self.last_index, ..Header::of(kind::TRAILER) };
            self.unwritten.extend(record::frame(trailer, &[]));
        }
        self.flush()?;
        self.file = None;
        Ok(())
    }
}

/// The file's records in order, and how many bytes belong to none.
pub(crate) fn entries(file: &[u8]) -> (Vec<Entry>, usize) {
    indexed(file).map_or_else(|| record::scan(file), |entries| (entries, 0))
}

fn indexed(file: &[u8]) -> Option<Vec<Entry>> {
    let mut offset = file.len().checked_sub(HEADER_BYTES)?;
    let (mut header, _) =
        Header::parse(&file[offset..]).filter(|(header, _)| header.kind == kind::TRAILER)?;
    let mut indexes: Vec<Vec<Entry>> = Vec::new();
    while let Some(earlier) = header.begin.checked_sub(1) {
        offset = usize::try_from(earlier).ok().filter(|&earlier| earlier < offset)?;
        (header, _) = Header::parse(&file[offset..])?;
        indexes.push(record::unpack(file, offset)?);
    }
    Some(indexes.into_iter().rev().flatten().collect())
}
