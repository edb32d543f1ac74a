//! The rules about Kueue's own objects. They share their logic, which is in `queue_objects/` for the denials and in
//! `engine/queues/` for the warnings. Each example is a complete manifest.

use crate::engine::finding::{Category, RuleDoc};
use crate::engine::rule::{Rule, Scope};

const fn define_rule(doc: RuleDoc) -> Rule {
    Rule { doc, scope: Scope::QueueObject, capability: None, is_enforced_by_kueue: false, check: |_, _| {} }
}

pub static INVALID_QUEUE_OBJECT: Rule = define_rule(RuleDoc {
    name: "invalid-queue-object",
    category: Category::Invalid,
    summary: "The cluster would reject one of Kueue's own objects",
    reason: "A ClusterQueue, Cohort, ResourceFlavor, LocalQueue, Topology, AdmissionCheck, WorkloadPriorityClass or \
    MultiKueueConfig violates a rule of its CRD or of Kueue's webhook. Only `check` reports this, since the cluster \
    enforces it.",
    example: "apiVersion: kueue.x-k8s.io/v1beta2
kind: ClusterQueue
metadata: {name: research}
spec:
  namespaceSelector: {}
  resourceGroups:
  - coveredResources: [cpu]
    flavors:
    - name: standard
      resources:
      - {name: cpu, nominalQuota: 8, borrowingLimit: 4}   # without a cohortName",
    fix: "Correct the field that the message names. If the cluster has another version of Kueue than 0.19, pass \
    `--kueue-version`.",
});

pub static UNKNOWN_FIELD: Rule = define_rule(RuleDoc {
    name: "unknown-field",
    category: Category::Invalid,
    summary: "One of Kueue's own objects has a field that its API version lacks",
    reason: "`kubectl apply` rejects the object, and a client without strict field validation drops the field \
    silently. If Kueue is newer than the supported versions, this only warns. Only `check` reports it.",
    example: "apiVersion: kueue.x-k8s.io/v1beta2
kind: ClusterQueue
metadata: {name: research}
spec:
  cohort: company   # cohortName in v1beta2",
    fix: "Correct the field's name or its indentation, or remove it.",
});

pub static IMMUTABLE_FIELD: Rule = define_rule(RuleDoc {
    name: "immutable-field",
    category: Category::Invalid,
    summary: "An update changes an immutable field of one of Kueue's own objects",
    reason: "The cluster rejects a change to a LocalQueue's `clusterQueue`, an AdmissionCheck's `controllerName`, a \
    ClusterQueue's `concurrentAdmissionPolicy`, a Topology's `levels`, or the `topologyName`, `nodeLabels` or \
    `tolerations` of a ResourceFlavor that has a Topology. Kueue 0.20 allows changing those labels and tolerations, \
    and levels that end with `kubernetes.io/hostname`. Only `check` reports this.",
    example: "apiVersion: kueue.x-k8s.io/v1beta2
kind: LocalQueue
metadata: {name: main, namespace: ml}
spec:
  clusterQueue: research   # was shared",
    fix: "Delete the object and create it again, or give the new one another name.",
});

pub static MISSING_REFERENCE: Rule = define_rule(RuleDoc {
    name: "missing-reference",
    category: Category::Inadmissible,
    summary: "A queue depends on an object that does not exist",
    reason: "The cluster accepts a reference to any name, and the queue is inactive until the object exists: a \
    LocalQueue's ClusterQueue; any flavor or admission check of that; a flavor's Topology; a check's MultiKueueConfig \
    or ProvisioningRequestConfig; or one of a MultiKueueConfig's clusters.",
    example: "apiVersion: kueue.x-k8s.io/v1beta2
kind: LocalQueue
metadata: {name: batch, namespace: ml}
spec:
  clusterQueue: sharde",
    fix: "Correct the name, or create the object.",
});

