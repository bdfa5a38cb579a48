//! The pager, which shows any earlier result or thinking on a screen of its own.

use crossterm::event::{KeyCode, KeyEvent, KeyModifiers};
use crossterm::style::Stylize;

use super::diff;
use super::line::StyledLine;
use super::picker::{Picked, Picker};
use super::screen::{CursorPosition, ScreenFrame};
use crate::session::protocol::{PickItem, PickQuestion};

/// The title above the text, and the keys below it.
const FRAME_ROWS: usize = 2;

pub struct Page {
    title: String,
    text: String,
    /// If the text is a diff, the file that it is of.
    changed_file: Option<String>,
}

impl Page {
    pub fn text(title: String, text: String) -> Self {
        Self {
            title,
            text,
            changed_file: None,
        }
    }

    pub fn diff(title: String, path: String, diff: String) -> Self {
        Self {
            title,
            text: diff,
            changed_file: Some(path),
        }
    }

    fn rows(&self, width: usize) -> Vec<StyledLine> {
        match &self.changed_file {
            Some(path) => diff::whole(path, &self.text, width),
            None => StyledLine::from(self.text.trim_end()).wrap(width),
        }
    }
}

/// A place among the pages. Its methods take the pages, which only ever grow.
pub struct Pager {
    page: usize,
    /// The first row in view.
    top: usize,
    /// The page's rows, and the width at which they were laid out.
    laid_out: Option<(Vec<StyledLine>, usize)>,
    /// Present while the user is looking for a page.
    search: Option<Picker>,
}

#[derive(PartialEq)]
pub enum PagerState {
    Open,
    Closed,
}

impl Pager {
    /// `None` if there is nothing to show.
    pub fn at_latest(pages: &[Page]) -> Option<Self> {
        Some(Self::at(pages.len().checked_sub(1)?))
    }

    fn at(page: usize) -> Self {
        Self {
            page,
            top: 0,
            laid_out: None,
            search: None,
        }
    }

    pub fn handle_key(&mut self, key: KeyEvent, pages: &[Page], height: usize) -> PagerState {
        use KeyCode::{Char, Down, End, Esc, Home, Left, PageDown, PageUp, Right, Up};
        if key.modifiers == KeyModifiers::CONTROL && matches!(key.code, Char('o' | 'c')) {
            return PagerState::Closed;
        }
        if let Some(search) = &mut self.search {
            match search.handle_key(key) {
                Some(Picked::Item(index)) => *self = Self::at(search.item_count() - 1 - index),
                Some(Picked::Nothing) => self.search = None,
                None => {}
            }
            return PagerState::Open;
        }
        let screenful = height.saturating_sub(FRAME_ROWS);
        match key.code {
            Esc | Char('q') => return PagerState::Closed,
            Left | Char('h') => *self = Self::at(self.page.saturating_sub(1)),
            Right | Char('l') => *self = Self::at((self.page + 1).min(pages.len() - 1)),
            Up | Char('k') => self.top = self.top.saturating_sub(1),
            Down | Char('j') => self.top = self.top.saturating_add(1),
            PageUp | Char('b') => self.top = self.top.saturating_sub(screenful),
            PageDown | Char(' ') => self.top = self.top.saturating_add(screenful),
            Home | Char('g') => self.top = 0,
            End | Char('G') => self.top = usize::MAX,
            Char('/') => self.search = Some(search_among(pages)),
            _ => {}
        }
        PagerState::Open
    }

    /// `news` is shown beside the title.
    pub fn frame(
        &mut self,
        pages: &[Page],
        news: &str,
        width: usize,
        height: usize,
    ) -> ScreenFrame {
        if let Some(search) = &self.search {
            return search.frame(width, height);
        }
        let page = &pages[self.page];
        self.laid_out.take_if(|(_, old_width)| *old_width != width);
        let (text, _) = self
            .laid_out
            .get_or_insert_with(|| (page.rows(width), width));
        let screenful = height.saturating_sub(FRAME_ROWS);
        self.top = self.top.min(text.len().saturating_sub(screenful));
        let end = text.len().min(self.top + screenful);

        let place = format!("{}/{} ", self.page + 1, pages.len());
        let mut rows =
            vec![StyledLine::from(news.dark_yellow()) + place.dim() + page.title.as_str().bold()];
        rows.extend_from_slice(&text[self.top..end]);
        rows.resize(screenful + 1, StyledLine::default());
        let keys = format!("q closes · ←→ others · / finds · ↑↓ {end}/{}", text.len());
        rows.push(keys.reverse().into());
        ScreenFrame {
            cursor: CursorPosition {
                row: screenful + 1,
                column: 0,
            },
            rows,
        }
    }
}

/// The latest page comes first.
fn search_among(pages: &[Page]) -> Picker {
    let item = |page: &Page| PickItem {
        label: page.title.clone(),
        about: String::new(),
        searchable: page.text.clone(),
    };
    Picker::new(PickQuestion {
        title: "Show which?".to_owned(),
        items: pages.iter().rev().map(item).collect(),
    })
}
