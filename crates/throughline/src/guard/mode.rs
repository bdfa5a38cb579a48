//! Permission modes: what happens to a call that no rule decides.

use anyhow::{Context, Result, ensure};

use crate::project::settings::{Scope, Settings};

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
    const ALL: [Self; 5] = [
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

    /// The mode that a launch starts in.
    pub(super) fn chosen(settings: &Settings, warnings: &mut Vec<String>) -> Result<Self> {
        let (mut chosen, mut bypass_forbidden_by) = (Self::Default, None);
        for layer in settings.layers() {
            if layer
                .get::<String>("permissions.disableBypassPermissionsMode")?
                .is_some_and(|v| v == "disable")
            {
                bypass_forbidden_by = Some(layer.name());
            }
            let Some(name) = layer.get::<String>("permissions.defaultMode")? else {
                continue;
            };
            let mode = match name.trim() {
                "manual" => Self::Default,
                "auto" => {
                    warnings.push(format!(
                        "{}: there is no auto mode, so the default mode is used",
                        layer.name()
                    ));
                    Self::Default
                }
                name => Self::ALL
                    .into_iter()
                    .find(|mode| mode.name().eq_ignore_ascii_case(name))
                    .with_context(|| {
                        let names = Self::ALL.map(Self::name).join(", ");
                        format!(
                            "{}: `{name}` is not a permission mode; there are {names}",
                            layer.name()
                        )
                    })?,
            };
            let loosens = matches!(mode, Self::AcceptEdits | Self::BypassPermissions);
            if loosens && (layer.scope == Scope::Project || !layer.trusted) {
                warnings.push(format!(
                    "{}: a repository cannot choose {name}; pass --permission-mode",
                    layer.name()
                ));
            } else if mode == Self::Plan
                || (layer.trusted && (chosen, layer.scope) != (Self::Plan, Scope::Managed))
            {
                chosen = mode;
            }
        }
        if let Some(source) = bypass_forbidden_by {
            ensure!(
                chosen != Self::BypassPermissions,
                "{source} does not allow bypassPermissions"
            );
        }
        Ok(chosen)
    }
}
