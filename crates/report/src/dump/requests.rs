//! A process's requests, with what their statuses mean.

use parlens_mpi::arguments::{Outputs, Value};
use parlens_mpi::{Function, Kind, Role};
use parlens_translate::requests::{self, Done, Live, Verb, handles};

#[derive(Clone, Copy)]
pub struct Request {
    pub number: u64,
    pub status: StatusKind,
}

/// What MPI puts in a request's status. The other fields hold whatever was there before.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum StatusKind {
    Receive,
    FileAccess,
    Empty,
}

#[derive(Default)]
pub struct Requests(requests::Requests<StatusKind>);

fn request(live: &Live<StatusKind>) -> Request {
    Request { number: live.number, status: live.purpose }
}

impl Requests {
    /// What each handle of one argument stands for; `None` for one that was not seen being made.
    pub fn resolve(&self, argument: &Value) -> Vec<Option<Request>> {
        self.0.resolve(handles(argument)).into_iter().map(|live| live.map(request)).collect()
    }

    pub fn add(&mut self, function: &Function, handle: u64) -> Request {
        let status = match &function.name {
            name if name.starts_with("MPI_File") => StatusKind::FileAccess,
            name if name.to_lowercase().contains("recv") || name.contains("Grequest") => {
                StatusKind::Receive
            }
            _ => StatusKind::Empty,
        };
        let number = self.0.next_number();
        self.0.add(handle, function.role == Role::Prepare, status);
        Request { number, status }
    }

    /// The requests that a finished call has completed, in the order of its statuses. It forgets
    /// those that the call has freed.
    pub fn complete(
        &mut self,
        function: &Function,
        inputs: &[Value],
        outputs: &Outputs,
    ) -> Vec<Option<Request>> {
        let argument = function.params.iter().zip(inputs).find(|it| it.0.kind == Kind::Request);
        let Some((verb, (_, argument))) = Verb::of(function).zip(argument) else {
            return Vec::new();
        };
        let (all, done): (Vec<u64>, _) =
            (handles(argument).collect(), Done::of(function, &outputs.values));
        done.among(&all).map(|handle| self.0.apply(verb, handle, |live| request(live))).collect()
    }
}
