//! Elects the replica that writes the webhook configurations when replicas disagree, as in a rolling update.
//!
//! The claim with the newest settings wins. A follower periodically sets a challenge annotation, and becomes the leader
//! if the leader does not clear it, as after a rollback.
//!
//! A Lease is not used. Version 0.1.0 reads only these annotations and its RBAC grants no access to Leases, so both
//! versions would write during an upgrade. A Lease also elects the first candidate, whatever its settings.

use std::collections::BTreeMap;
use std::time::{Duration, SystemTime, UNIX_EPOCH};

use kube::ResourceExt;
use tokio::time::Instant;

use crate::cluster::webhook_configuration::WebhookConfiguration;

const CLAIM_ANNOTATION: &str = "kueue-usher.io/written-for";
const CHALLENGE_ANNOTATION: &str = "kueue-usher.io/challenged";
const CHALLENGE_INTERVAL: Duration = Duration::from_secs(15);
const CHALLENGE_TIMEOUT: Duration = Duration::from_secs(5);

/// A newer claim compares greater.
#[derive(Default, PartialEq, PartialOrd)]
struct Claim {
    /// When a replica first computed `fingerprint`, in Unix time.
    timestamp_millis: u128,
    fingerprint: String,
}

impl Claim {
    fn parse(annotation: &str) -> Option<Claim> {
        let (timestamp, fingerprint) = annotation.split_once(' ')?;
        Some(Claim { timestamp_millis: timestamp.parse().ok()?, fingerprint: fingerprint.to_owned() })
    }
}

/// The last observed state of the challenge annotation, while another replica is the leader.
#[derive(Clone, Copy)]
struct FollowerState {
    is_challenged: bool,
    since: Instant,
}

#[derive(Default)]
pub struct LeaderElection {
    claim: Claim,
    follower: Option<FollowerState>,
}

impl LeaderElection {
    /// Returns whether this replica is the leader. Writes its claim, or a due challenge, into `configuration`.
    pub fn try_acquire(&mut self, fingerprint: &str, configuration: &mut WebhookConfiguration) -> bool {
        let now_millis = SystemTime::now().duration_since(UNIX_EPOCH).unwrap_or_default().as_millis();
        if self.claim.fingerprint != fingerprint {
            self.claim = Claim { timestamp_millis: now_millis, fingerprint: fingerprint.to_owned() };
        }
        let has_webhooks = !configuration.webhooks.is_empty();
        let annotations = configuration.annotations_mut();
        let stored = annotations.get(CLAIM_ANNOTATION).and_then(|text| Claim::parse(text)).unwrap_or_default();
        if stored.fingerprint == fingerprint {
            self.claim.timestamp_millis = stored.timestamp_millis;
        } else if stored > self.claim {
            if has_webhooks && !self.challenge_leader(annotations) {
                return false;
            }
            self.claim.timestamp_millis = now_millis.max(stored.timestamp_millis.saturating_add(1));
        }
        self.follower = None;
        annotations.insert(CLAIM_ANNOTATION.to_owned(), format!("{} {fingerprint}", self.claim.timestamp_millis));
        annotations.remove(CHALLENGE_ANNOTATION);
        true
    }

    /// Sets a challenge if one is due. Returns whether the previous one has exceeded `CHALLENGE_TIMEOUT`.
    fn challenge_leader(&mut self, annotations: &mut BTreeMap<String, String>) -> bool {
        let is_challenged = annotations.contains_key(CHALLENGE_ANNOTATION);
        let unchanged = self.follower.filter(|state| state.is_challenged == is_challenged);
        self.follower = unchanged.or(Some(FollowerState { is_challenged, since: Instant::now() }));
        let is_due = self.get_next_attempt_time().is_some_and(|time| time <= Instant::now());
        if is_due && !is_challenged {
            annotations.insert(CHALLENGE_ANNOTATION.to_owned(), "true".to_owned());
            self.follower = Some(FollowerState { is_challenged: true, since: Instant::now() });
        }
        is_due && is_challenged
    }

    /// When a follower must call `try_acquire` again, even if nothing changes. `None` for the leader.
    pub fn get_next_attempt_time(&self) -> Option<Instant> {
        self.follower
            .map(|state| state.since + if state.is_challenged { CHALLENGE_TIMEOUT } else { CHALLENGE_INTERVAL })
    }
}

#[cfg(test)]
mod tests {
    use tokio::time::sleep_until;

    use super::*;

    #[tokio::test(start_paused = true)]
    async fn newer_replica_leads_while_it_clears_challenges() {
        let (mut old, mut new) = (LeaderElection::default(), LeaderElection::default());
        let mut object = WebhookConfiguration { webhooks: vec![Default::default()], ..Default::default() };
        assert!(old.try_acquire("a", &mut object));
        assert!(new.try_acquire("b", &mut object));
        assert!(!old.try_acquire("a", &mut object));
        let unchallenged = object.clone();
        for _ in 0..3 {
            sleep_until(old.get_next_attempt_time().unwrap()).await;
            assert!(!old.try_acquire("a", &mut object) && object != unchallenged);
            assert!(new.try_acquire("b", &mut object) && object == unchallenged);
            assert!(!old.try_acquire("a", &mut object));
        }
        for expected in [false, true] {
            sleep_until(old.get_next_attempt_time().unwrap()).await;
            assert_eq!(old.try_acquire("a", &mut object), expected);
        }
        assert!(!new.try_acquire("b", &mut object));
    }
}
