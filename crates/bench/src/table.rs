//! The results: each figure beside its peer's and its target.

use comfy_table::{CellAlignment, Table, presets};

#[derive(Clone, Copy)]
pub enum Unit {
    Nanoseconds,
    Milliseconds,
    Seconds,
    Bytes,
    Megabytes,
    Factor,
    /// Given as a fraction.
    Percent,
}

impl Unit {
    fn show(self, value: f64) -> String {
        match self {
            Self::Nanoseconds => format!("{value:.1} ns"),
            Self::Milliseconds => format!("{value:.0} ms"),
            Self::Seconds => format!("{value:.2} s"),
            Self::Bytes => format!("{value:.2} B"),
            Self::Megabytes => format!("{value:.2} MB"),
            Self::Factor => format!("{value:.3}×"),
            Self::Percent => format!("{:.1}%", 100.0 * value),
        }
    }
}

#[derive(Clone, Copy)]
enum Target {
    AtMost(f64),
    RatioAtMost(f64),
    /// The ratio is this near to 1.
    Within(f64),
}

pub struct Row {
    measure: String,
    unit: Unit,
    ours: f64,
    peer: Option<(&'static str, f64)>,
    target: Option<Target>,
}

impl Row {
    pub fn new(measure: impl Into<String>, ours: f64, unit: Unit) -> Self {
        Self { measure: measure.into(), unit, ours, peer: None, target: None }
    }

    pub fn beside(self, peer: &'static str, value: f64) -> Self {
        Self { peer: Some((peer, value)), ..self }
    }

    pub fn at_most(self, limit: f64) -> Self {
        Self { target: Some(Target::AtMost(limit)), ..self }
    }

    pub fn ratio_at_most(self, limit: f64) -> Self {
        Self { target: Some(Target::RatioAtMost(limit)), ..self }
    }

    pub fn within(self, error: f64) -> Self {
        Self { target: Some(Target::Within(error)), ..self }
    }

    /// None if noise made the peer look free, when a ratio would mean nothing.
    fn ratio(&self) -> Option<f64> {
        self.peer.filter(|&(_, peer)| peer > 0.0).map(|(_, peer)| self.ours / peer)
    }

    fn is_met(&self) -> Option<bool> {
        self.target.map(|target| match target {
            Target::AtMost(limit) => self.ours <= limit,
            Target::RatioAtMost(limit) => self.ratio().is_some_and(|ratio| ratio <= limit),
            Target::Within(error) => self.ratio().is_some_and(|ratio| (ratio - 1.0).abs() <= error),
        })
    }

    fn cells(&self) -> [String; 6] {
        [
            Some(self.measure.clone()),
            Some(self.unit.show(self.ours)),
            self.peer.map(|(name, value)| format!("{name} {}", self.unit.show(value))),
            self.ratio().map(|ratio| format!("{ratio:.3}")),
            self.target.map(|target| match target {
                Target::AtMost(limit) => format!("≤ {}", self.unit.show(limit)),
                Target::RatioAtMost(limit) => format!("ratio ≤ {limit:.2}"),
                Target::Within(error) => format!("ratio 1 ± {error:.2}"),
            }),
            self.is_met().map(|met| if met { "met" } else { "MISSED" }.to_owned()),
        ]
        .map(Option::unwrap_or_default)
    }
}

/// As Markdown, to be pasted into documents.
pub fn render(rows: &[Row]) -> Table {
    let mut table = Table::new();
    table
        .load_style(presets::ASCII_MARKDOWN)
        .set_header(["measure", "ours", "peer", "ratio", "target", "result"])
        .add_rows(rows.iter().map(Row::cells));
    for numeric in [1, 3] {
        if let Some(column) = table.column_mut(numeric) {
            column.set_cell_alignment(CellAlignment::Right);
        }
    }
    table
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_target_bounds_either_our_figure_or_the_ratio() {
        let row = |peer| Row::new("cost", 20.0, Unit::Nanoseconds).beside("peer", peer);
        assert_eq!(row(100.0).is_met(), None);
        assert_eq!(row(100.0).at_most(10.0).is_met(), Some(false));
        assert_eq!(row(100.0).ratio_at_most(0.3).is_met(), Some(true));
        assert_eq!(row(50.0).ratio_at_most(0.3).is_met(), Some(false));
        assert_eq!(
            [19.0, 30.0].map(|peer| row(peer).within(0.1).is_met()),
            [Some(true), Some(false)]
        );
        assert_eq!(row(-1.0).ratio_at_most(0.3).is_met(), Some(false));
    }
}
