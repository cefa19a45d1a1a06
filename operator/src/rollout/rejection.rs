//! What a failure does to a candidate.

use lockrise_api::status::{Candidate, Rejection, StepType};

use super::gates::Failure;
use super::{Pass, rollback};
use crate::events::Event;

pub fn roll_back(pass: &mut Pass, candidate: Candidate, failure: Failure) {
    let revision = candidate.release.revision.clone();
    let outcome = match candidate.step_type {
        StepType::Settle => "was rolled back while settling",
        _ if !candidate.delivering.is_empty() || !candidate.relieved.is_empty() => "was rolled back from its canary",
        _ => "was refused in shadow, with no record harmed",
    };
    let Failure { reason, cause, advice, resend_changed } = failure;
    let message = format!("Revision {revision} {outcome}: {cause}.");
    pass.events.push(Event::warning(reason, message.clone()));
    rollback::abandon(pass, candidate, reason);
    pass.status.rollbacks.iter_mut().take(1).for_each(|opened| opened.resend_changed = resend_changed);
    let (generation, reason) = (pass.observed.generation, reason.to_owned());
    pass.status.rejected = Some(Rejection { revision, generation, reason, message, advice, resend_changed });
}
