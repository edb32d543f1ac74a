//! The keys of a job whose meaning depends on Kueue's feature gates.

use super::kueue::KueueConfig;
use crate::job::JobView;
use crate::job::gates::Feature;
use crate::job::keys::Key;
use crate::job::metadata_ref::MetadataEntry;
use crate::job::names::MAX_LABEL_VALUE_LENGTH;

impl KueueConfig {
    pub fn is_elastic(&self, job: &JobView) -> bool {
        self.has(Feature::ElasticJobs) && job.metadata.annotations.get(Key::ElasticJob) == Some("true")
    }

    /// Whether the annotation, and not the label, names a job's prebuilt Workload.
    pub fn prefers_prebuilt_annotation(&self, annotation: &str, label: &str) -> bool {
        let is_too_long_for_label = annotation.len() > MAX_LABEL_VALUE_LENGTH && label.is_empty();
        !annotation.is_empty() && (self.has(Feature::IdentifierAnnotations) || is_too_long_for_label)
    }

    pub fn get_prebuilt_workload<'a>(&self, job: &'a JobView<'a>) -> MetadataEntry<'a> {
        let annotation = job.metadata_ref().annotation(Key::PrebuiltWorkload);
        let label = job.metadata_ref().label(Key::PrebuiltWorkload);
        if self.prefers_prebuilt_annotation(annotation.text(), label.text()) { annotation } else { label }
    }

    pub fn get_pod_group<'a>(&self, pod: &'a JobView<'a>) -> MetadataEntry<'a> {
        let annotation = pod.metadata_ref().annotation(Key::PodGroupName);
        let prefers_annotation = self.has(Feature::IdentifierAnnotations) && !annotation.text().is_empty();
        if prefers_annotation { annotation } else { pod.metadata_ref().label(Key::PodGroupName) }
    }
}
