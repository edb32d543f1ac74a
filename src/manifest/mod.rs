//! Parses YAML and JSON files as kubectl does, into JSON with the source position of each value.

mod alias_budget;
pub mod detection;
mod document;
mod files;
mod json;
mod lenient;
mod patterns;
mod repository;
mod scalar;
mod source;
mod yaml;

pub use alias_budget::AliasBudget;
pub use document::{Document, Item, Span};
pub use files::{find_files, find_files_except, is_manifest};
pub use patterns::Excludes;
pub use repository::{build_git_command, find_repository_root};
pub use source::{FileError, STDIN, Source};
