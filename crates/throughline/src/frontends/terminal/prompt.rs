//! The input line: an editor, with completion and history.

use std::path::Path;
use std::rc::Rc;

use crossterm::event::{KeyCode, KeyEvent, KeyModifiers};
use crossterm::style::Stylize;

use super::complete::{Menu, Paths, mention};
use super::editor::Editor;
use super::line::Line;
use super::past::Past;
use super::screen::Frame;
use crate::agent::Shared;
use crate::base::text::counted;

const IMAGE_EXTENSIONS: [&str; 5] = ["png", "jpg", "jpeg", "gif", "webp"];

pub struct Prompt {
    pub editor: Editor,
    pub menu: Option<Menu>,
    /// Each name, with what it does.
    pub commands: Vec<(String, String)>,
    shared: Rc<Shared>,
    past: Past,
    paths: Paths,
    /// Whether what is typed is looked for among earlier prompts.
    searching: bool,
}

impl Prompt {
    pub fn new(shared: Rc<Shared>) -> Self {
        let (editor, menu, commands, paths, searching) = Default::default();
        Self {
            editor,
            menu,
            commands,
            past: Past::new(&shared.host.dirs),
            shared,
            paths,
            searching,
        }
    }

    /// Returns the text, if the key sends it.
    pub fn key(&mut self, key: KeyEvent, width: usize) -> Option<String> {
        use KeyCode::{Char, Down, Enter, Tab, Up};
        let control = key.modifiers == KeyModifiers::CONTROL;
        match key.code {
            Up => self.step(-1, width),
            Down => self.step(1, width),
            Char('p') if control => self.step(-1, width),
            Char('n') if control => self.step(1, width),
            Char('r') if control && self.searching => self.step(1, width),
            Char('r') if control => {
                self.searching = true;
                self.suggest();
            }
            Tab => self.accept(),
            Enter if key.modifiers.is_empty() => return self.enter(),
            _ => {
                self.editor.key(key);
                self.suggest();
            }
        }
        None
    }

    /// Dragging an image into a terminal pastes its path, which becomes a mention.
    pub fn paste(&mut self, text: &str) {
        let is_image = |path: &&String| {
            let extension = Path::new(path).extension().unwrap_or_default();
            IMAGE_EXTENSIONS
                .iter()
                .any(|known| extension.eq_ignore_ascii_case(known))
                && self.shared.host.dirs.absolute(path).is_file()
        };
        let unquoted = shell_words::split(text)
            .ok()
            .filter(|words| words.len() == 1)
            .unwrap_or_default();
        let starts_word = self
            .editor
            .before_cursor()
            .chars()
            .next_back()
            .is_none_or(char::is_whitespace);
        let image = [text.trim().to_owned()]
            .iter()
            .chain(&unquoted)
            .find(is_image)
            .map(|path| mention(path));
        let image = image.filter(|_| starts_word && !self.editor.text().starts_with('!'));
        self.editor.insert(image.as_deref().unwrap_or(text));
        self.dismiss();
    }

    /// Closes the suggestions. Returns whether any were open.
    pub fn dismiss(&mut self) -> bool {
        self.paths = Paths::default();
        std::mem::take(&mut self.searching) | self.menu.take().is_some()
    }

    pub fn frame(&self, placeholder: &str, width: usize) -> Frame {
        let (mark, placeholder) = match self.editor.text() {
            _ if self.searching => ("? ".dark_yellow(), "Search earlier prompts"),
            text if text.starts_with('!') => ("› ".dark_magenta(), placeholder),
            _ => ("› ".dark_cyan(), placeholder),
        };
        self.editor
            .frame(mark.bold().into(), placeholder.dim().into(), width)
    }

    fn enter(&mut self) -> Option<String> {
        let typed = self.editor.before_cursor();
        if let Some(rest) = typed.strip_suffix('\\') {
            self.editor.replace(rest.len()..typed.len(), "\n");
            return None;
        }
        // Enter picks a suggestion, and sends only if that is a command or is what was typed.
        if let Some(menu) = &self.menu {
            let typed = &typed[menu.start..];
            let sends =
                !self.searching && (typed.starts_with('/') || menu.selected().trim_end() == typed);
            self.accept();
            if !sends {
                return None;
            }
        }
        self.dismiss();
        let text = Some(
            self.editor
                .take()
                .trim_end()
                .trim_start_matches('\n')
                .to_owned(),
        )
        .filter(|t| !t.is_empty())?;
        self.past.add(&self.shared.host.secrets.scrub(&text));
        Some(text)
    }

    fn step(&mut self, step: isize, width: usize) {
        if let Some(menu) = &mut self.menu {
            menu.select(step);
        } else if !self.editor.move_rows(step, width)
            && let Some(entry) = self.past.browse(step, self.editor.text())
        {
            self.editor.set(&entry);
        }
    }

    fn accept(&mut self) {
        let Some(menu) = self.menu.take() else {
            return self.suggest();
        };
        if std::mem::take(&mut self.searching) {
            return self.editor.set(menu.selected());
        }
        self.editor.replace(
            menu.start..self.editor.before_cursor().len(),
            menu.selected(),
        );
        self.suggest();
    }

    fn suggest(&mut self) {
        let (text, before) = (self.editor.text(), self.editor.before_cursor());
        let start = before.trim_end_matches(|c: char| !c.is_whitespace()).len();
        let ends_word = text[before.len()..]
            .chars()
            .next()
            .is_none_or(char::is_whitespace);
        self.menu = match before[start..].split_at_checked(1).filter(|_| ends_word) {
            _ if self.searching => Menu::of_prompts(self.past.entries(), text),
            Some(("/", name)) if start == 0 => Menu::of_commands(&self.commands, name),
            Some(("@", path)) => self.paths.menu(&self.shared.host.dirs, start, path),
            _ => {
                self.paths = Paths::default();
                None
            }
        };
    }
}

/// What the user sent, as the scrollback keeps it.
pub fn echo(text: &str, width: usize) -> Vec<Line> {
    const MOST_ROWS: usize = 20;
    let mut rows = Line::from(text.bold()).hang("› ".dark_cyan().bold(), width);
    if rows.len() > MOST_ROWS + 1 {
        let more = rows.drain(MOST_ROWS..).count();
        rows.push(format!("  … {}", counted(more, "more line")).dim().into());
    }
    rows
}
