//! One set of requests, and the `failurePolicy` with which they are sent to the server.

use std::fmt::Display;

use k8s_openapi::api::admissionregistration::v1::RuleWithOperations;

use crate::job::selector::{Operator, Requirement, Selector};

#[derive(Clone, Copy, PartialEq)]
pub enum FailurePolicy {
    Fail,
    Ignore,
}

/// Becomes one webhook for each of its namespace selectors.
pub struct Route {
    pub name: String,
    pub failure_policy: FailurePolicy,
    pub namespaces: Vec<Selector>,
    pub rules: Vec<RuleWithOperations>,
    /// The `objectSelector`.
    pub labels: Vec<Requirement>,
    pub condition: Option<String>,
}

impl Route {
    pub fn with_namespaces(self, namespaces: &[Selector]) -> Self {
        Route { namespaces: namespaces.to_vec(), ..self }
    }

    pub fn with_label_requirement(mut self, key: impl Display, operator: Operator, values: &[&str]) -> Self {
        self.labels.push(Requirement::new(&key.to_string(), operator, values.iter().copied()));
        self
    }

    pub fn with_label(self, key: impl Display) -> Self {
        self.with_label_requirement(key, Operator::Exists, &[])
    }

    pub fn without_label(self, key: impl Display) -> Self {
        self.with_label_requirement(key, Operator::DoesNotExist, &[])
    }

    pub fn without_labels(self, keys: &[&str]) -> Self {
        keys.iter().fold(self, Route::without_label)
    }

    pub fn with_condition(self, condition: String) -> Self {
        Route { condition: Some(condition), ..self }
    }
}
