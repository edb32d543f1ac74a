//! What the Workload CRD and Kueue's Workload webhook reject in a pod set, so that the job gets no Workload.

use std::borrow::Cow;

use foldhash::HashSet;
use serde::Deserialize;

use super::topology::parse_layers;
use crate::engine::context::Context;
use crate::job::field_path::Segment;
use crate::job::json::{Entries, Raw, Text};
use crate::job::keys::{Key, Map};
use crate::job::metadata_ref::MetadataRef;
use crate::job::metadata_syntax::find_syntax_error;
use crate::job::pod::{Container, Resources};
use crate::job::quantity::Quantity;
use crate::job::{Capability, FieldPath, PodSet};
use crate::settings::Feature;
use crate::text::{escape, quote};

const MAX_LEVEL_LENGTH: usize = 63;
const MAX_GROUP_NAME_LENGTH: usize = 256;

pub struct PodSetError {
    pub field: FieldPath,
    /// A predicate whose subject is the job.
    pub problem: String,
    pub fix: String,
}

/// A list with `x-kubernetes-list-type: map` in the Workload CRD. Kueue removes duplicates only from `env`.
struct KeyedList {
    field: &'static str,
    keys: &'static [&'static str],
    /// Whether the API server rejects a duplicate in an object of a built-in kind, which then need not be parsed.
    is_validated_by_api_server: bool,
}

