//! The selectors that an administrator has set on Kueue's webhooks.

use std::fs;

use reqwest::Method;
use serde_json::{Value, json};

use crate::support::*;

const MANIFESTS: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/manifests/kueue");
const JOB_INDEX: usize = 3;
const POD_INDEX: usize = 8;
const CORE_KINDS: [(&str, &str, &str); 5] = [
    ("apps", "v1", "Deployment"),
    ("batch", "v1", "Job"),
    ("jobset.x-k8s.io", "v1alpha2", "JobSet"),
    ("", "v1", "Pod"),
    ("apps", "v1", "StatefulSet"),
];

/// The API group and version as a webhook's path has them, and the lowercase kind, in alphabetical order of the kinds.
fn list_webhook_kinds() -> Vec<(String, String)> {
    let mut kinds: Vec<_> = CORE_KINDS
        .into_iter()
        .chain(OPERATOR_KINDS)
        .map(|(group, version, kind)| (format!("{}-{version}", group.replace('.', "-")), kind.to_lowercase()))
        .collect();
    kinds.sort_by(|(_, a), (_, b)| a.cmp(b));
    kinds
}

/// Kueue's mutating and validating configurations in the order of its Helm chart, with rules that match no request.
pub fn build_kueue_configurations() -> [Value; 2] {
    [("mutate", "Mutating"), ("validate", "Validating")].map(|(verb, phase)| {
        let webhooks = list_webhook_kinds().into_iter().map(|(version, kind)| {
            let path = format!("/{verb}-{version}-{kind}");
            json!({
                "name": format!("{}{kind}.kb.io", &verb[..1]), "admissionReviewVersions": ["v1"], "sideEffects": "None",
                "clientConfig": {"service": {"namespace": "kueue-system", "name": "hooks", "path": path}},
                "rules": [{"apiGroups": ["example.com"], "apiVersions": ["v1"], "resources": ["others"], "operations": ["CREATE"]}],
                "namespaceSelector": {"matchExpressions": [
                    {"key": "kubernetes.io/metadata.name", "operator": "NotIn", "values": ["kube-system", "kueue-system"]},
                ]},
            })
        });
        json!({
            "apiVersion": "admissionregistration.k8s.io/v1", "kind": format!("{phase}WebhookConfiguration"),
            "metadata": {"name": "renamed"}, "webhooks": Value::from_iter(webhooks),
        })
    })
}

/// Whether one of Kueue's webhooks is for a kind that version 0.1.0 took over.
pub fn is_core_webhook(webhook: &Value) -> bool {
    let name = &webhook["name"].as_str().unwrap()[1..];
    CORE_KINDS.iter().any(|(_, _, kind)| name == format!("{}.kb.io", kind.to_lowercase()))
}

fn build_pod_selector() -> Value {
    json!({"matchExpressions": [{"key": "role", "operator": "NotIn", "values": ["debug"]}]})
}

fn patch_mutating(cluster: &Cluster, patch: &Value) {
    cluster
        .run_kubectl(&["patch", "mutatingwebhookconfiguration", "renamed", "-p", &patch.to_string()], "")
        .assert_success();
}

pub fn apply_patches(cluster: &Cluster, directory: &str) {
    for (phase, name) in [("mutating", "mutating"), ("validating", "validating-helm")] {
        let (kind, file) = (format!("{phase}webhookconfiguration"), format!("{MANIFESTS}/{directory}/{name}.yaml"));
        cluster.run_kubectl(&["patch", &kind, "renamed", "--patch-file", &file], "").assert_success();
    }
}

#[track_caller]
fn wait_for_doctor(cluster: &Cluster, expected: &str) -> String {
    wait_until(expected, || Some(cluster.run_usher(&["doctor"]).stdout).filter(|output| output.contains(expected)))
}

#[test]
fn selector_survives_takeover_reapply_and_rollback() {
    let cluster = Cluster::start();
    for is_server_side in [false, true] {
        let [mutating, validating] = build_kueue_configurations();
        let apply_configurations = || {
            let flag = format!("--server-side={is_server_side}");
            cluster.run_kubectl(&["apply", &flag, "-f", "-"], &format!("{mutating}{validating}")).assert_success();
        };
        let get_pod_webhook = || cluster.api.get(&mutating).assert_success()["webhooks"][POD_INDEX].clone();
        apply_configurations();
        let selector = build_pod_selector().with_patch(json!({"matchLabels": {"tier": "batch"}}));
        let conditions = json!([{"name": "custom", "expression": "true"}]);
        let webhook = json!({"name": "mpod.kb.io", "objectSelector": selector, "matchConditions": conditions});
        let order =
            Value::from_iter(list_webhook_kinds().iter().map(|(_, kind)| json!({"name": format!("m{kind}.kb.io")})));
        patch_mutating(&cluster, &json!({"$setElementOrder/webhooks": order, "webhooks": [webhook]}));
        let original = [&mutating, &validating]
            .map(|configuration| cluster.api.get(configuration).assert_success()["webhooks"].clone());

        apply_patches(&cluster, "off");
        apply_configurations();
        let output = wait_for_doctor(&cluster, "Kueue's webhooks are disabled");
        assert!(output.contains("objectSelector `tier=batch,role notin (debug)` for Pod."), "{output}");
        assert_eq!(get_pod_webhook()["objectSelector"]["matchLabels"]["kueue-usher.io/taken-over"], "true");

        // The rollback is idempotent.
        apply_patches(&cluster, "on");
        apply_patches(&cluster, "on");
        assert_eq!(
            [&mutating, &validating]
                .map(|configuration| cluster.api.get(configuration).assert_success()["webhooks"].clone()),
            original
        );
        [&mutating, &validating]
            .iter()
            .for_each(|configuration| _ = cluster.api.delete(configuration).assert_success());
    }
}

