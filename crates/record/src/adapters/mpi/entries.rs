//! The exported symbols, which `build.rs` writes from the table.

use super::fortran::from_fortran;
use super::plan::{Plan, Symbol};
use super::{from_c, from_c_hot};
use parlens_mpi::{Access, Condition, Kind, Length, Param, Role};

include!(concat!(env!("OUT_DIR"), "/mpi.rs"));
