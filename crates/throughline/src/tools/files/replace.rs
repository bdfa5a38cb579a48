//! Gives a file new content, and leaves everything else about it as it was.

use std::fs::{self, File, Metadata, OpenOptions, Permissions};
use std::io::{self, ErrorKind, Write};
use std::os::unix::fs::{FileExt, MetadataExt, PermissionsExt, fchown};
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};
use rustix::fs::{XattrFlags, fsetxattr, getxattr, listxattr, listxattr_query};
use rustix::io::Errno;
use tempfile::NamedTempFile;

/// Linux's limit on one extended attribute, and on the list of their names.
const MOST_ATTRIBUTE_BYTES: usize = 64 << 10;

/// New content for a file, with the slow part of writing it done. Dropping it changes no file.
pub(super) struct Replacement {
    path: PathBuf,
    bytes: Vec<u8>,
    method: Method,
}

enum Method {
    /// There is no file yet, and one that appears meanwhile must not be replaced.
    Create(NamedTempFile),
    /// A finished copy takes the file's name in one step, so a crash leaves the old or the new.
    Rename(NamedTempFile),
    /// No copy could stand for the file: it has other names, or an owner or attributes that cannot
    /// be given to a copy, or its directory cannot be written.
    Overwrite,
}

impl Replacement {
    /// `old` describes the file at `path`, if there is one.
    pub(super) fn prepare(path: &Path, old: Option<&Metadata>, bytes: Vec<u8>) -> Result<Self> {
        let dir = path.parent().context("it has no parent directory")?;
        let method = match old {
            None => {
                fs::create_dir_all(dir)?;
                // The umask narrows this, as it would for any new file.
                let file = tempfile::Builder::new()
                    .permissions(Permissions::from_mode(0o666))
                    .tempfile_in(dir)?;
                Method::Create(filled(file, &bytes)?)
            }
            Some(old) => {
                ensure!(!old.permissions().readonly(), "it is read-only");
                match empty_copy(path, dir, old) {
                    Some(file) => {
                        let file = filled(file, &bytes)?;
                        // Writing clears the set-id bits, so the mode comes last.
                        file.as_file().set_permissions(old.permissions())?;
                        Method::Rename(file)
                    }
                    None => Method::Overwrite,
                }
            }
        };
        Ok(Self {
            path: path.to_owned(),
            bytes,
            method,
        })
    }

    pub(super) fn commit(self) -> io::Result<()> {
        match self.method {
            Method::Create(file) => {
                file.persist_noclobber(&self.path)?;
                Ok(())
            }
            Method::Rename(file) => match file.persist(&self.path) {
                Ok(_) => Ok(()),
                Err(failure) if is_mount_point(&failure.error) => {
                    overwrite(&self.path, &self.bytes)
                }
                Err(failure) => Err(failure.error),
            },
            Method::Overwrite => overwrite(&self.path, &self.bytes),
        }
    }
}

/// Gives `path` new content, in one step wherever that keeps its links, owner and attributes.
pub fn write_atomically(path: &Path, bytes: &[u8]) -> Result<()> {
    let old = path.metadata().ok();
    Replacement::prepare(path, old.as_ref(), bytes.to_vec())?.commit()?;
    Ok(())
}

fn filled(mut file: NamedTempFile, bytes: &[u8]) -> io::Result<NamedTempFile> {
    file.write_all(bytes)?;
    file.as_file().sync_data()?;
    Ok(file)
}

/// An empty file in `dir` that could stand for the one at `path`, if there can be one.
fn empty_copy(path: &Path, dir: &Path, old: &Metadata) -> Option<NamedTempFile> {
    if old.nlink() > 1 {
        return None;
    }
    let copy = NamedTempFile::new_in(dir).ok()?;
    fchown(copy.as_file(), Some(old.uid()), Some(old.gid())).ok()?;
    copy_attributes(path, copy.as_file()).ok()?;
    Some(copy)
}

/// Copies the extended attributes, which on Linux include the access control list.
fn copy_attributes(from: &Path, to: &File) -> Result<(), Errno> {
    let mut names = match listxattr_query(from) {
        Ok(0) | Err(Errno::NOTSUP) => return Ok(()),
        length => vec![0_u8; length?],
    };
    let length = listxattr(from, &mut names[..])?;
    let mut value = vec![0_u8; MOST_ATTRIBUTE_BYTES];
    for name in names[..length].split(|&byte| byte == 0) {
        if !name.is_empty() {
            let length = getxattr(from, name, &mut value[..])?;
            fsetxattr(to, name, &value[..length], XattrFlags::empty())?;
        }
    }
    Ok(())
}

/// Whether a rename failed because the file is mounted there, as in a container.
fn is_mount_point(error: &io::Error) -> bool {
    matches!(
        error.kind(),
        ErrorKind::ResourceBusy | ErrorKind::CrossesDevices
    )
}

fn overwrite(path: &Path, bytes: &[u8]) -> io::Result<()> {
    let file = OpenOptions::new().write(true).open(path)?;
    let old_length = file.metadata()?.len();
    let (start, growth) = bytes.split_at(bytes.len().min(old_length as usize));
    // The file grows first, so that a full disk is found while the old content is still whole.
    if let Err(error) = file.write_all_at(growth, old_length) {
        file.set_len(old_length)?;
        return Err(error);
    }
    file.write_all_at(start, 0)?;
    file.set_len(bytes.len() as u64)
}
