//! `throughline doctor`: tries each thing that a conversation needs, and says what is wrong with it.

use std::cell::{Cell, RefCell};
use std::process::ExitCode;
use std::rc::Rc;
use std::time::Duration;

use anyhow::{Result, anyhow, ensure};
use throughline_context::{Context, Event, Kind, Message, Setup};

use super::say;
use crate::agent::{Agent, Notice, Shared, Source, Start};
use crate::base::dirs::Dirs;
use crate::base::now;
use crate::base::text::counted;
use crate::cli::Cli;
use crate::guard::sandbox;
use crate::tools::SMALL_WINDOW;
use crate::tools::mcp::ServerState;
use crate::transport::{Progress, Provider, Purpose, Vendor};

/// Long enough for a local server to load its model.
const PATIENCE: Duration = Duration::from_secs(60);

#[derive(Clone, Copy, PartialEq)]
enum Grade {
    Fine,
    Warning,
    Failure,
}

/// Prints each finding as it is made, since some take a while.
#[derive(Default)]
struct Report {
    failures: Cell<usize>,
}

impl Report {
    fn add(&self, grade: Grade, topic: &str, finding: &str) {
        self.failures
            .update(|count| count + usize::from(grade == Grade::Failure));
        let mark = match grade {
            Grade::Fine => "ok",
            Grade::Warning => "warn",
            Grade::Failure => "FAIL",
        };
        // The exit code still tells, if no one is reading.
        let _ = say(&format!(
            "{mark:<6}{topic:<10}{}",
            finding.replace('\n', &format!("\n{:16}", ""))
        ));
    }
}

pub async fn run(cli: &Cli) -> Result<ExitCode> {
    let (report, warnings) = (Report::default(), Rc::new(RefCell::new(Vec::new())));
    let heard = Rc::clone(&warnings);
    let listener = move |_: &Source, notice| {
        if let Notice::Warning(warning) = notice {
            heard.borrow_mut().push(warning);
        }
    };
    let mut options = cli.options();
    // No conversation takes place, so nothing that waits for one should run.
    options.disable_hooks = true;
    match super::load_unattended(Dirs::from_env()?, options, Rc::new(listener)).await {
        Ok(shared) => {
            examine(&shared, &report).await;
            let reported = |warning: &str| {
                shared
                    .host
                    .servers
                    .all()
                    .iter()
                    .any(|s| warning.ends_with(&s.describe()))
            };
            warnings.borrow_mut().retain(|warning| !reported(warning));
        }
        Err(error) => report.add(Grade::Failure, "settings", &format!("{error:#}")),
    }
    warnings
        .borrow()
        .iter()
        .for_each(|warning| report.add(Grade::Warning, "note", warning));
    let failures = report.failures.get();
    let _ = say(&match failures {
        0 => "\nReady.".to_owned(),
        _ => format!("\n{} failed.", counted(failures, "check")),
    });
    Ok(ExitCode::from(u8::from(failures > 0)))
}

async fn examine(shared: &Rc<Shared>, report: &Report) {
    let add = |grade, topic: &str, finding: &str| {
        report.add(grade, topic, &shared.host.secrets.scrub(finding))
    };
    let check = |topic, outcome: Result<String>| match outcome {
        Ok(finding) => add(Grade::Fine, topic, &finding),
        Err(error) => add(Grade::Failure, topic, &format!("{error:#}")),
    };
    let files = shared
        .host
        .settings
        .layers()
        .iter()
        .filter(|layer| layer.path.is_some());
    let files = files.map(|layer| layer.name() + if layer.trusted { "" } else { " (not trusted)" });
    let files = files.reduce(|list, file| format!("{list}\n{file}"));
    add(
        Grade::Fine,
        "settings",
        files.as_deref().unwrap_or("no files, so the defaults hold"),
    );

    for server in shared.host.servers.all() {
        let grade = match server.wait_until_started().await {
            ServerState::Failed(_) => Grade::Failure,
            ServerState::Untrusted => Grade::Warning,
            _ => Grade::Fine,
        };
        add(
            grade,
            "mcp",
            &format!("{}: {}", server.name, server.describe()),
        );
    }
    if shared.host.servers.all().is_empty() {
        add(Grade::Fine, "mcp", "no servers");
    }

    let provider = async {
        shared
            .host
            .provider(&shared.host.settings.model()?, None)
            .await
    }
    .await;
    let has_provider = provider.is_ok();
    match provider {
        Ok(provider) => {
            add(Grade::Fine, "key", &key(shared, provider.choice.vendor));
            check("model", probe(&provider).await);
            let (grade, finding) = window(shared, &provider);
            add(grade, "window", &finding);
        }
        Err(error) => check("model", Err(error)),
    }
    check("prompt", first_prompt(shared, has_provider).await);

    match (sandbox::availability(), shared.guard.is_sandboxed()) {
        (Ok(()), true) => add(Grade::Fine, "sandbox", "on"),
        (Ok(()), false) => add(Grade::Fine, "sandbox", "off; --sandbox turns it on"),
        (Err(error), true) => check("sandbox", Err(error)),
        (Err(error), false) => add(
            Grade::Warning,
            "sandbox",
            &format!("off, and not available here: {error:#}"),
        ),
    }
    check("shell", shell(shared));
    shared.host.shut_down().await;
}

