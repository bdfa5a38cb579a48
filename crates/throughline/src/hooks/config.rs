//! The `hooks` setting, in Claude Code's shape. Skills and agents have the same in their headers.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::rc::Rc;

use anyhow::{Context, Result};
use serde::Deserialize;
use serde_json::{Map, Value};

use super::hook::{CommandHook, Hook, HookKind, Matcher};
use super::moment::Moment;
use crate::base::client::Callbacks;
use crate::base::dirs::Dirs;
use crate::guard::environment::Environment;
use crate::guard::managed_switch;
use crate::project::settings::{Settings, SettingsScope};

/// The hooks that may run in this launch.
#[derive(Clone)]
pub struct HookConfig {
    pub(super) hooks: HookSet,
    dirs: Dirs,
    pub(super) settings: Settings,
    /// Where the agent works, which for a subagent may be a worktree.
    pub(super) workplace: Dirs,
    environment: Rc<Environment>,
    /// Whether hooks may come from anywhere but the managed settings.
    allows_unmanaged: bool,
    /// The program that runs the hooks that are callbacks.
    pub(super) program: Option<Rc<dyn Callbacks>>,
}

/// Hooks that were read together.
#[derive(Clone, Default)]
pub struct HookSet {
    pub(super) hooks: Vec<Rc<Hook>>,
    /// The events, types and fields that were given and are not supported.
    unsupported: BTreeSet<String>,
}

#[derive(Deserialize)]
#[serde(expecting = r#"an object such as {"matcher": "Bash", "hooks": [...]}"#)]
struct GroupSetting {
    matcher: Option<String>,
    hooks: Vec<Value>,
}

/// What a set of hooks is written in.
#[derive(Clone, Copy, PartialEq)]
pub enum HookOwner {
    Settings,
    Skill,
    Agent,
}

impl HookConfig {
    /// A malformed hook is an error, since it may be there to stop something.
    pub fn load(dirs: &Dirs, settings: &Settings) -> Result<Rc<Self>> {
        let mut hooks = HookSet::default();
        for layer in settings.trusted_layers() {
            if !may_have_hooks(layer.scope, settings)? {
                continue;
            }
            let moments = layer.get("hooks")?.unwrap_or_default();
            let home = layer.directory_above(dirs);
            hooks
                .add_all(moments, HookOwner::Settings, home, dirs)
                .with_context(|| layer.name())?;
        }
        Ok(Rc::new(Self {
            hooks,
            dirs: dirs.clone(),
            settings: settings.clone(),
            workplace: dirs.clone(),
            environment: Rc::new(Environment::new(settings)?),
            program: None,
            allows_unmanaged: may_have_hooks(SettingsScope::User, settings)?,
        }))
    }

    /// The same hooks for an agent that works in `workplace`. `CLAUDE_PROJECT_DIR` stays where it
    /// was, since a worktree lacks the scripts that are not committed.
    pub fn moved_to(&self, workplace: &Dirs) -> Rc<Self> {
        Rc::new(Self {
            workplace: workplace.clone(),
            ..self.clone()
        })
    }

    /// These and the hooks of the program that drives the agent. They are its own code, so no setting
    /// turns them off, and one that would never run is an error.
    pub fn with_callbacks(
        &self,
        program: &Rc<dyn Callbacks>,
        moments: Map<String, Value>,
    ) -> Result<Rc<Self>> {
        let mut callbacks = HookSet::default();
        callbacks.add_all(moments, HookOwner::Settings, None, &self.dirs)?;
        if let Some(what) = callbacks.unsupported.first() {
            anyhow::bail!("a hook cannot be registered: {what} is not supported");
        }
        let mut config = self.clone();
        config.hooks.extend(&callbacks);
        config.program = Some(Rc::clone(program));
        Ok(Rc::new(config))
    }

    /// The hooks in the header of a skill or an agent that is trusted.
    pub fn in_header(&self, written: &Value, owner: HookOwner) -> Result<HookSet> {
        let mut hooks = HookSet::default();
        if self.allows_unmanaged && !written.is_null() {
            let moments = Map::deserialize(written).context("`hooks` is not valid")?;
            hooks.add_all(moments, owner, None, &self.dirs)?;
        }
        Ok(hooks)
    }

    /// What of the settings' hooks will not run, and why. `tools` are the built-in tools' names.
    pub fn problems(&self, tools: &[String]) -> Vec<String> {
        self.problems_of(&self.hooks, tools)
    }

