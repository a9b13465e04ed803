//! All threads' time, by kind.

use crate::tree::Kind;
use parlens_model::Nanos;
use serde::{Deserialize, Serialize};
use std::collections::BTreeMap;

#[derive(Debug, Clone, Copy, Default)]
pub struct Times {
    pub compute: Nanos,
    pub mpi: Nanos,
    /// The part of `mpi` in `MPI_Init` and `MPI_Finalize`, where they returned.
    pub mpi_setup: Nanos,
    /// The part of `mpi` that is in no call, but between the polls of a loop that only waits.
    pub mpi_between_polls: Nanos,
    /// The part of `mpi` in calls and loops of polls that never ended.
    pub mpi_blocked: Nanos,
    pub blocked: Nanos,
    pub off_cpu: Nanos,
    pub threading: Nanos,
    pub gpu_calls: Nanos,
    /// No part of the total, which is the threads'.
    pub on_device: Nanos,
}

/// The time of a thread whose kind only the order of its events shows.
#[derive(Default, Serialize, Deserialize)]
pub struct Stalls {
    /// By the kind that its path has.
    pub between_polls: BTreeMap<Kind, Nanos>,
    pub never_returned: Nanos,
    /// That call is `MPI_Init` or `MPI_Finalize`.
    pub is_in_setup: bool,
}

impl Times {
    pub fn total(&self) -> Nanos {
        self.compute + self.mpi + self.blocked + self.off_cpu + self.threading + self.gpu_calls
    }

    pub(crate) fn of(&mut self, kind: Kind) -> &mut Nanos {
        match kind {
            Kind::Mpi => &mut self.mpi,
            Kind::Blocking => &mut self.blocked,
            Kind::OffCpu => &mut self.off_cpu,
            Kind::Function | Kind::Annotation | Kind::NotSampled => &mut self.compute,
            Kind::Threading => &mut self.threading,
            Kind::GpuCall => &mut self.gpu_calls,
            Kind::Kernel | Kind::Copy => &mut self.on_device,
        }
    }

    /// The thread's paths must have been added.
    pub(crate) fn add_stalls(&mut self, stalls: &Stalls) {
        for (&kind, &time) in &stalls.between_polls {
            let moved = time.min(*self.of(kind));
            *self.of(kind) = *self.of(kind) - moved;
            self.mpi += moved;
            self.mpi_between_polls += moved;
        }
        self.mpi_blocked = (self.mpi_blocked + stalls.never_returned).min(self.mpi);
        if stalls.is_in_setup {
            self.mpi_setup = self.mpi_setup - stalls.never_returned;
        }
    }
}
