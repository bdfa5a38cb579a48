//! A front end's side of a session: commands go in, and updates wait here until they are read.

use tokio::sync::mpsc::{UnboundedReceiver, unbounded_channel};

use crate::base::dirs::Dirs;
use crate::session;
use crate::session::protocol::{Command, Opening, Options, Place, Start, Update};

pub struct SessionLink {
    handle: session::Handle,
    updates: UnboundedReceiver<Update>,
}

impl SessionLink {
    /// Starts a session whose questions the front end answers.
    pub fn interactive(dirs: Dirs, options: Options, start: Start) -> Self {
        Self::open(Opening {
            place: Place::Directory(Box::new(dirs), Box::new(options)),
            start,
            can_ask: true,
        })
    }

    /// Starts a session in which there is no one to ask.
    pub fn unattended(dirs: Dirs, options: Options, start: Start) -> Self {
        Self::open(Opening {
            place: Place::Directory(Box::new(dirs), Box::new(options)),
            start,
            can_ask: false,
        })
    }

    pub fn open(opening: Opening) -> Self {
        let (sender, updates) = unbounded_channel();
        let handle = session::start(opening, move |update| {
            // A front end that has gone away needs no more updates.
            let _ = sender.send(update);
        });
        Self { handle, updates }
    }

    /// A way to send commands from another task.
    pub fn handle(&self) -> session::Handle {
        self.handle.clone()
    }

    pub fn send(&self, command: Command) {
        self.handle.send(command);
    }

    /// Waits for an update. There are none after [`Update::Closed`]. It is safe to cancel.
    pub async fn next_update(&mut self) -> Option<Update> {
        let update = self.updates.recv().await?;
        self.close_after(&update);
        Some(update)
    }

    /// An update that has come already, if there is one.
    pub fn ready_update(&mut self) -> Option<Update> {
        let update = self.updates.try_recv().ok()?;
        self.close_after(&update);
        Some(update)
    }

    fn close_after(&mut self, update: &Update) {
        if matches!(update, Update::Closed { .. }) {
            self.updates.close();
        }
    }
}
