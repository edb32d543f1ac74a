//! `check` never exits with 0 on input that it could not read.

use serde_json::json;

use super::project::*;
use crate::support::*;

#[test]
fn state_without_kubernetes_object_is_an_error() {
    let project = Project::with_job_file(format_job("main"));
    project.write("queues.yaml", format_documents(&build_team_objects("default", &["main"])));
    for text in [
        "version https://git-lfs.github.com/spec/v1\noid sha256:0123\nsize 12\n",
        "error: You must be logged in to the server (Unauthorized)\n",
        r#"{"apiVersion": "v1", "kind": "Status", "code": 403}"#,
        "",
    ] {
        let error =
            project.write("bad.yaml", text).run_expecting_error("check job.yaml --state queues.yaml --state bad.yaml");
        assert!(error.contains("bad.yaml"), "{error}");
    }
    project.write("empty-list.yaml", "{apiVersion: v1, kind: List, items: []}");
    project.run("check job.yaml --state queues.yaml --state empty-list.yaml").assert_success();
}

#[test]
fn empty_standard_input_is_an_error_for_every_flag() {
    let project = Project::with_job_file(format_job("main"));
    for flag in ["--old", "--state", "--policy", "--config", "--baseline"] {
        assert!(project.run_expecting_error(&format!("check job.yaml {flag} -")).contains("is empty"), "{flag}");
    }
    project.run("check job.yaml --policy /dev/null").assert_success();
}

#[test]
fn failed_read_from_cluster_is_an_error() {
    let cluster = Cluster::start();
    cluster.api.create_all(&build_team_objects("ml", &["default"]));
    let rules = json!([{"apiGroups": ["", "kueue.x-k8s.io", "batch"], "resources": ["*"], "verbs": ["get", "list"]}]);
    cluster.grant_permissions(GUEST, rules);
    let child = build_job("ml", "child").with_queue("default").with_owner(&build_job_set("ml", "parent").with_uid("1"));
    let kubeconfig = cluster.write_kubeconfig(GUEST, cluster.url());
    let args = format!("check job.yaml --cluster --kubeconfig {}", kubeconfig.display());
    assert!(
        Project::with_job_file(child.to_string()).run_expecting_error(&args).contains(r#"cannot read JobSet "parent""#)
    );
}

#[test]
fn failed_read_of_kueue_configuration_is_an_error() {
    let cluster = Cluster::start();
    let proxy = Proxy::start(&cluster);
    proxy.inject_faults(|path| path.contains("/kueue-system/deployments?").then_some(Fault::Status(500)));
    let args =
        format!("check job.yaml --cluster --kubeconfig {}", cluster.write_kubeconfig(ADMIN, &proxy.url()).display());
    let error = Project::with_job_file(format_job("main")).run_expecting_error(&args);
    assert!(error.contains("cannot list Deployments") && error.contains("HTTP 500"), "{error}");
}

#[test]
fn object_from_cluster_points_to_audit() {
    let cluster = Cluster::start();
    let live = cluster.api.create(&build_job("default", "a").with_queue("mian")).assert_success();
    let args = format!("check job.yaml --cluster --kubeconfig {}", cluster.kubeconfig.display());
    assert!(Project::with_job_file(live.to_string()).run(&args).stderr.contains("`kueue-usher audit`"));
}
