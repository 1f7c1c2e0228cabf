//! What can go wrong on a connection.

use std::{fmt, io};

/// Why a call over Hadoop RPC gave no answer.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
pub enum RpcError {
    /// The network failed, or time ran out.
    #[error("{1}")]
    Io(io::ErrorKind, String),
    /// The other side closed the connection.
    #[error("the connection was closed")]
    Closed,
    /// A frame is longer than allowed.
    #[error("a frame of {length} bytes is over the limit of {limit}")]
    TooLong {
        /// Its length.
        length: usize,
        /// The most allowed.
        limit: usize,
    },
    /// Some bytes are not what they should be.
    #[error("{what} is malformed: {why}")]
    Malformed {
        /// What they should be.
        what: &'static str,
        /// What is wrong with them.
        why: String,
    },
    /// The cluster takes only Kerberos logins.
    #[error("the cluster demands Kerberos, which is not supported")]
    Kerberos,
    /// The cluster wants calls signed or encrypted, with this `qop` or `hadoop.rpc.protection`.
    #[error("the cluster demands signed or encrypted RPC ({0}), which is not supported")]
    Protection(String),
    /// The server takes tokens only by these mechanisms, or not at all.
    #[error("the server offers the logins [{0}], and only tokens by DIGEST-MD5 are supported")]
    Mechanism(String),
    /// The server did not prove that it knows the token's password.
    #[error("the server did not prove that it issued the token")]
    Impostor,
    /// The call holds this, which cannot be put on the wire or taken from it.
    #[error("{0} is not supported over Hadoop RPC")]
    Unsupported(String),
    /// The server threw an exception.
    #[error(transparent)]
    Thrown(#[from] Exception),
}

impl RpcError {
    pub(crate) fn malformed(what: &'static str, why: impl fmt::Display) -> Self {
        Self::Malformed { what, why: why.to_string() }
    }
}

impl From<io::Error> for RpcError {
    fn from(error: io::Error) -> Self {
        match error.kind() {
            io::ErrorKind::UnexpectedEof => Self::Closed,
            io::ErrorKind::WouldBlock | io::ErrorKind::TimedOut => {
                Self::Io(io::ErrorKind::TimedOut, "timed out".into())
            }
            kind => Self::Io(kind, error.to_string()),
        }
    }
}

/// A Java exception, as it travels.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("{}: {message}", class.rsplit('.').next().unwrap_or(class))]
pub struct Exception {
    /// Its class's full name.
    pub class: String,
    /// Its message, without the stack trace.
    pub message: String,
}

impl Exception {
    pub(crate) fn new(class: Class, message: impl fmt::Display) -> Self {
        Self { class: class.name().to_owned(), message: message.to_string() }
    }

    pub(crate) fn from_trace(class: &str, trace: &str) -> Self {
        let message = trace.split_once("\n\tat ").map_or(trace, |(message, _)| message);
        Self { class: class.to_owned(), message: message.split_whitespace().collect::<Vec<_>>().join(" ") }
    }

    /// Its class, if that is one that we tell from others.
    pub(crate) fn kind(&self) -> Option<Class> {
        Class::ALL.iter().copied().find(|class| class.name() == self.class)
    }
}

macro_rules! classes {
    ($($package:literal { $($class:ident = $name:literal),* $(,)? })*) => {
        /// The Java classes by which the two sides tell refusals apart.
        #[derive(Clone, Copy, Debug, PartialEq, Eq)]
        pub(crate) enum Class {
            $($($class,)*)*
        }

        impl Class {
            const ALL: &[Self] = &[$($(Self::$class,)*)*];

            const fn name(self) -> &'static str {
                match self {
                    $($(Self::$class => concat!($package, ".", $name),)*)*
                }
            }
        }
    };
}

classes! {
    "javax.security.sasl" { Sasl = "SaslException" }
    "org.apache.hadoop.ipc" {
        NoSuchMethod = "RpcNoSuchMethodException",
        NoSuchProtocol = "RpcNoSuchProtocolException",
        Retriable = "RetriableException",
        Server = "RpcServerException",
        Standby = "StandbyException",
        Version = "RPC$VersionMismatch",
    }
    "org.apache.hadoop.security" {
        Access = "AccessControlException",
        InvalidToken = "token.SecretManager$InvalidToken",
    }
    "org.apache.hadoop.yarn.exceptions" {
        ApplicationNotFound = "ApplicationNotFoundException",
        AttemptNotFound = "ApplicationAttemptNotFoundException",
        ContainerNotFound = "ContainerNotFoundException",
        InvalidAsk = "InvalidResourceRequestException",
        InvalidBlacklist = "InvalidResourceBlacklistRequestException",
        InvalidContainer = "InvalidContainerException",
        InvalidLabel = "InvalidLabelResourceRequestException",
        InvalidRelease = "InvalidContainerReleaseException",
        InvalidRequest = "InvalidApplicationMasterRequestException",
        InvalidService = "InvalidAuxServiceException",
        NoProfiles = "ResourceProfilesNotEnabledException",
        NotEnabled = "YARNFeatureNotEnabledException",
        NotReady = "NMNotYetReadyException",
        NotRegistered = "ApplicationMasterNotRegisteredException",
        Yarn = "YarnException",
    }
}
