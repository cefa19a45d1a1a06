//! What was hidden or dropped in the disk buffer, through later promotions, reverts, replays and damage.

use std::os::unix::fs::FileExt;

use lockrise_protocol::OffsetPolicy::{Keep, Repair};
use lockrise_protocol::replay_request::Subject;
use lockrise_protocol::{PipelineAssignment, Release, ReplayRequest, TimeRange};
use serde_json::json;

use super::apps::only;
use super::redaction::{SECRET, buffered, in_full, parse, recover, remove, with};
use super::replay::{carry_out, request};
use super::rig::{Rig, dropping, good, release, rolled_back, sink, stable, trial};

const LINES: &str = "{\"msg\":\"1\",\"password\":\"hunter2\"}\n{\"msg\":\"2\"}";

fn open(rollout: &str) -> Release {
    with(rollout, json!([parse()]))
}

fn hiding() -> Release {
    with("hiding", json!([parse(), remove("password")]))
}

fn all_time(past: &[Release]) -> ReplayRequest {
    request(Subject::Times(TimeRange { from: 0, to: u64::MAX }), past)
}

fn damage_first_entry(rig: &mut Rig) {
    rig.stop();
    let buffer = std::fs::File::options().write(true).open(rig.path("state/buffer")).unwrap();
    buffer.write_all_at(&[0; 64], 0).unwrap();
    rig.start();
}

#[test]
fn a_full_promotion_brings_back_nothing_that_the_entrys_revision_or_an_earlier_promotion_hid() {
    let misplaced = with("next", json!([remove("password"), parse()]));
    for (reader, next) in [(hiding(), open("next")), (open("old"), open("next")), (hiding(), misplaced)] {
        let (mut rig, _app) = buffered(stable(reader.clone()), &[LINES]);
        if reader != hiding() {
            rig.assign(in_full(hiding()));
        }
        rig.assign(in_full(next));
        rig.save();
        rig.start();
        recover(&mut rig);
        assert_eq!(rig.distinct(), ["1", "2"]);
    }
}

#[test]
fn an_agent_that_missed_a_full_promotion_redacts_what_it_had_and_nothing_later() {
    let (mut rig, mut app) = buffered(stable(good()), &["1\nhunter2"]);
    let later = |name| PipelineAssignment {
        full_promotions: vec![dropping("fix", "hunter")],
        ..stable(release(name, json!({})))
    };
    rig.assign(later("later"));
    app.say("hunter3");
    rig.run(4);
    rig.assign(later("latest"));
    recover(&mut rig);
    assert_eq!(rig.distinct(), ["1", "hunter3"]);
}

#[test]
fn a_replay_neither_reveals_nor_repeats_what_was_redacted() {
    let (mut rig, _app) = buffered(stable(open("old")), &[LINES]);
    rig.assign(in_full(hiding()));
    recover(&mut rig);
    let past = [open("old"), hiding(), open("next")];
    carry_out(&mut rig, stable(hiding()), request(Subject::Revision("old".into()), &past));
    assert_eq!(rig.distinct(), ["1", "2"]);

    let replay = carry_out(&mut rig, stable(open("next")), all_time(&past));
    assert_eq!((replay.withheld, replay.duplicates, rig.times_sent("a", SECRET)), (1, 1, 0));
    let replay = carry_out(&mut rig, stable(open("next")), all_time(&[open("old"), open("next")]));
    assert_eq!((replay.lost_bytes, rig.times_sent("a", SECRET)), (replay.total_bytes, 0));
    carry_out(&mut rig, stable(open("next")), ReplayRequest { reveal_sensitive: true, ..all_time(&past) });
    assert_eq!(rig.times_sent("a", SECRET), 1);
}

