//! `check --cluster` predicts the result of `kubectl apply`.

use serde_json::{Value, json};

use super::project::*;
use crate::support::*;

const APPLY_COMMANDS: [&[&str]; 2] = [&["apply", "--filename=-"], &["apply", "--filename=-", "--server-side"]];

#[test]
fn live_object_is_old_object_for_client_and_server_side_apply() {
    let cluster = Cluster::start();
    cluster.api.create_all(&build_team_objects("ml", &["default", "main", "other"]));
    let _server = cluster.start_server();
    for (index, apply) in APPLY_COMMANDS.into_iter().enumerate() {
        let assert_denials = |manifest: &Value, denials: &[&str]| {
            let args = format!(". --cluster --kubeconfig {}", cluster.kubeconfig.display());
            assert_eq!(
                get_rule_names(&Project::with_job_file(manifest.to_string()).get_report(&args)),
                denials,
                "{apply:?} {manifest}"
            );
            let applied = cluster.run_kubectl(&[apply, &["--dry-run=server"]].concat(), &manifest.to_string());
            assert_eq!(applied.code == Some(0), denials.is_empty(), "{apply:?} {applied:?}");
        };
        let resume_job = |job: &Value| cluster.api.patch(job, &json!({"spec": {"suspend": false}})).assert_success();

        let named = build_job("ml", &format!("named-{index}")).with_label("app", "a").with_queue("main");
        cluster.run_kubectl(apply, &named.to_string()).assert_success();
        assert_denials(&named.clone().with_queue("other"), &[]);
        resume_job(&named);
        assert_denials(&named, &[]);
        assert_denials(&named.clone().with_queue("other"), &["queue-change"]);
        assert_denials(&named.with_label(QUEUE_LABEL, Value::Null), &["queue-change"]);

        let stateful_set = build_app("StatefulSet", "ml", &format!("db-{index}"));
        cluster.run_kubectl(apply, &stateful_set.clone().with_queue("main").to_string()).assert_success();
        let kueue = "system:serviceaccount:kueue-system:kueue-controller-manager";
        let toleration =
            json!({}).with_pod_template(json!({"spec": {"tolerations": [{"operator": "Exists"}]}})).to_string();
        let name = format!("statefulset/db-{index}");
        cluster
            .run_kubectl(
                &["patch", "-n", "ml", &name, "-p", &toleration, "--as", kueue, "--as-group", "system:masters"],
                "",
            )
            .assert_success();
        assert_denials(&stateful_set.clone().with_queue("main"), &[]);
        let without_requests = json!({"spec": {"containers": [{"name": "main", "image": "train:1"}]}});
        assert_denials(&stateful_set.with_queue("main").with_pod_template(without_requests), &["statefulset-change"]);

        // The webhook set the queue label, and applying a manifest without the label preserves it.
        let defaulted = build_job("ml", &format!("defaulted-{index}")).with_label("app", "a");
        cluster.run_kubectl(apply, &defaulted.to_string()).assert_success();
        assert_eq!(get_label(&resume_job(&defaulted), QUEUE_LABEL), Some("default"));
        assert_denials(&defaulted.clone().with_label("app", "b"), &[]);
        assert_denials(&defaulted.with_queue("main"), &["queue-change"]);
    }
}
