//! The status of a `Fleet`.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::{NodeId, NodeSet, PipelineStatus};
use crate::{FleetAnalysis, is_default};

/// Which revision the fleet's agents run, which is being rolled out, and how they are doing.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default, rename_all = "camelCase")]
pub struct FleetStatus {
    #[serde(flatten)]
    pub rollout: PipelineStatus,
    /// Nodes that should run an agent.
    pub desired_agents: usize,
    /// Agents that are ready.
    pub ready_agents: usize,
    /// Agents that run the current spec.
    pub updated_agents: usize,
    /// How each node was doing before the latest rollout replaced its agent.
    #[serde(skip_serializing_if = "is_default")]
    pub baselines: Baselines,
    /// During a rollout: the gates of the last valid spec. They stay on while the spec is invalid.
    #[serde(skip_serializing_if = "is_default")]
    pub analysis: Option<FleetAnalysis>,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Baseline {
    Ailing,
    Quiet,
    Busy,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
pub struct Baselines {
    /// Fingerprints of the nodes whose agent did not work.
    #[serde(skip_serializing_if = "is_default")]
    ailing: NodeSet,
    /// Fingerprints of the nodes whose agent had nothing to deliver, or a sink that failed.
    #[serde(skip_serializing_if = "is_default")]
    quiet: NodeSet,
    /// Fingerprints of the nodes whose agent was delivering.
    #[serde(skip_serializing_if = "is_default")]
    busy: NodeSet,
}

impl Baselines {
    pub fn of(&self, node: NodeId) -> Option<Baseline> {
        let sets = [(&self.ailing, Baseline::Ailing), (&self.quiet, Baseline::Quiet), (&self.busy, Baseline::Busy)];
        sets.into_iter().find(|(set, _)| set.contains(&node)).map(|(_, baseline)| baseline)
    }

    /// The first word on a node stands.
    pub fn note(&mut self, node: NodeId, baseline: Baseline) {
        if self.of(node).is_none() {
            match baseline {
                Baseline::Ailing => self.ailing.insert(node),
                Baseline::Quiet => self.quiet.insert(node),
                Baseline::Busy => self.busy.insert(node),
            };
        }
    }
}
