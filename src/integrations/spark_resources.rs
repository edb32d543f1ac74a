//! The requests of a Spark driver or executor: as Kueue counts them, and as Spark sets them.

use crate::job::json::{Entries, Text};
use crate::job::quantity::Quantity;

const MEBIBYTE: i64 = 1 << 20;
const DEFAULT_MEMORY_MIB: i64 = 1024;
const MIN_OVERHEAD_MIB: i64 = 384;
const UNIT_PREFIXES: &str = "kmgtp";

/// A size as Kueue's conversion to a quantity reads it: `4g` is 4Gi, `4G` is invalid, and `4Gi` is unchanged.
pub fn parse_memory_quantity(text: &str) -> Option<Quantity> {
    let number = text.trim_end_matches(|c: char| c.is_ascii_alphabetic());
    let suffix = text.strip_prefix(number)?;
    match find_unit_prefix(&suffix.to_ascii_lowercase()) {
        Some(_) if suffix.bytes().any(|byte| byte.is_ascii_uppercase()) => None,
        Some((_, prefix)) => format!("{number}{}i", prefix.to_ascii_uppercase()).parse().ok(),
        None => text.parse().ok(),
    }
}

/// For a suffix such as `g` or `gb`, its index among the binary prefixes and its letter.
fn find_unit_prefix(suffix: &str) -> Option<(usize, char)> {
    UNIT_PREFIXES.char_indices().find(|(_, prefix)| matches!(suffix.strip_prefix(*prefix), Some("" | "b")))
}

/// A size as Spark reads it: an integer with an optional unit in any case.
fn parse_mebibytes(text: &str, default_unit_bytes: i64) -> Option<i64> {
    let text = text.trim().to_ascii_lowercase();
    let suffix = text.trim_start_matches(|c: char| c.is_ascii_digit());
    let unit_bytes = match suffix {
        "" => default_unit_bytes,
        "b" => 1,
        _ => 1 << (10 * (find_unit_prefix(suffix)?.0 + 1)),
    };
    Some(text.strip_suffix(suffix)?.parse::<i64>().ok()?.checked_mul(unit_bytes)? / MEBIBYTE)
}

/// The settings of one role. A typed field takes precedence over the property in `spec.sparkConf`.
pub struct RoleSettings<'s> {
    /// `driver` or `executor`.
    pub role: &'static str,
    pub properties: &'s Entries<'s, Text<'s>>,
    pub application_type: &'s str,
    pub overhead_factor: &'s str,
    pub core_request: Option<&'s str>,
    pub cores: Option<i32>,
    pub memory: Option<&'s str>,
    pub memory_overhead: Option<&'s str>,
}

impl<'s> RoleSettings<'s> {
    fn get_property(&self, name: &str) -> Option<&str> {
        self.properties.iter().find(|(key, _)| *key == name).map(|(_, value)| &**value)
    }

    /// The property `{prefix}{role}.{name}`.
    fn get_prefixed_property(&self, prefix: &str, name: &str) -> Option<&str> {
        let get_name = |key: &'s str| key.strip_prefix(prefix)?.strip_prefix(self.role)?.strip_prefix('.');
        self.properties.iter().find(|(key, _)| get_name(key) == Some(name)).map(|(_, value)| &**value)
    }

    fn get_role_property(&self, name: &str) -> Option<&str> {
        self.get_prefixed_property("spark.", name)
    }

    /// The cpu that Spark requests. None if a setting is invalid.
    pub fn compute_cpu(&self) -> Option<Quantity> {
        match self.core_request.or_else(|| self.get_prefixed_property("spark.kubernetes.", "request.cores")) {
            Some(request) => request.parse().ok(),
            None => {
                let cores = self.cores.or_else(|| self.get_role_property("cores").unwrap_or("1").parse().ok());
                cores.map(|cores| Quantity::units(cores.into()))
            }
        }
    }

    /// The memory that Spark requests: the heap, its overhead, and an executor's other memory.
    pub fn compute_memory(&self) -> Option<Quantity> {
        let heap = self.memory.or_else(|| self.get_role_property("memory"));
        let heap = heap.map_or(Some(DEFAULT_MEMORY_MIB), |text| parse_mebibytes(text, MEBIBYTE))?;
        let overhead = match self.get_explicit_overhead() {
            Some(text) => parse_mebibytes(text, MEBIBYTE)?,
            None => ((heap as f64 * self.get_overhead_factor()?) as i64).max(MIN_OVERHEAD_MIB),
        };
        let is_executor = self.role == "executor";
        let python = self
            .get_property("spark.executor.pyspark.memory")
            .filter(|_| is_executor && self.application_type == "Python");
        let uses_off_heap =
            self.get_property("spark.memory.offHeap.enabled").is_some_and(|value| value.eq_ignore_ascii_case("true"));
        let off_heap = self.get_property("spark.memory.offHeap.size").filter(|_| is_executor && uses_off_heap);
        let other = parse_mebibytes(python.unwrap_or("0"), MEBIBYTE)? + parse_mebibytes(off_heap.unwrap_or("0"), 1)?;
        Some(Quantity::from_mebibytes(overhead.checked_add(heap + other)?))
    }

    pub fn get_explicit_overhead(&self) -> Option<&str> {
        self.memory_overhead.or_else(|| self.get_role_property("memoryOverhead"))
    }

    fn get_overhead_factor(&self) -> Option<f64> {
        let property = self
            .get_role_property("memoryOverheadFactor")
            .or_else(|| self.get_property("spark.kubernetes.memoryOverheadFactor"));
        match property.or(Some(self.overhead_factor).filter(|factor| !factor.is_empty())) {
            Some(factor) => factor.parse().ok().filter(|factor| *factor >= 0.0),
            None if matches!(self.application_type, "Python" | "R") => Some(0.4),
            None => Some(0.1),
        }
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    #[test]
    fn size_is_read_as_kueue_and_as_spark_do() {
        for (text, quantity, mebibytes) in [
            ("4g", Some("4Gi"), Some(4096)),
            ("512mb", Some("512Mi"), Some(512)),
            ("1.5g", Some("1536Mi"), None),
            ("4G", None, Some(4096)),
            ("4Gi", Some("4Gi"), None),
            ("100", Some("100"), Some(100)),
            ("4x", None, None),
        ] {
            assert_eq!(parse_memory_quantity(text), quantity.map(|quantity| quantity.parse().unwrap()), "{text}");
            assert_eq!(parse_mebibytes(text, MEBIBYTE), mebibytes, "{text}");
        }
    }

    proptest! {
        #![proptest_config(crate::seeded())]

        #[test]
        fn both_parsers_agree_on_lower_case_units(text in "[0-9]{1,3}[mgtp]b?") {
            prop_assert_eq!(parse_memory_quantity(&text), parse_mebibytes(&text, 1).map(Quantity::from_mebibytes));
        }
    }
}
