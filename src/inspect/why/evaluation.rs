//! Runs the engine on a stored job, or on its Workload, as if it were being created.

use std::sync::Arc;

use super::stored_job::StoredJob;
use super::subject::Subject;
use super::workload::Workload;
use crate::cluster::Store;
use crate::engine::records::Record;
use crate::engine::{
    Category, Engine, Finding, ObjectKey, ObjectRef, Outcome, QueueingStatus, Request, Requester, Resource, WorkloadJob,
};
use crate::job::JobView;
use crate::settings::{JobType, Settings, Severity};

/// The rules that predict that Kueue creates no Workload. They do not apply to a job that has one.
const WORKLOAD_CREATION_RULES: [&str; 4] =
    ["priority-class-not-found", "too-many-pod-sets", "invalid-pod-sets", "owner-chain"];

#[derive(Default)]
pub struct Evaluation {
    /// Of the job. For a job with a Workload, `requests` and `queue` are the Workload's.
    pub status: QueueingStatus,
    /// With the policy's severities.
    pub findings: Vec<Finding>,
    /// Why it cannot start, even if the policy ignores that rule.
    pub cause: Option<Finding>,
    /// The objects that a rule needed, and that could not be read.
    pub unknown_objects: Vec<ObjectKey>,
}

/// Adds the job's controllers to `store`, since the engine looks them up.
pub fn insert_owners(store: &mut Store, subject: &Subject, namespace: &str) {
    for job in &subject.chain {
        if let Some(resource) = job.job_type.clone().map(Resource::Owner) {
            store.set(
                ObjectRef::new(&resource, namespace, &job.metadata.name),
                Record::decode(&resource, &job.json).ok(),
            );
        }
    }
}

pub fn evaluate_subject(engine: Engine, subject: &Subject, namespace: &str) -> Evaluation {
    let mut evaluation = subject.get_job().and_then(|job| evaluate_job(engine, job, namespace)).unwrap_or_default();
    let Some(workload) = subject.get_workload() else { return evaluation.with_cause() };
    // The object was accepted long ago, so the rules that deny a creation do not explain its state.
    let is_applicable = |finding: &Finding| {
        finding.rule.category != Category::Invalid && !WORKLOAD_CREATION_RULES.contains(&finding.rule.name)
    };
    evaluation.findings.retain(is_applicable);
    let workload_evaluation = evaluate_workload(engine, workload, namespace).unwrap_or_default();
    // A Pod is only one member of its group, and a prebuilt Workload may differ from its job.
    let is_described_by_job = subject.get_job().is_some_and(|job| {
        let has_pod_sets = job.parse_view().is_some_and(|view| !view.has_unknown_pod_sets);
        has_pod_sets && !job.is_pod() && job.get_workload_name(&engine.settings.kueue).is_none()
    });
    if !(is_described_by_job && evaluation.status.waits_for_quota) && !evaluation.findings.iter().any(is_inadmissible) {
        let findings = workload_evaluation.findings.into_iter().filter(is_applicable).filter(is_inadmissible);
        evaluation.findings.extend(findings);
    }
    evaluation.status.requests = workload_evaluation.status.requests;
    evaluation.status.queue = Some(workload.spec.queue_name.clone()).filter(|name| !name.is_empty());
    evaluation.with_cause()
}

impl Evaluation {
    fn with_cause(mut self) -> Evaluation {
        self.cause = self.findings.iter().find(|finding| is_inadmissible(finding)).cloned();
        self.findings.retain(|finding| finding.severity != Severity::Ignore);
        self
    }
}

pub fn is_inadmissible(finding: &Finding) -> bool {
    finding.rule.category == Category::Inadmissible
}

fn evaluate_job(engine: Engine, job: &StoredJob, namespace: &str) -> Option<Evaluation> {
    Some(evaluate_view(engine, job.job_type.as_ref()?, &job.parse_view()?, namespace))
}

fn evaluate_workload(engine: Engine, workload: &Workload, namespace: &str) -> Option<Evaluation> {
    let job = WorkloadJob {
        name: &workload.metadata.name,
        queue_name: &workload.spec.queue_name,
        pod_sets: &workload.spec.pod_sets,
        reclaimable_pods: &workload.status.reclaimable_pods,
    };
    let (job_type, json) = (WorkloadJob::create_job_type(&engine.settings.kueue), job.to_json());
    let view = job_type.parse_view(&json).ok()?;
    Some(evaluate_view(engine, &job_type, &view, namespace))
}

/// The findings of the rules that the policy ignores are included, with [`Severity::Ignore`].
fn evaluate_view(engine: Engine, job_type: &Arc<JobType>, object: &JobView, namespace: &str) -> Evaluation {
    // With a requester, the engine assumes that the object already has its defaults.
    let requester = Some(Requester { username: "", user_info: "{}" });
    let request = Request { job_type, namespace, requester, object, old: None };
    let Outcome { value: mut findings, misses } = engine.validate(&request);
    let unknown_objects = misses.into_iter().map(|miss| miss.key).collect();
    if !findings.iter().any(is_inadmissible) && engine.is_inadmissible(&request) {
        let settings = &enable_ignored_rules(engine.settings);
        let ignored = Engine { settings, ..engine }.validate(&request).value.into_iter().filter(is_inadmissible);
        for mut finding in ignored {
            finding.severity = Severity::Ignore;
            findings.push(finding);
        }
    }
    Evaluation { status: engine.get_queueing_status(&request).value, findings, cause: None, unknown_objects }
}

fn enable_ignored_rules(settings: &Settings) -> Settings {
    let mut settings = settings.clone();
    let namespace_rules = settings.policy.namespaces.iter_mut().map(|entry| &mut entry.rules);
    for rules in namespace_rules.chain([&mut settings.policy.rules]) {
        rules.retain(|_, severity| *severity != Severity::Ignore);
    }
    settings
}
