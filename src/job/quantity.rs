//! Resource quantities, exact to the nano-unit as in Kubernetes.

use std::fmt;
use std::str::FromStr;

use serde::de::{Deserialize, Deserializer, Error};

use super::json::{Raw, Text};
use crate::text::quote;

const UNIT: i128 = 1_000_000_000;
const BINARY_SUFFIXES: [&str; 6] = ["Ki", "Mi", "Gi", "Ti", "Pi", "Ei"];
const DECIMAL_SUFFIXES: [&str; 10] = ["n", "u", "m", "", "k", "M", "G", "T", "P", "E"];

/// A number of nano-units. Arithmetic saturates at about 1.7e29 units, far past anything that Kueue can count.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Quantity(i128);

impl Quantity {
    pub const ZERO: Quantity = Quantity(0);
    pub const MAX: Quantity = Quantity(i128::MAX);

    pub fn units(units: i64) -> Quantity {
        Quantity(i128::from(units) * UNIT)
    }

    pub const fn from_millis(millis: i64) -> Quantity {
        Quantity(millis as i128 * UNIT / 1000)
    }

    pub const fn from_mebibytes(mebibytes: i64) -> Quantity {
        Quantity(mebibytes as i128 * (UNIT << 20))
    }

    pub fn saturating_add(self, other: Quantity) -> Quantity {
        Quantity(self.0.saturating_add(other.0))
    }

    pub fn saturating_sub(self, other: Quantity) -> Quantity {
        Quantity(self.0.saturating_sub(other.0))
    }

    /// The product, rounded away from zero to a nano-unit.
    pub fn saturating_mul(self, other: Quantity) -> Quantity {
        let (a, b, unit) = (self.0.unsigned_abs(), other.0.unsigned_abs(), UNIT.unsigned_abs());
        // Split at the unit, so that only a product that is itself too large overflows.
        let parts =
            [(a / unit).saturating_mul(b), (a % unit).saturating_mul(b / unit), (a % unit * (b % unit)).div_ceil(unit)];
        from_magnitude((self.0 < 0) != (other.0 < 0), parts.into_iter().fold(0, u128::saturating_add))
    }

    /// Rounded up as Kueue counts it: cpu in millicores, everything else in whole units.
    pub fn round_up_for(self, resource: &str) -> Quantity {
        let step = (if resource == "cpu" { UNIT / 1000 } else { UNIT }).unsigned_abs();
        from_magnitude(self.0 < 0, self.0.unsigned_abs().div_ceil(step).saturating_mul(step))
    }

    /// An approximation, for display and ranking only.
    pub fn to_f64(self) -> f64 {
        self.0 as f64 / UNIT as f64
    }

    /// Formats in the conventional unit of `resource`: `1.5` cpu, `6Gi` of memory, `1024` GPUs.
    pub fn format_for(self, resource: &str) -> impl fmt::Display {
        let in_bytes = ["memory", "storage", "hugepages"].iter().any(|word| resource.contains(word));
        fmt::from_fn(move |f| {
            let binary = (1..).zip(BINARY_SUFFIXES).map(|(power, suffix)| (UNIT << (10 * power), suffix));
            let decimal = (0..).zip(DECIMAL_SUFFIXES).skip(4).map(|(power, suffix)| (1000_i128.pow(power), suffix));
            let exact = binary.chain(decimal).filter(|(step, _)| in_bytes && self.0 != 0 && self.0 % step == 0).max();
            if let Some((step, suffix)) = exact {
                return write!(f, "{}{suffix}", self.0 / step);
            }
            let (whole, nanos) = ((self.0 / UNIT).unsigned_abs(), (self.0 % UNIT).unsigned_abs());
            let fraction = format!(".{nanos:09}");
            write!(
                f,
                "{}{whole}{}",
                if self.0 < 0 { "-" } else { "" },
                fraction.trim_end_matches('0').trim_end_matches('.')
            )
        })
    }
}

