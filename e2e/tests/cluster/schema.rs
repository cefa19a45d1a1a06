//! What `kubectl explain` shows for the installed resources.

use anyhow::Result;
use lockrise_e2e::harness::Cluster;

#[test]
fn kubectl_explain_shows_descriptions() -> Result<()> {
    let cluster = Cluster::connect()?;
    for (field, words) in [
        ("clusterpipeline.spec", "Where records come from"),
        ("clusterpipeline.spec.sources.podLogs", "Namespaces, by their labels"),
        ("clusterpipeline.spec.processors.drop", "A CEL condition"),
        ("clusterpipeline.spec.rollout.rollback", "Rewind"),
        ("clusterpipeline.status", "revision"),
        ("fleet.spec", "image"),
    ] {
        let shown = cluster.kubectl(&["explain", "--api-version=lockrise.dev/v1alpha1", field])?;
        let unwrapped = shown.split_whitespace().collect::<Vec<_>>().join(" ");
        assert!(unwrapped.contains(words), "{field} does not say {words:?}:\n{shown}");
        assert!(!shown.contains("<no description>") && !shown.contains("<empty>"), "{field}:\n{shown}");
    }
    Ok(())
}
