//! One location's events, as blocks.

mod decoder;
mod mpi;
mod nesting;
mod threads;

use crate::Archive;
use crate::file::{PIECE_BYTES, Pause, RecordFile};
use crate::local::Local;
use decoder::Decoder;
use parlens_model::{Block, BlockReader, LocationId, Nanos};
use std::ops::Range;

pub struct Reader<'a, const NOTES: bool> {
    archive: &'a Archive,
    location: LocationId,
    window: Range<Nanos>,
    name: String,
    file: RecordFile,
    /// Made by the first read.
    decoder: Option<Decoder<'a, NOTES>>,
    /// To be given after the block that came before it.
    complaint: Option<String>,
    is_finished: bool,
}

impl<'a, const NOTES: bool> Reader<'a, NOTES> {
    pub fn new(archive: &'a Archive, location: LocationId, window: Range<Nanos>) -> Self {
        let (name, file) = archive.layout.events(archive.members[location.index()].id, PIECE_BYTES);
        let (decoder, complaint, is_finished) = (None, None, false);
        Self { archive, location, window, name, file, decoder, complaint, is_finished }
    }

    fn begin(&mut self) {
        let (layout, member) = (&self.archive.layout, &self.archive.members[self.location.index()]);
        let (name, file) = layout.local_definitions(member.id);
        let (local, pause) = Local::read(file);
        let decoder = self.decoder.insert(Decoder::new(self.archive, self.location, local));
        if !pause.is_missing() {
            self.complaint = pause.complaint(&name);
        } else if layout.anchor.creator.starts_with("Score-P") {
            decoder
                .remark("Local definitions are missing, so names and times may be wrong.".into());
        }
    }
}

impl<const NOTES: bool> BlockReader for Reader<'_, NOTES> {
    fn next(&mut self, block: &mut Block) -> Option<Result<(), String>> {
        if self.decoder.is_none() {
            self.begin();
        }
        let decoder = self.decoder.as_mut()?;
        loop {
            if let Some(complaint) = self.complaint.take() {
                return Some(Err(complaint));
            } else if self.is_finished {
                return None;
            }
            decoder.begin_block(block);
            let mut pause = self.file.visit(decoder);
            let mut is_last = pause.is_final();
            if std::mem::take(&mut decoder.has_damaged_time) {
                (pause, is_last) = (Pause::Damaged, self.file.give_up_chunk().is_final());
            }
            decoder.end_block(block, matches!(pause, Pause::End));
            self.is_finished = is_last || block.span.start >= self.window.end;
            let is_expected = self.archive.members[self.location.index()].declared_events > 0;
            self.complaint =
                pause.complaint(&self.name).filter(|_| is_expected || !pause.is_missing());
            let is_wanted =
                block.span.start < self.window.end && self.window.start <= block.span.end;
            if is_wanted && (block.records > Some(0) || !block.remarks.is_empty()) {
                return Some(Ok(()));
            }
        }
    }

    fn progress(&self) -> f64 {
        if self.is_finished { 1.0 } else { self.file.progress() }
    }
}
