//! The terminal's modes, which are put back however the program ends, and the signals that end it.

use std::io::{self, Write};
use std::sync::atomic::{AtomicBool, Ordering};

use anyhow::{Context, Result, ensure};
use crossterm::event::{
    DisableBracketedPaste, EnableBracketedPaste, KeyboardEnhancementFlags,
    PopKeyboardEnhancementFlags, PushKeyboardEnhancementFlags,
};
use crossterm::{cursor, execute, terminal};
use tokio::signal::unix::{Signal, SignalKind, signal};

static IS_RAW: AtomicBool = AtomicBool::new(false);

/// The terminal is in raw mode for as long as this lives.
pub struct Raw(());

impl Raw {
    pub fn enter() -> Result<Self> {
        // The message of a panic is printed before anything is dropped. The program outlives other threads' panics.
        let (report, this_thread) = (std::panic::take_hook(), std::thread::current().id());
        std::panic::set_hook(Box::new(move |panic| {
            if std::thread::current().id() == this_thread {
                restore();
            }
            report(panic);
        }));
        let raw = Self(());
        take_over().context("cannot set up the terminal; -p runs without one")?;
        Ok(raw)
    }

    /// Stops the program until the shell resumes it.
    pub fn suspend(&self) -> io::Result<()> {
        restore();
        rustix::process::kill_current_process_group(rustix::process::Signal::TSTP)?;
        take_over()
    }

    /// Lends the terminal to the user's editor, and returns what they made of `text`.
    pub async fn edit(&self, text: &str) -> Result<String> {
        let chosen = ["VISUAL", "EDITOR"]
            .into_iter()
            .flat_map(std::env::var)
            .find(|name| !name.trim().is_empty());
        let editor = chosen.unwrap_or_else(|| "vi".to_owned());
        let mut file = tempfile::Builder::new().suffix(".md").tempfile()?;
        file.write_all(text.as_bytes())?;
        let mut command = tokio::process::Command::new("sh");
        command
            .args(["-c", &format!("exec {editor} \"$0\"")])
            .arg(file.path())
            .kill_on_drop(true);
        restore();
        let status = command.status().await;
        take_over()?;
        ensure!(
            status?.success(),
            "the editor `{editor}` failed, so the draft is as it was; EDITOR chooses another"
        );
        let edited = std::fs::read(file.path())?;
        Ok(String::from_utf8_lossy(&edited)
            .trim_start_matches('\u{feff}')
            .trim_end()
            .to_owned())
    }
}

impl Drop for Raw {
    fn drop(&mut self) {
        restore();
    }
}

fn take_over() -> io::Result<()> {
    terminal::enable_raw_mode()?;
    IS_RAW.store(true, Ordering::Relaxed);
    // This is how Shift+Enter is told from Enter. Asking whether it is supported would cost a round trip.
    let keys = PushKeyboardEnhancementFlags(KeyboardEnhancementFlags::DISAMBIGUATE_ESCAPE_CODES);
    execute!(io::stdout(), EnableBracketedPaste, keys)
}

fn restore() {
    if IS_RAW.swap(false, Ordering::Relaxed) {
        let _ = execute!(
            io::stdout(),
            PopKeyboardEnhancementFlags,
            DisableBracketedPaste,
            cursor::Show
        );
        let _ = terminal::disable_raw_mode();
    }
}

pub struct Signals([Signal; 4]);

impl Signals {
    pub fn listen() -> io::Result<Self> {
        let kinds = [
            SignalKind::hangup(),
            SignalKind::terminate(),
            SignalKind::interrupt(),
            SignalKind::quit(),
        ];
        let [hangup, terminate, interrupt, quit] = kinds.map(signal);
        Ok(Self([hangup?, terminate?, interrupt?, quit?]))
    }

    /// Waits for a signal to stop, and returns the exit code for it.
    pub async fn stop(&mut self) -> u8 {
        let [hangup, terminate, interrupt, quit] = &mut self.0;
        128 + tokio::select! {
            _ = hangup.recv() => 1,
            _ = interrupt.recv() => 2,
            _ = quit.recv() => 3,
            _ = terminate.recv() => 15,
        }
    }
}
