//! The certain fixes, as edits of a file's text that keep its comments and layout.

mod edits;
mod files;
mod verification;

pub use edits::TextEdit;
