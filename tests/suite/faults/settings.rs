use serde_json::json;

use super::assert_queued;
use crate::support::*;

#[test]
fn policy_reloads_and_invalid_policy_keeps_previous() {
    let server = Server::configure_with_state(&build_team_objects("ml", &["main"])).with_file("--policy", "{}").start();
    let write_policy = |text: &str| std::fs::write(server.directory.path().join("policy.yaml"), text).unwrap();
    let get_policy_health = || server.get_metric(r#"task_healthy{task="load policy"}"#);
    assert!(!is_suspended(&server.create(&build_job("ml", "a")).assert_allowed()));
    write_policy("namespaces: [{defaultQueue: main}]");
    server.wait_for_log("settings loaded");
    assert_queued(&server, &build_job("ml", "a"));

    write_policy("namespaces: [{defaultQeue: other}]");
    let cause = server.wait_for_log("policy.yaml:1:15")["cause"].to_string();
    assert!(cause.contains("Did you mean") && cause.contains("last valid settings"), "{cause}");
    assert_eq!(get_policy_health(), 0.0);
    assert_queued(&server, &build_job("ml", "a"));
    write_policy("namespaces: [{defaultQueue: main}]\n");
    wait_until("the policy to be valid again", || get_policy_health() == 1.0);
}

#[test]
fn config_map_is_awaited_and_reloaded_and_invalid_one_keeps_previous() {
    let installation = Installation::start();
    let api = &installation.cluster.api;
    api.delete(&build_kueue_config_map("")).assert_success();
    let mut server = installation.configure_replica().spawn();
    server.wait_for_log(r#"cannot read ConfigMap \"my-kueue-manager-config\""#);
    assert_eq!(server.get_admin_endpoint("/readyz").status(), 503);
    assert!(installation.get_configurations().iter().all(|configuration| configuration["webhooks"].is_null()));

    api.create(&build_kueue_config_map(&format_kueue_config(""))).assert_success();
    server.wait_until_ready();
    installation.wait_until_registered();
    let is_queued = || is_suspended(&api.dry_run(&build_job("probe", "a")).assert_success());
    assert!(!is_queued());
    let set_config = |text: &str| {
        api.patch(&build_kueue_config_map(""), &json!({"data": {"config.yaml": format_kueue_config(text)}}))
            .assert_success()
    };
    set_config("manageJobsWithoutQueueName: true");
    wait_until("the new settings", is_queued);
    set_config("manageJobsWithoutQueueName: perhaps");
    server.wait_for_log("key config.yaml:3:29: manageJobsWithoutQueueName");
    assert!(is_queued());
}
