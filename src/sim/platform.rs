//! Virtual time, and processes and storage that exist only as entries in tables.

use std::{
    collections::BTreeMap,
    fmt,
    net::{IpAddr, Ipv4Addr},
    path::Path,
    time::Duration,
};

use super::{Checker, Cluster, Run};
use crate::{
    collections::{Lookup, Map},
    host::{
        Backend, Builder, Event, FaultError, Happening, NmSetup, NodeRun, Platform, PlatformError, RmSetup, RunError,
        status_after,
    },
    nm::{Localize, NmConfig, NmInput, NmOutput, Signal, Spawn},
    protocol::{NmCall, RmCall, Service},
    records::{ApplicationId, ContainerId, ExitStatus, Text, Timestamp},
    rm::{Record, RecoverError, RmConfig, RmInput, RmOutput, StoredState},
    token::Secret,
};

/// When every virtual cluster starts. With the default settings, its application ids hold a round number.
const START: Timestamp = Timestamp::from_millis(1_700_000_010_000);

type Script = Box<dyn FnMut(&Spawn) -> Run + Send>;
type Watcher = Box<dyn FnMut(&Event) + Send>;

/// The [`Platform`] of a virtual [`Cluster`]: time jumps to whatever is due next, and processes follow a script.
pub struct Virtual {
    now: Timestamp,
    options: Options,
    pub(super) checker: Checker,
    stored: StoredState,
    files: Map<ApplicationId, Files>,
    processes: Lookup<ContainerId, Scripted>,
    /// What will be reported to nodes, by time and then in the order of booking.
    agenda: BTreeMap<Slot, Due>,
    booked: u64,
}

type Slot = (Timestamp, u64);

#[derive(Clone, Copy)]
enum Due {
    Files(ContainerId, NodeRun),
    Exit(ContainerId),
}

/// The virtual platform's settings.
#[derive(Default)]
pub struct Options {
    seed: u64,
    is_staggered: bool,
    script: Option<Script>,
    watchers: Vec<Watcher>,
    pub(super) is_unchecked: bool,
    pub(super) checker: Checker,
    #[cfg(test)]
    fails_writes: bool,
}

#[derive(Default)]
struct Files {
    saved: Option<Vec<u8>>,
    published: Map<Text, Vec<u8>>,
}

struct Scripted {
    node: NodeRun,
    run: u32,
    ignores_sigterm: bool,
    /// Its exit's place on the agenda, and what that is to say.
    end: Option<(Slot, ExitStatus, Text)>,
}

impl Builder<Virtual> {
    /// What the ResourceManager's keys, and [staggered](Self::staggered) heartbeats, derive from. Default: 0.
    pub fn seed(mut self, seed: u64) -> Self {
        self.options.seed = seed;
        self
    }

    /// Says what each process does. Default: [`Run::of_command`].
    ///
    /// The order holds the command, the container (and so the attempt), the run's number and the environment, whose
    /// `NM_HOST` names the node.
    pub fn processes(mut self, script: impl FnMut(&Spawn) -> Run + Send + 'static) -> Self {
        self.options.script = Some(Box::new(script));
        self
    }

    /// Whether heartbeats that would change nothing are skipped. The events are the same either way. Default: yes.
    pub fn skipping(mut self, skips: bool) -> Self {
        self.skips = skips;
        self
    }

    /// Spreads the nodes' heartbeats evenly over the interval, from a point that depends on the seed. Default: all
    /// nodes start in step.
    pub fn staggered(mut self) -> Self {
        self.options.is_staggered = true;
        self
    }

    /// Shows `watcher` every event as it happens, whatever the [log's limit](Self::event_limit). There can be several.
    pub fn watch(mut self, watcher: impl FnMut(&Event) + Send + 'static) -> Self {
        self.options.watchers.push(Box::new(watcher));
        self
    }

    /// Turns the checker off, and leaves calls and replies out of the events, which makes a large run faster. The run
    /// itself is the same.
    pub fn unchecked(mut self) -> Self {
        self.options.is_unchecked = true;
        self
    }

