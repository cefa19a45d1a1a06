//! A `waitFor` step's verdict, from the status of a pipeline on another cluster.

use std::time::Duration;

use lockrise_api::WaitFor;
use lockrise_api::status::{Candidate, Phase, PipelineStatus, Release};

use super::Pass;
use super::words::excerpt;
use crate::conditions;

pub const ROLLED_BACK: &str = "UpstreamRolledBack";
/// Far more than two clusters' clocks differ by.
const CLOCK_SKEW: Duration = Duration::from_secs(30);
/// Reasons to abandon a revision that say nothing against it.
const BLAMELESS: [&str; 2] = ["Superseded", "FleetChanged"];

/// The last look at the pipeline that a step waits for.
#[derive(Clone, Debug, PartialEq)]
pub struct Upstream {
    pub step: WaitFor,
    /// The status of its current spec, or a clause on why there is none.
    pub status: Result<PipelineStatus, String>,
}

/// Each with a clause that says why.
pub enum Verdict {
    Stable,
    Waiting(String),
    Unreadable(String),
    RolledBack(String),
}

pub fn judge(pass: &Pass, candidate: &Candidate, step: &WaitFor) -> Verdict {
    let ours = &candidate.release;
    let place = format!("the cluster of Secret {}", step.kubeconfig_secret);
    let what = match &ours.name {
        Some(name) => format!("release {name:?}"),
        None => format!("revision {}", ours.revision),
    };
    let waiting = |state: &str| Verdict::Waiting(format!("it waits for {what} to be stable on {place}, {state}"));
    if ours.name.is_some() && pass.status.stable.as_ref().is_some_and(|stable| stable.name == ours.name) {
        return waiting("but that is also the name of what runs here, so set a new spec.rollout.release");
    }
    let there = match pass.observed.upstream.filter(|seen| seen.step == *step).map(|seen| &seen.status) {
        None => return waiting("which has not answered yet"),
        Some(Err(why)) => return Verdict::Unreadable(format!("it waits for {what} on {place}, but {why}")),
        Some(Ok(status)) => status,
    };

    let is_ours = |theirs: &Release| match ours.name {
        Some(_) => theirs.name == ours.name,
        None => theirs.revision == ours.revision,
    };
    // Git may bring a fix here first. The failure that it puts right has been followed once already.
    let mut own = pass.status.rollbacks.iter().filter(|it| it.reason == ROLLED_BACK && is_ours(&it.abandoned));
    let followed = own.next().map(|rollback| rollback.time + CLOCK_SKEW);
    let is_news = there.rollbacks.iter().find(|it| is_ours(&it.abandoned)).is_none_or(|it| Some(it.time) > followed);
    let mut rollbacks = there.rollbacks.iter().map(|rollback| (&rollback.abandoned, rollback.reason.as_str()));
    let rollback = rollbacks.find(|(abandoned, _)| is_ours(abandoned));
    let rejection = there.rejected.as_ref().filter(|it| rollback.is_some_and(|(its, _)| its.revision == it.revision));
    let rolled_back = |why: &str| match is_news {
        true => Verdict::RolledBack(format!("{what} was rolled back on {place} ({})", excerpt(why))),
        false => waiting("where it has not been tried again since its rollback"),
    };
    let is_stable = there.stable.as_ref().is_some_and(is_ours);
    match (there.candidate.as_ref().filter(|theirs| is_ours(&theirs.release)), rejection, rollback) {
        (Some(theirs), ..) if theirs.release.rollout == ours.rollout => waiting("but that is this very pipeline"),
        (Some(theirs), ..) if theirs.failure.is_some() => waiting("where a failed gate has paused it"),
        (Some(_), ..) => waiting("where it is being rolled out"),
        (None, Some(rejection), _) => rolled_back(&rejection.message),
        _ if is_stable && there.phase == Phase::Stable && !conditions::is_ready(&there.conditions) => {
            waiting("where the agents have not confirmed it")
        }
        _ if is_stable => Verdict::Stable,
        (.., Some((_, reason))) if !BLAMELESS.contains(&reason) => rolled_back(reason),
        _ => waiting(&match &there.stable {
            Some(Release { name: Some(name), .. }) if ours.name.is_some() => format!("which runs {:?}", excerpt(name)),
            Some(stable) => format!("which runs revision {}", excerpt(&stable.revision)),
            None => "which runs nothing yet".to_owned(),
        }),
    }
}

#[cfg(test)]
#[path = "upstream_tests.rs"]
mod tests;
