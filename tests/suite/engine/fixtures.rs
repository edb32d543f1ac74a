//! Runs `tests/fixtures/rules/<rule>.yaml` and `tests/fixtures/kinds/<kind>.yaml`, and compares the patch and the
//! findings of each case with the `.snap` file beside the fixture. `KUEUE_USHER_GENERATE=1` rewrites the snapshots.
//!
//! A fixture is a list of cases. Only `name` and one of `base` and `object` are required.
//!
//! ```yaml
//! - name: what the case shows
//!   base: Job           # An object in tests/fixtures/objects.yaml.
//!   object: {}          # A JSON merge patch on `base`, or without `base` the whole object.
//!   update: {}          # A JSON merge patch on the object, which becomes the old object of an update.
//!   state: []           # Objects that add to or replace those in tests/fixtures/cluster.yaml.
//!   policy: {}          # A policy file.
//!   config: {}          # A JSON merge patch on the Configuration of Kueue's release: frameworks, feature gates.
//!   version: 0.19.2     # Kueue's version. Unknown by default.
//!   permissions: []     # Adds a requester who is allowed only these, such as `update workloads/status`.
//!   stored: true        # The object exists, and is audited.
//!   example: /object    # A JSON Pointer into this case, where the rule's documented example is merged in.
//! ```
//!
//! The first case of a rule must have `example`, and must trigger the rule.

use std::collections::BTreeMap;
use std::fmt::Write;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::{env, fs};

use json_patch::jsonptr::PointerBuf;
use kueue_usher::engine::Verdict;
use kueue_usher::engine::rules::{RULES, find_rule, list_configurable_rules};
use kueue_usher::integrations::REGISTRY;
use kueue_usher::job::Role;
use kueue_usher::manifest::Source;
use kueue_usher::settings::{KueueConfig, KueueVersion, Policy, Settings};
use serde::Deserialize;
use serde::de::DeserializeOwned;
use serde_json::{Map, Value};

use super::runner::{admit_object, audit_object};
use super::test_cluster::{KUEUE_NAMESPACE, TestCluster, build_default_settings};
use crate::support::run_command;

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Case {
    name: String,
    base: Option<String>,
    #[serde(default)]
    object: Map<String, Value>,
    update: Option<Value>,
    #[serde(default)]
    state: Vec<Value>,
    policy: Option<Value>,
    config: Option<Value>,
    version: Option<KueueVersion>,
    permissions: Option<Vec<String>>,
    example: Option<String>,
    #[serde(default)]
    stored: bool,
}

impl Case {
    /// The object and, for an update, the old object.
    fn build_objects(&self) -> (Value, Option<Value>) {
        let mut bases: BTreeMap<String, Value> = read_yaml(&get_fixture_path("objects.yaml"));
        let mut object = self.base.as_ref().map_or_default(|base| bases.remove(base).expect("objects.yaml has `base`"));
        json_patch::merge(&mut object, &self.object.clone().into());
        let Some(update) = &self.update else { return (object, None) };
        let old = object.clone();
        json_patch::merge(&mut object, update);
        (object, Some(old))
    }

    fn build_cluster(&self) -> TestCluster {
        let mut settings = build_default_settings(self.version.unwrap_or(KueueVersion::DEFAULT));
        if let Some(patch) = &self.config {
            let mut config: Value = settings.kueue.document.parse().unwrap();
            json_patch::merge(&mut config, patch);
            let source = Source::new("config", config.to_string());
            settings.kueue = KueueConfig::parse(&source, KUEUE_NAMESPACE, REGISTRY).unwrap();
        }
        settings.kueue.set_version(self.version);
        if let Some(policy) = &self.policy {
            let source = Source::new("policy", policy.to_string());
            settings = Settings::new(settings.kueue, Policy::parse(&source, &list_configurable_rules()).unwrap());
            settings.validate_kinds().unwrap();
        }
        let mut objects: Vec<Value> = read_yaml(&get_fixture_path("cluster.yaml"));
        objects.extend_from_slice(&self.state);
        let mut cluster = TestCluster::new(settings, &objects);
        cluster.permissions = self.permissions.clone();
        cluster
    }

    fn run(&self) -> Verdict {
        // Identifies the case in the captured output if it panics.
        println!("  {}", self.name);
        let (object, old) = self.build_objects();
        if self.stored {
            return audit_object(&self.build_cluster(), &object);
        }
        admit_object(&self.build_cluster(), &object, old.as_ref())
    }
}

