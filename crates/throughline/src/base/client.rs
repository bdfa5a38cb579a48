//! What the program that drives a session can do for it. A front end implements these, and the
//! modules below call them without knowing which protocol is spoken.

use std::path::Path;

use anyhow::Result;
use futures_util::future::LocalBoxFuture;
use serde_json::Value;

/// Code that runs inside the driving program. Dropping a future withdraws its request.
pub trait Callbacks {
    /// Gives the callback `id` what a command hook would read, and returns what one would print.
    fn run_hook(&self, id: &str, input: Value) -> LocalBoxFuture<'_, Result<Value>>;

    /// Gives a JSON-RPC message to the program's own MCP server, and returns its answer.
    fn send_to_server(&self, server: &str, message: Value) -> LocalBoxFuture<'_, Result<Value>>;
}

/// The files that are open in an editor.
pub trait Buffers {
    /// The file as the editor has it, saved or not. `None` if the editor does not say.
    fn read(&self, path: &Path) -> LocalBoxFuture<'_, Option<String>>;

    /// Has the editor show `text`, which is what has just been written to the file.
    fn replace(&self, path: &Path, text: &str);
}
