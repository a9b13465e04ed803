use std::io;
use std::path::PathBuf;

/// Why no address of a file can be named.
#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error("cannot read {}: {reason}", path.display())]
    Unreadable { path: PathBuf, reason: io::Error },
    #[error("{} is not an ELF file, or is damaged", path.display())]
    NotElf { path: PathBuf },
    #[error("{} was rebuilt after the program loaded it (its build id differs)", path.display())]
    Rebuilt { path: PathBuf },
}
