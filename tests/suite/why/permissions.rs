//! The commands with a namespace user's permissions, and with the chart's reader roles.

use serde_json::json;

use super::quota::create_contended_queue;
use super::*;

fn run_as_guest(cluster: &Cluster, args: &str, stdin: &str) -> CommandOutput {
    let kubeconfig = cluster.write_kubeconfig(GUEST, cluster.url());
    let mut config: Value = std::fs::read_to_string(&kubeconfig).unwrap().parse().unwrap();
    config["contexts"][0]["context"]["namespace"] = "ml".into();
    std::fs::write(&kubeconfig, config.to_string()).unwrap();
    run_command(build_usher_command().env("KUBECONFIG", kubeconfig).args(args.split(' ')), stdin)
}

/// Runs `kubectl create BINDING` for the guest, and waits until `kubectl auth can-i PERMISSION` succeeds.
fn bind_role(cluster: &Cluster, binding: &str, permission: &str) {
    let run_kubectl = |args: String| cluster.run_kubectl(&args.split(' ').collect::<Vec<_>>(), "");
    run_kubectl(format!("create {binding} --user {GUEST}")).assert_success();
    wait_until("the RBAC permission", || run_kubectl(format!("auth can-i {permission} --as {GUEST}")).code == Some(0));
}

#[track_caller]
fn assert_one_short_warning(output: &CommandOutput) {
    let lines: Vec<_> = output.stderr.lines().collect();
    assert!(matches!(lines[..], [line] if line.len() < 240 && line.contains("not authorized")), "{output:?}");
}

#[test]
fn namespace_user_gets_answer_and_one_warning() {
    let cluster = start_cluster();
    create_contended_queue(&cluster);
    create_with_recorded_status(&cluster, build_queued_job("ml", "huge", "100"), "exceeds-capacity");
    create_with_recorded_status(&cluster, build_queued_job("ml", "typo", "1").with_queue("mian"), "queue-not-found");
    cluster
        .api
        .create(&build_limit_range("ml", "limits", json!({"type": "Container", "max": {"cpu": "200"}})))
        .assert_success();
    bind_role(&cluster, "rolebinding reader -n ml --clusterrole kueue-usher-reader", "list jobs -n ml");

    let output = run_as_guest(&cluster, "why job/train -o json", "");
    assert_one_short_warning(&output);
    assert!(!output.stdout.contains("web"), "{output:?}");
    let report = assert_report(output, "WaitingForQuota", "insufficient unused quota");
    assert_eq!((list_values(&report, "quotaHolders", "name"), &report["position"]), (vec!["wl-holder"], &Value::Null));
    assert_report(run_as_guest(&cluster, "why job/huge -o json", ""), "Inadmissible", "> maximum capacity");
    assert_report(run_as_guest(&cluster, "why job/typo -o json", ""), "Inadmissible", r#"Did you mean "main"?"#);

    cluster.api.create(&build_queued_job("ml", "class", "1").with_label(PRIORITY_CLASS_LABEL, "hihg")).assert_success();
    let output = run_as_guest(&cluster, "why job/class -o json", "");
    assert_report(output, "WaitingForQuota", r#"unless WorkloadPriorityClass "hihg" exists"#);

    let doctor = run_as_guest(&cluster, "doctor", "");
    assert_eq!((doctor.code, doctor.stdout.matches("FAIL").count()), (Some(1), 1), "{doctor:?}");

    for args in ["queues", "queues -A"] {
        let output = run_as_guest(&cluster, args, "").assert_success();
        assert_one_short_warning(&output);
        assert!(output.stdout.contains("main") && !output.stdout.contains("web"), "{output:?}");
    }
    assert_eq!(run_as_guest(&cluster, "queues -n web", "").code, Some(2));

    let snapshot = run_as_guest(&cluster, "snapshot", "");
    assert_one_short_warning(&snapshot);
    assert_eq!(snapshot.code, Some(1));
    let state = tempfile::NamedTempFile::new().unwrap();
    std::fs::write(&state, snapshot.stdout).unwrap();
    // Nothing is known about the LocalQueues of `web`, so its Job gets no finding.
    let jobs = [
        build_queued_job("ml", "a", "1").with_queue("mian"),
        build_queued_job("ml", "b", "300"),
        build_queued_job("web", "c", "1"),
    ];
    let manifests: String = jobs.iter().map(Value::to_string).collect();
    let live = run_as_guest(&cluster, "check - -o json --cluster", &format!("{}{}", jobs[0], jobs[1]));
    let offline = run_as_guest(&cluster, &format!("check - -o json --state {}", state.path().display()), &manifests);
    assert_one_short_warning(&live);
    for output in [live, offline] {
        let report: Value = output.stdout.parse().unwrap();
        assert_eq!(list_values(&report, "findings", "rule"), ["queue-not-found", "invalid-resources"]);
    }
}

#[test]
fn reader_roles_grant_every_read_and_no_secret() {
    let cluster = start_cluster();
    create_contended_queue(&cluster);
    let is_allowed = |verb: &str, resource: &str| {
        let args = ["auth", "can-i", verb, resource, "-n", "kueue-system", "--as", GUEST];
        cluster.run_kubectl(&args, "").code == Some(0)
    };
    bind_role(&cluster, "clusterrolebinding queues --clusterrole kueue-usher-queue-reader", "list clusterqueues");
    assert!(is_allowed("get", "configmaps/kueue-usher"));
    for resource in ["pods", "jobs", "deployments", "workloads", "configmaps"] {
        assert!(!is_allowed("get", resource), "{resource}");
    }
    let binding = "rolebinding settings -n kueue-system --role kueue-usher-settings-reader";
    bind_role(&cluster, binding, "list deployments -n kueue-system");
    let assert_no_warning = |args: &str| {
        let output = run_as_guest(&cluster, args, &build_queued_job("ml", "new", "1").to_string()).assert_success();
        assert_eq!(output.stderr, "", "{args}");
    };
    ["snapshot", "queues -A"].into_iter().for_each(assert_no_warning);

    bind_role(&cluster, "clusterrolebinding reader --clusterrole kueue-usher-reader", "list workloads");
    ["why job/train", "why job/holder", "check - --cluster"].into_iter().for_each(assert_no_warning);
    assert!(!is_allowed("get", "secrets") && !is_allowed("list", "secrets") && !is_allowed("update", "jobs"));
}
