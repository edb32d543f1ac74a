use crate::engine::ancestry::Ancestor;
use crate::engine::finding::{Category, Cause, RuleDoc};
use crate::engine::lookup::LookupRequirement::Required;
use crate::engine::lookup::LookupResult;
use crate::engine::records::Record;
use crate::engine::resource::{ObjectRef, Resource};
use crate::engine::review::Review;
use crate::engine::rule::{Report, Rule, Scope};
use crate::engine::scheduling::{get_pod_requests, list_increases};
use crate::job::PodSet;
use crate::path;
use crate::text::quote;

pub static RULE: Rule = Rule {
    doc: RuleDoc {
        name: "bound-pod",
        category: Category::Invalid,
        summary: "A Pod that must be queued is created on a node",
        reason: "Kueue blocks a Pod with a scheduling gate, and a Pod that sets `spec.nodeName` cannot have one. So \
        it is denied if it names a queue or if every job must have one. Where it would get the default queue, it is \
        allowed, unqueued, only from a requester who may patch Nodes, as for `kubectl debug node`; the same holds for \
        the template of a Deployment or StatefulSet. A queued one causes a warning. DaemonSet and mirror Pods that \
        name no queue are allowed.",
        example: "kind: Pod
metadata:
  labels:
    kueue.x-k8s.io/queue-name: main
spec:
  nodeName: node-1",
        fix: "Replace `nodeName` with a `nodeSelector` on `kubernetes.io/hostname`.",
    },
    scope: Scope::Handled,
    capability: None,
    is_enforced_by_kueue: false,
    check,
};

const FIX: &str = "Use a nodeSelector on kubernetes.io/hostname instead.";

fn check(review: &Review, report: &mut Report) {
    if let Some(node) = review.ownership.get_template_node() {
        return check_template(review, report, node);
    }
    // Every Pod is eventually bound; only one that is created with `nodeName` has bypassed the queue.
    let Some(node) = review.ownership.get_pod_node().filter(|_| review.is_creation()) else { return };
    let Some(reason) = format_queueing_reason(review, node) else { return };
    let problem = format_args!(
        "{} sets spec.nodeName to {}, so it cannot wait for quota, but {reason}.",
        review.format_subject(),
        quote(node)
    );
    report.add_at(path!["spec", "nodeName"].clone(), problem, FIX);
}

fn format_queueing_reason(review: &Review, node: &str) -> Option<String> {
    if review.ownership.is_suspended_by_parent() {
        return Some("its parent is queued".to_owned());
    }
    if let Some(queue) = review.queueing.get_queue() {
        return review.queueing.can_be_queued(Required).then(|| format!("it names queue {}", quote(queue)));
    }
    if review.queueing.is_exempt() || !review.queueing.can_be_queued(Required) {
        return None;
    }
    if review.config.manage_all || review.namespace.requires_queue() {
        return Some(format!("every job in namespace {} must be queued", quote(review.namespace.name)));
    }
    let queue = review.queueing.get_implicit_queue(Required).known()?;
    let is_authorized = has_bound_ancestor(review)
        || (!review.authorizer.is_copying_template() && review.authorizer.may_patch_node(node));
    (!is_authorized).then(|| format_unauthorized(queue))
}

/// Whether the Pod's job sets `nodeName` in its template, which was authorized when that job was reviewed.
fn has_bound_ancestor(review: &Review) -> bool {
    let ancestry = review.ownership.get_ancestry(Required);
    let Some(Ancestor { job_type, name, .. }) = ancestry.nearest_enabled.filter(|_| ancestry.queue.is_none()) else {
        return false;
    };
    if job_type.is_pod() || !review.authorizer.trusts_controller(Required) {
        return false;
    }
    let resource = Resource::Manifest(job_type.clone());
    match review.reader.get_record(ObjectRef::new(&resource, review.namespace.name, name), Required) {
        LookupResult::Known(Record::Manifest(json)) => job_type
            .parse_view(json)
            .is_ok_and(|job| job.has_unknown_pod_sets || job.list_pod_sets().any(|set| !set.spec.node_name.is_empty())),
        result => !result.is_absent(),
    }
}

fn check_template(review: &Review, report: &mut Report, node: &str) {
    let Some(set) = review.job.list_pod_sets().find(|set| !set.spec.node_name.is_empty()) else { return };
    let (field, subject, quoted_node) = (set.get_spec_path("nodeName"), review.format_subject(), quote(node));
    if review.queueing.waits_for_quota() {
        let problem = format_args!(
            "{subject} is queued, but its template sets nodeName to {quoted_node}, so its Pods cannot wait for quota."
        );
        report.add_at(field, problem, FIX).downgrade_to_warning();
        return;
    }
    if review.queueing.can_be_queued(Required)
        && is_newly_bound_or_larger(review)
        && let Some(queue) = review.queueing.get_implicit_queue(Required).known()
        && !review.authorizer.may_patch_node(node)
    {
        let problem = format_args!(
            "{subject} sets nodeName to {quoted_node}, so its Pods cannot wait for quota, but {}.",
            format_unauthorized(queue)
        );
        report.add_at(field, problem, FIX).set_cause(Cause::Unsupported);
    }
}

/// Whether the template is newly bound, or requests more than the bound template that it replaces.
fn is_newly_bound_or_larger(review: &Review) -> bool {
    review.job.list_pod_sets().filter(|set| !set.spec.node_name.is_empty()).any(|set| {
        let is_same_bound_set = |old: &PodSet| old.metadata.path == set.metadata.path && !old.spec.node_name.is_empty();
        let Some(old) = review.old.and_then(|old| old.list_pod_sets().find(is_same_bound_set)) else { return true };
        !list_increases(get_pod_requests(review, set), &get_pod_requests(review, old)).is_empty()
    })
}

fn format_unauthorized(queue: &str) -> String {
    format!("it belongs in queue {}, and only a user who may patch Nodes can bypass that", quote(queue))
}
