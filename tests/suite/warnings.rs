//! Warnings about inadmissible or misconfigured jobs. Each is paired with the nearest case that has no warning.

use serde_json::{Value, json};

use crate::support::*;

fn build_queued_job() -> Value {
    build_job("ml", "train").with_queue("main")
}

fn build_job_with_pod_spec(spec: Value) -> Value {
    build_queued_job().with_patch(json!({"spec": {"template": {"spec": spec}}}))
}

fn build_job_with_resources(resources: Value) -> Value {
    build_job_with_pod_spec(json!({"containers": [{"name": "main", "resources": resources}]}))
}

fn build_job_with_cpu(amount: &str) -> Value {
    build_job_with_resources(json!({"requests": {"cpu": amount}}))
}

/// The objects of namespace `ml`, with `patch` applied to the object of `kind`.
fn build_patched_state(kind: &str, patch: Value) -> Vec<Value> {
    let apply_patch = |object: Value| if object["kind"] == kind { object.with_patch(patch.clone()) } else { object };
    build_team_objects("ml", &["main"]).into_iter().map(apply_patch).collect()
}

#[track_caller]
fn assert_warning(state: &[Value], valid_job: Value, warned_job: Value, warning: &str) {
    let server = Server::configure_with_state(state).start();
    server.create(&valid_job).assert_no_findings();
    let verdict = server.create(&warned_job);
    assert_eq!(verdict.warnings, [warning]);
    verdict.assert_allowed();
}

#[test]
fn misspelled_queue_or_class_suggests_nearest_name() {
    let state =
        [build_team_objects("ml", &["main"]), vec![build_priority_class("high"), build_local_queue("other", "mian-2")]]
            .concat();
    let warning = "LocalQueue \"mian\" does not exist in namespace \"ml\", so Job \"train\" will not start. Did you \
        mean \"main\"? [queue-not-found]";
    assert_warning(&state, build_queued_job(), build_queued_job().with_queue("mian"), warning);
    let build_with_class = |name| build_queued_job().with_label(PRIORITY_CLASS_LABEL, name);
    let warning = "WorkloadPriorityClass \"hihg\" does not exist, so Job \"train\" will not start. Did you mean \
        \"high\"? [priority-class-not-found]";
    assert_warning(&state, build_with_class("high"), build_with_class("hihg"), warning);
}

#[test]
fn inactive_queue_reports_only_root_cause() {
    let flavors = json!([{"coveredResources": ["cpu"], "flavors": [{"name": "standrad", "resources": []}]}]);
    let state = build_patched_state("ClusterQueue", json!({"spec": {"resourceGroups": flavors}}));
    let warning = "ClusterQueue \"shared\" uses ResourceFlavor \"standrad\", which does not exist, so Job \"train\" \
        will not start. Did you mean \"standard\"? [queue-inactive]";
    assert_warning(&state, build_job("ml", "unqueued"), build_job_with_cpu("999"), warning);
}

#[test]
fn unselected_namespace_warns() {
    let mut state =
        build_patched_state("ClusterQueue", json!({"spec": {"namespaceSelector": {"matchLabels": {"team": "web"}}}}));
    state.extend([build_namespace("web").with_label("team", "web"), build_local_queue("web", "main")]);
    let warning = "ClusterQueue \"shared\" does not admit namespace \"ml\", so Job \"train\" will not start. Use \
        another queue, or have its namespaceSelector (on team) widened. [namespace-not-admitted]";
    assert_warning(&state, build_job("web", "a").with_queue("main"), build_queued_job(), warning);
}

#[test]
fn quota_sums_all_pods_and_defaults_requests_to_limits() {
    let build_sized = |pod_count: i32| {
        build_job_with_resources(json!({"limits": {"cpu": "10"}}))
            .with_patch(json!({"spec": {"parallelism": pod_count}}))
    };
    let state = build_team_objects("ml", &["main"]);
    let warning = "Job \"train\" needs 50 cpu, but ClusterQueue \"shared\" can give at most 40, so it will not start. \
        Ask for less, or use another queue. To change its Pods, create it again. [exceeds-quota]";
    assert_warning(&state, build_sized(4), build_sized(5), warning);
    let build_with_minimum = |minimum| build_sized(9).with_annotation("kueue.x-k8s.io/job-min-parallelism", minimum);
    let warning = "Job \"train\" needs 50 cpu even at its minimum of 5 Pods, but ClusterQueue \"shared\" can give at \
        most 40, so it will not start. Ask for less, or use another queue. To change its Pods, create it again. \
        [exceeds-quota]";
    assert_warning(&state, build_with_minimum("4"), build_with_minimum("5"), warning);
}

