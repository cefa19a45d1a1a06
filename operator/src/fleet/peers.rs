//! How a fleet's stable agents fare, which is what any one agent is held against.

use std::collections::BTreeMap;

use lockrise_api::FleetAnalysis;
use lockrise_api::status::{Flaws, PipelineStatus};
use lockrise_protocol::{Flow, SinkFlow};

use super::member::Member;
use crate::rollout::Sent;

/// A pipeline, its revision and a sink. A pipeline's own canary may be what fails.
type SinkKey<'a> = (&'a str, &'a str, &'a str);

#[derive(Default)]
pub struct Peers<'a> {
    sinks: BTreeMap<SinkKey<'a>, Tally>,
    pub sent: Sent,
}

/// Counts the agents of one sink.
#[derive(Clone, Copy, Default)]
struct Tally {
    delivering: usize,
    unanswered: usize,
    stuck: usize,
}

impl<'a> Peers<'a> {
    pub fn among(members: &'a [Member], rollout: &PipelineStatus) -> Self {
        let stable = rollout.stable_revision.as_deref().unwrap_or_default();
        let mut peers = Self::default();
        for member in members.iter().filter(|member| member.runs(stable) && member.works()) {
            peers.sent = Sent::sum([peers.sent, member.sent()].into_iter());
            for (key, sink) in keyed_sinks(member) {
                let tally = peers.sinks.entry(key).or_default();
                tally.delivering += usize::from(sink.flow() == Flow::Delivering);
                tally.unanswered += usize::from(member.is_unanswered(sink));
                tally.stuck += usize::from(sink.flow() == Flow::Stuck);
            }
        }
        peers
    }

    pub fn deliver(&self) -> bool {
        self.sinks.values().any(|tally| tally.delivering > 0)
    }

    /// A sink that does not answer the member, while every stable agent that uses it gets through.
    pub fn failing_alone<'m>(&self, member: &'m Member) -> Option<&'m SinkFlow> {
        self.find(member, |sink, tally| member.is_unanswered(sink) && tally.delivering > 0 && tally.unanswered == 0)
    }

    /// A sink whose input the member leaves unread, unless stable agents mostly do the same.
    pub fn stuck_alone<'m>(&self, member: &'m Member) -> Option<&'m SinkFlow> {
        self.find(member, |sink, tally| sink.flow() == Flow::Stuck && tally.stuck <= tally.delivering)
    }

    /// Of an agent that is about to be replaced.
    pub fn flaws(&self, member: &Member, analysis: &FleetAnalysis) -> Flaws {
        let own = member.sent();
        let others = Sent {
            delivered: self.sent.delivered.saturating_sub(own.delivered),
            refused: self.sent.refused.saturating_sub(own.refused),
        };
        Flaws {
            is_faulty: !member.works() && member.is_ready(),
            is_stuck: member.has(&[Flow::Stuck]),
            is_failing: member.sinks().any(|sink| member.is_unanswered(sink)),
            is_isolated: self.find(member, |sink, tally| member.is_unanswered(sink) && tally.delivering > 0).is_some(),
            is_refused: own.is_refused_more_than(others, analysis),
        }
    }

    fn find<'m>(&self, member: &'m Member, holds: impl Fn(&SinkFlow, Tally) -> bool) -> Option<&'m SinkFlow> {
        let mut sinks = keyed_sinks(member);
        sinks.find(|(key, sink)| holds(sink, self.sinks.get(key).copied().unwrap_or_default())).map(|(_, sink)| sink)
    }
}

fn keyed_sinks(member: &Member) -> impl Iterator<Item = (SinkKey<'_>, &SinkFlow)> {
    let revisions: BTreeMap<_, _> = member.site.pipelines.iter().map(|it| (&*it.name, &*it.revision)).collect();
    member.sinks().map(move |sink| {
        let revision = revisions.get(&*sink.pipeline).copied().unwrap_or_default();
        ((&*sink.pipeline, revision, &*sink.sink), sink)
    })
}
