//! Keeps the time in calls and polls that never completed out of savings: no fix of their cost
//! would have ended them.

use super::Candidate;
use crate::replay::Change;
use crate::run::Run;
use crate::step::{Activity, Role};
use crate::thread::Thread;
use parlens_model::Ending;
use std::collections::BTreeMap;
use std::sync::Arc;

pub fn spare<'a>(run: &Run, threads: &[Thread], all: Vec<Candidate<'a>>) -> Vec<Candidate<'a>> {
    let mut parts = BTreeMap::new();
    for (thread, id) in threads.iter().zip(run.own_threads()) {
        if run.layout.processes[run.layout.process_of(id) as usize].ending == Ending::Exited {
            continue;
        }
        for (activity, time) in since_last_completion(thread) {
            if !run.paths.is_code(thread.paths[activity.index()]) {
                let whole = thread.spent[activity.index()].time.max(time).max(1);
                parts.insert((id, activity), time as f64 / whole as f64);
            }
        }
    }
    let parts = Arc::new(parts);
    let spare = |candidate: Candidate<'a>| {
        let (parts, fix) = (parts.clone(), candidate.scenario);
        let scenario = move |id, thread: &Thread, activity| {
            let (change, part) =
                (fix(id, thread, activity), parts.get(&(id, activity)).unwrap_or(&0.0));
            Change { factor: change.factor + (1.0 - change.factor) * part, ..change }
        };
        Candidate { scenario: Box::new(scenario), ..candidate }
    };
    all.into_iter().map(spare).collect()
}

fn since_last_completion(thread: &Thread) -> BTreeMap<Activity, u64> {
    let (mut tape, mut times) = (thread.tape.clone(), BTreeMap::new());
    let last = (0..tape.len()).rev().find(|&position| tape.get(position).is(Role::Taker));
    let mut now = last.map_or(thread.outline.begin, |last| tape.get(last).leave);
    for position in last.map_or(0, |last| last + 1)..tape.len() {
        let step = tape.get(position);
        for (activity, until) in [(step.before, step.enter), (step.call, step.leave)] {
            *times.entry(activity).or_default() += until.saturating_sub(now);
            now = now.max(until);
        }
    }
    times
}
