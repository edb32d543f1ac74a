//! Partitioning namespaces by how a new job is handled in them. A label selector has no OR operator, so a set of
//! namespaces is a list of disjoint selectors.

use std::collections::BTreeSet;

use foldhash::HashMap;

use super::inputs::QueueNamespaces;
use crate::job::selector::{NAMESPACE_NAME_LABEL, Operator, Requirement, Selector};
use crate::settings::{NamespacePolicy, Settings, Severity};

/// Each selector becomes a webhook, and more of them would make a configuration slow to match.
const MAX_SELECTOR_COUNT: usize = 40;
/// Several webhooks of a configuration repeat these lists, and etcd stores at most 1.5 MiB.
const MAX_NAME_BYTES: usize = 512 << 10;
const MAX_QUEUE_NAME_BYTES: usize = 128 << 10;
const MAX_UNION_BYTES: usize = 128 << 10;

pub struct NamespacePartition {
    /// The namespaces in which a job without a queue label is queued or denied.
    pub queued: Vec<Selector>,
    /// The other managed namespaces.
    pub unqueued: Vec<Selector>,
    pub unmanaged: Vec<Selector>,
    /// The managed namespaces that have a LocalQueue, and so may have admitted Workloads.
    pub with_queues: Vec<Selector>,
    /// The other managed namespaces.
    pub without_queues: Vec<Selector>,
}

impl NamespacePartition {
    /// `queues` is `None` if the LocalQueues are unknown.
    pub fn new(settings: &Settings, queues: Option<&QueueNamespaces>) -> NamespacePartition {
        let (config, managed) = (&settings.kueue, &settings.kueue.managed_namespaces);
        let non_system =
            Selector(vec![Requirement::new(NAMESPACE_NAME_LABEL, Operator::NotIn, &config.system_namespaces)]);
        let split = queues
            .filter(|_| !config.manage_all)
            .and_then(|queues| split_by_default_queue(settings, &queues.with_default_queue));
        // Without a split, all managed namespaces fail closed, so no job bypasses its queue in an outage.
        let (queued, unqueued) = split.unwrap_or_else(|| (vec![managed.clone()], Vec::new()));
        let is_within_limit =
            |names: &&BTreeSet<String>| names.iter().map(|name| name.len() + 3).sum::<usize>() <= MAX_QUEUE_NAME_BYTES;
        let (with_queues, without_queues) = match queues.map(|queues| &queues.with_any_queue).filter(is_within_limit) {
            Some(names) => {
                let listed = Selector(vec![Requirement::new(NAMESPACE_NAME_LABEL, Operator::In, names)]);
                (Vec::from_iter(intersect_selectors(managed, &listed)), subtract_selector(managed, &listed))
            }
            None => (vec![managed.clone()], Vec::new()),
        };
        NamespacePartition {
            queued,
            unqueued,
            unmanaged: subtract_selector(&non_system, managed),
            with_queues,
            without_queues,
        }
    }
}

/// Returns the `queued` and `unqueued` selectors, or `None` if they exceed `MAX_SELECTOR_COUNT` or `MAX_NAME_BYTES`.
fn split_by_default_queue(
    settings: &Settings,
    default_queues: &BTreeSet<String>,
) -> Option<(Vec<Selector>, Vec<Selector>)> {
    let listed = Selector(vec![Requirement::new(NAMESPACE_NAME_LABEL, Operator::In, default_queues)]);
    let (mut queued, mut unqueued) = (Vec::new(), Vec::new());
    let mut remaining = vec![settings.kueue.managed_namespaces.clone()];
    for namespace_policy in settings.policy.namespaces.iter().chain([&NamespacePolicy::default()]) {
        let is_required = settings.policy.severity(Some(namespace_policy), "queue-required") == Some(Severity::Deny);
        for subset in remaining.iter().filter_map(|subset| intersect_selectors(subset, &namespace_policy.selector)) {
            match namespace_policy.default_queue.as_deref() {
                _ if is_required => queued.push(subset),
                Some("") => unqueued.push(subset),
                Some(_) => queued.push(subset),
                None => {
                    queued.extend(intersect_selectors(&subset, &listed));
                    unqueued.extend(subtract_selector(&subset, &listed));
                }
            }
        }
        remaining = remaining.iter().flat_map(|subset| subtract_selector(subset, &namespace_policy.selector)).collect();
        if remaining.len() + queued.len() + unqueued.len() > MAX_SELECTOR_COUNT {
            return None;
        }
    }
    let max_bytes = MAX_NAME_BYTES / (1 + settings.kueue.webhook_scopes.len());
    (count_value_bytes(&queued) + count_value_bytes(&unqueued) <= max_bytes).then_some((queued, unqueued))
}

