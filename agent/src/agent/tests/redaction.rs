//! A full promotion applies its redactions to what is still buffered.

use std::time::Duration;

use lockrise_engine::Amount;
use lockrise_protocol::OffsetPolicy::Repair;
use lockrise_protocol::{PipelineAssignment, Release, Rollback};
use serde_json::{Value, json};

use super::rig::{Limits, Rig, dropping, good, release, stable, trial};
use crate::testing::Container;

pub const SECRET: &str = "hunter2";

pub fn with(rollout: &str, processors: Value) -> Release {
    release(rollout, json!({"processors": processors}))
}

pub fn in_full(release: Release) -> PipelineAssignment {
    PipelineAssignment { redact_buffered: true, ..stable(release) }
}

pub fn parse() -> Value {
    json!({"parseJson": {}})
}

pub fn remove(field: &str) -> Value {
    json!({"removeFields": {"fields": [field], "sensitive": true}})
}

fn drop_when(condition: &str) -> Value {
    json!({"drop": {"when": condition}})
}

/// Each of `lines` is buffered under `old`, and the oldest entry is being retried.
pub fn buffered(old: PipelineAssignment, lines: &[&str]) -> (Rig, Container) {
    let mut rig = Rig::new(old);
    let mut app = rig.container("shop", "web");
    rig.down.insert("a");
    for line in lines {
        line.split('\n').for_each(|line| app.say(line));
        rig.run(3);
    }
    assert_eq!(rig.lane().queue.entries().count(), lines.len());
    (rig, app)
}

pub fn recover(rig: &mut Rig) {
    rig.run(1);
    rig.down.clear();
    rig.run(4);
    assert_eq!((rig.times_sent("a", SECRET), rig.books().in_flight), (0, Amount::default()), "{:?}", rig.received);
    assert!(rig.books().dropped.is_empty());
}

