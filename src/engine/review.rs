//! One object under review: its context, and the state derived from it that mutations and rules share.

use std::cell::OnceCell;
use std::ops::Deref;

use super::authorization::Authorizer;
use super::constraints::{JobConstraints, Subject, is_child, match_constraints};
use super::context::Context;
use super::namespace::NamespaceState;
use super::ownership::Ownership;
use super::queueing::Queueing;
use super::scheduling::{Inadmissibility, find_inadmissibility};

/// Dereferences to its [`Context`], which has the job, the settings and the cluster reader.
pub struct Review<'a> {
    context: &'a Context<'a>,
    pub authorizer: Authorizer<'a>,
    pub namespace: &'a NamespaceState<'a>,
    pub ownership: &'a Ownership<'a>,
    pub queueing: &'a Queueing<'a>,
    inadmissibility: OnceCell<Inadmissibility<'a>>,
    constraints: OnceCell<JobConstraints<'a>>,
}

impl<'a> Deref for Review<'a> {
    type Target = Context<'a>;

    fn deref(&self) -> &Context<'a> {
        self.context
    }
}

/// Each part of a review borrows the parts before it, so a review exists only for the duration of `evaluate`.
pub fn with_review<T>(context: &Context, evaluate: impl FnOnce(&Review) -> T) -> T {
    let (namespace, ownership) = (&NamespaceState::new(context), &Ownership::new(context));
    let queueing = &Queueing::new(context, namespace, ownership);
    let authorizer = Authorizer(context);
    evaluate(&Review {
        context,
        authorizer,
        namespace,
        ownership,
        queueing,
        inadmissibility: OnceCell::new(),
        constraints: OnceCell::new(),
    })
}

impl<'a> Review<'a> {
    /// For an update, evaluates a review of the old object.
    pub fn with_previous_version<T>(&self, evaluate: impl FnOnce(&Review) -> T) -> Option<T> {
        Some(with_review(&self.context.to_previous_version()?, evaluate))
    }

    pub fn get_constraints(&self) -> &JobConstraints<'a> {
        self.constraints.get_or_init(|| match_constraints(&self.to_subject()))
    }

    /// Whether it is part of another job, or one of the Pods of a serving workload.
    pub fn is_child(&self) -> bool {
        self.job.metadata.controller().is_some() && is_child(&self.to_subject())
    }

    fn to_subject(&self) -> Subject<'a> {
        let Review { context, authorizer, namespace, ownership, queueing, .. } = *self;
        Subject { context, authorizer, namespace, ownership, queueing }
    }

    /// Why a managed job would never be admitted.
    pub fn get_inadmissibility(&self) -> &Inadmissibility<'a> {
        self.inadmissibility
            .get_or_init(|| find_inadmissibility(self.context, self.namespace, self.queueing.get_valid_queue()))
    }
}
