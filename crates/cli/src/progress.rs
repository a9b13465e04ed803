//! A progress bar on the terminal, which appears only once work has taken a while.

use indicatif::{ProgressBar, ProgressStyle};
use std::io::IsTerminal;
use std::sync::Mutex;
use std::time::{Duration, Instant};

const PATIENCE: Duration = Duration::from_millis(500);
const STEPS: f64 = 1000.0;

pub struct Bar {
    /// `None` if nothing is to be shown.
    style: Option<ProgressStyle>,
    start: Instant,
    /// Of the current pass. It clears its line when it is dropped.
    shown: Mutex<Option<ProgressBar>>,
}

impl Bar {
    pub fn new(is_wanted: bool) -> Self {
        let style = ProgressStyle::with_template("{msg:16} {wide_bar} {percent:>3}%").ok();
        let style = style.filter(|_| is_wanted && std::io::stderr().is_terminal());
        Self { style, start: Instant::now(), shown: Mutex::default() }
    }

    pub fn show(&self, pass: &'static str, done: f64) {
        let Some(style) = self.style.as_ref().filter(|_| self.start.elapsed() > PATIENCE) else {
            return;
        };
        let Ok(mut shown) = self.shown.lock() else { return };
        // Each change is drawn at once, so a new label and its value need a new bar.
        shown.take_if(|bar| bar.message() != pass);
        let new = || ProgressBar::new(STEPS as u64).with_style(style.clone()).with_message(pass);
        shown.get_or_insert_with(new).update(|state| state.set_pos((done * STEPS) as u64));
    }
}
