//! A progress bar on the terminal, which appears only once work has taken a while.

use indicatif::{ProgressBar, ProgressStyle};
use std::io::IsTerminal;
use std::time::{Duration, Instant};

const PATIENCE: Duration = Duration::from_millis(500);
const STEPS: f64 = 1000.0;

pub struct Bar(Option<(ProgressBar, Instant)>);

impl Bar {
    pub fn new(is_wanted: bool) -> Self {
        let style = ProgressStyle::with_template("{msg:16} {wide_bar} {percent:>3}%").ok();
        let style = style.filter(|_| is_wanted && std::io::stderr().is_terminal());
        Self(style.map(|style| (ProgressBar::new(STEPS as u64).with_style(style), Instant::now())))
    }

    pub fn show(&self, pass: &'static str, done: f64) {
        if let Some((bar, _)) = self.0.as_ref().filter(|(_, start)| start.elapsed() > PATIENCE) {
            bar.update(|state| state.set_pos((done * STEPS) as u64));
            bar.set_message(pass);
        }
    }
}

impl Drop for Bar {
    fn drop(&mut self) {
        if let Some((bar, _)) = self.0.as_ref().filter(|(bar, _)| !bar.message().is_empty()) {
            bar.finish_and_clear();
        }
    }
}
