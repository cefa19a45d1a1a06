//! A condition, in the form that kubectl, Flux and Argo CD read.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::Timestamp;

/// One aspect of the object's state.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default, rename_all = "camelCase")]
pub struct Condition {
    /// Ready, Reconciling or Stalled.
    pub r#type: String,
    /// True or False.
    pub status: String,
    /// Why, in one word.
    pub reason: String,
    /// Why, in plain words.
    pub message: String,
    /// The generation of the spec that this describes.
    pub observed_generation: i64,
    /// When `status` last changed.
    pub last_transition_time: Timestamp,
}

impl Condition {
    pub fn is_true(&self) -> bool {
        self.status == "True"
    }
}
