//! A Pod's role: the fields in which the Pods of one pod set must agree.

use std::collections::BTreeMap;

use aws_lc_rs::digest::SHA256;
use serde_json::{Map, Value};

use super::field_path::FieldPath;
use super::json::Raw;
use super::names::compute_hash_prefix;
use super::pod::{Amounts, Container, PodSpec};
use super::quantity::Quantity;
use crate::path;

enum RoleField<'a> {
    Json(Raw<'a>),
    Amounts(&'a Amounts<'a>),
    /// Of each container, the ports and the requests.
    Containers(&'a [Container<'a>]),
}

impl PodSpec<'_> {
    /// Kueue hashes Go's encoding of these fields. The API server sends the same encoding, so its bytes are reused.
    pub fn compute_role_hash(&self) -> String {
        let mut json = String::with_capacity(768);
        for (name, field) in self.list_role_fields() {
            // Kueue writes null for every other field that is unset.
            if name == "resources" && !self.resources.present {
                continue;
            }
            json.extend([if json.is_empty() { r#"{"spec":{""# } else { ",\"" }, name, "\":"]);
            match field {
                RoleField::Json(raw) => json.push_str(raw.json()),
                RoleField::Amounts(amounts) => write_amounts(&mut json, amounts),
                RoleField::Containers(containers) => write_containers(&mut json, containers),
            }
        }
        json.push_str("}}");
        compute_hash_prefix(&SHA256, json.as_bytes(), 8)
    }

    /// The paths, relative to the Pod spec, of the role fields whose meaning differs from `old`.
    pub fn list_role_changes(&self, old: &PodSpec) -> Vec<FieldPath> {
        let mut paths = Vec::new();
        for ((name, new), (_, old)) in self.list_role_fields().into_iter().zip(old.list_role_fields()) {
            let is_equal = match (new, old) {
                (RoleField::Json(new), RoleField::Json(old)) => is_equivalent_json(new, old),
                (RoleField::Amounts(new), RoleField::Amounts(old)) => are_equal_amounts(new, old),
                (RoleField::Containers(new), RoleField::Containers(old)) if new.len() == old.len() => {
                    for (index, (new, old)) in new.iter().zip(old).enumerate() {
                        if !are_equal_amounts(&new.resources.requests, &old.resources.requests) {
                            paths.push(path![].field(name).index(index).join(path!["resources", "requests"]));
                        }
                        if !is_equivalent_json(new.ports, old.ports) {
                            paths.push(path![].field(name).index(index).field("ports"));
                        }
                    }
                    true
                }
                _ => false,
            };
            if !is_equal {
                paths.push(path![].field(name));
            }
        }
        paths
    }

    /// The fields that decide a Pod's role, in the order of Kueue's role hash.
    fn list_role_fields(&self) -> [(&'static str, RoleField<'_>); 11] {
        [
            ("affinity", RoleField::Json(self.affinity)),
            ("containers", RoleField::Containers(&self.containers)),
            ("initContainers", RoleField::Containers(&self.init_containers)),
            ("nodeSelector", RoleField::Json(self.node_selector)),
            ("overhead", RoleField::Amounts(&self.overhead)),
            ("priority", RoleField::Json(self.priority)),
            ("resourceClaims", RoleField::Json(self.resource_claims)),
            ("resources", RoleField::Amounts(&self.resources.requests)),
            ("runtimeClassName", RoleField::Json(self.runtime_class_name)),
            ("tolerations", RoleField::Json(self.tolerations)),
            ("topologySpreadConstraints", RoleField::Json(self.topology_spread_constraints)),
        ]
    }
}

fn are_equal_amounts(new: &Amounts, old: &Amounts) -> bool {
    fn index_by_name<'a>(amounts: &'a Amounts) -> BTreeMap<&'a str, Quantity> {
        amounts.iter().map(|(name, written)| (name, written.amount)).collect()
    }
    index_by_name(new) == index_by_name(old)
}

fn is_equivalent_json(new: Raw, old: Raw) -> bool {
    let normalize = |raw: Raw| raw.parse().and_then(normalize_json);
    new == old || (new.is_small() && old.is_small() && normalize(new) == normalize(old))
}

/// Removes empty fields and a port's default protocol, which a manifest may spell out and the API server does not.
fn normalize_json(value: Value) -> Option<Value> {
    match value {
        Value::Object(map) => {
            let map = map.into_iter().filter(|(key, value)| key != "protocol" || value != "TCP");
            let map: Map<_, _> = map.filter_map(|(key, value)| Some((key, normalize_json(value)?))).collect();
            (!map.is_empty()).then_some(map.into())
        }
        Value::Array(items) => (!items.is_empty()).then(|| items.into_iter().map(normalize_json).collect()),
        other => (!other.is_null() && other != "").then_some(other),
    }
}

fn write_containers(json: &mut String, containers: &[Container]) {
    for (index, container) in containers.iter().enumerate() {
        let separator = if index == 0 { "[" } else { "," };
        json.extend([separator, r#"{"ports":"#, container.ports.json(), r#","resources":{"requests":"#]);
        write_amounts(json, &container.resources.requests);
        json.push_str("}}");
    }
    json.push_str(if containers.is_empty() { "null" } else { "]" });
}

// A resource name that would need escaping is invalid, and its Pod is refused whatever its hash.
fn write_amounts(json: &mut String, amounts: &Amounts) {
    for (i, (name, written)) in amounts.iter().enumerate() {
        json.extend([if i == 0 { "{\"" } else { ",\"" }, name, "\":", written.raw.json()]);
    }
    json.push_str(if amounts.0.is_empty() { "null" } else { "}" });
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_role_hash_is_kueues() {
        let spec = r#"{"containers":[{"name":"c","image":"i","resources":{"requests":{"cpu":"100m"}}}],
            "tolerations":[{"operator":"Exists"}],"priority":1000}"#;
        assert_eq!(serde_json::from_str::<PodSpec>(spec).unwrap().compute_role_hash(), "32e4563f");
    }
}
