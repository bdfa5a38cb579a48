//! Runs a reply's tool calls, and records their results.
//!
//! Calls run in order, except that neighbours that cannot disturb each other form a batch. In a
//! batch the reads and searches run together, and then the subagents do.

use std::time::Instant;

use anyhow::Result;
use futures_util::StreamExt;
use futures_util::future::join_all;
use futures_util::stream::FuturesUnordered;
use throughline_context::{Aside, Call, Effect, Event, FileView, Kind, Note, Origin};

use super::guidance::{self, Guidance};
use super::permission::{self, Admission};
use super::servers::ServerTools;
use super::subagent::Subagent;
use super::{Agent, Notice, call_hooks, effects, keep_alive, plan_mode, skills, user_questions};
use crate::guard::Access;
use crate::tools::conversation::Delegation;
use crate::tools::{self, Invocation, Output, Scope, mcp, near_miss};

/// A call that may run, with any change that a hook made to its input.
pub(super) struct Admitted {
    pub call: Call,
    pub access: Access,
}

impl Agent {
    pub(super) async fn run_calls(&mut self, calls: Vec<Call>) -> Result<()> {
        let mut corrected = Vec::new();
        let mut remarks = Vec::new();
        for mut call in calls {
            remarks.extend(near_miss::correct(&mut call, self.context().tools()));
            corrected.push(mcp::unwrap_dispatch(call));
        }
        for batch in corrected.chunk_by_mut(|a, b| is_concurrent(a) && is_concurrent(b)) {
            // An earlier batch may have made or renamed the file.
            for call in batch.iter_mut() {
                remarks.extend(near_miss::correct_file(call, &self.host.dirs));
            }
            self.run_batch(batch).await?;
        }
        for remark in remarks {
            self.note(Note::new(Kind::Reminder, Origin::Tool, "near miss", remark))?;
        }
        Ok(())
    }

    async fn run_batch(&mut self, batch: &[Call]) -> Result<()> {
        let mut tools = Vec::new();
        let mut delegations = Vec::new();
        for call in batch {
            self.shared.interrupt.check()?;
            self.notify(Notice::Calling {
                call: call.clone(),
                subject: tools::subject(call, &self.host.dirs),
            });
            match permission::admit(self, call.clone()).await? {
                Admission::Run(admitted, Invocation::Agent(task)) => {
                    delegations.push((admitted, task))
                }
                Admission::Run(admitted, invocation) => tools.push((admitted, invocation)),
                Admission::Refuse(reason) => self.record_result(&call.id, Output::error(reason))?,
            }
        }
        // After a crash, the log must know of every call that may have changed something.
        if !delegations.is_empty() || tools.iter().any(|(_, tool)| !tool.is_read_only()) {
            self.transcript.sync()?;
        }
        for (_, invocation) in &tools {
            effects::before(self, invocation).await?;
        }
        self.shared.interrupt.check()?;
        self.run_tools(tools).await?;
        self.shared.interrupt.check()?;
        self.run_subagents(delegations).await
    }

    /// Runs one call that may change things, or any number that only read. They borrow the
    /// transcript, so their results are recorded when the last has finished or is interrupted.
    async fn run_tools(&mut self, tools: Vec<(Admitted, Invocation)>) -> Result<()> {
        let running = join_all(tools.into_iter().map(async |(admitted, invocation)| {
            let started = Instant::now();
            let work = self.run_tool(&admitted.call, invocation);
            let output = self.shared.interrupt.unless_raised(work).await.ok()?;
            let mut output = output.unwrap_or_else(error_output);
            output.duration = started.elapsed();
            Some((admitted, output))
        }));
        let (outputs, renewals) =
            keep_alive::while_running(&self.provider, self.context(), running).await;
        self.record_renewals(renewals)?;
        for (admitted, output) in outputs.into_iter().flatten() {
            self.finish_call(admitted, output).await?;
        }
        Ok(())
    }

    /// Runs subagents side by side, and records each report as it arrives.
    async fn run_subagents(&mut self, delegations: Vec<(Admitted, Delegation)>) -> Result<()> {
        let mut running = FuturesUnordered::new();
        for (admitted, delegation) in delegations {
            match Subagent::start(self, &delegation, &admitted.call.id).await {
                Ok(subagent) => running.push(async { (admitted, subagent.run().await) }),
                Err(error) => self.finish_call(admitted, error_output(error)).await?,
            }
        }
        loop {
            let (next, renewals) =
                keep_alive::while_running(&self.provider, self.context(), running.next()).await;
            self.record_renewals(renewals)?;
            let Some((admitted, report)) = next else {
                return Ok(());
            };
            let output = report.into_output(self);
            self.finish_call(admitted, output).await?;
        }
    }

