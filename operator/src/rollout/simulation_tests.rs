//! Random edits, lost writes, lost reports, restarts and node churn, against the state machine's promises.

use std::collections::{BTreeMap, BTreeSet};

use fastrand::Rng;
use lockrise_api::status::{NodeId, Phase, PipelineStatus, StepType};
use lockrise_api::{NodeCount, StepKind};
use serde_json::{Value, json};

use super::test_bench::*;
use super::{Presence, needed_revisions};

const SEEDS: u64 = 60;
const TURNS: usize = 150;
const MIN_RECORDS: u64 = 100;

struct Simulation {
    bench: Bench,
    random: Rng,
    nodes_made: usize,
    /// Odd versions drop half of all records.
    bad: BTreeSet<String>,
    /// The widest canary and the widest stage of any step that the current rollout has reached.
    allowed: (usize, usize),
    /// Rollouts whose ranges a node holds, and has not finished replaying.
    held: BTreeMap<NodeId, BTreeSet<String>>,
}

#[test]
fn every_promise_holds_under_chaos_and_calm_brings_convergence() {
    let mut outcomes = BTreeSet::new();
    for seed in 0..SEEDS {
        // Shown only if this seed fails.
        println!("seed {seed}");
        let (bench, random) = (Bench::stable(6), Rng::with_seed(seed));
        let bad = [1, 3].map(hash).into();
        let mut simulation = Simulation { bench, random, nodes_made: 6, bad, allowed: (0, 0), held: BTreeMap::new() };
        for _ in 0..TURNS {
            simulation.disturb();
            // Otherwise the write is lost.
            if simulation.random.u8(..5) > 0 {
                simulation.decide();
            }
        }
        simulation.converge();
        outcomes.insert(simulation.bench.status.phase.to_string());
    }
    assert_eq!(outcomes, ["RolledBack", "Stable"].map(String::from).into());
}

impl Simulation {
    fn disturb(&mut self) {
        let node = self.random.usize(..self.bench.agents.len());
        let now = self.bench.now;
        match self.random.u8(..40) {
            0 | 1 => self.edit(),
            2 if self.random.bool() => self.bench.desired = super::Desired::validate(&json!({})),
            3 => self.bench.requests.promote = self.bench.status.candidate_revision.clone(),
            4 => self.bench.requests.retry = Some(hash(self.random.u32(..5))),
            5 => self.bench.agents.iter_mut().for_each(|agent| (agent.report, agent.since) = (None, now)),
            6 if self.bench.agents.len() > 1 => drop(self.bench.agents.remove(node)),
            7 => {
                self.bench.agents.push(agent(self.nodes_made, now));
                self.nodes_made += 1;
            }
            8 | 9 => {
                let agent = &mut self.bench.agents[node];
                agent.presence = if agent.is_connected() { Presence::Away } else { Presence::Connected };
                (agent.since, agent.node_ready) = (now, agent.is_connected() || self.random.bool());
            }
            10..20 => self.bench.now = now + std::time::Duration::from_secs(self.random.u64(..20)),
            _ => {
                for node in 0..self.bench.agents.len() {
                    if self.random.bool() {
                        let records = self.random.u64(..3) * 40;
                        self.work(node, records);
                    }
                }
            }
        }
    }

    fn edit(&mut self) {
        let random = &mut self.random;
        let steps: Vec<Value> = (0..random.usize(..4))
            .map(|_| match random.u8(..5) {
                0 => pause(),
                1 | 2 => shadow(random.u32(1..4)),
                _ => canary(random.u32(1..4)),
            })
            .collect();
        self.bench.generation += 1;
        self.bench.desired = super::Desired::validate(&spec(random.u32(..5), json!({"steps": steps})));
    }

    /// A connected agent takes its assignment, reads some records, and may finish its replays.
    fn work(&mut self, node: usize, records: u64) {
        if !self.bench.agents[node].is_connected() {
            return;
        }
        let assignment = self.bench.assignments().swap_remove(node);
        let held = self.held.entry(self.bench.agents[node].id).or_default();
        let candidate = assignment.trial.as_ref().and_then(|trial| trial.candidate.clone()).unwrap_or_default();
        if assignment.trial.as_ref().is_some_and(|trial| trial.delivers) {
            held.insert(candidate.rollout);
        }
        let is_bad = self.bad.contains(&candidate.revision.unwrap_or_default().hash);
        let finishes = self.random.bool();
        self.bench.edit_report(node, |report| {
            take(report, &assignment);
            report.recent_records = records;
            if let Some(comparison) = &mut report.comparison {
                add(comparison, records, if is_bad { records / 2 } else { 0 });
            }
            for replay in report.replays.iter_mut().filter(|_| finishes) {
                (replay.done, replay.repaired) = (true, 10);
                held.remove(&replay.rollout);
            }
        });
    }

