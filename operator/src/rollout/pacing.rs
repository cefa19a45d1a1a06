//! Tells a status that must be written now from one that only has newer figures.

use lockrise_api::status::PipelineStatus;

/// Whether `next` changes what agents run or what anyone may be waiting for.
pub fn is_urgent(written: &PipelineStatus, next: &PipelineStatus) -> bool {
    without_figures(written) != without_figures(next)
}

fn without_figures(status: &PipelineStatus) -> PipelineStatus {
    let mut status = status.clone();
    status.message.clear();
    status.sinks.clear();
    status.comparison = None;
    for condition in &mut status.conditions {
        condition.reason.clear();
        condition.message.clear();
    }
    if let Some(candidate) = &mut status.candidate {
        candidate.nodes.clear();
        candidate.absent.clear();
    }
    for rollback in &mut status.rollbacks {
        (rollback.figures, rollback.finished, rollback.pending_bytes, rollback.nodes_lost) = Default::default();
        rollback.waiting_for.clear();
    }
    status
}

#[cfg(test)]
#[path = "pacing_tests.rs"]
mod tests;
