use std::hash::Hash;

use super::{ChangeFailure, Client, ClientConfig, Context, Ended, Hosted, Shutdown};
use crate::records::{Container, ContainerStatus, NodeReport, Text, UpdateKind};

/// An ApplicationMaster (AM) written as callbacks. The bookkeeping [`Client`] speaks the protocol for it.
///
/// The AM names each thing that it wants to run, a *task*, and [requests](Context::request) a container for it. The
/// task is then *live* until its one call of [`on_ended`](Self::on_ended). Callbacks never nest, and must not block.
///
/// ```
/// use worsted::am::{ApplicationMaster, Context, Ended};
/// use worsted::records::{Container, FinalStatus, Launch, Resource, Submission, minutes};
///
/// /// Runs one task until it succeeds.
/// struct Once;
///
/// impl ApplicationMaster for Once {
///     type Task = ();
///     type Message = ();
///     type Notice = ();
///
///     fn on_start(&mut self, cx: &mut Context<Self>) {
///         cx.request((), Resource::new(2048, 1));
///     }
///     fn on_granted(&mut self, cx: &mut Context<Self>, (): (), container: &Container) {
///         cx.start(container.id, Launch::command("sleep 5"));
///     }
///     fn on_ended(&mut self, cx: &mut Context<Self>, (): (), end: Ended) {
///         if end.is_success() { cx.finish(FinalStatus::Succeeded, "") } else { self.on_start(cx) }
///     }
/// }
///
/// # #[cfg(feature = "sim")] {
/// let mut cluster = worsted::sim::Cluster::builder().build()?;
/// let app = cluster.submit(Submission::new("once"), |_attempt| Once)?;
/// assert_eq!(cluster.wait(app, minutes(1))?.final_status, FinalStatus::Succeeded);
/// # }
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
#[allow(unused_variables, reason = "the names of a defaulted method's arguments document it")]
pub trait ApplicationMaster: Sized + Send + 'static {
    /// The AM's name for a task, which comes back with every event about it.
    type Task: Clone + Eq + Hash + Send + 'static;
    /// What the outside can send to the AM.
    type Message: Send + 'static;
    /// What the AM [tells](Context::notify) the outside.
    type Notice: Send + 'static;

    /// The client's settings. They are read once, before the AM registers.
    fn config(&self) -> ClientConfig {
        ClientConfig::default()
    }

    /// The AM has registered, and any [saved state](Context::saved) is loaded. Only a shutdown can come before this.
    fn on_start(&mut self, cx: &mut Context<Self>);

    /// `task` has a container. [Start](Context::start) it or [cancel](Context::cancel) the task, now or later: YARN
    /// takes back a container that stays unused, by default after ten minutes.
    fn on_granted(&mut self, cx: &mut Context<Self>, task: Self::Task, container: &Container);

    /// `task` is over, and can be requested again.
    fn on_ended(&mut self, cx: &mut Context<Self>, task: Self::Task, end: Ended);

    /// A message has come from outside. Those sent before [`on_start`](Self::on_start) wait for it.
    fn on_message(&mut self, cx: &mut Context<Self>, message: Self::Message) {}

    /// The node has accepted `task`'s start. This is skipped if news of the task's end arrives first.
    fn on_started(&mut self, cx: &mut Context<Self>, task: Self::Task, container: &Container) {}

    /// An earlier attempt left `container` running. Return the task that it is to be, or `None` to release it.
    ///
    /// A pending task's ask is withdrawn, and a task that is not live becomes so. If the task already has a container,
    /// the inherited one is released. Inherited containers can arrive at any time, but each is offered once, and an
    /// earlier AM's own is released without being offered.
    fn on_inherited(&mut self, cx: &mut Context<Self>, container: &Container) -> Option<Self::Task> {
        None
    }

    /// A container has ended that is no task's, and that this AM did not release: an earlier attempt's, or a grant
    /// that never arrived. After a ResourceManager restart, it can also be one whose end has already been told.
    fn on_other_ended(&mut self, cx: &mut Context<Self>, status: &ContainerStatus) {}

    /// An [update](Context::update) of `task`'s container has failed, or the ResourceManager has made it and the node
    /// knows. A shrink also comes unasked, to undo a growth that the node has not confirmed in time.
    fn on_updated(
        &mut self,
        cx: &mut Context<Self>,
        task: Self::Task,
        kind: UpdateKind,
        outcome: Result<&Container, ChangeFailure>,
    ) {
    }

    /// `task`'s container will be preempted unless it ends soon.
    fn on_preemption_warning(&mut self, cx: &mut Context<Self>, task: Self::Task) {}

    /// Nodes have joined or changed state.
    fn on_nodes_updated(&mut self, cx: &mut Context<Self>, nodes: &[NodeReport]) {}

    /// The file `name` is [published](Context::publish), and this is its source for a local resource; or it is not,
    /// and this is why.
    fn on_published(&mut self, cx: &mut Context<Self>, name: &str, source: Result<Text, Text>) {}

    /// The callbacks for one piece of news, such as a heartbeat's reply, are over, and their effects have not yet left.
    /// This is the place to do once what many of them call for, such as a [save](Context::save).
    fn on_caught_up(&mut self, cx: &mut Context<Self>) {}

    /// The AM cannot go on, and is about to exit with status 1.
    ///
    /// Live tasks end as cancelled next, but their containers are left for a later attempt to inherit. From here on
    /// only notices and the exit status have any effect.
    fn on_shutdown(&mut self, cx: &mut Context<Self>, cause: &Shutdown) {}
}

impl<A: ApplicationMaster> Hosted for A {
    type Machine = Client<A>;
    type Message = A::Message;
    type Notice = A::Notice;

    fn into_machine(self) -> Client<A> {
        Client::new(self)
    }

    fn from_machine(machine: &Client<A>) -> &Self {
        machine.master()
    }
}
