//! The account of a replay, whether a rollback or the user asked for it.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::{NodeSet, Timestamp};
use crate::is_default;
use crate::scalar::keywords;

/// One value of the `lockrise.dev/replay` annotation.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default, rename_all = "camelCase")]
pub struct ReplayStatus {
    /// Counts the pipeline's requests, from 1.
    pub number: u32,
    /// The annotation's value.
    pub request: String,
    /// Waiting, Running or Finished. Ignored if the value is stale, and Invalid if it cannot be read.
    pub phase: ReplayPhase,
    /// The state in plain words.
    pub message: String,
    /// When it was asked for.
    pub time: Timestamp,
    /// The revision that the value names.
    #[serde(skip_serializing_if = "is_default")]
    pub revision: String,
    /// For a time range: its start.
    #[serde(skip_serializing_if = "is_default")]
    pub from: Option<Timestamp>,
    /// For a time range: the first moment after it.
    #[serde(skip_serializing_if = "is_default")]
    pub to: Option<Timestamp>,
    /// It also sends the records on which a past revision's `sensitive` processors took effect.
    #[serde(skip_serializing_if = "is_default")]
    pub reveal_sensitive: bool,
    /// For a time range: on some node the oldest log began only then, which is after `from`.
    #[serde(skip_serializing_if = "is_default")]
    pub logs_begin: Option<Timestamp>,
    #[serde(flatten)]
    pub progress: ReplayProgress,
}

keywords! {
    #[derive(Default)]
    ReplayPhase {
        #[default]
        Waiting = "Waiting",
        Running = "Running",
        Finished = "Finished",
        Ignored = "Ignored",
        Invalid = "Invalid",
    }
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default, rename_all = "camelCase")]
pub struct ReplayProgress {
    /// Every node that it concerns has finished or is gone.
    pub done: bool,
    #[serde(flatten)]
    pub figures: ReplayFigures,
    /// Of `totalBytes`: what is still to be replayed.
    pub pending_bytes: u64,
    /// Nodes that left before they had finished. What they did not replay is in no figure, unless they come back.
    #[serde(skip_serializing_if = "is_default")]
    pub nodes_lost: usize,
    /// Fingerprints of the nodes that have not finished.
    #[serde(skip_serializing_if = "is_default")]
    pub waiting_for: NodeSet,
    /// Fingerprints of the nodes that have no agent. They are not waited for, and do their part if they get one.
    #[serde(skip_serializing_if = "is_default")]
    pub absent: NodeSet,
    /// While others may still add theirs: the figures of the nodes that have finished.
    #[serde(skip_serializing_if = "is_default")]
    pub finished: ReplayFigures,
}

impl ReplayProgress {
    /// The nodes that are to be told of it.
    pub fn nodes(&self) -> NodeSet {
        self.waiting_for.union(&self.absent).copied().collect()
    }

    pub fn concerns_a_node(&self) -> bool {
        !self.waiting_for.is_empty() || !self.absent.is_empty()
    }
}

/// Summed over agents and sinks.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default, rename_all = "camelCase")]
pub struct ReplayFigures {
    /// The size of the replay, in bytes of log files.
    pub total_bytes: u64,
    /// Records sent that the backend did not have.
    pub repaired: u64,
    /// Records sent with `lockrise.supersedes`, because the backend had them in another form or only in part.
    pub superseded: u64,
    /// Records sent a second time, with their first ids.
    pub duplicates: u64,
    /// Keep: records that stable would have delivered and the abandoned revision did not. The hole.
    pub dropped: u64,
    /// Keep, Repair: records delivered in another form than stable's, and not sent again.
    pub changed: u64,
    /// Records not sent, because a `sensitive` processor of the past revision took effect on them.
    pub withheld: u64,
    /// Input that was gone before it could be replayed.
    pub lost_bytes: u64,
    /// Records replayed, but refused by the backend as invalid or too old.
    pub rejected: u64,
    /// For a time range: records that have no time, and were sent because their file was written to in that range.
    #[serde(skip_serializing_if = "is_default")]
    pub untimed: u64,
}

impl ReplayFigures {
    /// Combines each figure with its counterpart.
    pub fn zip(self, other: Self, combine: fn(u64, u64) -> u64) -> Self {
        Self {
            total_bytes: combine(self.total_bytes, other.total_bytes),
            repaired: combine(self.repaired, other.repaired),
            superseded: combine(self.superseded, other.superseded),
            duplicates: combine(self.duplicates, other.duplicates),
            dropped: combine(self.dropped, other.dropped),
            changed: combine(self.changed, other.changed),
            withheld: combine(self.withheld, other.withheld),
            lost_bytes: combine(self.lost_bytes, other.lost_bytes),
            rejected: combine(self.rejected, other.rejected),
            untimed: combine(self.untimed, other.untimed),
        }
    }
}
