//! Rewrites an experiment with the records that Score-P would have written, so that both formats are
//! measured on the same run. It knows only the calls that the benchmarks' programs make.

use anyhow::{Result, anyhow, bail, ensure};
use parlens_model::{
    Block, Callee, CollectiveKind, Communicator, EventKind, Interaction, Nanos, Peer, Process,
    Request, Trace,
};
use parlens_otf2::NewArchive;
use parlens_otf2::format::chunks::Writer;
use parlens_otf2::format::codes::*;
use parlens_otf2::format::definitions::*;
use parlens_otf2::format::events::*;
use parlens_otf2::format::references::*;
use parlens_store::Experiment;
use parlens_translate::Translator;
use rayon::prelude::*;
use rustc_hash::FxHashMap;
use std::path::Path;
use std::sync::Mutex;

/// Each communicator's number, and the world rank of each of its members, by its key.
type Comms = Mutex<FxHashMap<u64, (CommRef, Vec<u64>)>>;

pub fn convert_to_otf2(experiment: &Path, folder: &Path) -> Result<()> {
    let (experiment, mut archive) = (Experiment::open(experiment)?, NewArchive::create(folder)?);
    let (definitions, comms) = (experiment.definitions(), Comms::default());
    let written = definitions.processes.par_iter().map(|process| {
        let (local, events) = NewArchive::new_location();
        let mut rank = Rank { process, events, comms: &comms, known: FxHashMap::default() };
        rank.write(&experiment)?;
        let count = rank.events.events();
        archive.add_location(LocationRef(process.rank.0.into()), local, rank.events)?;
        Ok(count)
    });
    let counts: Vec<u64> = written.collect::<Result<_>>()?;

    let length = definitions.locations.iter().map(|it| it.span.end.0).max().unwrap_or(0);
    archive.define(&ClockProperties {
        ticks_per_second: 1_000_000_000,
        offset: 0,
        length,
        date: None,
    });
    for (id, site) in (0..).zip(&definitions.sites) {
        let name = archive.string(definitions.name_of(site));
        let paradigm =
            if let Callee::Mpi(_) = site.callee { Paradigm::MPI } else { Paradigm::COMPILER };
        archive.define(&Region::new(RegionRef(id), name, Role::FUNCTION, paradigm));
    }
    define_ranks(&mut archive, &definitions.processes, &counts);
    let mut comms: Vec<_> = comms.into_inner().expect("no panic").into_values().collect();
    comms.sort();
    for (id, members) in comms {
        let (name, group) = (archive.string(""), GroupRef(id.0 + 1));
        archive.define(&Group::new(group, name, GroupType::COMM_GROUP, Paradigm::MPI, members));
        archive.define(&Comm { id, name, group, parent: CommRef::NONE, flags: None });
    }
    Ok(archive.finish().map(drop)?)
}

fn define_ranks(archive: &mut NewArchive, processes: &[Process], counts: &[u64]) {
    let (class, name, mut nodes) =
        (archive.string("node"), archive.string(""), FxHashMap::default());
    for (process, &events) in processes.iter().zip(counts) {
        let next = nodes.len() as u32;
        let node = *nodes.entry(&process.host).or_insert_with(|| {
            let name = archive.string(&process.host);
            archive.define(&SystemNode { id: next, name, class, parent: u32::MAX });
            next
        });
        let (id, group) = (LocationRef(process.rank.0.into()), LocationGroupRef(process.rank.0));
        let (group_type, location_type) = (LocationGroupType::PROCESS, LocationType::THREAD);
        archive.define(&LocationGroup { id: group, name, group_type, node, creator: None });
        archive.define(&Location { id, name, location_type, events, group });
    }
    let ranks = 0..processes.len() as u64;
    archive.define(&Group::new(GroupRef(0), name, GroupType::COMM_LOCATIONS, Paradigm::MPI, ranks));
}

struct Rank<'a> {
    process: &'a Process,
    events: Writer,
    comms: &'a Comms,
    known: FxHashMap<u64, CommRef>,
}

