//! Preserving the selector requirements that others add to our webhooks, as AKS does to every `namespaceSelector`.
//!
//! A selector is atomic in `managedFields`, so an annotation records which requirements the registrar wrote. It holds
//! hashes, because a list of namespaces can exceed the size limit of annotations.

use std::collections::BTreeMap;

use k8s_openapi::apimachinery::pkg::apis::meta::v1::{LabelSelector, LabelSelectorRequirement};
use kube::ResourceExt;
use serde_json::json;

use crate::cluster::webhook_configuration::{Webhook, WebhookConfiguration};
use crate::job::names::compute_hash_prefix;

pub const OWN_REQUIREMENTS_ANNOTATION: &str = "kueue-usher.io/own-requirements";
const SELECTOR_FIELDS: [(&str, SelectorAccessor); 2] = [
    ("namespaceSelector", |webhook| webhook.namespace_selector.get_or_insert_default()),
    ("objectSelector", |webhook| webhook.object_selector.get_or_insert_default()),
];

type SelectorAccessor = fn(&mut Webhook) -> &mut LabelSelector;

/// The hashes of the registrar's `matchExpressions`, by selector field and then by webhook name.
type OwnRequirements = BTreeMap<String, BTreeMap<String, Vec<String>>>;

/// The part of a selector that the registrar did not write.
#[derive(Clone, Default)]
struct Additions {
    match_labels: BTreeMap<String, String>,
    match_expressions: Vec<LabelSelectorRequirement>,
}

/// Replaces the webhooks of `configuration`, preserving what others added to their selectors.
///
/// A webhook with a new name gets the additions that all stored webhooks share. Without the annotation, additions
/// cannot be distinguished from outdated requirements of the registrar, so none is preserved.
pub fn set_webhooks(configuration: &mut WebhookConfiguration, mut webhooks: Vec<Webhook>) {
    let annotation = configuration.annotations().get(OWN_REQUIREMENTS_ANNOTATION).map_or_default(String::as_str);
    let mut recorded: OwnRequirements = serde_json::from_str(annotation).unwrap_or_default();
    let mut written = OwnRequirements::new();
    for (field, get_selector) in SELECTOR_FIELDS {
        let recorded = recorded.remove(field).unwrap_or_default();
        let mut stored = BTreeMap::new();
        for webhook in &mut configuration.webhooks {
            if let Some((name, hashes)) = recorded.get_key_value(&webhook.name) {
                let selector = &*get_selector(webhook);
                stored.insert(name, (selector, Additions::find(selector, hashes)));
            }
        }
        let all_additions = stored.values().map(|(_, additions)| additions.clone());
        let shared_additions = all_additions.reduce(Additions::intersect).unwrap_or_default();

        for webhook in &mut webhooks {
            let name = webhook.name.clone();
            let selector = get_selector(webhook);
            let hashes: Vec<_> = get_expressions(selector).iter().map(hash_requirement).collect();
            match stored.get(&name) {
                Some((stored_selector, additions)) => {
                    additions.append_to(selector);
                    // Another writer may sort the requirements, and restoring our order would cause a write loop.
                    if is_equivalent(stored_selector, selector) {
                        selector.clone_from(stored_selector);
                    }
                }
                None => shared_additions.append_to(selector),
            }
            written.entry(field.to_owned()).or_default().insert(name, hashes);
        }
    }
    configuration.webhooks = webhooks;
    configuration.annotations_mut().insert(OWN_REQUIREMENTS_ANNOTATION.to_owned(), json!(written).to_string());
}

impl Additions {
    fn find(selector: &LabelSelector, own_hashes: &[String]) -> Additions {
        let is_added = |requirement: &&LabelSelectorRequirement| !own_hashes.contains(&hash_requirement(requirement));
        Additions {
            // The registrar writes only matchExpressions.
            match_labels: selector.match_labels.clone().unwrap_or_default(),
            match_expressions: get_expressions(selector).iter().filter(is_added).cloned().collect(),
        }
    }

    fn intersect(mut self, other: Additions) -> Additions {
        self.match_labels.retain(|key, value| other.match_labels.get(key) == Some(value));
        self.match_expressions.retain(|requirement| other.match_expressions.contains(requirement));
        self
    }

    fn append_to(&self, selector: &mut LabelSelector) {
        if !self.match_labels.is_empty() {
            selector.match_labels = Some(self.match_labels.clone());
        }
        if !self.match_expressions.is_empty() {
            selector.match_expressions.get_or_insert_default().extend_from_slice(&self.match_expressions);
        }
    }
}

fn get_expressions(selector: &LabelSelector) -> &[LabelSelectorRequirement] {
    selector.match_expressions.as_deref().unwrap_or_default()
}

fn hash_requirement(requirement: &LabelSelectorRequirement) -> String {
    let canonical = json!([requirement.key, requirement.operator, requirement.values]);
    compute_hash_prefix(&aws_lc_rs::digest::SHA256, canonical.to_string().as_bytes(), 12)
}

/// Whether two selectors differ at most in the order and repetition of their requirements.
fn is_equivalent(left: &LabelSelector, right: &LabelSelector) -> bool {
    let is_subset = |a, b| get_expressions(a).iter().all(|requirement| get_expressions(b).contains(requirement));
    left.match_labels == right.match_labels && is_subset(left, right) && is_subset(right, left)
}
