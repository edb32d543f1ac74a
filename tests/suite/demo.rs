//! `make demo`. It is a test, so that it fails when it becomes outdated.

use serde_json::json;

use crate::support::*;

#[test]
fn print_kubectl_session() {
    println!("Starting etcd, kube-apiserver and kueue-usher, and applying manifests/install.yaml ...");
    let installation = Installation::start();
    let cluster = &installation.cluster;
    cluster.api.create_all(&build_team_objects("ml", &["default", "main"]));
    let _server = installation.configure_replica().start();
    installation.wait_until_registered();
    println!("Namespace ml has the LocalQueues default and main, which share 40 cpu.");

    let show_step = |title: &str, command: &str, stdin: String, expected: &str| {
        let run = cluster.run_kubectl(&command.split(' ').collect::<Vec<_>>(), &stdin);
        let output = run.stderr + &run.stdout;
        println!("\n# {title}\n$ kubectl {command}\n{}", output.trim_end());
        assert!(output.contains(expected));
    };
    show_step("A Job that names no queue ...", "apply -f -", build_job("ml", "train").to_string(), "created");
    let columns = r"custom-columns=QUEUE:.metadata.labels.kueue\.x-k8s\.io/queue-name,SUSPEND:.spec.suspend";
    show_step(
        "... gets the default queue and is suspended.",
        &format!("get -n ml job/train -o {columns}"),
        String::new(),
        "default   true",
    );
    let misspelled = build_job("ml", "typo").with_queue("mian");
    show_step("A Job with a typo in its queue name.", "apply -f -", misspelled.to_string(), "[queue-not-found]");
    let oversized = build_job("ml", "oversized").with_patch(json!({"spec": {"parallelism": 64}}));
    show_step("A Job that exceeds its queue's quota.", "apply -f -", oversized.to_string(), "[exceeds-quota]");
    let resume = r#"patch -n ml job/train -p {"spec":{"suspend":false}}"#;
    show_step("A user resumes the first Job before Kueue has admitted it.", resume, String::new(), "[not-admitted]");
    let rules = json!([{"apiGroups": ["batch"], "resources": ["jobs"], "verbs": ["patch"]}]);
    cluster.grant_permissions("system:serviceaccount:kueue-system:my-kueue", rules);
    let kueue = cluster.connect_with_token(&cluster.create_token("kueue-system", "my-kueue"));
    wait_until("Kueue's permission", || kueue.patch(&build_job("ml", "train"), &json!({}).with_suspend(false)).is_ok());
    let relabel = format!("label -n ml job/train --overwrite {QUEUE_LABEL}=main");
    show_step("Kueue has started it, and a user changes its queue.", &relabel, String::new(), "[queue-change]");
    println!("\n$ kueue-usher doctor\n{}", cluster.run_usher(&["doctor"]).assert_success().stdout);
}
