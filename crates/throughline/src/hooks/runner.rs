//! Runs the hooks of one moment, with the input that all moments share.

use std::cell::RefCell;
use std::path::Path;
use std::rc::Rc;

use futures_util::future::join_all;
use serde_json::{Value, json};

use super::config::{Hook, HookConfig, Moment};
use super::output::HookOutput;
use super::{Caller, process};
use crate::base::secrets::Secrets;
use crate::guard::Guard;

pub struct Runner {
    pub config: Rc<HookConfig>,
    pub guard: Rc<Guard>,
    secrets: Secrets,
    /// Why a hook has stopped all work, until the main agent has heeded it.
    pub halt: RefCell<Option<String>>,
}

impl Runner {
    pub fn new(config: Rc<HookConfig>, guard: Rc<Guard>, secrets: Secrets) -> Self {
        Self {
            config,
            guard,
            secrets,
            halt: RefCell::default(),
        }
    }

    /// Runs the hooks for `moment` whose matcher fits `subject`.
    pub async fn fire(
        &self,
        caller: &Caller,
        moment: Moment,
        subject: &str,
        fields: Value,
    ) -> Vec<HookOutput> {
        let hooks = self.config.matching(moment, subject);
        self.run(caller, moment, &hooks, fields).await
    }

    /// Runs `hooks` together, identical ones once. `fields` is the moment's own part of the input.
    pub async fn run(
        &self,
        caller: &Caller,
        moment: Moment,
        hooks: &[&Hook],
        fields: Value,
    ) -> Vec<HookOutput> {
        if hooks.is_empty() {
            return Vec::new();
        }
        let input = self.input(caller, moment, fields);
        let mut runs = Vec::new();
        for (index, hook) in hooks.iter().enumerate() {
            if hooks[..index].iter().any(|other| other.runs_same_as(hook)) {
                continue;
            }
            let command = self.config.command(hook, &caller.env_file());
            let run = process::run(command, input.clone(), hook.timeout);
            if hook.in_background {
                tokio::task::spawn_local(run);
            } else {
                runs.push(async move { HookOutput::new(hook, run.await, &self.secrets) });
            }
        }
        let outputs = join_all(runs).await;
        if let Some(reason) = outputs.iter().find_map(|output| output.halt.as_ref()) {
            let halt = format!("a hook stopped the work: {reason}");
            self.halt.replace(Some(halt));
        }
        outputs
    }

    /// The line of JSON that a hook reads.
    fn input(&self, caller: &Caller, moment: Moment, mut input: Value) -> String {
        let session_id = caller.session_dir.file_name().unwrap_or_default();
        input["session_id"] = json!(session_id.to_string_lossy());
        input["transcript_path"] = json!(transcript_in(&caller.session_dir));
        input["cwd"] = json!(self.config.dirs.cwd.to_string_lossy());
        input["permission_mode"] = json!(self.guard.mode().name());
        input["hook_event_name"] = json!(moment.to_string());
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
