//! The binary in a pseudo-terminal, and the screen that a person would see.

use std::fs::Permissions;
use std::io::{Read, Write};
use std::os::unix::fs::PermissionsExt;
use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};

use portable_pty::{Child, CommandBuilder, MasterPty, PtySize, native_pty_system};

use crate::support::{Turn, World, bash, wait_until};

pub const ESC: &str = "\x1b";
pub const UP: &str = "\x1b[A";
pub const DOWN: &str = "\x1b[B";
pub const SHIFT_TAB: &str = "\x1b[Z";
pub const LEFT: &str = "\x1b[D";
pub const CTRL_B: &str = "\x02";
pub const CTRL_D: &str = "\x04";
pub const CTRL_O: &str = "\x0f";
pub const ALLOWED: [&str; 2] = ["--allowedTools", "Write,Edit,Bash"];
/// Tall enough that nothing scrolls away.
const ROWS: u16 = 200;

pub struct Pty {
    child: Box<dyn Child>,
    master: Box<dyn MasterPty>,
    keyboard: Box<dyn Write>,
    /// The screen, and every byte that made it.
    seen: Arc<Mutex<(vt100::Parser, Vec<u8>)>>,
}

/// A command that runs until the file `go` exists.
pub fn held() -> Turn {
    bash("touch held; until [ -e go ]; do sleep 0.02; done")
}

/// The part of `screen` between the banner and the status, which is the same in every run.
pub fn conversation_on(screen: &str) -> String {
    let rows = screen.lines().skip_while(|row| !row.starts_with('›'));
    let rows = rows.take_while(|row| !row.starts_with("───"));
    rows.map(str::trim_end).collect::<Vec<_>>().join("\n")
}

/// Puts a shell script on the `PATH` that this returns.
pub fn install(world: &World, program: &str, script: &str) -> String {
    let bin = world.home.join("bin");
    world.write(bin.join(program), format!("#!/bin/sh\n{script}\n"));
    std::fs::set_permissions(bin.join(program), Permissions::from_mode(0o755)).unwrap();
    format!("{}:{}", bin.display(), std::env::var("PATH").unwrap())
}

impl Pty {
    /// Starts a turn that lasts until the file `go` exists.
    pub fn in_mid_turn(world: &World) -> Self {
        world.script([held()]);
        let pty = Self::start(world, &[&ALLOWED[..], &["--", "begin"]].concat());
        wait_until("the command runs", || world.exists("held"));
        pty
    }

    /// Waits until the terminal has been sent `sequence`.
    #[track_caller]
    pub fn is_sent(&self, sequence: &str) {
        self.wait(sequence, |_| self.bytes().contains(sequence));
    }

    pub fn start(world: &World, args: &[&str]) -> Self {
        Self::start_with(world, args, 100, &[])
    }

    pub fn start_with(world: &World, args: &[&str], cols: u16, variables: &[(&str, &str)]) -> Self {
        let pty = Self::spawn(world, args, cols, variables);
        pty.shows("───");
        pty
    }

    /// Does not wait for the input line.
    pub fn spawn(world: &World, args: &[&str], cols: u16, variables: &[(&str, &str)]) -> Self {
        let pair = native_pty_system()
            .openpty(PtySize {
                rows: ROWS,
                cols,
                ..PtySize::default()
            })
            .unwrap();
        let mut command = CommandBuilder::new(env!("CARGO_BIN_EXE_throughline"));
        command.args(args);
        command.cwd(&world.repo);
        command.env_clear();
        world
            .environment()
            .into_iter()
            .for_each(|(name, value)| command.env(name, value));
        variables
            .iter()
            .for_each(|(name, value)| command.env(name, value));
        let seen = Arc::new(Mutex::new((vt100::Parser::new(ROWS, cols, 0), Vec::new())));
        let (mut output, shared) = (pair.master.try_clone_reader().unwrap(), Arc::clone(&seen));
        std::thread::spawn(move || {
            let mut chunk = [0; 8192];
            while let Ok(length @ 1..) = output.read(&mut chunk) {
                let (parser, bytes) = &mut *shared.lock().unwrap();
                parser.process(&chunk[..length]);
                bytes.extend(&chunk[..length]);
            }
        });
        let (child, keyboard) = (
            pair.slave.spawn_command(command).unwrap(),
            pair.master.take_writer().unwrap(),
        );
        Self {
            child,
            master: pair.master,
            keyboard,
            seen,
        }
    }

