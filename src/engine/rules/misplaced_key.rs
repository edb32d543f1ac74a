use crate::engine::finding::{Category, Cause, Correction, RuleDoc};
use crate::engine::review::Review;
use crate::engine::rule::{Report, Rule, Scope};
use crate::job::Capability;
use crate::job::keys::{Key, KeyScope, Map};
use crate::job::metadata_ref::{MetadataEntry, MetadataRef};
use crate::settings::Support;

pub static RULE: Rule = Rule {
    doc: RuleDoc {
        name: "misplaced-key",
        category: Category::Misconfiguration,
        summary: "One of Kueue's keys is set where Kueue does not read it",
        reason: "Kueue reads each key from one location: the job or its Pod template, as a label or as an annotation. \
        Anywhere else it does nothing. The queue and priority class are labels on the job itself; topology \
        requests are annotations on the Pod template; and a CronJob's keys belong in its `jobTemplate`.",
        example: "kind: Job
metadata:
  annotations:
    kueue.x-k8s.io/podset-required-topology: example.com/rack",
        fix: "Move the key to the location that the message names.",
    },
    scope: Scope::TopLevel,
    capability: None,
    is_enforced_by_kueue: false,
    check,
};

fn check(review: &Review, report: &mut Report) {
    // With more pod sets it will not start anyway, and each could add a hundred findings.
    for metadata in review.job.list_metadata(review.config.get_effective_version().get_max_pod_sets()) {
        for map in Map::BOTH {
            // `unknown-key` reports the keys that the version predates.
            for (key, _) in metadata.map(map).known().filter(|(key, _)| !review.config.predates_key(*key)) {
                check_entry(review, report, metadata.entry(map, key));
            }
        }
    }
}

/// Whether Kueue's Pod controller creates a Workload for a Pod with the `pod-suspending-parent` annotation, and ungates it.
fn has_own_workload(review: &Review, annotation: MetadataEntry) -> bool {
    let metadata = &review.job.metadata;
    let is_reconciled = review.job_type.support == Support::Enabled || !annotation.text().is_empty();
    is_reconciled && metadata.labels.get(Key::Managed) == Some("true") && metadata.queue().is_some()
}

fn check_entry<'a>(review: &Review<'a>, report: &mut Report, entry: MetadataEntry<'a>) {
    let (key, path) = (entry.key, entry.parent.path);
    if key == Key::SuspendingParent
        && review.job_type.is_pod()
        && entry.map == Map::Annotation
        && !has_own_workload(review, entry)
    {
        let problem = format_args!(
            "{} has the {entry} but no owner, so it is gated and no parent will release it.",
            review.format_subject()
        );
        report.add(entry, problem, "Remove the annotation.");
        return;
    }
    // `queue-annotation` reports the queue annotation of the job itself.
    if key.scope() == KeyScope::Kueue || (key == Key::QueueName && *path == review.job.path) {
        return;
    }
    let (locations, map) = (list_effective_locations(review, entry), key.map().unwrap_or(entry.map));
    // Tools often set a label on every level, and the API server copies a Job template's; duplicates are not reported.
    let is_effective = locations.iter().any(|location| location.entry(map, key).value == entry.value);
    // Where each Pod is a job of its own, a job's keys count on the template too.
    let reaches_pods = review.queueing.get_pod_job_template().is_some_and(|template| template.path == path)
        && key.scope() == KeyScope::Job
        && map == entry.map
        && (review.queueing.is_managed() || review.config.get_pod_support() == Support::Enabled);
    if is_effective || reaches_pods {
        return;
    }

    let nested = locations.iter().find(|location| location.path.starts_with(path));
    let fix = match (nested.or(locations.first()), key.scope()) {
        (Some(location), _) => format!("Move it to {}.", location.get_map_path(map)),
        (None, KeyScope::Pod) => format!("Move it to the {} of the Pod template.", map.field()),
        (None, KeyScope::BatchJob) => "Kueue reads it only on a batch Job of its own; remove it.".to_owned(),
        (None, KeyScope::ClusterQueue) => "Kueue reads it only on a ClusterQueue; remove it.".to_owned(),
        (None, _) => "Kueue reads it only on a Workload; remove it.".to_owned(),
    };
    let location = if path.is_root() { " on the object itself" } else { "" };
    let effect = match key {
        Key::QueueName => format!("does not queue {}", review.format_object()),
        _ => format!("has no effect on {}", review.format_object()),
    };
    let finding = report.add(entry, format_args!("The {entry}{location} {effect}."), fix).set_cause(Cause::Unsupported);
    // With several Pod templates it is unknown which was meant.
    let mut nested = locations.iter().filter(|location| location.path.starts_with(path));
    let target = match (&locations[..], nested.next(), nested.next()) {
        ([only], ..) | (_, Some(only), None) => Some(only),
        _ => None,
    };
    finding.correction = target.map(|target| Correction::Move(target.entry(map, key).get_path()));
}

/// The metadata in which Kueue reads the key of `entry`.
fn list_effective_locations<'a>(review: &Review<'a>, entry: MetadataEntry<'a>) -> Vec<MetadataRef<'a>> {
    // Of a job's own keys, only the queue and the priority class are copied to Pods that are jobs themselves.
    if let Some(template) = review.queueing.get_pod_job_template()
        && matches!(entry.key, Key::AdmissionGatedBy | Key::MaxExecTime)
    {
        return vec![template];
    }
    let max_pod_sets = review.config.get_effective_version().get_max_pod_sets();
    let templates = || review.job.list_pod_sets().take(max_pod_sets).map(|set| set.metadata);
    match entry.key.scope() {
        KeyScope::Job => vec![review.job.metadata_ref()],
        KeyScope::BatchJob if review.job_type.has(Capability::Parallelism) => vec![review.job.metadata_ref()],
        KeyScope::Pod if templates().any(|template| template.path == entry.parent.path) => vec![entry.parent],
        KeyScope::Pod => templates().collect(),
        KeyScope::BatchJob | KeyScope::Workload | KeyScope::ClusterQueue | KeyScope::Kueue => Vec::new(),
    }
}
