//! Checks a policy file among the manifests, before it is deployed.

use std::path::Path;

use super::Entry;
use super::report::LocatedFinding;
use crate::cluster::Store;
use crate::engine::rules::{build_malformed_finding, find_rule, list_configurable_rules};
use crate::engine::{Finding, Lookup, ObjectRef, Resource};
use crate::job::FieldPath;
use crate::job::json::Text;
use crate::manifest::{FileError, Span};
use crate::path;
use crate::settings::{KueueConfig, Policy, Settings};
use crate::text::{format_suggestion, quote};

/// Keys that no other tool's configuration is likely to have: at the top level, and in `namespaces` or `constraints`.
const TOP_LEVEL_KEYS: [&str; 4] = ["priorityClassMutability", "workloadNaming", "excludedPodSelector", "customKinds"];
const ITEM_KEYS: [&str; 8] = [
    "defaultQueue",
    "defaultPriorityClass",
    "requireQueue",
    "allowedQueues",
    "allowedPriorityClasses",
    "maxExecTimeSeconds",
    "maxResources",
    "requiredRequests",
];

/// A policy has no `kind`, so it is recognized by its keys, or by them and its file's name.
pub fn is_policy(Entry { source, item }: &Entry) -> bool {
    if !item.kind.is_empty() || !item.api_version.is_empty() {
        return false;
    }
    let entries = item.entries(path![]);
    let is_named_policy = has_policy_name(&source.name);
    let is_distinctive = |(key, json): &(Text, &str)| match &**key {
        "namespaces" | "constraints" => {
            (is_named_policy && json.starts_with("[{"))
                || ITEM_KEYS.iter().any(|key| json.contains(&format!("\"{key}\":")))
        }
        "rules" => is_named_policy && json.starts_with('{'),
        key => TOP_LEVEL_KEYS.contains(&key),
    };
    entries.iter().any(is_distinctive)
}

pub fn has_policy_name(file: &str) -> bool {
    Path::new(file).file_stem().is_some_and(|stem| stem.to_string_lossy().contains("policy"))
}

pub fn check_policy<'a>(
    entry: &Entry<'a>,
    config: &KueueConfig,
    has_configuration: bool,
    store: &Store,
) -> Vec<LocatedFinding<'a>> {
    let Entry { source, item } = entry;
    let report_repeat = |&span: &Span| {
        let key = quote(source.text.get(span.range()).unwrap_or_default());
        let problem = format!("The key {key} is repeated further down, so this value is ignored.");
        LocatedFinding::new(source, span, build_malformed_finding(FieldPath::default(), &problem, "Merge the two."))
    };
    let mut findings: Vec<_> = item.document.repeated_keys.iter().map(report_repeat).collect();
    match Policy::from_item(source, item, &list_configurable_rules()) {
        Err(FileError { position, cause, .. }) => {
            let span = position.map_or(item.locate(path![]), |position| source.get_span_at(position));
            findings.push(LocatedFinding::new(source, span, build_invalid_policy_finding(&cause)));
        }
        Ok(policy) => {
            let missing = list_missing_objects(&policy, store).into_iter();
            findings.extend(missing.map(|finding| LocatedFinding::new(source, item.locate(&finding.field), finding)));
            // Without Kueue's Configuration its external frameworks are unknown, so only a typo is certain.
            let error = Settings::new(config.clone(), policy).validate_kinds().err();
            if let Some(error) = error.filter(|error| has_configuration || error.is_typo) {
                findings.push(LocatedFinding::new(
                    source,
                    item.locate(&error.field),
                    build_invalid_policy_finding(&error.message),
                ));
            }
        }
    }
    findings.sort_by_key(|located| located.span);
    findings
}

fn build_invalid_policy_finding(cause: &str) -> Finding {
    let problem = format!("The policy is invalid: {cause}{}", if cause.ends_with(['.', '?']) { "" } else { "." });
    build_malformed_finding(FieldPath::default(), &problem, "Correct it; the server would not apply it.")
}

/// Each name in the policy, with its field and the resource that it refers to.
fn list_references(policy: &Policy) -> Vec<(FieldPath, &str, Resource)> {
    let mut references = Vec::new();
    for (index, entry) in policy.namespaces.iter().enumerate() {
        for (field, name, resource) in [
            ("defaultQueue", &entry.default_queue, Resource::LocalQueue),
            ("defaultPriorityClass", &entry.default_priority_class, Resource::WorkloadPriorityClass),
        ] {
            let name = name.as_deref().filter(|name| !name.is_empty());
            references.extend(name.map(|name| (path!["namespaces"].index(index).field(field), name, resource)));
        }
    }
    for (index, constraint) in policy.constraints.iter().enumerate() {
        for (field, names, resource) in [
            (path!["match", "queues"], &constraint.r#match.queues, Resource::LocalQueue),
            (path!["match", "clusterQueues"], &constraint.r#match.cluster_queues, Resource::ClusterQueue),
            (path!["allowedQueues"], &constraint.allowed_queues, Resource::LocalQueue),
            (path!["allowedPriorityClasses"], &constraint.allowed_priority_classes, Resource::WorkloadPriorityClass),
        ] {
            let list_path = path!["constraints"].index(index).join(field);
            let names = names.iter().flatten().enumerate();
            references.extend(names.map(|(index, name)| (list_path.index(index), name.as_str(), resource.clone())));
        }
    }
    references
}

fn list_missing_objects(policy: &Policy, store: &Store) -> Vec<Finding> {
    let resources = [Resource::LocalQueue, Resource::ClusterQueue, Resource::WorkloadPriorityClass];
    let names_by_resource: foldhash::HashMap<_, _> =
        resources.iter().map(|resource| (resource, store.list_names(resource))).collect();
    let mut findings = Vec::new();
    for (field, name, resource) in list_references(policy) {
        let Some(Some(names)) = names_by_resource.get(&resource) else { continue };
        let is_class = resource == Resource::WorkloadPriorityClass;
        // Only the label is defaulted, but a Pod's class may be allowed too.
        let is_pod_class = is_class
            && field.starts_with(path!["constraints"])
            && (name.starts_with("system-")
                || store.get(ObjectRef::new(&Resource::PriorityClass, "", name)).known().is_some());
        let rule = find_rule(if is_class { "priority-class-not-found" } else { "queue-not-found" });
        if let Some(rule) = rule.filter(|_| !names.contains(name) && !is_pod_class) {
            let problem = format!("The policy names {} {}, which does not exist.", resource.kind(), quote(name));
            let suggestion = format_suggestion(name, names.iter().copied());
            let fix = if suggestion.is_empty() { "Correct the name, or create it." } else { &suggestion };
            findings.push(Finding::new(&rule.doc, field, problem, fix));
        }
    }
    findings
}
