//! Lists the jobs page by page, and keeps only their findings.

use std::sync::Arc;

use foldhash::HashSet;
use kube::Client;
use kube::api::ListParams;

use super::report::{AuditReport, AuditedJob};
use crate::cluster::client::{get_status_code, to_anyhow_error};
use crate::cluster::discovery::ApiCatalog;
use crate::cluster::raw::{FullObject, Metadata, for_each_object, list_pages};
use crate::cluster::{Store, fetch};
use crate::engine::records::Record;
use crate::engine::{Engine, LookupRequirement, ObjectKey, ObjectRef, Outcome, Request, Resource};
use crate::job::Role;
use crate::job::keys::Key;
use crate::job::status::find_outcome;
use crate::settings::{JobType, Settings, Support};

pub struct Audit<'a> {
    pub client: &'a Client,
    pub catalog: &'a ApiCatalog,
    pub settings: &'a Settings,
    /// Empty for all namespaces.
    pub namespace: &'a str,
    /// Called after each page with its kind, how many objects of that kind were read, and how many there are.
    pub on_progress: &'a dyn Fn(&str, u64, u64),
}

struct Scan<'a> {
    settings: &'a Settings,
    store: Store,
    report: AuditReport,
    /// The jobs whose findings depend on objects that are not in `store` yet.
    deferred: Vec<(&'a Arc<JobType>, FullObject, Vec<ObjectKey>)>,
}

impl Audit<'_> {
    /// `store` has the queues, classes and namespaces.
    pub async fn run(&self, store: Store) -> anyhow::Result<AuditReport> {
        let mut scan = Scan { settings: self.settings, store, report: AuditReport::default(), deferred: Vec::new() };
        // The registry lists most children before their owners. Pods are the most numerous, and own the least.
        let mut job_types: Vec<_> = self.settings.kueue.list_all_types().collect();
        job_types.reverse();
        job_types.sort_by_key(|job_type| job_type.is_pod());
        for job_type in job_types {
            match self.list_jobs(job_type, &mut scan).await {
                // A kind that Kueue does not queue is often one that the user has no access to.
                Err(error) if get_status_code(&error) == Some(403) => {
                    scan.report.forbidden_kinds.extend(job_type.is_enabled().then(|| job_type.kind.clone()));
                }
                result => result.map_err(to_anyhow_error)?,
            }
        }
        self.audit_deferred_jobs(&mut scan).await?;
        scan.report.jobs.sort_by(|a, b| (&a.namespace, &a.kind, &a.name).cmp(&(&b.namespace, &b.kind, &b.name)));
        Ok(scan.report)
    }

    async fn list_jobs<'s>(&self, job_type: &'s Arc<JobType>, scan: &mut Scan<'s>) -> kube::Result<()> {
        let Some(served) = self.catalog.get(&job_type.api_version, &job_type.kind) else { return Ok(()) };
        if let Role::OwnerLink(_) = job_type.role {
            let api = Metadata::create_api(self.client, &served.api_type, self.namespace);
            let add_owner =
                |object: Metadata| scan.add_owner(job_type, object.namespace(), object.name(), object.json());
            return for_each_object(&api, ListParams::default(), add_owner).await;
        }
        let mut params = ListParams::default();
        if matches!(job_type.support, Support::Disabled | Support::Implied) {
            params = params.labels(Key::QueueName.as_str());
        }
        let api = FullObject::create_api(self.client, &served.api_type, self.namespace);
        let mut read_count = 0;
        let audit_page = |objects: Vec<FullObject>, remaining_count| {
            read_count += objects.len() as u64;
            for object in objects {
                if !job_type.is_pod() {
                    scan.add_owner(job_type, object.namespace(), object.name(), object.json());
                }
                scan.audit_job(job_type, object);
            }
            (self.on_progress)(&job_type.kind, read_count, read_count + remaining_count);
        };
        list_pages(&api, params, audit_page).await.map(drop)
    }

    /// Reads what the deferred jobs depend on, until none is left. An object that may not be read stays unknown.
    async fn audit_deferred_jobs(&self, scan: &mut Scan<'_>) -> anyhow::Result<()> {
        let mut requested_keys = HashSet::default();
        while !scan.deferred.is_empty() {
            for (job_type, object, _) in std::mem::take(&mut scan.deferred) {
                scan.audit_job(job_type, object);
            }
            let keys =
                scan.deferred.iter().flat_map(|(.., keys)| keys).filter(|key| requested_keys.insert((*key).clone()));
            let keys: Vec<_> = keys.cloned().collect();
            if keys.is_empty() {
                let kinds =
                    scan.deferred.drain(..).flat_map(|(.., keys)| keys).map(|key| key.resource.kind().to_owned());
                scan.report.forbidden_kinds.extend(kinds);
            }
            for key in keys {
                match fetch(self.client, self.catalog, &key).await {
                    Err(error) if get_status_code(&error) == Some(403) => {}
                    result => scan.store.insert_read_result(&key, result.map_err(to_anyhow_error)?),
                }
            }
        }
        Ok(())
    }
}

impl<'a> Scan<'a> {
    fn add_owner(&mut self, job_type: &Arc<JobType>, namespace: &str, name: &str, json: &str) {
        let resource = Resource::Owner(job_type.clone());
        self.store.set(ObjectRef::new(&resource, namespace, name), Record::decode(&resource, json).ok());
    }

    fn audit_job(&mut self, job_type: &'a Arc<JobType>, object: FullObject) {
        let Ok(view) = job_type.parse_view(object.json()) else { return };
        if view.get_object_metadata().deletion_timestamp.is_some() || find_outcome(object.json()).is_some() {
            return;
        }
        let request = Request { job_type, namespace: object.namespace(), requester: None, object: &view, old: None };
        let Outcome { value: findings, misses } =
            Engine { settings: self.settings, cluster: &self.store }.audit(&request);
        let is_needed = |key: &ObjectKey| matches!(key.resource, Resource::Owner(_) | Resource::Workload);
        let required = misses.into_iter().filter(|miss| miss.requirement == LookupRequirement::Required);
        let keys: Vec<_> = required.map(|miss| miss.key).filter(is_needed).collect();
        if !keys.is_empty() {
            drop(view);
            return self.deferred.push((job_type, object, keys));
        }
        let Some(findings) = findings else { return };
        self.report.job_count += 1;
        if !findings.is_empty() {
            let [kind, namespace, name] = [&job_type.kind, object.namespace(), object.name()].map(str::to_owned);
            self.report.jobs.push(AuditedJob { kind, namespace, name, findings });
        }
    }
}