fn get_fixture_path(relative_path: &str) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/fixtures").join(relative_path)
}

fn parse_yaml<T: DeserializeOwned>(source: &Source) -> T {
    let [document] = &source.parse_all_documents().unwrap()[..] else { panic!("{} is not one document", source.name) };
    serde_json::from_str(document.root().json).unwrap_or_else(|error| panic!("{}: {error}", source.name))
}

fn read_yaml<T: DeserializeOwned>(path: &Path) -> T {
    parse_yaml(&Source::open(path).unwrap())
}

fn read_cases(path: &Path) -> Vec<Case> {
    println!("{}", path.display());
    let parse_case = |mut case: Value| {
        if let Some(pointer) = case["example"].as_str().map(|text| PointerBuf::parse(text).unwrap()) {
            let rule = find_rule(path.file_stem().unwrap().to_str().unwrap()).expect("`example` is in a rule's file");
            let mut target = pointer.resolve(&case).cloned().unwrap_or_default();
            json_patch::merge(&mut target, &parse_yaml(&Source::new(rule.doc.name, rule.doc.example)));
            pointer.assign(&mut case, target).unwrap();
        }
        serde_json::from_value(case).unwrap()
    };
    read_yaml::<Vec<Value>>(path).into_iter().map(parse_case).collect()
}

fn format_snapshot(case: &Case) -> String {
    let Verdict { patch, findings } = case.run();
    let mut text = format!("# {}\n", case.name);
    for operation in &patch.operations {
        let operation = serde_json::to_value(operation).unwrap();
        let [name, path] = ["op", "path"].map(|field| operation[field].as_str().unwrap());
        writeln!(text, "{name} {path} {}", operation["value"]).unwrap();
    }
    for finding in &findings {
        let (severity, field) = (finding.severity.name(), finding.format_field());
        writeln!(text, "{severity} {} {field}\n  {}", finding.rule.name, finding.message).unwrap();
    }
    if patch.is_empty() && findings.is_empty() {
        text.push_str("no patch, no findings\n");
    }
    text
}

fn assert_snapshots_match(directory: &str) {
    let mut diffs = String::new();
    let paths = fs::read_dir(get_fixture_path(directory)).unwrap().map(|entry| entry.unwrap().path());
    for path in paths.filter(|path| path.extension().is_some_and(|extension| extension == "yaml")) {
        let actual = read_cases(&path).iter().map(format_snapshot).collect::<Vec<_>>().join("\n");
        let snapshot_path = path.with_extension("snap");
        if env::var_os("KUEUE_USHER_GENERATE").is_some() {
            fs::write(&snapshot_path, &actual).unwrap();
        }
        let diff = run_command(Command::new("diff").arg("-uN").arg(&snapshot_path).arg("-"), &actual);
        diffs.extend([diff.stdout, diff.stderr]);
    }
    assert!(diffs.is_empty(), "{diffs}\nIf these changes are intended, run `make generate`.");
}

#[test]
fn rule_snapshots_match() {
    assert_snapshots_match("rules");
}

#[test]
fn kind_snapshots_match() {
    assert_snapshots_match("kinds");
}

#[test]
fn documented_example_triggers_each_rule() {
    let is_triggered = |name: &str| {
        let cases = read_cases(&get_fixture_path(&format!("rules/{name}.yaml")));
        let case = cases.first().filter(|case| case.example.is_some()).expect("the first case has `example`");
        case.run().findings.iter().any(|finding| finding.rule.name == name)
    };
    let untriggered: Vec<_> = RULES
        .iter()
        .filter(|rule| rule.is_about_jobs())
        .map(|rule| rule.doc.name)
        .filter(|name| !is_triggered(name))
        .collect();
    assert!(untriggered.is_empty(), "RuleDoc.example does not trigger these rules: {untriggered:?}");
}

#[test]
fn each_reviewed_kind_has_a_fixture() {
    for descriptor in REGISTRY.iter().filter(|descriptor| !matches!(descriptor.role, Role::OwnerLink(_))) {
        let kind = descriptor.api.kind;
        let path = get_fixture_path(&format!("kinds/{}.yaml", kind.to_lowercase()));
        let has_case = read_cases(&path).iter().any(|case| case.build_objects().0["kind"] == kind);
        assert!(has_case, "{} has no case of kind {kind}", path.display());
    }
}
