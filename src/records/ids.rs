//! Ids that print and parse as YARN's do. Readable serde formats hold that text; binary ones hold the parts.

use std::{fmt, str::FromStr};

use serde::{Deserialize, Deserializer, Serialize, Serializer, de};

use super::{Text, Timestamp};

/// Text that is not the id it should be.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("{text:?} is not an id of the form {expected}")]
pub struct ParseIdError {
    /// What was given.
    pub text: String,
    /// The form that was expected.
    pub expected: &'static str,
}

/// Names an application: `application_1410901177871_0001`.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct ApplicationId {
    cluster: Timestamp,
    number: u32,
}

impl ApplicationId {
    /// Application `number`, counted from 1, of the ResourceManager that started at `cluster`.
    pub const fn new(cluster: Timestamp, number: u32) -> Self {
        Self { cluster, number }
    }

    /// When the ResourceManager that issued the id started.
    pub const fn cluster_timestamp(self) -> Timestamp {
        self.cluster
    }

    /// The application's number.
    pub const fn number(self) -> u32 {
        self.number
    }

    /// The id of this application's attempt `number`, counted from 1.
    pub const fn attempt(self, number: u32) -> AttemptId {
        AttemptId { cluster: self.cluster, application: self.number, number }
    }
}

/// Names one try of an application: `appattempt_1410901177871_0001_000001`.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct AttemptId {
    cluster: Timestamp,
    application: u32,
    number: u32,
}

impl AttemptId {
    /// The application that this is an attempt of.
    pub const fn application(self) -> ApplicationId {
        ApplicationId::new(self.cluster, self.application)
    }

    /// The attempt's number, counted from 1.
    pub const fn number(self) -> u32 {
        self.number
    }

    /// The id of this attempt's container `number`. See [`ContainerId::number`].
    pub const fn container(self, number: u64) -> ContainerId {
        ContainerId { attempt: self, number }
    }
}

/// Names a container: `container_1410901177871_0001_01_000005`, or `container_e17_…` after restarts.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct ContainerId {
    attempt: AttemptId,
    number: u64,
}

impl ContainerId {
    pub(crate) const SEQUENCE_BITS: u32 = 40;

    /// The attempt that the container was granted to.
    pub const fn attempt(self) -> AttemptId {
        self.attempt
    }

    /// The application that the container belongs to.
    pub const fn application(self) -> ApplicationId {
        self.attempt.application()
    }

    /// The whole number: the [epoch](Self::epoch) above 40 bits of [sequence](Self::sequence).
    pub const fn number(self) -> u64 {
        self.number
    }

    /// How often the ResourceManager had restarted when it granted the container.
    pub const fn epoch(self) -> u32 {
        (self.number >> Self::SEQUENCE_BITS) as u32
    }

    /// The container's place among those of its attempt and epoch, counted from 1.
    pub const fn sequence(self) -> u64 {
        self.number & ((1 << Self::SEQUENCE_BITS) - 1)
    }
}

/// Names a reservation of future capacity: `reservation_1410901177871_0001`.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct ReservationId {
    cluster: Timestamp,
    number: u64,
}

impl ReservationId {
    /// Reservation `number` of the ResourceManager that started at `cluster`.
    pub const fn new(cluster: Timestamp, number: u64) -> Self {
        Self { cluster, number }
    }

    /// When the ResourceManager that issued the id started.
    pub const fn cluster_timestamp(self) -> Timestamp {
        self.cluster
    }

    /// The reservation's number.
    pub const fn number(self) -> u64 {
        self.number
    }
}

/// Names a NodeManager: `host:port`.
#[derive(Clone, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct NodeId {
    /// The machine's name, which asks and blacklists refer to.
    pub host: Text,
    /// The port on which it takes container calls.
    pub port: u16,
}

impl NodeId {
    /// The NodeManager at `host` and `port`.
    pub fn new(host: impl Into<Text>, port: u16) -> Self {
        Self { host: host.into(), port }
    }
}

/// Digits only: `str::parse` would also take a sign.
fn digits<T: FromStr>(text: &str) -> Option<T> {
    text.bytes().all(|byte| byte.is_ascii_digit()).then(|| text.parse().ok()).flatten()
}

fn numbers<const N: usize>(text: &str) -> Option<[u64; N]> {
    let mut parts = text.split('_');
    let mut numbers = [0; N];
    for number in &mut numbers {
        *number = digits(parts.next()?)?;
    }
    parts.next().is_none().then_some(numbers)
}

fn application(cluster: u64, number: u64) -> Option<ApplicationId> {
    Some(ApplicationId::new(Timestamp::from_millis(cluster), number.try_into().ok()?))
}

fn parse_application(text: &str) -> Option<ApplicationId> {
    let [cluster, number] = numbers(text.strip_prefix("application_")?)?;
    application(cluster, number)
}

