//! The signals that ask a front end to stop.

use std::io;

use futures_util::future::select_all;
use tokio::signal::unix::{Signal, SignalKind, signal};

/// By the shells' convention, a program that a signal stops exits with this plus its number.
const SIGNAL_EXIT_BASE: u8 = 128;

pub struct StopSignals {
    listeners: Vec<(SignalKind, Signal)>,
}

impl StopSignals {
    /// From here on, these signals do not end the process by themselves. `kinds` is not empty.
    pub fn listen(kinds: &[SignalKind]) -> io::Result<Self> {
        let mut listeners = Vec::new();
        for &kind in kinds {
            listeners.push((kind, signal(kind)?));
        }
        Ok(Self { listeners })
    }

    /// Waits for one of the signals, and returns the exit code for it. It is safe to cancel.
    pub async fn received(&mut self) -> u8 {
        let waits = self.listeners.iter_mut().map(|(kind, listener)| {
            Box::pin(async move {
                listener.recv().await;
                *kind
            })
        });
        let (kind, _, _) = select_all(waits).await;
        exit_code(kind)
    }
}

pub fn exit_code(kind: SignalKind) -> u8 {
    SIGNAL_EXIT_BASE + kind.as_raw_value() as u8
}
