//! Commands, URLs and prompts that the user has set to run at given moments, with Claude Code's
//! input, exit codes and output.
//!
//! [`HookConfig`] lasts a launch, and each conversation has [`Hooks`] of its own, with one method
//! for each moment. A method is told who is calling. It records and shows nothing itself: it
//! returns what the hooks decided, and a [`HookReport`] for the caller to pass on.

mod calls;
mod config;
mod hook;
mod http;
mod moment;
mod output;
mod process;
mod prompt;
mod report;
mod response;
mod runner;

use std::collections::BTreeMap;
use std::path::PathBuf;
use std::rc::Rc;

pub use calls::FinishedCall;
pub use config::{HookConfig, HookOwner, HookSet};
use moment::Moment;
use output::{block_reason, pass_on_objections};
pub use prompt::{AskModel, ModelQuery};
pub use report::{HookReport, Remark};
pub use response::FileTexts;
use runner::Runner;
use serde_json::json;
use throughline_context::{Note, Tokens};

use crate::base::secrets::Secrets;
use crate::guard::Guard;

/// How often in one turn a hook may keep the agent from stopping, so that it cannot for ever.
const MOST_OBJECTIONS: u32 = 8;

/// The agent that hooks are run for.
#[derive(Clone)]
pub struct Caller {
    /// The directory of the main agent's transcript. Its name is the conversation's id.
    pub session_dir: PathBuf,
    pub subagent: Option<CallingSubagent>,
    pub model: String,
    pub effort: Option<String>,
    pub window: Tokens,
    /// The hooks in the header of its type of agent.
    pub own_hooks: HookSet,
    /// The scope that each MCP server is configured in, by the server's name.
    pub server_sources: BTreeMap<String, &'static str>,
    pub ask_model: AskModel,
}

#[derive(Clone)]
pub struct CallingSubagent {
    pub id: String,
    pub kind: String,
    /// The directory of its own transcript.
    pub dir: PathBuf,
}

/// What the hooks say to a prompt or a compaction.
pub struct Gate {
    /// Why it must not go ahead, if it must not.
    pub blocked: Option<String>,
    pub report: HookReport,
}

/// What the hooks say when the model has finished.
pub struct BeforeStop {
    /// Why the work is not over. If there is any, record them after the report and go on.
    pub objections: Vec<Note>,
    pub report: HookReport,
}

/// One conversation's hooks. Its subagents share them.
pub struct Hooks {
    runner: Runner,
}

impl Hooks {
    pub fn new(config: Rc<HookConfig>, guard: Rc<Guard>, secrets: Secrets) -> Self {
        Self {
            runner: Runner {
                config,
                guard,
                secrets,
                state: Rc::default(),
            },
        }
    }

    /// The same conversation's hooks, for a subagent that works in another directory.
    pub fn elsewhere(&self, config: Rc<HookConfig>, guard: Rc<Guard>) -> Self {
        Self {
            runner: Runner {
                config,
                guard,
                ..self.runner.clone()
            },
        }
    }

    /// Adds a skill's hooks for the rest of the conversation. `spent` has the positions of those
    /// that were to run once, and have done so in an earlier launch.
    pub fn add_from_skill(&self, skill: &str, hooks: HookSet, spent: &[usize]) {
        if hooks.hooks.is_empty() {
            return;
        }
        let state = &self.runner.state;
        for (position, hook) in hooks.hooks.iter().enumerate() {
            if !(hook.once && spent.contains(&position)) {
                state.from_skills.borrow_mut().hooks.push(Rc::clone(hook));
            }
        }
        state.by_skill.borrow_mut().insert(skill.to_owned(), hooks);
    }

    /// The skills whose hooks have been added, each with the positions of those that are spent.
    pub fn skills(&self) -> BTreeMap<String, Vec<usize>> {
        let state = &self.runner.state;
        let live = state.from_skills.borrow();
        let mut skills = BTreeMap::new();
        for (skill, set) in state.by_skill.borrow().iter() {
            let mut spent = Vec::new();
            for (position, hook) in set.hooks.iter().enumerate() {
                if !live.hooks.iter().any(|other| Rc::ptr_eq(other, hook)) {
                    spent.push(position);
                }
            }
            skills.insert(skill.clone(), spent);
        }
        skills
    }

    /// What the hooks that run in the background have said since the last call.
    pub fn take_finished(&self, caller: &Caller) -> HookReport {
        let mut report = HookReport::default();
        for (moment, output) in self.runner.state.finished.take() {
            let mut outputs = [output];
            pass_on_objections(&mut outputs, "A hook that ran in the background objects");
            report.append(HookReport::new(caller, moment, &outputs));
        }
        report
    }

    /// Starts the hooks that tell the user that they are wanted. `kind` is one of Claude Code's.
    pub async fn notification(&self, caller: &Caller, kind: &str, message: &str) {
        let fields = json!({"notification_type": kind, "message": message});
        self.runner
            .fire(caller, Moment::Notification, kind, fields)
            .await;
    }

    /// The report's events belong in the subagent's own transcript.
    pub async fn subagent_start(&self, caller: &Caller, kind: &str) -> HookReport {
        let moment = Moment::SubagentStart;
        let outputs = self.runner.fire(caller, moment, kind, json!({})).await;
        HookReport::new(caller, moment, &outputs)
    }

    /// Whether a hook has stopped all work, and the main agent has yet to heed it.
    pub fn is_halted(&self) -> bool {
        self.runner.state.halt.borrow().is_some()
    }

