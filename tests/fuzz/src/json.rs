//! Mutations that keep JSON well formed. Most mutations of its bytes never get past the parser.

use std::sync::LazyLock;

use fastrand::Rng;
use kueue_usher::job::keys::Key;
use libfuzzer_sys::fuzzer_mutate;
use serde_json::{Value, json};

static EXTREMES: LazyLock<Value> = LazyLock::new(|| {
    json!([
        null,
        true,
        false,
        {},
        [],
        0,
        1,
        2,
        -1,
        i32::MAX,
        i32::MIN,
        i64::MAX,
        0.5,
        "",
        "0",
        "1",
        "-1",
        "true",
        "false",
        "main",
        "multi",
        "pods",
        "2147483647",
        "-2147483648",
        "1n",
        "8Ei",
        "1e99",
        "-1e99",
        "a\n\u{1b}[31m\u{85}",
        "~0/~1",
        "x".repeat(800),
        "é".repeat(800),
    ])
});

/// For `fuzz_mutator!`.
pub fn mutate(data: &mut [u8], size: usize, max_size: usize, seed: u32) -> usize {
    let mut rng = Rng::with_seed(seed.into());
    if let Some(mut root) = serde_json::from_slice(&data[..size]).ok().filter(|_| rng.u8(..8) > 0) {
        let donor = pick_value(&mut root, &mut rng).clone();
        mutate_value(pick_value(&mut root, &mut rng), donor, &mut rng);
        let text = root.to_string();
        if text.len() <= max_size {
            data[..text.len()].copy_from_slice(text.as_bytes());
            return text.len();
        }
    }
    fuzzer_mutate(data, size, max_size)
}

/// Any value of the tree, each as likely as the others.
fn pick_value<'a>(root: &'a mut Value, rng: &mut Rng) -> &'a mut Value {
    fn count(value: &Value) -> usize {
        1 + match value {
            Value::Array(items) => items.iter().map(count).sum(),
            Value::Object(map) => map.values().map(count).sum(),
            _ => 0,
        }
    }
    fn nth<'a>(value: &'a mut Value, left: &mut usize) -> Option<&'a mut Value> {
        let Some(fewer) = left.checked_sub(1) else { return Some(value) };
        *left = fewer;
        match value {
            Value::Array(items) => items.iter_mut().find_map(|item| nth(item, left)),
            Value::Object(map) => map.values_mut().find_map(|item| nth(item, left)),
            _ => None,
        }
    }
    let mut index = rng.usize(..count(root));
    nth(root, &mut index).expect("the index is below the count")
}

fn mutate_value(value: &mut Value, donor: Value, rng: &mut Rng) {
    let extreme = rng.choice(EXTREMES.as_array().unwrap()).unwrap().clone();
    let key = rng.choice(Key::ALL).unwrap().to_string();
    match (value, rng.u8(..8)) {
        (Value::Object(map), 0..=1) => drop(map.insert(key, extreme)),
        (Value::Object(map), 2..=5) if !map.is_empty() => {
            let name = map.keys().nth(rng.usize(..map.len())).unwrap().clone();
            let moved = if rng.bool() { map.shift_remove(&name).unwrap() } else { map[&name].clone() };
            match rng.u8(..4) {
                0 => drop(map.insert(key, moved)),
                1 => drop(map.insert(mutate_string(&name), moved)),
                2 => drop(map.insert(name + extreme.as_str().unwrap_or_default(), moved)),
                _ => {}
            }
        }
        (Value::Array(items), 0..=3) if !items.is_empty() => items.push(items[rng.usize(..items.len())].clone()),
        (Value::Array(items), 4..=5) if !items.is_empty() => drop(items.remove(rng.usize(..items.len()))),
        (Value::String(text), 0..=2) => *text = mutate_string(text),
        (Value::String(text), 3) => *text = key,
        (Value::Number(number), 0..=3) => *number = rng.i32(-2..40).into(),
        (value, _) => *value = if rng.bool() { donor } else { extreme },
    }
}

/// libFuzzer's own mutations, which draw on the dictionary and on the comparisons that it has seen.
fn mutate_string(text: &str) -> String {
    let mut bytes = text.as_bytes().to_vec();
    bytes.resize(text.len() + 64, 0);
    let size = fuzzer_mutate(&mut bytes, text.len(), text.len() + 64);
    String::from_utf8_lossy(&bytes[..size]).into_owned()
}
