//! What the gates on a fleet are told of it.

use std::collections::BTreeMap;
use std::time::Duration;

use lockrise_api::FleetAnalysis;
use lockrise_api::status::{Baseline, Flaws, NodeId, Timestamp};

/// What is known of a fleet besides its agents.
#[derive(Debug, Default, PartialEq)]
pub struct Survey {
    pub analysis: FleetAnalysis,
    pub trials: BTreeMap<NodeId, NodeTrial>,
    /// Some pipeline selects some log.
    pub has_work: bool,
    /// A stable agent is delivering just now.
    pub stable_delivers: bool,
    /// What stable agents have sent, unless there are none.
    pub stable_sent: Option<Sent>,
}

/// How the candidate fares on one node.
#[derive(Debug, Default, PartialEq)]
pub struct NodeTrial {
    /// None until the node's turn is decided, and on a node that never had another agent.
    pub before: Option<Baseline>,
    /// Those of the agent that it replaced.
    pub flaws: Flaws,
    pub standing: Standing,
    pub sent: Sent,
    /// Some sink is delivering just now.
    pub delivers: bool,
    /// Since when it has neither delivered nor waited for a backend.
    pub silent_since: Option<Timestamp>,
    /// It runs none of the fleet's pipelines.
    pub runs_nothing: bool,
    /// A sink that does not answer it.
    pub failing_sink: Option<String>,
    /// A sink that fails here while stable agents deliver to it, and since when.
    pub failing_alone: Option<(String, Timestamp)>,
    /// A sink whose input it leaves unread, unlike other agents, and since when.
    pub stuck_alone: Option<(String, Timestamp)>,
}

impl NodeTrial {
    /// Its predecessor was delivering, and had no fault.
    pub(super) fn was_busy(&self) -> bool {
        self.before == Some(Baseline::Busy) && !self.flaws.is_faulty
    }
}

#[derive(Clone, Debug, Default, PartialEq)]
pub enum Standing {
    /// The node has another revision's pod.
    #[default]
    Due,
    /// The agent does not work. `symptom` follows "the agent", and is a fault once it outlasts `patience`.
    Unwell {
        symptom: String,
        since: Timestamp,
        patience: Duration,
    },
    Working {
        since: Timestamp,
    },
}

#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Sent {
    pub delivered: u64,
    pub refused: u64,
}

impl Sent {
    pub fn sum(parts: impl Iterator<Item = Self>) -> Self {
        parts.fold(Self::default(), |sum, part| Self {
            delivered: sum.delivered.saturating_add(part.delivered),
            refused: sum.refused.saturating_add(part.refused),
        })
    }

    pub fn is_refused_more_than(self, usual: Self, analysis: &FleetAnalysis) -> bool {
        self.refused_percent() > usual.refused_percent() + analysis.max_dropped.0
    }

    pub(super) fn total(self) -> u64 {
        self.delivered.saturating_add(self.refused)
    }

    pub(super) fn refused_percent(self) -> f64 {
        100.0 * self.refused as f64 / self.total().max(1) as f64
    }
}
