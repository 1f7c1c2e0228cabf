//! Lists of nodes: SLS's, and a ResourceManager's.

use std::{fmt::Write, path::Path};

use serde_json::Value;

use super::{
    Collector, TraceError,
    json::{self, Key, Object, required},
};
use crate::{
    apps::jobs::Host,
    collections::Set,
    protocol::NodeRegistration,
    records::{Resource, Text},
};

/// The most nodes in a cluster: 100,000.
pub const MAX_NODES: usize = 100_000 / super::DIVISOR as usize;

/// How many nodes a rack has, where nothing says.
const RACK_SIZE: usize = 40;

/// One node of a cluster.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct NodeSpec {
    /// Its name and rack.
    pub host: Host,
    /// What it offers.
    pub capacity: Resource,
    /// Its labels, each with whether it is exclusive. A node with more than one joins with none, as in Hadoop.
    pub labels: Vec<(Text, bool)>,
}

impl NodeSpec {
    /// A node with no label.
    pub const fn new(host: Host, capacity: Resource) -> Self {
        Self { host, capacity, labels: Vec::new() }
    }
}

/// `node0`, `node1` and so on, dealt out in turn to `rack0`, `rack1` and so on. There are at most [`MAX_NODES`].
pub fn numbered_nodes(count: usize, racks: usize, capacity: &Resource) -> Vec<NodeSpec> {
    let host = |index: usize| Host::new(&format!("rack{}", index % racks.max(1)), format!("node{index}"));
    (0..count.min(MAX_NODES)).map(|index| NodeSpec::new(host(index), capacity.clone())).collect()
}

/// Makes a cluster have `count` nodes, at most [`MAX_NODES`]. It keeps an even sample of `nodes`, or adds more like
/// them. If there are none, they are [numbered](numbered_nodes), 40 to a rack, and of the size `capacity`.
pub fn resize_nodes(nodes: &[NodeSpec], count: usize, capacity: &Resource) -> Vec<NodeSpec> {
    let count = count.min(MAX_NODES);
    if nodes.is_empty() {
        return numbered_nodes(count, count.div_ceil(RACK_SIZE), capacity);
    }
    let mut names: Set<Text> = nodes.iter().map(|node| node.host.name.clone()).collect();
    let mut last = (usize::MAX, 1);
    let pick = |place: usize| {
        let index = (place as u64 * nodes.len() as u64 / count as u64) as usize;
        let mut node = nodes[index].clone();
        if last.0 != index {
            last = (index, 1);
            return node;
        }
        while !names.insert(node.host.name.clone()) {
            last.1 += 1;
            node.host.name = format!("{}-{}", nodes[index].host.name, last.1).into();
        }
        node
    };
    (0..count).map(pick).collect()
}

/// A name that is safe for a host, a queue or a file: a letter or digit, then also `-`, `_` and those in `allowed`.
/// Other bytes are spelled as `_` and two hexadecimal digits, and a very long name ends in a hash.
pub(crate) fn plain_name(name: &str, allowed: &str) -> Text {
    const LONGEST: usize = 160;
    let mut plain = String::from(if name.starts_with(|c: char| c.is_ascii_alphanumeric()) { "" } else { "x" });
    for byte in name.bytes() {
        match char::from(byte) {
            c if c.is_ascii_alphanumeric() || "-_".contains(c) || allowed.contains(c) => plain.push(c),
            _ => write!(plain, "_{byte:02x}").expect("a string takes any text"),
        }
    }
    if plain.len() > LONGEST {
        plain.replace_range(LONGEST - 16.., &blake3::hash(name.as_bytes()).to_hex()[..16]);
    }
    plain.into()
}

pub(super) fn check_count(key: &str, count: i64) -> Result<usize, TraceError> {
    let count = usize::try_from(count.max(0)).ok().filter(|count| *count <= MAX_NODES);
    count.ok_or_else(|| TraceError::over_limit(key, MAX_NODES as u64, "nodes"))
}

pub(super) fn read(path: &Path, found: &mut Collector<'_>) -> Result<Vec<NodeSpec>, TraceError> {
    let keys = |key: &str| Key::keep_if(!matches!(key, "resourceUtilization" | "usedResource" | "availableResource"));
    let (mut nodes, mut names, mut objects) = (Vec::new(), Set::default(), 0);
    json::each_object(path, keys, |object| {
        objects += 1;
        let listed = match object.get("nodes") {
            Some(Value::Object(_)) if object.get("rack").is_none() => {
                required("nodes", object.object("nodes")?)?.objects("node")?
            }
            _ if object.get("nodeHostName").is_some() => vec![object],
            _ => {
                nodes.extend(rack(object, found).map_err(|error| error.within(format_args!("object {objects}")))?);
                Vec::new()
            }
        };
        for (index, node) in listed.into_iter().enumerate() {
            let within = |error: TraceError| error.within(format_args!("node {}", index + 1));
            nodes.extend(served(node, &mut names, found).map_err(within)?);
        }
        check_count("nodes", nodes.len() as i64).map(drop)
    })?;
    if nodes.is_empty() {
        return Err(TraceError::new("", "lists no node, or none whose state is RUNNING"));
    }
    for node in &nodes {
        if let Some((label, _)) = node.labels.iter().find(|(label, _)| plain_name(label, "") != *label) {
            let cause = format!("{label:?} is not a letter or digit, followed by letters, digits, - and _");
            return Err(TraceError::new("labels", cause).within(format_args!("node {}", node.host.name)));
        }
    }
    Ok(found.distinct(nodes))
}

