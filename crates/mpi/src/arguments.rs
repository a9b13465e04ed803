//! The recorded form of a call's arguments, and its decoder.
//!
//! A call has two byte strings. *Inputs* holds each parameter that is read before the call, in
//! order. *Outputs* holds the return value and, unless the call failed, each parameter that is read
//! after it. Integers are LEB128, and zigzag where marked ±.
//!
//! | part | bytes |
//! |---|---|
//! | return value | ± integer; a `double` is 8 bytes |
//! | parameter with a condition | 0 if it is not significant, else 1 and the value |
//! | array | 0 if it is missing, else 1 + its length and the elements |
//! | `Pointer` | nothing |
//! | `Buffer` | 1 for `MPI_IN_PLACE`, else 0 |
//! | `Int`, `Long`, `Weight`, `Rank`, `Tag` | ± integer; special ranks and tags are the constants below |
//! | `Peer` | ± rank; ± rank in `MPI_COMM_WORLD`, negative if it has none |
//! | `Text` | length; bytes |
//! | `Status` | ± source; ± tag; 2 × bytes + cancelled; ± error |
//! | `IoStatus` | bytes |
//! | `Request` | the handle in 8 bytes; 0 for `MPI_REQUEST_NULL` |
//! | `Datatype` | [`Handle::code`]; 1 + its size, or 0 if that is unknown |
//! | `Comm`, `Win`, `File` | [`Handle::code`]; the fields of [`Scope`] |
//! | other handles | [`Handle::code`] |
//!
//! The outputs of `MPI_Start` and `MPI_Startall` end with one [`Traffic`] for each request.
//! Every call thus describes itself, and no table of communicators or datatypes is needed to read it.

use crate::handles::Handle;
use crate::{Condition, Function, Kind, Length, Param, Role, Traffic};
use parlens_varint::{take, take_bytes, unzigzag};

pub const ANY_SOURCE: i32 = -1;
pub const PROC_NULL: i32 = -2;
pub const ROOT: i32 = -3;
pub const ANY_TAG: i32 = -1;
/// `MPI_UNDEFINED`, on which all MPIs agree.
pub const UNDEFINED: i32 = -32766;

/// The ranks behind a communicator, window or file. All zero if the handle was not known.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub struct Scope {
    /// The same on all its ranks, and different for each such object of a job.
    pub key: u64,
    pub size: u32,
    pub rank: u32,
    /// Zero unless this is an inter-communicator.
    pub remote_size: u32,
    /// Tells an inter-communicator's two groups apart.
    pub side: bool,
    pub outdegree: u32,
}

impl Scope {
    pub const WORLD_KEY: u64 = 1;
    pub const SELF_KEY: u64 = 2;

    pub const fn peers(&self) -> u32 {
        if self.remote_size > 0 { self.remote_size } else { self.size }
    }

    pub const fn is_root(&self, root: i32) -> bool {
        if self.remote_size > 0 { root == ROOT } else { self.size > 0 && root == self.rank as i32 }
    }

    pub fn fields(&self) -> [u64; 5] {
        let remote = u64::from(self.remote_size) << 1 | u64::from(self.side);
        [self.key, self.size.into(), self.rank.into(), remote, self.outdegree.into()]
    }

    fn take(bytes: &mut &[u8]) -> Option<Self> {
        let (key, size, rank, remote) = (take(bytes)?, take(bytes)?, take(bytes)?, take(bytes)?);
        Some(Self {
            key,
            size: size as u32,
            rank: rank as u32,
            remote_size: (remote >> 1) as u32,
            side: remote & 1 == 1,
            outdegree: take(bytes)? as u32,
        })
    }
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Status {
    pub source: i32,
    pub tag: i32,
    pub bytes: u64,
    pub cancelled: bool,
    pub error: i32,
}

#[derive(Debug, Clone, PartialEq)]
pub enum Value {
    /// Not recorded, or not significant in this call.
    Absent,
    Buffer {
        in_place: bool,
    },
    Int(i64),
    Seconds(f64),
    Peer {
        rank: i32,
        world_rank: Option<u32>,
    },
    Text(String),
    Status(Status),
    /// The program's handle, which MPI reuses once the request is freed. `None` is the null request.
    Request(Option<u64>),
    Datatype {
        handle: Handle,
        size: Option<u64>,
    },
    Scope {
        handle: Handle,
        scope: Scope,
    },
    Handle(Handle),
    Array(Vec<Value>),
}

#[derive(Debug, Clone, PartialEq)]
pub struct Outputs {
    pub result: Value,
    /// One for each parameter.
    pub values: Vec<Value>,
    pub started: Vec<Traffic>,
}

impl Function {
    /// Fills `values` with one value for each parameter. `None` if the bytes do not fit the function.
    pub fn decode_inputs(&self, mut bytes: &[u8], values: &mut Vec<Value>) -> Option<()> {
        values.clear();
        for param in &self.params {
            let recorded = param.access.reads_before();
            values.push(if recorded { parameter(param, &mut bytes)? } else { Value::Absent });
        }
        bytes.is_empty().then_some(())
    }

