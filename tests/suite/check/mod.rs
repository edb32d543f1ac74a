//! `check`, `snapshot` and `explain`, run in a directory of manifests.

mod charts;
mod cluster;
mod configurations;
mod errors;
mod explain;
mod false_positives;
mod files;
mod fix;
mod formats;
mod git;
mod known_findings;
mod large_inputs;
mod overlays;
mod parsing;
mod policy;
mod project;
mod project_file;
mod queue_objects;
mod server_parity;
mod snapshot;
mod state;
mod unread;
mod updates;
mod versions;
