//! The CAs that are trusted at one time, as the Secret stores them.

use std::collections::BTreeMap;

use k8s_openapi::ByteString;
use k8s_openapi::api::core::v1::Secret;
use serde::{Deserialize, Serialize};

use super::authority::Authority;

const KEY: &str = "authorities.json";

#[derive(Clone, PartialEq, Serialize, Deserialize)]
pub struct Ring {
    /// Still trusted, for a replica that has not yet heard of the change.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub previous: Option<Authority>,
    /// Signs the replicas' certificates.
    pub current: Authority,
    /// Already trusted, so that everyone has it by the time it signs.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub next: Option<Authority>,
}

impl Ring {
    pub fn of(current: Authority) -> Self {
        Self { previous: None, current, next: None }
    }

    pub fn read(secret: &Secret) -> Option<Self> {
        let ring: Self = serde_json::from_slice(&secret.data.as_ref()?.get(KEY)?.0).ok()?;
        let is_usable = ring.all().all(Authority::is_usable);
        is_usable.then_some(ring)
    }

    pub fn to_data(&self) -> BTreeMap<String, ByteString> {
        [(KEY.to_owned(), ByteString(serde_json::json!(self).to_string().into()))].into()
    }

    pub fn all(&self) -> impl Iterator<Item = &Authority> {
        self.previous.iter().chain([&self.current]).chain(&self.next)
    }

    /// The certificates, in PEM.
    pub fn bundle(&self) -> String {
        self.all().map(|authority| authority.certificate.as_str()).collect()
    }
}
