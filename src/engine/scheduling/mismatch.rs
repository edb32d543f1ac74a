//! Why a flavor does not match a pod set, and what would make it match.

use crate::job::FieldPath;
use crate::text::{find_nearest, quote};

/// Keeps a fix within the length of a warning.
const MAX_LISTED_ITEMS: usize = 3;

pub struct Mismatch {
    /// A predicate whose subject is the flavor.
    pub reason: String,
    /// An imperative clause in lower case. None if no change to the pod set would help.
    pub fix: Option<String>,
    pub field: FieldPath,
    /// Whether the fix moves the Pods to other nodes than those that they select.
    pub changes_nodes: bool,
}

pub struct ExcludedFlavor<'a> {
    pub name: &'a str,
    /// Not empty.
    mismatches: Vec<Mismatch>,
    /// Whether the pod set would fit its quota.
    pub has_quota: bool,
}

impl<'a> ExcludedFlavor<'a> {
    pub fn new(name: &'a str, mismatches: Vec<Mismatch>, has_quota: bool) -> Option<Self> {
        (!mismatches.is_empty()).then_some(ExcludedFlavor { name, mismatches, has_quota })
    }

    pub fn get_first_mismatch(&self) -> &Mismatch {
        &self.mismatches[0]
    }

    /// Lowest for the flavor that the job was most likely meant for.
    pub fn get_sort_key(&self) -> impl Ord + use<> {
        let changes_nodes = self.mismatches.iter().any(|mismatch| mismatch.changes_nodes);
        (!self.is_fixable(), !self.has_quota, changes_nodes, self.mismatches.len())
    }

    pub fn is_fixable(&self) -> bool {
        self.mismatches.iter().all(|mismatch| mismatch.fix.is_some())
    }

    /// The changes that make the flavor match, as the start of a sentence.
    pub fn format_fix(&self) -> Option<String> {
        let mut fixes: Vec<_> =
            self.mismatches.iter().map(|mismatch| mismatch.fix.as_deref()).collect::<Option<_>>()?;
        // The pod sets of a group often have the same mismatch.
        fixes.sort_unstable();
        fixes.dedup();
        fixes.truncate(MAX_LISTED_ITEMS);
        let mut fix = fixes.join(" and ");
        fix.get_mut(..1)?.make_ascii_uppercase();
        Some(fix)
    }
}

/// The choice for which `name` is likely a typo, or else the first few: `"a", "b" or "c"`.
pub fn format_choices<'a>(name: &str, choices: impl Iterator<Item = &'a str> + Clone) -> String {
    match find_nearest(name, choices.clone()) {
        Some(nearest) => quote(nearest).to_string(),
        None => format_alternatives(choices),
    }
}

/// `"a", "b" or "c"`, or `"a", "b", "c" or 2 more`.
pub fn format_alternatives<'a>(mut names: impl Iterator<Item = &'a str>) -> String {
    let mut items: Vec<_> = names.by_ref().take(MAX_LISTED_ITEMS).map(|name| quote(name).to_string()).collect();
    match names.count() {
        0 => {}
        count => items.push(format!("{count} more")),
    }
    let last = items.pop().unwrap_or_default();
    if items.is_empty() { last } else { format!("{} or {last}", items.join(", ")) }
}
