//! Runs that were killed: who waits for whom, and what is a deadlock.

use crate::script::{Script, everything};
use parlens_model::Interaction::{self, *};
use parlens_model::{Ending, Peer, Rank, Request};

const KILLED: u64 = 1_000_000;

fn killed(ranks: u32, threads: u32) -> Script {
    let mut script = Script::new(ranks, threads);
    script.definitions.processes.iter_mut().for_each(|process| process.ending = Ending::Killed);
    script
}

fn hang(script: &mut Script, thread: u32, name: &str, interactions: &[Interaction]) {
    script.enter(thread, name, script.now(thread));
    interactions.iter().for_each(|&interaction| script.interact(thread, KILLED, interaction));
}

fn post(script: &mut Script, rank: u32, request: u64, from: Peer) {
    let post = Post(Request(request), Some((script.world(rank), from)));
    script.call(rank, "MPI_Irecv", script.now(rank) + 1, &[post]);
}

fn hang_in_receive(script: &mut Script, thread: u32, rank: u32, from: u32) {
    let receive = Receive(script.message(rank, from, 0), None);
    hang(script, thread, "MPI_Recv", &[receive]);
}

fn deadlock(script: &Script) -> Vec<u32> {
    let [whole, shared] =
        [1, 2].map(|shards| script.analyse_part(&everything(), shards).waiting.unwrap().deadlock);
    assert_eq!(whole, shared);
    whole.iter().map(|rank| rank.0).collect()
}

#[test]
fn a_halo_exchange_waits_only_for_its_slow_rank() {
    for is_wildcard in [false, true] {
        let mut script = killed(3, 1);
        for rank in [0, 1] {
            post(
                &mut script,
                rank,
                1,
                if is_wildcard { Peer::Any } else { Peer::Member(1 - rank) },
            );
            post(&mut script, rank, 2, Peer::Member(2));
            let send = Send(script.message(rank, 1 - rank, 0), Some(Request(3)));
            script.call(rank, "MPI_Isend", 3, &[send]);
            hang(&mut script, rank, "MPI_Waitall", &[1, 2, 3].map(|it| Pending(Request(it))));
        }
        script.work(2, "slow", KILLED);
        assert_eq!(deadlock(&script), []);
        let waiting = script.waiting();
        assert_eq!((waiting.unmatched, waiting.blocked.len()), (0, 2));
        assert!(is_wildcard || waiting.blocked.iter().all(|it| it.waits_for == [Rank(2)]));
    }
}

#[test]
fn a_wait_for_any_request_is_released_by_one_free_rank() {
    for name in ["MPI_Waitall", "MPI_Waitany", "MPI_Waitsome", "MPI_Testany", "MPI_Testsome"] {
        let mut script = killed(3, 1);
        post(&mut script, 0, 1, Peer::Member(1));
        post(&mut script, 0, 2, Peer::Member(2));
        hang(&mut script, 0, name, &[Pending(Request(1)), Pending(Request(2))]);
        hang_in_receive(&mut script, 1, 1, 0);
        script.work(2, "slow", KILLED);
        assert_eq!(deadlock(&script).is_empty(), name != "MPI_Waitall", "{name}");
    }
}

#[test]
fn a_rank_is_in_a_deadlock_only_if_all_its_live_threads_are() {
    let with = |other_thread: &dyn Fn(&mut Script)| {
        let mut script = killed(3, 2);
        hang_in_receive(&mut script, 1, 0, 1);
        hang_in_receive(&mut script, 2, 1, 0);
        script.work(4, "slow", KILLED);
        other_thread(&mut script);
        deadlock(&script)
    };
    assert_eq!(with(&|script| script.work(0, "running", KILLED)), []);
    assert_eq!(with(&|script| script.work(0, "ended", 10)), [0, 1]);
    assert_eq!(with(&|script| hang_in_receive(script, 0, 0, 1)), [0, 1]);
    assert_eq!(with(&|script| hang_in_receive(script, 0, 0, 2)), []);
}

#[test]
fn ranks_that_want_each_others_window_locks_are_in_a_deadlock() {
    for is_exclusive in [true, false] {
        let mut script = killed(2, 1);
        for rank in [0, 1] {
            let window = script.world(rank);
            let lock = |target| WindowLock { window, target: Peer::Member(target), is_exclusive };
            script.call(rank, "MPI_Win_lock", 1, &[lock(rank)]);
            hang(&mut script, rank, "MPI_Win_lock", &[lock(1 - rank)]);
        }
        assert_eq!(deadlock(&script), if is_exclusive { vec![0, 1] } else { vec![] });
    }
}

#[test]
fn polls_that_never_succeed_are_no_saving() {
    let mut script = killed(2, 1);
    for rank in [0, 1] {
        post(&mut script, rank, 1, Peer::Member(1 - rank));
        for poll in 1..10_000 {
            // An interruption ends the spin.
            script.work(rank, "interrupted", if poll == 5_000 { 20_000 } else { 0 });
            script.call(rank, "MPI_Test", script.now(rank) + 90, &[Pending(Request(1))]);
        }
        hang(&mut script, rank, "MPI_Test", &[Pending(Request(1))]);
    }
    assert_eq!(deadlock(&script), [0, 1]);
    assert!(script.waiting().findings.is_empty());
}
