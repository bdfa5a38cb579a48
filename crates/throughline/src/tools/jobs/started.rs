//! A command that has been started, and that may yet be left to run in the background.

use std::cell::RefCell;
use std::io;
use std::pin::pin;
use std::rc::Rc;
use std::time::Duration;

use futures_util::future::{FutureExt, LocalBoxFuture};
use tokio::time::{interval, sleep};

use super::JobBoard;
use crate::base::process::{Capture, Running};

/// However fast a command prints, its last lines are passed on only this often.
const TAIL_INTERVAL: Duration = Duration::from_millis(100);

/// Dropping it ends the command.
pub struct StartedCommand {
    pub script: String,
    pub output: Rc<RefCell<Capture>>,
    pub(super) exit: LocalBoxFuture<'static, io::Result<i32>>,
}

/// Why a wait for a command is over.
#[derive(Clone, Copy, PartialEq)]
pub enum Waited {
    Exited(i32),
    TimedOut,
    /// The user wants it in the background.
    Released,
}

impl StartedCommand {
    pub fn new(script: String, running: Running) -> Self {
        let output = Rc::new(RefCell::new(Capture::default()));
        let capture = Rc::clone(&output);
        let exit = running.finish(move |bytes| capture.borrow_mut().push(bytes));
        Self {
            script,
            output,
            exit: exit.boxed_local(),
        }
    }

    /// Keeps `resource` until the command has ended.
    pub fn holding(mut self, resource: impl Sized + 'static) -> Self {
        let exit = self.exit;
        self.exit = Box::pin(async move {
            let _resource = resource;
            exit.await
        });
        self
    }

    /// Waits for at most `limit`, and shows `on_tail` the last lines whenever they change.
    pub async fn wait(
        &mut self,
        limit: Duration,
        board: &JobBoard,
        on_tail: impl Fn(String),
    ) -> io::Result<Waited> {
        let mut deadline = pin!(sleep(limit));
        let mut released = pin!(board.released());
        let mut ticks = interval(TAIL_INTERVAL);
        let mut shown = String::new();
        loop {
            tokio::select! {
                code = &mut self.exit => return Ok(Waited::Exited(code?)),
                () = &mut deadline => return Ok(Waited::TimedOut),
                () = &mut released => return Ok(Waited::Released),
                _ = ticks.tick() => {}
            }
            let tail = self.output.borrow().last_lines();
            if tail != shown {
                shown.clone_from(&tail);
                on_tail(tail);
            }
        }
    }
}
