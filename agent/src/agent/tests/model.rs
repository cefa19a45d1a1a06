//! Random schedules of writes, rotations, bad canaries, backend faults and restarts, against a list of what was said.

use std::time::Duration;

use fastrand::Rng;
use lockrise_protocol::{OffsetPolicy, PipelineAssignment, Release, Rollback, Trial};
use serde_json::{Value, json};
use tempfile::TempDir;

use super::model_app::App;
use super::rig::{Limits, Rig, release, sink, stable, trial};
use crate::testing::Container;

/// `LOCKRISE_SCHEDULES` asks for a longer run, and `LOCKRISE_FIRST_SEED` for other seeds.
const SCHEDULES: u64 = 200;
const SCHEDULES_WITH_APPS: u64 = 100;
const NAMESPACES: [&str; 2] = ["shop", "bank"];
const STEPS: usize = 100;

struct Model {
    rng: Rng,
    rig: Rig,
    writers: Vec<Writer>,
    apps: Vec<App>,
    sources: Value,
    said: Vec<String>,
    canary: Option<Release>,
    /// The pod matches that canaries have now. `None` in a schedule whose canaries always have every log.
    canary_apps: Option<Vec<String>>,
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
    fn new(seed: u64, has_apps: bool) -> Self {
        let mut rng = Rng::with_seed(seed);
        let job_bytes = [37, 300, usize::MAX][rng.usize(..3)];
        // None, one that fills, and one that does not.
        let buffer_bytes = [0, 16 << 10, 1 << 20][rng.usize(..3)];
        let rig = Rig::open(TempDir::new().unwrap(), Limits { job_bytes, buffer_bytes, ..Limits::default() });
        let apps = ["app", "app2"].map(|name| App::new(&rig, name, &mut rng)).into();
        let glob = rig.path(["logs/{app,app2}.log", "logs/*.log", "logs/*"][rng.usize(..3)]);
        let mut model = Self {
            may_crash: rng.bool(),
            rng,
            rig,
            writers: vec![],
            apps,
            sources: json!([{"podLogs": {}}, {"files": {"include": [glob]}}]),
            said: vec![],
            canary: None,
            canary_apps: has_apps.then(Vec::new),
            rollbacks: vec![],
            trace: vec![],
        };
        (0..2).for_each(|_| model.add_pod());
        model.assign();
        model.rig.save();
        model
    }

    fn add_pod(&mut self) {
        let namespace = NAMESPACES[usize::from(self.canary_apps.is_some() && self.rng.bool())];
        let container = self.rig.container(namespace, &format!("pod-{}", self.rng.u64(..)));
        self.writers.push(Writer { container, rest: [None, None] });
    }

