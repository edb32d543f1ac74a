//! `serve --register`, under the RBAC of `install.yaml`.

use reqwest::Method;
use serde_json::{Value, json};

use crate::support::*;

fn find_webhook<'a>(configuration: &'a Value, name: &str) -> Option<&'a Value> {
    configuration["webhooks"].as_array()?.iter().find(|webhook| webhook["name"] == name)
}

fn webhook_contains(installation: &Installation, name: &str, text: &str) -> bool {
    let configurations = installation.get_configurations();
    configurations
        .iter()
        .filter_map(|configuration| find_webhook(configuration, name))
        .any(|webhook| webhook.to_string().contains(text))
}

#[test]
fn webhooks_follow_settings_default_queues_and_crds() {
    let installation = Installation::start();
    let (cluster, api) = (&installation.cluster, &installation.cluster.api);
    let server = installation.configure_replica().start();
    installation.wait_until_registered();
    assert!(
        installation
            .get_configurations()
            .iter()
            .all(|configuration| configuration["metadata"]["ownerReferences"].is_null())
    );
    // Kueue's Deployment disables TopologyAwareScheduling, so the Pod gets no topology gate.
    assert_eq!(
        get_scheduling_gates(&api.dry_run(&build_pod("probe", "a").with_queue("main")).assert_success()),
        [ADMISSION_GATE]
    );
    let denial = api.dry_run(&build_job("probe", "a").with_queue("Main"));
    assert!(denial.message().starts_with(r#"admission webhook "validate.kueue-usher.io" denied"#), "{denial:?}");

    api.create_all(&build_team_objects("ml", &["default"]));
    assert!(is_suspended(&api.create(&build_job("ml", "at-once")).assert_success()));
    wait_until("the default queue", || webhook_contains(&installation, "mutate.queued.kueue-usher.io", r#"["ml"]"#));
    api.delete(&build_local_queue("ml", "default")).assert_success();
    wait_until("the default queue to be deleted", || {
        !webhook_contains(&installation, "mutate.queued.kueue-usher.io", "ml")
    });

    let printed =
        cluster.run_usher(&["webhooks", "--cluster", "-o", "json", "--register-url", &server.url("")]).assert_success();
    let printed: Value = printed.stdout.parse().unwrap();
    let mut stored = installation.get_configurations();
    for (index, webhooks) in
        stored.iter_mut().map(|configuration| configuration["webhooks"].as_array_mut().unwrap()).enumerate()
    {
        webhooks.iter_mut().for_each(|webhook| _ = webhook["clientConfig"].as_object_mut().unwrap().remove("caBundle"));
        assert_eq!(Some(&*webhooks), printed["items"][index]["webhooks"].as_array());
    }

    let config =
        &format_kueue_config("integrations: {frameworks: [batch/job], externalFrameworks: [Training.v1.example.com]}");
    assert!(webhook_contains(&installation, "mutate.pods.kueue-usher.io", r#"["pods"]"#));
    api.patch(&build_kueue_config_map(""), &build_kueue_config_map(config)).assert_success();
    wait_until("Pods to be excluded", || !webhook_contains(&installation, "mutate.pods.kueue-usher.io", r#"["pods"]"#));
    cluster.install_crds(&[Crds::Training]);
    let warning = wait_until("a warning for the new kind", || {
        api.dry_run(&build_training("ml", "a").with_queue("mian")).warnings.pop()
    });
    assert!(warning.ends_with("[queue-not-found]"), "{warning}");
    server.wait_for_log(r#"cannot list resource \"trainings\""#);
}

#[test]
fn emptied_configuration_is_restored_and_deleted_one_is_not() {
    let installation = Installation::start();
    let (cluster, api) = (&installation.cluster, &installation.cluster.api);
    WEBHOOK_CONFIGURATION_PATHS
        .iter()
        .for_each(|path| _ = api.send_request(Method::DELETE, path, None).assert_success());
    let server = installation.configure_replica().with_flag("--kubeconfig", &cluster.kubeconfig).start();
    installation.wait_until_registered();
    api.send_request(Method::PATCH, WEBHOOK_CONFIGURATION_PATHS[1], Some(&json!({"webhooks": null}))).assert_success();
    installation.wait_until_registered();
    api.send_request(Method::DELETE, WEBHOOK_CONFIGURATION_PATHS[0], None).assert_success();
    server.wait_for_log("what was deleted: MutatingWebhookConfiguration kueue-usher");
    assert_eq!(api.send_request(Method::GET, WEBHOOK_CONFIGURATION_PATHS[0], None).status, 404);

    // A replica without the `create` permission still reconciles the other configurations.
    drop(server);
    api.send_request(Method::PATCH, WEBHOOK_CONFIGURATION_PATHS[2], Some(&json!({"webhooks": null}))).assert_success();
    let _server = installation.configure_replica().start();
    wait_until("the last configuration", || !installation.get_configurations()[2]["webhooks"].is_null());
}

#[test]
fn newest_replica_registers_and_older_one_takes_over() {
    let (installation, service) = (Installation::start(), Relay::start());
    let old_replica = installation.configure_replica_behind(&service.port).start();
    service.route_to(&[old_replica.address()]);
    installation.wait_until_registered();
    let has_new_webhooks =
        || find_webhook(&installation.get_configurations()[0], "mutate.unqueued.kueue-usher.io").is_none();
    let mut new_replica = installation
        .configure_replica_behind(&service.port)
        .with_file("--policy", "rules: {queue-required: deny}")
        .start();
    wait_until("the new webhooks", has_new_webhooks);
    let generation = installation.get_configurations()[1]["metadata"]["generation"].clone();
    // A new resourceVersion with the same generation shows that the replicas contended and the webhooks did not change.
    let get_resource_version = || installation.get_configurations()[1]["metadata"]["resourceVersion"].clone();
    let initial_version = get_resource_version();
    wait_until("a leadership challenge", || get_resource_version() != initial_version);
    assert_eq!(installation.get_configurations()[1]["metadata"]["generation"], generation);
    new_replica.kill();
    wait_until("the old webhooks", || !has_new_webhooks());
}

#[test]
fn pod_labeled_by_later_webhook_is_gated_and_cron_job_is_validated() {
    let installation = Installation::start();
    let api = &installation.cluster.api;
    api.create_all(&build_team_objects("ml", &["main"]));
    let _server = installation.configure_replica().start();
    installation.wait_until_registered();

    let build_cron_job = |queue| {
        let template = json!({"spec": build_job("ml", "a")["spec"]}).with_queue(queue);
        build_job("ml", "nightly").with_patch(
            json!({"kind": "CronJob", "spec": {"template": null, "schedule": "@daily", "jobTemplate": template}}),
        )
    };
    assert!(api.create(&build_cron_job("Main")).message().contains("[invalid-queue-name]"));
    assert!(!is_suspended(&api.create(&build_cron_job("main")).assert_success()["spec"]["jobTemplate"]));

    let third_party_webhook =
        ThirdPartyWebhook::start(json!([{"op": "add", "path": "/metadata/labels", "value": {QUEUE_LABEL: "main"}}]));
    api.create(&third_party_webhook.build_configuration("kyverno")).assert_success();
    let labelled = wait_until("the third-party webhook", || {
        Some(api.dry_run(&build_pod("ml", "a")).assert_success()).filter(|pod| get_label(pod, QUEUE_LABEL).is_some())
    });
    assert_eq!(get_scheduling_gates(&labelled), [ADMISSION_GATE]);
}
