//! Unpacks tar and zip archives, writing nothing outside the target folder and leaving no link that leads out of it.

use std::cell::Cell;
use std::ffi::OsStr;
use std::fs::{self, File};
use std::io::{self, BufReader, Read, Write};
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::{OpenOptionsExt, symlink};
use std::path::{Component, Path, PathBuf};
use std::sync::atomic::{AtomicBool, Ordering};

use flate2::read::MultiGzDecoder;
use tar::EntryType;

use super::disk;

const MAX_ENTRIES: u64 = 1_000_000;
/// The most that a tar entry's headers may take. The reader holds long names in memory.
const MAX_TAR_HEADERS: u64 = 1 << 20;
const MAX_LINK: u64 = 4096;

/// What may still be written for one container.
pub(super) struct Allowance<'a> {
    limit: u64,
    written: u64,
    entries: u64,
    cancelled: &'a AtomicBool,
}

impl<'a> Allowance<'a> {
    pub(super) fn new(limit: u64, cancelled: &'a AtomicBool) -> Self {
        Self { limit, written: 0, entries: 0, cancelled }
    }

    /// Copies `from` to a new file. Sizes that an archive declares are not trusted: the bytes are counted.
    pub(super) fn write_file(&mut self, from: &mut dyn Read, to: &Path, executable: bool) -> io::Result<()> {
        let mode = if executable { 0o700 } else { 0o600 };
        let mut file = File::options().write(true).create_new(true).mode(mode).open(to)?;
        let mut buffer = [0; 64 << 10];
        loop {
            let count = match from.read(&mut buffer) {
                Ok(0) if executable => return disk::close_program(file, to),
                Ok(0) => return Ok(()),
                Ok(count) => count,
                Err(error) if error.kind() == io::ErrorKind::Interrupted => continue,
                Err(error) => return Err(error),
            };
            self.written = self.written.saturating_add(count as u64);
            self.check()?;
            file.write_all(&buffer[..count])?;
        }
    }

    fn count_entry(&mut self) -> io::Result<()> {
        self.entries += 1;
        self.check()
    }

    fn check(&self) -> io::Result<()> {
        if self.cancelled.load(Ordering::Relaxed) {
            Err(io::Error::other("the container was stopped"))
        } else if self.written > self.limit {
            Err(invalid(format!("the container's resources come to more than the limit of {} bytes", self.limit)))
        } else if self.entries > MAX_ENTRIES {
            Err(invalid(format!("the container's archives have more than the limit of {MAX_ENTRIES} entries")))
        } else {
            Ok(())
        }
    }
}

/// Unpacks `file` into the new folder `root`. The ending of `source`, its name, gives the format.
pub(super) fn unpack(file: File, source: &Path, root: &Path, allowance: &mut Allowance) -> io::Result<()> {
    let name = source.to_string_lossy().to_ascii_lowercase();
    let is = |endings: &[&str]| endings.iter().any(|ending| name.ends_with(ending));
    disk::create_folder(root)?;
    let mut target = Target { root, allowance };
    if is(&[".tar"]) {
        target.tar(BufReader::new(file))
    } else if is(&[".tar.gz", ".tgz"]) {
        target.tar(MultiGzDecoder::new(file))
    } else if is(&[".zip", ".jar"]) {
        target.zip(file)
    } else {
        Err(invalid("an archive's name must end in .tar, .tar.gz, .tgz, .zip or .jar"))
    }
}

/// Copies the folder `source` to the new folder `root`. As on YARN, every file in it can then be run. A link still
/// leads where it did: to the copy if that is inside the folder.
pub(super) fn copy_folder(source: &Path, root: &Path, allowance: &mut Allowance) -> io::Result<()> {
    let source = source.canonicalize()?;
    disk::create_folder(root)?;
    if root.canonicalize()?.starts_with(&source) {
        return Err(invalid("the cluster's own folder lies inside it"));
    }
    let mut folders = vec![(source, root.to_owned(), 0)];
    while let Some((from, to, depth)) = folders.pop() {
        for entry in fs::read_dir(&from)? {
            allowance.count_entry()?;
            let entry = entry?;
            let (path, copy, kind) = (entry.path(), to.join(entry.file_name()), entry.file_type()?);
            let copied = if kind.is_dir() {
                disk::create_folder(&copy).map(|()| folders.push((path.clone(), copy, depth + 1)))
            } else if kind.is_symlink() {
                let link = fs::read_link(&path)?;
                symlink(if stays_inside(&link, depth) { link } else { from.join(link) }, copy)
            } else {
                disk::open_regular(&path).and_then(|mut file| allowance.write_file(&mut file, &copy, true))
            };
            copied.map_err(|error| io::Error::new(error.kind(), format!("{}: {error}", path.display())))?;
        }
    }
    Ok(())
}

/// The path of `name` under `root`, with its parent folders made. The way there passes through no link.
pub(super) fn place(root: &Path, name: &Path) -> io::Result<PathBuf> {
    let mut path = root.to_owned();
    for (depth, part) in parts(name)?.into_iter().enumerate() {
        if depth > 0 {
            real_folder(&path)?;
        }
        path.push(part);
    }
    Ok(path)
}

