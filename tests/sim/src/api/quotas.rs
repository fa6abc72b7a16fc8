//! The quotas of Session Manager and of Identity Center's portal, which all the users of an account share in each region.

use std::collections::HashMap;
use std::time::Instant;

use super::Action;

/// A token bucket for each limited call and region. AWS publishes no burst size, so each holds one second's calls.
#[derive(Default)]
pub struct Quotas(HashMap<(Action, String), Bucket>);

struct Bucket {
    tokens: f64,
    filled_at: Instant,
}

impl Quotas {
    /// Counts a call, and says whether it is within its quota. One that is refused costs nothing.
    pub fn admit(&mut self, action: Action, region: &str) -> bool {
        // The portal's calls share one bucket.
        let action = if action.service() == "sso" { Action::ListAccounts } else { action };
        let per_second = match action {
            Action::ListAccounts => 20.0,
            Action::StartSession => 3.0,
            Action::ResumeSession | Action::TerminateSession => 6.0,
            _ => return true,
        };
        let now = Instant::now();
        let full = Bucket { tokens: per_second, filled_at: now };
        let bucket = self.0.entry((action, region.to_owned())).or_insert(full);
        let earned = (now - bucket.filled_at).as_secs_f64() * per_second;
        bucket.tokens = (bucket.tokens + earned).min(per_second);
        bucket.filled_at = now;
        if bucket.tokens < 1.0 {
            return false;
        }
        bucket.tokens -= 1.0;
        true
    }

    pub fn exhaust(&mut self, action: Action, region: &str) {
        self.0.insert((action, region.to_owned()), Bucket { tokens: 0.0, filled_at: Instant::now() });
    }
}
