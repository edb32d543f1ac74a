//! Whether a job of any kind has finished.

use serde::Deserialize;

use super::json::{List, Raw, Section, Text};
use crate::path;

const TERMINAL_STATES: [&str; 4] = ["Complete", "Completed", "Succeeded", "Failed"];

#[derive(Default, Deserialize)]
#[serde(default, bound = "'de: 'a")]
struct Object<'a> {
    status: Section<Status<'a>>,
}

/// Every kind records its end in one of these fields.
#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase", bound = "'de: 'a")]
struct Status<'a> {
    conditions: List<Condition<'a>>,
    phase: Raw<'a>,
    job_deployment_status: Raw<'a>,
    application_state: Raw<'a>,
}

#[derive(Default, Deserialize)]
#[serde(default, bound = "'de: 'a")]
struct Condition<'a> {
    r#type: Text<'a>,
    status: Text<'a>,
}

/// The terminal condition or phase in the status of the object `json`. None if it has not finished.
pub fn find_outcome(json: &str) -> Option<Text<'_>> {
    let object: Object = serde_json::from_str(json).ok()?;
    let Status { conditions, phase, job_deployment_status, application_state } = &*object.status;
    let true_conditions = conditions.iter().filter(|condition| &*condition.status == "True");
    let states = [*phase, *job_deployment_status, application_state.resolve(path!["state"]).value];
    true_conditions
        .map(|condition| condition.r#type.clone())
        .chain(states.into_iter().filter_map(Raw::parse))
        .find(|state| TERMINAL_STATES.iter().any(|terminal| terminal.eq_ignore_ascii_case(state)))
}
