//! What a GitOps tool relies on: a health that is right in every phase, applies that change nothing, bounded history.

use anyhow::{Result, ensure};
use lockrise_e2e::harness::health::{self, await_verdicts};
use lockrise_e2e::harness::program::{in_repository, run};
use lockrise_e2e::harness::{Cluster, SYSTEM_NAMESPACE, Scene, spec};
use lockrise_e2e::wait;
use serde_json::{Value, json};

use crate::{ENDLESS, turn};

const HEALTHY: (bool, &str, &str) = (true, "Current", "Healthy");
const PROGRESSING: (bool, &str, &str) = (false, "InProgress", "Progressing");
const SUSPENDED: (bool, &str, &str) = (false, "InProgress", "Suspended");
const DEGRADED: (bool, &str, &str) = (false, "Failed", "Degraded");

fn manifest(kind: &str, name: &str, spec: &Value) -> Value {
    let metadata = json!({"name": name, "labels": {"lockrise.dev/e2e": "true"}});
    json!({"apiVersion": "lockrise.dev/v1alpha1", "kind": kind, "metadata": metadata, "spec": spec})
}

/// The object as the API server stored it, before the operator could see it.
fn apply(manifest: &Value, how: &[&str]) -> Result<Value> {
    let arguments = [&["apply", "--output=json", "--filename=-"], how].concat();
    Ok(serde_json::from_str(&run("kubectl", &arguments, &manifest.to_string())?)?)
}

/// The first server-side apply records its manager, so there only the second must leave the version alone.
fn check_reapplying(manifest: &Value, before: &Value) -> Result<()> {
    let version = |object: &Value| object["metadata"]["resourceVersion"].clone();
    assert_eq!(version(&apply(manifest, &[])?), version(before));
    let server_side = || apply(manifest, &["--server-side", "--field-manager=gitops"]);
    let (first, second) = (server_side()?, server_side()?);
    assert_eq!(version(&second), version(&first));
    assert_eq!(second["metadata"]["generation"], before["metadata"]["generation"]);
    assert_eq!((&second["spec"], &second["status"]), (&manifest["spec"], &before["status"]));
    Ok(())
}

fn get(cluster: &Cluster, reference: &str) -> Result<Value> {
    Ok(serde_json::from_str(&cluster.kubectl(&["get", reference, "--output=json"])?)?)
}

