//! The logs that concern a pipeline, and which of its revisions select each.

use std::sync::Arc;

use lockrise_engine::Program;

use super::plan::{Plan, Revision};
use crate::origin::Node;

/// A revision's answer is `None` while the pod's labels are unknown.
pub struct Selected {
    /// Into the node's logs.
    pub index: usize,
    pub active: Option<bool>,
    pub fallback: Option<bool>,
    pub stable: Option<bool>,
    pub candidate: Option<bool>,
}

pub fn scope(plan: &Plan, node: &Node) -> Vec<Selected> {
    let selected = node.iter().enumerate().map(|(index, (_, origin))| {
        let by = |revision: Option<&Arc<Revision>>| {
            revision.map_or(Some(false), |revision| origin.is_selected_by(revision.program.selection()))
        };
        Selected {
            index,
            active: by(plan.active().map(|active| &active.revision)),
            fallback: by(plan.fallback()),
            stable: by(plan.stable.as_ref().map(|stable| &stable.revision)),
            candidate: by(plan.trial.as_ref().map(|trial| &trial.candidate.revision)),
        }
    });
    selected.filter(|log| [log.active, log.fallback, log.stable, log.candidate] != [Some(false); 4]).collect()
}

/// The program of `revision` if it selects the log.
pub fn program_if(selects: bool, revision: Option<&Arc<Revision>>) -> Option<Arc<Program>> {
    revision.filter(|_| selects).map(|revision| revision.program.clone())
}
