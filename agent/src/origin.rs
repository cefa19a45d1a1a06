//! Who wrote each log: the resource that its records carry, and what sources select it by.

use std::collections::{BTreeMap, HashMap};
use std::sync::Arc;
use std::time::{Duration, Instant};

use lockrise_api::{FLEET_LABEL, Labels};
use lockrise_engine::{Choice, Container, Resource, ResourceValue, Selection, Subject};
use serde::{Deserialize, Serialize};

use crate::clock::Clock;
use crate::cluster::{ClusterView, PodInfo};
use crate::logs::{Log, LogKey, Snapshot};

/// How long a working watch gets to tell of a pod whose log has appeared. A static pod's mirror can be seconds late.
const POD_PATIENCE: Duration = Duration::from_secs(10);

/// The agent's own place, from the Downward API.
#[derive(Clone, Debug, Default)]
pub struct Identity {
    pub node: Option<String>,
    pub namespace: Option<String>,
    pub pod_uid: Option<String>,
}

/// What the API server has said about the pods that have logs. It outlives the pods, and the agent.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Metadata {
    pods: HashMap<String, Arc<PodInfo>>,
    namespaces: HashMap<String, Arc<Labels>>,
}

#[derive(Debug)]
pub struct Origin {
    pub resource: Arc<Resource>,
    /// The pod is expected to become known. It may have opted out, so nothing of it is read yet.
    pub awaited: bool,
    key: Arc<LogKey>,
    workload: Arc<str>,
    pod: Option<Arc<PodInfo>>,
    namespace_labels: Option<Arc<Labels>>,
    is_agent: bool,
    first_seen: Instant,
}

impl Origin {
    /// Names the log's workload in metrics.
    pub fn workload(&self) -> &Arc<str> {
        &self.workload
    }

    pub fn pod_labels(&self) -> Option<&Labels> {
        self.pod.as_ref().map(|pod| &pod.labels)
    }

    pub fn choose(&self, selection: &Selection) -> Choice {
        let choice = selection.choose(Subject::Container(Container {
            namespace: &self.key.namespace,
            name: &self.key.container,
            namespace_labels: self.namespace_labels.as_deref(),
            pod_labels: self.pod_labels(),
            opted_out: self.pod.as_ref().is_some_and(|pod| pod.excluded),
            is_agent: self.is_agent,
        }));
        if self.awaited && choice.recipe().is_some() { Choice::Unknown } else { choice }
    }
}

/// The logs on this node, each with its origin.
pub struct Node {
    identity: Identity,
    /// `None` with no cluster: a pod is then what its path says, with no labels.
    cluster: Option<ClusterView>,
    metadata: Metadata,
    logs: Snapshot,
    origins: Vec<Origin>,
}

impl Node {
    pub fn new(identity: Identity, cluster: Option<ClusterView>, metadata: Metadata) -> Self {
        Self { identity, cluster, metadata, logs: Snapshot::default(), origins: Vec::new() }
    }

    pub fn logs(&self) -> &Snapshot {
        &self.logs
    }

    pub fn metadata(&self) -> &Metadata {
        &self.metadata
    }

    pub fn iter(&self) -> impl Iterator<Item = (&Log, &Origin)> {
        self.logs.iter().map(|log| &**log).zip(&self.origins)
    }

    pub fn get(&self, index: usize) -> Option<(&Log, &Origin)> {
        Some((self.logs.get(index)?, self.origins.get(index)?))
    }

    /// Logs whose pod the API server has not told of.
    pub fn unidentified(&self) -> usize {
        self.origins.iter().filter(|origin| origin.pod.is_none()).count()
    }

    /// Says whether a log came or went. If none did, each keeps its index.
    pub fn set_logs(&mut self, logs: Snapshot, now: Instant) -> bool {
        let same_logs = logs.len() == self.logs.len()
            && logs.iter().zip(self.logs.iter()).all(|(new, old)| Arc::ptr_eq(&new.key, &old.key));
        self.logs = logs;
        if !same_logs {
            self.resolve(now);
        }
        !same_logs
    }

    pub fn set_cluster(&mut self, cluster: ClusterView, now: Instant) {
        self.cluster = Some(cluster);
        self.resolve(now);
    }

    /// Stops waiting for pods that the API server evidently does not have. Says whether there were any.
    pub fn lose_patience(&mut self, clock: &mut Clock) -> bool {
        let synced = self.cluster.as_ref().is_some_and(|cluster| cluster.synced);
        let mut awaited = self.origins.iter().filter(|origin| synced && origin.awaited);
        let any = awaited.any(|origin| clock.has_passed(origin.first_seen + POD_PATIENCE));
        if any {
            self.resolve(clock.now());
        }
        any
    }

    fn resolve(&mut self, now: Instant) {
        let mut earlier: HashMap<_, _> = self.origins.drain(..).map(|origin| (origin.key.clone(), origin)).collect();
        let remembered = std::mem::take(&mut self.metadata);
        for key in self.logs.iter().map(|log| &log.key) {
            let earlier = earlier.remove(key);
            let first_seen = earlier.as_ref().map_or(now, |origin| origin.first_seen);
            let (pod, namespace_labels, awaited) = match &self.cluster {
                None => {
                    let labels = Labels::from([("kubernetes.io/metadata.name".to_owned(), key.namespace.clone())]);
                    (Some(Arc::default()), Some(Arc::new(labels)), false)
                }
                Some(cluster) => {
                    let pod = cluster.pods.get(&key.pod_uid).or(remembered.pods.get(&key.pod_uid)).cloned();
                    let labels = cluster.namespaces.get(&key.namespace).or(remembered.namespaces.get(&key.namespace));
                    self.metadata.pods.extend(pod.clone().map(|pod| (key.pod_uid.clone(), pod)));
                    self.metadata.namespaces.extend(labels.map(|labels| (key.namespace.clone(), labels.clone())));
                    let given_up = earlier.as_ref().is_some_and(|origin| !origin.awaited)
                        || (cluster.synced && now >= first_seen + POD_PATIENCE);
                    let awaited = pod.is_none() && !given_up;
                    (pod, labels.cloned(), awaited)
                }
            };
            let resource = match earlier {
                Some(earlier) if earlier.pod == pod => earlier.resource,
                _ => Arc::new(resource(key, pod.as_deref(), &self.identity)),
            };
            let is_agent = is_agent(key, pod.as_deref(), &self.identity);
            let service = pod.as_ref().and_then(|pod| pod.workload.first()).map_or(&key.pod, |(_, name)| name);
            self.origins.push(Origin {
                workload: format!("{}/{service}", key.namespace).into(),
                resource,
                awaited,
                key: key.clone(),
                pod,
                namespace_labels,
                is_agent,
                first_seen,
            });
        }
    }
}

fn is_agent(key: &LogKey, pod: Option<&PodInfo>, identity: &Identity) -> bool {
    let is_neighbour = identity.namespace.as_ref() == Some(&key.namespace);
    identity.pod_uid.as_ref() == Some(&key.pod_uid)
        || (is_neighbour && pod.is_some_and(|pod| pod.labels.contains_key(FLEET_LABEL)))
}

fn resource(key: &LogKey, pod: Option<&PodInfo>, identity: &Identity) -> Resource {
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
#[path = "origin_tests.rs"]
mod tests;
