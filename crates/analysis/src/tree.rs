//! The call tree by name, which all locations share.
//!
//! A path is made of two kinds of evidence. Instrumented functions say exactly where a thread is.
//! Stacks, from samples and from calls, add the functions above the outermost instrumented one and
//! below the innermost.

use parlens_model::{Callee, Class, Definitions, Named, SiteId, Source, StackId, Symbol};
use rustc_hash::FxHashMap;
use serde::{Deserialize, Serialize};

#[derive(
    Debug, Clone, Copy, Default, PartialEq, Eq, Hash, PartialOrd, Ord, Serialize, Deserialize,
)]
pub struct PathId(pub(crate) u32);

impl PathId {
    pub const ROOT: Self = Self(0);

    pub const fn index(self) -> usize {
        self.0 as usize
    }
}

#[derive(
    Debug, Clone, Copy, PartialEq, Eq, Hash, PartialOrd, Ord, serde::Serialize, serde::Deserialize,
)]
pub enum Kind {
    Mpi,
    Blocking,
    /// OpenMP's or pthreads' own time.
    Threading,
    GpuCall,
    Kernel,
    Copy,
    Annotation,
    Function,
    /// The thread did not run, and was in no call that we know.
    OffCpu,
    /// Computation that no sample says anything about.
    NotSampled,
}

impl Kind {
    pub fn of(callee: &Callee) -> Self {
        match callee {
            Callee::Mpi(_) => Self::Mpi,
            Callee::Function => Self::Function,
            Callee::Named(named) => match named.class {
                Class::Blocking => Self::Blocking,
                Class::Annotation => Self::Annotation,
                Class::GpuCall => Self::GpuCall,
                Class::Kernel => Self::Kernel,
                Class::Copy => Self::Copy,
                Class::Function => Self::Function,
                Class::Mpi => Self::Mpi,
                Class::Threading => Self::Threading,
            },
        }
    }

    pub fn is_call(self) -> bool {
        matches!(self, Self::Mpi | Self::Blocking | Self::Threading | Self::GpuCall)
    }

    /// Its time is a GPU's, and no part of the inclusive time of the code that launched it.
    pub fn is_on_device(self) -> bool {
        matches!(self, Self::Kernel | Self::Copy)
    }
}

#[derive(Clone)]
pub struct Node<'a> {
    pub parent: PathId,
    pub name: &'a str,
    pub kind: Kind,
    /// For a call, the line that made it. Calls from different lines are different paths.
    pub call_source: Option<&'a Source>,
    /// No ancestor has the same name, so its time counts towards that name's inclusive time.
    pub is_outermost: bool,
    /// It has entry and exit events.
    pub is_exact: bool,
    pub moves_data: bool,
}

/// The function on a path that some time belongs to, and the line in it.
#[derive(Clone, Copy)]
pub struct Place<'a> {
    pub path: PathId,
    pub source: Option<&'a Source>,
}

#[derive(Clone)]
pub struct Tree<'a> {
    pub definitions: &'a Definitions,
    /// Each comes after its parent.
    pub nodes: Vec<Node<'a>>,
    children: FxHashMap<(PathId, &'a str, Kind, Option<&'a Source>), PathId>,
    /// For each function, a line in it that some stack passed through.
    pub seen_lines: FxHashMap<PathId, &'a Source>,
    stacks: FxHashMap<(PathId, StackId), Place<'a>>,
    sites: FxHashMap<(PathId, SiteId), PathId>,
}

impl<'a> std::ops::Index<PathId> for Tree<'a> {
    type Output = Node<'a>;

    fn index(&self, path: PathId) -> &Node<'a> {
        &self.nodes[path.index()]
    }
}

impl<'a> Tree<'a> {
    pub fn new(definitions: &'a Definitions) -> Self {
        let root = Node {
            parent: PathId::ROOT,
            name: "",
            kind: Kind::Function,
            call_source: None,
            is_outermost: false,
            is_exact: false,
            moves_data: false,
        };
        let (children, seen_lines, stacks, sites) = Default::default();
        Self { definitions, nodes: vec![root], children, seen_lines, stacks, sites }
    }

    /// `path` and then its ancestors, without the root.
    pub fn ancestry(&self, path: PathId) -> impl Iterator<Item = PathId> + Clone {
        std::iter::successors(Some(path), |&path| Some(self[path].parent))
            .take_while(|&path| path != PathId::ROOT)
    }

