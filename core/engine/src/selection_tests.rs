use serde_json::{Value, json};

use super::*;

fn selects(sources: Value, container: Container<'_>) -> Option<bool> {
    let sources = sources.as_array().unwrap().iter().map(|pod_logs| json!({"podLogs": pod_logs}));
    Selection::new(&serde_json::from_value::<Vec<Source>>(sources.collect()).unwrap()).selects(container)
}

const UNLABELLED: Container<'static> = Container {
    namespace: "shop",
    name: "app",
    namespace_labels: None,
    pod_labels: None,
    opted_out: false,
    is_agent: false,
};

#[test]
fn every_part_of_one_source_must_match() {
    let (team, tier) = (Labels::from([("team".into(), "a".into())]), Labels::from([("tier".into(), "web".into())]));
    let web = Container { namespace_labels: Some(&team), pod_labels: Some(&tier), ..UNLABELLED };
    let tier_is = |operator, values: Value| json!({"matchExpressions": [{"key": "tier", "operator": operator, "values": values}]});
    for (sources, expected) in [
        (json!([{}]), true),
        (json!([{"namespaces": ["bank"]}]), false),
        (json!([{"namespaces": ["bank"]}, {"containers": ["app"]}]), true),
        (json!([{"namespaces": ["shop"], "selector": {"matchLabels": {"tier": "db"}}}]), false),
        (json!([{"namespaceSelector": {"matchLabels": {"team": "a"}}}]), true),
        (json!([{"namespaceSelector": {"matchLabels": {"tier": "web"}}}]), false),
        (json!([{"selector": tier_is("In", json!(["web"]))}]), true),
        (json!([{"selector": tier_is("NotIn", json!(["web"]))}]), false),
        (json!([{"selector": tier_is("Exists", json!([]))}]), true),
        (json!([{"selector": tier_is("DoesNotExist", json!([]))}]), false),
        (json!([{"exclude": [{"namespaces": ["shop"], "containers": ["proxy"]}]}]), true),
        (json!([{"exclude": [{"containers": ["proxy"]}, {"selector": {"matchLabels": {"tier": "web"}}}]}]), false),
    ] {
        assert_eq!(selects(sources.clone(), web), Some(expected), "{sources}");
    }
}

#[test]
fn agents_and_pods_that_opt_out_are_left_out() {
    assert_eq!(selects(json!([{}]), Container { opted_out: true, ..UNLABELLED }), Some(false));
    assert_eq!(selects(json!([{}]), Container { is_agent: true, ..UNLABELLED }), Some(false));
    assert_eq!(selects(json!([{"includeAgents": true}]), Container { is_agent: true, ..UNLABELLED }), Some(true));
}

#[test]
fn unknown_labels_decide_nothing() {
    let secret = json!({"matchLabels": {"secret": "yes"}});
    assert_eq!(selects(json!([{"exclude": [{"selector": secret}]}]), UNLABELLED), None);
    assert_eq!(selects(json!([{"selector": secret, "namespaces": ["bank"]}]), UNLABELLED), Some(false));
    assert_eq!(selects(json!([{"selector": secret}, {}]), UNLABELLED), Some(true));
}