/// Disjoint selectors for the namespaces in `managed` that any of `selectors` selects; or `managed` itself, if they
/// would exceed `MAX_SELECTOR_COUNT` or `MAX_UNION_BYTES`.
pub fn unite_selectors(managed: &Selector, selectors: Vec<&Selector>) -> Vec<Selector> {
    let mut selectors: Vec<_> = selectors.into_iter().cloned().collect();
    let keys: BTreeSet<_> =
        selectors.iter().flat_map(|selector| &selector.0).map(|requirement| requirement.key.clone()).collect();
    for key in keys.iter().take(MAX_SELECTOR_COUNT) {
        selectors = merge_label_values(selectors, key);
    }
    let mut union: Vec<Selector> = Vec::new();
    for (index, selector) in selectors.iter().enumerate() {
        let mut parts = Vec::from_iter(intersect_selectors(managed, selector));
        for earlier in &selectors[..index] {
            let subtract = |part: Selector| match intersect_selectors(&part, earlier) {
                Some(_) => subtract_selector(&part, earlier),
                None => vec![part],
            };
            parts = parts.into_iter().flat_map(subtract).collect();
            if union.len() + parts.len() > MAX_SELECTOR_COUNT {
                return vec![managed.clone()];
            }
        }
        union.extend(parts);
    }
    if count_value_bytes(&union) <= MAX_UNION_BYTES { union } else { vec![managed.clone()] }
}

/// Merges the selectors that differ only in the values that they list for `key`.
fn merge_label_values(selectors: Vec<Selector>, key: &str) -> Vec<Selector> {
    let (mut merged, mut indexes) = (Vec::<Selector>::new(), HashMap::default());
    for mut selector in selectors {
        let position =
            selector.0.iter().position(|requirement| requirement.key == key && requirement.operator == Operator::In);
        let listed = position.map(|position| selector.0.remove(position));
        let index = *indexes.entry((selector.clone(), listed.is_some())).or_insert(merged.len());
        if index == merged.len() {
            merged.push(Selector(selector.0.into_iter().chain(listed).collect()));
        } else if let Some((existing, listed)) = merged[index].0.last_mut().zip(listed) {
            existing.values.extend(listed.values);
        }
    }
    merged
}

fn count_value_bytes(selectors: &[Selector]) -> usize {
    let values = selectors.iter().flat_map(|selector| &selector.0).flat_map(|requirement| &requirement.values);
    values.map(|value| value.len() + 3).sum()
}

/// The allowed values of one label: those in `listed` if `only_listed`, otherwise all others.
struct LabelConstraint<'left> {
    only_listed: bool,
    listed: BTreeSet<&'left str>,
    allows_absent: bool,
}

