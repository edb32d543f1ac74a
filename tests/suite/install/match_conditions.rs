//! The `matchConditions` exclude no request that needs a review. Each golden review is wrapped in a custom resource, so
//! that a real API server can evaluate the conditions on it, including updates and invalid objects.

use kueue_usher::job::selector::Selector;
use serde_json::{Value, json};

use crate::support::golden::{SCENARIOS, Scenario};
use crate::support::*;

/// Returns the webhooks of all three configurations.
fn generate_webhooks(scenario: Scenario) -> Vec<Value> {
    let mut command = build_usher_command();
    command
        .args(["webhooks", "-o", "json", "--config"])
        .arg(scenario.config_path())
        .arg("--state")
        .arg(scenario.state_path());
    let list: Value = run_command(&mut command, "").assert_success().stdout.parse().unwrap();
    list["items"]
        .as_array()
        .unwrap()
        .iter()
        .flat_map(|configuration| configuration["webhooks"].as_array().unwrap().clone())
        .collect()
}

/// Installs a policy that warns with the name of each webhook whose condition matches a Training's `spec`.
fn install_policy(cluster: &Cluster, name: &str, webhooks: &[Value]) {
    let build_validation = |webhook: &Value| {
        let condition = webhook["matchConditions"][0]["expression"].as_str().unwrap_or("true");
        let bound = format!("[c.oldObject].exists(oldObject, [c.object].exists(object, {condition}))");
        json!({"expression": format!("![object.spec].exists(c, [c].exists(request, {bound}))"), "message": webhook["name"]})
    };
    let validations = webhooks.iter().map(build_validation).chain([json!({"expression": "false", "message": "ready"})]);
    let rule = json!({"apiGroups": ["example.com"], "apiVersions": ["v1"], "resources": ["trainings"], "operations": ["CREATE"], "resourceNames": [name]});
    let build_object = |kind, spec| json!({"apiVersion": "admissionregistration.k8s.io/v1", "kind": kind, "metadata": {"name": name}, "spec": spec});
    let spec = json!({"matchConstraints": {"resourceRules": [rule]}, "validations": validations.collect::<Value>()});
    cluster.api.create(&build_object("ValidatingAdmissionPolicy", spec)).assert_success();
    cluster
        .api
        .create(&build_object(
            "ValidatingAdmissionPolicyBinding",
            json!({"policyName": name, "validationActions": ["Warn"]}),
        ))
        .assert_success();
}

fn matches_selector(selector: &Value, object: &Value) -> bool {
    serde_json::from_value::<Selector>(selector.clone()).unwrap().matches(|key| get_label(object, key))
}

#[test]
fn golden_case_with_patch_or_finding_matches_exactly_one_webhook() {
    let cluster = Cluster::start_with_crds(&[Crds::Training]);
    let (mut effective_count, mut unmatched_count) = (0, 0);
    for scenario in SCENARIOS {
        let (server, webhooks) = (scenario.start_server(), generate_webhooks(scenario));
        let state: Value = std::fs::read_to_string(scenario.state_path()).unwrap().parse().unwrap();
        install_policy(&cluster, scenario.0, &webhooks);
        let find_matching_webhooks = |request: &Value, phase: &str| -> Vec<&Value> {
            let mut wrapped = build_training("default", scenario.0);
            wrapped["spec"] = request.clone();
            wrapped["spec"]["oldObject"] = request["oldObject"].clone();
            let warnings = wait_until("the policy", || {
                Some(cluster.api.dry_run(&wrapped).warnings).filter(|warning_list| !warning_list.is_empty())
            });
            let matched_names: Vec<_> = warnings.iter().map(|warning| warning.split_once("': ").unwrap().1).collect();
            assert!(matched_names.iter().all(|name| !name.contains(' ')), "a condition failed: {matched_names:?}");
            let is_request_namespace =
                |item: &&Value| item["kind"] == "Namespace" && item["metadata"]["name"] == request["namespace"];
            let namespace = state["items"].as_array().unwrap().iter().find(is_request_namespace).unwrap();
            let matches_rule = |rule: &Value| {
                rule["resources"][0] == request["resource"]["resource"]
                    && rule["operations"].as_array().unwrap().contains(&request["operation"])
            };
            let matches_request = |webhook: &&Value| {
                let name = webhook["name"].as_str().unwrap();
                name.starts_with(phase)
                    && !name.contains(".last.")
                    && matched_names.contains(&name)
                    && webhook["rules"].as_array().unwrap().iter().any(matches_rule)
                    && matches_selector(&webhook["namespaceSelector"], namespace)
                    && matches_selector(&webhook["objectSelector"], &request["object"])
            };
            webhooks.iter().filter(matches_request).collect()
        };
        for case in scenario.load_cases() {
            let (request, verdict) = (&case.review["request"], server.send_review(&case.path, &case.review));
            let phase = case.path[1..].split('-').next().unwrap();
            let matched = find_matching_webhooks(request, phase);
            let has_effect = !verdict.is_allowed || !verdict.patch.is_empty() || !verdict.warnings.is_empty();
            if has_effect && !["kube-system", "kueue-system"].map(Value::from).contains(&request["namespace"]) {
                assert_eq!(matched.len(), 1, "{} {}: {verdict:?}", scenario.0, case.id);
                let is_mutated_on_create = request["operation"] == "CREATE" && !verdict.patch.is_empty();
                let fail_closed_rules = ["queue-change", "priority-class-change", "managed-label", "bound-pod"];
                if is_mutated_on_create || fail_closed_rules.iter().any(|rule| verdict.message().contains(rule)) {
                    let sets_only_class = verdict.patch.iter().all(|operation| {
                        !operation.to_string().contains("suspend") && !operation.to_string().contains("Gates")
                    });
                    assert!(
                        matched[0]["failurePolicy"] == "Fail" || (is_mutated_on_create && sets_only_class),
                        "{} {}",
                        scenario.0,
                        case.id
                    );
                }
                effective_count += 1;
            }
            assert!(matched.len() <= 1, "{} {} is sent twice", scenario.0, case.id);
            unmatched_count += usize::from(matched.is_empty());
            if phase == "mutate" && matched.len() == 1 {
                let mut patched = request.clone();
                patched["object"] = verdict.object;
                let get_position = |webhook: &Value| webhooks.iter().position(|other| other == webhook);
                let later = find_matching_webhooks(&patched, phase)
                    .into_iter()
                    .find(|webhook| get_position(webhook) > get_position(matched[0]));
                assert_eq!(later, None, "{} {} is sent again after its patch", scenario.0, case.id);
            }
        }
    }
    assert!(
        effective_count > 200 && unmatched_count > 20,
        "{effective_count} cases with a patch or finding, {unmatched_count} unmatched"
    );
}