fn key(shared: &Shared, vendor: Vendor) -> String {
    let variables: &[&str] = match vendor {
        Vendor::Anthropic => &["ANTHROPIC_API_KEY", "ANTHROPIC_AUTH_TOKEN"],
        Vendor::OpenAi | Vendor::Chat => &["OPENAI_API_KEY"],
        Vendor::Ollama => &[],
    };
    let set = variables
        .iter()
        .find(|name| shared.host.settings.var(name).is_some());
    set.map_or(
        "none, which a server of your own may allow".to_owned(),
        |name| format!("{name} is set"),
    )
}

/// Only a real request shows that the address, the key and the model's name are all right.
async fn probe(provider: &Provider) -> Result<String> {
    let (name, mut context) = (&provider.choice.name, Context::new());
    context.record(now(), Event::Setup(Setup::default()));
    context.record(now(), Event::Model(provider.choice.model.clone()));
    context.record(now(), Event::User(Message::new("Reply with the word OK.")));
    let trouble = RefCell::new("no answer".to_owned());
    let observer = |progress| {
        if let Progress::Retrying(reason) = progress {
            trouble.replace(reason);
        }
    };
    match tokio::time::timeout(
        PATIENCE,
        provider.send(&context.request(now()), Purpose::Doctor, &observer),
    )
    .await
    {
        Ok(Ok(_)) => Ok(format!("{name} answered a one-line request")),
        Ok(Err(failure)) => Err(anyhow!("{name}: {failure}")),
        Err(_) => Err(anyhow!(
            "{name}: gave up after {} seconds: {}",
            PATIENCE.as_secs(),
            trouble.borrow()
        )),
    }
}

fn window(shared: &Shared, provider: &Provider) -> (Grade, String) {
    let (choice, window) = (&provider.choice, provider.choice.model.window);
    let fallback = shared
        .host
        .models
        .resolve(&choice.name)
        .ok()
        .filter(|listed| !listed.window_known);
    if shared.host.options.context_window.is_none()
        && fallback.is_some_and(|listed| listed.model.window == window)
    {
        (
            Grade::Warning,
            format!("{window} tokens is assumed; pass --context-window if that is wrong"),
        )
    } else if window <= SMALL_WINDOW {
        (
            Grade::Warning,
            format!("{window} tokens, which leaves room for the essential tools only"),
        )
    } else {
        (Grade::Fine, format!("{window} tokens"))
    }
}

/// What a new conversation would begin with. Opening one is the better test, but needs a provider.
async fn first_prompt(shared: &Rc<Shared>, has_provider: bool) -> Result<String> {
    let map = if has_provider {
        let mut agent = Agent::open(Rc::clone(shared), Start::New).await?;
        let map = agent.window_map();
        agent.close("other").await.map(|()| map)?
    } else {
        shared.preview(Start::New)?
    };
    let loaded = map
        .items
        .iter()
        .filter(|row| !matches!(row.kind, Kind::Tool | Kind::System | Kind::Facts));
    let rows: String = loaded
        .map(|row| format!("\n{:>6}  {}", row.tokens, row.source))
        .collect();
    Ok(format!("about {} tokens{rows}", map.tokens))
}

fn shell(shared: &Shared) -> Result<String> {
    let output = shared
        .guard
        .shell("echo $BASH_VERSION")?
        .output()
        .map_err(|e| anyhow!("cannot run bash: {e}"))?;
    ensure!(
        output.status.success(),
        "bash failed: {}",
        String::from_utf8_lossy(&output.stderr).trim()
    );
    Ok(format!(
        "bash {}",
        String::from_utf8_lossy(&output.stdout).trim()
    ))
}
