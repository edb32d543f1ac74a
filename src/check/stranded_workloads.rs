//! `stranded-workload`: the pending Workloads that could start before the checked change and cannot after it.

use std::collections::BTreeMap;

use foldhash::{HashMap, HashSet};
use kube::Client;
use kube::api::ListParams;

use super::pending_workload::PendingWorkload;
use super::queue_history::QueueHistory;
use super::queue_objects::{build_checked_object, get_administered_resource, get_object_key};
use super::report::LocatedFinding;
use super::{Entry, Report};
use crate::cluster::client::to_anyhow_error;
use crate::cluster::discovery::ApiCatalog;
use crate::cluster::raw::{FullObject, for_each_object};
use crate::engine::queues::{RecordChanges, StateOverlay, apply_policy, reaches_any};
use crate::engine::records::{LocalQueue, Record, TypedRecord};
use crate::engine::rules::queue_objects::STRANDED_WORKLOAD;
use crate::engine::{
    Category, ClusterState, Engine, Finding, KUEUE_GROUP, Lookup, ObjectKey, ObjectRef, Request, Resource, WorkloadJob,
};
use crate::job::FieldPath;
use crate::path;
use crate::settings::{Policy, Settings};
use crate::text::{format_count, quote};

/// What the checked files change in Kueue's objects in the cluster.
pub struct ClusterChange<'s, 'a> {
    settings: &'s Settings,
    live: &'s dyn ClusterState,
    records: RecordChanges,
    /// The keys of `records` in the order of the files, each with its entry.
    entries: Vec<(ObjectKey, &'a Entry<'a>)>,
}

/// The stranded Workloads of one LocalQueue that one rule reports.
struct StrandedGroup {
    count: usize,
    first_name: String,
    first_finding: Finding,
}

/// A manifest has no status, so its record may differ from the live one even if it is unchanged.
fn has_same_spec(record: Option<&Record>, live: Option<&Record>) -> bool {
    match (record, live) {
        (Some(Record::ClusterQueue(queue)), Some(Record::ClusterQueue(live))) => queue.spec == live.spec,
        (Some(Record::AdmissionCheck(check)), Some(Record::AdmissionCheck(live))) => check.spec == live.spec,
        _ => record == live,
    }
}

impl<'s, 'a> ClusterChange<'s, 'a> {
    /// `live` is the state without the checked objects. Each of `entries` comes with its default namespace, and is
    /// a deletion if `history` has no record of it.
    pub fn new<'n>(
        settings: &'s Settings,
        live: &'s dyn ClusterState,
        history: &QueueHistory,
        entries: impl Iterator<Item = (&'a Entry<'a>, &'n str)>,
    ) -> Self {
        let definitions = entries.filter_map(|(entry, namespace)| {
            Some((get_object_key(&get_administered_resource(&entry.item)?, &entry.item, namespace), entry))
        });
        let mut change = ClusterChange { settings, live, records: RecordChanges::default(), entries: Vec::new() };
        // Applying a Namespace keeps the labels that its manifest lacks, so only Kueue's kinds are compared.
        for (key, entry) in definitions.filter(|(key, _)| key.resource.get_api_names().0 == KUEUE_GROUP) {
            let record = history.get_shared_record(&key);
            if !has_same_spec(record, live.get(key.as_ref()).known())
                && change.records.insert(key.clone(), record.cloned()).is_none()
            {
                change.entries.push((key, entry));
            }
        }
        change
    }

