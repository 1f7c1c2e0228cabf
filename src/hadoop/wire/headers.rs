//! What comes before a call's request and its response.

use super::{
    Class, Exception, RpcError, field,
    frame::{Incoming, Outgoing},
    messages,
};

/// The version of Hadoop RPC.
pub(super) const VERSION: u8 = 9;
/// The version of each of YARN's protocols.
pub(crate) const PROTOCOL_VERSION: u64 = 1;

/// The call ids that are not of calls.
pub(crate) const UNKNOWN: i32 = -1;
pub(super) const CONTEXT: i32 = -3;
pub(super) const PING: i32 = -4;
pub(super) const SASL: i32 = -33;

const PROTOBUF: i32 = 2;
const SUCCESS: i32 = 0;
const ERROR: i32 = 1;
const FATAL: i32 = 2;

messages! {
    CallHeader {
        1 kind: optional int32,
        2 operation: optional int32,
        3 id: required sint32,
        4 client: required bytes,
        5 retries: optional sint32,
    }
    MethodHeader { 1 method: required string, 2 protocol: required string, 3 version: required uint64 }
    ReplyHeader {
        1 id: required uint32,
        2 status: required int32,
        3 version: optional uint32,
        4 class: optional string,
        5 trace: optional string,
        6 detail: optional int32,
        7 client: optional bytes,
        8 retries: optional sint32,
    }
}

impl CallHeader {
    pub(crate) fn new(id: i32, client: &[u8]) -> Self {
        let retries = Some(if id < 0 { -1 } else { 0 });
        Self { kind: Some(PROTOBUF), operation: Some(0), id, client: client.to_vec(), retries }
    }

    /// The header of a reply that a response follows.
    pub(crate) fn success(&self) -> ReplyHeader {
        ReplyHeader {
            id: self.id.cast_unsigned(),
            status: SUCCESS,
            version: Some(VERSION.into()),
            client: Some(self.client.clone()),
            retries: self.retries,
            ..ReplyHeader::default()
        }
    }

    /// A reply that fails this call alone.
    pub(crate) fn failure(&self, exception: Exception) -> Outgoing {
        let detail = match exception.kind() {
            Some(Class::NoSuchMethod) => 2,
            Some(Class::NoSuchProtocol) => 3,
            Some(Class::Version) => 6,
            _ => 1,
        };
        self.thrown(ERROR, detail, exception)
    }

    /// A reply that ends the connection.
    pub(crate) fn fatal(&self, error: RpcError) -> Outgoing {
        let exception = match error {
            RpcError::Thrown(exception) => exception,
            other => Exception::new(Class::Server, other),
        };
        let detail = match exception.kind() {
            Some(Class::Server) => 12,
            Some(Class::Version) => 14,
            _ => 15,
        };
        self.thrown(FATAL, detail, exception)
    }

    fn thrown(&self, status: i32, detail: i32, Exception { class, message }: Exception) -> Outgoing {
        let (class, trace, detail) = (Some(class), Some(message), Some(detail));
        Outgoing::new(&ReplyHeader { status, class, trace, detail, ..self.success() })
    }
}

/// Takes the headers off a frame that follows the login. A ping gives `None`.
pub(crate) fn open_call(frame: &mut Incoming) -> Result<Option<(CallHeader, MethodHeader)>, RpcError> {
    let header: CallHeader = frame.next("a call's header")?;
    match (header.id, header.kind) {
        (PING, _) => Ok(None),
        (..0, _) => Err(RpcError::malformed("a call's header", format_args!("its id is {}", header.id))),
        (_, Some(PROTOBUF)) => Ok(Some((header, frame.next("a call's method")?))),
        _ => Err(RpcError::malformed("a call's header", "the call is not in protobuf")),
    }
}

/// Takes the header off the reply to call `id`. The inner error fails the call, and the outer one the connection.
pub(crate) fn open_reply(frame: &mut Incoming, id: i32) -> Result<Result<(), Exception>, RpcError> {
    let header: ReplyHeader = frame.next("a reply's header")?;
    let exception = || Exception::from_trace(header.class(), header.trace());
    // A fatal reply may carry any id.
    match (header.status, header.id == id.cast_unsigned()) {
        (SUCCESS, true) => Ok(Ok(())),
        (ERROR, true) => Ok(Err(exception())),
        (FATAL, _) => Err(match exception() {
            it if it.kind() == Some(Class::Access) && it.message.contains("KERBEROS") => RpcError::Kerberos,
            it => it.into(),
        }),
        (status, _) => {
            let why = format!("it has the status {status} and is to call {}, where {id} was awaited", header.id);
            Err(RpcError::malformed("a reply's header", why))
        }
    }
}
