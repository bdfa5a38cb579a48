//! The terminal's modes, which are put back however the program ends.

use std::io::{self, Write};
use std::sync::atomic::{AtomicBool, Ordering};

use anyhow::{Context, Result, ensure};
use crossterm::event::{
    DisableBracketedPaste, DisableFocusChange, EnableBracketedPaste, EnableFocusChange,
    KeyboardEnhancementFlags, PopKeyboardEnhancementFlags, PushKeyboardEnhancementFlags,
};
use crossterm::style::Print;
use crossterm::{cursor, execute, terminal};
use rustix::termios::{OptionalActions, tcgetattr, tcsetattr};

const SAVE_TITLE: &str = "\x1b[22;2t";
const RESTORE_TITLE: &str = "\x1b[23;2t";

static IS_RAW: AtomicBool = AtomicBool::new(false);
static IS_ON_ALTERNATE_SCREEN: AtomicBool = AtomicBool::new(false);

/// The terminal is in raw mode for as long as this lives.
pub struct RawMode(());

impl RawMode {
    pub fn enter() -> Result<Self> {
        // The message of a panic is printed before anything is dropped, so the hook has to restore
        // the terminal. The program outlives a panic on any other thread.
        let report = std::panic::take_hook();
        let this_thread = std::thread::current().id();
        std::panic::set_hook(Box::new(move |panic| {
            if std::thread::current().id() == this_thread {
                leave_raw_mode();
            }
            report(panic);
        }));
        let raw = Self(());
        enter_raw_mode().context("cannot set up the terminal; -p runs without one")?;
        Ok(raw)
    }

    /// Wakes the keyboard's reader if it has left input unread.
    ///
    /// Crossterm reads a kilobyte, and if that holds an event it waits for new input, whatever is
    /// left. Setting the terminal's modes, even to what they are, makes Linux announce the rest.
    pub fn announce_unread_input(&self) -> io::Result<()> {
        let keyboard = io::stdin();
        if rustix::io::ioctl_fionread(&keyboard)? > 0 {
            let modes = tcgetattr(&keyboard)?;
            tcsetattr(&keyboard, OptionalActions::Now, &modes)?;
        }
        Ok(())
    }

    /// Stops the program until the shell resumes it.
    pub fn suspend(&self) -> io::Result<()> {
        leave_raw_mode();
        rustix::process::kill_current_process_group(rustix::process::Signal::TSTP)?;
        enter_raw_mode()
    }

    /// Lends the terminal to the user's editor, and returns what they made of `text`.
    pub async fn run_editor(&self, text: &str) -> Result<String> {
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
        leave_raw_mode();
        let status = command.status().await;
        enter_raw_mode()?;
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

impl Drop for RawMode {
    fn drop(&mut self) {
        leave_raw_mode();
    }
}

pub fn enter_alternate_screen() -> io::Result<()> {
    IS_ON_ALTERNATE_SCREEN.store(true, Ordering::Relaxed);
    execute!(io::stdout(), terminal::EnterAlternateScreen)
}

pub fn leave_alternate_screen() -> io::Result<()> {
    if IS_ON_ALTERNATE_SCREEN.swap(false, Ordering::Relaxed) {
        execute!(io::stdout(), terminal::LeaveAlternateScreen)?;
    }
    Ok(())
}

fn enter_raw_mode() -> io::Result<()> {
    terminal::enable_raw_mode()?;
    IS_RAW.store(true, Ordering::Relaxed);
    // This is how Shift+Enter is told from Enter. Asking whether the terminal supports it would
    // cost a round trip.
    let keys = PushKeyboardEnhancementFlags(KeyboardEnhancementFlags::DISAMBIGUATE_ESCAPE_CODES);
    execute!(
        io::stdout(),
        EnableBracketedPaste,
        EnableFocusChange,
        Print(SAVE_TITLE),
        keys
    )
}

fn leave_raw_mode() {
    let _ = leave_alternate_screen();
    if IS_RAW.swap(false, Ordering::Relaxed) {
        let _ = execute!(
            io::stdout(),
            PopKeyboardEnhancementFlags,
            DisableBracketedPaste,
            DisableFocusChange,
            Print(RESTORE_TITLE),
            cursor::Show
        );
        let _ = terminal::disable_raw_mode();
    }
}

#[cfg(test)]
mod tests {
    use std::io::Read;

    use portable_pty::{CommandBuilder, PtySize, native_pty_system};

    use super::*;

    const IN_PSEUDO_TERMINAL: &str = "THROUGHLINE_TEST_PANICS";

    /// The test runs itself in a pseudo-terminal, and there it panics.
    #[test]
    fn a_panic_restores_the_terminal() {
        if std::env::var_os(IN_PSEUDO_TERMINAL).is_some() {
            // Only the hook is on trial, so nothing is left for unwinding to drop.
            std::mem::forget(RawMode::enter().unwrap());
            enter_alternate_screen().unwrap();
            panic!("on purpose");
        }
        let pty = native_pty_system().openpty(PtySize::default()).unwrap();
        let mut command = CommandBuilder::new(std::env::current_exe().unwrap());
        command.args(["a_panic_restores_the_terminal", "--nocapture"]);
        command.env(IN_PSEUDO_TERMINAL, "1");
        command.env("RUST_BACKTRACE", "0");
        let mut child = pty.slave.spawn_command(command).unwrap();
        drop(pty.slave);
        let mut output = Vec::new();
        // Reading ends in an error once the other side has closed.
        let _ = pty
            .master
            .try_clone_reader()
            .unwrap()
            .read_to_end(&mut output);
        child.wait().unwrap();

        let mut terminal = vt100::Parser::new(50, 100, 0);
        terminal.process(&output);
        assert!(terminal.screen().contents().contains("on purpose"));
        assert!(!terminal.screen().alternate_screen());
        assert!(!terminal.screen().bracketed_paste());
        assert!(format!("{:?}", pty.master.get_termios().unwrap().local_flags).contains("ICANON"));
    }
}
