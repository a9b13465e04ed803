//! Agreement with the C library.

use crate::support::{Listing, Sketch, corpus, every_record, output};
use parlens_model::Trace;
use parlens_otf2::Archive;
use parlens_otf2::format::events::{Enter, Leave};
use parlens_otf2::format::fields::Full;
use parlens_otf2::format::local::{ClockOffset, MappingTable, Pairs};
use parlens_otf2::format::references::{Kind, RegionRef};
use std::collections::BTreeMap;
use std::path::Path;
use std::process::Command;

fn number_after(text: &str, label: &str) -> u64 {
    let rest = text.split_once(label).unwrap().1;
    rest.split([',', '\n']).next().unwrap().trim().parse().unwrap()
}

/// EZTrace leaves this region out of order.
fn is_repaired(event: &str) -> bool {
    event.ends_with("EZTrace finalize")
}

/// Compares every record's kind and time, and every region's name, with what `otf2-print` shows.
fn assert_agrees(anchor: &Path) {
    let printed = output(Command::new("otf2-print").arg("--show-all").arg(anchor));
    let (definitions, events) = printed.split_once("=== Events").unwrap();
    let tick_ns = 1e9 / number_after(definitions, "Ticks per Seconds:") as f64;
    let origin = number_after(definitions, "Global Offset:");
    let mut by_location = BTreeMap::<&str, Vec<(f64, String)>>::new();
    for line in events.lines().skip(3).filter(|line| line.starts_with(char::is_uppercase)) {
        let words: Vec<&str> = line.split_whitespace().collect();
        let mut text =
            words[0].replace('_', "").replace("UINT64", "UNSIGNEDINT").replace("INT64", "INT");
        if let "ENTER" | "LEAVE" = words[0] {
            text += &format!(" {}", &line[line.find('"').unwrap() + 1..line.rfind('"').unwrap()]);
        }
        let time = (words[2].parse::<u64>().unwrap() - origin) as f64 * tick_ns;
        if !is_repaired(&text) {
            by_location.entry(words[1]).or_default().push((time, text));
        }
    }

    let archive = Archive::open(anchor).unwrap();
    for location in 0..archive.definitions().locations.len() {
        let mut ours = Listing::of(&archive, location, true).events;
        ours.retain(|(_, text)| !text.starts_with("Attributes") && !is_repaired(text));
        let is_same = |((ours, text), (time, printed)): (&(u64, String), &(f64, String))| {
            let (kind, rest) = text.split_once(' ').unwrap_or((text, ""));
            let (printed_kind, name) = printed.split_once(' ').unwrap_or((printed, rest));
            let is_on_time = (*ours as f64 - time).abs() <= 1.0 + tick_ns;
            let name = parlens_symbols::kernel_name(name);
            is_on_time && kind.eq_ignore_ascii_case(printed_kind) && name == rest
        };
        let twin = by_location
            .iter()
            .find(|(_, it)| it.len() == ours.len() && ours.iter().zip(*it).all(is_same));
        match twin.map(|(&id, _)| id) {
            Some(id) => drop(by_location.remove(id)),
            None => assert_eq!(ours, [], "location {location} of {}", anchor.display()),
        }
    }
    assert_eq!(by_location.len(), 0, "{}", anchor.display());
}

#[test]
fn every_kind_of_record_has_its_fields_in_order() {
    let folder = every_record();
    let archive = Archive::open(folder.path()).unwrap();
    assert_eq!(archive.definitions().processes[0].command, ["solver", "-n", "5"]);
    let listing = Listing::of(&archive, 0, true);
    assert_eq!((listing.records, &listing.errors[..]), (80_079, &[][..]));
    let (counted, others): (Vec<&str>, Vec<&str>) =
        listing.texts()[..81].iter().partition(|text| {
            let ones = ["BCAST", "USER"];
            let values = text.split('=').skip(1).map(|it| it.split(' ').next().unwrap());
            let mut numbered = values.map(|it| it.trim_start_matches('#')).zip(1..);
            text.starts_with(char::is_uppercase)
                && numbered.all(|(value, number)| {
                    value == number.to_string() || number == 1 && ones.contains(&value)
                })
        });
    assert_eq!(counted.len(), 70);
    assert_eq!(
        others,
        [
            r#"ProgramBegin program="solver" arguments=["-n","5"]"#,
            "Attributes values=[#1:200,#2:60000,#3:4000000000,#4:1152921504606846976,#5:-5,#6:-600,\
             #7:-1,#8:-8,#9:0.5,#10:-2.25,#11:\"-n\",#12:#1099511627776,#13:\"main\"]",
            "enter main",
            "Metric metric=#1 values=[-2,3.5]",
            r#"ParameterString parameter=#1 value="-n""#,
            r#"sample 250000 [("step", Some(21)), ("main", Some(20))]"#,
            "enter step",
            "leave step",
            "enter step",
            "leave step",
            "enter step",
        ]
    );
    assert_eq!(Listing::of(&archive, 0, false).records, listing.records);
}

#[test]
fn mapping_tables_and_clock_offsets_are_applied() {
    let mut sketch = Sketch::new(3);
    let regions = ["first", "second", "third"].map(|name| sketch.function(name));
    let pairs = Pairs(vec![(0, regions[1].0.into()), (1 << 30, regions[0].0.into())]);
    sketch.locals[1].define(&MappingTable { kind: Kind::Region as u8, pairs });
    for (rank, time, offset) in [(1, 9_000, 500), (1, 50_000, -700), (1, 90_000, 40), (2, 10, 999)]
    {
        sketch.locals[rank].define(&ClockOffset { time: Full(time), offset, deviation: 0.0 });
    }
    for (rank, events) in sketch.events.iter_mut().enumerate() {
        for time in (1000..300_000).step_by(3) {
            let region =
                RegionRef([0, 2, if rank == 1 { 1 << 30 } else { 1 }][time as usize % 7 % 3]);
            events.event(time, &Enter { region });
            events.event(time + 1, &Leave { region });
        }
    }
    assert_agrees(&sketch.finish().path().join("traces.otf2"));
}

#[test]
fn the_corpus_reads_as_the_c_library_reads_it() {
    let Some(corpus) = corpus() else { return };
    let sources = std::fs::read_to_string(corpus.join("SOURCES.tsv")).unwrap();
    let rows: Vec<&str> = sources.lines().filter(|row| row.starts_with("otf2/")).collect();
    assert!(!rows.is_empty());
    for row in rows.iter().map(|row| row.split('\t').collect::<Vec<_>>()) {
        let listings = Listing::of_all(&corpus.join(row[0]));
        let events: u64 = listings.iter().map(|it| it.records).sum();
        let texts = listings.iter().flat_map(Listing::texts);
        let calls = texts.filter(|text| text.starts_with("enter")).count();
        assert_eq!([events.to_string(), calls.to_string()], row[6..8], "{}", row[0]);
        assert!(listings.iter().all(|it| it.errors.is_empty()), "{}", row[0]);
        assert_agrees(&corpus.join(row[0]));
    }
    for folder in std::fs::read_dir(corpus.join("scalasca")).unwrap() {
        assert_agrees(&folder.unwrap().path().join("traces.otf2"));
    }
}
