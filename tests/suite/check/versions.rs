//! How Kueue's version is found, and the verdicts that depend on it.

use serde_json::{Value, json};

use super::project::*;
use crate::support::*;

/// Omits the `--kueue-version` flag.
const UNKNOWN_VERSION: &str = "";

fn build_config(fields: Value) -> Value {
    let frameworks = ["batch/job", "jobset.x-k8s.io/jobset", "pod", "deployment", "statefulset"];
    json!({"apiVersion": "config.kueue.x-k8s.io/v1beta2", "kind": "Configuration", "integrations": {"frameworks": frameworks}}).with_patch(fields)
}

/// `job.yaml` holds `object`, and `state.yaml` the queue `ml/main` and `extra_state`.
fn create_project(object: &Value, extra_state: &[Value]) -> Project {
    let project = Project::with_job_file(object.to_string());
    project.write("state.yaml", format_documents(&[&build_team_objects("ml", &["main"]), extra_state].concat()));
    project
}

fn check_with_version(project: &Project, version: &str, flags: &str) -> Value {
    let version_flag = if version == UNKNOWN_VERSION { String::new() } else { format!("--kueue-version {version}") };
    project.get_report(&format!("job.yaml --state state.yaml {version_flag} {flags}"))
}

/// Asserts that `expected`, as `severity rule`, is the only finding in `affected_versions`, and that
/// `unaffected_versions` have none.
#[track_caller]
fn assert_finding(
    project: &Project,
    flags: &str,
    expected: &str,
    affected_versions: &[&str],
    unaffected_versions: &[&str],
) {
    for version in affected_versions.iter().chain(unaffected_versions) {
        let report = check_with_version(project, version, flags);
        let actual: Vec<_> = get_findings(&report)
            .iter()
            .map(|finding| format!("{} {}", get_string(finding, "severity"), get_string(finding, "rule")))
            .collect();
        assert_eq!(
            actual,
            Vec::from_iter(affected_versions.contains(version).then_some(expected)),
            "version {version:?}"
        );
    }
}

fn build_queued_job(pod_template: Value) -> Value {
    build_job("ml", "train").with_queue("main").with_patch(json!({"spec": {"template": pod_template}}))
}

fn build_annotated_job(pod_annotations: &[(&str, &str)]) -> Value {
    let annotations = pod_annotations.iter().map(|(name, value)| (format!("kueue.x-k8s.io/{name}"), *value));
    build_queued_job(json!({"metadata": {"annotations": Value::from_iter(annotations)}}))
}

fn build_job_with_resources(resources: Value) -> Value {
    build_queued_job(json!({"spec": {"containers": [{"name": "main", "resources": resources}]}}))
}

fn convert_to_app(job: Value, kind: &str) -> Value {
    job.with_patch(json!({"apiVersion": "apps/v1", "kind": kind}))
}

fn build_queued_job_set(pod_set_count: usize) -> Value {
    let job_set = build_job_set("ml", "train").with_queue("main");
    let jobs = (0..pod_set_count)
        .map(|index| job_set["spec"]["replicatedJobs"][0].clone().with_patch(json!({"name": format!("set-{index}")})));
    job_set.clone().with_patch(json!({"spec": {"replicatedJobs": Vec::from_iter(jobs)}}))
}

#[test]
fn pod_set_limit_follows_version() {
    let expected = "warn too-many-pod-sets";
    assert_finding(&create_project(&build_queued_job_set(9), &[]), "", expected, &["0.17.8"], &["0.18.0"]);
    assert_finding(
        &create_project(&build_queued_job_set(11), &[]),
        "",
        expected,
        &["0.18.11"],
        &["0.19.0", UNKNOWN_VERSION],
    );
    assert_finding(
        &create_project(&build_queued_job_set(19), &[]),
        "",
        expected,
        &["0.20.0", "0.21.0", UNKNOWN_VERSION],
        &[],
    );
}

