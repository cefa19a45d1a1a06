use lockrise_api::status::{Phase, ReplayFigures};
use lockrise_protocol::LoadFailure;

use super::*;
use crate::rollout::test_bench::*;

#[test]
fn a_failed_gate_says_what_happened_and_how_to_accept_it() {
    let mut bench = Bench::rolling(3, &[shadow(1)]);
    bench.compare(0, 200, 180);
    assert_eq!((bench.status.phase, bench.condition()), (Phase::RolledBack, ("Stalled", "GateFailed")));
    for words in [
        "refused in shadow, with no record harmed",
        "gate maxDropped failed: it dropped 180 of 200 records that stable delivers (90.0%, limit 5%)",
        "by processors[1] (drop)",
        r#"expect: {dropped: 'severity != "DEBUG"'}"#,
        &format!("lockrise.dev/retry={}.", hash(1)),
    ] {
        bench.assert_says(words);
    }
    assert!(bench.events.last().is_some_and(|event| event.is_warning && event.reason == "GateFailed"));
}

#[test]
fn a_refusal_in_shadow_leaves_nothing_to_replay() {
    let mut bench = Bench::rolling(3, &[shadow(1)]);
    bench.compare(0, 200, 180);
    let rollback = &bench.status.rollbacks[0];
    assert_eq!((rollback.done, rollback.figures), (true, ReplayFigures::default()));
    assert_eq!(bench.assignments(), Bench::stable(3).assignments());
}

#[test]
fn a_candidate_that_does_not_load_is_rolled_back() {
    let mut bench = Bench::rolling(3, &[canary(1)]);
    let failure = LoadFailure { revision: hash(1), message: "unknown field\x1b[2J".repeat(1000) };
    bench.report(0, |report| report.load_failure = Some(failure));
    assert_eq!((bench.status.phase, bench.condition()), (Phase::RolledBack, ("Stalled", "LoadFailed")));
    bench.assert_says("node-0 could not load it: unknown field");
    assert!(bench.status.message.len() < 1000 && !bench.status.message.contains('\x1b'));
}

#[test]
fn the_advice_is_yaml_that_keeps_what_was_declared() {
    for (condition, declared, wanted) in [
        ("body.contains('x')", None, "body.contains('x')"),
        ("a // why\n|| b\n", None, "a // why\n|| b"),
        ("b", Some("a"), "(a) || (b)"),
    ] {
        let advice = advice(Some(condition), declared);
        let yaml: serde_json::Value = serde_saphyr::from_str(advice.split('`').nth(1).unwrap()).unwrap();
        assert_eq!(yaml["expect"]["dropped"], wanted);
    }
}
