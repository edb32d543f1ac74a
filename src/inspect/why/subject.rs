//! Resolves `KIND/NAME` to a top-level job and its Workloads.

use anyhow::{Context, bail};
use k8s_openapi::apimachinery::pkg::apis::meta::v1::OwnerReference;
use kube::api::{ApiResource, ListParams};
use serde::Deserialize;
use serde_json::Value;

use super::pod_status::{find_job_pods, list_gates};
use super::reader::ApiReader;
use super::stored_job::StoredJob;
use super::workload::Workload;
use crate::cluster::client::to_anyhow_error;
use crate::cluster::raw::FullObject;
use crate::engine::Resource;
use crate::inspect::ObjectName;
use crate::job::keys::{ADMISSION_GATE, Key};
use crate::job::{Capability, Role};
use crate::settings::KueueConfig;
use crate::text::quote;

/// For a job that has a Workload for each Pod. It bounds the length of the label selector.
const MAX_POD_WORKLOADS: usize = 50;

pub struct Subject {
    /// The object that the user named, as `Pod "a"`.
    pub requested_name: String,
    /// That object, or a Workload's owner, and its controllers, nearest first.
    pub chain: Vec<StoredJob>,
    /// The index in `chain` of the top-level job. The chain of a Workload without a readable owner is empty.
    job_index: usize,
    /// The most blocked one first.
    pub workloads: Vec<Workload>,
}

impl Subject {
    pub async fn resolve(reader: &ApiReader<'_>, config: &KueueConfig, name: &ObjectName) -> anyhow::Result<Subject> {
        let served = name.resolve_resource(reader.catalog)?;
        let ApiResource { group, kind, .. } = &served.api_type;
        if !served.namespaced {
            bail!("{kind} is cluster-scoped, so it is not a job, a Pod or a Workload");
        }
        let api = FullObject::create_api(reader.client, &served.api_type, reader.namespace);
        let Some(object) = api.get_opt(&name.name).await.map_err(to_anyhow_error)? else {
            bail!("{kind} {} does not exist in namespace {}", quote(&name.name), quote(reader.namespace));
        };
        let requested_name = format!("{kind} {}", quote(&name.name));
        let mut subject = Subject { requested_name, chain: Vec::new(), job_index: 0, workloads: Vec::new() };
        if (&**group, &**kind, Some("workloads")) == Resource::Workload.get_api_names() {
            let workload: Workload = serde_json::from_str(object.json()).context("cannot decode the Workload")?;
            if let Some(reference) = workload.metadata.owner_references.first()
                && let Some(owner) = StoredJob::fetch(reader, config, reference).await?
            {
                subject.chain = owner.fetch_chain(reader, config).await?;
            }
            subject.workloads.push(workload);
            subject.job_index = subject.find_workload_owner().unwrap_or(0);
            return Ok(subject);
        }
        let job = StoredJob::new(serde_json::from_str(object.json())?, config)?;
        subject.chain =
            fetch_active_job(reader, config, &job).await?.unwrap_or(job).fetch_chain(reader, config).await?;
        subject.fetch_workloads(reader, config).await?;
        subject.workloads.sort_by_key(|workload| (workload.get_state(), workload.metadata.creation_timestamp));
        Ok(subject)
    }

    pub fn get_job(&self) -> Option<&StoredJob> {
        self.chain.get(self.job_index)
    }

    pub fn get_workload(&self) -> Option<&Workload> {
        self.workloads.first()
    }

    /// Whether the job is only one Pod of those that share its Workload.
    pub fn is_pod_group(&self) -> bool {
        let is_group = |workload: &Workload| workload.metadata.annotations.contains_key(Key::IsGroupWorkload.as_str());
        self.get_job().is_some_and(StoredJob::is_pod) && self.get_workload().is_some_and(is_group)
    }

    pub fn format_name(&self) -> String {
        if let Some(workload) = self.get_workload().filter(|_| self.is_pod_group()) {
            return format!("Pod group {}", quote(&workload.metadata.name));
        }
        self.get_job().map_or_else(|| self.requested_name.clone(), StoredJob::format_name)
    }

