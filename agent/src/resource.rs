//! The resource attributes that a log's records carry.

use std::collections::BTreeMap;
use std::path::Path;

use lockrise_engine::{Resource, ResourceValue};

use crate::cluster::PodInfo;
use crate::logs::ContainerKey;
use crate::origin::Identity;

pub fn of_file(path: &Path, identity: &Identity) -> Resource {
    let names = [("log.file.path", path.as_os_str()), ("log.file.name", path.file_name().unwrap_or_default())];
    let names = names.map(|(key, name)| (key, name.to_string_lossy().into_owned()));
    let attributes = names.into_iter().chain(identity.node.clone().map(|node| ("k8s.node.name", node)));
    Resource::new(attributes.map(|(key, value)| (key.to_owned(), ResourceValue::Str(value))).collect())
}

pub fn of_container(key: &ContainerKey, pod: Option<&PodInfo>, identity: &Identity) -> Resource {
    let unknown = PodInfo::default();
    let pod = pod.unwrap_or(&unknown);
    let mut attributes = BTreeMap::new();
    let mut set = |key: &str, value: &str| drop(attributes.insert(key.to_owned(), ResourceValue::Str(value.into())));

    set("service.name", pod.workload.first().map_or(&key.pod, |(_, name)| name));
    set("service.instance.id", &format!("{}.{}.{}", key.namespace, key.pod, key.container));
    if let Some(image) = pod.images.get(&key.container) {
        set("container.image.name", image_name(image));
    }
    // A pod may describe itself, but may not claim to be another.
    pod.resource_annotations
        .iter()
        .filter(|(key, _)| !key.starts_with("k8s."))
        .for_each(|(key, value)| set(key, value));
    pod.workload.iter().for_each(|(key, name)| set(key, name));
    identity.node.iter().for_each(|node| set("k8s.node.name", node));
    set("k8s.namespace.name", &key.namespace);
    set("k8s.pod.name", &key.pod);
    set("k8s.pod.uid", if pod.uid.is_empty() { &key.pod_uid } else { &pod.uid });
    set("k8s.container.name", &key.container);
    attributes.insert("k8s.container.restart_count".to_owned(), ResourceValue::Int(key.restart.into()));
    Resource::new(attributes)
}

/// Without its tag or digest. A colon before the last slash is a registry's port.
fn image_name(image: &str) -> &str {
    let image = image.split_once('@').map_or(image, |(name, _)| name);
    image.rsplit_once(':').filter(|(_, tag)| !tag.contains('/')).map_or(image, |(name, _)| name)
}

#[cfg(test)]
#[path = "resource_tests.rs"]
mod tests;
