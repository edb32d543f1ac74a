//! A request for one of Kueue's own objects. It gets warnings at most, since Kueue's webhooks validate it.

use serde::Deserialize;
use serde_json::value::RawValue;

use super::request::Operation;
use crate::engine::queues::{RecordChanges, StateOverlay, apply_policy, keep_new_findings, review_queue_objects};
use crate::engine::records::Record;
use crate::engine::rules::queue_objects::DELETED_QUEUE_IN_USE;
use crate::engine::{ClusterState, Finding, ObjectKey, ObjectRef, Outcome, Resource, Verdict};
use crate::path;
use crate::settings::Settings;
use crate::text::{format_count, quote};

#[derive(Debug)]
pub struct QueueObjectReview {
    key: ObjectKey,
    change: Change,
}

#[derive(Debug)]
enum Change {
    Write { record: Record, old_record: Option<Record> },
    Deletion { pending_count: usize },
}

#[derive(Deserialize)]
struct SerializedReview<'a> {
    #[serde(borrow)]
    request: SerializedRequest<'a>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct SerializedRequest<'a> {
    #[serde(borrow)]
    object: Option<&'a RawValue>,
    #[serde(borrow)]
    old_object: Option<&'a RawValue>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct ObjectFields {
    metadata: Metadata,
    status: Status,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Metadata {
    name: String,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct Status {
    pending_workloads: usize,
}

impl QueueObjectReview {
    /// None if no rule applies to `kind` and `operation`, or if an object in `body` cannot be decoded.
    pub fn parse(body: &str, kind: &str, namespace: &str, operation: Operation) -> Option<Self> {
        let resource = Resource::REVIEWED.into_iter().find(|resource| resource.kind() == kind)?;
        let SerializedRequest { object, old_object } = serde_json::from_str::<SerializedReview>(body).ok()?.request;
        let fields: ObjectFields = serde_json::from_str(object.or(old_object)?.get()).ok()?;
        let decode = |json: Option<&RawValue>| Record::decode(&resource, json?.get()).ok();
        let change = match operation {
            Operation::Create | Operation::Update => {
                Change::Write { record: decode(object)?, old_record: decode(old_object) }
            }
            Operation::Other if object.is_none() => Change::Deletion { pending_count: fields.status.pending_workloads },
            Operation::Other => return None,
        };
        Some(QueueObjectReview { key: ObjectRef::new(&resource, namespace, &fields.metadata.name).to_key(), change })
    }

    pub fn evaluate(&self, settings: &Settings, cluster: &dyn ClusterState) -> Outcome<Verdict> {
        let Outcome { value: mut findings, misses } = match &self.change {
            Change::Write { record, old_record } => self.evaluate_write(settings, cluster, record, old_record.as_ref()),
            Change::Deletion { pending_count: 0 } => Outcome::default(),
            Change::Deletion { pending_count } => {
                Outcome { value: vec![self.build_deletion_finding(*pending_count)], misses: Vec::new() }
            }
        };
        apply_policy(settings, cluster, &self.key.namespace, &mut findings);
        // GitOps tools apply objects in any order, so not even a policy denies a missing reference here.
        for finding in &mut findings {
            finding.downgrade_to_warning();
        }
        Outcome { value: Verdict::from_findings(findings), misses }
    }

    fn evaluate_write(
        &self,
        settings: &Settings,
        cluster: &dyn ClusterState,
        record: &Record,
        old_record: Option<&Record>,
    ) -> Outcome<Vec<Finding>> {
        let review = |record: &Record| {
            let changes = RecordChanges::from_iter([(self.key.clone(), Some(record.clone()))]);
            review_queue_objects(settings, &StateOverlay::new(cluster, &changes), std::slice::from_ref(&self.key))
        };
        let mut outcome = review(record);
        if let Some(old_record) = old_record.filter(|_| !outcome.value.is_empty()) {
            keep_new_findings(&mut outcome.value, &review(old_record).value);
        }
        outcome.map(|mut findings| findings.remove(&self.key).unwrap_or_default())
    }

    fn build_deletion_finding(&self, pending_count: usize) -> Finding {
        let (kind, name) = (self.key.resource.kind(), quote(&self.key.name));
        let workloads = format_count(pending_count, "pending Workload");
        Finding::new(
            &DELETED_QUEUE_IN_USE.doc,
            path!["status", "pendingWorkloads"].clone(),
            format_args!("{kind} {name} has {workloads}, which will not start without it."),
            "Create it again, or move the jobs to another queue.",
        )
    }
}
