//! A kind that the policy declares: its descriptor and its parser.

use parking_lot::Mutex;

use super::descriptor::{ApiType, CustomPodSet, ParseOptions, TopologyValidation};
use super::descriptor::{Capability, Descriptor, Role, Suspension};
use super::field_path::FieldPath;
use super::json::{Entries, List, Raw, Section, Text};
use super::json_reader::{JsonReader, ParseError};
use super::view::{JobView, PodSetSpec};

/// Far above what a Workload can hold. The pod sets of a larger job are unknown.
const MAX_POD_SETS: usize = 1000;

/// Descriptors are `'static`, so each distinct declaration is allocated once, however often the policy is reloaded.
static DESCRIPTORS: Mutex<Vec<(&CustomKind, &Descriptor)>> = Mutex::new(Vec::new());

#[derive(Debug, Clone, PartialEq)]
pub struct CustomKind {
    pub api_version: String,
    pub kind: String,
    pub suspend_path: Option<FieldPath>,
    pub pod_sets: Vec<CustomPodSet>,
}

impl CustomKind {
    pub fn get_descriptor(&self) -> &'static Descriptor {
        let mut descriptors = DESCRIPTORS.lock();
        if let Some((_, descriptor)) = descriptors.iter().find(|(declaration, _)| *declaration == self) {
            return descriptor;
        }
        let declaration: &CustomKind = Box::leak(Box::new(self.clone()));
        descriptors.push_mut((declaration, Box::leak(Box::new(declaration.build_descriptor())))).1
    }

    fn build_descriptor(&'static self) -> Descriptor {
        let fields = self.pod_sets.iter().flat_map(|set| match &set.for_each {
            Some(path) => [Some(path), None, None],
            None => [Some(&set.template_path), set.count_path.as_ref(), set.name_path.as_ref()],
        });
        Descriptor {
            api: ApiType { api_version: &self.api_version, kind: &self.kind, plural: "" },
            role: if self.suspend_path.is_some() { Role::Job } else { Role::MetadataOnly },
            suspension: self.suspend_path.as_ref().map_or(Suspension::None, Suspension::Field),
            capabilities: &[Capability::ParentOfJobs, Capability::PodsOwnChildren, Capability::CopiesLabels],
            topology_validation: TopologyValidation::Never,
            pod_set_fields: fields.flatten().collect::<Vec<_>>().leak(),
            custom_pod_sets: &self.pod_sets,
            parse,
            ..Descriptor::EXTERNAL
        }
    }
}

fn parse<'a>(
    reader: &mut JsonReader<'a>,
    ParseOptions { descriptor, .. }: ParseOptions,
) -> Result<JobView<'a>, ParseError> {
    let object = reader.read_raw()?;
    let mut view = descriptor.parse_suspension(object)?;
    view.pod_sets = parse_pod_sets(object, descriptor.custom_pod_sets).unwrap_or_default();
    // Its controller may find Pods in fields that the policy does not declare.
    view.has_unknown_pod_sets = view.pod_sets.is_empty();
    Ok(view)
}

/// None if a field has an unexpected type.
fn parse_pod_sets<'a>(object: Raw<'a>, declarations: &'static [CustomPodSet]) -> Option<Vec<PodSetSpec<'a>>> {
    let mut pod_sets = Vec::new();
    for declaration in declarations {
        for Item { value, path, key } in list_items(object, declaration.for_each.as_ref())? {
            let template: Section<_> = value.resolve(&declaration.template_path).value.read().ok()?;
            if !template.present {
                continue;
            }
            let read_field = |path: &Option<FieldPath>| path.as_ref().map_or_default(|path| value.resolve(path).value);
            let count: Option<i32> = read_field(&declaration.count_path).read().ok()?;
            let own_name: Text = read_field(&declaration.name_path).read().ok()?;
            let name = match (declaration.name.as_deref(), key) {
                _ if !own_name.is_empty() => own_name,
                (Some(prefix), Some(key)) => Text(format!("{prefix}-{key}").into()),
                (None, Some(key)) => Text(key.into()),
                (name, None) => Text(name.unwrap_or_default().into()),
            };
            let pod_set = PodSetSpec::new(path.join(&declaration.template_path), template, count.unwrap_or(1).into());
            pod_sets.push(pod_set.with_name(name));
        }
    }
    Some(pod_sets)
}

struct Item<'a> {
    value: Raw<'a>,
    path: FieldPath,
    /// Its index or its key; None for the whole object.
    key: Option<String>,
}

fn list_items<'a>(object: Raw<'a>, for_each: Option<&FieldPath>) -> Option<Vec<Item<'a>>> {
    let Some(path) = for_each else { return Some(vec![Item { value: object, path: FieldPath::default(), key: None }]) };
    let collection = object.resolve(path).value;
    if collection.json().starts_with('[') {
        let list = collection.parse::<List<Raw>>().filter(|list| list.len() <= MAX_POD_SETS)?;
        let to_item = |(index, &value)| Item { value, path: path.index(index), key: Some(usize::to_string(&index)) };
        return Some(list.iter().enumerate().map(to_item).collect());
    }
    let map = collection.read::<Section<Entries<Raw>>>().ok().filter(|map| map.0.len() <= MAX_POD_SETS)?;
    Some(map.iter().map(|(key, &value)| Item { value, path: path.key(key), key: Some(key.to_owned()) }).collect())
}
