//! Hash tables with no random seed, so that runs replay, and ways to spare the processor's cache.

use std::collections::VecDeque;

use rustc_hash::FxBuildHasher;

/// Its order depends only on the operations made.
pub(crate) type Map<K, V> = indexmap::IndexMap<K, V, FxBuildHasher>;
pub(crate) type Set<T> = indexmap::IndexSet<T, FxBuildHasher>;

/// Smaller and faster than [`Map`], but its order differs between processors. Walk it only where that cannot show.
pub(crate) type Lookup<K, V> = hashbrown::HashMap<K, V, FxBuildHasher>;
/// As [`Lookup`], for a set.
pub(crate) type Members<T> = hashbrown::HashSet<T, FxBuildHasher>;

/// The first of a queue that is often emptied. It then starts afresh, so that it does not cycle through all its memory.
#[inline]
pub(crate) fn dequeue<T>(queue: &mut VecDeque<T>) -> Option<T> {
    if queue.is_empty() {
        queue.clear();
    }
    queue.pop_front()
}

/// From so many applications or nodes on, their records do not stay in the processor's cache, and [`fetch`] pays.
pub(crate) const CROWD: usize = 500;

/// Has the processor start to load a constant number of `bytes`, without waiting. The address need not be valid.
#[inline(always)]
pub(crate) fn fetch<T>(start: *const T, bytes: usize) {
    const LINE: usize = 64;
    let fetch_at = |offset| branches::prefetch_read_data::<u8, 0>(start.cast::<u8>().wrapping_add(offset));
    for line in 0..(bytes - 1).div_ceil(LINE) {
        fetch_at(line * LINE);
    }
    fetch_at(bytes - 1);
}
