//! What compilers and linkers append to a function's symbol.

/// Marks of a copy or a piece of a function, which is still the same function to its author.
const CLONE_MARKS: [&str; 9] = [
    "cold",
    "constprop",
    "isra",
    "llvm",
    "localalias",
    "lto_priv",
    "part",
    "specialized",
    "__uniq",
];

pub fn without_version(symbol: &str) -> &str {
    symbol.split_once('@').map_or(symbol, |(name, _)| name)
}

/// The function's own symbol, and the suffixes worth showing, such as `._omp_fn.0`.
pub fn split(symbol: &str) -> (&str, String) {
    let symbol = without_version(symbol);
    // Dots are also part of legacy Rust paths and of the names of gfortran's submodules.
    let skipped = rust_hash_position(symbol).or_else(|| symbol.find("_MOD_")).unwrap_or(0);
    let stem_length = match symbol[skipped..].find('.') {
        Some(dot) if skipped + dot > 0 => skipped + dot,
        _ => return (symbol, String::new()),
    };
    let mut kept = String::new();
    // A number goes with the word before it. With no word, it only makes a local name unique.
    let mut keep = false;
    for piece in symbol[stem_length + 1..].split('.') {
        if !piece.starts_with(|first: char| first.is_ascii_digit()) {
            keep = !CLONE_MARKS.contains(&piece);
        }
        if keep {
            kept.extend([".", piece]);
        }
    }
    (&symbol[..stem_length], kept)
}

fn rust_hash_position(symbol: &str) -> Option<usize> {
    let position = symbol.rfind("17h")?;
    let (digits, rest) = symbol.as_bytes()[position + 3..].split_at_checked(16)?;
    (digits.iter().all(u8::is_ascii_hexdigit) && rest.starts_with(b"E")).then_some(position)
}
