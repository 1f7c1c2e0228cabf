//! A process's variables, put together only if someone looks at them.

use std::{
    collections::BTreeMap,
    fmt, ops,
    sync::{Arc, OnceLock},
};

use super::NmConfig;
use crate::records::{ContainerId, Text};

pub(super) type Variables = BTreeMap<String, String>;

/// The variables that YARN sets, which a launch context cannot override.
pub(super) const FIXED: [&str; 10] =
    ["CONTAINER_ID", "HOME", "LOCAL_DIRS", "LOGNAME", "LOG_DIRS", "NM_HOST", "NM_HTTP_PORT", "NM_PORT", "PWD", "USER"];

/// A process's whole environment. It dereferences to a map from names to values, and its `Debug` output has only names.
#[derive(Clone)]
pub struct Environment {
    node: Arc<NmConfig>,
    container: ContainerId,
    user: Text,
    /// The launch context's variables, expanded. The node shares them, in case it runs the process again.
    own: Arc<Variables>,
    /// A simulated process mostly never asks for this, and it would cost more than all else in its life.
    whole: OnceLock<Variables>,
}

impl Environment {
    /// The [`FIXED`] names override those in `own`.
    pub(super) fn new(node: Arc<NmConfig>, container: ContainerId, user: Text, own: Variables) -> Self {
        Self { node, container, user, own: Arc::new(own), whole: OnceLock::new() }
    }

    pub(super) fn assemble(&self) -> Variables {
        let (node, user) = (&self.node, || self.user.to_string());
        let (work_dir, log_dir) = node.container_dirs(self.container);
        let values = [
            self.container.to_string(),
            node.environment.get("HOME").unwrap_or(&work_dir).clone(),
            node.application_dir(self.container.application()),
            user(),
            log_dir,
            node.node.host.to_string(),
            node.http_port.to_string(),
            node.node.port.to_string(),
            work_dir,
            user(),
        ];
        let mut whole = node.environment.clone();
        whole.extend(Variables::clone(&self.own));
        whole.extend(FIXED.map(String::from).into_iter().zip(values));
        whole
    }
}

impl ops::Deref for Environment {
    type Target = BTreeMap<String, String>;

    fn deref(&self) -> &Self::Target {
        self.whole.get_or_init(|| self.assemble())
    }
}

impl PartialEq for Environment {
    fn eq(&self, other: &Self) -> bool {
        **self == **other
    }
}

impl Eq for Environment {}

impl fmt::Debug for Environment {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.keys().fmt(f)
    }
}
