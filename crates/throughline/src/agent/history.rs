//! Commands that move about in a conversation, or between conversations.

use anyhow::{Result, bail};

use super::Agent;

impl Agent {
    pub(super) async fn clear_command(&mut self) -> Result<String> {
        bail!("not in this build")
    }

    pub(super) async fn resume_command(&mut self, _arguments: &str) -> Result<String> {
        bail!("not in this build")
    }

    pub(super) async fn rewind_command(&mut self, _arguments: &str) -> Result<String> {
        bail!("not in this build")
    }

    pub(super) async fn uncompact_command(&mut self) -> Result<String> {
        bail!("not in this build")
    }

    pub(super) async fn summary_command(&mut self, _arguments: &str) -> Result<String> {
        bail!("not in this build")
    }

    pub(super) fn pin_command(&mut self, _arguments: &str) -> Result<String> {
        bail!("not in this build")
    }
}
