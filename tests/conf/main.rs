//! Reading Hadoop's configuration files.

mod folders;
mod hadoop;
mod limits;
mod properties;
mod resource_manager;

use std::{fs, path::PathBuf};

use tempfile::TempDir;
use worsted::formats::{SettingError, Site};

const DOMINANT: (&str, &str) =
    ("yarn.scheduler.capacity.resource-calculator", "org.apache.hadoop.yarn.util.resource.DominantResourceCalculator");

/// A file of properties. The first is on line 2, and each has a line of its own.
fn xml(pairs: &[(&str, &str)]) -> String {
    let line = |(key, value): &(_, _)| format!("<property><name>{key}</name><value>{value}</value></property>\n");
    format!("<configuration>\n{}</configuration>\n", pairs.iter().map(line).collect::<String>())
}

/// The property that selects `fifo`, `capacity` or `fair`.
fn scheduler_class(name: &str) -> (&'static str, &'static str) {
    let class = match name {
        "fifo" => "org.apache.hadoop.yarn.server.resourcemanager.scheduler.fifo.FifoScheduler",
        "fair" => "org.apache.hadoop.yarn.server.resourcemanager.scheduler.fair.FairScheduler",
        _ => "org.apache.hadoop.yarn.server.resourcemanager.scheduler.capacity.CapacityScheduler",
    };
    ("yarn.resourcemanager.scheduler.class", class)
}

/// A configuration folder that lasts for one test.
struct Folder(TempDir);

impl Folder {
    fn new() -> Self {
        Self(tempfile::Builder::new().prefix("hadoop conf").tempdir().unwrap())
    }

    fn with(self, name: &str, content: impl AsRef<[u8]>) -> Self {
        fs::write(self.path(name), content).unwrap();
        self
    }

    fn path(&self, name: &str) -> PathBuf {
        self.0.path().join(name)
    }

    /// A message without the folder's own path.
    fn local(&self, message: impl ToString) -> String {
        message.to_string().replace(self.path("").to_str().unwrap(), "")
    }

    fn read(&self) -> Result<Site, SettingError> {
        Site::read(self.0.path(), [])
    }

    fn error(&self) -> String {
        self.local(self.read().unwrap_err())
    }

    fn remarks(&self) -> Vec<String> {
        self.read().unwrap().unsupported.iter().map(|remark| self.local(remark)).collect()
    }
}
