//! Makes the allocator give large buffers back to the system.
//!
//! Once glibc has freed one large buffer, it takes later ones from its heaps, where the holes between them stay
//! resident. A fixed threshold turns that off. Without `unsafe` it can be set only in the environment, before the start.

use std::os::unix::process::CommandExt;
use std::process::Command;
use std::{env, io};

/// glibc's own first value. Request bodies are reused, so the hot path maps nothing.
const THRESHOLD: (&str, &str) = ("MALLOC_MMAP_THRESHOLD_", "131072");
/// Apart from the threshold, which glibc may erase for a program that has file capabilities.
const MARK: &str = "LOCKRISE_MALLOC_SET";

/// Runs the program again in this process, with the threshold set. Returns only if that is done already, or fails.
pub fn restart_tuned() -> io::Result<()> {
    if [MARK, THRESHOLD.0].iter().any(|name| env::var_os(name).is_some()) {
        return Ok(());
    }
    let mut arguments = env::args_os();
    let name = arguments.next().unwrap_or_default();
    Err(Command::new(env::current_exe()?).arg0(name).args(arguments).envs([THRESHOLD, (MARK, "1")]).exec())
}
