//! Everything about a recording but its events.

use crate::gpu::{Device, KernelCounter};
use crate::{FrameId, LocationId, Nanos, Rank, SiteId, StackId};
use serde::{Deserialize, Serialize};
use std::fmt;
use std::ops::Range;
use std::sync::Arc;

#[derive(Debug, Default)]
pub struct Definitions {
    /// In order of rank.
    pub processes: Vec<Process>,
    pub locations: Vec<Location>,
    pub sites: Vec<Site>,
    /// Each comes after its parent. The first is the empty stack.
    pub stacks: Vec<Stack>,
    /// For each instruction, its function and then those inlined there. The first is unknown code.
    pub frames: Vec<Vec<Symbol>>,
    pub nodes: usize,
    /// Otherwise the processes of one host share a clock.
    pub has_clock_per_process: bool,
    pub devices: Vec<Device>,
    /// Whether any part of the input is missing or unreadable.
    pub is_damaged: bool,
    /// What the input lacks, in sentences.
    pub warnings: Vec<String>,
    pub lost_events: u64,
    /// What recording cost apart from the events themselves, and what each event cost.
    pub fixed_cost: Nanos,
    pub seconds_per_event: f64,
}

impl Definitions {
    /// The frames of a stack, innermost first.
    pub fn frames_of(&self, stack: StackId) -> impl Iterator<Item = FrameId> {
        std::iter::successors(Some(stack), |stack| Some(self.stacks[stack.index()].parent))
            .take_while(|&stack| stack != StackId::EMPTY)
            .map(|stack| self.stacks[stack.index()].frame)
    }

    /// The innermost function of a stack, with the line in it.
    pub fn innermost(&self, stack: StackId) -> Option<&Symbol> {
        self.frames[self.frames_of(stack).next()?.index()].last()
    }

    pub fn name_of<'a>(&'a self, site: &'a Site) -> &'a str {
        match &site.callee {
            Callee::Mpi(function) => &function.name,
            Callee::Named(named) => &named.name,
            Callee::Function => {
                let frame = self.frames_of(site.stack).next().unwrap_or(FrameId::UNKNOWN);
                &self.frames[frame.index()][0].function
            }
        }
    }
}

#[derive(Debug)]
pub struct Process {
    pub rank: Rank,
    /// `None` if it never initialised MPI.
    pub job: Option<Job>,
    pub host: String,
    pub pid: u32,
    pub program: String,
    pub command: Vec<String>,
    pub ending: Ending,
    /// The first is the thread that it started with.
    pub locations: Vec<LocationId>,
    pub kernel_counters: Vec<KernelCounter>,
}

#[derive(Debug, Clone)]
pub struct Job {
    /// The [`Rank`] of this job's rank 0.
    pub first_rank: Rank,
    pub size: u32,
    pub library: String,
}

/// Stored in experiments: add variants at the end.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Ending {
    /// Still running, or the recording stops before the process did.
    Unfinished,
    Exited,
    /// It ended inside MPI: by `MPI_Abort`, or by a fatal error.
    Aborted,
    /// By a signal, its own or another's.
    Killed,
}

#[derive(Debug)]
pub struct Location {
    pub span: Range<Nanos>,
    pub kind: LocationKind,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum LocationKind {
    Thread,
    /// A GPU's queue, which is idle between its events. A stream whose work overlaps has several
    /// locations. `device` is a position in `Definitions::devices`.
    Stream {
        device: usize,
        number: u32,
    },
    /// Holds annotations that belong to no thread.
    Ranges,
}

/// Something that is entered and left, and the path to it.
#[derive(Debug, Clone)]
pub struct Site {
    pub callee: Callee,
    pub stack: StackId,
    /// For a GPU's work, the sites that were open as it was launched, outermost first.
    pub launch: Vec<SiteId>,
}

#[derive(Debug, Clone)]
pub enum Callee {
    Mpi(Arc<parlens_mpi::Function>),
    Named(Named),
    /// An instrumented function: the innermost frame of the site's stack.
    Function,
}

/// Something known by its name. The site's stack, if any, is its caller's.
#[derive(Debug, Clone)]
pub struct Named {
    pub name: String,
    pub class: Class,
    /// Where it is defined.
    pub source: Option<Source>,
}

/// Stored in experiments: add variants at the end.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub enum Class {
    /// A sleep or a blocking call of the C library.
    Blocking,
    /// A stretch of code that the program has named.
    Annotation,
    /// A call to a GPU's runtime, its driver or its collectives.
    GpuCall,
    Kernel,
    /// A GPU copies or fills memory.
    Copy,
    /// A function that another tool has recorded.
    Function,
    /// An MPI call whose arguments were not recorded.
    Mpi,
    /// A call or construct of OpenMP or pthreads in which none of the program's own code runs.
    Threading,
}

impl Callee {
    /// Whether the thread is outside the program's own code while this is the innermost site.
    pub fn is_call(&self) -> bool {
        match self {
            Self::Mpi(_) => true,
            Self::Named(named) => named.class.is_call(),
            Self::Function => false,
        }
    }
}

impl Class {
    pub fn is_call(self) -> bool {
        matches!(self, Self::Blocking | Self::GpuCall | Self::Mpi | Self::Threading)
    }
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
pub struct Stack {
    pub parent: StackId,
    pub frame: FrameId,
}

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Symbol {
    pub function: String,
    /// In a function that has another inlined here, the line of that call.
    pub source: Option<Source>,
}

#[derive(Debug, Clone, PartialEq, Eq, Hash, PartialOrd, Ord, Serialize, Deserialize)]
pub struct Source {
    /// The full path, as the debug information has it.
    pub file: String,
    pub line: u32,
}

/// `{:#}` leaves the folder out.
impl fmt::Display for Source {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        let name = self.file.rsplit('/').next().filter(|_| formatter.alternate());
        write!(formatter, "{}:{}", name.unwrap_or(&self.file), self.line)
    }
}
