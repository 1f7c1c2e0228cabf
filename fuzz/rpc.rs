//! The parsers of Hadoop's RPC. They are private, so their files are built into this program.

#[path = "../src/hadoop/convert/shell_text.rs"]
#[allow(dead_code, reason = "the rest of the crate is not here to use it")]
mod shell_text;
#[path = "../src/hadoop/wire/mod.rs"]
#[allow(dead_code, unused_imports, reason = "the rest of the crate is not here to use it")]
mod wire;

use std::io::{self, Read, Write};

use shell_text::{Meaning, Use, escape, unescape};
use wire::{
    Exception, RpcError,
    credentials::{Credentials, Token},
    frame::Incoming,
    headers,
    login::{self, Caller, Gate},
};

/// The largest limit that either end has, so that a frame's stated length could cause a large allocation.
const FRAME_LIMIT: usize = 128 << 20;
const NONCE: &str = "nonce";

/// Reads frames as calls, as a server does, and as replies, as a client does.
pub fn frame(bytes: &[u8]) {
    let mut stream = bytes;
    while let Ok(mut frame) = Incoming::receive(&mut stream, FRAME_LIMIT) {
        if let Ok(Some((header, _))) = headers::open_call(&mut frame) {
            let _ = frame.next::<Credentials>("a request");
            let (mut sent, exception) = (Vec::new(), Exception::new(wire::Class::Yarn, "no"));
            header.failure(exception.clone()).send(&mut sent, FRAME_LIMIT).unwrap();
            let mut reply = Incoming::receive(&mut &sent[..], FRAME_LIMIT).unwrap();
            assert_eq!(headers::open_reply(&mut reply, header.id), Ok(Err(exception)));
        }
    }
    let mut stream = bytes;
    while let Ok(mut frame) = Incoming::receive(&mut stream, FRAME_LIMIT) {
        if let Ok(Ok(())) = headers::open_reply(&mut frame, 0) {
            let _ = frame.next::<Credentials>("a response");
        }
    }
}

/// Plays the bytes to a server's end of a login, and to a client's.
pub fn login(bytes: &[u8]) {
    if let Ok(Caller::Bearer(identifier)) = login::receive(&mut Peer(bytes), &Open, NONCE) {
        assert_eq!(identifier, b"id", "only the seed knows a password");
    }
    let token = Token { identifier: b"id".into(), password: b"pwd".into(), ..Token::default() };
    let _ = login::enter(&mut Peer(bytes), "protocol", &Caller::Bearer(token), &[0; 16], NONCE);
}

/// Reads a token file. What is read must come through being written and read again.
pub fn token_file(bytes: &[u8]) {
    if let Ok(credentials) = Credentials::parse(bytes) {
        let file = credentials.to_file();
        assert_eq!(Credentials::parse(&file).unwrap().to_file(), file);
    }
}

/// What is escaped for a real node needs no shell to be understood, and comes to the same text.
pub fn shell_text(bytes: &[u8]) {
    let text = String::from_utf8_lossy(bytes);
    let _ = [Use::Command, Use::Value].map(|purpose| unescape(&text, purpose));
    assert!(matches!(unescape(&escape(&text, Use::Command), Use::Command), Meaning::Known(_)));
    assert_eq!(unescape(&escape(&text, Use::Value), Use::Value), Meaning::Known(text.into()));
}

/// Says its bytes, and hears nothing.
struct Peer<'a>(&'a [u8]);

impl Read for Peer<'_> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        self.0.read(buffer)
    }
}

impl Write for Peer<'_> {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        Ok(bytes.len())
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}

struct Open;

impl Gate for Open {
    type Bearer = Vec<u8>;

    fn takes_names(&self) -> bool {
        true
    }

    fn password(&self, _: &[u8]) -> Vec<u8> {
        b"pwd".into()
    }

    fn admit(&self, identifier: &[u8]) -> Result<Vec<u8>, RpcError> {
        Ok(identifier.into())
    }

    fn allow(&self, _: &Caller<Vec<u8>>, _: &str) -> Result<(), Exception> {
        Ok(())
    }
}