    /// A Workload identifies the top-level job even if Kueue's Configuration cannot be read.
    async fn fetch_workloads(&mut self, reader: &ApiReader<'_>, config: &KueueConfig) -> anyhow::Result<()> {
        let api_type = reader.catalog.find(&Resource::Workload);
        let api_type = api_type.context("the API server does not serve Workloads: Kueue is not installed")?;
        let mut named = self.chain.iter().enumerate().filter_map(|(i, job)| Some((i, job.get_workload_name(config)?)));
        if let Some((index, name)) = named.next() {
            self.workloads.extend(reader.get_object(api_type, reader.namespace, &name).await?);
            if !self.workloads.is_empty() {
                self.job_index = self.find_workload_owner().unwrap_or(index);
                return Ok(());
            }
        }
        let uids = self.chain.iter().map(|job| job.metadata.uid.clone()).collect();
        self.workloads = list_workloads(reader, api_type, uids).await?;
        self.job_index = self.find_workload_owner().unwrap_or(find_top_level_index(&self.chain, config));
        if let Some(job) = self.get_job().filter(|job| self.workloads.is_empty() && may_queue_each_pod(job)) {
            let mut pods = find_job_pods(reader, job, None).await?.unwrap_or_default();
            // The admitted Pods of an earlier revision do not explain the gated ones.
            let is_gated = |pod: &_| list_gates(pod).contains(&ADMISSION_GATE);
            if pods.iter().any(is_gated) {
                pods.retain(is_gated);
            }
            let uids = pods.into_iter().filter_map(|pod| pod.metadata.uid).take(MAX_POD_WORKLOADS).collect();
            self.workloads = list_workloads(reader, api_type, uids).await?;
        }
        Ok(())
    }

    fn find_workload_owner(&self) -> Option<usize> {
        let has_workload =
            |job: &StoredJob| self.workloads.iter().any(|workload| workload.get_job_uid() == Some(&job.metadata.uid));
        self.chain.iter().position(has_workload)
    }
}

/// Returns the latest unfinished job that a wrapper such as a CronJob has created.
async fn fetch_active_job(
    reader: &ApiReader<'_>,
    config: &KueueConfig,
    job: &StoredJob,
) -> anyhow::Result<Option<StoredJob>> {
    let active: &[Value] =
        job.object["status"]["active"].as_array().filter(|_| job.is_wrapper()).map_or(&[], Vec::as_slice);
    match active.last().and_then(|reference| OwnerReference::deserialize(reference).ok()) {
        Some(reference) => StoredJob::fetch(reader, config, &reference).await,
        None => Ok(None),
    }
}

async fn list_workloads(
    reader: &ApiReader<'_>,
    api_type: &ApiResource,
    job_uids: Vec<String>,
) -> anyhow::Result<Vec<Workload>> {
    if job_uids.is_empty() {
        return Ok(Vec::new());
    }
    let params = ListParams::default().labels(&format!("{} in ({})", Key::JobUid, job_uids.join(",")));
    let listing = reader.list_objects(api_type, reader.namespace, params).await?;
    Ok(listing.map_or_default(|listing| listing.items))
}

/// The topmost object that Kueue manages, else the topmost of a kind that it integrates, else the first.
fn find_top_level_index(chain: &[StoredJob], config: &KueueConfig) -> usize {
    let is_standalone_pod = |job: &StoredJob| {
        job.is_pod()
            && job.has_label(Key::Managed)
            && !job.metadata.annotations.contains_key(Key::SuspendingParent.as_str())
    };
    let is_managed = |job: &StoredJob| {
        job.job_type.as_ref().is_some_and(|job_type| job_type.is_enabled())
            && (config.manage_all || job.has_label(Key::QueueName))
    };
    let is_integrated = |job: &StoredJob| job.job_type.as_ref().is_some_and(|job_type| job_type.framework.is_some());
    let standalone_pod = chain.iter().position(is_standalone_pod);
    standalone_pod.or(chain.iter().rposition(is_managed)).or(chain.iter().rposition(is_integrated)).unwrap_or(0)
}

/// The controller of a kind that Kueue does not know may create Pods that name a queue.
fn may_queue_each_pod(job: &StoredJob) -> bool {
    job.job_type
        .as_ref()
        .is_none_or(|job_type| job_type.has(Capability::WorkloadPerPod) || matches!(job_type.role, Role::OwnerLink(_)))
}
