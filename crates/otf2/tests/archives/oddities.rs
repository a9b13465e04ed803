//! What real files have, and a specification would not lead one to expect.

use crate::support::{Listing, Sketch, WORLD};
use parlens_model::{Callee, Class, Interaction, Trace};
use parlens_otf2::Archive;
use parlens_otf2::format::codes::{OldRegionType, Paradigm, Role};
use parlens_otf2::format::definitions::{ClockProperties, Region};
use parlens_otf2::format::events::{Enter, Leave, MpiSend};
use parlens_otf2::format::references::RegionRef;
use std::fs;
use tempfile::TempDir;

/// One rank, with `+a` to enter the region `a` and `-a` to leave it.
fn with_regions(steps: &str) -> TempDir {
    let mut sketch = Sketch::new(1);
    let regions = ["a", "b", "c"].map(|name| sketch.function(name));
    for (time, step) in (1..).zip(steps.split(' ').map(str::as_bytes)) {
        let region = regions[usize::from(step[1] - b'a')];
        match step[0] {
            b'+' => sketch.events[0].event(time, &Enter { region }),
            _ => sketch.events[0].event(time, &Leave { region }),
        }
    }
    sketch.finish()
}

#[test]
fn unbalanced_regions_are_repaired_and_named() {
    let listing = Listing::of_all(with_regions("+a +b -a -b +c").path()).remove(0);
    assert_eq!(listing.texts(), ["enter a", "enter b", "abandon b", "leave a", "enter c"]);
    assert!(listing.remarks[0].starts_with("The region b was left while it was not open"));
    assert!(listing.remarks[1].starts_with("The region c was never left"));
    assert_eq!((listing.records, listing.errors.len()), (5, 0));
}

#[test]
fn an_archive_is_found_by_content_and_needs_no_local_definitions() {
    let folder = with_regions("+a -a");
    let path = |name| folder.path().join(name);
    let opens = |name| assert_eq!(Listing::of_all(&path(name))[0].texts(), ["enter a", "leave a"]);
    fs::remove_file(path("traces/0.def")).unwrap();
    ["", "traces", "traces/", "traces.otf2"].into_iter().for_each(opens);
    fs::rename(path("traces.otf2"), path("renamed.bin")).unwrap();
    ["", "renamed.bin"].into_iter().for_each(opens);
    assert!(!Archive::is_at(&path("traces.def")));

    fs::copy(path("renamed.bin"), path("another")).unwrap();
    let error = Archive::open(folder.path()).err().unwrap().to_string();
    assert!(error.contains("several OTF2 archives"), "{error}");
}

#[test]
fn big_endian_events_and_records_of_later_versions_are_read() {
    let mut sketch = Sketch::new(1);
    let regions: Vec<_> =
        (0..=0x102).map(|number| sketch.function(&format!("f{number:x}"))).collect();
    assert_eq!(regions.last(), Some(&RegionRef(0x102)));
    let folder = sketch.finish();
    let items: [&[u8]; 8] = [
        &[3, 0x23, 0, 0, 0, 0, 0, 0, 0, 1, 0, 0, 0, 0, 0, 0, 0, 5],
        &[5, 0, 0, 0, 0, 0, 0, 1, 0],
        &[12, 2, 1, 2],
        // An unknown record, one with a long length, and a send with one field too many.
        &[200, 2, 12, 13],
        &[201, 255, 0, 0, 0, 0, 0, 0, 0, 1, 12],
        &[14, 10, 0, 0, 2, 1, 0, 3, 1, 0, 0, 99],
        &[13, 2, 1, 2],
        &[2, 1],
    ];
    fs::write(folder.path().join("traces/0.evt"), items.concat()).unwrap();
    let listing = Listing::of_all(folder.path()).remove(0);
    assert_eq!(listing.events, [(256, "enter f102".into()), (256, "leave f102".into())]);
    let [Interaction::Send(message, None)] = listing.interactions[..] else { panic!("no send") };
    assert_eq!((message.tag, message.bytes, listing.records), (256, 65536, 5));
}

#[test]
fn regions_of_version_1_0_and_of_eztrace_have_their_classes() {
    let mut sketch = Sketch::new(1);
    for name in ["MPI_Send", "mpi_recv_", "mpi_setup"] {
        sketch.function(name);
    }
    for (id, name, old_type) in
        [(1 << 30, "MPI_Send", OldRegionType(1)), (9, "wait", OldRegionType::BARRIER)]
    {
        let name = sketch.archive.string(name);
        let new = Region::new(RegionRef(id), name, Role::UNKNOWN, Paradigm::UNKNOWN);
        let (canonical_name, role, paradigm, flags) = (None, None, None, None);
        sketch.archive.define(&Region { old_type, canonical_name, role, paradigm, flags, ..new });
    }
    let archive = Archive::open(sketch.finish().path()).unwrap();
    let classes = archive.definitions().sites[1..].iter().map(|site| match &site.callee {
        Callee::Named(named) => (named.name.as_str(), named.class),
        _ => panic!("a region without a name"),
    });
    assert_eq!(
        classes.collect::<Vec<_>>(),
        [
            ("MPI_Send", Class::Mpi),
            ("MPI_Recv", Class::Mpi),
            ("mpi_setup", Class::Function),
            ("wait", Class::Threading)
        ]
    );
}

#[test]
fn a_wrong_declared_offset_gives_way_to_the_first_event() {
    for offset in [0, 1 << 61] {
        let mut sketch = Sketch::new(2);
        let ticks_per_second = 500_000_000;
        sketch.archive.define(&ClockProperties { ticks_per_second, offset, length: 9, date: None });
        let send = MpiSend { receiver: 0, comm: WORLD, tag: 0, bytes: 0 };
        let region = sketch.function("a");
        sketch.events[0].event((1 << 60) + 7, &Enter { region });
        sketch.events[1].event(1 << 60, &send);
        assert_eq!(Listing::of_all(sketch.finish().path())[0].events[0].0, 14);
    }
}

#[test]
fn cpp_names_are_demangled() {
    let mut sketch = Sketch::new(1);
    let region = sketch.function("_Z5sleepd");
    sketch.events[0].event(0, &Enter { region });
    assert_eq!(Listing::of_all(sketch.finish().path())[0].texts(), ["enter sleep(double)"]);
}
