//! The results of `check`, for the machine-readable formats.

use serde_json::{Value, json};

use super::Options;
use super::results::{FindingResult, ObjectResult, Position, Results};
use crate::check::report::{CheckedObject, LocatedFinding, Report};

impl Report<'_> {
    pub(super) fn to_results(&self, options: Options) -> Results<'_> {
        let mutated = self.objects.iter().filter(|object| !object.patch.is_empty());
        let mutations = options.show_mutations.then(|| ("mutations", mutated.map(describe_mutation).collect()));
        let summary = json!({"files": self.files, "checked": self.objects.len(), "passedOver": self.skipped_count});
        let unrendered = self.unrendered.iter().map(|input| json!({"message": input.cause, "file": input.file}));
        Results {
            objects: self.objects.iter().map(to_object_result).collect(),
            errors: &self.errors,
            unrendered: &self.unrendered,
            summary: self.format_summary(),
            json_fields: [("unrendered", unrendered.collect())]
                .into_iter()
                .chain(mutations)
                .chain([("summary", summary)])
                .collect(),
            is_strict: options.strict,
        }
    }
}

fn to_object_result<'a>(object: &'a CheckedObject) -> ObjectResult<'a> {
    let to_result = |located: &'a LocatedFinding| {
        let LocatedFinding { line, column, end_column, .. } = *located;
        let position = Some(Position { file: located.file(), line, column, end_column });
        FindingResult { finding: &located.finding, position, edits: &located.edits }
    };
    let findings = object.findings.iter().map(to_result).collect();
    ObjectResult {
        kind: object.kind(),
        namespace: &object.namespace,
        name: &object.name,
        file: Some(object.file()),
        findings,
    }
}

fn describe_mutation(object: &CheckedObject) -> Value {
    let describe_change =
        |(field, value): (String, String)| json!({"field": field, "value": value.parse::<Value>().ok()});
    json!({
        "kind": object.kind(), "namespace": object.namespace, "name": object.name, "file": object.file(),
        "line": object.line(), "changes": object.list_changes().map(describe_change).collect::<Value>(),
    })
}
