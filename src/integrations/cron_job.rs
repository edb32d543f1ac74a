//! CronJob, which is never queued itself. The Jobs that it creates are.

use serde::Deserialize;

use super::job::{JOB, JobTemplate, build_view};
use crate::job::descriptor::{ApiType, KubernetesObject, ParseOptions};
use crate::job::json::Section;
use crate::job::json_reader::{JsonReader, ParseError};
use crate::job::{Descriptor, FieldPath, JobView, Role};
use crate::path;

const JOB_PATH: &FieldPath = path!["spec", "jobTemplate"];

pub static CRON_JOB: Descriptor = Descriptor {
    api: ApiType { api_version: "batch/v1", kind: "CronJob", plural: "cronjobs" },
    role: Role::Wrapper(&JOB),
    capabilities: &[],
    pod_set_fields: &[JOB_PATH],
    controller_users: &["system:kube-controller-manager", "system:serviceaccount:kube-system:cronjob-controller"],
    parse,
    ..Descriptor::METADATA_ONLY
};

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase", bound = "'de: 'a")]
struct CronJobSpec<'a> {
    job_template: Section<JobTemplate<'a>>,
}

fn parse<'a>(reader: &mut JsonReader<'a>, _: ParseOptions) -> Result<JobView<'a>, ParseError> {
    let cron_job = KubernetesObject::<Section<CronJobSpec>>::read(reader)?;
    let mut view = build_view(JOB_PATH.clone(), cron_job.spec.value.job_template.value);
    view.wrapper_metadata = Some(Box::new(cron_job.metadata));
    // The API server will give each Job without labels those of its Pod template.
    if let Some(pod_set) = view.pod_sets.first().filter(|_| view.metadata.labels.is_empty()) {
        view.metadata.labels = pod_set.template.metadata.labels.clone();
    }
    Ok(view)
}
