//! `--shadow` and `doctor` before and during the takeover.

use reqwest::Method;
use serde_json::{Value, json};

use super::exclusions::build_kueue_configurations;
use crate::support::*;

/// Returns the exit code, the status and name of each check that is not `ok`, and the full output.
fn run_doctor(cluster: &Cluster) -> (i32, Vec<String>, String) {
    let run = cluster.run_usher(&["doctor"]);
    let lines = run.stdout.lines().filter(|line| !line.starts_with([' ', 'o']));
    (
        run.code.unwrap(),
        lines.map(|line| line[..20].split_whitespace().collect::<Vec<_>>().join(" ")).collect(),
        run.stdout,
    )
}

#[track_caller]
pub fn wait_for_doctor_checks(cluster: &Cluster, code: i32, expected_checks: &[&str]) -> String {
    let mut last_output = String::new();
    wait_until(&format!("doctor to report {expected_checks:?}"), || {
        let (actual_code, actual_checks, text) = run_doctor(cluster);
        if last_output != text {
            println!("{text}");
            last_output = text;
        }
        actual_code == code && actual_checks == expected_checks
    });
    last_output
}

pub fn get_failure_policies(installation: &Installation) -> Vec<Value> {
    let webhook_lists = installation
        .get_configurations()
        .map(|configuration| configuration["webhooks"].as_array().cloned().unwrap_or_default());
    webhook_lists.concat().iter().map(|webhook| webhook["failurePolicy"].clone()).collect()
}

