//! What the cluster would reject. Each denial is followed by its nearest accepted case.

use super::*;

const QUOTA: &str = "spec.resourceGroups[0].flavors[0].resources[0]";

/// Returns the fields of the denials, separated by spaces.
fn list_denied_fields(object: &Value, old: Option<&Value>, flags: &str) -> String {
    let project = Project::new();
    project.write("new.yaml", object.to_string());
    let old_flag = old.map_or("", |old| {
        project.write("old.yaml", old.to_string());
        "--old old.yaml"
    });
    let report = project.get_report(&format!("new.yaml {old_flag} {flags}"));
    let denials = get_findings(&report).iter().filter(|finding| finding["severity"] == "deny");
    denials.map(|finding| get_string(finding, "field")).collect::<Vec<_>>().join(" ")
}

#[track_caller]
fn assert_denied_fields(kind: &str, flags: &str, cases: &[(&str, &str)]) {
    for (spec, expected) in cases {
        assert_eq!(list_denied_fields(&build_object(kind, "a", spec), None, flags), *expected, "{kind} {spec}");
    }
}

#[test]
fn every_structural_error_is_reported_at_its_line() {
    let manifest = "apiVersion: kueue.x-k8s.io/v1beta2
kind: ClusterQueue
metadata:
  name: Research
  labels: {tier: 1}
spec:
  cohort: company
  queueingStrategy: FIFO
  preemption: []
  resourceGroups:
  - coveredResources: []
    flavors:
    - resources:
      - {name: memory, nominalQuota: 64GB}
";
    let report = Project::with_job_file(manifest).get_report(".");
    let format_finding =
        |finding: &Value| format!("{}:{} {}", finding["line"], finding["column"], get_string(finding, "message"));
    assert_eq!(
        get_findings(&report).iter().map(format_finding).collect::<Vec<_>>(),
        [
            r#"4:9 The field metadata.name cannot be "Research". Use a name of at most 253 lower-case letters, digits, "-" and ".", as in "research"."#,
            "5:18 The field metadata.labels[tier] cannot be the number 1. It must be a string, so put it in quotes.",
            r#"7:3 A v1beta2 ClusterQueue has no field spec.cohort. Did you mean "cohortName"?"#,
            r#"8:21 The field spec.queueingStrategy cannot be "FIFO". Use one of StrictFIFO, BestEffortFIFO."#,
            "9:3 The field spec.preemption cannot be a list of 0 items. It must be a map.",
            "11:5 The field spec.resourceGroups[0].coveredResources cannot be a list of 0 items. Its length must be at least 1.",
            r#"13:7 The field spec.resourceGroups[0].flavors[0].name has no value. Use a name of at most 253 lower-case letters, digits, "-" and "."."#,
            r#"14:38 The field spec.resourceGroups[0].flavors[0].resources[0].nominalQuota cannot be "64GB". Use a quantity such as 2, 500m or 4Gi."#,
        ]
    );
}

#[test]
fn quota_rules_differ_between_cluster_queue_and_cohort() {
    for (quota, has_parent, queue_field, cohort_field) in [
        ("nominalQuota: -1", false, "nominalQuota", "nominalQuota"),
        ("nominalQuota: 0, borrowingLimit: null", false, "", ""),
        ("nominalQuota: 1, borrowingLimit: 0", false, "borrowingLimit", "borrowingLimit"),
        ("nominalQuota: 1, borrowingLimit: 9, lendingLimit: 1000m", true, "", ""),
        ("nominalQuota: 1, lendingLimit: 1001m", true, "lendingLimit", ""),
        ("nominalQuota: 0.5", false, "", "nominalQuota"),
        ("nominalQuota: '0.5'", false, "", ""),
        ("nominalQuota: null", false, "", "nominalQuota"),
    ] {
        for (kind, parent_field, field) in
            [("ClusterQueue", "cohortName", queue_field), ("Cohort", "parentName", cohort_field)]
        {
            let spec =
                format!("{{{parent_field}: {}, {}}}", if has_parent { "p" } else { "null" }, format_groups(quota));
            let expected = if field.is_empty() { String::new() } else { format!("{QUOTA}.{field}") };
            assert_denied_fields(kind, "", &[(&spec, &expected)]);
        }
    }
}

#[test]
fn unquoted_fraction_warns_on_creation_and_is_denied_on_update() {
    let queue = build_object(
        "ClusterQueue",
        "a",
        &format!("{{namespaceSelector: {{}}, {}}}", format_groups("nominalQuota: 0.5")),
    );
    let report = Project::with_job_file(queue.to_string()).get_report(".");
    assert_eq!(summarize_findings(&report), [format!("warn invalid-queue-object ClusterQueue/a {QUOTA}.nominalQuota")]);
    assert_eq!(list_denied_fields(&queue, Some(&queue), ""), format!("{QUOTA}.nominalQuota"));
}

