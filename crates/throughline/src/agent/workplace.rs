//! What a subagent's definition gives it beyond its parent's surroundings: a worktree, MCP servers
//! and hooks of its own.

use std::rc::Rc;

use anyhow::{Context, Result};

use super::{Agent, Shared};
use crate::hooks::{HookOwner, HookSet};
use crate::project::AgentDefinition;
use crate::project::worktree::Worktree;
use crate::tools::mcp::Servers;

/// Enough of a random id to tell a checkout's worktrees apart.
const NAME_CHARS: usize = 8;

pub(super) struct Workplace {
    pub shared: Rc<Shared>,
    pub hooks: HookSet,
    worktree: Option<Worktree>,
    own_servers: Option<Servers>,
}

impl Workplace {
    pub async fn open(parent: &Agent, definition: &AgentDefinition) -> Result<Self> {
        let mut workplace = Self {
            shared: Rc::clone(&parent.shared),
            hooks: HookSet::default(),
            worktree: None,
            own_servers: None,
        };
        if let Err(error) = workplace.furnish(parent, definition).await {
            workplace.close().await;
            return Err(error.context(format!("the agent {} cannot start", definition.name)));
        }
        Ok(workplace)
    }

    async fn furnish(&mut self, parent: &Agent, definition: &AgentDefinition) -> Result<()> {
        let host = &parent.host;
        let name = &definition.name;
        let is_trusted = host.trusted || !definition.is_repositorys;
        if is_trusted {
            self.hooks = host.hooks.in_header(&definition.hooks, HookOwner::Agent)?;
        }
        for server in &definition.shared_servers {
            if host.servers.named(server).is_none() {
                parent.shared.warn(format!(
                    "the agent {name} counts on the MCP server {server}, and there is none"
                ));
            }
        }

        let mut dirs = host.dirs.clone();
        if definition.is_isolated {
            let id = uuid::Uuid::new_v4().to_string();
            let checkout = dirs.clone();
            let open = move || Worktree::open(&checkout, &format!("agent-{}", &id[..NAME_CHARS]));
            let worktree = self
                .worktree
                .insert(tokio::task::spawn_blocking(open).await??);
            dirs = host.dirs.moved_to(&worktree.counterpart(&dirs))?;
        }
        let mut servers = host.servers.clone();
        if is_trusted && !definition.own_servers.is_empty() {
            let (own, warnings) =
                Servers::start_for_agent(&dirs, &host.settings, &definition.own_servers)
                    .await
                    .context("`mcpServers`")?;
            for warning in warnings {
                parent.shared.warn(warning);
            }
            servers = servers.with(&own);
            self.own_servers = Some(own);
        }
        if self.worktree.is_some() || self.own_servers.is_some() {
            self.shared = parent.shared.on(host.for_subagent(dirs, servers)?);
        }
        Ok(())
    }

    /// Stops its servers and removes its worktree. If that has changes it stays, and the sentence
    /// that says so is returned.
    pub async fn close(self) -> Option<String> {
        // After an interrupt there is no waiting: the report has to be recorded at once.
        if let Some(servers) = self.own_servers {
            tokio::task::spawn_local(async move { servers.shut_down().await });
        }
        let worktree = self.worktree?;
        if self.shared.interrupt.check().is_err() {
            return worktree.close();
        }
        tokio::task::spawn_blocking(|| worktree.close())
            .await
            .ok()?
    }
}
