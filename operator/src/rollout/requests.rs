//! The `promote`, `promote-full`, `abort` and `retry` annotations.
//!
//! A value is a revision, with any text after a `/`. It acts once, when it is first seen, and only on the attempt that
//! is current then. So a value that stays in Git releases no later pause and causes no loop.

use lockrise_api::status::Rejection;
use lockrise_api::{ABORT_ANNOTATION, PROMOTE_ANNOTATION, PROMOTE_FULL_ANNOTATION, RETRY_ANNOTATION};

use super::words::excerpt;
use super::{Pass, rejection, steps};
use crate::events::Event;

pub fn take_retry(pass: &mut Pass) {
    let Some(revision) = take(&mut pass.status.requests.retry, pass.observed.requests.retry.as_deref()) else { return };
    let held = pass.status.candidate.as_mut().filter(|it| it.release.revision == revision && it.failure.is_some());
    if let Some(candidate) = held {
        steps::judge_afresh(candidate, pass.clock.now);
    } else if pass.status.rejected.take_if(|rejected| rejected.revision == revision).is_none() {
        return ignore(pass, RETRY_ANNOTATION, revision, "a revision that has failed");
    }
    pass.events.push(Event::normal("RetryRequested", format!("Revision {revision} is tried again on request.")));
}

/// Whether the spec's revision is to be stable at once. It may be one that was rolled back.
pub fn take_full_promotion(pass: &mut Pass) -> bool {
    let (seen, value) = (&mut pass.status.requests.promote_full, pass.observed.requests.promote_full.as_deref());
    let Some(revision) = take(seen, value) else { return false };
    let is_named = pass.observed.desired.is_ok_and(|desired| desired.hash == revision);
    if is_named {
        pass.status.rejected = None;
    } else {
        ignore(pass, PROMOTE_FULL_ANNOTATION, revision, "the spec's revision");
    }
    is_named
}

pub fn take_abort(pass: &mut Pass) {
    let Some(revision) = take(&mut pass.status.requests.abort, pass.observed.requests.abort.as_deref()) else { return };
    let Some(candidate) = pass.status.candidate.take_if(|candidate| candidate.release.revision == revision) else {
        return ignore(pass, ABORT_ANNOTATION, revision, "the candidate");
    };
    let before = candidate.failure.clone().unwrap_or_default();
    let after = if before.message.is_empty() { String::new() } else { format!(", after {}", before.message) };
    let (reason, message) = ("Aborted".to_owned(), format!("it was aborted on request{after}"));
    rejection::roll_back(pass, candidate, Rejection { revision: revision.to_owned(), reason, message, ..before });
}

pub fn take_promotion(pass: &mut Pass) {
    let (seen, value) = (&mut pass.status.requests.promote, pass.observed.requests.promote.as_deref());
    let Some(revision) = take(seen, value) else { return };
    let Some(candidate) = pass.status.candidate.as_mut().filter(|it| it.release.revision == revision) else {
        return ignore(pass, PROMOTE_ANNOTATION, revision, "the candidate");
    };
    candidate.promotion_requested = true;
    pass.events.push(Event::normal("PromotionRequested", format!("Revision {revision} may pass one pause.")));
}

fn ignore(pass: &mut Pass, annotation: &str, revision: &str, wanted: &str) {
    let note = format!("{annotation} does nothing: {:?} is not {wanted}.", excerpt(revision));
    pass.events.push(Event::normal("RequestIgnored", note));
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
