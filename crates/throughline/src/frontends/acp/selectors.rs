//! The mode, the model and the effort, as the menus that an editor offers.

use agent_client_protocol_schema::v1::{
    Error, SessionConfigOption, SessionConfigOptionCategory, SessionConfigOptionValue,
    SessionConfigSelectOption, SessionMode, SessionModeState, SetSessionConfigOptionRequest,
};

use super::rpc::invalid_params;
use crate::session::protocol::{EFFORTS, Mode, Opened, Status};

const MODE: &str = "mode";
const MODEL: &str = "model";
const EFFORT: &str = "effort";
/// Stands for the effort while none has been chosen.
const DEFAULT_EFFORT: &str = "default";

/// What the user has picked from a menu.
pub enum Selection {
    Mode(Mode),
    Model(String),
    /// `None` leaves it to the model.
    Effort(Option<String>),
}

impl Selection {
    pub fn of(request: &SetSessionConfigOptionRequest) -> Result<Self, Error> {
        let SessionConfigOptionValue::ValueId { value } = &request.value else {
            return Err(invalid_params("the value must be one of the option's"));
        };
        let value = value.to_string();
        match &*request.config_id.0 {
            MODE => Self::mode(&value),
            MODEL => Ok(Self::Model(value)),
            EFFORT if value == DEFAULT_EFFORT => Ok(Self::Effort(None)),
            EFFORT => Ok(Self::Effort(Some(value))),
            other => Err(invalid_params(format!("there is no option {other}"))),
        }
    }

    pub fn mode(name: &str) -> Result<Self, Error> {
        let mode = Mode::named(name);
        let mode = mode.ok_or_else(|| invalid_params(format!("there is no mode {name}")))?;
        Ok(Self::Mode(mode))
    }
}

/// What each menu offers, and what is selected in it.
#[derive(Default)]
pub struct Selectors {
    pub mode: Mode,
    pub modes: Vec<Mode>,
    /// The name that selects the model in use.
    pub model: String,
    models: Vec<ModelEntry>,
    pub effort: Option<String>,
}

struct ModelEntry {
    name: String,
    label: String,
}

impl Selectors {
    pub fn of(opened: &Opened) -> Self {
        let mut selectors = Self {
            mode: opened.mode,
            modes: opened.modes.clone(),
            ..Self::default()
        };
        for offered in &opened.models {
            selectors.offer_model(&offered.full_name, &offered.alias);
        }
        selectors.follow(&opened.status);
        selectors
    }

    /// Takes the model and the effort from `status`, and returns whether either has changed.
    pub fn follow(&mut self, status: &Status) -> bool {
        let name = &status.model_name;
        if self.model == *name && self.effort == status.effort {
            return false;
        }
        self.offer_model(name, &status.model);
        self.model = name.clone();
        self.effort = status.effort.clone();
        true
    }

    fn offer_model(&mut self, name: &str, label: &str) {
        if !self.models.iter().any(|entry| entry.name == name) {
            self.models.push(ModelEntry {
                name: name.to_owned(),
                label: label.to_owned(),
            });
        }
    }

    /// The modes, for an editor that does not know config options.
    pub fn mode_state(&self) -> SessionModeState {
        let mut modes = Vec::new();
        for &mode in &self.modes {
            modes.push(SessionMode::new(mode.name(), label(mode)));
        }
        SessionModeState::new(self.mode.name(), modes)
    }

    pub fn config_options(&self) -> Vec<SessionConfigOption> {
        let mut modes = Vec::new();
        for &mode in &self.modes {
            modes.push(SessionConfigSelectOption::new(mode.name(), label(mode)));
        }
        let mut models = Vec::new();
        for ModelEntry { name, label } in &self.models {
            let option = SessionConfigSelectOption::new(name.clone(), label);
            models.push(option.description(name.clone()));
        }
        let mut efforts = Vec::new();
        // An effort that has been chosen can be changed, but not unset.
        if self.effort.is_none() {
            efforts.push(SessionConfigSelectOption::new(DEFAULT_EFFORT, "default"));
        }
        for level in EFFORTS {
            efforts.push(SessionConfigSelectOption::new(level, level));
        }
        let effort = self.effort.as_deref().unwrap_or(DEFAULT_EFFORT).to_owned();
        vec![
            SessionConfigOption::select(MODE, "Mode", self.mode.name(), modes)
                .category(SessionConfigOptionCategory::Mode),
            SessionConfigOption::select(MODEL, "Model", self.model.clone(), models)
                .category(SessionConfigOptionCategory::Model),
            SessionConfigOption::select(EFFORT, "Effort", effort, efforts)
                .category(SessionConfigOptionCategory::ThoughtLevel),
        ]
    }
}

fn label(mode: Mode) -> &'static str {
    match mode {
        Mode::Default => "Ask first",
        Mode::AcceptEdits => "Accept edits",
        Mode::Plan => "Plan",
        Mode::DontAsk => "Refuse what is not allowed",
        Mode::BypassPermissions => "Bypass permissions",
    }
}
