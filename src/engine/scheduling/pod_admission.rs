//! What the API server's Priority, RuntimeClass and LimitRanger admission plugins reject in a Pod, and Kueue does not check.

use std::collections::BTreeMap;

use super::limits::LimitRanges;
use crate::engine::context::Context;
use crate::engine::lookup::LookupRequirement::Optional;
use crate::engine::lookup::LookupResult;
use crate::engine::messages::format_priority_class_fix;
use crate::engine::records::{LocalQueue, PriorityClass, RuntimeClass};
use crate::engine::resource::Resource;
use crate::job::field_path::Segment;
use crate::job::keys::MULTIKUEUE_CONTROLLER;
use crate::job::pod::Amounts;
use crate::job::quantity::Quantity;
use crate::job::{FieldPath, PodSet};
use crate::text::{escape, quote};

pub struct PodRejection {
    pub field: FieldPath,
    /// A predicate whose subject is the job.
    pub problem: String,
    pub fix: String,
}

pub fn list_pod_rejections(context: &Context, set: &PodSet, ranges: Option<&LimitRanges>) -> Vec<PodRejection> {
    let mut rejections = Vec::from_iter(find_priority_rejection(context, set));
    // The view lacks the RuntimeClass and some of the resources of these templates.
    if set.spec.is_partial {
        return rejections;
    }
    rejections.extend(find_runtime_class_rejection(context, set));
    if let Some(ranges) = ranges.filter(|_| set.derivation.is_none()) {
        rejections.extend(find_ratio_rejection(set, ranges));
        rejections.extend(find_pod_limit_rejection(context, set, ranges));
    }
    rejections
}

/// Whether MultiKueue may create the Pods in another cluster, which has classes and LimitRanges of its own.
pub fn may_run_remotely(context: &Context, queue: Option<&str>) -> bool {
    let queue = queue.and_then(|name| context.reader.get::<LocalQueue>(name, Optional).known());
    let summary = queue.and_then(|queue| context.reader.state.get_queue_summaries().get(&queue.spec.cluster_queue));
    context.job.managed_by.as_deref() == Some(MULTIKUEUE_CONTROLLER)
        || summary.is_some_and(|summary| summary.may_use_multikueue)
}

/// Every cluster has these two, though no file of its state may list them.
pub fn is_built_in_priority_class(name: &str) -> bool {
    matches!(name, "system-cluster-critical" | "system-node-critical")
}

fn find_priority_rejection(context: &Context, set: &PodSet) -> Option<PodRejection> {
    let name = &*set.spec.priority_class_name;
    if name.is_empty() || is_built_in_priority_class(name) {
        return None;
    }
    match context.reader.get::<PriorityClass>(name, Optional) {
        LookupResult::Absent => Some(PodRejection {
            field: set.get_spec_path("priorityClassName"),
            problem: format!("uses PriorityClass {}, which does not exist", quote(name)),
            fix: format_priority_class_fix(context, &Resource::PriorityClass, name),
        }),
        LookupResult::Known(class) => {
            let priority = set.spec.priority.parse::<i64>().filter(|priority| *priority != class.value)?;
            Some(PodRejection {
                field: set.get_spec_path("priority"),
                problem: format!("has the priority {priority}, but PriorityClass {} has {}", quote(name), class.value),
                fix: "Remove priority.".to_owned(),
            })
        }
        LookupResult::Unknown => None,
    }
}

