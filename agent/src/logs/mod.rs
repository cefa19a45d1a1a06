//! The container logs on this node: which files hold them, and where each file's content is now.
//!
//! Paths are only names. A file is known by its content, and is followed through renames, gzip, copies and deletion.
//! One thread keeps the [`Catalog`] and publishes snapshots of it; pipelines keep their own positions.

mod catalog;
mod content;
mod file;
mod keep;
mod name;
mod rescan;
mod watcher;

use std::sync::Arc;

use serde::{Deserialize, Serialize};

pub use self::catalog::Catalog;
pub use self::content::{Inflater, Source};
pub use self::file::{LogFile, Place};
pub use self::keep::{Need, Needs};
pub use self::name::LogKey;
pub use self::watcher::Watcher;

/// The output of one run of one container.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Log {
    pub key: Arc<LogKey>,
    /// Oldest first.
    pub files: Vec<LogFile>,
}

pub type Snapshot = Arc<Vec<Arc<Log>>>;
