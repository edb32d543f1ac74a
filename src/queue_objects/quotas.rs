//! The resource groups and the fair sharing weight, which ClusterQueues and Cohorts have in common.

use garde::Validate;
use serde::Deserialize;

use super::api_version::Schema;
use super::formats::{QuantityValue, validate_label_key, validate_name};
use super::report::{Report, list_with_paths};
use crate::engine::Resource;
use crate::job::FieldPath;
use crate::job::quantity::Quantity;
use crate::path;
use crate::text::{escape, format_count, quote};

pub const GROUPS_PATH: &FieldPath = path!["spec", "resourceGroups"];
pub const WEIGHT_PATH: &FieldPath = path!["spec", "fairSharing", "weight"];

#[derive(Default, Deserialize, Validate)]
#[serde(default, rename_all = "camelCase")]
#[garde(context(Schema))]
pub struct ResourceGroup {
    #[garde(length(min = 1, max = 64), inner(custom(validate_label_key)))]
    pub covered_resources: Vec<String>,
    #[garde(length(min = 1, max = 64), dive)]
    pub flavors: Vec<FlavorQuotas>,
}

#[derive(Default, Deserialize, Validate)]
#[serde(default)]
#[garde(context(Schema))]
pub struct FlavorQuotas {
    #[garde(custom(validate_name))]
    pub name: String,
    #[garde(length(min = 1, max = 64), dive)]
    pub resources: Vec<Quota>,
}

#[derive(Default, Deserialize, Validate)]
#[serde(default, rename_all = "camelCase")]
#[garde(context(Schema))]
pub struct Quota {
    #[garde(length(min = 1))]
    name: String,
    #[garde(dive)]
    nominal_quota: Option<QuantityValue>,
    #[garde(dive)]
    borrowing_limit: Option<QuantityValue>,
    #[garde(dive)]
    lending_limit: Option<QuantityValue>,
}

#[derive(Deserialize, Validate)]
#[garde(context(Schema))]
pub struct FairSharing {
    #[garde(dive)]
    pub weight: Option<QuantityValue>,
}

/// `missing_parent_field` is the field that would name a parent cohort, if it is unset.
pub fn check_resource_groups(groups: &[ResourceGroup], missing_parent_field: Option<&str>, report: &mut Report) {
    let (mut resource_names, mut flavor_names) = (Vec::new(), Vec::new());
    for (group_path, group) in list_with_paths(GROUPS_PATH.clone(), groups) {
        let covered = list_with_paths(group_path.field("coveredResources"), &group.covered_resources);
        resource_names.extend(covered.map(|(field, name)| (field, name.as_str())));
        for (flavor_path, flavor) in list_with_paths(group_path.field("flavors"), &group.flavors) {
            flavor_names.push((flavor_path.field("name"), flavor.name.as_str()));
            check_resource_order(group, flavor, flavor_path.field("resources"), report);
            for (quota_path, quota) in list_with_paths(flavor_path.field("resources"), &flavor.resources) {
                check_quota(quota, &quota_path, missing_parent_field, report);
            }
        }
    }
    report.add_duplicates("resource", " in the coveredResources of all groups", resource_names.into_iter());
    report.add_duplicates("flavor", " in the resource groups", flavor_names.into_iter());
}

fn check_resource_order(group: &ResourceGroup, flavor: &FlavorQuotas, list_path: FieldPath, report: &mut Report) {
    let (covered, flavor_name) = (&group.covered_resources, quote(&flavor.name));
    let fix = || format!("List these resources, in this order: {}.", covered.join(", "));
    if flavor.resources.len() != covered.len() {
        let actual = format_count(flavor.resources.len(), "resource");
        let problem = format_args!("Flavor {flavor_name} has {actual}, but its group covers {}.", covered.len());
        report.add(list_path, problem, fix());
        return;
    }
    let mut pairs = list_with_paths(list_path, &flavor.resources).zip(covered);
    if let Some(((quota_path, quota), expected)) = pairs.find(|((_, quota), expected)| quota.name != **expected) {
        let (actual, expected) = (quote(&quota.name), quote(expected));
        let problem = format_args!("Flavor {flavor_name} has {actual} where coveredResources has {expected}.");
        report.add(quota_path.field("name"), problem, fix());
    }
}

fn check_quota(quota: &Quota, quota_path: &FieldPath, missing_parent_field: Option<&str>, report: &mut Report) {
    let resource = escape(&quota.name);
    let amounts = [
        ("nominalQuota", &quota.nominal_quota),
        ("borrowingLimit", &quota.borrowing_limit),
        ("lendingLimit", &quota.lending_limit),
    ];
    for (name, value) in amounts {
        let Some(value) = value else { continue };
        check_notation(value, quota_path.field(name), report);
        if value.get_amount() < Quantity::ZERO {
            report.add(quota_path.field(name), format_args!("The {name} of {resource} is negative."), "Use 0 or more.");
        }
        if let Some(parent_field) = missing_parent_field.filter(|_| name != "nominalQuota") {
            let problem = format_args!("The {name} of {resource} is set, but spec.{parent_field} is not.");
            report.add(quota_path.field(name), problem, "Remove the limit, or name a cohort.");
        }
    }
    if quota.nominal_quota.is_none() {
        add_unless_defaulted(quota_path.field("nominalQuota"), "has no value", "It is required.", report);
    }
    let nominal_quota = quota.nominal_quota.as_ref().map_or_default(QuantityValue::get_amount);
    // A Cohort also lends the quota of its children.
    if *report.resource == Resource::ClusterQueue
        && let Some(limit) = quota.lending_limit.as_ref().map(QuantityValue::get_amount)
        && limit > nominal_quota
    {
        let [limit, nominal_quota] = [limit, nominal_quota].map(|amount| amount.format_for(&quota.name));
        let problem =
            format_args!("The lendingLimit of {resource} is {limit}, above its nominalQuota of {nominal_quota}.");
        report.add(quota_path.field("lendingLimit"), problem, "Lower the limit, or remove it.");
    }
}

pub fn check_weight(fair_sharing: Option<&FairSharing>, report: &mut Report) {
    let Some(weight) = fair_sharing.and_then(|fair_sharing| fair_sharing.weight.as_ref()) else { return };
    check_notation(weight, WEIGHT_PATH.clone(), report);
    let amount = weight.get_amount();
    if amount < Quantity::ZERO || "1n".parse() == Ok(amount) {
        let problem = format_args!("The field {WEIGHT_PATH} cannot be {}.", amount.format_for(""));
        report.add(WEIGHT_PATH.clone(), problem, "Use 0, or more than 1n.");
    }
}

pub fn check_notation(value: &QuantityValue, field: FieldPath, report: &mut Report) {
    if value.matches_schema() {
        return;
    }
    let written = value.0.to_string();
    let fix = match value.0.is_number() {
        true => format!("Quote it: {}.", quote(&written)),
        false => "Use a quantity such as 2, 500m or 4Gi.".to_owned(),
    };
    add_unless_defaulted(field, &format!("is {}, which the schema does not allow", escape(&written)), &fix, report);
}

/// Kueue's mutating webhook serializes a new ClusterQueue again, which normalizes its quantities before validation.
fn add_unless_defaulted(field: FieldPath, predicate: &str, fix: &str, report: &mut Report) {
    if *report.resource == Resource::ClusterQueue && !report.is_update {
        let problem = format!("The field {field} {predicate}, so this file can be applied only once.");
        report.add(field, problem, fix).downgrade_to_warning();
    } else {
        let problem = format!("The field {field} {predicate}.");
        report.add(field, problem, fix);
    }
}
