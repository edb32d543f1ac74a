//! Which violations deny an update, and how findings are formatted.

use serde_json::{Value, json};

use crate::support::*;

fn start_server() -> Server {
    Server::configure_with_state(&build_team_objects("ml", &["main"]))
        .with_file("--policy", "rules: {exceeds-quota: deny}")
        .start()
}

#[test]
fn update_may_reduce_a_violation_but_not_increase_it() {
    let server = start_server();
    let build_indexed_job = |parallelism: u32, completions: u32| {
        let spec = json!({"suspend": true, "parallelism": parallelism, "completions": completions, "completionMode": "Indexed"});
        build_job("ml", "a").with_queue("main").with_patch(json!({"spec": spec}))
    };
    let build_with_slices = |size: &str| {
        let annotations =
            json!({"kueue.x-k8s.io/podset-slice-required-topology": "rack", "kueue.x-k8s.io/podset-slice-size": size});
        build_indexed_job(2, 2).with_patch(json!({"spec": {"template": {"metadata": {"annotations": annotations}}}}))
    };
    let build_with_minimum =
        |minimum: &str| build_indexed_job(4, 4).with_annotation("kueue.x-k8s.io/job-min-parallelism", minimum);
    let build_with_completions =
        |count| build_indexed_job(2, count).with_annotation("kueue.x-k8s.io/job-completions-equal-parallelism", "true");
    let cases: [(&str, Value, Value); 4] = [
        ("exceeds-quota", build_indexed_job(60, 60), build_indexed_job(50, 50)),
        ("topology-slices", build_with_slices("8"), build_with_slices("4")),
        ("min-parallelism", build_with_minimum("9"), build_with_minimum("6")),
        ("completions-equal-parallelism", build_with_completions(9), build_with_completions(5)),
    ];
    for (rule, worse, better) in cases {
        let verdict = server.update(&worse, &better);
        verdict.assert_warned_by(rule);
        verdict.assert_allowed();
        server.update(&better, &worse).assert_denied_by(rule);
    }

    let build_with_gates =
        |gates: &str| build_indexed_job(1, 1).with_annotation("kueue.x-k8s.io/admission-gated-by", gates);
    server.update(&build_with_gates("first,second"), &build_with_gates("second")).assert_allowed();
}

#[test]
fn time_limit_above_32_bits_only_warns() {
    let server = start_server();
    let create_with_limit = |seconds: &str| {
        server.create(
            &build_job("ml", "a").with_queue("main").with_label("kueue.x-k8s.io/max-exec-time-seconds", seconds),
        )
    };
    create_with_limit("2147483647").assert_no_findings();
    let verdict = create_with_limit("3000000000");
    assert!(verdict.assert_warned_by("max-exec-time").contains("ignores a limit above 2147483647"));
    verdict.assert_allowed();
    create_with_limit("99999999999999999999").assert_denied_by("max-exec-time");
}

#[test]
fn long_warning_keeps_whole_clauses_and_its_verdict() {
    for length in [1, 20, 40, 63] {
        let build_name = |letter: &str| letter.repeat(length);
        let mut state = build_team_objects(&build_name("n"), &["main"]);
        state[0]["spec"] = json!({"nodeLabels": {build_name("k"): build_name("v")}});
        state[1]["metadata"]["name"] = build_name("c").into();
        state[3]["spec"]["clusterQueue"] = build_name("c").into();
        let server = Server::configure_with_state(&state).start();
        let queued = build_job(&build_name("n"), "a").with_queue("main");
        let build_with_pod_spec =
            |spec: Value| queued.clone().with_patch(json!({"spec": {"template": {"spec": spec}}}));
        let resource = format!("{}/{}", build_name("d"), build_name("r"));
        for object in [
            queued.clone().with_queue(&build_name("q")),
            build_with_pod_spec(json!({"nodeSelector": {build_name("k"): build_name("w")}})),
            build_with_pod_spec(json!({"containers": [{"name": "c", "resources": {"requests": {resource: 1}}}]})),
        ] {
            let warning = server.create(&object).warnings.remove(0);
            let (text, _) = warning.rsplit_once(" [").unwrap();
            assert!(warning.len() <= 256 && text.contains("will not start"), "{warning}");
            assert!(text.ends_with(['.', '?']) && !text.ends_with("..") && !text.contains("... "), "{warning}");
        }
    }
}

#[test]
fn started_job_that_joins_a_queue_is_marked_as_stopping() {
    let server = start_server();
    let started =
        build_job("ml", "a").with_suspend(true).with_patch(json!({"status": {"startTime": "2027-01-01T00:00:00Z"}}));
    let queued = server.update(&started, &started.clone().with_queue("main")).assert_allowed();
    assert_eq!(get_annotation(&queued, "kueue.x-k8s.io/stopping"), Some("true"));
    let never_started = build_job("ml", "a").with_suspend(true);
    assert!(
        server.update(&never_started, &never_started.clone().with_queue("main")).assert_allowed()["metadata"]["annotations"]
            .is_null()
    );
}
