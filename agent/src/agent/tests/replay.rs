//! A past revision's range, sent through today's on request.

use lockrise_protocol::OffsetPolicy::{Keep, Repair};
use lockrise_protocol::replay_request::Subject;
use lockrise_protocol::{PipelineAssignment, Release, Replay, ReplayRequest};
use serde_json::{Value, json};

use super::rig::{Rig, dropping, good, release, rolled_back, sink, stable, trial};

pub fn request(subject: Subject, past: &[Release]) -> ReplayRequest {
    let past = past.iter().filter_map(|release| release.revision.clone()).collect();
    ReplayRequest { id: "replay".into(), subject: Some(subject), reveal_sensitive: false, past }
}

fn of(past: &Release) -> ReplayRequest {
    request(Subject::Revision(past.rollout.clone()), &[past.clone(), good()])
}

/// Assigns a request until it is done, as the operator does.
pub fn carry_out(rig: &mut Rig, today: PipelineAssignment, request: ReplayRequest) -> Replay {
    let id = format!("replay-{:?}", rig.now);
    rig.assign(PipelineAssignment { replays: vec![ReplayRequest { id, ..request }], ..today.clone() });
    assert!(!rig.report().replays.pop().unwrap().done);
    rig.run(5);
    let replay = rig.report().replays.pop().unwrap();
    assert!(replay.done && rig.books().in_flight.records == 0, "{replay:?}");
    rig.assign(today);
    replay
}

fn parsing(rollout: &str, more: Value) -> Release {
    let processors = [vec![json!({"parseJson": {}})], more.as_array().unwrap().clone()].concat();
    release(rollout, json!({"processors": processors}))
}

