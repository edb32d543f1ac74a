//! The constraints whose `match` holds for a job, and from which its requester is not exempt.

use std::cell::OnceCell;

use super::origin::{Origin, find_origin};
use super::subject::Subject;
use crate::engine::context::Context;
use crate::engine::lookup::LookupRequirement::Required;
use crate::engine::records::{LocalQueue, Namespace, Workload};
use crate::engine::scheduling::{ResourceList, list_pod_set_totals};
use crate::engine::workloads::get_workload;
use crate::job::PodSet;
use crate::job::keys::Key;
use crate::job::metadata_ref::{MetadataEntry, MetadataRef};
use crate::job::quantity::Quantity;
use crate::job::selector::{NAMESPACE_NAME_LABEL, Selector};
use crate::settings::{Constraint, ConstraintMatch, Term};

#[derive(Default)]
pub struct JobConstraints<'a> {
    pub matched: Vec<&'a Constraint>,
    /// Whether the job is checked. Otherwise the constraints only give it defaults.
    is_checked: bool,
    pub queue: Option<&'a str>,
    /// The prebuilt Workload, whose queue, class and time limit Kueue uses; and the entry that names it.
    pub prebuilt: Option<(&'a Workload, MetadataEntry<'a>)>,
    totals: OnceCell<Vec<(PodSet<'a>, ResourceList<'a>)>>,
}

impl<'a> JobConstraints<'a> {
    pub fn list_enforced(&self) -> impl Iterator<Item = &'a Constraint> {
        self.matched.iter().copied().filter(|_| self.is_checked)
    }

    /// What each pod set requests.
    pub fn get_totals(&self, context: &Context<'a>) -> &[(PodSet<'a>, ResourceList<'a>)] {
        self.totals.get_or_init(|| list_pod_set_totals(context))
    }
}

/// What a constraint's `match` is tested against.
struct JobProperties<'a> {
    namespace_name: &'a str,
    namespace: Option<&'a Namespace>,
    /// A selector may match any of them: the job's, its wrapper's, or that of the template of its queued Pods.
    metadata: Vec<MetadataRef<'a>>,
    kinds: [&'a str; 2],
    queues: Vec<&'a str>,
    cluster_queues: Vec<&'a str>,
    requests: Vec<&'a str>,
}

pub fn match_constraints<'a>(subject: &Subject<'a>) -> JobConstraints<'a> {
    if subject.policy.constraints.is_empty() || !subject.namespace.is_managed() {
        return JobConstraints::default();
    }
    let outer_kind = match find_origin(subject) {
        Origin::Exempt => return JobConstraints::default(),
        Origin::Template(kind) => Some(kind),
        Origin::Requester => None,
    };
    let mut constraints = JobConstraints {
        is_checked: outer_kind.is_none(),
        queue: find_queue(subject),
        prebuilt: find_prebuilt_workload(subject),
        ..JobConstraints::default()
    };
    let job = read_properties(subject, &constraints, outer_kind.unwrap_or(&subject.request.job_type.kind));
    let candidates = job.list_candidates(subject).into_iter().filter_map(|index| subject.policy.constraints.get(index));
    let groups = OnceCell::new();
    let is_exempt = |constraint: &Constraint| {
        let Some(requester) = subject.request.requester else { return false };
        let is_member = |group: &String| groups.get_or_init(|| requester.list_groups()).contains(group);
        constraint.exempt.users.iter().any(|user| user == requester.username)
            || constraint.exempt.groups.iter().any(is_member)
    };
    constraints.matched =
        candidates.filter(|constraint| job.matches(&constraint.r#match) && !is_exempt(constraint)).collect();
    constraints
}

fn find_queue<'a>(subject: &Subject<'a>) -> Option<&'a str> {
    if subject.is_wrapped() && !subject.job.metadata.names_queue() {
        // For other rules this lookup is optional.
        subject.queueing.get_implicit_queue(Required);
    }
    subject.queueing.get_queue().or_else(|| subject.queueing.get_template_queue()?.value)
}

