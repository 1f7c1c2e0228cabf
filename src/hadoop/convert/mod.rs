//! Between this crate's records and YARN's messages.
//!
//! A token's opaque bytes are here always a whole [`pb::Token`]. The server swaps those for its machines' own.

mod basics;
mod launch;
mod listings;
mod master;
mod placement;
pub(super) mod refusals;
mod reports;
mod reservations;
mod shell_text;
mod submission;
#[cfg(test)]
mod tests;
mod updates;

use prost::Message;

pub(super) use self::{
    basics::{read_types, with_types},
    launch::{read_launch, write_launch},
    listings::{OWN, read_expiry, read_queue, write_expiry, write_queue, write_rights},
    submission::{read_submission, write_submission},
};
use super::{RpcError, messages as pb};
use crate::records::Text;

pub(super) type Read<T> = Result<T, RpcError>;

/// A record that has a message.
pub(super) trait Wire: Sized {
    type Message;

    fn write(&self) -> Self::Message;

    fn read(message: Self::Message) -> Read<Self>;
}

impl<T: Wire> Wire for Vec<T> {
    type Message = Vec<T::Message>;

    fn write(&self) -> Self::Message {
        self.iter().map(T::write).collect()
    }

    fn read(messages: Self::Message) -> Read<Self> {
        messages.into_iter().map(T::read).collect()
    }
}

impl<T: Wire> Wire for Option<T> {
    type Message = Option<T::Message>;

    fn write(&self) -> Self::Message {
        self.as_ref().map(T::write)
    }

    fn read(message: Self::Message) -> Read<Self> {
        message.map(T::read).transpose()
    }
}

/// The record of a message, by the type that is wanted.
pub(super) fn read<T: Wire>(message: T::Message) -> Read<T> {
    T::read(message)
}

/// Gives enums their numbers. Those after a `|` are only read, and the variants after an `also` only written.
macro_rules! codes {
    ($($type:ident, $what:literal {
        $($variant:ident $(also $alias:ident)* = $code:literal $(| $other:literal)*),* $(,)?
    })*) => {$(
        impl Wire for $type {
            type Message = i32;

            fn write(&self) -> i32 {
                match self {
                    $(Self::$variant $(| Self::$alias)* => $code,)*
                }
            }

            fn read(code: i32) -> Read<Self> {
                match code {
                    $($code $(| $other)* => Ok(Self::$variant),)*
                    _ => Err(RpcError::malformed($what, format_args!("it is missing, or has the unknown number {code}"))),
                }
            }
        }
    )*};
}
use codes;

/// A number that Java holds in a signed type, and that cannot be negative.
fn natural<T: TryFrom<i64>>(number: impl Into<i64>, what: &'static str) -> Read<T> {
    let number = number.into();
    number.try_into().map_err(|_| RpcError::malformed(what, format_args!("{number} is out of range")))
}

/// The nearest number that a Java `int` can hold.
pub(super) fn int(number: impl TryInto<i32>) -> i32 {
    number.try_into().unwrap_or(i32::MAX)
}

/// The nearest number that a Java `long` can hold.
pub(super) fn long(number: impl TryInto<i64>) -> i64 {
    number.try_into().unwrap_or(i64::MAX)
}

/// The token in a record's opaque bytes, if they hold one.
pub(super) fn token(bytes: &[u8]) -> Option<pb::Token> {
    pb::Token::decode(bytes).ok().filter(|token| !token.identifier.is_empty())
}

fn strings<'a>(texts: impl IntoIterator<Item = &'a Text>) -> Vec<String> {
    texts.into_iter().map(ToString::to_string).collect()
}

fn texts<C: FromIterator<Text>>(strings: Vec<String>) -> C {
    strings.into_iter().map(Into::into).collect()
}
