//! The old and the new object of the update that `kubectl apply` would make from a manifest.

use foldhash::HashSet;
use serde_json::{Value, json};

use super::live_merge::{get_applied_fields, keep_foreign_fields};
use super::old_objects::{OldObject, Origin};
use super::pipeline::AdmissionPipeline;
use crate::engine::{ClusterState, Finding, Outcome, Verdict};
use crate::job::json_reader::{ParseError, parse_json};
use crate::job::keys::Map;
use crate::job::{Descriptor, FieldPath, JobView};
use crate::path;

const UID_PATH: &FieldPath = path!["metadata", "uid"];
const GATES_PATH: &FieldPath = path!["spec", "schedulingGates"];

/// Reviews `json` as an update of `old`, or as a creation if the API server would have rejected `old`.
/// `old_state` is given if the queues differ from those that `old` was applied to.
pub fn run_update<'a>(
    pipeline: AdmissionPipeline<'a>,
    json: &str,
    old: &OldObject,
    old_state: Option<&'a dyn ClusterState>,
) -> Result<Outcome<Verdict>, ParseError> {
    let (job_type, mut new) = (pipeline.job_type, parse_json::<Value>(json)?);
    let old_pipeline = old_state.map_or(pipeline, |state| pipeline.with_state(state));
    let stored_json = build_stored_object(old_pipeline, &old.json, &mut new).map(|stored| stored.to_string());
    let stored = stored_json
        .as_ref()
        .ok()
        .and_then(|json| Some((parse_json::<Value>(json).ok()?, job_type.parse_view(json).ok()?)));
    if let Some((stored, view)) = &stored {
        let old_value: Value = parse_json(&old.json)?;
        let applied = if old.origin == Origin::Cluster { get_applied_fields(&old_value) } else { old_value };
        if let Some(spec) = new.get_mut("spec").filter(|_| old.origin == Origin::Cluster) {
            keep_foreign_fields(&stored["spec"], &applied["spec"], spec);
        }
        keep_unapplied_fields(job_type, (stored, view), &applied, &mut new);
    }
    let (applied_json, stored_view) = (new.to_string(), stored.as_ref().map(|(_, view)| view));
    let mut outcome = pipeline.run(&job_type.parse_view(&applied_json)?, stored_view)?;
    // An object with a uid is in a cluster, where `stranded-workload` shows whether it is still pending.
    if old_state.is_some() && stored_view.is_some_and(|view| view.get_object_metadata().uid.is_empty()) {
        let mut findings = pipeline.list_inadmissibility_findings(json)?;
        remove_findings(&mut findings, &outcome.value.findings);
        for json in [json, &old.json] {
            if !findings.is_empty() {
                remove_findings(&mut findings, &old_pipeline.list_inadmissibility_findings(json)?);
            }
        }
        outcome.value.findings.extend(findings);
    }
    Ok(outcome)
}

fn remove_findings(findings: &mut Vec<Finding>, others: &[Finding]) {
    let others: HashSet<_> = others.iter().map(|other| (other.rule.name, &other.field, &other.cause)).collect();
    findings.retain(|finding| !others.contains(&(finding.rule.name, &finding.field, &finding.cause)));
}

/// Removes from the `spec` of `live` the fields that applying `manifest` would keep, so that they do not look removed.
pub fn drop_unapplied_spec_fields(live: &mut Value, manifest: &Value) {
    fn drop_fields(live: &mut Value, applied: &Value, manifest: &Value) {
        let Some(fields) = live.as_object_mut() else { return };
        fields.retain(|name, _| !applied[name].is_null() || !manifest[name].is_null());
        for (name, value) in fields {
            drop_fields(value, &applied[name], &manifest[name]);
        }
    }
    let applied = get_applied_fields(live);
    if let Some(spec) = live.get_mut("spec") {
        drop_fields(spec, &applied["spec"], &manifest["spec"]);
    }
}

/// The object as the API server would have stored it.
fn build_stored_object(pipeline: AdmissionPipeline, json: &str, new: &mut Value) -> Result<Value, ParseError> {
    let (job_type, engine) = (pipeline.job_type, pipeline.engine);
    let (manifest, view): (Value, _) = (parse_json(json)?, job_type.parse_view(json)?);
    // A file with a uid was saved from a cluster, so it shows whether the job runs.
    if !view.get_object_metadata().uid.is_empty() {
        return Ok(manifest);
    }
    let (mut stored, is_inadmissible) = pipeline.with_patched(&view, &(job_type.get_api_defaults)(&view), |view| {
        let patch = engine.mutate(&pipeline.build_request(view, None)).value.patch;
        pipeline.with_patched(view, &patch, |view| {
            Ok((parse_json(view.raw.json())?, engine.is_inadmissible(&pipeline.build_request(view, None))))
        })
    })?;
    if is_inadmissible {
        // It has never started, and the mutating webhook keeps it suspended.
        job_type.get_suspend_path().inspect(|path| set_field(new, path, true.into()));
        return Ok(stored);
    }
    // It counts as running, so Kueue has resumed or ungated it.
    if let Some(path) = job_type.get_suspend_path().or(job_type.is_pod().then_some(GATES_PATH)) {
        set_field(&mut stored, path, get_field(&manifest, path).clone());
    }
    let ready_path = path!["status", "readyReplicas"];
    if let Some(replicas) = view.replicas.filter(|_| get_field(&stored, ready_path).is_null()) {
        set_field(&mut stored, ready_path, replicas.desired.into());
    }
    Ok(stored)
}

/// Copies to `new` what the cluster added to the stored object, since applying keeps that.
fn keep_unapplied_fields(
    descriptor: &Descriptor,
    (stored, view): (&Value, &JobView),
    applied: &Value,
    new: &mut Value,
) {
    if is_unset(get_field(new, UID_PATH)) {
        for path in [UID_PATH, path!["status"]] {
            set_field(new, path, get_field(stored, path).clone());
        }
    }
    let mut paths = vec![path!["metadata", "ownerReferences"].clone()];
    paths.extend([descriptor.get_suspend_path(), descriptor.scale_path].into_iter().flatten().cloned());
    paths.extend(descriptor.template_path.or(descriptor.is_pod().then_some(path![])).map(|path| path.join(GATES_PATH)));
    for metadata in view
        .list_metadata(1)
        .filter(|metadata| metadata.path.is_root() || Some(metadata.path) == descriptor.template_path)
    {
        for map in Map::BOTH {
            paths.extend(metadata.map(map).known().map(|(key, _)| metadata.entry(map, key).get_path()));
        }
    }
    for path in paths {
        let (value, new_value) = (get_field(stored, &path), get_field(new, &path));
        if !value.is_null() && (new_value.is_null() || *new_value == json!([])) && get_field(applied, &path).is_null() {
            set_field(new, &path, value.clone());
        }
    }
}

fn is_unset(value: &Value) -> bool {
    value.is_null() || value == ""
}

fn get_field<'a>(object: &'a Value, path: &FieldPath) -> &'a Value {
    path.to_pointer().resolve(object).unwrap_or(&Value::Null)
}

fn set_field(object: &mut Value, path: &FieldPath, value: Value) {
    // Assignment fails only below a list, and then the object has failed to parse.
    let _ = path.to_pointer().assign(object, value);
}
