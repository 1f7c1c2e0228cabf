//! The bytes that Hadoop 3.5.0 was seen to send and take, and servers that misbehave.

use std::io::{self, Cursor};

use super::{
    super::headers::{MethodHeader, PROTOCOL_VERSION},
    *,
};

const PROTOCOL: &str = "org.apache.hadoop.yarn.api.ApplicationClientProtocolPB";
const CLIENT: &str = "000102030405060708090a0b0c0d0e0f";
const METRICS: &str =
    "0000002e 1a0800100018093a10000102030405060708090a0b0c0d0e0f4000 120a1008021000180220002800300038004000";
const CHALLENGE: &str = r#"realm="default",nonce="vHfsWrs6L5ToxVxSKjMhJhnIbDZYYeZaFpzD3Wxa",qop="auth",charset=utf-8"#;
const PROOF: &str = "rspauth=0ac321daf83b389bc076dcb69343d94e";

messages! {
    Metrics { 1 counts: required bytes }
}

fn hex(text: &str) -> Vec<u8> {
    let digits = text.replace(' ', "");
    (0..digits.len()).step_by(2).map(|at| u8::from_str_radix(&digits[at..at + 2], 16).unwrap()).collect()
}

/// A peer that has said all that it will say.
struct Peer {
    said: Cursor<Vec<u8>>,
    heard: Vec<u8>,
}

impl Peer {
    fn saying(said: Vec<u8>) -> Self {
        Self { said: Cursor::new(said), heard: Vec::new() }
    }
}

impl Read for Peer {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        self.said.read(buffer)
    }
}

impl Write for Peer {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        self.heard.write(bytes)
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}

fn token() -> Token {
    let identifier = hex("0a0d0a09080710e9a6b6acac34100110baeee2fd01");
    Token { identifier, password: hex("bd4d97200885f4cac6dac2ef03d4786aa9ec4984"), ..Token::default() }
}

struct Open;

impl Gate for Open {
    type Bearer = Vec<u8>;

    fn takes_names(&self) -> bool {
        true
    }

    fn password(&self, _: &[u8]) -> Vec<u8> {
        token().password
    }

    fn admit(&self, identifier: &[u8]) -> Result<Vec<u8>, RpcError> {
        Ok(identifier.to_vec())
    }

    fn allow(&self, _: &Caller<Vec<u8>>, protocol: &str) -> Result<(), Exception> {
        assert_eq!(protocol, PROTOCOL);
        Ok(())
    }
}

fn recorded_call() -> Vec<u8> {
    let context = format!("68727063090000 0000005d 1a08021000180522 10{CLIENT} 2801 4112070a05616c6963651a36");
    let call = format!("0000006a 1a08021000180022 10{CLIENT} 2800 4d0a11676574436c75737465724d657472696373 1236");
    [hex(&context), PROTOCOL.into(), hex(&call), PROTOCOL.into(), hex("1801 00")].concat()
}

/// Logs in to a server that makes one offer and then gives `proof`. Returns what the client sent.
fn log_in(method: &str, mechanism: &str, challenge: &str, proof: Option<&str>) -> Result<Vec<u8>, RpcError> {
    let (protocol, server, challenge) = (Some(String::new()), Some(REALM.into()), Some(challenge.into()));
    let offers = vec![Offer { method: method.into(), mechanism: mechanism.into(), protocol, server, challenge }];
    let outcome = Sasl { state: SUCCESS, token: proof.map(Into::into), offers: Vec::new() };
    let mut said = Vec::new();
    for message in [Sasl { state: NEGOTIATE, token: None, offers }, outcome] {
        Outgoing::new(&CallHeader::new(SASL, &[]).success()).with(&message).send(&mut said, LIMIT)?;
    }
    let mut server = Peer::saying(said);
    enter(&mut server, PROTOCOL, &Caller::Bearer(token()), &hex(CLIENT), "0123456789abcdef").map(|()| server.heard)
}

fn holds(bytes: &[u8], text: &str) -> bool {
    String::from_utf8_lossy(bytes).contains(text)
}

