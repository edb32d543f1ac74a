//! The formats of single values, as `garde` validators. The message of each error is the fix.

use serde::Deserialize;
use serde_json::Value;

use super::api_version::Schema;
use super::decode::to_integer;
use crate::job::metadata_syntax::is_label_value;
use crate::job::names::{is_dns_label, is_dns_subdomain, is_label_key, suggest_valid_name};
use crate::job::quantity::Quantity;
use crate::text::quote;

pub const LABEL_KEY_FIX: &str = "Use at most 63 letters, digits, \"-\", \"_\" and \".\", with a letter or digit at each \
    end, after an optional prefix such as \"example.com/\".";
pub const LABEL_VALUE_FIX: &str =
    "Use at most 63 letters, digits, \"-\", \"_\" and \".\", with a letter or digit at each end.";

pub fn require(is_valid: bool, fix: &str) -> garde::Result {
    if is_valid { Ok(()) } else { Err(garde::Error::new(fix)) }
}

pub fn validate_name(name: &str, _: &Schema) -> garde::Result {
    if is_dns_subdomain(name) {
        return Ok(());
    }
    let example = suggest_valid_name(name).map_or_default(|valid| format!(", as in {}", quote(&valid)));
    Err(garde::Error::new(format!("Use a name of at most 253 lower-case letters, digits, \"-\" and \".\"{example}.")))
}

pub fn validate_dns_label(name: &str, _: &Schema) -> garde::Result {
    require(is_dns_label(name), "Use a name of at most 63 lower-case letters, digits and \"-\".")
}

pub fn validate_label_key(key: &str, _: &Schema) -> garde::Result {
    require(is_label_key(key), LABEL_KEY_FIX)
}

pub fn validate_label_value(value: &str, _: &Schema) -> garde::Result {
    require(is_label_value(value), LABEL_VALUE_FIX)
}

/// For a string whose `values` depend on the API version, or that the schema does not declare as an enum.
pub fn validate_one_of(values: &[&str]) -> impl FnOnce(&str, &Schema) -> garde::Result {
    move |value, _| require(values.contains(&value), &format!("Use one of {}.", values.join(", ")))
}

/// A quantity as it was written, since a CRD accepts fewer notations than Kueue does.
#[derive(Deserialize, garde::Validate)]
#[serde(transparent)]
#[garde(transparent)]
#[garde(context(Schema))]
pub struct QuantityValue(#[garde(custom(validate_quantity))] pub Value);

fn validate_quantity(value: &Value, _: &Schema) -> garde::Result {
    require(parse_quantity(value).is_some(), "Use a quantity such as 2, 500m or 4Gi.")
}

fn parse_quantity(value: &Value) -> Option<Quantity> {
    match value {
        Value::String(text) => text.trim().parse().ok(),
        Value::Number(number) => number.to_string().parse().ok(),
        _ => None,
    }
}

impl QuantityValue {
    pub fn get_amount(&self) -> Quantity {
        parse_quantity(&self.0).unwrap_or_default()
    }

    /// Whether it is an integer, or a string that starts with a number and has no whitespace.
    pub fn matches_schema(&self) -> bool {
        let Some(text) = self.0.as_str() else { return to_integer(&self.0).is_some() };
        text.trim() == text && text.trim_start_matches(['+', '-', '.']).starts_with(|c: char| c.is_ascii_digit())
    }
}
