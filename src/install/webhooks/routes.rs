//! Which objects each webhook matches, and its `failurePolicy`. docs/guarantees.md has this as a table.
//!
//! With one exception no object matches two routes of one configuration, and what a route's patch adds cannot make it match a later one.
//!
//! Each match condition makes the API server convert the object, and a call costs several times that. So the common
//! requests are sorted by `objectSelector` to one route per phase, and a Pod that a built-in controller creates for
//! unqueued work or an admitted Job matches none.

use std::sync::Arc;

use k8s_openapi::api::admissionregistration::v1::RuleWithOperations;
use kube::api::{ApiResource, GroupVersionKind};
use serde_json::Value;

use super::conditions::*;
use super::configuration::Configuration;
use super::constraint_scopes::{list_constraint_scopes, list_size_limited_namespaces};
use super::inputs::WebhookInputs;
use super::namespace_partition::{NamespacePartition, intersect_selectors};
use super::queue_objects;
use super::route::{FailurePolicy, Route};
use crate::job::keys::Key;
use crate::job::names::split_api_version;
use crate::job::selector::Operator;
use crate::job::{Descriptor, Role};
use crate::settings::{Constraint, JobType, Settings, Severity, Support};
use FailurePolicy::{Fail, Ignore};

const CREATE: &[&str] = &["CREATE"];
const UPDATE: &[&str] = &["UPDATE"];
const CREATE_AND_UPDATE: &[&str] = &["CREATE", "UPDATE"];
const NO_OPERATIONS: &[&str] = &[];

/// The controllers of Deployments, of StatefulSets and DaemonSets, and of Jobs add one of these to each Pod.
const CONTROLLER_LABELS: [&str; 3] = ["pod-template-hash", "controller-revision-hash", JOB_NAME_LABEL];

pub struct Routes<'a> {
    inputs: &'a WebhookInputs<'a>,
    partition: &'a NamespacePartition,
    kinds: KindConditions<'a>,
    is_kueue: String,
    /// CEL: the request is a creation, or an update that a rule could apply to.
    needs_review: String,
    /// CEL: the object needs `failurePolicy: Fail` in every namespace, unless it is admitted work or a node daemon.
    must_fail_closed: String,
    is_admitted: String,
    is_daemon: String,
}

impl<'a> Routes<'a> {
    pub fn new(inputs: &'a WebhookInputs<'a>, partition: &'a NamespacePartition) -> Self {
        let config = &inputs.settings.kueue;
        let kinds = KindConditions(config);
        let (is_kueue, has_key) = (is_sent_by([&*config.user]), kinds.has_kueue_key());
        Routes {
            inputs,
            partition,
            kinds,
            needs_review: format!("({IS_CREATION} || !{is_kueue} && {})", kinds.changes_reviewed_fields()),
            must_fail_closed: match config.manage_all {
                // An update marks the template of a serving workload that names no queue, and every job waits for Kueue.
                true => {
                    format!("(!{IS_CREATION} && ({} || {}) || {has_key})", kinds.is_serving(), kinds.releases_pods())
                }
                false => format!("({has_key} || !{IS_CREATION} && {})", kinds.has_bound_template()),
            },
            is_admitted: kinds
                .is_admitted_work(&inputs.registration_options.job_controllers, |job| get_plural(inputs, job)),
            is_daemon: kinds.is_node_daemon(),
            is_kueue,
        }
    }

    pub fn list_routes(&self, configuration: Configuration) -> Vec<Route> {
        match configuration {
            Configuration::Mutating => self.build_mutating_routes(),
            Configuration::Validating => self.build_validating_routes(),
            Configuration::LastMutating => {
                let named = self.build_route("last.", Fail, self.build_new_job_rules()).with_label(Key::QueueName);
                vec![named.with_label_requirement(Key::QueueName, Operator::NotIn, &[""]).with_condition(format!(
                    "!{} && !{}",
                    self.kinds.is_waiting(),
                    self.is_admitted
                ))]
            }
        }
    }

