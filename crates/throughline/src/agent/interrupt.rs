//! Stopping the work in hand, without losing what it has done.

use std::cell::Cell;
use std::fmt;

use tokio::sync::Notify;

/// The user's wish to stop. It holds for a conversation's main agent and all of its subagents.
///
/// Whoever runs an agent does so inside [`unless_raised`](Self::unless_raised), and so does the
/// agent itself wherever it has something to save, such as half a reply. The innermost wait ends
/// first. The code after it must not wait again, since the waits around it end straight afterwards.
#[derive(Default)]
pub struct Interrupt {
    is_raised: Cell<bool>,
    waiters: Notify,
}

/// The error with which interrupted work ends.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Interrupted;

impl Interrupt {
    pub fn raise(&self) {
        self.is_raised.set(true);
        self.waiters.notify_waiters();
    }

    /// Makes ready for the next input.
    pub fn clear(&self) {
        self.is_raised.set(false);
    }

    /// Call before starting anything new.
    pub fn check(&self) -> Result<(), Interrupted> {
        if self.is_raised.get() {
            return Err(Interrupted);
        }
        Ok(())
    }

    /// Waits until the interrupt is raised.
    pub async fn raised(&self) {
        while !self.is_raised.get() {
            self.waiters.notified().await;
        }
    }

    /// Runs `work` until it ends or the interrupt is raised. Then `work` is polled one last time,
    /// and dropped, which ends any command or request that it has running.
    pub async fn unless_raised<T>(&self, work: impl Future<Output = T>) -> Result<T, Interrupted> {
        tokio::select! {
            biased;
            done = work => Ok(done),
            () = self.raised() => Err(Interrupted),
        }
    }
}

impl fmt::Display for Interrupted {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("interrupted")
    }
}

impl std::error::Error for Interrupted {}
