//! 5,000 namespaces, 10,000 LocalQueues, 500 ClusterQueues in a cohort tree, 50,000 Jobs, 50,000 Workloads and
//! 20,000 Pods.

use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering::Relaxed};
use std::thread;
use std::time::{Duration, Instant};

use reqwest::Method;
use serde_json::{Value, json};

use crate::measure::*;
use crate::support::*;

const NAMESPACE_COUNT: usize = 5_000;
const CLUSTER_QUEUE_COUNT: usize = 500;

fn build_cluster_queue(index: usize) -> Value {
    let [_, shared] = build_quota_objects();
    shared.with_patch(
        json!({"metadata": {"name": format!("pool-{index}")}, "spec": {"cohortName": format!("cohort-{}", 10 + index % 50)}}),
    )
}

fn build_team_queue(team: usize, name: &str) -> Value {
    build_local_queue(&format!("team-{team}"), name)
        .with_patch(json!({"spec": {"clusterQueue": format!("pool-{}", team % CLUSTER_QUEUE_COUNT)}}))
}

/// Returns the flavor and cohorts, then the ClusterQueues, then each Namespace with its two LocalQueues.
pub fn build_cluster_objects() -> impl Iterator<Item = Value> {
    let [flavor, _] = build_quota_objects();
    let cohorts = (0..60).map(|index| {
        let spec = if index == 0 { json!({}) } else { json!({"parentName": format!("cohort-{}", index / 10)}) };
        json!({"apiVersion": "kueue.x-k8s.io/v1beta2", "kind": "Cohort", "metadata": {"name": format!("cohort-{index}")}, "spec": spec})
    });
    let teams = (0..NAMESPACE_COUNT).flat_map(|index| {
        [
            build_namespace(&format!("team-{index}")).with_label("team", index.to_string()),
            build_team_queue(index, "default"),
            build_team_queue(index, "main"),
        ]
    });
    [flavor].into_iter().chain(cohorts).chain((0..CLUSTER_QUEUE_COUNT).map(build_cluster_queue)).chain(teams)
}

fn measure_reviews(server: &Server) -> [f64; 3] {
    let job = add_realistic_fields(build_job("team-0", "a"));
    [("/mutate", job.clone()), ("/validate", job.clone().with_queue("main")), ("/validate", job.with_queue("mian"))]
        .map(|(path, job)| measure_cpu_per_review(server, path, &job))
}

fn print_review_times(title: &str, [mutate, validate, misspelled]: [f64; 3]) {
    println!(
        "CPU per review, {title:34} mutate {mutate:5.1} us, validate {validate:5.1} us, misspelt queue {misspelled:5.1} us"
    );
}

pub fn run() {
    let installation = Installation::start();
    let cluster = &installation.cluster;
    let is_small = |object: &Value| {
        let name = object["metadata"]["namespace"].as_str().or(object["metadata"]["name"].as_str());
        matches!(name, Some("standard" | "pool-0" | "team-0"))
    };
    let (small, rest): (Vec<_>, Vec<_>) = build_cluster_objects().partition(is_small);
    cluster.api.create_all(&small);
    print_review_times("small cluster:", measure_reviews(&Server::configure_with_cluster(cluster).start()));

    let (queues, others): (Vec<_>, Vec<_>) = rest.into_iter().partition(|object| object["kind"] == "LocalQueue");
    [others, queues]
        .iter()
        .for_each(|objects| create_concurrently(cluster, objects.len(), |index| objects[index].clone()));
    let parent_job_set = cluster.api.create(&build_job_set("team-0", "set")).assert_success();
    let owners: Vec<_> = (0..2_000).map(|index| build_job("team-0", &format!("owner-{index}"))).collect();
    let owners: Vec<_> = owners
        .into_iter()
        .enumerate()
        .map(|(index, job)| {
            cluster.api.create(&if index < 100 { job.with_owner(&parent_job_set) } else { job }).assert_success()
        })
        .collect();
    create_concurrently(cluster, 48_000, |index| {
        build_job(&format!("team-{}", index % NAMESPACE_COUNT), &format!("job-{index}")).with_queue("main")
    });
    create_concurrently(cluster, 20_000, |index| {
        build_pod("team-0", &format!("pod-{index}"))
            .with_label("of-set", (index % 2_000 < 100).to_string())
            .with_owner(&owners[index % 2_000])
    });

    let started = Instant::now();
    let server = installation.configure_replica_with_files().start();
    println!(
        "ready after {:.1} s, of which the server's own CPU {:.1} s",
        started.elapsed().as_secs_f64(),
        read_cpu_time(server.pid()).as_secs_f64()
    );
    installation.wait_until_registered();
    let size = installation.get_configurations().map(|configuration| configuration.to_string().len() >> 10);
    println!("registered after {:.1} s; the configurations take {size:?} KiB", started.elapsed().as_secs_f64());
    assert!(is_suspended(&cluster.api.dry_run(&build_job("team-4999", "a")).assert_success()));
    print_review_times("large cluster:", measure_reviews(&server));
    let (review_times, rate) = run_with_status_updates(cluster, || measure_reviews(&server));
    print_review_times(&format!("{rate:.0} status changes a second:"), review_times);
    println!("peak memory {:.1} MiB", read_memory_mib(server.pid(), "VmHWM"));

    for (title, args) in [
        ("pods --for, 1,000 of 20,000", &["pods", "-n", "team-0", "--for", "jobset/set"][..]),
        ("queues -A", &["queues", "-A"]),
        ("queues in one namespace", &["queues", "-n", "team-7"]),
        ("snapshot", &["snapshot"]),
        ("audit in one namespace", &["audit", "-n", "team-7"]),
        ("audit -A", &["audit", "-A"]),
    ] {
        time_command(title, 3, build_usher_command().env("KUBECONFIG", &cluster.kubeconfig).args(args));
    }
    let audit_memory =
        measure_peak_memory_mib(build_usher_command().env("KUBECONFIG", &cluster.kubeconfig).args(["audit", "-A"]));
    println!("peak memory of audit -A {audit_memory:.1} MiB");
    let listing_time = measure_milliseconds(|| {
        ["/apis/batch/v1/jobs", "/api/v1/pods"].iter().for_each(|path| list_pages(cluster, path))
    });
    println!("listing the Jobs and Pods in pages of 500 {listing_time:.1} ms");

    drop(server);
    create_workloads(cluster, &parent_job_set);
    for (title, namespace, job, expected_state) in [
        ("why, a pending Job among 50,000 Workloads", "team-4999", "job/job-44999", "WaitingForQuota"),
        ("why, an admitted JobSet with 1,000 of 20,000 Pods", "team-0", "jobset/set", "Admitted"),
    ] {
        let args = ["why", "-n", namespace, job, "-o", "json"];
        let report: Value = cluster.run_usher(&args).assert_success().stdout.parse().unwrap();
        assert_eq!(report["state"], expected_state);
        assert_eq!(report["position"].is_number(), expected_state == "WaitingForQuota");
        time_command(title, 3, build_usher_command().env("KUBECONFIG", &cluster.kubeconfig).args(args));
    }
}

