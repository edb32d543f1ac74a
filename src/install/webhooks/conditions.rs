//! The CEL of the webhooks' `matchConditions`, generated from the descriptors. Each function returns an expression
//! that binds tighter than `&&`.

use std::sync::Arc;

use serde_json::Value;

use crate::job::keys::{ADMISSION_GATE, Key, Map, PREFIX};
use crate::job::names::split_api_version;
use crate::job::selector::{Operator, Requirement, Selector};
use crate::job::{Capability, Descriptor, FieldPath, Suspension};
use crate::path;
use crate::settings::{JobType, KueueConfig};

/// Iterating over more keys than this would cost the API server seconds, so such an object always matches.
const MAX_KEYS: usize = 1000;

pub const IS_CREATION: &str = "(oldObject == null)";

/// Whether a Scale changes to a size other than 0, which the API server omits.
pub const SCALES_ABOVE_ZERO: &str =
    "(object.?spec.?replicas.orValue(0) != 0 && object.?spec.?replicas != oldObject.?spec.?replicas)";

/// The label that the Job controller adds to each Pod.
pub const JOB_NAME_LABEL: &str = "batch.kubernetes.io/job-name";

/// Whether a Job controls the object.
pub const IS_OWNED_BY_JOB: &str = "object.?metadata.?ownerReferences.orValue([]).exists(r, \
    r.?controller.orValue(false) && r.?kind.orValue('') == 'Job' && r.?apiVersion.orValue('') == 'batch/v1')";

/// The users of kube-controller-manager that create Pods, with and without `--use-service-account-credentials`.
const POD_CONTROLLER_USERS: [&str; 6] = [
    "system:serviceaccount:kube-system:replicaset-controller",
    "system:serviceaccount:kube-system:job-controller",
    "system:serviceaccount:kube-system:statefulset-controller",
    "system:serviceaccount:kube-system:daemon-set-controller",
    "system:serviceaccount:kube-system:replication-controller",
    "system:kube-controller-manager",
];

const OWNER_GROUP: &str = "(r.?apiVersion.orValue('').contains('/') ? r.apiVersion.split('/')[0] : '')";
const ROOT: &FieldPath = path![];
const GATES_PATH: &FieldPath = path!["spec", "schedulingGates"];

/// The conditions that depend on which kinds there are.
#[derive(Clone, Copy)]
pub struct KindConditions<'a>(pub &'a KueueConfig);

