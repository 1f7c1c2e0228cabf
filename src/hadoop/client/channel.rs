//! Calls on one protocol: connecting, logging in, timing out, and trying again at the next address.

use std::{
    fmt,
    io::{self, ErrorKind},
    net::{TcpStream, ToSocketAddrs},
    thread,
    time::Duration,
};

use crate::{
    hadoop::{
        CallFailure, Exception, Patience, RpcError,
        messages::{Method, Protocol},
        socket::{Deadline, nonce, random},
        wire::{
            Class,
            frame::{Incoming, Outgoing},
            headers::{self, CallHeader, MethodHeader, PROTOCOL_VERSION},
            login::{self, Caller},
        },
    },
    protocol::{CallError, CallResult},
    records::millis,
};

/// The longest frame either way, as in Hadoop.
const FRAME_LIMIT: usize = 128 << 20;
const FIRST_PAUSE: Duration = millis(100);

/// The way to a server, which may be at any of several addresses.
pub(super) struct Channel {
    protocol: Protocol,
    /// The one that answered last comes first.
    addresses: Vec<String>,
    pub(super) patience: Patience,
    open: Option<Connection>,
    pub(super) last_failure: Option<CallFailure>,
}

/// Makes an answer of the response to an `M`.
pub(super) trait Answer<M: Method, T>: FnOnce(M::Response) -> Result<T, RpcError> {}

impl<M: Method, T, F: FnOnce(M::Response) -> Result<T, RpcError>> Answer<M, T> for F {}

struct Connection {
    stream: TcpStream,
    caller: Caller,
    client: [u8; 16],
    next_call: i32,
}

impl Channel {
    pub(super) fn new(protocol: Protocol, mut addresses: Vec<String>, patience: Patience) -> Self {
        // Settings that were deserialised may have none. An empty one fails as any malformed address does.
        addresses.resize(addresses.len().max(1), String::new());
        Self { protocol, addresses, patience, open: None, last_failure: None }
    }

    pub(super) fn close(&mut self) {
        self.open = None;
    }

    /// The exception that failed the last call.
    pub(super) fn thrown(&self) -> Option<&Exception> {
        if let RpcError::Thrown(thrown) = &self.last_failure.as_ref()?.cause { Some(thrown) } else { None }
    }

    /// Makes a call as the protocols' traits do. An exception is a refusal if it is about the call or its token.
    pub(super) fn ask<M: Method, T, E>(
        &mut self,
        caller: &Caller,
        request: &M,
        answer: impl Answer<M, T>,
        refusal: impl FnOnce(&Exception) -> Option<E>,
    ) -> CallResult<T, E> {
        let failure = match self.call(caller, request).map(answer) {
            Ok(Ok(answer)) => return Ok(answer),
            Ok(Err(cause)) => self.last_failure.insert(self.failure::<M>(cause, true)).clone(),
            Err(failure) => failure,
        };
        let is_refusal = |thrown: &&Exception| match thrown.kind() {
            Some(Class::InvalidToken | Class::Sasl) => true,
            Some(Class::Retriable | Class::Standby | Class::Server) => false,
            _ => failure.may_be_served,
        };
        Err(self
            .thrown()
            .filter(is_refusal)
            .and_then(refusal)
            .map_or_else(|| CallError::Undelivered(failure.into()), CallError::Refused))
    }

    fn failure<M: Method>(&self, cause: RpcError, may_be_served: bool) -> CallFailure {
        CallFailure { method: M::NAME, address: self.addresses[0].clone(), cause, may_be_served }
    }

    /// Makes a call, and repeats it unchanged while it fails in a way that may pass.
    pub(super) fn call<M: Method>(&mut self, caller: &Caller, request: &M) -> Result<M::Response, CallFailure> {
        let outcome = self.keep_trying(caller, request);
        self.last_failure = outcome.as_ref().err().cloned();
        outcome
    }

