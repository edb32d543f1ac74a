//! An inverted index of the constraints, so that a review tests only those that could match its job.

use foldhash::HashMap;
use std::hash::BuildHasher;

use super::constraints::{Constraint, ConstraintMatch};
use crate::job::keys::PREFIX;
use crate::job::selector::{NAMESPACE_NAME_LABEL, Operator, Selector};

/// A property of a job. A label without a value stands for any value.
#[derive(Debug, Clone, Copy, Hash)]
pub enum Term<'a> {
    NamespaceLabel(&'a str, Option<&'a str>),
    ObjectLabel(&'a str, Option<&'a str>),
    Kind(&'a str),
    Queue(&'a str),
    ClusterQueue(&'a str),
    Request(&'a str),
    /// Every job has it.
    Any,
}

impl Term<'_> {
    /// A collision only adds a candidate.
    fn compute_hash(&self) -> u64 {
        foldhash::quality::FixedState::default().hash_one(self)
    }
}

#[derive(Debug, Clone, Default, PartialEq)]
pub struct ConstraintIndex {
    /// Each constraint is listed under the terms of its most selective condition.
    indexes_by_term: HashMap<u64, Vec<usize>>,
    pub reads_namespace_labels: bool,
    pub reads_cluster_queues: bool,
    pub reads_requests: bool,
}

impl ConstraintIndex {
    pub fn new(constraints: &[Constraint]) -> ConstraintIndex {
        let conditions: Vec<_> = constraints.iter().map(|constraint| list_conditions(&constraint.r#match)).collect();
        let mut use_counts = HashMap::<u64, usize>::default();
        for hash in conditions.iter().flatten().flatten() {
            *use_counts.entry(*hash).or_default() += 1;
        }
        let mut indexes_by_term = HashMap::<_, Vec<_>>::default();
        for (index, conditions) in conditions.into_iter().enumerate() {
            let get_max_use_count = |hashes: &Vec<u64>| hashes.iter().filter_map(|hash| use_counts.get(hash)).max();
            let hashes = conditions.into_iter().min_by_key(get_max_use_count);
            for hash in hashes.unwrap_or_else(|| vec![Term::Any.compute_hash()]) {
                indexes_by_term.entry(hash).or_default().push(index);
            }
        }
        let matches = || constraints.iter().map(|constraint| &constraint.r#match);
        let mut namespace_requirements = matches().flat_map(|conditions| &conditions.namespace_selector.0);
        ConstraintIndex {
            indexes_by_term,
            reads_namespace_labels: namespace_requirements.any(|requirement| requirement.key != NAMESPACE_NAME_LABEL),
            reads_cluster_queues: matches().any(|conditions| conditions.cluster_queues.is_some()),
            reads_requests: matches().any(|conditions| conditions.requests.is_some()),
        }
    }

    /// The indexes, in ascending order, of a superset of the constraints that match a job with `terms`.
    pub fn list_candidates<'a>(&self, terms: impl Iterator<Item = Term<'a>>) -> Vec<usize> {
        let lists = terms.chain([Term::Any]).filter_map(|term| self.indexes_by_term.get(&term.compute_hash()));
        let mut candidates: Vec<_> = lists.flatten().copied().collect();
        candidates.sort_unstable();
        candidates.dedup();
        candidates
    }
}

/// For each condition that can be indexed, the hashes of the terms of which a matching job has at least one.
fn list_conditions<'a>(conditions: &'a ConstraintMatch) -> Vec<Vec<u64>> {
    let hash_names = |names: &'a Option<Vec<String>>, to_term: fn(&'a str) -> Term<'a>| {
        Some(names.as_ref()?.iter().map(|name| to_term(name).compute_hash()).collect())
    };
    let lists = [
        hash_names(&conditions.queues, Term::Queue),
        hash_names(&conditions.cluster_queues, Term::ClusterQueue),
        hash_names(&conditions.requests, Term::Request),
        hash_names(&conditions.kinds, Term::Kind),
    ];
    hash_selector(&conditions.namespace_selector, Term::NamespaceLabel)
        .chain(hash_selector(&conditions.object_selector, Term::ObjectLabel))
        .chain(lists.into_iter().flatten())
        .collect()
}

fn hash_selector<'a>(
    selector: &'a Selector,
    to_term: fn(&'a str, Option<&'a str>) -> Term<'a>,
) -> impl Iterator<Item = Vec<u64>> {
    // Kueue's keys may get a default, which the job does not have yet.
    let requirements = selector.0.iter().filter(|requirement| !requirement.key.starts_with(PREFIX));
    requirements.filter_map(move |requirement| {
        let hash = |value| to_term(&requirement.key, value).compute_hash();
        match requirement.operator {
            Operator::In => Some(requirement.values.iter().map(|value| hash(Some(value))).collect()),
            Operator::Exists => Some(vec![hash(None)]),
            _ => None,
        }
    })
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn constraint_is_indexed_by_its_most_selective_condition() {
        let build_constraint = |index| {
            let labels = json!({"env": "prod", "team": format!("team-{index}")});
            json!({"match": {"kinds": ["Job"], "namespaceSelector": {"matchLabels": labels}}})
        };
        let json = serde_json::Value::from_iter((0..1000).map(build_constraint).chain([json!({})])).to_string();
        let index = ConstraintIndex::new(&serde_json::from_str::<Vec<Constraint>>(&json).unwrap());
        let labels = [("env", "prod"), ("team", "team-7")].map(|(key, value)| Term::NamespaceLabel(key, Some(value)));
        assert_eq!(index.list_candidates(labels.into_iter().chain([Term::Kind("Job")])), [7, 1000]);
    }
}
