//! The `promote` and `retry` annotations.
//!
//! A value is a revision, with any text after a `/`. It acts once, when it is first seen, and only on the attempt that
//! is current then. So a value that stays in Git releases no later pause and causes no loop.

use super::Pass;
use crate::events::Event;

pub fn take_retry(pass: &mut Pass) {
    let Some(revision) = take(&mut pass.status.requests.retry, pass.observed.requests.retry.as_deref()) else { return };
    if pass.status.rejected.take_if(|rejected| rejected.revision == revision).is_some() {
        pass.events.push(Event::normal("RetryRequested", format!("Revision {revision} is tried again on request.")));
    }
}

pub fn take_promotion(pass: &mut Pass) {
    let revision = take(&mut pass.status.requests.promote, pass.observed.requests.promote.as_deref());
    let named = pass.status.candidate.as_mut().filter(|candidate| Some(&*candidate.release.revision) == revision);
    if let Some(candidate) = named {
        candidate.promotion_requested = true;
        let note = format!("Revision {} may pass one pause.", candidate.release.revision);
        pass.events.push(Event::normal("PromotionRequested", note));
    }
}

/// The revision that `value` names, if the value is new.
fn take<'a>(seen: &mut Option<String>, value: Option<&'a str>) -> Option<&'a str> {
    let before = std::mem::replace(seen, value.map(str::to_owned));
    value.filter(|_| before != *seen)?.split('/').next().map(str::trim)
}

/// A value that names `revision` and would be new.
pub fn fresh_value(revision: &str, seen: Option<&str>) -> String {
    match seen.and_then(|seen| seen.strip_prefix(revision)) {
        None => revision.to_owned(),
        Some(suffix) => {
            let count: u32 = suffix.trim_start_matches('/').parse().unwrap_or(1);
            format!("{revision}/{}", u64::from(count) + 1)
        }
    }
}

#[cfg(test)]
#[path = "requests_tests.rs"]
mod tests;
