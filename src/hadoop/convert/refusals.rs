//! Between typed refusals and Java's exceptions.
//!
//! An exception has only a class and a message. Where the class does not tell which refusal it is, a few words of
//! Hadoop's message or of ours do, and the call supplies the rest. What is left is `Other`, in the server's words.

use std::{convert::Infallible, fmt::Display};

use crate::{
    hadoop::{Exception, wire::Class},
    protocol::{
        AllocateError, AllocateRequest, ApplicationError, AskError, ContainerError, FinishError, NewApplicationError,
        NoConstraints, NodeAccessError, RegisterError, ReservationError, StartError, SubmitError,
    },
    records::{ApplicationId, AttemptId, NodeId, ReservationId, Resource, Text, Timestamp},
    token::TokenError,
};

/// A refusal that our server can throw.
pub(in crate::hadoop) trait Throwable: Display {
    fn class(&self) -> Class {
        Class::Yarn
    }

    fn throw(&self) -> Exception {
        Exception::new(self.class(), self)
    }
}

macro_rules! classes {
    ($($error:ty { $($refusal:pat => $class:ident),* $(,)? })*) => {$(
        impl Throwable for $error {
            fn class(&self) -> Class {
                match self {
                    $($refusal => Class::$class,)*
                    _ => Class::Yarn,
                }
            }
        }
    )*};
}

impl Throwable for Infallible {}
impl Throwable for NewApplicationError {}
impl Throwable for ContainerError {}
impl Throwable for ReservationError {}

classes! {
    SubmitError { Self::InvalidMaster(_) | Self::MasterAsks(_) => InvalidAsk }
    ApplicationError {
        Self::NotFound(_) => ApplicationNotFound,
        Self::AttemptNotFound(_) => AttemptNotFound,
        Self::ContainerNotFound(_) => ContainerNotFound,
    }
    RegisterError {
        Self::Token(_) => InvalidToken,
        Self::AttemptNotFound(_) => AttemptNotFound,
        Self::AlreadyRegistered(_) => InvalidRequest,
    }
    AllocateError {
        Self::Token(_) => InvalidToken,
        Self::AttemptNotFound(_) => AttemptNotFound,
        Self::NotRegistered(_) => NotRegistered,
        Self::WrongResponseId { .. } => InvalidRequest,
        Self::InvalidAsk { cause: AskError::UnknownLabel(_) | AskError::LabelOnPlace, .. } => InvalidLabel,
        Self::InvalidAsk { cause: AskError::LabelNotAccessible { .. }, .. } => InvalidLabel,
        Self::InvalidAsk { cause: AskError::NoConstraints(_), .. } => Yarn,
        Self::InvalidAsk { .. } => InvalidAsk,
        Self::BlacklistsAny => InvalidBlacklist,
        Self::ForeignRelease(_) => InvalidRelease,
    }
    FinishError {
        Self::Token(_) => InvalidToken,
        Self::AttemptNotFound(_) => AttemptNotFound,
        Self::NotRegistered(_) => NotRegistered,
    }
    NodeAccessError {
        Self::NotReady => NotReady,
        Self::NmToken(_) | Self::ContainerToken { .. } | Self::WrongNode { .. } => InvalidToken,
    }
    StartError { Self::EarlierResourceManager => InvalidContainer, Self::UnknownService(_) => InvalidService }
}

impl Exception {
    fn says(&self, phrases: &[&str]) -> bool {
        phrases.iter().any(|phrase| self.message.contains(phrase))
    }

    /// The first numbers after the first of these phrases that it has.
    fn numbers<const N: usize>(&self, phrases: &[&str]) -> Option<[u64; N]> {
        let (_, rest) = phrases.iter().find_map(|phrase| self.message.split_once(phrase))?;
        let numbers = rest.split(|c: char| !c.is_ascii_digit()).filter_map(|digits| digits.parse().ok());
        numbers.take(N).collect::<Vec<_>>().try_into().ok()
    }

    fn text(&self) -> Text {
        self.to_string().into()
    }

    fn is_no_placement(&self) -> bool {
        self.says(&["placement-constraints.handler", &NoConstraints.to_string()])
    }

    fn bad_token(&self) -> Option<TokenError> {
        match self.kind()? {
            Class::Sasl => Some(TokenError::Forged),
            Class::InvalidToken if self.says(&[&TokenError::Malformed.to_string()]) => Some(TokenError::Malformed),
            Class::InvalidToken => Some(TokenError::UnknownKey),
            _ => None,
        }
    }