#[test]
fn resource_groups_must_be_consistent() {
    let build_group = |covered: &[&str], flavor: &str, resources: &[&str]| {
        let quotas: Vec<_> = resources.iter().map(|name| json!({"name": name, "nominalQuota": 1})).collect();
        json!({"coveredResources": covered, "flavors": [{"name": flavor, "resources": quotas}]})
    };
    let cpu = build_group(&["cpu"], "a", &["cpu"]);
    for (second_group, expected) in [
        (build_group(&["x", "y"], "b", &["x", "y"]), ""),
        (build_group(&["x", "y"], "b", &["y", "x"]), "spec.resourceGroups[1].flavors[0].resources[0].name"),
        (build_group(&["x", "y"], "b", &["x"]), "spec.resourceGroups[1].flavors[0].resources"),
        (build_group(&["cpu"], "b", &["cpu"]), "spec.resourceGroups[1].coveredResources[0]"),
        (build_group(&["x"], "a", &["x"]), "spec.resourceGroups[1].flavors[0].name"),
        (build_group(&["x y"], "b", &["x y"]), "spec.resourceGroups[1].coveredResources[0]"),
    ] {
        assert_denied_fields(
            "ClusterQueue",
            "",
            &[(&json!({"resourceGroups": [cpu, second_group]}).to_string(), expected)],
        );
    }
}

#[test]
fn total_sizes_limit_only_cluster_queue() {
    let build_spec = |group_count: usize, flavor_count: usize, resource_count: usize| {
        let build_group = |group: usize| {
            let names: Vec<_> = (0..resource_count).map(|index| format!("r{group}-{index}")).collect();
            let quotas: Vec<_> = names.iter().map(|name| json!({"name": name, "nominalQuota": 1})).collect();
            let flavors =
                (0..flavor_count).map(|index| json!({"name": format!("f{group}-{index}"), "resources": quotas}));
            json!({"coveredResources": names, "flavors": flavors.collect::<Value>()})
        };
        json!({"resourceGroups": (0..group_count).map(build_group).collect::<Value>()}).to_string()
    };
    let cases = [
        (&*build_spec(4, 64, 8), ""),
        (&build_spec(1, 64, 9), "spec.resourceGroups[0]"),
        (&build_spec(5, 52, 1), "spec.resourceGroups"),
        (&build_spec(5, 1, 52), "spec.resourceGroups"),
    ];
    assert_denied_fields("ClusterQueue", "", &cases);
    assert_denied_fields("Cohort", "", &cases.map(|(spec, _)| (spec, "")));
    assert_denied_fields("Cohort", "", &[(&build_spec(17, 1, 1), "spec.resourceGroups")]);
}

#[test]
fn cluster_queue_policies_are_validated() {
    let cases = [
        ("{fairSharing: {weight: 1n}}", "spec.fairSharing.weight"),
        ("{fairSharing: {weight: 2n}}", ""),
        ("{preemption: {borrowWithinCohort: {policy: LowerPriority}}}", "spec.preemption.borrowWithinCohort.policy"),
        ("{preemption: {reclaimWithinCohort: Any, borrowWithinCohort: {policy: LowerPriority}}}", ""),
        ("{flavorFungibility: {preference: BorrowingOverPreemption}}", "spec.flavorFungibility.preference"),
        ("{flavorFungibility: {preference: BorrowingOverPreemption, whenCanBorrow: TryNextFlavor}}", ""),
        (
            "{namespaceSelector: {matchExpressions: [{key: a, operator: In}]}}",
            "spec.namespaceSelector.matchExpressions[0].values",
        ),
        ("{namespaceSelector: {matchExpressions: [{key: a, operator: Exists}]}}", ""),
        ("{namespaceSelector: {matchLabels: {a: b c}}}", "spec.namespaceSelector.matchLabels[a]"),
        (
            "{admissionChecksStrategy: {admissionChecks: [{name: a}, {name: a}]}}",
            "spec.admissionChecksStrategy.admissionChecks[1].name",
        ),
        (
            "{preemption: {borrowWithinCohort: {maxPriorityThreshold: 2147483648}}}",
            "spec.preemption.borrowWithinCohort.maxPriorityThreshold",
        ),
        ("{admissionScope: {}}", "spec.admissionScope.admissionMode"),
        ("{queueingStrategy: StrictFIFO, concurrentAdmissionPolicy: {migration: {mode: TryPreferredFlavors}}}", ""),
    ];
    assert_denied_fields("ClusterQueue", "", &cases);
    let expected = "spec.resourceGroups spec.queueingStrategy";
    assert_denied_fields("ClusterQueue", "--feature-gates ConcurrentAdmission=true", &[(cases[12].0, expected)]);
}

