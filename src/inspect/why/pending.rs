//! Explains a Workload that has no quota.

use k8s_openapi::jiff::Timestamp;
use kube::api::ApiResource;
use serde_json::Value;

use super::evaluation::Evaluation;
use super::explanation::{Explanation, JobState};
use super::holders::fetch_holders;
use super::kueue_message::{has_inadmissible_reason, has_permanent_cause, is_about_queue};
use super::position::{compute_position, fetch_position};
use super::quota::{
    ClusterQueueDetails, QueueDetails, compute_availability, describe_preemption, find_shortage, list_borrowers,
};
use super::reader::ApiReader;
use super::workload::{Condition, Workload};
use crate::cluster::Store;
use crate::engine::Resource;
use crate::engine::queues::get_record;
use crate::engine::records::{Amounts, ClusterQueue, Status};
use crate::inspect::queue_status::WithStatus;
use crate::job::quantity::Quantity;
use crate::text::{escape, quote};

/// The borrowing ClusterQueues whose Workloads are listed as quota holders.
const MAX_LISTED_BORROWERS: usize = 3;

pub struct PendingWorkload<'a> {
    pub reader: &'a ApiReader<'a>,
    /// The job, as `Job "a"`.
    pub job_name: &'a str,
    pub workload: &'a Workload,
    pub evaluation: &'a Evaluation,
    pub cluster_queues: &'a ClusterQueueDetails,
}

