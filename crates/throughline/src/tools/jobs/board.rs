//! The background commands of a whole conversation, subagents' included, as its user sees them.

use std::cell::{Cell, OnceCell, RefCell};
use std::fmt;
use std::rc::Rc;
use std::time::Instant;

use tokio::sync::Notify;
use tokio::task::AbortHandle;

use super::StartedCommand;
use crate::base::process::Capture;

#[derive(Default)]
pub struct JobBoard {
    running: RefCell<Vec<Rc<Job>>>,
    /// Those that have ended by themselves, until the user has been told.
    ended: RefCell<Vec<Rc<Job>>>,
    last_number: Cell<usize>,
    changes: Notify,
    releases: Notify,
}

pub struct Job {
    pub number: usize,
    pub script: String,
    pub started: Instant,
    pub output: Rc<RefCell<Capture>>,
    end: OnceCell<JobEnd>,
    follower: OnceCell<AbortHandle>,
}

#[derive(Clone, PartialEq)]
pub enum JobEnd {
    Exited(i32),
    /// It could not be followed, for this reason.
    Lost(String),
    Stopped,
    StoppedByUser,
}

impl fmt::Display for JobEnd {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Exited(code) => write!(f, "exit code {code}"),
            Self::Lost(reason) => f.write_str(reason),
            Self::Stopped => f.write_str("stopped"),
            Self::StoppedByUser => f.write_str("stopped by the user"),
        }
    }
}

impl Job {
    /// `None` while it runs.
    pub fn end(&self) -> Option<&JobEnd> {
        self.end.get()
    }
}

impl JobBoard {
    pub(super) fn follow(self: &Rc<Self>, command: StartedCommand) -> Rc<Job> {
        self.last_number.set(self.last_number.get() + 1);
        let job = Rc::new(Job {
            number: self.last_number.get(),
            script: command.script,
            started: Instant::now(),
            output: command.output,
            end: OnceCell::new(),
            follower: OnceCell::new(),
        });
        let board = Rc::clone(self);
        let followed = Rc::clone(&job);
        let follower = tokio::task::spawn_local(async move {
            let end = match command.exit.await {
                Ok(code) => JobEnd::Exited(code),
                Err(error) => JobEnd::Lost(error.to_string()),
            };
            board.take_off(&followed, end);
            board.ended.borrow_mut().push(followed);
        });
        let _ = job.follower.set(follower.abort_handle());
        self.running.borrow_mut().push(Rc::clone(&job));
        self.changes.notify_one();
        job
    }

    /// Ends `job`, unless it has ended already.
    pub fn stop(&self, job: &Job, end: JobEnd) {
        if let Some(follower) = job.follower.get() {
            follower.abort();
        }
        self.take_off(job, end);
    }

    fn take_off(&self, job: &Job, end: JobEnd) {
        let _ = job.end.set(end);
        self.running
            .borrow_mut()
            .retain(|other| other.number != job.number);
        self.changes.notify_one();
    }

    pub fn running(&self) -> Vec<Rc<Job>> {
        self.running.borrow().clone()
    }

    pub fn take_ended(&self) -> Vec<Rc<Job>> {
        self.ended.take()
    }

    /// Waits until a command starts or ends. It is safe to cancel.
    pub async fn changed(&self) {
        self.changes.notified().await;
    }

    /// Has everyone who is waiting for a command leave it to the background.
    pub fn release(&self) {
        self.releases.notify_waiters();
    }

    pub(super) async fn released(&self) {
        self.releases.notified().await;
    }
}
