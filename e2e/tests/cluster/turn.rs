//! All tests share one install. Most run side by side, but one that disturbs Lockrise's own pods runs alone.
//!
//! The lock is on a file, so it also holds under a runner that gives each test its own process.

use std::fs::File;
use std::io::Result;

pub fn shared() -> Result<File> {
    take(File::lock_shared)
}

pub fn alone() -> Result<File> {
    take(File::lock)
}

fn take(lock: fn(&File) -> Result<()>) -> Result<File> {
    let cluster = std::env::var("CLUSTER_NAME").unwrap_or_default();
    let file = File::create(format!("{}/turn-{cluster}.lock", env!("CARGO_TARGET_TMPDIR")))?;
    lock(&file)?;
    Ok(file)
}
