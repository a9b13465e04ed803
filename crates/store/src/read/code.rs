//! Merges the nodes' stacks and sites into one table, and names their frames.

use super::gpu_stacks;
use crate::definition::{CalleeEntry, StackEntry};
use crate::symbols::Module;
use parlens_model::gpu::is_gpu_runtime;
use parlens_model::{
    Callee, Class, Definitions, FrameId, Named, Site, SiteId, Stack, StackId, Symbol,
};
use parlens_mpi::Function;
use rayon::prelude::*;
use rustc_hash::FxHashMap;
use std::path::Path;
use std::sync::Arc;

/// A node never numbers more than this; a larger number comes from damage.
const MAX_NUMBER: usize = 1 << 24;
/// The stack of one unknown frame.
const UNKNOWN_STACK: StackId = StackId(1);

#[derive(Default)]
pub struct NodeCode {
    pub modules: FxHashMap<u32, Module>,
    pub stacks: Vec<(u32, Vec<StackEntry>)>,
    pub sites: Vec<(u32, CalleeEntry, u32)>,
    pub functions: FxHashMap<u32, Function>,
    pub names: Names,
}

#[derive(Default)]
pub struct Names(pub FxHashMap<u32, String>);

impl Names {
    pub fn get(&self, id: u32, class: Class) -> String {
        let text = self.0.get(&id).map_or("[unknown]", String::as_str);
        if class == Class::Kernel { parlens_symbols::kernel_name(text) } else { text.into() }
    }
}

/// What one node's numbers have become.
pub struct Numbers {
    stacks: Vec<StackId>,
    sites: Vec<SiteId>,
}

impl Numbers {
    #[inline(always)]
    pub fn site(&self, site: SiteId) -> SiteId {
        self.sites.get(site.index()).copied().unwrap_or(SiteId::UNKNOWN)
    }

    pub fn stack(&self, stack: u32) -> StackId {
        self.stacks.get(stack as usize).copied().unwrap_or(UNKNOWN_STACK)
    }
}

fn set<T: Copy>(list: &mut Vec<T>, position: usize, value: T, missing: T) {
    if position < MAX_NUMBER {
        list.resize(list.len().max(position + 1), missing);
        list[position] = value;
    }
}

pub struct Code {
    /// Each with the addresses that were seen in it, and their frames.
    modules: Vec<(Module, FxHashMap<u64, FrameId>)>,
    module_positions: FxHashMap<String, usize>,
    frames: u32,
    stacks: Vec<Stack>,
    stack_ids: FxHashMap<Stack, StackId>,
    sites: Vec<Site>,
    site_ids: FxHashMap<(String, Option<Class>, StackId, Vec<SiteId>), SiteId>,
}

impl Default for Code {
    fn default() -> Self {
        let unknown = Stack { parent: StackId::EMPTY, frame: FrameId::UNKNOWN };
        Self {
            modules: Vec::new(),
            module_positions: FxHashMap::default(),
            frames: 1,
            stacks: vec![unknown; 2],
            stack_ids: FxHashMap::from_iter([(unknown, UNKNOWN_STACK)]),
            sites: vec![Site {
                callee: Callee::Function,
                stack: UNKNOWN_STACK,
                launch: Vec::new(),
            }],
            site_ids: FxHashMap::default(),
        }
    }
}

