//! The status of a `Fleet`.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::Condition;

/// How the fleet's agents are doing.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default, rename_all = "camelCase")]
pub struct FleetStatus {
    /// The generation of the spec that this status describes. -1 until the operator has seen the object.
    pub observed_generation: i64,
    /// The state in plain words.
    pub message: String,
    /// Nodes that should run an agent.
    pub desired_agents: i32,
    /// Agents that are ready.
    pub ready_agents: i32,
    /// Agents that run the current spec.
    pub updated_agents: i32,
    /// Ready, Reconciling and Stalled. Exactly one is True.
    pub conditions: Vec<Condition>,
}
