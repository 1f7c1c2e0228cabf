//! What an application's ApplicationMasters save and publish, in a folder that the nodes share.

use std::{
    fs::{self, DirBuilder, Permissions},
    io::{self, ErrorKind},
    os::unix::fs::{DirBuilderExt, MetadataExt, PermissionsExt},
    path::{Path, PathBuf},
};

use crate::{
    hadoop::YarnConfig,
    host::{check_file_name, check_size},
    local::disk,
    records::{ApplicationId, AttemptId, Text},
};

const SAVED: &str = "saved";
/// Holds the number of the latest attempt that has been here.
const OWNER: &str = "attempt";
const PUBLISHED: &str = "files";

pub(super) struct Store {
    folder: Option<PathBuf>,
    attempt: u32,
}

fn folder_of(config: &YarnConfig, application: ApplicationId) -> Option<PathBuf> {
    Some(config.shared_folder.as_ref()?.join(application.to_string()))
}

/// Removes the folder of an application that has ended, as far as this user may.
pub(in crate::hadoop) fn forget(config: &YarnConfig, application: ApplicationId) {
    if let Some(folder) = folder_of(config, application) {
        let _ = fs::remove_dir_all(folder);
    }
}

impl Store {
    pub(super) fn new(config: &YarnConfig, attempt: AttemptId) -> Self {
        Self { folder: folder_of(config, attempt.application()), attempt: attempt.number() }
    }

    pub(super) fn load(&self) -> Result<Option<Vec<u8>>, Text> {
        // An ApplicationMaster that saves nothing has no need of a folder.
        if self.folder.as_ref().is_none_or(|folder| matches!(folder.try_exists(), Ok(false))) {
            return Ok(None);
        }
        self.within(|folder| match fs::read(folder.join(SAVED)) {
            Err(error) if error.kind() == ErrorKind::NotFound => Ok(None),
            read => read.map(Some),
        })
    }

    pub(super) fn save(&self, state: &[u8]) -> Result<(), Text> {
        check_size(state)?;
        self.within(|folder| disk::replace(&folder.join(SAVED), state).map(drop))
    }

    /// NodeManagers may run as another user, so anyone who knows the file's name can read it.
    pub(super) fn publish(&self, name: &str, contents: &[u8]) -> Result<Text, Text> {
        check_file_name(name).and_then(|()| check_size(contents))?;
        self.within(|folder| {
            let files = folder.join(PUBLISHED);
            make_own_folder(&files)?;
            disk::put(&files.join(name), contents, 0o644)?;
            Ok(format!("file://{}", files.join(name).display()).into())
        })
    }

    /// Acts in the application's folder, unless a later attempt has been there: this one may be lingering.
    fn within<T>(&self, act: impl FnOnce(&Path) -> io::Result<T>) -> Result<T, Text> {
        let folder = self.folder.as_ref().ok_or("no shared folder is set: see `YarnConfig::shared_folder`")?;
        let claim = || {
            make_own_folder(folder)?;
            let owner = fs::read_to_string(folder.join(OWNER)).ok().and_then(|text| text.parse().ok()).unwrap_or(0);
            if self.attempt < owner {
                return Err(io::Error::other(format!("attempt {owner} has taken over")));
            }
            if self.attempt > owner {
                disk::replace(&folder.join(OWNER), self.attempt.to_string().as_bytes())?;
            }
            Ok(())
        };
        claim().and_then(|()| act(folder)).map_err(|error| format!("cannot use {}: {error}", folder.display()).into())
    }
}

/// Others can write beside it and can guess its name, so one that is there already must be ours.
fn make_own_folder(path: &Path) -> io::Result<()> {
    match DirBuilder::new().mode(0o700).create(path) {
        Ok(()) => fs::set_permissions(path, Permissions::from_mode(0o711)),
        Err(error) if error.kind() == ErrorKind::AlreadyExists => {
            let found = fs::symlink_metadata(path)?;
            let is_ours = found.is_dir() && found.uid() == rustix::process::geteuid().as_raw();
            if is_ours { Ok(()) } else { Err(io::Error::other("it is not a folder of this user's")) }
        }
        Err(error) => Err(error),
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::records::Timestamp;

    const APPLICATION: ApplicationId = ApplicationId::new(Timestamp::ZERO, 1);

    #[test]
    fn a_later_attempt_gets_the_private_state_and_shuts_the_earlier_one_out() {
        let shared = tempfile::tempdir().unwrap();
        let config = YarnConfig::new("", "").shared_folder(&shared);
        let [first, second] = [1, 2].map(|number| Store::new(&config, APPLICATION.attempt(number)));
        assert_eq!(first.load(), Ok(None));
        first.save(b"one").unwrap();
        let saved = folder_of(&config, APPLICATION).unwrap().join(SAVED);
        assert_eq!(fs::metadata(saved).unwrap().mode() & 0o777, 0o600);

        assert_eq!(second.load(), Ok(Some(b"one".into())));
        assert!(first.save(b"late").unwrap_err().contains("attempt 2 has taken over"));
        assert!(first.publish("list", b"late").is_err() && second.publish("../list", b"").is_err());
        let source = second.publish("list", b"two").unwrap();
        assert_eq!(fs::read(source.strip_prefix("file://").unwrap()).unwrap(), b"two");
        forget(&config, APPLICATION);
        assert_eq!(fs::read_dir(&shared).unwrap().count(), 0);
    }

    #[test]
    fn a_link_in_the_folders_place_is_not_followed() {
        let shared = tempfile::tempdir().unwrap();
        let config = YarnConfig::new("", "").shared_folder(&shared);
        std::os::unix::fs::symlink(&shared, folder_of(&config, APPLICATION).unwrap()).unwrap();
        assert!(
            Store::new(&config, APPLICATION.attempt(1)).save(b"").unwrap_err().contains("not a folder of this user's")
        );
    }
}
