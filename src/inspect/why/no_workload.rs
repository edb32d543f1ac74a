//! Explains a job for which no Workload exists, or none can be read.

use anyhow::ensure;

use super::admitted::explain_admitted;
use super::evaluation::Evaluation;
use super::explanation::{Explanation, JobState};
use super::pod_status::find_last_warning;
use super::reader::ApiReader;
use super::stored_job::StoredJob;
use super::subject::Subject;
use crate::engine::{ObjectKey, Resource};
use crate::job::JobView;
use crate::job::keys::Key;
use crate::settings::{KueueConfig, Support};
use crate::text::{escape, quote};

pub async fn explain_without_workload(
    reader: &ApiReader<'_>,
    config: &KueueConfig,
    subject: &Subject,
    job: &StoredJob,
    evaluation: &Evaluation,
) -> anyhow::Result<Explanation> {
    let (name, view) = (job.format_name(), job.parse_view());
    ensure!(
        view.is_some() || job.job_type.is_none(),
        "cannot parse {name}; `kueue-usher check` names the invalid field"
    );
    let is_suspended = view.as_ref().is_some_and(|view| view.is_suspended);
    // Kueue ignores a Pod that no webhook has gated, whatever its labels are now.
    let is_ungated_pod = job.is_pod() && !job.has_label(Key::Managed);
    if !evaluation.status.waits_for_quota || is_ungated_pod {
        let reason = describe_unmanaged_job(job, evaluation, reader.namespace);
        let is_stuck = view.is_some_and(|view| view.suspend == Some(true));
        let consequence = if is_stuck { " It is suspended, and Kueue will not resume it." } else { "" };
        let summary = format!("{name} is not managed by Kueue: {reason}.{consequence}");
        return Ok(Explanation::new(JobState::NotManaged, summary));
    }
    let is_workload_forbidden = reader.is_forbidden("Workload");
    if is_workload_forbidden && !is_suspended && !job.is_wrapper() {
        return explain_admitted(reader, config, subject).await;
    }
    if let Some(cause) = &evaluation.cause {
        return Ok(super::explain_inadmissible(&name, cause));
    }
    if job.is_wrapper() {
        let summary = format!("{name} has no unfinished job. Kueue manages each job that it creates.");
        return Ok(Explanation::new(JobState::NotManaged, summary));
    }
    if is_workload_forbidden {
        let summary = format!("{name} is not running yet, and you are not authorized to read its Workload.");
        return Ok(Explanation::new(JobState::WaitingForQuota, summary));
    }
    let prebuilt = view.as_ref().map_or("", |view| config.get_prebuilt_workload(view).text());
    if !prebuilt.is_empty() {
        let summary = format!(
            "{name} cannot start: its prebuilt Workload {} does not exist. Correct the name, or create the Workload.",
            quote(prebuilt)
        );
        return Ok(Explanation::new(JobState::Inadmissible, summary));
    }
    let reason =
        view.and_then(|view| describe_missing_pods(config, &view).or_else(|| describe_unknown_class(evaluation)));
    let reason = reason.unwrap_or_else(|| "Kueue has not created one. If this persists, check Kueue's log".to_owned());
    let mut explanation =
        Explanation::new(JobState::WaitingForQuota, format!("{name} waits for a Workload: {reason}."));
    if let Some(warning) = find_last_warning(reader, job).await? {
        explanation.add_note("Event", warning);
    }
    Ok(explanation)
}

fn describe_unmanaged_job(job: &StoredJob, evaluation: &Evaluation, namespace: &str) -> String {
    let Some(job_type) = &job.job_type else {
        return format!("{} {} is not a kind that it integrates", escape(&job.api_version), escape(&job.kind));
    };
    match job_type.framework.filter(|_| job_type.support != Support::Enabled) {
        _ if !evaluation.status.is_namespace_managed => {
            format!("its managedJobsNamespaceSelector does not select namespace {}", quote(namespace))
        }
        Some(framework) => format!("its integrations.frameworks does not list \"{framework}\""),
        None if job.object["metadata"]["deletionTimestamp"].is_string() => "it is being deleted".to_owned(),
        None if job.is_pod() && evaluation.status.waits_for_quota => {
            "it was created without Kueue's scheduling gate".to_owned()
        }
        None if job.has_label(Key::QueueName) => "Kueue skips it although it names a queue".to_owned(),
        None => format!("it has no {} label", Key::QueueName),
    }
}

/// A missing class is the usual reason for a missing Workload, and few users may read classes.
fn describe_unknown_class(evaluation: &Evaluation) -> Option<String> {
    let is_class = |key: &&ObjectKey| matches!(key.resource, Resource::WorkloadPriorityClass | Resource::PriorityClass);
    let key = evaluation.unknown_objects.iter().find(is_class)?;
    Some(format!(
        "Kueue creates none unless {} {} exists, which you may not read",
        key.resource.kind(),
        quote(&key.name)
    ))
}

fn describe_missing_pods(config: &KueueConfig, view: &JobView) -> Option<String> {
    if view.replicas.is_some_and(|replicas| replicas.desired == 0) {
        return Some("it has 0 replicas".to_owned());
    }
    let group = Some(config.get_pod_group(view).text()).filter(|name| !name.is_empty())?;
    let size = view.metadata.annotations.get(Key::PodGroupTotalCount)?;
    Some(format!("Kueue creates it when all {} Pods of group {} exist", escape(size), quote(group)))
}
