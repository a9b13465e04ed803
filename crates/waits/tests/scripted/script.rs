//! A trace in memory, with times in microseconds.

use parlens_analysis::Selection;
use parlens_model::*;
use parlens_waits::{Analysis, WaitKind, Waiting, analyse};
use std::ops::Range;
use std::sync::{Barrier, Mutex};

pub const MICROSECOND: u64 = 1000;

pub struct Script {
    pub definitions: Definitions,
    /// One for each thread.
    pub blocks: Vec<Block>,
}

impl Script {
    /// Threads are numbered rank by rank.
    pub fn new(ranks: u32, threads: u32) -> Self {
        let process = |rank| Process {
            rank: Rank(rank),
            job: Some(Job { first_rank: Rank(0), size: ranks, library: String::new() }),
            host: String::new(),
            pid: 0,
            program: String::new(),
            command: Vec::new(),
            ending: Ending::Exited,
            locations: (rank * threads..(rank + 1) * threads).map(LocationId).collect(),
            kernel_counters: Vec::new(),
        };
        let location = |_| Location { span: Nanos::ZERO..Nanos::MAX, kind: LocationKind::Thread };
        let definitions = Definitions {
            processes: (0..ranks).map(process).collect(),
            locations: (0..ranks * threads).map(location).collect(),
            stacks: vec![Stack { parent: StackId::EMPTY, frame: FrameId::UNKNOWN }],
            nodes: 1,
            ..Definitions::default()
        };
        Self { definitions, blocks: (0..ranks * threads).map(|_| Block::default()).collect() }
    }

    pub fn now(&self, thread: u32) -> u64 {
        self.blocks[thread as usize].span.end.0 / MICROSECOND
    }

    pub fn event(&mut self, thread: u32, time: u64, kind: EventKind) {
        let (block, time) = (&mut self.blocks[thread as usize], Nanos(time * MICROSECOND));
        block.span.end = time;
        block.events.push(Event { time, kind });
    }

    pub fn enter(&mut self, thread: u32, name: &str, time: u64) {
        let class = match name {
            _ if name.starts_with("MPI_") => Class::Mpi,
            _ if name.starts_with("omp_") => Class::Threading,
            "usleep" => Class::Blocking,
            _ => Class::Function,
        };
        let known =
            self.definitions.sites.iter().position(|it| self.definitions.name_of(it) == name);
        let site = SiteId(known.unwrap_or(self.definitions.sites.len()) as u32);
        let callee = Callee::Named(Named { name: name.into(), class, source: None });
        let new = Site { callee, stack: StackId::EMPTY, launch: Vec::new() };
        self.definitions.sites.extend(known.is_none().then_some(new));
        self.event(thread, time, EventKind::Enter(Open { site, inputs: Bytes::default() }));
    }

    pub fn leave(&mut self, thread: u32, time: u64) {
        self.event(
            thread,
            time,
            EventKind::Leave { outputs: Bytes::default(), exit: Exit::Returned },
        );
    }

    pub fn interact(&mut self, thread: u32, time: u64, interaction: Interaction) {
        let block = &mut self.blocks[thread as usize];
        let positions = [block.interactions.len() as u32, block.transfers.len() as u32];
        block.interactions.push(interaction);
        if let Interaction::Send(message, _) = interaction {
            block.transfers.push(parlens_mpi::Traffic::Message { to: None, bytes: message.bytes });
            self.event(thread, time, EventKind::Transfer(positions[1]));
        }
        self.event(thread, time, EventKind::Interaction(positions[0]));
    }

    /// A region from the thread's last event until `leave`.
    pub fn call(&mut self, thread: u32, name: &str, leave: u64, interactions: &[Interaction]) {
        self.enter(thread, name, self.now(thread));
        interactions.iter().for_each(|&interaction| self.interact(thread, leave, interaction));
        self.leave(thread, leave);
    }

    pub fn work(&mut self, thread: u32, name: &str, time: u64) {
        self.call(thread, name, self.now(thread) + time, &[]);
    }

    pub fn world(&self, member: u32) -> Communicator {
        let size = self.definitions.processes.len() as u32;
        Communicator { key: 1, member, size, ..Communicator::default() }
    }

    pub fn message(&self, rank: u32, peer: u32, tag: u32) -> Message {
        Message { communicator: self.world(rank), peer: Peer::Member(peer), tag, bytes: 8 }
    }

