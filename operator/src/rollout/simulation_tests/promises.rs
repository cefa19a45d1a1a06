//! What must be true after every decision.

use super::*;

impl Simulation {
    pub fn check(&mut self, before: &PipelineStatus) {
        self.check_width(before);
        self.check_promotion(before);
        self.check_rollbacks(before);
    }

    /// Never more agents on the candidate than a step has allowed.
    fn check_width(&mut self, before: &PipelineStatus) {
        let (delivering, shadowing) = (self.bench.staged(true).len(), self.bench.staged(false).len());
        let Some(candidate) = &self.bench.status.candidate else { return assert_eq!(delivering + shadowing, 0) };
        match before.candidate.as_ref().filter(|old| old.release.rollout == candidate.release.rollout) {
            None => self.allowed = (0, 0),
            Some(old) if old.apps != candidate.apps => self.allowed.0 = 0,
            Some(_) => {}
        }
        if candidate.step_type == StepType::Settle {
            return;
        }
        if let Some(step) = self.bench.desired.as_ref().ok().and_then(|desired| desired.steps.get(candidate.step)) {
            let width = step.stage().map_or(0, |stage| stage.size(usize::MAX));
            self.allowed.0 = self.allowed.0.max(if matches!(step, StepKind::Canary(_)) { width } else { 0 });
            self.allowed.1 = self.allowed.1.max(width);
        }
        assert!(delivering <= self.allowed.0 && delivering + shadowing <= self.allowed.1);
    }

    /// Never a promotion without evidence, unless a user forces that very revision.
    fn check_promotion(&mut self, before: &PipelineStatus) {
        let status = &self.bench.status;
        let stable = status.stable.as_ref().unwrap();
        if stable.rollout == before.stable.as_ref().unwrap().rollout {
            return;
        }
        let names_it = |new: &Option<String>, old| new != old && new.iter().any(|it| it.starts_with(&stable.revision));
        let had_failed = before.candidate.as_ref().is_some_and(|candidate| candidate.failure.is_some());
        let is_asked = names_it(&status.requests.promote, &before.requests.promote)
            || before.candidate.as_ref().is_some_and(|candidate| candidate.promotion_requested);
        if names_it(&status.requests.promote_full, &before.requests.promote_full) || (had_failed && is_asked) {
            self.forced.insert(stable.revision.clone());
        } else if before.previous.as_ref().is_some_and(|previous| previous.revision == stable.revision) {
            assert!(!self.bad.contains(&stable.revision) || self.forced.contains(&stable.revision));
        } else {
            let candidate = before.candidate.as_ref().unwrap();
            let compared = self.bench.agents.iter().filter_map(|agent| agent.comparison(&candidate.stage()));
            assert!(compared.map(|comparison| comparison.records).sum::<u64>() >= MIN_RECORDS);
            assert_eq!((candidate.step_type, &candidate.release), (StepType::Settle, stable));
            assert!(!self.bad.contains(&stable.revision));
        }
    }

    /// Every abandoned range gets its policy.
    fn check_rollbacks(&mut self, before: &PipelineStatus) {
        let status = &self.bench.status;
        self.offsets = self.bench.desired.as_ref().map_or(self.offsets, |desired| desired.policy.rollback.offsets);
        for new in &status.rollbacks {
            match before.rollbacks.iter().find(|old| old.abandoned == new.abandoned) {
                None => assert_eq!(new.offsets, self.offsets),
                Some(old) => {
                    assert!(new.figures.repaired >= old.figures.repaired);
                    assert!(new.done >= old.done || new.absent.len() < old.absent.len());
                    assert_eq!(new.offsets, old.offsets);
                }
            }
        }
        for (agent, assignment) in self.bench.agents.iter().zip(self.bench.assignments()) {
            let held = self.held.entry(agent.id).or_default();
            held.remove(&assignment.stable.unwrap().rollout);
            for rollback in &assignment.rollbacks {
                let rollout = &rollback.abandoned.as_ref().unwrap().rollout;
                let account = status.rollbacks.iter().find(|account| account.abandoned.rollout == *rollout).unwrap();
                assert_eq!(format!("{:?}", rollback.policy()), account.offsets.to_string());
            }
            let rollbacks = assignment.rollbacks.into_iter().filter_map(|rollback| rollback.abandoned);
            let named: Vec<_> = rollbacks.chain(assignment.trial.and_then(|trial| trial.candidate)).collect();
            for rollout in held.iter() {
                let release = named.iter().find(|release| release.rollout == *rollout);
                let revision = release.expect("a node was let forget its ranges").revision.as_ref().unwrap();
                assert!(needed_revisions(status).any(|needed| needed == revision.hash));
            }
        }
    }
}