impl Rank<'_> {
    fn write(&mut self, experiment: &Experiment) -> Result<()> {
        let mut translator = Translator::new(experiment.definitions(), self.process);
        let mut reader = experiment.read(self.process.locations[0], Nanos::ZERO..Nanos::MAX);
        let (mut block, mut interactions, mut entered) = (Block::default(), Vec::new(), 0);
        while let Some(outcome) = reader.next(&mut block) {
            outcome.map_err(|reason| anyhow!(reason))?;
            for event in &block.events {
                let (time, bytes) = (event.time.0, &block.arguments);
                match event.kind {
                    EventKind::Enter(call) => {
                        block.open.push(call);
                        self.events.event(time, &Enter { region: RegionRef(call.site.0) });
                        entered = time;
                    }
                    EventKind::Leave { outputs, .. } => {
                        let Some(call) = block.open.pop() else { continue };
                        translator.returned(
                            call.site,
                            call.inputs.of(bytes),
                            outputs.of(bytes),
                            &mut interactions,
                        );
                        // Score-P reads the clock for each record.
                        let count = interactions.len() as u64;
                        for (position, interaction) in (1..).zip(interactions.drain(..)) {
                            let share = |part| entered + (time - entered) * part / (2 * count + 1);
                            self.add(interaction, [share(2 * position - 1), share(2 * position)])?;
                        }
                        self.events.event(time, &Leave { region: RegionRef(call.site.0) });
                    }
                    _ => {}
                }
            }
        }
        Ok(())
    }

    fn add(&mut self, interaction: Interaction, [begin, end]: [u64; 2]) -> Result<()> {
        match interaction {
            Interaction::Send(it, Some(Request(request))) => {
                let (receiver, comm) = self.world_peer(it.peer, it.communicator)?;
                self.events.event(
                    begin,
                    &MpiIsend { receiver, comm, tag: it.tag, bytes: it.bytes, request },
                )
            }
            Interaction::Receive(it, Some(Request(request))) => {
                let (sender, comm) = self.world_peer(it.peer, it.communicator)?;
                self.events
                    .event(end, &MpiIrecv { sender, comm, tag: it.tag, bytes: it.bytes, request })
            }
            Interaction::Post(Request(request), _) => {
                self.events.event(begin, &MpiIrecvRequest { request })
            }
            Interaction::Sent(Request(request)) => {
                self.events.event(end, &MpiIsendComplete { request })
            }
            Interaction::Joined(communicator) => _ = self.comm(communicator),
            Interaction::Collective(it, None) => {
                let operation = match it.kind {
                    CollectiveKind::Barrier => Operation::BARRIER,
                    CollectiveKind::Allreduce => Operation::ALLREDUCE,
                    CollectiveKind::Handle => Operation::CREATE_HANDLE,
                    other => bail!("cannot write {other:?}"),
                };
                let (comm, root, sent, received) =
                    (self.comm(it.communicator), root::NONE, it.sent, it.received);
                self.events.event(begin, &MpiCollectiveBegin {});
                self.events.event(end, &MpiCollectiveEnd { operation, comm, root, sent, received });
            }
            other => bail!("cannot write {other:?}"),
        }
        Ok(())
    }

    fn world_peer(&mut self, peer: Peer, on: Communicator) -> Result<(u32, CommRef)> {
        ensure!(
            on.key == parlens_mpi::arguments::Scope::WORLD_KEY,
            "a message is not on the world"
        );
        let Peer::Rank(rank) = peer else { bail!("a message's peer is not known") };
        Ok((rank.0, self.comm(on)))
    }

    fn comm(&mut self, communicator: Communicator) -> CommRef {
        *self.known.entry(communicator.key).or_insert_with(|| {
            let mut comms = self.comms.lock().expect("no panic");
            let next = CommRef(comms.len() as u32);
            let (id, members) = comms
                .entry(communicator.key)
                .or_insert_with(|| (next, vec![0; communicator.size as usize]));
            members[communicator.member as usize] = self.process.rank.0.into();
            *id
        })
    }
}