pub static UNUSABLE_ADMISSION_CHECK: Rule = define_rule(RuleDoc {
    name: "unusable-admission-check",
    category: Category::Inadmissible,
    summary: "A ClusterQueue's admission checks make it inactive",
    reason: "A ClusterQueue is inactive if one of its checks is not active, has no valid `parameters` for Kueue's \
    MultiKueue or provisioning controller, or has no active worker cluster. It is also inactive if a MultiKueue check \
    is combined with another one or with a provisioning check, or applies to only some flavors.",
    example: "apiVersion: kueue.x-k8s.io/v1beta2
kind: AdmissionCheck
metadata: {name: capacity}   # which a ClusterQueue uses
spec:
  controllerName: kueue.x-k8s.io/provisioning-request   # without parameters",
    fix: "Correct the check, or remove it from the ClusterQueue.",
});

pub static COHORT_CYCLE: Rule = define_rule(RuleDoc {
    name: "cohort-cycle",
    category: Category::Inadmissible,
    summary: "The parents of a ClusterQueue's cohort form a cycle",
    reason: "Kueue admits nothing to any ClusterQueue below the cycle, though their Active conditions stay true.",
    example: "apiVersion: kueue.x-k8s.io/v1beta2
kind: Cohort
metadata: {name: company}   # which has a ClusterQueue
spec:
  parentName: company",
    fix: "Remove the `parentName` of the Cohort that is meant to be the root.",
});

pub static NO_QUOTA: Rule = define_rule(RuleDoc {
    name: "no-quota",
    category: Category::Inadmissible,
    summary: "A ClusterQueue has no quota and cannot borrow any",
    reason: "It has no resource group, or every nominal quota is 0 and its cohort has nothing to lend it. It is \
    active, but admits no job that requests a resource. A queue with a MultiKueue check is not reported, since Kueue \
    may set its quotas.",
    example: "apiVersion: kueue.x-k8s.io/v1beta2
kind: ClusterQueue
metadata: {name: research}
spec:
  namespaceSelector: {}   # and no resourceGroups",
    fix: "Give it a nominal quota, or add it to a cohort that lends. To pause a queue, set its `stopPolicy`.",
});

pub static NAMESPACE_NOT_SELECTED: Rule = define_rule(RuleDoc {
    name: "namespace-not-selected",
    category: Category::Inadmissible,
    summary: "A ClusterQueue does not select the namespace of its LocalQueue",
    reason: "Both queues are active, but no job from that namespace is admitted. A ClusterQueue without a \
    `namespaceSelector` selects no namespace; one in a cohort is reported only with a LocalQueue, since it may exist \
    to lend its quota.",
    example: "apiVersion: kueue.x-k8s.io/v1beta2
kind: ClusterQueue
metadata: {name: research}
spec:   # without a namespaceSelector
  resourceGroups:
  - coveredResources: [cpu]
    flavors:
    - {name: standard, resources: [{name: cpu, nominalQuota: 8}]}",
    fix: "Set `namespaceSelector: {}` to select every namespace, or label the namespace.",
});

pub static STRANDED_WORKLOAD: Rule = define_rule(RuleDoc {
    name: "stranded-workload",
    category: Category::Inadmissible,
    summary: "A change to the queues leaves a pending Workload unable to start",
    reason: "`check --cluster` evaluates each pending Workload against the cluster's queues, and against those queues \
    with the checked objects applied. It reports those that could start before and cannot after. A Workload that \
    holds quota keeps running, and is not reported.",
    example: "apiVersion: kueue.x-k8s.io/v1beta2
kind: ClusterQueue
metadata: {name: shared}
spec:
  namespaceSelector: {}
  resourceGroups:
  - coveredResources: [cpu]
    flavors:
    - {name: standard, resources: [{name: cpu, nominalQuota: 2}]}   # a pending Workload needs 3",
    fix: "Apply the change after the Workloads have started, or move their jobs to another queue.",
});

pub static DELETED_QUEUE_IN_USE: Rule = define_rule(RuleDoc {
    name: "deleted-queue-in-use",
    category: Category::Inadmissible,
    summary: "A queue is deleted while it has pending Workloads",
    reason: "The Workloads stay pending until a queue of that name exists again. Their number comes from the queue's \
    status. Only `serve` reports this.",
    example: "apiVersion: kueue.x-k8s.io/v1beta2
kind: LocalQueue
metadata: {name: main, namespace: ml}
status:
  pendingWorkloads: 3",
    fix: "Create the queue again, or move the jobs to another queue.",
});
