//! The node's modules, stacks, names, sites and GPUs, which all its processes share.

use crate::names::Names;
use parlens_channel::calls::{BLOCKING, Callee, Name};
use parlens_channel::page::ProcessPage;
use parlens_channel::ring::Frame;
use parlens_model::{Class, SiteId, StackId};
use parlens_store::definition::{CalleeEntry, Definition, StackEntry};
use rustc_hash::{FxHashMap, FxHashSet};

/// Recursion can make new stacks for ever. Past this many, a new one keeps only its innermost frame.
const MAX_STACKS: u64 = 1 << 20;
/// A stack costs about a tenth of this on disk, so stacks take a tenth of a small budget.
const BUDGET_PER_STACK: u64 = 64;
const FEWEST_STACKS: u64 = 2048;

/// The node's number for each module of one process, once it has been looked up.
pub type ModuleIds = FxHashMap<usize, u32>;

#[derive(Default)]
pub struct Catalog {
    modules: FxHashMap<(Vec<u8>, Vec<u8>), u32>,
    stacks: FxHashMap<(StackId, Option<u32>, u64), StackId>,
    max_sample_stacks: usize,
    sites: FxHashMap<(Callee, StackId, Vec<SiteId>), SiteId>,
    pub names: Names,
    devices: FxHashMap<[u8; 16], u32>,
    functions: FxHashSet<u16>,
    unwritten: Vec<Definition>,
    unwritten_stacks: Vec<StackEntry>,
}

impl Catalog {
    pub fn new(max_size: Option<u64>) -> Self {
        let affordable = max_size
            .filter(|&bytes| bytes > 0)
            .map_or(MAX_STACKS, |bytes| bytes / BUDGET_PER_STACK);
        Self {
            max_sample_stacks: affordable.clamp(FEWEST_STACKS, MAX_STACKS) as usize,
            ..Self::default()
        }
    }

    pub fn define(&mut self, definition: Definition) {
        self.unwritten.push(definition);
    }

    pub fn take_unwritten(&mut self) -> Vec<Definition> {
        let (stacks, mut all) =
            (std::mem::take(&mut self.unwritten_stacks), std::mem::take(&mut self.unwritten));
        all.append(&mut self.names.unwritten);
        if !stacks.is_empty() {
            all.push(Definition::Stacks {
                first: (self.stacks.len() + 1 - stacks.len()) as u32,
                stacks,
            });
        }
        all
    }

    pub fn sample_stack(
        &mut self,
        frames: &[u64],
        page: &ProcessPage,
        ids: &mut ModuleIds,
    ) -> StackId {
        self.stack(frames, page, ids, self.max_sample_stacks)
    }

    pub fn site(
        &mut self,
        callee: Callee,
        frames: &[u64],
        page: &ProcessPage,
        ids: &mut ModuleIds,
    ) -> SiteId {
        let stack = self.stack(frames, page, ids, 2 * MAX_STACKS as usize);
        self.site_at(callee, stack, &[])
    }

    pub fn site_at(&mut self, mut callee: Callee, stack: StackId, launch: &[SiteId]) -> SiteId {
        if let Callee::Named(name) = &mut callee {
            *name = self.names.admit(*name, None).0;
        }
        let key = (callee, stack, launch.to_vec());
        if let Some(&site) = self.sites.get(&key) {
            return site;
        }
        let Some(entry) = self.describe(callee, launch) else { return SiteId::UNKNOWN };
        let site = SiteId(self.sites.len() as u32 + 1);
        self.sites.insert(key, site);
        self.define(Definition::Site { id: site.0, callee: entry, stack: stack.0 });
        site
    }

    /// The node's number for a GPU, and whether it is new.
    pub fn device(&mut self, uuid: [u8; 16], name: &[u8]) -> (u32, bool) {
        let new = self.devices.len() as u32;
        let id = *self.devices.entry(uuid).or_insert(new);
        if id == new {
            self.define(Definition::Device { id, name: String::from_utf8_lossy(name).into() });
        }
        (id, id == new)
    }

    fn describe(&mut self, callee: Callee, launch: &[SiteId]) -> Option<CalleeEntry> {
        let mut named = |name: Name, text| {
            let launch = launch.iter().map(|site| site.0).collect();
            CalleeEntry::Named { name: self.names.admit(name, text).1, class: name.class(), launch }
        };
        Some(match callee {
            Callee::Instrumented => CalleeEntry::Function,
            Callee::Blocking(position) => {
                let text = BLOCKING.get(usize::from(position))?.as_bytes();
                named(Name::of(Class::Blocking, text), Some(text))
            }
            Callee::Named(name) => named(name, None),
            Callee::Mpi(position) => {
                let function = parlens_mpi::functions().get(usize::from(position))?;
                if self.functions.insert(position) {
                    self.define(Definition::Function {
                        id: position.into(),
                        function: function.clone(),
                    });
                }
                CalleeEntry::Mpi { function: position.into() }
            }
        })
    }

    /// `frames` are innermost first.
    fn stack(
        &mut self,
        frames: &[u64],
        page: &ProcessPage,
        ids: &mut ModuleIds,
        limit: usize,
    ) -> StackId {
        let mut stack = StackId::EMPTY;
        for frame in frames.iter().rev().map(|&frame| Frame(frame)) {
            let module = self.module(frame.module(), page, ids);
            let address = module.map_or(0, |_| frame.address());
            let new = StackId(self.stacks.len() as u32 + 1);
            stack = match self.stacks.get(&(stack, module, address)) {
                Some(&known) => known,
                None if new.index() > limit => {
                    return self.stack(&[frames[0], Frame::UNKNOWN.0], page, ids, usize::MAX);
                }
                None => {
                    self.stacks.insert((stack, module, address), new);
                    self.unwritten_stacks.push(StackEntry {
                        distance: new.0 - stack.0,
                        module,
                        address,
                    });
                    new
                }
            };
        }
        stack
    }

    fn module(&mut self, position: usize, page: &ProcessPage, ids: &mut ModuleIds) -> Option<u32> {
        let module = page.modules.get(position)?;
        Some(*ids.entry(position).or_insert_with(|| {
            let id = self.modules.len() as u32;
            *self
                .modules
                .entry((module.path.to_vec(), module.build_id.to_vec()))
                .or_insert_with_key(|key| {
                    let (path, build_id) = key.clone();
                    self.unwritten.push(Definition::Module { id, path, build_id });
                    id
                })
        }))
    }
}