/// The nodes of one rack in an SLS node file.
fn rack(object: Object<'_>, found: &mut Collector<'_>) -> Result<Vec<NodeSpec>, TraceError> {
    let (rack, mut nodes) = (required("rack", object.text("rack")?)?, Vec::new());
    required("nodes", object.get("nodes"))?;
    for node in object.objects("nodes")? {
        let name = node.text("node")?.unwrap_or_else(|| {
            found.warn(format_args!("a node of {rack}"), "it has no name, so it is called null");
            "null".into()
        });
        let within = |error: TraceError| error.within(format_args!("node {name}"));
        let capacity = node.size("", &found.reader.node, &found.reader.resource_types).map_err(within)?;
        let labels = labels(&node.text("labels").map_err(within)?.unwrap_or_default()).map_err(within)?;
        nodes.push(NodeSpec { host: found.plain_host(&rack, &name), capacity, labels });
    }
    Ok(nodes)
}

/// Reads `name, name(exclusive=false)`.
fn labels(text: &str) -> Result<Vec<(Text, bool)>, TraceError> {
    let label = |label: &str| {
        let (name, option) = label.split_once('(').unwrap_or((label, "exclusive=true)"));
        match option.replace(' ', "").to_ascii_lowercase().as_str() {
            "exclusive=true)" => Ok((name.trim().into(), true)),
            "exclusive=false)" => Ok((name.trim().into(), false)),
            _ => Err(TraceError::new("labels", format_args!("{label:?} is not name or name(exclusive=true|false)"))),
        }
    };
    text.split(',').map(str::trim).filter(|label| !label.is_empty()).map(label).collect()
}

/// One node of a ResourceManager's list, if it takes work. `names` are those of the nodes before it.
fn served(node: Object<'_>, names: &mut Set<Text>, found: &mut Collector<'_>) -> Result<Option<NodeSpec>, TraceError> {
    let id = node.text("id")?.unwrap_or_default();
    let (host, port) = id.rsplit_once(':').unwrap_or((&id, ""));
    let name = node.text("nodeHostName")?.or((!host.is_empty()).then(|| host.into()));
    let mut name = required("nodeHostName", name)?;
    if node.text("state")?.is_some_and(|state| !["RUNNING", "NEW"].iter().any(|up| state.eq_ignore_ascii_case(up))) {
        found.warn(format_args!("node {name}"), "it is not RUNNING, so it is left out");
        return Ok(None);
    }
    if !names.insert(name.clone()) && !port.is_empty() {
        name = format!("{name}-{port}").into();
    }
    let (total, mut capacity) = (node.object("totalResource")?, found.reader.node.clone());
    let amount = |whole: &str, used: &str, free: &str| -> Result<Option<i64>, TraceError> {
        let parts = node.whole(used)?.zip(node.whole(free)?).map(|(used, free)| used.saturating_add(free));
        Ok(total.map(|total| total.whole(whole)).transpose()?.flatten().filter(|all| *all > 0).or(parts))
    };
    capacity.memory_mb = required("availMemoryMB", amount("memory", "usedMemoryMB", "availMemoryMB")?)?;
    match amount("vCores", "usedVirtualCores", "availableVirtualCores")? {
        Some(vcores) => capacity.vcores = vcores,
        None => found.warn(format_args!("node {name}"), "its cores are not listed, so it has the default number"),
    }
    let types = total.map(|total| total.object("resourceInformations")).transpose()?.flatten();
    for custom in types.map(|types| types.objects("resourceInformation")).transpose()?.unwrap_or_default() {
        let (name, known) = (custom.text("name")?.unwrap_or_default(), found.reader.resource_types.custom());
        if known.iter().any(|known| known.name == name) {
            capacity = capacity.with(name, custom.whole("value")?.unwrap_or(0));
        }
    }
    let labels = match node.get("nodeLabels") {
        Some(Value::Array(labels)) => labels.iter().filter_map(Value::as_str).collect(),
        other => Vec::from_iter(other.and_then(Value::as_str)),
    };
    let labels: Vec<_> =
        labels.into_iter().filter(|label| !label.is_empty()).map(|label| (label.into(), true)).collect();
    if !labels.is_empty() {
        found.warn(
            format_args!("node {name}"),
            "the list does not say whether its label is exclusive; it is taken to be",
        );
    }
    let rack = node.text("rack")?.unwrap_or(Text::from_static(NodeRegistration::DEFAULT_RACK));
    Ok(Some(NodeSpec { host: found.plain_host(&rack, &name), capacity, labels }))
}
