use serde::Deserialize;

use crate::engine::finding::{Category, Cause, RuleDoc};
use crate::engine::messages::format_template_fix;
use crate::engine::review::Review;
use crate::engine::rule::{MAX_FINDINGS_PER_RULE, Report, Rule, Scope};
use crate::job::PodSet;
use crate::job::field_path::Segment;
use crate::job::json::Text;
use crate::settings::{Behavior, Feature};
use crate::text::quote;

pub static RULE: Rule = Rule {
    doc: RuleDoc {
        name: "unsupported-resource-claim",
        category: Category::Inadmissible,
        summary: "The job has a resource claim that Kueue cannot count",
        reason: "Kueue admits no job that names an existing ResourceClaim. It counts a ResourceClaimTemplate only through \
        `resources.deviceClassMappings` in its Configuration, and admits neither with the feature gate \
        KueueDRAIntegration off. The template itself is not read, so an unmapped DeviceClass is not reported if there \
        is any mapping.",
        example: "spec:
  resourceClaims:
  - {name: gpu, resourceClaimName: shared-gpu}",
        fix: "Use `resourceClaimTemplateName`, and have its DeviceClass added to `deviceClassMappings`.",
    },
    scope: Scope::Queued,
    capability: None,
    is_enforced_by_kueue: false,
    check,
};

#[derive(Deserialize)]
#[serde(rename_all = "camelCase", bound = "'de: 'a")]
struct PodResourceClaim<'a> {
    resource_claim_name: Option<Text<'a>>,
    resource_claim_template_name: Option<Text<'a>>,
}

fn check(review: &Review, report: &mut Report) {
    let max_pod_sets = review.config.get_effective_version().get_max_pod_sets();
    let has_claims = |set: &PodSet| !set.spec.resource_claims.is_null() && set.spec.resource_claims.is_small();
    for set in review.job.list_pod_sets().take(max_pod_sets).filter(has_claims) {
        let claims: Vec<PodResourceClaim> = set.spec.resource_claims.parse().unwrap_or_default();
        for (index, claim) in claims.iter().enumerate().take(MAX_FINDINGS_PER_RULE) {
            let (kind, name) = match (&claim.resource_claim_name, &claim.resource_claim_template_name) {
                (Some(name), _) => ("ResourceClaim", name),
                (None, Some(name)) => ("ResourceClaimTemplate", name),
                (None, None) => continue,
            };
            let Some((outcome, fix)) = describe_rejection(review, claim) else { continue };
            let field = set.extend_spec_path([Segment::Field("resourceClaims".into()), Segment::Index(index)]);
            let problem = format_args!("{} uses {kind} {}, {outcome}.", review.format_subject(), quote(name));
            report.add_at(field, problem, fix).set_cause(Cause::from_value(name));
        }
    }
}

/// The end of the problem, and the fix.
fn describe_rejection(review: &Review, claim: &PodResourceClaim) -> Option<(&'static str, String)> {
    let config = review.config;
    if !config.has(Feature::DraIntegration) {
        let fix = "Have the feature gate KueueDRAIntegration enabled, or remove the claim.";
        return config
            .has(Feature::RejectClaimsWithoutDra)
            .then(|| ("but Kueue's DRA integration is off, so it will not start", fix.to_owned()));
    }
    if claim.resource_claim_name.is_some() {
        let fix = format_template_fix(review, "Use a resourceClaimTemplateName instead.");
        return Some(("which Kueue cannot count, so it will not start", fix));
    }
    if config.resources.has_device_class_mappings() {
        return None;
    }
    let outcome = match config.may_have_behavior(Behavior::UncountedAdminAccess) {
        true => "but Kueue maps no DeviceClass, so it will not start unless the claim is only for admin access",
        false => "but Kueue maps no DeviceClass, so it will not start",
    };
    Some((outcome, "Have its DeviceClass added to resources.deviceClassMappings.".to_owned()))
}