#[test]
fn kustomize_component_preserves_selector() {
    let directory = tempfile::tempdir().unwrap();
    let mut mutating = build_kueue_configurations()[0].clone().with_label("app.kubernetes.io/name", "kueue");
    mutating["webhooks"][POD_INDEX]["objectSelector"] = build_pod_selector();
    fs::write(directory.path().join("kueue.json"), mutating.to_string()).unwrap();
    fs::write(directory.path().join("kustomization.yaml"), "resources: [kueue.json]\ncomponents: [component]").unwrap();
    fs::create_dir(directory.path().join("component")).unwrap();
    for file in ["kustomization.yaml", "mutating.yaml", "validating.yaml"] {
        fs::copy(format!("{MANIFESTS}/component/{file}"), directory.path().join("component").join(file)).unwrap();
    }
    let cluster = Cluster::start_with_crds(&[]);
    cluster.run_kubectl(&["apply", "--server-side", "-k", directory.path().to_str().unwrap()], "").assert_success();
    let webhook = &cluster.api.get(&mutating).assert_success()["webhooks"][POD_INDEX];
    let expected = build_pod_selector().with_patch(json!({"matchLabels": {"kueue-usher.io/taken-over": "true"}}));
    assert_eq!(webhook["objectSelector"], expected);
    assert_eq!(webhook["matchConditions"][0]["expression"], "false");
}

#[test]
fn legacy_takeover_is_recognized_and_can_be_rolled_back() {
    let cluster = Cluster::start();
    let requirements =
        ["Exists", "DoesNotExist"].map(|operator| json!({"key": "kueue-usher.io/taken-over", "operator": operator}));
    for mut configuration in build_kueue_configurations() {
        for webhook in
            configuration["webhooks"].as_array_mut().unwrap().iter_mut().filter(|webhook| is_core_webhook(webhook))
        {
            webhook["objectSelector"] = json!({"matchExpressions": requirements});
        }
        cluster.api.create(&configuration).assert_success();
    }
    let output = wait_for_doctor(&cluster, "Kueue's webhooks are disabled");
    assert!(output.contains("manifests/kueue/on-0.1.0") && output.contains("exclude nothing"), "{output}");
    apply_patches(&cluster, "on-0.1.0");
    let output = wait_for_doctor(&cluster, "still active for Job, Pod, JobSet, Deployment, StatefulSet");
    assert!(!output.contains("on-0.1.0"), "{output}");
}

#[test]
fn doctor_reports_exclusions_and_equivalent_policy() {
    let cluster = Cluster::start();
    let [mut mutating, _] = build_kueue_configurations();
    mutating["webhooks"][POD_INDEX]["objectSelector"] = build_pod_selector();
    for index in [JOB_INDEX, POD_INDEX] {
        mutating["webhooks"][index]["namespaceSelector"]["matchLabels"] = json!({"batch": "true"});
    }
    cluster.api.create(&mutating).assert_success();
    let output = wait_for_doctor(&cluster, "note  exclusions");
    let selectors = ": namespaceSelector `batch=true` for Job, Pod; objectSelector `role notin (debug)` for Pod.";
    let policy = r#"excludedPodSelector to {"matchExpressions":[{"key":"role","operator":"In","values":["debug"]}]}"#;
    assert!(output.contains(selectors) && output.contains(policy), "{output}");

    let config = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/golden/default/config.yaml");
    let snapshot: Value =
        cluster.run_usher(&["snapshot", "-o", "json", "--config", config]).assert_success().stdout.parse().unwrap();
    assert_eq!(snapshot["items"][0]["webhookScopes"][1]["objectSelector"], build_pod_selector());
}

#[test]
fn server_waits_for_selectors_and_follows_changes() {
    let cluster = Cluster::start();
    let [mutating, _] = build_kueue_configurations();
    cluster.api.create(&mutating).assert_success();
    let proxy = Proxy::start(&cluster);
    proxy.inject_faults(|path| path.contains("webhookconfigurations").then_some(Fault::Status(500)));
    let mut server = Server::configure_with_proxy(&proxy, &cluster).spawn();
    server.wait_for_log("find Kueue's entries");
    assert_eq!(server.get_admin_endpoint("/readyz").status(), 503);
    proxy.inject_faults(|_| None);
    server.wait_until_ready();

    let count_reloads = || server.read_log().matches("settings loaded").count();
    let initial_count = count_reloads();
    patch_mutating(&cluster, &json!({"webhooks": [{"name": "mpod.kb.io", "objectSelector": build_pod_selector()}]}));
    wait_until("the selector to be loaded", || count_reloads() == initial_count + 1);
    cluster.api.send_request(Method::DELETE, &get_object_path(&mutating), None).assert_success();
    wait_until("the selector to be removed", || count_reloads() == initial_count + 2);
}

#[test]
fn server_is_ready_without_permission_to_list_webhook_configurations() {
    let cluster = Cluster::start();
    cluster.api.create_all(&build_team_objects("ml", &["main"]));
    let proxy = Proxy::start(&cluster);
    proxy.inject_faults(|path| path.contains("webhookconfigurations").then_some(Fault::Status(403)));
    let server = Server::configure_with_proxy(&proxy, &cluster).start();
    server.wait_for_log("find Kueue's entries");
    assert!(is_suspended(&server.create(&build_job("ml", "a").with_queue("main")).assert_allowed()));
}