impl KindConditions<'_> {
    /// Whether the request is for a kind whose descriptor satisfies `predicate`.
    pub fn is_kind(self, predicate: impl Fn(&Descriptor) -> bool) -> String {
        self.match_kind(|descriptor| predicate(descriptor).then(|| "true".to_owned()))
    }

    pub fn is_pod(self) -> String {
        self.is_kind(Descriptor::is_pod)
    }

    pub fn is_serving(self) -> String {
        self.is_kind(Descriptor::is_serving)
    }

    /// Whether the expression that `get_condition` returns for the request's kind is true.
    fn match_kind(self, get_condition: impl Fn(&Descriptor) -> Option<String>) -> String {
        // Kinds with the same condition share one test.
        let mut groups: Vec<(String, Vec<&str>)> = Vec::new();
        for job_type in self.0.list_all_types() {
            let Some(condition) = get_condition(job_type) else { continue };
            match groups.iter_mut().find(|(existing, _)| *existing == condition) {
                Some((_, kinds)) => kinds.push(&job_type.kind),
                None => groups.push((condition, vec![&job_type.kind])),
            }
        }
        // A conditional stops at the request's kind, which for Pods and Jobs comes first.
        let branches = groups.iter().map(|(condition, kinds)| {
            format!("request.kind.kind in {} ? ({condition}) : ", Value::from(kinds.clone()))
        });
        format!("({}false)", branches.collect::<String>())
    }

    /// Each path once. A field that a kind does not have is absent from its objects, so no test of the kind is needed.
    fn list_paths(self, get_path: impl Fn(&Descriptor) -> Option<&'static FieldPath>) -> Vec<&'static FieldPath> {
        let mut paths = Vec::new();
        for path in self.0.list_reviewed_types().filter_map(|job_type| get_path(job_type)) {
            if !paths.contains(&path) {
                paths.push(path);
            }
        }
        paths
    }

    /// On the object or its Pod template, old or new. `test` is an expression of the key `k`.
    fn has_key(self, test: &str) -> String {
        let paths = [ROOT].into_iter().chain(self.list_paths(|descriptor| descriptor.template_path));
        let maps: Vec<_> = paths
            .flat_map(|path| Map::BOTH.map(|map| format!("{}.orValue({{}})", select_map("o", path, map))))
            .collect();
        format!(
            "[object, oldObject].exists(o, o != null && [{}].exists(m, size(m) > {MAX_KEYS} || m.exists(k, {test})))",
            maps.join(", ")
        )
    }

    pub fn has_kueue_key(self) -> String {
        self.has_key(&format!("k.startsWith('{PREFIX}')"))
    }

    /// Also true of a key that may be a typo of one of Kueue's.
    pub fn mentions_kueue(self) -> String {
        self.has_key("k.contains('kueue')")
    }

    fn is_suspended(self, object: &str) -> String {
        self.match_kind(|descriptor| {
            Some(format!("{}.orValue(false) == true", descriptor.get_suspend_path()?.to_cel(object)))
        })
    }

    /// Whether an update resumes a job or removes one of Kueue's scheduling gates from a Pod.
    pub fn releases_pods(self) -> String {
        let [gates, old_gates] = ["object", "oldObject"].map(list_gates);
        format!(
            "({} ? {old_gates}.exists(g, g.?name.orValue('').startsWith('{PREFIX}') && !(g in {gates})) : {} && !{})",
            self.is_pod(),
            self.is_suspended("oldObject"),
            self.is_suspended("object")
        )
    }

    /// Whether the mutating webhook could revert a part of an update of a job or a Pod.
    pub fn may_need_reverting(self) -> String {
        let [has_hash, had_hash] =
            ["object", "oldObject"].map(|object| has_entry(object, ROOT, Map::Annotation, Key::RoleHash));
        let joins_queue = format!("{} && !{}", has_queue_label("object"), has_queue_label("oldObject"));
        let adds_pods = self.match_kind(|descriptor| {
            if !descriptor.has(Capability::Parallelism) {
                return descriptor
                    .get_suspend_path()
                    .and_then(|_| changes_any(descriptor.pod_set_fields.iter().copied().cloned()));
            }
            let counts = [path!["spec", "parallelism"], path!["spec", "completions"]];
            let counts = counts.into_iter().cloned();
            let gates = descriptor
                .template_path
                .filter(|_| descriptor.has(Capability::ElasticGate))
                .map(|path| path.join(GATES_PATH));
            changes_any(counts.chain(gates))
        });
        format!(
            "({} || ({} ? {had_hash} && !{has_hash} : {adds_pods} || {joins_queue}))",
            self.releases_pods(),
            self.is_pod()
        )
    }

    /// Whether a serving workload's template sets `nodeName`.
    pub fn has_bound_template(self) -> String {
        self.match_kind(|descriptor| {
            let is_bound = |path: &FieldPath| {
                format!("{}.orValue('') != ''", path.join(path!["spec", "nodeName"]).to_cel("object"))
            };
            descriptor.is_serving().then(|| join_any(descriptor.list_template_paths().map(is_bound)))
        })
    }

    /// Whether an update changes Kueue's keys, the controller, or the Pods that are requested or may run.
    pub fn changes_reviewed_fields(self) -> String {
        let [labels, annotations] = Map::BOTH.map(|map| {
            let lacks_key = |a, b| format!("{a}.exists(k, k.contains('kueue') && (!(k in {b}) || {a}[k] != {b}[k]))");
            let [new, old] = ["object", "oldObject"].map(|object| select_map(object, ROOT, map));
            format!(
                "[{new}.orValue({{}})].exists(a, [{old}.orValue({{}})].exists(b, \
                a != b && (size(a) + size(b) > {MAX_KEYS} || {} || {})))",
                lacks_key("a", "b"),
                lacks_key("b", "a"),
            )
        });
        let pod_sets = self.match_kind(|descriptor| changes_any(descriptor.pod_set_fields.iter().copied().cloned()));
        join_any([labels, annotations, gains_controller(), self.releases_pods(), pod_sets])
    }

    /// A DaemonSet's or a mirror Pod that names no queue, before and after, and is created by an authorized requester.
    pub fn is_node_daemon(self) -> String {
        let controllers = list_controllers("o");
        let is_owned = format!(
            "{controllers}.exists(r, r.?kind.orValue('') == 'DaemonSet' && (!{IS_CREATION} || {}))",
            may_update_status(OWNER_GROUP, "'daemonsets'")
        );
        // A controller copies any annotation from a template, and may itself be allowed to patch Nodes.
        let is_mirror = format!(
            "o.?metadata.?annotations[?'kubernetes.io/config.mirror'].hasValue() && {controllers}.all(r, r.?kind.orValue('') == 'Node') \
            && (!{IS_CREATION} || authorizer.group('').resource('nodes').name(o.?spec.?nodeName.orValue('')).check('patch').allowed())"
        );
        format!(
            "({} && [object, oldObject].all(o, o == null || ({is_owned} || {is_mirror}) && {}))",
            self.is_pod(),
            names_no_queue("o")
        )
    }

    /// A Pod or child job that its controller writes for an admitted job. Kueue labels the templates on admission, so the
    /// old version of a child job has no label yet. `extra_users` need no call to the authorizer.
    pub fn is_admitted_work(self, extra_users: &[String], get_plural: impl Fn(&JobType) -> Option<String>) -> String {
        let is_sent_by_parent = |child: &Descriptor, is_selected: &dyn Fn(&JobType) -> bool| {
            // An external framework's children are not known, so its Pods are assumed.
            let is_parent = |parent: &JobType| {
                parent.children.iter().any(|other| other.api == child.api) || (child.is_pod() && parent.is_external())
            };
            let parents =
                self.0.job_types().filter(|parent| parent.is_enabled() && is_parent(parent) && is_selected(parent));
            let parents: Vec<_> = parents.filter_map(|parent| Some((&**parent, get_plural(parent)?))).collect();
            is_sent_by_owner(&parents, extra_users)
        };
        self.match_kind(|child| {
            let has_label = |path| has_entry("object", path, Map::Label, Key::PodSet);
            if !child.is_pod() {
                // Without a template to show the admission, a child that names a queue may be a job of its own.
                let is_labelled = match child.list_template_paths().next() {
                    Some(_) => join_any(child.list_template_paths().map(has_label)),
                    None => names_no_queue("object"),
                };
                let by_parent =
                    is_sent_by_parent(child, &|_| true).map(|is_sent| format!("{is_labelled} && {is_sent}"));
                let conditions = Vec::from_iter(by_parent.into_iter().chain(self.is_delegated(child)));
                return (!conditions.is_empty()).then(|| join_any(conditions));
            }
            let with_own_labels =
                is_sent_by_parent(child, &|parent| !parent.has(Capability::CopiesLabels)).map(|is_sent| {
                    format!("[object, oldObject].all(o, o == null || {}) && {is_sent}", names_no_queue("o"))
                });
            let with_copied_labels = is_sent_by_parent(child, &|parent| parent.has(Capability::CopiesLabels));
            let has_driver_pods = |parent: &Arc<JobType>| {
                parent.is_handled() && parent.has(Capability::PodsOwnChildren) && !parent.children.is_empty()
            };
            let by_driver = self.0.job_types().any(has_driver_pods).then(is_sent_by_owner_pod);
            let is_sent = join_any([with_own_labels, with_copied_labels, by_driver].into_iter().flatten());
            // A Pod that must be gated, or that was, is a job of its own.
            let is_own_job = join_any([
                has_entry("o", ROOT, Map::Label, Key::Managed),
                has_entry("o", ROOT, Map::Annotation, Key::SuspendingParent),
            ]);
            // No webhook with `failurePolicy: Ignore` selects a Pod with the Job's label, so another parent may not use it.
            let has_job_label = format!("{}[?'{JOB_NAME_LABEL}'].hasValue()", select_map("object", ROOT, Map::Label));
            Some(format!(
                "{} && {is_sent} && [object, oldObject].all(o, o == null || !{is_own_job}) \
                && (!{has_job_label} || {IS_OWNED_BY_JOB})",
                has_label(ROOT)
            ))
        })
    }

    /// A new serving workload that is part of another one. Nothing changes it, and each of its Pods is gated.
    fn is_delegated(self, descriptor: &Descriptor) -> Option<String> {
        let template = descriptor.template_path.filter(|_| descriptor.has(Capability::DelegatesToParent))?;
        let parents =
            self.0.job_types().filter(|parent| parent.is_enabled() && parent.has(Capability::WorkloadPerGroup));
        let names = Value::from_iter(parents.filter_map(|parent| parent.framework));
        Some(format!(
            "{IS_CREATION} && {}.orValue('') in {names}",
            select_entry("object", template, Map::Annotation, Key::SuspendingParent)
        ))
    }

    /// Whether a serving workload's templates already have everything that mutation would give them.
    pub fn is_template_marked(self) -> String {
        self.match_kind(|descriptor| {
            let Suspension::PodTemplates(name) = descriptor.suspension else { return None };
            let is_marked = |template: &FieldPath| {
                let parent = select_entry("object", template, Map::Annotation, Key::SuspendingParent);
                if descriptor.has(Capability::DelegatesToParent) {
                    return format!("{parent}.orValue('') != ''");
                }
                let [queue, priority_class] = [Key::QueueName, Key::PriorityClass].map(|key| {
                    let [own, copy] = [ROOT, template].map(|path| select_entry("object", path, Map::Label, key));
                    format!("({own}.orValue('') == '' || {own} == {copy})")
                });
                let (map, key) = if descriptor.has(Capability::WorkloadPerPod) {
                    (Map::Label, Key::Managed)
                } else {
                    (Map::Annotation, Key::PodGroupServing)
                };
                let marker = select_entry("object", template, map, key);
                format!(
                    "{parent}.orValue('') == {} && {marker}.orValue('') == 'true' && {queue} && {priority_class}",
                    to_literal(name)
                )
            };
            let templates = descriptor
                .list_template_paths()
                .map(|path| format!("(!{}.hasValue() || {})", path.to_cel("object"), is_marked(path)));
            Some(templates.collect::<Vec<_>>().join(" && "))
        })
    }

    /// False only for a kind with one Pod spec, if `test` is false for the path of that spec.
    fn test_only_pod_spec(self, test: impl Fn(&FieldPath) -> String) -> String {
        let fails_test = self.match_kind(|descriptor| {
            let template_path = descriptor.template_path.or(descriptor.is_pod().then_some(ROOT))?;
            Some(format!("!({})", test(&template_path.field("spec"))))
        });
        format!("!{fails_test}")
    }

    pub fn may_request_any(self, resources: &[String]) -> String {
        self.test_only_pod_spec(|spec| {
            let [containers, init] = ["containers", "initContainers"].map(|list| spec.field(list).to_cel("object"));
            format!(
                "[{containers}.orValue([]), {init}.orValue([])].exists(l, l.exists(c, {}.exists(n, \
                 c.?resources.?requests[?n].hasValue() || c.?resources.?limits[?n].hasValue())))",
                Value::from(resources)
            )
        })
    }

    pub fn may_have_other_pod_class(self, classes: &[String]) -> String {
        let allowed = Value::from_iter(classes.iter().map(String::as_str).chain([""]));
        self.test_only_pod_spec(|spec| {
            format!("!({}.orValue('') in {allowed})", spec.field("priorityClassName").to_cel("object"))
        })
    }

    /// Whether a new object is already suspended, gated or marked.
    pub fn is_waiting(self) -> String {
        let is_gated = format!("{}.exists(g, g.?name.orValue('') == '{ADMISSION_GATE}')", list_gates("object"));
        format!("({} ? {is_gated} : {} || {})", self.is_pod(), self.is_suspended("object"), self.is_template_marked())
    }
}

