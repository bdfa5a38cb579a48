//! The status line.

use crossterm::style::{Color, Stylize};
use throughline_context::Timestamp;

use super::ansi;
use super::line::StyledLine;
use crate::base::text::counted;
use crate::session::protocol::{Mode, Status};

const GAUGE_CELLS: usize = 8;
/// On a narrower terminal the gauge would push the line onto a second row.
const GAUGE_LEAST_WIDTH: usize = 100;
/// The gauge turns yellow when it is fuller than this, since a cut is then near.
const NEARLY_FULL: f64 = 0.85;
/// Of what the user's own command prints.
const MOST_CUSTOM_ROWS: usize = 4;

#[derive(Default)]
pub struct StatusBar {
    /// `None` until a conversation is open.
    pub status: Option<Status>,
    pub mode: Mode,
    pub running_tasks: usize,
    /// What the command in the `statusLine` setting printed.
    pub custom: String,
}

impl StatusBar {
    pub fn rows(&self, now: Timestamp, width: usize) -> Vec<StyledLine> {
        let mut rows = Vec::new();
        for line in self.custom.trim_end().lines().take(MOST_CUSTOM_ROWS) {
            rows.push(StyledLine::from("  ") + ansi::styled(line));
        }
        if let Some(status) = &self.status {
            rows.extend(packed(self.parts(status, now, width), width));
        }
        rows
    }

    fn parts(&self, status: &Status, now: Timestamp, width: usize) -> Vec<StyledLine> {
        let mut parts = vec![status.model.as_str().dim().into(), mode_label(self.mode)];
        if self.running_tasks > 0 {
            parts.push(counted(self.running_tasks, "task").dark_cyan().into());
        }
        parts.push(gauge(status, width));
        if let Some(rate) = status.hit_rate {
            parts.push(format!("{:.0}% hits", rate * 100.0).dim().into());
        }
        if let Some(cost) = status.cost {
            parts.push(cost.to_string().dim().into());
        }
        if let Some(expiry) = status.cache_expiry {
            parts.push(cache_countdown(expiry, now));
        }
        parts
    }
}

/// `parts` on as many rows as they need.
fn packed(parts: Vec<StyledLine>, width: usize) -> Vec<StyledLine> {
    let separator = StyledLine::from(" · ".dim());
    let mut rows: Vec<StyledLine> = Vec::new();
    for part in parts {
        match rows.last_mut() {
            Some(row) if row.width() + separator.width() + part.width() <= width => {
                *row = row.clone() + separator.clone() + part;
            }
            _ => rows.push(StyledLine::from("  ") + part),
        }
    }
    rows
}

fn mode_label(mode: Mode) -> StyledLine {
    let label = mode.label();
    match mode {
        Mode::Default => label.dim(),
        Mode::AcceptEdits => label.dark_green(),
        Mode::Plan => label.dark_cyan(),
        Mode::DontAsk => label.dark_yellow(),
        Mode::BypassPermissions => label.dark_red(),
    }
    .into()
}

/// How near the next cut is. The window itself is seldom the limit.
fn gauge(status: &Status, width: usize) -> StyledLine {
    let figures =
        StyledLine::from(format!("{}, cut near {}", status.tokens, status.next_cut).dim());
    if width < GAUGE_LEAST_WIDTH {
        return figures;
    }
    let share = status.tokens.share_of(status.next_cut).min(1.0);
    let full = (share * GAUGE_CELLS as f64).ceil() as usize;
    let colour = if share > NEARLY_FULL {
        Color::DarkYellow
    } else {
        Color::DarkGreen
    };
    StyledLine::from("■".repeat(full).with(colour))
        + "□".repeat(GAUGE_CELLS - full).dim()
        + " "
        + figures
}

fn cache_countdown(expiry: Timestamp, now: Timestamp) -> StyledLine {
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
            model_name: "sonnet".to_owned(),
            effort: None,
            tokens: Tokens(50_000),
            window: Tokens(200_000),
            next_cut: Tokens(64_000),
            hit_rate: Some(0.9),
            cost: Some(Dollars(1.5)),
            cache_expiry: Some(Timestamp(300_000)),
        };
        let bar = StatusBar {
            status: Some(status),
            mode: Mode::Plan,
            ..StatusBar::default()
        };
        let at = |now, width| plain(&bar.rows(Timestamp(now), width));
        assert_eq!(
            at(0, 100),
            [
                "  sonnet · plan mode · ■■■■■■■□ 50k, cut near 64k · 90% hits · $1.50 · cache warm 5m"
            ]
        );
        assert_eq!(
            at(300_000, 42),
            [
                "  sonnet · plan mode · 50k, cut near 64k",
                "  90% hits · $1.50 · cache cold"
            ]
        );
    }
}
