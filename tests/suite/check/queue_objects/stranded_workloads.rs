//! `check --cluster` evaluates the pending Workloads before and after the change.

use super::*;

fn create_workload(cluster: &Cluster, name: &str, spec_patch: Value, true_condition: Option<&str>) {
    let template = &build_job("ml", name)["spec"]["template"];
    let pod_set = json!({"name": "main", "count": 3, "template": template}).with_patch(spec_patch);
    let workload = build_workload("ml", name).with_patch(json!({"spec": {"queueName": "main", "podSets": [pod_set]}}));
    cluster.api.create(&workload).assert_success();
    if let Some(condition) = true_condition {
        let status = json!({"status": {"conditions": [{"type": condition, "status": "True"}]}});
        cluster.api.patch_subresource(&workload, "status", &status).assert_success();
    }
}

#[test]
fn only_pending_workload_that_could_start_before_is_stranded() {
    let cluster = Cluster::start();
    cluster.api.create_all(&build_team_objects("ml", &["main"]));
    create_workload(&cluster, "pending-a", json!({}), None);
    create_workload(&cluster, "pending-b", json!({}), None);
    create_workload(&cluster, "admitted", json!({}), Some("QuotaReserved"));
    create_workload(&cluster, "finished", json!({}), Some("Finished"));
    create_workload(&cluster, "already-inadmissible", json!({"count": 41}), None);
    create_workload(&cluster, "partially-admissible", json!({"minCount": 2}), None);
    let flags = format!("--cluster --kubeconfig {}", cluster.kubeconfig.display());

    let project = Project::new();
    project.write("queues.yaml", format_documents(&[build_flavor(), build_cluster_queue(3)]));
    assert_eq!(project.locate_findings(&format!(". {flags}")), NO_FINDINGS);

    let report = project.write("queues.yaml", get_example("stranded-workload")).get_report(&format!(". {flags}"));
    assert_eq!(summarize_findings(&report), ["warn stranded-workload ClusterQueue/shared spec"]);
    assert_eq!(
        get_findings(&report)[0]["message"],
        "This change strands the pending Workload \"pending-a\" and 1 other in namespace \"ml\". This Workload needs 3 \
        cpu, but ClusterQueue \"shared\" can give at most 2, so it will not start. Apply it after they have started, \
        or move their jobs to another queue."
    );

    project.write("queues.yaml", build_local_queue("ml", "main").to_string()).commit();
    project.write("queues.yaml", build_local_queue("ml", "batch").to_string());
    let report = project.get_report(&format!("queues.yaml --since HEAD {flags}"));
    assert_eq!(summarize_findings(&report), ["warn stranded-workload LocalQueue/main metadata.name"]);
    assert_eq!(get_findings(&report)[0]["file"], "queues.yaml");
    let output = project.run(&format!("check queues.yaml --since HEAD {flags}")).assert_success();
    assert!(output.stdout.contains("Deleting this object strands the pending Workload"), "{output:?}");
}

#[test]
fn workloads_are_listed_only_if_queue_changes() {
    let cluster = Cluster::start();
    cluster.api.create_all(&build_team_objects("ml", &["main"]));
    let rules = json!([{"apiGroups": ["kueue.x-k8s.io"], "resources": ["clusterqueues"], "verbs": ["get", "list"]}]);
    let token = cluster.create_token("ml", "ci");
    cluster.grant_permissions("system:serviceaccount:ml:ci", rules);
    let args = format!("check . --cluster --kubeconfig {}", cluster.write_kubeconfig(&token, cluster.url()).display());
    let project = Project::with_job_file(build_cluster_queue(40).to_string());
    wait_until("the permissions", || project.run(&args).code == Some(0));
    let error = project.write("job.yaml", build_cluster_queue(2).to_string()).run_expecting_error(&args);
    assert!(error.contains("cannot list the Workloads"), "{error}");
}
