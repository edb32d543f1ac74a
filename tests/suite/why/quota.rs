//! Available quota, its holders and the position in the queue.

use serde_json::{Value, json};

use super::*;

/// Patches the ClusterQueue `name` to be in the cohort `org` with `quota`, and to have reserved `reserved_cpu`.
fn set_cluster_queue(cluster: &Cluster, name: &str, quota: Value, reserved_cpu: &str, pending_count: usize) {
    let flavor = json!({"name": "standard", "resources": [quota.with_patch(json!({"name": "cpu"}))]});
    let spec = json!({"cohortName": "org", "resourceGroups": [{"coveredResources": ["cpu"], "flavors": [flavor]}]});
    let [_, queue] = build_quota_objects();
    let queue = queue.with_patch(json!({"metadata": {"name": name}, "spec": spec}));
    cluster.run_kubectl(&["apply", "-f", "-"], &queue.to_string()).assert_success();
    let reservation = json!([{"name": "standard", "resources": [{"name": "cpu", "total": reserved_cpu}]}]);
    let status = json!({"flavorsReservation": reservation, "reservingWorkloads": 1, "pendingWorkloads": pending_count});
    cluster.api.patch_subresource(&queue, "status", &json!({"status": status})).assert_success();
}

/// `ml/train` needs 4 cpu and follows `web/first`. `ml/holder` has 3 of the 8 cpu of `shared`, and `web/borrower`
/// has borrowed 4 more.
pub fn create_contended_queue(cluster: &Cluster) {
    set_cluster_queue(cluster, "shared", json!({"nominalQuota": 8}), "3", 3);
    set_cluster_queue(cluster, "serving", json!({"nominalQuota": 8}), "12", 0);
    cluster.api.create_all(&[build_namespace("web"), build_local_queue("web", "main")]);
    for (namespace, pending_count) in [("ml", 2), ("web", 1)] {
        let status = json!({"status": {"pendingWorkloads": pending_count}});
        cluster.api.patch_subresource(&build_local_queue(namespace, "main"), "status", &status).assert_success();
    }
    let pending = || get_recorded_status("insufficient-unused-quota");
    let finished = get_recorded_status("finished").with_patch(json!({"admission": {"clusterQueue": "shared"}}));
    for (namespace, name, status, priority) in [
        ("ml", "holder", build_admitted_status("shared", "3"), 100),
        ("web", "borrower", build_admitted_status("serving", "12"), 0),
        ("ml", "finished", finished, 100),
        ("ml", "last", pending(), -1),
        ("ml", "train", pending(), 0),
        ("web", "first", pending(), 1),
    ] {
        create_with_workload(cluster, build_queued_job(namespace, name, "4"), status, json!({"priority": priority}));
    }
}

const EXPECTED_TEXT: &str = r#"Job "train" waits for quota in ClusterQueue "shared": it needs 4 cpu, and flavor "standard" has 1 available.

Workload:   wl-train in LocalQueue "main", priority 0
Preemption: It may not preempt Workloads in its ClusterQueue (withinClusterQueue: Never). It may not reclaim lent quota (reclaimWithinCohort: Never).
Kueue:      couldn't assign flavors to pod set main: insufficient unused quota for cpu in flavor standard, 3 more needed
Position:   2 of 3 pending, after web/wl-first

FLAVOR     RESOURCE   NEEDED   FREE   BORROWABLE   RESERVED
standard   cpu        4        1      0            3 of 8, 4 lent

QUOTA HOLDER      JOB            CLUSTERQUEUE   PRIORITY   RESERVED
ml/wl-holder      Job/holder     shared         100        3 cpu in standard
web/wl-borrower   Job/borrower   serving        0          12 cpu in standard
"#;

