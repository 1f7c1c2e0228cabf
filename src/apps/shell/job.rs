use std::{
    collections::BTreeMap,
    fmt,
    path::{Path, PathBuf},
    sync::Arc,
    time::Duration,
};

use serde::{Deserialize, Serialize};

use crate::records::{Launch, LocalResource, PlacementSpec, Resource, RetryPolicy, Submission, Text, minutes};

const SCRIPT_NAME: &str = "ExecScript.sh";
const REDIRECTIONS: &str = "1><LOG_DIR>/stdout 2><LOG_DIR>/stderr";
/// With one of these in a command, redirections at its end would miss part of it, or override its own.
const OPERATORS: [char; 6] = ['>', ';', '|', '&', '#', '\n'];

/// What the distributed shell is to run. Every value has been checked, a deserialised one too. Clones are cheap.
///
/// ```
/// use worsted::{apps::shell::ShellJob, records::Resource};
///
/// let job = ShellJob::command("./train").arg("--fast").containers(8).container_size(Resource::new(4096, 2)).build()?;
/// assert_eq!(job.launch().commands, ["./train --fast 1><LOG_DIR>/stdout 2><LOG_DIR>/stderr"]);
/// # Ok::<(), worsted::apps::shell::ShellJobError>(())
/// ```
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(try_from = "ShellJobBuilder", into = "ShellJobBuilder")]
pub struct ShellJob {
    pub(super) settings: Arc<ShellJobBuilder>,
    launch: Arc<Launch>,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
enum Program {
    Command(String),
    Script(PathBuf),
}

#[derive(Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(transparent)]
struct Environment(BTreeMap<String, String>);

impl fmt::Debug for Environment {
    /// Values often hold secrets.
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_list().entries(self.0.keys()).finish()
    }
}

/// A [`ShellJob`] in the making. Each setter names the flag of Hadoop's that it mirrors.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default = "ShellJobBuilder::new", deny_unknown_fields)]
#[must_use]
pub struct ShellJobBuilder {
    program: Program,
    args: Vec<String>,
    env: Environment,
    files: Vec<PathBuf>,
    pub(super) containers: u32,
    pub(super) container_size: Resource,
    pub(super) container_priority: i32,
    pub(super) opportunistic: bool,
    pub(super) promotes: bool,
    pub(super) placement: Option<PlacementSpec>,
    retry: RetryPolicy,
    pub(super) replacements: u32,
    name: Text,
    pub(super) queue: Text,
    priority: i32,
    tags: Vec<Text>,
    node_label: Option<Text>,
    pub(super) timeout: Option<Duration>,
    pub(super) master_size: Resource,
    keep_containers: bool,
    failure_validity_interval: Option<Duration>,
}

/// What is wrong with a [`ShellJob`].
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
pub enum ShellJobError {
    /// The command is blank.
    #[error("there is no command to run")]
    NoCommand,
    /// The command or an argument holds a NUL, which no process can be given.
    #[error("the command holds a NUL character")]
    NulInCommand,
    /// The number of containers is 0, or above [`ShellJob::MAX_CONTAINERS`].
    #[error("the number of containers must be from 1 to {max}, not {0}", max = ShellJob::MAX_CONTAINERS)]
    Containers(u32),
    /// The tasks' size has no memory, no cores or a negative amount.
    #[error("a container needs memory and cores above 0 and nothing below 0, not {0}")]
    ContainerSize(Resource),
    /// The ApplicationMaster's size has no memory, no cores or a negative amount.
    #[error("the ApplicationMaster needs memory and cores above 0 and nothing below 0, not {0}")]
    MasterSize(Resource),
    /// The variable of this name cannot be put into an environment.
    #[error("the variable {0:?} cannot be set: its name is empty or holds `=`, or it holds a NUL character")]
    Variable(String),
    /// A path has no file name, or is not UTF-8.
    #[error("{0:?} must end in a file name and be UTF-8")]
    Path(PathBuf),
    /// It has a placement, which YARN has only for guaranteed containers.
    #[error("opportunistic containers cannot have a placement")]
    OpportunisticPlacement,
    /// Two files would have this name in the working folder.
    #[error("two files would both be named {0:?} in a container's folder")]
    DuplicateFile(String),
}

impl ShellJob {
    /// The most containers that a job can have.
    pub const MAX_CONTAINERS: u32 = 1_000_000;

    /// Begins a job that runs the shell text `command` (`shell_command`).
    pub fn command(command: impl Into<String>) -> ShellJobBuilder {
        ShellJobBuilder { program: Program::Command(command.into()), ..ShellJobBuilder::new() }
    }

    /// Begins a job that runs the bash script at `path` (`shell_script`), which nodes fetch as they do
    /// [files](ShellJobBuilder::file).
    pub fn script(path: impl Into<PathBuf>) -> ShellJobBuilder {
        ShellJobBuilder { program: Program::Script(path.into()), ..ShellJobBuilder::new() }
    }

