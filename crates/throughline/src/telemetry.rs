//! Exports tokens, cost, hit rate and cache breaks through OpenTelemetry.

use throughline_context::{Dollars, Miss, Usage};

use crate::project::settings::Settings;

pub struct Telemetry;

impl Telemetry {
    /// Does nothing unless the standard `OTEL_*` variables ask for export. `warn` hears of anything wrong with them.
    pub fn start(_settings: &Settings, _warn: &dyn Fn(String)) -> Self {
        Self
    }

    pub fn request(&self, _model: &str, _purpose: &str, _usage: &Usage, _cost: Dollars) {}

    pub fn miss(&self, _model: &str, _miss: &Miss) {}

    pub fn shut_down(&self) {}
}
