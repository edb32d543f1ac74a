//! What the fuzz targets share.

pub mod cluster;
pub mod invariants;
pub mod json;
