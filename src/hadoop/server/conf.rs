//! The configuration files by which Java clients find a server.

use std::{
    fs,
    io::{self, ErrorKind, Read},
    net::SocketAddrV4,
    path::{Path, PathBuf},
};

use tempfile::TempDir;

use super::ServerError;
use crate::{local::disk, records::ResourceTypes};

const SITE: &str = "yarn-site.xml";
const TYPES: &str = "resource-types.xml";
/// How each of our files begins, by which it is told from a real cluster's.
const HEAD: &str = "<?xml version=\"1.0\"?>\n<!-- Written by `worsted serve`. -->\n<configuration>\n";

/// A folder that holds our files, or is about to. Dropping it removes them.
pub(super) struct ConfFolder {
    path: PathBuf,
    _temporary: Option<TempDir>,
}

impl ConfFolder {
    /// Clears the folder of an earlier server's files.
    pub(super) fn claim(folder: &Path, temporary: Option<TempDir>) -> Result<Self, ServerError> {
        let path = fs::create_dir_all(folder).and_then(|()| fs::canonicalize(folder));
        let path = path.map_err(|error| ServerError::Conf(folder.into(), error))?;
        for file in [SITE, TYPES].map(|name| path.join(name)) {
            check_is_ours(&file).map_err(|error| ServerError::Conf(file, error))?;
        }
        let conf = Self { path, _temporary: temporary };
        conf.clear();
        Ok(conf)
    }

    pub(super) fn path(&self) -> &Path {
        &self.path
    }

    pub(super) fn write(&self, address: SocketAddrV4, types: &ResourceTypes) -> Result<(), ServerError> {
        if !types.custom().is_empty() {
            let names: Vec<_> = types.custom().iter().map(|it| it.name.as_str()).collect();
            let units =
                types.custom().iter().map(|it| (format!("yarn.resource-types.{}.units", it.name), it.unit.to_string()));
            self.write_file(TYPES, [("yarn.resource-types".into(), names.join(","))].into_iter().chain(units))?;
        }
        let site = [
            ("yarn.resourcemanager.address", address.to_string()),
            ("yarn.resourcemanager.scheduler.address", address.to_string()),
            // Hadoop's own waits suit a cluster, and not a test.
            ("yarn.resourcemanager.connect.retry-interval.ms", "100".into()),
            ("yarn.client.nodemanager-connect.retry-interval-ms", "100".into()),
            ("yarn.client.application-client-protocol.poll-interval-ms", "10".into()),
        ];
        self.write_file(SITE, site.map(|(key, value)| (key.into(), value)))
    }

    /// Keys and values are addresses, numbers and checked names, in which nothing needs escaping.
    fn write_file(&self, name: &str, entries: impl IntoIterator<Item = (String, String)>) -> Result<(), ServerError> {
        let line = |(key, value)| format!("  <property><name>{key}</name><value>{value}</value></property>\n");
        let xml = format!("{HEAD}{}</configuration>\n", entries.into_iter().map(line).collect::<String>());
        let path = self.path.join(name);
        disk::put(&path, xml.as_bytes(), 0o644).map_err(|error| ServerError::Conf(path, error))
    }

    fn clear(&self) {
        for name in [SITE, TYPES] {
            let _ = fs::remove_file(self.path.join(name));
        }
    }
}

impl Drop for ConfFolder {
    fn drop(&mut self) {
        self.clear();
    }
}

fn check_is_ours(file: &Path) -> io::Result<()> {
    let mut head = Vec::new();
    match disk::open_regular(file).and_then(|file| file.take(HEAD.len() as u64).read_to_end(&mut head)) {
        Ok(_) if head == HEAD.as_bytes() => Ok(()),
        Ok(_) => Err(io::Error::new(ErrorKind::AlreadyExists, "a file that no server wrote is there")),
        Err(error) => disk::allow_missing(Err(error)),
    }
}
