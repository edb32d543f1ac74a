//! The policy's constraints on a real API server, with real users.

use serde_json::{Value, json};

use super::takeover::wait_for_doctor_checks;
use crate::support::*;

const POLICY: &str = "
constraints:
- {name: team-classes, allowedPriorityClasses: [low], exempt: {groups: ['system:serviceaccounts:sre']}}
- name: gpus
  match: {namespaceSelector: {matchLabels: {kubernetes.io/metadata.name: ml}}, requests: [example.com/gpu]}
  requireQueue: true
- {name: small, match: {kinds: [StatefulSet]}, maxResources: {pods: 2}}
";

fn build_gpu_pod_spec() -> Value {
    json!({"containers": [{"name": "main", "image": "train:1", "resources": {"limits": {"example.com/gpu": 1}}}]})
}

fn build_cron_job(name: &str, class: &str) -> Value {
    let job = build_job("ml", name).with_queue("main").with_label(PRIORITY_CLASS_LABEL, class);
    let template = json!({"metadata": {"labels": job["metadata"]["labels"]}, "spec": job["spec"]});
    let metadata = json!({"name": name, "namespace": "ml"});
    json!({"apiVersion": "batch/v1", "kind": "CronJob", "metadata": metadata, "spec": {"schedule": "0 0 1 1 *", "jobTemplate": template}})
}

fn start_installation() -> Installation {
    let installation = Installation::start();
    let api = &installation.cluster.api;
    api.create_all(&build_team_objects("ml", &["main"]));
    api.create_all(&[build_namespace("sre"), build_priority_class("low"), build_priority_class("high")]);
    installation
}

#[test]
fn constraints_hold_for_users_who_are_not_exempt_also_in_an_outage() {
    let mut installation = start_installation();
    installation.cluster.start_controllers();
    let cluster = &installation.cluster;
    let resources = ["jobs", "cronjobs", "pods", "deployments", "replicasets", "statefulsets", "statefulsets/scale"];
    for user in [GUEST, "system:serviceaccount:sre:on-call"] {
        cluster.grant_permissions(user, json!([{"apiGroups": ["*"], "resources": resources, "verbs": ["*"]}]));
    }
    let [user, sre] = [GUEST, &cluster.create_token("sre", "on-call")].map(|token| cluster.connect_with_token(token));
    let mut server = installation.configure_replica().with_file("--policy", POLICY).start();
    installation.wait_until_registered();
    let count_pods = |app: &str| {
        let selector = format!("app={app}");
        cluster.run_kubectl(&["get", "pods", "-n", "ml", "-l", &selector, "-o", "name"], "").stdout.lines().count()
    };

    let urgent = build_job("ml", "urgent").with_queue("main").with_label(PRIORITY_CLASS_LABEL, "high");
    user.create(&urgent).assert_denied_by("priority-class-not-allowed");
    user.create(&build_cron_job("urgent", "high")).assert_denied_by("priority-class-not-allowed");
    sre.create(&urgent).assert_success();
    // Its controllers are not exempt, and need not be.
    let deployment =
        build_app("Deployment", "ml", "urgent").with_queue("main").with_label(PRIORITY_CLASS_LABEL, "high");
    let deployment = sre.create(&deployment).assert_success();
    wait_until("the Deployment's Pod", || count_pods("urgent") == 1);
    let forged = build_app("ReplicaSet", "ml", "forged")
        .with_owner(&deployment)
        .with_pod_template(json!({}).with_label(PRIORITY_CLASS_LABEL, "high"));
    user.create(&forged).assert_denied_by("priority-class-not-allowed");

    let gpu_pod = build_pod("ml", "gpu").with_patch(json!({"spec": build_gpu_pod_spec()}));
    user.create(&gpu_pod).assert_denied_by("queue-required");
    let stateful_set = user.create(&build_app("StatefulSet", "ml", "db")).assert_success();
    let scale =
        |replicas: u32| user.patch_subresource(&stateful_set, "scale", &json!({"spec": {"replicas": replicas}}));
    scale(2).assert_success();
    scale(3).assert_denied_by("resource-limit");

    server.kill();
    scale(3).assert_failed_closed();
    let gpu_job = build_job("ml", "gpu").with_pod_template(json!({"spec": build_gpu_pod_spec()}));
    let critical_pod =
        build_pod("ml", "critical").with_patch(json!({"spec": {"priorityClassName": "system-node-critical"}}));
    for constrained in [&gpu_pod, &gpu_job, &critical_pod, &forged, &build_cron_job("urgent", "high")] {
        user.create(constrained).assert_failed_closed();
    }
    sre.create(&critical_pod).assert_success();
    user.create(&build_pod("ml", "plain")).assert_success();
    user.create(&gpu_pod.with_patch(json!({"metadata": {"namespace": "sre"}}))).assert_success();
    user.create(&build_app("Deployment", "ml", "web")).assert_success();
    wait_until("the unconstrained Deployment's Pod", || count_pods("web") == 1);
}

