//! The report for people: about one screen, with what matters most at the top.

mod code;
mod gpu;
mod messages;
mod summary;
mod waiting;

pub(crate) use code::with_source;

use crate::format::{printable, shortened};
use comfy_table::{CellAlignment, Table};
use parlens_waits::Analysis;
use std::io::{self, Write};

const NAME_WIDTH: usize = 48;

/// How much of each list is shown.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Detail {
    Top,
    All,
}

impl Detail {
    fn rows(self, top: usize) -> usize {
        if self == Self::All { usize::MAX } else { top }
    }
}

pub fn write(out: &mut dyn Write, analysis: &Analysis, detail: Detail) -> io::Result<()> {
    let profile = &analysis.profile;
    let warnings: Vec<String> =
        profile.warnings.iter().map(|warning| format!("Note: {}", printable(warning))).collect();
    let sections = [
        summary::headline(profile),
        warnings.join("\n"),
        waiting::blocked(analysis, detail),
        summary::efficiency(analysis),
        waiting::findings(analysis, detail),
        summary::times(analysis),
        waiting::causes(analysis, detail),
        waiting::details(analysis, detail),
        gpu::section(profile, detail),
        code::flat(profile, detail),
        code::calls(profile, detail),
        code::tree(profile, detail),
        messages::section(profile, detail),
    ];
    let sections: Vec<String> =
        sections.into_iter().filter(|section| !section.is_empty()).collect();
    writeln!(out, "{}", sections.join("\n\n"))
}

pub(crate) fn name(full: &str) -> String {
    shortened(&printable(&parlens_symbols::short_name(full)), NAME_WIDTH)
}

/// The first `numbers` columns are aligned right. Empty if there are no rows.
fn table(header: &[&str], numbers: usize, rows: impl IntoIterator<Item = Vec<String>>) -> String {
    let mut table = Table::new();
    table.load_style(comfy_table::presets::NOTHING).set_header(header).add_rows(rows);
    for (position, column) in table.column_iter_mut().enumerate() {
        column.set_padding((0, 2));
        if position < numbers {
            column.set_cell_alignment(CellAlignment::Right);
        }
    }
    if table.is_empty() { String::new() } else { table.trim_fmt() }
}
