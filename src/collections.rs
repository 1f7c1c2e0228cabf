//! Hash tables whose order depends only on the operations made, so that runs replay.

use rustc_hash::FxBuildHasher;

pub(crate) type Map<K, V> = indexmap::IndexMap<K, V, FxBuildHasher>;
pub(crate) type Set<T> = indexmap::IndexSet<T, FxBuildHasher>;
