//! Why a queue that the cluster accepts admits no job, with the object and the field that cause it.

use foldhash::HashSet;

use super::cohort_tree::CohortTree;
use super::dependencies::DependencyKind;
use super::health::{InactiveReason, list_inactive_reasons};
use super::typed_lookup::get_record;
use crate::engine::finding::RuleDoc;
use crate::engine::lookup::Lookup;
use crate::engine::records::{AdmissionCheck, ClusterQueue, Cohort, LocalQueue, Namespace};
use crate::engine::resource::{ObjectKey, ObjectRef, Resource};
use crate::engine::rules::queue_objects::{
    COHORT_CYCLE, MISSING_REFERENCE, NAMESPACE_NOT_SELECTED, NO_QUOTA, UNUSABLE_ADMISSION_CHECK,
};
use crate::job::FieldPath;
use crate::job::quantity::Quantity;
use crate::job::selector::{NAMESPACE_NAME_LABEL, Selector};
use crate::path;
use crate::settings::{Feature, KueueConfig};
use crate::text::{escape, format_suggestion, quote};

pub const CLUSTER_QUEUE_PATH: &FieldPath = path!["spec", "clusterQueue"];
const GROUPS_PATH: &FieldPath = path!["spec", "resourceGroups"];
const CHECK_RULES_PATH: &FieldPath = path!["spec", "admissionChecksStrategy", "admissionChecks"];

pub struct QueueProblem {
    pub rule: &'static RuleDoc,
    /// A clause that names the object at fault.
    pub cause: String,
    pub fix: String,
    /// The field of the queue that has the problem, or that leads to `origins`.
    pub field: FieldPath,
    /// The other objects in which the problem can be corrected, each with its field.
    pub origins: Vec<(ObjectKey, FieldPath)>,
}

impl QueueProblem {
    fn new(rule: &'static RuleDoc, field: &FieldPath, cause: String, fix: &str) -> QueueProblem {
        QueueProblem { rule, cause, fix: fix.to_owned(), field: field.clone(), origins: Vec::new() }
    }
}

pub struct ProblemFinder<'a> {
    pub config: &'a KueueConfig,
    pub lookup: &'a dyn Lookup,
    pub tree: &'a CohortTree<'a>,
}

impl<'a> ProblemFinder<'a> {
    /// A `stopPolicy` is deliberate, so it is not a problem.
    pub fn list_cluster_queue_problems(
        &self,
        name: &str,
        queue: &'a ClusterQueue,
        has_local_queue: bool,
    ) -> Vec<QueueProblem> {
        let reasons = list_inactive_reasons(self.lookup, name, queue, false).into_iter();
        let mut problems: Vec<_> = reasons
            .filter(|reason| !reason.requires_topology_gate || self.config.has(Feature::Topology))
            .filter_map(|reason| self.convert_reason(queue, reason))
            .collect();
        let subject = DependencyKind::ClusterQueue.with_name(name);
        if self.tree.is_in_cycle(queue) {
            problems.push(self.describe_cycle(&queue.spec.cohort_name));
        } else if self.has_no_quota(queue) {
            let cause = format!("{subject} has no quota of its own and none to borrow");
            problems.push(QueueProblem::new(&NO_QUOTA.doc, GROUPS_PATH, cause, "Give it a nominalQuota."));
        }
        // A member of a cohort may exist only to lend its quota.
        if queue.spec.namespace_selector.is_none() && (has_local_queue || queue.spec.cohort_name.is_empty()) {
            let (field, cause) = (path!["spec", "namespaceSelector"], format!("{subject} has no namespaceSelector"));
            let fix = "Add one; {} selects every namespace.";
            problems.push(QueueProblem::new(&NAMESPACE_NOT_SELECTED.doc, field, cause, fix));
        }
        problems
    }

    /// Excludes the problems of its ClusterQueue. `suggests_name` enables a search of all ClusterQueues' names.
    pub fn find_local_queue_problem(
        &self,
        namespace: &str,
        queue: &LocalQueue,
        suggests_name: bool,
    ) -> Option<QueueProblem> {
        let name = &*queue.spec.cluster_queue;
        let create_problem = |rule, cause, fix: &str| Some(QueueProblem::new(rule, CLUSTER_QUEUE_PATH, cause, fix));
        if name.is_empty() {
            return create_problem(
                &MISSING_REFERENCE.doc,
                "The field spec.clusterQueue is unset".to_owned(),
                "Set it.",
            );
        }
        let dependency = DependencyKind::ClusterQueue.with_name(name);
        let cluster_queue = get_record::<ClusterQueue>(self.lookup, name);
        if cluster_queue.is_absent() {
            let names = self.lookup.list(&Resource::ClusterQueue, "").map(|(name, _)| name);
            let suggestion = if suggests_name { format_suggestion(name, names) } else { String::new() };
            let fix = if suggestion.is_empty() { "Correct the name, or create it." } else { &suggestion };
            return create_problem(&MISSING_REFERENCE.doc, format!("{dependency} does not exist"), fix);
        }
        let requirements = &cluster_queue.known()?.spec.namespace_selector.as_ref()?.0;
        let unmatched = requirements.iter().find(|requirement| {
            match_namespace(self.lookup, &Selector(vec![(*requirement).clone()]), namespace) == Some(false)
        })?;
        // The selector's values could name other namespaces, so only its key is shown.
        let fix = format!("Label the namespace, or widen the namespaceSelector (on {}).", escape(&unmatched.key));
        let cause = format!("{dependency} does not select namespace {}", quote(namespace));
        create_problem(&NAMESPACE_NOT_SELECTED.doc, cause, &fix)
    }