    /// The names on a path, outermost first.
    pub fn names(&self, path: PathId) -> Vec<&'a str> {
        let mut names: Vec<&str> = self.ancestry(path).map(|path| self[path].name).collect();
        names.reverse();
        names
    }

    /// For each path of another tree, the same path in this one.
    pub fn paths_of(&self, other: &Self) -> Vec<Option<PathId>> {
        let mut paths = vec![Some(PathId::ROOT)];
        for node in &other.nodes[1..] {
            let key = paths[node.parent.index()]
                .map(|parent| (parent, node.name, node.kind, node.call_source));
            paths.push(key.and_then(|key| self.children.get(&key).copied()));
        }
        paths
    }

    pub fn child(
        &mut self,
        parent: PathId,
        name: &'a str,
        kind: Kind,
        call_source: Option<&'a Source>,
    ) -> PathId {
        if let Some(&child) = self.children.get(&(parent, name, kind, call_source)) {
            return child;
        }
        let is_outermost =
            kind.is_on_device() || self.ancestry(parent).all(|path| self[path].name != name);
        let child = PathId(self.nodes.len() as u32);
        self.nodes.push(Node {
            parent,
            name,
            kind,
            call_source,
            is_outermost,
            is_exact: false,
            moves_data: false,
        });
        self.children.insert((parent, name, kind, call_source), child);
        child
    }

    /// The path of a site that is entered while `context` is the innermost thing open.
    pub fn site(&mut self, context: PathId, id: SiteId) -> PathId {
        if let Some(&path) = self.sites.get(&(context, id)) {
            return path;
        }
        let definitions = self.definitions;
        let site = &definitions.sites[id.index()];
        let name = definitions.name_of(site);
        let path = if let Callee::Function = site.callee {
            let callers = definitions.stacks[site.stack.index()].parent;
            // Only the outermost instrumented function has its callers recorded.
            let parent =
                if context == PathId::ROOT { self.stack(context, callers).path } else { context };
            let path = self.child(parent, name, Kind::Function, None);
            let entry = definitions
                .frames_of(site.stack)
                .next()
                .map(|frame| &definitions.frames[frame.index()][0]);
            self.seen_lines.extend(entry.and_then(|symbol| Some((path, symbol.source.as_ref()?))));
            path
        } else {
            let launcher = site.launch.iter().fold(context, |path, &open| self.site(path, open));
            let caller = self.stack(launcher, site.stack);
            let source =
                caller.source.or(self[launcher].call_source.filter(|_| launcher != context));
            let path = self.child(caller.path, name, Kind::of(&site.callee), source);
            if let Callee::Named(Named { source: Some(source), .. }) = &site.callee {
                self.seen_lines.insert(path, source);
            }
            path
        };
        let node = &mut self.nodes[path.index()];
        node.is_exact = true;
        node.moves_data = matches!(&site.callee, Callee::Mpi(function) if function.moves_data());
        self.sites.insert((context, id), path);
        path
    }

    /// Where a stack leads that was taken while `context` was the innermost thing open.
    pub fn stack(&mut self, context: PathId, stack: StackId) -> Place<'a> {
        if let Some(&place) = self.stacks.get(&(context, stack)) {
            return place;
        }
        let definitions = self.definitions;
        let symbols: Vec<&'a Symbol> = definitions
            .frames_of(stack)
            .flat_map(|frame| definitions.frames[frame.index()].iter().rev())
            .collect();
        // An instrumented function that was inlined without debug information is on no stack.
        let position_of =
            |path: PathId| symbols.iter().position(|symbol| symbol.function == self[path].name);
        let below =
            self.ancestry(context).filter(|&path| self[path].is_exact).find_map(position_of);
        let mut place = Place {
            path: context,
            source: below.and_then(|position| symbols[position].source.as_ref()),
        };
        for symbol in symbols[..below.unwrap_or(symbols.len())].iter().rev() {
            place = Place {
                path: self.child(place.path, &symbol.function, Kind::Function, None),
                source: symbol.source.as_ref(),
            };
            if let Some(source) = place.source {
                self.seen_lines.entry(place.path).or_insert(source);
            }
        }
        self.stacks.insert((context, stack), place);
        place
    }
}
