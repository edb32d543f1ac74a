//! Owner references and `nodeName`, which exempt an object from its queue.

use super::*;

fn bind_to_node(object: Value) -> Value {
    let spec = json!({"spec": {"nodeName": "node-1"}});
    if object["kind"] == "Pod" {
        object.with_patch(spec)
    } else {
        object.with_patch(json!({"spec": {"template": spec}}))
    }
}

#[test]
fn node_name_needs_permission_to_patch_nodes() {
    let scenario = Scenario::start();
    let (editor, admin) = (&scenario.editor, scenario.admin());
    for object in
        [build_pod(NAMESPACE, "a"), build_app("Deployment", NAMESPACE, "a"), build_app("StatefulSet", NAMESPACE, "a")]
    {
        editor.create(&bind_to_node(object.clone())).assert_denied_by("bound-pod");
        assert_eq!(get_label(&admin.create(&bind_to_node(object)).assert_success(), QUEUE_LABEL), None);
    }
    let mirror = bind_to_node(build_pod(NAMESPACE, "mirror")).with_annotation("kubernetes.io/config.mirror", "1");
    editor.create(&mirror).assert_denied_by("bound-pod");
    assert_not_gated(&admin.create(&mirror).assert_success());

    // The Pods of the administrator's Deployment are allowed, although their controller cannot patch Nodes.
    let pinned = admin.get(&build_app("Deployment", NAMESPACE, "a")).assert_success();
    let controller = scenario.connect_as_controller("replicaset-controller");
    let replica_set =
        admin.create(&bind_to_node(build_app("ReplicaSet", NAMESPACE, "a")).with_owner(&pinned)).assert_success();
    assert_not_gated(
        &controller.create(&bind_to_node(build_pod(NAMESPACE, "a-1")).with_owner(&replica_set)).assert_success(),
    );
    editor.create(&bind_to_node(build_pod(NAMESPACE, "a-2")).with_owner(&replica_set)).assert_denied_by("bound-pod");

    let build_cpu_patch = |cpu: &str| {
        let container = json!({"name": "main", "image": "train:2", "resources": {"requests": {"cpu": cpu}}});
        json!({"spec": {"template": {"spec": {"containers": [container]}}}})
    };
    editor.patch(&pinned, &build_cpu_patch("500m")).assert_success();
    editor.patch(&pinned, &build_cpu_patch("100")).assert_denied_by("bound-pod");

    let ownerless = editor.create(&bind_to_node(build_app("ReplicaSet", NAMESPACE, "bare"))).assert_success();
    for api in [&controller, admin] {
        api.create(&bind_to_node(build_pod(NAMESPACE, "bare-1")).with_owner(&ownerless)).assert_denied_by("bound-pod");
    }
}