    fn build_mutating_routes(&self) -> Vec<Route> {
        let Routes { is_kueue, is_admitted, must_fail_closed, .. } = self;
        let get_operations = |job: &JobType| match job {
            _ if job.is_pod() => NO_OPERATIONS,
            _ if job.is_serving() => CREATE_AND_UPDATE,
            _ => CREATE,
        };
        let is_queued =
            if self.inputs.settings.kueue.manage_all { "true".to_owned() } else { has_queue_label("object") };
        // Its Pods run unqueued already, so an outage that skips the repair loses nothing.
        let needs_repair = format!(
            "!{is_kueue} && !{} && {is_queued} && !{}",
            self.kinds.changes_reviewed_fields(),
            self.kinds.is_template_marked()
        );
        let mut routes = self.build_fail_closed_routes(self.build_handled_rules(get_operations));
        let exempt_rules =
            self.build_handled_rules(|job| if is_batch_job(job) { NO_OPERATIONS } else { get_operations(job) });
        routes.push(
            self.build_route("exempt.", Ignore, exempt_rules)
                .with_condition(format!("{IS_CREATION} ? {is_admitted} : {needs_repair}")),
        );
        routes.extend(self.build_admitted_child_routes());
        routes.extend(self.build_routes_without_key("true"));
        let job_updates =
            self.build_handled_rules(|job| if job.get_suspend_path().is_some() { UPDATE } else { NO_OPERATIONS });
        let pod_updates = self.build_handled_rules(|job| if job.is_pod() { UPDATE } else { NO_OPERATIONS });
        let may_need_reverting = format!("!{is_kueue} && {}", self.kinds.may_need_reverting());
        routes.extend([
            self.build_route("job-updates.", Fail, job_updates)
                .with_condition(format!("{may_need_reverting} && {must_fail_closed} && !{is_admitted}")),
            // The label avoids evaluating the condition on other Pods' updates. The validating webhook receives those.
            self.build_route("pod-updates.", Fail, pod_updates)
                .with_label(Key::Managed)
                .with_condition(may_need_reverting),
        ]);
        routes
    }

    fn build_validating_routes(&self) -> Vec<Route> {
        let Routes { needs_review, must_fail_closed, is_admitted, is_daemon, .. } = self;
        let (mentions_kueue, needs_validation) = (self.kinds.mentions_kueue(), self.build_validation_condition());
        let all_but_new_pods = self.build_handled_rules(|job| if job.is_pod() { UPDATE } else { CREATE_AND_UPDATE });
        let is_fail_open_update = format!(
            "!{IS_CREATION} && !{must_fail_closed} && ({needs_validation} || {})",
            format_args!(
                "{} && ({} || {} || {})",
                has_controller(),
                gains_controller(),
                self.kinds.releases_pods(),
                self.kinds.is_kind(|job| job.get_suspend_path().is_some())
            )
        );
        let exempt =
            format!("{needs_review} && ({is_admitted} || ({is_daemon} ? {mentions_kueue} : {is_fail_open_update}))");
        let exempt_rules =
            self.build_handled_rules(|job| if job.is_pod() || is_batch_job(job) { UPDATE } else { CREATE_AND_UPDATE });
        let mut routes = self.build_fail_closed_routes(all_but_new_pods);
        routes.extend([
            self.build_route("exempt.", Ignore, exempt_rules).with_condition(exempt),
            self.build_route("exempt-daemons.", Ignore, self.build_new_pod_rules())
                .without_label(Key::QueueName)
                .without_labels(&CONTROLLER_LABELS)
                .with_condition(format!("!{} && {is_daemon} && {mentions_kueue}", is_sent_by_pod_controller())),
        ]);
        routes.extend(self.build_admitted_child_routes());
        routes.extend(self.build_routes_without_key(&needs_validation));

        routes.extend(self.build_subresource_routes());
        routes.extend(self.build_constraint_routes());

        let mut others = self.build_rules(|job| {
            if job.is_metadata_only() && job.is_enabled() { CREATE_AND_UPDATE } else { NO_OPERATIONS }
        });
        let disabled =
            self.build_rules(|job| if job.support == Support::Disabled { CREATE_AND_UPDATE } else { NO_OPERATIONS });
        let wrappers = self
            .build_rules(|job| if matches!(job.role, Role::Wrapper(_)) { CREATE_AND_UPDATE } else { NO_OPERATIONS });
        let all = [self.build_handled_rules(|_| CREATE_AND_UPDATE), others.clone(), wrappers.clone(), disabled.clone()]
            .concat();
        let may_target_kueue = format!(
            "!({} && {}) && {needs_review} && ({} || {mentions_kueue})",
            is_sent_by_pod_controller(),
            self.kinds.is_pod(),
            self.kinds.is_kind(|job| matches!(job.role, Role::Wrapper(_)))
        );
        routes.push(self.build_unmutated_kinds_route());
        others.extend(wrappers);
        routes.extend([
            self.build_route("other-kinds.", Ignore, others).with_condition(needs_review.clone()),
            self.build_route("disabled-kinds.", Ignore, disabled).with_condition(may_target_kueue.clone()),
            self.build_route("unmanaged.", Ignore, all)
                .with_namespaces(&self.partition.unmanaged)
                .with_condition(may_target_kueue),
            self.build_route("queue-objects.", Ignore, queue_objects::build_rules())
                .with_condition(queue_objects::build_condition(&self.inputs.settings.kueue)),
        ]);
        routes
    }

