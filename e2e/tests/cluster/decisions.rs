//! What a person, or Git, decides about a rollout.

use anyhow::Result;
use lockrise_e2e::harness::spec::{self, INVERTED_FILTER};
use lockrise_e2e::harness::{Role, Scene};
use serde_json::json;

use crate::{ENDLESS, turn};

#[test]
fn a_failure_can_pause_and_an_abort_then_repairs() -> Result<()> {
    let _turn = turn::shared()?;
    let scene = Scene::new("on-failure")?;
    let stable = scene.start(&scene.spec())?;
    let rollout = json!({"steps": [spec::step("canary", ENDLESS)], "onFailure": "Pause"});
    scene.pipeline.apply(&spec::changed(&scene.spec(), spec::drop_when(INVERTED_FILTER), rollout))?;
    let paused = scene.pipeline.await_phase("Paused")?;
    let candidate = &paused.candidate_revision;
    assert!(paused.is("Stalled") && paused.message.contains("maxDropped"), "{paused:#?}");

    for stale in ["abort", "promote", "promote-full", "retry"] {
        scene.pipeline.annotate(stale, &stable)?;
    }
    scene.pipeline.await_event(&format!("lockrise.dev/retry does nothing: \"{stable}\""))?;
    assert_eq!(scene.pipeline.status()?.message, paused.message);
    assert_eq!(scene.pipeline.nodes_running(&scene.cluster.agents()?, Role::Canary, candidate)?.len(), 1);

    scene.pipeline.annotate("abort", candidate)?;
    assert!(scene.pipeline.await_phase("RolledBack")?.message.contains("aborted on request"));
    assert!(scene.pipeline.await_replay()?.repaired > 0);
    scene.pipeline.await_everywhere(&stable)?;
    scene.finish_exactly(|_| true).map(drop)
}

#[test]
fn a_full_promotion_takes_a_refused_revision_to_every_node() -> Result<()> {
    let _turn = turn::shared()?;
    let scene = Scene::new("in-full")?;
    scene.start(&scene.spec())?;
    let rollout = json!({"steps": [spec::step("shadow", ENDLESS)]});
    scene.pipeline.apply(&spec::changed(&scene.spec(), spec::drop_when(INVERTED_FILTER), rollout))?;
    let refused = scene.pipeline.await_phase("RolledBack")?.rollbacks.remove(0).revision;

    scene.pipeline.annotate("promote-full", &refused)?;
    scene.pipeline.await_everywhere(&refused)?;
    scene.writers.iter().try_for_each(|writer| writer.set_rate(0).and_then(|()| writer.burst(1000).map(drop)))?;
    lockrise_e2e::wait::until("far more to be filtered than any gate allows", || {
        let books = scene.pipeline.books()?;
        anyhow::ensure!(books.filtered > 2000, "{books:?}");
        Ok(())
    })?;
    let status = scene.pipeline.await_ready()?;
    assert_eq!((status.stable_revision, status.rollbacks.len()), (refused, 1));
    Ok(())
}

#[test]
fn a_retry_tries_a_refused_revision_once_more() -> Result<()> {
    let _turn = turn::shared()?;
    let scene = Scene::on_nodes("retry", 1)?;
    scene.start(&scene.spec())?;
    let rollout = json!({"steps": [spec::step("shadow", ENDLESS)]});
    scene.pipeline.apply(&spec::changed(&scene.spec(), spec::drop_when(INVERTED_FILTER), rollout))?;
    let refused = scene.pipeline.await_phase("RolledBack")?.rollbacks.remove(0).revision;

    scene.pipeline.annotate("retry", &refused)?;
    scene.pipeline.await_status("refused again", |status| status.rollbacks.len() == 2)?;
    scene.finish_exactly(|_| true)?;
    let status = scene.pipeline.status()?;
    let revisions: Vec<_> = status.rollbacks.iter().map(|rollback| &rollback.revision).collect();
    assert_eq!((status.phase.as_str(), revisions), ("RolledBack", vec![&refused, &refused]));
    Ok(())
}
