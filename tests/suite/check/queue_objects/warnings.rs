//! Queues that the cluster accepts and that admit no job.

use super::*;

const MULTIKUEUE: &str = "controllerName: kueue.x-k8s.io/multikueue";
const PROVISIONING: &str = "controllerName: kueue.x-k8s.io/provisioning-request";

fn build_check(controller: &str, config_kind: &str, config_name: &str) -> Value {
    let parameters = format!("{{apiGroup: kueue.x-k8s.io, kind: {config_kind}, name: {config_name}}}");
    build_object("AdmissionCheck", "gate", &format!("{{{controller}, parameters: {parameters}}}"))
}

fn patch_cluster_queue(spec: &str) -> Value {
    build_cluster_queue(4).with_patch(json!({"spec": parse_yaml(spec)}))
}

/// Checks `objects` against a usable state that has an object of every kind, and to which `extra_state` is added.
fn check_objects(objects: &[Value], extra_state: &[Value]) -> Vec<String> {
    let state = [
        build_namespace("ml").with_label("team", "ml"),
        build_flavor(),
        build_cluster_queue(4),
        build_object("Topology", "racks", "{levels: [{nodeLabel: rack}]}"),
        build_object("AdmissionCheck", "gate", "{controllerName: example.com/gate}"),
        build_object("ProvisioningRequestConfig", "nodes", "{}"),
        build_object("MultiKueueConfig", "workers", "{clusters: [east]}"),
        build_object("MultiKueueCluster", "east", "{}"),
    ];
    let project = Project::with_job_file(format_documents(objects));
    project.write("state.yaml", format_documents(&[&state, extra_state].concat()));
    summarize_findings(&project.get_report("job.yaml --state state.yaml"))
}

#[test]
fn problem_is_reported_once_on_nearest_checked_object() {
    let flavor = build_object("ResourceFlavor", "standard", "{topologyName: rakcs, nodeLabels: {a: b}}");
    let other_queue = build_cluster_queue(4).with_patch(json!({"metadata": {"name": "other"}}));
    let objects = [flavor, build_cluster_queue(4), build_local_queue("ml", "main")];
    let state = [objects[0].clone(), other_queue];
    for (first_index, expected) in [
        "warn missing-reference ResourceFlavor/standard spec.topologyName",
        "warn missing-reference ClusterQueue/shared spec.resourceGroups[0].flavors[0].name",
        "warn missing-reference LocalQueue/main spec.clusterQueue",
    ]
    .into_iter()
    .enumerate()
    {
        assert_eq!(check_objects(&objects[first_index..], &state), [expected]);
    }
}

#[test]
fn admission_check_problem_is_reported_at_its_cause() {
    let queue = patch_cluster_queue("{admissionChecksStrategy: {admissionChecks: [{name: gate}]}}");
    let inactive_status = json!({"status": {"conditions": [{"type": "Active", "status": "False", "message": "down"}]}});
    let multikueue_check = build_check(MULTIKUEUE, "MultiKueueConfig", "workers");
    for (objects, expected) in [
        (vec![build_check(PROVISIONING, "ProvisioningRequestConfig", "nodes")], ""),
        (
            vec![build_check(PROVISIONING, "ProvisioningRequestConfig", "gone")],
            "warn missing-reference AdmissionCheck/gate spec.parameters.name",
        ),
        (
            vec![build_check(MULTIKUEUE, "ProvisioningRequestConfig", "nodes")],
            "warn unusable-admission-check AdmissionCheck/gate spec.controllerName",
        ),
        (
            vec![multikueue_check.clone().with_patch(json!({"spec": {"parameters": {"apiGroup": "example.com"}}}))],
            "warn unusable-admission-check AdmissionCheck/gate spec.controllerName",
        ),
        (vec![multikueue_check.clone(), build_object("MultiKueueConfig", "workers", "{clusters: [west, east]}")], ""),
        (
            vec![multikueue_check, build_object("MultiKueueConfig", "workers", "{clusters: [west]}")],
            "warn missing-reference MultiKueueConfig/workers spec.clusters",
        ),
        (
            vec![build_object("AdmissionCheck", "gate", "{controllerName: a}").with_patch(inactive_status)],
            "warn unusable-admission-check AdmissionCheck/gate spec.controllerName",
        ),
    ] {
        assert_eq!(check_objects(&objects, std::slice::from_ref(&queue)).join("\n"), expected, "{objects:?}");
        assert_eq!(check_objects(&objects, &[]), NO_FINDINGS, "no queue uses {objects:?}");
    }
}