#[test]
fn sidecar_requests_are_added_but_init_container_requests_are_not() {
    let build_with_init_container = |policy: Value| {
        build_job_with_pod_spec(
            json!({"initContainers": [{"name": "i", "restartPolicy": policy, "resources": {"requests": {"cpu": 40}}}]}),
        )
    };
    let warning = "Job \"train\" needs 41 cpu, but ClusterQueue \"shared\" can give at most 40, so it will not start. \
        Ask for less, or use another queue. To change its Pods, create it again. [exceeds-quota]";
    assert_warning(
        &build_team_objects("ml", &["main"]),
        build_with_init_container(Value::Null),
        build_with_init_container(json!("Always")),
        warning,
    );
}

#[test]
fn quota_includes_lendable_cohort_quota() {
    let mut state = build_patched_state("ClusterQueue", json!({"spec": {"cohortName": "all"}}));
    let lending_flavors =
        json!([{"name": "standard", "resources": [{"name": "cpu", "nominalQuota": 100, "lendingLimit": 10}]}]);
    let spec = json!({"resourceGroups": [{"coveredResources": ["cpu"], "flavors": lending_flavors}]});
    state.push(state[1].clone().with_patch(json!({"metadata": {"name": "neighbour"}, "spec": spec})));
    let warning = "Job \"train\" needs 50.001 cpu, but ClusterQueue \"shared\" can give at most 50, so it will not \
        start. Ask for less, or use another queue. To change its Pods, create it again. [exceeds-quota]";
    assert_warning(&state, build_job_with_cpu("50"), build_job_with_cpu("50001m"), warning);
}

#[test]
fn uncovered_resource_warns() {
    let build_with_gpus =
        |count: i32| build_job_with_resources(json!({"requests": {"cpu": 1, "example.com/gpu": count}}));
    let warning = "Job \"train\" needs example.com/gpu, but ClusterQueue \"shared\" has no quota for it, so it will \
        not start. Use another queue, or drop the request. To change its Pods, create it again. \
        [resource-not-covered]";
    assert_warning(&build_team_objects("ml", &["main"]), build_job_with_cpu("1"), build_with_gpus(1), warning);
}

#[test]
fn flavor_must_match_node_selector_and_tolerations() {
    let state = build_patched_state("ResourceFlavor", json!({"spec": {"nodeLabels": {"zone": "a"}}}));
    let build_with_zone =
        |name: &str| build_job_with_pod_spec(json!({"nodeSelector": {"zone": name, "unknown-to-kueue": "x"}}));
    let warning = "No flavor of ClusterQueue \"shared\" suits Job \"train\", so it will not start: \"standard\" has \
        zone=a, not b. Select nodes with zone=a, or use another queue. To change its Pods, create it again. \
        [no-matching-flavor]";
    assert_warning(&state, build_with_zone("a"), build_with_zone("b"), warning);
    let state = build_patched_state(
        "ResourceFlavor",
        json!({"spec": {"nodeTaints": [{"key": "spot", "effect": "NoSchedule"}]}}),
    );
    let warning = "No flavor of ClusterQueue \"shared\" suits Job \"train\", so it will not start. Add the toleration \
        {key: spot, operator: Exists, effect: NoSchedule}, or use another queue. To change its Pods, create it \
        again. [no-matching-flavor]";
    assert_warning(
        &state,
        build_job_with_pod_spec(json!({"tolerations": [{"operator": "Exists"}]})),
        build_queued_job(),
        warning,
    );
}

