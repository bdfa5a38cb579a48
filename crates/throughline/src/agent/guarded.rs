//! Decides whether a call may run: its hooks first, then the rules, then the user.

use anyhow::Result;
use throughline_context::{Call, Event, Message};

use super::{Agent, Notice, PermissionAnswer, PermissionQuestion};
use crate::base::dirs::{Dirs, resolve};
use crate::base::text::diff;
use crate::guard::{Access, Mode, Verdict};
use crate::tools::Invocation;
use crate::tools::files::Loaded;

impl Agent {
    /// The call as it is to run, or the refusal to give the model.
    pub async fn admit(&mut self, mut call: Call) -> Result<Result<(Call, Invocation), String>> {
        if !self.role.may_use(&call.name) {
            return Ok(Err(format!("{} is not available to this agent", call.name)));
        }
        if self.shared.hooks.is_halted() {
            return Ok(Err("Not run: a hook has stopped the work.".to_owned()));
        }
        let opinion = if Invocation::parse(&call).is_ok() {
            self.before_tool(&mut call).await?
        } else {
            None
        };
        // A hook may have changed the input, and the rules are about what will run.
        let invocation = match Invocation::parse(&call) {
            Ok(invocation) => invocation,
            Err(error) => return Ok(Err(format!("{error:#}"))),
        };
        let access = invocation.access(&self.host.dirs);
        let verdict = match (
            opinion,
            self.shared
                .guard
                .check(&call.name, &call.input, &access, self.role.read_only)
                .await,
        ) {
            // A hook can do what an allow rule could, and no more.
            (Some(Verdict::Allow), Verdict::Ask { .. }) => Verdict::Allow,
            (opinion, verdict) => opinion.unwrap_or(Verdict::Allow).and(verdict),
        };
        match self.refusal(&call, &access, verdict).await? {
            None => Ok(Ok((call, invocation))),
            Some(reason) => {
                self.shared.spend.borrow_mut().denials.push(call);
                Ok(Err(format!("Refused: {}.", reason.trim_end_matches('.'))))
            }
        }
    }

    /// Carries out a verdict, asking the user if it says to. Returns why the call may not go ahead, if it may not.
    pub async fn refusal(
        &mut self,
        call: &Call,
        access: &Access,
        verdict: Verdict,
    ) -> Result<Option<String>> {
        let refusal = match verdict {
            Verdict::Allow => None,
            Verdict::Deny(reason) => Some(reason),
            Verdict::AskEachTime(reason) => self.seek_approval(call, access, &reason, &[]).await?,
            Verdict::Ask { reason, rules } => {
                self.seek_approval(call, access, &reason, &rules).await?
            }
        };
        if refusal.is_none() {
            self.shared.guard.admitted(access);
        }
        Ok(refusal)
    }

    async fn seek_approval(
        &mut self,
        call: &Call,
        access: &Access,
        reason: &str,
        rules: &[String],
    ) -> Result<Option<String>> {
        let scrub = |text: &str| self.host.secrets.scrub(text).into_owned();
        let question = PermissionQuestion {
            call: call.clone(),
            preview: scrub(&describe(call, access, &self.host.dirs)),
            reason: scrub(reason),
            rules: rules.to_vec(),
            subagent: self.role.kind.clone(),
        };
        let answer = if self.shared.guard.mode() == Mode::DontAsk {
            None
        } else {
            self.ask(question).await
        };
        Ok(match answer {
            Some(PermissionAnswer::Once) => None,
            Some(PermissionAnswer::Always) if !rules.is_empty() => {
                self.remember(rules);
                None
            }
            Some(PermissionAnswer::Reply(words)) => {
                self.record(Event::User(Message::new(words)))?;
                Some("the user said no, and their reply follows".to_owned())
            }
            Some(_) => Some("the user said no. Do not try to do the same another way".to_owned()),
            None if rules.is_empty() => Some(format!("{reason}. No one is here to approve it")),
            None => Some(format!(
                "{reason}. --allowedTools {} would allow it",
                shell_words::quote(&rules.join(","))
            )),
        })
    }

    fn remember(&self, rules: &[String]) {
        let shared = &self.shared;
        let condition = if shared.host.trusted {
            ""
        } else {
            "; later launches use it once you trust this folder"
        };
        self.notify(match shared.guard.remember(rules) {
            Ok(path) => Notice::Info(format!(
                "Saved in {}{condition}.",
                shared.host.dirs.name(&path)
            )),
            Err(error) => Notice::Warning(format!("the rule was not saved: {error:#}")),
        });
    }
}

/// All that the user needs to see to decide.
fn describe(call: &Call, access: &Access, dirs: &Dirs) -> String {
    let field = |name: &str| call.input[name].as_str().unwrap_or_default();
    match access {
        Access::Shell(text) | Access::Fetch(text) => text.clone(),
        Access::Read(path) => dirs.name(&resolve(path)),
        Access::Write(path) => {
            let change = if call.name == "Write" {
                let old = Loaded::new(dirs, field("file_path"))
                    .ok()
                    .and_then(|file| file.bytes)
                    .unwrap_or_default();
                diff(&String::from_utf8_lossy(&old), field("content"))
            } else {
                diff(
                    &format!("{}\n", field("old_string")),
                    &format!("{}\n", field("new_string")),
                )
            };
            let everywhere = if call.input["replace_all"] == true {
                " (every occurrence)"
            } else {
                ""
            };
            format!(
                "{}{everywhere}\n{}",
                dirs.name(&resolve(path)),
                change.trim_end()
            )
        }
        _ => format!("{:#}", call.input),
    }
}