    /// How many containers it runs in.
    pub fn containers(&self) -> u32 {
        self.settings.containers
    }

    /// The size that it asks for each, before that is lowered to the cluster's maximum.
    pub fn container_size(&self) -> &Resource {
        &self.settings.container_size
    }

    /// The size that it asks for its ApplicationMaster, likewise.
    pub fn master_size(&self) -> &Resource {
        &self.settings.master_size
    }

    /// What each container runs, but for its `YARN_SHELL_ID`.
    pub fn launch(&self) -> &Launch {
        &self.launch
    }

    /// The job's submission. It has no command, since the host runs the [`ShellMaster`](super::ShellMaster) itself.
    pub fn submission(&self) -> Submission {
        let job = &self.settings;
        let submission = Submission::new(&job.name).queue(&job.queue).priority(job.priority);
        let mut submission = submission.master(job.master_size.clone()).keep_containers(job.keep_containers);
        submission.tags.clone_from(&job.tags);
        submission.node_label.clone_from(&job.node_label);
        submission.failure_validity_interval = job.failure_validity_interval;
        submission
    }
}

impl ShellJobBuilder {
    fn new() -> Self {
        Self {
            program: Program::Command(String::new()),
            args: Vec::new(),
            env: Environment::default(),
            files: Vec::new(),
            containers: 1,
            container_size: Resource::new(10, 1),
            container_priority: 0,
            opportunistic: false,
            promotes: false,
            placement: None,
            retry: RetryPolicy::default(),
            replacements: 0,
            name: Text::from_static("DistributedShell"),
            queue: Text::from_static("default"),
            priority: 0,
            tags: Vec::new(),
            node_label: None,
            timeout: Some(minutes(10)),
            master_size: Resource::new(100, 1),
            keep_containers: false,
            failure_validity_interval: None,
        }
    }

    /// Adds shell text after the command or script, with a space between and no quoting (`shell_args`).
    pub fn arg(mut self, arg: impl Into<String>) -> Self {
        self.args.push(arg.into());
        self
    }

    /// Sets a variable in every container (`shell_env`). `YARN_SHELL_ID` is the ApplicationMaster's to set.
    pub fn env(mut self, name: impl Into<String>, value: impl Into<String>) -> Self {
        self.env.0.insert(name.into(), value.into());
        self
    }

    /// Puts a file into every working folder, under its file name (`localize_files`). It is not uploaded: each node
    /// reads it from `path` when it starts a container.
    pub fn file(mut self, path: impl Into<PathBuf>) -> Self {
        self.files.push(path.into());
        self
    }

    /// How many containers must succeed (`num_containers`). The default is 1.
    pub fn containers(self, containers: u32) -> Self {
        Self { containers, ..self }
    }

    /// The size of each (`container_memory`, `container_vcores`, `container_resources`). The default is 10 MB and
    /// one core, which the ResourceManager rounds up to its minimum.
    pub fn container_size(self, container_size: Resource) -> Self {
        Self { container_size, ..self }
    }

    /// The priority of their ask (`shell_cmd_priority`). The default is 0.
    pub fn container_priority(self, container_priority: i32) -> Self {
        Self { container_priority, ..self }
    }

    /// Whether they are [opportunistic](crate::am::Ask::opportunistic) (`container_type`). By default they are not.
    pub fn opportunistic(self, opportunistic: bool) -> Self {
        Self { opportunistic, ..self }
    }

    /// Whether an opportunistic one is promoted once it has started (`promote_opportunistic_after_start`). By default
    /// it is not.
    pub fn promotes(self, promotes: bool) -> Self {
        Self { promotes, ..self }
    }

    /// Their tags and constraints (`placement_spec`), for which the cluster needs a
    /// [placement handler](crate::rm::PlacementHandler). With groups, the number of containers is the sum of theirs.
    pub fn placement(self, placement: PlacementSpec) -> Self {
        Self { placement: Some(placement), ..self }
    }

    /// Retries on the node, inside one container (`container_retry_policy` and its kin). The default is none.
    pub fn retry(self, retry: RetryPolicy) -> Self {
        Self { retry, ..self }
    }

    /// How many failed containers each attempt replaces with new ones. The default is 0, as in Hadoop, which has no
    /// such flag. Aborted containers are always replaced, and do not count.
    pub fn replacements(self, replacements: u32) -> Self {
        Self { replacements, ..self }
    }

    /// The application's name (`appname`). The default is `DistributedShell`.
    pub fn name(self, name: impl Into<Text>) -> Self {
        Self { name: name.into(), ..self }
    }

    /// Its queue (`queue`). The default is `default`.
    pub fn queue(self, queue: impl Into<Text>) -> Self {
        Self { queue: queue.into(), ..self }
    }

    /// Its priority (`priority`). The default is 0.
    pub fn priority(self, priority: i32) -> Self {
        Self { priority, ..self }
    }

