//! The input line: an editor, with completion and history.

use std::ops::Range;
use std::path::Path;

use crossterm::event::{KeyCode, KeyEvent, KeyModifiers};
use crossterm::style::Stylize;
use tempfile::TempPath;

use super::chips::Chips;
use super::complete::{Menu, mention};
use super::editor::Editor;
use super::history::PromptHistory;
use super::path_search::PathSearch;
use super::screen::ScreenFrame;
use crate::base::dirs::Dirs;
use crate::base::secrets::Secrets;
use crate::session::protocol::SlashCommand;

const IMAGE_EXTENSIONS: [&str; 5] = ["png", "jpg", "jpeg", "gif", "webp"];

pub struct InputLine {
    pub editor: Editor,
    pub menu: Option<Menu>,
    pub commands: Vec<SlashCommand>,
    /// What is kept out of the saved history.
    pub secrets: Secrets,
    dirs: Dirs,
    chips: Chips,
    history: PromptHistory,
    /// Present while an `@mention` is being typed.
    path_search: Option<PathSearch>,
    /// Whether what is typed is looked for among earlier messages.
    is_searching_history: bool,
}

impl InputLine {
    pub fn new(dirs: Dirs) -> Self {
        Self {
            editor: Editor::default(),
            menu: None,
            commands: Vec::new(),
            secrets: Secrets::default(),
            history: PromptHistory::new(&dirs),
            dirs,
            chips: Chips::default(),
            path_search: None,
            is_searching_history: false,
        }
    }

    /// Returns the text, if the key sends it.
    pub fn handle_key(&mut self, key: KeyEvent, width: usize) -> Option<String> {
        use KeyCode::{Backspace, Char, Down, Enter, Tab, Up};
        let control = key.modifiers == KeyModifiers::CONTROL;
        match key.code {
            Up => self.move_vertically(-1, width),
            Down => self.move_vertically(1, width),
            Char('p') if control => self.move_vertically(-1, width),
            Char('n') if control => self.move_vertically(1, width),
            Char('r') if control && self.is_searching_history => self.move_vertically(1, width),
            Char('r') if control => {
                self.is_searching_history = true;
                self.update_suggestions();
            }
            Backspace if self.chip_before_cursor().is_some() => self.remove_chip(),
            Tab => self.accept_suggestion(),
            Enter if key.modifiers.is_empty() => return self.enter(),
            _ => {
                self.editor.handle_key(key);
                self.update_suggestions();
            }
        }
        None
    }

    /// Whether `key` acts on suggestions that are still being looked for.
    pub fn is_too_early_for(&self, key: KeyEvent) -> bool {
        use KeyCode::{Down, Enter, Tab, Up};
        self.is_looking_for_paths() && matches!(key.code, Tab | Enter | Up | Down)
    }

    pub fn is_looking_for_paths(&self) -> bool {
        self.path_search
            .as_ref()
            .is_some_and(PathSearch::is_pending)
    }

    /// Waits for the paths that the mention being typed may mean, and suggests them.
    pub async fn receive_paths(&mut self) {
        if let Some(search) = &mut self.path_search {
            let paths = search.matches().await;
            self.menu = Menu::of_paths(&paths, self.word_start());
        }
    }

    /// Dragging an image into a terminal pastes its path, which becomes a mention.
    pub fn paste(&mut self, text: &str) {
        let starts_word = self.word_start() == self.editor.before_cursor().len();
        let is_shell_command = self.editor.text().starts_with('!');
        match self.image_named_by(text) {
            Some(path) if starts_word && !is_shell_command => self.editor.insert(&mention(&path)),
            // What is run as a command has to be seen.
            _ if is_shell_command || text.trim_start().starts_with('!') => self.editor.insert(text),
            _ => self.editor.insert(&self.chips.for_paste(text)),
        }
        self.close_suggestions();
    }

    pub fn add_image(&mut self, file: TempPath) {
        self.editor.insert(&self.chips.for_image(file));
    }

    /// The draft, with its pastes in full.
    pub fn whole_draft(&self) -> String {
        self.chips.expand(self.editor.text())
    }

    fn chip_before_cursor(&self) -> Option<Range<usize>> {
        let before = self.editor.before_cursor();
        Some(before.len() - self.chips.label_ending(before)?..before.len())
    }

    fn remove_chip(&mut self) {
        if let Some(chip) = self.chip_before_cursor() {
            self.editor.replace(chip, "");
        }
    }

    /// Some terminals paste a path as it is, and others quote it as a shell would need.
    fn image_named_by(&self, pasted: &str) -> Option<String> {
        if self.is_image(pasted.trim()) {
            return Some(pasted.trim().to_owned());
        }
        match shell_words::split(pasted).ok()?.as_slice() {
            [path] if self.is_image(path) => Some(path.clone()),
            _ => None,
        }
    }