#[test]
fn forged_owner_reference_does_not_exempt_a_pod() {
    let mut scenario = Scenario::start();
    let editor = &scenario.editor;
    let daemon_set = build_app("DaemonSet", NAMESPACE, "absent").with_uid("1");
    let waiting_job = editor.create(&build_job(NAMESPACE, "waiting").with_queue("main")).assert_success();
    let waiting_pod = editor.create(&build_pod(NAMESPACE, "waiting").with_queue("main")).assert_success();
    for (owner, queue) in [(&daemon_set, "default"), (&waiting_job, "default"), (&waiting_pod, "main")] {
        assert_queued_in(&editor.dry_run(&build_pod(NAMESPACE, "a").with_owner(owner)).assert_success(), queue);
    }
    editor.create(&bind_to_node(build_pod(NAMESPACE, "a")).with_owner(&daemon_set)).assert_denied_by("bound-pod");

    let [daemon_controller, job_controller, replica_set_controller] =
        ["daemon-set-controller", "job-controller", "replicaset-controller"]
            .map(|name| scenario.connect_as_controller(name));
    let job_pod = job_controller.create(&build_pod(NAMESPACE, "of-job").with_owner(&waiting_job)).assert_success();
    assert_not_gated(&job_pod);
    // No Workload counts the children of a Pod, whoever creates them.
    for owner in [&waiting_pod, &job_pod] {
        assert_queued_in(
            &scenario.admin().dry_run(&build_pod(NAMESPACE, "a").with_owner(owner)).assert_success(),
            "main",
        );
    }

    // No webhook reviews a ReplicaSet.
    let deployment = editor.create(&build_app("Deployment", NAMESPACE, "web").with_queue("main")).assert_success();
    for (name, owner) in [("under-job", &waiting_job), ("under-deployment", &deployment)] {
        let replica_set = editor.create(&build_app("ReplicaSet", NAMESPACE, name).with_owner(owner)).assert_success();
        assert_queued_in(
            &replica_set_controller.create(&build_pod(NAMESPACE, name).with_owner(&replica_set)).assert_success(),
            "main",
        );
    }

    let daemon = build_pod(NAMESPACE, "daemon").with_owner(&daemon_set);
    assert_not_gated(&daemon_controller.dry_run(&daemon).assert_success());
    scenario.server.kill();
    scenario.editor.create(&daemon).assert_failed_closed();
    scenario
        .editor
        .create(&build_pod(NAMESPACE, "a").with_label(POD_SET_LABEL, "main").with_owner(&waiting_job))
        .assert_failed_closed();
    scenario
        .editor
        .create(&bind_to_node(build_pod(NAMESPACE, "a")).with_annotation("kubernetes.io/config.mirror", "1"))
        .assert_failed_closed();
    assert_not_gated(&daemon_controller.create(&daemon).assert_success());
}

#[test]
fn forged_owner_reference_on_a_job_is_denied() {
    let scenario = Scenario::start();
    let editor = &scenario.editor;
    let [parent_job, parent_pod, waiting] =
        [build_job(NAMESPACE, "parent"), build_pod(NAMESPACE, "parent"), build_job(NAMESPACE, "waiting")]
            .map(|object| editor.create(&object).assert_success());
    let absent = build_job_set(NAMESPACE, "absent").with_uid("1");
    for owner in [&parent_job, &parent_pod, &absent] {
        for child in [build_job(NAMESPACE, "a"), build_job_set(NAMESPACE, "a"), build_app("Deployment", NAMESPACE, "a")]
        {
            editor.create(&child.with_owner(owner)).assert_denied_by("unauthorized-owner");
        }
    }
    editor
        .create(&build_job(NAMESPACE, "a").with_queue("main").with_owner(&parent_job))
        .assert_denied_by("unauthorized-owner");
    scenario.admin().create(&build_job(NAMESPACE, "a").with_owner(&parent_pod)).assert_denied_by("unauthorized-owner");
    for patch in [json!({}), json!({}).with_suspend(false)] {
        editor.patch(&waiting, &patch.with_owner(&parent_job)).assert_denied_by("unauthorized-owner");
    }

    // The fix that the denial suggests.
    let mut dependent = build_job(NAMESPACE, "a").with_owner(&parent_pod);
    dependent["metadata"]["ownerReferences"][0]["controller"] = false.into();
    assert!(is_suspended(&editor.create(&dependent).assert_success()));
}

#[test]
fn executors_of_many_drivers_are_all_queued() {
    const CLIENT_COUNT: usize = 48;
    let scenario = Scenario::start();
    let drivers: Vec<_> = (0..150)
        .map(|index| {
            scenario
                .editor
                .create(&build_pod(NAMESPACE, &format!("driver-{index}")).with_queue("main"))
                .assert_success()
        })
        .collect();
    let executors: Vec<_> = (0..600)
        .map(|index| build_pod(NAMESPACE, &format!("executor-{index}")).with_owner(&drivers[index / 4]))
        .collect();
    std::thread::scope(|scope| {
        for client_index in 0..CLIENT_COUNT {
            let (api, executors) = (scenario.installation.cluster.connect_with_token(GUEST), &executors);
            scope.spawn(move || {
                for executor in executors.iter().skip(client_index).step_by(CLIENT_COUNT) {
                    assert_queued_in(&api.create(executor).assert_success(), "main");
                }
            });
        }
    });
}

