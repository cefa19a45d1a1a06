//! What a fleet's agents mount: a place for their state, and folders of the node.

use std::path::Path;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::{FieldError, Size, is_default};

const DEFAULT_HOST_PATH: &str = "/var/lib/lockrise";

/// Where agents keep their state: at most one of hostPath, emptyDir and persistentVolumeClaim. After a change of
/// place, agents start with no offsets.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields, rename_all = "camelCase")]
pub struct Storage {
    /// A folder on each node. The fleet uses a folder of its own name inside it. The default is /var/lib/lockrise.
    #[serde(skip_serializing_if = "is_default")]
    pub host_path: Option<String>,
    /// `{}` keeps the state for the life of the pod. A new pod reads every log again, and the old one's buffer is lost.
    #[serde(skip_serializing_if = "is_default")]
    pub empty_dir: Option<EmptyDir>,
    /// An existing claim that all of the fleet's nodes can mount. Each uses the folder `<fleet>/<node>` in it.
    #[serde(skip_serializing_if = "is_default")]
    pub persistent_volume_claim: Option<Claim>,
    /// The size of each agent's disk buffer. The default is 256Mi.
    #[serde(skip_serializing_if = "is_default")]
    pub buffer_size: Option<Size>,
    /// The most bytes a second that an agent writes to its disk buffer. The default is 32Mi.
    #[serde(skip_serializing_if = "is_default")]
    pub buffer_write_rate: Option<Size>,
    /// How much of deleted log files each agent keeps while they are unread or a rollback may need them. The default
    /// is 1Gi.
    #[serde(skip_serializing_if = "is_default")]
    pub kept_size: Option<Size>,
}

/// It has no settings.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct EmptyDir {}

/// A PersistentVolumeClaim.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields, rename_all = "camelCase")]
pub struct Claim {
    /// The claim's name, in the operator's namespace.
    pub claim_name: String,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum StateVolume<'a> {
    HostPath(&'a str),
    EmptyDir,
    Claim(&'a str),
}

/// A folder of the node.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct HostFolder {
    /// An absolute path. The folder is made on a node that lacks it.
    pub path: String,
    /// Lets agents write there, as a file sink does. The default is false.
    #[serde(default, skip_serializing_if = "is_default")]
    pub writable: bool,
}

impl Storage {
    pub fn volume(&self) -> Result<StateVolume<'_>, FieldError> {
        match (self.host_path.as_deref(), &self.empty_dir, &self.persistent_volume_claim) {
            (folder, None, None) => Ok(StateVolume::HostPath(folder.unwrap_or(DEFAULT_HOST_PATH))),
            (None, Some(_), None) => Ok(StateVolume::EmptyDir),
            (None, None, Some(claim)) => Ok(StateVolume::Claim(&claim.claim_name)),
            _ => Err(FieldError::new("spec.storage", "takes only one of hostPath, emptyDir and persistentVolumeClaim")),
        }
    }

    pub(crate) fn check(&self) -> Result<(), FieldError> {
        if self.buffer_write_rate == Some(Size(0)) {
            return Err(FieldError::new("spec.storage.bufferWriteRate", "must be more than 0"));
        }
        match self.volume()? {
            StateVolume::HostPath(folder) => check_folder("spec.storage.hostPath", folder),
            StateVolume::Claim("") => {
                Err(FieldError::new("spec.storage.persistentVolumeClaim.claimName", "must not be empty"))
            }
            StateVolume::EmptyDir | StateVolume::Claim(_) => Ok(()),
        }
    }
}

pub(crate) fn check_host_folders(folders: &[HostFolder]) -> Result<(), FieldError> {
    let mut seen = std::collections::HashSet::new();
    for (index, folder) in folders.iter().enumerate() {
        let field = format!("spec.hostPaths[{index}].path");
        check_folder(&field, &folder.path)?;
        if !seen.insert(Path::new(&folder.path)) {
            return Err(FieldError::new(field, "is already the path of an earlier entry"));
        }
    }
    Ok(())
}

fn check_folder(field: &str, folder: &str) -> Result<(), FieldError> {
    if !folder.starts_with('/') || folder.split('/').any(|part| part == "..") {
        return Err(FieldError::new(field, "must be an absolute path with no `..`"));
    }
    Ok(())
}
