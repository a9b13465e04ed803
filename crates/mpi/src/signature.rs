//! What the table says about one function.
//!
//! An experiment stores the signature of each function that it uses, so that it stays readable
//! when the table changes. That makes the order of every enum here part of the file format:
//! add variants at the end.

use serde::{Deserialize, Serialize};

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Function {
    pub name: String,
    pub role: Role,
    pub params: Vec<Param>,
    pub param_names: Vec<String>,
    /// Alternative products that give the bytes handed over; empty if the call moves no data.
    pub bytes: Vec<Vec<Factor>>,
}

impl Function {
    pub fn position(&self, name: &str) -> Option<usize> {
        self.param_names.iter().position(|candidate| candidate == name)
    }

    /// The communicator, window or file that the call acts on.
    pub fn scope(&self) -> Option<usize> {
        self.params.iter().position(|param| param.kind.is_scope() && param.access.reads_before())
    }

    /// Whether a profile has a byte count to show for this function.
    pub fn moves_data(&self) -> bool {
        self.role == Role::Start || (self.role != Role::Prepare && !self.bytes.is_empty())
    }
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
pub struct Param {
    pub kind: Kind,
    pub access: Access,
    pub length: Length,
    pub condition: Condition,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub enum Kind {
    /// Passed on, and not recorded.
    Pointer,
    /// A collective's buffer: only whether it is `MPI_IN_PLACE` is recorded.
    Buffer,
    Int,
    /// `MPI_Aint`, `MPI_Offset` or `MPI_Count`.
    Long,
    /// An `int` array that may be `MPI_UNWEIGHTED`.
    Weight,
    Rank,
    /// The rank that a message goes to, recorded with its rank in `MPI_COMM_WORLD`.
    Peer,
    Tag,
    Text,
    Status,
    /// A status in which only the byte count means anything.
    IoStatus,
    Request,
    Datatype,
    Comm,
    Win,
    File,
    Op,
    Group,
    Info,
    Message,
    Errhandler,
    Session,
}

impl Kind {
    /// Communicators, windows and files: the objects that a group of ranks shares.
    pub const fn is_scope(self) -> bool {
        matches!(self, Self::Comm | Self::Win | Self::File)
    }
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
pub enum Access {
    /// By value, or an input array.
    In,
    /// Read through a pointer before the call.
    Before,
    /// Read through a pointer after the call.
    After,
    Both,
}

impl Access {
    pub const fn reads_before(self) -> bool {
        !matches!(self, Self::After)
    }

    pub const fn reads_after(self) -> bool {
        matches!(self, Self::After | Self::Both)
    }
}

/// How many elements a parameter has. Numbers are the positions of other parameters.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
pub enum Length {
    Scalar,
    Param(u8),
    Triples(u8),
    Sum(u8),
    Last(u8),
    /// The size of the communicator, or of its remote group if it has one.
    Peers,
    Size,
    InDegree,
    OutDegree,
    InDegreeUpTo(u8),
    OutDegreeUpTo(u8),
    /// The dimensions of a Cartesian communicator.
    Dims,
    /// The datatypes that the first parameter was built from.
    Contents,
}

/// When MPI looks at a parameter. At other times it may hold anything.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
pub enum Condition {
    Always,
    Root,
    /// On the ranks that exchange data with the root, and on a root that does not work in place.
    Leaf,
    /// No buffer is `MPI_IN_PLACE`.
    Copy,
    /// The call set its `flag`.
    Flag,
}

/// What a function means to the recorder, beyond its arguments.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
pub enum Role {
    Plain,
    Collective,
    Init,
    Initialized,
    Abort,
    /// Returns at once, with `flag` or `outcount` zero if there was nothing.
    Poll,
    /// Returns the time.
    Clock,
    /// Returns some other `double`.
    Seconds,
    /// Returns an `MPI_Aint`.
    Address,
    /// Makes a persistent request.
    Prepare,
    /// Starts persistent requests.
    Start,
    Frees,
    /// Makes a communicator, window or file with the ranks of its parent.
    Dup,
    /// Collective over a parent, and makes a communicator from some of its ranks.
    Split,
    Merge,
    Cart,
    Graph,
    DistGraph,
    /// Makes a communicator from groups, with no parent that all its ranks share.
    Assemble,
    /// Makes a communicator with ranks of another job.
    Connect,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
pub enum Factor {
    /// An integer, or the size of a datatype.
    Param(u8),
    /// This rank's element of an array.
    Own(u8),
    Peers,
    Size,
    OutDegree,
    IsRoot,
    /// Zero in the root's group of an inter-communicator.
    Contributes,
}
