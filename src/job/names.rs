//! Kubernetes's rules for names, and Kueue's for the names of Workloads.

use aws_lc_rs::digest::{Algorithm, SHA1_FOR_LEGACY_USE_ONLY, digest};

pub const MAX_LABEL_VALUE_LENGTH: usize = 63;

/// Whether `name` is a DNS-1123 subdomain, as the names of queues and Workloads are.
pub fn is_dns_subdomain(name: &str) -> bool {
    name.len() <= 253
        && name.split('.').all(|part| is_valid_segment(part, |b| b.is_ascii_lowercase() || b.is_ascii_digit(), b"-"))
}

pub fn is_dns_label(name: &str) -> bool {
    is_queue_label(name) && !name.contains('.')
}

/// Whether `name` can be a queue's name inside a label.
pub fn is_queue_label(name: &str) -> bool {
    name.len() <= MAX_LABEL_VALUE_LENGTH && is_dns_subdomain(name)
}

pub fn is_label_key(key: &str) -> bool {
    let (prefix_is_valid, name) =
        key.split_once('/').map_or((true, key), |(prefix, name)| (is_dns_subdomain(prefix), name));
    prefix_is_valid
        && name.len() <= MAX_LABEL_VALUE_LENGTH
        && is_valid_segment(name, |b| b.is_ascii_alphanumeric(), b"-_.")
}

/// Whether `text` is like `example.com/some/path`.
pub fn is_domain_prefixed_path(text: &str) -> bool {
    text.split_once('/').is_some_and(|(domain, path)| {
        let allowed = |b: u8| b.is_ascii_alphanumeric() || b"/-._~%!$&'()*+,;=:".contains(&b);
        is_dns_subdomain(domain) && !path.is_empty() && path.bytes().all(allowed)
    })
}

fn is_valid_segment(segment: &str, is_allowed: impl Fn(u8) -> bool, interior_bytes: &[u8]) -> bool {
    let ends = [segment.bytes().next(), segment.bytes().next_back()];
    ends.into_iter().all(|end| end.is_some_and(&is_allowed))
        && segment.bytes().all(|b| is_allowed(b) || interior_bytes.contains(&b))
}

/// A valid name that resembles `text`, to suggest as a replacement.
pub fn suggest_valid_name(text: &str) -> Option<String> {
    let words = text.split(|c: char| !c.is_ascii_alphanumeric()).filter(|segment| !segment.is_empty());
    let name = words.take(MAX_LABEL_VALUE_LENGTH).collect::<Vec<_>>().join("-").to_ascii_lowercase();
    is_queue_label(&name).then_some(name)
}

/// The group and version of an `apiVersion`; the core group is empty.
pub fn split_api_version(api_version: &str) -> (&str, &str) {
    api_version.split_once('/').unwrap_or(("", api_version))
}

pub fn join_api_version(group: &str, version: &str) -> String {
    if group.is_empty() { version.to_owned() } else { [group, "/", version].concat() }
}

/// Parses a boolean as Go's `strconv.ParseBool` does.
pub fn parse_bool(text: &str) -> Option<bool> {
    match text {
        "1" | "t" | "T" | "true" | "TRUE" | "True" => Some(true),
        "0" | "f" | "F" | "false" | "FALSE" | "False" => Some(false),
        _ => None,
    }
}

/// The name that Kueue gives a job's Workload. Kueue 0.6 has no `uid` in it.
pub fn generate_workload_name(group: &str, kind: &str, name: &str, uid: Option<&str>, short: bool) -> String {
    let hashed = [kind, group, name].into_iter().chain(uid).collect::<Vec<_>>().join("\n");
    let stem = format!("{}-{name}", kind.to_ascii_lowercase());
    let stem = &stem[..stem.floor_char_boundary(if short { 57 } else { 247 })];
    format!("{stem}-{}", compute_hash_prefix(&SHA1_FOR_LEGACY_USE_ONLY, hashed.as_bytes(), 5))
}

/// The first `digits` hex digits of a hash, up to 16.
pub fn compute_hash_prefix(algorithm: &'static Algorithm, data: &[u8], digits: usize) -> String {
    let leading = digest(algorithm, data).as_ref().iter().take(8).fold(0, |sum, &byte| sum << 8 | u64::from(byte));
    let mut hex = format!("{leading:016x}");
    hex.truncate(digits);
    hex
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn workload_name_matches_kueue() {
        let name = |uid| generate_workload_name("jobset.x-k8s.io", "JobSet", "train", uid, false);
        assert_eq!(name(Some("uid-train")), "jobset-train-8cf60");
        assert_eq!(name(None), "jobset-train-7e6a6");
    }

    #[test]
    fn long_workload_name_is_truncated() {
        let name = |short| generate_workload_name("batch", "Job", &"x".repeat(253), Some("u"), short);
        assert_eq!((name(false).len(), name(true).len()), (253, 63));
    }

    #[test]
    fn name_validation_matches_kubernetes() {
        assert!(["a", "a-1.b", "0"].into_iter().all(is_dns_subdomain));
        assert!(!["", "A", "a_b", "-a", "a.", "a..b", "a/b", ".."].into_iter().any(is_dns_subdomain));
        assert!(["Rack_1", "example.com/a.b"].into_iter().all(is_label_key));
        assert!(!["", "/a", "a/", "a/b/c", "A.com/b", "a b"].into_iter().any(is_label_key));
    }
}
