//! YARN's protobuf messages, with the fields that we read or write. Enums are plain numbers here.

mod calls;
mod records;

pub(super) use self::{calls::*, records::*};
pub(super) use super::wire::credentials::Token;

/// The kinds of token.
pub(super) const MASTER_TOKEN: &str = "YARN_AM_RM_TOKEN";
pub(super) const NODE_TOKEN: &str = "NMToken";
pub(super) const CONTAINER_TOKEN: &str = "ContainerToken";

/// The variable that names a container's token file.
pub(super) const TOKEN_FILE: &str = "HADOOP_TOKEN_FILE_LOCATION";

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Protocol {
    Client,
    Master,
    Node,
}

impl Protocol {
    pub(super) const fn name(self) -> &'static str {
        match self {
            Self::Client => "org.apache.hadoop.yarn.api.ApplicationClientProtocolPB",
            Self::Master => "org.apache.hadoop.yarn.api.ApplicationMasterProtocolPB",
            Self::Node => "org.apache.hadoop.yarn.api.ContainerManagementProtocolPB",
        }
    }
}

/// A request, which names its method.
pub(super) trait Method: prost::Message + Default {
    const NAME: &str;
    type Response: prost::Message + Default;
}
