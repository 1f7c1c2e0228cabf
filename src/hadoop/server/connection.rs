//! One connection: its login, and then its calls, each on a thread of its own so that a slow one can be overtaken.

use std::{
    io::{self, ErrorKind, Read},
    net::{Shutdown, TcpStream},
    sync::Arc,
    thread,
    time::Duration,
};

use parking_lot::{Condvar, Mutex};

use super::{
    call::{Call, FRAME_LIMIT},
    engine::{AtNode, Link},
    manager::{self, KillNotes},
    master::{self, Session},
    node, peer,
    tokens::{Holder, Issuer, Login},
};
use crate::{
    hadoop::{
        Exception, RpcError,
        messages::Protocol,
        socket::{Deadline, nonce},
        wire::{
            Class,
            frame::Incoming,
            headers::{self, CallHeader, MethodHeader, PROTOCOL_VERSION, UNKNOWN},
            login::{self, Caller, Gate},
        },
    },
    host::RunError,
    protocol::{NodeAccessError, RegisterError},
    records::{AttemptId, NmToken, NodeId, ResourceTypes, millis, secs},
    token::TokenError,
};

/// How many calls of one connection are served at once. The next is not read until one has been answered.
const CALLS_AT_ONCE: usize = 16;
/// How long a caller that is refused is given to read why. Closing on what it has sent could lose that.
const LINGER: Duration = secs(1);

/// What all connections of a server share.
pub(super) struct Shared {
    pub(super) link: Link,
    pub(super) issuer: Arc<Issuer>,
    pub(super) kill_notes: KillNotes,
    pub(super) resource_types: ResourceTypes,
    idle_timeout: Duration,
    is_private: bool,
}

impl Shared {
    pub(super) fn new(
        link: Link,
        issuer: Arc<Issuer>,
        resource_types: ResourceTypes,
        idle_timeout: Duration,
        runs_commands: bool,
    ) -> Self {
        let is_private = runs_commands && cfg!(target_os = "linux");
        Self { link, issuer, kill_notes: KillNotes::default(), resource_types, idle_timeout, is_private }
    }
}

/// What a token lets a connection do.
enum Bearer {
    Master(Session),
    Node(AttemptId, NmToken),
}

/// The ResourceManager's port, or a node's.
struct Port<'a> {
    node: Option<&'a NodeId>,
    shared: &'a Shared,
}

impl Gate for Port<'_> {
    type Bearer = Bearer;

    fn takes_names(&self) -> bool {
        self.node.is_none()
    }

    fn password(&self, identifier: &[u8]) -> Vec<u8> {
        self.shared.issuer.password(identifier)
    }

    fn admit(&self, identifier: &[u8]) -> Result<Bearer, RpcError> {
        let invalid = |why: &dyn ToString| Err(Exception::new(Class::InvalidToken, why.to_string()).into());
        match (Login::of(identifier), self.node) {
            (Some(Login::Master(attempt, token)), None) => {
                match self.shared.link.with(move |it| it.report(attempt.application())) {
                    Some(Ok(report))
                        if report.attempt.as_ref().is_some_and(|it| it.id == attempt && !it.state.is_final()) =>
                    {
                        Ok(Bearer::Master(Session::new(Holder { attempt, user: report.user }, token)))
                    }
                    None | Some(Err(RunError::RmDown(_))) => Err(RpcError::Closed),
                    Some(_) => invalid(&RegisterError::AttemptNotFound(attempt)),
                }
            }
            (Some(Login::Node(attempt, token)), Some(node)) if token.node == *node => Ok(Bearer::Node(attempt, token)),
            (Some(Login::Node(_, token)), Some(node)) => {
                invalid(&NodeAccessError::WrongNode { token_for: token.node, node: node.clone() })
            }
            _ => invalid(&TokenError::Malformed),
        }
    }

    fn allow(&self, caller: &Caller<Bearer>, protocol: &str) -> Result<(), Exception> {
        match caller {
            Caller::Named(_) if self.node.is_some() || protocol == Protocol::Master.name() => {
                Err(Exception::new(Class::Access, "this protocol takes a token, and not a bare name"))
            }
            Caller::Bearer(_) if protocol == Protocol::Client.name() => {
                Err(Exception::new(Class::InvalidToken, "the client protocol takes a name, and not a token"))
            }
            _ => Ok(()),
        }
    }
}

