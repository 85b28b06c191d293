//! Tables as kubectl prints them.

use anstyle::Style;
use k8s_openapi::jiff::Timestamp;

use super::console::{self, PLAIN, paint};

pub type Cell = (Style, String);

pub fn plain(text: impl Into<String>) -> Cell {
    (PLAIN, text.into())
}

pub fn print(headers: &[&str], rows: Vec<Vec<Cell>>) {
    let rows: Vec<Vec<Cell>> =
        [headers.iter().map(|&header| plain(header)).collect()].into_iter().chain(rows).collect();
    let length = |cell: &Cell| paint(PLAIN, &cell.1).chars().count();
    let widths: Vec<_> =
        (0..headers.len()).map(|column| rows.iter().map(|row| length(&row[column])).max().unwrap_or(0)).collect();
    for row in &rows {
        let cells =
            row.iter().zip(&widths).map(|(cell, width)| paint(cell.0, &cell.1) + &" ".repeat(width - length(cell) + 3));
        console::out(cells.collect::<String>().trim_end());
    }
}

/// A time in RFC 3339 as an age in one unit, as in kubectl's tables.
pub fn age(created: Option<&str>) -> String {
    let Some(created) = created.and_then(|created| created.parse::<Timestamp>().ok()) else {
        return "<unknown>".into();
    };
    let seconds = (Timestamp::now().as_second() - created.as_second()).max(0);
    let units = [(365 * 86400, "y"), (86400, "d"), (3600, "h"), (60, "m")];
    let (size, unit) = units.into_iter().find(|(size, _)| seconds >= 2 * size).unwrap_or((1, "s"));
    format!("{}{unit}", seconds / size)
}
