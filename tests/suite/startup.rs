//! Validation of the flags and files of `serve`.

use std::net::SocketAddr;

use serde_json::Value;

use crate::support::*;

#[track_caller]
fn assert_startup_error(flag: &str, text: &str, location: &str, cause: &str) {
    let run = Server::configure_with_state(&build_team_objects("ml", &[])).with_file(flag, text).run_until_exit();
    assert_eq!(run.code, Some(2), "{run:?}");
    // The cause must follow the location, because the name of the temporary directory is random text.
    assert!(run.stderr.split_once(location).is_some_and(|(_, message)| message.contains(cause)), "{}", run.stderr);
}

#[test]
fn invalid_policy_fails_startup_with_location() {
    let assert_policy_error = |text, location, cause| assert_startup_error("--policy", text, location, cause);
    assert_policy_error("rules:\n  queue-not-fuond: deny\n", "policy.yaml:2:3: ", "\"queue-not-found\"");
    assert_policy_error("rules: {}\nworkloadNameing: with-uid\n", "policy.yaml:2:1: ", "workloadNaming");
    assert_policy_error("\n\npriorityClassMutability: sometimes\n", "policy.yaml:3:", "sometimes");
    assert_policy_error("rules:\n  queue-change: warn: deny\n", "policy.yaml:2:", "mapping");
}

#[test]
fn invalid_configuration_fails_startup_with_location() {
    assert_startup_error(
        "--config",
        &format_kueue_config("manageJobsWithoutQueueName: often\n"),
        "config.yaml:3:",
        "often",
    );
    assert_startup_error("--config", &format_kueue_config("integrations:\n  frameworks: 7\n"), "config.yaml:4:", "7");
}

#[test]
fn missing_file_fails_startup_with_path() {
    for flag in ["--config", "--policy", "--state", "--tls-cert", "--tls-key"] {
        let run = Server::configure_with_state(&build_team_objects("ml", &[]))
            .with_flag(flag, "no-such-file")
            .run_until_exit();
        assert!(run.code == Some(2) && run.stderr.contains("no-such-file"), "{flag}: {run:?}");
    }
}

#[test]
fn unknown_configuration_fields_are_ignored() {
    let config = format_kueue_config("addedInALaterRelease: {on: true}\nintegrations: {frameworks: [batch/job]}\n");
    let server =
        Server::configure_with_state(&build_team_objects("ml", &["main"])).with_file("--config", &config).start();
    assert!(is_suspended(&server.create(&build_job("ml", "train").with_queue("main")).assert_allowed()));

    let ignored = server.create(&build_job_set("ml", "train").with_queue("main"));
    ignored.assert_warned_by("integration-disabled");
    assert!(!is_suspended(&ignored.assert_allowed()));
}

#[test]
fn log_is_json_and_reports_bound_ports() {
    let ephemeral_address = "127.0.0.1:0";
    let server = Server::configure_with_state(&build_team_objects("ml", &[]))
        .with_flag("--listen", ephemeral_address)
        .with_flag("--admin-listen", ephemeral_address)
        .spawn();
    let entry = server.wait_for_log("listening");
    let [review_address, admin_address] =
        ["reviews", "admin"].map(|key| entry[key].as_str().unwrap().parse::<SocketAddr>().unwrap());
    let client = server.certs.build_client().build().unwrap();
    wait_until("readiness", || client.get(format!("http://{admin_address}/readyz")).send().unwrap().status() == 200);
    let review = build_create_review(&build_job("ml", "train"));
    Verdict::parse(&review, client.post(format!("https://{review_address}/validate")).json(&review).send().unwrap())
        .assert_allowed();
    for line in server.read_log().lines() {
        assert!(serde_json::from_str::<Value>(line).is_ok_and(|entry| entry["message"].is_string()), "{line}");
    }
}
