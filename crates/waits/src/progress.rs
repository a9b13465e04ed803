//! Tells whoever is watching how far each pass has come.

use std::sync::atomic::{AtomicU64, Ordering};

/// It is called from any thread, with the name of a pass and the part of it that is done.
pub type Progress<'a> = &'a (dyn Fn(&'static str, f64) + Sync);

const UNIT: f64 = 1e6;

pub struct Meter<'a> {
    progress: Progress<'a>,
    pass: &'static str,
    whole: f64,
    done: AtomicU64,
}

impl<'a> Meter<'a> {
    pub fn new(progress: Progress<'a>, pass: &'static str, whole: usize) -> Self {
        Self { progress, pass, whole: whole.max(1) as f64, done: AtomicU64::new(0) }
    }

    pub fn add(&self, amount: f64) {
        let amount = (amount * UNIT) as u64;
        let done = self.done.fetch_add(amount, Ordering::Relaxed) + amount;
        (self.progress)(self.pass, done as f64 / UNIT / self.whole);
    }
}
