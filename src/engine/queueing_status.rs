//! Whether and where a stored job is queued, for commands that explain its state.

use super::evaluate::{Engine, Outcome};
use super::records::Amounts;
use super::request::{Phase, Request};
use super::review::Review;
use super::scheduling::get_pod_requests;
use crate::job::PodSet;
use crate::job::quantity::Quantity;

#[derive(Debug, Default)]
pub struct QueueingStatus {
    pub is_namespace_managed: bool,
    /// Whether the job, or each of its Pods, needs an admitted Workload.
    pub waits_for_quota: bool,
    pub queue: Option<String>,
    /// The total for each pod set, without the defaults of LimitRanges.
    pub requests: Vec<Amounts>,
}

impl Engine<'_> {
    pub fn get_queueing_status(self, request: &Request) -> Outcome<QueueingStatus> {
        self.evaluate(request, Phase::Validate, build_status)
    }
}

fn build_status(review: &Review) -> QueueingStatus {
    let sum_requests = |set: PodSet| {
        let pod_count = Quantity::units(set.count());
        let requests = get_pod_requests(review, set).into_iter();
        requests.map(|(resource, amount)| (resource.to_owned(), amount.saturating_mul(pod_count))).collect()
    };
    let is_namespace_managed = review.namespace.is_managed();
    QueueingStatus {
        is_namespace_managed,
        waits_for_quota: is_namespace_managed && review.queueing.waits_for_quota(),
        queue: review.queueing.get_valid_queue().map(str::to_owned),
        requests: review.job.list_pod_sets().map(sum_requests).collect(),
    }
}
