//! MPI's wait states that the corpus does not plant.

use crate::script::{Script, everything, microseconds, top_cause, waits};
use parlens_analysis::Selection;
use parlens_model::Interaction::*;
use parlens_model::{CollectiveKind, Communicator, Epoch, Nanos, Peer, Rank, Request};
use parlens_waits::WaitKind;

#[test]
fn receives_get_their_messages_in_the_order_in_which_they_were_posted() {
    let mut script = Script::new(2, 1);
    script.send(0, 1, 1);
    script.work(0, "late", 99);
    script.send(0, 1, 101);
    let from_0 = script.message(1, 0, 0);
    script.call(1, "MPI_Irecv", 1, &[Post(Request(1), None)]);
    script.call(1, "MPI_Irecv", 2, &[Post(Request(2), None)]);
    script.call(1, "MPI_Wait", 102, &[Receive(from_0, Some(Request(2)))]);
    script.call(1, "MPI_Waitany", 103, &[Receive(from_0, Some(Request(1)))]);
    assert_eq!(waits(&script.waiting()), [(1, "MPI_Wait", WaitKind::LateSender, 98)]);
}

/// Rank 1 polls for a message that is sent after 10 ms, and runs `between` for 100 µs at a time.
fn polling(between: Option<&str>) -> Script {
    let mut script = Script::new(2, 1);
    script.work(0, "late", 10_000);
    script.send(0, 1, 10_001);
    script.call(1, "MPI_Irecv", 0, &[Post(Request(1), None)]);
    while script.now(1) < 10_001 {
        script.work(1, "MPI_Test", 1);
        between.inspect(|name| script.work(1, name, 100));
    }
    script.call(
        1,
        "MPI_Test",
        script.now(1) + 1,
        &[Receive(script.message(1, 0, 0), Some(Request(1)))],
    );
    script
}

#[test]
fn polling_is_waiting_unless_it_computes_between_polls() {
    for between in [None, Some("usleep")] {
        assert_eq!(
            waits(&polling(between).waiting()),
            [(1, "MPI_Test", WaitKind::LateSender, 10_000)]
        );
    }
    assert_eq!(waits(&polling(Some("compute")).waiting()), []);
}

#[test]
fn a_loop_of_probes_without_records_waits_for_the_next_receive() {
    let mut script = Script::new(2, 1);
    script.work(0, "late", 500);
    script.send(0, 1, 501);
    (0..502).for_each(|_| script.work(1, "MPI_Iprobe", 1));
    script.receive(1, 0, 503);
    let waiting = script.waiting();
    assert_eq!(waits(&waiting), [(1, "MPI_Iprobe", WaitKind::LateSender, 500)]);
    assert_eq!(top_cause(&waiting), ("late", 500, 0));
}

#[test]
fn each_side_of_an_intercommunicator_waits_only_for_the_other() {
    let mut script = Script::new(3, 1);
    for (rank, arrival, leave) in [(0, 0, 21), (1, 50, 51), (2, 20, 51)] {
        let (side, mut barrier) = (rank == 2, script.collective(rank, CollectiveKind::Barrier));
        let [size, remote_size] = if side { [1, 2] } else { [2, 1] };
        barrier.communicator = Communicator { key: 7, member: rank % 2, size, remote_size, side };
        script.work(rank, "work", arrival);
        script.call(rank, "MPI_Barrier", leave, &[Collective(barrier, None)]);
    }
    let expected =
        [(0, 20), (2, 30)].map(|(rank, time)| (rank, "MPI_Barrier", WaitKind::Barrier, time));
    assert_eq!(waits(&script.waiting()), expected);
}

#[test]
fn epochs_wait_for_posts_and_for_completions() {
    let mut script = Script::new(2, 1);
    let windows = [0, 1].map(|rank| script.world(rank));
    let epoch = |rank: usize, call| {
        [parlens_model::Interaction::Epoch {
            window: windows[rank],
            call,
            peer: Peer::Member(1 - rank as u32),
        }]
    };
    script.work(0, "before_post", 40);
    script.call(0, "MPI_Win_post", 41, &epoch(0, Epoch::Post));
    script.call(0, "MPI_Win_wait", 102, &epoch(0, Epoch::Wait));
    script.call(1, "MPI_Win_start", 42, &epoch(1, Epoch::Start));
    script.work(1, "in_epoch", 58);
    script.call(1, "MPI_Win_complete", 101, &epoch(1, Epoch::Complete));
    let expected = [
        (0, "MPI_Win_wait", WaitKind::EarlyWait, 59),
        (1, "MPI_Win_start", WaitKind::LatePost, 40),
    ];
    assert_eq!(waits(&script.waiting()), expected);
}

