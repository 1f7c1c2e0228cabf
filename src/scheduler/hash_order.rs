//! The order of Java's hash tables, where it repeats from run to run and decides a result.

/// The port that a node is taken to have, which is part of its hash.
const PORT: u32 = 8041;

pub(crate) fn text_hash(text: &str) -> u32 {
    text.encode_utf16().fold(0, |hash: u32, unit| hash.wrapping_mul(31).wrapping_add(unit.into()))
}

pub(crate) fn node_hash(host: &str) -> u32 {
    const PRIME: u32 = 493_217;
    PRIME.wrapping_mul(PRIME.wrapping_mul(8501).wrapping_add(text_hash(host))).wrapping_add(PORT)
}

/// Where `hash` falls in a table that has held at most `peak` entries. Within a bucket, older entries come first.
pub(crate) fn bucket(hash: u32, peak: usize) -> usize {
    let size = (peak * 4).div_ceil(3).next_power_of_two().max(16);
    (hash ^ (hash >> 16)) as usize & (size - 1)
}