    fn keep_trying<M: Method>(&mut self, caller: &Caller, request: &M) -> Result<M::Response, CallFailure> {
        let (deadline, mut pause, mut may_be_served) = (Deadline::after(self.patience.retries), FIRST_PAUSE, false);
        let mut untried = self.addresses.len();
        loop {
            let failure = match self.try_once(caller, request, &mut may_be_served) {
                Ok(response) => return Ok(response),
                Err(cause) => self.failure::<M>(cause, may_be_served),
            };
            if !may_pass(&failure.cause) {
                return Err(failure);
            }
            self.close();
            self.addresses.rotate_left(1);
            untried -= 1;
            if untried == 0 {
                thread::sleep(pause.min(self.patience.pause).max(millis(1)).min(deadline.left().ok_or(failure)?));
                (untried, pause) = (self.addresses.len(), pause.saturating_mul(2));
            }
        }
    }

    fn try_once<M: Method>(
        &mut self,
        caller: &Caller,
        request: &M,
        is_sent: &mut bool,
    ) -> Result<M::Response, RpcError> {
        let mut connection = match self.open.take().filter(|open| open.caller == *caller && open.is_sound()) {
            Some(open) => open,
            None => Connection::open(&self.addresses[0], self.protocol, caller, self.patience.connect)?,
        };
        let outcome = connection.call(self.protocol, request, self.patience.reply);
        // The server ends a connection in so many words only before it has served the call.
        *is_sent |= !matches!(outcome, Err(RpcError::Thrown(_) | RpcError::Kerberos));
        let outcome = outcome?;
        self.open = Some(connection);
        Ok(outcome?)
    }
}

fn may_pass(error: &RpcError) -> bool {
    match error {
        RpcError::Io(kind, _) => *kind != ErrorKind::InvalidInput,
        RpcError::Closed => true,
        RpcError::Thrown(it) => matches!(it.kind(), Some(Class::Retriable | Class::Standby | Class::NotReady)),
        _ => false,
    }
}

impl Connection {
    fn open(address: &str, protocol: Protocol, caller: &Caller, limit: Duration) -> Result<Self, RpcError> {
        let mut stream = Err(io::Error::new(ErrorKind::NotFound, "the name has no address"));
        for address in address.to_socket_addrs()? {
            stream = stream.or_else(|_| TcpStream::connect_timeout(&address, limit));
        }
        let (stream, client) = (stream?, random()?);
        stream.set_nodelay(true)?;
        login::enter(&mut Deadline::after(limit).on(&stream), protocol.name(), caller, &client, &nonce()?)?;
        Ok(Self { stream, caller: caller.clone(), client, next_call: 0 })
    }

    /// Whether it is still open and silent. Servers close those that have been idle.
    fn is_sound(&self) -> bool {
        let peeked = self.stream.set_nonblocking(true).and_then(|()| self.stream.peek(&mut [0]));
        peeked.is_err_and(|error| error.kind() == ErrorKind::WouldBlock) && self.stream.set_nonblocking(false).is_ok()
    }

    /// The inner error leaves the connection fit for use.
    fn call<M: Method>(
        &mut self,
        protocol: Protocol,
        request: &M,
        limit: Duration,
    ) -> Result<Result<M::Response, Exception>, RpcError> {
        let (id, mut stream) = (self.next_call, Deadline::after(limit).on(&self.stream));
        self.next_call = id.wrapping_add(1) & i32::MAX;
        let method =
            MethodHeader { method: M::NAME.into(), protocol: protocol.name().into(), version: PROTOCOL_VERSION };
        let call = Outgoing::new(&CallHeader::new(id, &self.client)).with(&method).with(request);
        // If the server has hung up on us, it may have said why.
        if let Err(error @ RpcError::TooLong { .. }) = call.send(&mut stream, FRAME_LIMIT) {
            return Err(error);
        }
        let mut frame = Incoming::receive(&mut stream, FRAME_LIMIT)?;
        Ok(match headers::open_reply(&mut frame, id)? {
            Ok(()) => Ok(frame.next("the response")?),
            Err(exception) => Err(exception),
        })
    }
}

impl fmt::Debug for Channel {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_list().entries(&self.addresses).finish()
    }
}
