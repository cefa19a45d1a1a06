//! Random schedules of writes, rotations, bad canaries, backend faults and restarts, against a list of what was said.

use std::collections::BTreeSet;
use std::time::Duration;

use fastrand::Rng;
use lockrise_protocol::{OffsetPolicy, PipelineAssignment, Release, Rollback};
use serde_json::json;

use super::rig::{Limits, Rig, dropping, good, release, stable, trial};
use crate::testing::Container;

/// `LOCKRISE_SCHEDULES` asks for a longer run.
const SCHEDULES: u64 = 200;
const STEPS: usize = 80;

struct Model {
    rng: Rng,
    rig: Rig,
    writers: Vec<Writer>,
    said: Vec<String>,
    canary: Option<Release>,
    rollbacks: Vec<Rollback>,
    may_crash: bool,
    /// Each action and its writer, for reading a failure.
    trace: Vec<(u32, usize)>,
}

struct Writer {
    container: Container,
    /// For stdout and stderr, the rest of a record that has been begun.
    rest: [Option<String>; 2],
}

const STREAMS: [&str; 2] = ["stdout", "stderr"];

impl Writer {
    fn finish(&mut self) {
        for (stream, rest) in STREAMS.iter().zip(&mut self.rest) {
            rest.take().iter().for_each(|rest| self.container.write(&format!("{stream} F"), rest));
        }
    }
}

impl Model {
    fn new(seed: u64) -> Self {
        let mut rng = Rng::with_seed(seed);
        let job_bytes = [37, 300, usize::MAX][rng.usize(..3)];
        let rig = Rig::with(Limits { job_bytes, ..Limits::default() }, stable(good()));
        let mut model = Self {
            may_crash: rng.bool(),
            rng,
            rig,
            writers: vec![],
            said: vec![],
            canary: None,
            rollbacks: vec![],
            trace: vec![],
        };
        (0..2).for_each(|_| model.add_pod());
        model.rig.save();
        model
    }

    fn add_pod(&mut self) {
        let container = self.rig.container("shop", &format!("pod-{}", self.rng.u64(..)));
        self.writers.push(Writer { container, rest: [None, None] });
    }

    fn step(&mut self) {
        let who = self.rng.usize(..self.writers.len());
        let action = self.rng.u32(..100);
        self.trace.push((action, who));
        match action {
            0..30 => (0..self.rng.usize(1..4)).for_each(|_| self.write(who)),
            30..46 => self.rig.look(Duration::from_millis(self.rng.u64(..100))),
            46..60 => self.rig.read(),
            60..74 => self.answer_one(),
            74..86 => self.move_files(who),
            86..91 => self.change_revision(),
            91..94 => self.rig.save(),
            94..97 if self.may_crash => {
                self.rig.start();
                self.assign();
            }
            _ => {
                self.rig.stop();
                (0..self.rng.usize(..3)).for_each(|_| {
                    self.write(who);
                    self.writers[who].container.rotate();
                });
                self.rig.start();
            }
        }
    }

    fn write(&mut self, who: usize) {
        let (writer, stream) = (&mut self.writers[who], self.rng.usize(..2));
        if let Some(rest) = writer.rest[stream].take() {
            return writer.container.write(&format!("{} F", STREAMS[stream]), &rest);
        }
        let mut text =
            format!("{}:{}", self.said.len(), ["x", "y", "é"][self.rng.usize(..3)].repeat(self.rng.usize(..90)));
        self.said.push(text.clone());
        writer.rest[stream] = (self.rng.u32(..4) == 0).then(|| text.split_off(1));
        let tag = if writer.rest[stream].is_some() { "P" } else { "F" };
        writer.container.write(&format!("{} {tag}", STREAMS[stream]), &text);
    }

    fn answer_one(&mut self) {
        let Some(index) = self.rng.choice(0..self.rig.requests.len()) else { return };
        let request = self.rig.requests.remove(index);
        if self.rng.u32(..4) == 0 { self.rig.withdraw(request) } else { self.rig.acknowledge(request) }
    }

    fn move_files(&mut self, who: usize) {
        let writer = &mut self.writers[who];
        let action = self.rng.u32(..10);
        self.trace.push((100 + action, who));
        match action {
            0..5 => drop(writer.container.rotate()),
            5..7 => {
                writer.container.copy();
                self.rig.look(Duration::ZERO);
                writer.container.truncate();
            }
            7 => {
                writer.finish();
                writer.container.restart();
            }
            8 => {
                let oldest = writer.container.rotated().into_iter().next();
                self.delete(|_| oldest.into_iter().for_each(|path| std::fs::remove_file(path).unwrap()));
            }
            _ => {
                writer.finish();
                self.delete(|model| model.writers.remove(who).container.delete_pod());
                self.add_pod();
            }
        }
    }

    /// A file that nothing has seen, or that only a crashed agent held, is really gone. So the agent gets its seconds.
    fn delete(&mut self, delete: impl FnOnce(&mut Self)) {
        self.writers.iter_mut().for_each(Writer::finish);
        self.rig.look(Duration::ZERO);
        delete(self);
        self.rig.look(Duration::ZERO);
        self.rig.look(Duration::from_secs(3));
        self.rig.save();
    }

    fn change_revision(&mut self) {
        let rollout = format!("bad-{}", self.rollbacks.len());
        match self.canary.take() {
            Some(canary) => {
                self.rollbacks.push(Rollback { abandoned: Some(canary), policy: OffsetPolicy::Repair.into() })
            }
            None if self.rng.bool() => self.canary = Some(dropping(&rollout, "x")),
            None => self.canary = Some(release(&rollout, json!({"sources": [{"podLogs": {"namespaces": ["typo"]}}]}))),
        }
        self.assign();
    }

    fn assign(&mut self) {
        let assignment = self.canary.clone().map_or_else(|| stable(good()), |canary| trial(canary, true));
        self.rig.assign(PipelineAssignment { rollbacks: self.rollbacks.clone(), ..assignment });
    }

    fn finish_and_check(mut self, seed: u64) {
        self.writers.iter_mut().for_each(Writer::finish);
        if self.canary.is_some() {
            self.change_revision();
        }
        self.rig.limits.job_bytes = usize::MAX;
        for _ in 0..100 {
            self.rig.run(3);
            if self.rig.report().replays.iter().all(|replay| replay.done) {
                break;
            }
        }
        let mut received = self.rig.received.remove("a").unwrap_or_default();
        received.sort();
        if self.may_crash {
            received.dedup();
        }
        let times = |body: &String| received.iter().filter(|it| it.body == *body).count();
        let not_once: Vec<_> =
            self.said.iter().map(|body| (body, times(body))).filter(|(_, times)| *times != 1).collect();
        let invented: Vec<_> = received.iter().filter(|it| !self.said.contains(&it.body)).collect();
        assert!(not_once.is_empty() && invented.is_empty(), "seed {seed}: {not_once:?} {invented:?} {:?}", self.trace);
        assert_eq!(received.iter().map(|it| &it.uid).collect::<BTreeSet<_>>().len(), received.len(), "seed {seed}");
        assert_eq!((self.rig.books().in_flight.records, self.rig.books().file_bytes_lost), (0, 0), "seed {seed}");
    }
}

#[test]
fn every_line_arrives_whole_and_only_a_crash_repeats_one() {
    let schedules = std::env::var("LOCKRISE_SCHEDULES").map_or(SCHEDULES, |count| count.parse().unwrap());
    for seed in 0..schedules {
        let mut model = Model::new(seed);
        (0..STEPS).for_each(|_| model.step());
        model.finish_and_check(seed);
    }
}
