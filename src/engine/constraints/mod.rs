//! Which of the policy's constraints apply to a job, and what their rules share.

mod matching;
mod origin;
mod report;
mod subject;

pub use matching::{JobConstraints, match_constraints};
pub use origin::is_child;
pub use report::{Violation, format_allowed_names, report_violation};
pub use subject::Subject;