fn from_magnitude(negative: bool, nanos: u128) -> Quantity {
    let nanos = i128::try_from(nanos).unwrap_or(i128::MAX);
    Quantity(if negative { -nanos } else { nanos })
}

#[derive(Debug, PartialEq, Eq)]
pub struct ParseQuantityError;

impl FromStr for Quantity {
    type Err = ParseQuantityError;

    fn from_str(text: &str) -> Result<Self, ParseQuantityError> {
        let unsigned = text.strip_prefix(['+', '-']).unwrap_or(text);
        let (number, suffix) =
            unsigned.split_at(unsigned.find(|c: char| !c.is_ascii_digit() && c != '.').unwrap_or(unsigned.len()));
        let (whole, fraction) = number.split_once('.').unwrap_or((number, ""));
        if text.is_empty() || fraction.contains('.') {
            return Err(ParseQuantityError);
        }
        let position = |suffixes: &[&str]| (0_i64..).zip(suffixes).find(|(_, known)| **known == suffix).map(|(i, _)| i);
        // The number is multiplied by 10^decimal_exponent and by 2^binary_exponent to give nano-units.
        let (decimal_exponent, binary_exponent) = if let Some(i) = position(&DECIMAL_SUFFIXES) {
            (3 * i, 0)
        } else if let Some(i) = position(&BINARY_SUFFIXES) {
            (9, 10 * (i + 1))
        } else {
            let exponent = suffix.strip_prefix(['e', 'E']).and_then(|digits| digits.parse::<i32>().ok());
            (9 + i64::from(exponent.ok_or(ParseQuantityError)?), 0)
        };
        let mut nanos = scale_decimal(whole, fraction, decimal_exponent, 1 << binary_exponent);
        if binary_exponent > 0 {
            // Kubernetes caps binary quantities at the largest int64.
            nanos = nanos.min(Quantity::units(i64::MAX).0.unsigned_abs());
        }
        Ok(from_magnitude(text.starts_with('-'), nanos))
    }
}

/// `whole.fraction × 10^decimal_exponent × factor`, rounded up, for digit strings of any length.
fn scale_decimal(whole: &str, fraction: &str, decimal_exponent: i64, factor: u128) -> u128 {
    let digits = || whole.bytes().chain(fraction.bytes()).map(|digit| u128::from(digit - b'0'));
    let (count, point) = ((whole.len() + fraction.len()) as i64, whole.len() as i64 + decimal_exponent);
    let before_point = point.clamp(0, count) as usize;
    // 39 zeros already overflow or underflow any number in a u128.
    let zeros = |zero_count: i64| std::iter::repeat_n(0, zero_count.clamp(0, 39) as usize);
    let leading = digits().take(before_point).chain(zeros(point - count));
    let integer = leading.fold(0_u128, |sum, digit| sum.saturating_mul(10).saturating_add(digit));
    let trailing = digits().rev().take(count as usize - before_point).chain(zeros(-point));
    let rest = trailing.fold(0, |carry: u128, digit| (digit * factor + carry).div_ceil(10));
    integer.saturating_mul(factor).saturating_add(rest)
}

/// A quantity and its source JSON, which is an input of the role hash.
#[derive(Debug, Clone, Copy, PartialEq)]
pub struct RawQuantity<'a> {
    pub amount: Quantity,
    pub raw: Raw<'a>,
}

impl<'de: 'a, 'a> Deserialize<'de> for RawQuantity<'a> {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        let raw = Raw::deserialize(deserializer)?;
        let unescaped = if raw.json().contains('\\') { raw.parse::<Text>() } else { None };
        let text = unescaped.as_deref().unwrap_or(if raw.is_null() { "0" } else { raw.json().trim_matches('"') });
        let to_error = |_| D::Error::custom(format_args!("{} is not a quantity such as 2, 500m or 4Gi", quote(text)));
        Ok(RawQuantity { amount: text.trim().parse().map_err(to_error)?, raw })
    }
}

impl<'de> Deserialize<'de> for Quantity {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        Ok(RawQuantity::deserialize(deserializer)?.amount)
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;
    use crate::seeded;

