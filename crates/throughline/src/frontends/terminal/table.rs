//! Fits a Markdown table to the terminal.

use crossterm::style::Stylize;
use pulldown_cmark::Alignment;

use super::line::StyledLine;

/// A narrower column would break most words, so the table overflows instead.
const NARROWEST_COLUMN: usize = 6;
const COLUMN_GAP: usize = 2;

/// `rows` holds the cells of each row, the heading first. There is one alignment for each column.
pub fn lay_out(
    mut rows: Vec<Vec<StyledLine>>,
    alignments: &[Alignment],
    width: usize,
) -> Vec<StyledLine> {
    let widths = column_widths(&rows, alignments.len(), width);
    let rule = widths.iter().map(|&width| "─".repeat(width).dim().into());
    rows.insert(rows.len().min(1), rule.collect());
    rows.iter()
        .flat_map(|cells| lay_out_row(cells, &widths, alignments))
        .collect()
}

/// Each column is as wide as its widest cell. Then the widest columns give way until all fit.
fn column_widths(rows: &[Vec<StyledLine>], count: usize, room: usize) -> Vec<usize> {
    let mut widths = vec![0; count];
    for cells in rows {
        for (width, cell) in widths.iter_mut().zip(cells) {
            *width = cell.width().min(room).max(*width);
        }
    }
    let gaps = count.saturating_sub(1) * COLUMN_GAP;
    while widths.iter().sum::<usize>() + gaps > room {
        match widths.iter_mut().max() {
            Some(widest) if *widest > NARROWEST_COLUMN => *widest -= 1,
            _ => break,
        }
    }
    widths
}

/// One row of the table takes as many lines as its tallest cell.
fn lay_out_row(
    cells: &[StyledLine],
    widths: &[usize],
    alignments: &[Alignment],
) -> Vec<StyledLine> {
    let mut lines: Vec<StyledLine> = Vec::new();
    let mut column_start = 0;
    for ((cell, &width), &alignment) in cells.iter().zip(widths).zip(alignments) {
        let parts = cell.wrap(width);
        if lines.len() < parts.len() {
            lines.resize(parts.len(), StyledLine::default());
        }
        for (line, part) in lines.iter_mut().zip(parts) {
            let mut start = column_start;
            if alignment == Alignment::Right {
                start += width.saturating_sub(part.width());
            }
            *line = line.clone().padded(start) + part;
        }
        column_start += width + COLUMN_GAP;
    }
    lines
}
