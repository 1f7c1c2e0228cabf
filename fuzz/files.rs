//! The parsers that take files, which are written to the current folder.

use std::fs;

use worsted::{
    formats::{
        Properties, Site,
        trace::{Format, Runner, TraceReader, rumen_to_sls},
    },
    hadoop::YarnConfig,
    records::Timestamp,
};

use crate::text::{accepted, self_contained};

/// Short forms for the starts of keys, so that mutations fall on what matters.
const PREFIXES: [(&str, &str); 3] =
    [("RM.", "yarn.resourcemanager."), ("CS.", "yarn.scheduler.capacity."), ("FS.", "yarn.scheduler.fair.")];

fn file<'a>(name: &'a str, bytes: &[u8]) -> &'a str {
    fs::write(name, bytes).unwrap();
    name
}

/// Lines of `key=value` make a `yarn-site.xml`. What follows a blank line is the allocations, and the profiles.
pub fn site(bytes: &[u8]) {
    let Some(text) = self_contained(bytes) else { return };
    let (lines, rest) = text.split_once("\n\n").unwrap_or((text, "<allocations/>"));
    let lines = lines.replace('&', "&amp;").replace('<', "&lt;");
    let lines = PREFIXES.iter().fold(lines, |lines, (short, long)| lines.replace(short, long));
    let property = |(key, value)| format!("<property><name>{key}</name><value>{value}</value></property>\n");
    let xml: String = lines.lines().filter_map(|line| line.split_once('=')).map(property).collect();
    let path = file("yarn-site.xml", format!("<configuration>{xml}</configuration>").as_bytes());
    file("fair-scheduler.xml", rest.as_bytes());
    file("resource-profiles.json", rest.as_bytes());
    if let Some(site) = accepted(Site::read(".", [])) {
        site.scheduler.policy().unwrap();
        assert_ne!(site.scheduler.to_string(), "");
        accepted(Runner::read(".", [], &site.rm));
    }
    let mut properties = Properties::new();
    accepted(properties.load(path).and_then(|()| YarnConfig::from_properties(&properties)));
}

pub fn nodes(bytes: &[u8]) {
    accepted(TraceReader::default().read_nodes(file("nodes", bytes)));
}

pub fn trace(format: Format, bytes: &[u8]) {
    if let Some(trace) = accepted(TraceReader::default().read(format, [file("trace", bytes)])) {
        for job in trace.jobs {
            let _ = (job.length(), job.reservation(Timestamp::ZERO));
        }
    }
}

/// A conversion to SLS must be valid there.
pub fn rumen(bytes: &[u8]) {
    trace(Format::Rumen, bytes);
    let (mut jobs, mut nodes, mut reader) = (Vec::new(), Vec::new(), TraceReader::default());
    if accepted(rumen_to_sls("trace", &mut jobs, &mut nodes)).is_some() {
        assert_eq!(reader.read(Format::Sls, [file("jobs", &jobs)]).unwrap().invalid, []);
        if !nodes.is_empty() {
            reader.read_nodes(file("nodes", &nodes)).unwrap();
        }
    }
}
