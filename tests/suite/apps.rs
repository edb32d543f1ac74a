//! Deployments and StatefulSets, which are queued through their Pods.

use serde_json::{Value, json};

use crate::support::*;

const KINDS: [&str; 2] = ["Deployment", "StatefulSet"];

fn build_web_app(kind: &str) -> Value {
    build_app(kind, "ml", "web").with_uid("uid-web")
}

#[test]
fn stateful_set_cannot_exceed_its_workload_by_scaling_through_zero() {
    let on_hold = json!({"conditions": [{"type": "QuotaReserved", "status": "False", "reason": "OnHold"}]});
    let held_workload = build_workload("ml", "statefulset-web-3eb15")
        .with_patch(json!({"spec": {"podSets": [{"count": 2}]}, "status": on_hold}));
    let server = Server::configure_with_state(&[build_team_objects("ml", &["main"]), vec![held_workload]].concat())
        .with_flag("--kueue-version", "v0.19.2")
        .start();
    let build_sized = |replicas: i32| {
        build_web_app("StatefulSet").with_queue("main").with_patch(json!({"spec": {"replicas": replicas}}))
    };
    let resize = |from, to| server.update(&build_sized(from), &build_sized(to));
    assert!(resize(2, 1).assert_denied_by("statefulset-change").contains("Scale it to 0 first"));
    assert!(resize(2, 3).assert_denied_by("statefulset-change").contains("Delete it and create it again"));
    resize(0, 1).assert_no_findings();
    resize(0, 2).assert_no_findings();
    let grown = resize(0, 3);
    assert!(grown.is_allowed && grown.assert_warned_by("statefulset-change").contains("has a Workload for 2 Pods"));
}

#[test]
fn failed_workload_lookup_fails_scale_up_only_if_rule_denies() {
    let cluster = Cluster::start();
    cluster.api.create(&build_namespace("ml")).assert_success();
    let proxy = Proxy::start(&cluster);
    let build_sized = |replicas: i32| {
        build_web_app("StatefulSet").with_queue("main").with_patch(json!({"spec": {"replicas": replicas}}))
    };
    proxy.inject_faults(|path| path.contains("/workloads/statefulset-web").then_some(Fault::Status(500)));
    for (severity, expected_status) in [("deny", 503), ("warn", 200)] {
        let builder = Server::configure_with_proxy(&proxy, &cluster);
        let server = builder.with_file("--policy", &format!("rules: {{statefulset-change: {severity}}}")).start();
        assert_eq!(
            server.post("/validate", build_update_review(&build_sized(0), &build_sized(2)).to_string()).status(),
            expected_status
        );
    }
}

fn add_pod_label(app: Value, key: &str, value: &str) -> Value {
    app.with_pod_template(json!({"metadata": {"labels": {key: value}}}))
}

#[test]
fn deployment_template_queue_and_class_are_validated() {
    let state = [build_team_objects("ml", &["main"]), vec![build_priority_class("high")]].concat();
    let policy = "rules: {queue-required: deny, queue-not-found: deny, priority-class-not-found: deny}";
    let server = Server::configure_with_state(&state).with_file("--policy", policy).start();
    let queued = add_pod_label(build_web_app("Deployment"), QUEUE_LABEL, "main");
    server.create(&add_pod_label(queued.clone(), PRIORITY_CLASS_LABEL, "high")).assert_no_findings();
    for (key, typo, rule) in
        [(QUEUE_LABEL, "mian", "queue-not-found"), (PRIORITY_CLASS_LABEL, "hihg", "priority-class-not-found")]
    {
        let verdict = server.create(&add_pod_label(queued.clone(), key, typo));
        verdict.assert_denied_by(rule);
        assert_eq!(verdict.fields(), [format!("spec.template.metadata.labels[{key}]")]);
    }
    server.create(&build_web_app("Deployment")).assert_denied_by("queue-required");
    server.update(&queued, &build_web_app("Deployment")).assert_denied_by("queue-required");
}

#[test]
fn first_gating_update_sets_default_queue_or_warns() {
    let start_server = |queue, manage_all: bool| {
        let config = format!(
            "apiVersion: config.kueue.x-k8s.io/v1beta2\nkind: Configuration\nmanageJobsWithoutQueueName: {manage_all}\n\
             integrations: {{frameworks: [pod, deployment, statefulset]}}"
        );
        Server::configure_with_state(&build_team_objects("ml", &[queue])).with_file("--config", &config).start()
    };
    let (with_default, without_default, opt_in) =
        (start_server("default", true), start_server("main", true), start_server("default", false));
    for kind in KINDS {
        let old = build_web_app(kind).with_patch(json!({"status": {"readyReplicas": 1}}));
        let new = old.clone().with_label("version", "2");
        assert_eq!(get_label(&with_default.update(&old, &new).assert_no_findings(), QUEUE_LABEL), Some("default"));
        assert_eq!(opt_in.update(&old, &new).assert_no_findings(), new);
        let verdict = without_default.update(&old, &new);
        verdict.assert_warned_by("queue-required");
        let mutated = verdict.assert_allowed();
        assert_eq!(with_default.update(&mutated, &mutated).assert_no_findings(), mutated);
    }
}

#[test]
fn app_with_node_name_gets_no_default_queue_and_warns_if_queued() {
    let server = Server::configure_with_state(&build_team_objects("ml", &["default"])).start();
    for kind in KINDS {
        assert_eq!(get_label(&server.create(&build_web_app(kind)).assert_no_findings(), QUEUE_LABEL), Some("default"));
        let bound = build_web_app(kind).with_pod_template(json!({"spec": {"nodeName": "node-1"}}));
        assert_eq!(server.create(&bound).assert_no_findings(), bound);
        let queued = server.create(&bound.with_queue("default"));
        assert!(queued.is_allowed && queued.assert_warned_by("bound-pod").contains("node-1"));
    }
}

#[test]
fn malformed_topology_on_queued_template_warns() {
    let mut state = build_team_objects("ml", &["main"]);
    state[0]["spec"] = json!({"topologyName": "tree"});
    let server = Server::configure_with_state(&state).start();
    for kind in KINDS {
        let build_with_topology = |value| {
            build_web_app(kind).with_pod_template(
                json!({"metadata": {"annotations": {"kueue.x-k8s.io/podset-unconstrained-topology": value}}}),
            )
        };
        server.create(&build_with_topology("true").with_queue("main")).assert_no_findings();
        server.create(&build_with_topology("yes")).assert_no_findings();
        let verdict = server.create(&build_with_topology("yes").with_queue("main"));
        assert!(verdict.is_allowed && verdict.assert_warned_by("topology").contains("not a boolean"));
    }
}

#[test]
fn time_limit_and_admission_gate_belong_on_deployment_template() {
    let server = Server::configure_with_state(&build_team_objects("ml", &["main"])).start();
    for (map, key, value) in
        [("labels", "max-exec-time-seconds", "5"), ("annotations", "admission-gated-by", "a.com/b")]
    {
        let keys = json!({"metadata": {map: {format!("kueue.x-k8s.io/{key}"): value}}});
        let queued = build_web_app("Deployment").with_queue("main");
        server.create(&queued.clone().with_pod_template(keys.clone())).assert_no_findings();
        let verdict = server.create(&queued.with_patch(keys));
        assert!(
            verdict.assert_warned_by("misplaced-key").contains(&format!("Move it to spec.template.metadata.{map}."))
        );
    }
}
