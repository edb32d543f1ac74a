//! The result of `why`.

use k8s_openapi::jiff::Timestamp;
use serde::{Deserialize, Serialize};

use crate::engine::Finding;
use crate::job::json::or_default;
use crate::job::quantity::Quantity;
use crate::settings::Severity;

/// Of a job's several Workloads, the one with the smallest state is explained.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize)]
pub enum JobState {
    Inadmissible,
    Deactivated,
    WaitingForQuota,
    WaitingForAdmissionChecks,
    Admitted,
    Finished,
    NotManaged,
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Explanation {
    pub state: JobState,
    pub summary: String,
    /// The name of the Workload, in the job's namespace.
    pub workload: Option<String>,
    pub findings: Vec<FindingReport>,
    pub quota_holders: Vec<QuotaHolder>,
    /// Among the pending Workloads of the ClusterQueue, starting at 1.
    pub position: Option<usize>,
    pub admission_checks: Vec<AdmissionCheckState>,
    pub last_eviction: Option<Eviction>,
    #[serde(skip)]
    pub details: Details,
}

/// What only the text format shows.
#[derive(Default)]
pub struct Details {
    /// Headings with one line of text each.
    pub notes: Vec<(&'static str, String)>,
    pub quotas: Vec<QuotaAvailability>,
    /// The quota holders that exist, according to the status of their queues.
    pub holder_count: usize,
    pub pending_count: Option<usize>,
    /// `NAMESPACE/NAME` of the first Workloads that precede this one.
    pub preceding_workloads: Vec<String>,
}

#[derive(Serialize)]
pub struct FindingReport {
    pub rule: &'static str,
    pub severity: Severity,
    pub field: String,
    pub message: String,
}

/// One requested resource in one flavor of the ClusterQueue.
pub struct QuotaAvailability {
    pub flavor: String,
    pub resource: String,
    pub needed: Quantity,
    pub nominal_quota: Quantity,
    pub reserved: Quantity,
    /// The nominal quota that is neither reserved nor lent.
    pub free: Quantity,
    /// The nominal quota that other ClusterQueues have borrowed.
    pub lent: Quantity,
    /// None if the cohort tree could not be read completely.
    pub borrowable: Option<Quantity>,
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
pub struct QuotaHolder {
    pub namespace: String,
    pub name: String,
    /// `KIND/NAME` of the Workload's first owner.
    pub job: Option<String>,
    pub cluster_queue: String,
    pub priority: i64,
    pub reserved: Vec<Reservation>,
    #[serde(skip)]
    pub uid: String,
}

#[derive(Serialize)]
pub struct Reservation {
    pub flavor: String,
    pub resource: String,
    pub amount: String,
}

#[derive(Clone, Default, Deserialize, Serialize)]
#[serde(default)]
pub struct AdmissionCheckState {
    pub name: String,
    pub state: String,
    #[serde(deserialize_with = "or_default")]
    pub message: String,
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Eviction {
    /// Kueue overwrites the reason and the time when the Workload reserves quota again.
    pub reason: Option<String>,
    pub time: Option<Timestamp>,
    pub message: String,
    /// `NAMESPACE/NAME` of the preempting Workload, if it is among the quota holders.
    pub preempted_by: Option<String>,
}

impl Explanation {
    pub fn new(state: JobState, summary: String) -> Explanation {
        Explanation {
            state,
            summary,
            workload: None,
            findings: Vec::new(),
            quota_holders: Vec::new(),
            position: None,
            admission_checks: Vec::new(),
            last_eviction: None,
            details: Details::default(),
        }
    }

    pub fn add_note(&mut self, heading: &'static str, text: String) {
        self.details.notes.push((heading, text));
    }
}

impl From<&Finding> for FindingReport {
    fn from(finding: &Finding) -> FindingReport {
        let (rule, severity) = (finding.rule.name, finding.severity);
        FindingReport { rule, severity, field: finding.format_field(), message: finding.message.clone() }
    }
}
