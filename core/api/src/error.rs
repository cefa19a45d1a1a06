//! A mistake in a spec, with the field that holds it.

use serde::de::DeserializeOwned;

/// Something that the user must edit. Retrying never helps.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("{path}: {message}")]
pub struct FieldError {
    /// For example `spec.processors[1].drop.when`.
    pub path: String,
    pub message: String,
}

impl FieldError {
    pub fn new(path: impl Into<String>, message: impl Into<String>) -> Self {
        // Messages quote the user's text and end up on terminals.
        let printable = |text: String| text.replace(char::is_control, " ");
        Self { path: printable(path.into()), message: printable(message.into()) }
    }
}

/// Parses `value`, which stands at `root` in its object. An error names the field.
pub fn from_value<T: DeserializeOwned>(root: &str, value: &serde_json::Value) -> Result<T, FieldError> {
    serde_path_to_error::deserialize(value).map_err(|error| {
        let path = match error.path().iter().next() {
            None => root.to_owned(),
            Some(_) => format!("{root}.{}", error.path()),
        };
        FieldError::new(path, error.into_inner().to_string())
    })
}