    pub fn problems_of(&self, set: &HookSet, tools: &[String]) -> Vec<String> {
        let mut problems = Vec::new();
        if !set.unsupported.is_empty() {
            let names: Vec<&str> = set.unsupported.iter().map(String::as_str).collect();
            problems.push(format!(
                "some hooks will not run, as these are not supported: {}",
                names.join(", ")
            ));
        }
        for hook in &set.hooks {
            let moment = hook.moment;
            for field in &hook.ignored_fields {
                problems.push(format!("`{field}` has no effect in a {moment} hook"));
            }
            if let Some(script) =
                hook.missing_script(self.working_dir(hook), self.project_dir(hook))
            {
                let script = self.dirs.name(&script);
                problems.push(format!(
                    "a {moment} hook cannot run: {script} is missing or not executable"
                ));
            }
            if let Some(subjects) = moment.fixed_subjects()
                && !subjects.iter().any(|subject| hook.matcher.matches(subject))
            {
                let subjects = subjects.join(", ");
                problems.push(format!(
                    "a {moment} hook will never run: its matcher fits none of {subjects}"
                ));
            }
            if let Matcher::Names(names) = &hook.matcher
                && moment.is_about_a_call()
                && !names.iter().any(|name| name.matches("__").count() > 1)
                && !tools.iter().any(|tool| hook.matcher.matches(tool))
            {
                let names = names.join(" or ");
                problems.push(format!(
                    "a {moment} hook will never run: there is no tool named {names}"
                ));
            }
        }
        problems
    }

    /// The process to start for `hook`. A SessionStart hook may add exports to `env_file`.
    pub(super) fn command(&self, hook: &Hook, written: &CommandHook, env_file: &Path) -> Command {
        let project = self.project_dir(hook);
        let mut command;
        if let Some(args) = &written.args {
            // There is no shell to expand the variable.
            let expand =
                |text: &String| text.replace("${CLAUDE_PROJECT_DIR}", &project.to_string_lossy());
            command = Command::new(expand(&written.command));
            command.args(args.iter().map(expand));
        } else {
            command = Command::new(written.shell.as_deref().unwrap_or("sh"));
            command.args(["-c", &written.command]);
        }
        self.environment.apply(&mut command);
        command.current_dir(self.working_dir(hook));
        command.env("CLAUDE_PROJECT_DIR", project);
        if hook.moment == Moment::SessionStart {
            command.env("CLAUDE_ENV_FILE", env_file);
        }
        command
    }

    fn working_dir<'a>(&'a self, hook: &'a Hook) -> &'a Path {
        hook.home.as_deref().unwrap_or(&self.workplace.cwd)
    }

    fn project_dir<'a>(&'a self, hook: &'a Hook) -> &'a Path {
        hook.home.as_deref().unwrap_or(self.dirs.claude_project())
    }
}

impl HookSet {
    /// Adds the hooks of `other` to these.
    pub fn extend(&mut self, other: &Self) {
        self.hooks.extend(other.hooks.iter().cloned());
    }

    fn add_all(
        &mut self,
        moments: Map<String, Value>,
        owner: HookOwner,
        home: Option<PathBuf>,
        dirs: &Dirs,
    ) -> Result<()> {
        for (name, groups) in moments {
            let Some(moment) = Moment::named(&name) else {
                self.unsupported.insert(format!("the event {name}"));
                continue;
            };
            let hooks = self.parse(moment, groups, dirs);
            for mut hook in hooks.with_context(|| format!("the {name} hooks are not valid"))? {
                hook.home = home.clone();
                // An agent's own stop is a subagent's stop.
                if owner == HookOwner::Agent && moment == Moment::Stop {
                    hook.moment = Moment::SubagentStop;
                }
                if hook.once && owner != HookOwner::Skill {
                    hook.ignored_fields.push("once".to_owned());
                }
                self.hooks.push(Rc::new(hook));
            }
        }
        Ok(())
    }

    fn parse(&mut self, moment: Moment, groups: Value, dirs: &Dirs) -> Result<Vec<Hook>> {
        let mut hooks = Vec::new();
        for group in Vec::<GroupSetting>::deserialize(groups)? {
            let matcher = group.matcher.unwrap_or_default();
            for entry in group.hooks {
                if let Some(kind) = HookKind::parse(&entry)? {
                    hooks.push(Hook::new(moment, &matcher, kind, &entry, dirs)?);
                } else {
                    let kind = entry["type"].as_str().unwrap_or_default();
                    self.unsupported.insert(format!("the type {kind}"));
                }
            }
        }
        Ok(hooks)
    }
}

/// Whether the hooks in the settings of `scope` run. Only an administrator can disable their own.
fn may_have_hooks(scope: SettingsScope, settings: &Settings) -> Result<bool> {
    let mut disabled_by = None;
    for layer in settings.trusted_layers() {
        if let Some(is_disabled) = layer.get::<bool>("disableAllHooks")? {
            disabled_by = is_disabled.then_some(layer.scope);
        }
    }
    if scope == SettingsScope::Managed {
        return Ok(disabled_by != Some(SettingsScope::Managed));
    }
    Ok(disabled_by.is_none() && !managed_switch(settings, "allowManagedHooksOnly")?)
}
