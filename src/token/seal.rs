//! A token's bytes: its kind, a key id, its claims in postcard's encoding, and a signature of those.
//!
//! The signature is SipHash-2-4 with 128 bits of output, a message authentication code made for inputs this short.

use std::hash::Hasher;

use constant_time_eq::constant_time_eq;
use serde::{Serialize, de::DeserializeOwned};
use siphasher::sip128::{Hasher128, SipHasher24};
use smallvec::SmallVec;

use super::{KeyId, KeyKind, MasterKey, TokenError};

/// The kind's byte and the key's id.
const HEADER: usize = 5;
const SIGNATURE: usize = 16;

impl KeyId {
    /// The key that a token's bytes name. That proves nothing until the token is verified.
    pub fn of_token(bytes: &[u8]) -> Option<Self> {
        bytes.get(1..)?.first_chunk().copied().map(Self)
    }
}

/// A signature that has taken in `head`.
fn begin(key: &MasterKey, head: &[u8]) -> SipHasher24 {
    let mut signature = SipHasher24::new_with_key(key.bytes().first_chunk().expect("a key has 32 bytes"));
    signature.write(head);
    signature
}

#[inline]
fn finish(mut signature: SipHasher24, tail: &[u8]) -> [u8; SIGNATURE] {
    signature.write(tail);
    signature.finish128().as_bytes()
}

/// Signs tokens whose claims differ only in their last fields, and encodes and hashes the rest once. A token of up to
/// `N` bytes needs no allocation.
pub(crate) struct Series<const N: usize> {
    head: SmallVec<[u8; N]>,
    signature: SipHasher24,
}

impl<const N: usize> Series<N> {
    /// A series of tokens like that for `claims`, whose last fields are `tail`.
    pub(super) fn new(kind: KeyKind, claims: &impl Serialize, tail: &impl Serialize, key: &MasterKey) -> Self {
        let (signed, mut buffer) = ((kind as u8, key.id(), claims), [0; N]);
        let mut head = match postcard::to_slice(&signed, &mut buffer).map(|written| written.len()) {
            Ok(length) => SmallVec::from_buf_and_len(buffer, length),
            Err(_) => SmallVec::from_vec(postcard::to_allocvec(&signed).expect("claims are plain data")),
        };
        let size = postcard::ser_flavors::Size::default();
        head.truncate(head.len() - postcard::serialize_with_flavor(tail, size).expect("claims are plain data"));
        Self { signature: begin(key, &head), head }
    }

    /// The token whose last fields are `tail`.
    #[inline]
    pub(super) fn sign(&self, tail: &impl Serialize) -> SmallVec<[u8; N]> {
        let (mut buffer, start) = ([0; N], self.head.len());
        let written = buffer.get_mut(start..N - SIGNATURE).and_then(|room| postcard::to_slice(tail, room).ok());
        let Some(end) = written.map(|written| start + written.len()) else { return self.sign_long(tail) };
        buffer[..start].copy_from_slice(&self.head);
        let signature = finish(self.signature, &buffer[start..end]);
        buffer[end..end + SIGNATURE].copy_from_slice(&signature);
        SmallVec::from_buf_and_len(buffer, end + SIGNATURE)
    }

    fn sign_long(&self, tail: &impl Serialize) -> SmallVec<[u8; N]> {
        let mut bytes = Vec::with_capacity(self.head.len() + N);
        bytes.extend_from_slice(&self.head);
        let mut bytes = postcard::to_extend(tail, bytes).expect("claims are plain data");
        bytes.extend_from_slice(&finish(self.signature, &bytes[self.head.len()..]));
        SmallVec::from_vec(bytes)
    }
}

pub(super) fn seal<const N: usize>(kind: KeyKind, claims: &impl Serialize, key: &MasterKey) -> SmallVec<[u8; N]> {
    Series::new(kind, claims, &(), key).sign(&())
}

/// What a token claims, which proves nothing.
pub(super) fn peek<C: DeserializeOwned>(bytes: &[u8]) -> Option<C> {
    postcard::from_bytes(bytes.get(HEADER..)?).ok()
}

pub(super) fn open<'k, C: DeserializeOwned>(
    kind: KeyKind,
    bytes: &[u8],
    keys: impl IntoIterator<Item = &'k MasterKey>,
) -> Result<C, TokenError> {
    let (signed, signature) = bytes.split_last_chunk::<SIGNATURE>().ok_or(TokenError::Malformed)?;
    let id = KeyId::of_token(signed).filter(|_| signed[0] == kind as u8).ok_or(TokenError::Malformed)?;
    let key = keys.into_iter().find(|key| key.id() == id).ok_or(TokenError::UnknownKey)?;
    if !constant_time_eq(&finish(begin(key, signed), &[]), signature) {
        return Err(TokenError::Forged);
    }
    peek(signed).ok_or(TokenError::Malformed)
}
