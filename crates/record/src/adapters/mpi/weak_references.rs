//! Keeps our exports from passing for functions that the program's MPI does not have.
//!
//! Code that is built for several versions of MPI, as mpi4py's wheels are, refers to the newer
//! functions weakly and tests their addresses. The loader has bound those references to us, so
//! each that would have been null without us is set back to null.

use crate::core::next::{self, Library};
use crate::core::unnoticed;
use libc::{Elf64_Phdr, Elf64_Rela, Elf64_Sym, dl_phdr_info};
use rustix::mm::{MprotectFlags, mprotect};
use std::ffi::{CStr, CString, c_char, c_int, c_void};
use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::Relaxed;

const PAGE: u64 = crate::arch::PAGE as u64;
const DT_STRTAB: u64 = 5;
const DT_SYMTAB: u64 = 6;
const DT_RELA: u64 = 7;
const DT_RELASZ: u64 = 8;
/// How many relocations at the start of the table name no symbol.
const DT_RELACOUNT: u64 = 0x6fff_fff9;
const STB_WEAK: u8 = 2;

struct Reference {
    library: CString,
    name: CString,
    slot: *mut usize,
    is_read_only: bool,
}

/// Cheap unless a library has been loaded since the last call.
#[cold]
pub fn restore() {
    static LOADS_SEEN: AtomicU64 = AtomicU64::new(0);
    let loads = next::loads();
    if LOADS_SEEN.swap(loads, Relaxed) == loads {
        return;
    }
    unnoticed(|| {
        let mut references: Vec<Reference> = Vec::new();
        // SAFETY: `references` outlives the iteration.
        unsafe { libc::dl_iterate_phdr(Some(collect), (&raw mut references).cast()) };
        for reference in references {
            let own_scope = || Library::loaded(&reference.library)?.find(&reference.name);
            if next::find_global(&reference.name).or_else(own_scope).is_none() {
                reference.clear();
            }
        }
        next::clear_error();
    });
}

unsafe extern "C" fn collect(info: *mut dl_phdr_info, _: usize, references: *mut c_void) -> c_int {
    // SAFETY: the loader passes a valid record of a library that stays loaded while it iterates,
    // and `references` is the vector in `restore`.
    unsafe { add_references(&*info, &mut *references.cast()) };
    0
}

unsafe fn add_references(info: &dl_phdr_info, references: &mut Vec<Reference>) -> Option<()> {
    // SAFETY: these are the tables that the loader itself has just used, at their stated sizes.
    unsafe {
        let (base, segments) =
            (info.dlpi_addr, std::slice::from_raw_parts(info.dlpi_phdr, info.dlpi_phnum.into()));
        let segment = |kind| segments.iter().find(|segment: &&Elf64_Phdr| segment.p_type == kind);
        let dynamic = (base + segment(libc::PT_DYNAMIC)?.p_vaddr) as *const [u64; 2];
        let entries = || (0..).map(|index| *dynamic.add(index)).take_while(|&[tag, _]| tag != 0);
        let value = |wanted| entries().find(|&[tag, _]| tag == wanted).map(|[_, value]| value);
        // The loader makes these absolute, unless the table is read-only.
        let address =
            |tag| value(tag).map(|address| if address < base { base + address } else { address });
        let (symbols, names) =
            (address(DT_SYMTAB)? as *const Elf64_Sym, address(DT_STRTAB)? as *const c_char);
        let count = value(DT_RELASZ)? as usize / size_of::<Elf64_Rela>();
        let relocations = std::slice::from_raw_parts(address(DT_RELA)? as *const Elf64_Rela, count);
        let read_only = segment(libc::PT_GNU_RELRO).map_or(0..0, |segment| {
            let start = base + segment.p_vaddr;
            start / PAGE * PAGE..(start + segment.p_memsz) / PAGE * PAGE
        });
        for relocation in relocations.get(value(DT_RELACOUNT).unwrap_or(0) as usize..)? {
            let (symbol, slot) =
                (&*symbols.add((relocation.r_info >> 32) as usize), base + relocation.r_offset);
            if symbol.st_info >> 4 != STB_WEAK || symbol.st_shndx != 0 {
                continue;
            }
            let name = CStr::from_ptr(names.add(symbol.st_name as usize));
            let is_mpi = [&b"MPI_"[..], b"PMPI_", b"mpi_"]
                .iter()
                .any(|prefix| name.to_bytes().starts_with(prefix));
            if is_mpi && slot.is_multiple_of(8) && next::is_ours(*(slot as *const usize)) {
                let (library, is_read_only) =
                    (CStr::from_ptr(info.dlpi_name).into(), read_only.contains(&slot));
                references.push(Reference {
                    library,
                    name: name.into(),
                    slot: slot as *mut usize,
                    is_read_only,
                });
            }
        }
    }
    Some(())
}

impl Reference {
    fn clear(&self) {
        let page = (self.slot as u64 / PAGE * PAGE) as *mut c_void;
        // SAFETY: a word that the loader wrote, on a page that is left as it was found.
        unsafe {
            if !self.is_read_only {
                self.slot.write_volatile(0);
            } else if mprotect(page, PAGE as usize, MprotectFlags::READ | MprotectFlags::WRITE)
                .is_ok()
            {
                self.slot.write_volatile(0);
                let _ = mprotect(page, PAGE as usize, MprotectFlags::READ);
            }
        }
    }
}
