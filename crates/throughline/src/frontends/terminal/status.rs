//! The status line.

use crossterm::style::{Color, Stylize};
use throughline_context::Timestamp;

use super::line::Line;
use crate::agent::Status;
use crate::guard::Mode;

const GAUGE_CELLS: usize = 8;

/// Its parts, on as many rows as they need.
pub fn rows(status: &Status, mode: Mode, now: Timestamp, width: usize) -> Vec<Line> {
    let parts = [
        Some(status.model.as_str().dim().into()),
        Some(mode_label(mode)),
        Some(fill(status, width)),
        status
            .hit_rate
            .map(|rate| format!("{:.0}% hits", rate * 100.0).dim().into()),
        status.cost.map(|cost| cost.to_string().dim().into()),
        status.cache_expiry.map(|expiry| warmth(expiry, now)),
    ];
    let mut rows: Vec<Line> = Vec::new();
    for part in parts.into_iter().flatten() {
        match rows.pop_if(|row| row.width() + 3 + part.width() <= width) {
            Some(row) => rows.push(row + " · ".dim() + part),
            None => rows.push(Line::from("  ") + part),
        }
    }
    rows
}

fn mode_label(mode: Mode) -> Line {
    match mode {
        Mode::Default => "default".dim(),
        Mode::AcceptEdits => "accept edits".dark_green(),
        Mode::Plan => "plan mode".dark_cyan(),
        Mode::DontAsk => "don't ask".dark_yellow(),
        Mode::BypassPermissions => "bypass permissions".dark_red(),
    }
    .into()
}

fn fill(&Status { tokens, window, .. }: &Status, width: usize) -> Line {
    let share = tokens.share_of(window).min(1.0);
    let figures = Line::from(format!("{tokens}/{window}").dim());
    if width < 90 {
        return figures;
    }
    let full = (share * GAUGE_CELLS as f64).ceil() as usize;
    let colour = if share > 0.7 {
        Color::DarkYellow
    } else {
        Color::DarkGreen
    };
    Line::from("■".repeat(full).with(colour)) + "□".repeat(GAUGE_CELLS - full).dim() + " " + figures
}

fn warmth(expiry: Timestamp, now: Timestamp) -> Line {
    match expiry.since(now).as_secs() {
        0 => "cache cold".dark_blue().into(),
        seconds @ 1..60 => format!("cache warm {seconds}s").dark_yellow().into(),
        seconds @ 60..7200 => format!("cache warm {}m", seconds.div_ceil(60)).dim().into(),
        seconds => format!("cache warm {}h", seconds / 3600).dim().into(),
    }
}

#[cfg(test)]
mod tests {
    use throughline_context::{Dollars, Tokens};

    use super::super::line::tests::plain;
    use super::*;

    #[test]
    fn it_wraps_between_its_parts_and_shows_the_cache_going_cold() {
        let status = Status {
            model: "sonnet".to_owned(),
            tokens: Tokens(50_000),
            window: Tokens(200_000),
            hit_rate: Some(0.9),
            cost: Some(Dollars(1.5)),
            cache_expiry: Some(Timestamp(300_000)),
        };
        let at = |now, width| plain(&rows(&status, Mode::Plan, Timestamp(now), width));
        assert_eq!(
            at(0, 100),
            ["  sonnet · plan mode · ■■□□□□□□ 50k/200k · 90% hits · $1.50 · cache warm 5m"]
        );
        assert_eq!(
            at(300_000, 32),
            [
                "  sonnet · plan mode · 50k/200k",
                "  90% hits · $1.50 · cache cold"
            ]
        );
    }
}
