//! What a function does, from its row in the table: its parameters, its role, and failing those its
//! name. So non-blocking, persistent and large-count variants need no entries of their own.

use parlens_model::{CollectiveKind, Epoch};
use parlens_mpi::{Function, Kind, Role};

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Action {
    Nothing,
    /// It sends, receives, or does both.
    PointToPoint,
    Probe,
    MatchedReceive,
    Collective(CollectiveKind),
    OnRequests(Verb),
    Epoch(Epoch),
    Lock,
    Unlock,
    Access,
    /// It makes a communicator, window or file.
    Make,
    Free,
    OnGroups,
    ListNeighbours,
    /// It makes a request for something else, such as a file access.
    OtherRequest,
}

/// What a call does to the requests that it is given.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Verb {
    /// Completes and frees those that are done.
    Finish,
    /// Finds which are done, and leaves them be.
    Inspect,
    Free,
    Cancel,
    Start,
    /// Marks partitions as ready.
    Ready,
}

impl Verb {
    pub fn of(function: &Function) -> Option<Self> {
        let name = function.name.as_str();
        let verbs = [
            ("MPI_Wait", Self::Finish),
            ("MPI_Test", Self::Finish),
            ("MPI_Request_get_status", Self::Inspect),
            ("MPI_Request_free", Self::Free),
            ("MPI_Cancel", Self::Cancel),
            ("MPI_Start", Self::Start),
            ("MPI_Pready", Self::Ready),
        ];
        let verb = verbs.into_iter().find(|(prefix, _)| name.starts_with(prefix));
        verb.map(|(_, verb)| verb).filter(|_| has(function, Kind::Request))
    }
}

fn has(function: &Function, kind: Kind) -> bool {
    function.params.iter().any(|param| param.kind == kind)
}

pub fn makes(function: &Function, kind: Kind) -> bool {
    function.params.iter().any(|param| param.kind == kind && param.access.reads_after())
}

impl Action {
    pub fn of(function: &Function) -> Self {
        let name = function.name.trim_start_matches("MPI_");
        let has_named = |name| function.position(name).is_some();
        if let Some(verb) = Verb::of(function) {
            return Self::OnRequests(verb);
        }
        match (name, function.role) {
            ("Win_fence", _) => Self::Collective(CollectiveKind::Fence),
            ("Win_post", _) => Self::Epoch(Epoch::Post),
            ("Win_start", _) => Self::Epoch(Epoch::Start),
            ("Win_complete", _) => Self::Epoch(Epoch::Complete),
            ("Win_wait" | "Win_test", _) => Self::Epoch(Epoch::Wait),
            ("Win_lock" | "Win_lock_all", _) => Self::Lock,
            ("Win_unlock" | "Win_unlock_all", _) => Self::Unlock,
            ("Dist_graph_neighbors", _) => Self::ListNeighbours,
            (_, Role::Frees) => Self::Free,
            _ if [Kind::Comm, Kind::Win, Kind::File].iter().any(|&kind| makes(function, kind)) => {
                Self::Make
            }
            _ if makes(function, Kind::Group) => Self::OnGroups,
            _ if name.ends_with("probe") || name == "Probe" => Self::Probe,
            _ if has(function, Kind::Message) => Self::MatchedReceive,
            _ if has(function, Kind::Comm) && (has_named("dest") || has_named("source")) => {
                Self::PointToPoint
            }
            _ if has_named("target_rank") => Self::Access,
            (_, Role::Collective | Role::Prepare) => {
                collective_kind(name).map_or(Self::OtherRequest, Self::Collective)
            }
            _ if makes(function, Kind::Request) => Self::OtherRequest,
            _ => Self::Nothing,
        }
    }
}

fn collective_kind(name: &str) -> Option<CollectiveKind> {
    const BY_PREFIX: [(&str, CollectiveKind); 12] = [
        ("allgather", CollectiveKind::Allgather),
        ("allreduce", CollectiveKind::Allreduce),
        ("alltoall", CollectiveKind::Alltoall),
        ("barrier", CollectiveKind::Barrier),
        ("bcast", CollectiveKind::Broadcast),
        ("exscan", CollectiveKind::Exscan),
        ("gather", CollectiveKind::Gather),
        ("neighbor", CollectiveKind::Neighbourhood),
        ("reduce_scatter", CollectiveKind::ReduceScatter),
        ("reduce", CollectiveKind::Reduce),
        ("scan", CollectiveKind::Scan),
        ("scatter", CollectiveKind::Scatter),
    ];
    let name = name.strip_prefix('I').unwrap_or(name).to_lowercase();
    BY_PREFIX.into_iter().find(|(prefix, _)| name.starts_with(prefix)).map(|(_, kind)| kind)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_function_that_communicates_or_makes_a_request_has_an_action() {
        for function in parlens_mpi::functions() {
            let (action, name) = (Action::of(function), &function.name);
            if matches!(function.role, Role::Collective | Role::Prepare) {
                assert!(matches!(action, Action::Collective(_) | Action::PointToPoint), "{name}");
            }
            assert!(action == Action::PointToPoint || !has(function, Kind::Peer), "{name}");
            let moves_data = !function.bytes.is_empty() && !name.starts_with("MPI_File");
            let is_needed = moves_data || makes(function, Kind::Request);
            assert!(action != Action::Nothing || !is_needed, "{name}");
        }
    }
}
