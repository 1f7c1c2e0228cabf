//! A token's bytes: a head, a tail and a signature of those.
//!
//! The head is the token's kind, a key id and its claims in postcard's encoding. The claims that differ within a
//! [`Series`] are blank there, and make up the tail. Each part is padded to whole words, so that it is copied and hashed
//! by the word. The signature is SipHash-2-4 with 128 bits of output, a message authentication code made for inputs
//! this short.

use std::hash::Hasher;

use constant_time_eq::constant_time_eq;
use serde::{Serialize, de::DeserializeOwned};
use siphasher::sip128::SipHasher24;
use smallvec::SmallVec;

use super::{KeyId, KeyKind, MasterKey, TokenError};
use crate::records::NodeId;

/// The kind's byte and the key's id.
pub(super) const HEADER: usize = 5;
const WORD: usize = 8;
const SIGNATURE: usize = 16;

type Word = [u8; WORD];

impl KeyId {
    /// The key that a token's bytes name. That proves nothing until the token is verified.
    pub(crate) fn of_token(bytes: &[u8]) -> Option<Self> {
        bytes.get(1..)?.first_chunk().copied().map(Self)
    }
}

/// A node's id as tails hold it.
#[derive(Debug)]
pub(crate) struct NodeWords(SmallVec<[Word; 2]>);

impl NodeWords {
    pub(crate) fn new(node: &NodeId) -> Self {
        Self(padded::<32>(node).as_chunks().0.into())
    }
}

#[inline]
fn padded<const N: usize>(value: &impl Serialize) -> SmallVec<[u8; N]> {
    let mut buffer = [0; N];
    match postcard::to_slice(value, &mut buffer).map(|written| written.len()) {
        Ok(length) => SmallVec::from_buf_and_len(buffer, length.next_multiple_of(WORD)),
        Err(_) => {
            let mut bytes = postcard::to_allocvec(value).expect("claims are plain data");
            bytes.resize(bytes.len().next_multiple_of(WORD), 0);
            SmallVec::from_vec(bytes)
        }
    }
}

fn hasher(key: &MasterKey) -> SipHasher24 {
    SipHasher24::new_with_key(key.bytes().first_chunk().expect("a key has 32 bytes"))
}

/// Signs tokens that differ only in their tails, and encodes and hashes the head once. A token of up to `N` bytes, a
/// multiple of eight, needs no allocation.
pub(crate) struct Series<const N: usize> {
    /// The head, if it fits.
    buffer: [u8; N],
    length: usize,
    long_head: Vec<u8>,
    signature: SipHasher24,
}

impl<const N: usize> Series<N> {
    #[inline]
    pub(super) fn new(kind: KeyKind, claims: &impl Serialize, key: &MasterKey) -> Self {
        let head = padded::<N>(&(kind as u8, key.id(), claims));
        let (length, mut signature) = (head.len(), hasher(key));
        signature.write(&head);
        let mut series = Self { buffer: [0; N], length, long_head: Vec::new(), signature };
        match series.buffer.get_mut(..length) {
            Some(room) => room.copy_from_slice(&head),
            None => series.long_head = head.into_vec(),
        }
        series
    }

    /// The token whose tail is `number`, if any, and then `node`, if any.
    #[inline(always)]
    pub(super) fn sign(&self, number: Option<u64>, node: Option<&NodeWords>) -> SmallVec<[u8; N]> {
        let (number, node) = (number.map(u64::to_le_bytes), node.map_or(&[][..], |node| &node.0));
        let (mut buffer, first) = (self.buffer, self.length / WORD);
        let (words, _) = buffer.as_chunks_mut::<WORD>();
        let (at_node, count) = (first + number.as_slice().len(), number.as_slice().len() + node.len());
        if first + count + SIGNATURE / WORD > words.len() {
            return self.sign_long(&[number.as_slice(), node].concat());
        }
        if let Some(number) = number {
            words[first] = number;
        }
        match node {
            [only] => words[at_node] = *only,
            _ => words[at_node..at_node + node.len()].copy_from_slice(node),
        }
        let (low, high) = self.signature.hash(words[first..first + count].as_flattened()).as_u64();
        (words[first + count], words[first + count + 1]) = (low.to_le_bytes(), high.to_le_bytes());
        SmallVec::from_buf_and_len(buffer, (first + count) * WORD + SIGNATURE)
    }

    #[cold]
    fn sign_long(&self, tail: &[Word]) -> SmallVec<[u8; N]> {
        let (head, tail) = (self.buffer.get(..self.length).unwrap_or(&self.long_head), tail.as_flattened());
        SmallVec::from_vec([head, tail, &signature_bytes(&self.signature, tail)].concat())
    }
}

fn signature_bytes(hasher: &SipHasher24, rest: &[u8]) -> [u8; SIGNATURE] {
    let (low, high) = hasher.hash(rest).as_u64();
    (u128::from(high) << 64 | u128::from(low)).to_le_bytes()
}

/// What a token's head claims, and what follows the head. That proves nothing.
#[inline]
pub(super) fn peek<C: DeserializeOwned>(bytes: &[u8]) -> Option<(C, &[u8])> {
    let (claims, rest) = postcard::take_from_bytes(bytes.get(HEADER..)?).ok()?;
    Some((claims, bytes.get((bytes.len() - rest.len()).next_multiple_of(WORD)..)?))
}

/// The token without its signature, if one of `keys` made that.
pub(super) fn check<'b, 'k>(
    kind: KeyKind,
    bytes: &'b [u8],
    keys: impl IntoIterator<Item = &'k MasterKey>,
) -> Result<&'b [u8], TokenError> {
    let (signed, signature) = bytes.split_last_chunk::<SIGNATURE>().ok_or(TokenError::Malformed)?;
    let id = KeyId::of_token(signed).filter(|_| signed[0] == kind as u8).ok_or(TokenError::Malformed)?;
    let key = keys.into_iter().find(|key| key.id() == id).ok_or(TokenError::UnknownKey)?;
    constant_time_eq(&signature_bytes(&hasher(key), signed), signature).then_some(signed).ok_or(TokenError::Forged)
}
