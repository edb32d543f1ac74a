//! An AdmissionReview, parsed in one pass and without copying.

mod scale;

use std::sync::Arc;

use serde::Deserialize;
use serde::de::IgnoredAny;

use super::queue_objects::QueueObjectReview;
use crate::engine::rules::build_malformed_finding;
use crate::engine::{Finding, KUEUE_GROUP, Requester};
use crate::job::json::{Raw, Section, Text};
use crate::job::json_reader::{JsonReader, ParseError};
use crate::job::names::join_api_version;
use crate::job::{FieldPath, JobView};
use crate::settings::{JobType, KueueConfig};
use crate::text::escape_line;
use scale::ScaleReview;

const MAX_UID_BYTES: usize = 256;

#[derive(Debug, Clone, Copy, PartialEq, Eq, Deserialize)]
#[serde(rename_all = "UPPERCASE")]
pub enum Operation {
    Create,
    Update,
    #[serde(other)]
    Other,
}

#[derive(Debug)]
pub struct Admission<'a> {
    /// The review's `apiVersion`, which the response repeats.
    pub review_version: Text<'a>,
    pub uid: Text<'a>,
    /// None for a kind that is not reviewed.
    pub job_type: Option<&'a Arc<JobType>>,
    pub kind: Text<'a>,
    pub sub_resource: Text<'a>,
    pub namespace: Text<'a>,
    name: Text<'a>,
    pub operation: Operation,
    pub is_dry_run: bool,
    pub username: Text<'a>,
    user_info: Raw<'a>,
    /// For an update of the `scale` subresource.
    pub scale: Option<ScaleReview>,
    /// For a request for one of Kueue's own objects.
    pub(super) queue_object: Option<Box<QueueObjectReview>>,
    /// The object and, for an update, the old one; or why they cannot be parsed.
    pub objects: Result<(JobView<'a>, Option<JobView<'a>>), Box<Finding>>,
}

impl<'a> Admission<'a> {
    /// An error says why the body is not an AdmissionReview.
    pub fn parse(body: &'a [u8], config: &'a KueueConfig) -> Result<Admission<'a>, String> {
        let text = str::from_utf8(body).map_err(|error| format!("the body is not JSON: {error}"))?;
        let mut fields = Fields::default();
        if let Err(error) = fields.read_review(&mut JsonReader::new(text), config) {
            // serde_json's message for a syntax error has its position.
            let cause =
                serde_json::from_str::<IgnoredAny>(text).map_or_else(|error| error.to_string(), |_| error.message);
            return Err(format!("the body is not an AdmissionReview: {}", escape_line(&cause, 200)));
        }
        let queue_object = fields.parse_queue_object(text);
        let mut admission = Admission { queue_object, ..fields.into_admission()? };
        if &*admission.sub_resource == "scale" {
            admission.scale = serde_json::from_str(text).ok();
        }
        Ok(admission)
    }

    /// The object's name, or the prefix of one that has yet to be generated.
    pub fn get_name(&self) -> &str {
        match &self.objects {
            Ok((object, _)) if self.job_type.is_some() => object.get_object_metadata().get_name_or_prefix(),
            _ => &self.name,
        }
    }

    /// The value of the `kind` label in metrics, of which there must be few.
    pub fn get_kind_label(&self) -> &'static str {
        self.job_type.filter(|job_type| !job_type.is_metadata_only()).map_or("other", |job_type| job_type.api.kind)
    }

    pub fn get_requester(&self) -> Requester<'_> {
        Requester { username: &self.username, user_info: self.user_info.json() }
    }
}

#[derive(Default, Deserialize)]
#[serde(default, bound = "'de: 'a")]
struct GroupVersionKind<'a> {
    group: Text<'a>,
    version: Text<'a>,
    kind: Text<'a>,
}

#[derive(Default, Deserialize)]
#[serde(default, bound = "'de: 'a")]
struct UserInfo<'a> {
    username: Text<'a>,
}