    /// Whether it says that the caller's attempt is over. A login says that of its token.
    fn is_dismissal(&self) -> bool {
        let of_token = || self.says(&["not found in AMRMTokenSecretManager", "is unknown or has ended"]);
        self.kind() == Some(Class::AttemptNotFound) || (self.kind() == Some(Class::InvalidToken) && of_token())
    }

    fn ask_error(&self, asked: &Resource) -> AskError {
        let maximum = self.numbers(&["allowed allocation=", "allocation is "]).map(|sizes| sizes.map(super::long));
        match maximum.filter(|&[memory, vcores]| asked.memory_mb > memory || asked.vcores > vcores) {
            Some([memory, vcores]) => {
                AskError::OverMaximum { asked: asked.clone(), maximum: Resource::new(memory, vcores) }
            }
            None if self.is_no_placement() => NoConstraints.into(),
            None => AskError::Other(self.text()),
        }
    }
}

pub(in crate::hadoop) fn submit(thrown: &Exception, master: &Resource) -> SubmitError {
    match thrown.kind() {
        Some(Class::InvalidAsk | Class::InvalidLabel) => thrown.ask_error(master).into(),
        _ => SubmitError::Other(thrown.text()),
    }
}

pub(in crate::hadoop) fn application(thrown: &Exception, user: &Text, id: ApplicationId) -> ApplicationError {
    match thrown.kind() {
        Some(Class::ApplicationNotFound) => ApplicationError::NotFound(id),
        _ if thrown.says(&["AccessControlException", "privilege", "may not do that"]) => {
            ApplicationError::AccessDenied { user: user.clone(), id }
        }
        _ => ApplicationError::Other(thrown.text()),
    }
}

pub(in crate::hadoop) fn attempt(thrown: &Exception, user: &Text, id: AttemptId) -> ApplicationError {
    if thrown.is_dismissal() {
        ApplicationError::AttemptNotFound(id)
    } else {
        application(thrown, user, id.application())
    }
}

pub(in crate::hadoop) fn reservation(thrown: &Exception, id: Option<ReservationId>, queue: &str) -> ReservationError {
    let known = [
        (ReservationError::Off, &["Reservation is not enabled"][..]),
        (ReservationError::NotReservable(queue.into()), &["is not managed by reservation system"]),
        (ReservationError::OverQuota, &["(avg over time) quota"]),
        (ReservationError::NoRoom, &["cannot be satisfied", "could not find a valid allocation", "overcommitted"]),
    ];
    let of_id = |id| {
        [(ReservationError::NotFound(id), &["is unknown"][..]), (ReservationError::Exists(id), &["already exists"])]
    };
    recognise(thrown, known.into_iter().chain(id.into_iter().flat_map(of_id)))
        .unwrap_or_else(|| ReservationError::Other(thrown.text()))
}

pub(in crate::hadoop) fn register(thrown: &Exception, attempt: AttemptId) -> RegisterError {
    match (thrown.kind(), thrown.bad_token()) {
        _ if thrown.is_dismissal() || thrown.says(&["does not exist in cache"]) => {
            RegisterError::AttemptNotFound(attempt)
        }
        (_, Some(cause)) => cause.into(),
        (Some(Class::InvalidRequest), _) => RegisterError::AlreadyRegistered(attempt),
        _ if thrown.is_no_placement() => NoConstraints.into(),
        _ => RegisterError::Other(thrown.text()),
    }
}

pub(in crate::hadoop) fn finish(thrown: &Exception, attempt: AttemptId) -> FinishError {
    match (thrown.kind(), thrown.bad_token()) {
        _ if thrown.is_dismissal() || thrown.says(&["does not exist in cache"]) => {
            FinishError::AttemptNotFound(attempt)
        }
        (_, Some(cause)) => cause.into(),
        (Some(Class::NotRegistered), _) => FinishError::NotRegistered(attempt),
        _ => FinishError::Other(thrown.text()),
    }
}

pub(in crate::hadoop) fn allocate(thrown: &Exception, attempt: AttemptId, request: &AllocateRequest) -> AllocateError {
    let known = match thrown.kind() {
        _ if thrown.is_dismissal() => Some(AllocateError::AttemptNotFound(attempt)),
        Some(Class::NotRegistered) => Some(AllocateError::NotRegistered(attempt)),
        Some(Class::InvalidRequest) => thrown.numbers(&["responseId to be ", "reply had "]).map(|[expected]| {
            AllocateError::WrongResponseId { expected: super::int(expected), got: request.response_id }
        }),
        Some(Class::InvalidBlacklist) => Some(AllocateError::BlacklistsAny),
        Some(Class::InvalidRelease) => request
            .release
            .iter()
            .find(|id| thrown.says(&[&id.to_string()]))
            .copied()
            .map(AllocateError::ForeignRelease),
        Some(Class::InvalidAsk | Class::InvalidLabel) => invalid_ask(thrown, request),
        _ if thrown.is_no_placement() => invalid_ask(thrown, request),
        _ => thrown.bad_token().map(Into::into),
    };
    known.unwrap_or_else(|| AllocateError::Other(thrown.text()))
}

