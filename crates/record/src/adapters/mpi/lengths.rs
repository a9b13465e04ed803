//! Reads a call's arguments, and works out how long its arrays are and which of them count.

use super::abi::{Abi, pmpi};
use super::objects::{Ranks, objects};
use super::plan::{Plan, Planned};
use crate::arch::Call;
use parlens_mpi::arguments::Status;
use parlens_mpi::{Access, Condition, Kind, Length};

/// Longer arrays are recorded as missing, and longer texts are cut.
const MAX_ELEMENTS: usize = 1 << 20;
const MAX_TEXT_BYTES: usize = 512;

#[derive(Clone, Copy)]
pub struct Arguments<P = &'static Plan> {
    pub abi: &'static Abi,
    pub planned: P,
    pub call: Call,
}

impl<P: Planned> Arguments<P> {
    #[inline(always)]
    pub fn plan(self) -> &'static Plan {
        self.planned.get()
    }

    /// For slow paths, which are compiled once for all functions.
    #[inline(always)]
    pub fn general(self) -> Arguments {
        Arguments { abi: self.abi, planned: self.plan(), call: self.call }
    }

    /// An integer, sign-extended, or a handle: a scalar's value, or one element of an array.
    /// `None` if the pointer to it is null.
    #[inline(always)]
    pub fn element(self, position: usize, index: usize) -> Option<u64> {
        let (param, word) = (self.plan().params[position], self.call.argument(position));
        let is_int =
            matches!(param.kind, Kind::Int | Kind::Weight | Kind::Rank | Kind::Peer | Kind::Tag);
        let is_long = param.kind == Kind::Long;
        if param.access == Access::In && param.length == Length::Scalar {
            return Some(if is_int {
                word as i32 as u64
            } else if is_long {
                word
            } else {
                self.abi.handle(param.kind, word)
            });
        }
        // SAFETY: MPI itself reads or has written this element. Fortran aligns to four bytes only.
        (word != 0).then(|| unsafe {
            if is_int {
                (word as *const i32).add(index).read_unaligned() as u64
            } else if is_long || self.abi.handle_bytes(param.kind) == 8 {
                (word as *const u64).add(index).read_unaligned()
            } else {
                (word as *const u32).add(index).read_unaligned().into()
            }
        })
    }

    #[inline(always)]
    pub fn status(self, position: usize, index: usize, with_error: bool) -> Status {
        const ABSENT: &[u64; 4] = &[0; 4];
        let word = self.call.argument(position);
        let is_absent = word == 0 || word == self.abi.status_ignore;
        let address = if is_absent {
            ABSENT.as_ptr() as u64
        } else {
            word + (index * self.abi.status_bytes) as u64
        };
        // SAFETY: one of the statuses that the call was given, or zeros.
        unsafe { self.abi.status(address, with_error) }
    }

    pub fn text(&self, position: usize) -> &[u8] {
        let start = self.call.argument(position) as *const u8;
        if start.is_null() {
            return &[];
        }
        // SAFETY: a string that MPI itself reads or has written.
        unsafe { std::slice::from_raw_parts(start, libc::strnlen(start.cast(), MAX_TEXT_BYTES)) }
    }

    /// The communicator, window or file that the call acts on.
    #[inline(always)]
    pub fn scope_handle(self) -> Option<(Kind, u64)> {
        let position = self.plan().scope?;
        Some((self.plan().params[position].kind, self.element(position, 0)?))
    }

    #[inline(always)]
    pub fn is_significant(self, condition: Condition, ranks: Option<&Ranks>) -> bool {
        let root = || {
            self.plan()
                .root
                .map_or(-1, |position| self.abi.rank(self.call.argument(position) as i32))
        };
        let is_root = || ranks.is_some_and(|ranks| ranks.scope.is_root(root()));
        let is_in_place = |position: usize| {
            self.plan().params[position].kind == Kind::Buffer
                && self.call.argument(position) == self.abi.in_place
        };
        // A scatter's or gather's other buffer is ignored off the root, and may hold anything.
        let copies = || !(0..self.plan().params.len()).any(is_in_place);
        match condition {
            Condition::Always => true,
            Condition::Root => is_root(),
            Condition::Leaf => root() >= 0 && (!is_root() || copies()),
            Condition::Copy => copies(),
            Condition::Flag => self
                .plan()
                .flag
                .and_then(|flag| self.element(flag, 0))
                .is_some_and(|flag| flag != 0),
        }
    }

    /// Like [`Self::length_in`], for callers that are not in a hurry.
    pub fn length(self, position: usize) -> Option<usize> {
        let ranks = self.scope_handle().and_then(|key| objects().scopes.get(&key).cloned());
        self.length_in(position, ranks.as_deref())
    }

    /// `None` if the array is missing, or if its length cannot be known.
    #[inline(always)]
    pub fn length_in(self, position: usize, ranks: Option<&Ranks>) -> Option<usize> {
        let (param, address) = (self.plan().params[position], self.call.argument(position));
        // A count may be `MPI_UNDEFINED`, which stands for none.
        let count = |position: u8| Some((self.element(position.into(), 0)? as i64).max(0) as usize);
        let len = match param.length {
            Length::Scalar => return Some(1),
            Length::Param(other) => count(other)?,
            Length::Triples(other) => count(other)?.checked_mul(3)?,
            Length::Sum(_) | Length::Last(_) | Length::Contents => {
                self.general().rare_length(param.length)?
            }
            Length::Peers => ranks?.scope.peers() as usize,
            Length::Size => ranks?.scope.size as usize,
            Length::InDegree => ranks?.indegree as usize,
            Length::OutDegree => ranks?.scope.outdegree as usize,
            Length::InDegreeUpTo(other) => count(other)?.min(ranks?.indegree as usize),
            Length::OutDegreeUpTo(other) => count(other)?.min(ranks?.scope.outdegree as usize),
            Length::Dims => ranks?.dims as usize,
        };
        let is_missing =
            address == 0 || (param.kind == Kind::Weight && self.abi.no_weights.contains(&address));
        (len == 0 || (!is_missing && len <= MAX_ELEMENTS)).then_some(len)
    }

    #[cold]
    fn rare_length(self, length: Length) -> Option<usize> {
        let value =
            |array: u8, index| usize::try_from(self.element(array.into(), index)? as i64).ok();
        match length {
            Length::Sum(array) => {
                (0..self.length(array.into())?).map(|index| value(array, index)).sum()
            }
            Length::Last(array) => {
                self.length(array.into())?.checked_sub(1).map_or(Some(0), |last| value(array, last))
            }
            _ => {
                let (datatype, mut datatypes, mut other) = (self.element(0, 0)?, 0u64, 0u64);
                let (wanted, unwanted) = (&raw mut datatypes, &raw mut other);
                // SAFETY: the program has just taken this datatype apart; each pointer has room.
                let found = unsafe {
                    pmpi!(
                        c"PMPI_Type_get_envelope_c",
                        datatype,
                        unwanted,
                        unwanted,
                        unwanted,
                        wanted,
                        unwanted
                    ) || pmpi!(
                        c"PMPI_Type_get_envelope",
                        datatype,
                        unwanted,
                        unwanted,
                        wanted,
                        unwanted
                    )
                };
                found.then_some(datatypes as usize)
            }
        }
    }
}
