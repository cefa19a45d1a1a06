use serde_json::{Value, json};

use super::*;
use crate::StepKind;

fn spec_with(overrides: Value) -> Result<PipelineSpec, FieldError> {
    let mut spec = json!({"sources": [{"podLogs": {}}], "sinks": [{"name": "a", "otlp": {"endpoint": "http://a"}}]});
    spec.as_object_mut().unwrap().extend(overrides.as_object().unwrap().clone());
    PipelineSpec::parse(&spec)
}

fn hash(overrides: Value) -> String {
    spec_with(overrides).unwrap().revision().hash()
}

#[test]
fn a_mistake_names_its_field() {
    let pod_logs = |settings: Value| json!({"sources": [{"podLogs": settings}]});
    let sink = json!({"name": "a", "otlp": {"endpoint": "http://a"}});
    for (overrides, path) in [
        (json!({"procesors": []}), "spec.procesors"),
        (json!({"sources": []}), "spec.sources"),
        (pod_logs(json!({"namespace": "shop"})), "spec.sources[0].podLogs.namespace"),
        (pod_logs(json!({"namespaces": ["shop-*"]})), "spec.sources[0].podLogs.namespaces[0]"),
        (pod_logs(json!({"selector": {"tier": "web"}})), "spec.sources[0].podLogs.selector.tier"),
        (pod_logs(json!({"exclude": [{}]})), "spec.sources[0].podLogs.exclude[0]"),
        (pod_logs(json!({"startAt": "2026-01-02 15:04"})), "spec.sources[0].podLogs.startAt"),
        (pod_logs(json!({"multiline": {}})), "spec.sources[0].podLogs.multiline"),
        (pod_logs(json!({"maxRecordSize": "1Gi"})), "spec.sources[0].podLogs.maxRecordSize"),
        (json!({"sources": [{"podLogs": {}, "files": {"include": ["/a"]}}]}), "spec.sources[0]"),
        (json!({"sources": [{"files": {"include": ["*.log"]}}]}), "spec.sources[0].files.include[0]"),
        (json!({"delivery": {"rateLimit": {"before": "Read"}}}), "spec.delivery.rateLimit"),
        (json!({"delivery": {"shed": [{}]}}), "spec.delivery.shed[0]"),
        (json!({"processors": [{"drop": {}}]}), "spec.processors[0].drop.when"),
        (json!({"processors": [{"when": "true", "drop": {"when": "false"}}]}), "spec.processors[0].drop.when"),
        (json!({"processors": [{"parseJson": {}, "drop": {"when": "true"}}]}), "spec.processors[0]"),
        (json!({"processors": [{"removeFields": {"fields": []}}]}), "spec.processors[0].removeFields.fields"),
        (json!({"sinks": [sink, sink]}), "spec.sinks[1].name"),
        (json!({"rollout": {"steps": [{}]}}), "spec.rollout.steps[0]"),
        (json!({"rollout": {"steps": [{"canary": {"nodes": "many"}}]}}), "spec.rollout.steps[0].canary.nodes"),
        (json!({"rollout": {"analysis": {"maxDropped": 5}}}), "spec.rollout.analysis.maxDropped"),
    ] {
        assert_eq!(spec_with(overrides).unwrap_err().path, path);
    }
}

#[test]
fn the_hash_never_changes_between_releases() {
    let processors = json!([{"parseJson": {}}, {"drop": {"when": "true"}}, {"removeFields": {"fields": ["a"]}}]);
    assert_eq!([hash(json!({})), hash(json!({"processors": processors}))], ["b15e3ceb", "b5203c7b"]);
}

#[test]
fn the_hash_follows_the_data_and_not_the_spelling() {
    let plain = hash(json!({}));
    assert_eq!(hash(json!({"fleet": "edge", "rollout": {"settle": "1h"}, "processors": []})), plain);
    assert_eq!(hash(json!({"sinks": [{"name": "a", "otlp": {"endpoint": "http://a", "protocol": "http"}}]})), plain);
    assert_ne!(hash(json!({"sinks": [{"name": "a", "otlp": {"endpoint": "http://b"}}]})), plain);

    assert_ne!(hash(json!({"delivery": {"whenFull": "DropOldest"}})), plain);

    let inside = hash(json!({"processors": [{"drop": {"name": "n", "when": "true"}}]}));
    assert_eq!(hash(json!({"processors": [{"name": "n", "when": "true", "drop": {}}]})), inside);
    assert_ne!(inside, plain);
}

#[test]
fn the_default_steps_start_with_a_shadow() {
    let plan = spec_with(json!({})).unwrap().rollout.plan().unwrap();
    assert!(matches!(plan[..], [StepKind::Shadow(_), StepKind::Canary(_), StepKind::Canary(_)]));
    assert!(spec_with(json!({"rollout": {"steps": []}})).unwrap().rollout.plan().unwrap().is_empty());
}
