//! Tables as kubectl prints them.

use anstyle::Style;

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
