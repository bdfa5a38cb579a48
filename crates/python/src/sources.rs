//! The user's `read_file` function, as the library's [`Sources`].

use pyo3::prelude::*;
use throughline_context::{Context, FileView, Sources, TextFile};

pub struct Files<'py> {
    read_file: Bound<'py, PyAny>,
    /// The library's callback cannot fail, so an exception waits here.
    raised: Option<PyErr>,
}

impl<'py> Files<'py> {
    pub fn new(read_file: Bound<'py, PyAny>) -> Self {
        Self {
            read_file,
            raised: None,
        }
    }

    /// What the file holds, if the user's function can tell.
    pub fn text(&mut self, path: &str) -> Option<String> {
        if self.raised.is_some() {
            return None;
        }
        let returned = self.read_file.call1((path,));
        match returned.and_then(|text| text.extract()) {
            Ok(text) => text,
            Err(error) => {
                self.raised = Some(error);
                None
            }
        }
    }

    /// Raises what the user's function raised. Call it before recording anything that was made
    /// with its help.
    pub fn check(&mut self) -> PyResult<()> {
        match self.raised.take() {
            Some(error) => Err(error),
            None => Ok(()),
        }
    }
}

/// The files that the user's tools have read or written. A memo can name any path, and reading
/// another would go round whatever those tools check.
pub struct KnownFiles<'a, 'py> {
    pub files: &'a mut Files<'py>,
    pub context: &'a Context,
}

impl Sources for KnownFiles<'_, '_> {
    fn file(&mut self, old: &FileView) -> Option<(FileView, String)> {
        self.context.known_digest(&old.path)?;
        let text = self.files.text(&old.path)?;
        TextFile::new(&old.path, &text).read_again(old)
    }
}