    /// Routes for the new Pods and Jobs of admitted work. A Job's own Pods are not reviewed.
    fn build_admitted_child_routes(&self) -> Vec<Route> {
        let build_job_route = |name: &str| {
            let rules = self.build_handled_rules(|job| if is_batch_job(job) { CREATE } else { NO_OPERATIONS });
            self.build_route(name, Ignore, rules).with_condition(self.is_admitted.clone())
        };
        let mut routes = vec![
            self.build_route("exempt-pods.", Ignore, self.build_new_pod_rules())
                .with_label(Key::PodSet)
                .without_label(JOB_NAME_LABEL)
                .with_condition(format!("!{IS_OWNED_BY_JOB} && {}", self.is_admitted)),
            build_job_route("exempt-jobs.").without_label(Key::QueueName),
        ];
        // Most Jobs that name a queue have no parent. Any other parent passes on only a queue that it is in itself.
        let mut earlier_labels = Vec::new();
        for parent in self.inputs.settings.kueue.job_types().filter(|parent| parent.is_enabled()) {
            let Some(label) = parent.child_job_label else { continue };
            let route = build_job_route(&format!("exempt-{}-jobs.", parent.kind.to_lowercase()));
            routes.push(route.with_label(Key::QueueName).with_label(label).without_labels(&earlier_labels));
            earlier_labels.push(label);
        }
        routes
    }

    /// Matches what Kueue's own webhooks would let run without quota where every job is queued. These few requests also
    /// match the `other-kinds` or `disabled-kinds` webhook, which would otherwise have to repeat the namespace lists.
    fn build_unmutated_kinds_route(&self) -> Route {
        let config = &self.inputs.settings.kueue;
        let is_enabled = |job: &JobType| job.is_metadata_only() && job.is_enabled();
        let is_disabled = |job: &JobType| !job.is_pod() && job.support == Support::Disabled;
        let rules =
            self.build_rules(|job| if is_enabled(job) || is_disabled(job) { CREATE_AND_UPDATE } else { NO_OPERATIONS });
        let enabled_kinds = Value::from_iter(config.job_types().filter(|job| is_enabled(job)).map(|job| &*job.kind));
        let has_new_controller = format!("({IS_CREATION} ? {} : {})", has_controller(), gains_controller());
        let lacks_queue = match self.requires_queues() {
            true => format!("({IS_CREATION} ? !{} : {})", has_queue_label("object"), removes_queue_label()),
            false => format!("!{IS_CREATION} && {}", removes_queue_label()),
        };
        let condition = format!(
            "!{} && ({has_new_controller} || request.kind.kind in {enabled_kinds} && {lacks_queue}) && !{}",
            self.is_kueue,
            self.is_sent_by_controller()
        );
        self.build_route("other-kinds-queued.", Fail, rules)
            .with_namespaces(&self.partition.queued)
            .with_condition(condition)
    }