    /// Runs your own ResourceManager, made anew for each start. It may wrap [ours](RmSetup::ours).
    ///
    /// The cluster follows applications and attempts by [`RmOutput::Moved`], so the machine has to put those out.
    /// Heartbeats are never skipped, and [`Cluster::settle`] does not know of the machine's timers.
    pub fn own_rm<M>(mut self, mut make: impl FnMut(RmSetup<'_>) -> Result<M, RecoverError> + Send + 'static) -> Self
    where
        M: Service<Call = RmCall, Input = RmInput, Output = RmOutput> + Send + 'static,
    {
        self.own_rm = Some(Box::new(move |setup| Ok(Box::new(make(setup)?))));
        self
    }

    /// Runs your own NodeManager on every node, made anew for each start. It may wrap [ours](NmSetup::ours).
    ///
    /// Its heartbeats are never skipped, and to [`Cluster::settle`] it is never busy.
    pub fn own_nm<M>(mut self, mut make: impl FnMut(NmSetup) -> M + Send + 'static) -> Self
    where
        M: Service<Call = NmCall, Input = NmInput, Output = NmOutput> + Send + 'static,
    {
        self.own_nm = Some(Box::new(move |setup| Box::new(make(setup))));
        self
    }
}

impl Cluster {
    /// Makes a container's scripted process exit now, whatever its script says.
    pub fn exit(&mut self, container: ContainerId, status: impl Into<ExitStatus>) -> Result<(), FaultError> {
        if !self.platform.end(container, self.platform.now, status.into(), Text::EMPTY) {
            return Err(FaultError::NoProcess(container));
        }
        self.take_in(self.now()).expect("nothing can interrupt a virtual cluster");
        Ok(())
    }

    /// The state that the application's ApplicationMasters last saved. It is dropped when the application is over.
    pub fn saved(&self, app: impl Into<ApplicationId>) -> Option<&[u8]> {
        self.platform.files.get(&app.into())?.saved.as_deref()
    }

    /// A file that the application's ApplicationMasters have published. It is dropped when the application is over.
    pub fn published(&self, app: impl Into<ApplicationId>, name: &str) -> Option<&[u8]> {
        self.platform.files.get(&app.into())?.published.get(name).map(Vec::as_slice)
    }
}

impl Virtual {
    /// The processes that will end by themselves, soonest first.
    pub(super) fn coming_exits(&self) -> impl Iterator<Item = (Timestamp, ContainerId)> {
        self.agenda.iter().filter_map(|(&(time, _), due)| match *due {
            Due::Exit(container) => Some((time, container)),
            Due::Files(..) => None,
        })
    }

    fn next_slot(&mut self, time: Timestamp) -> Slot {
        self.booked += 1;
        (time, self.booked)
    }

    /// Sets when and how a process ends. Returns whether there is one.
    fn end(&mut self, container: ContainerId, time: Timestamp, status: ExitStatus, diagnostics: Text) -> bool {
        let slot = self.next_slot(time);
        let Some(process) = self.processes.get_mut(&container) else { return false };
        if let Some((earlier, ..)) = process.end.replace((slot, status, diagnostics)) {
            self.agenda.remove(&earlier);
        }
        self.agenda.insert(slot, Due::Exit(container));
        true
    }
}

impl Platform for Virtual {}

impl Backend for Virtual {
    type Options = Options;

    const EAGER: bool = false;
    const HAS_FOLDERS: bool = false;

    fn observe(&mut self, event: &Event) {
        if !self.options.is_unchecked {
            self.checker.observe(event);
        }
        self.options.watchers.iter_mut().for_each(|watcher| watcher(event));
    }

    fn is_observing(&self) -> bool {
        !(self.options.is_unchecked && self.options.watchers.is_empty())
    }

    fn records_calls(&self) -> bool {
        !self.options.is_unchecked
    }

    fn open(mut options: Options) -> Result<Self, PlatformError> {
        let (stored, files, processes, agenda) = Default::default();
        let checker = std::mem::take(&mut options.checker);
        Ok(Self { now: START, options, checker, stored, files, processes, agenda, booked: 0 })
    }

    fn see_through(cluster: &mut Cluster, app: ApplicationId, limit: Duration) -> Result<(), RunError> {
        cluster.await_end(app, limit)
    }

    fn account(cluster: &mut Cluster) -> Option<String> {
        Some(cluster.account())
    }

    fn rm_config() -> RmConfig {
        RmConfig::default()
    }

    fn node_config(&mut self, _host: &str, config: NmConfig) -> NmConfig {
        config
    }

    fn phase(&self, index: usize, interval: Duration) -> Duration {
        // Multiples of the golden ratio are evenly spread however many there are, and neighbours lie far apart.
        const GOLDEN: u64 = 0x9e37_79b9_7f4a_7c15;
        let fraction = self.options.seed.wrapping_add(index as u64).wrapping_mul(GOLDEN) >> 48;
        if self.options.is_staggered { (interval / (1 << 16)).saturating_mul(fraction as u32) } else { Duration::ZERO }
    }

    fn next_happening(&self) -> Option<Timestamp> {
        self.agenda.first_key_value().map(|(&(time, _), _)| time)
    }

    fn now(&mut self) -> Timestamp {
        self.now
    }

    fn secret(&mut self) -> Result<Secret, PlatformError> {
        Ok(Secret::from_seed(self.options.seed))
    }

    fn stored_state(&self) -> &StoredState {
        &self.stored
    }

    fn persist(&mut self, records: Vec<Record>) -> Result<(), PlatformError> {
        #[cfg(test)]
        if self.options.fails_writes {
            return Err(PlatformError::new("the disk is full"));
        }
        records.into_iter().for_each(|record| self.stored.apply(record));
        Ok(())
    }

    fn localize(&mut self, node: NodeRun, order: Localize) {
        let slot = self.next_slot(self.now);
        self.agenda.insert(slot, Due::Files(order.container, node));
    }

    fn find(&mut self, _source: &str) -> Result<bool, Text> {
        Ok(true)
    }

    fn spawn(&mut self, node: NodeRun, order: Box<Spawn>) {
        let Run { end, diagnostics, ignores_sigterm } = match &mut self.options.script {
            Some(script) => script(&order),
            None => Run::of_command(&order.command),
        };
        let process = Scripted { node, run: order.run, ignores_sigterm, end: None };
        // A node that has just crashed and restarted can run a container again before the old process's end is told.
        if let Some(Scripted { end: Some((slot, ..)), .. }) = self.processes.insert(order.container, process) {
            self.agenda.remove(&slot);
        }
        if let Some((length, status)) = end {
            self.end(order.container, self.now + length, status, diagnostics);
        }
    }

    fn signal(&mut self, container: ContainerId, signal: Signal) {
        let Some(process) = self.processes.get(&container) else { return };
        let has_ended = process.end.as_ref().is_some_and(|&((time, _), ..)| time <= self.now);
        if !has_ended && (signal != Signal::Terminate || !process.ignores_sigterm) {
            self.end(container, self.now, status_after(signal), Text::EMPTY);
        }
    }

    fn remove_folder(&mut self, _folder: &Path) {}

    fn save(&mut self, application: ApplicationId, state: Vec<u8>) -> Result<(), Text> {
        self.files.entry(application).or_default().saved = Some(state);
        Ok(())
    }

    fn load(&mut self, application: ApplicationId) -> Result<Option<Vec<u8>>, Text> {
        Ok(self.files.get(&application).and_then(|files| files.saved.clone()))
    }

    fn publish(&mut self, application: ApplicationId, name: &str, contents: Vec<u8>) -> Result<Text, Text> {
        self.files.entry(application).or_default().published.insert(name.into(), contents);
        Ok(format!("/worsted/published/{application}/{name}").into())
    }

    fn forget(&mut self, application: ApplicationId) {
        self.files.swap_remove(&application);
    }

    fn address(&self, index: usize) -> IpAddr {
        let number = u32::try_from(index).expect("a cluster has at most 100,000 nodes");
        Ipv4Addr::from_bits(Ipv4Addr::new(10, 0, 0, 1).to_bits() + number).into()
    }

    fn wait(&mut self, until: Timestamp) -> Option<Happening> {
        let until = until.max(self.now);
        let Some(entry) = self.agenda.first_entry().filter(|entry| entry.key().0 <= until) else {
            self.now = until;
            return None;
        };
        let ((time, _), due) = entry.remove_entry();
        self.now = self.now.max(time);
        Some(match due {
            Due::Files(container, node) => Happening::Node(node, NmInput::Localized { container, result: Ok(()) }),
            Due::Exit(container) => {
                let Some(Scripted { node, run, end: Some((_, status, diagnostics)), .. }) =
                    self.processes.remove(&container)
                else {
                    unreachable!("an exit is on the agenda only while its process has it")
                };
                Happening::Node(node, NmInput::Exited { container, run, status, diagnostics })
            }
        })
    }
}

impl fmt::Debug for Virtual {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Virtual").field("now", &self.now).field("options", &self.options).finish_non_exhaustive()
    }
}

impl fmt::Debug for Options {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Options").field("seed", &self.seed).finish_non_exhaustive()
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::{
        apps::shell::{ShellJob, ShellMaster},
        host::{BuildError, RunError},
        records::{Submission, minutes},
    };

    #[test]
    fn a_failed_write_stops_the_rm_until_it_is_restarted() {
        let job = ShellJob::command("sleep 60").build().unwrap();
        let mut cluster = Cluster::builder().build().unwrap();
        let app = cluster.submit(Submission::new("job"), move |_| ShellMaster::new(job.clone())).unwrap();
        cluster.run_until(minutes(1), |cluster| cluster.processes().len() == 2).unwrap();

        cluster.platform.options.fails_writes = true;
        assert!(matches!(cluster.wait(app, minutes(5)), Err(RunError::RmDown(why)) if why == "the disk is full"));
        assert!(matches!(cluster.report(app), Err(RunError::RmDown(_))));
        assert!(matches!(cluster.restart_rm(), Err(FaultError::Restart(BuildError::Platform(_)))));
        assert!(matches!(cluster.run_for(minutes(1)), Err(RunError::RmDown(_))));

        cluster.platform.options.fails_writes = false;
        cluster.restart_rm().unwrap();
        let report = cluster.wait(app, minutes(5)).unwrap();
        assert_eq!((report.final_status.name(), report.attempt.unwrap().id.number()), ("SUCCEEDED", 1));
    }
}
