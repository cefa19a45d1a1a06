//! Which pods a source reads, and what their records say about them.

use std::collections::BTreeSet;

use anyhow::{Result, ensure};
use lockrise_e2e::harness::{SYSTEM_NAMESPACE, Scene, Writer};
use lockrise_e2e::wait;
use serde_json::{Value, json};

use crate::turn;

fn with_source(scene: &Scene, pod_logs: Value) -> Value {
    let mut spec = scene.spec();
    spec["sources"] = json!([{"podLogs": pod_logs}]);
    spec
}

#[test]
fn selectors_exclusions_and_the_annotation_decide_what_is_read() -> Result<()> {
    let _turn = turn::shared()?;
    let mut scene = Scene::empty("select")?;
    let (home, labelled, unlabelled) =
        (scene.namespace().to_owned(), scene.add_namespace("in")?, scene.add_namespace("out")?);
    scene.cluster.kubectl(&["label", "namespace", &home, &labelled, &format!("team={home}")])?;

    // One node, so that the agent that delivers the chosen lines has seen the others too.
    let node = scene.cluster.agents()?.remove(0).node;
    let start = |namespace: &str, name: &str, metadata: Value| scene.start_writer(namespace, name, &node, metadata);
    let web = json!({"labels": {"tier": "web"}});
    let chosen = vec![start(&home, "chosen", web.clone())?, start(&labelled, "also-chosen", web.clone())?];
    let left_out = [
        start(&unlabelled, "other-namespace", web)?,
        start(&home, "other-tier", json!({"labels": {"tier": "db"}}))?,
        start(&home, "excluded", json!({"labels": {"tier": "web", "noisy": "true"}}))?,
        start(&home, "opted-out", json!({"labels": {"tier": "web"}, "annotations": {"lockrise.dev/exclude": "true"}}))?,
    ];
    scene.writers = chosen;

    let source = json!({
        "namespaceSelector": {"matchLabels": {"team": home}},
        "selector": {"matchLabels": {"tier": "web"}},
        "exclude": [{"selector": {"matchLabels": {"noisy": "true"}}}],
    });
    scene.start(&with_source(&scene, source))?;
    left_out.iter().try_for_each(|writer| writer.burst(100).map(drop))?;
    scene.await_traffic()?;

    let report = scene.finish_exactly(|_| true)?.report;
    assert_eq!(Vec::from_iter(report.writers.keys()), ["also-chosen", "chosen"]);
    assert_eq!(report.strangers, BTreeSet::new());
    Ok(())
}

#[test]
fn the_agents_own_logs_are_left_out_unless_asked_for() -> Result<()> {
    let _turn = turn::shared()?;
    let (by_default, on_request) = (Scene::new("no-agents")?, Scene::new("with-agents")?);
    let agents_heard = |scene: &Scene| -> Result<BTreeSet<String>> {
        let pods = scene.report()?.strangers.into_iter().filter_map(|mut resource| resource.remove("k8s.pod.name"));
        Ok(pods.filter(|pod| pod.starts_with("lockrise-agent-")).collect())
    };
    let source = |scene: &Scene| json!({"namespaces": [scene.namespace(), SYSTEM_NAMESPACE]});

    by_default.start(&with_source(&by_default, source(&by_default)))?;
    let mut with_agents = source(&on_request);
    with_agents["includeAgents"] = json!(true);
    on_request.start(&with_source(&on_request, with_agents))?;
    let agents = by_default.cluster.agents()?.len();
    wait::until("every agent's own lines", || {
        let heard = agents_heard(&on_request)?;
        ensure!(heard.len() >= agents, "only {heard:?}");
        Ok(())
    })?;

    // Not `finish_exactly`: other tests keep the operator writing, so the agents' count never stands still.
    for scene in [&by_default, &on_request] {
        assert!(scene.finish(|_| true)?.total.is_exact());
    }
    assert_eq!(agents_heard(&by_default)?, BTreeSet::new());
    Ok(())
}

#[test]
fn records_carry_their_pod_and_node() -> Result<()> {
    let _turn = turn::shared()?;
    let scene = Scene::new("identity")?;
    scene.start(&scene.spec())?;
    let report = scene.finish_exactly(|_| true)?.report;

    for Writer { name, namespace, pod, pod_uid, node, .. } in &scene.writers {
        let expected = [
            ("k8s.namespace.name", namespace.as_str()),
            ("k8s.pod.name", pod),
            ("k8s.pod.uid", pod_uid),
            ("k8s.container.name", "app"),
            ("k8s.container.restart_count", "0"),
            ("k8s.node.name", node),
            ("k8s.deployment.name", name),
            ("service.name", name),
        ];
        for resource in &report.writers[name].resources {
            assert_eq!(expected.map(|(key, _)| (key, resource.get(key).map_or("", String::as_str))), expected);
        }
    }
    Ok(())
}