    /// Adds a tag to it (`application_tags`).
    pub fn tag(mut self, tag: impl Into<Text>) -> Self {
        self.tags.push(tag.into());
        self
    }

    /// Keeps all its containers to the nodes with this label (`node_label_expression`). The default is the queue's.
    pub fn node_label(self, label: impl Into<Text>) -> Self {
        Self { node_label: Some(label.into()), ..self }
    }

    /// How long the client waits before it kills the application (`timeout`), if it ever does. The default is ten
    /// minutes.
    pub fn timeout(self, timeout: impl Into<Option<Duration>>) -> Self {
        Self { timeout: timeout.into(), ..self }
    }

    /// The size of the ApplicationMaster's container (`master_memory`, `master_vcores`, `master_resources`). The
    /// default is 100 MB and one core.
    pub fn master_size(self, master_size: Resource) -> Self {
        Self { master_size, ..self }
    }

    /// Whether running containers outlive a failed attempt (`keep_containers_across_application_attempts`). By
    /// default they do not.
    pub fn keep_containers(self, keep_containers: bool) -> Self {
        Self { keep_containers, ..self }
    }

    /// Counts only attempts that failed this recently (`attempt_failures_validity_interval`). By default all count.
    pub fn failure_validity_interval(self, interval: impl Into<Option<Duration>>) -> Self {
        Self { failure_validity_interval: interval.into(), ..self }
    }

    /// Checks the job. No file is opened: one that cannot be read fails the containers that need it.
    pub fn build(mut self) -> Result<ShellJob, ShellJobError> {
        if let Some(PlacementSpec::Groups(groups)) = &self.placement {
            self.containers = groups.iter().fold(0, |sum, group| group.count.saturating_add(sum));
        }
        if self.placement.is_some() && self.opportunistic {
            return Err(ShellJobError::OpportunisticPlacement);
        }
        let is_sound = |size: &Resource| {
            size.memory_mb > 0 && size.vcores > 0 && size.custom().iter().all(|custom| custom.amount >= 0)
        };
        if !(1..=ShellJob::MAX_CONTAINERS).contains(&self.containers) {
            return Err(ShellJobError::Containers(self.containers));
        }
        if !is_sound(&self.container_size) {
            return Err(ShellJobError::ContainerSize(self.container_size));
        }
        if !is_sound(&self.master_size) {
            return Err(ShellJobError::MasterSize(self.master_size));
        }
        for (name, value) in &self.env.0 {
            if name.is_empty() || name.contains(['=', '\0']) || value.contains('\0') {
                return Err(ShellJobError::Variable(name.clone()));
            }
        }
        let mut launch = Launch::command(self.command_line()?).retry(self.retry.clone());
        launch.environment.clone_from(&self.env.0);
        launch.local_resources = self.local_resources()?;
        Ok(ShellJob { settings: Arc::new(self), launch: Arc::new(launch) })
    }

    fn command_line(&self) -> Result<String, ShellJobError> {
        let mut line = match &self.program {
            Program::Command(command) if command.trim().is_empty() => return Err(ShellJobError::NoCommand),
            Program::Command(command) => command.clone(),
            Program::Script(_) => format!("bash {SCRIPT_NAME}"),
        };
        line.extend(self.args.iter().flat_map(|arg| [" ", arg]));
        if line.contains('\0') { Err(ShellJobError::NulInCommand) } else { Ok(logged(&line)) }
    }

    fn local_resources(&self) -> Result<BTreeMap<String, LocalResource>, ShellJobError> {
        let mut resources = BTreeMap::new();
        if let Program::Script(path) = &self.program {
            resources.insert(SCRIPT_NAME.to_owned(), named_file(path)?.1);
        }
        for path in &self.files {
            let (name, file) = named_file(path)?;
            if resources.insert(name.to_owned(), file).is_some() {
                return Err(ShellJobError::DuplicateFile(name.to_owned()));
            }
        }
        Ok(resources)
    }
}

/// `line` with its output sent to `stdout` and `stderr` in the container's log folder.
pub(in crate::apps) fn logged(line: &str) -> String {
    // Hadoop does not group, so there `a; b` logs only b's output, and `a >file` leaves the file empty.
    if line.contains(OPERATORS) { format!("{{ {line}\n}} {REDIRECTIONS}") } else { format!("{line} {REDIRECTIONS}") }
}

fn named_file(path: &Path) -> Result<(&str, LocalResource), ShellJobError> {
    let name = path.file_name().and_then(|name| name.to_str());
    name.zip(path.to_str().map(LocalResource::file)).ok_or_else(|| ShellJobError::Path(path.to_owned()))
}

impl TryFrom<ShellJobBuilder> for ShellJob {
    type Error = ShellJobError;

    fn try_from(builder: ShellJobBuilder) -> Result<Self, ShellJobError> {
        builder.build()
    }
}

impl From<ShellJob> for ShellJobBuilder {
    fn from(job: ShellJob) -> Self {
        Arc::unwrap_or_clone(job.settings)
    }
}
