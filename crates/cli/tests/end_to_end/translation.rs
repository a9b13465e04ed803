//! What the recorded calls of a real MPI are translated to.

use crate::support::Lab;
use parlens_model::{
    Block, Collective, Communicator, EventKind, Exit, Interaction, Message, Nanos, Peer, Request,
    Root, Trace,
};
use parlens_store::Experiment;
use parlens_translate::Translator;

/// Rank 1's calls. `r` is a rank of the world and `m` one of a communicator. Communicators and
/// requests are numbered as they first appear.
const EXPECTED: &str = "\
Comm_split: joined c0(2/4), Handle c1
Sendrecv: send r2 c1 tag 1 4B, receive r0 c1 tag 1 4B
Isend: send r2 c0 tag 2 4B #0
Isend: send r2 c0 tag 3 4B #1
Irecv: post any #2
Waitany: receive m3 c0 tag 2 4B #2
Probe: probe m3 c0 tag 3 4B
Mprobe: probe m3 c0 tag 3 4B, post m3 #3
Waitall: sent #0, sent #1, receive m3 c0 tag 3 4B #3
Startall: post r0 #4, send r2 c1 tag 4 4B #5
Testall: receive r0 c1 tag 4 4B #4, sent #5
Startall: post r0 #4, send r2 c1 tag 4 4B #5
Testall: receive r0 c1 tag 4 4B #4, sent #5
Irecv: post r0 #6
Wait: cancelled #6
Bcast: Broadcast c1 from r2 gets 4B
Ireduce: start Reduce c1 as root gives 4B gets 4B #7
Wait: Reduce c1 as root gives 4B gets 4B #7
Comm_split: joined c2(0/2), Handle c1
Intercomm_create: joined c3(0/2), Handle c3
Bcast: Broadcast c3 from m1 gets 4B
Cart_create: joined c4(1/4), Handle c1
Neighbor_alltoall: from m3, from m0, from m0, to m3, to m0, to m0, Neighbourhood c4 gives 16B gets 4B
Dist_graph_create_adjacent: joined c5(1/4), Handle c1
Ineighbor_allgather: from m0, to m2, start Neighbourhood c5 gives 4B gets 4B #8
Wait: Neighbourhood c5 gives 4B gets 4B #8
Win_allocate: joined c6(2/4), Handle c0
Win_fence: Fence c6
Win_post: Post m3
Win_start: Start m1
Put: access m1 4B
Win_complete: Complete m1
Win_wait: Wait m3
Barrier: Barrier c0
Win_lock: lock m1 exclusive=true
Win_unlock: unlock m1
Win_free: Handle c6
";

const EXPECTED_OF_VERSION_4: &str = "\
Isendrecv_c: send r2 c1 tag 6 4B #9, post r0 #10
Wait: sent #9, receive r0 c1 tag 6 #10
Startall: post r0 #11
Pready: send r2 c1 tag 2147483655 8B #12
Waitall: receive r0 c1 tag 2147483655 #11, sent #12
Start: start Barrier c1 #13
Wait: Barrier c1 #13
";

#[derive(Default)]
struct Shorthand {
    keys: Vec<u64>,
    requests: Vec<u64>,
}

fn number(seen: &mut Vec<u64>, value: u64) -> usize {
    seen.extend(Some(value).filter(|value| !seen.contains(value)));
    seen.iter().position(|&known| known == value).unwrap()
}

fn peer(peer: Peer) -> String {
    match peer {
        Peer::Rank(rank) => format!("r{rank}"),
        Peer::Member(member) => format!("m{member}"),
        Peer::Any => "any".into(),
    }
}

fn amount(label: &str, bytes: u64) -> String {
    if bytes > 0 { format!(" {label}{bytes}B") } else { String::new() }
}

impl Shorthand {
    fn communicator(&mut self, communicator: Communicator) -> String {
        format!("c{}", number(&mut self.keys, communicator.key))
    }

    fn message(&mut self, verb: &str, it: Message) -> String {
        let (on, tag) = (self.communicator(it.communicator), it.tag);
        // MPIs differ in what they put in these two statuses.
        let bytes = if verb == "receive" && tag >= 6 { 0 } else { it.bytes };
        format!("{verb} {} {on} tag {tag}{}", peer(it.peer), amount("", bytes))
    }

    fn collective(&mut self, it: Collective) -> String {
        let root = match it.root {
            Root::None => String::new(),
            Root::This => " as root".into(),
            Root::Other(root) => format!(" from {}", peer(root)),
        };
        let (gives, gets) = (amount("gives ", it.sent), amount("gets ", it.received));
        format!("{:?} {}{root}{gives}{gets}", it.kind, self.communicator(it.communicator))
    }

