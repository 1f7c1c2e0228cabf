//! Fills and removes working folders, off the thread that drives the machines.

use std::collections::BTreeMap;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, mpsc};
use std::thread::{self, JoinHandle};
use std::{fs, io};

use super::archive::{self, Allowance};
use super::disk;
use crate::nm::Localize;
use crate::records::{LocalResource, LocalResourceKind, Text};

/// The file work of one cluster. Dropping it cancels the fetches and finishes the removals.
#[derive(Debug)]
pub(super) struct Files {
    /// The most bytes to write for one container.
    limit: u64,
    /// By working folder, until that is removed.
    fetches: BTreeMap<PathBuf, Fetch>,
    /// The thread that removes folders, in order. Only the drop takes it.
    janitor: Option<(mpsc::Sender<Removal>, JoinHandle<()>)>,
}

/// A thread that fills one working folder. Dropping it stops the thread and waits for it.
#[derive(Debug)]
struct Fetch {
    cancelled: Arc<AtomicBool>,
    thread: Option<JoinHandle<()>>,
}

/// A folder to remove, and the fetches that might still write in it.
type Removal = (PathBuf, Vec<Fetch>);

impl Files {
    pub(super) fn new(limit: u64) -> io::Result<Self> {
        let (sender, removals) = mpsc::channel::<Removal>();
        let thread = thread::Builder::new().name("worsted-janitor".into()).spawn(move || {
            for (folder, fetches) in removals {
                drop(fetches);
                // Whatever resists is tried again when the cluster stops, and when the next one starts here.
                let _ = disk::remove_folder(&folder);
            }
        })?;
        Ok(Self { limit, fetches: BTreeMap::new(), janitor: Some((sender, thread)) })
    }

    /// Starts to fetch a container's resources. Unless this fails, another thread will call `done`.
    pub(super) fn localize(
        &mut self,
        order: Localize,
        done: impl FnOnce(Result<(), Text>) + Send + 'static,
    ) -> io::Result<()> {
        let (folder, limit) = (order.work_dir.clone(), self.limit);
        let cancelled = Arc::new(AtomicBool::new(false));
        let flag = Arc::clone(&cancelled);
        let thread = thread::Builder::new()
            .name("worsted-fetch".into())
            .spawn(move || done(fetch_all(&order, &mut Allowance::new(limit, &flag))))?;
        self.fetches.insert(folder, Fetch { cancelled, thread: Some(thread) });
        Ok(())
    }

    /// Removes a folder soon, after stopping any fetch into it.
    pub(super) fn remove(&mut self, folder: &Path) {
        let following = self.fetches.range(folder.to_owned()..).map(|(path, _)| path);
        let inside: Vec<_> = following.take_while(|path| path.starts_with(folder)).cloned().collect();
        let fetches = inside.iter().filter_map(|path| self.fetches.remove(path)).collect();
        if let Some((janitor, _)) = &self.janitor {
            let _ = janitor.send((folder.to_owned(), fetches));
        }
    }
}

impl Drop for Files {
    fn drop(&mut self) {
        self.fetches.clear();
        if let Some((sender, thread)) = self.janitor.take() {
            drop(sender);
            let _ = thread.join();
        }
    }
}

impl Drop for Fetch {
    fn drop(&mut self) {
        self.cancelled.store(true, Ordering::Relaxed);
        if let Some(thread) = self.thread.take() {
            let _ = thread.join();
        }
    }
}

fn fetch_all(order: &Localize, allowance: &mut Allowance) -> Result<(), Text> {
    let folder = &order.work_dir;
    disk::create_folder(folder).map_err(|error| format!("cannot create {}: {error}", folder.display()))?;
    for (name, resource) in &order.resources {
        fetch_or_replace(folder, Path::new(name.as_str()), resource, allowance)
            .map_err(|error| format!("cannot localize {name} from {}: {error}", resource.source))?;
    }
    Ok(())
}

/// A container that is re-initialised may have something of that name, which stays until the new one is whole.
fn fetch_or_replace(folder: &Path, name: &Path, resource: &LocalResource, allowance: &mut Allowance) -> io::Result<()> {
    let target = archive::place(folder, name)?;
    if target.symlink_metadata().is_err() {
        return fetch(folder, name, resource, allowance);
    }
    let aside = tempfile::tempdir_in(folder)?;
    fetch(aside.path(), Path::new("new"), resource, allowance)?;
    fs::rename(&target, aside.path().join("old"))?;
    fs::rename(aside.path().join("new"), &target)
}

fn fetch(folder: &Path, name: &Path, resource: &LocalResource, allowance: &mut Allowance) -> io::Result<()> {
    let source = local_path(&resource.source)?;
    if resource.kind == LocalResourceKind::File && source.is_dir() {
        return archive::copy_folder(source, &archive::place(folder, name)?, allowance);
    }
    let mut file = disk::open_regular(source)?;
    let found = file.metadata()?;
    if let Some(size) = resource.size.filter(|&size| size != found.len()) {
        return Err(io::Error::other(format!("it has changed: its size is {}, not {size}", found.len())));
    }
    let modified = i128::from(found.mtime()) * 1000 + i128::from(found.mtime_nsec() / 1_000_000);
    if let Some(expected) = resource.modified.map(|time| i128::from(time.as_millis())).filter(|&time| time != modified)
    {
        return Err(io::Error::other(format!("it has changed: it was modified at {modified} ms, not {expected}")));
    }
    let target = archive::place(folder, name)?;
    match resource.kind {
        // As on YARN, a fetched file can be run.
        LocalResourceKind::File => allowance.write_file(&mut file, &target, true),
        LocalResourceKind::Archive => archive::unpack(file, source, &target, allowance),
    }
}

/// The path in a source, which is a path or a `file:` URL. As in Hadoop's paths, `%` is not an escape.
pub(crate) fn local_path(source: &str) -> io::Result<&Path> {
    let path = match source.strip_prefix("file://") {
        Some(rest) => Some(rest).filter(|rest| rest.starts_with('/')),
        None if source.starts_with("file:/") => source.strip_prefix("file:"),
        None => Some(source).filter(|_| source.split_once("://").is_none_or(|(scheme, _)| scheme.contains('/'))),
    };
    path.map(Path::new).ok_or_else(|| io::Error::other("a local cluster can fetch only paths and file:/// URLs"))
}