    pub fn press(&mut self, keys: &str) -> &mut Self {
        self.keyboard.write_all(keys.as_bytes()).unwrap();
        self
    }

    pub fn paste(&mut self, text: &str) -> &mut Self {
        self.press(&format!("\x1b[200~{text}\x1b[201~"))
    }

    pub fn enter(&mut self, text: &str) -> &mut Self {
        self.press(text).press("\r")
    }

    /// Waits until `text` is on the screen, and returns the screen.
    #[track_caller]
    pub fn shows(&self, text: &str) -> String {
        self.wait(text, |screen| screen.contains(text))
    }

    /// The same, once the agent has stopped working.
    #[track_caller]
    pub fn rests_on(&self, text: &str) -> String {
        self.wait(text, |screen| {
            screen.contains(text) && !screen.contains("Esc interrupts")
        })
    }

    #[track_caller]
    pub fn wait(&self, what: &str, holds: impl Fn(&str) -> bool) -> String {
        let deadline = Instant::now() + Duration::from_secs(60);
        loop {
            // The cursor is hidden while a frame is half drawn.
            let (screen, is_whole) = self.look(|screen| (screen.contents(), !screen.hide_cursor()));
            if is_whole && holds(&screen) {
                return screen;
            }
            assert!(
                Instant::now() < deadline,
                "gave up waiting for {what:?} on:\n{screen}"
            );
            std::thread::sleep(Duration::from_millis(10));
        }
    }

    pub fn look<T>(&self, at: impl FnOnce(&vt100::Screen) -> T) -> T {
        at(self.seen.lock().unwrap().0.screen())
    }

    /// The cell at which `text` first starts, on a row without wide characters.
    pub fn cell(&self, text: &str) -> vt100::Cell {
        self.look(|screen| {
            let column = |row: String| row.find(text).map(|at| row[..at].chars().count() as u16);
            let found = screen
                .rows(0, u16::MAX)
                .zip(0..)
                .find_map(|(row, n)| screen.cell(n, column(row)?));
            found.unwrap().clone()
        })
    }

    pub fn bytes(&self) -> String {
        String::from_utf8_lossy(&self.seen.lock().unwrap().1).into_owned()
    }

    pub fn resize(&self, cols: u16) {
        self.seen
            .lock()
            .unwrap()
            .0
            .screen_mut()
            .set_size(ROWS, cols);
        self.master
            .resize(PtySize {
                rows: ROWS,
                cols,
                ..PtySize::default()
            })
            .unwrap();
    }

    pub fn is_raw(&self) -> bool {
        !format!("{:?}", self.master.get_termios().unwrap().local_flags).contains("ICANON")
    }

    pub fn signal(&self, name: &str) {
        let id = self.child.process_id().unwrap().to_string();
        assert!(
            std::process::Command::new("sh")
                .args(["-c", "kill -s $0 $1", name, &id])
                .status()
                .unwrap()
                .success()
        );
    }

    pub fn exit_code(&mut self) -> u32 {
        wait_until("it exits", || self.child.try_wait().unwrap().is_some());
        self.child.wait().unwrap().exit_code()
    }
}

impl Drop for Pty {
    fn drop(&mut self) {
        if self.child.try_wait().is_ok_and(|status| status.is_none()) {
            let _ = self.child.kill();
            let _ = self.child.wait();
        }
    }
}
