//! Explains an admitted Workload.

use super::explanation::{Explanation, JobState};
use super::pod_status::{find_creation_failure, find_job_pods, format_phase_counts, list_pod_problems};
use super::reader::ApiReader;
use super::subject::Subject;
use crate::settings::KueueConfig;
use crate::text::quote;

pub async fn explain_admitted(
    reader: &ApiReader<'_>,
    config: &KueueConfig,
    subject: &Subject,
) -> anyhow::Result<Explanation> {
    let (workload, admitted) = (subject.get_workload(), format!("{} is admitted", subject.format_name()));
    let build = |continuation: &str| Explanation::new(JobState::Admitted, format!("{admitted}{continuation}"));
    if let Some(cluster) = workload.and_then(|workload| workload.status.cluster_name.as_deref()) {
        return Ok(build(&format!(", and runs on the MultiKueue worker cluster {}.", quote(cluster))));
    }
    let Some(job) = subject.get_job() else { return Ok(build(".")) };
    let Some(pods) = find_job_pods(reader, job, workload).await? else { return Ok(build(".")) };
    let mut problems = list_pod_problems(&pods);
    if !job.is_pod() {
        // A failure that precedes the admission or the newest Pod has been resolved.
        let admission_time =
            workload.and_then(|workload| workload.find_true_condition("Admitted")?.last_transition_time);
        let creation_times = pods.iter().filter_map(|pod| Some(pod.metadata.creation_timestamp.as_ref()?.0));
        let since = creation_times.chain(admission_time).max().unwrap_or_default();
        let failure = find_creation_failure(reader, config, job, since).await?;
        problems.splice(0..0, failure.map(|message| format!("its controller cannot create Pods ({message})")));
    }
    let mut explanation = match problems.first() {
        Some(problem) => build(&format!(", but {problem}.")),
        None if !pods.is_empty() => return Ok(build(&format!(". Its Pods: {}.", format_phase_counts(&pods)))),
        None if job.parse_view().is_some_and(|view| view.suspend == Some(true)) => {
            build(", but Kueue has not resumed it yet.")
        }
        None => build(", but has no Pods yet."),
    };
    if !pods.is_empty() {
        explanation.add_note("Pods", format_phase_counts(&pods));
    }
    problems.into_iter().skip(1).for_each(|problem| explanation.add_note("Pods", problem));
    Ok(explanation)
}
