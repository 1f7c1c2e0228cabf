//! Frames: a big-endian length, and then messages, each behind its own length.

use std::io::{Read, Write};

use prost::Message;

use super::RpcError;

/// A frame that is being put together.
pub(crate) struct Outgoing(Vec<u8>);

impl Outgoing {
    pub(crate) fn new(header: &impl Message) -> Self {
        Self(vec![0; 4]).with(header)
    }

    pub(crate) fn with(mut self, message: &impl Message) -> Self {
        message.encode_length_delimited(&mut self.0).expect("a vector has room");
        self
    }

    /// Writes it in one piece, unless it is longer than `limit`.
    pub(crate) fn send(mut self, stream: &mut impl Write, limit: usize) -> Result<(), RpcError> {
        let length = self.0.len() - 4;
        let prefix =
            u32::try_from(length).ok().filter(|_| length <= limit).ok_or(RpcError::TooLong { length, limit })?;
        self.0[..4].copy_from_slice(&prefix.to_be_bytes());
        Ok(stream.write_all(&self.0)?)
    }
}

/// A frame that is being taken apart.
pub(crate) struct Incoming {
    bytes: Vec<u8>,
    taken: usize,
}

impl Incoming {
    /// Reads a frame of at most `limit` bytes. Memory is taken as they come, and not on the sender's word.
    pub(crate) fn receive(stream: &mut impl Read, limit: usize) -> Result<Self, RpcError> {
        let mut prefix = [0; 4];
        stream.read_exact(&mut prefix)?;
        let length = u32::from_be_bytes(prefix) as usize;
        if length > limit {
            return Err(RpcError::TooLong { length, limit });
        }
        let mut bytes = Vec::with_capacity(length.min(8192));
        stream.take(length as u64).read_to_end(&mut bytes)?;
        if bytes.len() < length { Err(RpcError::Closed) } else { Ok(Self { bytes, taken: 0 }) }
    }

    /// The next message, which errors call `what`.
    pub(crate) fn next<M: Message + Default>(&mut self, what: &'static str) -> Result<M, RpcError> {
        let mut rest = &self.bytes[self.taken..];
        let message = M::decode_length_delimited(&mut rest).map_err(|error| RpcError::malformed(what, error))?;
        self.taken = self.bytes.len() - rest.len();
        Ok(message)
    }
}
