//! An invalid spec is explained, and disturbs nothing that runs.

use anyhow::Result;
use lockrise_e2e::harness::{Scene, spec};
use serde_json::json;

use crate::turn;

#[test]
fn an_invalid_spec_names_its_field_while_stable_and_other_pipelines_keep_running() -> Result<()> {
    let _turn = turn::shared()?;
    let (scene, neighbour) = (Scene::new("invalid")?, Scene::new("neighbour")?);
    let stable = scene.start(&scene.spec())?;
    let neighbour_stable = neighbour.start(&neighbour.spec())?;

    let bad_condition = spec::changed(&scene.spec(), spec::drop_when(r#"severity == "DEBUG" &&"#), json!({}));
    let mut unknown_field = scene.spec();
    unknown_field["sinks"][0]["otlp"]["compresion"] = json!("Gzip");
    let mut missing_fleet = scene.spec();
    missing_fleet["fleet"] = json!("nowhere");

    for (invalid, field) in [
        (bad_condition, "spec.processors[1].drop.when"),
        (unknown_field, "spec.sinks[0].otlp.compresion"),
        (missing_fleet, "spec.fleet"),
    ] {
        // The API server refuses what the schema rules out, and the operator explains the rest.
        let message = match scene.pipeline.apply(&invalid) {
            Err(refusal) => refusal.to_string(),
            Ok(()) => scene.pipeline.await_status("stalled", |status| status.is("Stalled"))?.message,
        };
        assert!(message.contains(field), "{field} is not in: {message}");
        assert_eq!(scene.pipeline.status()?.stable_revision, stable);
        scene.await_traffic()?;
        scene.pipeline.await_everywhere(&stable)?;
        let untouched = neighbour.pipeline.status()?;
        assert_eq!((untouched.is("Ready"), &untouched.stable_revision), (true, &neighbour_stable));
    }

    assert_eq!(scene.pipeline.roll_out(&scene.spec())?, stable);
    scene.finish_exactly(|_| true)?;
    neighbour.finish_exactly(|_| true).map(drop)
}