    async fn run_tool(&self, call: &Call, invocation: Invocation) -> Result<Output> {
        let scope = self.scope();
        match invocation {
            Invocation::Read(input) => tools::read::run(input, &scope).await,
            Invocation::Write(input) => tools::write::plan(input, &scope).make(scope.unsaved).await,
            Invocation::Edit(input) => tools::edit::plan(input, &scope)?.make(scope.unsaved).await,
            Invocation::Bash(input) => self.run_command(call, input).await,
            Invocation::Grep(input) => tools::grep::run(input, &scope).await,
            Invocation::Glob(input) => tools::glob::run(input, &scope).await,
            Invocation::Recall(input) => tools::recall::run(input, &scope).await,
            Invocation::Todo(input) => {
                self.notify(Notice::Todos(input.todos.clone()));
                Ok(tools::todo::run(&input))
            }
            Invocation::WebFetch(input) => tools::web_fetch::run(input, &scope).await,
            Invocation::WebSearch(input) => self.search_web(input).await,
            Invocation::TaskOutput(input) => self.jobs.output(&input),
            Invocation::TaskStop(input) => self.jobs.stop(&input),
            Invocation::Skill(input) => skills::run_for_model(self, input, &call.id).await,
            Invocation::Agent(_) => unreachable!("`run_batch` gives these to `run_subagents`"),
            Invocation::Ask(questions) => user_questions::ask(self, questions).await,
            Invocation::StructuredAnswer(answer) => super::structured::submit(self, &answer),
            Invocation::EnterPlanMode => Ok(plan_mode::enter(self)),
            Invocation::ExitPlanMode(proposal) => plan_mode::propose(self, call, proposal).await,
            Invocation::ToolSearch(search) => ServerTools::of(self).search(search).await,
            Invocation::Mcp { name, arguments } => self.host.servers.call(&name, arguments).await,
        }
    }

    async fn run_command(&self, call: &Call, input: tools::bash::Input) -> Result<Output> {
        let waiter = tools::bash::Waiter {
            jobs: &self.jobs,
            on_tail: &|tail| {
                self.notify(Notice::Printing {
                    call: call.id.clone(),
                    tail,
                })
            },
            spares_overdue: self.host.options.interactive,
            interrupt: Box::pin(self.shared.interrupt.raised()),
        };
        tools::bash::run(input, &self.scope(), waiter).await
    }

    async fn search_web(&self, input: tools::web_search::Input) -> Result<Output> {
        let output = tools::web_search::run(input, &self.provider).await?;
        for event in &output.events {
            if let Event::Aside(bill) = event
                && let Some(usage) = &bill.usage
            {
                self.shared
                    .bill(self.context().model(), &bill.purpose, usage);
            }
        }
        Ok(output)
    }

    /// What a tool may look at.
    pub fn scope(&self) -> Scope<'_> {
        let mut history = vec![self.transcript.dir().to_owned()];
        history.extend(self.role.inherited.iter().cloned());
        Scope {
            dirs: &self.host.dirs,
            transcript: &self.transcript,
            guard: &self.shared.guard,
            unsaved: &self.host.unsaved,
            history,
        }
    }

    /// Lets the PostToolUse hooks see a call's output, and records it.
    async fn finish_call(&mut self, admitted: Admitted, mut output: Output) -> Result<()> {
        let Admitted { call, access } = admitted;
        let changes = effects::add_changes(self, &mut output);
        // Facts, such as how to undo an edit, are no part of the prompt and need wait for no hook.
        let is_fact = |event: &mut Event| matches!(event, Event::Fact { .. });
        self.record_all(output.events.extract_if(.., is_fact).collect())?;

        let unchecked = output.outcome.text.clone();
        call_hooks::check_output(self, &call, &access, &mut output).await;
        let is_replaced = output.outcome.text != unchecked;
        output.outcome.text.insert_str(0, &changes.remark);
        // A file that counts as read is restored and compared from the disk, which would show the
        // model whatever a hook has taken out.
        if !is_replaced {
            effects::mark_printed(self, &changes.files, &mut output.outcome);
        }
        self.record_result(&call.id, output)
    }

    /// Records a call's result, what goes with it, and the rules for the files that it touched.
    pub fn record_result(&mut self, call: &str, output: Output) -> Result<()> {
        let mut outcome = output.outcome;
        outcome.call = call.to_owned();
        self.repeats.note_result(&outcome);
        let rules = rules_brought_in(self, &outcome.effect);
        if let Effect::Read(file) = &mut outcome.effect {
            file.rules = rules.iter().map(|rule| rule.source.clone()).collect();
        }
        if let Event::Result(outcome) = self.transcript.record(Event::Result(outcome))? {
            if let Some(edit) = output.edit {
                self.notify(Notice::Edited {
                    call: call.to_owned(),
                    edit,
                });
            }
            let diff = output.diff;
            self.notify(Notice::Returned { outcome, diff });
        }
        self.record_all(output.events)?;
        guidance::show_rules(self, rules)
    }

    fn record_renewals(&mut self, renewals: Vec<Aside>) -> Result<()> {
        for renewal in renewals {
            let usage = renewal.usage.unwrap_or_default();
            self.shared
                .bill(self.context().model(), &renewal.purpose, &usage);
            self.record(Event::Aside(renewal))?;
        }
        Ok(())
    }
}

fn is_concurrent(call: &Call) -> bool {
    Invocation::parse(call).is_ok_and(|invocation| invocation.is_concurrent())
}

fn error_output(error: anyhow::Error) -> Output {
    Output::error(format!("{error:#}"))
}

/// The project's rules for the files that a call read or changed.
fn rules_brought_in(agent: &Agent, effect: &Effect) -> Vec<Note> {
    let paths = match effect {
        Effect::Read(FileView { path, .. }) | Effect::Wrote { path, .. } => {
            vec![agent.host.dirs.cwd.join(path)]
        }
        Effect::Ran { command, .. } => agent.shared.guard.files_named(command),
        _ => Vec::new(),
    };
    paths
        .iter()
        .flat_map(|path| Guidance::of(agent).rules_for(path))
        .collect()
}