    fn of(&mut self, interaction: Interaction) -> String {
        let (text, request) = match interaction {
            Interaction::Send(it, request) => (self.message("send", it), request),
            Interaction::Receive(it, request) => (self.message("receive", it), request),
            Interaction::Probe(it) => (self.message("probe", it), None),
            Interaction::Post(request, Some((_, from))) => {
                (format!("post {}", peer(from)), Some(request))
            }
            Interaction::Sent(request) => ("sent".into(), Some(request)),
            Interaction::Pending(request) => ("pending".into(), Some(request)),
            Interaction::Cancelled(request) => ("cancelled".into(), Some(request)),
            Interaction::Collective(it, request) => (self.collective(it), request),
            Interaction::CollectiveStart(request, Some(it)) => {
                (format!("start {}", self.collective(it)), Some(request))
            }
            Interaction::Neighbour { peer: it, is_source } => {
                (format!("{} {}", if is_source { "from" } else { "to" }, peer(it)), None)
            }
            Interaction::Joined(it) => {
                (format!("joined {}({}/{})", self.communicator(it), it.member, it.size), None)
            }
            Interaction::Epoch { call, peer: it, .. } => (format!("{call:?} {}", peer(it)), None),
            Interaction::Access { target, bytes, .. } => {
                (format!("access {} {bytes}B", peer(target)), None)
            }
            Interaction::WindowLock { target, is_exclusive, .. } => {
                (format!("lock {} exclusive={is_exclusive}", peer(target)), None)
            }
            Interaction::WindowUnlock { target, .. } => (format!("unlock {}", peer(target)), None),
            other => (format!("{other:?}"), None),
        };
        match request {
            Some(Request(request)) => format!("{text} #{}", number(&mut self.requests, request)),
            None => text,
        }
    }
}

/// A line for each call that does something. The first call of `hangs_in` is taken never to return.
fn translate(lab: &Lab, hangs_in: &str) -> String {
    let experiment = Experiment::open(&lab.path("parlens-run")).unwrap();
    let (definitions, mut text) = (experiment.definitions(), String::new());
    let process = &definitions.processes[1];
    let (mut translator, mut shorthand) =
        (Translator::new(definitions, process), Shorthand::default());
    let mut reader = experiment.read(process.locations[0], Nanos::ZERO..Nanos::MAX);
    let (mut block, mut out) = (Block::default(), Vec::new());
    while let Some(outcome) = reader.next(&mut block) {
        outcome.unwrap();
        for event in &block.events {
            let (call, outputs, exit) = match event.kind {
                EventKind::Leave { outputs, exit } => (block.open.pop().unwrap(), outputs, exit),
                EventKind::Enter(call) => {
                    block.open.push(call);
                    continue;
                }
                _ => continue,
            };
            let name = definitions.name_of(&definitions.sites[call.site.index()]);
            let inputs = call.inputs.of(&block.arguments);
            if name == hangs_in {
                translator.unfinished(call.site, inputs, &mut out);
            } else if exit == Exit::Returned {
                translator.returned(call.site, inputs, outputs.of(&block.arguments), &mut out);
            }
            let parts: Vec<String> = out.drain(..).map(|it| shorthand.of(it)).collect();
            if !parts.is_empty() {
                text += &format!("{}: {}\n", &name["MPI_".len()..], parts.join(", "));
            }
            if name == hangs_in {
                return text.lines().last().unwrap().into();
            }
        }
    }
    text
}

on_each_mpi!(every_kind_of_interaction: OPEN_MPI_4, OPEN_MPI_5, MPICH_4, MPICH_5, MPI_5_ABI);
fn every_kind_of_interaction(lab: &Lab) {
    lab.build("interactions");
    let report = lab.record("parlens run -- $MPIRUN -n 4 ./interactions");
    let more = if report.calls("MPI_Pready") > 0 { EXPECTED_OF_VERSION_4 } else { "" };
    assert_eq!(translate(lab, ""), format!("{EXPECTED}{more}"));

    for (call, waits_for) in [
        ("MPI_Waitall", "Waitall: pending #0, pending #1, pending #3"),
        ("MPI_Probe", "Probe: receive m3 c0 tag 4294967295"),
        ("MPI_Comm_split", "Comm_split: Handle c0"),
        ("MPI_Win_wait", "Win_wait: Wait m3"),
    ] {
        assert_eq!(translate(lab, call), waits_for);
    }
}