/// Blames the ask that the message fits best, and of those the first, as a ResourceManager stops at the first.
fn invalid_ask(thrown: &Exception, request: &AllocateRequest) -> Option<AllocateError> {
    let asks = request.asks.iter().filter(|_| !thrown.is_no_placement());
    let asks = asks.map(|it| (it.priority, it.request_id, &it.resource, it.node_label.as_deref()));
    let placed = request.scheduling_requests.iter().map(|it| (it.priority, it.request_id, &it.resource, None));
    let (priority, request_id, size, _) = asks.chain(placed).rev().max_by_key(|&(priority, id, size, label)| {
        let label = label.filter(|label| !label.is_empty() && thrown.says(&["label"]));
        (
            thrown.says(&[&format!("priority {priority} with request id {id} ")]),
            label.map(|label| thrown.says(&[label])),
            thrown.says(&[&format!("resource=<memory:{}, vCores:{}", size.memory_mb, size.vcores)]),
            size.custom().iter().any(|it| it.amount != 0 && thrown.says(&[&format!("{}: {}", it.name, it.amount)])),
        )
    })?;
    Some(AllocateError::InvalidAsk { priority, request_id, cause: thrown.ask_error(size) })
}

pub(in crate::hadoop) fn node_access(thrown: &Exception, token_for: &NodeId, node: &NodeId) -> NodeAccessError {
    match thrown.bad_token() {
        Some(_) if token_for != node => NodeAccessError::WrongNode { token_for: token_for.clone(), node: node.clone() },
        Some(cause) if !thrown.says(&["container token", "ContainerToken", "Given Container "]) => {
            NodeAccessError::NmToken(cause)
        }
        _ if thrown.kind() == Some(Class::NotReady) => NodeAccessError::NotReady,
        _ => NodeAccessError::Other(thrown.text()),
    }
}

pub(in crate::hadoop) fn start(thrown: &Exception) -> StartError {
    let time = Timestamp::from_millis;
    let hadoops = thrown.numbers(&["expired. current time"]).map(|[now, expired]| [expired, now]);
    if let Some([expired, now]) = hadoops.or_else(|| thrown.numbers(&["token expired at"])) {
        return StartError::TokenExpired { expired: time(expired), now: time(now) };
    }
    let known = [
        (StartError::AlreadyStarted, &["relaunch the same", "already is running"][..]),
        (StartError::OtherApplication, &["was used for"]),
        (StartError::EarlierResourceManager, &["allocated by a previous RM"]),
        (StartError::ShuttingDown, &["shutting down"]),
    ];
    recognise(thrown, known).unwrap_or_else(|| StartError::Other(thrown.text()))
}

pub(in crate::hadoop) fn container(thrown: &Exception) -> ContainerError {
    if let Some([current]) = thrown.numbers(&["has update version", "already has version"]) {
        return ContainerError::OldVersion { current: current.try_into().unwrap_or(u32::MAX) };
    }
    let known = [
        (ContainerError::Unknown, &["is not handled by", "was recently stopped", "does not exist!"][..]),
        (ContainerError::OtherApplication, &["non-application container", "not authorized", "was used for"]),
        (ContainerError::StaleToken, &["token is expired", "allocated by a previous RM"]),
        (ContainerError::StillGrowing, &["is being increased"]),
        (ContainerError::NothingUncommitted, &["Nothing to "]),
        (ContainerError::Opportunistic, &["Type is [OPPORTUNISTIC]"]),
    ];
    recognise(thrown, known).unwrap_or_else(|| ContainerError::Other(thrown.text()))
}

/// The refusal whose own message this is, or that has one of Hadoop's phrases beside it.
fn recognise<'a, E: Display>(thrown: &Exception, known: impl IntoIterator<Item = (E, &'a [&'a str])>) -> Option<E> {
    let mut known = known.into_iter();
    known.find(|(ours, phrases)| thrown.message == ours.to_string() || thrown.says(phrases)).map(|(ours, _)| ours)
}