/// A JSON string is also a CEL string.
fn to_literal(text: &str) -> String {
    Value::from(text).to_string()
}

fn join_any(conditions: impl IntoIterator<Item = String>) -> String {
    let conditions = Vec::from_iter(conditions);
    if conditions.is_empty() { "false".to_owned() } else { format!("({})", conditions.join(" || ")) }
}

/// None without paths.
fn changes_any(paths: impl Iterator<Item = FieldPath>) -> Option<String> {
    let changes: Vec<_> =
        paths.map(|path| format!("{} != {}", path.to_cel("object"), path.to_cel("oldObject"))).collect();
    (!changes.is_empty()).then(|| join_any(changes))
}

/// `path` is that of the object or template that has the metadata.
fn select_map(object: &str, path: &FieldPath, map: Map) -> String {
    path.field("metadata").field(map.field()).to_cel(object)
}

fn select_entry(object: &str, path: &FieldPath, map: Map, key: Key) -> String {
    format!("{}[?'{key}']", select_map(object, path, map))
}

fn has_entry(object: &str, path: &FieldPath, map: Map, key: Key) -> String {
    format!("{}.hasValue()", select_entry(object, path, map, key))
}

fn list_gates(object: &str) -> String {
    format!("{}.orValue([])", GATES_PATH.to_cel(object))
}

