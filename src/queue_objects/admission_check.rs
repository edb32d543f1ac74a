use garde::Validate;
use serde::Deserialize;

use super::api_version::Schema;
use super::formats::{require, validate_dns_label, validate_name};
use super::report::Report;
use crate::job::names::is_dns_label;
use crate::path;

#[derive(Default, Deserialize, Validate)]
#[serde(default, rename_all = "camelCase")]
#[garde(context(Schema as schema))]
#[garde(allow_unvalidated)]
#[allow(dead_code, reason = "some fields are validated only by their types")]
pub struct AdmissionCheckSpec {
    #[garde(required, if(cond = !schema.is_v1beta1, length(chars, min = 1, max = 253)))]
    controller_name: Option<String>,
    #[garde(dive)]
    parameters: Option<Parameters>,
    retry_delay_minutes: i64,
}

#[derive(Default, Deserialize, Validate)]
#[serde(default, rename_all = "camelCase")]
#[garde(context(Schema))]
struct Parameters {
    #[garde(custom(validate_name))]
    api_group: String,
    #[garde(custom(validate_kind))]
    kind: String,
    #[garde(custom(validate_dns_label))]
    name: String,
}

fn validate_kind(kind: &str, _: &Schema) -> garde::Result {
    let is_valid = kind.starts_with(|c: char| c.is_ascii_alphabetic()) && is_dns_label(&kind.to_ascii_lowercase());
    require(is_valid, "Use the name of a kind, such as MultiKueueConfig.")
}

pub fn check(spec: &AdmissionCheckSpec, old: Option<&AdmissionCheckSpec>, report: &mut Report) {
    if old.is_some_and(|old| old.controller_name != spec.controller_name) {
        report.add_immutable(path!["spec", "controllerName"], "", false);
    }
}