#[test]
fn cycle_is_reported_on_its_members() {
    let build_cohort = |name: &str, parent: &str| build_object("Cohort", name, &format!("{{parentName: {parent}}}"));
    let cohorts = [build_cohort("team", "a"), build_cohort("a", "b"), build_cohort("b", "a")];
    let queue = [patch_cluster_queue("{cohort: team}").into_v1beta1()];
    let expected = ["warn cohort-cycle Cohort/a spec.parentName", "warn cohort-cycle Cohort/b spec.parentName"];
    assert_eq!(check_objects(&cohorts, &queue), expected);
    assert_eq!(check_objects(&queue, &cohorts), ["warn cohort-cycle ClusterQueue/shared spec.cohort"]);
    assert_eq!(check_objects(&cohorts[..2], &queue), NO_FINDINGS);
}

#[test]
fn zero_quota_is_reported_unless_cohort_lends() {
    let queue = [build_cluster_queue(0).with_patch(json!({"spec": {"cohortName": "team"}}))];
    assert_eq!(check_objects(&queue, &[]), ["warn no-quota ClusterQueue/shared spec.resourceGroups"]);
    let cohort = build_object("Cohort", "team", &format!("{{{}}}", format_groups("nominalQuota: 1")));
    assert_eq!(check_objects(&queue, &[cohort]), NO_FINDINGS);
    // Without state, the other members of the cohort are unknown.
    assert_eq!(Project::with_job_file(format_documents(&queue)).locate_findings("."), NO_FINDINGS);
}

#[test]
fn unselected_namespace_is_reported() {
    let local_queue = build_local_queue("ml", "main");
    let select_team =
        |team: &str| patch_cluster_queue(&format!("{{namespaceSelector: {{matchLabels: {{team: {team}}}}}}}"));
    assert_eq!(check_objects(&[select_team("ml"), local_queue.clone()], &[]), NO_FINDINGS);
    assert_eq!(
        check_objects(&[select_team("web"), local_queue.clone()], &[]),
        ["warn namespace-not-selected LocalQueue/main spec.clusterQueue"]
    );
    let lender = patch_cluster_queue("{namespaceSelector: null, cohortName: team}");
    assert_eq!(check_objects(std::slice::from_ref(&lender), &[]), NO_FINDINGS);
    assert_eq!(
        check_objects(&[lender, local_queue.clone()], &[]),
        ["warn namespace-not-selected ClusterQueue/shared spec.namespaceSelector"]
    );
    let by_name = patch_cluster_queue("{namespaceSelector: {matchLabels: {kubernetes.io/metadata.name: ml}}}");
    let without_namespace = local_queue.with_patch(json!({"metadata": {"namespace": null}}));
    assert_eq!(check_objects(&[by_name, without_namespace], &[]), NO_FINDINGS);
}

#[test]
fn stopped_queue_and_unknown_reference_are_not_reported() {
    let objects = [patch_cluster_queue("{stopPolicy: Hold}"), build_local_queue("ml", "main")];
    assert_eq!(check_objects(&objects, &[]), NO_FINDINGS);
    let output = Project::with_job_file(format_documents(&objects)).run("check . --strict").assert_success();
    assert_eq!(output.stdout, "Checked 2 Kueue objects in 1 file: no problems.\n");
}

#[test]
fn policy_sets_severity_by_namespace() {
    let queues = ["ml", "web"]
        .map(|namespace| build_local_queue(namespace, namespace).with_patch(json!({"spec": {"clusterQueue": "gone"}})));
    let project = Project::with_job_file(format_documents(&queues));
    project.write("state.yaml", format_documents(&build_quota_objects())).write(
        "policy.yaml",
        "rules: {missing-reference: deny}
namespaces: [{selector: {matchLabels: {kubernetes.io/metadata.name: web}}, rules: {missing-reference: ignore}}]",
    );
    let report = project.get_report("job.yaml --state state.yaml --policy policy.yaml");
    assert_eq!(summarize_findings(&report), ["deny missing-reference LocalQueue/ml spec.clusterQueue"]);
}