    /// Matches what a denying constraint could match, and no other route fails closed for. These requests may also
    /// match a webhook with `failurePolicy: Ignore`, which would otherwise have to repeat the namespace lists.
    fn build_constraint_routes(&self) -> Vec<Route> {
        let (config, has_key) = (&self.inputs.settings.kueue, self.kinds.has_kueue_key());
        let is_enabled = |job: &JobType| job.support == Support::Enabled;
        let get_inner_type = |job: &JobType| match job.role {
            Role::Wrapper(inner) | Role::OwnerLink(inner) => config.job_type(inner.api.api_version, inner.api.kind),
            _ => config.job_type(&job.api_version, &job.kind),
        };
        let is_constrained = |job: &&Arc<JobType>| get_inner_type(job).is_some_and(|inner| is_enabled(inner));
        let parents = config.list_all_types().filter(is_constrained).filter(|job| !job.is_pod());
        let is_child =
            is_sent_by_controller(parents.filter_map(|job| Some((&*job.kind, get_plural(self.inputs, job)?))));
        let is_handled = self.kinds.is_kind(|job| matches!(job.role, Role::Job));

        let mut routes = Vec::new();
        for (index, (scope, namespaces)) in list_constraint_scopes(self.inputs.settings).into_iter().enumerate() {
            let get_operations = |job: &JobType| {
                let Some(inner) = get_inner_type(job).filter(|inner| is_enabled(inner)) else { return NO_OPERATIONS };
                let is_listed =
                    scope.kinds.as_ref().is_none_or(|kinds| kinds.contains(&job.kind) || kinds.contains(&inner.kind));
                match () {
                    () if !is_listed || (job.is_handled() && !scope.includes_unqueued) => NO_OPERATIONS,
                    () if job.is_pod() => CREATE,
                    () => CREATE_AND_UPDATE,
                }
            };
            let mut conditions = scope.conditions.clone();
            conditions.push(format!(
                "{} && !({is_handled} && {has_key}) && !{} && !{is_child}",
                self.needs_review, self.is_daemon
            ));
            let route =
                self.build_route(&format!("constraints-{}.", index + 1), Fail, self.build_rules(get_operations));
            routes.push(route.with_namespaces(&namespaces).with_condition(conditions.join(" && ")));
        }
        let subresources = [self.build_scale_rules(), vec![build_rule("v1", "pods/resize", UPDATE)]].concat();
        routes.push(
            self.build_route("constraints-size.", Fail, subresources)
                .with_namespaces(&list_size_limited_namespaces(self.inputs.settings))
                .with_condition(format!("{} ? !{has_key} : {SCALES_ABOVE_ZERO}", self.kinds.is_pod())),
        );
        routes
    }

    fn build_scale_rules(&self) -> Vec<RuleWithOperations> {
        let scaled_types =
            self.inputs.settings.kueue.job_types().filter(|job| job.scale_path.is_some() && job.is_enabled());
        scaled_types.map(|job| build_rule(&job.api_version, &format!("{}/scale", job.api.plural), UPDATE)).collect()
    }

    fn build_subresource_routes(&self) -> [Route; 4] {
        let scale = self.build_scale_rules();
        // A Job's Pods can be resized whether or not Kueue manages Pods.
        let (resize, has_key) = (vec![build_rule("v1", "pods/resize", UPDATE)], self.kinds.has_kueue_key());
        [
            // A Scale has no labels, so only its namespace can show that the StatefulSet is not queued.
            self.build_route("scale.", Fail, scale.clone())
                .with_namespaces(&self.partition.with_queues)
                .with_condition(SCALES_ABOVE_ZERO.to_owned()),
            self.build_route("scale-exempt.", Ignore, scale)
                .with_namespaces(&self.partition.without_queues)
                .with_condition(SCALES_ABOVE_ZERO.to_owned()),
            self.build_route("resize.", Fail, resize.clone()).with_condition(has_key.clone()),
            self.build_route("resize-exempt.", Ignore, resize)
                .with_condition(format!("!{has_key} && {}", has_controller())),
        ]
    }

