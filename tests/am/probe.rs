//! An ApplicationMaster that records its callbacks, and does what a test sends it.

use std::{collections::BTreeMap, ops::Range};

use worsted::{
    am::{ApplicationMaster, Ask, ChangeFailure, ClientConfig, Context, Ended, Shutdown, Why},
    records::{Container, ContainerId, ContainerStatus, Launch, NodeReport, Resource, Text, UpdateKind},
};

pub(crate) const GB: Resource = Resource::new(1024, 1);

pub(crate) type Action = Box<dyn FnOnce(&mut Probe, &mut Context<Probe>) + Send>;

#[derive(Clone, Debug, PartialEq)]
pub(crate) enum Seen {
    Start,
    Granted(u32, ContainerId),
    Started(u32),
    Ended(u32, Why),
    Inherited(ContainerId),
    OtherEnded(ContainerId),
    Warned(u32),
    /// With the version that it has led to.
    Updated(u32, UpdateKind, Result<u32, ChangeFailure>),
    Changed(Result<(), ChangeFailure>),
    Nodes(usize),
    Published(String, Result<Text, Text>),
    Shutdown(Shutdown),
    Tick(u64),
}

#[derive(Default)]
pub(crate) struct Probe {
    pub(crate) config: ClientConfig,
    /// Requested at the start.
    pub(crate) initial: Range<u32>,
    /// Leaves granted containers unstarted.
    pub(crate) holds: bool,
    /// Requests each task that ends again, with this size.
    pub(crate) retries: Option<Resource>,
    /// The task for each inherited container, by its sequence number.
    pub(crate) adopts: BTreeMap<u64, u32>,
    pub(crate) seen: Vec<Seen>,
    pub(crate) ends: Vec<Ended>,
}

impl Probe {
    pub(crate) fn wanting(tasks: u32) -> Self {
        Self { initial: 0..tasks, ..Self::default() }
    }

    pub(crate) fn failures(&self) -> usize {
        self.ends.iter().filter(|end| end.is_failure()).count()
    }
}

pub(crate) fn action(action: impl FnOnce(&mut Probe, &mut Context<Probe>) + Send + 'static) -> Action {
    Box::new(action)
}

pub(crate) fn request(tasks: Range<u32>, ask: impl Into<Ask>) -> Action {
    let ask = ask.into();
    action(move |_, cx| tasks.for_each(|task| assert!(cx.request(task, ask.clone()))))
}

pub(crate) fn cancel(tasks: Range<u32>) -> Action {
    action(move |_, cx| tasks.for_each(|task| assert!(cx.cancel(&task))))
}

impl ApplicationMaster for Probe {
    type Task = u32;
    type Message = Action;
    type Notice = u32;

    fn config(&self) -> ClientConfig {
        self.config.clone()
    }

    fn on_start(&mut self, cx: &mut Context<Self>) {
        self.seen.push(Seen::Start);
        request(self.initial.clone(), GB)(self, cx);
    }

    fn on_granted(&mut self, cx: &mut Context<Self>, task: u32, container: &Container) {
        self.seen.push(Seen::Granted(task, container.id));
        if !self.holds {
            assert!(cx.start(container.id, Launch::command(format!("work {task}"))));
        }
    }

    fn on_ended(&mut self, cx: &mut Context<Self>, task: u32, end: Ended) {
        self.seen.push(Seen::Ended(task, end.why.clone()));
        self.ends.push(end);
        if let Some(size) = &self.retries {
            cx.request(task, size.clone());
        }
    }

    fn on_message(&mut self, cx: &mut Context<Self>, action: Action) {
        action(self, cx);
    }

    fn on_started(&mut self, _: &mut Context<Self>, task: u32, _: &Container) {
        self.seen.push(Seen::Started(task));
    }

    fn on_inherited(&mut self, _: &mut Context<Self>, container: &Container) -> Option<u32> {
        self.seen.push(Seen::Inherited(container.id));
        self.adopts.get(&container.id.sequence()).copied()
    }

    fn on_other_ended(&mut self, _: &mut Context<Self>, status: &ContainerStatus) {
        self.seen.push(Seen::OtherEnded(status.id));
    }

    fn on_updated(
        &mut self,
        _: &mut Context<Self>,
        task: u32,
        kind: UpdateKind,
        outcome: Result<&Container, ChangeFailure>,
    ) {
        self.seen.push(Seen::Updated(task, kind, outcome.map(|container| container.version)));
    }

    fn on_preemption_warning(&mut self, _: &mut Context<Self>, task: u32) {
        self.seen.push(Seen::Warned(task));
    }

    fn on_nodes_updated(&mut self, _: &mut Context<Self>, nodes: &[NodeReport]) {
        self.seen.push(Seen::Nodes(nodes.len()));
    }

    fn on_published(&mut self, _: &mut Context<Self>, name: &str, source: Result<Text, Text>) {
        self.seen.push(Seen::Published(name.to_owned(), source));
    }

    fn on_shutdown(&mut self, _: &mut Context<Self>, cause: &Shutdown) {
        self.seen.push(Seen::Shutdown(cause.clone()));
    }
}