#[test]
fn case_1_a_call_and_its_reply_are_encoded_and_decoded_byte_for_byte() {
    let mut server = Peer::saying(hex(METRICS));
    enter(&mut server, PROTOCOL, &Caller::Named("alice".into()), &hex(CLIENT), "").unwrap();
    let method =
        MethodHeader { method: "getClusterMetrics".into(), protocol: PROTOCOL.into(), version: PROTOCOL_VERSION };
    Outgoing::new(&CallHeader::new(0, &hex(CLIENT))).with(&method).with(&()).send(&mut server, LIMIT).unwrap();
    assert_eq!(server.heard, recorded_call());
    let mut reply = Incoming::receive(&mut server, LIMIT).unwrap();
    assert_eq!(headers::open_reply(&mut reply, 0), Ok(Ok(())));
    let metrics: Metrics = reply.next("the metrics").unwrap();

    let mut client = Peer::saying(recorded_call());
    assert!(receive(&mut client, &Open, "") == Ok(Caller::Named("alice".into())));
    let (header, called) = headers::open_call(&mut Incoming::receive(&mut client, LIMIT).unwrap()).unwrap().unwrap();
    assert!(called == method);
    Outgoing::new(&header.success()).with(&metrics).send(&mut client, LIMIT).unwrap();
    assert_eq!(client.heard, hex(METRICS));
}

#[test]
fn case_1_both_ends_come_to_the_recorded_sums() {
    let sent = log_in(BY_TOKEN, DIGEST, CHALLENGE, Some(PROOF)).unwrap();
    assert!(holds(&sent, "response=f2a126393b5aa5a84e879d44d1d2c94d,"));
    assert!(!holds(&sent, CHALLENGE), "Hadoop refuses an offer that comes back with its challenge");

    let mut client = Peer::saying(sent.clone());
    let caller = receive(&mut client, &Open, "vHfsWrs6L5ToxVxSKjMhJhnIbDZYYeZaFpzD3Wxa");
    assert!(caller == Ok(Caller::Bearer(token().identifier)) && holds(&client.heard, PROOF));

    let mut replayer = Peer::saying(sent);
    assert!(receive(&mut replayer, &Open, "another").is_err() && holds(&replayer.heard, "SaslException"));
}

#[test]
fn case_3_a_server_must_prove_itself_and_offer_plain_authentication() {
    for proof in [None, Some("rspauth=0ac321daf83b389bc076dcb69343d94f"), Some("rspauth=\"")] {
        assert_eq!(log_in(BY_TOKEN, DIGEST, CHALLENGE, proof), Err(RpcError::Impostor));
    }
    let private = r#"realm="default",nonce="n",qop="auth-conf",cipher="3des,rc4,des",algorithm=md5-sess"#;
    assert_eq!(log_in(BY_TOKEN, DIGEST, private, None), Err(RpcError::Protection("qop=auth-conf".into())));
    assert_eq!(log_in("KERBEROS", "GSSAPI", "", None), Err(RpcError::Kerberos));
    assert_eq!(log_in(BY_TOKEN, "SCRAM-SHA-256", "", None), Err(RpcError::Mechanism("TOKEN SCRAM-SHA-256".into())));
    assert!(matches!(log_in(BY_TOKEN, DIGEST, "qop=auth", None), Err(RpcError::Malformed { .. })));
}

#[test]
fn case_3_frames_that_are_cut_short_or_too_long_are_errors() {
    let (reply, login) = (hex(METRICS), log_in(BY_TOKEN, DIGEST, CHALLENGE, Some(PROOF)).unwrap());
    for length in 0..reply.len() {
        assert_eq!(Incoming::receive(&mut &reply[..length], LIMIT).err(), Some(RpcError::Closed));
    }
    for length in 0..login.len() {
        let mut client = Peer::saying(login[..length].to_vec());
        assert!(receive(&mut client, &Open, "vHfsWrs6L5ToxVxSKjMhJhnIbDZYYeZaFpzD3Wxa") == Err(RpcError::Closed));
    }
    let endless = Incoming::receive(&mut io::repeat(0xFF), LIMIT);
    assert_eq!(endless.err(), Some(RpcError::TooLong { length: u32::MAX as usize, limit: LIMIT }));
    let mut overstated = Incoming::receive(&mut &hex("00000002 7f08")[..], LIMIT).unwrap();
    assert!(matches!(headers::open_reply(&mut overstated, 0), Err(RpcError::Malformed { .. })));
}
