//! The ResourceManager's durable state: a locked, checksummed log of records.

mod format;

use std::fmt;
use std::fs::{self, File, TryLockError};
use std::io::{self, Read};
use std::os::unix::fs::FileExt;
use std::path::{Path, PathBuf};

use super::disk;
use crate::rm::{Record, StoredState};

/// A file shorter than this is not worth compacting.
const COMPACTION_FLOOR: u64 = 1 << 20;

/// A ResourceManager's state on disk.
///
/// Once [`append`](Self::append) has returned, its records survive a crash at any later point. A write that a crash
/// cut short is dropped by the next [`open`](Self::open). Any other damage is an error, and the file is left as it is.
///
/// The file holds the keys that sign tokens, so only its owner may read it. Beside it are `NAME.lock`, which keeps a
/// second ResourceManager out, and briefly `NAME.tmp`.
///
/// ```
/// use worsted::local::StateFile;
/// use worsted::rm::Record;
///
/// let folder = tempfile::tempdir()?;
/// let path = folder.path().join("rm.state");
/// StateFile::open(&path)?.append([Record::Put { key: "answer".into(), value: vec![42] }])?;
/// assert!(StateFile::open(&path)?.state().iter().eq([("answer", &[42][..])]));
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
pub struct StateFile {
    /// The name as it was given, for messages.
    path: PathBuf,
    log: Log,
    state: StoredState,
    /// The length at which to see next whether compaction would pay.
    review_at: u64,
    /// Set by a failed write, after which nobody knows what the disk holds.
    failed: bool,
    _lock: Lock,
}

impl StateFile {
    /// Locks and reads the file at `path`, or creates it with an empty state. Its folder must exist.
    pub fn open(path: impl AsRef<Path>) -> Result<Self, StateFileError> {
        let path = path.as_ref();
        Self::lock_and_read(path).map_err(|problem| StateFileError { path: path.to_owned(), problem })
    }

    fn lock_and_read(path: &Path) -> Result<Self, StateFileProblem> {
        let real = real_path(path)?;
        let lock = Lock::take(&disk::sibling(&real, ".lock"))?;
        let (log, state) = if real.try_exists()? {
            Log::open(real)?
        } else {
            let state = StoredState::default();
            (Log::create(real, &state)?, state)
        };
        Ok(Self { path: path.to_owned(), log, state, review_at: COMPACTION_FLOOR, failed: false, _lock: lock })
    }

    /// The path that the file was opened by.
    pub fn path(&self) -> &Path {
        &self.path
    }

    /// The result of every record so far, from which a ResourceManager can recover.
    pub fn state(&self) -> &StoredState {
        &self.state
    }

    /// Makes `records` durable, in order. A batch costs the same two syncs as one record.
    ///
    /// A record may take up to 64 MiB; a batch with a larger one changes nothing. After any other error the file
    /// holds some first part of the batch, and refuses more writes until it is opened again.
    ///
    /// The file is compacted as needed, which keeps it within 1 MiB or a small multiple of its live records.
    pub fn append(&mut self, records: impl IntoIterator<Item = Record>) -> Result<(), StateFileError> {
        let records: Vec<_> = records.into_iter().collect();
        let mut frames = Vec::new();
        for record in &records {
            format::push_record(&mut frames, record).map_err(|problem| self.error(problem))?;
        }
        if records.is_empty() {
            return Ok(());
        }
        self.write(|log, _| Ok(log.append(&frames)?))?;
        for record in records {
            self.state.apply(record);
        }
        if self.log.length >= self.review_at {
            let live = format::encoded_length(&self.state);
            if self.log.length >= 2 * live {
                self.compact()?;
            }
            self.review_at = (self.log.length + live).max(COMPACTION_FLOOR);
        }
        Ok(())
    }

    /// Rewrites the file with the live records alone. A crash leaves either the old file or the new one.
    pub fn compact(&mut self) -> Result<(), StateFileError> {
        self.write(|log, state| {
            *log = Log::create(log.path.clone(), state)?;
            Ok(())
        })
    }

    fn write(
        &mut self,
        change: impl FnOnce(&mut Log, &StoredState) -> Result<(), StateFileProblem>,
    ) -> Result<(), StateFileError> {
        let result =
            if self.failed { Err(StateFileProblem::EarlierFailure) } else { change(&mut self.log, &self.state) };
        self.failed = result.is_err();
        result.map_err(|problem| self.error(problem))
    }

    fn error(&self, problem: StateFileProblem) -> StateFileError {
        StateFileError { path: self.path.clone(), problem }
    }
}

impl fmt::Debug for StateFile {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("StateFile").field("path", &self.path).field("length", &self.log.length).finish_non_exhaustive()
    }
}