#[test]
fn request_outside_limit_range_warns() {
    let range = build_limit_range("ml", "cap", json!({"type": "Container", "max": {"cpu": "8"}}));
    let warning = "Container \"main\" requests 9 cpu, above the maximum of 8 in LimitRange \"cap\", so Job \"train\" \
        will not start. Lower it. To change its Pods, create it again. [invalid-resources]";
    assert_warning(
        &[build_team_objects("ml", &["main"]), vec![range]].concat(),
        build_job_with_cpu("8"),
        build_job_with_cpu("9"),
        warning,
    );
}

#[test]
fn misplaced_or_unknown_key_warns() {
    let state = build_team_objects("ml", &["main"]);
    let on_template = json!({"metadata": {"labels": {"a": "b"}}, "spec": {"template": {"metadata": {"labels": {QUEUE_LABEL: "main"}}}}});
    let warning = "The label kueue.x-k8s.io/queue-name in spec.template.metadata does not queue Job \"a\". Move it to \
        metadata.labels. [misplaced-key]";
    assert_warning(&state, build_queued_job(), build_job("ml", "a").with_patch(on_template), warning);
    let warning = "Kueue does not know the label \"kueue.x-k8s.io/queue\" of Job \"a\", and ignores it. Did you mean \
        kueue.x-k8s.io/queue-name? [unknown-key]";
    assert_warning(
        &state,
        build_queued_job().with_label("kueue.x-k8s.io/podset", "main"),
        build_job("ml", "a").with_label("kueue.x-k8s.io/queue", "main"),
        warning,
    );
}

#[test]
fn other_kinds_are_validated_but_not_mutated() {
    let config =
        &format_kueue_config("integrations: {frameworks: [batch/job], externalFrameworks: [Training.v1.example.com]}");
    let server = Server::configure_with_state(&build_team_objects("ml", &["main", "default"]))
        .with_file("--config", config)
        .start();
    let job = build_training("ml", "a");
    assert_eq!(server.create(&job).assert_allowed(), job);
    server.create(&job.with_queue("mian")).assert_warned_by("queue-not-found");
}

#[test]
fn built_in_kind_in_external_frameworks_is_only_an_owner() {
    let config = &format_kueue_config(
        "integrations: {frameworks: [batch/job], externalFrameworks: [JobSet.v1alpha2.jobset.x-k8s.io]}",
    );
    let owner = build_job_set("ml", "train").with_queue("main").with_uid("uid-train");
    let state = [build_team_objects("ml", &["main", "default"]), vec![owner.clone()]].concat();
    let server = Server::configure_with_state(&state).with_file("--config", config).start();
    for job_set in [owner.clone(), build_job_set("ml", "unlabelled"), owner.clone().with_queue("Not_A_Queue")] {
        assert_eq!(server.create(&job_set).assert_allowed(), job_set);
    }
    let child = server.create(&build_job("ml", "child").with_owner(&owner)).assert_allowed();
    assert_eq!((is_suspended(&child), get_label(&child, QUEUE_LABEL)), (false, None));
}

