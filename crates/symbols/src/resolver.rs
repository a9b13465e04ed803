//! Combines DWARF, symbols and unwind extents into the frames of each address.

use std::collections::HashMap;
use std::panic::{self, AssertUnwindSafe};
use std::path::Path;

use crate::Detail;
use crate::dwarf::DebugInfo;
use crate::elf::Elf;
use crate::names::{self, Fortran};
use crate::symbol_table::SymbolTable;
use crate::unwind_table::UnwindTable;
use crate::{Symbol, debug_files, library_and_offset};

pub fn resolve_all(binary: &Elf, addresses: &[u64], detail: Detail) -> Vec<Vec<Symbol>> {
    if addresses.is_empty() {
        return Vec::new();
    }
    let root = Path::new(debug_files::SYSTEM_ROOT);
    let separate = match binary.has_dwarf() {
        true => None,
        false => debug_files::separate(binary, root),
    };
    let symbols = SymbolTable::new(binary, separate.as_ref());
    let fortran = Fortran::of_runtime(&binary.needed_libraries());
    let debug_info = contain_panic(|| {
        (detail == Detail::Lines).then_some(())?;
        DebugInfo::load(separate.as_ref().unwrap_or(binary), root, &symbols, fortran)
    });
    let mut physical = PhysicalNames {
        binary,
        symbols: &symbols,
        unwind: UnwindTable::new(binary),
        fortran,
        demangled: HashMap::new(),
    };

    let frames_at = |&address: &u64| {
        let frames = contain_panic(|| debug_info.as_ref()?.frames(address)).unwrap_or_default();
        let mut frames = frames.into_iter();
        // An inlined call without a name adds nothing, but the physical function must have one.
        let outermost = frames.next().unwrap_or_default();
        let function = outermost.function.unwrap_or_else(|| physical.name(address));
        let inlined = frames
            .filter_map(|frame| Some(Symbol { function: frame.function?, source: frame.source }));
        let outermost = Symbol { function, source: outermost.source };
        std::iter::once(outermost).chain(inlined).collect()
    };
    addresses.iter().map(frames_at).collect()
}

/// The DWARF parsers report damage as errors. Should they miss a case, a finished job must
/// still get its report, with the names that symbols give.
fn contain_panic<T>(read: impl FnOnce() -> Option<T>) -> Option<T> {
    panic::catch_unwind(AssertUnwindSafe(read)).ok()?
}

/// Names the functions that DWARF does not.
struct PhysicalNames<'a, 'data> {
    binary: &'a Elf<'data>,
    symbols: &'a SymbolTable<'data>,
    unwind: UnwindTable<'data>,
    fortran: Fortran,
    demangled: HashMap<&'data str, String>,
}

impl<'data> PhysicalNames<'_, 'data> {
    fn name(&mut self, address: u64) -> String {
        if let Some(symbol) = self.symbols.containing(address) {
            return self.demangle(symbol);
        }
        let start = match self.unwind.at_or_before(address) {
            Some(function) if function.contains(&address) => {
                match self.symbols.sizeless_at(function.start) {
                    Some(symbol) => return self.demangle(symbol),
                    None => function.start,
                }
            }
            previous => self.gap_start(address, previous.map(|function| function.end)),
        };
        library_and_offset(&self.binary.path, start)
    }

    /// Code that nothing describes is named per gap, or each instruction would be a function.
    fn gap_start(&self, address: u64, previous_function_end: Option<u64>) -> u64 {
        let Some(section_start) = self.binary.code_section_start(address) else {
            return address;
        };
        let ends = [previous_function_end, self.symbols.previous_end(address)];
        ends.into_iter().flatten().fold(section_start, u64::max)
    }

    fn demangle(&mut self, symbol: &'data str) -> String {
        let demangle = || names::function_name(symbol, self.symbols, self.fortran);
        self.demangled.entry(symbol).or_insert_with(demangle).clone()
    }
}
