//! The kubectl-style output formats, tables and bars of `queues`, `pods` and `why`.

use std::io::{self, Write};

use comfy_table::{Table, presets};
use serde::Serialize;

use super::documents::Encoding;
use crate::text::escape_line;

const BAR_WIDTH: usize = 20;

#[derive(Debug, Clone, Copy, PartialEq, Eq, clap::ValueEnum)]
pub enum ListFormat {
    #[value(alias = "wide")]
    Table,
    Json,
    Yaml,
    Name,
}

impl ListFormat {
    /// Writes `items` as one List, in JSON or YAML.
    pub fn write_items<T: Serialize>(self, items: &[T], out: &mut dyn Write) -> io::Result<()> {
        let encoding = if self == ListFormat::Json { Encoding::Json } else { Encoding::Yaml };
        encoding.write_list(items, out)
    }
}

/// Returns one line per row, with escaped and padded cells.
pub fn align_columns(rows: impl IntoIterator<Item = Vec<String>>) -> impl Iterator<Item = String> {
    let mut table = Table::new();
    let escape_cells = |row: Vec<String>| row.into_iter().map(|cell| escape_line(&cell, 400).to_string());
    table.load_style(presets::NOTHING).add_rows(rows.into_iter().map(escape_cells));
    table.column_iter_mut().for_each(|column| _ = column.set_padding((0, 3)));
    let lines = (!table.is_empty()).then(|| table.lines().map(|line| line.trim_end().to_owned()).collect::<Vec<_>>());
    lines.into_iter().flatten()
}

/// Renders the used, reserved and free fractions of a quota. Any nonzero fraction fills at least one cell.
pub fn render_bar((used, reserved): (f64, f64)) -> String {
    let [used, reserved] =
        [used, reserved.max(used)].map(|fraction| ((fraction * BAR_WIDTH as f64).ceil() as usize).min(BAR_WIDTH));
    ["█".repeat(used), "▒".repeat(reserved - used), "·".repeat(BAR_WIDTH - reserved)].concat()
}

#[cfg(test)]
mod tests {
    #[test]
    fn bar_shows_usage_and_reservation_clamped_to_quota() {
        assert_eq!(super::render_bar((0.01, 0.25)), "█▒▒▒▒···············");
        assert_eq!(super::render_bar((3.0, 0.0)), "█".repeat(20));
    }
}
