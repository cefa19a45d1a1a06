//! Changes that the default gates must let through.

use serde_json::json;

use super::{Change, Circumstance, Site, with};
use crate::harness::spec::{DEBUG_FILTER, HEALTH_CHECK_FILTER, drop_when, remove_field};

pub fn harmless(site: &Site) -> Vec<Change> {
    let (no_debug, no_caller) = (site.parsing(&[drop_when(DEBUG_FILTER)]), site.parsing(&[remove_field("caller")]));
    let during = |circumstance, change| Change { circumstance, ..change };
    let declared = json!({"expect": {"dropped": HEALTH_CHECK_FILTER}});
    let sinks = ["backend", "archive"].map(|name| json!({"name": name, "otlp": {"endpoint": site.endpoint}}));
    let limit = json!({"rateLimit": {"recordsPerSecond": 10_000}});
    vec![
        site.change("A DEBUG filter", no_debug.clone()),
        during(
            Circumstance::FallingTraffic,
            site.change("A DEBUG filter while traffic falls tenfold", no_debug.clone()),
        ),
        site.change(
            "A DEBUG filter on text, with no parser",
            site.spec(&[drop_when(r#"body.contains("level=debug")"#)]),
        )
        .instead_of(site.spec(&[])),
        site.change("A new JSON parser over mixed text", site.parsing(&[])).instead_of(site.spec(&[])),
        site.change("A new parser and a DEBUG filter together", no_debug).instead_of(site.spec(&[])),
        site.change("A field is removed by name", no_caller.clone()),
        site.change(
            "Health checks are dropped, as declared",
            with(site.parsing(&[drop_when(HEALTH_CHECK_FILTER)]), "rollout", declared),
        ),
        site.change("Java's stack traces are joined", site.parsing(&[]))
            .instead_of(site.reading("multiline", json!(null))),
        site.change("A new namespace", site.reading("namespaces", json!([site.namespace, site.other_namespace]))),
        site.change("A new sink", with(site.parsing(&[]), "sinks", json!(sinks))),
        site.change("Another compression", site.sending("compression", json!("Zstd"))),
        site.change("A generous rate limit", with(site.parsing(&[]), "delivery", limit)),
        site.change("A move away from a dead endpoint", site.parsing(&[]))
            .instead_of(site.sending("endpoint", json!(site.dead_endpoint))),
        during(Circumstance::Outage, site.change("A good change during a backend outage", no_caller)),
    ]
}