#[test]
fn other_kinds_are_validated() {
    let flavor_cases = [
        ("{topologyName: a}", "spec.topologyName"),
        ("{topologyName: a, nodeLabels: {a: b}}", ""),
        ("{nodeLabels: {spot: true}}", "spec.nodeLabels[spot]"),
        ("{nodeTaints: [{key: a, effect: NoSchedule}, {key: a, effect: NoSchedule}]}", "spec.nodeTaints[1].key"),
        ("{nodeTaints: [{key: a, effect: NoSchedule}, {key: a, effect: NoExecute}]}", ""),
        ("{tolerations: [{value: a}]}", "spec.tolerations[0].operator"),
        ("{tolerations: [{key: a, operator: Exists, value: ''}]}", "spec.tolerations[0].value"),
        ("{tolerations: [{key: a, tolerationSeconds: 1}]}", "spec.tolerations[0].tolerationSeconds"),
        ("{tolerations: [{operator: Exists, effect: NoExecute, tolerationSeconds: 1}, {key: a, value: b c}]}", ""),
    ];
    assert_denied_fields("ResourceFlavor", "", &flavor_cases);
    assert_denied_fields(
        "ResourceFlavor",
        "--kueue-version 0.20.10",
        &[(flavor_cases[8].0, "spec.tolerations[1].value")],
    );
    let topology_cases = [
        ("{levels: [{nodeLabel: kubernetes.io/hostname}, {nodeLabel: a}]}", "spec.levels[0].nodeLabel"),
        ("{levels: [{nodeLabel: a}, {nodeLabel: a}]}", "spec.levels[1].nodeLabel"),
        ("{levels: [{nodeLabel: a}, {nodeLabel: kubernetes.io/hostname}]}", ""),
    ];
    assert_denied_fields("Topology", "", &topology_cases);
    let check_cases = [
        ("{}", "spec.controllerName"),
        ("{controllerName: a, parameters: {apiGroup: a.io, kind: Budget, name: a.b}}", "spec.parameters.name"),
        ("{controllerName: a, parameters: {apiGroup: a.io, kind: Budget, name: a}}", ""),
    ];
    assert_denied_fields("AdmissionCheck", "", &check_cases);
    assert_denied_fields(
        "MultiKueueConfig",
        "",
        &[("{clusters: [a, a]}", "spec.clusters[1]"), ("{clusters: [a]}", "")],
    );
    assert_denied_fields(
        "LocalQueue",
        "",
        &[("{clusterQueue: ''}", "spec.clusterQueue"), ("{fairSharing: {weight: -1}}", "")],
    );
    assert_denied_fields("WorkloadPriorityClass", "", &[("{value: 1}", "value spec")]);
    assert_eq!(list_denied_fields(&build_priority_class("a"), None, ""), "");
}

#[test]
fn immutable_fields_depend_on_kueue_version() {
    let [hostname, rack] = ["{nodeLabel: kubernetes.io/hostname}", "{nodeLabel: rack}"];
    let [one_level, two_levels] = [format!("{{levels: [{hostname}]}}"), format!("{{levels: [{rack}, {hostname}]}}")];
    let stale_rule = "{admissionChecksStrategy: {admissionChecks: [{name: a, onFlavors: [gone]}]}}";
    let stale_field = "spec.admissionChecksStrategy.admissionChecks[0].onFlavors[0]";
    let policy = "{concurrentAdmissionPolicy: {migration: {mode: TryPreferredFlavors}}}";
    for (kind, old_spec, spec, expected_by_version) in [
        ("LocalQueue", "{clusterQueue: a}", "{clusterQueue: b}", ["spec.clusterQueue"; 2]),
        ("LocalQueue", "{}", "{clusterQueue: b}", [""; 2]),
        // The cluster rejected the old manifest, so this is a creation.
        ("LocalQueue", "{clusterQueue: A}", "{clusterQueue: a}", [""; 2]),
        ("AdmissionCheck", "{controllerName: a}", "{controllerName: b}", ["spec.controllerName"; 2]),
        ("Topology", &one_level, &two_levels, ["spec.levels", ""]),
        (
            "ResourceFlavor",
            "{topologyName: a, nodeLabels: {a: b}}",
            "{topologyName: a, nodeLabels: {a: c}}",
            ["spec.nodeLabels", ""],
        ),
        ("ResourceFlavor", "{topologyName: a, nodeLabels: {a: b}}", "{nodeLabels: {a: b}}", ["spec.topologyName"; 2]),
        ("ResourceFlavor", "{nodeLabels: {a: b}}", "{topologyName: a, nodeLabels: {a: c}}", [""; 2]),
        ("ClusterQueue", "{}", policy, ["spec.concurrentAdmissionPolicy"; 2]),
        ("ClusterQueue", "{}", stale_rule, [stale_field; 2]),
        ("ClusterQueue", stale_rule, stale_rule, ["", stale_field]),
    ] {
        let [old, object] = [old_spec, spec].map(|spec| build_object(kind, "a", spec));
        let actual = ["", "--kueue-version 0.20"].map(|flags| list_denied_fields(&object, Some(&old), flags));
        assert_eq!(actual, expected_by_version, "{kind} from {old_spec} to {spec}");
    }
}

