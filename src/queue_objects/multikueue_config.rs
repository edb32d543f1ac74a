use garde::Validate;
use serde::Deserialize;

use super::api_version::Schema;
use super::report::{Report, list_with_paths};
use crate::path;

#[derive(Default, Deserialize, Validate)]
#[serde(default, rename_all = "camelCase")]
#[garde(context(Schema as schema))]
#[garde(allow_unvalidated)]
#[allow(dead_code, reason = "some fields are validated only by their types")]
pub struct MultiKueueConfigSpec {
    #[garde(
        length(min = 1, max = if schema.is_at_least(21, 0) { 50 } else { 20 }),
        inner(length(chars, max = if schema.is_v1beta1 { usize::MAX } else { 256 }))
    )]
    clusters: Vec<String>,
    quota_management: Option<QuotaManagement>,
}

#[derive(Deserialize)]
enum QuotaManagement {
    Manual,
    Automated,
}

pub fn check(spec: &MultiKueueConfigSpec, _old: Option<&MultiKueueConfigSpec>, report: &mut Report) {
    let clusters = list_with_paths(path!["spec", "clusters"].clone(), &spec.clusters);
    report.add_duplicates("cluster", "", clusters.map(|(field, name)| (field, name.as_str())));
}
