//! From one process's MPI calls, with their recorded arguments, to [`Interaction`]s.
//!
//! `action` says what a function does, `call` what its inputs ask for, and `outcome` what its
//! outputs say. None of those depends on earlier calls, so each distinct one is decoded only once.
//! `state` then follows the requests, groups, topologies and epochs that link calls to each other.

mod action;
mod arguments;
mod call;
mod collectives;
mod groups;
mod memo;
mod outcome;
pub mod requests;
mod state;
mod topologies;
mod world;

use action::Action;
use call::Call;
use memo::Memo;
use outcome::Outcome;
use parlens_model::{Callee, Definitions, Interaction, Process, SiteId};
use parlens_mpi::Function;
use rustc_hash::FxHashMap;
use state::State;
use world::World;

/// It must be given the calls of all the process's threads, from the first on, in order of exit.
pub struct Translator<'a> {
    definitions: &'a Definitions,
    world: World,
    actions: FxHashMap<SiteId, Action>,
    calls: Memo<Option<(&'a Function, Call)>>,
    outcomes: Memo<Outcome>,
    state: State,
}

impl<'a> Translator<'a> {
    pub fn new(definitions: &'a Definitions, process: &'a Process) -> Self {
        let (world, actions, calls, outcomes) =
            (World::of(process), FxHashMap::default(), Memo::default(), Memo::default());
        Self { definitions, world, actions, calls, outcomes, state: State::new(world) }
    }

    /// Appends what a call that has returned did.
    pub fn returned(
        &mut self,
        site: SiteId,
        inputs: &[u8],
        outputs: &[u8],
        out: &mut Vec<Interaction>,
    ) {
        self.translate(site, inputs, Some(outputs), out);
    }

    /// Appends what a call that never returned, or a poll that failed, was waiting for.
    pub fn unfinished(&mut self, site: SiteId, inputs: &[u8], out: &mut Vec<Interaction>) {
        self.translate(site, inputs, None, out);
    }

    #[inline(always)]
    fn translate(
        &mut self,
        site: SiteId,
        inputs: &[u8],
        outputs: Option<&[u8]>,
        out: &mut Vec<Interaction>,
    ) {
        let decoded = self.calls.get(site, inputs, || {
            let Callee::Mpi(function) = &self.definitions.sites[site.index()].callee else {
                return None;
            };
            let action = *self.actions.entry(site).or_insert_with(|| Action::of(function));
            Some((&**function, Call::decode(function, action, inputs, self.world)?))
        });
        let Some((function, call)) = decoded else { return };
        match outputs {
            None => self.state.unfinished(call, out),
            Some(Outcome::BARE_SUCCESS) => self.state.returned(call, &Outcome::SUCCESS, out),
            Some(outputs) => {
                let outcome =
                    self.outcomes.get(site, outputs, || Outcome::decode(function, outputs));
                self.state.returned(call, outcome, out)
            }
        }
    }
}
