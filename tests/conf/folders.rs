//! Which files of a folder are read, and what is reported about them.

use worsted::{
    formats::{SchedulerConfig, SchedulerKind, Site},
    protocol::ClientProtocol,
    records::{Resource, Timestamp},
    rm::{ResourceManager, RmConfig},
    token::Secret,
};

use crate::{DOMINANT, Folder, scheduler_class, xml};

const ALLOCATIONS: &str = "<allocations><queue name='etl'/></allocations>";
const ALLOCATION_FILE: &str = "yarn.scheduler.fair.allocation.file";
const NOW: Timestamp = Timestamp::from_millis(0);

/// A `capacity-scheduler.xml` with one queue, and `more` from line 4.
fn capacity(queue: &str, more: &[(&str, &str)]) -> String {
    let share = format!("yarn.scheduler.capacity.root.{queue}.capacity");
    xml(&[&[("yarn.scheduler.capacity.root.queues", queue), (&share, "100")], more].concat())
}

fn paths(site: &Site) -> Vec<String> {
    site.scheduler.to_string().lines().map(|line| line.split(' ').next().unwrap().to_owned()).collect()
}

fn start(site: Site) -> ResourceManager {
    ResourceManager::new(site.rm, site.scheduler.policy().unwrap(), Secret::from_seed(0), NOW).unwrap()
}

#[test]
fn the_scheduler_class_chooses_the_file() {
    for (class, queues, unread) in [
        (None, &["root", "root.web"][..], &["fair-scheduler.xml"][..]),
        (Some("capacity"), &["root", "root.web"], &["fair-scheduler.xml"]),
        (Some("fair"), &["root", "root.etl"], &["capacity-scheduler.xml"]),
        (Some("fifo"), &["root.default"], &["capacity-scheduler.xml", "fair-scheduler.xml"]),
    ] {
        let folder = Folder::new()
            .with("yarn-site.xml", xml(class.map(scheduler_class).as_slice()))
            .with("capacity-scheduler.xml", capacity("web", &[]))
            .with("fair-scheduler.xml", ALLOCATIONS);
        let site = folder.read().unwrap();
        assert_eq!(paths(&site), queues);
        let remarks = folder.remarks();
        assert_eq!(Vec::from_iter(remarks.iter().map(|remark| remark.split_once(": ").unwrap().0)), unread);
        assert_eq!(Site::read(folder.path("yarn-site.xml"), []).unwrap().scheduler, site.scheduler);
        let leaf = queues.last().unwrap();
        assert!(start(site).at(NOW).queue_info("ann", leaf).unwrap().is_some(), "{leaf}");
    }
}

#[test]
fn a_folder_with_only_an_allocation_file_is_for_the_fair_scheduler() {
    assert_eq!(paths(&Folder::new().with("fair-scheduler.xml", ALLOCATIONS).read().unwrap()), ["root", "root.etl"]);
}

#[test]
fn a_folder_without_queues_is_refused() {
    assert!(Folder::new().error().ends_with("has no yarn-site.xml, capacity-scheduler.xml or fair-scheduler.xml"));
    let error = Folder::new().with("yarn-site.xml", xml(&[])).error();
    assert!(error.starts_with("capacity-scheduler.xml: there is no such file"), "{error}");
    let error = Folder::new().with("capacity-scheduler.xml", xml(&[])).error();
    assert!(error.starts_with("capacity-scheduler.xml: yarn.scheduler.capacity.root.queues: "), "{error}");
}

#[test]
fn variables_and_final_keys_reach_across_files() {
    let limit = "yarn.scheduler.capacity.root.web.maximum-applications";
    let folder = Folder::new()
        .with("core-site.xml", xml(&[("site.limit", "${env.LIMIT}")]))
        .with("yarn-site.xml", format!("<property name='{limit}' value='${{site.limit}}' final='true'/>"))
        .with("capacity-scheduler.xml", capacity("web", &[(limit, "9")]));
    let site = Site::read(folder.path(""), [("LIMIT".to_owned(), "7".to_owned())]).unwrap();
    let SchedulerConfig::Capacity(config) = site.scheduler else { panic!("{site:?}") };
    assert_eq!(config.queues()[1].max_applications, Some(7));
}

#[test]
fn scheduling_settings_without_effect_are_listed_and_others_are_not() {
    let site = xml(&[
        ("yarn.nodemanager.aux-services", "mapreduce_shuffle"),
        ("yarn.resourcemanager.scheduler.address", "rm:8030"),
        ("yarn.resourcemanager.submission-preprocessor.enabled", "true"),
        ("yarn.resourcemanager.work-preserving-recovery.enabled", "no"),
        ("yarn.scheduler.fair.preemption", "true"),
        ("yarn.resourcemanager.resource-profiles.enabled", "false"),
    ]);
    let more = [("yarn.schedular.capacity.root.web.state", "STOPPED"), ("yarn.scheduler.minimum-allocation-mb", "1")];
    let folder = Folder::new().with("yarn-site.xml", site).with("capacity-scheduler.xml", capacity("web", &more));
    let places: Vec<_> = folder.read().unwrap().unsupported.iter().map(|one| folder.local(&one.origin)).collect();
    let in_capacity = ["capacity-scheduler.xml:4", "capacity-scheduler.xml:5"];
    assert_eq!(places, [&in_capacity[..], &["yarn-site.xml:4", "yarn-site.xml:5", "yarn-site.xml:6"]].concat());
    assert_eq!(folder.read().unwrap().rm, RmConfig::default());
}

