//! Gives each of a process's requests a number of its own.
//!
//! MPI reuses a handle once its request is done, and gives one shared handle to all sends that were
//! done at once. So a handle stands for a queue of live requests, of which the oldest finishes first.

pub use crate::action::Verb;
use crate::arguments::{Arguments, elements, int};
use parlens_mpi::Function;
use parlens_mpi::arguments::Value;
use rustc_hash::FxHashMap;
use std::collections::VecDeque;

/// Empty queues are kept for their handles' next use, until there are this many.
const SPARE_QUEUES: usize = 4096;

pub struct Live<T> {
    pub number: u64,
    is_persistent: bool,
    pub purpose: T,
}

pub struct Requests<T> {
    queues: FxHashMap<u64, VecDeque<Live<T>>>,
    made: u64,
    live: usize,
}

impl<T> Default for Requests<T> {
    fn default() -> Self {
        Self { queues: FxHashMap::default(), made: 0, live: 0 }
    }
}

impl<T> Requests<T> {
    /// The number that [`Self::add`] will give.
    pub fn next_number(&self) -> u64 {
        self.made + 1
    }

    #[inline(always)]
    pub fn add(&mut self, handle: u64, is_persistent: bool, purpose: T) {
        if self.queues.len() > 2 * self.live + SPARE_QUEUES {
            self.queues.retain(|_, queue| !queue.is_empty());
        }
        (self.made, self.live) = (self.made + 1, self.live + 1);
        let queue = self.queues.entry(handle).or_insert_with(|| VecDeque::with_capacity(1));
        queue.push_back(Live { number: self.made, is_persistent, purpose });
    }

    /// What each handle of one argument stands for; `None` for one that was not seen being made.
    pub fn resolve(&self, handles: impl Iterator<Item = u64>) -> Vec<Option<&Live<T>>> {
        let mut seen = FxHashMap::<u64, usize>::default();
        let resolve = |handle| {
            let earlier = seen.entry(handle).or_default();
            *earlier += 1;
            self.queues.get(&handle)?.get(*earlier - 1)
        };
        handles.map(resolve).collect()
    }

    /// Shows `look` the oldest request with this handle, and forgets it if `verb` frees it.
    #[inline(always)]
    pub fn apply<R>(
        &mut self,
        verb: Verb,
        handle: u64,
        look: impl FnOnce(&mut Live<T>) -> R,
    ) -> Option<R> {
        let queue = self.queues.get_mut(&handle)?;
        let oldest = queue.front_mut()?;
        let result = look(oldest);
        if verb == Verb::Free || verb == Verb::Finish && !oldest.is_persistent {
            queue.pop_front();
            self.live -= 1;
        }
        Some(result)
    }
}

/// The handles in an argument, with 0 for the null request.
pub fn handles(argument: &Value) -> impl Iterator<Item = u64> {
    let handle = |element: &Value| if let Value::Request(Some(it)) = *element { it } else { 0 };
    elements(argument).iter().map(handle)
}

/// Which of a call's requests its outputs say are done, in the order of its statuses.
pub enum Done {
    All,
    These(Vec<usize>),
}

impl Done {
    pub fn of(function: &Function, outputs: &[Value]) -> Self {
        let arguments = Arguments { function, values: outputs };
        if arguments.int(&["flag"]) == Some(0) {
            return Self::These(Vec::new());
        } else if function.position("index").or(function.position("indices")).is_none() {
            return Self::All;
        }
        let indices = arguments.named(&["index", "indices"]).map_or(&[][..], elements);
        Self::These(indices.iter().filter_map(int).map(|index| index as usize).collect())
    }

    /// Their handles, with 0 for a position that has none, such as `MPI_UNDEFINED`.
    #[inline(always)]
    pub fn among<'a>(&'a self, handles: &'a [u64]) -> impl Iterator<Item = u64> {
        let (all, positions) = match self {
            Self::All => (handles, &[][..]),
            Self::These(positions) => (&[][..], &positions[..]),
        };
        let at = |&position: &usize| handles.get(position).copied().unwrap_or(0);
        all.iter().copied().chain(positions.iter().map(at))
    }

    pub fn is_nothing(&self) -> bool {
        matches!(self, Self::These(positions) if positions.is_empty())
    }
}
