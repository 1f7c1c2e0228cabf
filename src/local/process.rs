//! Child processes, each leading a process group that ends with it and with its host.

use std::collections::BTreeMap;
use std::ffi::OsStr;
use std::io::{self, PipeWriter, Write};
use std::os::unix::fs::PermissionsExt;
use std::os::unix::process::{CommandExt, ExitStatusExt};
use std::path::{Path, PathBuf};
use std::process::{Child, Command, Stdio};
use std::sync::{Arc, mpsc};
use std::time::Duration;
use std::{env, fs, thread};

use parking_lot::{Condvar, Mutex};
use rustix::io::retry_on_intr;
use rustix::process::{
    Pid, Signal, WaitId, WaitIdOptions, getpgid, kill_process_group, test_kill_process_group, waitid,
};

use super::{Logs, disk};
use crate::records::ContainerId;

/// Reads `+GROUP` and `-GROUP` lines. The input ends when the host does, however that comes about, and the groups that
/// are still listed are then killed, with those that [`offshoots`] would find.
const WATCHDOG: &str = r#"trap '' HUP INT QUIT TERM
while read -r line; do
  case $line in
    +*) groups[${line#+}]=1 ;;
    -*) unset "groups[${line#-}]" ;;
  esac
done
end() {
  local list child children
  for list in /proc/$1/task/*/children; do
    children=
    read -r children <"$list"
    for child in $children; do end "$child"; done
  done
  kill -KILL -- "-$1"
}
for group in "${!groups[@]}"; do end "$group"; done"#;

/// A child lists itself with the watchdog, whose pipe is its standard input, before it runs its command. Until then it
/// holds the pipe open, so there is no moment at which the host's death could leave it behind.
const LAUNCHER: &str = r#"echo "+$$" >&0 && exec "$0" -c "$1" bash </dev/null"#;

/// How often to look whether the rest of a group has followed its leader's answer to SIGTERM.
const GRACE_POLL: Duration = Duration::from_millis(2);

/// How long a drop waits for killed processes. Only one that is stuck in the kernel takes so long.
const DROP_PATIENCE: Duration = Duration::from_secs(5);

/// The processes of one cluster. Dropping it kills them all.
#[derive(Debug)]
pub(super) struct Processes {
    bash: PathBuf,
    watchdog: Child,
    shared: Arc<Shared>,
}

#[derive(Debug)]
struct Shared {
    groups: Mutex<Groups>,
    /// Notified when a group has ended.
    ended: Condvar,
}

#[derive(Debug)]
struct Groups {
    live: BTreeMap<ContainerId, Group>,
    /// The watchdog's input, until the drop closes it.
    pipe: Option<PipeWriter>,
}

#[derive(Debug)]
struct Group {
    /// The process groups to signal: the container's own, and the [`offshoots`] found by earlier signals.
    leaders: Vec<Pid>,
    /// It has had SIGTERM, and not yet SIGKILL.
    in_grace: bool,
}

impl Processes {
    /// Finds `bash` and starts the watchdog.
    pub(super) fn new() -> io::Result<Self> {
        let bash = find_bash()?;
        let (reader, writer) = io::pipe()?;
        let watchdog = Command::new(&bash)
            .args(["-c", WATCHDOG, "worsted-watchdog"])
            .env_clear()
            .current_dir("/")
            .process_group(0)
            .stdin(reader)
            .stdout(Stdio::null())
            .stderr(Stdio::null())
            .spawn()?;
        let groups = Mutex::new(Groups { live: BTreeMap::new(), pipe: Some(writer) });
        Ok(Self { bash, watchdog, shared: Arc::new(Shared { groups, ended: Condvar::new() }) })
    }

    /// Runs `command` in `work`, with exactly `environment`. When its whole group has ended, another thread calls
    /// `on_exit` with the leader's status: its exit code, or 128 plus the signal that ended it.
    pub(super) fn spawn(
        &mut self,
        container: ContainerId,
        command: &str,
        environment: impl IntoIterator<Item = (impl AsRef<OsStr>, impl AsRef<OsStr>)>,
        (work, logs): (&Path, &Path),
        on_exit: impl FnOnce(io::Result<i32>) + Send + 'static,
    ) -> io::Result<()> {
        if self.watchdog.try_wait()?.is_some() {
            return Err(io::Error::other("the cluster's watchdog process has been killed"));
        }
        let log = |name| disk::private().create(true).append(true).open(logs.join(name));
        let mut bash = Command::new(&self.bash);
        // `-p` keeps the container's BASH_ENV and functions out of the launcher.
        bash.args(["-p", "-c", LAUNCHER]).arg(&self.bash).arg(command);
        bash.env_clear().envs(environment).current_dir(work).process_group(0);
        bash.stdout(log(Logs::PROCESS_OUT)?).stderr(log(Logs::PROCESS_ERR)?);

        // The thread comes first, so that a failure to start it cannot leave a child that nobody waits for.
        let (hand_over, receive) = mpsc::sync_channel(1);
        let shared = Arc::clone(&self.shared);
        thread::Builder::new().name("worsted-wait".into()).spawn(move || {
            if let Ok(child) = receive.recv() {
                on_exit(shared.see_out(container, child));
            }
        })?;

        let mut groups = self.shared.groups.lock();
        if groups.live.contains_key(&container) {
            return Err(io::Error::other("the container has a process already"));
        }
        let pipe = groups.pipe.as_ref().expect("only the drop closes the pipe");
        let child = bash.stdin(pipe.try_clone()?).spawn()?;
        groups.live.insert(container, Group { leaders: vec![Pid::from_child(&child)], in_grace: false });
        hand_over.send(child).expect("the thread waits for its child");
        Ok(())
    }

    /// Sends the signal of this number to the container's group, if it has one.
    pub(super) fn signal(&self, container: ContainerId, number: i32) {
        if let Some((group, signal)) =
            self.shared.groups.lock().live.get_mut(&container).zip(Signal::from_named_raw(number))
        {
            group.signal(signal);
        }
    }
}

impl Drop for Processes {
    fn drop(&mut self) {
        let mut groups = self.shared.groups.lock();
        groups.live.values_mut().for_each(|group| group.signal(Signal::KILL));
        self.shared.ended.wait_while_for(&mut groups, |groups| !groups.live.is_empty(), DROP_PATIENCE);
        groups.pipe = None;
        drop(groups);
        // Everything has had SIGKILL, so the watchdog has no work left. It might be slow to see the end of its input,
        // since any fork of this process holds the pipe until it execs.
        let _ = self.watchdog.kill();
        let _ = self.watchdog.wait();
    }
}

impl Group {
    fn signal(&mut self, signal: Signal) {
        self.in_grace = signal == Signal::TERM || (self.in_grace && signal != Signal::KILL);
        self.leaders.extend(offshoots(&self.leaders));
        for &group in &self.leaders {
            // This fails only if no member is left, or none that we may signal.
            let _ = kill_process_group(group, signal);
        }
    }

    /// Forgets the groups that have emptied, since their numbers are free for others.
    fn has_members(&mut self) -> bool {
        self.leaders.retain(|&group| test_kill_process_group(group).is_ok());
        !self.leaders.is_empty()
    }
}

/// The descendants of `roots` that lead groups of their own, as GNU `timeout` does. Only Linux lists them.
fn offshoots(roots: &[Pid]) -> Vec<Pid> {
    let (mut pending, mut found) = (roots.to_vec(), Vec::new());
    while let Some(parent) = pending.pop() {
        for task in fs::read_dir(format!("/proc/{}/task", parent.as_raw_nonzero())).into_iter().flatten().flatten() {
            let children = fs::read_to_string(task.path().join("children")).unwrap_or_default();
            let children = children.split_whitespace().filter_map(|child| Pid::from_raw(child.parse().ok()?));
            pending.extend(children.filter(|child| !roots.contains(child)));
        }
        if !roots.contains(&parent) && getpgid(Some(parent)) == Ok(parent) {
            found.push(parent);
        }
    }
    found
}

impl Shared {
    /// Waits for a leader to exit, and ends the rest of its group.
    fn see_out(&self, container: ContainerId, mut child: Child) -> io::Result<i32> {
        let leader = Pid::from_child(&child);
        // The leader is not reaped yet, so that its number cannot pass to a stranger before the group is killed.
        // Should this fail, so will `wait` below, with the same error.
        let _ = retry_on_intr(|| waitid(WaitId::Pid(leader), WaitIdOptions::EXITED | WaitIdOptions::NOWAIT));

        let mut groups = self.groups.lock();
        // The leader is often just a shell, which SIGTERM ends at once. The program under it keeps its time to tidy
        // up. To see the group empty we must reap the leader; from then on the other members hold the number.
        while let Some(group) = groups.live.get_mut(&container) {
            if !group.in_grace {
                group.signal(Signal::KILL);
                break;
            }
            let _ = child.wait();
            if !group.has_members() {
                break;
            }
            self.ended.wait_for(&mut groups, GRACE_POLL);
        }
        if let Some(pipe) = &mut groups.pipe {
            // One short write, which cannot mix with a child's. If the watchdog is gone, the next spawn says so.
            let _ = pipe.write_all(format!("-{}\n", child.id()).as_bytes());
        }
        let status = child.wait();
        groups.live.remove(&container);
        self.ended.notify_all();
        status.map(|status| status.code().unwrap_or_else(|| 128 + status.signal().unwrap_or(0)))
    }
}

/// Looks on the host's own `PATH`, since a container may be given any other.
fn find_bash() -> io::Result<PathBuf> {
    let is_program =
        |path: &PathBuf| fs::metadata(path).is_ok_and(|m| m.is_file() && m.permissions().mode() & 0o111 != 0);
    env::split_paths(&env::var_os("PATH").unwrap_or_default())
        .chain(["/bin".into(), "/usr/bin".into()])
        .filter(|folder| folder.is_absolute())
        .map(|folder| folder.join("bash"))
        .find(is_program)
        .ok_or_else(|| io::Error::new(io::ErrorKind::NotFound, "there is no `bash` on PATH"))
}
