//! A namespace's LimitRanges, and the requests that Kueue rejects in any queue.

use std::collections::BTreeMap;

use crate::engine::context::Context;
use crate::engine::records::{LimitRange, Limits, TypedRecord};
use crate::engine::resource::Resource;
use crate::job::FieldPath;
use crate::job::quantity::Quantity;

pub type ResourceList<'a> = BTreeMap<&'a str, Quantity>;

/// The tightest bounds, each with the LimitRange that sets it.
#[derive(Default)]
pub struct Bounds<'a> {
    pub min: BTreeMap<&'a str, (Quantity, &'a str)>,
    pub max: BTreeMap<&'a str, (Quantity, &'a str)>,
    /// Of a limit to its request.
    pub max_ratio: BTreeMap<&'a str, (Quantity, &'a str)>,
}

#[derive(Default)]
pub struct LimitRanges<'a> {
    pub container: Bounds<'a>,
    pub pod: Bounds<'a>,
    pub default_limits: ResourceList<'a>,
    pub default_requests: ResourceList<'a>,
}

impl<'a> LimitRanges<'a> {
    /// None if they are not known, or if they disagree on a default, of which Kueue takes whichever it lists first.
    pub fn of_namespace(context: &Context<'a>) -> Option<Self> {
        if !context.reader.state.is_complete_in(&Resource::LimitRange, context.request.namespace) {
            return None;
        }
        let mut ranges = LimitRanges::default();
        for (name, record) in context.reader.state.list(&Resource::LimitRange, context.request.namespace) {
            for limits in &LimitRange::from_record(record)?.spec.limits {
                match &*limits.r#type {
                    "Container" => {
                        ranges.container.tighten(name, limits);
                        ranges.add_defaults(limits)?;
                    }
                    "Pod" => ranges.pod.tighten(name, limits),
                    _ => {}
                }
            }
        }
        Some(ranges)
    }

    /// The API server derives omitted defaults, but a state file may not have been defaulted.
    fn add_defaults(&mut self, limits: &'a Limits) -> Option<()> {
        let sources = [
            (&mut self.default_limits, vec![&limits.max, &limits.default]),
            (&mut self.default_requests, vec![&limits.min, &limits.max, &limits.default, &limits.default_request]),
        ];
        for (defaults, by_ascending_precedence) in sources {
            let derived: ResourceList =
                by_ascending_precedence.into_iter().flatten().map(|(name, amount)| (&**name, *amount)).collect();
            if derived.into_iter().any(|(name, amount)| *defaults.entry(name).or_insert(amount) != amount) {
                return None;
            }
        }
        Some(())
    }
}

impl<'a> Bounds<'a> {
    fn tighten(&mut self, range: &'a str, limits: &'a Limits) {
        for (resource, &amount) in &limits.min {
            self.min
                .entry(resource)
                .and_modify(|bound| *bound = (amount, range).max(*bound))
                .or_insert((amount, range));
        }
        for (bounds, maximums) in [(&mut self.max, &limits.max), (&mut self.max_ratio, &limits.max_limit_request_ratio)]
        {
            for (resource, &amount) in maximums {
                bounds
                    .entry(resource)
                    .and_modify(|bound| *bound = (amount, range).min(*bound))
                    .or_insert((amount, range));
            }
        }
    }

    /// The bound that `amount` violates.
    pub fn find_violated_bound(&self, resource: &str, amount: Quantity) -> Option<Bound<'a>> {
        let round_up = |amount: Quantity| amount.round_up_for(resource);
        let above = self.max.get(resource).filter(|(max, _)| round_up(amount) > round_up(*max));
        let below = self.min.get(resource).filter(|(min, _)| round_up(amount) < round_up(*min));
        above.map(|&(max, range)| Bound::Max(max, range)).or(below.map(|&(min, range)| Bound::Min(min, range)))
    }
}

/// An amount that is not allowed.
pub struct LimitViolation<'a> {
    pub field: FieldPath,
    /// None for the Pod as a whole.
    pub container: Option<&'a str>,
    pub resource: &'a str,
    pub amount: Quantity,
    pub is_limit: bool,
    pub bound: Bound<'a>,
}

pub enum Bound<'a> {
    /// The same container's limit, and whether that came from a LimitRange.
    Limit {
        limit: Quantity,
        defaulted: bool,
    },
    Min(Quantity, &'a str),
    Max(Quantity, &'a str),
    /// Kueue reserves the resource name `pods` for counting Pods.
    Reserved,
}