const LINES: [&str; 3] = [r#"{"msg":"changed","card":1}"#, r#"{"msg":"dropped"}"#, r#"{"msg":"plain"}"#];

fn harmful(sensitive: bool) -> Release {
    let remove = json!({"removeFields": {"fields": ["card"]}, "sensitive": sensitive});
    parsing("bad", json!([remove, {"drop": {"when": "body == 'dropped'"}}]))
}

fn after(assignment: PipelineAssignment) -> Rig {
    let mut rig = Rig::new(assignment);
    let mut app = rig.container("shop", "web");
    LINES.iter().for_each(|line| app.say(line));
    rig.run(1);
    rig
}

#[test]
fn what_a_replaced_revision_dropped_or_changed_is_sent_once() {
    let (mut rig, today) = (after(stable(harmful(false))), stable(parsing("fix", json!([]))));
    rig.assign(today.clone());
    let mut app = rig.container("shop", "web");
    app.rotate();
    app.say("later");
    rig.run(2);
    app.rotate();
    rig.stop();
    rig.start();
    let request = || request(Subject::Revision("bad".into()), &[harmful(false), parsing("fix", json!([]))]);
    let replay = carry_out(&mut rig, today.clone(), request());
    assert_eq!(rig.distinct(), ["changed", "plain", "later", "changed", "dropped"]);
    assert_eq!((replay.repaired, replay.superseded, replay.lost_bytes, replay.total_bytes), (1, 1, 0, 181));
    assert_eq!(rig.received["a"][3].supersedes.as_ref(), Some(&rig.received["a"][0].uid));
    carry_out(&mut rig, today.clone(), request());
    assert_eq!(rig.bodies("a").len(), 5);
}

#[test]
fn a_request_sends_what_the_rollback_left_and_reveals_only_if_it_says_so() {
    let today = parsing("fix", json!([]));
    for (policy, repaired) in [(Repair, 0), (Keep, 1)] {
        let over = |assignment| PipelineAssignment { stable: Some(today.clone()), ..assignment };
        let mut rig = after(over(trial(harmful(true), true)));
        let request = request(Subject::Revision("bad".into()), &[harmful(true), today.clone()]);
        let replay = carry_out(&mut rig, over(rolled_back(harmful(true), policy)), request.clone());
        assert_eq!((replay.repaired, replay.withheld), (repaired, 1));
        assert_eq!(rig.distinct(), ["changed", "plain", "dropped"]);
        let replay = carry_out(&mut rig, stable(today.clone()), ReplayRequest { reveal_sensitive: true, ..request });
        assert_eq!((replay.repaired, replay.superseded, replay.withheld), (0, 1, 0));
    }
}

#[test]
fn what_was_buffered_for_a_dead_endpoint_is_replayed_once_it_has_drained() {
    let bad = release("bad", json!({"sinks": [sink("b", "typo")], "processors": [{"drop": {"when": "body == 'x'"}}]}));
    let mut rig = Rig::new(stable(bad.clone()));
    rig.down.insert("b");
    let mut app = rig.container("shop", "web");
    ["1", "x"].iter().for_each(|line| app.say(line));
    rig.run(4);
    assert!(!rig.lane().queue.is_empty());
    carry_out(&mut rig, stable(good()), of(&bad));
    assert_eq!(rig.bodies("a"), ["1", "x"]);
}

#[test]
fn a_deleted_file_is_kept_for_the_window_and_counted_after_it() {
    for is_in_window in [true, false] {
        let (bad, mut rig) = (dropping("bad", ""), Rig::new(stable(dropping("bad", ""))));
        let mut app = rig.container("shop", "web");
        app.say("1");
        rig.run(1);
        let today = PipelineAssignment { previous: bad.revision.clone().filter(|_| is_in_window), ..stable(good()) };
        rig.assign(today.clone());
        app.delete_pod();
        rig.run(5);
        let replay = carry_out(&mut rig, today, of(&bad));
        let expected = if is_in_window { (1, 0, 1) } else { (0, replay.total_bytes, 0) };
        assert_eq!((replay.repaired, replay.lost_bytes, rig.files()), expected);
        rig.assign(stable(good()));
        rig.run(3);
        assert_eq!((rig.files(), replay.total_bytes), (0, 42));
    }
}

#[test]
fn a_request_survives_restarts_and_takes_the_oldest_log_first() {
    let (bad, mut rig) = (dropping("bad", ""), Rig::new(stable(dropping("bad", ""))));
    for (pod, age) in [("b", 300), ("c", 200), ("a", 100)] {
        let mut app = rig.container("shop", pod);
        (0..2).for_each(|number| app.say(&format!("{pod}{number}")));
        let written = std::time::SystemTime::now() - std::time::Duration::from_secs(age);
        std::fs::File::open(app.live()).unwrap().set_modified(written).unwrap();
    }
    rig.run(1);
    rig.limits.job_bytes = 30;
    rig.assign(PipelineAssignment { replays: vec![of(&bad)], ..stable(good()) });
    for _ in 0..12 {
        rig.read();
        rig.answer();
        rig.stop();
        rig.start();
    }
    assert_eq!((rig.bodies("a"), rig.report().replays[0].done), (vec!["b0", "b1", "c0", "c1", "a0", "a1"], true));
}

#[test]
fn the_ranges_of_quiet_files_take_little_room_however_many_revisions_pass() {
    const FILES: u64 = 200;
    let mut rig = Rig::new(PipelineAssignment { stable: None, ..stable(good()) });
    (0..FILES).for_each(|number| rig.container("shop", &format!("pod-{number}")).say("1"));
    let archive_bytes = |rig: &Rig| {
        let lane = rmp_serde::to_vec_named(rig.lane()).unwrap();
        let at = |key: &[u8]| memchr::memmem::find(&lane, key).unwrap() as u64;
        at(b"\xa5queue") - at(b"\xa7archive")
    };
    rig.assign(stable(good()));
    rig.run(1);
    assert!((FILES * 14..FILES * 24).contains(&archive_bytes(&rig)), "{}", archive_bytes(&rig));
    let mut busy = rig.container("shop", "busy");
    for number in 0..40 {
        rig.assign(stable(dropping(&format!("revision-{number}"), "x")));
        busy.say("1");
        rig.run(1);
    }
    assert!(archive_bytes(&rig) < FILES * 24, "{}", archive_bytes(&rig));
}

#[test]
fn a_removed_sinks_backlog_does_not_hold_a_request_up() {
    let sinks = [sink("a", "a"), sink("dead", "dead")];
    let bad = release("bad", json!({"sinks": sinks, "processors": [{"drop": {"when": "body == 'x'"}}]}));
    let mut rig = Rig::new(stable(bad.clone()));
    rig.down.insert("dead");
    let mut app = rig.container("shop", "web");
    ["1", "x"].iter().for_each(|line| app.say(line));
    rig.run(4);
    carry_out(&mut rig, PipelineAssignment { previous: bad.revision.clone(), ..stable(good()) }, of(&bad));
    assert_eq!(rig.bodies("a"), ["1", "x"]);
}

#[test]
fn one_that_the_backend_refused_can_be_asked_for_again() {
    let bad = dropping("bad", "dropped");
    let mut rig = after(stable(bad.clone()));
    rig.refusing.insert("a");
    assert_eq!(carry_out(&mut rig, stable(good()), of(&bad)).rejected, 1);
    rig.refusing.clear();
    assert_eq!((carry_out(&mut rig, stable(good()), of(&bad)).repaired, rig.distinct().len()), (1, 3));
}