    /// Why a hook has stopped all work, if one has. The main agent clears it, whereas a
    /// subagent leaves it for the main agent to see too.
    pub fn take_halt(&self, caller: &Caller) -> Option<String> {
        if caller.subagent.is_none() {
            self.runner.state.halt.take()
        } else {
            self.runner.state.halt.borrow().clone()
        }
    }

    /// `source` is one of Claude Code's: `startup`, `resume`, `clear` and so on.
    pub async fn session_start(&self, caller: &Caller, source: &str, model: &str) -> HookReport {
        // What an earlier launch's hooks exported must not outlive those hooks.
        let _ = std::fs::remove_file(caller.env_file());
        self.runner.state.from_skills.take();
        self.runner.state.by_skill.take();
        self.runner.state.finished.take();
        self.run_session_start(caller, source, model).await
    }

    async fn run_session_start(&self, caller: &Caller, source: &str, model: &str) -> HookReport {
        let moment = Moment::SessionStart;
        let fields = json!({"source": source, "model": model});
        let outputs = self.runner.fire(caller, moment, source, fields).await;
        let exports = Some(caller.env_file()).filter(|file| file.exists());
        self.runner.guard.start_shells_with(exports);
        HookReport::new(caller, moment, &outputs)
    }

    /// The transcript is closed by now, so only the report's remarks matter.
    pub async fn session_end(&self, caller: &Caller, reason: &str) -> HookReport {
        let moment = Moment::SessionEnd;
        let fields = json!({"reason": reason});
        let outputs = self.runner.fire(caller, moment, reason, fields).await;
        HookReport::new(caller, moment, &outputs)
    }

    /// Unless the prompt is blocked, the report's events belong after it in the transcript.
    pub async fn before_prompt(&self, caller: &Caller, prompt: &str) -> Gate {
        let moment = Moment::UserPromptSubmit;
        let fields = json!({"prompt": prompt});
        let id = uuid::Uuid::new_v4().to_string();
        self.runner.state.prompt_id.replace(Some(id));
        let mut outputs = self.runner.fire(caller, moment, "", fields).await;
        let refusal =
            block_reason(&outputs).map(|reason| format!("a hook blocked the prompt: {reason}"));
        let blocked = self.runner.state.halt.take().or(refusal);
        if blocked.is_some() {
            for output in &mut outputs {
                output.context = None;
            }
        }
        Gate {
            blocked,
            report: HookReport::new(caller, moment, &outputs),
        }
    }

    /// `trigger` is `manual` or `auto`, and `focus` is what the user asked the memo to dwell on.
    pub async fn before_compaction(
        &self,
        caller: &Caller,
        trigger: &str,
        focus: Option<&str>,
    ) -> Gate {
        let moment = Moment::PreCompact;
        let focus = focus.filter(|focus| !focus.is_empty());
        let fields = json!({"trigger": trigger, "custom_instructions": focus});
        let outputs = self.runner.fire(caller, moment, trigger, fields).await;
        Gate {
            blocked: block_reason(&outputs),
            report: HookReport::new(caller, moment, &outputs),
        }
    }

    /// For the main agent this runs the SessionStart hooks too, since what they said has been cut.
    pub async fn after_compaction(
        &self,
        caller: &Caller,
        trigger: &str,
        memo: Option<&str>,
        model: &str,
    ) -> HookReport {
        let moment = Moment::PostCompact;
        let fields = json!({"trigger": trigger, "compact_summary": memo});
        let outputs = self.runner.fire(caller, moment, trigger, fields).await;
        let mut report = HookReport::new(caller, moment, &outputs);
        if caller.subagent.is_none() {
            report.append(self.run_session_start(caller, "compact", model).await);
        }
        report
    }

    /// `times` is how often the hooks have objected before in this turn.
    pub async fn before_stop(&self, caller: &Caller, last_words: &str, times: u32) -> BeforeStop {
        let mut fields =
            json!({"stop_hook_active": times > 0, "last_assistant_message": last_words});
        let mut moment = Moment::Stop;
        let mut subject = "";
        if let Some(subagent) = &caller.subagent {
            moment = Moment::SubagentStop;
            subject = &subagent.kind;
            fields["agent_transcript_path"] = json!(runner::transcript_in(&subagent.dir));
        }
        let mut outputs = self.runner.fire(caller, moment, subject, fields).await;

        let mut objections = Vec::new();
        let mut remark = None;
        if let Some(reason) = self.take_halt(caller) {
            remark = Some(Remark::Info(reason));
        } else if times < MOST_OBJECTIONS {
            pass_on_objections(&mut outputs, "Do not stop yet");
            // Whatever a hook has for the model is of use only if the model gets to answer it.
            for output in &mut outputs {
                if let Some(text) = output.context.take() {
                    objections.push(report::note(caller, moment, &text));
                }
            }
        } else if block_reason(&outputs).is_some() {
            remark = Some(Remark::Warning(format!(
                "a {moment} hook has blocked {times} stops in a row; stopping anyway"
            )));
        }
        let mut report = HookReport::new(caller, moment, &outputs);
        report.remarks.extend(remark);
        BeforeStop { objections, report }
    }
}

impl Caller {
    /// Where SessionStart hooks may write exports for the shells that follow.
    fn env_file(&self) -> PathBuf {
        self.session_dir.join("hook-env.sh")
    }
}
