//! What a node says besides events. A definitions record holds a list of these.
//!
//! The declarations below are the layout: postcard writes fields in order, and a variant as its
//! position. A later definition of a process or thread replaces an earlier one.

use parlens_model::gpu::Sensors;
use parlens_model::{Class, Ending};
use serde::{Deserialize, Serialize};

/// A time or duration on a node's own clock, in steps of nominally 10 ns.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct Stamp(pub u64);

impl Stamp {
    pub const NANOSECONDS: u64 = 10;
}

#[derive(Debug, Clone, Serialize, Deserialize)]
pub enum Definition {
    Node {
        host: String,
        clock_read_ns: f64,
    },
    Clock(ClockReading),
    Module {
        id: u32,
        path: Vec<u8>,
        build_id: Vec<u8>,
    },
    /// Stacks `first`, `first + 1` and so on. Stack 0 is empty.
    Stacks {
        first: u32,
        stacks: Vec<StackEntry>,
    },
    /// Site 0 is never defined.
    Site {
        id: u32,
        callee: CalleeEntry,
        stack: u32,
    },
    Function {
        id: u32,
        function: parlens_mpi::Function,
    },
    Process(ProcessEntry),
    Thread(ThreadEntry),
    /// Why this node has stopped keeping events.
    TotalsOnly(String),
    Warning(String),
    /// The CPU time that draining and encoding have taken so far.
    Cost {
        nanoseconds: u64,
    },
    Device {
        id: u32,
        name: String,
    },
    Sensors {
        device: u32,
        monotonic_ns: u64,
        sensors: Sensors,
    },
    /// They add to those before.
    KernelCounters {
        process: u32,
        counters: Vec<CounterEntry>,
    },
    /// They add to those before.
    LostGpuEvents(u64),
    /// It may come after its first use. A kernel is named by its symbol.
    Name {
        id: u32,
        text: String,
    },
}

/// Three clocks read together, about once a second. They give the counter's true rate, its drift,
/// and a first alignment with other nodes. The last also says how long the node was watched.
#[derive(Debug, Clone, Copy, Serialize, Deserialize)]
pub struct ClockReading {
    pub counter: Stamp,
    pub monotonic_ns: u64,
    pub realtime_ns: u64,
}

#[derive(Debug, Clone, Copy, Serialize, Deserialize)]
pub struct StackEntry {
    /// This stack's number less its parent's.
    pub distance: u32,
    /// `None` for unknown code.
    pub module: Option<u32>,
    /// As the module's file has it. In a caller, one less than the return address.
    pub address: u64,
}

#[derive(Debug, Clone, Serialize, Deserialize)]
pub enum CalleeEntry {
    Mpi {
        function: u32,
    },
    /// `launch` is as in [`parlens_model::Site`].
    Named {
        name: u32,
        class: Class,
        launch: Vec<u32>,
    },
    Function,
}

/// As in [`parlens_model::gpu::KernelCounter`].
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct CounterEntry {
    pub kernel: u32,
    pub counter: String,
    pub launches: u64,
    pub sum: f64,
}

/// One program run by one process: after `exec` there is a new entry.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct ProcessEntry {
    pub id: u32,
    pub pid: u32,
    /// The entry that forked it, or that ran before its `exec`.
    pub parent: Option<u32>,
    pub program: String,
    pub command: Vec<String>,
    /// Its stamps are the counter's, and not `CLOCK_MONOTONIC`'s.
    pub uses_counter: bool,
    pub is_fork: bool,
    /// A shell or the like.
    pub is_wrapper: bool,
    /// It went on as another program.
    pub is_replaced: bool,
    pub launched_as: Option<u32>,
    pub mpi: Option<MpiEntry>,
    pub ending: Ending,
    /// What could not be recorded, in sentences.
    pub warnings: Vec<String>,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct MpiEntry {
    /// The same for the ranks of one launch.
    pub job: u64,
    pub rank: u32,
    pub size: u32,
    pub library: String,
}

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct ThreadEntry {
    pub id: u32,
    pub process: u32,
    pub tid: u32,
    pub has_ended: bool,
    pub lost_events: u64,
    /// Time in the recorder's slow paths.
    pub overhead: Stamp,
    pub signals: u64,
    pub kind: ThreadKind,
}

/// As in [`parlens_model::LocationKind`].
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub enum ThreadKind {
    #[default]
    Thread,
    Stream {
        device: u32,
        number: u32,
    },
    Ranges,
}
