//! A header from a Secret reaches the backend, and changes with no rollout.

use anyhow::{Result, ensure};
use lockrise_e2e::harness::{SYSTEM_NAMESPACE, Scene};
use lockrise_e2e::wait;
use serde_json::{Value, json};

use crate::turn;

#[test]
fn a_header_waits_for_its_secret_and_follows_it() -> Result<()> {
    let _turn = turn::shared()?;
    let scene = Scene::on_nodes("secret", 1)?;
    let (name, agents) = (scene.namespace(), scene.cluster.agents()?);
    let secret = |labels: Value, token: &str| {
        let metadata = json!({"name": name, "namespace": SYSTEM_NAMESPACE, "labels": labels});
        json!({"apiVersion": "v1", "kind": "Secret", "metadata": metadata, "stringData": {"token": token}})
    };
    let _unlabelled = scene.cluster.apply_for_now(secret(json!({}), "unlabelled"))?;

    let mut spec = scene.spec();
    spec["sinks"][0]["otlp"]["headers"] =
        json!([{"name": "Authorization", "prefix": "Bearer ", "secretKeyRef": {"name": name, "key": "token"}}]);
    scene.pipeline.apply(&spec)?;
    scene.writers[0].set_rate(100)?;
    let stalled =
        scene.pipeline.await_status("without credentials", |it| it.message.contains("credentials missing"))?;
    assert!(stalled.is("Stalled") && stalled.message.contains(&format!("key token of Secret {name}")), "{stalled:?}");

    for token in ["first", "second"] {
        scene.cluster.apply(&secret(json!({"lockrise.dev/sink-secret": "true"}), &format!("{token}\n")))?;
        wait::until("the token to arrive", || {
            let transports = scene.report()?.transports;
            ensure!(transports.contains(&format!("HTTP identity Bearer {token}")), "{transports:?}");
            Ok(())
        })?;
    }
    assert_eq!(scene.pipeline.await_ready()?.stable_revision, stalled.stable_revision);
    assert_eq!(scene.finish_exactly(|_| true)?.report.transports.len(), 2);
    assert_eq!(scene.cluster.agents()?, agents);
    Ok(())
}
