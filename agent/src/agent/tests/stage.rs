//! Shadows, canaries and swaps.

use serde_json::json;

use super::rig::{Rig, dropped, dropping, good, release, sink, stable, trial};
use crate::testing::append;

#[test]
fn a_shadow_judges_recent_logs_and_harms_nothing() {
    let mut rig = Rig::new(stable(good()));
    let mut app = rig.container("shop", "web");
    ["1", "2x"].iter().for_each(|line| app.say(line));
    rig.run(1);
    rig.assign(trial(dropping("bad", "x"), false));
    app.say("3x");
    rig.run(1);
    let comparison = rig.report().comparison.unwrap();
    assert_eq!((comparison.records, dropped(&comparison)), (3, 2));
    assert_eq!((rig.bodies("a"), rig.report().revision.as_str()), (vec!["1", "2x", "3x"], "good"));
}

#[test]
fn a_shadow_enters_a_long_log_at_the_start_of_a_line() {
    let mut rig = Rig::new(stable(good()));
    let mut app = rig.container("shop", "web");
    let line = app.line("stdout F", &format!("x{}", "-".repeat(9999)));
    append(&app.live(), &line.repeat(200));
    rig.run(1);
    rig.assign(trial(dropping("bad", "x"), false));
    rig.run(1);
    let comparison = rig.report().comparison.unwrap();
    let whole_lines = (1 << 20) / line.len() as u64;
    assert_eq!((comparison.records, dropped(&comparison)), (whole_lines, whole_lines));
}

#[test]
fn a_canary_is_judged_on_what_it_handles_even_while_the_backend_is_down() {
    let mut rig = Rig::new(stable(good()));
    let mut app = rig.container("shop", "web");
    app.say("1x");
    rig.run(1);
    rig.down.insert("a");
    rig.assign(trial(dropping("bad", "x"), true));
    for line in ["2", "3x"] {
        app.say(line);
        rig.run(1);
    }
    let comparison = rig.report().comparison.unwrap();
    assert_eq!((comparison.records, dropped(&comparison)), (2, 1));
}

#[test]
fn an_added_sink_is_probed_and_starts_from_now() {
    let mut rig = Rig::new(stable(good()));
    let mut app = rig.container("shop", "web");
    app.say("1");
    rig.run(1);
    assert!(!rig.report().probing);
    rig.assign(trial(release("more", json!({"sinks": [sink("b", "b"), sink("a", "a")]})), true));
    app.say("2");
    rig.run(1);
    assert!(rig.report().probing);
    assert_eq!((rig.bodies("a"), rig.bodies("b")), (vec!["1", "2"], vec!["2"]));
}

#[test]
fn a_revision_that_does_not_load_leaves_the_last_one_running() {
    let broken = || release("broken", json!({"processors": [{"fromTheFuture": {}}]}));
    for assignment in [trial(broken(), true), stable(broken())] {
        let mut rig = Rig::new(stable(good()));
        rig.assign(assignment);
        rig.container("shop", "web").say("1");
        rig.run(1);
        assert!(rig.report().load_failure.unwrap().message.contains("spec.processors[0].fromTheFuture"));
        assert_eq!(rig.bodies("a"), ["1"]);
    }
}
