//! The flags of Hadoop's distributed shell, and the job that they describe.

use std::collections::BTreeMap;
use std::fs::{self, File};
use std::path::{self, Path, PathBuf};
use std::time::Duration;

use clap::{Arg, ArgAction, ArgGroup, ArgMatches, Args, Command, FromArgMatches, ValueEnum, value_parser};
use worsted::apps::shell::{ShellJob, ShellJobError};
use worsted::host::Builder;
use worsted::local::Local;
use worsted::records::{ExitStatus, PlacementSpec, Resource, RetryOn, RetryPolicy, Text, millis};
use worsted::rm::{PlacementHandler, RmConfig};
use worsted::scheduler::Capacity;

use crate::Failure;

#[derive(Args)]
#[command(
    rename_all = "snake_case",
    group = ArgGroup::new("program").required(true),
    after_help = "Flags take one dash or two. Times are in milliseconds.\n\
        Exit status: 0 if the job succeeded, 2 if it did not, 255 for a bad flag value, 1 for any other error."
)]
pub(crate) struct Flags {
    /// Shell text that bash runs in each container
    #[arg(long, value_name = "COMMAND", group = "program", help_heading = "What to run")]
    shell_command: Option<String>,
    /// A script that bash runs in each container
    #[arg(long, value_name = "FILE", group = "program", help_heading = "What to run")]
    shell_script: Option<PathBuf>,
    /// Shell text to add after the command or script, up to the next flag
    #[arg(long, value_name = "ARG", num_args = 1.., help_heading = "What to run")]
    shell_args: Vec<String>,
    /// A variable to set in each container; repeat it for more
    #[arg(long, value_name = "KEY=VALUE", help_heading = "What to run")]
    shell_env: Vec<String>,
    /// Files to copy into each container's working folder
    #[arg(long, value_name = "FILE,...", value_delimiter = ',', help_heading = "What to run")]
    localize_files: Vec<String>,
    /// How many containers to run it in
    #[arg(long, value_name = "N", default_value_t = 1, help_heading = "What to run")]
    num_containers: u32,

    /// The application's name
    #[arg(long, value_name = "NAME", default_value = "DistributedShell", help_heading = "Application")]
    appname: String,
    /// Its queue
    #[arg(long, default_value = "default", help_heading = "Application")]
    queue: String,
    /// Its priority
    #[arg(long, value_name = "N", default_value_t = 0, help_heading = "Application")]
    priority: i32,
    /// Its tags
    #[arg(long, value_name = "TAG,...", value_delimiter = ',', help_heading = "Application")]
    application_tags: Vec<String>,
    /// The label of the nodes to run on [default: the queue's]
    #[arg(long, value_name = "LABEL", help_heading = "Application")]
    node_label_expression: Option<String>,
    /// Kill it after this long; 0 or less for never
    #[arg(long, value_name = "MS", default_value_t = 600_000, help_heading = "Application")]
    timeout: i64,
    /// Let running containers outlive a failed ApplicationMaster
    #[arg(long, help_heading = "Application")]
    keep_containers_across_application_attempts: bool,
    /// Count only ApplicationMasters that failed this recently
    #[arg(long, value_name = "MS", help_heading = "Application")]
    attempt_failures_validity_interval: Option<i64>,

    /// Each container's memory [default: 10, which the cluster rounds up to 1024]
    #[arg(long, value_name = "MB", help_heading = "Sizes")]
    container_memory: Option<i64>,
    /// Each container's cores [default: 1]
    #[arg(long, value_name = "N", help_heading = "Sizes")]
    container_vcores: Option<i64>,
    /// Overrides the two above, as in memory=2Gi,vcores=2
    #[arg(long, value_name = "NAME=AMOUNT,...", help_heading = "Sizes")]
    container_resources: Option<String>,
    /// The resource profile that the three above start from
    #[arg(long, value_name = "NAME", help_heading = "Sizes")]
    container_resource_profile: Option<String>,
    /// The ApplicationMaster's memory [default: 100, which the cluster rounds up to 1024]
    #[arg(long, value_name = "MB", help_heading = "Sizes")]
    master_memory: Option<i64>,
    /// The ApplicationMaster's cores [default: 1]
    #[arg(long, value_name = "N", help_heading = "Sizes")]
    master_vcores: Option<i64>,
    /// Overrides the two above
    #[arg(long, value_name = "NAME=AMOUNT,...", help_heading = "Sizes")]
    master_resources: Option<String>,
    /// The resource profile that the three above start from
    #[arg(long, value_name = "NAME", help_heading = "Sizes")]
    master_resource_profile: Option<String>,
    /// The priority of the ask for the containers
    #[arg(long, value_name = "N", default_value_t = 0, help_heading = "Sizes")]
    shell_cmd_priority: i32,

