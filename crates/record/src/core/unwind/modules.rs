//! The executables and libraries that unwinds have met, shared by all threads.
//!
//! Entries are only ever added, so readers need no lock. A library can be unloaded without our
//! knowing, so an entry is used only after checking that its header is still in memory.

use super::maps::{self, Mapping};
use super::memory::Memory;
use crate::core::process;
use object::NativeEndian;
use object::elf::{FileHeader64, NT_GNU_BUILD_ID, PT_GNU_EH_FRAME, PT_LOAD, PT_NOTE};
use object::read::elf::{FileHeader, NoteIterator, ProgramHeader};
use parlens_channel::page::{self, MAX_MODULES};
use parlens_channel::ring::Frame;
use std::ops::Range;
use std::sync::OnceLock;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicU32, AtomicUsize};

/// The ELF header, the program headers and, with any usual linker, the build id.
const HEADER_BYTES: usize = 2048;

#[repr(C, align(8))]
pub struct Scratch {
    header: [u8; HEADER_BYTES],
    notes: [u8; 256],
    pub maps: maps::Buffer,
}

pub struct Module {
    position: usize,
    code: Range<u64>,
    inode: u64,
    /// `None` for generated code.
    pub image: Option<Image>,
    pub is_vdso: bool,
    /// The count of unloads when the kernel last confirmed this mapping.
    confirmed_at: AtomicU32,
}

pub struct Image {
    start: u64,
    fingerprint: u64,
    has_build_id: bool,
    /// Added to the file's addresses when it was loaded.
    bias: u64,
    /// The address of `.eh_frame_hdr`, or zero.
    pub unwind_index: u64,
    /// The segment that holds the unwind tables.
    pub unwind_segment: Range<u64>,
}

/// A slot is reserved through `COUNT` and so has one writer: `set` never waits.
static MODULES: [OnceLock<Module>; MAX_MODULES] = [const { OnceLock::new() }; MAX_MODULES];
static COUNT: AtomicUsize = AtomicUsize::new(0);
static UNLOADS: AtomicU32 = AtomicU32::new(0);

pub fn module_count() -> usize {
    COUNT.load(Relaxed).min(MAX_MODULES)
}

#[inline(always)]
pub fn unloads() -> u32 {
    UNLOADS.load(Relaxed)
}

pub fn note_unload() {
    UNLOADS.fetch_add(1, Relaxed);
}

impl Module {
    pub fn frame(&self, address: u64) -> Frame {
        let in_file = |image: &Image| Frame::new(self.position, address.wrapping_sub(image.bias));
        self.image.as_ref().map_or(Frame::UNKNOWN, in_file)
    }

    fn is_still_loaded(&self, memory: &mut Memory, scratch: &mut Scratch) -> bool {
        let is_recent = self.confirmed_at.load(Relaxed) == unloads();
        self.image.as_ref().map_or(is_recent, |image| {
            (image.has_build_id || is_recent)
                && read_header(image.start, memory, &mut scratch.header) == Some(image.fingerprint)
        })
    }
}

fn known() -> impl Iterator<Item = &'static Module> {
    MODULES[..module_count()].iter().rev().filter_map(OnceLock::get)
}

#[inline(never)]
pub fn find(address: u64, memory: &mut Memory, scratch: &mut Scratch) -> Option<&'static Module> {
    let mut candidates = known().filter(|module| module.code.contains(&address));
    candidates
        .find(|module| module.is_still_loaded(memory, scratch))
        .or_else(|| discover(address, memory, scratch))
}

#[cold]
fn discover(address: u64, memory: &mut Memory, scratch: &mut Scratch) -> Option<&'static Module> {
    let mapping = maps::find(address, &mut scratch.maps).filter(|mapping| mapping.is_executable)?;
    let is_vdso = mapping.path == b"[vdso]";
    let fingerprint = (mapping.inode != 0 || is_vdso)
        .then(|| read_header(mapping.file_start, memory, &mut scratch.header))
        .flatten();
    let is_same = |module: &&Module| {
        (&module.code, module.inode) == (&mapping.range, mapping.inode)
            && module.image.as_ref().is_none_or(|image| Some(image.fingerprint) == fingerprint)
    };
    if let Some(module) = known().find(is_same) {
        module.confirmed_at.store(unloads(), Relaxed);
        return Some(module);
    }
    // Generated code must not crowd out the libraries that are still to come.
    if module_count() >= if fingerprint.is_some() { MAX_MODULES } else { MAX_MODULES / 2 } {
        return None;
    }
    let position = COUNT.fetch_add(1, Relaxed);
    let exported = process::current()?.page().modules.get(position)?;
    exported.path.set(mapping.path.iter().copied());
    let image = fingerprint.and_then(|fingerprint| {
        describe(&mapping, fingerprint, &scratch.header, &mut scratch.notes, memory, exported)
    });
    let (code, inode, confirmed_at) = (mapping.range, mapping.inode, unloads().into());
    MODULES[position].set(Module { position, code, inode, image, is_vdso, confirmed_at }).ok()?;
    MODULES[position].get()
}

fn read_header(start: u64, memory: &mut Memory, header: &mut [u8; HEADER_BYTES]) -> Option<u64> {
    memory.read(start, header)?;
    let words = header.as_chunks::<8>().0.iter().map(|&word| u64::from_ne_bytes(word));
    let folded = words
        .fold(0u64, |hash, word| (hash.rotate_left(23) ^ word).wrapping_mul(0x9e37_79b9_7f4a_7c15));
    Some(folded)
}

fn describe(
    mapping: &Mapping,
    fingerprint: u64,
    header: &[u8],
    notes: &mut [u8],
    memory: &mut Memory,
    exported: &page::Module,
) -> Option<Image> {
    type Elf = FileHeader64<NativeEndian>;
    let order = NativeEndian;
    let segments = Elf::parse(header).ok()?.program_headers(order, header).ok()?;
    let of_type = |wanted| segments.iter().filter(move |segment| segment.p_type(order) == wanted);
    let first = of_type(PT_LOAD).next()?;
    let bias =
        mapping.file_start.wrapping_sub(first.p_vaddr(order).wrapping_sub(first.p_offset(order)));
    let in_memory = |segment: &<Elf as FileHeader>::ProgramHeader| {
        let start = bias.wrapping_add(segment.p_vaddr(order));
        start..start.wrapping_add(segment.p_filesz(order))
    };
    // A file may be mapped twice, and the header that was found belong to the other mapping.
    of_type(PT_LOAD)
        .map(in_memory)
        .find(|range| range.start < mapping.range.end && mapping.range.start < range.end)?;

    let mut has_build_id = false;
    for segment in of_type(PT_NOTE) {
        let len = notes.len().min(segment.p_filesz(order) as usize);
        memory.read(in_memory(segment).start, &mut notes[..len])?;
        let Ok(list) = NoteIterator::<Elf>::new(order, segment.p_align(order), &notes[..len])
        else {
            continue;
        };
        if let Some(note) = list
            .flatten()
            .find(|note| note.name() == b"GNU" && note.n_type(order) == NT_GNU_BUILD_ID)
        {
            exported.build_id.set(note.desc().iter().copied());
            has_build_id = true;
        }
    }
    let unwind_index =
        of_type(PT_GNU_EH_FRAME).next().map_or(0, |segment| in_memory(segment).start);
    let unwind_segment =
        of_type(PT_LOAD).map(in_memory).find(|range| range.contains(&unwind_index)).unwrap_or(0..0);
    Some(Image {
        start: mapping.file_start,
        fingerprint,
        has_build_id,
        bias,
        unwind_index,
        unwind_segment,
    })
}
