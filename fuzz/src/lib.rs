//! What the fuzz targets share.

mod mutation;

use std::path::PathBuf;
use std::{env, fs, process};

pub use mutation::mutate_json_lines;

/// An empty directory for this process alone. `run` removes it afterwards.
pub fn scratch_directory() -> PathBuf {
    let path = env::temp_dir().join(format!("throughline-fuzz-{}", process::id()));
    // An earlier process may have had the same id.
    let _ = fs::remove_dir_all(&path);
    fs::create_dir(&path).unwrap();
    path.canonicalize().unwrap()
}
