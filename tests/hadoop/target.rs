//! The cluster that a scenario runs against: a server of ours, or the one real cluster that all tests share.

use std::{
    path::PathBuf,
    sync::LazyLock,
    thread,
    time::{Duration, Instant},
};

use parking_lot::{Mutex, RwLock, RwLockReadGuard, RwLockWriteGuard};
use tempfile::TempDir;
use worsted::{
    formats::Site,
    hadoop::{Server, Yarn, YarnConfig},
    host::CrashPoint,
    records::{Resource, millis, minutes},
};

use crate::java::{self, Java};

/// Nothing takes nearly so long, even on a busy machine.
pub(crate) const LIMIT: Duration = minutes(1);

/// Asks until there is an answer.
#[track_caller]
pub(crate) fn eventually<T>(mut ask: impl FnMut() -> Option<T>) -> T {
    let began = Instant::now();
    loop {
        if let Some(answer) = ask() {
            return answer;
        }
        assert!(began.elapsed() < LIMIT, "no answer came");
        thread::sleep(millis(25));
    }
}

/// It ends with this process, and removes its own folder.
static REAL: LazyLock<(Mutex<Java>, PathBuf)> = LazyLock::new(|| {
    let folder = tempfile::Builder::new().prefix("worsted-real-").tempdir().unwrap().keep();
    let mut cluster = Java::start(java::command(&folder, &java::here("conf"), "INFO").args(["RealCluster", "pair"]));
    assert_eq!(cluster.hear(), "ready");
    (Mutex::new(cluster), folder)
});
static TURNS: RwLock<()> = RwLock::new(());

pub(crate) struct Target {
    /// The test's name, by which it runs itself in a container.
    pub(crate) test: &'static str,
    pub(crate) scratch: TempDir,
    pub(crate) conf: PathBuf,
    pub(crate) server: Option<Server>,
    _turn: (Option<RwLockReadGuard<'static, ()>>, Option<RwLockWriteGuard<'static, ()>>),
}

impl Target {
    pub(crate) fn ours(path: &'static str) -> Self {
        let (scratch, Site { rm, scheduler, node_queue_length, .. }) =
            (TempDir::new().unwrap(), Site::read(java::here("conf"), []).unwrap());
        let (conf, builder) = (scratch.path().join("conf"), Server::builder().nodes(2, Resource::new(65536, 64)));
        let builder = builder.rm_config(rm).policy(move || scheduler.policy().unwrap());
        let builder = builder.nm_config(move |node| node.queue_length(node_queue_length.unwrap()));
        let server = builder.run_commands().write_conf(&conf).start().unwrap();
        // To just before the daily change of keys.
        server.skip_ahead(minutes(24 * 60 - 5)).unwrap();
        Self { test: name(path), scratch, conf, server: Some(server), _turn: (None, None) }
    }

    pub(crate) fn real(path: &'static str, is_alone: bool) -> Self {
        let conf = REAL.1.clone();
        let turn = ((!is_alone).then(|| TURNS.read_recursive()), is_alone.then(|| TURNS.write()));
        Self { test: name(path), scratch: TempDir::new().unwrap(), conf, server: None, _turn: turn }
    }

    pub(crate) fn config(&self) -> YarnConfig {
        YarnConfig::read(&self.conf).unwrap().user("alice").shared_folder(&self.scratch)
    }

    pub(crate) fn yarn(&self) -> Yarn {
        Yarn::connect(self.config()).unwrap()
    }

    pub(crate) fn fail_over(&self) {
        match &self.server {
            Some(server) => server.with(|cluster| cluster.fail_over(CrashPoint::Now, millis(300))).unwrap().unwrap(),
            None => order("fail over"),
        }
    }

    pub(crate) fn let_pass(&self, time: Duration) {
        match &self.server {
            Some(server) => server.skip_ahead(time).unwrap(),
            None => thread::sleep(time),
        }
    }

    pub(crate) fn change_key(&self) {
        match &self.server {
            Some(server) => server.skip_ahead(minutes(5)).unwrap(),
            None => order("change the key"),
        }
    }

    /// Only our server has a checker.
    #[track_caller]
    pub(crate) fn assert_clean(&self) {
        self.server.iter().for_each(|server| assert_eq!(server.findings().unwrap(), []));
    }
}

fn name(path: &str) -> &str {
    path.strip_prefix("hadoop::").unwrap()
}

fn order(line: &str) {
    let mut cluster = REAL.0.lock();
    cluster.say(line);
    assert_eq!(cluster.hear(), "ready");
}
