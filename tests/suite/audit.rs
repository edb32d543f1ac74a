//! `audit` on a real API server.

use serde_json::{Value, json};

use crate::support::*;

/// Each finding as `namespace/name rule`, and the number of audited jobs.
fn run_audit(cluster: &Cluster, flags: &[&str]) -> (Vec<String>, Value) {
    let run = cluster.run_usher(&[&["audit", "--output", "json"], flags].concat());
    let report: Value = run.stdout.parse().unwrap_or_else(|_| panic!("{run:?}"));
    let findings = report["findings"].as_array().unwrap();
    assert_eq!(run.code, Some(i32::from(!findings.is_empty())));
    assert!(findings.iter().all(|finding| finding.get("file").is_none() && finding["field"].is_string()));
    let describe = |finding: &Value| {
        let [namespace, name, rule] = ["namespace", "name", "rule"].map(|field| finding[field].as_str().unwrap());
        format!("{namespace}/{name} {rule}")
    };
    (findings.iter().map(describe).collect(), report["summary"]["checked"].clone())
}

#[test]
fn audit_reports_unfinished_top_level_jobs() {
    let cluster = Cluster::start();
    let api = &cluster.api;
    api.create_all(&build_team_objects("ml", &["default", "main"]));
    let unqueued = api.create(&build_job_set("ml", "unqueued")).assert_success();
    let child = api.create(&build_job("ml", "child").with_owner(&unqueued)).assert_success();
    let launcher = api.create(&build_pod("ml", "launcher").with_queue("main")).assert_success();
    let on_node = json!({"spec": {"nodeName": "node-1"}});
    api.create_all(&[
        build_namespace("web"),
        build_pod("ml", "grandchild").with_owner(&child),
        build_pod("ml", "launched").with_owner(&launcher),
        build_pod("ml", "running").with_queue("gone").with_patch(on_node),
        build_pod("ml", "finished"),
        build_job("ml", "typo").with_queue("mian").with_suspend(true),
        build_job("web", "large").with_patch(json!({"spec": {"parallelism": 3}})),
    ]);
    api.patch_subresource(&build_pod("ml", "finished"), "status", &json!({"status": {"phase": "Succeeded"}}))
        .assert_success();

    let expected = ["ml/typo queue-not-found", "ml/unqueued unqueued-job", "ml/launched unqueued-job"];
    assert_eq!(run_audit(&cluster, &["-A"]), (expected.map(String::from).to_vec(), json!(6)));
    assert_eq!(run_audit(&cluster, &["-n", "web"]), (Vec::new(), json!(1)));
    let policy = tempfile::NamedTempFile::new().unwrap();
    std::fs::write(&policy, "constraints: [{name: small, maxResources: {cpu: 2}}]").unwrap();
    let flags = ["-n", "web", "--policy", policy.path().to_str().unwrap()];
    assert_eq!(run_audit(&cluster, &flags).0, ["web/large resource-limit"]);

    let text = cluster.run_usher(&["audit", "-A"]).stdout;
    assert!(text.contains("warning[queue-not-found]") && text.contains("  namespace ml\n    job/typo: "), "{text}");
    for format in ["sarif", "junit", "github", "gitlab"] {
        let output = cluster.run_usher(&["audit", "-A", "--output", format]).stdout;
        assert!(output.contains("typo") && output.contains("queue-not-found"), "{output}");
    }
    assert!(cluster.run_usher(&["audit", "-n", "nowhere"]).stderr.contains("does not exist"));
    let kubeconfig = cluster.write_kubeconfig(GUEST, cluster.url());
    let forbidden = cluster.run_usher(&["audit", "-n", "ml", "--kubeconfig", kubeconfig.to_str().unwrap()]);
    assert!(forbidden.code == Some(2) && forbidden.stderr.contains("Job, JobSet"), "{forbidden:?}");
}
