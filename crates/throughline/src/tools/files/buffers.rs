//! Changes that the user has made in an editor and not saved.
//!
//! Read shows them, and Write and Edit start from them, so that neither the model nor the file
//! loses what the user sees on the screen.

use std::cell::RefCell;
use std::collections::HashSet;
use std::path::{Path, PathBuf};
use std::rc::Rc;

use super::endings::{self, Ending};
use crate::base::client::Buffers;
use crate::base::digest;

/// No one edits a larger file by hand, and the editor would have to send all of it.
const MOST_BYTES: u64 = 1 << 20;
const BYTE_ORDER_MARK: char = '\u{feff}';

pub struct UnsavedFiles {
    editor: Option<Rc<dyn Buffers>>,
    /// The versions that are known to have been on disk. A buffer that holds one of them is not
    /// ahead of the file but behind it, as it is for a moment after a command has changed the file.
    saved_versions: RefCell<HashSet<(PathBuf, String)>>,
}

impl UnsavedFiles {
    pub fn new(editor: Option<Rc<dyn Buffers>>) -> Self {
        Self {
            editor,
            saved_versions: RefCell::default(),
        }
    }

    /// What the file at `path` would hold if the user saved it, if that differs from what it holds.
    pub async fn text(&self, path: &Path) -> Option<String> {
        let editor = self.editor.as_ref()?;
        let owned_path = path.to_owned();
        let reading = tokio::task::spawn_blocking(move || small_text_file(&owned_path));
        let on_disk = reading.await.ok()??;
        self.note_saved(path, &on_disk);
        let buffer = editor.read(path).await?;
        if self
            .saved_versions
            .borrow()
            .contains(&version(path, &buffer))
        {
            return None;
        }
        // Editors take the mark and the carriage returns off, and put them back when they save.
        let old = on_disk.trim_start_matches(BYTE_ORDER_MARK);
        let new = buffer.trim_start_matches(BYTE_ORDER_MARK);
        let mut text = endings::carry_over(old, new, Ending::usual_in(old));
        if on_disk.starts_with(BYTE_ORDER_MARK) {
            text.insert(0, BYTE_ORDER_MARK);
        }
        Some(text)
    }

    /// Notes that `text` has been written. If it took in `unsaved` changes, the editor is given it
    /// too, since an editor does not reload a buffer that has those.
    pub fn written(&self, path: &Path, text: &str, unsaved: Option<&str>) {
        let Some(editor) = &self.editor else { return };
        self.note_saved(path, text);
        if let Some(unsaved) = unsaved {
            self.note_saved(path, unsaved);
            editor.replace(path, text.trim_start_matches(BYTE_ORDER_MARK));
        }
    }

    fn note_saved(&self, path: &Path, text: &str) {
        self.saved_versions.borrow_mut().insert(version(path, text));
    }
}

fn small_text_file(path: &Path) -> Option<String> {
    let metadata = path.metadata().ok()?;
    if !metadata.is_file() || metadata.len() > MOST_BYTES {
        return None;
    }
    let text = std::fs::read_to_string(path).ok();
    text.filter(|text| !text.contains('\0'))
}

/// Names a file's text, whatever an editor does to its line endings and to its end.
fn version(path: &Path, text: &str) -> (PathBuf, String) {
    let plain = text
        .trim_start_matches(BYTE_ORDER_MARK)
        .replace("\r\n", "\n");
    let lines = plain.strip_suffix('\n').unwrap_or(&plain);
    (path.to_owned(), digest(lines.as_bytes()))
}
