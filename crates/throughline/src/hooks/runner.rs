//! Runs the hooks of one moment, with the input that all moments share.

use std::cell::RefCell;
use std::collections::BTreeMap;
use std::path::Path;
use std::rc::Rc;

use anyhow::{Result, bail};
use futures_util::future::join_all;
use serde_json::{Value, json};

use super::config::{HookConfig, HookSet};
use super::hook::{Hook, HookKind};
use super::moment::Moment;
use super::output::HookOutput;
use super::process::HookExit;
use super::{Caller, http, process, prompt};
use crate::base::secrets::Secrets;
use crate::guard::Guard;

#[derive(Clone)]
pub struct Runner {
    pub config: Rc<HookConfig>,
    pub guard: Rc<Guard>,
    pub secrets: Secrets,
    pub state: Rc<HookState>,
}

/// What a conversation's hooks remember from one moment to the next.
#[derive(Default)]
pub struct HookState {
    /// Why a hook has stopped all work, until the main agent has heeded it.
    pub halt: RefCell<Option<String>>,
    /// Names the user's latest message.
    pub prompt_id: RefCell<Option<String>>,
    /// The hooks of the skills that have been used.
    pub from_skills: RefCell<HookSet>,
    /// The same by the skill's name, with those that were to run once and have.
    pub by_skill: RefCell<BTreeMap<String, HookSet>>,
    /// What hooks in the background have said, and no one has been told yet.
    pub finished: RefCell<Vec<(Moment, HookOutput)>>,
}

impl Runner {
    /// `subject` is the tool, source, trigger or kind of agent that the moment is about.
    pub fn matching(&self, caller: &Caller, moment: Moment, subject: &str) -> Vec<Rc<Hook>> {
        let from_skills = self.state.from_skills.borrow();
        let sets = [&self.config.hooks, &*from_skills, &caller.own_hooks];
        sets.into_iter()
            .flat_map(|set| &set.hooks)
            .filter(|hook| hook.moment == moment && hook.matcher.matches(subject))
            .cloned()
            .collect()
    }

    /// Runs the hooks for `moment` whose matcher fits `subject`.
    pub async fn fire(
        &self,
        caller: &Caller,
        moment: Moment,
        subject: &str,
        fields: Value,
    ) -> Vec<HookOutput> {
        let hooks = self.matching(caller, moment, subject);
        self.run(caller, moment, &hooks, fields).await
    }

    /// Runs `hooks` together, identical ones once. `fields` is the moment's own part of the input.
    pub async fn run(
        &self,
        caller: &Caller,
        moment: Moment,
        hooks: &[Rc<Hook>],
        fields: Value,
    ) -> Vec<HookOutput> {
        if hooks.is_empty() {
            return Vec::new();
        }
        let input = self.input(caller, moment, fields);
        let mut runs = Vec::new();
        for (index, hook) in hooks.iter().enumerate() {
            if hook.once {
                let mut from_skills = self.state.from_skills.borrow_mut();
                from_skills.hooks.retain(|other| !Rc::ptr_eq(other, hook));
            }
            if hooks[..index].iter().any(|other| other.runs_same_as(hook)) {
                continue;
            }
            // The user is being asked something meanwhile, so nothing waits for a notification.
            if hook.in_background || moment == Moment::Notification {
                self.start_in_background(caller.clone(), Rc::clone(hook), input.clone());
            } else {
                runs.push(self.run_one(caller, hook, &input));
            }
        }
        let outputs = join_all(runs).await;
        if let Some(reason) = outputs.iter().find_map(|output| output.halt.as_ref()) {
            let halt = format!("a hook stopped the work: {reason}");
            self.state.halt.replace(Some(halt));
        }
        outputs
    }

    fn start_in_background(&self, caller: Caller, hook: Rc<Hook>, input: String) {
        let runner = self.clone();
        tokio::task::spawn_local(async move {
            let output = runner.run_one(&caller, &hook, &input).await;
            runner
                .state
                .finished
                .borrow_mut()
                .push((hook.moment, output));
        });
    }

    async fn run_one(&self, caller: &Caller, hook: &Hook, input: &str) -> HookOutput {
        let exit = self.run_in_time(caller, hook, input).await;
        HookOutput::new(hook, exit, &self.secrets)
    }

    /// The error completes the sentence "the hook ...".
    async fn run_in_time(&self, caller: &Caller, hook: &Hook, input: &str) -> Result<HookExit> {
        let work = async {
            match &hook.kind {
                HookKind::Callback(id) => self.call_back(id, input).await,
                HookKind::Command(written) => {
                    let command = self.config.command(hook, written, &caller.env_file());
                    process::run(command, input.to_owned()).await
                }
                HookKind::Http(written) => http::post(written, input, &self.config.settings).await,
                HookKind::Prompt(written) => {
                    prompt::ask(written, hook.moment, input, &caller.ask_model).await
                }
            }
        };
        match tokio::time::timeout(hook.timeout, work).await {
            Ok(exit) => exit,
            Err(_) => bail!("timed out after {:?}", hook.timeout),
        }
    }

    async fn call_back(&self, id: &str, input: &str) -> Result<HookExit> {
        let Some(program) = &self.config.program else {
            bail!("is a callback, and no program is there to run it");
        };
        match program.run_hook(id, serde_json::from_str(input)?).await {
            Ok(output) if output.is_object() => Ok(HookExit::printing(&output.to_string())),
            Ok(_) => Ok(HookExit::printing("")),
            Err(error) => bail!("failed: {error:#}"),
        }
    }

    /// The line of JSON that a hook reads.
    fn input(&self, caller: &Caller, moment: Moment, mut input: Value) -> String {
        let session_id = caller.session_dir.file_name().unwrap_or_default();
        input["session_id"] = json!(session_id.to_string_lossy());
        input["transcript_path"] = json!(transcript_in(&caller.session_dir));
        input["cwd"] = json!(self.config.workplace.cwd.to_string_lossy());
        input["permission_mode"] = json!(self.guard.mode().name());
        input["hook_event_name"] = json!(moment.to_string());
        if let Some(id) = &*self.state.prompt_id.borrow() {
            input["prompt_id"] = json!(id);
        }
        if moment.is_about_a_call() || moment.is_a_stop() {
            input["model"] = json!(caller.model);
            input["context_window"] = json!({"context_window_size": caller.window});
            if let Some(level) = &caller.effort {
                input["effort"] = json!({"level": level});
            }
        }
        if let Some(subagent) = &caller.subagent {
            input["agent_id"] = json!(subagent.id);
            input["agent_type"] = json!(subagent.kind);
        }
        format!("{}\n", self.secrets.scrub(&input.to_string()))
    }
}

/// The path of the transcript that is kept in `dir`.
pub fn transcript_in(dir: &Path) -> String {
    let path = dir.join(crate::store::TRANSCRIPT_FILE);
    path.to_string_lossy().into_owned()
}
