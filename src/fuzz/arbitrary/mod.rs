//! `any::<T>()` for every record, and for the calls and replies made of them.
//!
//! Values are mostly small and drawn from few, so that ids and names meet again, and now and then extreme.

use std::{fmt::Debug, time::Duration};

use proptest::{collection::vec, prelude::*, sample::select};

macro_rules! arbitrary {
    ($($type:ty = $strategy:expr;)*) => {$(
        impl Arbitrary for $type {
            type Parameters = ();
            type Strategy = BoxedStrategy<Self>;

            fn arbitrary_with((): ()) -> Self::Strategy {
                $strategy.boxed()
            }
        }
    )*};
}

/// The strategy for a struct, given one for each of its fields. Tuples are nested, as proptest's hold only twelve.
macro_rules! fields {
    ($($field:ident: $strategy:expr),* $(,)?) => {
        fields!(@nest $($strategy),*).prop_map(|fields!(@names $($field),*)| Self { $($field),* })
    };
    (@nest $first:expr) => { ($first,) };
    (@nest $first:expr, $($rest:expr),*) => { ($first, fields!(@nest $($rest),*)) };
    (@names $first:ident) => { ($first,) };
    (@names $first:ident, $($rest:ident),*) => { ($first, fields!(@names $($rest),*)) };
}

mod protocol;
mod records;

fn mostly<T: Debug + 'static>(
    usual: impl Strategy<Value = T> + 'static,
    odd: impl Strategy<Value = T> + 'static,
) -> BoxedStrategy<T> {
    prop_oneof![12 => usual, 1 => odd].boxed()
}

fn one_of<T: Clone + Debug + 'static>(values: impl Into<Vec<T>>) -> BoxedStrategy<T> {
    select(values.into()).boxed()
}

fn few<T: Arbitrary + 'static>() -> BoxedStrategy<Vec<T>> {
    vec(any::<T>(), 0..3).boxed()
}

/// Mostly none.
fn seldom<T: Arbitrary + 'static>() -> BoxedStrategy<Vec<T>> {
    proptest::option::weighted(0.2, few()).prop_map(Option::unwrap_or_default).boxed()
}

/// A number below `usual`, or now and then any.
fn small<T: Arbitrary + From<u8> + 'static>(usual: u8) -> BoxedStrategy<T> {
    mostly((0..usual).prop_map(T::from), any::<T>())
}

fn amount(usual: &[i64]) -> BoxedStrategy<i64> {
    mostly(one_of(usual), one_of([0, -1, 1 << 31, 1 << 48, (1 << 48) + 1, i64::MIN, i64::MAX]))
}

fn duration() -> BoxedStrategy<Duration> {
    mostly(one_of([0, 1, 1000, 11_000, 600_001]).prop_map(Duration::from_millis), any::<Duration>())
}

/// Names, and pieces of text that a node expands or must refuse.
fn string() -> BoxedStrategy<String> {
    let pieces = ["A", "é", " ", "/", "..", ".", "=", "*", "{{A}}", "{{", "<LOG_DIR>", "<CPS>", "\"", "\n", "\0"];
    let odd = vec(one_of(pieces), 0..5).prop_map(|pieces| pieces.concat());
    prop_oneof![3 => one_of(["a", "b", "default", "n1", "/r1"]).prop_map(String::from), 1 => odd].boxed()
}
