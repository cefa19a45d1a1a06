//! The thread that keeps the catalog current. It sleeps until the kernel tells of a change.

use std::collections::{BTreeSet, HashMap};
use std::io::{self, PipeReader, PipeWriter};
use std::mem::MaybeUninit;
use std::os::fd::OwnedFd;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};
use std::thread::JoinHandle;
use std::time::{Duration, Instant};

use rustix::event::{PollFd, PollFlags, poll};
use rustix::fs::inotify::{self, CreateFlags, ReadFlags, WatchFlags};
use rustix::io::Errno;
use tokio::sync::watch;

use super::{Catalog, Needs, Snapshot};

/// Changes gather for this long, so that a busy node sends a few large requests instead of many small ones.
const GATHER: Duration = Duration::from_millis(100);
/// For what events do not cover. Also for everything, where the kernel has no watches left.
const POLL: Duration = Duration::from_secs(1);
/// A net under the events, such as for a file system that sends none.
const FULL_SCAN: Duration = Duration::from_secs(30);

pub struct Watcher {
    /// Closing it stops the thread.
    running: PipeWriter,
    thread: JoinHandle<Catalog>,
}

impl Watcher {
    pub fn start(catalog: Catalog, needs: watch::Receiver<Needs>, logs: watch::Sender<Snapshot>) -> io::Result<Self> {
        let (stop, running) = io::pipe()?;
        let thread =
            std::thread::Builder::new().name("catalog".into()).spawn(move || run(catalog, &needs, &logs, &stop))?;
        Ok(Self { running, thread })
    }

    pub fn stop(self) -> io::Result<Catalog> {
        drop(self.running);
        self.thread.join().map_err(|_| io::Error::other("the thread that watches the logs has failed"))
    }
}

fn run(
    mut catalog: Catalog,
    needs: &watch::Receiver<Needs>,
    logs: &watch::Sender<Snapshot>,
    stop: &PipeReader,
) -> Catalog {
    let mut events = Events::new();
    let (mut scan_due, mut poll_due) = (Instant::now(), Instant::now());
    loop {
        let now = Instant::now();
        let changes = events.drain(catalog.root());
        if changes.everything || now >= scan_due {
            events.complete = true;
            catalog.scan_all(now, &mut |folder| events.watch(folder));
            scan_due = now + FULL_SCAN;
        } else {
            changes.pods.iter().for_each(|pod| catalog.scan_pod(pod, now, &mut |folder| events.watch(folder)));
            changes.listings.iter().for_each(|folder| catalog.scan_folder(folder, now));
            changes.writes.difference(&changes.listings).for_each(|folder| catalog.note_write(folder, now));
        }
        if !events.complete || !events.folders.values().any(|folder| folder == catalog.root()) {
            scan_due = scan_due.min(now + POLL);
        }
        let polling = catalog.needs_polling();
        if polling && now >= poll_due {
            let needs = needs.borrow().clone();
            catalog.poll(&needs, false, now);
            poll_due = now + POLL;
        }
        logs.send_replace(catalog.snapshot());

        let due = if polling { scan_due.min(poll_due) } else { scan_due };
        if sleep(stop, None, GATHER)
            || sleep(stop, events.queue.as_ref(), due.saturating_duration_since(Instant::now()))
        {
            return catalog;
        }
    }
}

/// Sleeps until `timeout` or an event. Says whether it is time to stop.
fn sleep(stop: &PipeReader, queue: Option<&OwnedFd>, timeout: Duration) -> bool {
    let mut waits = vec![PollFd::new(stop, PollFlags::IN)];
    waits.extend(queue.map(|queue| PollFd::new(queue, PollFlags::IN)));
    poll(&mut waits, timeout.try_into().ok().as_ref()).is_ok() && !waits[0].revents().is_empty()
}

struct Events {
    queue: Option<OwnedFd>,
    folders: HashMap<i32, PathBuf>,
    /// Every folder is watched.
    complete: bool,
    warned: bool,
}

#[derive(Default)]
struct Changes {
    everything: bool,
    pods: BTreeSet<PathBuf>,
    /// Container folders in which a file came, went or was renamed.
    listings: BTreeSet<PathBuf>,
    writes: BTreeSet<PathBuf>,
}

impl Events {
    fn new() -> Self {
        let queue = inotify::init(CreateFlags::CLOEXEC | CreateFlags::NONBLOCK).ok();
        Self { queue, folders: HashMap::new(), complete: true, warned: false }
    }

    fn watch(&mut self, folder: &Path) {
        let flags =
            WatchFlags::CREATE | WatchFlags::DELETE | WatchFlags::MOVE | WatchFlags::MODIFY | WatchFlags::ONLYDIR;
        match self.queue.as_ref().ok_or(Errno::MFILE).and_then(|queue| inotify::add_watch(queue, folder, flags)) {
            Ok(watch) => drop(self.folders.insert(watch, folder.to_owned())),
            Err(Errno::NOENT | Errno::NOTDIR) => {}
            Err(error) => {
                self.complete = false;
                if !std::mem::replace(&mut self.warned, true) {
                    tracing::warn!(%error, "cannot watch the pod log folders; looking at them every second instead");
                }
            }
        }
    }

    fn drain(&mut self, root: &Path) -> Changes {
        let mut changes = Changes::default();
        let Some(queue) = &self.queue else { return changes };
        let mut buffer = [MaybeUninit::uninit(); 32 << 10];
        let mut reader = inotify::Reader::new(queue, &mut buffer);
        // A flood repeats the same few events, and must not hold this loop for ever.
        let mut written = BTreeSet::new();
        let deadline = Instant::now() + GATHER;
        while !(reader.is_buffer_empty() && Instant::now() > deadline)
            && let Ok(event) = reader.next()
        {
            let is_write = event.events() == ReadFlags::MODIFY;
            if is_write && !written.insert(event.wd()) {
                continue;
            }
            changes.everything |= event.events().contains(ReadFlags::QUEUE_OVERFLOW);
            let Some(folder) = self.folders.get(&event.wd()) else { continue };
            if folder == root {
                changes
                    .pods
                    .extend(event.file_name().map(|name| root.join(std::ffi::OsStr::from_bytes(name.to_bytes()))));
            } else if folder.parent() == Some(root) {
                changes.pods.insert(folder.clone());
            } else if is_write {
                changes.writes.insert(folder.clone());
            } else {
                changes.listings.insert(folder.clone());
            }
            if event.events().contains(ReadFlags::IGNORED) {
                self.folders.remove(&event.wd());
            }
        }
        changes
    }
}
