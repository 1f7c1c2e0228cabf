//! A cluster's configuration folder, read as a ResourceManager reads it.

mod listing;
mod profiles;
mod resources;
mod rm;
mod scheduler;

use std::{
    collections::BTreeSet,
    path::{Path, PathBuf},
};

pub use self::scheduler::{SchedulerConfig, SchedulerKind};
pub(super) use self::{rm::read as read_rm, scheduler::Allocations};
use super::{
    MAX_XML_BYTES, Origin, Properties, SettingError, Unsupported,
    properties::local_path,
    setting::NO_SUCH_FEATURE,
    xml::{self, Source},
};
use crate::rm::RmConfig;

const YARN_FILE: &str = "yarn-site.xml";
const SITE_FILES: [&str; 2] = ["core-site.xml", YARN_FILE];
const TYPES_FILE: &str = "resource-types.xml";
const CAPACITY_FILE: &str = "capacity-scheduler.xml";
const FAIR_FILE: &str = "fair-scheduler.xml";
pub(super) const CAPACITY_PREFIX: &str = "yarn.scheduler.capacity.";
const FAIR_PREFIX: &str = "yarn.scheduler.fair.";
const FAIR_FILE_KEY: &str = "yarn.scheduler.fair.allocation.file";

/// The keys of a site file that bear on who gets what. The others are about addresses, logs, NodeManagers and so on.
const SCHEDULING_PREFIXES: [&str; 19] = [
    "hadoop.security.group.mapping",
    "yarn.acl.",
    "yarn.cluster.",
    "yarn.node-labels.",
    "yarn.nodemanager.opportunistic-containers-",
    "yarn.resource-types",
    "yarn.resourcemanager.application-tag-based-placement.",
    "yarn.resourcemanager.auto-update.",
    "yarn.resourcemanager.monitor.",
    "yarn.resourcemanager.nm-container-queuing.",
    "yarn.resourcemanager.node-labels.",
    "yarn.resourcemanager.nodes.",
    "yarn.resourcemanager.opportunistic",
    "yarn.resourcemanager.placement-constraints.",
    "yarn.resourcemanager.reservation-system.",
    "yarn.resourcemanager.resource-profiles.",
    "yarn.resourcemanager.scheduler.",
    "yarn.resourcemanager.submission-preprocessor.",
    "yarn.scheduler.",
];
/// Keys under those prefixes that only describe a server.
const SERVER_PREFIXES: [&str; 2] = ["yarn.resourcemanager.scheduler.address", "yarn.resourcemanager.scheduler.client."];

/// Features that are not supported, each with the value that turns it off and so calls for no remark.
const SWITCHED_OFF: [(&str, &str); 4] = [
    ("yarn.resourcemanager.application-tag-based-placement.enable", "false"),
    ("yarn.resourcemanager.submission-preprocessor.enabled", "false"),
    ("yarn.scheduler.configuration.store.class", "file"),
    ("yarn.scheduler.include-port-in-node-name", "false"),
];
const NODE_QUEUE: &str = "yarn.nodemanager.opportunistic-containers-max-queue-length";
const LABELS: &str = "yarn.node-labels.enabled";

/// What a cluster's configuration files say about its ResourceManager and its queues.
///
/// ```no_run
/// use worsted::{formats::Site, records::Timestamp, rm::ResourceManager, token::Secret};
///
/// let site = Site::read("/etc/hadoop/conf", std::env::vars())?;
/// for setting in &site.unsupported {
///     eprintln!("warning: {setting}");
/// }
/// let policy = site.scheduler.policy()?;
/// let rm = ResourceManager::new(site.rm, policy, Secret::from_seed(7), Timestamp::from_millis(0))?;
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct Site {
    /// The ResourceManager's settings.
    pub rm: RmConfig,
    /// The scheduler and its settings.
    pub scheduler: SchedulerConfig,
    /// How many opportunistic containers may wait on each node, if the files say
    /// (`yarn.nodemanager.opportunistic-containers-max-queue-length`).
    pub node_queue_length: Option<u32>,
    /// The scheduling settings that have no effect, by file and line.
    pub unsupported: Vec<Unsupported>,
}

impl Site {
    /// Reads a configuration folder, or one file on its own. `environment` gives the values for `${env.NAME}`.
    ///
    /// In a folder the files are `core-site.xml`, `yarn-site.xml`, `resource-types.xml`, and `capacity-scheduler.xml`
    /// or `fair-scheduler.xml`; any may be missing, but not all. One file is an allocation file if its top element
    /// is `<allocations>`, and otherwise holds properties. A `yarn-site.xml` stands for its whole folder.
    pub fn read(
        path: impl AsRef<Path>,
        environment: impl IntoIterator<Item = (String, String)>,
    ) -> Result<Self, SettingError> {
        Self::from_path(path.as_ref(), Properties::new().with_environment(environment), None)
    }