const fn define_list(field: &'static str, keys: &'static [&'static str], is_validated: bool) -> KeyedList {
    KeyedList { field, keys, is_validated_by_api_server: is_validated }
}

const PORTS: KeyedList = define_list("ports", &["containerPort", "protocol"], false);
const CLAIMS: KeyedList = define_list("claims", &["name"], false);
const HOST_ALIASES: KeyedList = define_list("hostAliases", &["ip"], false);
const IMAGE_PULL_SECRETS: KeyedList = define_list("imagePullSecrets", &["name"], false);
const VOLUME_MOUNTS: KeyedList = define_list("volumeMounts", &["mountPath"], true);
const VOLUME_DEVICES: KeyedList = define_list("volumeDevices", &["devicePath"], true);
const VOLUMES: KeyedList = define_list("volumes", &["name"], true);
const RESOURCE_CLAIMS: KeyedList = define_list("resourceClaims", &["name"], true);
const EPHEMERAL_CONTAINERS: KeyedList = define_list("ephemeralContainers", &["name"], true);
const SPREAD_CONSTRAINTS: KeyedList =
    define_list("topologySpreadConstraints", &["topologyKey", "whenUnsatisfiable"], true);

/// A container's list and its index there. None is the Pod level.
type ContainerLocation = Option<(&'static str, usize)>;

struct Validator<'a, 'r> {
    set: &'r PodSet<'a>,
    is_built_in: bool,
    errors: Vec<PodSetError>,
}

/// Returns at most one error for each list, map and annotation, and stops at the first container that has any.
pub fn list_pod_set_errors(context: &Context, set: &PodSet) -> Vec<PodSetError> {
    let mut validator = Validator { set, is_built_in: context.job_type.api.is_built_in(), errors: Vec::new() };
    validator.check_containers();
    validator.check_pod_spec();
    // Where the Workload accepts them, the API server rejects the Pods.
    if !validator.is_built_in {
        validator.check_metadata(set.metadata, "a Pod template with ");
    }
    // The API server validates these only in the Jobs that are created from them.
    if let Some(template) = set.job_metadata.or_else(|| context.is_wrapped().then(|| context.job.metadata_ref())) {
        validator.check_metadata(template, if context.is_wrapped() { "" } else { "a Job template with " });
    }
    if context.config.has(Feature::Topology) {
        validator.check_topology_lengths(context);
    }
    // Some versions of Kueue clamp the count of an elastic kind.
    if set.count() < 0 && !context.job_type.has(Capability::Elastic) {
        let problem = format!("has a pod set of {} Pods", set.count());
        validator.add_error(set.metadata.path.clone(), problem, "Use a number of replicas that is not negative.");
    }
    validator.errors
}

impl Validator<'_, '_> {
    fn add_error(&mut self, field: FieldPath, problem: String, fix: &str) {
        self.errors.push(PodSetError { field, problem, fix: fix.to_owned() });
    }

    fn build_path(&self, container: ContainerLocation, fields: &[&'static str], last: Segment) -> FieldPath {
        let to_field = |name: &'static str| Segment::Field(name.into());
        let container = container.into_iter().flat_map(|(list, index)| [to_field(list), Segment::Index(index)]);
        self.set.extend_spec_path(container.chain(fields.iter().copied().map(to_field)).chain([last]))
    }

    fn check_containers(&mut self) {
        for (list, containers) in self.set.spec.list_containers() {
            self.check_names(list, containers.iter().map(|container| &*container.name));
            for (index, container) in containers.iter().enumerate() {
                self.check_container(container, Some((list, index)));
                if !self.errors.is_empty() {
                    return;
                }
            }
        }
    }

    fn check_container(&mut self, container: &Container, location: ContainerLocation) {
        self.check_resources(&container.resources, location);
        self.check_list(&PORTS, container.ports, location, None);
        self.check_list(&VOLUME_MOUNTS, container.volume_mounts, location, None);
        self.check_list(&VOLUME_DEVICES, container.volume_devices, location, None);
        self.check_exit_codes(container.restart_policy_rules, location);
    }

    fn check_pod_spec(&mut self) {
        let spec = self.set.spec;
        self.check_resources(&spec.resources, None);
        self.check_names("schedulingGates", spec.scheduling_gates.iter().map(|gate| &*gate.name));
        for (list, raw) in [
            (&HOST_ALIASES, spec.host_aliases),
            (&IMAGE_PULL_SECRETS, spec.image_pull_secrets),
            (&VOLUMES, spec.volumes),
            (&RESOURCE_CLAIMS, spec.resource_claims),
            (&EPHEMERAL_CONTAINERS, spec.ephemeral_containers),
            (&SPREAD_CONSTRAINTS, spec.topology_spread_constraints),
        ] {
            self.check_list(list, raw, None, None);
        }
    }

    fn check_resources(&mut self, resources: &Resources, location: ContainerLocation) {
        self.check_list(&CLAIMS, resources.claims, location, Some("resources"));
        for (map, amounts) in [("requests", &resources.requests), ("limits", &resources.limits)] {
            // `invalid-resources` reports `pods` in a container.
            let is_reserved = |name| name == "pods" && location.is_none();
            let Some((name, _)) =
                amounts.iter().find(|(name, value)| is_reserved(*name) || value.amount < Quantity::ZERO)
            else {
                continue;
            };
            let problem = match is_reserved(name) {
                true => format!("has the resource name pods in its {map}, which Kueue reserves"),
                false => format!("has a negative amount of {} in its {map}", escape(name)),
            };
            let field = self.build_path(location, &["resources", map], Segment::Key(name.to_owned().into()));
            self.add_error(field, problem, "Remove that resource.");
        }
    }

    fn check_names<'n>(&mut self, list: &'static str, names: impl ExactSizeIterator<Item = &'n str>) {
        if self.is_built_in || names.len() < 2 {
            return;
        }
        let mut seen = HashSet::default();
        if let Some((index, name)) = names.enumerate().find(|(_, name)| !name.is_empty() && !seen.insert(*name)) {
            let field = self.build_path(None, &[list], Segment::Index(index));
            self.add_duplicate(field, list, &format!("name {}", quote(name)));
        }
    }

    fn check_list(&mut self, list: &KeyedList, raw: Raw, location: ContainerLocation, parent: Option<&'static str>) {
        if raw.is_null() {
            return;
        }
        let is_skipped = self.set.spec.is_partial || (self.is_built_in && list.is_validated_by_api_server);
        // A list of two maps has two opening braces, and most lists have fewer items.
        if is_skipped || !raw.is_small() || raw.json().matches('{').nth(1).is_none() {
            return;
        }
        let items: Vec<Entries<Raw>> = raw.parse().unwrap_or_default();
        let mut seen = HashSet::default();
        let mut item_keys = items.iter().map(|item| get_item_key(list, item)).enumerate();
        if let Some((index, values)) = item_keys.find(|(_, values)| !seen.insert(values.clone())) {
            let key: Vec<_> =
                list.keys.iter().zip(&values).map(|(key, value)| format!("{key} {}", quote(value))).collect();
            let fields: Vec<_> = parent.into_iter().chain([list.field]).collect();
            self.add_duplicate(
                self.build_path(location, &fields, Segment::Index(index)),
                list.field,
                &key.join(" and "),
            );
        }
    }

    fn check_exit_codes(&mut self, rules: Raw, location: ContainerLocation) {
        #[derive(Default, Deserialize)]
        #[serde(default, rename_all = "camelCase")]
        struct RestartRule {
            exit_codes: ExitCodes,
        }
        #[derive(Default, Deserialize)]
        #[serde(default)]
        struct ExitCodes {
            values: Vec<i64>,
        }
        if rules.is_null() || self.set.spec.is_partial || !rules.is_small() {
            return;
        }
        for (index, rule) in rules.parse::<Vec<RestartRule>>().iter().flatten().enumerate() {
            let mut seen = HashSet::default();
            if let Some(code) = rule.exit_codes.values.iter().find(|code| !seen.insert(**code)) {
                let field = self.build_path(location, &["restartPolicyRules"], Segment::Index(index));
                return self.add_duplicate(field, "exitCodes", &format!("the value {code}"));
            }
        }
    }

    fn add_duplicate(&mut self, field: FieldPath, list: &str, key: &str) {
        let problem = format!("has two {list} with {key}, which a Workload cannot have");
        self.add_error(field, problem, "Remove or change one of them.");
    }

    fn check_metadata(&mut self, template: MetadataRef, prefix: &str) {
        for error in Map::BOTH.into_iter().filter_map(|map| find_syntax_error(template, map, |_| true)) {
            self.add_error(error.field, format!("has {prefix}{}", error.problem), error.fix);
        }
    }

    fn check_topology_lengths(&mut self, context: &Context) {
        let metadata = self.set.metadata;
        let has_level =
            metadata.annotations.has(Key::RequiredTopology) || metadata.annotations.has(Key::PreferredTopology);
        for (key, value) in metadata.annotations.known() {
            let (length, max_length) = match key {
                Key::RequiredTopology | Key::PreferredTopology | Key::SliceTopology => (value.len(), MAX_LEVEL_LENGTH),
                Key::PodSetGroup if has_level => (value.chars().count(), MAX_GROUP_NAME_LENGTH),
                Key::SliceConstraints if context.config.has(Feature::MultiLayerTopology) => {
                    let lengths = parse_layers(value).into_iter().flatten().map(|(level, _)| level.len());
                    (lengths.max().unwrap_or(0), MAX_LEVEL_LENGTH)
                }
                _ => continue,
            };
            if length > max_length {
                let problem = format!("has a name of {length} characters in the annotation {key}");
                let fix = format!("Use at most {max_length}, which is the limit in a Workload.");
                self.add_error(metadata.annotation(key).get_path(), problem, &fix);
            }
        }
    }
}

/// The values of the list's keys in `item`, with the CRD's defaults. No list has more than two keys.
fn get_item_key<'a>(list: &KeyedList, item: &Entries<Raw<'a>>) -> [Cow<'a, str>; 2] {
    [0, 1].map(|index| {
        let Some(&key) = list.keys.get(index) else { return "".into() };
        let raw = item.iter().find(|(name, _)| *name == key).map_or_default(|(_, raw)| *raw);
        let value = match raw.json().starts_with('"') || raw.is_null() {
            true => raw.parse::<Text>().unwrap_or_default().0,
            false => raw.json().into(),
        };
        if value.is_empty() && key == "protocol" { "TCP".into() } else { value }
    })
}
