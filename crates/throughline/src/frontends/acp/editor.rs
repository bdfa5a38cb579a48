//! What the editor can do, and the files that are open in it.

use std::path::Path;
use std::rc::Rc;
use std::time::Duration;

use agent_client_protocol_schema::v1::{
    ClientCapabilities, ReadTextFileRequest, ReadTextFileResponse, SessionId, WriteTextFileRequest,
};
use futures_util::FutureExt;
use futures_util::future::LocalBoxFuture;
use serde_json::Value;

use super::rpc::EditorLine;
use crate::base::client::Buffers;
use crate::base::print::print_to_stderr;

/// An editor answers from memory. One that has not by now is stuck, and the disk has to do.
const READ_PATIENCE: Duration = Duration::from_secs(10);

/// The editor, as one session addresses it.
#[derive(Clone)]
pub struct Editor {
    pub line: Rc<EditorLine>,
    pub capabilities: Rc<ClientCapabilities>,
    pub session: SessionId,
}

impl Editor {
    pub fn shows_notices(&self) -> bool {
        let session = self.capabilities.session.as_ref();
        session.is_some_and(|session| session.notices.is_some())
    }

    pub fn shows_compactions(&self) -> bool {
        let session = self.capabilities.session.as_ref();
        session.is_some_and(|session| session.compaction.is_some())
    }

    pub fn shows_forms(&self) -> bool {
        let elicitation = self.capabilities.elicitation.as_ref();
        elicitation.is_some_and(|elicitation| elicitation.form.is_some())
    }
}

impl Buffers for Editor {
    fn read(&self, path: &Path) -> LocalBoxFuture<'_, Option<String>> {
        let request = ReadTextFileRequest::new(self.session.clone(), path);
        async move {
            let reading = self.line.request("fs/read_text_file", request);
            let response: ReadTextFileResponse = tokio::time::timeout(READ_PATIENCE, reading)
                .await
                .ok()?
                .ok()?;
            Some(response.content)
        }
        .boxed_local()
    }

    fn replace(&self, path: &Path, text: &str) {
        if !self.capabilities.fs.write_text_file {
            return;
        }
        let request = WriteTextFileRequest::new(self.session.clone(), path, text);
        let line = Rc::clone(&self.line);
        tokio::task::spawn_local(async move {
            if let Err(error) = line.request::<Value>("fs/write_text_file", request).await {
                print_to_stderr(&format!("the editor did not update its buffer: {error:#}"));
            }
        });
    }
}
