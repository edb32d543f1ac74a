//! Labels and annotations for whose syntax the API server would reject an object before admission.

use crate::engine::Finding;
use crate::engine::rules::build_malformed_finding;
use crate::job::keys::Map;
use crate::job::metadata_syntax::find_syntax_error;
use crate::job::{Descriptor, JobView};

/// The API server validates the object's own metadata, and the Pod templates of the built-in kinds.
pub fn list_invalid_metadata(descriptor: &Descriptor, view: &JobView) -> Vec<Finding> {
    let own = view.get_wrapper_metadata().unwrap_or(view.metadata_ref());
    let templates = view.list_pod_sets().map(|set| set.metadata);
    let templates = templates.filter(|template| descriptor.api.is_built_in() && !template.path.is_root());
    let maps = [own].into_iter().chain(templates).flat_map(|metadata| Map::BOTH.map(|map| (metadata, map)));
    maps.filter_map(|(metadata, map)| find_syntax_error(metadata, map, |text| !may_be_substituted(text)))
        .map(|error| {
            build_malformed_finding(error.field, &format!("The API server rejects {}.", error.problem), error.fix)
        })
        .collect()
}

/// Flux, envsubst and similar tools replace these before the manifest is applied.
fn may_be_substituted(text: &str) -> bool {
    text.contains('$') || text.contains("{{")
}