/// The `object` or the `oldObject` of a request.
#[derive(Default)]
struct Payload<'a> {
    /// None if it is absent or null.
    reader: Option<JsonReader<'a>>,
    /// Set if the kind came before it, as the API server writes them.
    view: Option<JobView<'a>>,
}

impl<'a> Payload<'a> {
    fn read(&mut self, reader: &mut JsonReader<'a>, job_type: Option<&Arc<JobType>>) -> Result<(), ParseError> {
        let start = *reader;
        self.reader = (!reader.skip("null")).then_some(start);
        self.view = job_type.filter(|_| self.reader.is_some()).and_then(|job_type| job_type.read_view(reader).ok());
        if self.reader.is_some() && self.view.is_none() {
            // A field of the wrong type gets a denial, so the rest of the review is still needed.
            *reader = start;
            reader.read::<IgnoredAny>()?;
        }
        Ok(())
    }

    fn into_view(self, job_type: Option<&Arc<JobType>>, name: &str) -> Result<JobView<'a>, Box<Finding>> {
        match (self.view, self.reader, job_type) {
            (Some(view), ..) => Ok(view),
            (_, _, None) => Ok(JobView::default()),
            (_, Some(mut reader), Some(job_type)) => {
                job_type.read_view(&mut reader).map_err(|ParseError { path, message }| {
                    let location = if path.is_root() {
                        String::new()
                    } else {
                        format!(" at {}", escape_line(&path.to_string(), 200))
                    };
                    Box::new(build_malformed_finding(
                        path,
                        &format!("The {name} cannot be read{location}: {message}."),
                        "Correct it.",
                    ))
                })
            }
            (_, None, _) => Err(Box::new(build_malformed_finding(
                FieldPath::default(),
                &format!("The review has no {name}."),
                "Send it whole.",
            ))),
        }
    }
}

#[derive(Default)]
struct Fields<'a> {
    review_version: Text<'a>,
    uid: Text<'a>,
    kind: Option<GroupVersionKind<'a>>,
    job_type: Option<&'a Arc<JobType>>,
    sub_resource: Text<'a>,
    namespace: Text<'a>,
    name: Text<'a>,
    operation: Option<Operation>,
    dry_run: Option<bool>,
    user_info: Raw<'a>,
    object: Payload<'a>,
    old: Payload<'a>,
}

impl<'a> Fields<'a> {
    fn read_review(&mut self, reader: &mut JsonReader<'a>, config: &'a KueueConfig) -> Result<(), ParseError> {
        reader.read_object(|key, reader| match key {
            "apiVersion" => reader.read().map(|value| self.review_version = value),
            "request" => reader.read_object(|key, reader| self.read_request_field(key, reader, config)),
            _ => reader.read::<IgnoredAny>().map(drop),
        })?;
        reader.expect_end()
    }

    fn read_request_field(
        &mut self,
        key: &str,
        reader: &mut JsonReader<'a>,
        config: &'a KueueConfig,
    ) -> Result<(), ParseError> {
        match key {
            "object" => self.object.read(reader, self.job_type)?,
            "oldObject" => self.old.read(reader, self.job_type)?,
            // An object may have been parsed as the first kind.
            "kind" if self.kind.is_some() => return Err(ParseError::new("duplicate field `kind`")),
            "kind" => {
                let kind = self.kind.insert(reader.read::<Section<GroupVersionKind>>()?.value);
                let api_version = join_api_version(&kind.group, &kind.version);
                self.job_type = config.list_all_types().find(|job_type| job_type.is(&api_version, &kind.kind));
            }
            "uid" => self.uid = reader.read()?,
            "subResource" => self.sub_resource = reader.read()?,
            "namespace" => self.namespace = reader.read()?,
            "name" => self.name = reader.read()?,
            "operation" => self.operation = reader.read()?,
            "dryRun" => self.dry_run = reader.read()?,
            "userInfo" => self.user_info = reader.read_raw()?,
            _ => _ = reader.read::<IgnoredAny>()?,
        }
        Ok(())
    }

