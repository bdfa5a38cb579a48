//! Decides whether a call may run: its hooks first, then the rules, then the user.

use anyhow::Result;
use throughline_context::{Call, Event, Message};

use super::calls::Admitted;
use super::{
    Agent, Notice, PermissionAnswer, PermissionQuestion, call_hooks, notification_hooks, subagent,
};
use crate::base::dirs::{Dirs, resolve};
use crate::base::text::diff;
use crate::guard::{Access, Mode, Verdict, without_advice};
use crate::tools::files::FileEdit;
use crate::tools::{self, Invocation};

#[allow(clippy::large_enum_variant, reason = "there is one at a time")]
pub(super) enum Admission {
    Run(Admitted, Invocation),
    /// With the reason to give the model.
    Refuse(String),
}

/// What comes of a verdict, once the user has been asked if need be.
enum Ruling {
    Allowed,
    /// Allowed, with this input instead.
    Amended(serde_json::Value),
    Refused(String),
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
    let opinion = call_hooks::opinion_of(agent, &mut call).await?;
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
    let mut edit = None;
    if matches!(verdict, Verdict::Ask { .. } | Verdict::AskEachTime(_)) && may_ask(agent) {
        match proposed_edit(agent, &call, &access).await {
            Ok(proposed) => edit = proposed,
            // There is nothing to approve.
            Err(error) => return Ok(Admission::Refuse(format!("{error:#}"))),
        }
    }
    match rule_on(agent, &call, &access, verdict, edit).await? {
        Ruling::Allowed => Ok(Admission::Run(Admitted { call, access }, invocation)),
        Ruling::Amended(input) => {
            call.input = input;
            Ok(admit_amended(agent, call).await)
        }
        Ruling::Refused(reason) => Ok(refuse(agent, call, &reason)),
    }
}

/// The user has approved `call` with an input of their own, which only a deny rule can stop.
async fn admit_amended(agent: &Agent, call: Call) -> Admission {
    let invocation = match Invocation::parse(&call) {
        Ok(invocation) => invocation,
        Err(error) => return Admission::Refuse(format!("{error:#}")),
    };
    let access = invocation.access(&agent.host.dirs, agent.context());
    let guard = &agent.shared.guard;
    let verdict = guard
        .check(&call.name, &call.input, &access, agent.role.read_only)
        .await;
    if let Verdict::Deny(reason) = verdict {
        return refuse(agent, call, &reason);
    }
    guard.admitted(&access);
    Admission::Run(Admitted { call, access }, invocation)
}

fn refuse(agent: &Agent, call: Call, reason: &str) -> Admission {
    agent.shared.spend.borrow_mut().denials.push(call);
    Admission::Refuse(format!("Refused: {}.", reason.trim_end_matches('.')))
}

/// Carries out `verdict` on something that is no call of the model's. Returns why it may not go
/// ahead, if it may not.
pub(super) async fn refusal(
    agent: &mut Agent,
    call: &Call,
    access: &Access,
    verdict: Verdict,
) -> Result<Option<String>> {
    Ok(match rule_on(agent, call, access, verdict, None).await? {
        Ruling::Allowed => None,
        Ruling::Amended(_) => Some("it was approved only with another input".to_owned()),
        Ruling::Refused(reason) => Some(reason),
    })
}

/// Carries out `verdict`, asking the user if it says to.
async fn rule_on(
    agent: &mut Agent,
    call: &Call,
    access: &Access,
    verdict: Verdict,
    edit: Option<FileEdit>,
) -> Result<Ruling> {
    let (reason, rules) = match verdict {
        Verdict::Allow => {
            agent.shared.guard.admitted(access);
            return Ok(Ruling::Allowed);
        }
        Verdict::Deny(reason) => return Ok(Ruling::Refused(reason)),
        Verdict::Ask { reason, rules } => (reason, rules),
        Verdict::AskEachTime(reason) => (reason, Vec::new()),
    };
    if !may_ask(agent) {
        return Ok(Ruling::Refused(unattended_refusal(&reason, &rules)));
    }
    notification_hooks::announce_question(agent, &call.name).await;
    let preview = preview(call, access, edit.as_ref(), &agent.host.dirs).await?;
    let scrub = |text: &str| agent.host.secrets.scrub(text).into_owned();
    let question = PermissionQuestion {
        call: call.clone(),
        preview: scrub(&preview),
        edit,
        description: call.input["description"].as_str().map(scrub),
        reason: scrub(&without_advice(&reason)),
        rules,
        subagent: agent.role.kind.clone(),
    };
    let ruling = ask_user(agent, question).await?;
    if matches!(ruling, Ruling::Allowed) {
        agent.shared.guard.admitted(access);
    }
    Ok(ruling)
}

