use serde_json::json;

use super::*;

fn put(metrics: &Metrics, name: &str, phase: &str, stable: Option<&str>, candidate: Option<&str>) {
    let status = json!({"phase": phase, "stableRevision": stable, "candidateRevision": candidate});
    let object = DynamicObject::new(name, &kinds::cluster_pipeline()).data(json!({"status": status}));
    metrics.observe(Kind::ClusterPipeline, &Change::Put(object));
}

fn value(metrics: &Metrics, series: &str) -> u32 {
    let (page, series) = (metrics.render(), format!("lockrise_operator_{series} "));
    page.lines().find_map(|line| line.strip_prefix(&series)).expect(&page).parse().unwrap()
}

#[test]
fn each_rollout_is_counted_once_by_how_it_ended() {
    let metrics = Metrics::new();
    for (phase, stable, candidate) in [
        ("Progressing", None, None),
        ("Stable", Some("a"), None),
        ("Progressing", Some("a"), Some("b")),
        ("Paused", Some("a"), Some("b")),
        ("Progressing", Some("a"), Some("c")),
        ("RolledBack", Some("a"), None),
        ("RolledBack", Some("a"), None),
        ("Progressing", Some("a"), Some("d")),
        ("Stable", Some("d"), None),
        ("Stable", Some("a"), None),
    ] {
        put(&metrics, "shop", phase, stable, candidate);
    }
    put(&metrics, "found at the start", "RolledBack", Some("a"), None);
    let count =
        |outcome| value(&metrics, &format!(r#"rollouts_total{{kind="ClusterPipeline",outcome="{outcome:?}"}}"#));
    assert_eq!(Outcome::ALL.map(count), [1, 1, 1, 2]);
}

#[test]
fn gauges_follow_objects_connections_and_the_term() {
    let metrics = Metrics::new();
    let gauges =
        || ["leader", "agents_connected", r#"pipelines{phase="Paused"}"#].map(|series| value(&metrics, series));
    metrics.begin_term();
    let connection = metrics.agent_connected();
    ["a", "b", "c"].into_iter().for_each(|name| put(&metrics, name, "Paused", None, None));
    metrics.observe(Kind::ClusterPipeline, &Change::Gone("b".to_owned()));
    assert_eq!(gauges(), [1, 1, 2]);
    drop(connection);
    metrics.end_term();
    assert_eq!(gauges(), [0, 0, 0]);
}

#[test]
fn no_object_adds_a_series() {
    let metrics = Metrics::new();
    let before = metrics.render().lines().count();
    put(&metrics, "a", "Edited by hand", Some("a"), None);
    assert_eq!(metrics.render().lines().count(), before);
}

#[test]
fn a_failed_reconcile_is_counted_and_timed() {
    let metrics = Metrics::new();
    metrics.count_reconcile(Kind::Fleet, Instant::now(), &Ok(()));
    metrics.count_reconcile::<()>(Kind::Fleet, Instant::now(), &Err(kube::Error::Service("refused".into())));
    assert_eq!(value(&metrics, r#"reconcile_errors_total{kind="Fleet"}"#), 1);
    assert_eq!(value(&metrics, r#"reconcile_duration_seconds_count{kind="Fleet"}"#), 2);
}
