//! Kinds that are validated here but not mutated.

use super::*;

#[test]
fn unmutated_kind_requires_explicit_queue_label() {
    let mut scenario = Scenario::start_with(|cluster, builder| {
        cluster.install_crds(&[Crds::Training]);
        let selector = json!({"matchLabels": {"kubernetes.io/metadata.name": NAMESPACE}});
        let policy = json!({"namespaces": [{"selector": selector, "defaultQueue": "main", "rules": {"queue-required": "deny"}}]});
        let integrations =
            "integrations: {frameworks: [batch/job, pod], externalFrameworks: [Training.v1.example.com]}";
        builder.with_file("--config", &format_kueue_config(integrations)).with_file("--policy", &policy.to_string())
    });
    let editor = &scenario.editor;
    let training = build_training(NAMESPACE, "a");
    editor.create(&training).assert_denied_by("queue-required");
    let parent = editor.create(&build_job(NAMESPACE, "parent")).assert_success();
    editor.create(&training.clone().with_queue("main").with_owner(&parent)).assert_denied_by("unauthorized-owner");
    // The JobSet integration is disabled, but the JobSet's Pods would be attributed to the Job.
    editor.create(&build_job_set(NAMESPACE, "a").with_owner(&parent)).assert_denied_by("unauthorized-owner");

    let queued = editor.create(&training.clone().with_queue("main")).assert_success();
    let drop_label = json!({"metadata": {"labels": {QUEUE_LABEL: null}}});
    editor.patch(&queued, &drop_label).assert_denied_by("queue-change");
    scenario.server.kill();
    scenario.editor.patch(&queued, &drop_label).assert_failed_closed();
    scenario.editor.create(&training.with_patch(json!({"metadata": {"name": "b"}}))).assert_failed_closed();
}
