//! Kueue's version, and the storage versions of its CRDs.

use std::path::Path;
use std::process::Command;

use reqwest::Method;
use serde_json::json;

use super::exclusions::build_kueue_configurations;
use super::takeover::{get_failure_policies, wait_for_doctor_checks};
use crate::support::*;

fn set_kueue_tag(cluster: &Cluster, tag: &str) {
    let image = format!("manager=registry.k8s.io/kueue/kueue:{tag}");
    cluster.run_kubectl(&["set", "image", "-n", "kueue-system", "deployment/my-kueue", &image], "").assert_success();
}

#[test]
fn server_does_not_enforce_over_webhooks_of_older_kueue() {
    let installation = Installation::start();
    let (cluster, api) = (&installation.cluster, &installation.cluster.api);
    api.create_all(&build_team_objects("ml", &["main"]));

    api.create_all(&build_kueue_configurations());
    set_kueue_tag(cluster, "v0.17.3");
    let server = installation.configure_replica_with_files().start();
    let suspends_job = || is_suspended(&server.create(&build_job("ml", "a").with_queue("main")).assert_allowed());
    let wait_for_failure_policy = |is_fail: bool| {
        wait_until("the failurePolicy", || {
            let policies = get_failure_policies(&installation);
            !policies.is_empty() && policies.contains(&json!("Fail")) == is_fail
        })
    };
    assert!(!suspends_job());
    assert_eq!(server.wait_for_log("Kueue is older")["version"], "v0.17.3");
    server.wait_for_log("not enforcing");
    wait_for_failure_policy(false);
    let output =
        wait_until("doctor to fail", || Some(cluster.run_usher(&["doctor"])).filter(|run| run.code == Some(1))).stdout;
    assert!(output.contains("FAIL  version") && output.contains("Upgrade Kueue."), "{output}");
    assert!(output.contains("the server does not enforce") && !output.contains("--shadow"), "{output}");

    for (tag, is_enforcing) in [("v0.18.0", true), ("v0.17.3", false)] {
        set_kueue_tag(cluster, tag);
        wait_for_failure_policy(is_enforcing);
        assert_eq!(suspends_job(), is_enforcing);
    }

    let disabled = json!({"webhooks": [{"name": "mjob.kb.io", "rules": []}]}).to_string();
    cluster.run_kubectl(&["patch", "mutatingwebhookconfiguration", "renamed", "-p", &disabled], "").assert_success();
    wait_for_failure_policy(true);
    assert!(suspends_job());
    assert!(get_scheduling_gates(&server.create(&build_pod("ml", "a").with_queue("main")).assert_allowed()).is_empty());
    assert_eq!(server.wait_for_log("enforcing although Kueue is too old")["kinds"], "[Job]");
}

#[test]
fn server_with_config_file_follows_version_of_deployment() {
    let installation = Installation::start();
    let cluster = &installation.cluster;
    cluster.api.create_all(&build_team_objects("ml", &["main"]));
    cluster.api.create_all(&build_kueue_configurations());
    set_kueue_tag(cluster, "v0.17.3");
    let server = Server::configure_with_cluster(cluster).start();
    let suspends_job = || is_suspended(&server.create(&build_job("ml", "a").with_queue("main")).assert_allowed());
    assert!(!suspends_job());
    set_kueue_tag(cluster, "v0.18.0");
    wait_until("the server to enforce", suspends_job);
}

