//! A list of queues, cohorts, flavors, LimitRanges and a Configuration, against the job that comes first in it.
#![no_main]

use kueue_usher_fuzz::cluster::Cluster;
use kueue_usher_fuzz::invariants;
use libfuzzer_sys::{fuzz_mutator, fuzz_target};
use serde_json::{Value, json};

fuzz_mutator!(|data: &mut [u8], size: usize, max: usize, seed: u32| {
    kueue_usher_fuzz::json::mutate(data, size, max, seed)
});

fuzz_target!(|text: &[u8]| {
    let Ok(objects) = serde_json::from_slice::<Vec<Value>>(text) else { return };
    let Some((job, state)) = objects.split_first() else { return };
    let list = json!({"apiVersion": "v1", "kind": "List", "items": state}).to_string();
    let list_messages = || {
        let findings = invariants::create_object(Cluster::from_state(list.clone())?.get_engine(), job)?;
        Some(findings.into_iter().map(|finding| finding.message).collect::<Vec<_>>())
    };
    // Each store hashes with a seed of its own, as each replica of the server does.
    assert_eq!(list_messages(), list_messages(), "the verdict depends on the order of a hash map");
});
