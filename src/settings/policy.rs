//! The policy file.

use std::collections::BTreeMap;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::constraint_index::ConstraintIndex;
use super::constraints::{Constraint, validate_constraints};
use super::custom_kinds::CustomKindPolicy;
use crate::job::json::or_default;
use crate::job::names::is_queue_label;
use crate::job::selector::Selector;
use crate::manifest::{FileError, Item, Source};
use crate::path;
use crate::text::{format_suggestion, quote};

/// kueue-usher's policy file.
#[derive(Debug, Clone, Default, PartialEq, Deserialize, JsonSchema)]
#[serde(default, rename_all = "camelCase", deny_unknown_fields, expecting = "a map of settings")]
pub struct Policy {
    /// When the label kueue.x-k8s.io/priority-class may be changed, added or removed.
    #[serde(deserialize_with = "or_default")]
    pub priority_class_mutability: Mutability,
    /// How Kueue names Workloads: without-uid for Kueue 0.6.
    #[serde(deserialize_with = "or_default")]
    pub workload_naming: WorkloadNaming,
    /// Severities by rule name.
    #[serde(deserialize_with = "or_default")]
    pub rules: BTreeMap<String, Severity>,
    /// Pods with these labels are queued only if they name a queue.
    pub excluded_pod_selector: Option<Selector>,
    /// Settings for some namespaces; the first entry that matches applies.
    #[serde(deserialize_with = "or_default")]
    pub namespaces: Vec<NamespacePolicy>,
    /// Limits on queues, priority classes, time and resources; every one that matches applies.
    #[serde(deserialize_with = "or_default")]
    pub constraints: Vec<Constraint>,
    #[serde(skip)]
    pub constraint_index: ConstraintIndex,
    /// How to suspend the kinds in Kueue's integrations.externalFrameworks, and where their Pod templates are.
    #[serde(deserialize_with = "or_default")]
    pub custom_kinds: Vec<CustomKindPolicy>,
}

#[derive(Debug, Clone, Default, PartialEq, Deserialize, JsonSchema)]
#[serde(
    default,
    rename_all = "camelCase",
    deny_unknown_fields,
    expecting = "a map with selector, defaultQueue or rules"
)]
pub struct NamespacePolicy {
    /// Selects namespaces by their labels; unset for all.
    #[serde(deserialize_with = "or_default")]
    pub selector: Selector,
    /// Empty for none; unset for the LocalQueue named `default`, if there is one.
    pub default_queue: Option<String>,
    /// The WorkloadPriorityClass of the queued jobs that have no class.
    pub default_priority_class: Option<String>,
    /// Unset for the policy's own priorityClassMutability.
    pub priority_class_mutability: Option<Mutability>,
    /// Severities by rule name.
    #[serde(deserialize_with = "or_default")]
    pub rules: BTreeMap<String, Severity>,
}

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub enum Mutability {
    Always,
    #[default]
    Change,
    Suspended,
    Never,
}

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Deserialize, JsonSchema)]
#[serde(rename_all = "kebab-case")]
pub enum WorkloadNaming {
    #[default]
    WithUid,
    WithoutUid,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash, Deserialize, Serialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub enum Severity {
    Ignore,
    Warn,
    Deny,
}

impl Severity {
    pub fn name(self) -> &'static str {
        match self {
            Severity::Ignore => "ignore",
            Severity::Warn => "warn",
            Severity::Deny => "deny",
        }
    }
}

impl Policy {
    /// Reads a policy that may name the rules in `rule_names`.
    pub fn parse(source: &Source, rule_names: &[&str]) -> Result<Policy, FileError> {
        let documents = source.parse_all_documents()?;
        match documents.as_slice() {
            [] => Ok(Policy::default()),
            [only] => Policy::from_item(source, &only.root(), rule_names),
            [_, second, ..] => Err(source.error_at(second.root().locate(path![]), "a policy is a single document")),
        }
    }

