//! The folder that holds a local cluster's state, work and logs.

use std::path::{Path, PathBuf};
use std::{fs, io};

use tempfile::TempDir;

use super::{StateFile, disk};
use crate::host::PlatformError;
use crate::records::ApplicationId;

/// A cluster's folder, held against other clusters by the state file's lock. Dropping it removes the working folders.
#[derive(Debug)]
pub(super) struct Folder {
    root: PathBuf,
    pub(super) state: StateFile,
    /// Last, so that it is removed after the state file has been closed.
    _temporary: Option<TempDir>,
}

impl Folder {
    /// Takes over `chosen`, or makes a temporary folder.
    pub(super) fn open(chosen: Option<PathBuf>) -> Result<Self, PlatformError> {
        let failed = |path: &Path, error| PlatformError::new(format!("cannot use folder {}: {error}", path.display()));
        let (path, temporary) = match chosen {
            Some(path) => (path, None),
            None => {
                let made = disk::temporary_folder().map_err(|error| failed(&std::env::temp_dir(), error))?;
                (made.path().to_owned(), Some(made))
            }
        };
        let root = create(&path).map_err(|error| failed(&path, error))?;
        let state = StateFile::open(root.join("rm.state")).map_err(PlatformError::new)?;
        let folder = Self { root, state, _temporary: temporary };
        folder.sweep();
        Ok(folder)
    }

    pub(super) fn root(&self) -> &Path {
        &self.root
    }

    /// A node's own folder for work. The cluster has checked that `host` is one plain component of a path.
    pub(super) fn work(&self, host: &str) -> PathBuf {
        self.root.join("work").join(host)
    }

    pub(super) fn logs(&self) -> PathBuf {
        self.root.join("logs")
    }

    /// Where an application's AMs save their state and publish files.
    pub(super) fn application(&self, application: ApplicationId) -> PathBuf {
        self.root.join("apps").join(application.to_string())
    }

    /// Removes all working folders. The user may have chosen a folder with a `work` of their own in it, so only what
    /// is named after an application goes.
    fn sweep(&self) {
        let folders = |path: &Path| {
            let entries = fs::read_dir(path).into_iter().flatten().flatten();
            entries.filter(|entry| entry.file_type().is_ok_and(|kind| kind.is_dir()))
        };
        for node in folders(&self.root.join("work")) {
            for entry in folders(&node.path()) {
                if entry.file_name().to_str().is_some_and(|name| name.parse::<ApplicationId>().is_ok()) {
                    let _ = disk::remove_folder(&entry.path());
                }
            }
        }
    }
}

impl Drop for Folder {
    fn drop(&mut self) {
        self.sweep();
    }
}

/// Makes the folder if need be, and returns its absolute name, which has to be fit for commands and variables.
fn create(path: &Path) -> io::Result<PathBuf> {
    disk::create_folder(path)?;
    let root = fs::canonicalize(path)?;
    if root.to_str().is_none() {
        return Err(io::Error::other("its name is not UTF-8"));
    }
    Ok(root)
}