#[test]
fn a_windows_lock_is_waited_for_unless_both_share_it() {
    for is_exclusive in [true, false] {
        let lock = (Peer::Rank(Rank(0)), is_exclusive);
        let script = crate::window_locks::locking_in_turn(lock, lock);
        let expected =
            Vec::from_iter(is_exclusive.then_some((1, "MPI_Win_lock", WaitKind::WindowLock, 100)));
        assert_eq!(waits(&script.waiting()), expected);
    }
}

#[test]
fn a_lock_that_is_taken_late_is_waited_for_in_the_flush() {
    let mut script = Script::new(2, 1);
    for (rank, flushed, unlocked) in [(0, 3, 100), (1, 101, 103)] {
        let (window, target) = (script.world(rank), Peer::Rank(Rank(0)));
        script.call(rank, "MPI_Win_lock", 1, &[WindowLock { window, target, is_exclusive: true }]);
        script.call(rank, "MPI_Put", 2, &[Access { window, target, bytes: 8 }]);
        script.call(rank, "MPI_Win_flush", flushed, &[]);
        script.work(rank, "holding", unlocked - flushed);
        script.call(rank, "MPI_Win_unlock", unlocked + 1, &[WindowUnlock { window, target }]);
    }
    assert_eq!(waits(&script.waiting()), [(1, "MPI_Win_flush", WaitKind::WindowLock, 98)]);
}

/// Rank 0 is 100 µs late with a token that goes to rank 1 and then to rank 2.
fn chain() -> Script {
    let mut script = Script::new(3, 1);
    script.work(0, "late", 100);
    script.send(0, 1, 100);
    script.receive(1, 0, 100);
    script.send(1, 2, 100);
    script.receive(2, 1, 101);
    script
}

#[test]
fn a_wait_that_spreads_is_an_indirect_cost() {
    assert_eq!(top_cause(&chain().waiting()), ("late", 100, 100));
}

#[test]
fn chosen_ranks_wait_for_causes_on_any_rank() {
    let (script, selection) =
        (chain(), Selection { ranks: vec![Rank(2)..=Rank(2)], ..everything() });
    let waiting = script.analyse_part(&selection, 1).waiting.unwrap();
    assert_eq!(waits(&waiting), [(2, "MPI_Recv", WaitKind::LateSender, 100)]);
    assert_eq!((top_cause(&waiting), waiting.causes[0].ranks()), (("late", 0, 100), vec![Rank(0)]));
}

#[test]
fn a_window_of_time_cuts_waits_and_the_critical_path() {
    let mut script = Script::new(2, 1);
    for name in ["first", "second"] {
        script.work(0, name, 999);
        script.barrier();
    }
    let selection = Selection { window: Nanos(700_000)..Nanos(1_500_000), ..everything() };
    let waiting = script.analyse_part(&selection, 1).waiting.unwrap();
    assert_eq!(waits(&waiting), [(1, "MPI_Barrier", WaitKind::Barrier, 299 + 500)]);
    assert_eq!(
        (top_cause(&waiting), microseconds(waiting.critical_time())),
        (("second", 500, 0), 800)
    );
}

#[test]
fn unmatched_messages_are_counted_and_named() {
    let mut script = chain();
    (0..3000).for_each(|_| script.send(2, 0, 200));
    script.receive(1, 2, 300);
    let analysis = script.analyse();
    let (warnings, waiting) = (analysis.profile.warnings.join(" "), analysis.waiting.unwrap());
    assert!(
        warnings.contains("3000 from rank 2 to 0") && warnings.contains("1 from rank 2 to 1"),
        "{warnings}"
    );
    assert_eq!((waiting.unmatched, top_cause(&waiting)), (3001, ("late", 100, 100)));
}

#[test]
fn calls_that_each_need_the_other_do_not_hang_the_analysis() {
    let mut script = Script::new(2, 1);
    for rank in [0, 1] {
        script.receive(rank, 1 - rank, 10);
        script.send(rank, 1 - rank, 11);
    }
    for shards in [1, 2] {
        assert_eq!(waits(&script.analyse_part(&everything(), shards).waiting.unwrap()).len(), 2);
    }
}