/// Parses only the `continue` token of each page.
fn list_pages(cluster: &Cluster, path: &str) {
    #[derive(serde::Deserialize)]
    struct Page {
        metadata: Value,
    }
    let mut token = String::new();
    loop {
        let url = format!("{}{path}?limit=500&continue={token}", cluster.url());
        let body = cluster.api.client.get(url).bearer_auth(ADMIN).send().unwrap().text().unwrap();
        // The debug build of this harness would take longer to skip the items than the API server to send them.
        let head = format!("{}}}", body.split_once(r#","items":"#).unwrap().0);
        match serde_json::from_str::<Page>(&head).unwrap().metadata["continue"].as_str() {
            Some(next_token) => token = next_token.to_owned(),
            None => return,
        }
    }
}

/// Gives each namespace 2 admitted and 8 pending Workloads. The last namespace's position is the slowest to compute,
/// because every LocalQueue is listed for it.
fn create_workloads(cluster: &Cluster, job_set: &Value) {
    let next_index = AtomicUsize::new(0);
    let create_workload = |index: usize| {
        let (team, name) = (index % NAMESPACE_COUNT, format!("job-{index}"));
        let job = add_realistic_fields(build_job(&format!("team-{team}"), &name).with_queue("main"));
        let job = match index {
            0 => job_set.clone().with_queue("main"),
            44_999 => cluster.api.get(&job).assert_success(),
            _ => job.with_uid(&format!("uid-{index}")),
        };
        let status = match index < 2 * NAMESPACE_COUNT {
            true => build_admitted_status(&format!("pool-{}", team % CLUSTER_QUEUE_COUNT), "1"),
            false => get_recorded_status("insufficient-unused-quota"),
        };
        cluster.create_with_status(&build_job_workload(&job, status));
    };
    let create_next_workloads = || {
        let indexes = std::iter::repeat_with(|| next_index.fetch_add(1, Relaxed));
        indexes.take_while(|index| *index < 10 * NAMESPACE_COUNT).for_each(create_workload)
    };
    thread::scope(|scope| (0..16).for_each(|_| _ = scope.spawn(create_next_workloads)));
    let set_counts = |queue: Value, team_count: usize| {
        let status = json!({"pendingWorkloads": 8 * team_count, "reservingWorkloads": 2 * team_count});
        cluster.api.patch_subresource(&queue, "status", &json!({"status": status})).assert_success();
    };
    let pool = CLUSTER_QUEUE_COUNT - 1;
    set_counts(build_cluster_queue(pool), NAMESPACE_COUNT / CLUSTER_QUEUE_COUNT);
    (pool..NAMESPACE_COUNT).step_by(CLUSTER_QUEUE_COUNT).for_each(|team| set_counts(build_team_queue(team, "main"), 1));
}

/// Runs `work` with a target rate of 200 status updates per second. Returns its result and the actual rate.
fn run_with_status_updates<T>(cluster: &Cluster, work: impl FnOnce() -> T) -> (T, f64) {
    let (is_stopped, next_index, started) = (AtomicBool::new(false), AtomicUsize::new(0), Instant::now());
    let update_statuses = || {
        while !is_stopped.load(Relaxed) {
            let index = next_index.fetch_add(1, Relaxed);
            thread::sleep((Duration::from_millis(5) * index as u32).saturating_sub(started.elapsed()));
            let object = if index.is_multiple_of(2) {
                build_cluster_queue(index / 2 % CLUSTER_QUEUE_COUNT)
            } else {
                build_team_queue(index % NAMESPACE_COUNT, "main")
            };
            cluster
                .api
                .send_request(
                    Method::PATCH,
                    &format!("{}/status", get_object_path(&object)),
                    Some(&json!({"status": {"pendingWorkloads": index}})),
                )
                .assert_success();
        }
    };
    thread::scope(|scope| {
        (0..16).for_each(|_| _ = scope.spawn(update_statuses));
        let result = work();
        is_stopped.store(true, Relaxed);
        (result, next_index.load(Relaxed) as f64 / started.elapsed().as_secs_f64())
    })
}
