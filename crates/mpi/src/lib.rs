//! The MPI interface as data. `functions.txt` and `handles.txt` are the source of everything here.

pub mod arguments;
pub mod handles;
mod signature;
mod table;
mod traffic;

pub use signature::{Access, Condition, Factor, Function, Kind, Length, Param, Role};
pub use table::functions;
pub use traffic::Traffic;