#[test]
fn a_pipelines_health_is_right_in_every_phase_and_reapplying_changes_nothing() -> Result<()> {
    let _turn = turn::shared()?;
    let scene = Scene::on_nodes("health", 1)?;
    let (reference, good) = (scene.pipeline.reference(), scene.spec());
    let pipeline = |spec: &Value| manifest("ClusterPipeline", scene.namespace(), spec);
    let changed = |processor, step| spec::changed(&good, processor, spec::steps([step]));
    let mut missing_fleet = good.clone();
    missing_fleet["fleet"] = json!("nowhere");
    let mut paused_by_a_gate = changed(spec::drop_when(r#"severity == "INFO""#), spec::step("shadow", ENDLESS));
    paused_by_a_gate["rollout"]["onFailure"] = json!("Pause");
    scene.writers[0].set_rate(100)?;

    for (spec, phase, verdicts) in [
        (good.clone(), "Stable", HEALTHY),
        (changed(spec::remove_field("caller"), spec::step("shadow", ENDLESS)), "Progressing", PROGRESSING),
        (changed(spec::remove_field("status"), json!({"pause": {}})), "Paused", SUSPENDED),
        (changed(spec::drop_when(spec::INVERTED_FILTER), spec::step("shadow", ENDLESS)), "RolledBack", DEGRADED),
        (paused_by_a_gate, "Paused", DEGRADED),
        (missing_fleet, "Invalid", DEGRADED),
        (good.clone(), "Stable", HEALTHY),
    ] {
        assert_eq!(health::argo_cd(&apply(&pipeline(&spec), &[])?)?, "Progressing", "before it is {phase}");
        scene.pipeline.await_phase(phase)?;
        await_verdicts(&reference, scene.namespace(), verdicts)?;
    }
    scene.pipeline.await_status("at rest", |status| status.rollbacks.iter().all(|rollback| rollback.done))?;
    check_reapplying(&pipeline(&good), &get(&scene.cluster, &reference)?)
}

#[test]
fn a_fleets_health_is_right_in_every_phase_and_reapplying_changes_nothing() -> Result<()> {
    let _turn = turn::shared()?;
    let scene = Scene::empty("fleet-health")?;
    let (cluster, name) = (&scene.cluster, scene.namespace());
    let (reference, node) = (format!("fleet.lockrise.dev/{name}"), cluster.agents()?.remove(0).node);
    let fleet = |memory_request: &str, step: Value| {
        let spec = json!({
            "nodeSelector": {"kubernetes.io/hostname": node},
            "storage": {"emptyDir": {}, "bufferSize": "1Mi"},
            "resources": {"requests": {"memory": memory_request}, "limits": {"memory": "512Mi"}},
            "rollout": spec::steps([step]),
        });
        manifest("Fleet", name, &spec)
    };
    let await_phase = |phase: &str, verdicts| {
        cluster.kubectl(&["wait", &format!("--for=jsonpath={{.status.phase}}={phase}"), "--timeout=2m", &reference])?;
        await_verdicts(&reference, name, verdicts)
    };
    let mut first = fleet("64Mi", Value::Null);
    first["spec"]["rollout"] = json!({});
    let _fleet = cluster.apply_for_now(first.clone())?;
    await_phase("Stable", HEALTHY)?;
    check_reapplying(&first, &get(cluster, &reference)?)?;

    for (edit, phase, verdicts) in [
        // Only the API server knows that a request must not be above its limit.
        (fleet("1Gi", json!({"pause": {}})), "Invalid", DEGRADED),
        (fleet("65Mi", json!({"pause": {}})), "Paused", SUSPENDED),
        (fleet("66Mi", spec::step("canary", ENDLESS)), "Progressing", PROGRESSING),
    ] {
        assert_eq!(health::argo_cd(&apply(&edit, &[])?)?, "Progressing", "before it is {phase}");
        await_phase(phase, verdicts)?;
    }
    let candidate = cluster.kubectl(&["get", &reference, "--output=jsonpath={.status.candidateRevision}"])?;
    cluster.kubectl(&["annotate", &reference, &format!("lockrise.dev/abort={candidate}")])?;
    await_phase("RolledBack", DEGRADED)
}

#[test]
fn history_keeps_ten_revisions_and_the_stable_one() -> Result<()> {
    let _turn = turn::shared()?;
    let scene = Scene::empty("history")?;
    let stable = scene.pipeline.roll_out(&scene.spec())?;
    let mut expected = Vec::new();
    for edit in 0..12 {
        let change = spec::remove_field(&format!("field{edit}"));
        scene.pipeline.apply(&spec::changed(&scene.spec(), change, spec::steps([json!({"pause": {}})])))?;
        expected.push(scene.pipeline.await_phase("Paused")?.candidate_revision);
    }
    expected.splice(..2, [stable]);
    expected.sort();

    let uid = get(&scene.cluster, &scene.pipeline.reference())?["metadata"]["uid"].take();
    let path = format!("/apis/apps/v1/namespaces/{SYSTEM_NAMESPACE}/controllerrevisions");
    wait::until("the oldest revisions to go", || {
        let all: Value = scene.cluster.get(&path)?;
        let metadata = all["items"].as_array().into_iter().flatten().map(|revision| &revision["metadata"]);
        let own = metadata.filter(|metadata| metadata["ownerReferences"][0]["uid"] == uid);
        let mut kept: Vec<_> =
            own.filter_map(|metadata| metadata["labels"]["lockrise.dev/revision"].as_str()).collect();
        kept.sort_unstable();
        ensure!(kept == expected, "{kept:?} are kept, and not {expected:?}");
        Ok(())
    })
}

#[test]
fn the_overlays_render_to_accepted_pipelines_of_one_release() -> Result<()> {
    let _turn = turn::shared()?;
    let cluster = Cluster::connect()?;
    let spec_of = |overlay: &str| -> Result<Value> {
        let rendered = cluster.kubectl(&["kustomize", &in_repository(&format!("examples/gitops/{overlay}"))])?;
        let accepted = run("kubectl", &["apply", "--dry-run=server", "--output=json", "--filename=-"], &rendered)?;
        Ok(serde_json::from_str::<Value>(&accepted)?["spec"].take())
    };
    let (staging, production) = (spec_of("staging")?, spec_of("production")?);
    assert_ne!(staging["sinks"], production["sinks"]);
    assert!(staging["rollout"]["release"].is_string());
    assert_eq!(staging["rollout"]["release"], production["rollout"]["release"]);
    assert!(production["rollout"]["steps"][0]["waitFor"].is_object());
    Ok(())
}
