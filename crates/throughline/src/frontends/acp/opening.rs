//! What `session/new`, `session/load` and `session/resume` ask for, as a session's options.

use std::path::{Path, PathBuf};

use agent_client_protocol_schema::v1::{Error, McpServer, SessionId};
use serde::Deserialize;
use serde_json::{Map, Value, json};

use super::rpc::{explained, invalid_params, read_params};
use crate::base::dirs::Dirs;
use crate::session;
use crate::session::protocol::{Options, Start};

#[derive(Clone, Copy, PartialEq)]
pub enum OpenMethod {
    New,
    /// Resume, and replay the conversation to the editor.
    Load,
    Resume,
}

pub struct OpenRequest {
    pub id: Value,
    pub method: OpenMethod,
    pub session: SessionId,
    pub dirs: Dirs,
    pub options: Options,
}

/// What the three methods have in common. The schema's own types pass over a server or a directory
/// that they cannot read, whereas the user should hear of it.
#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct OpenParams {
    session_id: Option<SessionId>,
    cwd: PathBuf,
    mcp_servers: Option<Vec<McpServer>>,
    additional_directories: Option<Vec<String>>,
}

impl OpenRequest {
    pub fn read(
        id: Value,
        method: OpenMethod,
        params: &Value,
        mut options: Options,
    ) -> Result<Self, Error> {
        let params: OpenParams = read_params(params)?;
        let dirs = dirs_at(&params.cwd)?;
        let session = match (method, params.session_id) {
            (OpenMethod::New, _) => {
                let new_id = uuid::Uuid::new_v4();
                options.session_id = Some(new_id);
                SessionId::new(new_id.to_string())
            }
            (_, Some(session)) if session::stored::exists(&dirs, &session.0) => session,
            (_, Some(session)) => {
                let problem = format!("no conversation has the id {session}");
                return Err(explained(Error::resource_not_found(None), problem));
            }
            (_, None) => return Err(invalid_params("missing field `sessionId`")),
        };
        let more_dirs = params.additional_directories.unwrap_or_default();
        options.additional_dirs.extend(more_dirs);
        let servers = server_config(params.mcp_servers.unwrap_or_default())?;
        options.mcp_config.push(servers.to_string().into());
        Ok(Self {
            id,
            method,
            session,
            dirs,
            options,
        })
    }

    /// Prepares to open the session a second time. One in which nothing was said was not kept, and
    /// starts again under its id.
    pub fn resume_if_stored(&mut self) {
        if session::stored::exists(&self.dirs, &self.session.0) {
            self.method = OpenMethod::Resume;
            self.options.session_id = None;
        }
    }

    pub fn start(&self) -> Start {
        if self.method == OpenMethod::New {
            return Start::New;
        }
        Start::Resume {
            id: Some(self.session.to_string()),
            fork: false,
        }
    }
}

pub fn dirs_at(cwd: &Path) -> Result<Dirs, Error> {
    if !cwd.is_absolute() {
        return Err(invalid_params("`cwd` must be an absolute path"));
    }
    Dirs::new(cwd).map_err(invalid_params)
}

/// The editor's servers, as `--mcp-config` would give them.
fn server_config(servers: Vec<McpServer>) -> Result<Value, Error> {
    let mut entries = Map::new();
    for server in servers {
        match server {
            McpServer::Stdio(server) => {
                let mut env = Map::new();
                for variable in server.env {
                    env.insert(variable.name, json!(variable.value));
                }
                let entry = json!({"command": server.command, "args": server.args, "env": env});
                entries.insert(server.name, entry);
            }
            McpServer::Http(server) => {
                let mut headers = Map::new();
                for header in server.headers {
                    headers.insert(header.name, json!(header.value));
                }
                let entry = json!({"type": "http", "url": server.url, "headers": headers});
                entries.insert(server.name, entry);
            }
            _ => return Err(invalid_params("an MCP server must use stdio or http")),
        }
    }
    Ok(json!({"mcpServers": entries}))
}

/// The error for a session that could not be opened. An editor meets "authentication required" by
/// showing the ways to authenticate.
pub fn failure(cause: &str) -> Error {
    if cause.contains("no API key") {
        explained(Error::auth_required(), cause)
    } else {
        explained(Error::internal_error(), cause)
    }
}
