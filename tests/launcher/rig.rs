//! A launcher in a harness, with its tasks named by role and index.

use std::ops::{Deref, DerefMut};

use worsted::{
    am::Harness,
    apps::launcher::{Description, Framework, Launcher, Needs, Notice, Outcome, Role, TaskState, TaskStatus, Try},
    records::{ContainerId, ExitStatus, Launch, NodeId, NodeReport, Resource},
};

/// The name of the role, where there is one.
pub(crate) const W: &str = "w";

pub(crate) fn small() -> Needs {
    Needs::new(1024, 1)
}

pub(crate) fn role(tasks: u32, entry_point: &str, needs: Needs) -> Role {
    Role::new(tasks, entry_point, ["/jobs/app"], needs)
}

pub(crate) fn workers(tasks: u32) -> Role {
    role(tasks, "app/run.sh", small())
}

pub(crate) fn only(role: Role) -> Description {
    Description::new(1).role(W, role)
}

pub(crate) fn framework(description: Description) -> Framework {
    Framework::new("job", description).unwrap()
}

/// A node with room for many tasks, and with `free` of its `total` GPUs unused.
pub(crate) fn node(host: &str, free: i64, total: i64) -> NodeReport {
    let capacity = Resource::new(65_536, 64).with(Needs::GPU, total);
    let mut node = NodeReport::new(NodeId::new(host, 8041), "/default-rack", capacity);
    node.used = Resource::ZERO.with(Needs::GPU, total - free);
    node
}

pub(crate) struct Rig {
    harness: Harness<Launcher>,
    framework: Framework,
    /// The role that the methods mean.
    pub(crate) role: String,
}

impl Rig {
    pub(crate) fn new(description: Description) -> Self {
        Self::of(framework(description))
    }

    pub(crate) fn of(framework: Framework) -> Self {
        let role = framework.description().task_roles.keys().next().unwrap().to_string();
        let maximum = Resource::new(65_536, 64).with(Needs::GPU, 8);
        Self { harness: Harness::with_maximum(Launcher::new(framework.clone()), maximum), framework, role }
    }

    /// A launcher whose tasks all run, each on a host of its own.
    pub(crate) fn running(description: Description) -> Self {
        let mut rig = Self::new(description);
        for index in 0..rig.states().len() as u32 {
            rig.give(index, &format!("n{index}"));
        }
        rig
    }

    pub(crate) fn crash(&mut self) {
        self.harness.restart(Launcher::new(self.framework.clone()), true);
    }

    #[track_caller]
    pub(crate) fn one(&self, index: u32) -> Try {
        self.master().try_of(&self.role, index).expect("the task should have a request or a container")
    }

    #[track_caller]
    pub(crate) fn give(&mut self, index: u32, host: &str) -> ContainerId {
        let one = self.one(index);
        self.grant(&one, host).unwrap()
    }

    #[track_caller]
    pub(crate) fn exit(&mut self, index: u32, status: impl Into<ExitStatus>) {
        let one = self.one(index);
        self.end(&one, status, "").unwrap();
    }

    pub(crate) fn task(&self, index: usize) -> &TaskStatus {
        &self.master().tasks(&self.role)[index]
    }

    pub(crate) fn states(&self) -> Vec<TaskState> {
        self.master().tasks(&self.role).iter().map(|task| task.state).collect()
    }

    pub(crate) fn started(&self, index: u32) -> Option<&Launch> {
        self.launch(&self.one(index))
    }

    /// The priority and count of each ask for `*` that has been sent.
    pub(crate) fn totals(&self) -> Vec<(i32, u32)> {
        self.asks().iter().filter(|ask| ask.place == "*".into()).map(|ask| (ask.priority, ask.count)).collect()
    }

    /// The hosts that asks have named.
    pub(crate) fn named_hosts(&self) -> Vec<String> {
        self.asks().iter().map(|ask| ask.place.to_string()).filter(|place| !place.starts_with(['*', '/'])).collect()
    }

    /// The outcome in the final message, and the status of the launcher's process.
    #[track_caller]
    pub(crate) fn end_of_it(&self) -> (Outcome, i32) {
        let finish = self.outcome().expect("it should have unregistered");
        let outcome = Outcome::from_diagnostics(&finish.diagnostics).unwrap();
        assert_eq!(finish.status.name(), if outcome.exit.is_success() { "SUCCEEDED" } else { "FAILED" });
        (outcome, self.exit_status().unwrap().0)
    }

    #[track_caller]
    pub(crate) fn codes(&self) -> (i32, i32) {
        let (outcome, status) = self.end_of_it();
        (outcome.exit.code, status)
    }

    /// The notices so far, as lines.
    pub(crate) fn said(&mut self) -> String {
        self.notices().iter().map(Notice::to_string).collect::<Vec<_>>().join("\n")
    }
}

impl Deref for Rig {
    type Target = Harness<Launcher>;

    fn deref(&self) -> &Self::Target {
        &self.harness
    }
}

impl DerefMut for Rig {
    fn deref_mut(&mut self) -> &mut Self::Target {
        &mut self.harness
    }
}
