//! What the job's namespace decides: whether Kueue manages it, its policy, and its default queue.

use super::context::Context;
use super::lookup::LookupRequirement::{self, Optional, Required};
use super::lookup::LookupResult;
use super::records::Namespace;
use super::resource::{ObjectRef, Resource};
use crate::job::selector::{NAMESPACE_NAME_LABEL, Selector};
use crate::settings::{NamespacePolicy, Severity};

/// The LocalQueue of the jobs that name none, unless the policy names another.
pub const DEFAULT_QUEUE: &str = "default";

pub struct NamespaceState<'a> {
    context: &'a Context<'a>,
    pub name: &'a str,
    /// Whether `managedJobsNamespaceSelector` selects it; None if that depends on labels that are unknown.
    pub is_selected: Option<bool>,
    /// The first matching entry of the policy's `namespaces`.
    pub policy: Option<&'a NamespacePolicy>,
}

impl<'a> NamespaceState<'a> {
    pub fn new(context: &'a Context<'a>) -> Self {
        let name = context.request.namespace;
        let mut state = NamespaceState { context, name, is_selected: None, policy: None };
        state.is_selected = state.matches(&context.config.managed_namespaces, Required);
        if state.is_managed() {
            state.policy = context.policy.namespaces.iter().find(|entry| {
                state
                    .matches(&entry.selector, Required)
                    .unwrap_or_else(|| entry.selector.matches_unlabelled_namespace(name))
            });
        }
        state
    }

    /// Whether `selector` selects it, if that is known.
    pub fn matches(&self, selector: &Selector, requirement: LookupRequirement) -> Option<bool> {
        if let Some(is_match) = selector.match_by_name(self.name) {
            return Some(is_match);
        }
        let namespace = self.context.reader.get::<Namespace>(self.name, requirement).known()?;
        Some(selector.matches(|key| if key == NAMESPACE_NAME_LABEL { Some(self.name) } else { namespace.label(key) }))
    }

    pub fn is_managed(&self) -> bool {
        self.is_selected
            .unwrap_or_else(|| self.context.config.managed_namespaces.matches_unlabelled_namespace(self.name))
    }

    /// Requests a live read of the Namespace if a label that was added a moment ago would have queued the job.
    pub fn confirm_labels(&self) {
        let Context { config, policy, reader, job, .. } = self.context;
        let reads_labels = |selector: &Selector| selector.match_by_name(self.name).is_none();
        let depends_on_labels = match self.is_managed() {
            true => policy.namespaces.iter().any(|entry| reads_labels(&entry.selector)),
            false => reads_labels(&config.managed_namespaces),
        };
        if depends_on_labels && !reader.is_current(&Resource::Namespace, self.name) {
            let could_escape = !self.is_managed() && (job.metadata.names_queue() || config.manage_all);
            reader.add_miss(
                ObjectRef::new(&Resource::Namespace, "", self.name),
                if could_escape { Required } else { Optional },
            );
        }
    }

    /// The queue of the jobs that name none. A stopped one counts: Kueue 0.19 skips it, and lets them run unqueued.
    pub fn get_default_queue(&self, requirement: LookupRequirement) -> LookupResult<&'a str> {
        match self.policy.and_then(|entry| entry.default_queue.as_deref()) {
            Some("") => LookupResult::Absent,
            Some(name) => LookupResult::Known(name),
            None => {
                let queue = ObjectRef::new(&Resource::LocalQueue, self.name, DEFAULT_QUEUE);
                self.context.reader.get_record(queue, requirement).and_then_known(|_| Some(DEFAULT_QUEUE))
            }
        }
    }

    /// The severity that the policy sets for a rule here, if it sets one.
    pub fn get_severity(&self, rule: &str) -> Option<Severity> {
        self.context.policy.severity(self.policy, rule)
    }

    pub fn requires_queue(&self) -> bool {
        self.get_severity("queue-required") == Some(Severity::Deny)
    }
}
