//! `/context`: the window as a coloured map.

use crossterm::style::{Colored, ContentStyle, Stylize};

use super::line::{Line, indent};
use crate::agent::Agent;

const ROWS: usize = 4;
const MOST_COLUMNS: usize = 72;

pub fn rows(agent: &Agent, width: usize) -> Vec<Line> {
    let (map, inner) = (agent.window_map(), width.saturating_sub(2).max(1));
    let columns = inner.min(MOST_COLUMNS);
    let plain = ContentStyle::new();
    let used = [
        plain.dark_blue(),
        plain.dark_cyan(),
        plain.dark_yellow(),
        plain.dark_magenta(),
        plain.dark_green(),
        plain.dark_red(),
    ];
    // The areas that hold nothing come last. They keep their symbols, as all do where there is no colour.
    let cell = |area: usize, symbol: char| match used.get(area) {
        Some(_) if Colored::ansi_color_disabled_memoized() => plain.apply(symbol),
        Some(style) => style.apply('■'),
        None => plain.dim().apply(symbol),
    };
    let (mut grid, mut legend) = (Line::default(), Vec::new());
    for (index, (area, cells)) in map
        .areas()
        .into_iter()
        .zip(map.widths(ROWS * columns))
        .enumerate()
    {
        let cell = cell(index, area.symbol);
        grid.push(*cell.style(), &cell.content().to_string().repeat(cells));
        let (tokens, share) = (area.tokens, area.tokens.share_of(map.window) * 100.0);
        let entry = Line::from(cell)
            + format!(" {tokens:>6} ").as_str()
            + format!("{share:>5.1}%  ").dim()
            + area.name;
        legend.extend((tokens.0 > 0).then(|| entry.clip(inner)));
    }
    let title = Line::from(format!("{} of {} tokens", map.tokens, map.window).bold())
        + format!(" · a cut is forced above {}", map.compaction_point).dim();
    let table = map.table();
    let table = table
        .lines()
        .enumerate()
        .map(|(n, row)| {
            if n == 0 {
                row.dim().into()
            } else {
                Line::from(row)
            }
        })
        .collect();
    indent(
        "  ",
        [title.wrap(inner), grid.wrap(columns), legend, table].join(&Line::default()),
    )
}
