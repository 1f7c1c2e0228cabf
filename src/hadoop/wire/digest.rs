//! The texts and sums of SASL's DIGEST-MD5 (RFC 2831), by which a token's holder and its issuer prove themselves.

use std::collections::BTreeMap;

use base64::{Engine, engine::general_purpose::STANDARD};
use constant_time_eq::constant_time_eq;
use md5::{Digest as _, Md5};

use super::RpcError;

pub(super) const REALM: &str = "default";
const WHAT: &str = "a DIGEST-MD5 message";
const COUNT: &str = "00000001";

/// The `name=value` entries of one message. Of several with one name, the first counts.
pub(super) struct Directives(BTreeMap<String, String>);

impl Directives {
    pub(super) fn parse(bytes: &[u8]) -> Result<Self, RpcError> {
        let malformed = |why| RpcError::malformed(WHAT, why);
        let mut rest = str::from_utf8(bytes).map_err(|_| malformed("it is not UTF-8"))?;
        let mut entries = BTreeMap::new();
        loop {
            rest = rest.trim_start_matches([',', ' ', '\t', '\r', '\n']);
            if rest.is_empty() {
                return Ok(Self(entries));
            }
            let (name, text) = rest.split_once('=').ok_or_else(|| malformed("an entry has no value"))?;
            let (value, after) = match text.trim_start().strip_prefix('"') {
                Some(quoted) => unquote(quoted).ok_or_else(|| malformed("a quotation is not closed"))?,
                None => {
                    let (plain, after) = text.split_once(',').unwrap_or((text, ""));
                    (plain.trim().to_owned(), after)
                }
            };
            entries.entry(name.trim().to_ascii_lowercase()).or_insert(value);
            rest = after;
        }
    }

    pub(super) fn get(&self, name: &str) -> Option<&str> {
        self.0.get(name).map(String::as_str)
    }

    pub(super) fn need(&self, name: &str) -> Result<&str, RpcError> {
        self.get(name).ok_or_else(|| RpcError::malformed(WHAT, format_args!("it has no {name}")))
    }

    /// The identifier of the token that a response is for.
    pub(super) fn identifier(&self) -> Result<Vec<u8>, RpcError> {
        STANDARD.decode(self.need("username")?).map_err(|_| RpcError::malformed(WHAT, "its username is not base64"))
    }

    /// Compares an entry with a sum, in constant time.
    pub(super) fn proves(&self, name: &str, sum: &str) -> bool {
        self.get(name).is_some_and(|given| constant_time_eq(given.as_bytes(), sum.as_bytes()))
    }
}

/// The text up to the closing quote, and what follows that.
fn unquote(text: &str) -> Option<(String, &str)> {
    let (mut value, mut characters) = (String::new(), text.chars());
    loop {
        match characters.next()? {
            '"' => return Some((value, characters.as_str())),
            '\\' => value.push(characters.next()?),
            other => value.push(other),
        }
    }
}

fn quote(text: &str) -> String {
    format!("\"{}\"", text.replace('\\', "\\\\").replace('"', "\\\""))
}

pub(super) fn challenge(nonce: &str) -> String {
    format!("realm={},nonce={},qop=\"auth\",charset=utf-8,algorithm=md5-sess", quote(REALM), quote(nonce))
}

/// All that goes into the sums of one login.
pub(super) struct Session<'a> {
    pub(super) identifier: &'a [u8],
    pub(super) password: &'a [u8],
    pub(super) realm: &'a str,
    pub(super) nonce: &'a str,
    pub(super) client_nonce: &'a str,
    pub(super) uri: &'a str,
}

impl Session<'_> {
    pub(super) fn client_sum(&self) -> String {
        self.sum("AUTHENTICATE")
    }

    pub(super) fn server_sum(&self) -> String {
        self.sum("")
    }

    /// The client's answer to the challenge.
    pub(super) fn response(&self) -> String {
        let user = STANDARD.encode(self.identifier);
        let [user, realm, nonce, own, uri] = [&user, self.realm, self.nonce, self.client_nonce, self.uri].map(quote);
        format!(
            "charset=utf-8,username={user},realm={realm},nonce={nonce},nc={COUNT},cnonce={own},digest-uri={uri},\
             maxbuf=65536,response={},qop=auth",
            self.client_sum()
        )
    }

    fn sum(&self, method: &str) -> String {
        let Self { realm, nonce, client_nonce, uri, .. } = self;
        let (user, password) = (STANDARD.encode(self.identifier), STANDARD.encode(self.password));
        let secret = Md5::digest(format!("{user}:{realm}:{password}"));
        let key = hex_sum(&[&secret[..], format!(":{nonce}:{client_nonce}").as_bytes()].concat());
        let target = hex_sum(format!("{method}:{uri}").as_bytes());
        hex_sum(format!("{key}:{nonce}:{COUNT}:{client_nonce}:auth:{target}").as_bytes())
    }
}

fn hex_sum(bytes: &[u8]) -> String {
    format!("{:032x}", u128::from_be_bytes(Md5::digest(bytes).into()))
}
