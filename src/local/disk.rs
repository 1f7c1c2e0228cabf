//! Private folders, and files that change all at once.

use std::ffi::OsString;
use std::fs::{self, DirBuilder, File, OpenOptions, Permissions, TryLockError};
use std::io::{self, Write};
use std::os::unix::fs::{DirBuilderExt, OpenOptionsExt, PermissionsExt};
use std::path::{Path, PathBuf};
use std::thread;
use std::time::Duration;

/// Makes a folder and its missing parents, for the owner alone.
pub(crate) fn create_folder(path: &Path) -> io::Result<()> {
    DirBuilder::new().recursive(true).mode(0o700).create(path)
}

/// Makes a folder under the system's temporary one, for the owner alone.
pub(crate) fn temporary_folder() -> io::Result<tempfile::TempDir> {
    tempfile::Builder::new().prefix("worsted-").permissions(Permissions::from_mode(0o700)).tempdir()
}

/// Options under which a new file is for the owner alone.
pub(super) fn private() -> OpenOptions {
    let mut options = OpenOptions::new();
    options.mode(0o600);
    options
}

/// Opens a file to read. Anything but a regular file is refused, as a pipe or a device could block for ever.
pub(crate) fn open_regular(path: &Path) -> io::Result<File> {
    if !fs::metadata(path)?.is_file() {
        return Err(io::Error::new(io::ErrorKind::InvalidInput, "not a regular file"));
    }
    File::open(path)
}

/// `path` with `suffix` added to its last part.
pub(super) fn sibling(path: &Path, suffix: &str) -> PathBuf {
    let mut name = OsString::from(path);
    name.push(suffix);
    name.into()
}

/// Replaces the file at `path`, so that a crash leaves either the old bytes or the new. Returns it, open to write.
///
/// The temporary name is fixed, so crashes cannot pile up leftovers. The caller must be the only writer.
pub(crate) fn replace(path: &Path, bytes: &[u8]) -> io::Result<File> {
    let temporary = sibling(path, ".tmp");
    allow_missing(fs::remove_file(&temporary))?;
    let mut file = private().write(true).create_new(true).open(&temporary)?;
    file.write_all(bytes)?;
    file.sync_all()?;
    fs::rename(&temporary, path)?;
    File::open(parent(path))?.sync_all()?;
    Ok(file)
}

/// Makes a file appear all at once, with exactly this mode. Unlike [`replace`], it may be lost in a crash.
#[cfg(feature = "hadoop")]
pub(crate) fn put(path: &Path, bytes: &[u8], mode: u32) -> io::Result<()> {
    let mut file = tempfile::NamedTempFile::new_in(parent(path))?;
    file.write_all(bytes)?;
    file.as_file().set_permissions(Permissions::from_mode(mode))?;
    Ok(file.persist(path).map(drop)?)
}

/// Closes a program that has just been written, and waits up to five seconds until it can be run.
///
/// A child that another thread has forked has a copy of the descriptor until it execs, and a file that is open to write
/// cannot be run. A lock belongs to all the copies, so it shows when the last has gone.
pub(super) fn close_program(file: File, path: &Path) -> io::Result<()> {
    // On a file system without locks there is nothing to wait on.
    let _ = file.try_lock();
    drop(file);
    let probe = File::open(path)?;
    let is_held = |_: &u32| matches!(probe.try_lock_shared(), Err(TryLockError::WouldBlock));
    (0..5000).take_while(is_held).for_each(|_| thread::sleep(Duration::from_millis(1)));
    Ok(())
}

/// The folder that holds `path`.
pub(crate) fn parent(path: &Path) -> &Path {
    path.parent().filter(|parent| !parent.as_os_str().is_empty()).unwrap_or(Path::new("."))
}

/// Removes a folder and all in it, even where a process has made parts read-only. Links are not followed.
pub(super) fn remove_folder(path: &Path) -> io::Result<()> {
    if allow_missing(fs::remove_dir_all(path)).is_ok() {
        return Ok(());
    }
    let mut pending = vec![path.to_owned()];
    while let Some(next) = pending.pop() {
        if fs::symlink_metadata(&next)?.is_dir() {
            fs::set_permissions(&next, Permissions::from_mode(0o700))?;
            pending.extend(fs::read_dir(&next)?.flatten().map(|entry| entry.path()));
        }
    }
    fs::remove_dir_all(path)
}

/// Treats "no such file" as success.
pub(crate) fn allow_missing(result: io::Result<()>) -> io::Result<()> {
    match result {
        Err(error) if error.kind() == io::ErrorKind::NotFound => Ok(()),
        other => other,
    }
}

#[cfg(test)]
mod tests {
    use std::process::Command;

    use super::*;

    #[test]
    fn a_program_can_be_run_although_a_copy_of_its_descriptor_lingered() {
        let folder = temporary_folder().unwrap();
        let path = folder.path().join("program");
        let mut file = private().mode(0o700).write(true).create_new(true).open(&path).unwrap();
        file.write_all(b"#!/bin/sh\nexit 7").unwrap();
        let copy = file.try_clone().unwrap();
        thread::spawn(move || {
            thread::sleep(Duration::from_millis(100));
            drop(copy);
        });
        close_program(file, &path).unwrap();
        assert_eq!(Command::new(&path).status().unwrap().code(), Some(7));
    }
}
