//! Packs a chunk's columns into a record, and unpacks them.

use super::Columns;
use crate::definition::Stamp;
use crate::record::{self, Header, kind, unpacked_len};
use parlens_varint::{push, push_bytes, take, take_bytes};
use zstd::zstd_safe::{CParameter, ParamSwitch};

#[derive(Default)]
pub struct Compressor {
    zstd: zstd::bulk::Compressor<'static>,
    frame: Vec<u8>,
    body: Vec<u8>,
}

impl Compressor {
    /// A whole record. `hurry` trades size for speed, for a thread that fills chunks one after another.
    pub fn compress(&mut self, thread: u32, columns: &Columns, hurry: bool) -> Vec<u8> {
        self.body.clear();
        push(&mut self.body, columns.depth);
        let level = if hurry { 1 } else { 5 };
        self.add(&columns.dictionary, level);
        self.add(&columns.tokens, level);
        // Times are noise, so looking for repeats is wasted: skip that, and keep the entropy coding.
        self.add(&columns.times, -1000);
        self.add(&columns.details, level);
        let header = Header {
            thread,
            begin: columns.begin.0,
            end: columns.end.0,
            ..Header::of(kind::CHUNK)
        };
        record::frame(header, &self.body)
    }

    fn add(&mut self, column: &[u8], level: i32) {
        self.frame.clear();
        self.frame.reserve(zstd::zstd_safe::compress_bound(column.len()));
        self.zstd
            .set_parameter(CParameter::CompressionLevel(level))
            .and_then(|()| {
                self.zstd.set_parameter(CParameter::LiteralCompressionMode(ParamSwitch::Enable))
            })
            .and_then(|()| self.zstd.compress_to_buffer(column, &mut self.frame))
            .expect("compression into enough memory");
        push_bytes(&mut self.body, &self.frame);
    }
}

#[derive(Default)]
pub struct Decompressor {
    zstd: zstd::bulk::Decompressor<'static>,
    columns: Columns,
}

impl Decompressor {
    /// `None` if the body makes no sense.
    pub fn decompress(&mut self, header: &Header, mut body: &[u8]) -> Option<&Columns> {
        let Columns { begin, end, depth, dictionary, tokens, times, details } = &mut self.columns;
        (*begin, *end, *depth) = (Stamp(header.begin), Stamp(header.end), take(&mut body)?);
        for column in [dictionary, tokens, times, details] {
            let frame = take_bytes(&mut body)?;
            column.clear();
            column.reserve(unpacked_len(frame)?);
            self.zstd.decompress_to_buffer(frame, column).ok()?;
        }
        Some(&self.columns)
    }
}
