//! Reviews some of Kueue's own objects. Each problem is reported once, on the reviewed object nearest to its cause.

use std::collections::BTreeMap;

use foldhash::{HashMap, HashSet};
use parking_lot::Mutex;

use super::cohort_tree::CohortTree;
use super::dependencies::list_dependencies;
use super::problems::{CLUSTER_QUEUE_PATH, ProblemFinder, QueueProblem, match_namespace};
use super::typed_lookup::list_records;
use crate::engine::evaluate::Outcome;
use crate::engine::finding::{Cause, Finding};
use crate::engine::lookup::{Lookup, LookupMiss, LookupRequirement, LookupResult, Records};
use crate::engine::records::{ClusterQueue, LocalQueue, Record, TypedRecord};
use crate::engine::resource::{ObjectKey, ObjectRef, Resource};
use crate::job::FieldPath;
use crate::settings::{Settings, Severity};
use crate::text::quote;

/// Each suggestion compares the names of all ClusterQueues.
const MAX_SUGGESTION_COUNT: usize = 200;

pub type FindingsByObject = HashMap<ObjectKey, Vec<Finding>>;

/// Finds the problems of `subjects`, which are read from `lookup`. The findings have their default severities.
pub fn review_queue_objects(
    settings: &Settings,
    lookup: &dyn Lookup,
    subjects: &[ObjectKey],
) -> Outcome<FindingsByObject> {
    let (recorder, tree) = (MissRecorder { lookup, misses: Mutex::default() }, CohortTree::new(lookup));
    let finder = ProblemFinder { config: &settings.kueue, lookup: &recorder, tree: &tree };
    let mut findings = FindingCollector::default();

    // By the name of their ClusterQueue.
    let mut local_queues: HashMap<&str, Vec<&ObjectKey>> = HashMap::default();
    for key in subjects.iter().filter(|key| key.resource == Resource::LocalQueue) {
        let Some(queue) = lookup.get(key.as_ref()).known().and_then(LocalQueue::from_record) else { continue };
        local_queues.entry(&queue.spec.cluster_queue).or_default().push(key);
        let suggests_name = findings.by_object.len() < MAX_SUGGESTION_COUNT;
        if let Some(problem) = finder.find_local_queue_problem(&key.namespace, queue, suggests_name) {
            findings.add(key, &problem.field, &problem, key);
        }
    }

    let subjects: HashSet<_> = subjects.iter().collect();
    for (name, queue) in BTreeMap::from_iter(list_records::<ClusterQueue>(lookup)) {
        let key = ObjectRef::new(&Resource::ClusterQueue, "", name).to_key();
        let local_queues = local_queues.get(name).map_or_default(Vec::as_slice);
        // The lookups for an unrelated queue could cause API reads.
        if local_queues.is_empty() && !tree.is_in_cycle(queue) && !reaches_any(lookup, &key, &subjects) {
            continue;
        }
        for problem in finder.list_cluster_queue_problems(name, queue, !local_queues.is_empty()) {
            let origins: Vec<_> = problem.origins.iter().filter(|(origin, _)| subjects.contains(origin)).collect();
            if !origins.is_empty() {
                origins.into_iter().for_each(|(origin, field)| findings.add(origin, field, &problem, &key));
            } else if subjects.contains(&key) {
                findings.add(&key, &problem.field, &problem, &key);
            } else {
                local_queues.iter().for_each(|queue| findings.add(queue, CLUSTER_QUEUE_PATH, &problem, queue));
            }
        }
    }
    Outcome { value: findings.by_object, misses: recorder.misses.into_inner() }
}

/// Drops the findings that `old_findings` has too. Fields are not compared, since an insertion shifts list indexes.
pub fn keep_new_findings(findings: &mut FindingsByObject, old_findings: &FindingsByObject) {
    for (key, findings) in findings {
        let old = old_findings.get(key).map_or_default(Vec::as_slice);
        findings
            .retain(|finding| !old.iter().any(|old| old.rule.name == finding.rule.name && old.cause == finding.cause));
    }
}

/// Applies the policy's severities to the findings about an object in `namespace`, which is empty if it has none.
pub fn apply_policy(settings: &Settings, lookup: &dyn Lookup, namespace: &str, findings: &mut Vec<Finding>) {
    let policy = &settings.policy;
    let namespace_policy = policy.namespaces.iter().filter(|_| !namespace.is_empty()).find(|entry| {
        match_namespace(lookup, &entry.selector, namespace)
            .unwrap_or_else(|| entry.selector.matches_unlabelled_namespace(namespace))
    });
    findings.retain_mut(|finding| {
        if let Some(severity) = policy.severity(namespace_policy, finding.rule.name) {
            let is_downgraded = finding.severity < finding.rule.get_default_severity();
            finding.severity = if is_downgraded { severity.min(Severity::Warn) } else { severity };
        }
        finding.severity != Severity::Ignore
    });
}

/// Whether `key`, or one of its direct or transitive dependencies, is in `targets`.
pub fn reaches_any(lookup: &dyn Lookup, key: &ObjectKey, targets: &HashSet<&ObjectKey>) -> bool {
    let list_keys =
        |record| list_dependencies(record).into_iter().filter_map(|dependency| dependency.to_key()).collect::<Vec<_>>();
    targets.contains(key)
        || lookup
            .get(key.as_ref())
            .known()
            .map_or_default(list_keys)
            .iter()
            .any(|key| reaches_any(lookup, key, targets))
}

#[derive(Default)]
struct FindingCollector {
    by_object: FindingsByObject,
}

impl FindingCollector {
    /// Reports `problem` on `subject`, unless another queue than `queue` has led to it already.
    fn add(&mut self, subject: &ObjectKey, field: &FieldPath, problem: &QueueProblem, queue: &ObjectKey) {
        let (findings, cause) = (self.by_object.entry(subject.clone()).or_default(), Cause::from_value(&problem.cause));
        if findings.iter().any(|finding| finding.cause == cause) {
            return;
        }
        let queue = format!("{} {}", queue.resource.kind(), quote(&queue.name));
        let noun = if problem.cause.starts_with(&queue) { "it" } else { &queue };
        let text = format!("{}, so {noun} admits no job.", problem.cause);
        findings.push_mut(Finding::new(problem.rule, field.clone(), text, &problem.fix)).set_cause(cause);
    }
}

/// Records each object that is unknown, so that the caller can read it.
struct MissRecorder<'a> {
    lookup: &'a dyn Lookup,
    misses: Mutex<Vec<LookupMiss>>,
}

impl Lookup for MissRecorder<'_> {
    fn get(&self, object: ObjectRef) -> LookupResult<&Record> {
        let result = self.lookup.get(object);
        if matches!(result, LookupResult::Unknown) {
            self.misses.lock().push(LookupMiss { key: object.to_key(), requirement: LookupRequirement::Optional });
        }
        result
    }

    fn list(&self, resource: &Resource, namespace: &str) -> Records<'_> {
        self.lookup.list(resource, namespace)
    }

    fn is_complete(&self, resource: &Resource) -> bool {
        self.lookup.is_complete(resource)
    }
}