#[test]
fn gate_defaults_follow_version_and_stage() {
    let elastic =
        create_project(&build_queued_job(json!({})).with_annotation("kueue.x-k8s.io/elastic-job", "true"), &[]);
    for (version, gates, expected) in [
        (UNKNOWN_VERSION, "", true),
        ("0.18.0", "", true),
        ("0.17.8", "", false),
        ("0.17.8", "AllAlpha=true", true),
        ("0.12.0", "AllAlpha=true", false),
        ("0.18.0", "AllAlpha=false", true),
        (UNKNOWN_VERSION, "AllBeta=false", false),
        ("0.20.0", "AllBeta=false,ElasticJobsViaWorkloadSlices=true", true),
    ] {
        let report = check_with_version(&elastic, version, &format!("--show-mutations --feature-gates={gates}"));
        assert_eq!(report["mutations"].to_string().contains("elastic-job"), expected, "{version} {gates}");
    }
    let unclassed = create_project(&build_queued_job(json!({})), &[build_priority_class("default")]);
    for (version, expected) in [(UNKNOWN_VERSION, false), ("0.19.16", false), ("0.20.0", true), ("0.21.0", true)] {
        let report = check_with_version(&unclassed, version, "--show-mutations");
        assert_eq!(report["mutations"].to_string().contains("priority-class"), expected, "{version}");
    }
}

#[test]
fn key_is_unknown_only_in_versions_that_lack_it() {
    let create_annotated = |key: &str| create_project(&build_queued_job(json!({})).with_annotation(key, "{}"), &[]);
    let expected = "warn unknown-key";
    assert_finding(
        &create_annotated("kueue.x-k8s.io/wait-for-pods-ready"),
        "",
        expected,
        &["0.19.16"],
        &["0.20.0", UNKNOWN_VERSION],
    );
    assert_finding(
        &create_annotated("kueue.x-k8s.io/novel"),
        "",
        expected,
        &["0.20.11", UNKNOWN_VERSION],
        &["0.21.0", "0.17.0"],
    );
    assert_finding(&create_annotated("kueue.k8s.io/elastic-job"), "", expected, &["0.21.0"], &[]);
}

#[test]
fn limit_precedes_default_request_from_patch_release() {
    let range = [build_limit_range("ml", "a", json!({"type": "Container", "defaultRequest": {"cpu": "2"}}))];
    let create_limited = |cpu: u32| create_project(&build_job_with_resources(json!({"limits": {"cpu": cpu}})), &range);
    let (before, after) = (["0.18.6", "0.19.0", "0.19.2"], ["0.18.7", "0.19.3", "0.20.0"]);
    assert_finding(
        &create_limited(1),
        "",
        "warn invalid-resources",
        &before,
        &[&after[..], &[UNKNOWN_VERSION]].concat(),
    );
    assert_finding(&create_limited(41), "", "warn exceeds-quota", &after, &[&before[..], &[UNKNOWN_VERSION]].concat());
}

#[test]
fn pod_level_limit_counts_from_patch_release() {
    let project = create_project(&build_queued_job(json!({"spec": {"resources": {"limits": {"cpu": 41}}}})), &[]);
    assert_finding(&project, "", "warn exceeds-quota", &["0.18.3", "0.19.0"], &["0.18.2", UNKNOWN_VERSION]);
}

#[test]
fn excluded_resource_is_transformed_from_patch_release() {
    let transformation = json!({"input": "example.com/gpu", "outputs": {"cpu": 10}});
    let config = [build_config(
        json!({"resources": {"excludeResourcePrefixes": ["example.com/"], "transformations": [transformation]}}),
    )];
    let create_with_gpus = |count: u32| {
        create_project(&build_job_with_resources(json!({"requests": {"example.com/gpu": count}})), &config)
    };
    assert_finding(
        &create_with_gpus(5),
        "",
        "warn exceeds-quota",
        &["0.18.10", "0.19.6"],
        &["0.19.5", UNKNOWN_VERSION],
    );
    assert_eq!(get_rule_names(&check_with_version(&create_with_gpus(4), "0.20.0", "")), NO_FINDINGS);
}

#[test]
fn dynamic_quota_suppresses_quota_warning() {
    let project = create_project(&build_job_with_resources(json!({"requests": {"cpu": 41}})), &[]);
    assert_finding(&project, "--feature-gates AllAlpha=true", "warn exceeds-quota", &["0.19.16"], &["0.20.0"]);
}