#[test]
fn what_a_reverted_full_promotion_dropped_from_the_buffer_is_repaired_once() {
    let wide = || dropping("wide", "x");
    for (policy, drains_first) in [(Repair, false), (Repair, true), (Keep, false)] {
        let (mut rig, _app) = buffered(stable(good()), &["1\n2x"]);
        rig.assign(PipelineAssignment { previous: good().revision, ..in_full(wide()) });
        if drains_first {
            recover(&mut rig);
        }
        let restored = Release { rollout: "restored".into(), ..good() };
        rig.assign(PipelineAssignment { stable: Some(restored.clone()), ..rolled_back(wide(), policy) });
        assert!(!rig.report().replays[0].done);
        recover(&mut rig);
        let rollback = rig.report().replays.remove(0);
        assert_eq!(
            (rollback.done, rollback.repaired, rollback.dropped),
            (true, (policy == Repair).into(), (policy == Keep).into())
        );
        carry_out(&mut rig, stable(restored), request(Subject::Revision("wide".into()), &[wide(), good()]));
        assert_eq!(rig.distinct(), ["1", "2x"]);
    }
}

#[test]
fn making_good_withholds_what_the_entrys_revision_or_a_redaction_hid() {
    let reverted = PipelineAssignment { stable: Some(open("next")), ..rolled_back(hiding(), Repair) };
    let cases = [
        (hiding(), vec![reverted], &["2"][..]),
        (open("old"), vec![in_full(hiding()), stable(open("next"))], &["2"]),
        // It is no longer loaded.
        (hiding(), vec![stable(open("next"))], &[]),
    ];
    for (reader, assignments, expected) in cases {
        let (mut rig, _app) = buffered(stable(reader), &[LINES]);
        assignments.into_iter().for_each(|assignment| rig.assign(assignment));
        damage_first_entry(&mut rig);
        rig.down.clear();
        rig.run(4);
        assert_eq!(rig.bodies("a"), expected);
        carry_out(&mut rig, stable(open("next")), all_time(&[open("old"), hiding(), open("next")]));
        assert_eq!(rig.times_sent("a", SECRET), 0);
    }
}

#[test]
fn a_canarys_sensitive_processor_withholds_nothing_of_stables_damaged_entry() {
    let (mut rig, _app) = buffered(stable(open("old")), &[LINES]);
    rig.assign(PipelineAssignment { stable: Some(open("old")), ..trial(hiding(), true) });
    damage_first_entry(&mut rig);
    rig.down.clear();
    rig.run(4);
    assert_eq!(rig.bodies("a"), ["1", "2"]);
}

#[test]
fn a_damaged_entry_that_the_other_side_overtook_is_made_good() {
    let (mut rig, mut app) = buffered(stable(good()), &["1"]);
    let moved = release("moved", json!({"sinks": [sink("b", "b")]}));
    rig.assign(only(&[json!({"namespaces": ["shop"]})], trial(moved, true)));
    rig.down.insert("b");
    app.say("2");
    rig.run(4);
    rig.down.remove("b");
    rig.run(2);
    assert_eq!(rig.bodies("b"), ["2"]);
    damage_first_entry(&mut rig);
    rig.down.clear();
    rig.run(4);
    assert_eq!(rig.bodies("a").first(), Some(&"1"));
}

#[test]
fn a_mirror_withholds_and_counts_what_only_stable_hides() {
    let mistyped = with("next", json!([parse(), remove("pasword")]));
    let careful = with("next", json!([parse(), remove("other"), remove("password")]));
    for (candidate, expected, withheld) in [(mistyped, &["2"][..], 1), (careful, &["1", "2"], 0)] {
        let mut shadow = PipelineAssignment { stable: Some(hiding()), ..trial(candidate, false) };
        shadow.trial.as_mut().unwrap().mirror = Some(sink("m", "m").to_string());
        let mut rig = Rig::new(shadow);
        let mut app = rig.container("shop", "web");
        LINES.split('\n').for_each(|line| app.say(line));
        rig.run(2);
        let books = &rig.agent.pipelines().next().unwrap().1.accounts().nth(1).unwrap().books;
        let counted = books.dropped.iter().filter(|((why, _), _)| why.label() == "withheld").map(|(_, it)| it.records);
        assert_eq!((&rig.bodies("m")[..], counted.sum::<u64>(), rig.times_sent("m", SECRET)), (expected, withheld, 0));
    }
}
