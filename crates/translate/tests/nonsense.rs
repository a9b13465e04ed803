//! Calls in any order and with any arguments, as a wild store into the recorder's memory may leave.

use parlens_model::{
    Callee, Definitions, Ending, Interaction, Job, Process, Rank, Site, SiteId, StackId,
};
use parlens_mpi::{Function, Kind, functions};
use parlens_translate::Translator;
use proptest::prelude::*;
use proptest::sample::Index;
use proptest::test_runner::{Config, RngSeed, TestRunner};
use std::cell::Cell;

fn is_of_interest(function: &&Function) -> bool {
    let kinds = [Kind::Request, Kind::Group, Kind::Win, Kind::Message, Kind::Rank, Kind::Peer];
    let is_linked = function.params.iter().any(|param| kinds.contains(&param.kind));
    is_linked || function.role != parlens_mpi::Role::Plain
}

/// The shortest start of `bytes` that `fits`.
fn start(bytes: &[u8], fits: impl Fn(&[u8]) -> bool) -> &[u8] {
    (0..bytes.len()).map(|len| &bytes[..len]).find(|start| fits(start)).unwrap_or(bytes)
}

#[test]
fn any_calls_are_translated_without_a_panic() {
    let functions: Vec<&Function> = functions().iter().filter(is_of_interest).collect();
    let site = |&function: &&Function| Site {
        callee: Callee::Mpi(function.clone().into()),
        stack: StackId::EMPTY,
        launch: Vec::new(),
    };
    let definitions =
        Definitions { sites: functions.iter().map(site).collect(), ..Default::default() };
    let process = Process {
        rank: Rank(1),
        job: Some(Job { first_rank: Rank(0), size: 4, library: String::new() }),
        host: String::new(),
        pid: 0,
        program: String::new(),
        command: Vec::new(),
        ending: Ending::Exited,
        locations: Vec::new(),
        kernel_counters: Vec::new(),
    };
    // Few values, so that calls name each other's objects, and now and then a huge one.
    let huge = [&[0xfe; 9][..], &[1]].concat();
    let number = prop_oneof![30 => (0u8..5).prop_map(|small| vec![small]), 1 => Just(huge)];
    let bytes = prop::collection::vec(number, 40).prop_map(|numbers| numbers.concat());
    let calls = prop::collection::vec((any::<Index>(), bytes.clone(), bytes, 0..8u8), 300);

    let (messages, collectives) = (Cell::new(0), Cell::new(0));
    let check = |calls: Vec<(Index, Vec<u8>, Vec<u8>, u8)>| {
        let (mut translator, mut out) = (Translator::new(&definitions, &process), Vec::new());
        for (function, inputs, mut outputs, fate) in calls {
            let position = function.index(functions.len());
            let (site, function) = (SiteId(position as u32), functions[position]);
            let inputs = start(&inputs, |it| function.decode_inputs(it, &mut Vec::new()).is_some());
            outputs[0] = u8::from(fate == 1);
            let outputs =
                start(&outputs, |it| it.len() > 1 && function.decode_outputs(it).is_some());
            match fate {
                0 => translator.unfinished(site, inputs, &mut out),
                _ => translator.returned(site, inputs, outputs, &mut out),
            }
        }
        for interaction in out {
            match interaction {
                Interaction::Send(..) => messages.update(|count| count + 1),
                Interaction::Collective(..) => collectives.update(|count| count + 1),
                _ => {}
            }
        }
        Ok(())
    };
    let (rng_seed, failure_persistence) = (RngSeed::Fixed(1), None);
    let config = Config { cases: 100, rng_seed, failure_persistence, ..Config::default() };
    TestRunner::new(config).run(&calls, check).unwrap();
    assert!(messages.get() > 100 && collectives.get() > 100, "too few of the calls made sense");
}
