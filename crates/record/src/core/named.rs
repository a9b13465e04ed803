//! Calls and annotations that a library tells us of by name, and whose end it also tells.

use super::memo::{Key, Visitor};
use super::open_calls::Open;
use super::thread::Thread;
use super::unnoticed;
use crate::arch::Registers;
use parlens_channel::calls::{Callee, Name};
use parlens_channel::notes::Note;
use parlens_channel::ring::{action, kind};
use parlens_model::gpu::Field;

/// What a call was given or has returned.
#[derive(Clone, Copy, Default)]
pub struct Fields {
    list: [Option<(Field, u64)>; 4],
}

impl Fields {
    pub fn add(&mut self, field: Field, value: u64) {
        if let Some(slot) = self.list.iter_mut().find(|slot| slot.is_none()) {
            *slot = Some((field, value));
        }
    }

    fn iter(&self) -> impl Iterator<Item = (Field, u64)> {
        self.list.iter().map_while(|&entry| entry)
    }

    fn encode(&self) -> Vec<u8> {
        let mut bytes = Vec::new();
        self.iter().for_each(|(field, value)| field.push(value, &mut bytes));
        bytes
    }
}

impl Key for &Fields {
    fn walk(self, visitor: &mut impl Visitor) -> Option<()> {
        // No other adapter's key begins with so large a word.
        visitor.word(u64::MAX - self.iter().count() as u64)?;
        self.iter()
            .try_for_each(|(field, value)| visitor.word(field as u64).and(visitor.word(value)))
    }
}

/// One entry of something named.
pub struct Named<'a> {
    pub name: Name,
    pub text: &'a [u8],
    /// Tells it from others of its name that are open.
    pub serial: u64,
    /// One of `open_calls::ends`.
    pub end: u64,
}

impl Thread {
    /// False if it is not recorded, being part of a call that is open already. A `poll` may turn out
    /// to be idle.
    pub fn enter_named(&mut self, named: &Named, caller: Registers, is_poll: bool) -> bool {
        if self.enclosing_call(caller.sp).is_some() || !self.open.can_track_function() {
            return false;
        }
        self.prepare();
        let (callee, &Named { name, text, .. }) = (Callee::Named(named.name), named);
        let site = self.known_site(callee, caller).unwrap_or_else(|| {
            unnoticed(|| self.writer.note(&Note::Name { name, text }, &mut Vec::new()));
            self.writer.ensure_room();
            self.define_site(callee, caller)
        });
        if callee.is_call() {
            self.open.push_call(callee, Registers { ip: named.serial, sp: named.end, bp: 0 });
        } else {
            let what = callee.code();
            self.open.push(Open { what, sp: named.end, return_address: named.serial, detail: 0 });
        }
        self.write_enter(if is_poll && !self.every_call { kind::POLL } else { kind::EVENT }, site);
        true
    }

    /// Does nothing unless it is open. `fields` gives `None` for a poll that was idle.
    pub fn leave_named(
        &mut self,
        name: Name,
        serial: u64,
        fields: impl FnOnce() -> Option<Fields>,
    ) {
        let what = Callee::Named(name).code();
        let is_it = |open: &Open| (open.what, open.return_address) == (what, serial);
        let Some(delta) = self.close(is_it) else { return };
        let leave = match fields() {
            None => action::LEAVE_IDLE,
            Some(Fields { list: [None, ..] }) => action::LEAVE,
            Some(fields) => self.memo.action(&fields).unwrap_or_else(|new| {
                self.writer.define(new, action::LEAVE, &fields.encode());
                new
            }),
        };
        self.writer.event(leave, delta);
    }

    /// The innermost call launches work that will be reported under `number`.
    pub fn note_launch(&mut self, number: u32) {
        self.prepare();
        self.writer.record(kind::LAUNCH, 0, number.into(), &[]);
    }
}
