//! Collects the findings about one object.

use std::fmt::Display;

use foldhash::HashSet;

use super::api_version::Schema;
use crate::engine::rules::queue_objects::{IMMUTABLE_FIELD, INVALID_QUEUE_OBJECT};
use crate::engine::{Finding, Resource};
use crate::job::FieldPath;
use crate::settings::KueueConfig;
use crate::text::quote;

pub struct Report<'a> {
    pub config: &'a KueueConfig,
    pub resource: &'a Resource,
    pub schema: Schema,
    pub is_update: bool,
    pub findings: Vec<Finding>,
}

impl Report<'_> {
    pub fn add(&mut self, field: FieldPath, problem: impl Display, fix: impl Display) -> &mut Finding {
        self.findings.push_mut(Finding::new(&INVALID_QUEUE_OBJECT.doc, field, problem, fix))
    }

    /// `condition` completes the sentence "The field cannot change".
    pub fn add_immutable(&mut self, field: &FieldPath, condition: &str, is_mutable_in_0_20: bool) {
        let kind = self.resource.kind();
        let problem = format!("The field {field} cannot change{condition}.");
        let hint = match is_mutable_in_0_20 && self.config.version.is_none() {
            true => " If the cluster has Kueue 0.20, which allows this change, pass --kueue-version.",
            false => "",
        };
        let fix = format!("Delete the {kind} and create it again, or give the new one another name.{hint}");
        self.findings.push(Finding::new(&IMMUTABLE_FIELD.doc, field.clone(), problem, fix));
    }

    /// Reports each of `names` that equals an earlier one. `scope` completes "is listed more than once".
    pub fn add_duplicates<'n>(&mut self, noun: &str, scope: &str, names: impl Iterator<Item = (FieldPath, &'n str)>) {
        let mut seen = HashSet::default();
        for (field, name) in names.filter(|(_, name)| !seen.insert(*name)) {
            self.add(
                field,
                format_args!("The {noun} {} is listed more than once{scope}.", quote(name)),
                "List it once.",
            );
        }
    }
}

/// Each of `items`, with its path in the list at `list_path`.
pub fn list_with_paths<T>(list_path: FieldPath, items: &[T]) -> impl Iterator<Item = (FieldPath, &T)> {
    items.iter().enumerate().map(move |(index, item)| (list_path.index(index), item))
}
