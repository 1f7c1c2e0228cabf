use std::{fmt, str::FromStr};

use serde::{Deserialize, Serialize};

use super::ParseResourceError;

macro_rules! units {
    ($($(#[$attribute:meta])* $unit:ident $symbol:literal $numerator:expr, $denominator:expr;)*) => {
        /// A multiple in which a resource is counted, with YARN's symbols.
        #[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
        pub enum Unit {
            $(#[doc = concat!("Written \"", $symbol, "\".")] $(#[$attribute])* #[cfg_attr(feature = "serde", serde(rename = $symbol))] $unit,)*
        }

        impl Unit {
            /// The unit's symbol, which is empty for [`Unit::One`].
            pub const fn symbol(self) -> &'static str {
                match self { $(Self::$unit => $symbol,)* }
            }

            const fn fraction(self) -> (i128, i128) {
                match self { $(Self::$unit => ($numerator, $denominator),)* }
            }
        }

        impl FromStr for Unit {
            type Err = ParseResourceError;

            fn from_str(symbol: &str) -> Result<Self, ParseResourceError> {
                match symbol {
                    $($symbol => Ok(Self::$unit),)*
                    _ => Err(ParseResourceError::Unit { unit: symbol.to_owned() }),
                }
            }
        }
    };
}

units! {
    Pico "p" 1, 1_000_000_000_000;
    Nano "n" 1, 1_000_000_000;
    Micro "u" 1, 1_000_000;
    Milli "m" 1, 1_000;
    #[default] One "" 1, 1;
    Kilo "k" 1_000, 1;
    Mega "M" 1_000_000, 1;
    Giga "G" 1_000_000_000, 1;
    Tera "T" 1_000_000_000_000, 1;
    Peta "P" 1_000_000_000_000_000, 1;
    Kibi "Ki" 1 << 10, 1;
    Mebi "Mi" 1 << 20, 1;
    Gibi "Gi" 1 << 30, 1;
    Tebi "Ti" 1 << 40, 1;
    Pebi "Pi" 1 << 50, 1;
}

impl Unit {
    /// `amount` of this unit expressed in `to`, rounded towards zero as YARN does. `None` if that overflows.
    ///
    /// ```
    /// use worsted::records::Unit;
    /// assert_eq!(Unit::Gibi.convert(2, Unit::Mebi), Some(2048));
    /// assert_eq!(Unit::Giga.convert(1, Unit::Mebi), Some(953));
    /// assert_eq!(Unit::Peta.convert(1, Unit::Pico), None);
    /// ```
    pub fn convert(self, amount: i64, to: Self) -> Option<i64> {
        let ((from_up, from_down), (to_up, to_down)) = (self.fraction(), to.fraction());
        (i128::from(amount).checked_mul(from_up * to_down)? / (from_down * to_up)).try_into().ok()
    }
}

impl fmt::Display for Unit {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(self.symbol())
    }
}
