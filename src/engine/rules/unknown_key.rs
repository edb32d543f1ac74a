use crate::engine::finding::{Category, Correction, RuleDoc};
use crate::engine::review::Review;
use crate::engine::rule::{MAX_FINDINGS_PER_RULE, Report, Rule, Scope};
use crate::job::keys::{Key, KeyScope, Map, PREFIX, PROVISIONING_PREFIX};
use crate::job::metadata_ref::MetadataRef;
use crate::settings::Compatibility;
use crate::text::{find_nearest, quote};

pub static RULE: Rule = Rule {
    doc: RuleDoc {
        name: "unknown-key",
        category: Category::Misconfiguration,
        summary: "A label or annotation looks like one of Kueue's, but is not",
        reason: "Kueue ignores a key that it does not know, so a typo in a key silently leaves a job unqueued or \
        unconfigured. This covers unknown names under `kueue.x-k8s.io/`, and known names under a misspelt \
        prefix. With a Kueue version outside 0.18 to 0.20, unknown names under `kueue.x-k8s.io/` are not reported.",
        example: "metadata:
  labels:
    kueue.x-k8s.io/queue: main",
        fix: "Use the key that the message suggests. Keep keys of your own under a prefix of your own.",
    },
    scope: Scope::TopLevel,
    capability: None,
    is_enforced_by_kueue: false,
    check,
};

fn check(review: &Review, report: &mut Report) {
    for metadata in review.job.list_metadata(MAX_FINDINGS_PER_RULE) {
        report_newer_keys(review, report, metadata);
    }
    let is_key_table_complete = review.config.get_effective_version().compatibility() == Compatibility::Supported;
    let keys =
        review.job.list_metadata(usize::MAX).flat_map(|metadata| Map::BOTH.map(|map| (metadata, map))).flat_map(
            |(metadata, map)| metadata.map(map).list_unknown_kueue_keys().map(move |key| (metadata, map, key)),
        );
    // Finding the nearest name is slow, and no message shows this many findings.
    for (metadata, map, key) in keys.take(MAX_FINDINGS_PER_RULE) {
        let Some((prefix, name)) = key.split_once('/').filter(|_| !key.starts_with(PROVISIONING_PREFIX)) else {
            continue;
        };
        if key.starts_with(PREFIX) && !is_key_table_complete {
            continue;
        }
        let known_keys = Key::ALL.iter().filter(|key| !review.config.predates_key(**key));
        let nearest = find_nearest(name, known_keys.map(|key| key.name())).and_then(Key::from_name);
        // Other projects use `kueue` in their own prefixes, with names of their own.
        let is_typo = nearest.is_some() && prefix.starts_with("kueue") && (prefix == "kueue" || prefix.contains("k8s"));
        if key.starts_with(PREFIX) || is_typo {
            let fix = nearest.map_or("Remove it, or use a prefix of your own.".to_owned(), |nearest| {
                format!("Did you mean {nearest}?")
            });
            let problem = format_args!(
                "Kueue does not know the {map} {}{} of {}, and ignores it.",
                quote(key),
                metadata.format_location(),
                review.format_object()
            );
            let intended = nearest.filter(|nearest| is_certain_match(name, *nearest));
            report.add_at(metadata.get_map_path(map).key(key), problem, fix).correction =
                intended.map(|intended| Correction::Move(metadata.entry(map, intended).get_path()));
        }
    }
}

/// Whether `name` differs from `nearest` only in its prefix, or resembles no other key that a user sets.
fn is_certain_match(name: &str, nearest: Key) -> bool {
    let others = Key::ALL.iter().filter(|key| **key != nearest && key.scope() != KeyScope::Kueue);
    name == nearest.name() || find_nearest(name, others.map(|key| key.name())).is_none()
}

fn report_newer_keys(review: &Review, report: &mut Report, metadata: MetadataRef) {
    let version = review.config.get_effective_version();
    for map in Map::BOTH {
        for (key, _) in metadata.map(map).known().filter(|(key, _)| review.config.predates_key(*key)) {
            let entry = metadata.entry(map, key);
            let problem = format_args!(
                "Kueue {version} does not know the {entry} of {}, and ignores it.",
                review.format_object()
            );
            report.add(entry, problem, "Remove it, or upgrade Kueue to 0.20.");
        }
    }
}
