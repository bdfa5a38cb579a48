//! `throughline doctor`: tries each thing that a conversation needs, and says what is wrong.

use std::cell::RefCell;
use std::process::ExitCode;
use std::rc::Rc;
use std::time::Duration;

use anyhow::{Context as _, Result, bail, ensure};
use throughline_context::{Context, Event, Kind, Message, Purpose, Setup};

use crate::base::dirs::Dirs;
use crate::base::now;
use crate::base::print::print_line;
use crate::base::secrets::Secrets;
use crate::base::text::counted;
use crate::frontends::SessionLink;
use crate::guard::{Guard, sandbox};
use crate::host::{Host, Options, inert};
use crate::session;
use crate::session::protocol::{
    Command, Notice, Opening, Place, Report, Start, TurnEnd, Update, UserInput, WindowMap,
};
use crate::tools::SMALL_WINDOW;
use crate::tools::mcp::ServerState;
use crate::transport::{Progress, Provider};

/// Long enough for a local server to load its model.
const PROBE_TIMEOUT: Duration = Duration::from_secs(60);

/// Prints each finding as it is made, since some take a while.
#[derive(Default)]
struct Checkup {
    failures: usize,
    /// What of the configuration has no effect.
    inert: Vec<String>,
    secrets: Secrets,
}

impl Checkup {
    fn pass(&self, topic: &str, finding: &str) {
        self.print("ok", topic, finding);
    }

    fn warn(&self, topic: &str, finding: &str) {
        self.print("warn", topic, finding);
    }

    fn fail(&mut self, topic: &str, finding: &str) {
        self.failures += 1;
        self.print("FAIL", topic, finding);
    }

    fn pass_or_fail(&mut self, topic: &str, outcome: Result<String>) {
        match outcome {
            Ok(finding) => self.pass(topic, &finding),
            Err(error) => self.fail(topic, &format!("{error:#}")),
        }
    }

    fn print(&self, mark: &str, topic: &str, finding: &str) {
        let heading = format!("{mark:<6}{topic:<10}");
        let next_line = format!("\n{}", " ".repeat(heading.len()));
        let finding = self.secrets.scrub(finding).replace('\n', &next_line);
        // The exit code still tells, if no one is reading.
        let _ = print_line(&format!("{heading}{finding}"));
    }
}

pub async fn run(options: Options) -> Result<ExitCode> {
    let mut checkup = Checkup::default();
    match load(options).await {
        Ok((host, inert)) => {
            checkup.inert = inert;
            checkup.secrets = host.secrets.clone();
            check_all(&host, &mut checkup).await;
            host.shut_down().await;
        }
        Err(error) => checkup.fail("settings", &format!("{error:#}")),
    }
    if checkup.failures > 0 {
        let _ = print_line(&format!("\n{} failed.", counted(checkup.failures, "check")));
        return Ok(ExitCode::FAILURE);
    }
    let verdict = if checkup.inert.is_empty() {
        "Ready."
    } else {
        "It will run, but not all of the configuration has an effect: see `ignored` above."
    };
    let _ = print_line(&format!("\n{verdict}"));
    Ok(ExitCode::SUCCESS)
}

/// A host with its hooks off, since no conversation takes place, and what a launch with them on
/// would leave out.
async fn load(mut options: Options) -> Result<(Rc<Host>, Vec<String>)> {
    let dirs = Dirs::from_env()?;
    let trusted = super::is_trusted(&dirs, &options);
    let settings = options.load_settings(&dirs, trusted)?;
    let inert = inert::find(&dirs, &settings, &options, trusted)?;
    options.disable_hooks = true;
    Ok((Host::load(dirs, options, trusted).await?, inert))
}

async fn check_all(host: &Rc<Host>, checkup: &mut Checkup) {
    checkup.pass("settings", &settings_files(host));
    check_servers(host, checkup).await;

    // Opening a conversation is the better test of the prompt, but it needs a provider.
    let mut warnings = Vec::new();
    let window_map = match host.provider(&host.project.config().model, None).await {
        Ok(provider) => {
            checkup.pass("key", &key_in_use(&provider));
            checkup.pass_or_fail("model", probe(&provider).await);
            check_window(host, &provider, checkup);
            open_conversation(host, &mut warnings).await
        }
        Err(error) => {
            checkup.fail("model", &format!("{error:#}"));
            preview_conversation(host, &mut warnings)
        }
    };
    checkup.pass_or_fail("prompt", window_map.map(|map| describe_prompt(&map)));

    let guard = Guard::new(Rc::clone(&host.guard));
    check_sandbox(&guard, checkup);
    checkup.pass_or_fail("shell", bash_version(&guard));

    for sentence in &checkup.inert {
        checkup.warn("ignored", sentence);
    }
    for warning in &warnings {
        let servers = host.servers.all();
        let is_reported = servers
            .iter()
            .any(|server| warning.ends_with(&server.describe()));
        if !is_reported && !checkup.inert.contains(warning) {
            checkup.warn("note", warning);
        }
    }
}

fn settings_files(host: &Host) -> String {
    let mut files = Vec::new();
    for layer in host.settings.layers() {
        if layer.path.is_some() {
            let remark = if layer.trusted { "" } else { " (not trusted)" };
            files.push(layer.name() + remark);
        }
    }
    if files.is_empty() {
        return "no files, so the defaults hold".to_owned();
    }
    files.join("\n")
}

