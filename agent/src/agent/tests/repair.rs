//! `Repair` leaves no hole and no duplicates, whatever the candidate did and whatever happened meanwhile.

use std::sync::Arc;

use lockrise_protocol::OffsetPolicy::{Keep, Repair, Rewind};
use lockrise_protocol::{PipelineAssignment, Release, Replay};
use serde_json::{Value, json};

use super::rig::{Limits, Rig, dropping, good, release, rolled_back, sink, stable, trial};
use crate::cluster::{ClusterView, PodInfo};

fn over(stable: &Release, assignment: PipelineAssignment) -> PipelineAssignment {
    PipelineAssignment { stable: Some(stable.clone()), ..assignment }
}

fn finish(rig: &mut Rig) -> Replay {
    rig.run(8);
    let replay = rig.report().replays.remove(0);
    assert!(replay.done && replay.pending_bytes == 0 && rig.books().in_flight.records == 0, "{replay:?}");
    replay
}

fn numbers(range: std::ops::Range<u32>) -> Vec<String> {
    range.map(|number| format!("{number:02}")).collect()
}

fn joining(rollout: &str, start: &str, processors: Value) -> Release {
    let sources = json!([{"podLogs": {"multiline": {"startPattern": start}}}]);
    release(rollout, json!({"sources": sources, "processors": processors}))
}

/// The candidate has the lines, and is rolled back.
fn harm(stable: &Release, candidate: Release, lines: &[&str], edit: impl FnOnce(&mut PipelineAssignment)) -> Rig {
    let mut rig = Rig::new(over(stable, trial(candidate.clone(), true)));
    let mut app = rig.container("shop", "web");
    lines.iter().for_each(|line| app.say(line));
    rig.run(4);
    let mut assignment = over(stable, rolled_back(candidate, Repair));
    edit(&mut assignment);
    rig.assign(assignment);
    rig
}

#[test]
fn a_rule_that_joined_lines_to_one_that_is_filtered_is_repaired() {
    let filter = || json!([{"drop": {"when": "body.contains('noise')"}}]);
    let lines = ["A", " a", "noise", "B", " b", "C"];
    let mut rig = harm(&joining("good", r"^\S", filter()), joining("bad", "^[An]", filter()), &lines, |_| {});
    let replay = finish(&mut rig);
    assert_eq!((rig.distinct(), replay.repaired, replay.superseded), (vec!["A\n a", "B\n b", "C"], 2, 0));
}

#[test]
fn a_record_that_arrived_in_pieces_is_sent_again_only_if_one_is_missing_or_a_gate_failed_on_it() {
    for (resend_changed, policy, copies, changed) in [
        (false, Repair, vec!["B\n x"], 1),
        (true, Repair, vec!["A\n a", "B\n x"], 0),
        (false, Rewind, vec!["A\n a", "B\n x"], 0),
        (true, Keep, vec![], 2),
    ] {
        let lines = ["A", " a", "B", " x"];
        let mut rig = harm(&joining("good", r"^\S", json!([])), dropping("bad", "x"), &lines, |assignment| {
            (assignment.rollbacks[0].resend_changed, assignment.rollbacks[0].policy) = (resend_changed, policy.into());
        });
        let replay = finish(&mut rig);
        assert_eq!(rig.distinct(), [vec!["A", " a", "B"], copies.clone()].concat());
        assert_eq!((replay.superseded, replay.changed, replay.repaired), (copies.len() as u64, changed, 0));
        for copy in &rig.received["a"][3..] {
            let first = rig.received["a"].iter().find(|it| Some(&it.uid) == copy.supersedes.as_ref()).unwrap();
            assert!(copy.body.starts_with(&first.body) && copy.time == first.time, "{copy:?} {first:?}");
        }
    }
}

#[test]
fn what_a_smaller_size_limit_cut_is_sent_whole() {
    let (long, small) = ("x".repeat(3000), json!({"sources": [{"podLogs": {"maxRecordSize": "1Ki"}}]}));
    let mut rig = harm(&good(), release("bad", small), &["short", &long], |_| {});
    let replay = finish(&mut rig);
    assert_eq!((rig.distinct(), replay.superseded), (vec!["short", &long[..1024], &long], 1));
}

#[test]
fn what_a_mistyped_endpoint_made_the_candidate_shed_or_discard_is_delivered_under_every_policy() {
    for delivery in [json!({"shed": [{"when": "true"}]}), json!({"whenFull": "DropOldest"})] {
        for policy in [Repair, Keep] {
            let bad = release("bad", json!({"sinks": [sink("b", "typo")], "delivery": delivery}));
            let mut rig = Rig::with(Limits { buffer_bytes: 32 << 10, ..Limits::default() }, stable(good()));
            rig.assign(trial(bad.clone(), true));
            rig.down.insert("b");
            let mut app = rig.container("shop", "web");
            for line in numbers(0..10) {
                app.say(&line);
                rig.run(3);
            }
            let dropped: u64 = rig.books().dropped.values().map(|amount| amount.records).sum();
            rig.assign(rolled_back(bad, policy));
            let replay = finish(&mut rig);
            assert_eq!(rig.sorted_bodies("a"), numbers(0..10), "{delivery} {policy:?}");
            assert!(dropped > 0 && replay.repaired == dropped, "{replay:?}");
        }
    }
}

