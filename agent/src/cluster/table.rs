//! Applies the events of one watch to its map in the view, and says whether that changed anything.

use std::collections::HashMap;
use std::sync::Arc;

use k8s_openapi::api::core::v1::Namespace;
use kube::core::PartialObjectMeta;
use kube::runtime::watcher::Event;
use lockrise_api::Labels;

use super::pod::Pod;
use super::{ClusterView, PodInfo, pod_info};

type Entries<T> = HashMap<String, Arc<T>>;

/// A kind of object that the view keeps something of.
pub trait Tracked {
    type Kept: PartialEq;

    fn entries(view: &mut ClusterView) -> &mut Entries<Self::Kept>;

    fn into_entry(self) -> Option<(String, Self::Kept)>;

    /// Whether `new` may replace or remove `old`, which has the same key.
    fn may_displace(_key: &str, _old: &Self::Kept, _new: &Self::Kept) -> bool {
        true
    }
}

impl Tracked for Pod {
    type Kept = PodInfo;

    fn entries(view: &mut ClusterView) -> &mut Entries<PodInfo> {
        &mut view.pods
    }

    fn into_entry(self) -> Option<(String, PodInfo)> {
        pod_info::summarize(self)
    }

    /// Anyone can write a mirror annotation, so it never takes a uid from the pod that really has it.
    fn may_displace(key: &str, old: &PodInfo, new: &PodInfo) -> bool {
        old.uid != key || new.uid == key
    }
}

impl Tracked for PartialObjectMeta<Namespace> {
    type Kept = Labels;

    fn entries(view: &mut ClusterView) -> &mut Entries<Labels> {
        &mut view.namespaces
    }

    fn into_entry(self) -> Option<(String, Labels)> {
        Some((self.metadata.name?, self.metadata.labels.unwrap_or_default()))
    }
}

pub struct Table<K: Tracked> {
    /// A list is gathered here and swapped in whole, so that nothing vanishes for a moment.
    listed: Entries<K::Kept>,
}

impl<K: Tracked> Default for Table<K> {
    fn default() -> Self {
        Self { listed: HashMap::new() }
    }
}

impl<K: Tracked> Table<K> {
    /// An entry that has not changed keeps its `Arc`, so readers can compare by pointer.
    pub fn apply(&mut self, event: Event<K>, view: &mut ClusterView) -> bool {
        let entries = K::entries(view);
        match event {
            Event::Apply(object) => upsert(entries, object),
            Event::Delete(object) => object.into_entry().is_some_and(|(key, gone)| {
                entries.get(&key).is_some_and(|old| K::may_displace(&key, old, &gone)) && entries.remove(&key).is_some()
            }),
            Event::Init => {
                self.listed.clear();
                false
            }
            Event::InitApply(object) => {
                upsert(&mut self.listed, object);
                false
            }
            Event::InitDone => {
                let mut listed = std::mem::take(&mut self.listed);
                for (key, new) in &mut listed {
                    if let Some(old) = entries.get(key).filter(|&old| old == new) {
                        *new = Arc::clone(old);
                    }
                }
                std::mem::replace(entries, listed) != *entries
            }
        }
    }
}

fn upsert<K: Tracked>(entries: &mut Entries<K::Kept>, object: K) -> bool {
    let Some((key, new)) = object.into_entry() else { return false };
    let changes = entries.get(&key).is_none_or(|old| **old != new && K::may_displace(&key, old, &new));
    if changes {
        entries.insert(key, Arc::new(new));
    }
    changes
}

#[cfg(test)]
#[path = "table_tests.rs"]
mod tests;
