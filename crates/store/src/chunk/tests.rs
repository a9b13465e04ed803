use super::*;
use crate::record::{self, Header};
use parlens_model::{Block, EventKind, Exit, Nanos, Renumbering, SiteId, StackId, Tally};
use proptest::prelude::*;
use proptest::test_runner::RngSeed;

struct Unchanged;

impl Renumbering for Unchanged {}

impl Meaning for Unchanged {
    fn function(&self, _: SiteId) -> Option<&parlens_mpi::Function> {
        None
    }

    fn has_fields(&self, _: SiteId) -> bool {
        false
    }
}

#[derive(Debug, Clone)]
enum Step {
    Enter(u32, Vec<u8>),
    Leave(Vec<u8>),
    Sample(u32),
    OffCpu,
    Poll(u32),
    Cut,
}

fn steps() -> impl Strategy<Value = Vec<(u64, Step)>> {
    let bytes = || prop_oneof![Just(vec![7]), prop::collection::vec(any::<u8>(), 0..200)];
    let step = prop_oneof![
        4 => (126..129u32, bytes()).prop_map(|(site, inputs)| Step::Enter(site, inputs)),
        3 => bytes().prop_map(Step::Leave),
        1 => any::<u32>().prop_map(Step::Sample),
        1 => Just(Step::OffCpu),
        1 => (1..300u32).prop_map(Step::Poll),
        1 => Just(Step::Cut),
    ];
    prop::collection::vec((2..100_000u64, step), 0..80)
}

/// What a reader should see: the time, and the whole stack with its inputs, at each exit.
type Exits = Vec<(Nanos, Vec<(SiteId, Vec<u8>)>, Vec<u8>)>;

fn add(
    builder: &mut Builder,
    known: &mut Vec<(Action, Vec<u8>, Entry)>,
    time: Stamp,
    action: Action,
    bytes: &[u8],
) {
    let mut again = known.iter().find(|it| it.0 == action && it.1 == bytes).map(|it| (time, it.2));
    match again {
        Some(_) => builder.repeat(|| again.take()),
        None => known.push((action, bytes.to_vec(), builder.add(time, action, bytes))),
    }
}

fn write(steps: &[(u64, Step)]) -> (Vec<Block>, Exits, Nanos) {
    let (mut builder, mut blocks, mut exits, mut open, mut now) =
        (Builder::default(), Vec::new(), Vec::new(), Vec::new(), 0);
    let mut known = Vec::new();
    for (delta, step) in steps.iter().chain([&(2, Step::Cut)]) {
        now += delta;
        match step {
            Step::Enter(site, inputs) => {
                add(&mut builder, &mut known, Stamp(now), Action::Enter(SiteId(*site)), inputs);
                open.push((SiteId(*site), inputs.clone()));
            }
            Step::Leave(_) if open.is_empty() => {}
            Step::Leave(outputs) => {
                add(&mut builder, &mut known, Stamp(now), Action::Leave(Exit::Returned), outputs);
                exits.push((Nanos(now * 10), open.clone(), outputs.clone()));
                open.pop();
            }
            Step::Sample(stack) => builder.sample(Stamp(now), StackId(*stack), 1000),
            Step::OffCpu => builder.off_cpu(Stamp(now), Stamp(delta / 2)),
            Step::Poll(site) => builder.folded(&[FoldEntry {
                site: SiteId(*site),
                inputs: vec![1],
                calls: 7,
                first_entry: Stamp(now - delta / 2),
                last_exit: Stamp(now),
                inside: Stamp(delta / 4),
            }]),
            Step::Cut => {
                builder.extend(Stamp(now));
                let record = Compressor::default().compress(0, builder.columns(), false);
                let (header, body) =
                    (Header::parse(&record).unwrap().0, record::body(&record, 0).unwrap());
                let mut block = Block::default();
                Decompressor::default()
                    .decompress(&header, body)
                    .unwrap()
                    .decode(&Unchanged, &mut block)
                    .unwrap();
                blocks.push(block);
                builder.next_chunk();
                known.clear();
            }
        }
    }
    (blocks, exits, Nanos(now * 10))
}

fn time_in(tally: &Tally) -> Nanos {
    tally.nodes.iter().map(|node| node.before + node.within + node.off_cpu).sum()
}

proptest! {
    #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(2), cases: 128, ..Default::default() })]

    #[test]
    fn each_chunk_alone_gives_its_calls_with_their_arguments(steps in steps()) {
        let (blocks, expected, _) = write(&steps);
        let mut exits = Vec::new();
        for block in &blocks {
            let mut open = block.open.clone();
            for event in &block.events {
                match event.kind {
                    EventKind::Enter(entered) => open.push(entered),
                    EventKind::Leave { outputs, .. } => {
                        let stack = open.iter().map(|open| (open.site, open.inputs.of(&block.arguments).to_vec()));
                        exits.push((event.time, stack.collect(), outputs.of(&block.arguments).to_vec()));
                        open.pop();
                    }
                    _ => {}
                }
            }
        }
        prop_assert_eq!(exits, expected);
    }

    #[test]
    fn tallies_merged_backwards_hold_every_call_and_nanosecond(steps in steps()) {
        let (blocks, _, length) = write(&steps);
        let mut merged = Tally::default();
        for block in blocks.iter().rev() {
            let mut part = Tally::default();
            part.add(block);
            merged.merge(&part, &());
        }
        let calls = steps.iter().map(|(_, step)| match step { Step::Enter(..) => 1, Step::Poll(_) => 7, _ => 0 });
        prop_assert_eq!(merged.nodes.iter().map(|node| node.calls).sum::<u64>(), calls.sum::<u64>());
        prop_assert_eq!(time_in(&merged), length);
    }

    #[test]
    fn a_window_holds_exactly_its_own_time(steps in steps(), from in 0..50u64, until in 50..=100u64) {
        let (blocks, _, length) = write(&steps);
        let window = Nanos(length.0 * from / 100)..Nanos(length.0 * until / 100);
        let mut tally = Tally::default();
        for mut block in blocks.into_iter().filter(|block| block.span.start < window.end && window.start < block.span.end) {
            block.clip(&window);
            tally.add(&block);
        }
        prop_assert_eq!(time_in(&tally), window.end - window.start);
    }

    #[test]
    fn arbitrary_columns_are_refused_or_can_be_tallied(
        columns in prop::array::uniform4(prop::collection::vec(0..7u8, 0..12)),
        depth in 0..3u64,
    ) {
        let [tokens, times, dictionary, details] = columns;
        let columns = Columns { begin: Stamp(0), end: Stamp(10_000), depth, tokens, times, dictionary, details };
        let (mut block, mut tally) = (Block::default(), Tally::default());
        if columns.decode(&Unchanged, &mut block).is_some() {
            tally.add(&block);
            prop_assert!(time_in(&tally) >= Nanos(100_000));
        }
    }
}
