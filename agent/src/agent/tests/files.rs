//! Files that rotate, shrink, vanish or mislead.

use std::fs;

use serde_json::json;

use super::rig::{Limits, Rig, good, release, sink, stable};
use crate::testing::{append, gzipped};

fn rig() -> Rig {
    Rig::new(stable(good()))
}

#[test]
fn offsets_move_only_on_acknowledgement() {
    let mut rig = rig();
    let mut app = rig.container("shop", "web");
    app.say("1");
    rig.run(1);
    rig.down.insert("a");
    app.say("2");
    rig.run(1);
    assert_eq!((rig.books().delivered.records, rig.books().in_flight.records), (1, 1));
    rig.start();
    rig.down.clear();
    rig.run(1);
    assert_eq!(rig.bodies("a"), ["1", "2"]);
}

#[test]
fn rotations_while_stopped_are_read_in_order_from_their_gzips() {
    let mut rig = rig();
    let mut app = rig.container("shop", "web");
    app.say("1");
    rig.run(1);
    rig.stop();
    for line in ["2", "3", "4"] {
        app.say(line);
        app.rotate();
    }
    app.say("5");
    rig.start();
    rig.run(2);
    assert_eq!(rig.bodies("a"), ["1", "2", "3", "4", "5"]);
}

#[test]
fn a_record_is_joined_across_a_rotation_and_a_restart() {
    let mut rig = rig();
    let mut app = rig.container("shop", "web");
    app.write("stdout P", "first ");
    rig.run(1);
    let old = app.rotate();
    let late = app.line("stdout P", "second ");
    app.say("third");
    rig.stop();
    append(&old, &late);
    rig.start();
    rig.run(2);
    assert_eq!(rig.bodies("a"), ["first second third"]);
}

#[test]
fn an_old_file_that_grows_late_or_is_renamed_back_is_followed() {
    let mut rig = rig();
    let mut app = rig.container("shop", "web");
    app.say("1");
    let old = app.rotate();
    rig.run(1);
    fs::rename(old, app.live()).unwrap();
    app.say("2");
    rig.run(1);
    let old = app.rotate();
    app.say("3");
    rig.run(2);
    append(&old, &app.line("stdout F", "4"));
    rig.run(1);
    assert_eq!(rig.bodies("a"), ["1", "2", "3", "4"]);
}

#[test]
fn a_fragment_that_is_never_closed_is_delivered_in_the_end() {
    let mut rig = rig();
    let mut app = rig.container("shop", "web");
    app.write("stderr P", "last words");
    append(&app.live(), "2026-01-02T03:04:06Z stdout F no newline");
    rig.run(8);
    assert!(rig.bodies("a").is_empty());
    rig.run(4);
    assert_eq!(rig.sorted_bodies("a"), ["last words", "no newline"]);
}

#[test]
fn a_copy_is_not_read_twice_and_makes_good_a_truncation() {
    let mut rig = rig();
    let mut app = rig.container("shop", "web");
    app.say("1");
    rig.run(1);
    rig.down.insert("a");
    app.say("2");
    app.copy();
    rig.run(1);
    rig.stop();
    app.truncate();
    ["3", "4", "5"].iter().for_each(|line| app.say(line));
    rig.down.clear();
    rig.start();
    rig.run(2);
    assert_eq!(rig.bodies("a"), ["1", "2", "3", "4", "5"]);
}

#[test]
fn files_with_the_same_first_line_are_told_apart() {
    let mut rig = rig();
    let mut app = rig.container("shop", "web");
    let first = app.line("stdout F", &"x".repeat(300));
    for second in ["1", "2"] {
        append(&app.live(), &first);
        app.say(second);
        rig.run(1);
        app.rotate();
    }
    rig.run(2);
    let uids: std::collections::BTreeSet<_> = rig.received["a"].iter().map(|record| &record.uid).collect();
    assert_eq!((rig.bodies("a").len(), uids.len()), (4, 4));
}

