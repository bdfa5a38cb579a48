//! Carries out the planner's decisions: asks for the memo, reads again what a cut restores, and records the cut.

use anyhow::{Result, bail, ensure};
use throughline_context::{
    Aside, Demand, Event, FileView, Layer, Memo, Note, Plan, Sources, Tokens, Trigger,
};

use super::{Agent, Notice};
use crate::base::now;
use crate::tools::read;
use crate::transport::{FailureKind, Purpose};

const MANUAL_ATTEMPTS: u32 = 3;

impl Agent {
    /// Makes whatever cut the next request needs or would gain by.
    pub async fn govern(&mut self) -> Result<()> {
        let mut announced = false;
        while let Some(plan) = self.context().plan(now(), &self.policy_in_force())? {
            let decision = plan.decision();
            if decision.layer == Layer::Summary
                && !std::mem::replace(&mut announced, true)
                && let Some(reason) = self.compaction_is_blocked("auto", None).await?
            {
                self.shared
                    .warn(format!("a hook blocked the compaction: {reason}"));
                let mut hard_limit = self.policy;
                (hard_limit.auto_compact, hard_limit.economy) = (false, false);
                let lighter = self.context().plan(now(), &hard_limit)?;
                return if let Some(plan) = lighter {
                    self.commit(plan, None).await
                } else {
                    Ok(())
                };
            }
            // The engine counts failures, and after three its plans stop asking.
            if let Ok(memo) = self.memo_for(&plan).await? {
                let for_price = decision.trigger == Trigger::Price;
                self.commit(plan, memo).await?;
                if for_price {
                    break;
                }
            }
        }
        Ok(())
    }

    /// `/compact`. Unlike an automatic one, it changes nothing if no good memo can be had.
    pub async fn compact(&mut self, focus: &str) -> Result<String> {
        let mut problem = String::new();
        for attempt in 0..MANUAL_ATTEMPTS {
            let Some(plan) = self
                .context()
                .plan_for(now(), Demand::Summary(focus.to_owned()))
            else {
                return Ok("Nothing to compact yet.".to_owned());
            };
            if attempt == 0
                && let Some(reason) = self.compaction_is_blocked("manual", Some(focus)).await?
            {
                bail!("a hook blocked the compaction: {reason}");
            }
            match self.memo_for(&plan).await? {
                Ok(memo) => {
                    let before = plan.decision().before;
                    self.commit(plan, memo).await?;
                    return Ok(format!(
                        "Compacted from {before} to {} tokens.",
                        self.context().tokens()
                    ));
                }
                Err(reason) => problem = reason,
            }
        }
        bail!("nothing was compacted: {problem}")
    }

    /// The memo that `plan` needs, if any, or why this attempt at one failed.
    async fn memo_for(&mut self, plan: &Plan) -> Result<Result<Option<Memo>, String>> {
        let Some(request) = self.context().memo_request(now(), plan) else {
            return Ok(Ok(None));
        };
        self.notify(Notice::Summarising);
        let reason = match self.send(&request, Purpose::Summary).await {
            Ok(reply) => {
                self.record(Event::Aside(Aside::new("summary", &reply)))?;
                match self.context().check_memo(&reply) {
                    Ok(memo) => return Ok(Ok(Some(memo))),
                    Err(error) => error.to_string(),
                }
            }
            // Nothing else would get through either, so the history should not be given up for it.
            Err(failure)
                if matches!(failure.kind, FailureKind::Fatal | FailureKind::Unreachable) =>
            {
                bail!(failure)
            }
            Err(failure) => {
                self.repair(&failure).await?;
                failure.to_string()
            }
        };
        self.record(Event::MemoFailed {
            reason: reason.clone(),
        })?;
        self.notify(Notice::Warning(format!("no memo: {reason}")));
        Ok(Err(reason))
    }

    /// The one place where the agent rewrites history.
    pub async fn commit(&mut self, plan: Plan, memo: Option<Memo>) -> Result<()> {
        let cut = self.context().cut(plan, memo, &mut Disk(self));
        self.record(cut)?;
        let Some(decision) = self.context().last_decision().cloned() else {
            return Ok(());
        };
        self.notify(Notice::Cut(decision.clone()));
        self.restore_rules()?;
        if decision.layer == Layer::Summary {
            self.compacted(if decision.trigger == Trigger::Manual {
                "manual"
            } else {
                "auto"
            })
            .await?;
        }
        self.notify(Notice::Status(self.status()));
        Ok(())
    }
}

struct Disk<'a>(&'a Agent);

impl Sources for Disk<'_> {
    fn file(&mut self, old: &FileView) -> Option<(FileView, String)> {
        let shared = &self.0.shared;
        let path = shared.host.dirs.cwd.join(&old.path);
        // A path that now leads elsewhere is not the file that the model was allowed to read.
        let (mut file, text) =
            read::again(old, &shared.host.dirs).filter(|(file, _)| file.path == old.path)?;
        file.rules = self
            .0
            .rules_for(&path)
            .into_iter()
            .map(|rule| rule.source)
            .collect();
        shared
            .guard
            .read_filter()
            .allows(&path)
            .then_some((file, text))
    }

    fn preamble(&mut self) -> Option<Vec<Note>> {
        let context = self.0.context();
        // No cut could shrink them once they were in the prompt.
        let within_room = |notes: Vec<Note>| {
            let size: Tokens = notes.iter().map(|note| context.estimate(&note.text)).sum();
            let largest = notes
                .iter()
                .max_by_key(|note| note.text.len())
                .map_or("", |note| &note.source);
            ensure!(
                size <= context.window().times(0.5),
                "they would take over half of the window; shorten {largest}"
            );
            Ok(notes)
        };
        let kept = |error| {
            self.0
                .shared
                .warn(format!("the instructions were not reloaded: {error:#}"))
        };
        self.0.preamble().and_then(within_room).map_err(kept).ok()
    }
}