#[test]
fn rotations_and_restarts_during_the_replay_leave_each_line_once_and_in_order() {
    let mut rig = Rig::new(trial(dropping("bad", ""), true));
    let mut app = rig.container("shop", "web");
    for lines in numbers(0..24).chunks(6) {
        lines.iter().for_each(|line| app.say(line));
        rig.run(1);
        app.rotate();
        rig.run(1);
    }
    std::fs::remove_file(&app.rotated()[0]).unwrap();
    rig.run(4);
    rig.limits.job_bytes = 100;
    rig.assign(rolled_back(dropping("bad", ""), Repair));
    let size = rig.report().replays[0].total_bytes;
    let mut pending = vec![size];
    while pending.len() < 50 && pending.last() != Some(&0) {
        rig.look(std::time::Duration::from_secs(1));
        rig.read();
        rig.answer();
        rig.stop();
        rig.start();
        assert_eq!(rig.report().replays[0].total_bytes, size);
        pending.push(rig.report().replays[0].pending_bytes);
    }
    let replay = finish(&mut rig);
    assert_eq!((rig.distinct().join(" "), replay.repaired, replay.lost_bytes), (numbers(0..24).join(" "), 24, 0));
    assert!(pending.len() > 10 && pending.is_sorted_by(|earlier, later| earlier > later), "{pending:?}");
}

#[test]
fn an_agent_that_missed_the_rollback_and_the_next_rollout_repairs_all_that_it_did() {
    let mut rig = Rig::new(trial(dropping("bad", "x"), true));
    let mut app = rig.container("shop", "web");
    ["1", "2x"].iter().for_each(|line| app.say(line));
    rig.run(1);
    rig.stop();
    ["3", "4x"].iter().for_each(|line| app.say(line));
    app.rotate();
    rig.start();
    app.say("5x");
    rig.run(3);
    rig.assign(over(&dropping("next", "5"), rolled_back(dropping("bad", "x"), Repair)));
    assert_eq!((finish(&mut rig).repaired, rig.distinct()), (2, vec!["1", "3", "2x", "4x"]));
}

fn labelled(tier: &str) -> ClusterView {
    let pod = PodInfo { labels: [("tier".to_owned(), tier.to_owned())].into(), ..PodInfo::default() };
    ClusterView { synced: true, pods: [("uid-web".to_owned(), Arc::new(pod))].into(), ..ClusterView::default() }
}

fn of_tier(rollout: &str, tier: &str, processors: Value) -> Release {
    let sources = json!([{"podLogs": {"selector": {"matchLabels": {"tier": tier}}}}]);
    release(rollout, json!({"sources": sources, "processors": processors}))
}

#[test]
fn a_pod_that_came_and_went_under_a_selector_typo_is_selected_by_the_labels_that_it_had() {
    let (web, typo) = (of_tier("good", "web", json!([])), of_tier("typo", "wbe", json!([])));
    let limits = Limits { cluster: Some(ClusterView::default()), ..Limits::default() };
    let mut rig = Rig::with(limits, over(&web, trial(typo.clone(), true)));
    rig.agent.set_cluster(labelled("web"), rig.now);
    let mut app = rig.container("shop", "web");
    app.say("1");
    rig.run(1);
    app.delete_pod();
    rig.agent.set_cluster(ClusterView { synced: true, ..ClusterView::default() }, rig.now);
    rig.run(5);
    rig.start();
    rig.assign(over(&web, rolled_back(typo, Repair)));
    assert_eq!((finish(&mut rig).lost_bytes, rig.bodies("a"), rig.files()), (0, vec!["1"], 0));
}

#[test]
fn a_pod_that_was_relabelled_since_is_neither_repeated_nor_revealed() {
    let bad = of_tier("bad", "web", json!([{"drop": {"when": "body == 'secret'"}, "sensitive": true}]));
    let mut rig = Rig::with(Limits { cluster: Some(labelled("web")), ..Limits::default() }, trial(bad.clone(), true));
    let mut app = rig.container("shop", "web");
    ["1", "secret"].iter().for_each(|line| app.say(line));
    rig.run(1);
    rig.agent.set_cluster(labelled("other"), rig.now);
    rig.assign(rolled_back(bad, Repair));
    assert_eq!((finish(&mut rig).withheld, rig.bodies("a")), (1, vec!["1"]));
}

#[test]
fn what_one_rollback_withheld_the_next_does_not_reveal() {
    let hiding = release("bad", json!({"processors": [{"drop": {"when": "body == 'x'"}, "sensitive": true}]}));
    let promoted = dropping("promoted", "x");
    let in_window = |assignment| PipelineAssignment { previous: good().revision, ..over(&promoted, assignment) };
    let mut rig = Rig::new(in_window(trial(hiding.clone(), true)));
    rig.container("shop", "web").say("x");
    rig.run(1);
    rig.assign(in_window(rolled_back(hiding, Repair)));
    finish(&mut rig);
    rig.assign(rolled_back(promoted.clone(), Repair));
    assert_eq!((finish(&mut rig).repaired, rig.bodies("a")), (0, vec![]));
}

#[test]
fn a_replay_slows_down_while_live_data_is_behind() {
    let replayed_in_a_while = |is_behind: bool| {
        let mut rig = Rig::new(trial(dropping("bad", ""), true));
        let (mut old, mut live) = (rig.container("shop", "old"), rig.container("shop", "live"));
        let line = "x".repeat(1000);
        (0..40).for_each(|_| old.say(&line));
        rig.run(1);
        (0..if is_behind { 1200 } else { 0 }).for_each(|_| live.say(&line));
        rig.limits.job_bytes = 4000;
        rig.assign(rolled_back(dropping("bad", ""), Repair));
        rig.look(std::time::Duration::from_secs(1));
        for _ in 0..8 {
            rig.now += std::time::Duration::from_millis(1);
            rig.read();
            rig.answer();
        }
        rig.report().replays[0].repaired
    };
    assert_eq!((replayed_in_a_while(false), replayed_in_a_while(true)), (30, 7));
}