    /// Like [`read`](Self::read), for the scheduler `kind`, whichever the files select. The other schedulers' files and
    /// keys are passed over with no remark. One file on its own must be of that scheduler.
    pub fn read_as(
        path: impl AsRef<Path>,
        environment: impl IntoIterator<Item = (String, String)>,
        kind: SchedulerKind,
    ) -> Result<Self, SettingError> {
        let mut site = Self::from_path(path.as_ref(), Properties::new().with_environment(environment), Some(kind))?;
        for (owner, prefix) in [(SchedulerKind::Capacity, CAPACITY_PREFIX), (SchedulerKind::Fair, FAIR_PREFIX)] {
            site.unsupported.retain(|remark| owner == kind || !remark.key.starts_with(prefix));
        }
        Ok(site)
    }

    fn from_path(path: &Path, properties: Properties, chosen: Option<SchedulerKind>) -> Result<Self, SettingError> {
        match path.parent() {
            _ if path.is_dir() => Self::from_folder(path, properties, chosen),
            Some(folder) if path.ends_with(YARN_FILE) && path.exists() => Self::from_folder(folder, properties, chosen),
            _ => Self::from_file(path, properties, chosen),
        }
    }

    fn from_folder(
        folder: &Path,
        mut properties: Properties,
        chosen: Option<SchedulerKind>,
    ) -> Result<Self, SettingError> {
        let file = |name: &str| Some(folder.join(name)).filter(|path| path.symlink_metadata().is_ok());
        if [TYPES_FILE, CAPACITY_FILE, FAIR_FILE].iter().chain(&SITE_FILES).all(|name| file(name).is_none()) {
            let cause = format!("this folder has no yarn-site.xml, {CAPACITY_FILE} or {FAIR_FILE}");
            return Err(SettingError::new(origin(folder), "", cause));
        }
        SITE_FILES.into_iter().filter_map(file).try_for_each(|path| properties.load(path))?;
        let site_keys: BTreeSet<_> = properties.keys("").map(str::to_owned).collect();
        file(TYPES_FILE).into_iter().try_for_each(|path| properties.load(path))?;

        let mut remarks = Vec::new();
        let is_fair_only = file(FAIR_FILE).is_some() && file(CAPACITY_FILE).is_none() && file(YARN_FILE).is_none();
        let assumed = if is_fair_only { SchedulerKind::Fair } else { SchedulerKind::Capacity };
        let kind = SchedulerKind::read(&properties, chosen)?.unwrap_or(assumed);
        // Hadoop has settled these before it opens the scheduler's file.
        let rm = rm::read(&properties, kind, RmConfig::default(), &mut remarks)?;
        let rm = profiles::read(folder, &properties, rm)?;
        let mut allocations = None;
        match kind {
            SchedulerKind::Capacity => match file(CAPACITY_FILE) {
                Some(path) => properties.load(path)?,
                None if properties.keys(CAPACITY_PREFIX).next().is_some() => {}
                None => {
                    let cause = match chosen {
                        Some(_) => "there is no such file, and the Capacity scheduler needs it".to_owned(),
                        None => format!("there is no such file, and {} selects no other scheduler", scheduler::CLASS),
                    };
                    return Err(SettingError::new(origin(&folder.join(CAPACITY_FILE)), "", cause));
                }
            },
            SchedulerKind::Fair => allocations = allocation_file(folder, &properties, &mut remarks)?,
            SchedulerKind::Fifo => {}
        }
        for (owner, name) in [(SchedulerKind::Capacity, CAPACITY_FILE), (SchedulerKind::Fair, FAIR_FILE)] {
            let reason = format!("this file is not read, since {} selects another scheduler", scheduler::CLASS);
            let unread = file(name).filter(|_| owner != kind && chosen.is_none());
            remarks.extend(unread.map(|path| Unsupported::new(origin(&path), "", reason)));
        }
        Self::assemble(kind, rm, &properties, allocations.as_ref(), remarks, |key| site_keys.contains(key)).map_err(
            |error| {
                placed(error, &file(CAPACITY_FILE).filter(|_| kind == SchedulerKind::Capacity).unwrap_or(folder.into()))
            },
        )
    }

