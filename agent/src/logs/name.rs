//! The kubelet's layout: `<namespace>_<pod>_<uid>/<container>/<restart>.log[.<rotation>][.gz]`.

use std::cmp::Reverse;
use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub struct LogKey {
    pub namespace: String,
    pub pod: String,
    pub pod_uid: String,
    pub container: String,
    pub restart: u32,
}

impl LogKey {
    /// The key of run `restart` in a container's folder.
    pub(super) fn of(folder: &Path, restart: u32) -> Option<Self> {
        let container = folder.file_name()?.to_str()?;
        // Kubernetes names hold no underscore.
        let mut pod = folder.parent()?.file_name()?.to_str()?.splitn(3, '_').map(str::to_owned);
        Some(Self {
            namespace: pod.next()?,
            pod: pod.next()?,
            pod_uid: pod.next()?,
            container: container.into(),
            restart,
        })
    }

    pub fn is_container_log(&self) -> bool {
        true
    }

    pub(super) fn folder(&self, root: &Path) -> PathBuf {
        root.join(format!("{}_{}_{}", self.namespace, self.pod, self.pod_uid)).join(&self.container)
    }
}

/// Sorts oldest first, and a plain file before its own gzip.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(super) struct FileName {
    pub restart: u32,
    pub rotation: Rotation,
    pub gzip: bool,
}

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Rotation {
    /// `.2`, `.1`, as logrotate counts.
    Numbered(Reverse<u16>),
    /// `.20260102-150405`, as the kubelet names them.
    Dated(String),
    Live,
}

impl FileName {
    pub fn parse(name: &str) -> Option<Self> {
        let (restart, suffix) = name.split_once(".log")?;
        let (suffix, gzip) = suffix.strip_suffix(".gz").map_or((suffix, false), |suffix| (suffix, true));
        // This leaves out `.tmp`, through which the kubelet writes a gzip.
        let rotation = match suffix.strip_prefix(['.', '-']) {
            None if suffix.is_empty() => Rotation::Live,
            Some(stamp) if !stamp.is_empty() && stamp.bytes().all(|byte| byte.is_ascii_digit() || byte == b'-') => {
                stamp.parse().map_or_else(|_| Rotation::Dated(stamp.to_owned()), |n| Rotation::Numbered(Reverse(n)))
            }
            _ => return None,
        };
        Some(Self { restart: restart.parse().ok()?, rotation, gzip })
    }
}
