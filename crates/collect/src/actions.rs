//! What each of a thread's action numbers stands for.

use parlens_channel::ring::action;
use parlens_model::{Exit, SiteId};
use parlens_store::chunk::{Action, Builder, Entry};
use parlens_store::definition::Stamp;

#[derive(Clone)]
pub struct Meaning {
    pub action: Action,
    pub arguments: Vec<u8>,
    /// Differs for every definition, so that two uses of one need no comparing.
    pub serial: u64,
}

static UNDEFINED: Meaning =
    Meaning { action: Action::Enter(SiteId::UNKNOWN), arguments: Vec::new(), serial: 0 };

pub struct Actions {
    meanings: Vec<Meaning>,
    /// Its entry in the chunk being built, for each action that has been used there.
    pub entries: Vec<Entry>,
    definitions: u64,
}

impl Actions {
    pub fn new() -> Self {
        let mut actions = Self { meanings: Vec::new(), entries: Vec::new(), definitions: 0 };
        for (number, exit) in [
            (action::LEAVE, Exit::Returned),
            (action::LEAVE_IDLE, Exit::Idle),
            (action::ABANDON, Exit::Abandoned),
        ] {
            actions.define(number as usize, Action::Leave(exit), &[]);
        }
        actions
    }

    #[inline(always)]
    pub fn get(&self, number: usize) -> &Meaning {
        self.meanings.get(number).unwrap_or(&UNDEFINED)
    }

    pub fn define(&mut self, number: usize, action: Action, arguments: &[u8]) {
        if number >= self.meanings.len() {
            self.meanings.resize(number + 1, UNDEFINED.clone());
            self.entries.resize(number + 1, Entry::default());
        }
        self.definitions += 1;
        let meaning = &mut self.meanings[number];
        (meaning.action, meaning.serial, self.entries[number]) =
            (action, self.definitions, Entry::default());
        arguments.clone_into(&mut meaning.arguments);
    }

    /// Adds an event, whether or not its action has been used in this chunk yet.
    pub fn add_event(&mut self, builder: &mut Builder, time: Stamp, number: usize) {
        let mut again =
            self.entries.get(number).filter(|entry| entry.exists()).map(|&entry| (time, entry));
        if again.is_some() {
            return builder.repeat(|| again.take());
        }
        let meaning = self.get(number);
        let entry = builder.add(time, meaning.action, &meaning.arguments);
        if let Some(slot) = self.entries.get_mut(number) {
            *slot = entry;
        }
    }

    pub fn next_chunk(&mut self) {
        self.entries.fill(Entry::default());
    }
}