    fn step(&mut self) {
        let who = self.rng.usize(..self.writers.len());
        let action = self.rng.u32(..if self.canary_apps.is_some() { 150 } else { 140 });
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
            100..122 => self.apps[who].write(&mut self.said, &mut self.rng),
            122..136 => {
                let action = self.apps[who].move_files(Some(&mut self.rig), &mut self.rng);
                self.trace.push((300 + action, who));
            }
            136..140 => self.rig.save(),
            140.. => self.change_apps(),
            _ => {
                self.rig.stop();
                (0..self.rng.usize(..3)).for_each(|_| {
                    self.write(who);
                    self.writers[who].container.rotate();
                    self.apps[who].write(&mut self.said, &mut self.rng);
                    let action = self.apps[who].move_files(None, &mut self.rng);
                    self.trace.push((400 + action, who));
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
        self.trace.push((200 + action, who));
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
            Some(canary) => self.rollbacks.push(Rollback {
                abandoned: Some(canary),
                policy: OffsetPolicy::Repair.into(),
                ..Rollback::default()
            }),
            None if self.rng.bool() => {
                self.canary = {
                    let processors = json!([{"drop": {"when": "body.contains('x')"}}]);
                    Some(release(&rollout, json!({"sources": self.sources, "processors": processors})))
                }
            }
            None => self.canary = Some(release(&rollout, json!({"sources": [{"podLogs": {"namespaces": ["typo"]}}]}))),
        }
        self.assign();
    }

    /// Gives the canary one namespace, both or every log. With none under way, starts one that has another endpoint.
    fn change_apps(&mut self) {
        let chosen = NAMESPACES.iter().filter(|_| self.rng.bool());
        self.canary_apps = Some(chosen.map(|name| json!({"namespaces": [name]}).to_string()).collect());
        let moved = json!({"sources": self.sources, "sinks": [sink("b", "b")]});
        self.canary.get_or_insert_with(|| release(&format!("moved-{}", self.rollbacks.len()), moved));
        self.assign();
    }

    fn assign(&mut self) {
        let good = stable(release("good", json!({"sources": self.sources})));
        let trial = self.canary.clone().and_then(|canary| trial(canary, true).trial);
        let trial = trial.map(|trial| Trial { apps: self.canary_apps.clone().unwrap_or_default(), ..trial });
        self.rig.assign(PipelineAssignment { rollbacks: self.rollbacks.clone(), trial, ..good });
    }

    fn finish_and_check(mut self, seed: u64) {
        self.writers.iter_mut().for_each(Writer::finish);
        // In a scan, only a file under the live name leads to rotations in other folders.
        self.apps.iter_mut().for_each(|app| app.write(&mut self.said, &mut self.rng));
        if self.canary.is_some() {
            self.change_revision();
        }
        self.rig.limits.job_bytes = usize::MAX;
        for _ in 0..100 {
            self.rig.run(3);
            let (_, pipeline) = self.rig.agent.pipelines().next().unwrap();
            let is_caught_up =
                pipeline.lag(self.rig.lane(), self.rig.agent.node()) == 0 && self.rig.lane().queue.is_empty();
            if is_caught_up && self.rig.report().replays.iter().all(|replay| replay.done) {
                break;
            }
        }
        let mut received = self.rig.received.remove("a").unwrap_or_default();
        received.sort();
        if self.may_crash {
            received.dedup();
        }
        let destroyed: Vec<_> = self.apps.iter().flat_map(|app| &app.destroyed).collect();
        let times = |body: &String| received.iter().filter(|it| it.body == *body).count();
        let is_wrong = |(body, times): &(&String, usize)| *times > 1 || (*times == 0 && !destroyed.contains(body));
        let not_once: Vec<_> = self.said.iter().map(|body| (body, times(body))).filter(is_wrong).collect();
        // What was read of a line before the rest was destroyed is sent as it is.
        let is_known = |body: &String| {
            let mut cut = destroyed.iter().copied().chain(self.apps.iter().flat_map(|app| &app.header));
            self.said.contains(body) || cut.any(|line| line.starts_with(body.trim_end_matches('\u{fffd}')))
        };
        let invented: Vec<_> = received.iter().filter(|it| !is_known(&it.body)).collect();
        let story = (&self.sources, &self.apps, &self.trace);
        assert!(not_once.is_empty() && invented.is_empty(), "seed {seed}: {not_once:?} {invented:?} {story:?}");
        let is_shared = |uid: &String| received.iter().filter(|it| it.uid == *uid).count() > 1;
        let sharing: Vec<_> = received.iter().filter(|it| is_shared(&it.uid)).collect();
        assert!(sharing.is_empty(), "seed {seed}: one id for {sharing:?} {story:?}");
        assert_eq!(self.rig.books().in_flight.records, 0, "seed {seed}");
        assert!(self.rig.books().file_bytes_lost == 0 || !destroyed.is_empty(), "seed {seed}: bytes lost: {story:?}");
    }
}

fn run_schedules(schedules: u64, has_apps: bool) {
    let setting = |name, default| std::env::var(name).map_or(default, |number| number.parse().unwrap());
    let first = setting("LOCKRISE_FIRST_SEED", 0);
    for seed in first..first + setting("LOCKRISE_SCHEDULES", schedules) {
        let mut model = Model::new(seed, has_apps);
        (0..STEPS).for_each(|_| model.step());
        model.finish_and_check(seed);
    }
}

#[test]
fn every_line_arrives_whole_and_only_a_crash_repeats_one() {
    run_schedules(SCHEDULES, false);
}

#[test]
fn so_it_does_with_canaries_whose_apps_keep_changing() {
    run_schedules(SCHEDULES_WITH_APPS, true);
}
