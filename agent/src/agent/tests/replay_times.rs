//! A time range, sent again on request.

use std::ops::Range;
use std::time::{Duration, SystemTime};

use lockrise_protocol::replay_request::Subject;
use lockrise_protocol::{Release, ReplayRequest, TimeRange};
use serde_json::json;

use super::replay::{carry_out, request};
use super::rig::{Limits, Rig, dropping, good, release, sink, stable};
use crate::clock::nanos_of;
use crate::testing::{Naming, PlainLog};

/// A container's nth line is stamped n nanoseconds after this.
const START: u64 = 1_767_323_045_000_000_000;

fn during(times: Range<u64>, past: &[Release]) -> ReplayRequest {
    request(Subject::Times(TimeRange { from: times.start, to: times.end }), past)
}

fn hiding() -> Release {
    release("hiding", json!({"processors": [{"drop": {"when": "body == 'secret'"}, "sensitive": true}]}))
}

#[test]
fn everything_in_the_range_comes_again_with_its_first_id_and_time() {
    let mut rig = Rig::new(stable(dropping("old", "x")));
    let mut app = rig.container("shop", "web");
    for (lines, next) in [(["1", "2"], dropping("old", "x")), (["3x", "4"], good()), (["5", "6"], good())] {
        lines.iter().for_each(|line| app.say(line));
        rig.run(2);
        app.rotate();
        rig.assign(stable(next));
    }
    let replay = carry_out(&mut rig, stable(good()), during(START + 2..START + 6, &[dropping("old", "x"), good()]));
    assert_eq!(rig.bodies("a"), ["1", "2", "4", "5", "6", "2", "3x", "4", "5"]);
    assert_eq!((replay.duplicates, replay.repaired, replay.untimed, replay.lost_bytes), (3, 1, 0, 0));
    assert!(rig.received["a"][7..].iter().all(|again| rig.received["a"][..5].contains(again)));
}

#[test]
fn what_was_hidden_stays_so_also_for_a_new_sink_and_once_its_revision_is_forgotten() {
    let today = release("today", json!({"sinks": [sink("a", "a"), sink("b", "b")]}));
    for (later_rollouts, is_known) in [(0, true), (0, false), (40, false)] {
        let mut rig = Rig::new(stable(hiding()));
        let mut app = rig.container("shop", "web");
        ["1", "secret"].iter().for_each(|line| app.say(line));
        rig.run(1);
        for number in 0..later_rollouts {
            rig.assign(stable(dropping(&number.to_string(), "x")));
            rig.read();
        }
        let request = during(0..u64::MAX, &Vec::from_iter(is_known.then(hiding)));
        let replay = carry_out(&mut rig, stable(today.clone()), request.clone());
        assert_eq!((replay.withheld, replay.lost_bytes > 0), if is_known { (2, false) } else { (0, true) });
        assert_eq!(rig.bodies("b"), Vec::from_iter(is_known.then_some("1")));
        assert!(!rig.bodies("a").contains(&"secret"));
        carry_out(&mut rig, stable(today.clone()), ReplayRequest { reveal_sensitive: true, ..request });
        assert_eq!(rig.bodies("b").last(), Some(&"secret"));
    }
}

#[test]
fn lines_with_no_time_go_by_when_their_file_was_written() {
    let mut rig = Rig::of_files(Limits::default(), &["logs/app.log"]);
    let (today, mut log) =
        (rig.reading("good", &["logs/app.log"]), PlainLog::new(rig.path("logs/app.log"), Naming::Dated));
    log.say("older");
    rig.run(1);
    log.say("old");
    rig.run(1);
    log.rename();
    let between = nanos_of(SystemTime::now());
    log.say("new");
    rig.run(2);
    let hour = Duration::from_secs(3600).as_nanos() as u64;
    for (times, expected) in [
        (between - hour..between + hour, vec!["older", "old", "new"]),
        (between..between + hour, vec!["new"]),
        (between + hour..u64::MAX, vec![]),
        (0..1, vec![]),
    ] {
        rig.received.clear();
        let replay = carry_out(&mut rig, stable(today.clone()), during(times, &[]));
        assert_eq!((replay.untimed, rig.bodies("a")), (expected.len() as u64, expected));
    }
}

#[test]
fn it_says_what_was_deleted_and_when_the_oldest_log_began() {
    let mut rig = Rig::new(stable(good()));
    let (mut gone, mut staying) = (rig.container("shop", "gone"), rig.container("shop", "staying"));
    gone.say("1");
    staying.say("2");
    rig.run(1);
    gone.delete_pod();
    rig.run(5);
    let replay = carry_out(&mut rig, stable(good()), during(START..u64::MAX, &[good()]));
    assert_eq!((replay.duplicates, replay.lost_bytes, replay.total_bytes), (1, 42, 84));
    let now = nanos_of(SystemTime::now());
    assert!(replay.logs_begin.is_some_and(|time| (START..now).contains(&time)));
    let replay = carry_out(&mut rig, stable(good()), during(now..u64::MAX, &[good()]));
    assert_eq!((replay.duplicates, replay.lost_bytes, replay.logs_begin), (0, 0, None));
}