    fn parse_quantity(text: &str) -> Quantity {
        text.parse().unwrap()
    }

    #[test]
    fn parses_every_notation() {
        for (text, nanos) in [
            (".5", 500_000_000),
            ("5.", 5 * UNIT),
            ("+100m", 100_000_000),
            ("1e3", 1000 * UNIT),
            ("1E", UNIT * UNIT * UNIT),
            ("1E-3", 1_000_000),
            ("1.5Ki", 1536 * UNIT),
            ("-2k", -2000 * UNIT),
            ("0.1n", 1),
            ("1e-2147483648", 1),
            ("0e2147483647", 0),
            ("1e2147483647", i128::MAX),
            ("9Ei", i128::from(i64::MAX) * UNIT),
        ] {
            assert_eq!(parse_quantity(text), Quantity(nanos), "{text}");
        }
        for text in ["", "1K", "1gi", "1GB", "1..2", "1 Gi", "1e", "--1", "0x10", "é"] {
            assert_eq!(text.parse::<Quantity>(), Err(ParseQuantityError), "{text}");
        }
    }

    #[test]
    fn rounds_cpu_to_millicores_and_other_resources_to_units() {
        assert_eq!(parse_quantity("100u").round_up_for("cpu"), parse_quantity("1m"));
        assert_eq!(parse_quantity("1100m").round_up_for("memory"), parse_quantity("2"));
    }

    #[test]
    fn formats_in_conventional_units() {
        let format_amount = |text, resource| parse_quantity(text).format_for(resource).to_string();
        assert_eq!(format_amount("1500m", "cpu"), "1.5");
        assert_eq!(format_amount("2048Mi", "memory"), "2Gi");
        assert_eq!(format_amount("3000M", "memory"), "3G");
        assert_eq!(format_amount("1Ki", "nvidia.com/gpu"), "1024");
        assert_eq!(format_amount("0", "memory"), "0");
    }

    proptest! {
        #![proptest_config(seeded())]

        #[test]
        fn parsing_is_exact(digits in 0..10_u128.pow(10), fraction_digits in 0..10_u32, suffix in 0..16_usize) {
            let (name, nanos_each) = match suffix.checked_sub(10) {
                Some(i) => (BINARY_SUFFIXES[i], (UNIT as u128) << (10 * (i + 1))),
                None => (DECIMAL_SUFFIXES[suffix], 1000_u128.pow(suffix as u32)),
            };
            let scale = 10_u128.pow(fraction_digits);
            let text = format!("{}.{:0width$}{name}", digits / scale, digits % scale, width = fraction_digits as usize);
            let cap = if suffix >= 10 { i128::from(i64::MAX) * UNIT } else { i128::MAX };
            prop_assert_eq!(parse_quantity(&text), Quantity(((digits * nanos_each).div_ceil(scale) as i128).min(cap)));
        }

        #[test]
        fn products_are_exact(a: i64, b: i64) {
            let product = i128::from(a) * i128::from(b);
            let rounded = product.signum() * product.unsigned_abs().div_ceil(UNIT as u128) as i128;
            prop_assert_eq!(Quantity(a.into()).saturating_mul(Quantity(b.into())), Quantity(rounded));
        }

        #[test]
        fn arithmetic_saturates_instead_of_wrapping(a in UNIT..=i128::MAX, b in UNIT..=i128::MAX) {
            let (a, b) = (Quantity(a), Quantity(b));
            prop_assert!(a.saturating_add(b) >= a.max(b) && a.saturating_mul(b) >= a.max(b) && a.round_up_for("cpu") >= a);
        }

        #[test]
        fn formatted_quantity_round_trips(nanos: i64, shift in 0..28_u32, bytes: bool) {
            let amount = Quantity(i128::from(nanos) << shift).round_up_for(if bytes { "memory" } else { "cpu" });
            prop_assert_eq!(parse_quantity(&amount.format_for(if bytes { "memory" } else { "cpu" }).to_string()), amount);
        }
    }
}
