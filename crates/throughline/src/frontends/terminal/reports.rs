//! How the banner and the commands' reports are drawn.

use std::path::Path;

use crossterm::style::{Color, Colored, StyledContent, Stylize};

use super::calls::without_colours;
use super::line::{MARGIN, StyledLine, indent};
use super::markdown;
use crate::base::dirs::Dirs;
use crate::base::text::{clip, counted};
use crate::session::protocol::{Field, Report, SlashCommand, WindowMap};

/// More of a shell command's output would bury the conversation.
const SHELL_OUTPUT_LINES: usize = 200;
/// One line of minified code could otherwise fill many screens.
const SHELL_LINE_CHARACTERS: usize = 2_000;
/// On a narrower terminal, `/help` puts each summary under its command rather than beside it.
const HELP_SIDE_BY_SIDE_WIDTH: usize = 60;
/// Where the summaries start, which is past the longest usage of a built-in command.
const HELP_SUMMARY_COLUMN: usize = 27;
/// The map of the window has at most 144 cells, so that one is under a percent.
const MAP_ROWS: usize = 2;
const MAP_COLUMNS: usize = 72;
/// With these, the whole of `/context` fits on a screen of 24 rows.
const LARGEST_ITEMS: usize = 4;
/// For the areas of the window that hold something, in their order. The empty areas come last.
const AREA_COLOURS: [Color; 6] = [
    Color::DarkBlue,
    Color::DarkCyan,
    Color::DarkYellow,
    Color::DarkMagenta,
    Color::DarkGreen,
    Color::DarkRed,
];

pub fn banner(dirs: &Dirs, width: usize) -> Vec<StyledLine> {
    let place = match dirs.cwd.strip_prefix(&dirs.home) {
        Ok(within_home) => Path::new("~").join(within_home),
        Err(_) => dirs.cwd.clone(),
    };
    let title = StyledLine::from("Throughline".bold())
        + format!(" {} · {}", env!("CARGO_PKG_VERSION"), place.display()).dim();
    let hints = "/help for commands and keys · @ attaches a file · ! runs a command";
    (title + "\n" + hints.dim()).hang("━ ".dark_cyan(), width)
}

pub fn rows(report: &Report, width: usize) -> Vec<StyledLine> {
    let inner = width.saturating_sub(MARGIN.len()).max(1);
    let rows = match report {
        Report::Help(commands) => help(commands, inner),
        Report::Window(map) => window_map(map, inner),
        Report::Fields(fields) => labelled(fields, inner),
        Report::Markdown(text) => markdown::render(text, inner),
        Report::ShellOutput(output) => plain(&end_of_output(output), inner),
        Report::MemoToEdit(_) => {
            let hint = "Change the memo below, or with Ctrl+G in your editor. \
                        Enter saves it, and Ctrl+C leaves it.";
            StyledLine::from(hint.dim()).wrap(inner)
        }
        other => plain(&other.to_string(), inner),
    };
    indent(MARGIN, rows)
}

fn plain(text: &str, width: usize) -> Vec<StyledLine> {
    if text.is_empty() {
        return Vec::new();
    }
    StyledLine::from(text.trim_end()).wrap(width)
}

fn labelled(fields: &[Field], width: usize) -> Vec<StyledLine> {
    let mut rows = Vec::new();
    for field in fields {
        rows.extend(StyledLine::from(field.value.as_str()).hang(field.label().dim(), width));
    }
    rows
}

fn end_of_output(output: &str) -> String {
    let output = without_colours(output);
    let earlier = output.lines().count().saturating_sub(SHELL_OUTPUT_LINES);
    let mut text = String::new();
    if earlier > 0 {
        text += &format!("… {}\n", counted(earlier, "earlier line"));
    }
    for line in output.lines().skip(earlier) {
        text += &clip(line, SHELL_LINE_CHARACTERS);
        text += "\n";
    }
    text
}

fn help(commands: &[SlashCommand], width: usize) -> Vec<StyledLine> {
    let mut rows = Vec::new();
    for command in commands {
        let usage = StyledLine::from(format!("/{}", command.name).dark_cyan())
            + format!(" {} ", command.arguments).dim();
        let summary = StyledLine::from(command.summary.as_str());
        if width + MARGIN.len() < HELP_SIDE_BY_SIDE_WIDTH {
            rows.extend(usage.wrap(width));
            rows.extend(summary.hang(MARGIN, width));
        } else {
            rows.extend(summary.hang(usage.padded(HELP_SUMMARY_COLUMN - MARGIN.len()), width));
        }
    }
    rows.push(StyledLine::default());
    rows.extend(markdown::render(include_str!("keys.md"), width));
    rows
}

/// A title, the window as a coloured grid, its legend, and the largest things in it.
fn window_map(map: &WindowMap, width: usize) -> Vec<StyledLine> {
    let title = StyledLine::from(format!("{} of {} tokens", map.tokens, map.window).bold())
        + format!(" · next cut near {}", map.next_cut).dim();

    let columns = width.min(MAP_COLUMNS);
    let cell_counts = map.widths(MAP_ROWS * columns);
    let mut grid = StyledLine::default();
    let mut legend = Vec::new();
    for (index, area) in map.areas().into_iter().enumerate() {
        let cell = map_cell(index, area.symbol);
        grid.push(
            *cell.style(),
            &cell.content().to_string().repeat(cell_counts[index]),
        );
        if area.tokens.0 > 0 {
            let percent = area.tokens.share_of(map.window) * 100.0;
            let entry = StyledLine::from(cell)
                + format!(" {:>6} ", area.tokens).as_str()
                + format!("{percent:>5.1}%  ").dim()
                + area.name;
            legend.push(entry.clip(width));
        }
    }

    let mut largest = vec!["Largest (/context all lists everything)".dim().into()];
    for row in map.largest(LARGEST_ITEMS) {
        largest.push(
            StyledLine::from(format!("  {:>6}  {}", row.tokens, row.name()).as_str()).clip(width),
        );
    }
    [title.wrap(width), grid.wrap(columns), legend, largest].concat()
}

/// An area is told apart by its colour if it has one, and otherwise by its symbol.
fn map_cell(area_index: usize, symbol: char) -> StyledContent<char> {
    match AREA_COLOURS.get(area_index) {
        Some(_) if Colored::ansi_color_disabled_memoized() => symbol.stylize(),
        Some(&colour) => '■'.with(colour),
        None => symbol.dim(),
    }
}
