//! Completes the view of a job whose Pod templates are in another object.

use super::lookup::{LookupRequirement, LookupResult};
use super::reader::ClusterReader;
use super::records::Record;
use super::resource::{ObjectRef, Resource};
use crate::job::JobView;
use crate::job::names::is_dns_subdomain;
use crate::job::view::PodSetSource;
use crate::job::violation::{Violation, ViolationType};
use crate::text::{escape, quote};

/// The merged templates in JSON; None if they are unknown.
type Templates = Result<Option<String>, Violation>;

pub struct ResolvedSource(Templates);

impl ResolvedSource {
    pub fn read(
        reader: &ClusterReader,
        namespace: &str,
        job: &JobView,
        requirement: LookupRequirement,
    ) -> ResolvedSource {
        ResolvedSource(
            job.pod_set_source
                .as_ref()
                .map_or(Ok(None), |source| read_templates(reader, namespace, source, requirement)),
        )
    }

    pub fn complete_view<'a>(&'a self, job: &JobView<'a>) -> JobView<'a> {
        let mut view = job.clone();
        match (&self.0, &job.pod_set_source) {
            (Ok(Some(json)), Some(source)) => {
                if let Ok(pod_sets) = (source.parse)(json) {
                    (view.pod_sets, view.has_unknown_pod_sets) = (pod_sets, false);
                }
            }
            (Err(violation), _) => view.violations.push(violation.clone()),
            _ => {}
        }
        view
    }
}

fn read_templates(
    reader: &ClusterReader,
    namespace: &str,
    source: &PodSetSource,
    requirement: LookupRequirement,
) -> Templates {
    let PodSetSource { group, kind, name, path, .. } = source;
    let is_named = |resource: &&Resource| resource.kind() == &**kind && resource.get_api_names().0 == &**group;
    let Some(resource) = const { &Resource::POD_SET_SOURCES }.iter().find(is_named) else {
        let problem =
            format!("refers to a {} of {}, from which Kueue cannot read Pod templates", escape(kind), quote(group));
        let fix = format!("Use a {}.", Resource::POD_SET_SOURCES.each_ref().map(Resource::kind).join(" or a "));
        return Err(Violation::new(ViolationType::PodSetError, (*path).clone(), problem, fix));
    };
    let result = match is_dns_subdomain(name) {
        true => reader.get_record(ObjectRef::new(resource, namespace, name), requirement),
        false => LookupResult::Absent,
    };
    match result {
        LookupResult::Known(Record::Spec(spec)) => Ok((source.merge)(source.overrides, spec)),
        LookupResult::Absent => {
            let problem = format!("refers to {} {}, which does not exist", resource.kind(), quote(name));
            Err(Violation::new(
                ViolationType::PodSetError,
                path.field("name"),
                problem,
                reader.format_name_fix(resource, name),
            ))
        }
        _ => Ok(None),
    }
}
