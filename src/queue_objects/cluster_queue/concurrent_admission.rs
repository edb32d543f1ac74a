//! A ClusterQueue's `concurrentAdmissionPolicy`.

use garde::Validate;
use serde::Deserialize;

use super::{ClusterQueueSpec, QueueingStrategy};
use crate::job::FieldPath;
use crate::path;
use crate::queue_objects::api_version::Schema;
use crate::queue_objects::formats::validate_name;
use crate::queue_objects::quotas::GROUPS_PATH;
use crate::queue_objects::report::Report;
use crate::settings::Feature;
use crate::text::quote;

const POLICY_PATH: &FieldPath = path!["spec", "concurrentAdmissionPolicy"];

#[derive(Deserialize, Validate)]
#[garde(context(Schema))]
pub struct ConcurrentAdmissionPolicy {
    #[garde(required, dive)]
    migration: Option<Migration>,
}

#[derive(Deserialize, Validate)]
#[garde(context(Schema as schema))]
struct Migration {
    #[garde(if(cond = !schema.is_at_least(21, 0), required))]
    mode: Option<MigrationMode>,
    #[garde(dive)]
    constraints: Option<Constraints>,
}

#[derive(Clone, Copy, Default, PartialEq, Deserialize)]
enum MigrationMode {
    #[default]
    TryPreferredFlavors,
    RetainFirstAdmission,
}

#[derive(PartialEq, Deserialize, Validate)]
#[serde(rename_all = "camelCase")]
#[garde(context(Schema))]
struct Constraints {
    #[garde(inner(custom(validate_name)))]
    last_acceptable_flavor_name: Option<String>,
}

fn get_migration(spec: &ClusterQueueSpec) -> Option<(MigrationMode, Option<&Constraints>)> {
    let migration = spec.concurrent_admission_policy.as_ref()?.migration.as_ref()?;
    Some((migration.mode.unwrap_or_default(), migration.constraints.as_ref()))
}

pub fn check_concurrent_admission(spec: &ClusterQueueSpec, old: Option<&ClusterQueueSpec>, report: &mut Report) {
    // Kueue enforces this even if the feature gate is disabled.
    if old.is_some_and(|old| get_migration(old) != get_migration(spec)) {
        report.add_immutable(POLICY_PATH, ", be added or be removed", false);
    }
    let Some((mode, constraints)) = get_migration(spec).filter(|_| report.config.has(Feature::ConcurrentAdmission))
    else {
        return;
    };
    let max_flavor_count = if report.schema.is_at_least(20, 0) { 32 } else { 16 };
    if !matches!(&spec.resource_groups[..], [group] if group.flavors.len() <= max_flavor_count) {
        let problem = format_args!(
            "A concurrentAdmissionPolicy requires one resource group of at most {max_flavor_count} flavors."
        );
        report.add(GROUPS_PATH.clone(), problem, "Change the resource groups, or remove the policy.");
    }
    if spec.queueing_strategy == Some(QueueingStrategy::StrictFifo) {
        let problem = "A concurrentAdmissionPolicy excludes StrictFIFO.";
        report.add(path!["spec", "queueingStrategy"].clone(), problem, "Use BestEffortFIFO.");
    }
    let Some(constraints) = constraints else { return };
    let constraints_path = POLICY_PATH.field("migration").field("constraints");
    if mode != MigrationMode::TryPreferredFlavors {
        let problem = "The migration has constraints, but its mode is not TryPreferredFlavors.";
        report.add(constraints_path, problem, "Remove the constraints, or change the mode.");
    } else if let Some(name) = &constraints.last_acceptable_flavor_name
        && !spec.get_flavor_names().contains(name.as_str())
    {
        let problem = format_args!("The flavor {} is not in the resource group.", quote(name));
        report.add(constraints_path.field("lastAcceptableFlavorName"), problem, "Name one of its flavors.");
    }
}