/// The queue's flavor has a Topology with the levels `block` and `rack`.
fn create_topology_project(object: &Value) -> Project {
    let [flavor, _] = build_quota_objects();
    let levels = json!([{"nodeLabel": "block"}, {"nodeLabel": "rack"}]);
    let topology = flavor.clone().with_patch(json!({"kind": "Topology", "spec": {"levels": levels}}));
    let flavor = flavor.with_patch(json!({"spec": {"topologyName": topology["metadata"]["name"]}}));
    create_project(object, &[topology, flavor])
}

#[test]
fn pod_set_group_may_have_slices_from_0_20() {
    let job = build_annotated_job(&[
        ("podset-group-name", "all"),
        ("podset-required-topology", "block"),
        ("podset-slice-required-topology", "rack"),
        ("podset-slice-size", "1"),
    ]);
    assert_finding(
        &create_topology_project(&job),
        "",
        "deny topology-group",
        &["0.19.16", UNKNOWN_VERSION],
        &["0.20.0"],
    );
    let deployment = create_topology_project(&convert_to_app(job, "Deployment"));
    assert_finding(&deployment, "", "warn topology-group", &["0.19.16"], &["0.20.0", UNKNOWN_VERSION]);
}

#[test]
fn topology_validation_follows_patch_release() {
    let offset = create_topology_project(&build_annotated_job(&[("pod-index-offset", "-1")]));
    assert_finding(&offset, "", "deny topology", &["0.18.9", "0.19.5"], &["0.19.4", UNKNOWN_VERSION]);

    let constrained = create_topology_project(&build_annotated_job(&[("podset-unconstrained-topology", "false")]));
    let list_rules = |version, flags| get_rule_names(&check_with_version(&constrained, version, flags)).join(" ");
    // No flavor matches this request, even where Kueue's webhook allows it.
    assert_eq!(list_rules("0.19.6", "--feature-gates AllAlpha=true"), "topology no-matching-flavor");
    assert_eq!(list_rules("0.19.5", "--feature-gates AllAlpha=true"), "no-matching-flavor");
    assert_eq!(list_rules("0.20.11", ""), "no-matching-flavor");

    let layers = r#"[{"topology": "block", "size": 4}, {"topology": "rack", "size": 2}]"#;
    let create_sliced = |parallelism: u32| {
        let job = build_annotated_job(&[("podset-slice-required-topology-constraints", layers)]);
        create_topology_project(&job.with_patch(json!({"spec": {"parallelism": parallelism}})))
    };
    assert_finding(&create_sliced(6), "", "deny topology-slices", &["0.18.0", "0.19.6"], &["0.19.5", UNKNOWN_VERSION]);
    assert_eq!(get_rule_names(&check_with_version(&create_sliced(8), "0.20.0", "")), NO_FINDINGS);

    let malformed = build_annotated_job(&[("podset-unconstrained-topology", "maybe")]);
    let stateful_set = create_project(&convert_to_app(malformed, "StatefulSet"), &[]);
    assert_finding(&stateful_set, "", "deny topology", &["0.18.10", "0.19.6", "0.20.0"], &[]);
    assert_finding(&stateful_set, "", "warn topology", &["0.19.5", UNKNOWN_VERSION], &[]);
}

#[test]
fn stateful_set_grows_through_zero_from_patch_release() {
    let status = json!({"conditions": [{"type": "QuotaReserved", "status": "False", "reason": "OnHold"}]});
    let workload = build_workload("ml", "statefulset-web-3eb15")
        .with_patch(json!({"spec": {"podSets": [{"count": 2}]}, "status": status}));
    let build_sized = |replicas: u32| {
        let stateful_set = build_app("StatefulSet", "ml", "web").with_queue("main").with_uid("uid-web");
        stateful_set.with_patch(json!({"spec": {"replicas": replicas}}))
    };
    let project = create_project(&build_sized(3), &[workload]);
    project.write("old.yaml", build_sized(0).to_string());
    assert_finding(
        &project,
        "--old old.yaml",
        "warn statefulset-change",
        &["0.18.7", "0.19.3"],
        &["0.18.8", "0.19.4", UNKNOWN_VERSION],
    );
    project.write("old.yaml", build_sized(2).to_string());
    for (version, expected_fix) in
        [("0.19.4", "Scale it to 0 first"), (UNKNOWN_VERSION, "Delete it and create it again")]
    {
        let report = check_with_version(&project, version, "--old old.yaml");
        assert!(get_string(&get_findings(&report)[0], "message").contains(expected_fix), "{report}");
    }
}

