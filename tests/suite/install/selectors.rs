//! The registrar's writes: requirements that others add, owner references, and the load on the API server.

use reqwest::Method;
use serde_json::{Value, json};

use crate::support::*;

fn list_webhooks(installation: &Installation) -> Vec<Value> {
    installation
        .get_configurations()
        .iter()
        .flat_map(|configuration| configuration["webhooks"].as_array().cloned().unwrap_or_default())
        .collect()
}

fn has_requirement(webhook: &Value, requirement: &Value) -> bool {
    webhook["namespaceSelector"]["matchExpressions"].as_array().unwrap().contains(requirement)
}

fn update_configuration(api: &ApiClient, path: &str, edit: impl Fn(&mut Value)) -> Value {
    wait_until("an update without a conflict", || {
        let mut configuration = api.send_request(Method::GET, path, None).assert_success();
        edit(&mut configuration);
        let response = api.send_request(Method::PUT, path, Some(&configuration));
        (response.status != 409).then(|| response.assert_success())
    })
}

/// Inserts `requirement` before the existing ones in every `namespaceSelector`.
fn prepend_requirement(configuration: &mut Value, requirement: &Value) {
    for webhook in configuration["webhooks"].as_array_mut().unwrap() {
        webhook["namespaceSelector"]["matchExpressions"].as_array_mut().unwrap().insert(0, requirement.clone());
    }
}

/// Returns once the registrar has reconciled all configurations, by emptying the one that it writes last.
fn wait_for_reconciliation(installation: &Installation) {
    installation
        .cluster
        .api
        .send_request(Method::PATCH, WEBHOOK_CONFIGURATION_PATHS[2], Some(&json!({"webhooks": null})))
        .assert_success();
    wait_until("the last configuration", || !installation.get_configurations()[2]["webhooks"].is_null());
}

#[test]
fn added_requirements_are_preserved_and_outdated_ones_removed() {
    let installation = Installation::start();
    let api = &installation.cluster.api;
    let mut server = installation.configure_replica().start();
    installation.wait_until_registered();
    let added = json!({"key": "kubernetes.azure.com/managedby", "operator": "NotIn", "values": ["aks"]});
    let updated = WEBHOOK_CONFIGURATION_PATHS
        .map(|path| update_configuration(api, path, |configuration| prepend_requirement(configuration, &added)));
    wait_for_reconciliation(&installation);
    assert_eq!(installation.get_configurations()[..2], updated[..2]);
    update_configuration(api, WEBHOOK_CONFIGURATION_PATHS[2], |configuration| {
        prepend_requirement(configuration, &added)
    });

    // The first default queue adds a webhook with a new name.
    let is_mentioned = |text: &str| json!(list_webhooks(&installation)).to_string().contains(text);
    assert!(!is_mentioned("mutate.queued."));
    api.create_all(&build_team_objects("team-a", &["default"]));
    wait_until("the new webhook", || is_mentioned("mutate.queued.") && is_mentioned("validate.queued."));
    assert!(list_webhooks(&installation).iter().all(|webhook| has_requirement(webhook, &added)));

    // After a restart, only the stored configuration identifies the outdated requirements.
    server.kill();
    api.delete(&build_local_queue("team-a", "default")).assert_success();
    api.create_all(&[build_namespace("team-b"), build_local_queue("team-b", "default")]);
    server.restart();
    wait_until("the outdated requirements to be removed", || is_mentioned("team-b") && !is_mentioned("team-a"));
    assert!(list_webhooks(&installation).iter().all(|webhook| has_requirement(webhook, &added)));
}

#[test]
fn upgrade_removes_namespace_owner_and_requirements_of_previous_version() {
    let installation = Installation::start();
    let api = &installation.cluster.api;
    let mut server = installation.configure_replica().start();
    installation.wait_until_registered();
    server.kill();
    let build_reference = |name: &str| {
        let uid = &api.get(&build_namespace(name)).assert_success()["metadata"]["uid"];
        json!({"apiVersion": "v1", "kind": "Namespace", "name": name, "uid": uid})
    };
    let outdated = json!({"key": "outdated", "operator": "Exists"});
    for path in WEBHOOK_CONFIGURATION_PATHS {
        update_configuration(api, path, |configuration| {
            let owners = ["kueue-system", "probe"].map(build_reference);
            configuration["metadata"]["ownerReferences"] = json!(owners);
            prepend_requirement(configuration, &outdated);
        });
    }
    server.restart();
    let expected = json!([build_reference("probe")]);
    wait_until("the owner reference to be removed", || {
        installation
            .get_configurations()
            .iter()
            .all(|configuration| configuration["metadata"]["ownerReferences"] == expected)
    });
    let webhooks = list_webhooks(&installation);
    assert!(!webhooks.is_empty() && !webhooks.iter().any(|webhook| has_requirement(webhook, &outdated)));
}

#[test]
fn local_queue_status_updates_cause_no_lists() {
    const UPDATE_COUNT: usize = 50;
    let installation = Installation::start();
    let api = &installation.cluster.api;
    api.create_all(&build_team_objects("ml", &["main"]));
    let _server = installation.configure_replica().start();
    installation.wait_until_registered();
    let count_lists = || -> u32 {
        let metrics = api.send_request(Method::GET, "/metrics", None).assert_success();
        let is_list_count = |line: &&str| {
            ["apiserver_request_total{", r#"resource="localqueues""#, r#"verb="LIST""#]
                .iter()
                .all(|part| line.contains(part))
        };
        let samples = metrics.as_str().unwrap().lines().filter(is_list_count);
        samples.map(|line| line.rsplit(' ').next().unwrap().parse::<u32>().unwrap()).sum()
    };
    let initial_count = count_lists();
    assert!(initial_count > 0);
    let status_path = format!("{}/status", get_object_path(&build_local_queue("ml", "main")));
    for index in 0..UPDATE_COUNT {
        let condition = json!({"type": "Active", "status": "True", "reason": "Ready", "observedGeneration": index});
        let status = json!({"pendingWorkloads": index, "admittedWorkloads": index, "conditions": [condition]});
        api.send_request(Method::PATCH, &status_path, Some(&json!({"status": status}))).assert_success();
        // The registrar coalesces updates within 200 ms, so they are spread over time.
        std::thread::sleep(std::time::Duration::from_millis(100));
    }
    // Reconciliations that the registrar's own initial writes triggered may still have been pending.
    let list_count = count_lists() - initial_count;
    assert!(list_count <= 4, "{list_count} lists for {UPDATE_COUNT} status updates");
}
