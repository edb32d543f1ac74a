//! HTTP versions, malformed reviews, and reviews of unhandled kinds and operations.

use std::path::Path;

use reqwest::Version;
use serde_json::{Value, json};

use crate::support::*;

fn start_server() -> Server {
    Server::configure_with_state(&build_team_objects("ml", &["default"])).start()
}

#[test]
fn reviews_work_over_http_1_and_http_2() {
    let server = start_server();
    let review = build_create_review(&build_job("ml", "train"));
    for (client, version) in
        [(server.certs.build_client().http1_only(), Version::HTTP_11), (server.certs.build_client(), Version::HTTP_2)]
    {
        let http_response =
            client.build().unwrap().post(server.url("/mutate-batch-v1-job")).json(&review).send().unwrap();
        assert_eq!(http_response.version(), version);
        assert!(is_suspended(&Verdict::parse(&review, http_response).assert_allowed()));
    }
}

#[test]
fn malformed_review_gets_400_or_denial_with_cause() {
    let server = start_server();
    let valid = build_create_review(&build_job("ml", "train"));
    let patch_request = |patch: Value| valid.clone().with_patch(json!({"request": patch})).to_string().into_bytes();
    let patch_object = |patch: Value| patch_request(json!({"object": patch}));
    let text = valid.to_string();
    let not_utf_8 = text.replace("train", "tr?in").bytes().map(|byte| if byte == b'?' { 0xff } else { byte }).collect();
    // The description, the body, and the expected part of the error message.
    let cases: [(&str, Vec<u8>, &str); 17] = [
        ("empty", vec![], "EOF while parsing a value at line 1 column 0"),
        ("not JSON", b"kind: AdmissionReview".into(), "expected value at line 1 column 1"),
        ("not UTF-8", not_utf_8, "invalid utf-8 sequence"),
        ("truncated", text.as_bytes()[..text.len() / 2].into(), "EOF while parsing"),
        ("trailing text", format!("{text} and more").into(), "trailing characters"),
        ("a list", b"[]".into(), "expected a map"),
        (
            "unterminated nesting",
            format!("{{\"request\":{{\"object\":{}", "[".repeat(100_000)).into(),
            "EOF while parsing",
        ),
        ("an empty map", b"{}".into(), "AdmissionReview of admission.k8s.io/v1"),
        ("no request", patch_request(Value::Null), "request"),
        ("no uid", patch_request(json!({"uid": null})), "uid"),
        ("no kind", patch_request(json!({"kind": null})), "kind"),
        ("no operation", patch_request(json!({"operation": null})), "operation"),
        ("no object", patch_request(json!({"object": null})), "object"),
        ("no oldObject", patch_request(json!({"operation": "UPDATE"})), "oldObject"),
        (
            "an object that is a string",
            patch_request(json!({"object": "train"})),
            r#"invalid type: string "train", expected a map"#,
        ),
        ("a label that is a number", patch_object(json!({}).with_label(QUEUE_LABEL, 7)), "labels"),
        ("suspend as a string", patch_object(json!({"spec": {"suspend": "yes"}})), "suspend"),
    ];
    let mut failures = Vec::new();
    for path in ["/mutate-batch-v1-job", "/validate-batch-v1-job"] {
        for (description, body, expected_text) in &cases {
            let http_response = server.post(path, body.clone());
            let (status, text) = (http_response.status(), http_response.text().unwrap());
            let parsed: Value = text.parse().unwrap_or_default();
            let response = &parsed["response"];
            let cause = match status.as_u16() {
                400 if parsed["kind"] == "Status" => parsed["message"].as_str(),
                200 if response["allowed"] == false => response["status"]["message"].as_str(),
                _ => None,
            };
            if !cause.is_some_and(|cause| cause.contains(expected_text)) {
                failures.push(format!("{path}, {description}: HTTP {status}: {text}"));
            }
        }
    }
    assert!(failures.is_empty(), "{}", failures.join("\n"));
    assert!(server.send_review("/validate", &valid).is_allowed);
    server.stop_and_assert_no_panic();
}

#[test]
fn unhandled_kind_or_operation_is_allowed_unchanged() {
    let server = start_server();
    let invalid_job = build_job("ml", "train").with_queue("Not_A_Queue");
    assert!(!server.create(&invalid_job).is_allowed);

    let patch_request = |patch: Value| build_create_review(&invalid_job).with_patch(json!({"request": patch}));
    let config_map = json!({"apiVersion": "v1", "kind": "ConfigMap", "metadata": {"name": "a", "namespace": "ml"}});
    let widget = config_map.clone().with_patch(json!({"apiVersion": "example.com/v1", "kind": "Widget", "spec": [1]}));
    for review in [
        build_create_review(&config_map),
        build_create_review(&widget),
        build_create_review(&build_job("ml", "train").with_patch(json!({"apiVersion": "example.com/v1"}))),
        patch_request(json!({"operation": "DELETE", "object": null, "oldObject": invalid_job})),
        patch_request(json!({"operation": "CONNECT"})),
        patch_request(json!({"operation": "UPDATE", "subResource": "status", "oldObject": build_job("ml", "train")})),
    ] {
        for path in ["/mutate", "/validate"] {
            let verdict = server.send_review(path, &review);
            assert!(verdict.is_allowed && verdict.patch.is_empty() && verdict.warnings.is_empty(), "{verdict:?}");
        }
    }
}

#[test]
fn sample_review_is_queued_and_suspended() {
    let sample = Path::new(env!("CARGO_MANIFEST_DIR")).join("manifests/sample");
    let server = Server::configure().without_flag("--config").with_flag("--state", sample.join("state.yaml")).start();
    let review = serde_json::from_slice(&std::fs::read(sample.join("review.json")).unwrap()).unwrap();
    let job = server.send_review("/mutate", &review).assert_allowed();
    assert_eq!((get_label(&job, QUEUE_LABEL), is_suspended(&job)), (Some("default"), true));
    server.create(&job).assert_no_findings();
}

#[test]
#[should_panic(expected = "no sample in /metrics matches log_lines")]
fn metric_query_rejects_name_prefix() {
    start_server().get_metric("log_lines");
}

#[test]
#[should_panic(expected = "lists no metric named review_total")]
fn metric_query_with_default_rejects_unknown_name() {
    start_server().get_metric_or_zero("review_total");
}