#[test]
fn doctor_reports_newer_unknown_and_configured_versions() {
    let installation = Installation::start();
    let cluster = &installation.cluster;
    let server = installation.configure_replica().start();
    set_kueue_tag(cluster, "v0.21.1");
    assert!(wait_for_doctor_checks(cluster, 0, &["note version"]).contains("v0.21.1 is newer"));
    assert_eq!(server.wait_for_log("Kueue is newer")["version"], "v0.21.1");
    set_kueue_tag(cluster, "main");
    assert!(wait_for_doctor_checks(cluster, 0, &["note version"]).contains("Pass --kueue-version"));

    let apply_chart = |version: &str| {
        let (chart, value) =
            (concat!(env!("CARGO_MANIFEST_DIR"), "/manifests/chart"), format!("kueueVersion={version}"));
        let args = ["template", "kueue-usher", chart, "--namespace", "kueue-system", "--set", &value];
        cluster
            .run_kubectl(
                &["apply", "-f", "-"],
                &run_command(build_tool_command("helm").args(args), "").assert_success().stdout,
            )
            .assert_success();
    };
    apply_chart("v0.19.2");
    assert!(wait_for_doctor_checks(cluster, 0, &[]).contains("v0.19.2 (from --kueue-version"));
    set_kueue_tag(cluster, "v0.20.0");
    assert!(wait_for_doctor_checks(cluster, 0, &["note version"]).contains("appears to be v0.20.0"));
    apply_chart("v0.16.0");
    wait_for_doctor_checks(cluster, 1, &["FAIL version"]);
}

#[test]
fn doctor_reports_old_storage_version_and_its_fix_works() {
    let mut cluster = Cluster::start();
    let crd_path = "/apis/apiextensions.k8s.io/v1/customresourcedefinitions/localqueues.kueue.x-k8s.io";
    let patch_spec = |cluster: &Cluster, spec| {
        cluster.api.send_request(Method::PATCH, crd_path, Some(&json!({"spec": spec}))).assert_success()
    };
    let template =
        cluster.api.send_request(Method::GET, crd_path, None).assert_success()["spec"]["versions"][0].clone();
    let build_versions = |storage: &str| {
        ["v1beta1", "v1beta2"]
            .map(|name| template.clone().with_patch(json!({"name": name, "storage": name == storage})))
    };
    // The relay has no backend, like Kueue's Service while Kueue is down.
    let relay = Relay::start();
    let webhook =
        json!({"conversionReviewVersions": ["v1"], "clientConfig": {"url": format!("https://{}", relay.port)}});
    let unreachable = json!({"strategy": "Webhook", "webhook": webhook});
    let run_doctor = |cluster: &Cluster| cluster.run_usher(&["doctor"]).stdout;

    // Each restart makes the API server use the changed storage version before the next write.
    patch_spec(&cluster, json!({"versions": build_versions("v1beta1")}));
    cluster.start_api_server();
    cluster.api.create(&build_namespace("ml")).assert_success();
    cluster.api.create(&build_local_queue("ml", "main")).assert_success();
    assert!(run_doctor(&cluster).contains("ok    storage"));
    patch_spec(&cluster, json!({"conversion": unreachable}));
    assert!(run_doctor(&cluster).contains("Upgrade Kueue to a release that stores v1beta2"));
    patch_spec(&cluster, json!({"versions": build_versions("v1beta2")}));
    let output = run_doctor(&cluster);
    assert!(output.contains("note  storage") && output.contains("localqueues list v1beta1"), "{output}");

    patch_spec(&cluster, json!({"conversion": {"strategy": "None", "webhook": null}}));
    cluster.start_api_server();
    let script = output.split_once("rewrite the objects: `").unwrap().1.split_once('`').unwrap().0;
    let kubectl = build_tool_command("kubectl");
    let mut shell = Command::new("/bin/sh");
    shell.env_clear().env("PATH", Path::new(kubectl.get_program()).parent().unwrap());
    shell.env("KUBECONFIG", &cluster.kubeconfig).env("HOME", cluster.kubeconfig.parent().unwrap());
    run_command(shell.args(["-c", script]), "").assert_success();
    patch_spec(&cluster, json!({"conversion": unreachable}));
    cluster.start_api_server();
    assert!(run_doctor(&cluster).contains("ok    storage"));
    Server::configure_with_cluster(&cluster).start();
}