impl<'left> LabelConstraint<'left> {
    fn from_requirement(requirement: &'left Requirement) -> LabelConstraint<'left> {
        let only_listed = matches!(requirement.operator, Operator::In | Operator::DoesNotExist);
        let listed = requirement.values.iter().map(String::as_str).collect();
        LabelConstraint { only_listed, listed, allows_absent: requirement.matches_value(None) }
    }

    fn intersect(self, other: LabelConstraint<'left>) -> LabelConstraint<'left> {
        let listed = match (self.only_listed, other.only_listed) {
            (true, true) => &self.listed & &other.listed,
            (true, false) => &self.listed - &other.listed,
            (false, true) => &other.listed - &self.listed,
            (false, false) => &self.listed | &other.listed,
        };
        LabelConstraint {
            only_listed: self.only_listed || other.only_listed,
            listed,
            allows_absent: self.allows_absent && other.allows_absent,
        }
    }

    /// Returns `None` if the constraint is unsatisfiable.
    fn into_requirements(self, key: &str) -> Option<Vec<Requirement>> {
        let without_values = |operator| Requirement::new(key, operator, [""; 0]);
        let with_values = |operator| Some(Requirement::new(key, operator, self.listed.iter().copied()));
        Some(match (self.only_listed, self.listed.is_empty()) {
            (true, true) => vec![self.allows_absent.then(|| without_values(Operator::DoesNotExist))?],
            (true, false) => Vec::from_iter(with_values(Operator::In)),
            (false, is_empty) => {
                let exists = (!self.allows_absent).then(|| without_values(Operator::Exists));
                exists.into_iter().chain(with_values(Operator::NotIn).filter(|_| !is_empty)).collect()
            }
        })
    }
}

/// The intersection of two selectors, or `None` if it is empty.
pub fn intersect_selectors(left: &Selector, right: &Selector) -> Option<Selector> {
    let list_requirements = || left.0.iter().chain(&right.0);
    let keys: BTreeSet<_> = list_requirements().map(|requirement| &*requirement.key).collect();
    let intersect_key = |key| {
        list_requirements()
            .filter(|requirement| requirement.key == key)
            .map(LabelConstraint::from_requirement)
            .reduce(LabelConstraint::intersect)?
            .into_requirements(key)
    };
    Some(Selector(keys.into_iter().map(intersect_key).collect::<Option<Vec<_>>>()?.concat()))
}

/// `base` minus `removed`, as disjoint selectors: the nth matches the first n - 1 requirements and not the nth.
fn subtract_selector(base: &Selector, removed: &Selector) -> Vec<Selector> {
    let negate_requirement = |(index, requirement): (usize, &Requirement)| {
        let operator = match requirement.operator {
            Operator::In => Operator::NotIn,
            Operator::NotIn => Operator::In,
            Operator::Exists => Operator::DoesNotExist,
            _ => Operator::Exists,
        };
        intersect_selectors(
            base,
            &Selector([&removed.0[..index], &[Requirement { operator, ..requirement.clone() }]].concat()),
        )
    };
    removed.0.iter().enumerate().filter_map(negate_requirement).collect()
}

#[cfg(test)]
mod tests {
    use proptest::collection::{btree_set, vec};
    use proptest::prelude::*;
    use proptest::sample::select;

    use super::*;
    use crate::settings::Policy;

    const KEYS: [&str; 3] = [NAMESPACE_NAME_LABEL, "team", "tier"];

    fn generate_selector() -> impl Strategy<Value = Selector> {
        let operators = select(&[Operator::In, Operator::NotIn, Operator::Exists, Operator::DoesNotExist]);
        let requirement = (select(&KEYS), operators, btree_set("[abc]", 1..3)).prop_map(|(key, operator, values)| {
            let has_values = matches!(operator, Operator::In | Operator::NotIn);
            Requirement::new(key, operator, values.into_iter().filter(|_| has_values))
        });
        vec(requirement, 0..3).prop_map(Selector)
    }

    proptest! {
        #![proptest_config(crate::seeded())]

        #[test]
        fn union_selects_each_namespace_once(
            selectors in vec(generate_selector(), 0..4),
            labels in vec(proptest::option::of("[abc]"), 3),
        ) {
            let selects = |selector: &&Selector| selector.matches(|key| labels[KEYS.iter().position(|known| *known == key)?].as_deref());
            let union = unite_selectors(&Selector::default(), selectors.iter().collect());
            prop_assert_eq!(union.iter().filter(selects).count(), usize::from(selectors.iter().any(|selector| selects(&selector))));
        }

        #[test]
        fn each_namespace_matches_only_its_partition(
            managed in generate_selector(),
            namespace_policies in vec((generate_selector(), proptest::option::of("q?")), 0..3),
            default_queues in btree_set("[abc]", 0..3),
            (name, others) in ("[abc]", vec(proptest::option::of("[abc]"), 2)),
        ) {
            let mut kueue = crate::build_release_config();
            kueue.managed_namespaces.0.extend(managed.0);
            let create_policy = |(selector, default_queue)| NamespacePolicy { selector, default_queue, ..Default::default() };
            let policy = Policy { namespaces: namespace_policies.into_iter().map(create_policy).collect(), ..Default::default() };
            let labels = [Some(&*name), others[0].as_deref(), others[1].as_deref()];
            let selects = |selector: &Selector| selector.matches(|key| labels[KEYS.iter().position(|known| *known == key)?]);

            let configured_queue = policy.namespaces.iter().find(|namespace_policy| selects(&namespace_policy.selector)).and_then(|namespace_policy| namespace_policy.default_queue.as_ref());
            let is_queued = configured_queue.map_or(default_queues.contains(&name), |queue| !queue.is_empty());
            let is_managed = selects(&kueue.managed_namespaces);
            let queues = QueueNamespaces { with_any_queue: default_queues.clone(), with_default_queue: default_queues };
            let NamespacePartition { queued, unqueued, unmanaged, .. } = NamespacePartition::new(&Settings { kueue, policy }, Some(&queues));
            let matches = [queued, unqueued, unmanaged].map(|subset| subset.into_iter().filter(selects).count());
            prop_assert_eq!(matches, [is_managed && is_queued, is_managed && !is_queued, !is_managed].map(usize::from));
        }
    }
}
