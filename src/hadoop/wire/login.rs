//! The start of a connection, from both ends: who is calling, and on which protocol.

use std::io::{Read, Write};

use super::{
    Class, Exception, RpcError,
    credentials::Token,
    digest::{self, Directives, REALM, Session},
    field,
    frame::{Incoming, Outgoing},
    headers::{self, CONTEXT, CallHeader, PING, SASL, UNKNOWN, VERSION},
    messages,
};

/// The longest frame of a login.
pub(crate) const LIMIT: usize = 64 << 10;

const MAGIC: [u8; 4] = *b"hrpc";
const PLAIN_OPENING: u8 = 0;
const SASL_OPENING: u8 = 0xDF;

/// The states of a [`Sasl`] message.
const SUCCESS: i32 = 0;
const NEGOTIATE: i32 = 1;
const INITIATE: i32 = 2;

const BY_TOKEN: &str = "TOKEN";
const BY_NAME: &str = "SIMPLE";
const DIGEST: &str = "DIGEST-MD5";

messages! {
    Sasl { 2 state: required int32, 3 token: optional bytes, 4 offers: repeated message<Offer> }
    Offer {
        1 method: required string,
        2 mechanism: required string,
        3 protocol: optional string,
        4 server: optional string,
        5 challenge: optional bytes,
    }
    Context { 2 user: optional message<User>, 3 protocol: optional string }
    User { 1 name: optional string }
}

/// Who makes the calls on a connection.
#[derive(Clone, PartialEq)]
pub(crate) enum Caller<T = Token> {
    /// Anyone, under this name.
    Named(String),
    /// The holder of a token.
    Bearer(T),
}

/// Logs in. A server that refuses a bare name says so only in answer to the first call.
pub(crate) fn enter(
    stream: &mut (impl Read + Write),
    protocol: &str,
    caller: &Caller,
    client: &[u8],
    nonce: &str,
) -> Result<(), RpcError> {
    let way = if matches!(caller, Caller::Named(_)) { PLAIN_OPENING } else { SASL_OPENING };
    stream.write_all(&[&MAGIC[..], &[VERSION, 0, way]].concat())?;
    let user = match caller {
        Caller::Named(name) => Some(User { name: Some(name.clone()) }),
        Caller::Bearer(token) => show_token(stream, token, nonce).map(|()| None)?,
    };
    let context = Context { user, protocol: Some(protocol.to_owned()) };
    Outgoing::new(&CallHeader::new(CONTEXT, client)).with(&context).send(stream, LIMIT)
}

fn show_token(stream: &mut (impl Read + Write), token: &Token, client_nonce: &str) -> Result<(), RpcError> {
    let mut exchange = |message: Sasl| -> Result<Sasl, RpcError> {
        Outgoing::new(&CallHeader::new(SASL, &[])).with(&message).send(stream, LIMIT)?;
        let mut frame = Incoming::receive(stream, LIMIT)?;
        headers::open_reply(&mut frame, SASL)??;
        frame.next("a SASL message")
    };
    let Sasl { state: NEGOTIATE, offers, .. } = exchange(Sasl { state: NEGOTIATE, ..Sasl::default() })? else {
        return Err(RpcError::Impostor);
    };
    let mut offer = choose(offers)?;
    let challenge = Directives::parse(&offer.challenge.take().unwrap_or_default())?;
    if let Some(qop) = challenge.get("qop").filter(|qop| qop.split(',').all(|level| level.trim() != "auth")) {
        return Err(RpcError::Protection(format!("qop={qop}")));
    }
    let session = Session {
        identifier: &token.identifier,
        password: &token.password,
        realm: challenge.get("realm").unwrap_or(offer.server()),
        nonce: challenge.need("nonce")?,
        client_nonce,
        uri: &format!("{}/{}", offer.protocol(), offer.server()),
    };
    let response = Some(session.response().into_bytes());
    let outcome = exchange(Sasl { state: INITIATE, token: response, offers: vec![offer.clone()] })?;
    let is_proven = Directives::parse(outcome.token()).is_ok_and(|it| it.proves("rspauth", &session.server_sum()));
    if outcome.state == SUCCESS && is_proven { Ok(()) } else { Err(RpcError::Impostor) }
}

fn choose(mut offers: Vec<Offer>) -> Result<Offer, RpcError> {
    if let Some(index) = offers.iter().position(|offer| offer.method == BY_TOKEN && offer.mechanism == DIGEST) {
        return Ok(offers.swap_remove(index));
    }
    if !offers.is_empty() && offers.iter().all(|offer| offer.method == "KERBEROS") {
        return Err(RpcError::Kerberos);
    }
    let names: Vec<_> = offers.iter().map(|offer| format!("{} {}", offer.method, offer.mechanism)).collect();
    Err(RpcError::Mechanism(names.join(", ")))
}

/// What a server's login asks of the server.
pub(crate) trait Gate {
    /// What a token stands for.
    type Bearer;

    /// Whether a bare name will do for any of this port's protocols.
    fn takes_names(&self) -> bool;

    /// The password of the token with this identifier, were it ours.
    fn password(&self, identifier: &[u8]) -> Vec<u8>;

    /// Decides on a token whose password the caller has proven to know.
    fn admit(&self, identifier: &[u8]) -> Result<Self::Bearer, RpcError>;