    fn from_file(path: &Path, mut properties: Properties, chosen: Option<SchedulerKind>) -> Result<Self, SettingError> {
        let file = read_allocations(path)?;
        let source = Source::new(&file.name, &file.xml);
        let document = source.parse(&mut { MAX_XML_BYTES })?;
        let (top, mut remarks) = (document.root_element(), Vec::new());
        let (kind, allocations) = if top.tag_name().name() == "allocations" {
            (SchedulerKind::Fair, Some(file))
        } else {
            properties.load_source(&source, path.parent())?;
            if properties.keys("").next().is_none() && top.tag_name().name() != "configuration" {
                let cause = "the top element is neither <configuration> nor <allocations>";
                return Err(SettingError::new(source.origin(top), "", cause));
            }
            let is_capacity =
                properties.keys(CAPACITY_PREFIX).next().is_some() && !properties.contains(scheduler::CLASS);
            match SchedulerKind::read(&properties, chosen.filter(|_| !is_capacity))?.unwrap_or(SchedulerKind::Capacity)
            {
                SchedulerKind::Fair => {
                    let folder = path.parent().unwrap_or(path);
                    (SchedulerKind::Fair, allocation_file(folder, &properties, &mut remarks)?)
                }
                kind => (kind, None),
            }
        };
        if let Some(chosen) = chosen.filter(|chosen| *chosen != kind) {
            let cause = format!("this file is for the {kind:?} scheduler, and not for the {chosen:?} one");
            return Err(SettingError::new(origin(path), "", cause));
        }
        let rm = rm::read(&properties, kind, RmConfig::default(), &mut remarks)?;
        Self::assemble(kind, rm, &properties, allocations.as_ref(), remarks, |_| false)
            .map_err(|error| placed(error, path))
    }

    /// Reads the scheduler's settings, and lists what is left over. A site file serves all of Hadoop, so most of its
    /// keys are none of our business.
    fn assemble(
        kind: SchedulerKind,
        rm: RmConfig,
        properties: &Properties,
        allocations: Option<&Allocations>,
        mut unsupported: Vec<Unsupported>,
        is_site_key: impl Fn(&str) -> bool,
    ) -> Result<Self, SettingError> {
        let (scheduler, remarks) = SchedulerConfig::read(kind, properties, allocations, &rm.resource_types)?;
        let is_under = |key: &str, prefixes: &[&str]| prefixes.iter().any(|prefix| key.starts_with(prefix));
        let is_scheduling = |key: &str| is_under(key, &SCHEDULING_PREFIXES) && !is_under(key, &SERVER_PREFIXES);
        unsupported.extend(remarks);
        let queue = properties.get(NODE_QUEUE)?.map(|setting| setting.int()).transpose()?;
        let node_queue_length = queue.map(|length| length.try_into().unwrap_or(0));
        for (key, off) in SWITCHED_OFF {
            let is_on = properties.get(key)?.is_some_and(|setting| !setting.trimmed().eq_ignore_ascii_case(off));
            unsupported.extend(is_on.then(|| properties.unsupported(key, NO_SUCH_FEATURE)));
        }
        if properties.boolean(LABELS)? == Some(true) {
            unsupported.push(properties.unsupported(LABELS, "the labels themselves are not in these files"));
        }
        unsupported.extend(properties.remarks(|key, is_read| is_read || is_scheduling(key) || !is_site_key(key)));
        unsupported.sort();
        unsupported.dedup();
        Ok(Self { rm, scheduler, node_queue_length, unsupported })
    }
}

fn origin(path: &Path) -> Origin {
    Origin::file(&path.to_string_lossy())
}

/// An error about a key that is missing names the file in which it belongs.
fn placed(mut error: SettingError, path: &Path) -> SettingError {
    if error.origin.file.is_none() {
        error.origin = origin(path);
    }
    error
}

fn read_allocations(path: &Path) -> Result<Allocations, SettingError> {
    Ok(Allocations { name: path.to_string_lossy().into_owned(), xml: xml::read_text(path)? })
}

/// The file that `yarn.scheduler.fair.allocation.file` names. A folder that was copied from a cluster names a place
/// on that cluster, so a file of the same name in the folder comes first.
fn allocation_file(
    folder: &Path,
    properties: &Properties,
    remarks: &mut Vec<Unsupported>,
) -> Result<Option<Allocations>, SettingError> {
    let Some(setting) = properties.get(FAIR_FILE_KEY)? else {
        return Some(folder.join(FAIR_FILE)).filter(|path| path.exists()).as_deref().map(read_allocations).transpose();
    };
    let named = local_path(&setting.value);
    if let Some(path) = named.filter(|path| path.is_relative()).map(|path| folder.join(path)) {
        if !path.exists() {
            remarks.push(setting.unsupported("there is no such file in the folder, so no queues are declared"));
            return Ok(None);
        }
        return read_allocations(&path).map(Some);
    }
    let same = |a: &Path, b: &Path| a.canonicalize().ok() == b.canonicalize().ok();
    let copy: Option<PathBuf> = Path::new(&setting.value).file_name().map(|name| folder.join(name));
    match (copy.filter(|copy| copy.is_file()), named) {
        (Some(copy), named) if named.is_none_or(|named| !same(named, &copy)) => {
            remarks.push(setting.unsupported(format_args!("{} is read in its place", copy.display())));
            read_allocations(&copy).map(Some)
        }
        (_, Some(named)) if named.is_file() => read_allocations(named).map(Some),
        _ => Err(setting.error(format_args!("{:?} is not a local file; copy it into the folder", setting.value))),
    }
}
