//! Watching processes that a test's containers have started.

use std::path::Path;
use std::process::Command;
use std::time::Duration;
use std::{fs, thread};

/// The process ids in a file, one to a line.
pub(crate) fn pids(file: &Path) -> Vec<String> {
    fs::read_to_string(file).unwrap_or_default().lines().map(str::to_owned).collect()
}

/// A zombie counts as ended: orphans stay zombies where nothing reaps them.
pub(crate) fn is_alive(pid: &str) -> bool {
    let state = if Path::new("/proc/self/stat").exists() {
        let stat = fs::read_to_string(format!("/proc/{pid}/stat")).unwrap_or_default();
        stat.rsplit(')').next().unwrap().to_owned()
    } else {
        String::from_utf8(Command::new("ps").args(["-o", "stat=", "-p", pid]).output().unwrap().stdout).unwrap()
    };
    state.trim().chars().next().is_some_and(|state| !matches!(state, 'Z' | 'X'))
}

/// Waits for something that is bound to happen, and fails if a minute is not enough.
#[track_caller]
pub(crate) fn eventually(mut holds: impl FnMut() -> bool) {
    let held = (0..6000).any(|_| {
        holds() || {
            thread::sleep(Duration::from_millis(10));
            false
        }
    });
    assert!(held, "it never happened");
}

/// Checks that the file lists `count` processes, and that they all end.
#[track_caller]
pub(crate) fn assert_all_end(file: &Path, count: usize) {
    let pids = pids(file);
    assert_eq!(pids.len(), count);
    eventually(|| !pids.iter().any(|pid| is_alive(pid)));
}

/// Whether the system lists a process's children, without which those that leave its group cannot be found.
pub(crate) fn lists_children() -> bool {
    Path::new("/proc/thread-self/children").exists()
}
