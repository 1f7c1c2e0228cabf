//! Hadoop's properties: keys, values and where each was set.

use std::{
    collections::BTreeMap,
    fmt::{self, Display},
    ops::Bound,
    sync::atomic::{AtomicU8, Ordering::Relaxed},
};

use super::{Origin, Setting, SettingError, Unsupported, java};

/// A Hadoop configuration, which remembers where each key was set and whether it has been read.
///
/// The getters give `None` for a key that is not set. After a reader has taken what it understands,
/// [`unused`](Self::unused) lists the rest, so that no setting is ignored in silence.
///
/// ```
/// use worsted::formats::Properties;
///
/// let properties = Properties::from_iter([("pool.size", " 0x10 "), ("pool.colour", "red")]);
/// assert_eq!(properties.int("pool.size")?, Some(16));
/// assert_eq!(properties.unused("pool.")[0].key, "pool.colour");
/// # Ok::<(), worsted::formats::SettingError>(())
/// ```
#[derive(Clone, Default)]
pub struct Properties {
    entries: BTreeMap<String, Entry>,
}

#[derive(Clone)]
struct Entry {
    value: String,
    origin: Origin,
    mark: Mark,
}

/// What readers have made of an entry.
#[derive(Default)]
struct Mark(AtomicU8);

impl Mark {
    const UNREAD: u8 = 0;
    const USED: u8 = 1;
    const NOT_BOOLEAN: u8 = 2;

    fn get(&self) -> u8 {
        self.0.load(Relaxed)
    }

    fn raise(&self, to: u8) {
        self.0.fetch_max(to, Relaxed);
    }
}

impl Clone for Mark {
    fn clone(&self) -> Self {
        Self(self.get().into())
    }
}

impl Properties {
    /// A configuration with no keys.
    pub fn new() -> Self {
        Self::default()
    }

    /// Sets `key`, in place of any earlier value.
    pub fn set(&mut self, key: impl AsRef<str>, value: impl Into<String>) {
        let entry = Entry { value: value.into(), origin: Origin::default(), mark: Mark::default() };
        self.entries.insert(java::trim(key.as_ref()).to_owned(), entry);
    }

    /// Whether `key` is set. This does not count as reading it.
    pub fn contains(&self, key: &str) -> bool {
        self.entries.contains_key(key)
    }

    /// The keys that start with `prefix`, whole and in order. This does not count as reading them.
    pub fn keys<'a>(&'a self, prefix: &str) -> impl Iterator<Item = &'a str> {
        let from = self.entries.range::<str, _>((Bound::Included(prefix), Bound::Unbounded));
        from.map(|(key, _)| key.as_str()).take_while(move |key| key.starts_with(prefix))
    }

    /// Reads `key`. It fails only if the value's `${variables}` never stop expanding.
    pub fn get(&self, key: &str) -> Result<Option<Setting>, SettingError> {
        let Some(entry) = self.entries.get(key) else { return Ok(None) };
        entry.mark.raise(Mark::USED);
        Ok(Some(Setting { key: key.to_owned(), value: entry.value.clone(), origin: entry.origin.clone() }))
    }

    /// Reads `key` as text, with its outer spaces, which matter in an access list.
    pub fn text(&self, key: &str) -> Result<Option<String>, SettingError> {
        Ok(self.get(key)?.map(|setting| setting.value))
    }

    /// Reads `key` as text without its outer spaces.
    pub fn trimmed(&self, key: &str) -> Result<Option<String>, SettingError> {
        Ok(self.get(key)?.map(|setting| setting.trimmed().to_owned()))
    }

    /// Reads `key` with [`Setting::int`].
    pub fn int(&self, key: &str) -> Result<Option<i32>, SettingError> {
        self.get(key)?.as_ref().map(Setting::int).transpose()
    }

    /// Reads `key` with [`Setting::long`].
    pub fn long(&self, key: &str) -> Result<Option<i64>, SettingError> {
        self.get(key)?.as_ref().map(Setting::long).transpose()
    }

    /// Reads `key` with [`Setting::float`].
    pub fn float(&self, key: &str) -> Result<Option<f32>, SettingError> {
        self.get(key)?.as_ref().map(Setting::float).transpose()
    }

    /// Reads `key` with [`Setting::double`].
    pub fn double(&self, key: &str) -> Result<Option<f64>, SettingError> {
        self.get(key)?.as_ref().map(Setting::double).transpose()
    }

    /// Reads `key` with [`Setting::boolean`]. As in Hadoop, any other word counts as not set; it is then listed by
    /// [`unused`](Self::unused).
    pub fn boolean(&self, key: &str) -> Result<Option<bool>, SettingError> {
        let value = self.get(key)?.and_then(|setting| setting.boolean());
        if let (None, Some(entry)) = (value, self.entries.get(key)) {
            entry.mark.raise(Mark::NOT_BOOLEAN);
        }
        Ok(value)
    }

    /// Reads `key` with [`Setting::list`].
    pub fn list(&self, key: &str) -> Result<Option<Vec<String>>, SettingError> {
        Ok(self.get(key)?.as_ref().map(Setting::list))
    }

    /// Where `key` was set.
    pub fn origin(&self, key: &str) -> Origin {
        self.entries.get(key).map(|entry| entry.origin.clone()).unwrap_or_default()
    }

    /// An error that names `key` and the place where it was set, if it was.
    pub fn error(&self, key: &str, cause: impl Display) -> SettingError {
        SettingError::new(self.origin(key), key, cause)
    }

    /// A remark that `key` has no effect. This counts as reading it, so that it is not listed twice.
    pub fn unsupported(&self, key: &str, reason: impl Display) -> Unsupported {
        if let Some(entry) = self.entries.get(key) {
            entry.mark.raise(Mark::USED);
        }
        Unsupported::new(self.origin(key), key, reason)
    }

    /// The keys that start with `prefix` and have had no effect so far.
    pub fn unused(&self, prefix: &str) -> Vec<Unsupported> {
        let remark = |key: &str| {
            let reason = match self.entries[key].mark.get() {
                Mark::UNREAD => "this setting is unknown or not supported, and has no effect",
                Mark::NOT_BOOLEAN => "the value is neither true nor false, so the default holds",
                _ => return None,
            };
            Some(Unsupported::new(self.origin(key), key, reason))
        };
        self.keys(prefix).filter_map(remark).collect()
    }
}

impl<K: AsRef<str>, V: Into<String>> Extend<(K, V)> for Properties {
    fn extend<I: IntoIterator<Item = (K, V)>>(&mut self, pairs: I) {
        pairs.into_iter().for_each(|(key, value)| self.set(key, value));
    }
}

impl<K: AsRef<str>, V: Into<String>> FromIterator<(K, V)> for Properties {
    fn from_iter<I: IntoIterator<Item = (K, V)>>(pairs: I) -> Self {
        let mut properties = Self::new();
        properties.extend(pairs);
        properties
    }
}

/// Shows only the keys, since site files hold passwords.
impl fmt::Debug for Properties {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_set().entries(self.entries.keys()).finish()
    }
}
