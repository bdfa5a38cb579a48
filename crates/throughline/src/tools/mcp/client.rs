//! Our side of a connection: what a server is told of us, and may ask or tell us.

#![expect(
    deprecated,
    reason = "the protocol has deprecated roots, but servers still ask for them"
)]

use std::path::PathBuf;
use std::sync::Arc;

use reqwest::Url;
use rmcp::model::{
    ClientCapabilities, ClientConfig, Implementation, ListRootsResult, ProtocolVersion, Root,
};
use rmcp::service::{NotificationContext, RequestContext};
use rmcp::{ClientHandler, ErrorData, RoleClient};
use tokio::sync::Notify;

pub struct Client {
    roots: Vec<Root>,
    /// Notified when the server's tools or prompts change.
    pub offer_changed: Arc<Notify>,
}

impl Client {
    pub fn new(directories: &[PathBuf]) -> Self {
        let addresses = directories
            .iter()
            .filter_map(|dir| Url::from_file_path(dir).ok());
        Self {
            roots: addresses.map(Root::new).collect(),
            offer_changed: Arc::default(),
        }
    }
}

impl ClientHandler for Client {
    fn get_info(&self) -> ClientConfig {
        let mut capabilities = ClientCapabilities::default();
        capabilities.roots = Some(Default::default());
        ClientConfig::new(
            capabilities,
            Implementation::new("throughline", env!("CARGO_PKG_VERSION")),
        )
        .with_protocol_version(ProtocolVersion::LATEST_WITH_INITIALIZE)
    }

    async fn list_roots(
        &self,
        _: RequestContext<RoleClient>,
    ) -> Result<ListRootsResult, ErrorData> {
        Ok(ListRootsResult::new(self.roots.clone()))
    }

    async fn on_tool_list_changed(&self, _: NotificationContext<RoleClient>) {
        self.offer_changed.notify_one();
    }

    async fn on_prompt_list_changed(&self, _: NotificationContext<RoleClient>) {
        self.offer_changed.notify_one();
    }
}