#[test]
fn nothing_hidden_is_sent_and_nothing_else_is_lost_whether_or_not_the_file_is_there() {
    let lines = [
        "{\"msg\":\"1\",\"user\":\"ann\",\"password\":\"hunter2\"}\n{\"msg\":\"2\",\"user\":\"bob\",\"card\":\"hunter2\"}",
        r#"{"user":"cid","password":"hunter2"}"#,
        r#"{"msg":"4","user":"dan","card":"hunter2"}"#,
    ];
    let (no_user, no_card) = (drop_when("!has(attributes.user)"), drop_when("has(attributes.card)"));
    let cases = [
        (json!([parse()]), json!([parse(), remove("password"), no_card]), r#"{"user":"cid"}"#),
        (json!([]), json!([parse(), remove("password"), no_card]), r#"{"user":"cid"}"#),
        // The old steps were there, and in the wrong place.
        (
            json!([no_card, remove("password"), parse()]),
            json!([parse(), no_card, remove("password")]),
            r#"{"user":"cid"}"#,
        ),
        // The new step looks at the line as it was written.
        (
            json!([parse()]),
            json!([drop_when(r#"body.contains('"card":')"#), parse(), remove("password")]),
            r#"{"user":"cid"}"#,
        ),
        // An old step would drop everything if it were asked again.
        (
            json!([parse(), no_user, remove("user")]),
            json!([parse(), no_user, remove("user"), remove("password"), no_card]),
            "{}",
        ),
    ];
    for ((old, new, third), is_gone) in cases.iter().flat_map(|case| [(case, false), (case, true)]) {
        let (mut rig, app) = buffered(stable(with("old", old.clone())), &lines);
        if is_gone {
            app.truncate();
        }
        rig.assign(in_full(with("fix", new.clone())));
        recover(&mut rig);
        assert_eq!(rig.distinct(), ["1", third], "{new} {is_gone}");
        assert_eq!((rig.books().filtered.values().copied().sum::<Amount>().records, rig.books().read.records), (2, 4));
    }
}

#[test]
fn from_the_file_it_is_exact_for_each_log_and_brings_back_nothing_that_was_filtered() {
    let old = with("old", json!([parse(), {"removeFields": {"fields": ["kind"]}}, drop_when("body == 'noise'")]));
    let mut rig = Rig::new(stable(old));
    let mut apps = ["gone", "there"].map(|pod| rig.container("shop", pod));
    rig.down.insert("a");
    for (app, private) in apps.iter_mut().zip(["unknowable", SECRET]) {
        for (message, kind) in [("noise", "public"), ("kept", "public"), (private, "private")] {
            app.say(&json!({"msg": message, "kind": kind}).to_string());
        }
    }
    rig.run(3);
    assert_eq!(rig.lane().queue.entries().count(), 1);
    apps[0].truncate();
    apps[1].rotate();
    rig.assign(in_full(with("fix", json!([parse(), drop_when("attributes.kind == 'private'")]))));
    recover(&mut rig);
    assert_eq!(rig.sorted_bodies("a"), ["kept", "kept", "unknowable"]);
}

#[test]
fn a_changed_multi_line_rule_loses_no_line() {
    let joining = release("old", json!({"sources": [{"podLogs": {"multiline": {"startPattern": "^\\d"}}}]}));
    let mut rig = Rig::new(stable(joining));
    let mut app = rig.container("shop", "web");
    rig.down.insert("a");
    ["1", " more", "2", " hunter2"].iter().for_each(|line| app.say(line));
    rig.run(9);
    rig.assign(in_full(dropping("fix", SECRET)));
    recover(&mut rig);
    assert_eq!(rig.bodies("a"), ["1\n more"]);
}

#[test]
fn it_outlasts_a_crash_a_later_revision_a_revert_and_deletion() {
    let fix = || with("fix", json!([{"drop": {"when": "body == 'hunter2'"}, "sensitive": true}]));
    let abandoned = Rollback { abandoned: Some(fix()), policy: Repair.into(), ..Rollback::default() };
    let revert = PipelineAssignment { rollbacks: vec![abandoned], ..stable(good()) };
    for next in [in_full(fix()), stable(dropping("later", "other")), revert] {
        let (mut rig, _app) = buffered(stable(good()), &["1\nhunter2", "2"]);
        rig.assign(in_full(fix()));
        rig.assign(next);
        rig.save();
        rig.start();
        recover(&mut rig);
        assert_eq!(rig.bodies("a"), ["1", "2"]);
    }
    let (mut rig, _app) = buffered(stable(good()), &["1\nhunter2"]);
    rig.assign(in_full(fix()));
    rig.agent.assign(Default::default());
    rig.run(1);
    rig.down.clear();
    rig.run(2);
    assert_eq!(rig.bodies("a"), ["1"]);
}

#[test]
fn an_agent_that_was_down_hears_the_operator_before_it_sends() {
    let (mut rig, mut app) = buffered(stable(good()), &["1\nhunter2"]);
    rig.stop();
    app.say(SECRET);
    rig.down.clear();
    rig.start();
    rig.agent.await_operator(rig.now);
    rig.run(2);
    rig.assign(in_full(dropping("fix", SECRET)));
    recover(&mut rig);
    assert_eq!(rig.bodies("a"), ["1"]);

    rig.agent.await_operator(rig.now);
    app.say("2");
    rig.run(6);
    assert_eq!(rig.bodies("a"), ["1", "2"]);
}

#[test]
fn a_request_that_is_being_retried_or_spilled_is_redacted_too() {
    for (buffer_bytes, is_spilling) in [(0, false), (1 << 20, true)] {
        let mut rig = Rig::with(Limits { buffer_bytes, ..Limits::default() }, stable(good()));
        let mut app = rig.container("shop", "web");
        rig.down.insert("a");
        ["1", SECRET].iter().for_each(|line| app.say(line));
        rig.run(1);
        if is_spilling {
            rig.look(Duration::ZERO);
            rig.read();
            rig.answer();
            rig.read();
            assert!(rig.lane().queue.is_empty() && rig.requests.iter().all(|it| !it.is_for_backend()));
        }
        assert_eq!(rig.requests.len(), 1);
        rig.assign(in_full(dropping("fix", SECRET)));
        recover(&mut rig);
        assert_eq!(rig.bodies("a"), ["1"]);
    }
}

#[test]
fn an_agent_that_cannot_load_the_revision_sends_nothing_until_it_gets_one_that_it_can() {
    let (mut rig, mut app) = buffered(stable(good()), &["1\nhunter2"]);
    rig.assign(in_full(with("broken", json!([{"fromTheFuture": {}}]))));
    app.say(SECRET);
    rig.run(1);
    rig.down.clear();
    rig.run(3);
    assert!(rig.bodies("a").is_empty() && rig.report().load_failure.is_some());
    rig.assign(in_full(dropping("fix", SECRET)));
    recover(&mut rig);
    assert_eq!(rig.bodies("a"), ["1"]);
}

#[test]
fn an_ordinary_promotion_and_a_later_canarys_entries_are_left_alone() {
    let (mut rig, _app) = buffered(stable(good()), &["1x"]);
    rig.assign(stable(dropping("next", "x")));
    recover(&mut rig);
    assert_eq!(rig.bodies("a"), ["1x"]);

    let canary = PipelineAssignment { trial: trial(good(), true).trial, ..in_full(dropping("fix", "x")) };
    let (mut rig, _app) = buffered(canary, &["1x"]);
    recover(&mut rig);
    assert_eq!(rig.bodies("a"), ["1x"]);
}