    /// Whether the containers get room, or a place in a node's queue
    #[arg(long, value_name = "TYPE", help_heading = "Placement")]
    container_type: Option<ContainerType>,
    /// Make each opportunistic container guaranteed once it has started
    #[arg(long, help_heading = "Placement")]
    promote_opportunistic_after_start: bool,
    /// Tags, counts and constraints, as in zk(3),NOTIN,NODE,zk:hbase(5),IN,RACK,zk
    #[arg(long, value_name = "SPEC", help_heading = "Placement")]
    placement_spec: Option<PlacementSpec>,

    /// How many failed containers to replace with new ones
    #[arg(long, value_name = "N", default_value_t = 0, help_heading = "Failures")]
    max_replacements: u32,
    /// Which exits a node retries in the same container: 0 none, 1 all failures, 2 the listed codes
    #[arg(long, value_name = "N", default_value_t = 0, value_parser = value_parser!(u8).range(..=2))]
    #[arg(help_heading = "Failures")]
    container_retry_policy: u8,
    /// The codes for policy 2
    #[arg(long, value_name = "CODE,...", value_delimiter = ',', value_parser = code, help_heading = "Failures")]
    container_retry_error_codes: Vec<ExitStatus>,
    /// How often to retry; -1 for no limit [default: 0]
    #[arg(long, value_name = "N", value_parser = value_parser!(i32).range(-1..), help_heading = "Failures")]
    container_max_retries: Option<i32>,
    /// The wait before a retry, of which nodes make at least 1000
    #[arg(long, value_name = "MS", help_heading = "Failures")]
    container_retry_interval: Option<u64>,
    /// Count only retries this recent
    #[arg(long, value_name = "MS", help_heading = "Failures")]
    container_failures_validity_interval: Option<i64>,

    /// How many nodes of 8192 MB and 8 cores to start
    #[arg(long, value_name = "N", default_value_t = 3, value_parser = value_parser!(u16).range(3..=1000))]
    #[arg(help_heading = "Cluster")]
    pub(super) nodes: u16,
    /// The folder for logs, work and the state file [default: a new temporary one, which is kept]
    #[arg(long, value_name = "FOLDER", help_heading = "Cluster")]
    pub(super) cluster_dir: Option<PathBuf>,
    /// Print the cluster's latest events at the end
    #[arg(long, help_heading = "Cluster")]
    pub(super) debug: bool,

    #[arg(long, hide = true)]
    jar: Option<PathBuf>,
    #[arg(long, hide = true)]
    enforce_execution_type: bool,
    #[command(flatten)]
    unsupported: Unsupported,
}

#[derive(Clone, Copy, PartialEq, ValueEnum)]
#[value(rename_all = "UPPER")]
enum ContainerType {
    Guaranteed,
    Opportunistic,
}

fn code(text: &str) -> Result<ExitStatus, std::num::ParseIntError> {
    text.trim().parse().map(ExitStatus)
}

impl Flags {
    pub(super) fn names_profile(&self) -> bool {
        self.container_resource_profile.is_some() || self.master_resource_profile.is_some()
    }

