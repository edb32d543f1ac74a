//! Objects and queues of extreme size.

use kueue_usher::engine::Finding;
use kueue_usher::settings::KueueVersion;
use serde_json::{Value, json};

use super::runner::admit_object;
use super::test_cluster::{TestCluster, build_default_settings};

fn build_object(kind: &str, name: &str, spec: Value) -> Value {
    let api_version = if kind == "LimitRange" { "v1" } else { "kueue.x-k8s.io/v1beta2" };
    json!({"apiVersion": api_version, "kind": kind, "metadata": {"name": name}, "spec": spec})
}

fn build_resource_groups(flavors: &[String], cpu: &str) -> Value {
    let build_flavor_quota = |name| json!({"name": name, "resources": [{"name": "cpu", "nominalQuota": cpu}]});
    json!([{"coveredResources": ["cpu"], "flavors": Vec::from_iter(flavors.iter().map(build_flavor_quota))}])
}

/// The queue `main` in the cohort `c0`, with 10 cpu in each flavor.
fn build_queue(flavors: &[String], flavor: Value) -> Vec<Value> {
    let spec =
        json!({"cohortName": "c0", "namespaceSelector": {}, "resourceGroups": build_resource_groups(flavors, "10")});
    let queues =
        [build_object("LocalQueue", "main", json!({"clusterQueue": "all"})), build_object("ClusterQueue", "all", spec)];
    flavors.iter().map(|name| build_object("ResourceFlavor", name, flavor.clone())).chain(queues).collect()
}

fn generate_names(count: usize) -> Vec<String> {
    (0..count).map(|i| format!("f{i}")).collect()
}

fn build_pod_spec(requests: Value) -> Value {
    json!({"containers": [{"name": "c", "resources": {"requests": requests}}]})
}

fn build_queued_object(api_version: &str, kind: &str, spec: Value) -> Value {
    let metadata = json!({"name": "train", "labels": {"kueue.x-k8s.io/queue-name": "main"}});
    json!({"apiVersion": api_version, "kind": kind, "metadata": metadata, "spec": spec})
}

fn build_job(pod: Value) -> Value {
    build_queued_object("batch/v1", "Job", json!({"template": {"spec": pod}}))
}

fn build_job_set(pod_set_count: usize, template: Value) -> Value {
    let build_replicated_job = |name| json!({"name": name, "template": {"spec": {"template": template}}});
    let jobs: Value = generate_names(pod_set_count).into_iter().map(build_replicated_job).collect();
    build_queued_object("jobset.x-k8s.io/v1alpha2", "JobSet", json!({"replicatedJobs": jobs}))
}

fn list_findings(cluster: &[Value], object: &Value) -> Vec<Finding> {
    let cluster = TestCluster::new(build_default_settings(KueueVersion::DEFAULT), cluster);
    admit_object(&cluster, object, None).findings
}

fn list_rule_names(cluster: &[Value], object: &Value) -> Vec<&'static str> {
    list_findings(cluster, object).iter().map(|finding| finding.rule.name).collect()
}

#[test]
fn field_is_escaped_and_truncated_unless_key_is_valid() {
    let get_field = |resource: &str| {
        list_findings(&build_queue(&generate_names(1), json!({})), &build_job(build_pod_spec(json!({resource: "1"}))))
            .remove(0)
            .format_field()
    };
    let requests = "spec.template.spec.containers[0].resources.requests";
    assert_eq!(get_field("a\n\u{1b}"), format!(r"{requests}[a\n\u{{1b}}]"));
    assert_eq!(get_field(&"é".repeat(9000)), format!("{requests}[{}...", "é".repeat(199)));
    let longest = format!("{}/{}", "a".repeat(253), "b".repeat(63));
    assert_eq!(get_field(&longest), format!("{requests}[{longest}]"));
}

