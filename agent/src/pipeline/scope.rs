//! The logs that concern a pipeline, and which of its revisions select each.

use std::sync::Arc;

use lockrise_engine::Choice;

use super::plan::{Plan, Revision};
use crate::origin::{Node, Origin};

pub struct Selected {
    /// Into the node's logs.
    pub index: usize,
    pub active: Choice,
    pub fallback: Choice,
    pub stable: Choice,
    pub candidate: Choice,
}

pub fn scope(plan: &Plan, node: &Node) -> Vec<Selected> {
    let selected = node.iter().enumerate().map(|(index, (_, origin))| Selected {
        index,
        active: choose(plan.active().map(|active| &active.revision), origin),
        fallback: choose(plan.fallback(), origin),
        stable: choose(plan.stable.as_ref().map(|stable| &stable.revision), origin),
        candidate: choose(plan.trial.as_ref().map(|trial| &trial.candidate.revision), origin),
    });
    let concerns = |log: &Selected| {
        [&log.active, &log.fallback, &log.stable, &log.candidate].iter().any(|it| it.is_selected() != Some(false))
    };
    selected.filter(concerns).collect()
}

pub fn choose(revision: Option<&Arc<Revision>>, origin: &Origin) -> Choice {
    revision.map_or(Choice::NotSelected, |revision| origin.choose(revision.program.selection()))
}

/// The log at `index` of the node's, if it concerns the pipeline.
pub fn find(scope: &[Selected], index: usize) -> Option<&Selected> {
    scope.get(scope.binary_search_by_key(&index, |log| log.index).ok()?)
}