    /// `profiles` are those of its cluster, unless that has them off.
    pub(super) fn job(&self, profiles: Option<&Profiles>) -> Result<ShellJob, Failure> {
        let mut job = match &self.shell_script {
            Some(script) => ShellJob::script(readable("shell_script", script)?),
            None => ShellJob::command(self.shell_command.as_deref().unwrap_or_default()),
        };
        for arg in &self.shell_args {
            job = job.arg(arg);
        }
        for entry in self.shell_env.iter().map(|entry| entry.trim()) {
            let (name, value) = entry.split_once('=').unwrap_or((entry, ""));
            job = job.env(name, value);
        }
        for file in listed(&self.localize_files) {
            job = job.file(readable("localize_files", file.as_ref())?);
        }
        for tag in listed(&self.application_tags) {
            job = job.tag(tag);
        }
        if let Some(label) = &self.node_label_expression {
            job = job.node_label(label);
        }
        if let Some(spec) = &self.placement_spec {
            job = job.placement(spec.clone());
        }
        let base =
            profile("container", self.container_resource_profile.as_deref(), profiles)?.unwrap_or(Resource::new(10, 1));
        let container = size(
            "container",
            &base,
            [self.container_memory, self.container_vcores],
            self.container_resources.as_deref(),
        )?;
        let base =
            profile("master", self.master_resource_profile.as_deref(), profiles)?.unwrap_or(Resource::new(100, 1));
        let master = size("master", &base, [self.master_memory, self.master_vcores], self.master_resources.as_deref())?;
        job.containers(self.num_containers)
            .container_size(container)
            .master_size(master)
            .container_priority(self.shell_cmd_priority)
            .opportunistic(self.is_opportunistic())
            .promotes(self.promote_opportunistic_after_start)
            .retry(self.retry())
            .replacements(self.max_replacements)
            .name(&self.appname)
            .queue(&self.queue)
            .priority(self.priority)
            .timeout(positive(self.timeout))
            .keep_containers(self.keep_containers_across_application_attempts)
            .failure_validity_interval(self.attempt_failures_validity_interval.and_then(positive))
            .build()
            .map_err(|error| match error {
                ShellJobError::ContainerSize(_) | ShellJobError::MasterSize(_) => Failure::other(error),
                _ => Failure::Usage(error.to_string()),
            })
    }

    fn is_opportunistic(&self) -> bool {
        self.container_type == Some(ContainerType::Opportunistic) && self.placement_spec.is_none()
    }

    /// Switches on what the job needs of its cluster. Only the Capacity scheduler has both promotions and constraints.
    pub(super) fn equip(&self, cluster: Builder<Local>) -> Builder<Local> {
        // No queue is ever too long, since a container that is turned away fails the job.
        const QUEUE: u32 = ShellJob::MAX_CONTAINERS;
        let config = RmConfig::default();
        if self.is_opportunistic() {
            let config = config.opportunistic(true).queue_ranking_interval(millis(100));
            let cluster = cluster.rm_config(config.min_queue_limit(QUEUE).max_queue_limit(QUEUE));
            cluster.nm_config(|node| node.queue_length(QUEUE)).policy(Capacity::default)
        } else if self.placement_spec.is_some() {
            cluster.rm_config(config.placement_handler(PlacementHandler::Processor)).policy(Capacity::default)
        } else {
            cluster
        }
    }

    fn retry(&self) -> RetryPolicy {
        RetryPolicy {
            on: match self.container_retry_policy {
                0 => RetryOn::Never,
                1 => RetryOn::AnyFailure,
                _ => RetryOn::Statuses(self.container_retry_error_codes.clone()),
            },
            max_retries: self.container_max_retries.unwrap_or(0).try_into().ok(),
            interval: Duration::from_millis(self.container_retry_interval.unwrap_or(0)),
            validity_interval: self.container_failures_validity_interval.and_then(positive),
        }
    }

    /// A line for each flag that Hadoop accepts, and that has no effect on this job.
    pub(super) fn warnings(&self) -> impl Iterator<Item = String> {
        const NO_POLICY: &str = "without --container_retry_policy 1 or 2";
        let (policy, has_codes) = (self.container_retry_policy, !self.container_retry_error_codes.is_empty());
        let (never, no_retries) = (policy == 0, self.container_max_retries.unwrap_or(0) == 0);
        let has_validity = self.container_failures_validity_interval.is_some();
        let is_overruled = self.container_type == Some(ContainerType::Opportunistic) && !self.is_opportunistic();
        let is_counted = matches!(self.placement_spec, Some(PlacementSpec::Groups(_))) && self.num_containers != 1;
        let promotes_nothing = self.promote_opportunistic_after_start && !self.is_opportunistic();
        let missing = self
            .unsupported
            .0
            .iter()
            .map(|(flag, feature)| format!("--{flag} has no effect as worsted has no {feature}"));
        let sets_id = self.shell_env.iter().any(|entry| entry.trim().split('=').next() == Some("YARN_SHELL_ID"));
        [
            (self.jar.is_some(), "jar", "as the ApplicationMaster is built in"),
            (sets_id, "shell_env YARN_SHELL_ID", "as the ApplicationMaster sets it"),
            (self.enforce_execution_type, "enforce_execution_type", "as no ResourceManager reads it"),
            (is_overruled, "container_type", "with --placement_spec"),
            (is_counted, "num_containers", "when --placement_spec has counts"),
            (promotes_nothing, "promote_opportunistic_after_start", "without opportunistic containers"),
            (has_codes && policy != 2, "container_retry_error_codes", "without --container_retry_policy 2"),
            (!has_codes && policy == 2, "container_retry_policy 2", "without --container_retry_error_codes"),
            (!never && no_retries, "container_retry_policy", "while --container_max_retries is 0"),
            (never && !no_retries, "container_max_retries", NO_POLICY),
            (never && self.container_retry_interval.is_some(), "container_retry_interval", NO_POLICY),
            (never && has_validity, "container_failures_validity_interval", NO_POLICY),
        ]
        .into_iter()
        .filter(|(applies, ..)| *applies)
        .map(|(_, flag, why)| format!("--{flag} has no effect {why}"))
        .chain(missing)
    }
}

