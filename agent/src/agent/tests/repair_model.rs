//! Random bad revisions over random multi-line logs. Each is rolled back, or replaced and then replayed.

use fastrand::Rng;
use lockrise_protocol::replay_request::Subject;
use lockrise_protocol::{PipelineAssignment, Release, Rollback};
use serde_json::{Value, json};

use super::replay::request;
use super::rig::{Rig, release, sink, stable, trial};
use crate::testing::Container;

const SCHEDULES: u64 = 40;

fn reading(rollout: &str, source: Value, more: Value) -> Release {
    let mut changes = more;
    changes["sources"] = json!([{"podLogs": source}]);
    release(rollout, changes)
}

fn good(rollout: &str) -> Release {
    reading(rollout, json!({"multiline": {"startPattern": "^R"}}), json!({}))
}

fn any_bad(rng: &mut Rng) -> Release {
    let rule = [None, Some("^R"), Some("^ "), Some("x")][rng.usize(..4)].map(|start| json!({"startPattern": start}));
    let size = ["1Ki", "1Mi"][rng.usize(..2)];
    let namespace = ["shop", "shop", "shop", "typo"][rng.usize(..4)];
    let sinks = [json!([sink("a", "a")]), json!([sink("a", "a")]), json!([sink("b", "b")])][rng.usize(..3)].clone();
    let processors = if rng.bool() { json!([{"drop": {"when": "body.contains('x')"}}]) } else { json!([]) };
    let source = json!({"multiline": rule, "maxRecordSize": size, "namespaces": [namespace]});
    reading("bad", source, json!({"sinks": sinks, "processors": processors}))
}

fn pass_time(rig: &mut Rig, app: &mut Container, said: &mut Vec<String>, rng: &mut Rng) {
    for _ in 0..12 {
        match rng.u32(..12) {
            0..7 => {
                let padding = "y".repeat([0, 0, 0, 1500][rng.usize(..4)]);
                let line =
                    format!("{}<{}>{}{padding}", ["R", " "][rng.usize(..2)], said.len(), ["x", ""][rng.usize(..2)]);
                app.say(&line);
                said.push(line);
            }
            7..10 => rig.run(rng.u64(1..4)),
            10 => drop(app.rotate()),
            _ => {
                rig.stop();
                rig.start();
            }
        }
    }
}

fn check(seed: u64) {
    let (mut rng, mut said) = (Rng::with_seed(seed), Vec::new());
    let (bad, before) = (any_bad(&mut rng), stable(good("good")));
    let mut rig = Rig::new(before.clone());
    rig.limits.job_bytes = [300, usize::MAX][rng.usize(..2)];
    rig.down.extend(rng.bool().then_some("b"));
    let mut app = rig.container("shop", "web");
    let (during, after) = if rng.bool() {
        let rollback = Rollback { abandoned: Some(bad.clone()), resend_changed: rng.bool(), ..Rollback::default() };
        (
            PipelineAssignment { stable: before.stable.clone(), ..trial(bad.clone(), true) },
            PipelineAssignment { rollbacks: vec![rollback], ..before.clone() },
        )
    } else {
        let replays = vec![request(Subject::Revision("bad".into()), std::slice::from_ref(&bad))];
        (
            PipelineAssignment { previous: good("good").revision, ..stable(bad.clone()) },
            PipelineAssignment { replays, ..stable(good("fix")) },
        )
    };
    for assignment in [before, during, after] {
        rig.assign(assignment);
        pass_time(&mut rig, &mut app, &mut said, &mut rng);
    }
    rig.limits.job_bytes = usize::MAX;
    rig.run(8);

    let replay = rig.report().replays.remove(0);
    let story = format!("seed {seed}: {bad:?} {replay:?} {:?}", rig.received).replace("yy", "");
    assert!(replay.done && replay.lost_bytes == 0, "{story}");
    for (number, line) in said.iter().enumerate() {
        assert!(rig.bodies("a").iter().any(|body| body.contains(line)), "line {number} is missing; {story}");
        let plain = rig.received["a"].iter().filter(|record| record.supersedes.is_none());
        let copies = plain.filter(|record| record.body.contains(&format!("<{number}>"))).count();
        assert!(copies <= 1, "line {number} is repeated; {story}");
    }
    if !said.is_empty() {
        rig.distinct();
    }
}

#[test]
fn every_line_arrives_whole_and_only_a_superseding_record_repeats_one() {
    (0..std::env::var("LOCKRISE_SCHEDULES").map_or(SCHEDULES, |count| count.parse().unwrap())).for_each(check);
}
