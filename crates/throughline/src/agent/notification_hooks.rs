//! Starts the Notification hooks when the user is needed.

use std::rc::Rc;
use std::time::Duration;

use tokio::task::JoinHandle;

use super::Agent;
use super::hooking::caller;

/// How long Claude Code waits for the user's next message before it notifies them.
const IDLE_AFTER: Duration = Duration::from_secs(60);

/// Starts the Notification hooks for a question that the user is about to be asked.
pub(super) async fn announce_question(agent: &Agent, tool: &str) {
    let message = format!("Throughline needs your permission to use {tool}");
    let hooks = &agent.shared.hooks;
    hooks
        .notification(&caller(agent), "permission_prompt", &message)
        .await;
}

/// Starts the Notification hooks once the user has been away for a while, unless it is dropped.
pub struct IdleAlarm(JoinHandle<()>);

impl IdleAlarm {
    pub fn set(agent: &Agent) -> Self {
        let shared = Rc::clone(&agent.shared);
        let caller = caller(agent);
        Self(tokio::task::spawn_local(async move {
            tokio::time::sleep(IDLE_AFTER).await;
            let message = "Throughline is waiting for your input";
            shared
                .hooks
                .notification(&caller, "idle_prompt", message)
                .await;
        }))
    }
}

impl Drop for IdleAlarm {
    fn drop(&mut self) {
        self.0.abort();
    }
}
