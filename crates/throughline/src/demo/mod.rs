//! `throughline demo`: a scripted model fixes a test through the real loop, tools and engine.

mod model;
mod narrator;
mod story;

use std::cell::RefCell;
use std::path::Path;
use std::rc::Rc;

use anyhow::{Context, Result, bail, ensure};
use serde_json::{Map, Value, json};
use throughline_context::{Message, Model, Tokens, Totals, Usage};
use tokio::sync::mpsc::unbounded_channel;

use self::model::{ScriptedModel, WINDOW};
use self::narrator::Narrator;
use crate::base::dirs::Dirs;
use crate::session::protocol::{
    Command, Notice, Opening, Options, Place, Report, Start, TurnEnd, Update, UserInput,
};
use crate::store::sessions;
use crate::{inspect, session};

/// Well above what the story takes. It ends the demo if an act waits for a cut that never comes.
const MOST_TURNS: u64 = 120;

/// What the session says of itself.
struct SessionFigures {
    model: Model,
    totals: Totals,
}

pub async fn run() -> Result<()> {
    let scratch = tempfile::Builder::new()
        .prefix("throughline-demo-")
        .tempdir()
        .context("cannot create a temporary directory")?;
    let dirs = dirs_within(&scratch.path().canonicalize()?);
    story::create_project(&dirs.cwd).context("cannot create the demo's project")?;

    let model = Rc::new(RefCell::new(ScriptedModel::default()));
    let narrator = Rc::new(RefCell::new(Narrator::new()));
    narrator.borrow().introduce();
    let session_figures = play(dirs.clone(), Rc::clone(&model), Rc::clone(&narrator)).await?;

    let verdict = run_tests(&dirs.cwd)?;
    let report = scratch.path().join("report.html");
    inspect::write_report(&sessions::latest(&dirs)?.transcript(), &report)?;
    let _ = scratch.keep();

    let narrator = narrator.borrow();
    let cuts = session_figures.totals.cuts;
    let layers = format!("{} of 6 acted, with {cuts} cuts", narrator.layers_seen());
    let mut figures = vec![("Tests", verdict), ("Layers", layers)];
    figures.extend(prompt_figures(&model.borrow()));
    figures.extend(cost_figures(&session_figures));
    figures.push(("Report", report.display().to_string()));
    narrator.conclude(&figures);
    Ok(())
}

/// Gives the task to a session whose model is the script, and then asks what it cost.
async fn play(
    dirs: Dirs,
    model: Rc<RefCell<ScriptedModel>>,
    narrator: Rc<RefCell<Narrator>>,
) -> Result<SessionFigures> {
    let opening = Opening {
        place: Place::Directory(Box::new(dirs), Box::new(options(Rc::clone(&model)))),
        start: Start::New,
        can_ask: false,
    };
    // Notices are handled at once, since the script has to know of a cut before its next reply.
    let (sender, mut updates) = unbounded_channel();
    let session = session::start(opening, move |update| match update {
        Update::Notice(_, notice) => {
            if matches!(notice, Notice::Cut(_)) {
                model.borrow_mut().notice_cut();
            }
            narrator.borrow_mut().show(&notice);
        }
        other => {
            let _ = sender.send(other);
        }
    });
    let submit = |text| session.send(Command::Submit(UserInput::Prompt(Message::new(text))));

    submit(story::TASK);
    let mut model = None;
    let mut totals = None;
    while let Some(update) = updates.recv().await {
        match update {
            Update::Opened(opened) => model = Some(opened.model),
            Update::Finished { end, .. } => match end {
                TurnEnd::Answered(_) => submit("/cost"),
                TurnEnd::Reported(Report::Cost(report)) => {
                    totals = Some(report.totals);
                    session.send(Command::Close);
                }
                TurnEnd::Stopped(reason) => bail!("the demo did not finish: {reason}"),
                TurnEnd::Failed(error) => bail!("{error}"),
                TurnEnd::Reported(_) | TurnEnd::Cancelled => break,
            },
            Update::Closed {
                error: Some(error), ..
            } => bail!("{error}"),
            Update::Closed { .. } => break,
            _ => {}
        }
    }
    let (model, totals) = model.zip(totals).context("the demo did not finish")?;
    Ok(SessionFigures { model, totals })
}

/// The model's word that the tests pass is scripted, so they are run again. Returns their verdict.
fn run_tests(project: &Path) -> Result<String> {
    let output = std::process::Command::new("bash")
        .arg("test.sh")
        .current_dir(project)
        .env_clear()
        .env("PATH", std::env::var_os("PATH").unwrap_or_default())
        .output()
        .context("the demo needs bash")?;
    let printed = String::from_utf8_lossy(&output.stdout);
    let verdict = printed.lines().last().unwrap_or_default();
    ensure!(
        output.status.success(),
        "the demo's tests still fail: {verdict}"
    );
    Ok(verdict.to_owned())
}

/// Every directory that the agent reads or writes, so that none is the user's.
fn dirs_within(scratch: &Path) -> Dirs {
    let project = scratch.join("shop");
    let home = scratch.join("home");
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

fn options(model: Rc<RefCell<ScriptedModel>>) -> Options {
    // A blank variable counts as unset, so nothing in the user's environment steers the agent or
    // exports its figures.
    let mut blanked = Map::new();
    for (name, _) in std::env::vars_os() {
        if let Ok(name) = name.into_string()
            && name != "PATH"
        {
            blanked.insert(name, Value::from(""));
        }
    }
    let settings = json!({
        "model": "anthropic/scripted",
        "models": {
            "scripted": {
                "window": WINDOW,
                "maxOutput": 8000,
                "input": 3,
                "output": 15,
                "read": 0.3,
            },
        },
        "permissions": {"allow": ["Bash", "Edit", "Write"]},
        "claudeMdExcludes": ["**"],
        "autoMemoryEnabled": false,
        "env": blanked,
    });
    Options {
        extra_settings: Some(settings.to_string()),
        script: Some(Rc::new(move |request, purpose| {
            model.borrow_mut().answer(request, purpose)
        })),
        max_turns: Some(MOST_TURNS),
        ..Options::default()
    }
}

/// What the simulated provider saw.
fn prompt_figures(model: &ScriptedModel) -> [(&'static str, String); 2] {
    let seen = &model.prompts;
    let window = format!(
        "the largest of {} prompts took {} of {WINDOW} tokens",
        seen.count, seen.largest
    );
    let task = format!(
        "word for word in {} of {} prompts",
        seen.with_task, seen.count
    );
    [("Window", window), ("Your task", task)]
}

fn cost_figures(session: &SessionFigures) -> [(&'static str, String); 2] {
    let totals = &session.totals;
    let prompts = totals.usage.prompt();
    let percent = totals.hit_rate().unwrap_or_default() * 100.0;
    let cache = format!("{percent:.0}% of {prompts} prompt tokens were read from it");

    let uncached_usage = Usage::new(prompts, None, Tokens(0), totals.usage.output);
    let uncached = session.model.cost(&uncached_usage);
    let cost = format!(
        "{} at Sonnet-like prices, against {uncached} with no cache",
        totals.cost
    );
    [("Cache", cache), ("Cost", cost)]
}
