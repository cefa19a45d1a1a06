//! The few fields of a pod that the agent reads. Parsing a node's pods whole would cost megabytes at each list.

use std::collections::BTreeMap;

use k8s_openapi::api::core::v1 as full;
use k8s_openapi::apimachinery::pkg::apis::meta::v1::{ObjectMeta, OwnerReference, Time};
use k8s_openapi::{Metadata, Resource};
use serde::{Deserialize, Deserializer};

#[derive(Clone, Debug, Default, Deserialize)]
#[serde(default)]
pub struct Pod {
    #[serde(deserialize_with = "without_managed_fields")]
    pub metadata: ObjectMeta,
    pub spec: Spec,
}

#[derive(Clone, Debug, Default, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Spec {
    pub containers: Option<Vec<Container>>,
    pub init_containers: Option<Vec<Container>>,
    pub ephemeral_containers: Option<Vec<Container>>,
}

#[derive(Clone, Debug, Deserialize)]
pub struct Container {
    pub name: String,
    pub image: Option<String>,
}

fn without_managed_fields<'de, D: Deserializer<'de>>(deserializer: D) -> Result<ObjectMeta, D::Error> {
    #[derive(Deserialize)]
    #[serde(rename_all = "camelCase")]
    struct Wanted {
        uid: Option<String>,
        resource_version: Option<String>,
        creation_timestamp: Option<Time>,
        labels: Option<BTreeMap<String, String>>,
        annotations: Option<BTreeMap<String, String>>,
        owner_references: Option<Vec<OwnerReference>>,
    }
    let Wanted { uid, resource_version, creation_timestamp, labels, annotations, owner_references } =
        Wanted::deserialize(deserializer)?;
    let rest = ObjectMeta::default();
    Ok(ObjectMeta { uid, resource_version, creation_timestamp, labels, annotations, owner_references, ..rest })
}

impl Resource for Pod {
    const API_VERSION: &str = full::Pod::API_VERSION;
    const GROUP: &str = full::Pod::GROUP;
    const KIND: &str = full::Pod::KIND;
    const VERSION: &str = full::Pod::VERSION;
    const URL_PATH_SEGMENT: &str = full::Pod::URL_PATH_SEGMENT;
    type Scope = k8s_openapi::NamespaceResourceScope;
}

impl Metadata for Pod {
    type Ty = ObjectMeta;

    fn metadata(&self) -> &ObjectMeta {
        &self.metadata
    }

    fn metadata_mut(&mut self) -> &mut ObjectMeta {
        &mut self.metadata
    }
}