fn listed(items: &[String]) -> impl Iterator<Item = &str> {
    items.iter().map(|item| item.trim()).filter(|item| !item.is_empty())
}

fn positive(millis: i64) -> Option<Duration> {
    (millis > 0).then(|| Duration::from_millis(millis.unsigned_abs()))
}

/// The absolute path of a file that nodes will be able to fetch.
fn readable(flag: &str, path: &Path) -> Result<PathBuf, Failure> {
    let check = || {
        if !fs::metadata(path)?.is_file() {
            return Err(std::io::Error::other("not a regular file"));
        }
        File::open(path)?;
        path::absolute(path)
    };
    check().map_err(|error| Failure::Other(format!("--{flag}: cannot read {}: {error}", path.display())))
}

/// Container sizes by name.
pub(super) type Profiles = BTreeMap<Text, Resource>;

/// Those of the command's own cluster.
pub(super) fn own_profiles() -> Profiles {
    let sizes = [("minimum", 1024, 1), ("default", 2048, 2), ("maximum", 8192, 4)];
    sizes.into_iter().map(|(name, memory, vcores)| (name.into(), Resource::new(memory, vcores))).collect()
}

fn profile(whose: &str, name: Option<&str>, profiles: Option<&Profiles>) -> Result<Option<Resource>, Failure> {
    let Some(name) = name.map(str::trim).filter(|name| !name.is_empty()) else { return Ok(None) };
    let fail = |why| Failure::Other(format!("--{whose}_resource_profile: {why}"));
    let profiles = profiles.ok_or_else(|| fail("the cluster has resource profiles switched off".to_owned()))?;
    let names = || profiles.keys().map(Text::as_str).collect::<Vec<_>>().join(", ");
    profiles.get(name).cloned().map(Some).ok_or_else(|| fail(format!("the cluster has no {name:?}, only {}", names())))
}

/// What the flags `WHOSE_memory`, `WHOSE_vcores` and `WHOSE_resources` make of `base`.
fn size(whose: &str, base: &Resource, flags: [Option<i64>; 2], resources: Option<&str>) -> Result<Resource, Failure> {
    let amount = |name, given, default| match given {
        None | Some(-1) => Ok(default),
        Some(amount @ 1..) => Ok(amount),
        Some(bad) => Err(Failure::Other(format!("--{whose}_{name} must be above 0, or -1 for the default, not {bad}"))),
    };
    let (memory, vcores) = (amount("memory", flags[0], base.memory_mb)?, amount("vcores", flags[1], base.vcores)?);
    let resources = resources.unwrap_or_default().trim();
    let resources = resources.strip_prefix('[').and_then(|rest| rest.strip_suffix(']')).unwrap_or(resources);
    // A later entry overrides an earlier one.
    let all = format!("{base},memory={memory},vcores={vcores},{resources}");
    all.parse().map_err(|error| Failure::Usage(format!("--{whose}_resources: {error}")))
}

/// Hadoop's other flags, by the feature that they need. None has a bearing on what runs.
const UNSUPPORTED: [(&str, &[&str]); 4] = [
    ("log4j", &["log_properties"]),
    ("log aggregation", &["rolling_log_pattern"]),
    ("Docker runtime", &["docker_client_config"]),
    ("timeline service", &["domain", "create", "view_acls", "modify_acls", "flow_name", "flow_version", "flow_run_id"]),
];

/// The [`UNSUPPORTED`] flags that were given, each with the feature that it needs.
struct Unsupported(Vec<(&'static str, &'static str)>);

