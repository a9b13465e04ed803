//! A row of the table, in the form that a wrapper needs.

use super::entries::PLANS;
use crate::arch::{Call, Returned};
use crate::core::next::Next;
use parlens_mpi::{Kind, Param, Role};
use std::ffi::CStr;

pub struct Plan {
    /// The position in `parlens_mpi::functions()`.
    pub function: u16,
    /// The same for a function and its large-count form.
    pub family: u16,
    pub role: Role,
    pub params: &'static [Param],
    /// Positions of the parameters that others depend on.
    pub scope: Option<usize>,
    pub root: Option<usize>,
    /// `flag`, or else `outcount`.
    pub flag: Option<usize>,
    pub status: Option<usize>,
    /// The call makes something that later calls refer to.
    pub tracks: bool,
}

impl Plan {
    #[inline(always)]
    pub fn succeeded(&self, returned: Returned) -> bool {
        matches!(self.role, Role::Clock | Role::Seconds | Role::Address)
            || returned.word as i32 == 0
    }

    /// Whether a finished call only read the clock, or polled and found nothing.
    #[inline(always)]
    pub fn is_idle(&self, call: Call, returned: Returned) -> bool {
        match (self.role, self.flag) {
            (Role::Clock, _) => true,
            (Role::Poll, Some(flag)) if self.succeeded(returned) => {
                // SAFETY: a poll that succeeded has written its flag.
                unsafe { *(call.argument(flag) as *const i32) == 0 }
            }
            _ => false,
        }
    }
}

/// Where a wrapper finds its plan: in its type, so that it compiles down to that one function's
/// work, or behind a pointer.
pub trait Planned: Copy {
    const FIXED: Option<&'static Plan>;

    fn get(self) -> &'static Plan;
}

#[derive(Clone, Copy)]
pub struct Fixed<const FUNCTION: usize>;

impl<const FUNCTION: usize> Planned for Fixed<FUNCTION> {
    const FIXED: Option<&'static Plan> = Some(&PLANS[FUNCTION]);

    #[inline(always)]
    fn get(self) -> &'static Plan {
        const { &PLANS[FUNCTION] }
    }
}

impl Planned for &'static Plan {
    const FIXED: Option<&'static Plan> = None;

    #[inline(always)]
    fn get(self) -> &'static Plan {
        self
    }
}

/// Runs `$body` for each recorded input, or output, of a fixed plan, as straight-line code.
macro_rules! for_each_recorded {
    ($planned:ty, $after:expr, |$position:ident| $body:expr) => {
        for_each_recorded!(@ $planned, $after, $position, $body, 0 1 2 3 4 5 6 7 8 9 10 11 12)
    };
    (@ $planned:ty, $after:expr, $position:ident, $body:expr, $($number:literal)*) => {$(
        if const { $crate::adapters::mpi::plan::is_recorded(<$planned>::FIXED, $number, $after) } {
            let $position = $number;
            $body;
        }
    )*};
}
pub(super) use for_each_recorded;

pub const fn is_recorded(plan: Option<&Plan>, position: usize, after: bool) -> bool {
    let Some(plan) = plan else { return false };
    position < plan.params.len() && {
        let Param { kind, access, .. } = plan.params[position];
        !matches!(kind, Kind::Pointer)
            && if after { access.reads_after() } else { access.reads_before() }
    }
}

pub struct Symbol {
    pub next: Next,
    function: u16,
}

impl Symbol {
    pub const fn new(name: &'static CStr, function: u16) -> Self {
        Self { next: Next::new(name), function }
    }

    pub fn plan(&self) -> &'static Plan {
        &PLANS[usize::from(self.function)]
    }
}
