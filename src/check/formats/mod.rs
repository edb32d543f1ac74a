//! A file per report format.

mod from_report;
mod github;
mod gitlab;
mod json;
mod junit;
pub mod results;
mod sarif;
pub mod text;

use std::io::{self, Write};

use super::Report;
use results::Results;

#[derive(Debug, Clone, Copy, PartialEq, Eq, clap::ValueEnum)]
pub enum Format {
    Text,
    Json,
    Sarif,
    Junit,
    Github,
    Gitlab,
}

#[derive(Clone, Copy)]
pub struct Options {
    pub use_color: bool,
    /// Whether a warning fails the run.
    pub strict: bool,
    pub show_mutations: bool,
}

impl Format {
    pub fn write(self, report: &Report, options: Options, out: &mut dyn Write) -> io::Result<()> {
        match self {
            Format::Text => text::write(report, options, out),
            _ => self.write_results(&report.to_results(options), out),
        }
    }

    /// Each command has its own text format, of which this is only the last line.
    pub fn write_results(self, results: &Results, out: &mut dyn Write) -> io::Result<()> {
        match self {
            Format::Text => writeln!(out, "{}", results.summary),
            Format::Json => json::write(results, out),
            Format::Sarif => sarif::write(results, out),
            Format::Junit => junit::write(results, out),
            Format::Github => github::write(results, out),
            Format::Gitlab => gitlab::write(results, out),
        }
    }
}