    /// Decides whether the caller may use the protocol.
    fn allow(&self, caller: &Caller<Self::Bearer>, protocol: &str) -> Result<(), Exception>;
}

/// Takes a login. A caller that is refused is told why.
pub(crate) fn receive<G: Gate>(
    stream: &mut (impl Read + Write),
    gate: &G,
    nonce: &str,
) -> Result<Caller<G::Bearer>, RpcError> {
    let mut reception = Reception { stream, last: CallHeader::new(UNKNOWN, &[]) };
    reception.receive(gate, nonce).inspect_err(|error| {
        if !matches!(error, RpcError::Io(..) | RpcError::Closed) {
            let _ = reception.last.fatal(error.clone()).send(reception.stream, usize::MAX);
        }
    })
}

struct Reception<'a, S> {
    stream: &'a mut S,
    /// The header of the frame that is being answered.
    last: CallHeader,
}

impl<S: Read + Write> Reception<'_, S> {
    fn receive<G: Gate>(&mut self, gate: &G, nonce: &str) -> Result<Caller<G::Bearer>, RpcError> {
        let mut opening = [0; 7];
        self.stream.read_exact(&mut opening)?;
        let bearer = match opening {
            _ if !opening.starts_with(&MAGIC) => Err(RpcError::malformed("the opening", "this is a Hadoop RPC port")),
            [.., VERSION, _, PLAIN_OPENING] => Ok(None),
            [.., VERSION, _, SASL_OPENING] => self.negotiate(gate, nonce),
            [.., VERSION, _, other] => {
                Err(RpcError::malformed("the opening", format_args!("{other} is no way to log in")))
            }
            [.., other, _, _] => Err(refuse(Class::Version, &format!("the client has version {other}, not {VERSION}"))),
        }?;
        let Context { user, protocol } = self.expect(CONTEXT)?.next("the connection's context")?;
        let caller = match (bearer, user.and_then(|user| user.name).filter(|name| !name.is_empty())) {
            (Some(bearer), _) => Caller::Bearer(bearer),
            (None, Some(name)) => Caller::Named(name),
            (None, None) => return Err(refuse(Class::Access, "the caller gave neither a name nor a token")),
        };
        gate.allow(&caller, &protocol.unwrap_or_default())?;
        Ok(caller)
    }

    /// Returns `None` if the caller has no fitting token, and will give a name.
    fn negotiate<G: Gate>(&mut self, gate: &G, nonce: &str) -> Result<Option<G::Bearer>, RpcError> {
        self.expect_state(NEGOTIATE)?;
        let by_token = Offer {
            method: BY_TOKEN.into(),
            mechanism: DIGEST.into(),
            protocol: Some(String::new()),
            server: Some(REALM.into()),
            challenge: Some(digest::challenge(nonce).into_bytes()),
        };
        let by_name = gate.takes_names().then(|| Offer { method: BY_NAME.into(), ..Offer::default() });
        self.reply(&Sasl { state: NEGOTIATE, token: None, offers: [by_token].into_iter().chain(by_name).collect() })?;

        let choice = self.expect_state(INITIATE)?;
        match &choice.offers[..] {
            [offer] if offer.method == BY_NAME => return Ok(None),
            [offer] if offer.method == BY_TOKEN && offer.mechanism == DIGEST => {}
            _ => return Err(refuse(Class::Access, "the caller chose no login that was offered")),
        }
        let response = Directives::parse(choice.token())?;
        let identifier = &response.identifier()?;
        let (password, uri) = (&gate.password(identifier), &format!("/{REALM}"));
        // The sum is of our own values, so a response to any other challenge fails.
        let session =
            Session { identifier, password, realm: REALM, nonce, client_nonce: response.need("cnonce")?, uri };
        if !response.proves("response", &session.client_sum()) {
            return Err(refuse(Class::Sasl, "the token is not one that this server issued"));
        }
        let bearer = gate.admit(identifier)?;
        let proof = format!("rspauth={}", session.server_sum());
        self.reply(&Sasl { state: SUCCESS, token: Some(proof.into_bytes()), offers: Vec::new() })?;
        Ok(Some(bearer))
    }

    fn expect(&mut self, id: i32) -> Result<Incoming, RpcError> {
        loop {
            let mut frame = Incoming::receive(self.stream, LIMIT)?;
            self.last = frame.next("a frame's header")?;
            match self.last.id {
                PING => {}
                found if found == id => return Ok(frame),
                found => return Err(refuse(Class::Server, &format!("the login needs frame {id} next, not {found}"))),
            }
        }
    }

    fn expect_state(&mut self, state: i32) -> Result<Sasl, RpcError> {
        let message: Sasl = self.expect(SASL)?.next("a SASL message")?;
        if message.state == state {
            Ok(message)
        } else {
            Err(refuse(Class::Sasl, "the login's steps are out of order"))
        }
    }

    fn reply(&mut self, message: &Sasl) -> Result<(), RpcError> {
        Outgoing::new(&self.last.success()).with(message).send(self.stream, usize::MAX)
    }
}

fn refuse(class: Class, why: &str) -> RpcError {
    Exception::new(class, why).into()
}

#[cfg(test)]
mod tests;