/// Follows links, so that two names for one file share a lock and compaction does not replace a link with a file.
fn real_path(path: &Path) -> Result<PathBuf, StateFileProblem> {
    match fs::canonicalize(path) {
        Ok(real) if real.is_file() => Ok(real),
        Ok(_) => Err(StateFileProblem::NotAStateFile),
        Err(error) if error.kind() == io::ErrorKind::NotFound && !path.is_symlink() => {
            Ok(fs::canonicalize(disk::parent(path))?.join(path.file_name().ok_or(error)?))
        }
        Err(error) => Err(error.into()),
    }
}

/// The open file.
struct Log {
    path: PathBuf,
    file: File,
    length: u64,
    spare_slot: usize,
}

impl Log {
    fn create(path: PathBuf, state: &StoredState) -> Result<Self, StateFileProblem> {
        let bytes = format::encode(state)?;
        let file = disk::replace(&path, &bytes)?;
        Ok(Self { path, file, length: bytes.len() as u64, spare_slot: 0 })
    }

    fn open(path: PathBuf) -> Result<(Self, StoredState), StateFileProblem> {
        let mut file = File::options().read(true).write(true).open(&path)?;
        // Some other, huge file is refused before it is read whole.
        let mut bytes = Vec::new();
        (&file).take(format::PREAMBLE as u64).read_to_end(&mut bytes)?;
        format::check_preamble(&bytes)?;
        file.read_to_end(&mut bytes)?;

        let format::Contents { state, length, committed, spare_slot } = format::decode(&bytes)?;
        let mut log = Self { path, file, length, spare_slot };
        if committed < bytes.len() as u64 {
            log.file.set_len(length)?;
            log.file.sync_all()?;
        }
        if committed < length {
            log.commit()?;
        }
        Ok((log, state))
    }

    fn append(&mut self, frames: &[u8]) -> io::Result<()> {
        self.file.write_all_at(frames, self.length)?;
        self.file.sync_data()?;
        self.length += frames.len() as u64;
        self.commit()
    }

    /// Vouches for the present length, which must be on disk already. The other slot survives a crash meanwhile.
    fn commit(&mut self) -> io::Result<()> {
        self.file.write_all_at(&format::encode_slot(self.length), format::slot_offset(self.spare_slot))?;
        self.spare_slot = 1 - self.spare_slot;
        self.file.sync_data()
    }
}

/// The lock is on a file of its own, because compaction replaces the state file.
struct Lock(File);

impl Lock {
    fn take(path: &Path) -> Result<Self, StateFileProblem> {
        let file = disk::private().read(true).write(true).create(true).truncate(false).open(path)?;
        match file.try_lock() {
            Ok(()) => Ok(Self(file)),
            Err(TryLockError::WouldBlock) => Err(StateFileProblem::InUse),
            Err(TryLockError::Error(error)) => Err(error.into()),
        }
    }
}

impl Drop for Lock {
    fn drop(&mut self) {
        // Closing is not enough: a child that another thread has just forked shares the lock until it execs.
        let _ = self.0.unlock();
    }
}

/// A state file could not be opened or written.
#[derive(Debug, thiserror::Error)]
#[error("state file {}: {problem}", path.display())]
#[non_exhaustive]
pub struct StateFileError {
    /// The file.
    pub path: PathBuf,
    /// What is wrong.
    pub problem: StateFileProblem,
}

/// What is wrong with a state file.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum StateFileProblem {
    /// Another [`StateFile`], in this process or another, has it open.
    #[error("another ResourceManager is using it")]
    InUse,
    /// It is empty, is not a regular file or begins with something else.
    #[error("it is not a worsted state file")]
    NotAStateFile,
    /// It is in a format that this release does not read.
    #[error("it has format version {found}, and this release reads version {}", format::VERSION)]
    UnknownVersion {
        /// The version in the file.
        found: u32,
    },
    /// Acknowledged bytes are missing from its end.
    #[error("it is cut short: it has {length} bytes and should have {expected}")]
    Truncated {
        /// The length that it has.
        length: u64,
        /// The least length that it should have.
        expected: u64,
    },
    /// Acknowledged bytes have changed.
    #[error("it is damaged at byte {offset}")]
    Damaged {
        /// Where the bad slot or frame begins.
        offset: u64,
    },
    /// A record's key and value come to more than 64 MiB.
    #[error("a record of {size} bytes is over the limit of {}", format::MAX_RECORD)]
    RecordTooLarge {
        /// The record's size in bytes.
        size: usize,
    },
    /// An earlier write failed, and the file has not been opened again since.
    #[error("an earlier write failed")]
    EarlierFailure,
    /// The operating system refused.
    #[error(transparent)]
    Io(#[from] io::Error),
}
