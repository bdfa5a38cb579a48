//! Permission modes: what happens to a call that no rule decides.

use anyhow::{Context, Result, ensure};

use crate::project::settings::{Settings, SettingsScope};

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, serde::Serialize)]
#[serde(rename_all = "camelCase")]
pub enum Mode {
    #[default]
    Default,
    AcceptEdits,
    Plan,
    DontAsk,
    BypassPermissions,
}

impl Mode {
    pub const ALL: [Self; 5] = [
        Self::Default,
        Self::AcceptEdits,
        Self::Plan,
        Self::DontAsk,
        Self::BypassPermissions,
    ];

    pub fn name(self) -> &'static str {
        match self {
            Self::Default => "default",
            Self::AcceptEdits => "acceptEdits",
            Self::Plan => "plan",
            Self::DontAsk => "dontAsk",
            Self::BypassPermissions => "bypassPermissions",
        }
    }

    /// What people are shown.
    pub fn label(self) -> &'static str {
        match self {
            Self::Default => "default",
            Self::AcceptEdits => "accept edits",
            Self::Plan => "plan mode",
            Self::DontAsk => "don't ask",
            Self::BypassPermissions => "bypass permissions",
        }
    }

    /// The mode that the settings start a conversation in.
    pub(super) fn chosen(settings: &Settings, warnings: &mut Vec<String>) -> Result<Self> {
        let mut chosen = Self::Default;
        for layer in settings.layers() {
            let Some(name) = layer.get::<String>("permissions.defaultMode")? else {
                continue;
            };
            let source = layer.name();
            if name.trim() == "auto" {
                warnings.push(format!(
                    "{source}: there is no auto mode, so the default mode is used"
                ));
            }
            let mode = Self::named(name.trim()).with_context(|| {
                let names = Self::ALL.map(Self::name).join(", ");
                format!(
                    "{source}: `{}` is not a permission mode; there are {names}",
                    name.trim()
                )
            })?;
            let loosens = matches!(mode, Self::AcceptEdits | Self::BypassPermissions);
            // Anyone may ask for plan mode, and an administrator's default does not end it.
            let would_end_plan = chosen == Self::Plan && layer.scope == SettingsScope::Managed;
            if loosens && (layer.scope == SettingsScope::Project || !layer.trusted) {
                warnings.push(format!(
                    "{source}: a repository cannot choose {name}; pass --permission-mode"
                ));
            } else if mode == Self::Plan || (layer.trusted && !would_end_plan) {
                chosen = mode;
            }
        }
        chosen.ensure_allowed(settings)?;
        Ok(chosen)
    }

    /// Fails if the settings rule this mode out.
    pub fn ensure_allowed(self, settings: &Settings) -> Result<()> {
        for layer in settings.layers().iter().rev() {
            let bypass = layer.get::<String>("permissions.disableBypassPermissionsMode")?;
            ensure!(
                self != Self::BypassPermissions || bypass.as_deref() != Some("disable"),
                "{} does not allow bypassPermissions",
                layer.name()
            );
        }
        Ok(())
    }

    pub fn named(name: &str) -> Option<Self> {
        // These two are Claude Code's.
        if name == "manual" || name == "auto" {
            return Some(Self::Default);
        }
        Self::ALL
            .into_iter()
            .find(|mode| mode.name().eq_ignore_ascii_case(name))
    }
}