    pub fn decode_outputs(&self, mut bytes: &[u8]) -> Option<Outputs> {
        let result = match self.role {
            Role::Clock | Role::Seconds => Value::Seconds(f64::from_bits(word(&mut bytes)?)),
            _ => Value::Int(unzigzag(take(&mut bytes)?)),
        };
        let failed = bytes.is_empty();
        let mut values = Vec::new();
        for param in &self.params {
            let recorded = param.access.reads_after() && !failed;
            values.push(if recorded { parameter(param, &mut bytes)? } else { Value::Absent });
        }
        let started = Traffic::list(bytes).collect();
        Some(Outputs { result, values, started })
    }
}

#[inline]
fn parameter(param: &Param, bytes: &mut &[u8]) -> Option<Value> {
    if param.kind == Kind::Pointer || (param.condition != Condition::Always && take(bytes)? == 0) {
        return Some(Value::Absent);
    }
    if param.length == Length::Scalar {
        return element(param.kind, bytes);
    }
    let Some(len) = take(bytes)?.checked_sub(1) else { return Some(Value::Absent) };
    (0..len).map(|_| element(param.kind, bytes)).collect::<Option<_>>().map(Value::Array)
}

#[inline]
fn element(kind: Kind, bytes: &mut &[u8]) -> Option<Value> {
    let signed = |bytes: &mut &[u8]| take(bytes).map(unzigzag);
    let handle = |bytes: &mut &[u8]| take(bytes).map(Handle::from_code);
    Some(match kind {
        Kind::Pointer => Value::Absent,
        Kind::Buffer => Value::Buffer { in_place: take(bytes)? == 1 },
        Kind::Int | Kind::Long | Kind::Weight | Kind::Rank | Kind::Tag => {
            Value::Int(signed(bytes)?)
        }
        Kind::IoStatus => Value::Int(take(bytes)? as i64),
        Kind::Peer => {
            Value::Peer { rank: signed(bytes)? as i32, world_rank: signed(bytes)?.try_into().ok() }
        }
        Kind::Text => Value::Text(String::from_utf8_lossy(take_bytes(bytes)?).into_owned()),
        Kind::Status => {
            let (source, tag, count) = (signed(bytes)? as i32, signed(bytes)? as i32, take(bytes)?);
            let error = signed(bytes)? as i32;
            Value::Status(Status {
                source,
                tag,
                bytes: count >> 1,
                cancelled: count & 1 == 1,
                error,
            })
        }
        Kind::Request => Value::Request(Some(word(bytes)?).filter(|&handle| handle != 0)),
        Kind::Datatype => {
            Value::Datatype { handle: handle(bytes)?, size: take(bytes)?.checked_sub(1) }
        }
        Kind::Comm | Kind::Win | Kind::File => {
            Value::Scope { handle: handle(bytes)?, scope: Scope::take(bytes)? }
        }
        Kind::Op | Kind::Group | Kind::Info | Kind::Message | Kind::Errhandler | Kind::Session => {
            Value::Handle(handle(bytes)?)
        }
    })
}

fn word(bytes: &mut &[u8]) -> Option<u64> {
    let (word, rest) = bytes.split_first_chunk()?;
    *bytes = rest;
    Some(u64::from_le_bytes(*word))
}
