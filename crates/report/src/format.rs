//! Numbers and names as people read them.

use parlens_model::{Nanos, Rank};

/// Three significant digits of `value`, in the largest unit that it reaches.
fn scaled(value: f64, units: &[(f64, &str)]) -> String {
    let &(size, unit) = units.iter().rfind(|(size, _)| value >= size * 0.9995).unwrap_or(&units[0]);
    let value = value / size;
    let decimals = if size == 1.0 || value >= 99.95 {
        0
    } else if value >= 9.995 {
        1
    } else {
        2
    };
    format!("{value:.decimals$}{unit}")
}

pub fn time(time: Nanos) -> String {
    if time == Nanos::ZERO {
        return "0".into();
    }
    scaled(time.0 as f64, &[(1.0, " ns"), (1e3, " µs"), (1e6, " ms"), (1e9, " s")])
}

pub fn bytes(bytes: u64) -> String {
    scaled(
        bytes as f64,
        &[(1.0, " B"), (1e3, " kB"), (1e6, " MB"), (1e9, " GB"), (1e12, " TB"), (1e15, " PB")],
    )
}

/// A power of two.
pub fn size_class(bytes: u64) -> String {
    let step = (bytes.max(1).ilog2() / 10).min(4);
    format!("{} {}", bytes >> (10 * step), ["B", "KiB", "MiB", "GiB", "TiB"][step as usize])
}

pub fn count(count: u64) -> String {
    let digits = count.to_string();
    let groups: Vec<_> = digits.as_bytes().rchunks(3).rev().map(String::from_utf8_lossy).collect();
    groups.join(",")
}

pub fn counted(number: usize, one: &str, many: &str) -> String {
    format!("{} {}", count(number as u64), if number == 1 { one } else { many })
}

pub fn percent(part: Nanos, whole: Nanos) -> String {
    format!("{:.1}%", 100.0 * part.0 as f64 / whole.0.max(1) as f64)
}

pub fn whole_percent(fraction: f64) -> String {
    format!("{:.0}%", fraction * 100.0)
}

/// As in `rank 3` or `ranks 0-7, 12`. They must be in order.
pub fn ranks(ranks: &[Rank]) -> String {
    const MOST_RUNS: usize = 4;
    let runs = || ranks.chunk_by(|one, next| one.0.checked_add(1) == Some(next.0));
    let named = runs().take(MOST_RUNS).map(|run| match run {
        [first, .., last] => format!("{first}-{last}"),
        _ => run[0].to_string(),
    });
    let named = named.collect::<Vec<_>>().join(", ");
    match (ranks.len(), runs().skip(MOST_RUNS).flatten().count()) {
        (1, _) => format!("rank {named}"),
        (_, 0) => format!("ranks {named}"),
        (_, more) => format!("ranks {named} and {} more", count(more as u64)),
    }
}

/// Names come from the measured program, and must not move the cursor or start a line.
pub fn printable(text: &str) -> String {
    text.chars().map(|letter| if letter.is_control() { '\u{fffd}' } else { letter }).collect()
}

/// Keeps the end, which is the part of a qualified name that differs.
pub fn shortened(text: &str, width: usize) -> String {
    match text.chars().count().checked_sub(width) {
        Some(excess @ 1..) => std::iter::once('…').chain(text.chars().skip(excess + 1)).collect(),
        _ => text.into(),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn rounding_up_moves_to_the_next_unit() {
        let times =
            [999, 9_996, 999_600, 12_340_000, 7_200_000_000_000].map(|nanos| time(Nanos(nanos)));
        assert_eq!(times, ["999 ns", "10.0 µs", "1.00 ms", "12.3 ms", "7200 s"]);
    }

    #[test]
    fn counts_and_sizes_are_exact() {
        assert_eq!([0, 999, 1000, 17_000_001].map(count), ["0", "999", "1,000", "17,000,001"]);
        assert_eq!([0, 512, 1024, 1 << 31].map(size_class), ["0 B", "512 B", "1 KiB", "2 GiB"]);
    }

    #[test]
    fn ranks_are_named_in_runs() {
        let named = |all: &[u32]| ranks(&all.iter().copied().map(Rank).collect::<Vec<_>>());
        assert_eq!([named(&[3]), named(&[0, 1, 2, 7])], ["rank 3", "ranks 0-2, 7"]);
        assert_eq!(named(&[0, 2, 4, 6, 8, 9]), "ranks 0, 2, 4, 6 and 2 more");
    }

    #[test]
    fn a_name_cannot_control_the_terminal() {
        assert_eq!(printable("a\x1b[2J\nb"), "a\u{fffd}[2J\u{fffd}b");
    }
}
