//! Watches a trial for what the candidate makes worse than stable: its sinks, refusals and backlogs.

mod symptoms;

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::{Duration, Instant};

use lockrise_api::RateLimit;
use lockrise_protocol::{SinkFailure, TrialHealth};

use self::symptoms::{Answers, FailingSpell, Progress, Trend};
use super::binding::{Label, bind};
use super::books::DropReason;
use super::plan::{Destination, Plan, Release, Revision};
use super::{Context, Lane, lag};
use crate::clock::Clock;

/// Often enough that a step of a second sees a backlog begin. Each look visits every file.
const LOOK_EVERY: Duration = Duration::from_millis(400);

/// It lasts for one stage.
#[derive(Default)]
pub struct Vigil {
    stage: String,
    next_look: Option<Instant>,
    spells: BTreeMap<String, FailingSpell>,
    lanes: BTreeMap<String, LaneWatch>,
    pub health: Option<TrialHealth>,
}

struct LaneWatch {
    answers_before: Answers,
    trend: Trend,
}

/// A sink that the candidate adds or changes, and stable's in its place.
pub struct Change<'a> {
    pub new: &'a Arc<Destination>,
    pub old: Option<&'a Arc<Destination>>,
}

pub fn changes(plan: &Plan) -> Vec<Change<'_>> {
    fn labels(sinks: &[Arc<Destination>]) -> Vec<Label<'_>> {
        sinks.iter().map(|sink| Label { name: &sink.name, address: sink.address }).collect()
    }
    let olds = plan.stable.as_ref().map_or(&[][..], |stable| &stable.revision.destinations);
    let news = plan.trial.as_ref().map_or(&[][..], |trial| &trial.candidate.revision.destinations);
    let successors = bind(&labels(olds), &labels(news));
    let old_of = |index| olds.get(successors.iter().position(|successor| *successor == Some(index))?);
    let all = news.iter().enumerate().map(|(index, new)| Change { new, old: old_of(index) });
    all.filter(|change| !olds.iter().any(|old| Arc::ptr_eq(old, change.new))).collect()
}

impl Vigil {
    pub fn look(&mut self, lanes: &[Lane], context: &Context<'_>, clock: &mut Clock) {
        let Some(trial) = context.plan.trial.as_ref().filter(|trial| !trial.stage.is_empty()) else {
            return *self = Self::default();
        };
        if self.stage != trial.stage {
            *self = Self { stage: trial.stage.clone(), ..Self::default() };
        }
        if self.next_look.is_some_and(|moment| !clock.has_passed(moment)) {
            return;
        }
        let now = clock.now();
        clock.has_passed(*self.next_look.insert(now + LOOK_EVERY));

        let changes = changes(context.plan);
        let mut health = self.judge_sinks(&changes, context.plan, now);
        let is_tighter = has_tighter_limit(&trial.candidate, context.plan.stable.as_ref());
        for lane in lanes.iter().filter(|lane| trial.delivers && lane.destination().is_some()) {
            let has_new_sink = changes.iter().any(|change| change.new.name == lane.sink);
            let answers = answers(lane);
            let new = || LaneWatch { answers_before: answers, trend: Trend::default() };
            let watch = self.lanes.entry(lane.sink.clone()).or_insert_with(new);
            health.refusals = health.refusals.or_else(|| answers.refusals_since(watch.answers_before, &lane.sink));
            // A backlog behind a failing sink is that sink's matter, and one behind nothing that changed is a flood.
            if lane.is_failing() || !(is_tighter || has_new_sink) {
                watch.trend = Trend::default();
                continue;
            }
            let progress =
                Progress { read: lane.books.file_bytes_read, unread: lag(lane, context.scope, context.node) };
            health.backlog = health.backlog.or(watch.trend.note(progress, now, &lane.sink, is_tighter));
        }
        self.health = Some(health);
    }

    fn judge_sinks(&mut self, changes: &[Change<'_>], plan: &Plan, now: Instant) -> TrialHealth {
        let mut health = TrialHealth::default();
        let fails = |destination: &Arc<Destination>| destination.sink.failure().is_some();
        for Change { new, old } in changes {
            let stable_fails = match old {
                // An empty request may pass where a full one is throttled, whichever revision sends it.
                Some(old) => fails(old) || (old.address == new.address && new.sink.is_overloaded()),
                None => plan.stable.iter().flat_map(|stable| &stable.revision.destinations).any(fails),
            };
            let reason = new.sink.failure();
            health.replaces_failing_sink |= reason.is_none() && new.has_answered() && old.is_some_and(fails);
            let spell = self.spells.entry(new.name.clone()).or_default();
            if spell.has_lasted(reason.is_some() && !stable_fails, new.sink.failed_attempts(), now) {
                let (sink, reason) = (new.name.clone(), reason.unwrap_or_default());
                health.broken_sink.get_or_insert(SinkFailure { sink, reason, is_mirror: false });
            }
        }
        health
    }
}

fn answers(lane: &Lane) -> Answers {
    let rejected = lane.books.dropped.iter().filter(|((reason, _), _)| *reason == DropReason::Rejected);
    Answers { taken: lane.books.delivered.records, refused: rejected.map(|(_, amount)| amount.records).sum() }
}

fn has_tighter_limit(candidate: &Release, stable: Option<&Release>) -> bool {
    let rates = |revision: Option<&Arc<Revision>>| {
        let limit: Option<&RateLimit> = revision.and_then(|it| it.program.delivery().rate_limit.as_ref());
        let records = limit.and_then(|limit| limit.records_per_second).map(u64::from);
        [records, limit.and_then(|limit| limit.bytes_per_second).map(|size| size.0)]
            .map(|rate| rate.unwrap_or(u64::MAX))
    };
    let olds = rates(stable.map(|stable| &stable.revision));
    rates(Some(&candidate.revision)).into_iter().zip(olds).any(|(new, old)| new < old)
}
