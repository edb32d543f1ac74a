//! What the webhooks cost the API server: the calls that it makes, and the conditions that it evaluates.

use kueue_usher::job::selector::Selector;
use serde_json::{Value, json};

use crate::support::*;

const POD_SET_LABEL: &str = "kueue.x-k8s.io/podset";
const JOB_NAME_LABEL: &str = "batch.kubernetes.io/job-name";

/// The number of conditions in each configuration that the creation of `object` causes the API server to evaluate.
fn count_conditions(installation: &Installation, object: &Value, resource: &str) -> [usize; 3] {
    let namespace = installation.cluster.api.get(&build_namespace(object["metadata"]["namespace"].as_str().unwrap()));
    let namespace = namespace.assert_success();
    let selects = |selector: &Value, object: &Value| {
        serde_json::from_value::<Selector>(selector.clone()).unwrap().matches(|key| get_label(object, key))
    };
    let is_creation = |rule: &Value| rule["resources"][0] == resource && rule["operations"][0] == "CREATE";
    let is_evaluated = |webhook: &&Value| {
        webhook["matchConditions"].is_array()
            && webhook["rules"].as_array().unwrap().iter().any(is_creation)
            && selects(&webhook["namespaceSelector"], &namespace)
            && selects(&webhook["objectSelector"], object)
    };
    installation
        .get_configurations()
        .map(|configuration| configuration["webhooks"].as_array().unwrap().iter().filter(is_evaluated).count())
}

#[test]
fn pods_of_built_in_controllers_cost_one_condition_per_phase_and_no_call() {
    let mut installation = Installation::start();
    installation.cluster.start_controllers();
    let (cluster, api) = (&installation.cluster, &installation.cluster.api);
    api.create_all(&[build_team_objects("ml", &["default"]), vec![build_namespace("web")]].concat());
    let server = installation.configure_replica().start();
    installation.wait_until_registered();

    let job = api.create(&build_job("ml", "train")).assert_success();
    let account = "system:serviceaccount:kueue-system:my-kueue";
    cluster.grant_permissions(account, json!([{"apiGroups": ["batch"], "resources": ["jobs"], "verbs": ["patch"]}]));
    let kueue = cluster.connect_with_token(&cluster.create_token("kueue-system", "my-kueue"));
    let resume = json!({"spec": {"suspend": false, "template": {"metadata": {"labels": {POD_SET_LABEL: "main"}}}}});
    wait_until("Kueue's permission", || kueue.patch(&job, &resume).is_ok());
    api.create_all(&[
        build_app("Deployment", "web", "web"),
        build_app("StatefulSet", "web", "db"),
        build_job("web", "a"),
    ]);
    for (namespace, selector) in
        [("ml", "job-name=train"), ("web", "app=web"), ("web", "app=db"), ("web", "job-name=a")]
    {
        let pod = wait_until(selector, || {
            let list = cluster.run_kubectl(&["get", "pods", "-n", namespace, "-l", selector, "-o", "json"], "");
            list.stdout.parse::<Value>().unwrap()["items"].get(0).cloned()
        });
        assert_eq!(count_conditions(&installation, &pod, "pods").iter().sum::<usize>(), 2, "{selector}");
    }
    let count_pod_reviews = || {
        let count = |phase| server.get_metric_or_zero(&format!(r#"reviews_total{{phase="{phase}",kind="Pod""#));
        count("mutate") + count("validate")
    };
    assert_eq!(count_pod_reviews(), 0.0);
    assert_eq!(count_conditions(&installation, &job, "jobs"), [1, 1, 1]);

    // The labels alone exempt nothing where Pods are queued.
    for label in ["pod-template-hash", "controller-revision-hash", JOB_NAME_LABEL] {
        let pod = build_pod("ml", "imitation").with_label(label, "a");
        assert!(!get_scheduling_gates(&api.dry_run(&pod).assert_success()).is_empty(), "{label}");
    }
    assert!(count_pod_reviews() > 0.0);
}

#[test]
fn pod_of_another_parent_is_reviewed_despite_the_job_label() {
    let installation = Installation::start();
    let (cluster, api) = (&installation.cluster, &installation.cluster.api);
    api.create_all(&build_team_objects("ml", &["default"]));
    let unqueued = api.create(&build_app("StatefulSet", "ml", "old")).assert_success();
    let _server = installation.configure_replica().start();
    installation.wait_until_registered();
    let pod = build_pod("ml", "old-0").with_owner(&unqueued).with_label(POD_SET_LABEL, "main");
    for pod in [pod.clone(), pod.with_label(JOB_NAME_LABEL, "a")] {
        let created = cluster.connect_with_token(CONTROLLERS).dry_run(&pod).assert_success();
        assert!(!get_scheduling_gates(&created).is_empty(), "{pod}");
    }
}
