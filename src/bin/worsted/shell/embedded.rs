//! Sets up the local cluster that a command runs on.

use std::env;
use std::fs::Permissions;
use std::os::unix::fs::PermissionsExt;
use std::path::Path;

use worsted::host::Builder;
use worsted::local::{Local, LocalCluster};

use super::signals;
use crate::{Failure, say};

/// Calls `run` with the folder given, or else with a new temporary one, which is kept unless it fails early.
pub(crate) fn in_folder<T>(given: Option<&Path>, run: impl FnOnce(&Path) -> Result<T, Failure>) -> Result<T, Failure> {
    if let Some(folder) = given {
        return run(folder);
    }
    let made = tempfile::Builder::new().prefix("worsted-").permissions(Permissions::from_mode(0o700)).tempdir();
    let mut folder = made.map_err(|error| Failure::Other(format!("cannot make a temporary folder: {error}")))?;
    let result = run(folder.path());
    folder.disable_cleanup(result.is_ok() || folder.path().join("logs").exists());
    result
}

/// Starts a cluster that a signal interrupts. If that does not end this process soon, it exits with `stopped`.
pub(crate) fn start(mut builder: Builder<Local>, stopped: u8) -> Result<LocalCluster, Failure> {
    if let Some(user) = env::var("USER").ok().filter(|user| !user.is_empty()) {
        builder = builder.user(user);
    }
    let mut cluster = builder.build().map_err(Failure::other)?;
    let remote = cluster.remote();
    signals::on_stop(move || _ = remote.interrupt(), stopped)?;
    for application in cluster.recovered() {
        say(format_args!("killing {application}, which an earlier run left unfinished"));
        cluster.kill(application).map_err(Failure::other)?;
    }
    Ok(cluster)
}
