//! A JSON Patch that names only the fields it sets, so that fields unknown to this program are never touched.

use json_patch::jsonptr::{PointerBuf, Token};
use json_patch::{AddOperation, PatchOperation};
use serde_json::{Value, json};

use super::field_path::{FieldPath, Segment};
use super::metadata_ref::{MetadataEntry, MetadataRef};
use super::view::{JobView, PodSet};

/// The JSON Pointer token that appends to a list.
const APPEND: &str = "-";

#[derive(Debug, Clone, Default, PartialEq)]
pub struct Patch {
    pub operations: Vec<PatchOperation>,
}

impl Patch {
    pub fn is_empty(&self) -> bool {
        self.operations.is_empty()
    }

    /// Sets a label or an annotation, unless it has that value already.
    pub fn set_entry(&mut self, entry: MetadataEntry, value: &str) {
        if entry.value != Some(value) {
            let (parent, map) = (entry.parent, entry.map);
            let children = [("metadata", parent.present), (map.field(), parent.map(map).present)];
            self.add_below(parent, children, entry.key.as_str(), value.into());
        }
    }

    pub fn add_finalizer(&mut self, parent: MetadataRef, name: &str) {
        if !parent.finalizers.iter().any(|finalizer| &**finalizer == name) {
            self.add_below(
                parent,
                [("metadata", parent.present), ("finalizers", parent.finalizers.present)],
                APPEND,
                name.into(),
            );
        }
    }

    pub fn add_scheduling_gate(&mut self, set: PodSet, name: &str) {
        if !set.spec.has_gate(name) {
            let children = [("spec", set.spec.present), ("schedulingGates", set.spec.scheduling_gates.present)];
            self.add_below(set.metadata, children, APPEND, json!({"name": name}));
        }
    }

    /// Sets the suspend or `managedBy` field of `job`.
    pub fn set_spec_field(&mut self, job: &JobView, path: &FieldPath, value: impl Into<Value>) {
        self.set_field(path, job.spec_depth, value.into());
    }

    /// Sets a field, and replaces any parents beyond the first `existing_depth`.
    pub fn set_field(&mut self, path: &FieldPath, existing_depth: usize, value: Value) {
        self.add(path.segments().iter().map(Segment::to_token), existing_depth, value);
    }

    /// Appends to a list, of whose path the first `existing_depth` segments exist.
    pub fn append_item(&mut self, path: &FieldPath, existing_depth: usize, value: Value) {
        self.add(path.segments().iter().map(Segment::to_token).chain([Token::new(APPEND)]), existing_depth, value);
    }

    /// The value that this patch gives a label or an annotation.
    pub fn get_entry(&self, entry: MetadataEntry) -> Option<&str> {
        let pointer = entry.get_path().to_pointer();
        self.list_additions().find(|addition| addition.path == pointer)?.value.as_str()
    }

    /// The field and the value of each change, without the empty parents that it adds first.
    pub fn list_changes(&self) -> impl Iterator<Item = (FieldPath, &Value)> {
        let changes =
            self.list_additions().filter(|addition| addition.value != json!({}) && addition.value != json!([]));
        changes.map(|addition| (FieldPath::from_pointer(&addition.path), &addition.value))
    }

    pub fn apply(&self, object: &mut Value) -> Result<(), json_patch::PatchError> {
        json_patch::patch(object, &self.operations)
    }

    fn list_additions(&self) -> impl Iterator<Item = &AddOperation> {
        self.operations.iter().filter_map(|operation| match operation {
            PatchOperation::Add(addition) => Some(addition),
            _ => None,
        })
    }

    /// Adds `value` at `last`, below two nested `children` of the object or template that has the metadata `parent`.
    /// Each child comes with whether it exists.
    fn add_below(&mut self, parent: MetadataRef, children: [(&str, bool); 2], last: &str, value: Value) {
        let segments = parent.path.segments();
        let existing_children = children.iter().take_while(|(_, exists)| *exists).count();
        let existing_depth = segments.len().saturating_sub(parent.missing_depth) + existing_children;
        let names = children.into_iter().map(|(name, _)| name).chain([last]);
        self.add(segments.iter().map(Segment::to_token).chain(names.map(Token::new)), existing_depth, value);
    }

    /// Adding below a map or list that is absent fails, and adding one that exists replaces it. So exactly the
    /// parents beyond the first `existing_depth` tokens are added, each once.
    fn add<'t>(&mut self, tokens: impl Iterator<Item = Token<'t>>, existing_depth: usize, value: Value) {
        let mut path = PointerBuf::parse(String::with_capacity(96)).unwrap_or_default();
        for (depth, token) in tokens.enumerate() {
            if depth > existing_depth && !self.list_additions().any(|addition| addition.path == path) {
                let empty = if token.encoded() == APPEND { json!([]) } else { json!({}) };
                self.operations.push(PatchOperation::Add(AddOperation { path: path.clone(), value: empty }));
            }
            path.push_back(token);
        }
        self.operations.push(PatchOperation::Add(AddOperation { path, value }));
    }
}