pub fn has_queue_label(object: &str) -> String {
    has_entry(object, ROOT, Map::Label, Key::QueueName)
}

pub fn removes_queue_label() -> String {
    format!("({} && !{})", has_queue_label("oldObject"), has_queue_label("object"))
}

/// Whether none of an object's own keys has Kueue queue it.
fn names_no_queue(object: &str) -> String {
    let entries = [
        (Map::Label, Key::QueueName),
        (Map::Label, Key::Managed),
        (Map::Annotation, Key::QueueName),
        (Map::Annotation, Key::SuspendingParent),
    ];
    format!("!{}", join_any(entries.map(|(map, key)| has_entry(object, ROOT, map, key))))
}

/// Whether the object's own labels match a selector.
pub fn matches_labels(selector: &Selector) -> String {
    let to_condition = |Requirement { key, operator, values }: &Requirement| {
        let label = path!["metadata", "labels"].key(key).to_cel("object");
        let is_listed = format!("({label}.hasValue() && {label}.value() in {})", Value::from(values.clone()));
        match operator {
            Operator::In => is_listed,
            Operator::NotIn => format!("!{is_listed}"),
            Operator::Exists => format!("{label}.hasValue()"),
            _ => format!("!{label}.hasValue()"),
        }
    };
    format!("({})", selector.0.iter().map(to_condition).chain(["true".to_owned()]).collect::<Vec<_>>().join(" && "))
}

