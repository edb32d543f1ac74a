//! The webhook for Kueue's own objects, on a real API server.

use kueue_usher::engine::rules::find_rule;
use kueue_usher::manifest::Source;
use serde_json::{Value, json};

use crate::support::*;

const REVIEW_COUNT: &str = r#"reviews_total{phase="validate",kind="other""#;

#[track_caller]
fn assert_warnings(response: ApiResponse, expected: &[&str]) {
    assert!(response.is_ok(), "{response:?}");
    assert_eq!(response.warnings, expected);
}

fn get_example(rule_name: &str) -> Value {
    let source = Source::new("example", find_rule(rule_name).unwrap().doc.example);
    source.parse_all_documents().unwrap()[0].root().json.parse().unwrap()
}

fn build_dangling_queue() -> Value {
    build_local_queue("ml", "dangling").with_patch(json!({"spec": {"clusterQueue": "sharde"}}))
}

fn start_server(installation: &Installation, policy: &str) -> Server {
    installation.cluster.api.create_all(&build_team_objects("ml", &["main"]));
    let server = installation.configure_replica().with_file("--policy", policy).start();
    installation.wait_until_registered();
    server
}

#[test]
fn unusable_object_gets_warning_and_is_never_denied() {
    let installation = Installation::start();
    let mut server = start_server(&installation, "rules: {missing-reference: deny}");
    let (api, [_, cluster_queue]) = (&installation.cluster.api, build_quota_objects());
    assert_warnings(api.create(&build_local_queue("ml", "usable")), &[]);
    assert_warnings(
        api.create(&build_dangling_queue()),
        &[
            r#"ClusterQueue "sharde" does not exist, so LocalQueue "dangling" admits no job. Did you mean "shared"? [missing-reference]"#,
        ],
    );
    assert_warnings(api.patch(&build_dangling_queue(), &json!({"spec": {"stopPolicy": "Hold"}})), &[]);
    assert_warnings(api.patch(&cluster_queue, &json!({"spec": {"cohortName": "company"}})), &[]);
    let cohort = get_example("cohort-cycle");
    wait_until("the watch event", || !api.dry_run(&cohort).warnings.is_empty());
    assert_warnings(
        api.dry_run(&cohort),
        &[
            r#"Cohort "company" is its own ancestor, so ClusterQueue "shared" admits no job. Remove the parentName of the root Cohort. [cohort-cycle]"#,
        ],
    );
    assert_warnings(
        api.patch(&cluster_queue, &json!({"spec": {"resourceGroups": []}})),
        &[
            r#"ClusterQueue "shared" has no quota of its own and none to borrow, so it admits no job. Give it a nominalQuota. [no-quota]"#,
        ],
    );

    server.kill();
    assert_warnings(api.patch(&cluster_queue, &json!({"spec": {"stopPolicy": "Hold"}})), &[]);
}

#[test]
fn deletion_warns_only_with_pending_workloads_and_other_requests_are_not_sent() {
    let installation = Installation::start();
    let (server, cluster) = (start_server(&installation, ""), &installation.cluster);
    let queue = get_example("deleted-queue-in-use");
    let rules = json!([{"apiGroups": ["kueue.x-k8s.io"], "resources": ["*"], "verbs": ["*"]}]);
    cluster.grant_permissions("system:serviceaccount:kueue-system:my-kueue", rules);
    let kueue = cluster.connect_with_token(&cluster.create_token("kueue-system", "my-kueue"));
    let [_, cluster_queue] = build_quota_objects();

    cluster.api.patch_subresource(&queue, "status", &json!({"status": queue["status"]})).assert_success();
    cluster.api.patch(&queue, &json!({"metadata": {"labels": {"team": "ml"}}})).assert_success();
    wait_until("Kueue's update", || kueue.patch(&cluster_queue, &json!({"spec": {"resourceGroups": []}})).is_ok());
    assert_warnings(cluster.api.delete(&cluster_queue), &[]);
    assert_eq!(server.get_metric_or_zero(REVIEW_COUNT), 0.0);

    assert_warnings(
        cluster.api.delete(&queue),
        &[
            r#"LocalQueue "main" has 3 pending Workloads, which will not start without it. Create it again, or move the jobs to another queue. [deleted-queue-in-use]"#,
        ],
    );
    assert_eq!(server.get_metric(REVIEW_COUNT), 1.0);
}
