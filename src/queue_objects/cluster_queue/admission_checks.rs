//! A ClusterQueue's `admissionChecksStrategy`. v1beta1 neither bounds its lists nor requires unique items.

use std::collections::BTreeSet;

use foldhash::HashSet;
use garde::Validate;
use serde::Deserialize;

use super::ClusterQueueSpec;
use crate::engine::Cause;
use crate::job::FieldPath;
use crate::path;
use crate::queue_objects::api_version::Schema;
use crate::queue_objects::formats::validate_name;
use crate::queue_objects::report::{Report, list_with_paths};
use crate::queue_objects::structure::MAX_FINDINGS;
use crate::settings::Feature;
use crate::text::{find_nearest, quote};

const RULES_PATH: &FieldPath = path!["spec", "admissionChecksStrategy", "admissionChecks"];

#[derive(Default, Deserialize, Validate)]
#[serde(default, rename_all = "camelCase")]
#[garde(context(Schema as schema))]
pub struct CheckStrategy {
    #[garde(if(cond = !schema.is_v1beta1, length(min = 1, max = 64)), dive)]
    admission_checks: Vec<CheckRule>,
}

#[derive(Default, Deserialize, Validate)]
#[serde(default, rename_all = "camelCase")]
#[garde(context(Schema as schema))]
struct CheckRule {
    #[garde(required, length(chars, min = usize::from(!schema.is_v1beta1), max = 316))]
    name: Option<String>,
    #[garde(if(cond = !schema.is_v1beta1, length(max = 64)), inner(custom(validate_name)))]
    on_flavors: Vec<String>,
}

/// In v1beta1, a non-empty `admissionChecks` replaces the strategy.
fn get_rules(spec: &ClusterQueueSpec) -> &[CheckRule] {
    let strategy = spec.admission_checks_strategy.as_ref().filter(|_| spec.admission_checks.is_empty());
    strategy.map_or(&[], |strategy| &strategy.admission_checks)
}

pub fn check_admission_checks(spec: &ClusterQueueSpec, old: Option<&ClusterQueueSpec>, report: &mut Report) {
    let list_rules = || list_with_paths(RULES_PATH.clone(), get_rules(spec));
    if !report.schema.is_v1beta1 {
        let names = list_rules().map(|(field, rule)| (field.field("name"), rule.name.as_deref().unwrap_or_default()));
        report.add_duplicates("admission check", "", names);
        for (field, rule) in list_rules() {
            let flavors = list_with_paths(field.field("onFlavors"), &rule.on_flavors);
            report.add_duplicates("flavor", " in onFlavors", flavors.map(|(field, name)| (field, name.as_str())));
        }
    }

    let flavor_names = spec.get_flavor_names();
    let exempt_rules = old
        .filter(|old| !report.config.has(Feature::RejectStaleOnFlavors) && old.get_flavor_names() == flavor_names)
        .map_or_default(get_rules);
    let to_key = |rule: &CheckRule| (rule.name.clone(), BTreeSet::from_iter(rule.on_flavors.clone()));
    let exempt_keys: HashSet<_> = exempt_rules.iter().map(to_key).collect();
    let references = list_rules()
        .filter(|(_, rule)| !exempt_keys.contains(&to_key(rule)))
        .flat_map(|(field, rule)| list_with_paths(field.field("onFlavors"), &rule.on_flavors));
    for (field, name) in references.filter(|(_, name)| !flavor_names.contains(name.as_str())).take(MAX_FINDINGS) {
        let problem = format_args!("The flavor {} is in onFlavors, but in none of the resource groups.", quote(name));
        let fix = match find_nearest(name, flavor_names.iter().copied()) {
            Some(nearest) => format!("Did you mean {}?", quote(nearest)),
            None => "Remove it, or give it a quota.".to_owned(),
        };
        report.add(field, problem, fix).set_cause(Cause::Missing);
    }
}