#[test]
fn api_version_determines_fields_and_must_be_served() {
    let spec = "{cohort: a, admissionChecks: [a], flavorFungibility: {whenCanBorrow: Borrow}}";
    let queue = build_object("ClusterQueue", "a", spec);
    let expected = "spec.cohort spec.admissionChecks spec.flavorFungibility.whenCanBorrow";
    assert_eq!(list_denied_fields(&queue, None, ""), expected);
    let queue = queue.into_v1beta1();
    for (version, expected) in [("0.10", ""), ("0.18", ""), ("0.19", ""), ("0.20", "apiVersion")] {
        assert_eq!(list_denied_fields(&queue, None, &format!("--kueue-version {version}")), expected, "{version}");
    }
    let topology = build_object("Topology", "a", "{levels: [{nodeLabel: a}]}");
    for (api_version, flags, expected) in [
        ("kueue.x-k8s.io/v1alpha1", "", "apiVersion"),
        ("kueue.x-k8s.io/v1alpha1", "--kueue-version 0.13", ""),
        ("kueue.k8s.io/v1beta2", "", "apiVersion"),
        ("example.com/v1", "", ""),
    ] {
        let topology = topology.clone().with_patch(json!({"apiVersion": api_version}));
        assert_eq!(list_denied_fields(&topology, None, flags), expected, "{api_version} {flags}");
    }
    assert_denied_fields("Localqueue", "", &[("{}", "kind")]);
}

#[test]
fn unknown_field_only_warns_in_newer_kueue() {
    let queue = build_object("LocalQueue", "a", "{clusterQueue: a, maxRunning: 1}");
    let project = Project::with_job_file(queue.to_string());
    for (version, severity) in [("0.20.11", "deny"), ("0.21", "warn")] {
        let report = project.get_report(&format!(". --kueue-version {version}"));
        assert_eq!(summarize_findings(&report), [format!("{severity} unknown-field LocalQueue/a spec.maxRunning")]);
    }
}

#[test]
fn placeholder_is_not_reported() {
    let queue = build_object("ClusterQueue", "${TEAM}", &format!("{{{}}}", format_groups("nominalQuota: '${CPU:=4}'")));
    let objects =
        [queue, build_object("LocalQueue", "a", "{clusterQueue: '${QUEUE}'}"), build_local_queue("($namespace)", "b")];
    let project = Project::new();
    project.write("queues/all.yaml", objects.map(|object| format!("---\n{object:#}\n")).concat());
    project.write("state.yaml", format_documents(&build_quota_objects()));
    assert_eq!(project.locate_findings("queues --state state.yaml"), NO_FINDINGS);
}

#[test]
fn live_object_is_old_object_and_keeps_unapplied_fields() {
    let cluster = Cluster::start();
    let flavor = build_object("ResourceFlavor", "standard", "{nodeLabels: {a: b}}");
    let queue = build_local_queue("default", "main");
    cluster
        .run_kubectl(&["apply", "--filename=-"], &format_documents(&[flavor.clone(), queue.clone()]))
        .assert_success();
    cluster.api.patch(&flavor, &json!({"spec": {"topologyName": "racks"}})).assert_success();
    let flags = format!("--cluster --kubeconfig {}", cluster.kubeconfig.display());
    for (object, expected) in [
        (flavor.clone(), ""),
        (flavor.with_patch(json!({"spec": {"topologyName": "rows"}})), "spec.topologyName"),
        (queue.with_patch(json!({"spec": {"clusterQueue": "other"}})), "spec.clusterQueue"),
    ] {
        assert_eq!(list_denied_fields(&object, None, &flags), expected, "{object}");
    }
}
