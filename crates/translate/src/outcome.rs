//! What a call's outputs say.

use crate::arguments::{Arguments, elements};
use crate::requests::Done;
use parlens_mpi::arguments::{Scope, Status, Value};
use parlens_mpi::handles::Handle;
use parlens_mpi::{Function, Kind};

pub struct Outcome {
    /// It returned an error and nothing else.
    pub has_failed: bool,
    pub done: Done,
    /// One for each request that is done, or for the call itself.
    pub statuses: Vec<Status>,
    pub request: Option<u64>,
    pub made: Option<Box<Made>>,
}

/// The rarer outputs.
pub struct Made {
    pub scope: Option<Scope>,
    /// A group or a message.
    pub handle: Option<Handle>,
    pub sources: Vec<i64>,
    pub destinations: Vec<i64>,
}

impl Outcome {
    /// The outputs of a call that has succeeded and has nothing else to say.
    pub const BARE_SUCCESS: &[u8] = &[0];
    pub const SUCCESS: Self = Self {
        has_failed: false,
        done: Done::All,
        statuses: Vec::new(),
        request: None,
        made: None,
    };

    pub fn decode(function: &Function, bytes: &[u8]) -> Self {
        let Some(outputs) = function.decode_outputs(bytes) else {
            return Self { has_failed: true, ..Self::SUCCESS };
        };
        let arguments = Arguments { function, values: &outputs.values };
        let all = |kind| arguments.of_kind(kind).flat_map(elements);
        let status = |value: &Value| if let &Value::Status(it) = value { Some(it) } else { None };
        let statuses: Vec<Status> = all(Kind::Status).filter_map(status).collect();
        let made = Made {
            scope: arguments.scope(),
            handle: arguments.handles(Kind::Group).chain(arguments.handles(Kind::Message)).next(),
            sources: arguments.ints(&["sources"]),
            destinations: arguments.ints(&["destinations"]),
        };
        let has_made = made.scope.is_some()
            || made.handle.is_some()
            || !(made.sources.is_empty() && made.destinations.is_empty());
        Self {
            has_failed: outputs.result != Value::Int(0) && statuses.is_empty(),
            done: Done::of(function, &outputs.values),
            statuses,
            request: all(Kind::Request).flat_map(crate::requests::handles).find(|&it| it != 0),
            made: has_made.then(|| Box::new(made)),
        }
    }
}
