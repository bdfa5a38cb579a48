//! The user's `read_file` function, as the library's [`Sources`].

use pyo3::prelude::*;
use throughline_context::{FileView, Sources, TextFile};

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

impl Sources for Files<'_> {
    fn file(&mut self, old: &FileView) -> Option<(FileView, String)> {
        let text = self.text(&old.path)?;
        TextFile::new(&old.path, &text).read_again(old)
    }
}
