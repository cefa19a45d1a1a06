//! What becomes of a backlog when its pipeline is promoted in full, or deleted.

use anyhow::{Result, ensure};
use lockrise_e2e::count::Count;
use lockrise_e2e::harness::spec::{self, HEALTH_CHECK_FILTER};
use lockrise_e2e::harness::{Role, SYSTEM_NAMESPACE, Scene};
use lockrise_e2e::wait;
use serde_json::{Value, json};

use crate::turn;

/// Runs `spec`, and then leaves lines in the disk buffer in an outage. Returns how many arrived before that.
fn buffer_lines(scene: &Scene, spec: &Value) -> Result<usize> {
    scene.pipeline.roll_out(spec)?;
    let arrived = scene.writers[0].burst(100)?;
    await_lines(scene, arrived)?;
    scene.set_outage(true)?;
    scene.writers[0].burst(500)?;
    scene.pipeline.await_status("buffering", |status| status.sinks.iter().any(|sink| sink.rung == "Disk"))?;
    Ok(arrived)
}

fn await_lines(scene: &Scene, lines: usize) -> Result<()> {
    wait::until("every line", || {
        let arrived = scene.report()?.writers.values().map(|received| received.records()).sum::<u64>();
        ensure!(arrived >= lines as u64, "{arrived} of {lines} have arrived");
        Ok(())
    })
}

#[test]
fn a_full_promotion_redacts_what_is_buffered() -> Result<()> {
    let _turn = turn::shared()?;
    let scene = Scene::on_nodes("leak", 1)?;
    let leaked = buffer_lines(&scene, &scene.spec())?;

    let without_field = spec::changed(&scene.spec(), spec::remove_field("caller"), json!({}));
    let pausing = spec::steps([json!({"pause": {}})]);
    scene.pipeline.apply(&spec::changed(&without_field, spec::drop_when(HEALTH_CHECK_FILTER), pausing))?;
    let fix = scene.pipeline.await_phase("Paused")?.candidate_revision;
    scene.cluster.kubectl(&["annotate", &scene.pipeline.reference(), &format!("lockrise.dev/promote-full={fix}")])?;
    scene.pipeline.await_everywhere(&fix)?;
    scene.set_outage(false)?;

    let outcome = scene.finish_exactly(|line| line.0 < leaked || !line.is_health_check())?;
    assert_eq!(outcome.report.writers[&scene.writers[0].name].attribute_counts["caller"], leaked as u64);
    Ok(())
}

#[test]
fn a_deleted_pipeline_drains_with_its_secret_and_is_freed() -> Result<()> {
    let _turn = turn::shared()?;
    let scene = Scene::on_nodes("deleted", 1)?;
    let (name, writer, agent) = (scene.namespace(), &scene.writers[0], scene.cluster.agents()?.remove(0));
    let metadata = json!({"name": name, "namespace": SYSTEM_NAMESPACE, "labels": {"lockrise.dev/sink-secret": "true"}});
    let secret = json!({"apiVersion": "v1", "kind": "Secret", "metadata": metadata, "stringData": {"token": "mine"}});
    let _secret = scene.cluster.apply_for_now(secret)?;
    let mut spec = scene.spec();
    spec["sinks"][0]["otlp"]["headers"] =
        json!([{"name": "Authorization", "secretKeyRef": {"name": name, "key": "token"}}]);
    buffer_lines(&scene, &spec)?;

    let written = writer.burst(100)?;
    scene.cluster.kubectl(&["delete", &scene.pipeline.reference()])?;
    wait::until("the agent to learn of it", || {
        ensure!(scene.pipeline.revision_on(&agent, Role::Stable)?.is_none(), "it runs the pipeline");
        Ok(())
    })?;
    scene.set_outage(false)?;
    await_lines(&scene, written)?;
    wait::until("the pipeline to be freed", || {
        let label = format!("\"{}\"", scene.pipeline.reference());
        ensure!(!scene.cluster.metrics(&agent)?.0.contains(&label), "it has metrics");
        Ok(())
    })?;

    let report = scene.report()?;
    assert!(report.faults.is_empty() && report.transports.iter().eq(["HTTP identity mine"]), "{report:?}");
    assert!(Count::of(written, &report.writers[&writer.name].copies, |_| true).is_exact());
    Ok(())
}
