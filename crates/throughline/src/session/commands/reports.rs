//! `/context`, `/cost` and `/status`.

use anyhow::{Result, bail};
use throughline_context::{Context, Policy};

use crate::agent::Status;
use crate::base::now;
use crate::guard::trust;
use crate::session::lookout::Lookout;
use crate::session::protocol::{CostReport, Field, Report, WindowMap, cut_in_words};
use crate::session::report::coming_cut_in_words;
use crate::store::facts::Facts;
use crate::store::labels;

pub fn context(context: &Context, policy: &Policy, arguments: &str) -> Result<Report> {
    let map = || WindowMap::new(context, policy);
    Ok(match arguments {
        "" => Report::Window(map()),
        "all" => Report::Text(map().to_string()),
        "--json" => Report::Text(serde_json::to_string(&map())?),
        "plan" => Report::Text(last_and_next_cut(context, policy)),
        _ => bail!("usage: /context [all | plan | --json]"),
    })
}

fn last_and_next_cut(context: &Context, policy: &Policy) -> String {
    let last = match context.last_decision() {
        Some(cut) => format!(
            "{}\n  why:  {}\n  went: {}\n  kept: {}",
            cut_in_words(cut),
            cut.why,
            cut.dropped,
            cut.kept
        ),
        None => "no cut yet".to_owned(),
    };
    let next = match context.plan(now(), policy) {
        Ok(Some(plan)) => {
            let cut = plan.decision();
            let what = coming_cut_in_words(cut);
            format!("{what}\n  why:  {}\n  keeps: {}", cut.why, cut.kept)
        }
        _ => context.outlook(now(), policy),
    };
    format!("Last: {last}\nNext: {next}")
}

pub fn cost(context: &Context, policy: &Policy) -> Report {
    let status = Status::of(context, policy);
    Report::Cost(Box::new(CostReport {
        model: status.model,
        totals: context.totals().clone(),
        cost: status.cost,
        subagents: Facts::of(context).delegated_cost(),
    }))
}

pub fn status(lookout: &Lookout, context: &Context) -> Result<Report> {
    let shared = &lookout.shared;
    let host = &shared.host;
    let status = Status::of(context, &lookout.policy);
    let mut rows = vec![
        ("Version", env!("CARGO_PKG_VERSION").to_owned()),
        ("Conversation", labels::title(&lookout.dir)),
        ("Directory", host.dirs.cwd.display().to_string()),
    ];
    for added in host.guard.directories().iter().skip(1) {
        rows.push(("Also", added.display().to_string()));
    }
    let awaiting_trust = if host.trusted {
        Vec::new()
    } else {
        trust::withheld(&host.dirs, &host.settings)?.powers
    };
    let yes_or_no = |is_so: bool| if is_so { "yes" } else { "no" }.to_owned();
    rows.extend([
        ("Not trusted", awaiting_trust.join("; ")),
        ("Model", lookout.provider.choice.name.clone()),
        ("Effort", status.effort.unwrap_or_default()),
        (
            "Window",
            format!(
                "{} of {} tokens; next cut near {}",
                status.tokens, status.window, status.next_cut
            ),
        ),
        ("Mode", shared.guard.mode().label().to_owned()),
        ("Sandbox", yes_or_no(shared.guard.is_sandboxed())),
    ]);
    for file in host
        .settings
        .layers()
        .iter()
        .filter_map(|layer| layer.path.as_ref())
    {
        rows.push(("Settings", host.dirs.name(file)));
    }
    for (name, state) in host.servers.statuses() {
        rows.push(("MCP server", format!("{name}: {state}")));
    }

    rows.retain(|(_, value)| !value.is_empty());
    let fields = rows.into_iter().map(|(name, value)| Field { name, value });
    Ok(Report::Fields(fields.collect()))
}
