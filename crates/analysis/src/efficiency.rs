//! The POP efficiencies.

use crate::tallies::LocationTally;
use crate::tree::{Kind, PathId, Tree};
use parlens_model::{Nanos, Tally, TallyNode};

/// How one thread spent the time that efficiency is measured over.
#[derive(Debug, Clone, Copy, Default)]
pub struct Activity {
    pub begin: Nanos,
    pub end: Nanos,
    /// With the time between the polls of a loop that only waits.
    pub in_mpi: Nanos,
    /// All its time on the CPU and outside blocking calls, whether or not in the period.
    pub unblocked: Nanos,
}

impl Activity {
    /// The time between `MPI_Init` and `MPI_Finalize`, as far as this thread saw them.
    pub(crate) fn period(
        tree: &Tree,
        tally: &Tally,
        paths: &[PathId],
    ) -> (Option<Nanos>, Option<Nanos>) {
        let named = |names: &'static [&str]| {
            let is_named = move |(_, path): &(&TallyNode, &PathId)| {
                names.contains(&tree.nodes[path.index()].name)
            };
            tally.nodes.iter().zip(paths).filter(is_named).map(|(node, _)| node)
        };
        // A window, or a kill, can cut either call short.
        let left = |node: &TallyNode| {
            if node.last_exit > Nanos::ZERO { node.last_exit } else { tally.end }
        };
        let entered =
            |node: &TallyNode| if node.calls > 0 { node.first_entry } else { tally.begin };
        let initialised = named(&["MPI_Init", "MPI_Init_thread"]).map(left).max();
        (initialised, named(&["MPI_Finalize"]).map(entered).min())
    }

    pub(crate) fn of(
        tree: &Tree,
        LocationTally { tally, stalls, .. }: &LocationTally,
        paths: &[PathId],
        period: (Option<Nanos>, Option<Nanos>),
    ) -> Self {
        let (begin, end) = (
            period.0.unwrap_or(tally.begin).max(tally.begin),
            period.1.unwrap_or(tally.end).min(tally.end),
        );
        let unblocked = tally.nodes.iter().map(|node| node.before + node.within).sum();
        let in_mpi = stalls.between_polls.values().copied().sum();
        let mut activity = Self { begin, end, in_mpi, unblocked };
        // What a callback does is part of the call around it.
        let mut enclosing: Vec<Option<(Kind, bool)>> = vec![None];
        for (node, &path) in tally.nodes.iter().zip(paths).skip(1) {
            let name = tree[path].name;
            let is_outside = name.starts_with("MPI_Init") && name != "MPI_Initialized"
                || name == "MPI_Finalize"
                || node.calls > 0
                    && (node.first_entry >= end
                        || (node.first_entry..=begin).contains(&node.last_exit));
            let own = Some((tree[path].kind, is_outside)).filter(|&(kind, _)| kind.is_call());
            let around = enclosing[node.parent as usize];
            let time = node.within
                + node.off_cpu
                + if around.is_some() { node.before } else { Nanos::ZERO };
            enclosing.push(around.or(own));
            match around.or(own) {
                Some((Kind::Mpi, false)) => activity.in_mpi += time,
                Some((Kind::Blocking | Kind::Threading | Kind::GpuCall, _)) => {
                    activity.unblocked = activity.unblocked - (time - node.off_cpu)
                }
                _ => {}
            }
        }
        activity
    }

    pub fn length(&self) -> Nanos {
        self.end - self.begin
    }

    pub fn outside_mpi(&self) -> Nanos {
        self.length() - self.in_mpi
    }
}

#[derive(Debug, Clone, Copy)]
pub struct Efficiency {
    pub load_balance: f64,
    pub communication: f64,
    /// The part of `communication` that an ideal network would make up for. It needs a replay.
    pub transfer: Option<f64>,
    runtime: Nanos,
    /// Measured over this many ranks, or threads if there is no MPI.
    pub units: usize,
    pub is_over_ranks: bool,
}

impl Efficiency {
    pub fn parallel(&self) -> f64 {
        self.load_balance * self.communication
    }

    pub fn serialisation(&self) -> Option<f64> {
        self.transfer.map(|transfer| self.communication / transfer)
    }

    /// `ideal` is the runtime on an ideal network.
    pub fn with_ideal(self, ideal: Nanos) -> Self {
        let transfer = (ideal.seconds() / self.runtime.seconds()).min(1.0).max(self.communication);
        Self { transfer: Some(transfer), ..self }
    }

    /// Each rank's time is on its own clock, since nodes may not agree.
    pub(crate) fn over_ranks(ranks: &[Activity]) -> Option<Self> {
        let runtime = ranks.iter().map(Activity::length).max()?;
        Self::of(ranks.iter().map(Activity::outside_mpi).collect(), runtime, true)
    }

    /// A thread that does little but wait, such as one that joins the others, is not a worker.
    pub(crate) fn over_threads(threads: &[Activity], runtime: Nanos) -> Option<Self> {
        const IDLE_PARTS: u64 = 50;
        let useful: Vec<Nanos> = threads.iter().map(|thread| thread.unblocked).collect();
        let most = *useful.iter().max()?;
        Self::of(
            useful.into_iter().filter(|time| time.0 >= most.0 / IDLE_PARTS).collect(),
            runtime,
            false,
        )
    }

    pub fn of(useful: Vec<Nanos>, runtime: Nanos, is_over_ranks: bool) -> Option<Self> {
        let most = useful.iter().max().filter(|&&most| most > Nanos::ZERO)?.seconds();
        let mean = useful.iter().map(|time| time.seconds()).sum::<f64>() / useful.len() as f64;
        let (load_balance, communication) =
            ((mean / most).min(1.0), (most / runtime.seconds()).min(1.0));
        Some(Self {
            load_balance,
            communication,
            transfer: None,
            runtime,
            units: useful.len(),
            is_over_ranks,
        })
    }
}
