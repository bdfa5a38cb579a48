use anyhow::Result;

use crate::base::dirs::Dirs;
use crate::project::settings::Settings;

pub struct Hooks;

impl Hooks {
    pub fn new(_dirs: &Dirs, _settings: &Settings) -> Result<Self> {
        Ok(Self)
    }
}