fn may_ask(agent: &Agent) -> bool {
    agent.shared.can_approve() && agent.shared.guard.mode() != Mode::DontAsk
}

async fn ask_user(agent: &mut Agent, question: PermissionQuestion) -> Result<Ruling> {
    let rules = question.rules.clone();
    let Ok(answer) = agent
        .shared
        .interrupt
        .unless_raised(agent.ask(question))
        .await
    else {
        return Ok(Ruling::Refused(
            "the user stopped the turn before it ran".to_owned(),
        ));
    };
    Ok(match answer.unwrap_or_default() {
        PermissionAnswer::Once => Ruling::Allowed,
        PermissionAnswer::Conversation => {
            agent.shared.guard.approve(&rules);
            Ruling::Allowed
        }
        PermissionAnswer::Always => {
            save_rules(agent, &rules);
            Ruling::Allowed
        }
        PermissionAnswer::Changed(input) => Ruling::Amended(input),
        PermissionAnswer::No => {
            Ruling::Refused("the user said no. Do not try to do the same another way".to_owned())
        }
        PermissionAnswer::Denied(reason) => Ruling::Refused(reason),
        PermissionAnswer::Reply(words) => {
            let message = Message::new(words);
            subagent::keep_for_parent(agent, &message);
            agent.record(Event::User(message))?;
            Ruling::Refused("the user replied instead of approving. Their words follow".to_owned())
        }
    })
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
    if rules.is_empty() {
        return;
    }
    if let Err(error) = agent.shared.guard.remember(rules) {
        agent.notify(Notice::Warning(format!(
            "the rule was not saved: {error:#}"
        )));
    }
}

/// What a Write or an Edit would make of its file, or the error that it would end in.
async fn proposed_edit(agent: &Agent, call: &Call, access: &Access) -> Result<Option<FileEdit>> {
    let Access::Write(path) = access else {
        return Ok(None);
    };
    let change = match Invocation::parse(call)? {
        Invocation::Write(input) => tools::write::plan(input, &agent.scope()),
        Invocation::Edit(input) => tools::edit::plan(input, &agent.scope())?,
        _ => return Ok(None),
    };
    match change.preview(&agent.host.unsaved).await {
        Ok(mut edit) => {
            edit.scrub(&agent.host.secrets);
            Ok(Some(edit))
        }
        Err(error) if agent.shared.guard.read_filter().allows(path) => Err(error),
        // Whether an edit applies says what is in the file, which the model may not learn unasked.
        Err(_) => Ok(None),
    }
}

/// All that the user needs to see to decide.
async fn preview(
    call: &Call,
    access: &Access,
    edit: Option<&FileEdit>,
    dirs: &Dirs,
) -> Result<String> {
    if let Some(edit) = edit.cloned() {
        let name = dirs.name(&edit.path);
        // Comparing a large file with its replacement takes long enough to hold up the keyboard.
        let compare = move || diff(&edit.old.unwrap_or_default(), &edit.new);
        let changes = tokio::task::spawn_blocking(compare).await?;
        return Ok(format!("{name}\n{}", changes.trim_end()));
    }
    Ok(match access {
        Access::Shell { script: text, .. } | Access::Fetch(text) => text.clone(),
        Access::Read(path) => dirs.name(&resolve(path)),
        _ => format!("{:#}", call.input),
    })
}