#[test]
fn spark_driver_may_create_its_own_executors() {
    let scenario = Scenario::start_with(|cluster, builder| {
        cluster.install_crds(&[Crds::Spark]);
        let frameworks = json!(["batch/job", "pod", "sparkoperator.k8s.io/sparkapplication"]);
        builder.with_file("--config", &build_config(frameworks))
    });
    let cluster = &scenario.installation.cluster;
    let application = build_training(NAMESPACE, "spark")
        .with_patch(json!({"apiVersion": "sparkoperator.k8s.io/v1beta2", "kind": "SparkApplication"}))
        .with_patch(json!({"spec": {"mode": "cluster"}}));
    let application = scenario.admin().create(&application.with_queue("main")).assert_success();
    scenario.connect_as(NAMESPACE, "spark", json!([{"apiGroups": [""], "resources": ["pods"], "verbs": ["create"]}]));
    let [driver, other] = ["driver", "other"].map(|name| {
        let driver = build_pod(NAMESPACE, name).with_patch(json!({"spec": {"serviceAccountName": "spark"}}));
        scenario.admin().create(&driver.with_owner(&application)).assert_success()
    });
    let arguments =
        ["create", "token", "spark", "-n", NAMESPACE, "--bound-object-kind=Pod", "--bound-object-name=driver"];
    let as_driver = cluster.connect_with_token(cluster.run_kubectl(&arguments, "").assert_success().stdout.trim());
    assert_not_gated(&as_driver.create(&build_pod(NAMESPACE, "executor").with_owner(&driver)).assert_success());
    assert_queued_in(
        &as_driver.create(&build_pod(NAMESPACE, "foreign-executor").with_owner(&other)).assert_success(),
        "main",
    );
}

#[test]
fn job_below_eleven_owners_is_warned() {
    let mut owners = vec![build_job("free", "owner-0").with_uid("0")];
    for index in 1..11 {
        owners.push(
            build_job("free", &format!("owner-{index}")).with_uid(&index.to_string()).with_owner(&owners[index - 1]),
        );
    }
    let server =
        Server::configure_with_state(&[build_team_objects("free", &["main"]), owners.clone()].concat()).start();
    let create_below = |owner: &Value| server.create(&build_job("free", "a").with_queue("main").with_owner(owner));
    create_below(&owners[9]).assert_no_findings();
    assert!(create_below(&owners[10]).assert_warned_by("owner-chain").contains("will not start"));
}

#[test]
fn excluded_pods_are_queued_only_if_they_name_a_queue() {
    let policy = "excludedPodSelector: {matchLabels: {role: debug}}";
    let mut scenario = Scenario::start_with(|_, builder| builder.with_file("--policy", policy));
    let (editor, excluded) = (&scenario.editor, build_pod(NAMESPACE, "a").with_label("role", "debug"));
    assert_not_gated(&editor.dry_run(&excluded).assert_success());
    assert_not_gated(&editor.dry_run(&bind_to_node(excluded.clone())).assert_success());
    assert_queued_in(&editor.dry_run(&excluded.clone().with_queue("main")).assert_success(), "main");
    assert_queued_in(&editor.dry_run(&excluded.clone().with_label("role", "train")).assert_success(), "default");
    let app = build_app("Deployment", NAMESPACE, "a")
        .with_patch(json!({"spec": {"template": json!({}).with_label("role", "debug")}}));
    assert_eq!(get_label(&editor.dry_run(&app).assert_success(), QUEUE_LABEL), None);
    scenario.server.kill();
    assert_not_gated(&scenario.editor.create(&excluded).assert_success());
}