#[test]
fn long_message_keeps_its_fix() {
    let build_long_name = |letter: &str| letter.repeat(100);
    let cluster = build_queue(
        &[build_long_name("a"), build_long_name("b")],
        json!({"nodeLabels": {build_long_name("k"): build_long_name("v")}}),
    );
    let mut pod = build_pod_spec(json!({"cpu": "1"}));
    pod["nodeSelector"] = json!({build_long_name("k"): build_long_name("w")});
    let finding = list_findings(&cluster, &build_job(pod)).remove(0);
    let (key, value) = ("k".repeat(72), "v".repeat(72));
    let expected_fix =
        format!("Select nodes with {key}...={value}..., or use another queue. To change its Pods, create it again.");
    assert_eq!((finding.problem().len(), finding.fix()), (704, &*expected_fix));
}

#[test]
fn limit_range_violations_are_capped_at_100() {
    let build_resource_list =
        |amount: &str| Value::from_iter(generate_names(500).into_iter().map(|name| (name, amount)));
    for scope in ["Pod", "Container"] {
        let mut cluster = build_queue(&generate_names(1), json!({}));
        cluster.push(build_object(
            "LimitRange",
            "small",
            json!({"limits": [{"type": scope, "max": build_resource_list("1")}]}),
        ));
        assert_eq!(
            list_rule_names(&cluster, &build_job(build_pod_spec(build_resource_list("2")))),
            ["invalid-resources"; 100]
        );
    }
}

#[test]
fn misplaced_key_stops_at_max_pod_sets() {
    let object = build_job_set(500, json!({"metadata": {"annotations": {"kueue.x-k8s.io/elastic-job": "true"}}}));
    let rules = list_rule_names(&build_queue(&generate_names(1), json!({})), &object);
    assert_eq!(rules, [&["too-many-pod-sets"][..], &["misplaced-key"; 18]].concat());
}

#[test]
fn flavor_search_over_step_limit_reports_nothing() {
    // Each flavor has quota for one pod set, so neither job fits.
    let check_with_flavors = |flavors: usize| {
        list_rule_names(
            &build_queue(&generate_names(flavors), json!({})),
            &build_job_set(flavors + 1, json!({"spec": build_pod_spec(json!({"cpu": "6"}))})),
        )
    };
    assert_eq!(check_with_flavors(3), ["exceeds-quota"]);
    assert_eq!(check_with_flavors(17), [""; 0]);
}

#[test]
fn toleration_count_over_limit_reports_nothing() {
    let cluster = build_queue(&generate_names(1), json!({"nodeTaints": [{"key": "spot", "effect": "NoSchedule"}]}));
    let check_with_tolerations = |count: usize| {
        let mut pod = build_pod_spec(json!({"cpu": "1"}));
        pod["tolerations"] = vec![json!({"key": "other"}); count].into();
        list_rule_names(&cluster, &build_job(pod))
    };
    assert_eq!(check_with_tolerations(1000), ["no-matching-flavor"]);
    assert_eq!(check_with_tolerations(10_000), [""; 0]);
}

#[test]
fn deep_cohort_tree_lends_quota_unless_cyclic() {
    let check_with_request = |cpu: &str, last_parent: &str| {
        let mut cluster = build_queue(&generate_names(1), json!({}));
        cluster.extend(
            (0..2000).map(|i| build_object("Cohort", &format!("c{i}"), json!({"parentName": format!("c{}", i + 1)}))),
        );
        cluster.push(build_object(
            "Cohort",
            "c2000",
            json!({"parentName": last_parent, "resourceGroups": build_resource_groups(&generate_names(1), "5")}),
        ));
        list_rule_names(&cluster, &build_job(build_pod_spec(json!({"cpu": cpu}))))
    };
    assert_eq!(check_with_request("15", "implicit"), [""; 0]);
    assert_eq!(check_with_request("16", "implicit"), ["exceeds-quota"]);
    assert_eq!(check_with_request("1", "c1999"), ["queue-inactive"]);
}

#[test]
fn first_of_2000_missing_flavors_is_reported() {
    let mut cluster = build_queue(&generate_names(2000), json!({}));
    for (i, flavor) in cluster.iter_mut().take(2000).enumerate() {
        flavor["metadata"]["name"] = format!("g{i}").into();
    }
    let finding = list_findings(&cluster, &build_job(build_pod_spec(json!({"cpu": "1"})))).remove(0);
    assert!(finding.problem().contains(r#"ResourceFlavor "f0", which does not exist"#), "{finding:?}");
    assert_eq!(finding.fix(), r#"Did you mean "g0"?"#);
}
