//! A conversation with a user. Front ends reach it through [`protocol`] alone.
//!
//! `serve` is the task that takes their commands. It hands one input at a time to a `Session`
//! (in `turns`), which gives it to the agent or to one of the slash `commands`.

mod alerts;
mod commands;
mod history;
mod lookout;
mod opened;
pub mod protocol;
mod queue;
mod recap;
mod report;
mod results;
mod serve;
mod services;
mod status_line;
pub mod stored;
#[cfg(test)]
mod tests;
mod turns;
mod window_map;

use std::rc::Rc;

use anyhow::Result;
pub use commands::{is_aside, is_exit};
use protocol::{Command, Opening, Update, WindowMap};
pub use services::picture_from_base64;
use tokio::sync::mpsc;

use crate::agent::{self, Agent, Listener, Role, Shared, Start};
use crate::host::{Host, autocompact};
use crate::store::{self, Transcript, sessions};

/// Where a session's updates go.
type Outlet = Rc<dyn Fn(Update)>;

/// A front end's way to send commands to its session.
#[derive(Clone)]
pub struct Handle(mpsc::UnboundedSender<Command>);

impl Handle {
    /// A session that has closed ignores commands.
    pub fn send(&self, command: Command) {
        let _ = self.0.send(command);
    }
}

/// Starts a session as a task on this thread. It calls `listener` with each update as it happens.
pub fn start(opening: Opening, listener: impl Fn(Update) + 'static) -> Handle {
    let (sender, commands) = mpsc::unbounded_channel();
    tokio::task::spawn_local(serve::run(opening, commands, Rc::new(listener)));
    Handle(sender)
}

/// The window of the conversation that `start` would open. It needs no key, runs no hook and
/// stores nothing.
pub fn preview(
    host: Rc<Host>,
    start: Start,
    listener: impl Fn(Update) + 'static,
) -> Result<WindowMap> {
    let outlet: Outlet = Rc::new(listener);
    let shared = Shared::new(host, notices_to(&outlet), false)?;
    match start {
        Start::New => preview_new(shared),
        Start::Resume { id, .. } => preview_stored(&shared.host, id.as_deref()),
    }
}

fn preview_new(shared: Rc<Shared>) -> Result<WindowMap> {
    let host = &shared.host;
    let scratch = tempfile::tempdir()?;
    let transcript = Transcript::create(scratch.path(), &host.dirs.cwd, host.secrets.clone())?;
    let provider = Rc::new(host.offline_provider()?);
    let mut agent = Agent::new(
        Rc::clone(&shared),
        transcript,
        provider,
        Role::for_launch(host)?,
    )?;
    if let Err(error) = agent::set_up(&mut agent) {
        if agent.context().items().is_empty() {
            return Err(error);
        }
        // Instructions that are too large to work with are just what the map is for.
        shared.warn(format!("{error:#}"));
    }
    Ok(WindowMap::new(agent.context(), &agent.policy()))
}

fn preview_stored(host: &Host, id: Option<&str>) -> Result<WindowMap> {
    let stored = match id {
        Some(id) => sessions::find(&host.dirs, id)?,
        None => sessions::latest(&host.dirs)?,
    };
    let context = store::read_context(&stored.dir)?;
    let policy = autocompact::policy(host, context.model())?;
    Ok(WindowMap::new(&context, &policy))
}

/// A listener for agents that passes their notices on as updates.
fn notices_to(outlet: &Outlet) -> Listener {
    let outlet = Rc::clone(outlet);
    Rc::new(move |source, notice| outlet(Update::Notice(source.clone(), notice)))
}

/// Runs `work` on another thread. Reading a long transcript can take seconds, and the session's
/// own thread has to go on hearing the user meanwhile.
async fn off_thread<T: Send + 'static>(
    work: impl FnOnce() -> Result<T> + Send + 'static,
) -> Result<T> {
    tokio::task::spawn_blocking(work).await?
}