    fn convert_reason(&self, queue: &ClusterQueue, reason: InactiveReason) -> Option<QueueProblem> {
        let InactiveReason { cause, fix, missing, origin, .. } = reason;
        let origin = origin?;
        let rule = if missing.is_empty() { &UNUSABLE_ADMISSION_CHECK.doc } else { &MISSING_REFERENCE.doc };
        let origin_field = match origin.resource {
            Resource::ClusterQueue => {
                let field = self.find_reference_path(queue, missing.first());
                return Some(QueueProblem { rule, cause, fix, field, origins: Vec::new() });
            }
            Resource::ResourceFlavor => path!["spec", "topologyName"],
            Resource::MultiKueueConfig => path!["spec", "clusters"],
            _ if missing.is_empty() => path!["spec", "controllerName"],
            _ => path!["spec", "parameters", "name"],
        };
        let field = self.find_reference_path(queue, Some(&origin));
        Some(QueueProblem { rule, cause, fix, field, origins: vec![(origin, origin_field.clone())] })
    }

    /// The field of `queue` that references `target`, directly or through a check. Otherwise its list of checks.
    fn find_reference_path(&self, queue: &ClusterQueue, target: Option<&ObjectKey>) -> FieldPath {
        let plain_check_count = queue.spec.admission_checks.len();
        let checks_path = if plain_check_count > 0 { path!["spec", "admissionChecks"] } else { CHECK_RULES_PATH };
        let Some(target) = target else { return checks_path.clone() };
        if target.resource == Resource::ResourceFlavor {
            for (group_index, group) in queue.spec.resource_groups.iter().enumerate() {
                if let Some(index) = group.flavors.iter().position(|flavor| flavor.name == target.name) {
                    return GROUPS_PATH.index(group_index).field("flavors").index(index).field("name");
                }
            }
        }
        let leads_to_target = |name: &str| match target.resource {
            Resource::MultiKueueConfig => DependencyKind::AdmissionCheck
                .with_name(name)
                .reaches(self.lookup, DependencyKind::MultiKueueConfig.with_name(&target.name)),
            _ => name == target.name,
        };
        match queue.list_admission_checks().position(|(name, _)| leads_to_target(name)) {
            Some(index) if index < plain_check_count => checks_path.index(index),
            Some(index) => CHECK_RULES_PATH.index(index - plain_check_count).field("name"),
            None => checks_path.clone(),
        }
    }

    fn describe_cycle(&self, cohort: &'a str) -> QueueProblem {
        let get_parent = |name: &&str| Some(&*get_record::<Cohort>(self.lookup, name).known()?.spec.parent_name);
        let mut visited = HashSet::default();
        let start =
            std::iter::successors(Some(cohort), get_parent).find(|name| !visited.insert(*name)).unwrap_or(cohort);
        let ancestors = std::iter::successors(get_parent(&start), get_parent).take_while(|name| *name != start);
        let members: Vec<_> = [start].into_iter().chain(ancestors).collect();
        // Every ClusterQueue below the cycle gets the same cause, so that it is reported once.
        let first_member = members.iter().copied().min().unwrap_or(start);
        let to_origin =
            |name: &str| (ObjectRef::new(&Resource::Cohort, "", name).to_key(), path!["spec", "parentName"].clone());
        QueueProblem {
            rule: &COHORT_CYCLE.doc,
            cause: format!("Cohort {} is its own ancestor", quote(first_member)),
            fix: "Remove the parentName of the root Cohort.".to_owned(),
            field: path!["spec", "cohortName"].clone(),
            origins: members.into_iter().map(to_origin).collect(),
        }
    }

    fn has_no_quota(&self, queue: &'a ClusterQueue) -> bool {
        // In these cases Kueue may set the quotas itself, or admits a job without any.
        let may_be_multikueue = |(name, _): (&str, _)| {
            let check = get_record::<AdmissionCheck>(self.lookup, name);
            !check.is_absent() && check.known().is_none_or(AdmissionCheck::is_multikueue)
        };
        if self.config.has(Feature::DynamicQuotaOrchestration)
            || self.config.ignores_undeclared_resources()
            || queue.list_admission_checks().any(may_be_multikueue)
        {
            return false;
        }
        let max_quotas = self.tree.compute_max_quotas(queue);
        max_quotas.values().flat_map(|quotas| quotas.values()).all(|quota| *quota == Quantity::ZERO)
    }
}

/// Whether `selector` selects the namespace `name`. None if that depends on labels that are unknown.
pub fn match_namespace(lookup: &dyn Lookup, selector: &Selector, name: &str) -> Option<bool> {
    selector.match_by_name(name).or_else(|| {
        let namespace = get_record::<Namespace>(lookup, name).known()?;
        Some(selector.matches(|key| if key == NAMESPACE_NAME_LABEL { Some(name) } else { namespace.label(key) }))
    })
}
