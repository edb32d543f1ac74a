//! A label selector as JSON.
#![no_main]

use kueue_usher::job::selector::{NAMESPACE_NAME_LABEL, Operator, Requirement, Selector};
use kueue_usher_fuzz::json;
use libfuzzer_sys::{fuzz_mutator, fuzz_target};

fuzz_mutator!(|data: &mut [u8], size: usize, max: usize, seed: u32| { json::mutate(data, size, max, seed) });

fuzz_target!(|text: &[u8]| {
    let Ok(selector) = serde_json::from_slice::<Selector>(text) else { return };
    let formatted = selector.to_string();
    assert!(formatted.bytes().all(|byte| byte == b' ' || byte.is_ascii_graphic()), "{formatted:?}");
    let written = serde_json::json!({"matchExpressions": selector.0});
    assert_eq!(serde_json::from_value::<Selector>(written).unwrap(), selector);

    let values = selector.0.iter().flat_map(|requirement| &requirement.values).map(String::as_str);
    let values: Vec<_> = values.take(8).chain(["other"]).collect();
    for label in values.iter().copied().map(Some).chain([None]) {
        for requirement in &selector.0 {
            let operator = match requirement.operator {
                Operator::In => Operator::NotIn,
                Operator::NotIn => Operator::In,
                Operator::Exists => Operator::DoesNotExist,
                Operator::DoesNotExist => Operator::Exists,
                Operator::Gt | Operator::Lt => panic!("{formatted} has an operator of node affinity"),
            };
            assert_ne!(
                requirement.matches_value(label),
                Requirement { operator, ..requirement.clone() }.matches_value(label)
            );
        }
        for &name in &values {
            let matches = selector.matches(|key| if key == NAMESPACE_NAME_LABEL { Some(name) } else { label });
            assert!(selector.match_by_name(name).is_none_or(|decided| decided == matches), "{formatted} on {name}");
        }
    }
});