    fn is_image(&self, path: &str) -> bool {
        let extension = Path::new(path).extension().unwrap_or_default();
        let is_known = |known: &&str| extension.eq_ignore_ascii_case(known);
        IMAGE_EXTENSIONS.iter().any(is_known) && self.dirs.absolute(path).is_file()
    }

    /// Whether suggestions are shown, or soon will be.
    pub fn is_suggesting(&self) -> bool {
        self.is_searching_history || self.menu.is_some() || self.is_looking_for_paths()
    }

    pub fn close_suggestions(&mut self) {
        self.path_search = None;
        self.is_searching_history = false;
        self.menu = None;
    }

    /// Replaces what has been typed.
    pub fn set_draft(&mut self, text: &str) {
        self.close_suggestions();
        self.editor.set(text);
    }

    /// Puts `text` after what has been typed, on a line of its own.
    pub fn add_to_draft(&mut self, text: &str) {
        match self.editor.text() {
            "" => self.set_draft(text),
            draft => self.set_draft(&format!("{draft}\n{text}")),
        }
    }

    pub fn frame(&self, placeholder: &str, width: usize) -> ScreenFrame {
        let (mark, placeholder) = if self.is_searching_history {
            ("? ".dark_yellow(), "Search earlier messages")
        } else if self.editor.text().starts_with('!') {
            ("› ".dark_magenta(), placeholder)
        } else {
            ("› ".dark_cyan(), placeholder)
        };
        self.editor
            .frame(mark.bold().into(), placeholder.dim().into(), width)
    }

    fn enter(&mut self) -> Option<String> {
        let before_cursor = self.editor.before_cursor();
        if let Some(rest) = before_cursor.strip_suffix('\\') {
            self.editor.replace(rest.len()..before_cursor.len(), "\n");
            return None;
        }
        // Enter picks a suggestion, and sends only if that is a command or is what was typed.
        if let Some(menu) = &self.menu {
            let typed = &before_cursor[menu.start..];
            let is_complete = typed.starts_with('/') || menu.selected().trim_end() == typed;
            let sends = is_complete && !self.is_searching_history;
            self.accept_suggestion();
            if !sends {
                return None;
            }
        }
        self.close_suggestions();
        let draft = self.chips.expand(&self.editor.take());
        let text = draft.trim_end().trim_start_matches('\n');
        if text.is_empty() {
            return None;
        }
        self.history.add(&self.secrets.scrub(text));
        Some(text.to_owned())
    }

    /// Moves through the menu if there is one, else through the draft's rows, else through history.
    fn move_vertically(&mut self, step: isize, width: usize) {
        if let Some(menu) = &mut self.menu {
            menu.select(step);
            return;
        }
        self.path_search = None;
        let moved = self.editor.move_rows(step, width);
        if !moved && let Some(entry) = self.history.browse(step, self.editor.text()) {
            self.editor.set(&entry);
        }
    }

    fn accept_suggestion(&mut self) {
        let Some(menu) = self.menu.take() else {
            self.update_suggestions();
            return;
        };
        if self.is_searching_history {
            self.set_draft(menu.selected());
            return;
        }
        let typed = menu.start..self.editor.before_cursor().len();
        self.editor.replace(typed, menu.selected());
        self.update_suggestions();
    }

    fn update_suggestions(&mut self) {
        if self.is_searching_history {
            self.path_search = None;
            self.menu = Menu::of_prompts(self.history.entries(), self.editor.text());
            return;
        }
        let start = self.word_start();
        let word = &self.editor.before_cursor()[start..];
        let next_character = self.editor.after_cursor().chars().next();
        let ends_word = next_character.is_none_or(char::is_whitespace);

        if ends_word && let Some(query) = word.strip_prefix('@') {
            // This mention's last menu stays up until the next comes, so that it does not flicker.
            if self.path_search.is_none() || self.menu.as_ref().is_some_and(|m| m.start != start) {
                self.menu = None;
            }
            self.path_search
                .get_or_insert_with(|| PathSearch::start(self.dirs.clone()))
                .look_for(query);
            return;
        }
        self.path_search = None;
        self.menu = match word.strip_prefix('/') {
            Some(name) if ends_word && start == 0 => Menu::of_commands(&self.commands, name),
            _ => None,
        };
    }

    /// Where the word that the cursor is in, or just after, begins.
    fn word_start(&self) -> usize {
        self.editor
            .before_cursor()
            .trim_end_matches(|c: char| !c.is_whitespace())
            .len()
    }
}