fn find_runtime_class_rejection(context: &Context, set: &PodSet) -> Option<PodRejection> {
    let build_overhead_rejection = || PodRejection {
        field: set.get_spec_path("overhead"),
        problem: "has an overhead that no RuntimeClass of its Pods defines".to_owned(),
        fix: "Remove overhead.".to_owned(),
    };
    let overhead = &set.spec.overhead;
    let Some(name) = set.spec.get_runtime_class_name() else {
        return (!overhead.0.is_empty()).then(build_overhead_rejection);
    };
    let class = match context.reader.get::<RuntimeClass>(&name, Optional) {
        LookupResult::Known(class) => class,
        LookupResult::Unknown => return None,
        LookupResult::Absent => {
            return Some(PodRejection {
                field: set.get_spec_path("runtimeClassName"),
                problem: format!("uses RuntimeClass {}, which does not exist", quote(&name)),
                fix: context.reader.format_name_fix(&Resource::RuntimeClass, &name),
            });
        }
    };
    let class_overhead = &class.overhead.pod_fixed;
    let is_class_overhead = overhead.0.len() == class_overhead.len()
        && overhead.iter().all(|(resource, quantity)| class_overhead.get(resource) == Some(&quantity.amount));
    if !overhead.0.is_empty() && !is_class_overhead {
        return Some(build_overhead_rejection());
    }
    let selector: BTreeMap<String, String> = Some(set.spec.node_selector).filter(|raw| raw.is_small())?.parse()?;
    let (key, expected) = class.scheduling.find_conflict(&selector)?;
    Some(PodRejection {
        field: set.extend_spec_path([Segment::Field("nodeSelector".into()), Segment::Key(key.to_owned().into())]),
        problem: format!(
            "selects other nodes than the {}={} of RuntimeClass {}",
            escape(key),
            escape(expected),
            quote(&name)
        ),
        fix: "Remove that key from nodeSelector.".to_owned(),
    })
}

fn get_amount(amounts: &Amounts, resource: &str) -> Option<Quantity> {
    amounts.iter().find(|(name, _)| *name == resource).map(|(_, quantity)| quantity.amount)
}

fn find_ratio_rejection(set: &PodSet, ranges: &LimitRanges) -> Option<PodRejection> {
    for (&resource, &(max_ratio, range)) in &ranges.container.max_ratio {
        for (list, containers) in set.spec.list_containers() {
            for (index, container) in containers.iter().enumerate() {
                let declared_limit = get_amount(&container.resources.limits, resource);
                let limit = declared_limit.or(ranges.default_limits.get(resource).copied()).unwrap_or_default();
                let request = get_amount(&container.resources.requests, resource)
                    .or(declared_limit)
                    .or(ranges.default_requests.get(resource).copied())
                    .unwrap_or_default();
                let [limit, request] = [limit, request].map(|amount| amount.round_up_for(resource));
                if limit > Quantity::ZERO && limit <= request.saturating_mul(max_ratio) {
                    continue;
                }
                let (resource, ratio) = (escape(resource), max_ratio.to_f64() / Quantity::units(1).to_f64());
                let segments = [Segment::Field(list.into()), Segment::Index(index), Segment::Field("resources".into())];
                return Some(PodRejection {
                    field: set.extend_spec_path(segments),
                    problem: format!(
                        "violates the maxLimitRequestRatio for {resource} of LimitRange {} in container {}",
                        quote(range),
                        quote(&container.name)
                    ),
                    fix: format!("Set a {resource} limit of at most {ratio} times the request."),
                });
            }
        }
    }
    None
}

/// Before 0.19.14 and 0.20.7, Kueue compares only a Pod's requests with the maximum; the API server compares its limits too.
fn find_pod_limit_rejection(context: &Context, set: &PodSet, ranges: &LimitRanges) -> Option<PodRejection> {
    ranges.pod.max.iter().find_map(|(&resource, &(max, range))| {
        let [init_limits, limits] = set.spec.list_containers().map(|(_, containers)| {
            containers.iter().filter_map(|container| {
                get_amount(&container.resources.limits, resource).or(ranges.default_limits.get(resource).copied())
            })
        });
        // A lower bound, since it leaves out what sidecars add.
        let container_total = limits.reduce(Quantity::saturating_add).max(init_limits.max());
        let (name, formatted_max) = (escape(resource), max.format_for(resource));
        let problem = match get_amount(&set.spec.resources.limits, resource).or(container_total) {
            Some(total) if total.round_up_for(resource) > max.round_up_for(resource) => {
                format!("has a limit of {} {name} for each Pod, above", total.format_for(resource))
            }
            // An operator may add a container with a limit.
            None if context.job_type.api.is_built_in() => format!("has no {name} limit, which it needs for"),
            _ => return None,
        };
        Some(PodRejection {
            field: set.get_spec_path("containers"),
            problem: format!("{problem} the maximum of {formatted_max} in LimitRange {}", quote(range)),
            fix: format!("Set {name} limits of at most {formatted_max} in total."),
        })
    })
}
