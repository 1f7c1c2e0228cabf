//! The `allocations` element and its queues.

use super::{element::Element, resources::Written, rules};
use crate::{
    collections::Map,
    formats::reservations,
    formats::{Origin, SettingError, Unsupported, xml::Source},
    records::Resource,
    scheduler::ReservationRules,
    scheduler::{
        AccessList, Amounts,
        fair::{FairConfig, FairError, FairQueue, Limit, Order, path},
    },
};

const UNKNOWN: &str = "Hadoop knows no such element here, and ignores it";
const PERCENTAGE: &str = "Hadoop ignores a percentage here";
const RESERVATIONS: &str = "yarn.resourcemanager.reservation-system.enable is off";

const RESERVATION_LISTS: [&str; 3] = ["aclSubmitReservations", "aclListReservations", "aclAdministerReservations"];
const REPEATED: &str = "it is set again further down, and the last value counts";
/// The most queues, and the most remarks, that one file may give.
const MAX_ITEMS: usize = 250_000;

struct Reader<'a> {
    config: FairConfig,
    unsupported: &'a mut Vec<Unsupported>,
    /// What reservable queues start from, if the reservation system is on.
    reservation_rules: Option<ReservationRules>,
    /// Where each queue is first declared.
    origins: Map<String, Origin>,
}

pub(super) fn read(
    config: FairConfig,
    text: &str,
    file: &str,
    has_reservations: bool,
    unsupported: &mut Vec<Unsupported>,
) -> Result<FairConfig, SettingError> {
    let source = Source::new(file, text);
    let document = source.parse_plain()?;
    let top = Element { node: document.root_element(), source: &source, queue: "" };
    if top.name() != "allocations" {
        return Err(top.error("the top element must be allocations"));
    }
    // Hadoop's default of 1 for both quotas is a percentage, and the file has no way to set them.
    let reservation_rules = has_reservations.then(|| ReservationRules::default().peak_share(0.01).average_share(0.01));
    let mut reader = Reader { config, unsupported, reservation_rules, origins: Map::default() };
    reader.unsupported.extend(top.strays(&[]));
    let (queues, others): (Vec<_>, Vec<_>) = top.children().partition(is_queue);
    let policy = others.iter().rfind(|element| element.name() == "queuePlacementPolicy");
    if let Some(rules) = policy.map(|own| rules::read(*own, reader.unsupported)).transpose()?.flatten() {
        reader.config.placement = rules;
    }
    reader.read_defaults(&others)?;
    for queue in &queues {
        let is_root = queue.attribute("name").eq_ignore_ascii_case(path::ROOT);
        if is_root && queues.len() > 1 {
            return Err(queue.error("no other queue can be declared beside the root"));
        }
        reader.read_queue(*queue, (!is_root).then_some(path::ROOT))?;
    }
    for path in reader.config.unmade_queues() {
        let reason = "it is never made: only a drf queue can have drf queues below it, and a fifo queue has none";
        reader
            .unsupported
            .push(Unsupported::new(reader.origins.get(path).cloned().unwrap_or_default(), path, reason).like_hadoop());
    }
    Ok(reader.config)
}

fn is_queue(element: &Element<'_>) -> bool {
    matches!(element.name(), "queue" | "pool")
}

fn order(element: Element<'_>) -> Result<Order, SettingError> {
    let text = element.text()?;
    let class = text.strip_prefix("org.apache.hadoop.yarn.server.resourcemanager.scheduler.fair.policies.");
    match (text.to_lowercase().as_str(), class) {
        ("fair", _) | (_, Some("FairSharePolicy")) => Ok(Order::Fair),
        ("drf", _) | (_, Some("DominantResourceFairnessPolicy")) => Ok(Order::Drf),
        ("fifo", _) | (_, Some("FifoPolicy")) => Ok(Order::Fifo),
        _ => Err(element.error(format_args!("{text:?} is not fair, drf or fifo"))),
    }
}