#[test]
fn the_allocation_file_is_found_where_the_site_says_or_beside_it() {
    let elsewhere = Folder::new().with("far.xml", "<allocations><queue name='far'/></allocations>");
    let far = elsewhere.path("far.xml").display().to_string();
    let site = |file: &str| {
        let site = xml(&[scheduler_class("fair"), (ALLOCATION_FILE, file)]);
        Folder::new().with("yarn-site.xml", site).with("pools.xml", ALLOCATIONS)
    };
    for (file, last_queue, remark) in [
        ("pools.xml", "root.etl", None),
        (&far, "root.far", None),
        (&format!("file://{far}"), "root.far", None),
        (elsewhere.path("pools.xml").to_str().unwrap(), "root.etl", Some("pools.xml is read in its place")),
        ("hdfs:///yarn/pools.xml", "root.etl", Some("pools.xml is read in its place")),
        ("absent.xml", "root", Some("there is no such file in the folder, so no queues are declared")),
    ] {
        let folder = site(file);
        assert_eq!(paths(&folder.read().unwrap()).last().unwrap(), last_queue, "{file}");
        let remark = remark.map(|remark| format!("yarn-site.xml:3: {ALLOCATION_FILE}: {remark}"));
        assert_eq!(folder.remarks(), remark.as_slice());
    }
    assert!(site("hdfs:///yarn/absent.xml").error().ends_with("is not a local file; copy it into the folder"));
}

#[test]
fn capacity_counts_custom_resources_only_with_the_dominant_calculator() {
    let folder = Folder::new().with("resource-types.xml", xml(&[("yarn.resource-types", "gpu")]));
    let folder = folder.with("capacity-scheduler.xml", capacity("web", &[]));
    assert!(folder.error().contains("resource-calculator"), "{}", folder.error());
    assert_eq!(folder.with("capacity-scheduler.xml", capacity("web", &[DOMINANT])).remarks(), [""; 0]);
}

#[test]
fn one_file_is_known_by_its_content() {
    let read = |content: &str| {
        let folder = Folder::new().with("mine.xml", content);
        Site::read(folder.path("mine.xml"), []).map_err(|error| folder.local(error))
    };
    assert_eq!(paths(&read(ALLOCATIONS).unwrap()), ["root", "root.etl"]);
    let with_limit = read(&capacity("web", &[("yarn.scheduler.maximum-allocation-mb", "2048")])).unwrap();
    assert_eq!(paths(&with_limit), ["root", "root.web"]);
    assert_eq!(with_limit.rm, RmConfig::default().maximum_allocation(Resource::new(2048, 4)));
    assert!(read(&xml(&[("yarn.resource-types", "gpu")])).unwrap_err().starts_with("mine.xml"));
    let other = "mine.xml:1: the top element is neither <configuration> nor <allocations>";
    assert_eq!(read("<allocation><queue name='etl'/></allocation>").unwrap_err(), other);
}

#[test]
fn a_running_resource_manager_takes_new_queues_of_its_own_kind_only() {
    let fair = |xml: &str| Folder::new().with("fair-scheduler.xml", xml).read().unwrap();
    let mut rm = start(fair("<allocations/>"));
    fair(ALLOCATIONS).scheduler.refresh(&mut rm.at(NOW)).unwrap();
    let capacity = Folder::new().with("capacity-scheduler.xml", capacity("web", &[])).read().unwrap();
    assert!(capacity.scheduler.refresh(&mut rm.at(NOW)).is_err());
    assert!(SchedulerConfig::Fifo.refresh(&mut rm.at(NOW)).is_err());
    assert_eq!(rm.at(NOW).queue_info("ann", "root").unwrap().unwrap().children, ["root.etl"]);
}

#[test]
fn a_caller_can_choose_the_scheduler() {
    let folder = Folder::new()
        .with("yarn-site.xml", xml(&[scheduler_class("fair"), ("yarn.scheduler.fair.assignmultiple", "true")]))
        .with("capacity-scheduler.xml", capacity("web", &[]))
        .with("fair-scheduler.xml", ALLOCATIONS);
    for (kind, leaf) in [
        (SchedulerKind::Fifo, "root.default"),
        (SchedulerKind::Capacity, "root.web"),
        (SchedulerKind::Fair, "root.etl"),
    ] {
        let site = Site::read_as(folder.path(""), [], kind).unwrap();
        assert_eq!((paths(&site).last().unwrap().as_str(), site.unsupported), (leaf, vec![]));
        for (file, owner) in
            [("capacity-scheduler.xml", SchedulerKind::Capacity), ("fair-scheduler.xml", SchedulerKind::Fair)]
        {
            assert_eq!(Site::read_as(folder.path(file), [], kind).is_ok(), kind == owner, "{file} as {kind:?}");
        }
    }
}
