//! `throughline doctor --live`: a short real conversation with a tool call, a memo and a cut, in
//! which each request's billed cache read is compared with the predicted one.
//!
//! It has a made-up ledger and one tool of its own, so it reads no file and keeps no transcript.

use std::process::ExitCode;

use anyhow::{Context as _, Result, ensure};
use serde_json::json;
use throughline_context::{
    Context, Driver, Event, Goal, Message, Model, Outcome, Policy, Purpose, Reply, Setup, Step,
    Stop, Tokens, Tool, Usage,
};

use crate::base::now;
use crate::base::print::print_line;
use crate::host::{Host, Options};
use crate::transport::{Progress, Provider};

const TOOL: &str = "ReadLedger";
/// The requests of a run in which the model does as it is asked.
const REQUESTS: u64 = 6;
/// The lines on one page of the ledger, and about what a line weighs.
const PAGE_LINES: u64 = 50;
const LINE_TOKENS: u64 = 14;
/// What a model is expected to write in all: five short replies, some thinking and a memo.
const EXPECTED_OUTPUT: Tokens = Tokens(1500);
/// A model that keeps calling the tool is stopped after this many replies to one message.
const MOST_REPLIES: usize = 3;
/// A prediction is an estimate, and some caches store whole chunks only. A read may fall short by
/// this share and these tokens.
const TOLERATED_SHARE: f64 = 0.2;
const TOLERATED_TOKENS: Tokens = Tokens(128);

pub async fn run(mut options: Options) -> Result<ExitCode> {
    options.disable_hooks = true;
    let host = super::load_host(options).await?;
    let outcome = check(&host).await;
    host.shut_down().await;
    outcome.map_err(|error| host.scrubbed(&error))?;
    Ok(ExitCode::SUCCESS)
}

async fn check(host: &Host) -> Result<()> {
    let provider = host.provider_for(None).await?;
    let model = &provider.choice.model;
    print_line(&format!(
        "\nLive check of {}: {}",
        provider.choice.name,
        expected_cost(model)
    ))?;
    print_line(&format!(
        "\n{:<10}{:>8}{:>16}{:>13}",
        "request", "prompt", "predicted read", "billed read"
    ))?;

    let mut talk = LiveCheck {
        host,
        provider: &provider,
        context: Context::new(),
        calls: 0,
        shortfalls: 0,
    };
    talk.record(Event::Setup(setup(model)));
    talk.record(Event::Model(model.clone()));
    talk.ask("Read page 1 of the ledger, and tell me its last bin.")
        .await?;
    talk.ask("Now read page 2, and tell me its last bin.")
        .await?;
    ensure!(
        talk.calls > 0,
        "the model never called the tool, so it cannot work as an agent"
    );
    let focus = String::new();
    talk.drive(Goal::Summary { focus }).await?;
    ensure!(talk.context.totals().cuts > 0, "no cut was made");
    talk.ask("Without reading again: which pages have you read?")
        .await?;

    let totals = talk.context.totals();
    print_line("\nThe provider took a tool call, a memo and a cut.")?;
    if model.prices.is_some() {
        print_line(&format!("That cost {}.", totals.cost))?;
    }
    ensure!(
        talk.shortfalls == 0,
        "the cache was read less than predicted on {} of the requests, so long jobs will cost more \
         than they should. A gateway may be dropping the markers or spreading requests over \
         several accounts; --debug logs what was sent",
        talk.shortfalls
    );
    if totals.usage.read.is_none() {
        print_line("It reports no cache reads, so the cache could not be checked.")?;
    } else {
        print_line("The cache was read as predicted.")?;
    }
    Ok(())
}

struct LiveCheck<'a> {
    host: &'a Host,
    provider: &'a Provider,
    context: Context,
    calls: usize,
    /// Requests that read much less than was predicted.
    shortfalls: usize,
}

