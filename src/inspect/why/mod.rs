//! Explains why a job is not running, from its Workload, its queues and the engine's findings.

mod admitted;
mod evaluation;
pub mod explanation;
mod holders;
mod kueue_message;
mod no_workload;
mod pending;
mod pod_status;
mod position;
mod quota;
mod reader;
mod stored_job;
mod subject;
mod workload;

pub use reader::ApiReader;

use super::ObjectName;
use crate::cluster::Store;
use crate::cluster::state::State;
use crate::engine::{Category, Engine, Finding};
use crate::job::status::find_outcome;
use crate::settings::Settings;
use crate::text::{escape_line, format_count, quote};
use evaluation::{Evaluation, evaluate_subject, insert_owners};
use explanation::{Explanation, JobState};
use pending::PendingWorkload;
use subject::Subject;
use workload::Workload;

/// `state` holds the cluster's queue objects, and those of the reader's namespace.
pub async fn explain_job(
    reader: &ApiReader<'_>,
    settings: &Settings,
    state: &State,
    name: &ObjectName,
) -> anyhow::Result<Explanation> {
    let subject = Subject::resolve(reader, &settings.kueue, name).await?;
    let mut store = state.store(&settings.kueue, reader.namespace)?;
    insert_owners(&mut store, &subject, reader.namespace);
    let evaluation = evaluate_subject(Engine { settings, cluster: &store }, &subject, reader.namespace);
    let mut explanation = explain_state(reader, settings, state, store, &subject, &evaluation).await?;

    let is_relevant = |finding: &&Finding| match explanation.state {
        JobState::Finished => false,
        // A job that runs contradicts every rule that predicts that it will not.
        JobState::Admitted | JobState::WaitingForAdmissionChecks => finding.rule.category == Category::Misconfiguration,
        // A Pod that was never gated runs, although a new one like it would wait.
        JobState::NotManaged if evaluation.status.waits_for_quota => {
            finding.rule.category == Category::Misconfiguration
        }
        JobState::NotManaged => finding.rule.category != Category::Invalid,
        JobState::Inadmissible | JobState::Deactivated | JobState::WaitingForQuota => true,
    };
    explanation.findings = evaluation.findings.iter().filter(is_relevant).map(Into::into).collect();
    if let Some(workload) = subject.get_workload() {
        add_workload_status(&mut explanation, workload, &subject);
    }
    if subject.format_name() != subject.requested_name {
        let note = format!("{} was resolved to {}.", subject.requested_name, subject.format_name());
        explanation.details.notes.insert(0, ("Job", note));
    }
    Ok(explanation)
}

async fn explain_state(
    reader: &ApiReader<'_>,
    settings: &Settings,
    state: &State,
    store: Store,
    subject: &Subject,
    evaluation: &Evaluation,
) -> anyhow::Result<Explanation> {
    let (job, job_name) = (subject.get_job(), &subject.format_name());
    // A Pod group outlives each of its Pods.
    if let Some(outcome) = job.filter(|_| !subject.is_pod_group()).and_then(|job| find_outcome(&job.json)) {
        return Ok(Explanation::new(JobState::Finished, format!("{job_name} has finished: {}.", &*outcome)));
    }
    let workload = match (subject.get_workload(), job) {
        (Some(workload), _) => workload,
        (None, Some(job)) => {
            return no_workload::explain_without_workload(reader, &settings.kueue, subject, job, evaluation).await;
        }
        (None, None) => anyhow::bail!("{job_name} has neither a job nor a Workload"),
    };
    let summary = match (workload.get_state(), &evaluation.cause) {
        (JobState::Finished, _) => format_finished(job_name, workload),
        (JobState::Deactivated, _) => format_deactivated(job_name, workload),
        (JobState::WaitingForAdmissionChecks, _) => format_admission_checks(job_name, workload),
        (JobState::Admitted, _) => return admitted::explain_admitted(reader, &settings.kueue, subject).await,
        (_, Some(cause)) => return Ok(explain_inadmissible(job_name, cause)),
        (_, None) => {
            let cluster_queues = &quota::read_cluster_queue_details(state)?;
            return PendingWorkload { reader, job_name, workload, evaluation, cluster_queues }.explain(store).await;
        }
    };
    Ok(Explanation::new(workload.get_state(), summary))
}

fn explain_inadmissible(job_name: &str, cause: &Finding) -> Explanation {
    let is_self_contained = cause.message.contains(job_name) && cause.message.contains("will not start");
    let prefix = if is_self_contained { String::new() } else { format!("{job_name} cannot start. ") };
    Explanation::new(JobState::Inadmissible, prefix + &cause.message)
}

fn format_finished(job_name: &str, workload: &Workload) -> String {
    let condition = workload.find_true_condition("Finished");
    let outcome = condition.map_or_default(|found| format!(": {} ({})", found.reason, found.message));
    format!("{job_name} has finished{outcome}.")
}

fn format_deactivated(job_name: &str, workload: &Workload) -> String {
    if workload.spec.active != Some(false) {
        return format!("{job_name} is on hold, and needs no quota until it is scaled up.");
    }
    let eviction = workload.find_true_condition("Evicted").filter(|found| found.reason.starts_with("Deactivated"));
    let cause = eviction.and_then(|found| found.message.split_once(" due to ")).map(|(_, cause)| cause);
    let cause = cause.map_or_default(|cause| format!(" due to {}", cause.trim_end_matches('.')));
    let (namespace, name) = (&workload.metadata.namespace, escape_line(&workload.metadata.name, 253));
    format!(
        "{job_name} is deactivated{cause}. To queue it again: \
        kubectl patch workload {name} -n {namespace} --type merge -p '{{\"spec\":{{\"active\":true}}}}'"
    )
}

fn format_admission_checks(job_name: &str, workload: &Workload) -> String {
    let unready = workload.status.admission_checks.iter().filter(|check| check.state != "Ready");
    let names: Vec<_> = unready.map(|check| quote(&check.name).to_string()).collect();
    let awaited = match names.len() {
        0 => "Kueue to assign its topology or admit it".to_owned(),
        1 => format!("admission check {}", names.join(", ")),
        _ => format!("admission checks {}", names.join(", ")),
    };
    format!(
        "{job_name} has quota in ClusterQueue {}, and waits for {awaited}.",
        quote(&workload.status.admission.cluster_queue)
    )
}

fn add_workload_status(explanation: &mut Explanation, workload: &Workload, subject: &Subject) {
    let Workload { metadata, spec, status } = workload;
    let mut note = format!("{} in LocalQueue {}, priority {}", metadata.name, quote(&spec.queue_name), spec.priority);
    if subject.workloads.len() > 1 {
        note += &format!(" (the most blocked of {} Workloads)", subject.workloads.len());
    }
    explanation.details.notes.insert(0, ("Workload", note));
    if let Some(count) = status.requeue_state.count.filter(|_| explanation.state != JobState::Finished) {
        explanation.add_note("Requeued", format!("{} after an eviction", format_count(count, "time")));
    }
    explanation.workload = Some(metadata.name.clone());
    explanation.admission_checks = status.admission_checks.clone();
    explanation.last_eviction = workload.get_last_eviction();
    if let Some(eviction) = &mut explanation.last_eviction {
        // Kueue's message identifies the preemptor only by its uid.
        let mut holders = explanation.quota_holders.iter();
        let preemptor = holders.find(|holder| eviction.message.contains(&format!("(UID: {}", holder.uid)));
        eviction.preempted_by = preemptor.map(|holder| format!("{}/{}", holder.namespace, holder.name));
    }
}