/// Serves a connection until it ends.
pub(super) fn serve(stream: &TcpStream, node: Option<&NodeId>, shared: &Shared) {
    if shared.is_private && !peer::is_this_user(stream) {
        let why = "this server runs commands, so it serves only the user who started it";
        turn_away(stream, Exception::new(Class::Access, why).into());
    } else if let Ok(nonce) = stream.set_nodelay(true).and_then(|()| nonce())
        && let Ok(caller) =
            login::receive(&mut Deadline::after(shared.idle_timeout).on(stream), &Port { node, shared }, &nonce)
    {
        let (writing, under_way, answered) = Default::default();
        Connection { stream, shared, caller, writing, under_way, answered }.serve();
    }
    let _ = stream.shutdown(Shutdown::Write);
    let _ = io::copy(&mut Deadline::after(LINGER).on(stream).take(FRAME_LIMIT as u64), &mut io::sink());
}

/// Says why a connection is not served. It does not wait.
pub(super) fn turn_away(stream: &TcpStream, why: RpcError) {
    let _ = CallHeader::new(UNKNOWN, &[]).fatal(why).send(&mut Deadline::after(millis(100)).on(stream), FRAME_LIMIT);
}

struct Connection<'a> {
    stream: &'a TcpStream,
    shared: &'a Shared,
    caller: Caller<Bearer>,
    /// Held while a frame is written.
    writing: Mutex<()>,
    under_way: Mutex<usize>,
    answered: Condvar,
}

impl Connection<'_> {
    fn serve(&self) {
        thread::scope(|scope| {
            let error = loop {
                let (method, call) = match self.next_call() {
                    Ok(next) => next,
                    Err(error) => break error,
                };
                let mut under_way = self.under_way.lock();
                self.answered.wait_while(&mut under_way, |count| *count >= CALLS_AT_ONCE);
                match thread::Builder::new()
                    .name("worsted-call".into())
                    .spawn_scoped(scope, move || self.answer(&method, call))
                {
                    Ok(_) => *under_way += 1,
                    Err(error) => break error.into(),
                }
            };
            if !matches!(error, RpcError::Io(..) | RpcError::Closed) {
                let _writing = self.writing.lock();
                turn_away(self.stream, error);
            }
        });
    }

    fn next_call(&self) -> Result<(MethodHeader, Call), RpcError> {
        loop {
            self.stream.set_read_timeout(Some(self.shared.idle_timeout))?;
            match self.stream.peek(&mut [0]) {
                Err(error) if error.kind() == ErrorKind::Interrupted => continue,
                Err(error) if error.kind() == ErrorKind::WouldBlock && *self.under_way.lock() > 0 => continue,
                peeked => peeked?,
            };
            let mut frame =
                Incoming::receive(&mut Deadline::after(self.shared.idle_timeout).on(self.stream), FRAME_LIMIT)?;
            if let Some((header, method)) = headers::open_call(&mut frame)? {
                return Ok((method, Call::new(header, frame)));
            }
        }
    }

    fn answer(&self, method: &MethodHeader, call: Call) {
        let (name, is) = (method.method.as_str(), |protocol: Protocol| method.protocol == protocol.name());
        let reply = match &self.caller {
            _ if method.version != PROTOCOL_VERSION => call.refuse(
                Class::Version,
                format_args!("the protocol's version is {PROTOCOL_VERSION}, not {}", method.version),
            ),
            Caller::Named(user) if is(Protocol::Client) => manager::serve(name, call, user, self.shared),
            Caller::Bearer(Bearer::Master(session)) if is(Protocol::Master) => {
                master::serve(name, call, session, self.shared)
            }
            Caller::Bearer(Bearer::Node(attempt, token)) if is(Protocol::Node) => {
                node::serve(name, call, AtNode(&self.shared.link, *attempt, &token.node), token, &self.shared.issuer)
            }
            _ => call
                .refuse(Class::NoSuchProtocol, format_args!("{:?} is not served on this connection", method.protocol)),
        };
        let writing = self.writing.lock();
        let mut stream = Deadline::after(self.shared.idle_timeout).on(self.stream);
        // A call that a fault has lost ends the connection, which is how a client comes to repeat it.
        if reply.is_none_or(|reply| reply.send(&mut stream, usize::MAX).is_err()) {
            let _ = self.stream.shutdown(Shutdown::Both);
        }
        drop(writing);
        *self.under_way.lock() -= 1;
        self.answered.notify_one();
    }
}