#[test]
fn a_deleted_pod_is_read_to_its_end_and_then_leaves_nothing_behind() {
    let mut rig = rig();
    rig.down.insert("a");
    let mut app = rig.container("shop", "job");
    app.say("1");
    app.rotate();
    app.say("2");
    rig.run(1);
    app.delete_pod();
    rig.run(4);
    rig.start();
    rig.down.clear();
    rig.run(6);
    assert_eq!(rig.bodies("a"), ["1", "2"]);
    assert_eq!((rig.files(), fs::read_dir(rig.path("state/kept")).unwrap().count()), (0, 0));
}

#[test]
fn what_is_really_gone_is_counted() {
    for limits in [Limits { keep_bytes: 10, ..Limits::default() }, Limits { handles: 0, ..Limits::default() }] {
        let mut rig = Rig::with(limits, stable(good()));
        let mut app = rig.container("shop", "job");
        app.say("1");
        rig.run(1);
        let read = fs::metadata(app.live()).unwrap().len();
        app.say("2");
        let unread = fs::metadata(app.live()).unwrap().len() - read;
        rig.look(Default::default());
        app.delete_pod();
        (0..3).for_each(|_| rig.look(std::time::Duration::from_secs(2)));
        rig.run(3);
        assert_eq!((rig.bodies("a"), rig.books().file_bytes_lost, rig.files()), (vec!["1"], unread, 0));
    }
}

#[test]
fn a_gzip_is_read_to_its_real_end_and_a_damaged_one_stops_nothing() {
    let mut rig = rig();
    let mut app = rig.container("shop", "web");
    let members = ["1", "22", "333"].map(|line| gzipped(app.line("stdout F", line).as_bytes()));
    fs::write(format!("{}.1.gz", app.live().display()), members.concat()).unwrap();
    let lines: String = (0..2000).map(|_| app.line("stdout F", "cut")).collect();
    let mut damaged = gzipped(lines.as_bytes());
    let middle = damaged.len() / 2;
    damaged.drain(middle..damaged.len() - 8);
    fs::write(format!("{}.20260102-000001.gz", app.live().display()), damaged).unwrap();
    app.say("live");
    rig.run(3);
    let bodies = rig.bodies("a");
    assert_eq!((&bodies[..4], bodies.last()), (&["1", "22", "333", "cut"][..], Some(&"live")));
    assert!(rig.books().file_bytes_lost > 0);
}

#[test]
fn ids_survive_the_loss_of_the_state() {
    let mut rig = rig();
    let mut app = rig.container("shop", "web");
    for line in ["1", "2", "3"] {
        app.say(line);
        rig.run(2);
        app.rotate();
    }
    let first = rig.received.remove("a").unwrap();
    fs::remove_file(rig.path("state/state")).unwrap();
    rig.start();
    rig.assign(stable(good()));
    rig.run(2);
    assert_eq!((rig.received["a"].clone(), first.len()), (first, 3));
}

#[test]
fn a_dead_sink_does_not_hold_up_another() {
    let mut rig = Rig::new(stable(release("two", json!({"sinks": [sink("a", "a"), sink("b", "b")]}))));
    rig.down.insert("a");
    let mut app = rig.container("shop", "web");
    for line in ["1", "2"] {
        app.say(line);
        rig.run(1);
    }
    assert_eq!((rig.bodies("a"), rig.bodies("b")), (vec![], vec!["1", "2"]));
    rig.down.clear();
    rig.run(1);
    assert_eq!(rig.bodies("a"), ["1", "2"]);
}

#[test]
fn a_flood_does_not_starve_a_quiet_log() {
    let mut rig = rig();
    for pod in ["a", "b", "c", "d", "e", "f"] {
        let mut flood = rig.container("shop", pod);
        let line = flood.line("stdout F", &"x".repeat(100_000));
        append(&flood.live(), &line.repeat(40));
    }
    rig.container("shop", "quiet").say("hello");
    rig.look(Default::default());
    for _ in 0..2 {
        rig.read();
        rig.answer();
    }
    assert!(rig.bodies("a").contains(&"hello") && rig.bodies("a").len() < 100);
}