fn unsupported() -> impl Iterator<Item = (&'static str, &'static str)> {
    UNSUPPORTED.into_iter().flat_map(|(feature, flags)| flags.iter().map(move |&flag| (flag, feature)))
}

impl Args for Unsupported {
    fn augment_args(command: Command) -> Command {
        let hidden = |(flag, _)| Arg::new(flag).long(flag).num_args(0..).action(ArgAction::Append).hide(true);
        command.args(unsupported().map(hidden))
    }

    fn augment_args_for_update(command: Command) -> Command {
        Self::augment_args(command)
    }
}

impl FromArgMatches for Unsupported {
    fn from_arg_matches(matches: &ArgMatches) -> Result<Self, clap::Error> {
        Ok(Self(unsupported().filter(|(flag, _)| matches.contains_id(flag)).collect()))
    }

    fn update_from_arg_matches(&mut self, matches: &ArgMatches) -> Result<(), clap::Error> {
        Self::from_arg_matches(matches).map(|found| *self = found)
    }
}

#[cfg(test)]
mod tests {
    use clap::Parser;

    use super::*;

    #[derive(Parser)]
    struct Line {
        #[command(flatten)]
        flags: Flags,
    }

    fn job(flags: &str) -> ShellJob {
        let words = ["shell", "--shell_command=date"].into_iter().chain(flags.split_whitespace());
        Line::try_parse_from(words).unwrap().flags.job(Some(&own_profiles())).unwrap()
    }

    #[test]
    fn the_defaults_are_the_librarys() {
        let defaults = ShellJob::command("date").retry(RetryPolicy::new(RetryOn::Never, 0)).build().unwrap();
        assert_eq!(job(""), defaults);
        assert_eq!(job("--container_memory=-1 --container_vcores=-1 --master_memory=-1 --master_vcores=-1"), defaults);
    }

    #[test]
    fn resources_override_only_the_amounts_that_they_name() {
        let both = job("--container_memory=512 --container_resources=[memory=2Gi,vcores=2]");
        assert_eq!(both.container_size(), &Resource::new(2048, 2));
        assert_eq!(job("--master_memory=512 --master_resources=vcores=3").master_size(), &Resource::new(512, 3));
    }

    #[test]
    fn a_profile_is_what_the_other_flags_start_from() {
        assert_eq!(job("--master_resource_profile=maximum").master_size(), &Resource::new(8192, 4));
        let line = Line::try_parse_from([
            "shell",
            "--shell_command=date",
            "--container_resource_profile=gpu",
            "--container_vcores=3",
        ]);
        let (flags, profiles) = (line.unwrap().flags, [("gpu".into(), Resource::new(4096, 1).with("gpu", 2))].into());
        assert_eq!(flags.job(Some(&profiles)).unwrap().container_size(), &Resource::new(4096, 3).with("gpu", 2));
        assert!(flags.job(None).is_err());
    }

    #[test]
    fn every_flag_reaches_the_job() {
        let parsed = job("--shell_args a b --shell_env=A=b=c --shell_env=D --num_containers=4 --appname=x --queue=q \
            --priority=5 --application_tags=t,,u --timeout=0 --keep_containers_across_application_attempts \
            --attempt_failures_validity_interval=6 --container_memory=7 --container_vcores=8 --master_memory=9 \
            --master_vcores=10 --shell_cmd_priority=11 --max_replacements=12 --container_retry_policy=2 \
            --container_retry_error_codes=1,2 --container_max_retries=-1 --container_retry_interval=13 \
            --container_failures_validity_interval=14 --container_type=GUARANTEED --node_label_expression=ssd");
        let retry = RetryPolicy {
            on: RetryOn::Statuses(vec![ExitStatus(1), ExitStatus(2)]),
            max_retries: None,
            interval: Duration::from_millis(13),
            validity_interval: Some(Duration::from_millis(14)),
        };
        let expected = ShellJob::command("date").arg("a").arg("b").env("A", "b=c").env("D", "").containers(4);
        let expected = expected.name("x").queue("q").priority(5).tag("t").tag("u").timeout(None).keep_containers(true);
        let expected = expected.failure_validity_interval(Duration::from_millis(6)).container_priority(11);
        let expected = expected.container_size(Resource::new(7, 8)).master_size(Resource::new(9, 10));
        assert_eq!(parsed, expected.node_label("ssd").replacements(12).retry(retry).build().unwrap());
    }
}
