//! Hands the DWARF sections of a file to the parser.

use std::ffi::OsStr;
use std::os::unix::ffi::OsStrExt;
use std::path::Path;

use addr2line::SplitDwarfLoad;
use gimli::{Dwarf, SectionId};

use crate::elf::{Elf, Reader};

/// Decompression dominates the cost, so the sections about variables and macros are left out.
const NEEDED: [SectionId; 10] = [
    SectionId::DebugAbbrev,
    SectionId::DebugAddr,
    SectionId::DebugAranges,
    SectionId::DebugInfo,
    SectionId::DebugLine,
    SectionId::DebugLineStr,
    SectionId::DebugRanges,
    SectionId::DebugRngLists,
    SectionId::DebugStr,
    SectionId::DebugStrOffsets,
];

pub fn load<'data>(file: &Elf<'data>) -> Option<Dwarf<Reader<'data>>> {
    load_named(file, |id| Some(id.name()))
}

/// The `.dwo` file of a unit, from where it was compiled or from beside the binary.
pub fn load_split<'data>(
    binary: &Elf<'data>,
    wanted: &SplitDwarfLoad<Reader<'data>>,
) -> Option<Dwarf<Reader<'data>>> {
    let as_path = |text: Reader<'data>| Path::new(OsStr::from_bytes(text.slice()));
    let name = as_path(wanted.path?);
    let compiled = wanted.comp_dir.map_or(Path::new(""), as_path).join(name);
    let beside = binary.path.with_file_name(name.file_name()?);
    [compiled, beside].iter().find_map(|path| {
        let mut dwarf = load_named(&Elf::open(path, binary.storage).ok()?, SectionId::dwo_name)?;
        dwarf.make_dwo(&wanted.parent);
        let unit = dwarf.unit(dwarf.units().next().ok()??).ok()?;
        (unit.dwo_id == Some(wanted.dwo_id)).then_some(dwarf)
    })
}

fn load_named<'data>(
    file: &Elf<'data>,
    name: fn(SectionId) -> Option<&'static str>,
) -> Option<Dwarf<Reader<'data>>> {
    Dwarf::load(|id| Ok::<_, ()>(file.section(name(id).filter(|_| NEEDED.contains(&id))))).ok()
}
