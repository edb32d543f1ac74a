use garde::Validate;
use serde::Deserialize;
use serde::de::IgnoredAny;

use super::api_version::Schema;
use super::metadata::Metadata;

/// The only kind without a `spec`.
#[derive(Default, Deserialize, Validate)]
#[serde(default, rename_all = "camelCase")]
#[garde(context(Schema as schema))]
#[garde(allow_unvalidated)]
#[allow(dead_code, reason = "some fields are declared only so that they are not unknown")]
pub struct WorkloadPriorityClass {
    api_version: IgnoredAny,
    kind: IgnoredAny,
    #[garde(dive)]
    pub metadata: Metadata,
    #[garde(required)]
    value: Option<i64>,
    #[garde(if(cond = !schema.is_v1beta1, length(chars, max = 2048)))]
    description: String,
}
