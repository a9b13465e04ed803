//! Records of MPI and of threads, with their peers resolved.

use crate::support::{Listing, Sketch, WORLD};
use parlens_model::{CollectiveKind, Epoch, Interaction, Peer, Rank, Request, Root};
use parlens_otf2::format::codes::{GroupType, Operation, Paradigm, Role, root};
use parlens_otf2::format::definitions::{InterComm, Window};
use parlens_otf2::format::events::*;
use parlens_otf2::format::references::{CommRef, StringRef, WindowRef};

const fn rank(rank: u32) -> Peer {
    Peer::Rank(Rank(rank))
}

#[test]
fn peers_of_split_and_inter_communicators_are_world_ranks() {
    let mut sketch = Sketch::new(3);
    let (split, inter) = (CommRef(1), CommRef(2));
    sketch.comm(split, Paradigm::MPI, &[2, 0]);
    let [first, second] = [&[2, 0][..], &[1]]
        .map(|members| sketch.group(GroupType::COMM_GROUP, Paradigm::MPI, members));
    sketch.archive.define(&InterComm {
        id: inter,
        name: StringRef(0),
        first,
        second,
        parent: WORLD,
        flags: 0,
    });
    let broadcast = |root| MpiCollectiveEnd {
        operation: Operation::BCAST,
        comm: inter,
        root,
        sent: 0,
        received: 0,
    };
    sketch.events[0].event(1, &MpiSend { receiver: 0, comm: split, tag: 5, bytes: 8 });
    sketch.events[1].event(1, &MpiIrecv { sender: 1, comm: inter, tag: 5, bytes: 8, request: 4 });
    for (events, root) in sketch.events.iter_mut().zip([root::THIS_GROUP, 0, root::THIS_RANK]) {
        events.event(2, &broadcast(root));
    }

    let listings = Listing::of_all(sketch.finish().path());
    let Interaction::Send(sent, None) = listings[0].interactions[0] else { panic!("no send") };
    assert_eq!((sent.peer, sent.communicator.member, sent.communicator.size), (rank(2), 1, 2));
    let Interaction::Receive(received, Some(Request(4))) = listings[1].interactions[0] else {
        panic!("no receive")
    };
    assert_eq!((received.peer, received.communicator.remote_size), (rank(0), 2));
    let roots = listings.iter().map(|listing| match listing.interactions.last() {
        Some(Interaction::Collective(it, None)) => (it.root, it.communicator.side),
        other => panic!("{other:?}"),
    });
    let expected = [(Root::None, false), (Root::Other(rank(2)), true), (Root::This, false)];
    assert_eq!(roots.collect::<Vec<_>>(), expected);
}

#[test]
fn an_epoch_is_told_by_the_call_around_it() {
    let (mut sketch, window) = (Sketch::new(3), WindowRef(0));
    sketch.archive.define(&Window { id: window, name: StringRef(0), comm: WORLD, flags: None });
    let group = sketch.group(GroupType::COMM_GROUP, Paradigm::MPI, &[2]);
    for (name, level) in [("MPI_Win_post", 1), ("MPI_Win_test", 0), ("MPI_Win_test", 3)] {
        let region = sketch.region(name, Role::RMA, Paradigm::MPI);
        sketch.events[0].event(1, &Enter { region });
        sketch.events[0].event(1, &RmaGroupSync { level, window, group });
        sketch.events[0].event(1, &Leave { region });
    }
    let (operation, root) = (Operation::BARRIER, root::NONE);
    sketch.events[0]
        .event(2, &RmaCollectiveEnd { operation, level: 3, window, root, sent: 0, received: 0 });

    let interactions = Listing::of_all(sketch.finish().path()).remove(0).interactions;
    let Some(&Interaction::Collective(fence, None)) = interactions.last() else {
        panic!("no fence")
    };
    assert_eq!(fence.kind, CollectiveKind::Fence);
    let epoch = |call| Interaction::Epoch { window: fence.communicator, call, peer: rank(2) };
    assert_eq!(interactions[..interactions.len() - 1], [epoch(Epoch::Post), epoch(Epoch::Wait)]);
}

#[test]
fn a_barrier_belongs_to_the_team_that_it_is_in() {
    let (mut sketch, team) = (Sketch::new(2), CommRef(1));
    sketch.group(GroupType::COMM_LOCATIONS, Paradigm::OPENMP, &[1, 0]);
    sketch.comm(team, Paradigm::OPENMP, &[0, 1]);
    let region = sketch.region("!$omp barrier", Role::BARRIER, Paradigm::OPENMP);
    let events = &mut sketch.events[0];
    events.event(1, &ThreadTeamBegin { team });
    events.event(2, &Enter { region });
    events.event(3, &ThreadTaskSwitch { team, creator: 1, generation: 0 });
    events.event(4, &Leave { region });
    events.event(5, &ThreadTeamEnd { team });
    events.event(6, &Enter { region });
    assert_eq!(
        Listing::of_all(sketch.finish().path())[0].interactions,
        [
            Interaction::TeamBegin { team: 1, member: 1, size: 2 },
            Interaction::TeamBarrier,
            Interaction::TeamEnd
        ]
    );
}