fn find_prebuilt_workload<'a>(subject: &Subject<'a>) -> Option<(&'a Workload, MetadataEntry<'a>)> {
    let entry = subject.config.get_prebuilt_workload(subject.job);
    let name = entry.value.filter(|name| !name.is_empty())?;
    Some((get_workload(subject, name, Required).known()?, entry))
}

fn read_properties<'a>(
    subject: &Subject<'a>,
    constraints: &JobConstraints<'a>,
    outer_kind: &'a str,
) -> JobProperties<'a> {
    let (index, namespace_name) = (&subject.policy.constraint_index, subject.namespace.name);
    let prebuilt_queue = constraints.prebuilt.map(|(workload, _)| &*workload.queue);
    let queues: Vec<_> = constraints.queue.into_iter().chain(prebuilt_queue).collect();
    let local_queues = queues.iter().filter(|_| index.reads_cluster_queues);
    let local_queues = local_queues.filter_map(|name| subject.reader.get::<LocalQueue>(name, Required).known());
    let totals = if index.reads_requests { constraints.get_totals(subject) } else { &[] };
    let requests = totals.iter().flat_map(|(_, totals)| totals).filter(|(_, amount)| **amount > Quantity::ZERO);
    let read_namespace = || subject.reader.get::<Namespace>(namespace_name, Required).known();
    let metadata =
        [Some(subject.job.metadata_ref()), subject.job.get_wrapper_metadata(), subject.queueing.get_pod_job_template()];
    JobProperties {
        namespace_name,
        namespace: index.reads_namespace_labels.then(read_namespace).flatten(),
        metadata: metadata.into_iter().flatten().collect(),
        kinds: [&subject.job_type.kind, outer_kind],
        cluster_queues: local_queues.map(|queue| &*queue.spec.cluster_queue).collect(),
        requests: requests.map(|(name, _)| *name).collect(),
        queues,
    }
}

impl JobProperties<'_> {
    fn list_candidates(&self, subject: &Subject) -> Vec<usize> {
        let namespace_labels = self.namespace.into_iter().flat_map(Namespace::list_labels);
        let namespace_labels = namespace_labels.chain([(NAMESPACE_NAME_LABEL, self.namespace_name)]);
        let labels: Vec<_> = self.metadata.iter().flat_map(|metadata| metadata.labels.list_others()).collect();
        let terms = namespace_labels
            .flat_map(|(key, value)| [Some(value), None].map(|value| Term::NamespaceLabel(key, value)))
            .chain(
                labels
                    .iter()
                    .flat_map(|(key, value)| [Some(&**value), None].map(|value| Term::ObjectLabel(key, value))),
            )
            .chain(self.kinds.map(Term::Kind))
            .chain(self.queues.iter().copied().map(Term::Queue))
            .chain(self.cluster_queues.iter().copied().map(Term::ClusterQueue))
            .chain(self.requests.iter().copied().map(Term::Request));
        subject.policy.constraint_index.list_candidates(terms)
    }

    fn matches(&self, conditions: &ConstraintMatch) -> bool {
        let has_any = |listed: &Option<Vec<String>>, actual: &[&str]| {
            listed.as_ref().is_none_or(|listed| listed.iter().any(|name| actual.contains(&name.as_str())))
        };
        let get_namespace_label = |key: &str| match key {
            NAMESPACE_NAME_LABEL => Some(self.namespace_name),
            _ => self.namespace?.label(key),
        };
        has_any(&conditions.kinds, &self.kinds)
            && has_any(&conditions.queues, &self.queues)
            && has_any(&conditions.cluster_queues, &self.cluster_queues)
            && has_any(&conditions.requests, &self.requests)
            && conditions.namespace_selector.matches(get_namespace_label)
            && self.metadata.iter().any(|metadata| self.matches_labels(*metadata, &conditions.object_selector))
    }

    /// The queue label counts with its default, which the mutating webhook has yet to add.
    fn matches_labels(&self, metadata: MetadataRef, selector: &Selector) -> bool {
        selector.0.iter().all(|requirement| match Key::parse(&requirement.key) {
            Some(Key::QueueName) => requirement.matches_value(self.queues.first().copied()),
            _ => requirement.matches_value(metadata.labels.get_any(&requirement.key).as_deref()),
        })
    }
}
