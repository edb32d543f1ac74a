//! Installation, registration, takeover and outages.

mod certificates;
mod constraints;
mod exclusions;
mod kinds;
mod match_conditions;
mod outage;
mod queue_objects;
mod registration;
mod request_cost;
mod selectors;
mod takeover;
mod versions;
