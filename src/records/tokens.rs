//! Tokens as their holders see them: bytes to pass on. `Debug` shows only their length; serde keeps the bytes.

use std::fmt;

use smallvec::SmallVec;

use super::NodeId;

macro_rules! opaque {
    ($($(#[$doc:meta])* $name:ident($bytes:ty);)*) => {$(
        $(#[$doc])*
        #[derive(Default, PartialEq, Eq)]
        #[cfg_attr(feature = "serde", derive(serde::Serialize, serde::Deserialize), serde(transparent))]
        pub struct $name(pub(crate) $bytes);

        impl $name {
            /// Wraps bytes that came from elsewhere.
            pub fn from_bytes(bytes: &[u8]) -> Self {
                Self(SmallVec::from_slice(bytes))
            }

            /// The bytes, which are secret.
            pub fn as_bytes(&self) -> &[u8] {
                &self.0
            }
        }

        // A derived one would copy byte by byte.
        impl Clone for $name {
            fn clone(&self) -> Self {
                Self::from_bytes(&self.0)
            }
        }

        impl fmt::Debug for $name {
            fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
                write!(f, "{}({} bytes)", stringify!($name), self.0.len())
            }
        }
    )*};
}

opaque! {
    /// Lets an ApplicationMaster call the ResourceManager until its attempt ends.
    AmRmToken(SmallVec<[u8; 40]>);
    /// Allows one start of one container.
    ContainerToken(SmallVec<[u8; 96]>);
    /// Bytes that YARN passes on unread and that may be secret, such as a user's credentials.
    Opaque(SmallVec<[u8; 56]>);
}

/// Lets an attempt call one node. It comes only with the first container there, so keep it.
#[derive(Clone, Debug, PartialEq, Eq)]
#[cfg_attr(feature = "serde", derive(serde::Serialize, serde::Deserialize))]
pub struct NmToken {
    /// The node that it is for.
    pub node: NodeId,
    /// The token itself.
    pub token: Opaque,
}
