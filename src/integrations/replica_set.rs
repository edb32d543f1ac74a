//! ReplicaSet, which links a Pod to its Deployment.

use super::deployment::DEPLOYMENT;
use super::serving::{self, TEMPLATE_PATH};
use crate::job::descriptor::{ApiType, ParseOptions};
use crate::job::json_reader::{JsonReader, ParseError};
use crate::job::{Descriptor, JobView, Role};

pub static REPLICA_SET: Descriptor = Descriptor {
    api: ApiType { api_version: "apps/v1", kind: "ReplicaSet", plural: "replicasets" },
    role: Role::OwnerLink(&DEPLOYMENT),
    capabilities: &[],
    pod_set_fields: &[TEMPLATE_PATH],
    parse,
    ..Descriptor::METADATA_ONLY
};

/// Its own labels reach no Pod, so the job's metadata is that of the template.
fn parse<'a>(reader: &mut JsonReader<'a>, _: ParseOptions) -> Result<JobView<'a>, ParseError> {
    let view = serving::parse(reader, |_| 1)?;
    let metadata = view.pod_sets.first().map_or_default(|set| set.template.metadata.clone());
    Ok(JobView { path: TEMPLATE_PATH.clone(), wrapper_metadata: Some(Box::new(view.metadata)), metadata, ..view })
}
