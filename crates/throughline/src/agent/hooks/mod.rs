//! Runs the hooks for the agent, and records and shows what they report.

use anyhow::Result;
use throughline_context::{Call, Event, Kind, Message};

use super::{Agent, Notice};
use crate::guard::{Verdict, trust};
use crate::hooks::{Caller, CallingSubagent, HookReport, Remark};
use crate::tools::{Invocation, Output};

impl Agent {
    pub async fn session_started(&mut self, source: &str) -> Result<()> {
        let shared = &self.shared;
        let skipped = if shared.host.trusted {
            Vec::new()
        } else {
            trust::withheld(&shared.host.dirs, &shared.host.settings)
        };
        if !skipped.is_empty() {
            shared.warn(format!(
                "this folder is not trusted (see --trust), so these were skipped: {}",
                skipped.join("; ")
            ));
        }
        shared.guard.open_for_reading(self.transcript.dir());
        let report = shared
            .hooks
            .session_start(&self.caller(), source, &self.context().model().id)
            .await;
        self.keep(report)
    }

    pub async fn session_ending(&self, reason: &str) {
        let report = self.shared.hooks.session_end(&self.caller(), reason).await;
        self.show(report.remarks);
    }

    /// Adds the user's message to the conversation, or returns why it was turned away.
    pub(super) async fn hear(&mut self, mut message: Message) -> Result<Option<String>> {
        let gate = self
            .shared
            .hooks
            .before_prompt(&self.caller(), &message.text)
            .await;
        if let Some(refusal) = gate.blocked {
            self.keep(gate.report)?;
            return Ok(Some(refusal));
        }
        let files = super::mentions::Attachments::read(self, &mut message).await?;
        self.record(Event::User(message))?;
        files.record(self)?;
        self.keep(gate.report).map(|()| None)
    }

    /// Hears what was typed meanwhile, in order. Returns whether there was anything.
    pub(super) async fn hear_queued(&mut self) -> Result<bool> {
        let mut heard = false;
        let Some(inbox) = self.inbox.clone() else {
            return Ok(false);
        };
        // A message leaves the inbox only once it is in the log, so an interrupt cannot lose it.
        while let Some(message) = inbox.next_message() {
            heard = true;
            let text = message.text.clone();
            let refusal = self.hear(message).await?;
            inbox.mark_delivered();
            self.notify(Notice::Taken(text));
            if let Some(refusal) = refusal {
                self.notify(Notice::Warning(refusal));
            }
        }
        Ok(heard)
    }

    pub async fn compaction_is_blocked(
        &mut self,
        trigger: &str,
        focus: Option<&str>,
    ) -> Result<Option<String>> {
        let gate = self
            .shared
            .hooks
            .before_compaction(&self.caller(), trigger, focus)
            .await;
        self.keep(gate.report)?;
        Ok(gate.blocked)
    }

    pub async fn compacted(&mut self, trigger: &str) -> Result<()> {
        let memo = self
            .context()
            .notes(Kind::Memo)
            .last()
            .map(|memo| memo.text.clone());
        let report = self
            .shared
            .hooks
            .after_compaction(
                &self.caller(),
                trigger,
                memo.as_deref(),
                &self.context().model().id,
            )
            .await;
        self.keep(report)
    }

    pub async fn stop_is_overruled(&mut self, last_words: &str, times: u32) -> Result<bool> {
        let stop = self
            .shared
            .hooks
            .before_stop(&self.caller(), last_words, times)
            .await;
        self.keep(stop.report)?;
        let is_overruled = !stop.objections.is_empty();
        for objection in stop.objections {
            self.record(Event::Note(objection))?;
        }
        Ok(is_overruled)
    }

    pub fn halt_reason(&self) -> Option<String> {
        self.shared.hooks.heed_halt(&self.caller())
    }

    pub async fn before_tool(&mut self, call: &mut Call) -> Result<Option<Verdict>> {
        let access = Invocation::parse(call)?.access(&self.host.dirs);
        let before = self
            .shared
            .hooks
            .before_tool(&self.caller(), call, &access)
            .await;
        self.keep(before.report)?;
        Ok(before.opinion)
    }

    pub async fn after_tool(&self, call: &Call, output: &mut Output) {
        let Ok(invocation) = Invocation::parse(call) else {
            return;
        };
        let access = invocation.access(&self.host.dirs);
        let report = self
            .shared
            .hooks
            .after_tool(&self.caller(), call, &access, &mut output.outcome)
            .await;
        self.show(report.remarks);
        output.events.extend(report.events);
    }

    fn caller(&self) -> Caller {
        let dir = self.transcript.dir();
        // A subagent's directory is `agents/ID` in that of whoever started it.
        let is_main = |dir: &&std::path::Path| {
            !dir.parent()
                .is_some_and(|parent| parent.ends_with("agents"))
        };
        Caller {
            session_dir: dir
                .ancestors()
                .step_by(2)
                .find(is_main)
                .unwrap_or(dir)
                .to_owned(),
            subagent: self.role.kind.clone().map(|kind| CallingSubagent {
                id: self.id().to_owned(),
                kind,
                dir: dir.to_owned(),
            }),
        }
    }

    fn keep(&mut self, report: HookReport) -> Result<()> {
        self.show(report.remarks);
        for event in report.events {
            self.record(event)?;
        }
        Ok(())
    }

    fn show(&self, remarks: Vec<Remark>) {
        for remark in remarks {
            self.notify(match remark {
                Remark::Info(text) => Notice::Info(text),
                Remark::Warning(text) => Notice::Warning(text),
            });
        }
    }
}
