//! What holds for any program.

use crate::script::{MICROSECOND, Script, everything, microseconds, waits};
use crate::simulation::{Action, Simulation, programs};
use parlens_analysis::Selection;
use parlens_model::{Ending, EventKind, Nanos};
use parlens_waits::{Analysis, WaitKind};
use proptest::prelude::*;
use std::collections::BTreeMap;

fn by_rank(analysis: &Analysis) -> BTreeMap<(u32, WaitKind), u64> {
    let mut sums = BTreeMap::new();
    for (rank, _, kind, time) in waits(analysis.waiting.as_ref().unwrap()) {
        *sums.entry((rank, kind)).or_default() += time;
    }
    sums
}

/// Every number of the result.
fn digest(analysis: &Analysis) -> String {
    let (profile, waiting) = (&analysis.profile, analysis.waiting.as_ref().unwrap());
    let waits: Vec<_> =
        waiting.waits.iter().map(|it| (it.rank, it.path, it.kind, it.time)).collect();
    let causes: Vec<_> = waiting.causes.iter().map(|it| (it.path, &it.by_rank)).collect();
    let critical: Vec<_> =
        waiting.critical_path.iter().map(|it| (it.path, &it.by_rank, it.imbalance)).collect();
    let findings: Vec<_> = waiting.findings.iter().map(|it| (it.path, it.saves)).collect();
    let phases: Vec<_> = waiting.phases.iter().map(|it| (&it.span, it.efficiency)).collect();
    let blocked: Vec<_> = waiting.blocked.iter().map(|it| (it.rank, &it.waits_for)).collect();
    let rest = (profile.efficiency, &profile.warnings, waiting.unmatched, waiting.clock_error);
    format!("{:?}", (waits, causes, critical, findings, phases, blocked, rest))
}

/// Gives a rank a node of its own, whose clock is ahead by this much at each time.
fn skew(script: &mut Script, rank: usize, lead: impl Fn(f64) -> f64) {
    let (block, moved) = (&mut script.blocks[rank], |time: Nanos| {
        Nanos((time.0 as f64 + lead(time.0 as f64)) as u64)
    });
    block.events.iter_mut().for_each(|event| event.time = moved(event.time));
    block.span = moved(block.span.start)..moved(block.span.end);
    script.definitions.processes[rank].host = rank.to_string();
}

proptest! {
    #![proptest_config(ProptestConfig { cases: 48, rng_seed: prop::test_runner::RngSeed::Fixed(3), failure_persistence: None, ..Default::default() })]

    #[test]
    fn waits_are_exact_and_causes_and_the_critical_path_add_up((ranks, actions) in programs(300)) {
        let simulation = Simulation::of(ranks, &actions);
        let analysis = simulation.script.analyse();
        prop_assert_eq!(&by_rank(&analysis), &simulation.waits);
        let (profile, waiting) = (analysis.profile, analysis.waiting.unwrap());
        prop_assert_eq!((waiting.unmatched, &profile.warnings), (0, &Vec::new()));
        prop_assert_eq!(waiting.critical_time(), profile.wall());
        let waited = waiting.total(WaitKind::is_wait_state).seconds();
        let charged = waiting.causes.iter().map(|it| it.direct() + it.indirect()).sum::<Nanos>().seconds();
        prop_assert!((0.9 * waited..=waited + 1e-6).contains(&charged), "{charged} of {waited}");
        prop_assert!(waiting.findings.iter().all(|finding| finding.saves < profile.wall()));
    }

    #[test]
    fn the_waits_of_two_windows_add_up((ranks, actions) in programs(300), cut in any::<prop::sample::Index>()) {
        let simulation = Simulation::of(ranks, &actions);
        let cut = Nanos((1 + cut.index(simulation.script.now(0) as usize)) as u64 * MICROSECOND);
        let mut sums = BTreeMap::new();
        for window in [Nanos::ZERO..cut, cut..Nanos::MAX] {
            let analysis = simulation.script.analyse_part(&Selection { window, ..everything() }, 1);
            by_rank(&analysis).into_iter().for_each(|(key, time)| *sums.entry(key).or_default() += time);
        }
        prop_assert_eq!(sums, simulation.waits);
    }

    #[test]
    fn clocks_are_aligned_within_the_stated_error(
        (ranks, actions) in programs(300),
        clocks in prop::collection::vec((0.0..100e6, -50e-6..50e-6), 7),
    ) {
        let mut simulation = Simulation::of(ranks, &actions);
        let wall = simulation.script.analyse().profile.wall();
        for (rank, (offset, drift)) in clocks.into_iter().enumerate().take(ranks as usize) {
            skew(&mut simulation.script, rank, |time| offset + drift * time);
        }
        let analysis = simulation.script.analyse();
        let error = microseconds(analysis.waiting.as_ref().unwrap().clock_error.unwrap());
        prop_assert!(error <= 20, "{error}");
        prop_assert!(analysis.profile.wall().0.abs_diff(wall.0) <= error * MICROSECOND + wall.0 / 10_000);
        let found = by_rank(&analysis);
        for (key, &time) in &simulation.waits {
            let allowed = error * actions.len() as u64 / 4 + error + time / 5000;
            prop_assert!(found.get(key).unwrap_or(&0).abs_diff(time) <= allowed, "{key:?}: {time} in {found:?}");
        }
    }

    #[test]
    fn any_number_of_shards_gives_the_same_result_even_for_a_damaged_trace(
        (ranks, actions) in programs(120),
        shards in 2..9usize,
        damage in prop::collection::vec((0..4u8, any::<prop::sample::Index>(), any::<prop::sample::Index>()), 0..4),
    ) {
        let mut script = Simulation::of(ranks, &actions).script;
        for (kind, rank, event) in damage {
            let rank = rank.index(ranks as usize);
            let (events, process) = (&mut script.blocks[rank].events, &mut script.definitions.processes[rank]);
            let position = event.index(events.len());
            match kind {
                0 => events[position].kind = EventKind::OffCpu(Nanos::ZERO),
                1 => events.drain(position..position.saturating_add(7).min(events.len() - 1)).for_each(drop),
                2 => {
                    events.truncate(position + 1);
                    process.ending = Ending::Killed;
                }
                _ => skew(&mut script, rank, |time| 1e6 + 3e5 * (time / 5e6).sin()),
            }
        }
        prop_assert_eq!(digest(&script.analyse()), digest(&script.analyse_part(&everything(), shards)));
    }
}

#[test]
fn a_clock_that_wanders_is_repaired() {
    let mut script = Script::new(2, 1);
    for _ in 0..20_000 {
        (0..2).for_each(|rank| script.work(rank, "step", 100));
        script.barrier();
    }
    skew(&mut script, 1, |time| 1e6 + 3e5 * (time / 1e9 * 4.0).sin());
    let warnings = script.analyse().profile.warnings.join(" ");
    assert!(warnings.contains("were moved") && !warnings.contains("cut short"), "{warnings}");
}

#[test]
fn processes_of_one_host_whose_clocks_differ_are_aligned_too() {
    let late = Action::Work { rank: 0, function: 0, time: 1000 };
    let mut simulation = Simulation::of(2, &[late]);
    skew(&mut simulation.script, 1, |_| 50e6);
    simulation.script.definitions.processes[1].host.clear();
    assert_eq!(by_rank(&simulation.script.analyse()), simulation.waits);
}
