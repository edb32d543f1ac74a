//! The exclusions that the server inherits from the selectors of Kueue's webhooks.

use serde_json::json;

use super::context::Doctor;
use super::diagnosis::Diagnosis;
use crate::cluster::kueue_webhooks::KueueWebhooks;
use crate::job::selector::{Operator, Requirement};
use crate::settings::WebhookScope;

impl Doctor<'_> {
    pub(super) async fn check_exclusions(&self) -> kube::Result<Diagnosis> {
        let scopes = KueueWebhooks::read(self.client).await?.get_scopes(self.config);
        if scopes.is_empty() {
            return Ok(Diagnosis::ok("The selectors of Kueue's webhooks exclude nothing in the managed namespaces."));
        }
        let finding = format!(
            "An object outside these selectors of Kueue's webhooks is queued only if it has a queue label: {}.",
            format_scopes(&scopes)
        );
        let mut remedy = vec!["Reinstalling Kueue can remove these selectors.".to_owned()];
        if scopes.iter().any(|scope| !scope.object_selector.0.is_empty()) {
            let example = scopes.iter().find_map(format_excluded_pod_selector).unwrap_or_default();
            remedy.push(format!("To exclude Pods permanently, set the policy's excludedPodSelector{example}."));
        }
        if scopes.iter().any(|scope| !scope.namespace_selector.0.is_empty()) {
            remedy.push("To exclude namespaces permanently, use Kueue's managedJobsNamespaceSelector.".to_owned());
        }
        Ok(Diagnosis::note(finding, remedy.join(" ")))
    }
}

/// Lists each distinct selector once, with the kinds that have it.
fn format_scopes(scopes: &[WebhookScope]) -> String {
    let mut groups: Vec<(String, Vec<&str>)> = Vec::new();
    for scope in scopes {
        let selectors = [("namespaceSelector", &scope.namespace_selector), ("objectSelector", &scope.object_selector)];
        for (field, selector) in selectors.into_iter().filter(|(_, selector)| !selector.0.is_empty()) {
            let description = format!("{field} `{selector}`");
            match groups.iter_mut().find(|(existing, _)| *existing == description) {
                Some((_, kinds)) => kinds.push(&*scope.kind),
                None => groups.push((description, vec![&*scope.kind])),
            }
        }
    }
    let formatted = groups.iter().map(|(description, kinds)| format!("{description} for {}", kinds.join(", ")));
    formatted.collect::<Vec<_>>().join("; ")
}

/// The complement of the Pod webhook's `objectSelector`. It is a selector only if there is a single requirement.
fn format_excluded_pod_selector(scope: &WebhookScope) -> Option<String> {
    let ("Pod", [requirement]) = (&*scope.kind, scope.object_selector.0.as_slice()) else { return None };
    let operator = match requirement.operator {
        Operator::In => Operator::NotIn,
        Operator::NotIn => Operator::In,
        Operator::Exists => Operator::DoesNotExist,
        Operator::DoesNotExist => Operator::Exists,
        Operator::Gt | Operator::Lt => return None,
    };
    Some(format!(" to {}", json!({"matchExpressions": [Requirement { operator, ..requirement.clone() }]})))
}
