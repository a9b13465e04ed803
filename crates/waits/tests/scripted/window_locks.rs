//! Locks on all of a window's members.

use crate::script::{Script, everything, top_cause, waits};
use parlens_model::Interaction::{WindowLock, WindowUnlock};
use parlens_model::Peer;
use parlens_waits::WaitKind;

/// Rank 0 holds a lock for 100 while rank 1 asks for one. Each is a target, and whether it is exclusive.
pub fn locking_in_turn(first: (Peer, bool), second: (Peer, bool)) -> Script {
    let mut script = Script::new(2, 1);
    for (rank, (target, is_exclusive), locked, unlocked) in
        [(0, first, 1, 101), (1, second, 102, 103)]
    {
        let window = script.world(rank);
        script.call(rank, "MPI_Win_lock", locked, &[WindowLock { window, target, is_exclusive }]);
        script.work(rank, "holding", unlocked - locked - 1);
        script.call(rank, "MPI_Win_unlock", unlocked, &[WindowUnlock { window, target }]);
    }
    script
}

#[test]
fn a_lock_on_all_conflicts_with_an_exclusive_one_in_either_order() {
    let (all, shared, exclusive) =
        ((Peer::Any, false), (Peer::Member(1), false), (Peer::Member(1), true));
    for (first, second) in
        [(all, exclusive), (exclusive, all), (all, all), (all, shared), (shared, all)]
    {
        let script = locking_in_turn(first, second);
        let conflicts = first.1 || second.1;
        for shards in [1, 2] {
            let waiting = script.analyse_part(&everything(), shards).waiting.unwrap();
            let expected = conflicts.then_some((1, "MPI_Win_lock", WaitKind::WindowLock, 100));
            assert_eq!(waits(&waiting), Vec::from_iter(expected));
            assert!(!conflicts || top_cause(&waiting).0 == "holding");
        }
    }
}
