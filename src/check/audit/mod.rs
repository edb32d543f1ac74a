//! The engine's findings about the jobs that exist in a cluster.

mod report;
mod scan;

pub use scan::Audit;
