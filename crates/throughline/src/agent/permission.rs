//! Decides whether a call may run: its hooks first, then the rules, then the user.

use anyhow::Result;
use throughline_context::{Call, Event, Message};

use super::calls::Admitted;
use super::{Agent, Notice, PermissionAnswer, PermissionQuestion, hooking};
use crate::base::dirs::{Dirs, resolve};
use crate::base::text::diff;
use crate::guard::{Access, Mode, Verdict};
use crate::tools::Invocation;
use crate::tools::files::Loaded;

pub(super) enum Admission {
    Run(Admitted, Invocation),
    /// With the reason to give the model.
    Refuse(String),
}

pub(super) async fn admit(agent: &mut Agent, mut call: Call) -> Result<Admission> {
    if !agent.role.may_use(&call.name) {
        return Ok(Admission::Refuse(format!(
            "{} is not available to this agent",
            call.name
        )));
    }
    if agent.shared.hooks.is_halted() {
        return Ok(Admission::Refuse(
            "Not run: a hook has stopped the work.".to_owned(),
        ));
    }
    // Keys are taken out of what is recorded, and what is left is not what the model wrote.
    if let Err(error) = agent.transcript.check_not_redacted(&call.id) {
        return Ok(Admission::Refuse(format!("{error:#}")));
    }
    let opinion = ask_hooks(agent, &mut call).await?;
    // A hook may have changed the input, and the rules are about what will run.
    let invocation = match Invocation::parse(&call) {
        Ok(invocation) => invocation,
        Err(error) => return Ok(Admission::Refuse(format!("{error:#}"))),
    };
    let access = invocation.access(&agent.host.dirs, agent.context());
    let guard = &agent.shared.guard;
    let by_rules = guard
        .check(&call.name, &call.input, &access, agent.role.read_only)
        .await;
    let verdict = match (opinion, by_rules) {
        // A hook can do what an allow rule could, and no more.
        (Some(Verdict::Allow), Verdict::Ask { .. }) => Verdict::Allow,
        (Some(opinion), by_rules) => opinion.and(by_rules),
        (None, by_rules) => by_rules,
    };
    if let Some(reason) = refusal(agent, &call, &access, verdict).await? {
        agent.shared.spend.borrow_mut().denials.push(call);
        return Ok(Admission::Refuse(format!(
            "Refused: {}.",
            reason.trim_end_matches('.')
        )));
    }
    Ok(Admission::Run(Admitted { call, access }, invocation))
}

/// What the PreToolUse hooks say of `call`, if anything. They may replace its input.
async fn ask_hooks(agent: &mut Agent, call: &mut Call) -> Result<Option<Verdict>> {
    let Ok(invocation) = Invocation::parse(call) else {
        return Ok(None);
    };
    let access = invocation.access(&agent.host.dirs, agent.context());
    let caller = hooking::caller(agent);
    let said = agent.shared.hooks.before_tool(&caller, call, &access).await;
    hooking::pass_on(agent, said.report)?;
    Ok(said.hook_verdict)
}

/// Carries out `verdict`, asking the user if it says to. Returns why the call may not go ahead, if
/// it may not.
pub(super) async fn refusal(
    agent: &mut Agent,
    call: &Call,
    access: &Access,
    verdict: Verdict,
) -> Result<Option<String>> {
    let refusal = match verdict {
        Verdict::Allow => None,
        Verdict::Deny(reason) => Some(reason),
        Verdict::Ask { reason, rules } => ask_user(agent, call, access, &reason, &rules).await?,
        Verdict::AskEachTime(reason) => ask_user(agent, call, access, &reason, &[]).await?,
    };
    if refusal.is_none() {
        agent.shared.guard.admitted(access);
    }
    Ok(refusal)
}

/// Returns the refusal, unless the user approves. `rules` would allow the call for good.
async fn ask_user(
    agent: &mut Agent,
    call: &Call,
    access: &Access,
    reason: &str,
    rules: &[String],
) -> Result<Option<String>> {
    if !agent.shared.can_ask() || agent.shared.guard.mode() == Mode::DontAsk {
        return Ok(Some(unattended_refusal(reason, rules)));
    }
    let preview = preview_off_thread(call, access, &agent.host.dirs).await?;
    let secrets = &agent.host.secrets;
    let question = PermissionQuestion {
        call: call.clone(),
        preview: secrets.scrub(&preview).into_owned(),
        edit: None,
        description: call.input["description"].as_str().map(str::to_owned),
        reason: secrets.scrub(reason).into_owned(),
        rules: rules.to_vec(),
        subagent: agent.role.kind.clone(),
    };
    let refusal = match agent.ask(question).await.unwrap_or_default() {
        PermissionAnswer::Once | PermissionAnswer::Conversation => None,
        PermissionAnswer::Always => {
            if !rules.is_empty() {
                save_rules(agent, rules);
            }
            None
        }
        PermissionAnswer::Denied(reason) => return Ok(Some(reason)),
        PermissionAnswer::No | PermissionAnswer::Changed(_) => {
            Some("the user said no. Do not try to do the same another way")
        }
        PermissionAnswer::Reply(words) => {
            agent.record(Event::User(Message::new(words)))?;
            Some("the user said no, and their reply follows")
        }
    };
    Ok(refusal.map(str::to_owned))
}

fn unattended_refusal(reason: &str, rules: &[String]) -> String {
    if rules.is_empty() {
        return format!("{reason}. No one is here to approve it");
    }
    let rules = rules.join(",");
    format!(
        "{reason}. --allowedTools {} would allow it",
        shell_words::quote(&rules)
    )
}

fn save_rules(agent: &Agent, rules: &[String]) {
    let notice = match agent.shared.guard.remember(rules) {
        Ok(path) => {
            let file = agent.host.dirs.name(&path);
            Notice::Info(if agent.host.trusted {
                format!("Saved in {file}.")
            } else {
                format!("Saved in {file}; later launches use it once you trust this folder.")
            })
        }
        Err(error) => Notice::Warning(format!("the rule was not saved: {error:#}")),
    };
    agent.notify(notice);
}

/// Comparing a large file with its replacement takes long enough to hold up the keyboard.
async fn preview_off_thread(call: &Call, access: &Access, dirs: &Dirs) -> Result<String> {
    let call = call.clone();
    let access = access.clone();
    let dirs = dirs.clone();
    Ok(tokio::task::spawn_blocking(move || preview(&call, &access, &dirs)).await?)
}

/// All that the user needs to see to decide.
fn preview(call: &Call, access: &Access, dirs: &Dirs) -> String {
    match access {
        Access::Shell { script: text, .. } | Access::Fetch(text) => text.clone(),
        Access::Read(path) => dirs.name(&resolve(path)),
        Access::Write(path) => {
            let mut heading = dirs.name(&resolve(path));
            if call.input["replace_all"] == true {
                heading += " (every occurrence)";
            }
            format!("{heading}\n{}", proposed_change(call, dirs).trim_end())
        }
        _ => format!("{:#}", call.input),
    }
}

/// The diff that a Write or an Edit asks for.
fn proposed_change(call: &Call, dirs: &Dirs) -> String {
    let field = |name: &str| call.input[name].as_str().unwrap_or_default();
    if call.name == "Write" {
        let file = Loaded::new(dirs, field("file_path")).ok();
        let old = file.and_then(|file| file.bytes).unwrap_or_default();
        return diff(&String::from_utf8_lossy(&old), field("content"));
    }
    let old = format!("{}\n", field("old_string"));
    let new = format!("{}\n", field("new_string"));
    diff(&old, &new)
}
