//! Damaged archives give what can be read, and say what cannot.

use crate::support::{Listing, Sketch, corpus, every_record};
use parlens_model::Trace;
use parlens_otf2::Archive;
use parlens_otf2::format::events::{Enter, Leave};
use proptest::prelude::*;
use proptest::sample::Index;
use proptest::test_runner::{Config, RngSeed, TestRunner};
use std::fs;
use std::path::{Path, PathBuf};
use tempfile::TempDir;

const RECORDS: u64 = 300_000;

/// Two ranks, whose events fill a little over three chunks.
fn two_ranks() -> TempDir {
    let mut sketch = Sketch::new(2);
    let region = sketch.function("work");
    for events in &mut sketch.events {
        for time in (0..RECORDS).step_by(2) {
            events.event(time, &Enter { region });
            events.event(time + 1, &Leave { region });
        }
    }
    sketch.finish()
}

fn change(path: &Path, edit: impl FnOnce(&mut Vec<u8>)) {
    let mut bytes = fs::read(path).unwrap();
    edit(&mut bytes);
    fs::write(path, bytes).unwrap();
}

#[test]
fn a_file_of_events_may_be_missing_cut_short_or_damaged() {
    let folder = two_ranks();
    let file = folder.path().join("traces/1.evt");
    let check = |complaint: &str, records: std::ops::Range<u64>| {
        let listings = Listing::of_all(folder.path());
        assert_eq!((listings[0].records, listings[0].errors.len()), (RECORDS, 0));
        assert_eq!(listings[1].errors, [format!("traces/1.evt is {complaint}")]);
        assert!(records.contains(&listings[1].records), "{}", listings[1].records);
    };
    change(&file, |bytes| bytes[1 << 20] = 0);
    check("damaged", RECORDS * 2 / 3..RECORDS * 3 / 4);
    for len in [1 << 20, 1000, 7, 0] {
        change(&file, |bytes| bytes.truncate(len));
        check("cut short", (len as u64 / 11).saturating_sub(5)..len as u64 / 11 + 1);
    }
    fs::remove_file(&file).unwrap();
    check("missing", 0..1);
}

#[test]
fn events_are_read_without_their_definitions() {
    let folder = two_ranks();
    fs::remove_file(folder.path().join("traces.def")).unwrap();
    let archive = Archive::open(folder.path()).unwrap();
    assert!(archive.definitions().is_damaged);
    assert!(archive.definitions().warnings[0].starts_with("traces.def is missing"));
    let listing = Listing::of(&archive, 1, false);
    assert_eq!((listing.records, listing.texts()[0]), (RECORDS, "enter [unknown]"));
}

fn files(folder: &Path) -> Vec<PathBuf> {
    let entries =
        [folder.into(), folder.join("traces")].map(|it: PathBuf| fs::read_dir(it).unwrap());
    let mut files: Vec<PathBuf> =
        entries.into_iter().flatten().map(|it| it.unwrap().path()).collect();
    files.retain(|file| {
        file.extension().is_some_and(|it| ["otf2", "def", "evt"].iter().any(|ours| it == *ours))
    });
    files.sort();
    files
}

/// [`Listing::of`] checks that what comes out is well formed.
fn survives_mutation(original: &Path) {
    let copy = TempDir::new().unwrap();
    fs::create_dir(copy.path().join("traces")).unwrap();
    for file in files(original) {
        let bytes = fs::read(&file).unwrap();
        let name = file.strip_prefix(original).unwrap();
        fs::write(copy.path().join(name), &bytes[..bytes.len().min(1 << 15)]).unwrap();
    }
    let files = files(copy.path());
    let byte = prop_oneof![any::<u8>(), 0u8..9, Just(255)];
    let edits = (any::<Index>(), prop::collection::vec((any::<Index>(), 0..4u32, byte), 1..12));
    let config = Config {
        cases: 300,
        rng_seed: RngSeed::Fixed(1),
        failure_persistence: None,
        ..Config::default()
    };
    let check = |(file, edits): (Index, Vec<(Index, u32, u8)>)| {
        let path = file.get(&files);
        let intact = fs::read(path).unwrap();
        change(path, |bytes| {
            // The start of a file has the most kinds of record.
            edits
                .iter()
                .for_each(|&(at, shift, byte)| bytes[at.index(intact.len()) >> (2 * shift)] = byte)
        });
        if let Ok(archive) = Archive::open(copy.path()) {
            for location in 0..archive.definitions().locations.len() {
                let [plain, noted] =
                    [false, true].map(|notes| Listing::of(&archive, location, notes));
                prop_assert!(plain.records <= noted.records);
            }
        }
        fs::write(path, intact).unwrap();
        Ok(())
    };
    TestRunner::new(config).run(&edits, check).unwrap();
}

#[test]
fn mutated_archives_never_panic() {
    survives_mutation(every_record().path());
    for name in
        ["scalasca/intercomm", "scalasca/omp_varying", "scalasca/rma_fence", "otf2/casita-sptc"]
    {
        corpus().into_iter().for_each(|corpus| survives_mutation(&corpus.join(name)));
    }
}

#[test]
fn zeros_are_not_taken_for_the_end_of_a_chunk() {
    let folder = two_ranks();
    change(&folder.path().join("traces/1.evt"), |bytes| bytes[4096..8192].fill(0));
    assert_eq!(Listing::of_all(folder.path())[1].errors, ["traces/1.evt is damaged"]);
}

#[test]
fn a_timestamp_far_ahead_is_damage() {
    let mut sketch = Sketch::new(1);
    let region = sketch.function("work");
    for time in [1, 1 << 50, 3, 4] {
        sketch.events[0].event(time, &Enter { region });
    }
    let listing = Listing::of_all(sketch.finish().path()).remove(0);
    assert_eq!(listing.errors, ["traces/0.evt is damaged"]);
    assert_eq!(Vec::from_iter(listing.events.iter().map(|event| event.0)), [1, 3, 3]);
}
