//! `throughline demo`: a scripted model fixes a failing test through the real loop, tools and engine.

mod model;
mod screen;
mod story;

use std::cell::RefCell;
use std::path::Path;
use std::rc::Rc;

use anyhow::{Context, Result, ensure};
use crossterm::style::Stylize;
use model::{ScriptedModel, WINDOW};
use screen::Screen;
use serde_json::{Map, Value, json};
use throughline_context::{Message, Tokens, Usage};

use crate::agent::{Agent, End, Notice, Source, Start};
use crate::base::dirs::Dirs;
use crate::host::Options;
use crate::store::sessions;
use crate::transport::Script;

const MOST_TURNS: u64 = 120;

#[derive(clap::Args)]
pub struct Args {}

pub async fn run(_: Args) -> Result<()> {
    let scratch = tempfile::Builder::new()
        .prefix("throughline-demo-")
        .tempdir();
    let scratch = scratch.context("cannot create a temporary directory")?;
    let dirs = dirs_within(&scratch.path().canonicalize()?);
    story::create_project(&dirs.cwd).context("cannot create the demo's project")?;

    let (model, screen) = (
        Rc::new(RefCell::new(ScriptedModel::default())),
        Rc::new(RefCell::new(Screen::new())),
    );
    let (speaker, hearer, display) = (Rc::clone(&model), Rc::clone(&model), Rc::clone(&screen));
    let script: Script =
        Rc::new(move |request, purpose| speaker.borrow_mut().answer(request, purpose));
    let listener = move |_: &Source, notice: Notice| {
        if matches!(notice, Notice::Cut(_)) {
            hearer.borrow_mut().notice_cut();
        }
        display.borrow_mut().show(&notice);
    };
    introduce(&screen.borrow());
    let shared =
        crate::frontends::load_unattended(dirs.clone(), options(script), Rc::new(listener)).await?;
    let mut agent = Agent::open(Rc::clone(&shared), Start::New).await?;
    let finish = agent.submit(Message::new(story::TASK)).await?;
    ensure!(
        finish.end == End::Done,
        "the demo did not finish: {}",
        finish.end
    );
    agent.close("other").await?;

    // The model's word that the tests pass is scripted, so they are run again.
    let tests = shared
        .guard
        .shell("bash test.sh")?
        .output()
        .context("the demo needs bash")?;
    let verdict = String::from_utf8_lossy(&tests.stdout)
        .lines()
        .last()
        .unwrap_or_default()
        .to_owned();
    ensure!(
        tests.status.success(),
        "the demo's tests still fail: {verdict}"
    );
    let report = scratch.path().join("report.html");
    crate::inspect::write_report(&sessions::latest(&dirs)?.transcript(), &report)?;
    let _ = scratch.keep();
    conclude(&screen.borrow(), &agent, &model.borrow(), &verdict, &report);
    Ok(())
}

/// Every directory that the agent reads or writes, so that none is the user's.
fn dirs_within(scratch: &Path) -> Dirs {
    let (project, home) = (scratch.join("shop"), scratch.join("home"));
    Dirs {
        cwd: project.clone(),
        root: project.clone(),
        project,
        data: home.join("data"),
        config: home.join("config"),
        claude: home.join(".claude"),
        managed: home.join("managed"),
        home,
    }
}

fn options(script: Script) -> Options {
    // A blank variable counts as unset, so nothing in the user's environment steers the agent or exports its figures.
    let names = std::env::vars_os().filter_map(|(name, _)| name.into_string().ok());
    let blanked: Map<_, _> = names
        .filter(|name| name != "PATH")
        .map(|name| (name, Value::from("")))
        .collect();
    let flags = json!({
        "model": "anthropic/scripted",
        "models": {"scripted": {"window": WINDOW, "maxOutput": 8000, "input": 3, "output": 15, "read": 0.3}},
        "permissions": {"allow": ["Bash", "Edit", "Write"]},
        "claudeMdExcludes": ["**"],
        "autoMemoryEnabled": false,
        "env": blanked,
    });
    Options {
        extra_settings: Some(flags.to_string()),
        script: Some(script),
        max_turns: Some(MOST_TURNS),
        ..Options::default()
    }
}

fn introduce(screen: &Screen) {
    screen.line(["Throughline demo".bold()]);
    screen.line([
        "The model is a script, wasteful on purpose, and its provider is simulated.".stylize(),
    ]);
    screen.line([format!(
        "The loop, tools and context engine are real. The window is {WINDOW} tokens."
    )
    .as_str()
    .stylize()]);
    screen.line([
        "Each bar is one request: ".stylize(),
        "█".green(),
        " read from the cache  ".stylize(),
        "▒".yellow(),
        " new  ".stylize(),
        "·".dim(),
        " free".stylize(),
    ]);
    screen.line([]);
    screen.line(["you    ".bold(), story::TASK.stylize()]);
}

fn conclude(screen: &Screen, agent: &Agent, model: &ScriptedModel, verdict: &str, report: &Path) {
    let (context, totals) = (agent.context(), agent.context().totals());
    let requests = model.answered.len();
    let largest = model
        .answered
        .iter()
        .map(|(size, _)| *size)
        .max()
        .unwrap_or_default();
    let with_task = model
        .answered
        .iter()
        .filter(|(_, has_task)| *has_task)
        .count();
    let uncached = context.model().cost(&Usage::new(
        totals.usage.prompt(),
        None,
        Tokens(0),
        totals.usage.output,
    ));
    let hit_rate = totals.hit_rate().unwrap_or_default() * 100.0;
    let figures = [
        ("Tests", verdict.to_owned()),
        (
            "Layers",
            format!(
                "{} of 6 acted, with {} cuts",
                screen.layers.len(),
                totals.cuts
            ),
        ),
        (
            "Window",
            format!("the largest of {requests} prompts took {largest} of {WINDOW} tokens"),
        ),
        (
            "Your task",
            format!("word for word in {with_task} of {requests} prompts"),
        ),
        (
            "Cache",
            format!(
                "{hit_rate:.0}% of {} prompt tokens were read from it",
                totals.usage.prompt()
            ),
        ),
        (
            "Cost",
            format!(
                "{} at Sonnet-like prices, against {uncached} with no cache",
                totals.cost
            ),
        ),
        ("Report", report.display().to_string()),
    ];
    screen.line([]);
    screen.line([
        "Measured in this run".bold(),
        ", as the simulated provider counts".stylize(),
    ]);
    for (name, figure) in figures {
        screen.line([
            format!("  {name:<11}").as_str().bold(),
            figure.as_str().stylize(),
        ]);
    }
    screen.line([]);
    screen.line([
        "For real work, set ANTHROPIC_API_KEY or OPENAI_API_KEY and run `throughline`.".stylize(),
    ]);
}
