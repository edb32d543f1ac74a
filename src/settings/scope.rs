//! The objects that an administrator has excluded from Kueue's own webhooks.

use crate::job::selector::{NAMESPACE_NAME_LABEL, Requirement, Selector};

/// The selectors of Kueue's mutating webhook for one kind. An object outside them is queued only if it names a queue.
#[derive(Debug, Clone, PartialEq)]
pub struct WebhookScope {
    pub kind: String,
    pub namespace_selector: Selector,
    pub object_selector: Selector,
}

impl WebhookScope {
    /// A scope that contains both, for a kind with several webhooks. A selector cannot express their exact union.
    pub fn keep_common_requirements(mut self, other: WebhookScope) -> WebhookScope {
        self.namespace_selector.0.retain(|requirement| other.namespace_selector.0.contains(requirement));
        self.object_selector.0.retain(|requirement| other.object_selector.0.contains(requirement));
        self
    }

    /// Removes the requirements that every namespace in `managed_namespaces` meets. None if nothing is then excluded.
    pub fn remove_implied_requirements(mut self, managed_namespaces: &Selector) -> Option<WebhookScope> {
        self.namespace_selector.0.retain(|requirement| !is_implied(requirement, managed_namespaces));
        let is_unrestricted = self.namespace_selector.0.is_empty() && self.object_selector.0.is_empty();
        (!is_unrestricted).then_some(self)
    }
}

/// Whether `requirement` holds for every namespace that `selector` selects.
fn is_implied(requirement: &Requirement, selector: &Selector) -> bool {
    // Not a valid label value, so it represents all values that no requirement lists.
    const UNLISTED_VALUE: &str = "*";
    let premises: Vec<_> = selector.0.iter().filter(|premise| premise.key == requirement.key).collect();
    let listed = premises.iter().flat_map(|premise| &premise.values).chain(&requirement.values);
    let mut values: Vec<_> = listed.map(String::as_str).chain([UNLISTED_VALUE]).map(Some).collect();
    if requirement.key != NAMESPACE_NAME_LABEL {
        values.push(None);
    }
    values.retain(|value| premises.iter().all(|premise| premise.matches_value(*value)));
    values.into_iter().all(|value| requirement.matches_value(value))
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::job::selector::Operator::{self, DoesNotExist, Exists, In, NotIn};

    #[test]
    fn only_requirements_that_exclude_no_managed_namespace_are_implied() {
        let managed = Selector(vec![
            Requirement::new(NAMESPACE_NAME_LABEL, NotIn, ["kube-system", "kueue-system"]),
            Requirement::new("team", In, ["ml", "web"]),
        ]);
        let cases: [(&str, Operator, &[&str], bool); 10] = [
            (NAMESPACE_NAME_LABEL, NotIn, &["kueue-system"], true),
            (NAMESPACE_NAME_LABEL, NotIn, &["kueue-system", "monitoring"], false),
            (NAMESPACE_NAME_LABEL, In, &["ml"], false),
            (NAMESPACE_NAME_LABEL, Exists, &[], true),
            ("team", Exists, &[], true),
            ("team", In, &["ml", "web", "data"], true),
            ("team", In, &["ml"], false),
            ("team", NotIn, &["data"], true),
            ("tier", Exists, &[], false),
            ("tier", DoesNotExist, &[], false),
        ];
        for (key, operator, values, expected) in cases {
            let requirement = Requirement::new(key, operator, values.iter().copied());
            assert_eq!(is_implied(&requirement, &managed), expected, "{requirement:?}");
        }
    }
}
