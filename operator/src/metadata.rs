//! Edits of an object's metadata that must not be lost.

use std::fmt::Debug;

use kube::Api;
use kube::api::{Patch, PatchParams};
use serde::de::DeserializeOwned;
use serde_json::{Value, json};

use crate::{MANAGER, RETRY};

/// Returns once the edit is stored, or the object has gone.
pub async fn merge<K: kube::Resource + Clone + DeserializeOwned + Debug>(api: &Api<K>, name: &str, metadata: Value) {
    let params = PatchParams { field_manager: Some(MANAGER.to_owned()), ..PatchParams::default() };
    let patch = Patch::Merge(json!({"metadata": metadata}));
    loop {
        match api.patch(name, &params, &patch).await {
            Err(kube::Error::Api(status)) if status.is_not_found() => return,
            Ok(_) => return,
            Err(error) => tracing::warn!(name, %error, "could not edit an object's metadata, and will try again"),
        }
        tokio::time::sleep(RETRY).await;
    }
}
