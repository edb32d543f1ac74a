//! Finds Kueue's Configuration among the checked files, and tells which findings depend on it.

use super::Entry;
use super::manifests::Manifests;
use super::render::ParsedFile;
use super::report::CheckedObject;
use crate::engine::Finding;
use crate::integrations::REGISTRY;
use crate::manifest::{Document, FileError, Item, Source, is_manifest};
use crate::settings::KueueConfig;
use crate::text::escape_line;

/// The rules whose findings another Configuration would commonly remove.
const CONFIGURED_RULES: [&str; 3] = ["integration-disabled", "resource-not-covered", "queue-required"];
/// The finding of any other rule names the setting that it depends on.
const SETTING_NAMES: [&str; 3] = ["feature gate", "deviceClassMappings", "Kueue's Configuration"];

pub struct FoundConfiguration {
    pub config: KueueConfig,
    file: String,
    /// None if it belongs to an overlay that was not rendered.
    set_index: Option<usize>,
}

#[derive(Default)]
pub struct Configurations {
    found: Vec<FoundConfiguration>,
    pub errors: Vec<FileError>,
}

impl Configurations {
    /// `entries` holds those of each set of `manifests`.
    pub fn find(manifests: &Manifests, entries: &[Vec<Entry>], kueue_namespace: &str) -> Configurations {
        let mut configurations = Configurations::default();
        for (set_index, (set, entries)) in manifests.sets.iter().zip(entries).enumerate() {
            for Entry { source, item } in entries {
                if let Err(error) = configurations.add_item(source, item, Some(set_index), kueue_namespace) {
                    configurations.errors.push(set.adapt_error(error));
                }
            }
        }
        // The overlay that installs Kueue usually has a remote base and a local Configuration.
        let paths = manifests.unrendered_roots.iter().flat_map(|root| root.list_input_files());
        for path in paths.filter(|path| is_manifest(path)).collect::<std::collections::BTreeSet<_>>() {
            let file = ParsedFile::read(path);
            for item in file.documents.iter().flat_map(Document::items) {
                // It may be incomplete until it is rendered.
                let _ = configurations.add_item(&file.source, &item, None, kueue_namespace);
            }
        }
        configurations
    }

    fn add_item(
        &mut self,
        source: &Source,
        item: &Item,
        set_index: Option<usize>,
        kueue_namespace: &str,
    ) -> Result<(), FileError> {
        if matches!(&*item.kind, "Configuration" | "ConfigMap") && item.json.contains("config.kueue.x-k8s.io") {
            let config = KueueConfig::find_in_item(source, item, kueue_namespace, REGISTRY)?;
            self.found.extend(config.map(|config| FoundConfiguration { config, file: source.name.clone(), set_index }));
        }
        Ok(())
    }

    pub fn is_empty(&self) -> bool {
        self.found.is_empty()
    }

    /// The distinct Configurations of the set or, if it has none, of all sets.
    pub fn list_candidates(&self, set_index: usize) -> Vec<&FoundConfiguration> {
        let has_own = self.found.iter().any(|found| found.set_index == Some(set_index));
        let mut candidates = Vec::<&FoundConfiguration>::new();
        for found in self.found.iter().filter(|found| !has_own || found.set_index == Some(set_index)) {
            if !candidates.iter().any(|other| is_equivalent(&other.config, &found.config)) {
                candidates.push(found);
            }
        }
        candidates
    }
}

fn is_equivalent(a: &KueueConfig, b: &KueueConfig) -> bool {
    let mut a = a.clone();
    a.document = b.document.clone();
    a == *b
}

/// Keeps the findings that `alternative`, the result under another Configuration, also has. Both are in file order.
pub fn retain_common_findings(objects: &mut [CheckedObject], alternative: &[CheckedObject]) {
    let by_entry: foldhash::HashMap<_, _> =
        alternative.iter().map(|object| (std::ptr::from_ref(object.entry).addr(), object)).collect();
    let is_same = |a: &Finding, b: &Finding| (a.rule.name, a.severity, &a.field) == (b.rule.name, b.severity, &b.field);
    for object in objects {
        let others = by_entry.get(&std::ptr::from_ref(object.entry).addr()).map_or(&[][..], |other| &other.findings);
        object.findings.retain(|located| others.iter().any(|other| is_same(&located.finding, &other.finding)));
    }
}

/// Removes `queue-required` from each AppWrapper. A repository that installs Kueue for AppWrappers usually also sets
/// `defaultQueueName` in their controller, whose webhook does not run here.
pub fn allow_app_wrappers_without_queue(objects: &mut [CheckedObject]) {
    for object in objects.iter_mut().filter(|object| object.kind() == "AppWrapper") {
        object.findings.retain(|located| located.finding.rule.name != "queue-required");
    }
}

/// Says where the Configuration came from in each finding that depends on it. Without `candidates` it was assumed.
pub fn explain_settings(objects: &mut [CheckedObject], candidates: &[&FoundConfiguration]) {
    let explanation = match candidates {
        [] => " This assumes the Configuration of Kueue's release manifest; pass yours with --config.".to_owned(),
        [only] => format!(" This uses the Configuration in {}.", escape_line(&only.file, 1024)),
        all => format!(" This holds under all {} Configurations among the files; pass yours with --config.", all.len()),
    };
    for finding in objects.iter_mut().flat_map(|object| &mut object.findings).map(|located| &mut located.finding) {
        // Under the release manifest only a policy requires a queue.
        let is_from_policy = candidates.is_empty() && finding.rule.name == "queue-required";
        let names_setting = || SETTING_NAMES.iter().any(|name| finding.message.contains(name));
        if !is_from_policy && (CONFIGURED_RULES.contains(&finding.rule.name) || names_setting()) {
            finding.message += &explanation;
        }
    }
}