pub fn is_sent_by<'a>(usernames: impl IntoIterator<Item = &'a str>) -> String {
    format!("(request.userInfo.username in {})", Value::from_iter(usernames))
}

pub fn is_sent_by_pod_controller() -> String {
    is_sent_by(POD_CONTROLLER_USERS)
}

pub fn is_exempt(users: &[String], groups: &[String]) -> String {
    let is_member = format!("request.userInfo.?groups.orValue([]).exists(g, g in {})", Value::from(groups));
    join_any([is_sent_by(users.iter().map(String::as_str)), is_member])
}

fn list_controllers(object: &str) -> String {
    format!("{object}.?metadata.?ownerReferences.orValue([]).filter(r, r.?controller.orValue(false))")
}

pub fn has_controller() -> String {
    format!("(size({}) > 0)", list_controllers("object"))
}

/// For an update.
pub fn gains_controller() -> String {
    format!("{}.exists(r, !(r in oldObject.?metadata.?ownerReferences.orValue([])))", list_controllers("object"))
}

/// Whether the requester may update the status of the owner `r`. The arguments are CEL expressions.
fn may_update_status(group: &str, plural: &str) -> String {
    format!(
        "authorizer.group({group}).resource({plural}).subresource('status').namespace(request.namespace)\
        .name(r.?name.orValue('')).check('update').allowed()"
    )
}

/// Whether the requester is the object's controller, which is one of `owners`. None without owners.
fn is_sent_by_owner(owners: &[(&JobType, String)], extra_users: &[String]) -> Option<String> {
    let resources =
        owners.iter().map(|(owner, plural)| (&*owner.kind, [split_api_version(&owner.api_version).0, plural]));
    let users = owners.iter().flat_map(|(owner, _)| owner.controller_users).copied();
    (!owners.is_empty()).then(|| {
        format!(
            "[{}].exists(owners, {}.exists(r, r.?kind.orValue('') in owners && ({} || {})))",
            Value::from_iter(resources),
            list_controllers("object"),
            is_sent_by(users.chain(extra_users.iter().map(String::as_str))),
            may_update_status("owners[r.kind][0]", "owners[r.kind][1]")
        )
    })
}

/// Whether the requester's token is bound to the Pod that controls the object.
fn is_sent_by_owner_pod() -> String {
    let uids = "request.userInfo.?extra[?'authentication.kubernetes.io/pod-uid'].orValue([])";
    format!("{}.exists(r, r.?kind.orValue('') == 'Pod' && r.?uid.orValue('') in {uids})", list_controllers("object"))
}

/// Whether the requester is the object's controller, which is of one of these kinds. Each comes with its plural.
pub fn is_sent_by_controller<'a>(plurals: impl IntoIterator<Item = (&'a str, String)>) -> String {
    let plurals = Value::from_iter(plurals);
    let is_authorized = may_update_status(OWNER_GROUP, "plurals[r.kind]");
    format!(
        "[{plurals}].exists(plurals, {}.exists(r, r.?kind.orValue('') in plurals && {is_authorized}))",
        list_controllers("object")
    )
}
