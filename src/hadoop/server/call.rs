//! One call, from its request's bytes to its reply's.

use std::fmt::Display;

use crate::{
    hadoop::{
        Exception, RpcError,
        convert::refusals::Throwable,
        messages::Method,
        wire::{
            Class,
            frame::{Incoming, Outgoing},
            headers::CallHeader,
        },
    },
    protocol::CallError,
};

/// The longest call. It holds tens of thousands of asks, or a thousand launch contexts.
pub(super) const FRAME_LIMIT: usize = 4 << 20;

/// `None` if the caller is to get no reply.
pub(super) type Reply = Option<Outgoing>;

pub(super) struct Call {
    header: CallHeader,
    frame: Incoming,
}

/// Why a call has no response.
pub(super) enum Trouble {
    Thrown(Exception),
    /// A fault lost it or its reply, or its server is down.
    Lost,
}

impl From<Exception> for Trouble {
    fn from(exception: Exception) -> Self {
        Self::Thrown(exception)
    }
}

impl From<RpcError> for Trouble {
    fn from(error: RpcError) -> Self {
        Self::Thrown(Exception::new(Class::Yarn, error))
    }
}

impl<E: Throwable> From<CallError<E>> for Trouble {
    fn from(error: CallError<E>) -> Self {
        error.refusal().map_or(Self::Lost, |refusal| Self::Thrown(refusal.throw()))
    }
}

impl Call {
    pub(super) const fn new(header: CallHeader, frame: Incoming) -> Self {
        Self { header, frame }
    }

    pub(super) fn serve<M: Method>(mut self, serve: impl FnOnce(M) -> Result<M::Response, Trouble>) -> Reply {
        match self.frame.next("the request").map_err(Trouble::from).and_then(serve) {
            Ok(response) => Some(Outgoing::new(&self.header.success()).with(&response)),
            Err(Trouble::Thrown(exception)) => Some(self.header.failure(exception)),
            Err(Trouble::Lost) => None,
        }
    }

    pub(super) fn refuse(self, class: Class, why: impl Display) -> Reply {
        Some(self.header.failure(Exception::new(class, why)))
    }

    pub(super) fn unknown(self, method: &str) -> Reply {
        self.refuse(Class::NoSuchMethod, format_args!("worsted does not serve the method {method:?}"))
    }
}
