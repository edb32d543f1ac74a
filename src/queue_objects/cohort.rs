use garde::Validate;
use serde::Deserialize;

use super::api_version::Schema;
use super::formats::validate_name;
use super::quotas::{FairSharing, ResourceGroup, check_resource_groups, check_weight};
use super::report::Report;

#[derive(Default, Deserialize, Validate)]
#[serde(default, rename_all = "camelCase")]
#[garde(context(Schema))]
pub struct CohortSpec {
    #[garde(inner(custom(validate_name)))]
    parent_name: Option<String>,
    #[garde(length(max = 16), dive)]
    resource_groups: Vec<ResourceGroup>,
    #[garde(dive)]
    fair_sharing: Option<FairSharing>,
}

pub fn check(spec: &CohortSpec, _old: Option<&CohortSpec>, report: &mut Report) {
    check_resource_groups(&spec.resource_groups, spec.parent_name.is_none().then_some("parentName"), report);
    check_weight(spec.fair_sharing.as_ref(), report);
}
