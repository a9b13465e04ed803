//! What the streams of one process share, and where their chunks go.

use crate::catalog::ModuleIds;
use crate::clock::Scale;
use crate::gpu::launches::{LaunchPath, Launches};
use crate::node::Node;
use parlens_channel::calls::{Callee, Name};
use parlens_channel::page::ProcessPage;
use parlens_model::{Block, Renumbering, SiteId, StackId, Tally};
use parlens_store::chunk::{Columns, Compressor, Meaning};
use parlens_store::definition::Definition;
use parlens_store::totals::Totals;
use rustc_hash::FxHashMap;
use std::sync::Arc;

const MAX_WORK_SITES: usize = 1 << 18;

pub struct Tools<'a> {
    pub node: &'a Arc<Node>,
    page: &'a ProcessPage,
    pub scale: Scale,
    modules: ModuleIds,
    callees: Callees,
    pub launches: Launches,
    work_sites: FxHashMap<(Name, Option<LaunchPath>), SiteId>,
    compressor: Compressor,
    block: Block,
    /// Kept back while it is not yet clear that the process is worth the space.
    withheld: Option<(Vec<Definition>, Totals)>,
}

impl<'a> Tools<'a> {
    pub fn new(node: &'a Arc<Node>, page: &'a ProcessPage, scale: Scale) -> Self {
        let (modules, callees, launches, work_sites, compressor, block) = Default::default();
        Self {
            node,
            page,
            scale,
            modules,
            callees,
            launches,
            work_sites,
            compressor,
            block,
            withheld: None,
        }
    }

    pub fn withhold(&mut self) {
        self.withheld = Some(Default::default());
    }

    pub fn is_withheld(&self) -> bool {
        self.withheld.is_some()
    }

    pub fn stop_withholding(&mut self) {
        if let Some((definitions, totals)) = self.withheld.take() {
            definitions.into_iter().for_each(|definition| self.node.define(definition));
            self.node.state.lock().totals.add(&totals);
        }
    }

    pub fn define(&mut self, definition: Definition) {
        match &mut self.withheld {
            Some((definitions, _)) => definitions.push(definition),
            None => self.node.define(definition),
        }
    }

    pub fn site(&mut self, callee: Callee, frames: &[u64]) -> SiteId {
        let site = self.node.catalog.lock().site(callee, frames, self.page, &mut self.modules);
        self.callees.add(site, callee)
    }

    pub fn work_site(&mut self, name: Name, path: Option<LaunchPath>) -> SiteId {
        // Ranges may have new names for ever, which the catalog counts together.
        if self.work_sites.len() == MAX_WORK_SITES {
            self.work_sites.clear();
        }
        *self.work_sites.entry((name, path)).or_insert_with(|| {
            let (callee, launch) =
                (Callee::Named(name), path.map(|path| self.launches.sites(path)));
            let site = self.node.catalog.lock().site_at(
                callee,
                StackId::EMPTY,
                launch.unwrap_or_default(),
            );
            self.callees.add(site, callee)
        })
    }

    pub fn sample_stack(&mut self, frames: &[u64]) -> StackId {
        self.node.catalog.lock().sample_stack(frames, self.page, &mut self.modules)
    }

    pub fn is_call(&self, site: SiteId) -> bool {
        self.callees.get(site).is_some_and(Callee::is_call)
    }

    /// Stores a chunk as it is while there is room, and as totals after that.
    pub fn hand_in(&mut self, thread: u32, columns: &Columns, hurry: bool) {
        let node = self.node;
        let is_kept = node.keeps_events()
            && node.offer_chunk(self.compressor.compress(thread, columns, hurry));
        if !is_kept && columns.decode(&self.callees, &mut self.block).is_some() {
            let mut tally = Tally::default();
            tally.add(&self.block);
            match &mut self.withheld {
                Some((_, totals)) => totals.add_thread(thread, &tally),
                None => node.state.lock().totals.add_thread(thread, &tally),
            }
        }
    }
}

/// By the node's number for a site; `None` for those that this process has not used.
#[derive(Default)]
struct Callees(Vec<Option<Callee>>);

impl Callees {
    fn add(&mut self, site: SiteId, callee: Callee) -> SiteId {
        self.0.resize(self.0.len().max(site.index() + 1), None);
        self.0[site.index()] = Some(callee).filter(|_| site != SiteId::UNKNOWN);
        site
    }

    fn get(&self, site: SiteId) -> Option<Callee> {
        *self.0.get(site.index())?
    }
}

impl Renumbering for Callees {}

impl Meaning for Callees {
    fn function(&self, site: SiteId) -> Option<&parlens_mpi::Function> {
        let Callee::Mpi(position) = self.get(site)? else { return None };
        parlens_mpi::functions().get(usize::from(position))
    }

    fn has_fields(&self, site: SiteId) -> bool {
        matches!(self.get(site), Some(Callee::Named(_)))
    }
}
