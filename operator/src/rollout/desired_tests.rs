use lockrise_api::status::Phase;
use serde_json::json;

use super::*;
use crate::rollout::test_bench::*;

#[test]
fn an_invalid_spec_names_its_field_and_changes_no_assignment() {
    for (field, value, path) in [
        ("sources", json!([{"podLogs": {"namespace": "shop"}}]), "spec.sources[0].podLogs.namespace"),
        ("processors", json!([{"drop": {"when": "body =="}}]), "spec.processors[0].drop.when"),
        ("rollout", json!({"expect": {"dropped": "(("}}), "spec.rollout.expect.dropped"),
    ] {
        let mut bench = Bench::stable(2);
        let (before, mut invalid) = (bench.assignments(), spec(1, json!({})));
        invalid[field] = value;
        bench.apply(invalid);
        assert_eq!((bench.status.phase, bench.condition()), (Phase::Invalid, ("Stalled", "InvalidSpec")));
        bench.assert_says(&format!("{path}: "));
        assert_eq!(bench.assignments(), before);
        assert_eq!(bench.status.observed_generation, bench.generation);
    }
}

#[test]
fn a_missing_fleet_leaves_the_pipeline_where_it_was() {
    let mut bench = Bench::stable(2);
    let before = bench.assignments();
    bench.desired = Err(Problem::fleet_not_found("edge"));
    bench.decide();
    assert_eq!(bench.condition(), ("Stalled", "FleetNotFound"));
    bench.assert_says("spec.fleet: ");
    assert_eq!((bench.status.fleet.as_deref(), bench.assignments()), (Some("default"), before));
}

#[test]
fn an_invalid_spec_holds_a_rollout_with_its_gates_on() {
    let mut bench = Bench::rolling(3, &[canary(1)]);
    bench.compare(0, 100, 0);
    bench.apply(json!({}));
    bench.wait(600);
    assert_eq!((bench.step(), bench.staged(true)), (Some(0), vec![0]));

    bench.compare(0, 100, 100);
    assert_eq!((bench.step(), bench.status.rollbacks.len()), (None, 1));
}

#[test]
fn a_huge_mistake_gives_a_short_message() {
    let mut bench = Bench::stable(1);
    bench.apply(json!({"é".repeat(100_000): 1}));
    assert!(bench.status.message.len() < 1000);
}

#[test]
fn a_mirror_may_share_a_sinks_endpoint_only_with_other_headers() {
    let refusal = |otlp: serde_json::Value| {
        let steps = json!([{"pause": {}}, {"shadow": {"mirror": {"name": "m", "otlp": otlp}}}]);
        let sinks = json!([{"name": "a", "otlp": {"endpoint": "http://a:4318"}}]);
        let spec = json!({"sources": [{"podLogs": {}}], "sinks": sinks, "rollout": {"steps": steps}});
        Desired::validate(&spec).err().map(|problem| problem.error.to_string())
    };
    for endpoint in ["http://a:4318", "http://a:4318/v1/logs"] {
        let message = refusal(json!({"endpoint": endpoint, "compression": "Gzip"})).unwrap();
        assert!(message.starts_with("spec.rollout.steps[1].shadow.mirror") && message.contains("twice"), "{message}");
    }
    assert_eq!(refusal(json!({"endpoint": "http://b:4318"})), None);
    let headers = json!([{"name": "X-Scope-OrgID", "value": "preview"}]);
    assert_eq!(refusal(json!({"endpoint": "http://a:4318", "headers": headers})), None);
}
