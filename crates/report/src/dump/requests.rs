//! Gives each of a process's requests a number of its own.
//!
//! MPI reuses a handle once its request is done, and gives one shared handle to all sends that were
//! done at once. So a handle stands for a queue of live requests, of which the oldest finishes first.

use parlens_mpi::arguments::{Outputs, Value};
use parlens_mpi::{Function, Kind, Role};
use rustc_hash::FxHashMap;
use std::collections::VecDeque;

#[derive(Clone, Copy)]
pub struct Request {
    pub number: u64,
    pub status: StatusKind,
    is_persistent: bool,
}

/// What MPI puts in a request's status. The other fields hold whatever was there before.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum StatusKind {
    Receive,
    FileAccess,
    Empty,
}

#[derive(Default)]
pub struct Requests {
    live: FxHashMap<u64, VecDeque<Request>>,
    made: u64,
}

impl Requests {
    /// What each handle of one argument stands for; `None` for one that was not seen being made.
    pub fn resolve(&self, argument: &Value) -> Vec<Option<Request>> {
        let mut seen = FxHashMap::<u64, usize>::default();
        let resolve = |handle: Option<u64>| {
            let earlier = seen.entry(handle?).or_default();
            *earlier += 1;
            self.live.get(&handle?)?.get(*earlier - 1).copied()
        };
        handles(argument).map(resolve).collect()
    }

    pub fn add(&mut self, function: &Function, handle: u64) -> Request {
        self.made += 1;
        let status = match &function.name {
            name if name.starts_with("MPI_File") => StatusKind::FileAccess,
            name if name.to_lowercase().contains("recv") || name.contains("Grequest") => {
                StatusKind::Receive
            }
            _ => StatusKind::Empty,
        };
        let request =
            Request { number: self.made, status, is_persistent: function.role == Role::Prepare };
        self.live.entry(handle).or_default().push_back(request);
        request
    }

    /// The requests that a finished call has completed, in the order of its statuses. It forgets
    /// those that the call has freed.
    pub fn complete(
        &mut self,
        function: &Function,
        inputs: &[Value],
        outputs: &Outputs,
    ) -> Vec<Option<Request>> {
        let position = function
            .params
            .iter()
            .position(|param| param.kind == Kind::Request && param.access.reads_before());
        let Some(argument) = position.and_then(|position| inputs.get(position)) else {
            return Vec::new();
        };
        let all: Vec<_> = handles(argument).zip(self.resolve(argument)).collect();
        let output = |name| function.position(name).map(|position| &outputs.values[position]);
        let at = |index: &Value| match *index {
            Value::Int(index) => all.get(usize::try_from(index).ok()?).copied(),
            _ => None,
        };
        let done = match (output("flag"), output("index"), output("indices")) {
            (Some(Value::Int(0)), ..) => Vec::new(),
            (_, Some(index), _) => at(index).into_iter().collect(),
            (_, _, Some(Value::Array(indices))) => {
                indices.iter().map(|index| at(index).unwrap_or_default()).collect()
            }
            (_, _, Some(_)) => Vec::new(),
            _ => all,
        };
        let is_free = function.name == "MPI_Request_free";
        let completes =
            ["MPI_Wait", "MPI_Test"].iter().any(|prefix| function.name.starts_with(prefix));
        for (handle, request) in done.iter().filter_map(|&(handle, request)| handle.zip(request)) {
            if (is_free || completes && !request.is_persistent)
                && let Some(queue) = self.live.get_mut(&handle)
            {
                queue.retain(|live| live.number != request.number);
            }
        }
        done.into_iter().map(|(_, request)| request).collect()
    }
}

fn handles(argument: &Value) -> impl Iterator<Item = Option<u64>> {
    let elements = match argument {
        Value::Array(elements) => elements,
        single => std::slice::from_ref(single),
    };
    elements.iter().map(|element| if let Value::Request(handle) = element { *handle } else { None })
}
