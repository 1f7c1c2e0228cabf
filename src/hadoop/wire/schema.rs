//! A short way to declare protobuf messages.

/// Declares messages, with each field as `NUMBER name: LABEL KIND`. They have no `Debug`, since many hold secrets.
macro_rules! messages {
    ($(
        $(#[$doc:meta])*
        $name:ident { $($number:tt $field:ident: $label:ident $kind:ident $(<$message:ty>)?),* $(,)? }
    )*) => {$(
        $(#[$doc])*
        #[derive(Clone, PartialEq, prost::Message)]
        #[prost(skip_debug)]
        pub(crate) struct $name {$(
            #[prost($kind, $label, tag = $number)]
            pub(crate) $field: field!($label $kind $($message)?),
        )*}
    )*};
}

/// A field's Rust type.
macro_rules! field {
    (optional $($kind:tt)+) => { Option<field!($($kind)+)> };
    (repeated $($kind:tt)+) => { Vec<field!($($kind)+)> };
    (required $($kind:tt)+) => { field!($($kind)+) };
    (message $message:ty) => { $message };
    (bool) => { bool };
    (bytes) => { Vec<u8> };
    (float) => { f32 };
    (int32) => { i32 };
    (int64) => { i64 };
    (sint32) => { i32 };
    (string) => { String };
    (uint32) => { u32 };
    (uint64) => { u64 };
}

pub(crate) use {field, messages};