    fn is_sent_by_controller(&self) -> String {
        let job_types = self.inputs.settings.kueue.job_types();
        is_sent_by_controller(job_types.filter_map(|job| Some((&*job.kind, get_plural(self.inputs, job)?))))
    }

    fn requires_queues(&self) -> bool {
        let policy = &self.inputs.settings.policy;
        let mut namespace_policies = policy.namespaces.iter().map(Some).chain([None]);
        namespace_policies
            .any(|namespace_policy| policy.severity(namespace_policy, "queue-required") == Some(Severity::Deny))
    }

    /// Routes with `failurePolicy: Fail` for objects that have a Kueue key: new Pods, and those that `rules` match.
    fn build_fail_closed_routes(&self, rules: Vec<RuleWithOperations>) -> Vec<Route> {
        let Routes { needs_review, must_fail_closed, is_admitted, is_daemon, .. } = self;
        let condition = format!("{must_fail_closed} && !{is_admitted} && !{is_daemon}");
        vec![
            self.build_route("", Fail, rules).with_condition(format!("{needs_review} && {condition}")),
            self.build_route("pods.", Fail, self.build_new_pod_rules())
                .with_label(Key::QueueName)
                .without_label(Key::PodSet),
            // Some operators copy the queue label to the Pods of an admitted job.
            self.build_route("child-pods.", Fail, self.build_new_pod_rules())
                .with_label(Key::QueueName)
                .with_label(Key::PodSet)
                .with_condition(format!("!{is_admitted}")),
            self.build_route("pod-keys.", Fail, self.build_new_pod_rules())
                .without_label(Key::QueueName)
                .with_condition(condition),
        ]
    }

    /// Routes for new jobs without a Kueue key. Where they would not be queued, only those that match
    /// `unqueued_condition`.
    fn build_routes_without_key(&self, unqueued_condition: &str) -> Vec<Route> {
        let Settings { kueue: config, policy } = self.inputs.settings;
        // An admitted child job may have its keys only in nested templates.
        let mut has_no_key = format!(
            "!{} && !({} ? {} : {})",
            self.kinds.has_kueue_key(),
            self.kinds.is_pod(),
            self.is_daemon,
            self.is_admitted
        );
        if let Some(selector) = &policy.excluded_pod_selector {
            has_no_key = format!("!({} && {}) && {has_no_key}", self.kinds.is_pod(), matches_labels(selector));
        }
        let route = |name: &str, failure_policy, rules| {
            self.build_route(name, failure_policy, rules).without_label(Key::QueueName).without_label(Key::PodSet)
        };
        let new_jobs_of = |is_included: &dyn Fn(&JobType) -> bool| {
            self.build_rules(|job| if is_queued_by_itself(job) && is_included(job) { CREATE } else { NO_OPERATIONS })
        };
        let unscoped = new_jobs_of(&|job| config.webhook_scopes.iter().all(|scope| scope.kind != job.kind));
        let mut routes = vec![
            route("queued.", Fail, unscoped).with_namespaces(&self.partition.queued).with_condition(has_no_key.clone()),
        ];
        // An outage must not block objects that the administrator has excluded from Kueue's own webhooks.
        for scope in &config.webhook_scopes {
            let name = format!("queued-{}s.", scope.kind.to_lowercase());
            let mut scoped =
                route(&name, Fail, new_jobs_of(&|job| job.kind == scope.kind)).with_condition(has_no_key.clone());
            scoped.namespaces = self
                .partition
                .queued
                .iter()
                .filter_map(|selector| intersect_selectors(selector, &scope.namespace_selector))
                .collect();
            scoped.labels.extend(scope.object_selector.0.iter().cloned());
            routes.push(scoped);
        }
        let condition = format!("{unqueued_condition} && {has_no_key}");
        let unqueued = [
            route("unqueued.", Ignore, new_jobs_of(&|job| !job.is_pod())).with_condition(condition.clone()),
            route("unqueued-pods.", Ignore, new_jobs_of(&|job| job.is_pod()))
                .without_labels(&CONTROLLER_LABELS)
                .with_condition(format!("!{} && {condition}", is_sent_by_pod_controller())),
        ];
        routes.extend(unqueued.map(|route| route.with_namespaces(&self.partition.unqueued)));
        routes
    }

