//! A canary that has only some apps, while stable handles every other log.

use lockrise_protocol::OffsetPolicy::Repair;
use lockrise_protocol::{PipelineAssignment, Release, Rung};
use serde_json::{Value, json};

use super::identity::{in_cluster, labelled, view};
use super::rig::{Limits, Rig, dropped, dropping, good, release, rolled_back, sink, stable, trial};
use crate::testing::{Container, append};

/// `assignment`, whose trial has only `apps`.
pub fn only(apps: &[Value], mut assignment: PipelineAssignment) -> PipelineAssignment {
    let trial = assignment.trial.as_mut().unwrap();
    trial.apps = apps.iter().map(Value::to_string).collect();
    trial.compared_apps = trial.apps.clone();
    assignment
}

fn canary(candidate: Release, namespaces: &[&str]) -> PipelineAssignment {
    let apps: Vec<_> = namespaces.iter().map(|name| json!({"namespaces": [name]})).collect();
    only(&apps, trial(candidate, true))
}

fn moved() -> Release {
    release("moved", json!({"sinks": [sink("b", "b")]}))
}

struct Town {
    rig: Rig,
    apps: [(&'static str, Container); 2],
}

impl Town {
    fn new(limits: Limits, assignment: PipelineAssignment) -> Self {
        let rig = Rig::with(limits, assignment);
        Self { apps: ["bank", "shop"].map(|name| (name, rig.container(name, name))), rig }
    }

    /// Each app says its name and `text`.
    fn say(&mut self, text: &str) {
        self.apps.iter_mut().for_each(|(name, app)| app.say(&format!("{name}{text}")));
        self.rig.run(3);
    }

    fn got(&self, sink: &str) -> String {
        self.rig.sorted_bodies(sink).join(" ")
    }
}

#[test]
fn only_the_apps_get_the_candidate_and_only_they_are_compared_and_repaired() {
    let mut town = Town::new(Limits::default(), canary(dropping("bad", "x"), &["shop"]));
    town.say("1");
    town.say("2x");
    let report = town.rig.report();
    assert_eq!((town.got("a").as_str(), report.revision.as_str()), ("bank1 bank2x shop1", "bad"));
    assert_eq!(report.comparison.map(|it| (it.records, dropped(&it))), Some((2, 1)));
    town.rig.assign(rolled_back(dropping("bad", "x"), Repair));
    town.rig.run(2);
    assert_eq!((town.got("a").as_str(), town.rig.report().replays[0].repaired), ("bank1 bank2x shop1 shop2x", 1));
}

#[test]
fn plain_files_stay_with_stable() {
    let mut rig = Rig::of_files(Limits::default(), &["logs/*.log"]);
    let good = rig.reading("good", &["logs/*.log"]);
    rig.assign(PipelineAssignment { stable: Some(good), ..canary(moved(), &["shop"]) });
    append(&rig.path("logs/app.log"), "plain\n");
    rig.container("shop", "web").say("pod");
    rig.run(2);
    assert_eq!((rig.bodies("a"), rig.bodies("b")), (vec!["plain"], vec!["pod"]));
}

#[test]
fn a_mistyped_endpoint_holds_up_no_other_app_with_or_without_a_buffer() {
    for buffer_bytes in [32 << 10, 0] {
        let mut town = Town::new(Limits { buffer_bytes, ..Limits::default() }, canary(moved(), &["shop"]));
        town.rig.down.insert("b");
        (0..9).for_each(|number| town.say(&number.to_string()));
        assert_eq!((town.rig.bodies("a").len(), town.rig.lane().rung()), (9, Rung::Pause));
        town.rig.stop();
        town.rig.start();
        town.say("9");
        assert_eq!(town.rig.bodies("a").len(), 10);
        town.rig.assign(rolled_back(moved(), Repair));
        town.rig.run(5);
        assert_eq!((town.rig.distinct().len(), town.rig.books().in_flight.records), (20, 0));
    }
}

#[test]
fn stable_keeps_its_backlog_and_room_in_the_buffer_beside_a_failing_candidate() {
    let discarding = release("moved", json!({"sinks": [sink("b", "b")], "delivery": {"whenFull": "DropOldest"}}));
    let mut town = Town::new(Limits { buffer_bytes: 32 << 10, ..Limits::default() }, stable(good()));
    town.rig.down.extend(["a", "b"]);
    town.say("0");
    town.rig.assign(canary(discarding, &["shop"]));
    for number in 1..9 {
        town.apps[1].1.say(&number.to_string());
        town.rig.run(3);
    }
    town.apps[0].1.say("buffered");
    town.rig.run(6);
    town.apps[0].1.truncate();
    town.rig.down.remove("b");
    town.rig.run(3);
    assert_eq!((town.got("a").as_str(), town.got("b").as_str()), ("", "6 7 8"));
    town.rig.down.clear();
    town.rig.run(3);
    assert_eq!(town.got("a"), "bank0 buffered shop0");
}

#[test]
fn stables_backlog_that_lands_at_the_candidates_endpoint_late_is_repaired() {
    for next in [rolled_back(moved(), Repair), canary(moved(), &["shop"])] {
        let mut town = Town::new(Limits::default(), stable(good()));
        town.rig.down.insert("a");
        town.say("1");
        town.rig.assign(canary(moved(), &[]));
        town.rig.answer();
        town.rig.read();
        town.rig.assign(next);
        assert!(town.rig.report().replays.iter().all(|replay| !replay.done));
        town.rig.down.clear();
        town.rig.run(1);
        town.rig.assign(rolled_back(moved(), Repair));
        town.rig.run(3);
        assert_eq!((town.got("a").as_str(), town.got("b").as_str()), ("bank1 shop1", "bank1 shop1"));
    }
}

#[test]
fn a_rate_limit_slows_only_the_apps_of_its_revision() {
    let slow = |rollout| release(rollout, json!({"delivery": {"rateLimit": {"bytesPerSecond": 1}}}));
    let slow_stable = PipelineAssignment { stable: Some(slow("good")), ..canary(dropping("next", "x"), &["shop"]) };
    for (assignment, free) in [(canary(slow("slow"), &["shop"]), "bank"), (slow_stable, "shop")] {
        let mut town = Town::new(Limits::default(), assignment);
        (0..5).for_each(|number| town.say(&number.to_string()));
        let bodies = town.rig.bodies("a");
        assert_eq!((bodies.iter().filter(|body| body.starts_with(free)).count(), bodies.len()), (5, 6));
    }
}

#[test]
fn each_line_goes_to_one_revision_as_the_list_changes() {
    let mut town = Town::new(Limits::default(), stable(good()));
    for (number, namespaces) in [&["shop"][..], &["bank"], &["bank", "shop"], &["shop"], &[]].into_iter().enumerate() {
        town.rig.assign(canary(moved(), namespaces));
        town.say(&number.to_string());
    }
    assert_eq!(town.got("a"), "bank0 bank3 shop1");
    assert_eq!(town.got("b"), "bank1 bank2 bank4 shop0 shop2 shop3 shop4");
    town.rig.assign(rolled_back(moved(), Repair));
    town.rig.run(9);
    assert_eq!((town.rig.distinct().len(), town.rig.report().replays[0].repaired), (10, 7));
}

#[test]
fn a_sink_that_only_one_revision_has_gets_only_that_revisions_apps() {
    let both = |rollout| release(rollout, json!({"sinks": [sink("a", "a"), sink("b", "b")]}));
    let mut town = Town::new(Limits::default(), canary(both("adds"), &["shop"]));
    town.say("1");
    town.rig.assign(canary(both("adds"), &[]));
    town.say("2");
    assert_eq!((town.got("a").as_str(), town.got("b").as_str()), ("bank1 bank2 shop1 shop2", "bank2 shop1 shop2"));

    let from_both = |assignment| PipelineAssignment { stable: Some(both("both")), ..assignment };
    let mut town = Town::new(Limits::default(), from_both(canary(good(), &["shop"])));
    town.say("1");
    assert_eq!(town.got("b"), "bank1");
    town.rig.assign(from_both(rolled_back(good(), Repair)));
    town.rig.run(2);
    assert_eq!((town.got("a").as_str(), town.got("b").as_str()), ("bank1 shop1", "bank1 shop1"));
}

#[test]
fn a_pod_waits_for_its_labels_and_follows_them_even_from_a_dead_endpoint() {
    let by_label = only(&[json!({"selector": {"matchLabels": {"canary": "yes"}}})], trial(moved(), true));
    let mut town = Town::new(Limits { buffer_bytes: 0, ..in_cluster() }, by_label);
    town.say("1");
    assert_eq!((town.got("a").as_str(), town.got("b").as_str()), ("", ""));
    town.rig.agent.set_cluster(view(&[("shop", labelled("canary"))]), town.rig.now);
    town.rig.run(10);
    assert_eq!((town.got("a").as_str(), town.got("b").as_str()), ("bank1", "shop1"));
    town.rig.down.insert("b");
    town.say("2");
    town.rig.agent.set_cluster(view(&[("shop", labelled("other"))]), town.rig.now);
    town.rig.run(2);
    assert_eq!((town.got("a").as_str(), town.got("b").as_str()), ("bank1 bank2 shop2", "shop1"));
}

#[test]
fn an_agent_counts_the_logs_that_a_step_seeks() {
    let of_bank = |rollout| release(rollout, json!({"sources": [{"podLogs": {"namespaces": ["bank"]}}]}));
    let mut town = Town::new(Limits::default(), stable(good()));
    town.say("1");
    assert_eq!(town.rig.report().sought_logs, None);
    for (namespace, assignment, expected) in [
        ("shop", stable(good()), 1),
        ("elsewhere", stable(good()), 0),
        ("shop", trial(good(), false), 1),
        ("shop", trial(of_bank("next"), false), 0),
    ] {
        let sought_apps = vec![json!({"namespaces": [namespace]}).to_string()];
        town.rig.assign(PipelineAssignment { sought_apps, stable: Some(of_bank("bank")), ..assignment });
        assert_eq!(town.rig.report().sought_logs, Some(expected), "{namespace}");
    }
}
