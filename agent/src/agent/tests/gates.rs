//! What the observer reports for the data gates.

use serde_json::json;

use super::rig::{Rig, good, release, stable, trial};
use crate::testing::append;

#[test]
fn idle_workloads_are_reported_and_so_is_the_way_to_declare_that_they_are_left_out() {
    let mut rig = Rig::new(stable(good()));
    append(&rig.container("bank", "cron").live(), "");
    rig.container("shop", "web").say("1");
    rig.run(1);
    rig.assign(trial(release("narrow", json!({"sources": [{"podLogs": {"namespaces": ["shop"]}}]})), false));
    rig.run(2);
    let comparison = rig.report().comparison.unwrap();
    let records = Vec::from_iter(comparison.workloads.iter().map(|(name, counts)| (name.as_str(), counts.records)));
    assert_eq!(records, [("bank/cron", 0), ("shop/web", 1)]);
    assert_eq!(comparison.remedies[0].text, r#"resource["k8s.namespace.name"] == "bank""#);
    let total = comparison.total.unwrap();
    assert!(total.timed == 1 && total.stable_nanos > 0 && total.candidate_nanos > 0, "{total:?}");
}

#[test]
fn a_smaller_size_limit_is_seen_to_cut_what_stable_delivers_whole() {
    let mut rig = Rig::new(stable(good()));
    let mut app = rig.container("shop", "web");
    rig.run(1);
    rig.assign(trial(release("small", json!({"sources": [{"podLogs": {"maxRecordSize": "1Ki"}}]})), true));
    app.say(&"x".repeat(2000));
    rig.run(2);
    let harm = rig.report().comparison.unwrap().total.unwrap().harm;
    let harm = Vec::from_iter(harm.iter().map(|harm| (&*harm.gate, &*harm.culprit, harm.amount)));
    assert_eq!(harm, [("maxTruncated", "maxRecordSize", 1)]);
}