#[test]
fn shadow_mode_enforces_only_after_kueue_webhooks_are_removed() {
    let installation = Installation::start();
    let (cluster, api) = (&installation.cluster, &installation.cluster.api);
    api.create_all(&build_team_objects("ml", &["main"]));
    // A second server with a more permissive policy simulates Kueue's webhooks.
    let kueue = Server::configure_with_cluster(cluster)
        .with_file("--policy", "rules: {parent-workload: ignore, queue-not-found: ignore}")
        .start();
    cluster.register_webhooks(&kueue);
    let policy = "namespaces: [{selector: {matchLabels: {kubernetes.io/metadata.name: ml}}, defaultQueue: main}]\n\
        constraints: [{requireQueue: true}]";
    let shadow = installation.configure_replica().with_switch("--shadow").with_file("--policy", policy).start();
    wait_for_doctor_checks(cluster, 0, &["note takeover"]);
    let failure_policies = get_failure_policies(&installation);
    assert!(!failure_policies.is_empty() && failure_policies.iter().all(|policy| policy == "Ignore"));

    let orphan = build_job("ml", "orphan").with_queue("main").with_annotation(PARENT_WORKLOAD_ANNOTATION, "w");
    api.dry_run(&orphan).assert_success();
    assert_eq!(api.create(&orphan).warnings, [""; 0]);
    assert_eq!(shadow.wait_for_log(r#""action":"deny""#)["rules"], "parent-workload");
    api.create(&build_job("ml", "typo").with_queue("mian")).assert_success();
    let warning = shadow.wait_for_log(r#""action":"warn""#);
    assert_eq!([&warning["kind"], &warning["user"]], ["Job", ADMIN]);
    assert!(warning["findings"].as_str().unwrap().contains(r#"Did you mean "main"?"#), "{warning}");
    // It would get the default queue, so `requireQueue` would not deny it.
    assert!(!is_suspended(&api.create(&build_job("ml", "defaulted")).assert_success()));
    assert_eq!(shadow.wait_for_log(r#""action":"change""#)["name"], "defaulted");
    api.create(&build_job("ml", "a").with_queue("Main"));
    for action in ["change", "deny", "deny-as-kueue", "warn"] {
        assert_eq!(
            shadow.get_metric(&format!(r#"shadow_differences_total{{kind="Job",action="{action}"}}"#)),
            1.0,
            "{action}"
        );
    }

    for kind in ["mutating", "validating"] {
        let path = format!("/apis/admissionregistration.k8s.io/v1/{kind}webhookconfigurations/kueue");
        api.send_request(Method::DELETE, &path, None).assert_success();
    }
    shadow.wait_for_log("enforcing in spite of --shadow");
    wait_until("failurePolicy: Fail", || get_failure_policies(&installation).contains(&json!("Fail")));
    assert!(is_suspended(&api.dry_run(&build_job("ml", "unqueued")).assert_success()));
    assert!(wait_for_doctor_checks(cluster, 1, &["FAIL takeover"]).contains("Remove --shadow"));
}

#[test]
fn doctor_reports_each_failure_with_fix() {
    let installation = Installation::start();
    let (cluster, api) = (&installation.cluster, &installation.cluster.api);
    let text = wait_for_doctor_checks(cluster, 1, &["FAIL registration", "FAIL certificate", "FAIL dry run"]);
    assert!(text.contains("kueue-usher is empty") && text.contains("jobs bypass their queues"), "{text}");
    let mut server = installation.configure_replica().start();
    wait_for_doctor_checks(cluster, 0, &[]);

    let manager = build_pod("kueue-system", "manager").with_label("control-plane", "controller-manager");
    api.create(&manager).assert_success();
    let started = json!({"status": {"startTime": "2020-01-01T00:00:00Z"}});
    api.send_request(Method::PATCH, &format!("{}/status", get_object_path(&manager)), Some(&started)).assert_success();
    assert!(
        wait_for_doctor_checks(cluster, 1, &["FAIL settings"])
            .contains("rollout restart -n kueue-system deploy/my-kueue")
    );
    api.delete(&manager).assert_success();

    server.kill();
    for (days_ago, expected_check) in [(1, "note certificate"), (7, "FAIL certificate")] {
        let issued_at =
            k8s_openapi::jiff::Timestamp::now() - k8s_openapi::jiff::SignedDuration::from_hours(24 * days_ago);
        installation.store_certificates(issued_at, k8s_openapi::jiff::SignedDuration::from_hours(7 * 24 + 12));
        assert!(run_doctor(cluster).1.contains(&expected_check.to_owned()), "{}", run_doctor(cluster).2);
    }
    installation.store_certificates(
        k8s_openapi::jiff::Timestamp::now(),
        k8s_openapi::jiff::SignedDuration::from_hours(24 * 90),
    );
    cluster.run_kubectl(&["delete", "rolebinding", "-n", "kueue-system", "kueue-usher"], "").assert_success();
    let text = wait_for_doctor_checks(cluster, 1, &["FAIL permissions", "FAIL dry run"]);
    assert!(text.contains("update secrets") && text.contains("failed calling webhook"), "{text}");
    cluster.run_kubectl(&["delete", "clusterrolebinding", "kueue-usher"], "").assert_success();
    wait_until("the missing permission", || run_doctor(cluster).2.contains("create subjectaccessreviews"));
}

#[test]
fn patches_disable_and_enable_kueue_webhooks() {
    let cluster = Cluster::start();
    cluster.api.create_all(&build_kueue_configurations());
    let enabled_message = "still active for Job, Pod, JobSet, Deployment, StatefulSet";
    for (directory, expected) in [("off", "Kueue's webhooks are disabled"), ("on", enabled_message)] {
        for file in ["mutating", "validating", "validating-helm"] {
            let kind = format!("{}webhookconfiguration", file.trim_end_matches("-helm"));
            let file = format!("{}/manifests/kueue/{directory}/{file}.yaml", env!("CARGO_MANIFEST_DIR"));
            cluster.run_kubectl(&["patch", &kind, "renamed", "--patch-file", &file], "").assert_success();
            if file.ends_with("/mutating.yaml") {
                wait_until("a partial takeover", || {
                    run_doctor(&cluster).2.contains("Only one of Kueue's mutating and validating webhooks")
                });
            }
        }
        wait_until(expected, || run_doctor(&cluster).2.contains(expected));
    }
}

#[test]
fn kustomize_component_matches_patches() {
    for file in ["mutating.yaml", "validating.yaml"] {
        let [off, component] = ["off", "component"].map(|directory| {
            let text =
                std::fs::read_to_string(format!("{}/manifests/kueue/{directory}/{file}", env!("CARGO_MANIFEST_DIR")));
            text.unwrap().split_once("webhooks:").unwrap().1.to_owned()
        });
        assert_eq!(off, component);
    }
}

#[test]
fn shadow_mode_ignores_later_kueue_mutations_and_is_not_a_takeover() {
    let cluster = Cluster::start();
    cluster.api.create_all(&build_team_objects("ml", &["main"]));
    let _kueue = cluster.start_server();
    let path = "/apis/admissionregistration.k8s.io/v1/mutatingwebhookconfigurations/kueue";
    let mut renamed = cluster.api.send_request(Method::GET, path, None).assert_success();
    renamed["metadata"] = json!({"name": "prod-kueue"});
    cluster.api.create(&renamed).assert_success();
    cluster.api.send_request(Method::DELETE, path, None).assert_success();
    let shadow = Server::configure_with_cluster(&cluster).with_switch("--shadow").start();
    let (url, ca) = (shadow.url(""), shadow.certs.ca.to_str().unwrap());
    let printed = cluster.run_usher(&["webhooks", "--shadow", "--register-url", &url, "--tls-ca", ca]).assert_success();
    cluster.run_kubectl(&["apply", "-f", "-"], &printed.stdout).assert_success();
    wait_until("the shadow to validate", || {
        assert!(is_suspended(&cluster.api.dry_run(&build_job("ml", "a").with_queue("main")).assert_success()));
        shadow.get_metric_or_zero(r#"reviews_total{phase="validate""#) > 0.0
            && shadow.get_metric_or_zero(r#"reviews_total{phase="mutate""#) > 0.0
    });
    assert_eq!(shadow.get_metric_or_zero("shadow_differences_total"), 0.0);
    assert!(run_doctor(&cluster).2.contains("Every webhook has failurePolicy: Ignore"));
}
