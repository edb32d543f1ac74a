//! What a release distributes: the chart, the image, the archives and the GitHub Action.

mod action;
mod archives;
mod chart;
mod image;

use std::env;
use std::ffi::OsString;
use std::path::{Path, PathBuf};

const VERSION: &str = env!("CARGO_PKG_VERSION");

fn get_source_path(relative_path: &str) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join(relative_path)
}

/// Returns `PATH` with `directory` in front.
fn prepend_to_path(directory: &Path) -> OsString {
    let inherited = env::var_os("PATH").unwrap();
    env::join_paths([directory.to_owned()].into_iter().chain(env::split_paths(&inherited))).unwrap()
}
