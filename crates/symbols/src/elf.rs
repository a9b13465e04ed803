//! An ELF file mapped into memory.

use std::borrow::Cow;
use std::fs::{self, File};
use std::io;
use std::os::unix::fs::OpenOptionsExt;
use std::path::{Path, PathBuf};

use gimli::RunTimeEndian;
use memmap2::Mmap;
use object::read::elf::{ElfFile, FileHeader};
use object::{Object, ObjectSection, SectionKind};
use typed_arena::Arena;

use crate::Error;

pub type Reader<'data> = gimli::EndianSlice<'data, RunTimeEndian>;

/// Owns the bytes that parsers borrow, so that more files can be opened halfway through.
#[derive(Default)]
pub struct Storage {
    mapped: Arena<Mmap>,
    decompressed: Arena<Vec<u8>>,
}

pub struct Elf<'data> {
    pub path: PathBuf,
    pub bytes: &'data [u8],
    pub object: object::File<'data>,
    pub storage: &'data Storage,
}

impl<'data> Elf<'data> {
    pub fn open(path: &Path, storage: &'data Storage) -> Result<Self, Error> {
        let mapped = map_regular_file(path)
            .map_err(|reason| Error::Unreadable { path: path.into(), reason })?;
        let bytes: &[u8] = storage.mapped.alloc(mapped);
        let object = object::File::parse(bytes)
            .ok()
            .filter(|object| object.format() == object::BinaryFormat::Elf)
            .ok_or_else(|| Error::NotElf { path: path.into() })?;
        Ok(Self { path: path.into(), bytes, object, storage })
    }

    pub fn build_id(&self) -> Option<&'data [u8]> {
        self.object.build_id().ok()?
    }

    pub fn has_dwarf(&self) -> bool {
        self.object.has_debug_symbols()
    }

    /// The decompressed contents of a section; empty if it is missing or damaged.
    pub fn section(&self, name: Option<&str>) -> Reader<'data> {
        let section = name.and_then(|name| self.object.section_by_name(name));
        let bytes = match section.and_then(|section| section.uncompressed_data().ok()) {
            Some(Cow::Borrowed(bytes)) => bytes,
            Some(Cow::Owned(bytes)) => self.storage.decompressed.alloc(bytes),
            None => &[][..],
        };
        let endian = match self.object.is_little_endian() {
            true => RunTimeEndian::Little,
            false => RunTimeEndian::Big,
        };
        Reader::new(bytes, endian)
    }

    pub fn section_address(&self, name: &str) -> u64 {
        self.object.section_by_name(name).map_or(0, |section| section.address())
    }

    /// Where the section of code that holds `address` starts.
    pub fn code_section_start(&self, address: u64) -> Option<u64> {
        self.object
            .sections()
            .filter(|section| section.kind() == SectionKind::Text && section.address() <= address)
            .find(|section| address - section.address() < section.size())
            .map(|section| section.address())
    }

    pub fn needed_libraries(&self) -> Vec<&'data [u8]> {
        match &self.object {
            object::File::Elf32(file) => needed_libraries(file),
            object::File::Elf64(file) => needed_libraries(file),
            _ => Vec::new(),
        }
    }
}

fn needed_libraries<'data, H: FileHeader>(file: &ElfFile<'data, H>) -> Vec<&'data [u8]> {
    let Ok(table) = file.elf_dynamic_table() else {
        return Vec::new();
    };
    table
        .iter()
        .filter(|entry| entry.tag == object::elf::DT_NEEDED)
        .filter_map(|entry| table.string(entry).ok())
        .collect()
}

fn map_regular_file(path: &Path) -> io::Result<Mmap> {
    // Asked before opening, because merely opening a device can have effects.
    if !fs::metadata(path)?.is_file() {
        return Err(io::Error::other("not a regular file"));
    }
    // Should a FIFO take the file's place just now, the mapping fails and nothing hangs.
    let file = File::options().read(true).custom_flags(libc::O_NONBLOCK).open(path)?;
    // SAFETY: the mapping is read-only and lasts for one call of `resolve`. As the dynamic
    // loader does, we rely on binaries being replaced, as linkers do, and not changed in place.
    unsafe { Mmap::map(&file) }
}
