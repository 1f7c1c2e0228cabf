//! Hadoop's properties: keys, values and where each was set.

mod file;
mod variables;

use std::{
    collections::{BTreeMap, BTreeSet},
    fmt::{self, Display},
    ops::Bound,
    path::Path,
    sync::atomic::{AtomicU8, Ordering::Relaxed},
};

pub(super) use self::file::local_path;
use self::{file::Property, variables::Expansion};
use super::{
    Origin, Setting, SettingError, Unsupported, java,
    xml::{self, Source},
};

/// Hadoop's defaults, for the keys that another setting is likely to name as a variable.
const VARIABLE_DEFAULTS: [(&str, &str); 8] = [
    ("yarn.scheduler.minimum-allocation-mb", "1024"),
    ("yarn.scheduler.minimum-allocation-vcores", "1"),
    ("yarn.scheduler.maximum-allocation-mb", "8192"),
    ("yarn.scheduler.maximum-allocation-vcores", "4"),
    ("yarn.nm.liveness-monitor.expiry-interval-ms", "600000"),
    ("yarn.resourcemanager.am.max-attempts", "2"),
    ("yarn.admin.acl", "*"),
    ("yarn.fail-fast", "false"),
];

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
    finals: BTreeSet<String>,
    environment: BTreeMap<String, String>,
    /// The properties in the files that Hadoop passes over, such as one that is set again later.
    passed_over: Vec<Unsupported>,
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
    const STUCK: u8 = 3;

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

    /// Gives the values for `${env.NAME}`. There are none by default; pass [`std::env::vars`] to do as Hadoop does.
    #[must_use]
    pub fn with_environment(mut self, variables: impl IntoIterator<Item = (String, String)>) -> Self {
        self.environment.extend(variables);
        self
    }

    /// Adds the properties of a Hadoop XML file and of the files that it includes. A later value replaces an earlier
    /// one, unless that was final. After an error nothing has been added.
    pub fn load(&mut self, path: impl AsRef<Path>) -> Result<(), SettingError> {
        let path = path.as_ref();
        self.load_source(&Source::new(&path.to_string_lossy(), &xml::read_text(path)?), path.parent())
    }

    /// Like [`load`](Self::load), for XML that is already text. Errors call it `name`. It may not include files.
    ///
    /// ```
    /// # use worsted::formats::Properties;
    /// let mut properties = Properties::new();
    /// properties.load_text("site.xml", r#"<configuration>
    ///     <property><name>small</name><value>512</value></property>
    ///     <property><name>size</name><value>${small}MB</value></property>
    /// </configuration>"#)?;
    /// let error = properties.int("size").unwrap_err();
    /// assert_eq!(error.to_string(), r#"site.xml:3: size: "512MB" is not a whole number"#);
    /// # Ok::<(), worsted::formats::SettingError>(())
    /// ```
    pub fn load_text(&mut self, name: &str, xml: &str) -> Result<(), SettingError> {
        self.load_source(&Source::new(name, xml), None)
    }

    pub(super) fn load_source(&mut self, source: &Source, folder: Option<&Path>) -> Result<(), SettingError> {
        file::read(source, folder)?.into_iter().for_each(|property| self.add(property));
        Ok(())
    }

    fn add(&mut self, Property { key, value, is_final, origin, flaw }: Property) {
        let mut pass_over = |origin: &Origin, reason: &dyn Display| {
            self.passed_over.push(Unsupported::new(origin.clone(), key.clone().unwrap_or_default(), reason));
        };
        if let Some(flaw) = flaw {
            pass_over(&origin, &flaw);
        }
        let Some(key) = &key else { return };
        let is_fixed = self.finals.contains(key);
        match (&value, self.entries.get(key)) {
            (Some(value), Some(old)) if *value == old.value => {}
            (Some(_), _) if is_fixed => pass_over(&origin, &"this has no effect, since an earlier setting is final"),
            (Some(_), Some(old)) => pass_over(&old.origin, &format_args!("this is replaced by the value at {origin}")),
            (None, Some(old)) if flaw.is_none() => {
                pass_over(&origin, &format_args!("an empty value does not replace the one at {}", old.origin));
            }
            _ => {}
        }
        if let Some(value) = value.filter(|_| !is_fixed) {
            self.entries.insert(key.clone(), Entry { value, origin, mark: Mark::default() });
        }
        if is_final {
            self.finals.insert(key.clone());
        }
    }

    /// Sets `key`, in place of any earlier value, even a final one.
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

    /// Reads `key`, and replaces its `${variables}`. It fails only if they never stop expanding.
    pub fn get(&self, key: &str) -> Result<Option<Setting>, SettingError> {
        let Some(entry) = self.entries.get(key) else { return Ok(None) };
        entry.mark.raise(Mark::USED);
        let expansion = variables::expand(&entry.value, &self.environment, |name| self.variable(name));
        let value = match expansion.map_err(|cause| self.error(key, cause))? {
            Expansion::Whole(value) => value,
            Expansion::Stuck(value) => {
                entry.mark.raise(Mark::STUCK);
                value
            }
        };
        Ok(Some(Setting { key: key.to_owned(), value, origin: entry.origin.clone() }))
    }

    fn variable(&self, key: &str) -> Option<&str> {
        let entry = self.entries.get(key).inspect(|entry| entry.mark.raise(Mark::USED));
        let default = || VARIABLE_DEFAULTS.iter().find(|(name, _)| *name == key).map(|(_, value)| *value);
        entry.map(|entry| entry.value.as_str()).or_else(default)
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

    /// The settings under `prefix` that have not had the effect that was meant: those that nothing has read, that
    /// another replaced, or that were read with a variable left in them.
    pub fn unused(&self, prefix: &str) -> Vec<Unsupported> {
        self.remarks(|key, _| key.starts_with(prefix))
    }

    /// The same for the keys that `is_wanted`, which is also told whether the key has been read.
    pub(super) fn remarks(&self, is_wanted: impl Fn(&str, bool) -> bool) -> Vec<Unsupported> {
        let live = self.entries.iter().filter_map(|(key, entry)| {
            let reason = match entry.mark.get() {
                Mark::UNREAD => "this setting is unknown or not supported, and has no effect",
                Mark::NOT_BOOLEAN => "the value is neither true nor false, so the default holds",
                Mark::STUCK => "a ${variable} in the value is not set or names itself, so it is read as written",
                _ => return None,
            };
            Some(Unsupported::new(entry.origin.clone(), key, reason))
        });
        let is_read = |key: &str| self.entries.get(key).is_some_and(|entry| entry.mark.get() != Mark::UNREAD);
        let mut remarks: Vec<_> = live.chain(self.passed_over.iter().cloned()).collect();
        remarks.retain(|remark| is_wanted(&remark.key, is_read(&remark.key)));
        remarks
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
