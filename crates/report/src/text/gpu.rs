//! What the GPUs did: how busy each was, and with which kernels and copies.

use super::code::{time_cells, time_header, with_source};
use super::{Detail, name, table};
use crate::format::{bytes, count, percent, printable, time};
use crate::gpu::SensorSummary;
use parlens_analysis::{GpuUse, Kind, Profile, Region};
use parlens_model::Nanos;

const TOP_GPUS: usize = 4;
const TOP_WORK: usize = 8;

pub fn section(profile: &Profile, detail: Detail) -> String {
    let parts = [devices(profile, detail), work(profile, detail), counters(profile, detail)];
    parts.into_iter().filter(|part| !part.is_empty()).collect::<Vec<_>>().join("\n\n")
}

/// The busiest and the idlest, if there are too many.
fn devices(profile: &Profile, detail: Detail) -> String {
    let mut uses: Vec<&GpuUse> = profile.gpus.iter().filter(|gpu| gpu.busy.is_some()).collect();
    if uses.len() > detail.rows(TOP_GPUS) {
        uses.sort_by_key(|gpu| std::cmp::Reverse(gpu.busy.as_ref().map(|busy| busy.any())));
        uses.drain(TOP_GPUS / 2..uses.len() - TOP_GPUS / 2);
    }
    let rows = uses.iter().filter_map(|gpu| {
        let (busy, sensors) = (gpu.busy.as_ref()?, SensorSummary::of(&gpu.readings));
        let state = [
            sensors.mean_power_w.map(|watts| format!("{watts:.0} W")),
            sensors.mean_clock_mhz.map(|clock| format!("{clock:.0} MHz")),
            sensors.max_temperature_c.map(|celsius| format!("up to {celsius} °C")),
            sensors.max_memory_bytes.map(|used| format!("up to {}", bytes(used))),
        ];
        let if_known = |length| if gpu.device.hides_copies { "?".into() } else { time(length) };
        Some(vec![
            percent(busy.any(), profile.wall()),
            time(busy.kernels),
            if_known(busy.copies),
            if_known(busy.both),
            format!("{} {} (rank {})", gpu.position, printable(&gpu.device.name), gpu.rank),
            state.into_iter().flatten().collect::<Vec<_>>().join(", "),
        ])
    });
    table(&["GPU busy", "kernels", "copies", "both", "GPU", ""], 4, rows)
}

fn heaviest<'a>(profile: &Profile<'a>, detail: Detail) -> Vec<Region<'a>> {
    let work = profile.regions().into_iter().filter(|region| region.kind.is_on_device());
    work.take(detail.rows(TOP_WORK)).collect()
}

fn work(profile: &Profile, detail: Detail) -> String {
    let mut header = time_header(profile, "of GPU time");
    header.extend(["calls", "each", "bytes", "Kernel or copy", "mostly from"]);
    let rows = heaviest(profile, detail).into_iter().map(|region| {
        let (totals, tree) = (&region.totals, &profile.tree);
        let mut row = time_cells(profile, totals.exclusive, &totals.exclusive_spread);
        row[0] = percent(totals.exclusive, profile.times.on_device);
        // The program's own name for what it was doing says more than a function deep in a library.
        let above = |kind| tree.ancestry(region.heaviest).find(|&path| tree[path].kind == kind);
        let caller = above(Kind::Function).map(|path| name(tree[path].name));
        let from = match (tree[region.heaviest].call_source, above(Kind::Annotation)) {
            (None, Some(annotation)) => name(tree[annotation].name),
            (source, _) => with_source(caller.unwrap_or_default(), source.as_ref()),
        };
        row.extend([
            count(totals.calls),
            time(Nanos(totals.exclusive.0 / totals.calls.max(1))),
            if region.moves_data { bytes(totals.bytes) } else { String::new() },
            name(region.name),
            from,
        ]);
        row
    });
    table(&header, header.len() - 2, rows)
}

fn counters(profile: &Profile, detail: Detail) -> String {
    let rows = heaviest(profile, detail).into_iter().flat_map(|region| {
        profile.counters.get(region.name).into_iter().flatten().map(move |(counter, &value)| {
            let is_whole = value >= 1000.0 || value >= 0.0 && value.fract() == 0.0;
            let value = if is_whole { count(value.round() as u64) } else { format!("{value:.3}") };
            vec![value, printable(counter), name(region.name)]
        })
    });
    table(&["value", "Counter", "of kernel"], 1, rows)
}
