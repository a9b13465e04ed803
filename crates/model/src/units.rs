//! Numbers that must not be mixed up.

use serde::{Deserialize, Serialize};
use std::fmt;
use std::ops::{Add, AddAssign, Sub};

/// A duration, or the time since the first event. Arithmetic saturates, since inputs may be damaged.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct Nanos(pub u64);

impl Nanos {
    pub const ZERO: Self = Self(0);
    pub const MAX: Self = Self(u64::MAX);

    pub fn seconds(self) -> f64 {
        self.0 as f64 / 1e9
    }

    pub fn from_seconds(seconds: f64) -> Self {
        Self((seconds * 1e9).round() as u64)
    }

    /// `self × part / whole`.
    pub fn share(self, part: Self, whole: Self) -> Self {
        Self((u128::from(self.0) * u128::from(part.0) / u128::from(whole.0.max(1))) as u64)
    }
}

impl Add for Nanos {
    type Output = Self;

    #[inline(always)]
    fn add(self, other: Self) -> Self {
        Self(self.0.saturating_add(other.0))
    }
}

impl AddAssign for Nanos {
    #[inline(always)]
    fn add_assign(&mut self, other: Self) {
        *self = *self + other;
    }
}

impl Sub for Nanos {
    type Output = Self;

    #[inline(always)]
    fn sub(self, other: Self) -> Self {
        Self(self.0.saturating_sub(other.0))
    }
}

impl std::iter::Sum for Nanos {
    fn sum<I: Iterator<Item = Self>>(parts: I) -> Self {
        parts.fold(Self::ZERO, Add::add)
    }
}

macro_rules! id {
    ($(#[$doc:meta] $name:ident),* $(,)?) => {$(
        #[$doc]
        #[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Hash, PartialOrd, Ord, Serialize, Deserialize)]
        pub struct $name(pub u32);

        impl $name {
            pub const fn index(self) -> usize {
                self.0 as usize
            }
        }

        impl fmt::Display for $name {
            fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
                self.0.fmt(formatter)
            }
        }
    )*};
}

id! {
    /// A rank of `MPI_COMM_WORLD`. Later jobs, and then other processes, are numbered on from there.
    Rank,
    /// A position in `Definitions::locations`.
    LocationId,
    /// A position in `Definitions::sites`.
    SiteId,
    /// A position in `Definitions::stacks`.
    StackId,
    /// A position in `Definitions::frames`.
    FrameId,
}

impl StackId {
    pub const EMPTY: Self = Self(0);
}

impl FrameId {
    /// Code without a name, or callers that could not be found.
    pub const UNKNOWN: Self = Self(0);
}

impl SiteId {
    /// A site whose definition was lost.
    pub const UNKNOWN: Self = Self(0);
}