impl Reader<'_> {
    fn resources(&self, element: Element<'_>) -> Result<Written, SettingError> {
        Written::parse(&element.text()?, &self.config.resource_types).map_err(|cause| element.error(cause))
    }

    fn limit(&mut self, element: Element<'_>) -> Result<Limit, SettingError> {
        let written = self.resources(element)?;
        if matches!(&written, Written::Amounts(amounts, _) if amounts.iter().all(|(name, _)| name != Resource::VCORES))
        {
            let reason = "vcores is left out: here that is no limit, but Hadoop 3.5.0 takes it as -1 and runs nothing";
            self.unsupported.push(element.remark(reason));
        }
        Ok(written.into_limit())
    }

    /// Notes that a setting has been read, and remarks on the one of its name that it replaces.
    fn count<'e>(&mut self, field: Element<'e>, seen: &mut Map<&'e str, Element<'e>>) -> Result<(), SettingError> {
        if let Some(earlier) = seen.insert(field.name(), field) {
            self.unsupported.push(earlier.remark(REPEATED));
        }
        self.check_size(field)
    }

    fn check_size(&self, element: Element<'_>) -> Result<(), SettingError> {
        match self.origins.len().max(self.unsupported.len()) {
            ..=MAX_ITEMS => Ok(()),
            _ => Err(element.error(format_args!("the file has more than {MAX_ITEMS} queues, or ignored settings"))),
        }
    }

    /// Of an element that is repeated, the last counts.
    fn read_defaults(&mut self, elements: &[Element<'_>]) -> Result<(), SettingError> {
        let (mut root, mut older_timeout) = (FairQueue::new(), None);
        let mut seen = Map::default();
        for &element in elements {
            if element.name() != "user" {
                self.count(element, &mut seen)?;
            }
            match element.name() {
                "queueMaxResourcesDefault" => self.config.default_max = self.limit(element)?,
                "queueMaxAppsDefault" => self.config.default_max_running = Some(element.count()?),
                "userMaxAppsDefault" => self.config.default_user_max_running = Some(element.count()?),
                "queueMaxAMShareDefault" => {
                    self.config.default_master_share = element.part(f32::MIN..=1.0, self.unsupported)?
                }
                "defaultQueueSchedulingPolicy" | "defaultQueueSchedulingMode" => {
                    let order = Some(order(element)?).filter(|order| *order != Order::Fifo);
                    self.config.default_order = order.ok_or_else(|| element.error("the default cannot be fifo"))?;
                }
                "defaultMinSharePreemptionTimeout" => root.min_share_timeout = Some(element.seconds()?),
                "defaultFairSharePreemptionTimeout" => root.fair_share_timeout = Some(element.seconds()?),
                "fairSharePreemptionTimeout" => older_timeout = Some(element.seconds()?),
                "defaultFairSharePreemptionThreshold" => {
                    root.fair_share_threshold = Some(element.part(0.0..=1.0, self.unsupported)?);
                }
                "user" => self.read_user(element)?,
                "queuePlacementPolicy" => {}
                name if reservations::CLASSES.contains(&name) => {
                    let class = element.text()?;
                    match self.reservation_rules.clone().map(|rules| reservations::choose(rules, name, class.trim())) {
                        Some(Some(rules)) => self.reservation_rules = Some(rules),
                        Some(None) => self.unsupported.push(element.unsupported(reservations::UNKNOWN_CLASS)),
                        None => self.unsupported.push(element.unsupported(RESERVATIONS)),
                    }
                }
                _ => {
                    seen.swap_remove(element.name());
                    self.unsupported.push(element.unsupported(UNKNOWN));
                }
            }
        }
        root.fair_share_timeout = root.fair_share_timeout.or(older_timeout);
        self.config.declare(path::ROOT, root);
        Ok(())
    }

    fn read_user(&mut self, user: Element<'_>) -> Result<(), SettingError> {
        self.unsupported.extend(user.strays(&["name"]));
        for field in user.children() {
            self.check_size(field)?;
            match field.name() {
                "maxRunningApps" => {
                    let earlier = self.config.users.insert(user.attribute("name").into(), field.count()?);
                    self.unsupported.extend(earlier.map(|_| field.remark("this replaces the user's earlier limit")));
                }
                _ => self.unsupported.push(field.unsupported(UNKNOWN)),
            }
        }
        Ok(())
    }

    /// A queue that is declared twice has the settings of both.
    fn read_queue(&mut self, element: Element<'_>, parent: Option<&str>) -> Result<(), SettingError> {
        let name = path::trim(element.attribute("name"));
        if name.is_empty() || name.contains('.') {
            return Err(element.error(format_args!("{name:?} is empty or holds a dot, so it is not a queue's name")));
        }
        // To Hadoop a top queue called `ROOT` is neither the root nor below it, but is made as `root.ROOT`, bare.
        let is_misspelt = parent.is_none() && name != path::ROOT;
        if is_misspelt {
            self.unsupported.push(element.unsupported("only `root` in lower case is the root"));
        }
        let path = if parent.is_none() && !is_misspelt {
            name.into()
        } else {
            format!("{}.{name}", parent.unwrap_or(path::ROOT))
        };
        if !path::is_valid(&path) {
            return Err(element.error(FairError::QueueName(path.into())));
        }
        if let Some(first) = self.origins.get(&path) {
            let reason = format_args!("it is declared at {first} too, and has the settings of both");
            self.unsupported.push(Unsupported::new(element.origin(), &path, reason).like_hadoop());
        }
        self.origins.entry(path.clone()).or_insert_with(|| element.origin());
        self.check_size(element)?;
        let (mut queue, mut seen) = (self.config.declared.remove(path.as_str()).unwrap_or_default(), Map::default());
        let element = Element { queue: &path, ..element };
        let known: &[_] =
            if matches!(element.attribute("type"), "parent" | "leaf") { &["name", "type"] } else { &["name"] };
        self.unsupported.extend(element.strays(known));
        for field in element.children().filter(|field| !is_queue(field)) {
            self.count(field, &mut seen)?;
            if !self.read_field(&mut queue, field)? {
                seen.swap_remove(field.name());
            }
        }
        if let Some(max) =
            seen.get("maxResources").filter(|_| queue.max.as_ref().is_some_and(|max| max.is_below(&queue.min)))
        {
            self.unsupported.push(max.remark("it is below minResources, and is raised to that"));
        }
        let is_parent = element.attribute("type") == "parent" || element.children().any(|field| is_queue(&field));
        let find = |name| seen.get(name);
        if let Some(field) = find("reservation").or(find("maxAMShare")).filter(|_| is_parent) {
            return Err(field.error("a parent queue cannot have it"));
        }
        queue.parent |= is_parent || find("reservation").is_some();
        let lost = find("maxAMShare").filter(|_| find("reservation").is_some());
        self.unsupported.extend(lost.map(|field| field.unsupported("the leaves of a reservable queue do not get it")));
        if let Some(mut rules) = self.reservation_rules.clone().filter(|_| find("reservation").is_some()) {
            let setters = [ReservationRules::submitters, ReservationRules::listers, ReservationRules::administrators];
            for (field, set) in
                RESERVATION_LISTS.into_iter().zip(setters).filter_map(|(name, set)| Some((find(name)?, set)))
            {
                rules = set(rules, field.raw_text()?.as_str().into());
            }
            queue.reservable = Some(rules);
        }
        queue.master_share = queue.master_share.filter(|_| !queue.parent && path != path::ROOT);
        self.config.declare(&path, queue);
        element.children().filter(is_queue).try_for_each(|child| self.read_queue(child, Some(&path)))
    }

    /// Returns whether Hadoop knows the element.
    fn read_field(&mut self, queue: &mut FairQueue, field: Element<'_>) -> Result<bool, SettingError> {
        let mut ignore = None;
        match field.name() {
            "weight" => queue.weight = (field.real::<f64>()? as f32).clamp(f32::MIN, f32::MAX),
            "minResources" => {
                queue.min = Resource::ZERO;
                match self.resources(field)? {
                    Written::Amounts(amounts, _) => {
                        let add = |min: Resource, (name, amount): (_, i64)| min.with(name, amount.min(Amounts::LIMIT));
                        queue.min = amounts.into_iter().fold(Resource::ZERO, add);
                    }
                    Written::Percentages(_) => self.unsupported.push(field.remark(PERCENTAGE)),
                }
            }
            "maxContainerAllocation" => match self.resources(field)? {
                Written::Percentages(_) => {
                    queue.max_allocation = None;
                    self.unsupported.push(field.remark(PERCENTAGE));
                }
                amounts => queue.max_allocation = Some(amounts.into_limit()),
            },
            "maxResources" => queue.max = Some(self.limit(field)?),
            "maxChildResources" => queue.max_child = Some(self.limit(field)?),
            "maxRunningApps" => queue.max_running = Some(field.count()?),
            "maxAMShare" => queue.master_share = Some(field.part(f32::MIN..=1.0, self.unsupported)?),
            "schedulingPolicy" | "schedulingMode" => queue.order = Some(order(field)?),
            "aclSubmitApps" => queue.submitters = Some(AccessList::from(field.raw_text()?.as_str())),
            "aclAdministerApps" => queue.administrators = Some(AccessList::from(field.raw_text()?.as_str())),
            "minSharePreemptionTimeout" => queue.min_share_timeout = Some(field.seconds()?),
            "fairSharePreemptionTimeout" => queue.fair_share_timeout = Some(field.seconds()?),
            "fairSharePreemptionThreshold" => {
                queue.fair_share_threshold = Some(field.part(0.0..=1.0, self.unsupported)?)
            }
            "allowPreemptionFrom" => queue.preemptable &= field.is_true(&field.text()?, self.unsupported),
            name if name == "reservation" || RESERVATION_LISTS.contains(&name) => {
                ignore = self.reservation_rules.is_none().then_some(RESERVATIONS);
            }
            _ => ignore = Some(UNKNOWN),
        }
        self.unsupported.extend(ignore.map(|reason| field.unsupported(reason)));
        Ok(ignore != Some(UNKNOWN))
    }
}