    /// Lists the Workloads of all namespaces, unless nothing changes, and adds the findings to `report`.
    pub async fn report_stranded_workloads(
        &self,
        client: &Client,
        catalog: &ApiCatalog,
        report: &mut Report<'a>,
    ) -> anyhow::Result<()> {
        let Some(api_type) = catalog.find(&Resource::Workload).filter(|_| !self.records.is_empty()) else {
            return Ok(());
        };
        let changed = StateOverlay::new(self.live, &self.records);
        // A rule that the policy ignores for jobs still strands a Workload.
        let settings = Settings::new(self.settings.kueue.clone(), Policy::default());
        let job_type = WorkloadJob::create_job_type(&settings.kueue);
        let mut groups = BTreeMap::new();
        let visit = |object: FullObject| {
            let Some(workload) = PendingWorkload::parse(object.json()) else { return };
            let json = workload.to_job_json();
            let Ok(view) = job_type.parse_view(&json) else { return };
            let namespace = object.namespace();
            let request = Request { job_type: &job_type, namespace, requester: None, object: &view, old: None };
            let find_obstacle = |cluster: &dyn ClusterState| {
                let findings = Engine { settings: &settings, cluster }.validate(&request).value;
                findings.into_iter().find(|finding| finding.rule.category == Category::Inadmissible)
            };
            if let Some(finding) = find_obstacle(&changed).filter(|_| find_obstacle(self.live).is_none()) {
                let group_key = (namespace.to_owned(), workload.get_queue_name().to_owned(), finding.rule.name);
                let group = StrandedGroup { count: 0, first_name: object.name().to_owned(), first_finding: finding };
                groups.entry(group_key).or_insert(group).count += 1;
            }
        };
        for_each_object(&FullObject::create_api(client, api_type, ""), ListParams::default(), visit).await.map_err(
            |error| to_anyhow_error(error).context("cannot list the Workloads that the change could strand"),
        )?;

        let mut findings: HashMap<usize, Vec<Finding>> = HashMap::default();
        for ((namespace, queue, _), group) in groups {
            let index = self.find_cause(&changed, ObjectRef::new(&Resource::LocalQueue, &namespace, &queue));
            let mut group_findings = vec![self.build_finding(index, &namespace, &group)];
            apply_policy(self.settings, self.live, &namespace, &mut group_findings);
            findings.entry(index).or_default().extend(group_findings);
        }
        self.add_findings(findings, report);
        Ok(())
    }

    /// The index in `entries` of the changed object that is nearest to `local_queue`.
    fn find_cause(&self, changed: &dyn Lookup, local_queue: ObjectRef) -> usize {
        let find_index = |is_cause: &dyn Fn(&ObjectKey) -> bool| self.entries.iter().position(|(key, _)| is_cause(key));
        let queue = changed.get(local_queue).known().and_then(LocalQueue::from_record);
        let cluster_queue = queue.map_or("", |queue| &queue.spec.cluster_queue);
        let cluster_queue = ObjectRef::new(&Resource::ClusterQueue, "", cluster_queue).to_key();
        let local_queue = local_queue.to_key();
        let is_dependency = |key: &ObjectKey| reaches_any(changed, &cluster_queue, &HashSet::from_iter([key]));
        find_index(&|key| *key == local_queue)
            .or_else(|| find_index(&|key| *key == cluster_queue))
            .or_else(|| find_index(&is_dependency))
            .or_else(|| find_index(&|key| matches!(key.resource, Resource::Cohort | Resource::ClusterQueue)))
            .unwrap_or(0)
    }

    fn build_finding(&self, index: usize, namespace: &str, group: &StrandedGroup) -> Finding {
        let key = self.entries.get(index).map(|(key, _)| key);
        let is_deleted = key.and_then(|key| self.records.get(key)).is_some_and(Option::is_none);
        let (change, field): (_, &FieldPath) = if is_deleted {
            ("Deleting this object", path!["metadata", "name"])
        } else {
            ("This change", path!["spec"])
        };
        let others = match group.count {
            ..2 => String::new(),
            count => format!(" and {}", format_count(count - 1, "other")),
        };
        let (name, namespace, reason) = (quote(&group.first_name), quote(namespace), group.first_finding.problem());
        Finding::new(
            &STRANDED_WORKLOAD.doc,
            field.clone(),
            format_args!("{change} strands the pending Workload {name}{others} in namespace {namespace}. {reason}"),
            "Apply it after they have started, or move their jobs to another queue.",
        )
    }

    fn add_findings(&self, mut findings: HashMap<usize, Vec<Finding>>, report: &mut Report<'a>) {
        for (index, (key, entry)) in self.entries.iter().enumerate() {
            let Some(findings) = findings.remove(&index) else { continue };
            match report.objects.iter_mut().find(|object| std::ptr::eq(object.entry, *entry)) {
                Some(object) => {
                    let locator =
                        object.rendered_from.map(|origin| origin.root.create_locator(entry.source, &entry.item));
                    for finding in findings {
                        let (source, span) = match &locator {
                            Some(locate) => locate(&finding.field),
                            None => (entry.source, entry.item.locate(&finding.field)),
                        };
                        object.findings.push(LocatedFinding::new(source, span, finding));
                    }
                    object.findings.sort_by_key(|located| located.span);
                }
                None => report.objects.push(build_checked_object(entry, key.clone(), findings)),
            }
        }
    }
}