impl LiveCheck<'_> {
    fn record(&mut self, event: Event) {
        let _ = self.context.record(now(), event);
    }

    async fn ask(&mut self, text: &str) -> Result<()> {
        self.record(Event::User(Message::new(text)));
        for _ in 0..MOST_REPLIES {
            self.drive(Goal::Reply).await?;
            let calls = self.context.pending_calls();
            if calls.is_empty() {
                break;
            }
            for call in calls {
                self.calls += 1;
                let page = call.input["page"].as_u64().unwrap_or(1);
                self.record(Event::Result(Outcome::new(
                    call.id,
                    ledger(page, PAGE_LINES),
                )));
            }
        }
        Ok(())
    }

    async fn drive(&mut self, goal: Goal) -> Result<()> {
        let mut policy = Policy::default();
        policy.economy = false;
        let mut driver = Driver::new(goal).with_policy(policy);
        let host = self.host;
        let warn = |text: &str| {
            let _ = print_line(&format!("warning: {}", host.secrets.scrub(text)));
        };
        let observer = |progress| {
            if let Progress::Retrying(reason) = progress {
                warn(&reason);
            }
        };
        while let Some(step) = driver.poll(&self.context, now(), &mut ())? {
            match step {
                Step::Send(request, purpose) => {
                    let response = self
                        .provider
                        .send(&request, purpose.clone(), &observer)
                        .await;
                    if let Ok(reply) = &response {
                        self.report(&purpose, reply)?;
                    }
                    driver.handle(response)?;
                }
                Step::Record(event) => {
                    if let Event::Cut(_) = event {
                        print_line("cut")?;
                    }
                    self.record(event);
                }
                Step::Warn(warning) => warn(&warning.to_string()),
                _ => {}
            }
        }
        Ok(())
    }

    fn report(&mut self, purpose: &Purpose, reply: &Reply) -> Result<()> {
        ensure!(
            reply.stop != Stop::Refused,
            "the model declined: {}",
            reply.text()
        );
        let usage = reply
            .usage
            .context("the provider reports no usage, so nothing can be compared")?;
        let predicted = reply.sent.predicted_read;
        let least = predicted - predicted.times(TOLERATED_SHARE) - TOLERATED_TOKENS;
        let mut remark = "";
        if usage.read.is_some_and(|read| read < least) {
            self.shortfalls += 1;
            remark = "  too few";
        }
        let kind = match purpose {
            Purpose::Summary => "memo",
            _ if reply.calls().next().is_some() => "tool call",
            _ => "answer",
        };
        let billed = usage
            .read
            .map_or("not given".to_owned(), |read| read.0.to_string());
        let prompt = usage.prompt().0;
        print_line(&format!(
            "{kind:<10}{prompt:>8}{:>16}{billed:>13}{remark}",
            predicted.0
        ))?;
        Ok(())
    }
}

/// The lines that the system prompt needs to be long enough for the model's cache by itself.
fn opening_lines(model: &Model) -> u64 {
    model.min_cached.0 / LINE_TOKENS + PAGE_LINES
}

fn setup(model: &Model) -> Setup {
    let schema = json!({"type": "object", "properties": {"page": {"type": "integer"}}, "required": ["page"]});
    let tool = Tool::new(TOOL, "Returns one page of the warehouse ledger.", schema);
    // The time makes the prompt new, so that an earlier check's entries are not read.
    let system = format!(
        "This is check {} of a connection. Answer in one short sentence, and use {TOOL} to read \
         pages. Page 0 follows.\n\n{}",
        now().0,
        ledger(0, opening_lines(model))
    );
    Setup::default().with_tools([tool]).with_system(system)
}

fn ledger(page: u64, lines: u64) -> String {
    let mut text = String::new();
    for line in 1..=lines {
        text += &format!(
            "Page {page}, bin {line} holds {} boxes of spare parts.\n",
            lines - line + 2
        );
    }
    text
}

fn expected_cost(model: &Model) -> String {
    if model.prices.is_none() {
        return format!("{REQUESTS} small requests. This model's prices are not known.");
    }
    // The opening and two pages are written once, and at most that is read by each later request.
    let prompt = Tokens((opening_lines(model) + 2 * PAGE_LINES) * LINE_TOKENS);
    let read = Tokens(prompt.0 * (REQUESTS - 1));
    let cost = model.cost(&Usage::new(Tokens(0), Some(read), prompt, EXPECTED_OUTPUT));
    format!("{REQUESTS} small requests, which will cost about {cost}.")
}
