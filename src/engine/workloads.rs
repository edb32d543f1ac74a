//! The names of Workloads, and reading the one that holds a job's quota.

use super::ancestry::{Ancestor, Ancestry};
use super::context::Context;
use super::lookup::{LookupRequirement, LookupResult};
use super::records::Workload;
use crate::job::names::{generate_workload_name, split_api_version};
use crate::job::{Capability, JobView};
use crate::settings::{Feature, JobType, WorkloadNaming};

fn generate_name(context: &Context, job_type: &JobType, name: &str, uid: &str) -> String {
    let uid = (context.policy.workload_naming == WorkloadNaming::WithUid).then_some(uid);
    let group = split_api_version(&job_type.api_version).0;
    generate_workload_name(group, &job_type.kind, name, uid, context.config.has(Feature::ShortWorkloadNames))
}

/// None for an elastic job, which gets a new Workload each time that it is resized.
pub fn get_ancestor_workload_name(context: &Context, Ancestor { job_type, name, record }: Ancestor) -> Option<String> {
    let [annotation, label] =
        [&record.prebuilt_annotation, &record.prebuilt_label].map(|name| name.as_deref().unwrap_or_default());
    let prebuilt = if context.config.prefers_prebuilt_annotation(annotation, label) { annotation } else { label };
    if !prebuilt.is_empty() {
        return Some(prebuilt.to_owned());
    }
    let is_elastic = record.elastic && context.config.has(Feature::ElasticJobs);
    (!is_elastic).then(|| generate_name(context, job_type, name, &record.uid))
}

/// The value of a child job's `parent-workload` annotation.
pub fn get_parent_workload_name(context: &Context, ancestry: &Ancestry) -> Option<String> {
    get_ancestor_workload_name(
        context,
        ancestry.managed.filter(|ancestor| ancestor.job_type.has(Capability::ParentOfJobs))?,
    )
}

/// The Workload that the `stored` version of a top-level job or a queued Pod names.
pub fn get_own_workload<'a>(
    context: &Context<'a>,
    stored: &JobView,
    requirement: LookupRequirement,
) -> LookupResult<&'a Workload> {
    let Context { config, job_type, .. } = context;
    let group = if job_type.is_pod() { config.get_pod_group(stored).text() } else { "" };
    let (name, uid) = (&stored.metadata.name, &stored.metadata.uid);
    match [config.get_prebuilt_workload(stored).text(), group].into_iter().find(|name| !name.is_empty()) {
        Some(name) => get_workload(context, name, requirement),
        // A manifest that was never applied has no uid, and so no Workload.
        None if uid.is_empty() => LookupResult::Unknown,
        None => get_workload(context, &generate_name(context, job_type, name, uid), requirement),
    }
}

/// Files hold some Workloads at most, so offline one that is absent may still exist.
pub fn get_workload<'a>(
    context: &Context<'a>,
    name: &str,
    requirement: LookupRequirement,
) -> LookupResult<&'a Workload> {
    match context.reader.get::<Workload>(name, requirement) {
        LookupResult::Absent if !context.reader.state.can_authorize() => LookupResult::Unknown,
        result => result,
    }
}