impl PendingWorkload<'_> {
    pub async fn explain(&self, store: Store) -> anyhow::Result<Explanation> {
        let PendingWorkload { reader, job_name, workload, .. } = *self;
        let local_queue: Option<Value> = match reader.catalog.find(&Resource::LocalQueue) {
            Some(api_type) => reader.get_object(api_type, reader.namespace, &workload.spec.queue_name).await?,
            None => None,
        };
        let cluster_queue = local_queue.as_ref().and_then(|queue| queue["spec"]["clusterQueue"].as_str());
        let details = cluster_queue.and_then(|name| self.cluster_queues.get(name));
        // Kueue leaves the condition as it is until the Workload next reaches the head of its queue.
        let is_queue_active = local_queue.as_ref().is_some_and(is_active);
        let condition = workload
            .find_false_condition("QuotaReserved")
            .filter(|condition| !(is_about_queue(condition) && is_queue_active));
        // With a readable ClusterQueue, the engine has evaluated the current flavors and quotas.
        let is_inadmissible = |condition: &&Condition| {
            has_inadmissible_reason(condition) || (details.is_none() && has_permanent_cause(workload, condition))
        };
        if workload.spec.queue_name.is_empty() {
            let summary = format!("{job_name} cannot start: it names no queue. Set the name of a LocalQueue.");
            return Ok(Explanation::new(JobState::Inadmissible, summary));
        }
        if let Some(condition) = condition.filter(is_inadmissible) {
            let summary = format!("{job_name} cannot start. Kueue reports: {}", condition.message);
            return Ok(Explanation::new(JobState::Inadmissible, summary));
        }

        let mut explanation = Explanation::new(JobState::WaitingForQuota, String::new());
        if let (Some(name), Some(api_type)) = (cluster_queue, reader.catalog.find(&Resource::Workload)) {
            self.add_queue_state(&mut explanation, store, api_type, name, details).await?;
        }
        let kueue_message = condition.map(|condition| &*condition.message).filter(|message| !message.is_empty());
        explanation.summary = self.format_summary(&explanation, cluster_queue, details, kueue_message);
        if let Some(message) = kueue_message.filter(|message| !explanation.summary.contains(message)) {
            explanation.add_note("Kueue", message.to_owned());
        }
        Ok(explanation)
    }

    /// Adds the quota, its holders and the Workload's position.
    async fn add_queue_state(
        &self,
        explanation: &mut Explanation,
        store: Store,
        api_type: &ApiResource,
        cluster_queue: &str,
        details: Option<&QueueDetails>,
    ) -> anyhow::Result<()> {
        let PendingWorkload { reader, workload, cluster_queues, .. } = *self;
        let needed = self.sum_requests();
        let mut borrowers = list_borrowers(&store, cluster_queues, cluster_queue, &needed);
        let record = get_record::<ClusterQueue>(&store, cluster_queue).known();
        let has_cohort = record.is_some_and(|queue| !queue.spec.cohort_name.is_empty());
        explanation.details.quotas = compute_availability(store, cluster_queues, cluster_queue, &needed);
        if explanation.details.quotas.is_empty() {
            let amounts = needed.iter().filter(|(resource, _)| *resource != "pods");
            let amounts: Vec<_> =
                amounts.map(|(resource, amount)| format!("{} {resource}", amount.format_for(resource))).collect();
            if !amounts.is_empty() {
                explanation.add_note("Needs", amounts.join(", "));
            }
        }
        if let Some(details) = details {
            let description = describe_preemption(&details.spec.preemption, workload.spec.priority, has_cohort);
            explanation.add_note("Preemption", description);
            explanation.details.pending_count = Some(details.status.pending_workloads);
        }
        let has_lent = explanation.details.quotas.iter().any(|row| row.lent > Quantity::ZERO);
        borrowers.truncate(if has_lent { MAX_LISTED_BORROWERS } else { 0 });

        let fetch_all_holders = async {
            let (mut holders, mut holder_count) = (Vec::new(), 0_usize);
            for name in [cluster_queue].into_iter().chain(borrowers.iter().map(String::as_str)) {
                let count = cluster_queues.get(name).map(|details| details.status.reserving_workloads);
                holders.extend(fetch_holders(reader, api_type, name, &needed).await?);
                holder_count = holder_count.saturating_add(count.unwrap_or(0));
            }
            Ok((holders, holder_count))
        };
        let find_position = async {
            if !workload.is_in_queue() {
                return Ok(None);
            }
            match (fetch_position(reader, workload, cluster_queue).await, details) {
                (None, Some(details)) => compute_position(reader, api_type, workload, (cluster_queue, details)).await,
                (position, _) => Ok(position),
            }
        };
        let (holders, position) = tokio::try_join!(fetch_all_holders, find_position)?;
        (explanation.quota_holders, explanation.details.holder_count) = holders;
        if let Some(position) = position {
            explanation.position = Some(position.index.saturating_add(1));
            explanation.details.preceding_workloads = position.preceding_workloads;
        }
        Ok(())
    }

    /// Kueue records the requests only when its scheduler first evaluates the Workload.
    fn sum_requests(&self) -> Amounts {
        let mut pod_sets: Vec<_> = self.workload.status.resource_requests.iter().map(|set| &set.resources).collect();
        if pod_sets.is_empty() {
            pod_sets.extend(&self.evaluation.status.requests);
        }
        let pod_count = self.workload.spec.pod_sets.iter().map(|set| set.count).fold(0, i64::saturating_add);
        let mut totals = Amounts::new();
        for (resource, amount) in pod_sets.into_iter().flatten() {
            let total = totals.entry(resource.clone()).or_default();
            *total = total.saturating_add(*amount);
        }
        totals.entry("pods".to_owned()).or_insert(Quantity::units(pod_count));
        totals
    }

    fn format_summary(
        &self,
        explanation: &Explanation,
        cluster_queue: Option<&str>,
        details: Option<&QueueDetails>,
        kueue_message: Option<&str>,
    ) -> String {
        let PendingWorkload { job_name, workload, .. } = self;
        if workload.holds_quota() {
            return format!("{job_name} was evicted, and waits for quota again once its Pods have stopped.");
        }
        if let Some(gates) = workload.get_admission_gates() {
            return format!("{job_name} waits for {} to remove its admission-gated-by annotation.", escape(gates));
        }
        if let Some(end) = workload.get_backoff_end() {
            let seconds = end.duration_since(Timestamp::now()).as_secs();
            return format!("{job_name} was evicted, and waits for its backoff to end at {end}, in {seconds} s.");
        }
        let queue = match cluster_queue {
            Some(name) => format!("ClusterQueue {}", quote(name)),
            None => format!("LocalQueue {}", quote(&workload.spec.queue_name)),
        };
        let is_strict = details.is_some_and(|details| details.spec.queueing_strategy == "StrictFIFO");
        let head = explanation.details.preceding_workloads.first().filter(|_| is_strict);
        let shortage = find_shortage(&explanation.details.quotas);
        let cause = match (head, shortage, kueue_message) {
            (Some(head), None, _) => format!(": with StrictFIFO, Workload {head} must be admitted first."),
            (_, Some((row, available)), _) => {
                let [needed, available] = [row.needed, available].map(|amount| amount.format_for(&row.resource));
                format!(
                    ": it needs {needed} {}, and flavor {} has {available} available.",
                    row.resource,
                    quote(&row.flavor)
                )
            }
            (_, _, Some(message)) => format!(". Kueue reports: {message}"),
            _ if let Some(position @ 2..) = explanation.position => format!(", at position {position}."),
            _ => ". Kueue's scheduler has not evaluated it yet.".to_owned(),
        };
        format!("{job_name} waits for quota in {queue}{cause}")
    }
}

fn is_active(local_queue: &Value) -> bool {
    let status = serde_json::from_value::<WithStatus<Status>>(local_queue.clone());
    status.is_ok_and(|queue| queue.status.find_false_condition("Active").is_none())
}