    fn parse_queue_object(&self, body: &str) -> Option<Box<QueueObjectReview>> {
        let kind = self.kind.as_ref().filter(|kind| &*kind.group == KUEUE_GROUP && self.sub_resource.is_empty())?;
        QueueObjectReview::parse(body, &kind.kind, &self.namespace, self.operation?).map(Box::new)
    }

    fn into_admission(self) -> Result<Admission<'a>, &'static str> {
        let Fields {
            review_version,
            uid,
            kind,
            job_type,
            sub_resource,
            namespace,
            name,
            operation,
            dry_run,
            user_info,
            object,
            old,
        } = self;
        if !matches!(&*review_version, "admission.k8s.io/v1" | "admission.k8s.io/v1beta1") {
            return Err("the body is not an AdmissionReview of admission.k8s.io/v1");
        }
        if uid.is_empty() || uid.len() > MAX_UID_BYTES {
            return Err("the review has no request with a uid");
        }
        let kind = kind.filter(|kind| !kind.version.is_empty() && !kind.kind.is_empty());
        let kind = kind.ok_or("the review's request has no kind and version")?.kind;
        let operation = operation.ok_or("the review's request has no operation")?;
        let objects = object.into_view(job_type, "object").and_then(|object| {
            Ok((object, (operation == Operation::Update).then(|| old.into_view(job_type, "oldObject")).transpose()?))
        });
        let username = user_info.parse::<UserInfo>().unwrap_or_default().username;
        Ok(Admission {
            review_version,
            uid,
            job_type,
            kind,
            sub_resource,
            namespace,
            name,
            operation,
            is_dry_run: dry_run == Some(true),
            username,
            user_info,
            scale: None,
            queue_object: None,
            objects,
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const KIND: &str = r#""kind": {"group": "batch", "version": "v1", "kind": "Job"}"#;

    fn build_review(first: &str, second: &str) -> String {
        format!(
            r#"{{"apiVersion": "admission.k8s.io/v1", "request": {{"uid": "u", "operation": "CREATE", {first}, {second}}}}}"#
        )
    }

    #[test]
    fn field_order_does_not_matter() {
        let (object, config) = (r#""object": {"spec": {"suspend": true}}"#, crate::build_release_config());
        for body in [build_review(KIND, object), build_review(object, KIND)] {
            assert_eq!(Admission::parse(body.as_bytes(), &config).unwrap().objects.unwrap().0.suspend, Some(true));
        }
    }

    #[test]
    fn request_names_an_object_that_is_no_job() {
        let kind = r#""kind": {"group": "autoscaling", "version": "v1", "kind": "Scale"}"#;
        let (body, config) = (build_review(kind, r#""name": "db""#), crate::build_release_config());
        let admission = Admission::parse(body.as_bytes(), &config).unwrap();
        assert_eq!((&*admission.kind, admission.get_name()), ("Scale", "db"));
    }

    #[test]
    fn type_error_names_the_field() {
        let (body, config) =
            (build_review(KIND, r#""object": {"spec": {"suspend": "yes"}}"#), crate::build_release_config());
        assert_eq!(
            Admission::parse(body.as_bytes(), &config).unwrap().objects.unwrap_err().format_field(),
            "spec.suspend"
        );
    }

    #[test]
    fn deep_nesting_does_not_overflow_the_stack() {
        let (nested, config) = ("[".repeat(1_000_000) + &"]".repeat(1_000_000), crate::build_release_config());
        for (field, is_valid) in [("unknown", true), ("suspend", false)] {
            let body = build_review(KIND, &format!(r#""object": {{"spec": {{"{field}": {nested}}}}}"#));
            assert_eq!(Admission::parse(body.as_bytes(), &config).unwrap().objects.is_ok(), is_valid, "{field}");
        }
    }
}