async fn check_servers(host: &Host, checkup: &mut Checkup) {
    if host.servers.all().is_empty() {
        checkup.pass("mcp", "no servers");
    }
    for server in host.servers.all() {
        let state = server.wait_until_started().await;
        let finding = format!("{}: {}", server.name, server.describe());
        match state {
            ServerState::Failed(_) | ServerState::NeedsLogin(_) => checkup.fail("mcp", &finding),
            ServerState::Untrusted => checkup.warn("mcp", &finding),
            _ => checkup.pass("mcp", &finding),
        }
    }
}

fn key_in_use(provider: &Provider) -> String {
    let source = provider.key_source();
    source.unwrap_or_else(|| "none, which a server of your own may allow".to_owned())
}

/// Only a real request shows that the address, the key and the model's name are all right.
async fn probe(provider: &Provider) -> Result<String> {
    let mut context = Context::new();
    let _ = context.record(now(), Event::Setup(Setup::default()));
    let _ = context.record(now(), Event::Model(provider.choice.model.clone()));
    let _ = context.record(now(), Event::User(Message::new("Reply with the word OK.")));
    let request = context.request(now());

    let last_trouble = RefCell::new("no answer".to_owned());
    let observer = |progress| {
        if let Progress::Retrying(reason) = progress {
            last_trouble.replace(reason);
        }
    };
    let name = &provider.choice.name;
    let sending = provider.send(&request, Purpose::Question("doctor".to_owned()), &observer);
    let Ok(outcome) = tokio::time::timeout(PROBE_TIMEOUT, sending).await else {
        let seconds = PROBE_TIMEOUT.as_secs();
        bail!(
            "{name}: gave up after {seconds} seconds: {}",
            last_trouble.borrow()
        );
    };
    match outcome {
        Ok(_) => Ok(format!("{name} answered a one-line request")),
        Err(failure) => bail!("{name}: {failure}"),
    }
}

fn check_window(host: &Host, provider: &Provider, checkup: &Checkup) {
    let window = provider.choice.model.window;
    let listed = host.models.resolve(&provider.choice.name);
    let is_the_fallback =
        listed.is_ok_and(|listed| !listed.window_known && listed.model.window == window);
    if is_the_fallback && host.options.context_window.is_none() {
        let finding = format!("{window} tokens is assumed; pass --context-window if that is wrong");
        checkup.warn("window", &finding);
    } else if window <= SMALL_WINDOW {
        let finding = format!("{window} tokens, which leaves room for the essential tools only");
        checkup.warn("window", &finding);
    } else {
        checkup.pass("window", &format!("{window} tokens"));
    }
}

/// Opens a conversation, asks what is in its window and closes it. Nothing is sent or kept.
async fn open_conversation(host: &Rc<Host>, warnings: &mut Vec<String>) -> Result<WindowMap> {
    let mut session = SessionLink::open(Opening {
        place: Place::Host(Rc::clone(host)),
        start: Start::New,
        can_ask: false,
    });
    session.send(Command::Submit(UserInput::Prompt(Message::new("/context"))));
    let mut window_map = None;
    while let Some(update) = session.next_update().await {
        match update {
            Update::Notice(_, Notice::Warning(warning)) => warnings.push(warning),
            Update::Finished { end, .. } => {
                if let TurnEnd::Reported(Report::Window(map)) = end {
                    window_map = Some(map);
                }
                session.send(Command::Close);
            }
            Update::Closed {
                error: Some(error), ..
            } => bail!("{error}"),
            _ => {}
        }
    }
    window_map.context("the conversation did not say what is in its window")
}

fn preview_conversation(host: &Rc<Host>, warnings: &mut Vec<String>) -> Result<WindowMap> {
    let (sender, updates) = std::sync::mpsc::channel();
    let window_map = session::preview(Rc::clone(host), Start::New, move |update| {
        let _ = sender.send(update);
    });
    for update in updates.try_iter() {
        if let Update::Notice(_, Notice::Warning(warning)) = update {
            warnings.push(warning);
        }
    }
    window_map
}

/// The size of the first prompt, and the parts of it that come from the user's files.
fn describe_prompt(map: &WindowMap) -> String {
    let mut text = format!("about {} tokens", map.tokens);
    for row in &map.items {
        if !matches!(row.kind, Kind::Tool | Kind::System | Kind::Facts) {
            text += &format!("\n{:>6}  {}", row.tokens, row.source);
        }
    }
    text
}

fn check_sandbox(guard: &Guard, checkup: &mut Checkup) {
    let is_on = guard.is_sandboxed();
    match sandbox::availability() {
        Ok(()) if is_on => checkup.pass("sandbox", "on"),
        Ok(()) => checkup.pass("sandbox", "off; --sandbox turns it on"),
        Err(error) if is_on => checkup.fail("sandbox", &format!("{error:#}")),
        Err(error) => checkup.warn(
            "sandbox",
            &format!("off, and not available here: {error:#}"),
        ),
    }
}

fn bash_version(guard: &Guard) -> Result<String> {
    let output = guard
        .shell("echo $BASH_VERSION")?
        .output()
        .context("cannot run bash")?;
    let complaint = String::from_utf8_lossy(&output.stderr);
    ensure!(output.status.success(), "bash failed: {}", complaint.trim());
    let version = String::from_utf8_lossy(&output.stdout);
    Ok(format!("bash {}", version.trim()))
}