    fn decide(&mut self) {
        let before = self.bench.status.clone();
        self.bench.decide();
        self.check_width(&before);
        self.check_promotion(&before);
        self.check_rollbacks(&before);
        // After two decisions, only time or a report may change the status.
        self.bench.decide();
        assert_eq!(self.bench.propose().status, self.bench.status, "the operator would write for ever");
    }

    fn check_width(&mut self, before: &PipelineStatus) {
        let (delivering, shadowing) = (self.bench.staged(true).len(), self.bench.staged(false).len());
        let Some(candidate) = &self.bench.status.candidate else { return assert_eq!(delivering + shadowing, 0) };
        if before.candidate.as_ref().is_none_or(|old| old.release != candidate.release) {
            self.allowed = (0, 0);
        }
        let step = self.bench.desired.as_ref().ok().and_then(|desired| desired.steps.get(candidate.step));
        let width = |nodes: Option<NodeCount>| nodes.unwrap().of(usize::MAX);
        match (candidate.step_type, step) {
            (StepType::Settle, _) => return,
            (_, Some(StepKind::Canary(stage))) => self.allowed.0 = self.allowed.0.max(width(stage.nodes)),
            (_, Some(StepKind::Shadow(stage))) => self.allowed.1 = self.allowed.1.max(width(stage.nodes)),
            _ => {}
        }
        assert!(delivering <= self.allowed.0 && delivering + shadowing <= self.allowed.0.max(self.allowed.1));
    }

    fn check_promotion(&self, before: &PipelineStatus) {
        let status = &self.bench.status;
        assert!(!self.bad.contains(status.stable_revision.as_ref().unwrap()));
        let is_return = before.previous.as_ref().map(|previous| &previous.revision) == status.stable_revision.as_ref();
        if status.stable != before.stable && !is_return {
            let candidate = before.candidate.as_ref().unwrap();
            let compared = self.bench.agents.iter().filter_map(|agent| agent.comparison(&candidate.stage()));
            assert!(compared.map(|comparison| comparison.records).sum::<u64>() >= MIN_RECORDS);
            assert_eq!((candidate.step_type, Some(&candidate.release)), (StepType::Settle, status.stable.as_ref()));
        }
    }

    fn check_rollbacks(&mut self, before: &PipelineStatus) {
        let status = &self.bench.status;
        for old in &before.rollbacks {
            let new = status.rollbacks.iter().find(|new| new.abandoned == old.abandoned);
            assert!(new.is_none_or(|new| new.figures.repaired >= old.figures.repaired && new.done >= old.done));
        }
        for (agent, assignment) in self.bench.agents.iter().zip(self.bench.assignments()) {
            let held = self.held.entry(agent.id).or_default();
            held.remove(&assignment.stable.unwrap().rollout);
            let rollbacks = assignment.rollbacks.into_iter().filter_map(|rollback| rollback.abandoned);
            let named: Vec<_> = rollbacks.chain(assignment.trial.and_then(|trial| trial.candidate)).collect();
            for rollout in held.iter() {
                let release = named.iter().find(|release| release.rollout == *rollout);
                let revision = release.expect("a node was let forget its ranges").revision.as_ref().unwrap();
                assert!(needed_revisions(status).any(|needed| needed == revision.hash));
            }
        }
    }

    fn converge(&mut self) {
        self.edit();
        for agent in &mut self.bench.agents {
            (agent.presence, agent.node_ready) = (Presence::Connected, true);
        }
        for turn in 0..30 {
            self.decide();
            (0..self.bench.agents.len()).for_each(|node| self.work(node, MIN_RECORDS));
            let candidate = self.bench.status.candidate_revision.as_ref();
            self.bench.requests.promote = candidate.map(|revision| format!("{revision}/{turn}"));
            self.bench.now = self.bench.now + std::time::Duration::from_secs(30);
        }
        let (status, wanted) = (&self.bench.status, &self.bench.desired.as_ref().unwrap().hash);
        if self.bad.contains(wanted) {
            assert_eq!(status.phase, Phase::RolledBack);
        } else {
            assert_eq!((self.bench.condition().0, status.stable_revision.as_ref()), ("Ready", Some(wanted)));
        }
        assert!(status.rollbacks.iter().all(|rollback| rollback.done));
    }
}
