//! `queues` and `pods`.

use serde_json::{Value, json};

use crate::support::*;

fn build_kueue_object(version: &str, kind: &str, name: &str, spec: Value) -> Value {
    json!({"apiVersion": format!("kueue.x-k8s.io/{version}"), "kind": kind, "metadata": {"name": name}, "spec": spec})
}

/// `ml/main` is active and has Workloads. `ml/remote` and `web/remote` dispatch to an unreachable cluster.
fn build_queue_objects(is_kueue_0_6: bool) -> Vec<Value> {
    let (version, multikueue) = if is_kueue_0_6 { ("v1beta1", "v1alpha1") } else { ("v1beta2", "v1beta2") };
    let build_usage = |total: &str| json!([{"name": "standard", "resources": [{"name": "cpu", "total": total}]}]);
    let status = json!({
        "pendingWorkloads": 3, "reservingWorkloads": 2, "admittedWorkloads": 1, "flavorsReservation": build_usage("12"),
        if is_kueue_0_6 { "flavorUsage" } else { "flavorsUsage" }: build_usage("7500m"),
    });
    let build_remote_queue =
        |namespace| build_local_queue(namespace, "remote").with_patch(json!({"spec": {"clusterQueue": "fleet"}}));
    let checks = match is_kueue_0_6 {
        true => json!({"admissionChecks": ["dispatch"]}),
        false => json!({"admissionChecksStrategy": {"admissionChecks": [{"name": "dispatch"}]}}),
    };
    let parameters = json!({"apiGroup": "kueue.x-k8s.io", "kind": "MultiKueueConfig", "name": "workers"});
    let secret = json!({"kubeConfig": {"locationType": "Secret", "location": "east-kubeconfig"}});
    let inactive_status = json!({"conditions": [{"type": "Active", "status": "False", "message": "token expired"}]});
    let versioned = build_quota_objects().into_iter().chain([
        build_local_queue("ml", "main").with_patch(json!({"status": status})),
        build_remote_queue("ml"),
        build_remote_queue("web"),
    ]);
    let mut objects = vec![build_namespace("ml"), build_namespace("web")];
    objects.extend(versioned.map(|object| if is_kueue_0_6 { object.into_v1beta1() } else { object }));
    objects.extend([
        build_kueue_object(version, "ClusterQueue", "fleet", checks),
        build_kueue_object(
            version,
            "AdmissionCheck",
            "dispatch",
            json!({"controllerName": "kueue.x-k8s.io/multikueue", "parameters": parameters}),
        ),
        build_kueue_object(multikueue, "MultiKueueConfig", "workers", json!({"clusters": ["east"]})),
        build_kueue_object(
            multikueue,
            "MultiKueueCluster",
            "east",
            if is_kueue_0_6 { secret } else { json!({"clusterSource": secret}) },
        )
        .with_patch(json!({"status": inactive_status})),
    ]);
    objects
}

const EXPECTED_TABLE: &str = r#"NAME     CLUSTERQUEUE   ACTIVE   PENDING   RESERVING   ADMITTED
main     shared         yes      3         2           1
    standard   cpu   7.5 used, 12 reserved of 40
remote   fleet          no       0         0           0
    MultiKueueConfig "workers" uses MultiKueueCluster "east", which is not active (token expired). Check its kubeconfig.
"#;

fn assert_queue_listing(run: impl Fn(&[&str]) -> CommandOutput) {
    assert_eq!(run(&["-n", "ml"]).assert_success().stdout, EXPECTED_TABLE);
    let list_queues_using = |dependency: &str| -> Vec<String> {
        let list: Value = run(&["--using", dependency, "-o", "json"]).assert_success().stdout.parse().unwrap();
        let format_name =
            |queue: &Value| format!("{}/{}", queue["namespace"].as_str().unwrap(), queue["name"].as_str().unwrap());
        list["items"].as_array().unwrap().iter().map(format_name).collect()
    };
    for dependency in [
        "secret/east-kubeconfig",
        "MultiKueueCluster/east",
        "multikueueconfigs.kueue.x-k8s.io/workers",
        "ac/dispatch",
        "cq/fleet",
    ] {
        assert_eq!(list_queues_using(dependency), ["ml/remote", "web/remote"], "{dependency}");
    }
    assert_eq!(list_queues_using("flavor/standard"), ["ml/main"]);
    assert_eq!(list_queues_using("secret/other"), [""; 0]);
    assert_eq!(run(&["-n", "web", "-o", "name"]).stdout, "localqueue.kueue.x-k8s.io/remote\n");
    assert!(run(&["-A", "-o", "yaml"]).stdout.contains("clusterQueue: fleet"));
    let misspelled = run(&["--using", "secert/a"]);
    assert!(misspelled.code == Some(2) && misspelled.stderr.contains("Did you mean \"secret\"?"), "{misspelled:?}");
}

