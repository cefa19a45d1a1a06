//! What the gates do to the records and to status. `changes.rs` has which changes they stop.

use anyhow::Result;
use lockrise_e2e::harness::spec::{self, HEALTH_CHECK_FILTER, INVERTED_FILTER};
use lockrise_e2e::harness::{Role, Scene, Status};
use lockrise_e2e::line::Line;
use lockrise_e2e::wait;
use serde_json::{Value, json};

use crate::{ENDLESS, turn};

fn shadow_then_canary() -> Value {
    spec::steps([spec::step("shadow", "1s"), spec::step("canary", "1s")])
}

/// Checks that the pipeline lost only lines that its new filter drops, and that it drops them on every node.
fn finish_with_filter(scene: &Scene, drops: impl Fn(Line) -> bool) -> Result<()> {
    let outcome = scene.finish(|line| !drops(line))?;
    assert_eq!((outcome.total.missing, outcome.total.repeated), (0, 0), "{:#?}", outcome.by_writer);
    assert_eq!(outcome.books.filtered, outcome.total.written - outcome.total.received);
    for (writer, count) in &outcome.by_writer {
        assert!(count.received < count.written, "the filter never took effect on {writer}");
    }
    Ok(())
}

#[test]
fn a_shadow_step_refuses_an_inverted_filter_and_harms_nothing() -> Result<()> {
    let _turn = turn::shared()?;
    let scene = Scene::new("shadow")?;
    let stable = scene.start(&scene.spec())?;

    // Under Keep nothing is repaired, so any harm would stay for the count to find.
    let mut rollout = spec::steps([spec::step("shadow", ENDLESS)]);
    rollout["rollback"] = json!({"offsets": "Keep"});
    scene.pipeline.apply(&spec::changed(&scene.spec(), spec::drop_when(INVERTED_FILTER), rollout))?;
    let status = scene.pipeline.await_phase("RolledBack")?;
    for part in ["maxDropped", "processors[1]", "expect"] {
        assert!(status.message.contains(part), "{part} is not in: {}", status.message);
    }
    let dropped = &status.comparison["gates"][0];
    assert_eq!((&dropped["name"], &dropped["result"]), (&json!("maxDropped"), &json!("Failed")), "{dropped}");
    scene.pipeline.await_everywhere(&stable)?;

    let books = scene.finish_exactly(|_| true)?.books;
    assert_eq!((books.filtered, books.replayed), (0, 0));
    let later = scene.pipeline.status()?;
    assert_eq!((later.phase.as_str(), later.rollbacks.len()), ("RolledBack", status.rollbacks.len()), "no second try");
    Ok(())
}

#[test]
fn a_drop_is_refused_until_it_is_declared() -> Result<()> {
    let _turn = turn::shared()?;
    let scene = Scene::new("declared")?;
    let stable = scene.start(&scene.spec())?;

    let mut change = spec::changed(&scene.spec(), spec::drop_when(HEALTH_CHECK_FILTER), shadow_then_canary());
    scene.pipeline.apply(&change)?;
    scene.pipeline.await_phase("RolledBack")?;

    change["rollout"]["expect"] = json!({"dropped": HEALTH_CHECK_FILTER});
    assert_ne!(scene.pipeline.roll_out(&change)?, stable);
    finish_with_filter(&scene, Line::is_health_check)
}

#[test]
fn a_step_waits_for_min_records_and_then_goes_on() -> Result<()> {
    let _turn = turn::shared()?;
    let scene = Scene::new("evidence")?;
    let stable = scene.pipeline.roll_out(&scene.spec())?;

    let mut rollout = spec::steps([json!({"canary": {"nodes": "100%", "duration": "1s"}})]);
    rollout["analysis"] = json!({"minRecords": 500});
    scene.pipeline.apply(&spec::changed(&scene.spec(), spec::remove_field("caller"), rollout))?;
    let candidate = scene.pipeline.await_phase("Progressing")?.candidate_revision;
    let agents = scene.cluster.agents()?;
    wait::until("the canary on every node", || {
        let nodes = scene.pipeline.nodes_running(&agents, Role::Canary, &candidate)?;
        anyhow::ensure!(nodes.len() == agents.len(), "only on {nodes:?}");
        Ok(())
    })?;

    scene.writers[0].burst(100)?;
    let is_short = |status: &Status| status.message.contains("100 records") && status.message.contains("minRecords");
    let waiting = scene.pipeline.await_status("short of records", is_short)?;
    assert_eq!((waiting.phase.as_str(), &waiting.stable_revision), ("Progressing", &stable));
    let idle = json!(Vec::from_iter(
        ["backend", "web-2", "web-3"]
            .iter()
            .take(scene.writers.len())
            .map(|name| format!("{}/{name}", scene.namespace()))
    ));
    scene.pipeline.await_status("listing the idle workloads", |status| status.comparison["unverified"] == idle)?;

    scene.writers.iter().try_for_each(|writer| writer.set_rate(200))?;
    assert_eq!(scene.pipeline.await_ready()?.stable_revision, candidate);
    scene.finish_exactly(|_| true).map(drop)
}
