//! The bytes of a state file. `docs/local-cluster.md` has the layout.

use super::StateFileProblem as Problem;
use crate::rm::{Record, StoredState};

const MAGIC: &[u8; 12] = b"WORSTED-RM\r\n";
pub(super) const VERSION: u32 = 1;
/// The magic and the version, which every later format will begin with too.
pub(super) const PREAMBLE: usize = MAGIC.len() + 4;
const SLOT: usize = 12;
const HEADER: usize = PREAMBLE + 2 * SLOT;
/// The most that a record's key and value may come to.
pub(super) const MAX_RECORD: usize = 64 << 20;

/// A frame's checksum, kind, key length and value length.
const FRAME_HEAD: usize = 13;
const PUT: u8 = 1;
const DELETE: u8 = 2;

/// What a file holds.
pub(super) struct Contents {
    pub(super) state: StoredState,
    /// The end of the last whole frame.
    pub(super) length: u64,
    /// The greatest length that a slot vouches for.
    pub(super) committed: u64,
    /// The slot that does not hold `committed`, and so is the next to be overwritten.
    pub(super) spare_slot: usize,
}

pub(super) fn slot_offset(index: usize) -> u64 {
    (PREAMBLE + index * SLOT) as u64
}

pub(super) fn encode_slot(length: u64) -> [u8; SLOT] {
    let mut slot = [0; SLOT];
    slot[..8].copy_from_slice(&length.to_le_bytes());
    slot[8..].copy_from_slice(&crc32fast::hash(&length.to_le_bytes()).to_le_bytes());
    slot
}

fn decode_slot(slot: &[u8]) -> Option<u64> {
    let length = u64::from_le_bytes(*slot.first_chunk()?);
    (slot == encode_slot(length)).then_some(length)
}

pub(super) fn push_record(out: &mut Vec<u8>, record: &Record) -> Result<(), Problem> {
    match record {
        Record::Put { key, value } => push_frame(out, PUT, key, value),
        Record::Delete { key } => push_frame(out, DELETE, key, &[]),
    }
}

fn push_frame(out: &mut Vec<u8>, kind: u8, key: &str, value: &[u8]) -> Result<(), Problem> {
    let size = key.len() + value.len();
    if size > MAX_RECORD {
        return Err(Problem::RecordTooLarge { size });
    }
    let start = out.len();
    out.extend([0, 0, 0, 0, kind]);
    out.extend((key.len() as u32).to_le_bytes());
    out.extend((value.len() as u32).to_le_bytes());
    out.extend(key.as_bytes());
    out.extend(value);
    let checksum = crc32fast::hash(&out[start + 4..]);
    out[start..start + 4].copy_from_slice(&checksum.to_le_bytes());
    Ok(())
}

/// The record that `bytes` begin with and the size of its frame, if the frame is whole and sound.
fn decode_frame(bytes: &[u8]) -> Option<(Record, usize)> {
    let (checksum, checked) = bytes.split_first_chunk()?;
    let (&kind, rest) = checked.split_first()?;
    let (key_length, rest) = rest.split_first_chunk()?;
    let (value_length, rest) = rest.split_first_chunk()?;
    let (key, rest) = rest.split_at_checked(u32::from_le_bytes(*key_length) as usize)?;
    let value = rest.get(..u32::from_le_bytes(*value_length) as usize)?;
    let size = FRAME_HEAD + key.len() + value.len();
    if crc32fast::hash(&bytes[4..size]) != u32::from_le_bytes(*checksum) {
        return None;
    }
    let key = str::from_utf8(key).ok()?.to_owned();
    match kind {
        PUT => Some((Record::Put { key, value: value.to_vec() }, size)),
        DELETE if value.is_empty() => Some((Record::Delete { key }, size)),
        _ => None,
    }
}

/// The length of what [`encode`] would give.
pub(super) fn encoded_length(state: &StoredState) -> u64 {
    state.iter().map(|(key, value)| (FRAME_HEAD + key.len() + value.len()) as u64).sum::<u64>() + HEADER as u64
}

/// The shortest file that holds `state`.
pub(super) fn encode(state: &StoredState) -> Result<Vec<u8>, Problem> {
    let mut out = vec![0; HEADER];
    for (key, value) in state.iter() {
        push_frame(&mut out, PUT, key, value)?;
    }
    let slot = encode_slot(out.len() as u64);
    out[..HEADER].copy_from_slice(&[&MAGIC[..], &VERSION.to_le_bytes(), &slot, &slot].concat());
    Ok(out)
}

/// Checks that `bytes` begin as a state file of this version does.
pub(super) fn check_preamble(bytes: &[u8]) -> Result<(), Problem> {
    let rest = bytes.strip_prefix(MAGIC).ok_or(Problem::NotAStateFile)?;
    match rest.first_chunk().copied().map(u32::from_le_bytes) {
        Some(VERSION) => Ok(()),
        Some(found) => Err(Problem::UnknownVersion { found }),
        None => Err(Problem::Truncated { length: bytes.len() as u64, expected: HEADER as u64 }),
    }
}

pub(super) fn decode(bytes: &[u8]) -> Result<Contents, Problem> {
    check_preamble(bytes)?;
    let truncated = |expected| Problem::Truncated { length: bytes.len() as u64, expected };
    let (first, second) = bytes.get(PREAMBLE..HEADER).ok_or(truncated(HEADER as u64))?.split_at(SLOT);
    let lengths = [decode_slot(first), decode_slot(second)];
    let spare_slot = usize::from(lengths[1] < lengths[0]);
    let committed = lengths[1 - spare_slot].ok_or(Problem::Damaged { offset: slot_offset(0) })?;
    if committed > bytes.len() as u64 {
        return Err(truncated(committed));
    }

    let mut state = StoredState::default();
    let mut end = HEADER;
    let mut boundaries = vec![end as u64];
    while let Some((record, size)) = decode_frame(&bytes[end..]) {
        state.apply(record);
        end += size;
        boundaries.push(end as u64);
    }
    let length = end as u64;
    let Ok(last_committed) = boundaries.binary_search(&committed) else {
        return Err(Problem::Damaged { offset: length.min(committed) });
    };
    if lengths[spare_slot].is_none() {
        // A slot is written only once whole frames beyond the other slot's length are on disk.
        let mid_commit = length > committed && end == bytes.len();
        if !(mid_commit && is_torn([first, second][spare_slot], &boundaries[..=last_committed], length)) {
            return Err(Problem::Damaged { offset: slot_offset(spare_slot) });
        }
    }
    Ok(Contents { state, length, committed, spare_slot })
}

/// Whether `slot` could be one of the `earlier` lengths, partly overwritten with `new`.
fn is_torn(slot: &[u8], earlier: &[u64], new: u64) -> bool {
    let new = encode_slot(new);
    earlier.iter().map(|&old| encode_slot(old)).any(|old| (0..SLOT).all(|i| slot[i] == old[i] || slot[i] == new[i]))
}