/// A Training owns a JobSet, which owns a Job, which owns two Pods. A third Pod belongs to another Job.
fn assert_pod_listing(cluster: &Cluster, workload: Value) {
    cluster.install_crds(&[Crds::JobSet, Crds::Training]);
    let create_object = |object: Value| cluster.api.create(&object).assert_success();
    let root_owner = create_object(build_training("ml", "llama"));
    let parent_job_set = create_object(build_job_set("ml", "set").with_owner(&root_owner));
    let [child, other] =
        [build_job("ml", "child").with_owner(&parent_job_set), build_job("ml", "other")].map(create_object);
    create_object(
        build_pod("ml", "a")
            .with_owner(&child)
            .with_patch(json!({"spec": {"schedulingGates": [{"name": ADMISSION_GATE}]}})),
    );
    create_object(build_pod("ml", "b").with_owner(&child).with_patch(json!({"spec": {"nodeName": "node-1"}})));
    create_object(build_pod("ml", "c").with_owner(&other));
    create_object(workload.with_owner(&root_owner));

    let list_pods = |job: &str, format: &str| cluster.run_usher(&["pods", "-n", "ml", "--for", job, "-o", format]);
    wait_until("discovery", || list_pods("training/llama", "name").code == Some(0));
    let expected_table = "NAME   STATUS            NODE     GATES\n\
        a      SchedulingGated   <none>   kueue.x-k8s.io/admission\n\
        b      Pending           node-1   <none>\n";
    assert_eq!(list_pods("training/llama", "table").stdout, expected_table);
    let job_references =
        ["Training/llama", "trainings.example.com/llama", "training.v1.example.com/llama", "jobset/set", "workload/w"];
    for job in job_references {
        assert_eq!(list_pods(job, "name").assert_success().stdout, "pod/a\npod/b\n", "{job}");
    }
    assert_eq!(list_pods("po/c", "name").stdout, "pod/c\n");
    let list: Value = list_pods("jobs.batch/other", "json").stdout.parse().unwrap();
    assert_eq!((&list["items"][0]["kind"], &list["items"][0]["metadata"]["name"]), (&json!("Pod"), &json!("c")));
    create_object(build_job("ml", "suspended").with_suspend(true));
    let hint = list_pods("job/suspended", "table").assert_success().stderr;
    assert!(hint.contains("`kueue-usher why job/suspended -n ml`"), "{hint}");
    let missing = list_pods("job/none", "table");
    assert!(
        missing.code == Some(2) && missing.stderr.contains(r#"Job "none" does not exist in namespace "ml""#),
        "{missing:?}"
    );
}

#[test]
fn queues_and_pods_are_listed_with_kueue_0_19_crds() {
    let cluster = Cluster::start_with_crds(&[Crds::Kueue019]);
    build_queue_objects(false).iter().for_each(|object| _ = cluster.create_with_status(object));
    assert_pod_listing(&cluster, build_workload("ml", "w"));
    assert_queue_listing(|args| cluster.run_usher(&[&["queues"], args].concat()));

    let plugins = tempfile::tempdir().unwrap();
    std::os::unix::fs::symlink(env!("CARGO_BIN_EXE_kueue-usher"), plugins.path().join("kubectl-usher")).unwrap();
    let mut kubectl = build_tool_command("kubectl");
    kubectl.env("PATH", plugins.path()).env("KUBECONFIG", &cluster.kubeconfig).args(["usher", "queues", "-n", "ml"]);
    assert_eq!(run_command(&mut kubectl, "").assert_success().stdout, EXPECTED_TABLE);
}

#[test]
fn queues_and_pods_are_listed_with_kueue_0_6_crds() {
    let cluster = Cluster::start_with_crds(&[Crds::Kueue06]);
    build_queue_objects(true).iter().for_each(|object| _ = cluster.create_with_status(object));
    assert_pod_listing(&cluster, build_workload("ml", "w").into_v1beta1());
    assert_queue_listing(|args| cluster.run_usher(&[&["queues"], args].concat()));
}

#[test]
fn queues_are_listed_from_state_file() {
    let state: String = build_queue_objects(false).iter().map(Value::to_string).collect();
    assert_queue_listing(|args| run_command(build_usher_command().args(["queues", "--state", "-"]).args(args), &state));
}

/// Lists `ml/main`, which has reserved 12 cpu, after `spec` is merged into its ClusterQueue.
fn list_queue_with_spec(spec: Value, namespace: Option<Value>) -> String {
    let [flavor, cluster_queue] = build_quota_objects();
    let reservation = json!([{"name": "standard", "resources": [{"name": "cpu", "total": "12"}]}]);
    let local_queue =
        build_local_queue("ml", "main").with_patch(json!({"status": {"flavorsReservation": reservation}}));
    let objects = [flavor, cluster_queue.with_patch(json!({"spec": spec})), local_queue].into_iter().chain(namespace);
    let state: String = objects.map(|object| object.to_string()).collect();
    run_command(build_usher_command().args(["queues", "-n", "ml", "--state", "-"]), &state).assert_success().stdout
}

#[test]
fn reservation_above_nominal_quota_is_explained() {
    let flavor = json!({"name": "standard", "resources": [{"name": "cpu", "nominalQuota": 8}]});
    let spec = json!({"resourceGroups": [{"coveredResources": ["cpu"], "flavors": [flavor]}]});
    let table = list_queue_with_spec(spec.clone().with_patch(json!({"cohortName": "org"})), None);
    assert!(table.ends_with("12 reserved of 8, borrowing 4 from cohort \"org\"\n"), "{table}");
    let table = list_queue_with_spec(spec, None);
    assert!(table.ends_with("12 reserved of 8, 4 more than the current quota\n"), "{table}");
}

#[test]
fn queue_of_excluded_namespace_is_inactive() {
    let selector = json!({"matchLabels": {"team": "web"}});
    let build_team_namespace = |team: &str| Some(build_namespace("ml").with_label("team", team));
    for (selector, namespace, is_active) in [
        (&selector, build_team_namespace("ml"), false),
        (&selector, build_team_namespace("web"), true),
        (&selector, None, true),
        (&Value::Null, None, false),
    ] {
        let table = list_queue_with_spec(json!({"namespaceSelector": selector}), namespace);
        assert_eq!(table.contains(" yes "), is_active, "{table}");
        assert_eq!(table.contains(r#"ClusterQueue "shared" does not admit namespace "ml"."#), !is_active, "{table}");
    }
}

#[test]
fn large_pod_list_is_complete_and_unreadable_owner_warns() {
    let cluster = Cluster::start();
    let create_object = |object: Value| cluster.api.create(&object).assert_success();
    create_object(build_namespace("ml"));
    let parent_job_set = create_object(build_job_set("ml", "set"));
    for index in 0..110 {
        let child = create_object(build_job("ml", &format!("job-{index}")).with_owner(&parent_job_set));
        (0..5).for_each(|pod_index| {
            _ = create_object(
                build_pod("ml", &format!("pod-{index}-{pod_index}")).with_label("app", "a").with_owner(&child),
            )
        });
    }
    create_object(build_pod("ml", "unrelated").with_label("app", "a"));
    let args = ["pods", "-n", "ml", "--for", "jobset/set", "-o", "name"];
    assert_eq!(cluster.run_usher(&args).assert_success().stdout.lines().count(), 550);

    cluster.grant_permissions(
        GUEST,
        json!([{"apiGroups": ["", "jobset.x-k8s.io"], "resources": ["pods", "jobsets"], "verbs": ["get", "list"]}]),
    );
    let guest = cluster.write_kubeconfig(GUEST, cluster.url());
    let run = wait_until("the RBAC permission", || {
        Some(run_command(build_usher_command().args(args).env("KUBECONFIG", &guest), ""))
            .filter(|run| run.code == Some(0))
    });
    assert_eq!(
        run.stderr,
        "warning: this list may be incomplete, because you are not authorized to read these owner kinds: Job\n"
    );
}
