//! `startAt` and `multiline`.

use std::fs::File;
use std::time::{Duration, SystemTime};

use lockrise_protocol::OffsetPolicy::Repair;
use lockrise_protocol::{PipelineAssignment, Release};
use serde_json::{Value, json};
use tempfile::TempDir;

use super::rig::{Limits, Rig, good, release, rolled_back, stable, trial};
use crate::testing::append;

fn reading(rollout: &str, options: Value) -> Release {
    release(rollout, json!({"sources": [{"podLogs": options}]}))
}

fn unassigned() -> Rig {
    Rig::open(TempDir::new().unwrap(), Limits::default())
}

#[test]
fn the_end_applies_only_to_logs_from_before_the_first_start() {
    let mut rig = unassigned();
    let mut old = rig.container("shop", "old");
    for line in ["gzipped", "rotated"] {
        old.say(line);
        old.rotate();
    }
    append(&old.live(), "2026-01-02T03:04:05Z stdout F half ");
    let mut empty = rig.container("shop", "empty");
    append(&empty.live(), "");
    rig.look(Duration::ZERO);
    rig.assign(stable(reading("end", json!({"startAt": "End"}))));
    append(&old.live(), "a line\n");
    old.say("1");
    empty.say("0");
    rig.run(2);
    rig.stop();

    old.say("2");
    rig.container("shop", "new").say("3");
    rig.start();
    rig.run(2);
    assert_eq!(rig.sorted_bodies("a"), ["0", "1", "2", "3"]);
}

#[test]
fn lost_state_does_not_move_the_end() {
    let end = || stable(reading("end", json!({"startAt": "End"})));
    let mut rig = Rig::new(end());
    rig.stop();
    rig.container("shop", "web").say("1");
    std::fs::write(rig.path("state/state"), "").unwrap();
    rig.start();
    rig.assign(end());
    rig.run(1);
    assert_eq!(rig.bodies("a"), ["1"]);
}

#[test]
fn lines_that_a_new_rule_joins_after_a_failed_request_are_not_counted_as_dropped() {
    let mut rig = Rig::with(Limits { buffer_bytes: 0, ..Limits::default() }, stable(good()));
    let mut app = rig.container("shop", "web");
    ["1", "a", "b"].iter().for_each(|line| app.say(line));
    rig.down.insert("a");
    rig.run(1);
    rig.assign(stable(reading("joined", json!({"multiline": {"startPattern": "^[0-9]"}}))));
    rig.run(1);
    rig.down.clear();
    rig.run(4);
    assert_eq!((rig.bodies("a"), rig.books().dropped.len(), rig.books().in_flight.records), (vec!["1\na\nb"], 0, 0));
}

#[test]
fn an_edit_to_the_end_skips_no_backlog() {
    let mut rig = Rig::new(stable(good()));
    rig.down.insert("a");
    rig.container("shop", "web").say("1");
    rig.run(1);
    rig.assign(stable(reading("end", json!({"startAt": "End", "namespaces": ["shop"]}))));
    rig.down.clear();
    rig.run(1);
    assert_eq!(rig.bodies("a"), ["1"]);
}

#[test]
fn a_time_skips_older_files_and_counts_older_records() {
    let mut rig = unassigned();
    let mut app = rig.container("shop", "web");
    app.say("in an old file");
    File::open(app.rotate()).unwrap().set_modified(SystemTime::UNIX_EPOCH).unwrap();
    append(&app.live(), "2020-01-01T00:59:59Z stdout F before\n2020-01-01T01:00:00Z stdout F from\n");
    rig.assign(stable(reading("time", json!({"startAt": "2020-01-01 02:00:00+01:00"}))));
    rig.run(2);
    assert_eq!((rig.bodies("a"), rig.books().filtered["startAt"].records), (vec!["from"], 1));
}

#[test]
fn a_trace_is_joined_across_a_rotation_and_a_restart_and_sent_when_the_file_is_silent() {
    let mut rig = Rig::new(stable(reading("java", json!({"multiline": {"presets": ["java"], "timeout": "5s"}}))));
    let mut app = rig.container("shop", "web");
    ["plain", "a.BException: no", "\tat one()"].iter().for_each(|line| app.say(line));
    rig.run(1);
    rig.stop();
    app.rotate();
    app.say("\tat two()");
    rig.start();
    rig.run(3);
    assert_eq!(rig.bodies("a"), ["plain"]);
    rig.run(4);
    assert_eq!(rig.bodies("a"), ["plain", "a.BException: no\n\tat one()\n\tat two()"]);
    assert_eq!(rig.books().read.records, 1);
}

#[test]
fn a_repair_groups_as_the_live_run_did() {
    let sources = json!([{"podLogs": {"multiline": {"startPattern": "^[0-9]"}}}]);
    let restored = || Some(release("good", json!({"sources": sources})));
    let bad = || release("bad", json!({"sources": sources, "processors": [{"drop": {"when": "true"}}]}));
    let mut rig = Rig::new(PipelineAssignment { stable: restored(), ..trial(bad(), true) });
    let mut app = rig.container("shop", "web");
    ["1", "a"].iter().for_each(|line| app.say(line));
    rig.run(4);
    ["late", "2", "b"].iter().for_each(|line| app.say(line));
    rig.run(1);
    rig.assign(PipelineAssignment { stable: restored(), ..rolled_back(bad(), Repair) });
    app.say("c");
    rig.run(4);
    assert_eq!(rig.sorted_bodies("a"), ["1\na", "2\nb\nc", "late"]);
}
