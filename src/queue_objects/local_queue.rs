use garde::Validate;
use serde::Deserialize;

use super::api_version::Schema;
use super::cluster_queue::StopPolicy;
use super::formats::validate_name;
use super::quotas::{FairSharing, WEIGHT_PATH, check_notation};
use super::report::Report;
use crate::path;
use crate::text::quote;

#[derive(Default, Deserialize, Validate)]
#[serde(default, rename_all = "camelCase")]
#[garde(context(Schema))]
#[garde(allow_unvalidated)]
#[allow(dead_code, reason = "some fields are validated only by their types")]
pub struct LocalQueueSpec {
    #[garde(inner(custom(validate_name)))]
    cluster_queue: Option<String>,
    stop_policy: Option<StopPolicy>,
    #[garde(dive)]
    fair_sharing: Option<FairSharing>,
}

pub fn check(spec: &LocalQueueSpec, old: Option<&LocalQueueSpec>, report: &mut Report) {
    // Kueue has no webhook for LocalQueues, so the weight has no bounds.
    if let Some(weight) = spec.fair_sharing.as_ref().and_then(|fair_sharing| fair_sharing.weight.as_ref()) {
        check_notation(weight, WEIGHT_PATH.clone(), report);
    }
    if let Some(name) = &spec.cluster_queue
        && let Some(old_name) = old.and_then(|old| old.cluster_queue.as_ref())
        && name != old_name
    {
        let change = format!(" from {} to {}", quote(old_name), quote(name));
        report.add_immutable(path!["spec", "clusterQueue"], &change, false);
    }
}