fn parse_attempt(text: &str) -> Option<AttemptId> {
    let [cluster, number, attempt] = numbers(text.strip_prefix("appattempt_")?)?;
    Some(application(cluster, number)?.attempt(attempt.try_into().ok()?))
}

fn parse_container(text: &str) -> Option<ContainerId> {
    let text = text.strip_prefix("container_")?;
    let (epoch, text) = match text.strip_prefix('e') {
        Some(rest) => rest.split_once('_')?,
        None => ("0", text),
    };
    let [cluster, number, attempt, sequence] = numbers(text)?;
    let span = 1 << ContainerId::SEQUENCE_BITS;
    let first = digits::<u64>(epoch)?.checked_mul(span).filter(|_| sequence < span)?;
    Some(application(cluster, number)?.attempt(attempt.try_into().ok()?).container(first + sequence))
}

fn parse_reservation(text: &str) -> Option<ReservationId> {
    let [cluster, number] = numbers(text.strip_prefix("reservation_")?)?;
    Some(ReservationId::new(Timestamp::from_millis(cluster), number))
}

fn parse_node(text: &str) -> Option<NodeId> {
    let (host, port) = text.rsplit_once(':').filter(|(host, _)| !host.is_empty())?;
    Some(NodeId::new(host, digits(port)?))
}

/// Writes `prefix`, and then each number after an underscore, with at least so many digits. `write!` takes several
/// times as long, which shows in applications that save their containers' ids.
fn write_id(f: &mut fmt::Formatter<'_>, prefix: &str, numbers: &[(u64, usize)]) -> fmt::Result {
    let (mut text, mut length, mut buffer) = ([b'0'; 96], prefix.len(), itoa::Buffer::new());
    text[..length].copy_from_slice(prefix.as_bytes());
    for &(number, width) in numbers {
        let digits = buffer.format(number).as_bytes();
        text[length] = b'_';
        length += 1 + width.max(digits.len());
        text[length - digits.len()..length].copy_from_slice(digits);
    }
    f.write_str(str::from_utf8(&text[..length]).map_err(|_| fmt::Error)?)
}

impl fmt::Display for ApplicationId {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write_id(f, "application", &[(self.cluster.as_millis(), 1), (self.number.into(), 4)])
    }
}

impl fmt::Display for AttemptId {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write_id(
            f,
            "appattempt",
            &[(self.cluster.as_millis(), 1), (self.application.into(), 4), (self.number.into(), 6)],
        )
    }
}

impl fmt::Display for ContainerId {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let prefix = match self.epoch() {
            0 => "container",
            epoch => {
                write!(f, "container_e{epoch:02}")?;
                ""
            }
        };
        let AttemptId { cluster, application, number } = self.attempt;
        write_id(
            f,
            prefix,
            &[(cluster.as_millis(), 1), (application.into(), 4), (number.into(), 2), (self.sequence(), 6)],
        )
    }
}

impl fmt::Display for ReservationId {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write_id(f, "reservation", &[(self.cluster.as_millis(), 1), (self.number, 4)])
    }
}

impl fmt::Display for NodeId {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}:{}", self.host, self.port)
    }
}

macro_rules! textual {
    ($($id:ident { $($field:ident),* }, $parse:ident, $form:literal;)*) => {$(
        impl FromStr for $id {
            type Err = ParseIdError;

            fn from_str(text: &str) -> Result<Self, ParseIdError> {
                $parse(text).ok_or_else(|| ParseIdError { text: text.to_owned(), expected: $form })
            }
        }

        impl fmt::Debug for $id {
            fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
                fmt::Display::fmt(self, f)
            }
        }

        impl Serialize for $id {
            fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
                if serializer.is_human_readable() {
                    serializer.collect_str(self)
                } else {
                    ($(&self.$field),*).serialize(serializer)
                }
            }
        }

        impl<'de> Deserialize<'de> for $id {
            fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
                if deserializer.is_human_readable() {
                    String::deserialize(deserializer)?.parse().map_err(de::Error::custom)
                } else {
                    let ($($field),*) = Deserialize::deserialize(deserializer)?;
                    Ok(Self { $($field),* })
                }
            }
        }
    )*};
}

textual! {
    ApplicationId { cluster, number }, parse_application, "application_TIME_NUMBER";
    AttemptId { cluster, application, number }, parse_attempt, "appattempt_TIME_APPLICATION_NUMBER";
    ContainerId { attempt, number }, parse_container, "container_[eEPOCH_]TIME_APPLICATION_ATTEMPT_NUMBER";
    ReservationId { cluster, number }, parse_reservation, "reservation_TIME_NUMBER";
    NodeId { host, port }, parse_node, "HOST:PORT";
}
