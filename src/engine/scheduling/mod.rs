//! Whether Kueue's scheduler could ever admit a job to an idle cluster.
//!
//! Only what is certain is reported. Whatever is unknown is assumed to let the job fit.

mod eligibility;
mod fit;
mod inadmissibility;
mod limits;
mod mismatch;
mod nodes;
mod pod_admission;
mod reclaimable;
mod requests;
mod topology;
mod topology_flavor;
mod workload_validation;

pub use fit::{FlavorAssignmentError, QuotaShortfall};
pub use inadmissibility::{Inadmissibility, QueueError, find_inadmissibility};
pub use limits::{Bound, LimitViolation, ResourceList};
pub use mismatch::{ExcludedFlavor, format_alternatives};
pub use pod_admission::{PodRejection, is_built_in_priority_class, list_pod_rejections, may_run_remotely};
pub use requests::{
    PodCountBasis, build_resource_path, get_pod_requests, get_request_path, list_increases, list_pod_set_totals,
};
pub use topology::parse_layers;
pub use topology_flavor::TopologyFlavorError;
pub use workload_validation::{PodSetError, list_pod_set_errors};
