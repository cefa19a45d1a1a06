//! Finds the pipelines in a YAML or JSON manifest, for use with no cluster.

use serde_json::Value;

use crate::{API_VERSION, FieldError, GROUP, PipelineSpec};

const KIND: &str = "ClusterPipeline";
const TOP_LEVEL_FIELDS: [&str; 5] = ["apiVersion", "kind", "metadata", "spec", "status"];

#[derive(Clone, Debug, PartialEq)]
pub struct Pipeline {
    /// As kubectl names it: `clusterpipeline/shop`.
    pub name: String,
    pub spec: PipelineSpec,
}

#[derive(Debug, thiserror::Error)]
pub enum ManifestError {
    #[error("not valid YAML: {0}")]
    Syntax(String),
    #[error("{object}: {error}")]
    Invalid { object: String, error: FieldError },
    #[error("no {KIND} of {API_VERSION} found")]
    Empty,
}

/// The name of a `ClusterPipeline` as kubectl writes it.
pub fn qualified_name(name: &str) -> String {
    format!("clusterpipeline/{name}")
}

/// Parses every pipeline in `text`. Empty documents, fleets and other groups' objects are skipped.
pub fn parse(text: &str) -> Result<Vec<Pipeline>, ManifestError> {
    let documents: Vec<Value> =
        serde_saphyr::from_multiple(text).map_err(|error| ManifestError::Syntax(error.to_string()))?;
    let mut pipelines: Vec<Pipeline> = Vec::new();
    for (index, object) in documents.iter().flat_map(objects).enumerate() {
        let name = object["metadata"]["name"].as_str().filter(|name| !name.is_empty()).map(qualified_name);
        let invalid = |error| ManifestError::Invalid {
            object: name.clone().unwrap_or_else(|| format!("object {}", index + 1)).replace(char::is_control, " "),
            error,
        };
        let Some(spec) = spec_of(object).map_err(invalid)? else { continue };
        let Some(name) = name.clone() else { return Err(invalid(FieldError::new("metadata.name", "is required"))) };
        if pipelines.iter().any(|earlier| earlier.name == name) {
            return Err(invalid(FieldError::new("metadata.name", "is already the name of an earlier pipeline")));
        }
        pipelines.push(Pipeline { name, spec });
    }
    if pipelines.is_empty() { Err(ManifestError::Empty) } else { Ok(pipelines) }
}

/// `kubectl get -o yaml` wraps several objects in a list.
fn objects(document: &Value) -> &[Value] {
    match &document["items"] {
        Value::Array(items) => items,
        _ if document.is_null() => &[],
        _ => std::slice::from_ref(document),
    }
}

fn spec_of(object: &Value) -> Result<Option<PipelineSpec>, FieldError> {
    let text = |field| object[field].as_str().ok_or_else(|| FieldError::new(field, "is required"));
    let (api_version, kind) = (text("apiVersion")?, text("kind")?);
    if kind == "Fleet" || (kind != KIND && !api_version.starts_with(GROUP)) {
        return Ok(None);
    }
    for (field, found, wanted) in [("apiVersion", api_version, API_VERSION), ("kind", kind, KIND)] {
        if found != wanted {
            return Err(FieldError::new(field, format!("is {found:?}, expected {wanted}")));
        }
    }
    let mut keys = object.as_object().into_iter().flat_map(|fields| fields.keys());
    if let Some(unknown) = keys.find(|key| !TOP_LEVEL_FIELDS.contains(&key.as_str())) {
        return Err(FieldError::new(unknown, "unknown field; does it belong under `spec`?"));
    }
    PipelineSpec::parse(&object["spec"]).map(Some)
}

#[cfg(test)]
#[path = "manifest_tests.rs"]
mod tests;
