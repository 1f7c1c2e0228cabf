use crate::records::Text;

/// Someone who submits or manages applications.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct User {
    /// The name.
    pub name: Text,
    /// The groups, the primary one first.
    pub groups: Vec<Text>,
}

impl<T: Into<Text>> From<T> for User {
    /// A user in no group.
    fn from(name: T) -> Self {
        Self { name: name.into(), groups: Vec::new() }
    }
}

/// Who may do something. It converts from Hadoop's text: users, a space, then groups; or `*`. The default is nobody.
///
/// ```
/// use worsted::scheduler::{AccessList, User};
///
/// let list = AccessList::from("alice,bob admins");
/// assert!(list.allows(&"bob".into()));
/// assert!(list.allows(&User { name: "carol".into(), groups: vec!["admins".into()] }));
/// assert!(!list.allows(&"admins".into()));
/// assert!(!AccessList::from(" ").allows(&"bob".into()));
/// ```
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct AccessList {
    is_everyone: bool,
    users: Vec<Text>,
    groups: Vec<Text>,
}

impl AccessList {
    /// Allows everyone.
    pub const EVERYONE: Self = Self { is_everyone: true, users: Vec::new(), groups: Vec::new() };

    /// Whether the user, or one of their groups, is on the list.
    pub fn allows(&self, user: &User) -> bool {
        self.is_everyone
            || self.users.contains(&user.name)
            || user.groups.iter().any(|group| self.groups.contains(group))
    }
}

impl From<&str> for AccessList {
    fn from(text: &str) -> Self {
        let (users, groups) = text.split_once(' ').unwrap_or((text, ""));
        let names =
            |list: &str| list.split(',').map(str::trim).filter(|name| !name.is_empty()).map(Text::from).collect();
        Self { is_everyone: users.trim() == "*" || groups.trim() == "*", users: names(users), groups: names(groups) }
    }
}
