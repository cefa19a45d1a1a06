//! After a full promotion: which buffered entries predate it, and the revision that they go through when they drain.

use std::sync::Arc;

use lockrise_engine::Program;
use lockrise_protocol::PipelineAssignment;
use serde::{Deserialize, Serialize};

use super::Pipeline;
use super::lane::Lane;
use super::order::{Draft, Task, Work};
use super::plan::parse_spec;
use super::redact::{Original, Redactor};
use crate::origin::Node;

/// It outlasts its rollout, so that neither a revert nor a later revision lets those entries out as they are.
#[derive(Serialize, Deserialize)]
pub(super) struct Redaction {
    rollout: String,
    /// `RevisionSpec` as JSON.
    spec: String,
    #[serde(skip)]
    program: Option<Arc<Program>>,
}

impl Pipeline {
    /// Once `assignment` is the plan.
    pub(super) fn adopt_redaction(&mut self, assignment: &PipelineAssignment) {
        let spills = |lane: &Lane| lane.busy.iter().filter(|(task, _)| matches!(task, Task::Spill(_))).count() as u64;
        let ledger = &mut self.ledger;
        match assignment.stable.as_ref().filter(|_| assignment.redact_buffered) {
            Some(stable) if ledger.redaction.as_ref().is_none_or(|known| known.rollout != stable.rollout) => {
                let spec = stable.revision.as_ref().map(|revision| revision.spec.clone()).unwrap_or_default();
                ledger.redaction = Some(Redaction { rollout: stable.rollout.clone(), spec, program: None });
                for lane in &mut ledger.lanes {
                    lane.redacts_until = lane.queue.pushed() + spills(lane);
                    lane.withdraw.send_replace(());
                }
            }
            None if ledger.lanes.iter().all(|lane| lane.queue.is_empty() && spills(lane) == 0) => {
                ledger.redaction = None
            }
            _ => {}
        }
        if let Some(redaction) = ledger.redaction.as_mut().filter(|redaction| redaction.program.is_none()) {
            // Only an older agent could fail to compile it, and stable is then the nearest thing.
            let compiled = parse_spec(&redaction.spec).ok().and_then(|spec| Program::compile(&spec).ok());
            redaction.program =
                compiled.map(Arc::new).or(self.plan.stable.as_ref().map(|it| it.revision.program.clone()));
        }
    }
}

impl Redaction {
    /// Turns the drain of an entry from before the promotion into its redaction.
    pub fn apply_to(&self, draft: &mut Draft, lane: &Lane, node: &Node) {
        let (Task::Drain { rollout, entry, .. }, Work::Drain(extent)) = (&draft.task, &draft.work) else { return };
        let selection = self.program.as_ref().map(|program| program.selection());
        let is_older = *entry <= lane.redacts_until && *rollout != self.rollout;
        let Some((selection, recipe)) = selection.filter(|_| is_older).and_then(|it| Some((it, it.recipes().next()?)))
        else {
            return;
        };
        let originals = node.iter().flat_map(|(log, origin)| {
            let files = log.files.iter().filter(|file| lane.reader.is_buffered(file.id) && file.is_within_reach());
            files.map(move |file| Original {
                log: log.key.clone(),
                file: file.clone(),
                resource: origin.resource.clone(),
                recipe: origin.choose(selection).recipe().unwrap_or(recipe).clone(),
            })
        });
        draft.work = Work::Redact(extent.clone(), Redactor { recipe: recipe.clone(), originals: originals.collect() });
    }
}