fn parts(name: &Path) -> io::Result<Vec<&OsStr>> {
    let part = |component| match component {
        Component::CurDir => None,
        Component::Normal(part) => Some(Ok(part)),
        _ => Some(Err(invalid("the name leads outside its folder"))),
    };
    name.components().filter_map(part).collect()
}

fn real_folder(path: &Path) -> io::Result<()> {
    match fs::symlink_metadata(path) {
        Ok(found) if found.is_dir() => Ok(()),
        Ok(_) => Err(invalid("the name passes through a link or a file")),
        Err(_) => disk::create_folder(path),
    }
}

fn invalid(message: impl Into<String>) -> io::Error {
    io::Error::new(io::ErrorKind::InvalidData, message.into())
}

enum Entry<'a> {
    Folder,
    File { contents: &'a mut dyn Read, mode: u32 },
    Symlink(PathBuf),
    HardLink(PathBuf),
    Special,
}

struct Target<'a, 'b> {
    root: &'a Path,
    allowance: &'a mut Allowance<'b>,
}

impl Target<'_, '_> {
    fn tar(&mut self, reader: impl Read) -> io::Result<()> {
        let left = Cell::new(MAX_TAR_HEADERS);
        let mut archive = tar::Archive::new(Metered { reader, left: &left });
        for entry in archive.entries()? {
            let mut entry = entry?;
            let name = entry.path()?.into_owned();
            let link = entry.link_name()?.unwrap_or_default().into_owned();
            let mode = entry.header().mode().unwrap_or(0);
            left.set(u64::MAX);
            match entry.header().entry_type() {
                EntryType::Regular | EntryType::Continuous | EntryType::GNUSparse => {
                    self.add(&name, Entry::File { contents: &mut entry, mode })
                }
                EntryType::Directory => self.add(&name, Entry::Folder),
                EntryType::Symlink => self.add(&name, Entry::Symlink(link)),
                EntryType::Link => self.add(&name, Entry::HardLink(link)),
                EntryType::XGlobalHeader => self.allowance.count_entry(),
                _ => self.add(&name, Entry::Special),
            }?;
            left.set(MAX_TAR_HEADERS);
        }
        // A gzip stream's checksum comes after the archive's end mark and padding.
        io::copy(&mut archive.into_inner().reader.take(MAX_TAR_HEADERS), &mut io::sink()).map(drop)
    }

    fn zip(&mut self, file: File) -> io::Result<()> {
        let mut archive = zip::ZipArchive::new(BufReader::new(file))?;
        for index in 0..archive.len() {
            let mut entry = archive.by_index(index)?;
            let name = PathBuf::from(&*entry.name()?);
            let mode = entry.unix_mode().unwrap_or(0);
            if entry.is_dir() {
                self.add(&name, Entry::Folder)?;
            } else if entry.is_symlink() {
                let mut link = Vec::new();
                entry.take(MAX_LINK).read_to_end(&mut link)?;
                self.add(&name, Entry::Symlink(OsStr::from_bytes(&link).into()))?;
            } else {
                self.add(&name, Entry::File { contents: &mut entry, mode })?;
            }
        }
        Ok(())
    }

    fn add(&mut self, name: &Path, entry: Entry) -> io::Result<()> {
        self.allowance.count_entry()?;
        self.write(name, entry).map_err(|error| io::Error::new(error.kind(), format!("entry {name:?}: {error}")))
    }

    fn write(&mut self, name: &Path, entry: Entry) -> io::Result<()> {
        let path = place(self.root, name)?;
        // A later entry replaces an earlier one, and never writes through it. A folder is never replaced.
        let clear = || disk::allow_missing(fs::remove_file(&path));
        match entry {
            Entry::Folder => real_folder(&path),
            Entry::File { contents, mode } => {
                clear()?;
                self.allowance.write_file(contents, &path, mode & 0o111 != 0)
            }
            Entry::Symlink(link) => {
                if !stays_inside(&link, parts(name)?.len().saturating_sub(1)) {
                    return Err(invalid(format!("the link to {link:?} could lead outside the archive")));
                }
                clear()?;
                symlink(link, &path)
            }
            Entry::HardLink(link) => {
                let original = place(self.root, &link)?;
                if !fs::symlink_metadata(&original)?.is_file() {
                    return Err(invalid(format!("the hard link to {link:?} is not to a file")));
                }
                if original == path {
                    return Ok(());
                }
                clear()?;
                fs::hard_link(original, &path)
            }
            Entry::Special => Err(invalid("only files, folders and links can be unpacked")),
        }
    }
}

/// Whether a link that lies `depth` real folders below the root ends under the root.
///
/// It may climb first and then only descend. A `..` after a name is refused, as that name could itself be a link.
fn stays_inside(link: &Path, depth: usize) -> bool {
    let components = || link.components().filter(|component| *component != Component::CurDir);
    let climb = components().take_while(|component| *component == Component::ParentDir).count();
    climb <= depth && components().skip(climb).all(|component| matches!(component, Component::Normal(_)))
}

/// A reader that fails once it has given `left` bytes.
struct Metered<'a, R> {
    reader: R,
    left: &'a Cell<u64>,
}

impl<R: Read> Read for Metered<'_, R> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let count = self.reader.read(buffer)?;
        let left = self.left.get().checked_sub(count as u64);
        self.left.set(left.ok_or_else(|| invalid(format!("an entry's headers are over {MAX_TAR_HEADERS} bytes")))?);
        Ok(count)
    }
}
