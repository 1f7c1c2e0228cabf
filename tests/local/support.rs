//! A cluster, a scratch folder and an ApplicationMaster that runs one container.

use std::fs;
use std::path::PathBuf;
use std::time::Duration;

use tempfile::TempDir;
use worsted::am::{ApplicationMaster, Ask, Context, Ended};
use worsted::host::App;
use worsted::local::LocalCluster;
use worsted::records::{Container, FinalStatus, Launch, Resource, Submission, minutes};

/// Far longer than anything here takes.
pub(crate) const LIMIT: Duration = minutes(1);

/// Runs one container and tells how it ended. A message cancels it.
pub(crate) struct Once(pub(crate) Launch);

impl ApplicationMaster for Once {
    type Task = ();
    type Message = ();
    type Notice = Ended;

    fn on_start(&mut self, cx: &mut Context<Self>) {
        cx.request((), Ask::new(Resource::new(1024, 1)));
    }

    fn on_granted(&mut self, cx: &mut Context<Self>, (): (), container: &Container) {
        cx.start(container.id, self.0.clone());
    }

    fn on_message(&mut self, cx: &mut Context<Self>, (): ()) {
        cx.cancel(&());
    }

    fn on_ended(&mut self, cx: &mut Context<Self>, (): (), end: Ended) {
        cx.notify(end);
        cx.finish(FinalStatus::Succeeded, "");
    }
}

pub(crate) struct Rig {
    pub(crate) cluster: LocalCluster,
    /// Containers know it as `$SCRATCH`.
    pub(crate) scratch: TempDir,
}

impl Rig {
    pub(crate) fn new() -> Self {
        Self::of(LocalCluster::builder().build().unwrap())
    }

    pub(crate) fn of(cluster: LocalCluster) -> Self {
        Self { cluster, scratch: tempfile::tempdir().unwrap() }
    }

    pub(crate) fn path(&self, name: &str) -> PathBuf {
        self.scratch.path().join(name)
    }

    /// Writes a scratch file, and returns its path as a resource's source.
    pub(crate) fn file(&self, name: &str, contents: impl AsRef<[u8]>) -> String {
        fs::write(self.path(name), contents).unwrap();
        self.path(name).to_str().unwrap().to_owned()
    }

    pub(crate) fn submit(&mut self, launch: Launch) -> App<Once> {
        let launch = launch.env("SCRATCH", self.scratch.path().to_str().unwrap());
        self.cluster.submit(Submission::new("once"), move |_| Once(launch.clone())).unwrap()
    }

    /// Starts a command, and runs the cluster until it has listed `count` processes in `$SCRATCH/pids`.
    pub(crate) fn start(&mut self, command: &str, count: usize) -> App<Once> {
        let (app, file) = (self.submit(Launch::command(command)), self.path("pids"));
        crate::liveness::eventually(|| {
            self.cluster.run_for(Duration::ZERO).unwrap();
            crate::liveness::pids(&file).len() == count
        });
        app
    }

    pub(crate) fn finish(&mut self, app: App<Once>) -> Ended {
        self.cluster.wait(app, LIMIT).unwrap();
        self.cluster.audit().unwrap();
        self.cluster.notices(app).pop().unwrap()
    }

    pub(crate) fn run(&mut self, launch: Launch) -> Ended {
        let app = self.submit(launch);
        self.finish(app)
    }

    pub(crate) fn log(&self, end: &Ended, name: &str) -> String {
        fs::read_to_string(self.cluster.logs().container(end.container.as_ref().unwrap().id).join(name)).unwrap()
    }

    /// What a launch that must succeed prints.
    #[track_caller]
    pub(crate) fn output(&mut self, launch: Launch) -> String {
        let end = self.run(launch);
        assert!(end.is_success(), "{end:?}");
        self.log(&end, "process.out")
    }

    /// The diagnostics of a launch that must fail before its command runs.
    #[track_caller]
    pub(crate) fn refusal(&mut self, mut launch: Launch) -> String {
        launch.commands = vec![r#"touch "$SCRATCH/ran""#.into()];
        let end = self.run(launch);
        assert!(!end.is_success() && !self.path("ran").exists(), "{end:?}");
        end.diagnostics.to_string()
    }
}