impl Code {
    pub fn add(&mut self, node: NodeCode) -> Numbers {
        let mut modules = FxHashMap::default();
        for (id, module) in node.modules {
            let is_runtime = parlens_symbols::is_c_runtime(module.path());
            modules.insert(id, (self.module(module), is_runtime));
        }
        let mut numbers = Numbers { stacks: vec![StackId::EMPTY], sites: Vec::new() };
        for (first, entries) in node.stacks {
            for (id, entry) in (first..=u32::MAX).zip(entries) {
                let parent_id = id.saturating_sub(entry.distance);
                let (parent, module) =
                    (numbers.stack(parent_id), entry.module.and_then(|id| modules.get(&id)));
                let stack = match module {
                    // Paths begin at `main` or a thread's own routine, without the entry point and
                    // the C library's start-up code above them.
                    Some(&(_, is_runtime))
                        if parent == StackId::EMPTY && (parent_id == 0 || is_runtime) =>
                    {
                        parent
                    }
                    Some(&(module, _)) => self.stack(parent, Some((module, entry.address))),
                    None => self.stack(parent, None),
                };
                set(&mut numbers.stacks, id as usize, stack, UNKNOWN_STACK);
            }
        }
        let functions: FxHashMap<u32, Arc<Function>> =
            node.functions.into_iter().map(|(id, function)| (id, function.into())).collect();
        for (id, callee, stack) in node.sites {
            let (mut kind, mut launch) = (None, Vec::new());
            let (name, callee) = match callee {
                CalleeEntry::Function => (String::new(), Callee::Function),
                CalleeEntry::Named { name, class, launch: open } => {
                    (kind, launch) = (
                        Some(class),
                        open.iter().map(|&site| numbers.site(SiteId(site))).collect(),
                    );
                    let name = node.names.get(name, class);
                    (name.clone(), Callee::Named(Named { name, class, source: None }))
                }
                CalleeEntry::Mpi { function } => match functions.get(&function) {
                    Some(function) => (function.name.clone(), Callee::Mpi(function.clone())),
                    None => continue,
                },
            };
            let stack = numbers.stack(stack);
            let site =
                *self.site_ids.entry((name, kind, stack, launch.clone())).or_insert_with(|| {
                    self.sites.push(Site { callee, stack, launch });
                    SiteId(self.sites.len() as u32 - 1)
                });
            set(&mut numbers.sites, id as usize, site, SiteId::UNKNOWN);
        }
        numbers
    }

    fn module(&mut self, module: Module) -> usize {
        *self.module_positions.entry(module.key()).or_insert_with(|| {
            self.modules.push((module, FxHashMap::default()));
            self.modules.len() - 1
        })
    }

    fn stack(&mut self, parent: StackId, code: Option<(usize, u64)>) -> StackId {
        let frame = code.map_or(FrameId::UNKNOWN, |(module, address)| {
            *self.modules[module].1.entry(address).or_insert_with(|| {
                self.frames += 1;
                FrameId(self.frames - 1)
            })
        });
        let stack = Stack { parent, frame };
        *self.stack_ids.entry(stack).or_insert_with(|| {
            self.stacks.push(stack);
            StackId(self.stacks.len() as u32 - 1)
        })
    }

    pub fn finish(self, folder: &Path, definitions: &mut Definitions) {
        let named = self.modules.par_iter().filter(|(_, frames)| !frames.is_empty()).map(
            |(module, frames)| {
                let (addresses, frames): (Vec<u64>, Vec<FrameId>) = frames.iter().unzip();
                (frames, module.names(folder, &addresses))
            },
        );
        let unknown = vec![Symbol { function: "[unknown]".into(), source: None }];
        definitions.frames = vec![unknown; self.frames as usize];
        for (frames, names) in named.collect::<Vec<_>>() {
            definitions.warnings.extend(names.warning);
            definitions.is_damaged |= names.is_damaged;
            for (frame, symbols) in frames.into_iter().zip(names.symbols) {
                definitions.frames[frame.index()] = symbols;
            }
        }
        (definitions.stacks, definitions.sites) = (self.stacks, self.sites);
        let runtimes = self.modules.iter().filter(|(module, _)| {
            is_gpu_runtime(module.path().file_name().unwrap_or_default().as_encoded_bytes())
        });
        let in_runtime = runtimes.flat_map(|(_, frames)| frames.values().copied()).collect();
        gpu_stacks::trim(definitions, &in_runtime);
    }
}
