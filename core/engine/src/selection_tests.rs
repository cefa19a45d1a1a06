use serde_json::{Value, json};

use super::*;
use crate::testing::compile;

fn selects(sources: Value, container: Container<'_>) -> Option<bool> {
    let sources = sources.as_array().unwrap().iter().map(|pod_logs| json!({"podLogs": pod_logs}));
    compile(json!({"sources": sources.collect::<Value>()}))
        .selection()
        .choose(Subject::Container(container))
        .is_selected()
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

#[test]
fn files_are_chosen_by_globs() {
    let files = json!({"include": ["/log/*.log", "/deep/**/{a,b}.txt"], "exclude": ["*-debug.log", "/deep/old/**"]});
    let program = compile(json!({"sources": [{"podLogs": {}}, {"files": files}]}));
    let chosen = |path: &str| program.selection().choose(Subject::File(Path::new(path))).is_selected().unwrap();
    assert_eq!(["/log/a.log", "/deep/a.txt", "/deep/x/y/b.txt"].map(chosen), [true; 3]);
    assert_eq!(["/log/x/a.log", "/log/a-debug.log", "/deep/old/a.txt", "/log/a.log.1"].map(chosen), [false; 4]);
}
