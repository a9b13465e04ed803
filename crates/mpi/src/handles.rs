//! The predefined handles, and their values in each family of MPI libraries.

use crate::Kind;
use crate::table::{kind, rows};
use std::sync::LazyLock;

pub struct Predefined {
    pub kind: Kind,
    pub name: &'static str,
    /// Open MPI's handles are the addresses of exported objects.
    pub open_mpi_symbol: Option<&'static str>,
    pub mpich: Option<u64>,
    pub standard_abi: Option<u64>,
}

impl Predefined {
    pub fn is_null(&self) -> bool {
        self.name.ends_with("_NULL")
    }
}

pub fn predefined() -> &'static [Predefined] {
    static HANDLES: LazyLock<Vec<Predefined>> =
        LazyLock::new(|| rows(include_str!("../handles.txt")).map(parse).collect());
    &HANDLES
}

fn parse(row: &'static str) -> Predefined {
    let columns: Vec<&str> = row.split_whitespace().collect();
    let value = |text: &str| Some(u64::from_str_radix(text.strip_prefix("0x")?, 16).expect("hex"));
    Predefined {
        kind: kind(columns[0]),
        name: columns[1],
        open_mpi_symbol: Some(columns[2]).filter(|&symbol| symbol != "-"),
        mpich: value(columns[3]),
        standard_abi: value(columns[4]),
    }
}

/// A handle as it is recorded: the same in every MPI if it is predefined, else the program's value.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
pub enum Handle {
    Predefined(usize),
    Created(u64),
}

impl Handle {
    pub const fn code(self) -> u64 {
        match self {
            Self::Predefined(position) => (position as u64) << 1,
            Self::Created(value) => value << 1 | 1,
        }
    }

    pub const fn from_code(code: u64) -> Self {
        if code & 1 == 0 {
            Self::Predefined((code >> 1) as usize)
        } else {
            Self::Created(code >> 1)
        }
    }

    pub fn name(self) -> Option<&'static str> {
        match self {
            Self::Predefined(position) => predefined().get(position).map(|handle| handle.name),
            Self::Created(_) => None,
        }
    }
}
