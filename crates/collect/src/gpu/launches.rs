//! Remembers a process's calls that launch GPU work, until that work is reported.

use parlens_model::SiteId;
use parlens_store::definition::Stamp;
use rustc_hash::FxHashMap;

/// One launch of a graph is any amount of work, so none is ever known to be finished. At least this
/// many of the latest are kept, which is far more than a GPU's queues and a tick can hold.
const KEPT: usize = 1 << 18;
/// Of a deeper recursion, the outer sites are left out.
const MAX_DEPTH: usize = 200;

#[derive(Clone, Copy)]
pub struct Launch {
    pub thread: u32,
    pub at: Stamp,
    pub path: LaunchPath,
}

/// Stands for the sites that were open.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub struct LaunchPath(u32);

#[derive(Default)]
pub struct Launches {
    recent: FxHashMap<u32, Launch>,
    older: FxHashMap<u32, Launch>,
    paths: Vec<Vec<SiteId>>,
    path_numbers: FxHashMap<Vec<SiteId>, LaunchPath>,
    scratch: Vec<SiteId>,
}

impl Launches {
    /// `open` is outermost first.
    pub fn add(
        &mut self,
        number: u32,
        thread: u32,
        at: Stamp,
        open: impl DoubleEndedIterator<Item = SiteId>,
    ) {
        self.scratch.clear();
        self.scratch.extend(open.rev().take(MAX_DEPTH));
        self.scratch.reverse();
        let path = self.path_numbers.get(&self.scratch).copied().unwrap_or_else(|| {
            let path = LaunchPath(self.paths.len() as u32);
            self.paths.push(self.scratch.clone());
            self.path_numbers.insert(self.scratch.clone(), path);
            path
        });
        if self.recent.len() == KEPT {
            std::mem::swap(&mut self.recent, &mut self.older);
            self.recent.clear();
        }
        self.recent.insert(number, Launch { thread, at, path });
    }

    pub fn find(&self, number: u32) -> Option<Launch> {
        self.recent.get(&number).or_else(|| self.older.get(&number)).copied()
    }

    pub fn sites(&self, path: LaunchPath) -> &[SiteId] {
        &self.paths[path.0 as usize]
    }
}
