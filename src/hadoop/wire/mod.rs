//! Hadoop RPC below YARN's calls: frames, logins and token files.
//!
//! It reads whatever a stranger sends, and uses nothing else of this crate, so that `fuzz/` can build it alone.

pub(crate) mod credentials;
mod digest;
mod error;
pub(crate) mod frame;
pub(crate) mod headers;
pub(crate) mod login;
mod schema;

pub use self::error::{Exception, RpcError};
pub(crate) use self::{
    error::Class,
    schema::{field, messages},
};
