//! Runs a reply's tool calls: in order, except that neighbours that cannot disturb each other run together.

use std::cell::RefCell;

use anyhow::Result;
use futures_util::future::join_all;
use throughline_context::{Aside, Call, Effect, Event, FileView};

use super::{Agent, Notice};
use crate::base::now;
use crate::tools::{self, Invocation, Output, Scope, mcp};

impl Agent {
    pub async fn run_calls(&mut self, calls: Vec<Call>) -> Result<()> {
        let calls: Vec<Call> = calls.into_iter().map(mcp::unwrap_dispatch).collect();
        let concurrent = |call: &Call| {
            Invocation::parse(call).is_ok_and(|invocation| invocation.is_concurrent())
        };
        for batch in calls.chunk_by(|a, b| concurrent(a) && concurrent(b)) {
            let mut admitted = Vec::new();
            for call in batch {
                let subject = tools::subject(call, &self.host.dirs);
                self.notify(Notice::Calling {
                    call: call.clone(),
                    subject,
                });
                match self.admit(call.clone()).await? {
                    Ok(ready) => admitted.push(ready),
                    Err(refusal) => self.finish_call(&call.id, Output::error(refusal))?,
                }
            }
            if admitted
                .iter()
                .any(|(_, invocation)| !invocation.is_read_only())
            {
                self.transcript.sync()?;
            }
            let renewals = RefCell::default();
            let runs = join_all(admitted.into_iter().map(async |(call, invocation)| {
                let output = self
                    .run(&call, invocation)
                    .await
                    .unwrap_or_else(|error| Output::error(format!("{error:#}")));
                (call, output)
            }));
            let outputs = tokio::select! {
                biased;
                outputs = runs => outputs,
                never = self.keep_cache_alive(&renewals) => never,
            };
            renewals
                .into_inner()
                .into_iter()
                .try_for_each(|event| self.record(event))?;
            for (call, mut output) in outputs {
                self.after_tool(&call, &mut output).await;
                self.finish_call(&call.id, output)?;
            }
        }
        Ok(())
    }

    async fn run(&self, call: &Call, invocation: Invocation) -> Result<Output> {
        let scope = self.scope();
        match invocation {
            Invocation::Read(input) => tools::read::run(input, &scope).await,
            Invocation::Write(input) => tools::write::run(&input, &scope),
            Invocation::Edit(input) => tools::edit::run(&input, &scope),
            Invocation::Bash(input) => tools::bash::run(input, scope.guard, &self.jobs).await,
            Invocation::Grep(input) => tools::grep::run(input, &scope).await,
            Invocation::Glob(input) => tools::glob::run(input, &scope).await,
            Invocation::Recall(input) => tools::recall::run(input, &scope).await,
            Invocation::Todo(input) => Ok(tools::todo::run(&input)),
            Invocation::WebFetch(input) => tools::web_fetch::run(input, &scope).await,
            Invocation::TaskOutput(input) => self.jobs.output(&input),
            Invocation::TaskStop(input) => self.jobs.stop(&input),
            Invocation::Skill(input) => self.load_skill(input, &call.id).await,
            Invocation::Agent(delegation) => self.delegate(delegation, &call.id).await,
            Invocation::Ask(questions) => self.put_questions(questions).await,
            Invocation::EnterPlanMode => Ok(self.enter_plan_mode()),
            Invocation::ExitPlanMode(proposal) => self.propose(call, proposal).await,
            Invocation::ToolSearch(search) => self.search_tools(search).await,
            Invocation::Mcp { name, arguments } => self.call_server(&name, arguments).await,
        }
    }

    pub fn scope(&self) -> Scope<'_> {
        let history = [self.transcript.dir().to_owned()]
            .into_iter()
            .chain(self.role.inherited.clone())
            .collect();
        Scope {
            dirs: &self.host.dirs,
            transcript: &self.transcript,
            guard: &self.shared.guard,
            history,
        }
    }

    /// Records a call's result and what goes with it.
    pub fn finish_call(
        &mut self,
        call: &str,
        Output {
            mut outcome,
            events,
            diff,
        }: Output,
    ) -> Result<()> {
        outcome.call = call.to_owned();
        let rules = match &outcome.effect {
            Effect::Read(FileView { path, .. }) | Effect::Wrote { path, .. } => {
                self.rules_for(&self.host.dirs.cwd.join(path))
            }
            Effect::Ran { command, .. } => self
                .shared
                .guard
                .files_named(command)
                .iter()
                .flat_map(|path| self.rules_for(path))
                .collect(),
            _ => Vec::new(),
        };
        if let Effect::Read(file) = &mut outcome.effect {
            file.rules = rules.iter().map(|rule| rule.source.clone()).collect();
        }
        if let Event::Result(outcome) = self.transcript.record(Event::Result(outcome))? {
            self.notify(Notice::Returned { outcome, diff });
        }
        events
            .into_iter()
            .try_for_each(|event| self.record(event))?;
        self.show_rules(rules)
    }

    /// Renews the cache for as long as that pays, and never returns. The tools are borrowing the transcript, so the
    /// renewals are tracked on a copy of the context and recorded afterwards.
    async fn keep_cache_alive<T>(&self, renewals: &RefCell<Vec<Event>>) -> T {
        let mut copy = std::borrow::Cow::Borrowed(self.context());
        while let Some(due) = copy.renewal_due() {
            tokio::time::sleep(due.since(now())).await;
            let alive = copy.cache_expiry().is_some_and(|expiry| expiry > now());
            let renewal = if alive {
                self.provider.renew(&copy.renewal_request(now())).await
            } else {
                None
            };
            let Some(reply) = renewal else { break };
            self.shared
                .bill(copy.model(), "keep-alive", &reply.usage.unwrap_or_default());
            let event = Event::Aside(Aside::new("keep-alive", &reply));
            renewals.borrow_mut().push(event.clone());
            copy.to_mut().record(now(), event);
        }
        std::future::pending().await
    }
}