    /// CEL: a rule could apply to an object that has no Kueue key in its top-level metadata.
    fn build_validation_condition(&self) -> String {
        let policy = &self.inputs.settings.policy;
        let mut namespace_policies = policy.namespaces.iter().map(Some).chain([None]);
        let reports_missing_queue = namespace_policies
            .any(|namespace_policy| policy.severity(namespace_policy, "queue-required") >= Some(Severity::Warn));
        let has_constraint = policy.constraints.iter().any(Constraint::applies_to_unqueued_jobs);
        match reports_missing_queue || has_constraint || self.inputs.settings.kueue.manage_all {
            true => "true".to_owned(),
            false => format!("({} || {})", self.kinds.is_kind(has_nested_templates), self.kinds.mentions_kueue()),
        }
    }

    fn build_route(&self, name: &str, failure_policy: FailurePolicy, rules: Vec<RuleWithOperations>) -> Route {
        let namespaces = vec![self.inputs.settings.kueue.managed_namespaces.clone()];
        Route { name: name.to_owned(), failure_policy, namespaces, rules, labels: Vec::new(), condition: None }
    }

    fn build_new_pod_rules(&self) -> Vec<RuleWithOperations> {
        self.build_handled_rules(|job| if job.is_pod() { CREATE } else { NO_OPERATIONS })
    }

    /// Rules for the creation of kinds that can be queued without a parent.
    fn build_new_job_rules(&self) -> Vec<RuleWithOperations> {
        self.build_rules(|job| if is_queued_by_itself(job) { CREATE } else { NO_OPERATIONS })
    }

    /// Rules for the enabled kinds that are mutated here.
    fn build_handled_rules(&self, operations: impl Fn(&JobType) -> &'static [&'static str]) -> Vec<RuleWithOperations> {
        self.build_rules(|job| if job.is_handled() { operations(job) } else { NO_OPERATIONS })
    }

    fn build_rules(&self, operations: impl Fn(&JobType) -> &'static [&'static str]) -> Vec<RuleWithOperations> {
        let job_types = self.inputs.settings.kueue.list_all_types().filter(|job| !operations(job).is_empty());
        job_types
            .filter_map(|job| Some(build_rule(&job.api_version, &get_plural(self.inputs, job)?, operations(job))))
            .collect()
    }
}

/// None if the kind is not installed. A kind that is mutated here is listed anyway, so that its first object is reviewed.
fn get_plural(inputs: &WebhookInputs, job: &JobType) -> Option<String> {
    let (group, version) = split_api_version(&job.api_version);
    let guess_plural = || ApiResource::from_gvk(&GroupVersionKind::gvk(group, version, &job.kind)).plural;
    match inputs.catalog.map(|catalog| catalog.get(&job.api_version, &job.kind)) {
        Some(Some(resource)) => Some(resource.api_type.plural.clone()),
        Some(None) if !job.is_handled() => None,
        _ => Some(job.plural.map_or_else(guess_plural, str::to_owned)),
    }
}

/// Whether its Pod templates are at paths that the match conditions do not search for keys.
fn has_nested_templates(job: &Descriptor) -> bool {
    matches!(job.role, Role::Job) && !job.is_pod() && job.template_path.is_none()
}

fn is_batch_job(job: &JobType) -> bool {
    job.is("batch/v1", "Job")
}

fn is_queued_by_itself(job: &JobType) -> bool {
    !job.is_metadata_only() && job.support == Support::Enabled
}

fn build_rule(api_version: &str, plural: &str, operations: &[&str]) -> RuleWithOperations {
    let (group, version) = split_api_version(api_version);
    let to_list = |items: &[&str]| Some(items.iter().map(|item| (*item).to_owned()).collect());
    RuleWithOperations {
        api_groups: to_list(&[group]),
        api_versions: to_list(&[version]),
        resources: to_list(&[plural]),
        operations: to_list(operations),
        scope: Some("Namespaced".to_owned()),
    }
}