#[test]
fn kubectl_warns_of_inadmissible_job_but_not_of_job_applied_with_its_queue() {
    let cluster = Cluster::start();
    let _server = cluster.start_server();
    for round in 0..5 {
        let name = format!("team-{round}");
        let name_patch = json!({"metadata": {"name": name}});
        let [flavor, shared] = build_quota_objects();
        let queue = build_local_queue(&name, "main").with_patch(json!({"spec": {"clusterQueue": name}}));
        let objects = [
            build_namespace(&name),
            flavor,
            shared.with_patch(name_patch),
            queue,
            build_job(&name, "a").with_queue("main"),
        ];
        let applied = cluster
            .run_kubectl(&["apply", "-f", "-"], &objects.map(|object| object.to_string()).concat())
            .assert_success();
        assert_eq!(applied.stderr, "");
    }
    let oversized_job = build_job_with_cpu("64").with_patch(json!({"metadata": {"namespace": "team-0"}}));
    let oversized_job = oversized_job.to_string().replace(r#""resources""#, r#""image":"i","resources""#);
    let warning =
        r#"Warning: Job "train" needs 64 cpu, but ClusterQueue "team-0" can give at most 40, so it will not start."#;
    let applied = cluster.run_kubectl(&["apply", "-f", "-"], &oversized_job).assert_success();
    assert!(applied.stderr.starts_with(warning) && applied.stderr.lines().count() == 1, "{}", applied.stderr);
}

#[test]
fn failed_namespace_lookup_fails_only_queued_job() {
    let cluster = Cluster::start();
    cluster.api.create(&build_namespace("ml")).assert_success();
    let proxy = Proxy::start(&cluster);
    let config = &format_kueue_config("managedJobsNamespaceSelector: {matchLabels: {queued: \"yes\"}}");
    let builder = Server::configure_with_proxy(&proxy, &cluster);
    let server = builder.with_file("--config", config).start();
    proxy.inject_faults(|path| path.contains("/namespaces/ml").then_some(Fault::Status(500)));
    let get_status = |job: Value| server.post("/mutate", build_create_review(&job).to_string()).status();
    assert_eq!(get_status(build_queued_job()), 503);
    assert_eq!(get_status(build_job("ml", "a").with_annotation(QUEUE_LABEL, "main")), 503);
    assert_eq!(get_status(build_job("ml", "a")), 200);
}

#[test]
fn suspend_hint_requires_a_workload() {
    let server = Server::configure_with_state(&build_team_objects("ml", &["main", "other"])).start();
    for job in [build_job("ml", "train"), build_job_set("ml", "train")] {
        let moved = job.clone().with_queue("other");
        let expected_fix = "set its Workload's spec.active to false. Then change the label and the Workload's spec.queueName, and set spec.active to true.";
        assert!(
            server
                .update(&job.clone().with_queue("main"), &moved)
                .assert_denied_by("queue-change")
                .contains(expected_fix)
        );
        assert!(!server.update(&job, &moved).assert_denied_by("queue-change").contains("spec.active"));
    }
}

fn build_suspended_job(pod_count: i32) -> Value {
    build_queued_job().with_patch(json!({"spec": {"parallelism": pod_count, "suspend": true}}))
}

#[test]
fn update_that_reduces_existing_violation_is_allowed() {
    let server = Server::configure_with_state(&build_team_objects("ml", &["main", "other"]))
        .with_file("--policy", "rules: {exceeds-quota: deny}")
        .start();
    let shrunk = server.update(&build_suspended_job(60), &build_suspended_job(50));
    assert!(shrunk.is_allowed && shrunk.assert_warned_by("exceeds-quota").contains("50 cpu"));
    server.update(&build_suspended_job(40), &build_suspended_job(50)).assert_denied_by("exceeds-quota");
    server
        .update(&build_suspended_job(60), &build_suspended_job(50).with_queue("other"))
        .assert_denied_by("exceeds-quota");
}

#[test]
fn running_elastic_job_warns_only_about_added_pods() {
    let server = Server::configure_with_state(&build_team_objects("ml", &["main"])).start();
    let build_elastic_job = |pod_count, suspended| {
        build_suspended_job(pod_count).with_annotation("kueue.x-k8s.io/elastic-job", "true").with_suspend(suspended)
    };
    let scale_up = |pod_count, suspended| {
        server.update(&build_elastic_job(2, suspended), &build_elastic_job(pod_count, suspended))
    };
    scale_up(40, false).assert_no_findings();
    assert!(scale_up(41, false).assert_warned_by("exceeds-quota").contains("so the added Pods will not start"));
    assert!(scale_up(41, true).assert_warned_by("exceeds-quota").contains("so it will not start"));
}

#[test]
fn pod_may_gain_toleration_for_excluded_resource() {
    let taints = json!([{"key": "example.com/gpu", "effect": "NoSchedule"}]);
    let state = build_patched_state("ResourceFlavor", json!({"spec": {"nodeTaints": taints}}));
    let build_requesting_pod = |requests| {
        build_pod("ml", "a")
            .with_queue("main")
            .with_patch(json!({"spec": {"containers": [{"resources": {"requests": requests}}]}}))
    };
    for resources in
        ["excludeResourcePrefixes: [example.com/]", "deviceClassMappings: [{name: a, deviceClassNames: [b]}]"]
    {
        let config = format!(
            "apiVersion: config.kueue.x-k8s.io/v1beta2\nkind: Configuration\n\
             integrations: {{frameworks: [pod]}}\nresources: {{{resources}}}"
        );
        let server = Server::configure_with_state(&state).with_file("--config", &config).start();
        server.create(&build_requesting_pod(json!({"cpu": 1, "example.com/gpu": 1}))).assert_no_findings();
        server.create(&build_requesting_pod(json!({"cpu": 1}))).assert_warned_by("no-matching-flavor");
    }
}

/// The objects of namespace `ml`, with nominal quotas of `resource` in the flavors `standard` and `spot`, which is
/// tainted.
fn build_state_with_spot_flavor(resource: &str, amounts: [i32; 2]) -> Vec<Value> {
    let build_flavor_quota =
        |name, amount| json!({"name": name, "resources": [{"name": resource, "nominalQuota": amount}]});
    let flavors = [build_flavor_quota("standard", amounts[0]), build_flavor_quota("spot", amounts[1])];
    let groups = json!([{"coveredResources": [resource], "flavors": flavors}]);
    let mut state = build_patched_state("ClusterQueue", json!({"spec": {"resourceGroups": groups}}));
    let taints = json!([{"key": "spot", "effect": "NoSchedule"}]);
    state.push(state[0].clone().with_patch(json!({"metadata": {"name": "spot"}, "spec": {"nodeTaints": taints}})));
    state
}

#[test]
fn pod_group_size_counts_only_if_total_requests_are_known() {
    let build_member = |size| {
        build_pod("ml", "a")
            .with_queue("main")
            .with_label("kueue.x-k8s.io/pod-group-name", "all")
            .with_annotation("kueue.x-k8s.io/pod-group-total-count", size)
    };
    let build_fast_admission_member =
        |size| build_member(size).with_annotation("kueue.x-k8s.io/pod-group-fast-admission", "true");
    let warning = "The group of 41 with Pod \"a\" needs 41 cpu, but ClusterQueue \"shared\" can give at most 40, so \
        it will not start. Ask for less, or use another queue. To change its Pods, create it again. [exceeds-quota]";
    assert_warning(
        &build_team_objects("ml", &["main"]),
        build_fast_admission_member("40"),
        build_fast_admission_member("41"),
        warning,
    );
    assert_warning(
        &build_team_objects("ml", &["main"]),
        build_member("41"),
        build_fast_admission_member("41"),
        warning,
    );
    let build_member_without_requests =
        |size| build_member(size).with_patch(json!({"spec": {"containers": [{"name": "main"}]}}));
    let warning = "The group of 6 with Pod \"a\" needs 6 pods, but ClusterQueue \"shared\" can give at most 5, so it \
        will not start. Ask for less, or use another queue. To change its Pods, create it again. [exceeds-quota]";
    assert_warning(
        &build_state_with_spot_flavor("pods", [3, 2]),
        build_member_without_requests("5"),
        build_member_without_requests("6"),
        warning,
    );
}

#[test]
fn excluded_flavor_with_enough_quota_is_suggested() {
    let state = build_state_with_spot_flavor("cpu", [4, 40]);
    let warning = "Job \"train\" needs 5 cpu, but ClusterQueue \"shared\" can give at most 4 in flavor \"standard\", \
        so it will not start. Add the toleration {key: spot, operator: Exists, effect: NoSchedule} to use flavor \
        \"spot\", or ask for less. [exceeds-quota]";
    assert_warning(&state, build_job_with_cpu("4"), build_job_with_cpu("5"), warning);
    assert!(
        Server::configure_with_state(&state)
            .start()
            .create(&build_job_with_cpu("41"))
            .assert_warned_by("exceeds-quota")
            .contains("another queue")
    );
}

#[test]
fn warning_names_unmatched_selector_requirement() {
    let selector = json!({"matchLabels": {"team": "a", "tier": "gold"}});
    let mut state = build_patched_state("ClusterQueue", json!({"spec": {"namespaceSelector": selector}}));
    state.extend([build_namespace("web").with_label("team", "a"), build_local_queue("web", "main")]);
    let server = Server::configure_with_state(&state).start();
    assert!(server.create(&build_queued_job()).assert_warned_by("namespace-not-admitted").contains("(on team)"));
    assert!(
        server
            .create(&build_job("web", "a").with_queue("main"))
            .assert_warned_by("namespace-not-admitted")
            .contains("(on tier)")
    );
}

#[test]
fn defaulted_request_is_attributed_to_limit_range() {
    let range = build_limit_range("ml", "a", json!({"type": "Container", "default": {"memory": "1Gi"}}));
    let server = Server::configure_with_state(&[build_team_objects("ml", &["main"]), vec![range]].concat()).start();
    let mentions_limit_range =
        |job| server.create(&job).assert_warned_by("resource-not-covered").contains("LimitRange");
    assert!(
        mentions_limit_range(build_queued_job())
            && !mentions_limit_range(build_job_with_resources(json!({"requests": {"memory": "1Mi"}})))
    );
}

#[test]
fn job_cannot_resume_and_change_queue_in_one_update() {
    let server = Server::configure_with_state(&build_team_objects("ml", &["main", "other"])).start();
    let change_queue = |suspended| {
        server.update(
            &build_queued_job().with_suspend(true),
            &build_queued_job().with_queue("other").with_suspend(suspended),
        )
    };
    change_queue(true).assert_allowed();
    let expected_message = r#"cannot be resumed and moved from queue "main" to "other" in one update."#;
    assert!(change_queue(false).assert_denied_by("queue-change").contains(expected_message));
}

#[test]
fn finding_limit_distinguishes_existing_from_new_violations() {
    let build_invalid_job_set = |invalid_indexes: std::ops::Range<usize>| {
        let build_replicated_job = |index| {
            let annotations = json!({"kueue.x-k8s.io/podset-unconstrained-topology": if invalid_indexes.contains(&index) { "yes" } else { "true" }});
            json!({"name": format!("s{index}"), "template": {"spec": {"template": {"metadata": {"annotations": annotations}}}}})
        };
        build_job_set("ml", "train")
            .with_patch(json!({"spec": {"replicatedJobs": Vec::from_iter((0..300).map(build_replicated_job))}}))
    };
    let server = Server::configure_with_state(&build_team_objects("ml", &["main"])).start();
    server.update(&build_invalid_job_set(0..299), &build_invalid_job_set(50..299)).assert_allowed();
    assert_eq!(server.update(&build_invalid_job_set(0..299), &build_invalid_job_set(0..300)).fields().len(), 1);

    let directory = tempfile::tempdir().unwrap();
    let file = directory.path().join("job-set.json");
    std::fs::write(&file, build_invalid_job_set(0..300).to_string()).unwrap();
    let report: Value =
        serde_json::from_str(&run_command(build_usher_command().args(["check", "-o", "json"]).arg(file), "").stdout)
            .unwrap();
    assert_eq!(
        report["findings"].as_array().unwrap().iter().filter(|finding| finding["rule"] == "topology").count(),
        200
    );
}

fn list_check_findings(object: &Value) -> Vec<String> {
    let output = run_command(build_usher_command().args(["check", "-o", "json", "-"]), &object.to_string()).stdout;
    let report: Value = serde_json::from_str(&output).unwrap();
    let format_finding =
        |finding: &Value| ["severity", "rule", "field"].map(|key| finding[key].as_str().unwrap()).join(" ");
    report["findings"].as_array().unwrap().iter().map(format_finding).collect()
}

#[test]
fn check_denies_metadata_that_api_server_rejects() {
    let cluster = Cluster::start();
    cluster.api.create(&build_namespace("ml")).assert_success();
    let (longest, too_long) = ("a".repeat(63), "a".repeat(64));
    let cases = [
        ("labels", "model", &*longest, true),
        ("labels", "model", &*too_long, false),
        ("labels", "model", "", true),
        ("labels", "model", "acme/large", false),
        ("labels", "Example.com/model", "a", false),
        ("annotations", "Example.com/model", "acme/large", true),
        ("annotations", "my model", "a", false),
    ];
    for (index, (map, key, value, is_valid)) in cases.into_iter().enumerate() {
        let metadata = json!({"metadata": {map: {key: value}}});
        let in_template = json!({"metadata": {"labels": {"a": "b"}}, "spec": {"template": metadata}});
        for (prefix, patch) in [("", metadata), ("spec.template.", in_template)] {
            let job = build_job("ml", &format!("job-{index}-{}", prefix.len())).with_patch(patch);
            assert_eq!(cluster.api.create(&job).is_ok(), is_valid, "{job}");
            let expected = (!is_valid).then(|| format!("deny malformed {prefix}metadata.{map}[{key}]"));
            assert_eq!(list_check_findings(&job), Vec::from_iter(expected));
        }
    }
}

#[test]
fn check_skips_label_value_with_placeholder() {
    assert_eq!(list_check_findings(&build_job("ml", "a").with_label("version", "${VERSION}")), [""; 0]);
}

#[test]
fn pod_rejected_agrees_with_api_server() {
    let cluster = Cluster::start();
    let runtime_class = json!({
        "apiVersion": "node.k8s.io/v1", "kind": "RuntimeClass", "metadata": {"name": "sandbox"}, "handler": "runsc",
        "overhead": {"podFixed": {"cpu": "100m"}}, "scheduling": {"nodeSelector": {"pool": "sandbox"}},
    });
    let priority_class = json!({
        "apiVersion": "scheduling.k8s.io/v1", "kind": "PriorityClass", "metadata": {"name": "urgent"}, "value": 900,
    });
    let objects = [
        runtime_class,
        priority_class,
        build_priority_class("high"),
        build_limit_range("ml", "ratio", json!({"type": "Container", "maxLimitRequestRatio": {"cpu": "2"}})),
        build_limit_range("ml", "total", json!({"type": "Pod", "max": {"cpu": "8"}})),
    ];
    let state = [build_team_objects("ml", &["main"]), objects.to_vec()].concat();
    cluster.api.create_all(&state);
    let server = Server::configure_with_state(&state).start();
    let build_containers = |request: &str, limit: Option<&str>| {
        let limits = limit.map_or(json!({}), |limit| json!({"cpu": limit}));
        let resources = json!({"requests": {"cpu": request}, "limits": limits});
        json!({"containers": [{"name": "main", "image": "busybox", "resources": resources}]})
    };
    let cases = [
        (json!({"priorityClassName": "urgent", "priority": 900}), true),
        (json!({"priorityClassName": "urgent", "priority": 1}), false),
        (json!({"priorityClassName": "urgnet"}), false),
        (json!({"runtimeClassName": "sandbox", "overhead": {"cpu": "0.1"}, "nodeSelector": {"pool": "sandbox"}}), true),
        (json!({"runtimeClassName": "sandbxo"}), false),
        (json!({"runtimeClassName": "sandbox", "overhead": {"cpu": "1"}}), false),
        (json!({"runtimeClassName": "sandbox", "nodeSelector": {"pool": "plain"}}), false),
        (json!({"overhead": {"cpu": "1"}}), false),
        (build_containers("4", Some("8")), true),
        (build_containers("1", Some("2001m")), false),
        (build_containers("1", None), false),
        (build_containers("5", Some("9")), false),
    ];
    for (index, (patch, is_accepted)) in cases.into_iter().enumerate() {
        let spec = build_containers("1", Some("1")).with_patch(patch);
        let pod = build_pod("ml", &format!("pod-{index}")).with_patch(json!({"spec": spec}));
        assert_eq!(cluster.api.create(&pod).is_ok(), is_accepted, "{spec}");
        let verdict = server.create(&build_job_with_pod_spec(spec).with_label(PRIORITY_CLASS_LABEL, "high"));
        let is_warned = verdict.warnings.iter().any(|warning| warning.ends_with("[pod-rejected]"));
        assert_eq!((is_warned, verdict.warnings.is_empty()), (!is_accepted, is_accepted), "{:?}", verdict.warnings);
    }
}
