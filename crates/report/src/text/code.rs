//! Where the time went: by function, by call, and by call path.

use super::{Detail, name, table};
use crate::format::{bytes, count, percent, printable, time};
use parlens_analysis::{PathId, Profile, Region, Spread};
use parlens_model::{Nanos, Source};
use rustc_hash::{FxHashMap, FxHashSet};
use std::collections::BTreeMap;

const TOP_FUNCTIONS: usize = 8;
const TOP_CALLS: usize = 6;
const TOP_PATHS: usize = 7;
/// Less than one part in this many of all time is left out, unless everything is asked for.
const SMALL_PARTS: u64 = 200;

fn is_shown(profile: &Profile, time: Nanos, detail: Detail) -> bool {
    detail == Detail::All || time.0 > profile.times.total().0 / SMALL_PARTS
}

pub fn time_header<'a>(profile: &Profile, title: &'a str) -> Vec<&'a str> {
    if profile.compared > 1 { vec![title, "min", "mean", "max"] } else { vec![title, "time"] }
}

pub fn time_cells(profile: &Profile, total: Nanos, spread: &Spread) -> Vec<String> {
    let (share, ranks) = (percent(total, profile.times.total()), profile.compared);
    let times = if ranks > 1 {
        vec![spread.min(ranks), spread.mean(ranks), spread.max]
    } else {
        vec![total]
    };
    std::iter::once(share).chain(times.into_iter().map(time)).collect()
}

pub fn with_source(name: String, source: Option<&&Source>) -> String {
    source.map(|source| format!("{name} ({})", printable(&format!("{source:#}")))).unwrap_or(name)
}

pub fn flat(profile: &Profile, detail: Detail) -> String {
    let mut busiest = FxHashMap::default();
    for (function, source, _) in profile.lines() {
        busiest.entry(function).or_insert(source);
    }
    let (regions, sources) = (profile.regions(), profile.sources());
    let is_code = |region: &&Region| {
        !region.kind.is_call()
            && !region.kind.is_on_device()
            && region.totals.exclusive > Nanos::ZERO
    };
    let shown = regions
        .iter()
        .filter(is_code)
        .filter(|region| is_shown(profile, region.totals.exclusive, detail));
    let shown: Vec<&Region> = shown.take(detail.rows(TOP_FUNCTIONS)).collect();
    let has_calls = shown.iter().any(|region| region.is_counted);
    let mut header = time_header(profile, "own time");
    header.extend(has_calls.then_some("calls"));
    header.push("Top code (busiest line)");
    let rows = shown.iter().map(|region| {
        let mut row = time_cells(profile, region.totals.exclusive, &region.totals.exclusive_spread);
        row.extend(
            has_calls.then(|| {
                if region.is_counted { count(region.totals.calls) } else { String::new() }
            }),
        );
        row.push(with_source(
            name(region.name),
            busiest.get(region.name).or(sources.get(&region.heaviest)),
        ));
        row
    });
    table(&header, header.len() - 1, rows) + &unnamed_code(profile, &regions)
}

/// Says which files the functions that are shown by offset add up to, if that is much of the time.
fn unnamed_code(profile: &Profile, regions: &[Region]) -> String {
    const NOTABLE_PARTS: u64 = 25;
    let mut files = BTreeMap::<&str, Nanos>::new();
    for (region, (file, _)) in
        regions.iter().filter_map(|region| Some((region, region.name.split_once("+0x")?)))
    {
        *files.entry(file).or_default() += region.totals.exclusive;
    }
    let total = profile.times.total();
    let mut notable: Vec<_> =
        files.into_iter().filter(|(_, time)| time.0 > total.0 / NOTABLE_PARTS).collect();
    notable.sort_by_key(|&(_, time)| std::cmp::Reverse(time));
    let listed: Vec<String> = notable
        .iter()
        .map(|&(file, time)| format!("{} {}", printable(file), percent(time, total)))
        .collect();
    if listed.is_empty() {
        return String::new();
    }
    format!(
        "\nStripped, so shown by offset: {}. For names, use an unstripped build or its debug package.",
        listed.join(", ")
    )
}

pub fn calls(profile: &Profile, detail: Detail) -> String {
    let regions = profile.regions();
    let calls = regions.iter().filter(|region| region.kind.is_call());
    let shown: Vec<&Region> = calls.take(detail.rows(TOP_CALLS)).collect();
    let has_bytes = shown.iter().any(|region| region.moves_data);
    let mut header = time_header(profile, "in calls");
    header.extend(
        ["calls"].into_iter().chain(has_bytes.then_some("bytes")).chain(["Call", "mostly from"]),
    );
    let rows = shown.iter().map(|region| {
        let (totals, heaviest) = (&region.totals, &profile.tree[region.heaviest]);
        let mut row = time_cells(profile, totals.exclusive, &totals.exclusive_spread);
        row.push(count(totals.calls));
        row.extend(
            has_bytes.then(|| if region.moves_data { bytes(totals.bytes) } else { String::new() }),
        );
        row.extend([
            name(region.name),
            with_source(name(profile.tree[heaviest.parent].name), heaviest.call_source.as_ref()),
        ]);
        row
    });
    table(&header, header.len() - 2, rows)
}

/// The paths with the most own time, and all that leads to them.
pub fn tree(profile: &Profile, detail: Detail) -> String {
    let mut heaviest: Vec<PathId> = profile
        .paths()
        .filter(|&path| !profile.tree[path].kind.is_on_device())
        .filter(|&path| is_shown(profile, profile.totals(path).exclusive, detail))
        .collect();
    heaviest.sort_by_key(|&path| std::cmp::Reverse(profile.totals(path).exclusive));
    heaviest.truncate(detail.rows(TOP_PATHS));
    let shown: FxHashSet<PathId> =
        heaviest.iter().flat_map(|&path| profile.tree.ancestry(path)).collect();
    let heaviest: FxHashSet<PathId> = heaviest.into_iter().collect();
    let mut children = FxHashMap::<PathId, usize>::default();
    shown.iter().for_each(|&path| *children.entry(profile.tree[path].parent).or_default() += 1);

    let sources = profile.sources();
    let mut indents = FxHashMap::from_iter([(PathId::ROOT, 0)]);
    let (mut rows, mut chain) = (Vec::new(), Vec::new());
    for path in profile.depth_first().into_iter().filter(|path| shown.contains(path)) {
        let (node, totals) = (&profile.tree[path], profile.totals(path));
        let indent = indents[&node.parent];
        // A function that only leads on to one other shares its row, which has the last one's time.
        let leads_on = children.get(&path) == Some(&1) && !heaviest.contains(&path);
        indents.insert(path, indent + usize::from(!leads_on));
        chain.push(with_source(
            name(node.name),
            sources.get(&path).filter(|_| heaviest.contains(&path)),
        ));
        if !leads_on {
            let mut row = time_cells(profile, totals.inclusive, &totals.inclusive_spread);
            row.push(format!("{}{}", "  ".repeat(indent), joined(std::mem::take(&mut chain))));
            rows.push(row);
        }
    }
    let mut header = time_header(profile, "in all");
    header.push("Call paths");
    table(&header, header.len() - 1, rows)
}

/// Leaves out the middle of a chain that is too long for a line.
fn joined(mut names: Vec<String>) -> String {
    const WIDTH: usize = 80;
    while names.len() > 3
        && names.iter().map(|name| name.chars().count() + 3).sum::<usize>() > WIDTH
    {
        names.remove(2);
        names[1] = "…".into();
    }
    names.join(" › ")
}