#[test]
fn pending_job_reports_quota_holders_and_position() {
    let cluster = start_cluster();
    create_contended_queue(&cluster);
    let get_text = || cluster.run_usher(&["why", "job/train", "-n", "ml"]).assert_success();
    let output = get_text();
    assert_eq!((&*output.stdout, &*output.stderr), (EXPECTED_TEXT, ""));
    let report = assert_state(&cluster, "job/train", "WaitingForQuota", "");
    assert_eq!(report["position"], 2);
    let expected_holder = json!({
        "namespace": "ml", "name": "wl-holder", "job": "Job/holder", "clusterQueue": "shared", "priority": 100,
        "reserved": [{"flavor": "standard", "resource": "cpu", "amount": "3"}],
    });
    assert_eq!(report["quotaHolders"][0], expected_holder);

    for (own_quota, own_reserved, other_quota, other_reserved, expected_free_and_borrowable) in [
        (json!({}), "3", json!({}), "2", ["5", "6"]),
        (json!({}), "10", json!({}), "2", ["0", "4"]),
        (json!({"borrowingLimit": 3}), "10", json!({}), "2", ["0", "1"]),
        (json!({}), "3", json!({"lendingLimit": 2}), "2", ["5", "2"]),
        (json!({}), "3", json!({"lendingLimit": 2}), "7", ["5", "1"]),
        (json!({"lendingLimit": 2}), "3", json!({}), "10", ["3", "0"]),
    ] {
        let nominal_quota = || json!({"nominalQuota": 8});
        set_cluster_queue(&cluster, "shared", own_quota.with_patch(nominal_quota()), own_reserved, 3);
        set_cluster_queue(&cluster, "serving", other_quota.with_patch(nominal_quota()), other_reserved, 0);
        let text = get_text().stdout;
        let row: Vec<_> = text.lines().find(|line| line.starts_with("standard")).unwrap().split_whitespace().collect();
        assert_eq!(row[3..5], expected_free_and_borrowable, "{text}");
    }
    let [_, shared] = build_quota_objects();
    set_cluster_queue(&cluster, "shared", json!({"nominalQuota": 20}), "3", 3);
    cluster.api.patch(&shared, &json!({"spec": {"queueingStrategy": "StrictFIFO"}})).assert_success();
    assert_state(
        &cluster,
        "job/train",
        "WaitingForQuota",
        "with StrictFIFO, Workload web/wl-first must be admitted first",
    );
}

#[test]
fn preempted_job_names_its_preemptor() {
    let cluster = start_cluster();
    let (job, status) = (build_queued_job("ml", "urgent", "3"), build_admitted_status("shared", "3"));
    let (_, preemptor) = create_with_workload(&cluster, job, status, json!({}));
    let status = get_recorded_status("preempted").to_string();
    let recorded_uid = &status.split_once("(UID: ").unwrap().1[..36];
    let status = status.replace(recorded_uid, preemptor["metadata"]["uid"].as_str().unwrap()).parse().unwrap();
    create_with_workload(&cluster, build_queued_job("ml", "victim", "3"), status, json!({}));
    let eviction = &assert_state(&cluster, "job/victim", "WaitingForQuota", "")["lastEviction"];
    assert_eq!([&eviction["reason"], &eviction["preemptedBy"]], ["Preempted", "ml/wl-urgent"]);
}

#[test]
fn position_comes_from_visibility_api_if_served() {
    let cluster = start_cluster();
    create_contended_queue(&cluster);
    let proxy = Proxy::start(&cluster);
    let summary = r#"{"items": [{"metadata": {"namespace": "ml", "name": "wl-train"}, "positionInClusterQueue": 41}]}"#;
    let path = "/apis/visibility.kueue.x-k8s.io/v1beta2/namespaces/ml/localqueues/main/pendingworkloads";
    proxy.inject_faults(move |request_path| request_path.starts_with(path).then_some(Fault::Respond(summary)));
    let kubeconfig = cluster.write_kubeconfig(ADMIN, &proxy.url());
    let args = ["why", "job/train", "-n", "ml", "-o", "json", "--kubeconfig", kubeconfig.to_str().unwrap()];
    assert_eq!(assert_report(cluster.run_usher(&args), "WaitingForQuota", "")["position"], 42);
    // Other namespaces and their LocalQueues are not listed.
    for unexpected_request in ["v1beta2/localqueues", "v1/namespaces?"] {
        assert_eq!(proxy.count_requests(unexpected_request), 0, "{unexpected_request}");
    }
    // The job's Workload and the holders of two ClusterQueues are selected in the API server's watch cache.
    let requests = ["/workloads?", "/workloads?&labelSelector", "/workloads?&fieldSelector", "Match=NotOlderThan"];
    assert_eq!(requests.map(|text| proxy.count_requests(text)), [3, 1, 2, 3]);
}

#[test]
fn holders_are_listed_without_selectable_field() {
    let cluster = Cluster::start_with_crds(&[Crds::Kueue06]);
    cluster.api.create(&build_namespace("ml")).assert_success();
    let queues = build_quota_objects().into_iter().chain([build_local_queue("ml", "main")]);
    cluster.api.create_all(&queues.map(ObjectExt::into_v1beta1).collect::<Vec<_>>());
    for (name, status) in [
        ("holder", build_admitted_status("shared", "3")),
        ("elsewhere", build_admitted_status("other", "3")),
        ("train", get_recorded_status("not-evaluated")),
    ] {
        let job = cluster.api.create(&build_queued_job("ml", name, "3")).assert_success();
        cluster.create_with_status(&build_job_workload(&job, status).into_v1beta1());
    }
    let report = assert_state(&cluster, "job/train", "WaitingForQuota", "");
    assert_eq!((list_values(&report, "quotaHolders", "name"), &report["position"]), (vec!["wl-holder"], &json!(1)));
}