    pub fn send(&mut self, rank: u32, to: u32, leave: u64) {
        self.call(rank, "MPI_Send", leave, &[Interaction::Send(self.message(rank, to, 0), None)]);
    }

    pub fn receive(&mut self, rank: u32, from: u32, leave: u64) {
        self.call(
            rank,
            "MPI_Recv",
            leave,
            &[Interaction::Receive(self.message(rank, from, 0), None)],
        );
    }

    pub fn collective(&self, rank: u32, kind: CollectiveKind) -> Collective {
        let root = if rank == 0 { Root::This } else { Root::Other(Peer::Member(0)) };
        Collective { kind, communicator: self.world(rank), root, sent: 8, received: 8 }
    }

    /// All leave a microsecond after the last has come. For one thread a rank.
    pub fn barrier(&mut self) {
        let ranks = 0..self.blocks.len() as u32;
        let leave = ranks.clone().map(|rank| self.now(rank)).max().unwrap() + 1;
        for rank in ranks {
            let barrier =
                Interaction::Collective(self.collective(rank, CollectiveKind::Barrier), None);
            self.call(rank, "MPI_Barrier", leave, &[barrier]);
        }
    }

    pub fn analyse(&self) -> Analysis<'_> {
        self.analyse_part(&everything(), 1)
    }

    pub fn waiting(&self) -> Waiting<'_> {
        self.analyse().waiting.unwrap()
    }

    pub fn analyse_part(&self, selection: &Selection, shards: usize) -> Analysis<'_> {
        let room = (Barrier::new(shards), Mutex::new(vec![vec![Vec::new(); shards]; shards]));
        let shard = |position| {
            analyse(self, selection, &Seat { position, count: shards, room: &room }, &|_, _| {})
        };
        std::thread::scope(|scope| {
            for position in 1..shards {
                scope.spawn(move || assert!(shard(position).is_none()));
            }
            shard(0).unwrap()
        })
    }
}

pub fn everything() -> Selection {
    Selection { ranks: Vec::new(), window: Nanos::ZERO..Nanos::MAX }
}

pub fn microseconds(time: Nanos) -> u64 {
    (time.0 + MICROSECOND / 2) / MICROSECOND
}

/// Each wait state that there is, as its rank, call, kind and length.
pub fn waits<'a>(waiting: &Waiting<'a>) -> Vec<(u32, &'a str, WaitKind, u64)> {
    let waits = waiting.waits.iter().filter(|wait| wait.kind.is_wait_state());
    waits
        .map(|it| (it.rank.0, waiting.tree[it.path].name, it.kind, microseconds(it.time)))
        .collect()
}

/// The first cause, as its name and its direct and indirect costs.
pub fn top_cause<'a>(waiting: &Waiting<'a>) -> (&'a str, u64, u64) {
    let cause = &waiting.causes[0];
    (waiting.tree[cause.path].name, microseconds(cause.direct()), microseconds(cause.indirect()))
}

impl Trace for Script {
    fn definitions(&self) -> &Definitions {
        &self.definitions
    }

    fn blocks(&self, location: LocationId) -> Vec<Range<Nanos>> {
        vec![self.blocks[location.index()].span.clone()]
    }

    fn read_block(&self, location: LocationId, _: usize, block: &mut Block) -> Result<(), String> {
        let own = &self.blocks[location.index()];
        let (span, events) = (own.span.clone(), own.events.clone());
        let (transfers, interactions) = (own.transfers.clone(), own.interactions.clone());
        *block = Block { span, events, transfers, interactions, ..Block::default() };
        Ok(())
    }
}

/// Parcels by receiver and sender.
type Room = (Barrier, Mutex<Vec<Vec<Vec<u8>>>>);

struct Seat<'a> {
    position: usize,
    count: usize,
    room: &'a Room,
}

impl Exchange for Seat<'_> {
    fn position(&self) -> usize {
        self.position
    }

    fn count(&self) -> usize {
        self.count
    }

    fn all_to_all(&self, outgoing: Vec<Vec<u8>>) -> Vec<Vec<u8>> {
        let (barrier, parcels) = self.room;
        for (inbox, parcel) in parcels.lock().unwrap().iter_mut().zip(outgoing) {
            inbox[self.position] = parcel;
        }
        barrier.wait();
        let incoming = parcels.lock().unwrap()[self.position].clone();
        barrier.wait();
        incoming
    }
}