#[test]
fn release_settings_enable_kubeflow_v1_in_0_18() {
    let spec = json!({"tfReplicaSpecs": {"Worker": {"template": build_job("ml", "a")["spec"]["template"]}}});
    let job = build_training("ml", "a")
        .with_queue("main")
        .with_patch(json!({"apiVersion": "kubeflow.org/v1", "kind": "TFJob", "spec": spec}));
    assert_finding(&create_project(&job, &[]), "", "warn integration-disabled", &["0.19.0"], &["0.18.11"]);
}

#[test]
fn invalid_version_flag_is_rejected() {
    let error = Project::with_job_file(format_job("main")).run_expecting_error("check . --kueue-version main");
    assert!(error.contains(r#""main" is not a release version"#), "{error}");
}

/// A Deployment that mounts the ConfigMap of the same name, and that ConfigMap.
fn build_controller(name: &str, image: &str, arguments: &[&str], config_text: &str) -> [Value; 2] {
    let (metadata, labels) = (json!({"name": name, "namespace": "kueue-system"}), json!({"app": name}));
    let container = json!({"name": "main", "image": image, "args": arguments, "volumeMounts": [{"name": "config", "mountPath": "/etc/config"}]});
    let pod = json!({"containers": [container], "volumes": [{"name": "config", "configMap": {"name": name}}]});
    let spec = json!({"selector": {"matchLabels": labels}, "template": {"metadata": {"labels": labels}, "spec": pod}});
    [
        json!({"apiVersion": "apps/v1", "kind": "Deployment", "metadata": metadata, "spec": spec}),
        json!({"apiVersion": "v1", "kind": "ConfigMap", "metadata": metadata, "data": {"a.yaml": config_text}}),
    ]
}

#[test]
fn version_is_read_from_cluster_and_kept_in_snapshot() {
    let cluster = Cluster::start();
    let (config, config_flag) = (build_config(json!({})).to_string(), "--config=/etc/config/a.yaml");
    // The first two are listed before Kueue's, and must not be mistaken for it.
    let controllers = [
        build_controller("a-linter", "linter:v0.20.0", &[config_flag], "allow: config.kueue.x-k8s.io/v1beta2"),
        build_controller("a-usher", "kueue-usher:v0.1.0", &["serve", config_flag], &config),
        build_controller("manager", "registry.k8s.io/kueue/kueue:v0.18.4", &[config_flag], &config),
    ];
    for object in build_team_objects("ml", &["main"]).iter().chain(controllers.as_flattened()) {
        cluster.api.create(object).assert_success();
    }
    let project = Project::with_job_file(build_queued_job_set(11).to_string());
    project.write("config.yaml", &config);
    let kubeconfig_flag = format!("--kubeconfig {}", cluster.kubeconfig.display());
    let take_snapshot =
        |flags: &str| project.run(&format!("snapshot {kubeconfig_flag} {flags}")).assert_success().stdout;

    let snapshot = take_snapshot("");
    assert!(snapshot.contains("kueueVersion: v0.18.4"), "{snapshot}");
    project.write("state.yaml", snapshot);
    for source in [format!("--cluster {kubeconfig_flag}"), "--state state.yaml".to_owned()] {
        for config_flag in ["", "--config config.yaml"] {
            let arguments = format!("job.yaml {source} {config_flag}");
            assert_eq!(get_rule_names(&project.get_report(&arguments)), ["too-many-pod-sets"], "{arguments}");
            assert_eq!(
                project.locate_findings(&format!("{arguments} --kueue-version 0.19.2")),
                NO_FINDINGS,
                "{arguments}"
            );
        }
    }
    cluster.run_kubectl(&["delete", "configmap", "manager", "-n", "kueue-system"], "").assert_success();
    for flags in ["", "--config config.yaml"] {
        assert!(take_snapshot(flags).contains("kueueVersion: v0.18.4"), "{flags}");
    }
}
