//! Reads what is typed, on a thread of its own.
//!
//! Crossterm parses the bytes, and takes two Escs that it reads together for one. They come together
//! over a slow connection and from tmux. So this counts the bytes that wait before crossterm gets
//! to read them, which its own stream of events would not allow.

use std::io::{self, Read, Write};
use std::os::unix::net::UnixStream;
use std::thread;
use std::time::Duration;

use crossterm::event::{self, Event, KeyCode};
use rustix::event::{PollFd, PollFlags, poll};
use rustix::io::{Errno, ioctl_fionread};
use tokio::signal::unix::{Signal, SignalKind, signal};
use tokio::sync::mpsc::{UnboundedReceiver, UnboundedSender, unbounded_channel};

/// Crossterm leaves the rest of a burst unread until it is announced again, at the next frame.
const PAUSE_WHILE_UNREAD: Duration = Duration::from_millis(2);

/// Dropping it leaves the keyboard to another program.
pub struct Keyboard {
    events: UnboundedReceiver<Event>,
    /// A byte wakes the thread, and closing it ends the thread.
    waker: UnixStream,
    resizes: Signal,
}

impl Keyboard {
    pub fn listen() -> io::Result<Self> {
        let (sender, events) = unbounded_channel();
        let (waker, woken) = UnixStream::pair()?;
        waker.set_nonblocking(true)?;
        let resizes = signal(SignalKind::window_change())?;
        thread::spawn(move || read_events(woken, &sender));
        Ok(Self {
            events,
            waker,
            resizes,
        })
    }

    /// `None` once the terminal has gone. It is safe to cancel.
    pub async fn next(&mut self) -> Option<Event> {
        loop {
            tokio::select! {
                event = self.events.recv() => return event,
                // Crossterm has an event for it, which the thread has to fetch.
                Some(()) = self.resizes.recv() => {
                    let _ = self.waker.write(&[0]);
                }
            }
        }
    }
}

fn read_events(mut woken: UnixStream, sender: &UnboundedSender<Event>) -> io::Result<()> {
    loop {
        let waiting_bytes = ioctl_fionread(io::stdin())? as usize;
        let mut events = Vec::new();
        while !sender.is_closed() && event::poll(Duration::ZERO)? {
            events.push(event::read()?);
        }
        if events.is_empty() && waiting_bytes > 0 {
            thread::sleep(PAUSE_WHILE_UNREAD);
        }
        for event in with_every_escape(events, waiting_bytes) {
            let _ = sender.send(event);
        }
        if !wait_for_more(&mut woken)? {
            return Ok(());
        }
    }
}

/// `events`, or one Esc for each of the `bytes` that they were made of, if they were all Escs. A
/// terminal that spells Esc as a longer sequence loses none.
fn with_every_escape(events: Vec<Event>, bytes: usize) -> Vec<Event> {
    let escape = Event::Key(KeyCode::Esc.into());
    let has_lost_some = events.len() < bytes && bytes <= 2 * events.len();
    if has_lost_some && events.iter().all(|event| *event == escape) {
        return vec![escape; bytes];
    }
    events
}

/// Returns false if the terminal has gone, or the [`Keyboard`] has.
fn wait_for_more(woken: &mut UnixStream) -> io::Result<bool> {
    let terminal = io::stdin();
    let mut watched = [
        PollFd::new(&terminal, PollFlags::IN),
        PollFd::new(&*woken, PollFlags::IN),
    ];
    while let Err(error) = poll(&mut watched, None) {
        if error != Errno::INTR {
            return Err(error.into());
        }
    }
    let [typed, wakes] = watched.map(|one| one.revents());
    if typed.intersects(PollFlags::HUP | PollFlags::ERR | PollFlags::NVAL) {
        return Ok(false);
    }
    Ok(wakes.is_empty() || woken.read(&mut [0])? > 0)
}