    pub fn from_item(source: &Source, item: &Item, rule_names: &[&str]) -> Result<Policy, FileError> {
        if !item.json.starts_with('{') {
            return Err(source.error_at(item.locate(path![]), "a policy is a map of settings"));
        }
        let mut policy: Policy = source.decode(item)?;
        let scoped = policy
            .namespaces
            .iter()
            .enumerate()
            .map(|(i, entry)| (path!["namespaces"].index(i).field("rules"), &entry.rules));
        for (field, rules) in [(path!["rules"].clone(), &policy.rules)].into_iter().chain(scoped) {
            if let Some(name) = rules.keys().find(|name| !rule_names.contains(&name.as_str())) {
                let hint = format_suggestion(name, rule_names.iter().copied());
                let cause = format!(
                    "{} is not a rule that a policy can set.{hint} `kueue-usher explain` lists the rules; those of \
                     constraints take the constraint's severity",
                    quote(name)
                );
                return Err(source.error_at(item.locate_key(&field.key(name)), cause));
            }
        }
        for (i, entry) in policy.namespaces.iter().enumerate() {
            let defaults = [
                ("defaultQueue", &entry.default_queue, "queue"),
                ("defaultPriorityClass", &entry.default_priority_class, "class"),
            ];
            for (field, name, noun) in defaults {
                if let Some(name) = name.as_ref().filter(|name| !name.is_empty() && !is_queue_label(name)) {
                    let cause = format!("{} is not a valid {noun} name of at most 63 characters", quote(name));
                    return Err(source.error_at(item.locate(&path!["namespaces"].index(i).field(field)), cause));
                }
            }
        }
        validate_constraints(&mut policy.constraints)
            .map_err(|(field, cause)| source.error_at(item.locate(&path!["constraints"].join(&field)), cause))?;
        policy.constraint_index = ConstraintIndex::new(&policy.constraints);
        for (index, entry) in policy.custom_kinds.iter().enumerate() {
            let to_error =
                |(field, cause)| source.error_at(item.locate(&path!["customKinds"].index(index).join(&field)), cause);
            entry.to_custom_kind().map_err(to_error)?;
            if policy.custom_kinds[..index]
                .iter()
                .any(|other| (&other.api_version, &other.kind) == (&entry.api_version, &entry.kind))
            {
                return Err(to_error((path!["kind"].clone(), format!("{} is declared twice", entry.kind))));
            }
        }
        Ok(policy)
    }

    /// Whether it sets `deny`, where `entry` applies, for a rule whose name meets `predicate`.
    pub fn may_deny(&self, entry: Option<&NamespacePolicy>, predicate: impl Fn(&str) -> bool) -> bool {
        let mut names = self.rules.keys().chain(entry.into_iter().flat_map(|entry| entry.rules.keys()));
        names.any(|name| self.severity(entry, name) == Some(Severity::Deny) && predicate(name))
    }

    /// The severity that the policy gives a rule where `entry` applies, if it gives one.
    pub fn severity(&self, entry: Option<&NamespacePolicy>, rule: &str) -> Option<Severity> {
        entry.and_then(|entry| entry.rules.get(rule)).or_else(|| self.rules.get(rule)).copied()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn parse(text: &str) -> Result<Policy, String> {
        Policy::parse(&Source::new("policy.yaml", text), &["queue-not-found"]).map_err(|error| error.to_string())
    }

    #[test]
    fn empty_file_is_default_policy() {
        for text in ["", "# nothing yet\n", "---\n", "{}", "rules:\nnamespaces:\n"] {
            assert_eq!(parse(text), Ok(Policy::default()), "{text:?}");
        }
    }

    #[test]
    fn typo_is_rejected_with_line_and_suggestion() {
        for (text, start, hint) in [
            ("\nrule: {}", "policy.yaml:2:1:", "Did you mean \"rules\"?"),
            ("rules:\n  queue-not-fond: deny", "policy.yaml:2:3:", "Did you mean \"queue-not-found\"?"),
            ("rules:\n  queue-not-found: denny", "policy.yaml:2:20:", "Did you mean \"deny\"?"),
            ("namespaces:\n- defaultQeue: a\n  rules: {}", "policy.yaml:2:3:", "Did you mean \"defaultQueue\"?"),
            ("constraints:\n- allowedQueue: [a]", "policy.yaml:2:3:", "Did you mean \"allowedQueues\"?"),
            ("constraints:\n- maxResources: {gpu: 1}", "policy.yaml:2:23:", "such as cpu, memory or nvidia.com/gpu"),
            ("constraints:\n- match: {kinds: []}", "policy.yaml:2:11:", "matches no job"),
            ("constraints:\n- name: a\n- name: a", "policy.yaml:3:9:", "two constraints are named \"a\""),
            ("constraints:\n- maxExecTimeSeconds: {default: 2, max: 1}", "policy.yaml:2:33:", "above the max 1"),
            ("namespaces:\n- defaultQueue: Main", "policy.yaml:2:17:", "not a valid queue name"),
        ] {
            let error = parse(text).unwrap_err();
            assert!(error.starts_with(start) && error.contains(hint), "{error}");
        }
    }

    #[test]
    fn namespace_severity_overrides_global_severity() {
        let policy =
            parse("rules: {queue-not-found: deny}\nnamespaces: [{rules: {queue-not-found: ignore}}, {}]").unwrap();
        let severity = |i: usize| policy.severity(policy.namespaces.get(i), "queue-not-found");
        assert_eq!((severity(0), severity(1)), (Some(Severity::Ignore), Some(Severity::Deny)));
    }
}
