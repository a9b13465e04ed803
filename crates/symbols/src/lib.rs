//! Turns code addresses of an ELF file into readable names, outside the measured program.
//!
//! Each address is answered by the best evidence that really covers it: DWARF, then a symbol,
//! then the file name and the offset at which the surrounding function starts. A nearby name is
//! never used, because a wrong name misleads more than a missing one.

mod debug_files;
mod dwarf;
mod elf;
mod error;
mod names;
mod resolver;
mod symbol_table;
mod unwind_table;

use std::path::Path;

pub use error::Error;
pub use names::{kernel_name, short_name};
pub use parlens_model::{Source, Symbol};

/// For each address (an ELF virtual address, i.e. load bias removed), its frames, outermost
/// first: the physical function, then each inlined call. Never empty.
///
/// Addresses are taken as they are, so subtract one from a return address first. Unless
/// `build_id` is empty, it must be the file's GNU build id.
pub fn resolve(path: &Path, build_id: &[u8], addresses: &[u64]) -> Result<Vec<Vec<Symbol>>, Error> {
    let storage = elf::Storage::default();
    let file = elf::Elf::open(path, &storage)?;
    if !build_id.is_empty() && file.build_id() != Some(build_id) {
        return Err(Error::Rebuilt { path: path.into() });
    }
    // Unpacking the C library's DWARF takes longer than all else at the end of a job, for lines
    // that no user can change.
    let detail = if is_c_runtime(path) { Detail::Functions } else { Detail::Lines };
    Ok(resolver::resolve_all(&file, addresses, detail))
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Detail {
    Functions,
    Lines,
}

/// Whether a file is the C library or the loader.
pub fn is_c_runtime(path: &Path) -> bool {
    let name = path.file_name().unwrap_or_default().to_string_lossy();
    ["libc.so", "libc-2", "libpthread", "ld-linux", "ld-2"]
        .iter()
        .any(|prefix| name.starts_with(prefix))
}

/// The name of code that has no other, such as `libfoo.so.1+0x1234`.
pub fn library_and_offset(path: &Path, address: u64) -> String {
    let library = path.file_name().unwrap_or(path.as_os_str());
    format!("{}+{address:#x}", library.display())
}
