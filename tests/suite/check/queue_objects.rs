//! `check` on Kueue's own objects.

mod changes;
mod stranded_workloads;
mod validation;
mod warnings;

use kueue_usher::engine::rules::{RULES, find_rule};
use kueue_usher::manifest::Source;
use serde_json::{Value, json};

use super::project::*;
use crate::support::*;

fn parse_yaml(text: &str) -> Value {
    Source::new("test", text).parse_all_documents().unwrap()[0].root().json.parse().unwrap()
}

/// A v1beta2 object. A LocalQueue is in the namespace `ml`.
fn build_object(kind: &str, name: &str, spec: &str) -> Value {
    let metadata = if kind == "LocalQueue" { json!({"name": name, "namespace": "ml"}) } else { json!({"name": name}) };
    json!({"apiVersion": "kueue.x-k8s.io/v1beta2", "kind": kind, "metadata": metadata, "spec": parse_yaml(spec)})
}

/// The field `resourceGroups`, in which the flavor `standard` has the fields `quota` for cpu.
fn format_groups(quota: &str) -> String {
    format!(
        "resourceGroups: [{{coveredResources: [cpu], flavors: [{{name: standard, resources: [{{name: cpu, {quota}}}]}}]}}]"
    )
}

/// The ClusterQueue `shared`, which selects every namespace.
fn build_cluster_queue(cpu_quota: u32) -> Value {
    let groups = format_groups(&format!("nominalQuota: {cpu_quota}"));
    build_object("ClusterQueue", "shared", &format!("{{namespaceSelector: {{}}, {groups}}}"))
}

fn build_flavor() -> Value {
    build_object("ResourceFlavor", "standard", "{}")
}

/// Each finding as `severity rule Kind/name field`.
fn summarize_findings(report: &Value) -> Vec<String> {
    let summarize = |finding: &Value| {
        let [severity, rule, kind, name, field] =
            ["severity", "rule", "kind", "name", "field"].map(|key| get_string(finding, key));
        format!("{severity} {rule} {kind}/{name} {field}")
    };
    get_findings(report).iter().map(summarize).collect()
}

fn get_example(rule_name: &str) -> &'static str {
    find_rule(rule_name).unwrap().doc.example
}

#[test]
fn documented_example_triggers_each_rule() {
    let fields = "{spec: {cohortName: company, admissionChecksStrategy: {admissionChecks: [{name: capacity}]}}}";
    let state = [build_flavor(), build_cluster_queue(4).with_patch(parse_yaml(fields))];
    let project = Project::new();
    project.write("state.yaml", format_documents(&state));
    project.write("old.yaml", build_local_queue("ml", "main").to_string());
    // The examples of the other two need a cluster, and their own tests use them.
    let is_offline = |name: &&str| !matches!(*name, "stranded-workload" | "deleted-queue-in-use");
    for name in RULES.iter().filter(|rule| !rule.is_about_jobs()).map(|rule| rule.doc.name).filter(is_offline) {
        let report =
            project.write("new.yaml", get_example(name)).get_report("new.yaml --state state.yaml --old old.yaml");
        assert!(get_rule_names(&report).contains(&name), "{name}: {report}");
    }
}