#[test]
fn thousand_constraints_register_as_few_webhooks() {
    let installation = start_installation();
    let build_constraint = |index: u32| {
        let names: Vec<_> = (0..5).map(|offset| format!("team-{}", index * 5 + offset)).collect();
        let requirement = json!({"key": "kubernetes.io/metadata.name", "operator": "In", "values": names});
        let selector = json!({"matchExpressions": [requirement]});
        json!({"match": {"namespaceSelector": selector}, "exempt": {"groups": [names[0]]}, "requireQueue": true})
    };
    let policy = json!({"constraints": (0..1000).map(build_constraint).collect::<Value>()});
    let mut server = installation.configure_replica().with_file("--policy", &policy.to_string()).start();
    installation.wait_until_registered();
    let api = &installation.cluster.api;
    api.create(&build_namespace("team-4999")).assert_success();
    api.create(&build_pod("team-4999", "a")).assert_denied_by("queue-required");
    server.kill();
    api.create(&build_pod("team-4999", "a")).assert_failed_closed();
    api.create(&build_pod("ml", "a")).assert_success();
}

fn install_chart(cluster: &Cluster, policy: &str) -> CommandOutput {
    let mut helm = build_tool_command("helm");
    let chart = concat!(env!("CARGO_MANIFEST_DIR"), "/manifests/chart");
    let rendered =
        run_command(helm.args(["template", chart, "-n", "kueue-system", "-f", "-"]), &format!("policy: {policy}"));
    if rendered.code == Some(0) {
        cluster.run_kubectl(&["apply", "-f", "-"], &rendered.stdout).assert_success();
    }
    rendered
}

#[test]
fn commands_use_the_installed_policy() {
    let installation = start_installation();
    let cluster = &installation.cluster;
    for invalid in ["{rules: {queue-not-fond: deny}}", "{constraints: [{allowedQueue: [main]}]}"] {
        assert!(install_chart(cluster, invalid).stderr.contains("specifications of the schema"), "{invalid}");
    }
    let policy = "{constraints: [{name: small, maxResources: {cpu: 500m}, exempt: {groups: [sre]}}]}";
    install_chart(cluster, policy).assert_success();
    let server = installation.configure_replica().with_file("--policy", policy).start();
    let write_file = |name: &str, text: &str| {
        std::fs::write(server.directory.path().join(name), text).unwrap();
        server.directory.path().join(name).display().to_string()
    };
    let job = write_file("job.json", &build_job("ml", "a").to_string());
    let snapshot = write_file("snapshot.yaml", &cluster.run_usher(&["snapshot"]).assert_success().stdout);
    for source in [&["--cluster"][..], &["--state", &snapshot]] {
        let check = |flags: &[&str]| cluster.run_usher(&[&["check", &job], source, flags].concat());
        assert!(check(&[]).stdout.contains("error[resource-limit]"), "{source:?}");
        check(&["--as", "alice", "--as-group", "sre"]).assert_success();
        check(&["--policy", &write_file("empty.yaml", "")]).assert_success();
    }

    wait_for_doctor_checks(cluster, 0, &[]);
    write_file("policy.yaml", "rules: {queue-not-fond: deny}");
    assert!(wait_for_doctor_checks(cluster, 1, &["FAIL policy"]).contains("The server has rejected its policy"));
    let patch = json!({"data": {"policy.yaml": "constraint: []"}}).to_string();
    cluster
        .run_kubectl(&["patch", "configmap", "kueue-usher", "-n", "kueue-system", "-p", &patch], "")
        .assert_success();
    assert!(wait_for_doctor_checks(cluster, 1, &["FAIL policy"]).contains(r#"Did you mean "constraints"?"#));
}
