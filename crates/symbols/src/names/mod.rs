//! From the names that linkers see to the names that programmers wrote.

mod fortran;
mod short;
mod suffix;

pub use fortran::{Fortran, MAIN_PROGRAM};
pub use short::short_name;
pub use suffix::without_version;

use crate::symbol_table::SymbolTable;

/// The name to show for a linker symbol, whichever of its aliases and clones it is.
pub fn function_name(symbol: &str, symbols: &SymbolTable, fortran: Fortran) -> String {
    let (stem, suffix) = suffix::split(symbol);
    let stem = match is_mangled(stem) {
        true => stem,
        false => symbols.public_alias(stem).map_or(stem, without_version),
    };
    demangle(stem, fortran) + &suffix
}

/// The name to show for a GPU kernel's symbol.
pub fn kernel_name(symbol: &str) -> String {
    // nvcc puts its file's name before that of a kernel with internal linkage.
    let mangled = symbol.find("__Z").filter(|_| symbol.starts_with("__nv_static_"));
    let symbol = &symbol[mangled.map_or(0, |position| position + 1)..];
    Some(symbol)
        .filter(|_| is_mangled(symbol))
        .and_then(demangle_cpp)
        .unwrap_or_else(|| symbol.into())
}

/// Whether the symbol spells out a C++ or Rust path.
pub fn is_mangled(symbol: &str) -> bool {
    symbol.starts_with("_Z") || symbol.starts_with("_R")
}

fn demangle(stem: &str, fortran: Fortran) -> String {
    // Rust comes first: its legacy names are also valid C++, but end in a hash.
    let demangled = match is_mangled(stem) {
        true => demangle_rust(stem).or_else(|| demangle_cpp(stem)),
        false => fortran.demangle(stem),
    };
    // glibc calls its own functions through `__GI_` aliases.
    demangled.unwrap_or_else(|| stem.strip_prefix("__GI_").unwrap_or(stem).to_owned())
}

fn demangle_rust(symbol: &str) -> Option<String> {
    Some(format!("{:#}", rustc_demangle::try_demangle(symbol).ok()?))
}

fn demangle_cpp(symbol: &str) -> Option<String> {
    let (prefix, target) = match thunk_target(symbol) {
        Some(target) => ("thunk to ", format!("_Z{target}")),
        None => ("", symbol.to_owned()),
    };
    let options = cpp_demangle::DemangleOptions::new().no_return_type();
    let name = cpp_demangle::Symbol::new(target).ok()?.demangle_with_options(&options).ok()?;
    Some(format!("{prefix}{name}"))
}

/// Skips the offsets of a thunk, which would bury the name of its method in brackets.
fn thunk_target(symbol: &str) -> Option<&str> {
    let offsets = match symbol.get(..4)? {
        "_ZTh" => 1,
        "_ZTv" => 2,
        _ => return None,
    };
    symbol[4..].splitn(offsets + 1, '_').nth(offsets)
}

#[cfg(test)]
mod tests;
