//! The fields of a live object's spec that applying a manifest leaves in place.

use serde_json::{Map, Value, json};

const LAST_APPLIED: &str = "kubectl.kubernetes.io/last-applied-configuration";

/// The fields of a live object that applying would remove if a manifest left them out.
pub fn get_applied_fields(live: &Value) -> Value {
    let last_applied = live["metadata"]["annotations"][LAST_APPLIED].as_str();
    last_applied.and_then(|json| serde_json::from_str(json).ok()).unwrap_or_else(|| {
        let mut fields = json!({});
        for manager in live["metadata"]["managedFields"].as_array().into_iter().flatten() {
            if manager["operation"] == "Apply" {
                json_patch::merge(&mut fields, &convert_field_set(&manager["fieldsV1"], Map::new()));
            }
        }
        fields
    })
}

/// Converts `f:NAME` to a field beside those in `fields`, and `k:KEYS` to a list item. A scalar becomes an empty map.
fn convert_field_set(field_set: &Value, mut fields: Map<String, Value>) -> Value {
    let mut items = Vec::new();
    for (key, children) in field_set.as_object().into_iter().flatten() {
        if let Some(name) = key.strip_prefix("f:") {
            fields.entry(name).or_insert_with(|| convert_field_set(children, Map::new()));
        } else if let Some(keys) = key.strip_prefix("k:") {
            items.push(convert_field_set(children, serde_json::from_str(keys).unwrap_or_default()));
        }
    }
    if items.is_empty() { fields.into() } else { items.into() }
}

/// Adds to `new` what others have added to `live` since `applied`, such as a toleration or a sidecar.
pub fn keep_foreign_fields(live: &Value, applied: &Value, new: &mut Value) {
    match (live, new) {
        (Value::Object(live), Value::Object(new)) => {
            for (key, value) in live {
                match new.get_mut(key) {
                    Some(new_value) => keep_foreign_fields(value, &applied[key], new_value),
                    None if applied[key].is_null() => _ = new.insert(key.clone(), value.clone()),
                    None => {}
                }
            }
        }
        (Value::Array(live), Value::Array(new)) => keep_foreign_items(live, applied, new),
        _ => {}
    }
}

fn keep_foreign_items(live: &[Value], applied: &Value, new: &mut Vec<Value>) {
    let find_by_name = |items: &[Value], item: &Value| items.iter().position(|other| other["name"] == item["name"]);
    if !live.iter().all(|item| item["name"].is_string()) {
        // Applying replaces such a list. Whatever extended it will do so again if the manifest's items are the same.
        let is_unchanged = applied.as_array().is_none_or(|applied| applied == new);
        if is_unchanged && !new.is_empty() && new.iter().all(|item| live.contains(item)) {
            *new = live.to_vec();
        }
        return;
    }
    let applied = applied.as_array().map_or_default(Vec::as_slice);
    for (live_index, item) in live.iter().enumerate() {
        let applied_item = find_by_name(applied, item).map(|index| &applied[index]);
        match find_by_name(new, item) {
            Some(index) => keep_foreign_fields(item, applied_item.unwrap_or(&Value::Null), &mut new[index]),
            None if applied_item.is_none() => new.insert(live_index.min(new.len()), item.clone()),
            None => {}
        }
    }
}
