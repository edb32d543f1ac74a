//! The job that the constraints are matched against.

use std::ops::Deref;

use crate::engine::authorization::Authorizer;
use crate::engine::context::Context;
use crate::engine::namespace::NamespaceState;
use crate::engine::ownership::Ownership;
use crate::engine::queueing::Queueing;

/// The parts of a review that precede its constraints. Dereferences to its [`Context`].
pub struct Subject<'a> {
    pub context: &'a Context<'a>,
    pub authorizer: Authorizer<'a>,
    pub namespace: &'a NamespaceState<'a>,
    pub ownership: &'a Ownership<'a>,
    pub queueing: &'a Queueing<'a>,
}

impl<'a> Deref for Subject<'a> {
    type Target = Context<'a>;
    fn deref(&self) -> &Context<'a> {
        self.context
    }
}
