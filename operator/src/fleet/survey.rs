//! Presents a fleet's nodes to the rollout state machine and its gates.

use std::collections::BTreeMap;
use std::sync::Arc;

use lockrise_api::FleetAnalysis;
use lockrise_api::status::{Baseline, FleetStatus, Timestamp};
use lockrise_protocol::{Comparison, Flow, PipelineReport, SinkFlow};

use super::member::{Member, Stopwatches, track};
use super::placement;
use crate::rollout::{Agent, NodeTrial, Presence, Sent, Standing, Survey};

/// Traffic that no spare node outdoes.
const UNRIVALLED: u64 = u32::MAX as u64;

pub struct Surveyor<'a> {
    pub status: &'a FleetStatus,
    pub members: &'a [Member],
    /// The revision that is the candidate, or is about to be.
    pub revision: &'a str,
    pub has_pipelines: bool,
    pub now: Timestamp,
}

/// A pipeline, its revision and a sink. A pipeline's own canary may be what fails.
type SinkKey<'a> = (&'a str, &'a str, &'a str);

impl Surveyor<'_> {
    pub fn agents(&self) -> Vec<Agent> {
        self.members.iter().filter(|member| member.is_selected).map(|member| self.agent(member)).collect()
    }

    /// A node whose agent is broken counts as connected, so that a fix can be tried there. Its traffic puts it last.
    fn agent(&self, member: &Member) -> Agent {
        let (site, rollout) = (&member.site, &self.status.rollout);
        let is_staged = placement::is_staged(rollout, member);
        let is_known = member.works() || member.is_ailing(self.now);
        let presence = if member.is_up() && is_known { Presence::Connected } else { Presence::Away };
        // Another pod's crash is not the candidate's. Outside the stage, stable's excuse the candidate's later.
        let answers = if is_staged { Some(self.revision) } else { rollout.stable_revision.as_deref() };
        let last_crash = member.pod().filter(|pod| Some(&*pod.revision) == answers).and_then(|pod| pod.crash.clone());

        let traffic = site.pipelines.iter().map(|pipeline| pipeline.recent_records).fold(0, u64::saturating_add);
        // An exchange restarts two agents, so a node gives way only to a busier one. Where the old agent delivered,
        // silence is for the gates to judge.
        let was_busy = is_staged && self.status.baselines.of(site.id()) == Some(Baseline::Busy);
        let recent_records = if was_busy { UNRIVALLED } else { traffic.min(UNRIVALLED) + u64::from(member.works()) };
        let candidate = rollout.candidate.as_ref().filter(|_| member.runs(self.revision) && member.works());
        let comparison =
            candidate.map(|it| Comparison { stage: it.stage(), records: sent(member).delivered, ..Default::default() });
        let report = PipelineReport {
            revision: member.pod().map(|pod| pod.revision.clone()).unwrap_or_default(),
            recent_records,
            selected_logs: site.pipelines.iter().map(|pipeline| pipeline.selected_logs).fold(0, u32::saturating_add),
            comparison,
            ..PipelineReport::default()
        };
        Agent {
            node: site.name.clone(),
            id: site.id(),
            labels: site.node.labels.clone(),
            node_ready: member.is_up(),
            node_since: site.node.since,
            presence,
            // A new pod is silent for as long as its image is pulled, so the fleet's own gates keep the time.
            since: self.now,
            last_crash,
            report: Some(Arc::new(report)),
        }
    }

    pub fn survey(&self, analysis: FleetAnalysis, stopwatches: &mut Stopwatches) -> Survey {
        let stable = self.status.rollout.stable_revision.as_deref().unwrap_or_default();
        let peers = || self.members.iter().filter(|member| member.runs(stable) && member.works());
        // Whether every stable agent that uses a sink gets through to it.
        let mut answering = BTreeMap::new();
        for (key, sink) in peers().flat_map(keyed_sinks) {
            if matches!(sink.flow(), Flow::Delivering | Flow::Failing) {
                *answering.entry(key).or_insert(true) &= sink.flow() == Flow::Delivering;
            }
        }
        let trial = |member: &Member| (member.site.id(), self.trial(member, &answering, stopwatches));
        let trials: BTreeMap<_, _> = self.members.iter().map(trial).collect();
        let mut reports = self.members.iter().flat_map(|member| &member.site.pipelines);
        let has_logs = reports.any(|pipeline| pipeline.selected_logs > 0)
            || trials.values().any(|trial| trial.before == Some(Baseline::Busy));
        Survey {
            analysis,
            trials,
            has_work: self.has_pipelines && has_logs,
            stable_delivers: peers().any(|peer| peer.has(&[Flow::Delivering])),
            stable_sent: Some(Sent::sum(peers().map(sent))).filter(|sent| *sent != Sent::default()),
        }
    }

    fn trial(&self, member: &Member, answering: &BTreeMap<SinkKey, bool>, stopwatches: &mut Stopwatches) -> NodeTrial {
        let before = self.status.baselines.of(member.site.id());
        let awaits_pod = member.site.pod.is_none() && before.is_some();
        if !member.runs(self.revision) && !awaits_pod {
            // A node that never gets a pod has nothing to hand over.
            let is_barren = member.site.pod.is_none() && member.is_ailing(self.now);
            return match is_barren {
                true => NodeTrial {
                    before: Some(Baseline::Ailing),
                    standing: member.standing.clone(),
                    ..NodeTrial::default()
                },
                false => NodeTrial { before, standing: Standing::Due, ..NodeTrial::default() },
            };
        }
        let name = |sink: &SinkFlow| format!("{} of {}", sink.sink, sink.pipeline);
        let mut failing = keyed_sinks(member).filter(|(_, sink)| sink.flow() == Flow::Failing);
        let alone = failing.find(|(key, _)| answering.get(key) == Some(&true)).map(|(_, sink)| name(sink));
        let since = track(&mut stopwatches.of(member).failing_alone, alone.is_some(), self.now);
        NodeTrial {
            before,
            standing: member.standing.clone(),
            sent: sent(member),
            silent_since: member.silent_since,
            neglects_input: member.has(&[Flow::Stuck]) || (self.has_pipelines && member.site.pipelines.is_empty()),
            failing_sink: member.sinks().find(|sink| sink.flow() == Flow::Failing).map(name),
            failing_alone: alone.zip(since),
        }
    }
}

fn keyed_sinks(member: &Member) -> impl Iterator<Item = (SinkKey<'_>, &SinkFlow)> {
    let revisions: BTreeMap<_, _> = member.site.pipelines.iter().map(|it| (&*it.name, &*it.revision)).collect();
    member.sinks().map(move |sink| {
        let revision = revisions.get(&*sink.pipeline).copied().unwrap_or_default();
        ((&*sink.pipeline, revision, &*sink.sink), sink)
    })
}

fn sent(member: &Member) -> Sent {
    Sent::sum(member.sinks().map(|sink| Sent { delivered: sink.delivered, refused: sink.refused }))
}
