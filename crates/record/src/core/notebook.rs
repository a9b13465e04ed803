//! The ring that a process's threads share, for what none of them ran. It is made on first use.

use super::process;
use super::writer::{Room, Writer};
use parlens_channel::calls::Name;
use parlens_channel::notes::Note;
use parlens_channel::ring::{Ring, kind};
use parlens_channel::shared::Shared;
use parlens_channel::socket::{self, Hello};
use parlens_model::Class;
use rustc_hash::FxHashSet;
use rustix::fd::AsFd;
use std::sync::atomic::AtomicPtr;
use std::sync::atomic::Ordering::{AcqRel, Acquire};
use std::sync::{Mutex, MutexGuard};

/// A program may number its annotations. Past this many names, they are all told anew.
const MAX_TOLD: usize = 1 << 16;

pub struct Notebook {
    writer: Writer,
    told: FxHashSet<Name>,
    scratch: Vec<u8>,
}

/// A value of which a forked child gets a new one: another thread may have held the parent's lock.
pub struct PerProcess<T>(AtomicPtr<(u32, Mutex<T>)>);

impl<T: Default> PerProcess<T> {
    pub const fn new() -> Self {
        Self(AtomicPtr::new(std::ptr::null_mut()))
    }

    pub fn lock(&self) -> Option<MutexGuard<'_, T>> {
        self.mutex()?.lock().ok()
    }

    /// For a signal handler, which may have interrupted the lock's holder.
    pub fn is_free(&self) -> bool {
        self.mutex().is_some_and(|mutex| mutex.try_lock().is_ok())
    }

    fn mutex(&self) -> Option<&Mutex<T>> {
        let pid = process::current()?.pid();
        loop {
            let old = self.0.load(Acquire);
            // SAFETY: null, or leaked below.
            if let Some((_, value)) = unsafe { old.as_ref() }.filter(|(owner, _)| *owner == pid) {
                return Some(value);
            }
            let new = Box::leak(Box::new((pid, Mutex::default())));
            let _ = self.0.compare_exchange(old, new, AcqRel, Acquire);
        }
    }
}

static NOTEBOOK: PerProcess<Option<Notebook>> = PerProcess::new();

pub fn is_free() -> bool {
    NOTEBOOK.is_free()
}

/// Does nothing if the collector cannot be reached.
pub fn write(work: impl FnOnce(&mut Notebook)) {
    super::unnoticed(|| {
        let Some(mut notebook) = NOTEBOOK.lock() else { return };
        if notebook.is_none() {
            *notebook = Notebook::open();
        }
        if let Some(notebook) = &mut *notebook {
            work(notebook);
            notebook.writer.settle_losses();
        }
    });
}

/// Adds a sentence to the report.
pub fn warn(text: &str) {
    write(|notebook| notebook.add(&Note::Warning(text)));
}

impl Notebook {
    fn open() -> Option<Self> {
        let (process, (ring, memory)) = (process::own()?, Shared::<Ring>::create().ok()?);
        let writer = Writer::new(ring, process.page(), process.clock);
        socket::greet(process.settings.launch, Hello::Notes, Some(memory.as_fd())).ok()?;
        Some(Self { writer, told: FxHashSet::default(), scratch: Vec::new() })
    }

    pub fn add(&mut self, note: &Note) {
        if !self.writer.has_room() && matches!(self.writer.make_room(), Room::AfterLoss) {
            self.told.clear();
            self.writer.write(kind::RESTART, 0, &[]);
        }
        self.writer.note(note, &mut self.scratch);
    }

    pub fn name(&mut self, class: Class, text: &[u8]) -> Name {
        if self.told.len() == MAX_TOLD {
            self.told.clear();
        }
        let name = Name::of(class, text);
        if self.told.insert(name) {
            self.add(&Note::Name { name, text });
        }
        name
    }
}
