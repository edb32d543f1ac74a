//! Converting routes to webhooks.

use k8s_openapi::api::admissionregistration::v1::{MatchCondition, ServiceReference, WebhookClientConfig};
use k8s_openapi::apimachinery::pkg::apis::meta::v1::{LabelSelector, LabelSelectorRequirement};

use super::configuration::Configuration;
use super::inputs::WebhookInputs;
use super::namespace_partition::NamespacePartition;
use super::route::{FailurePolicy, Route};
use super::routes::Routes;
use crate::NAME;
use crate::cluster::webhook_configuration::Webhook;
use crate::engine::Phase;
use crate::job::selector::{Requirement, Selector};

/// Builds the webhooks of `configuration` without `caBundle`. Every defaulted field is set, so that the result equals
/// what the API server stores.
pub fn build_webhooks(inputs: &WebhookInputs, configuration: Configuration) -> Vec<Webhook> {
    let partition = NamespacePartition::new(inputs.settings, inputs.queue_namespaces);
    let mut webhooks = Vec::new();
    for route in
        Routes::new(inputs, &partition).list_routes(configuration).iter().filter(|route| !route.rules.is_empty())
    {
        for (index, namespace_selector) in route.namespaces.iter().enumerate() {
            webhooks.push(build_webhook(inputs, configuration.phase(), route, index, namespace_selector));
        }
    }
    webhooks
}

fn build_webhook(
    inputs: &WebhookInputs,
    phase: Phase,
    route: &Route,
    index: usize,
    namespace_selector: &Selector,
) -> Webhook {
    let fails_closed = route.failure_policy == FailurePolicy::Fail && !inputs.is_shadow;
    let (failure_policy, timeout_seconds) = if fails_closed { ("Fail", 10) } else { ("Ignore", 2) };
    let suffix = if index == 0 { String::new() } else { format!("-{}", index + 1) };
    let build_conditions = |expression| vec![MatchCondition { name: "concerns-kueue".to_owned(), expression }];
    Webhook {
        name: format!("{}{suffix}.{}kueue-usher.io", phase.name(), route.name),
        client_config: build_client_config(inputs, phase),
        rules: Some(route.rules.clone()),
        failure_policy: Some(failure_policy.to_owned()),
        timeout_seconds: Some(timeout_seconds),
        match_policy: Some("Equivalent".to_owned()),
        namespace_selector: Some(build_label_selector(&namespace_selector.0)),
        object_selector: Some(build_label_selector(&route.labels)),
        side_effects: "None".to_owned(),
        admission_review_versions: vec!["v1".to_owned()],
        match_conditions: route.condition.clone().map(build_conditions),
        reinvocation_policy: (phase == Phase::Mutate).then(|| "Never".to_owned()),
    }
}

fn build_client_config(inputs: &WebhookInputs, phase: Phase) -> WebhookClientConfig {
    if let Some(url) = &inputs.registration_options.url {
        return WebhookClientConfig { url: Some(format!("{url}{}", phase.name())), ..Default::default() };
    }
    let service = ServiceReference {
        namespace: inputs.namespace.to_owned(),
        name: NAME.to_owned(),
        path: Some(format!("/{}", phase.name())),
        port: Some(443),
    };
    WebhookClientConfig { service: Some(service), ..Default::default() }
}

/// An empty list becomes `None`, because the API server omits it.
fn build_label_selector(requirements: &[Requirement]) -> LabelSelector {
    let expressions = requirements.iter().map(|Requirement { key, operator, values }| LabelSelectorRequirement {
        key: key.clone(),
        // The variants have the names of the API's operators.
        operator: format!("{operator:?}"),
        values: (!values.is_empty()).then(|| values.clone()),
    });
    LabelSelector { match_expressions: (!requirements.is_empty()).then(|| expressions.collect()), match_labels: None }
}
