//! A patch that does not apply fails the request under any `failurePolicy`, and a webhook may be reinvoked.

use std::cell::Cell;
use std::collections::BTreeSet;

use proptest::prelude::*;
use proptest::sample::{Index, select};
use proptest::test_runner::{Config, RngSeed, TestRunner};
use serde_json::{Value, json};

use crate::support::golden::SCENARIOS;
use crate::support::*;

const CASE_COUNT: u32 = 400;

/// The JSON pointers at which a patch adds a value, so that its operations depend on the existing value.
const JSON_POINTERS: [&str; 26] = [
    "/metadata/labels",
    "/metadata/annotations",
    "/metadata/finalizers",
    "/metadata/ownerReferences",
    "/spec",
    "/spec/suspend",
    "/spec/schedulingGates",
    "/spec/template",
    "/spec/template/metadata",
    "/spec/template/metadata/labels",
    "/spec/template/metadata/annotations",
    "/spec/template/spec",
    "/spec/template/spec/schedulingGates",
    "/spec/runPolicy",
    "/spec/runtimePatches",
    "/spec/headGroupSpec",
    "/spec/headGroupSpec/template/spec",
    "/spec/workerGroupSpecs/0/template",
    "/spec/rayClusterConfig",
    "/spec/rayClusterConfig/headGroupSpec/template",
    "/spec/mpiReplicaSpecs/Worker/template",
    "/spec/mpiReplicaSpecs/Worker/template/metadata",
    "/spec/leaderWorkerTemplate",
    "/spec/leaderWorkerTemplate/leaderTemplate/metadata",
    "/spec/leaderWorkerTemplate/workerTemplate",
    "/spec/leaderWorkerTemplate/workerTemplate/metadata",
];
const KEYS: [&str; 11] = [
    QUEUE_LABEL,
    PRIORITY_CLASS_LABEL,
    PARENT_WORKLOAD_ANNOTATION,
    "kueue.x-k8s.io/managed",
    "kueue.x-k8s.io/elastic-job",
    "kueue.x-k8s.io/role-hash",
    "kueue.x-k8s.io/pod-group-name",
    "kueue.x-k8s.io/pod-group-pod-index-label",
    "kueue.x-k8s.io/pod-suspending-parent",
    "kueue.x-k8s.io/prebuilt-workload-name",
    "example.com/a~b",
];
const VALUES: [&str; 8] = ["", "main", "multi", "true", "false", QUEUE_LABEL, "example.com/a~b", "\"<é>\\\n"];

#[derive(Debug, Clone)]
enum Variation<'a> {
    Remove(&'a str),
    Null(&'a str),
    Empty(&'a str),
    Label(&'static str, &'static str),
    Annotation(&'static str, &'static str),
}

fn generate_variation() -> impl Strategy<Value = Variation<'static>> {
    let (pointer, entry) = (|| select(&JSON_POINTERS[..]), || (select(&KEYS[..]), select(&VALUES[..])));
    prop_oneof![
        pointer().prop_map(Variation::Remove),
        pointer().prop_map(Variation::Null),
        pointer().prop_map(Variation::Empty),
        entry().prop_map(|(key, value)| Variation::Label(key, value)),
        entry().prop_map(|(key, value)| Variation::Annotation(key, value)),
    ]
}

fn apply_variation(mut object: Value, variation: Variation) -> Value {
    match variation {
        Variation::Label(key, value) => return object.with_label(key, value),
        Variation::Annotation(key, value) => return object.with_annotation(key, value),
        Variation::Remove(pointer) | Variation::Null(pointer) => {
            let (parent, key) = pointer.rsplit_once('/').unwrap();
            if let Some(Value::Object(parent)) = object.pointer_mut(parent) {
                parent.remove(key);
                parent.extend(matches!(variation, Variation::Null(_)).then(|| (key.to_owned(), Value::Null)));
            }
        }
        Variation::Empty(pointer) => match object.pointer_mut(pointer) {
            Some(map @ Value::Object(_)) => *map = json!({}),
            Some(list @ Value::Array(_)) => *list = json!([]),
            _ => {}
        },
    }
    object
}

/// Mutates the object twice, and returns whether the first response had a patch.
fn assert_idempotent(server: &Server, case_name: &str, mut review: Value) -> bool {
    // Parsing a verdict applies its patch.
    let first = server.send_review("/mutate", &review);
    review["request"]["object"] = first.object;
    let second = server.send_review("/mutate", &review);
    assert!(second.patch.is_empty(), "{case_name}: first {}, then {}", first.patch, second.patch);
    !first.patch.is_empty()
}

/// The pointers of the operations in `patch`, and of all their parents below the root.
fn list_patched_pointers(patch: &json_patch::Patch) -> BTreeSet<&str> {
    let paths = patch.iter().map(|operation| operation.path());
    let pointers = paths.flat_map(|path| std::iter::successors(Some(path), |pointer| pointer.parent()));
    pointers.filter(|pointer| !pointer.is_root()).map(|pointer| pointer.as_str()).collect()
}

#[test]
fn patches_apply_with_absent_null_or_empty_parents() {
    let mut patched_kinds = BTreeSet::new();
    for scenario in SCENARIOS {
        let server = scenario.start_server();
        for case in scenario.load_cases() {
            let pointers = list_patched_pointers(&case.expected.patch).into_iter();
            for variation in pointers.flat_map(|p| [Variation::Remove(p), Variation::Null(p), Variation::Empty(p)]) {
                let (case_name, mut review) = (format!("{} with {variation:?}", case.id), case.review.clone());
                review["request"]["object"] = apply_variation(review["request"]["object"].take(), variation);
                if assert_idempotent(&server, &case_name, review) {
                    patched_kinds.insert(case.review["request"]["kind"]["kind"].to_string());
                }
            }
        }
    }
    assert_eq!(patched_kinds.len(), 18, "not every kind that Kueue integrates was patched: {patched_kinds:?}");
}

#[test]
fn patches_apply_and_mutation_is_idempotent() {
    for scenario in SCENARIOS {
        let (server, cases, patched_count) = (scenario.start_server(), scenario.load_cases(), Cell::new(0));
        let config =
            Config { cases: CASE_COUNT, rng_seed: RngSeed::Fixed(19), failure_persistence: None, ..Config::default() };
        let inputs = (any::<Index>(), prop::collection::vec(generate_variation(), 0..6));
        let outcome = TestRunner::new(config).run(&inputs, |(case, variations)| {
            let case = case.get(&cases);
            let mut review = case.review.clone();
            review["request"]["object"] =
                variations.into_iter().fold(review["request"]["object"].take(), apply_variation);
            patched_count.set(patched_count.get() + u32::from(assert_idempotent(&server, &case.id, review)));
            Ok(())
        });
        outcome.unwrap_or_else(|failure| panic!("{failure}"));
        assert!(
            patched_count.get() > CASE_COUNT / 20,
            "only {} objects of {} were patched",
            patched_count.get(),
            scenario.0
        );
    }
}
