//! The body of a request, through the engine, in each golden cluster.
#![no_main]

use kueue_usher::engine::{Engine, Request};
use kueue_usher::server::request::Admission;
use kueue_usher_fuzz::cluster::GOLDEN;
use kueue_usher_fuzz::{invariants, json};
use libfuzzer_sys::{fuzz_mutator, fuzz_target};
use serde_json::Value;

fuzz_mutator!(|data: &mut [u8], size: usize, max: usize, seed: u32| { json::mutate(data, size, max, seed) });

fuzz_target!(|body: &[u8]| {
    // The API server never repeats a key, and a patch has no meaning for an object that does.
    let review =
        serde_json::from_slice(body).ok().filter(|review| count_parsed_members(review) == count_source_members(body));
    for cluster in GOLDEN.iter() {
        check_review(cluster.get_engine(), body, review.as_ref());
    }
});

fn check_review(engine: Engine, body: &[u8], review: Option<&Value>) {
    let admission = match Admission::parse(body, &engine.settings.kueue) {
        Ok(admission) => admission,
        Err(cause) => return invariants::assert_one_short_line(&cause),
    };
    let (object, old) = match &admission.objects {
        Ok((object, old)) => (object, old.as_ref()),
        Err(malformed) => return invariants::assert_well_formed(malformed),
    };
    let Some(job_type) = admission.job_type else { return };
    let requester = Some(admission.get_requester());
    let request = Request { job_type, namespace: &admission.namespace, requester, object, old };
    match review {
        Some(review) => drop(invariants::admit_request(engine, &request, &review["request"]["object"])),
        None => {
            engine.mutate(&request).value.findings.iter().for_each(invariants::assert_well_formed);
            engine.validate(&request).value.iter().for_each(invariants::assert_well_formed);
        }
    }
}

fn count_parsed_members(value: &Value) -> usize {
    match value {
        Value::Array(items) => items.iter().map(count_parsed_members).sum(),
        Value::Object(map) => map.len() + map.values().map(count_parsed_members).sum::<usize>(),
        _ => 0,
    }
}

fn count_source_members(json: &[u8]) -> usize {
    let (mut colons, mut in_string, mut escaped) = (0, false, false);
    for byte in json {
        match byte {
            _ if escaped => escaped = false,
            b'\\' => escaped = true,
            b'"' => in_string = !in_string,
            b':' if !in_string => colons += 1,
            _ => {}
        }
    }
    colons
}
