//! Every container folder under the pod log root, and the logs in each.

use std::collections::{BTreeMap, BTreeSet};
use std::fs::{self, File};
use std::io;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::Instant;

use super::file::{LogFile, Place, Stamp};
use super::keep::{Needs, Store};
use super::name::FileName;
use super::rescan::{Entry, follow_handle, rescan};
use super::{Log, LogKey, Snapshot};

pub struct Catalog {
    root: PathBuf,
    folders: BTreeMap<PathBuf, Folder>,
    store: Store,
    handles: Handles,
}

#[derive(Default)]
struct Folder {
    logs: BTreeMap<u32, Arc<Log>>,
    /// It has a file that is not followed through a handle, so a write may be to that one.
    needs_listing: bool,
    /// Events would not tell of every change: it holds a link, or could not be read.
    needs_polling: bool,
    failing: bool,
}

struct Handles {
    held: usize,
    limit: usize,
}

impl Catalog {
    /// Starts from the logs that were stored. At most `handle_limit` files are held open, and at most `keep_bytes` of
    /// deleted files are kept in `kept_dir`.
    pub fn open(root: PathBuf, stored: &[Arc<Log>], kept_dir: PathBuf, keep_bytes: u64, handle_limit: usize) -> Self {
        let mut folders = BTreeMap::<_, Folder>::new();
        for log in stored {
            folders.entry(log.key.folder(&root)).or_default().logs.insert(log.key.restart, log.clone());
        }
        let handles = Handles { held: 0, limit: handle_limit };
        let mut catalog = Self { root, folders, store: Store::new(kept_dir, keep_bytes), handles };
        catalog.store.recover(files_mut(&mut catalog.folders, |_| true));
        catalog
    }

    pub(super) fn root(&self) -> &Path {
        &self.root
    }

    pub fn snapshot(&self) -> Snapshot {
        Arc::new(self.folders.values().flat_map(|folder| folder.logs.values().cloned()).collect())
    }

    /// Looks at everything. `visit` sees each folder before it is listed, so that a watch set there misses nothing.
    pub fn scan_all(&mut self, now: Instant, visit: &mut impl FnMut(&Path)) {
        let root = self.root.clone();
        visit(&root);
        let known = self.folders.keys().filter_map(|folder| folder.parent()).map(Path::to_owned);
        for pod in subfolders(&root).chain(known).collect::<BTreeSet<_>>() {
            self.scan_pod(&pod, now, visit);
        }
    }

    pub(super) fn scan_pod(&mut self, pod: &Path, now: Instant, visit: &mut impl FnMut(&Path)) {
        visit(pod);
        let known = self.folders.range(pod.to_owned()..).map(|(folder, _)| folder);
        let known = known.take_while(|folder| folder.starts_with(pod)).cloned();
        for folder in subfolders(pod).chain(known).collect::<BTreeSet<_>>() {
            visit(&folder);
            self.scan_folder(&folder, now);
        }
    }

    pub(super) fn scan_folder(&mut self, path: &Path, now: Instant) {
        if LogKey::of(path, 0).is_none() {
            return;
        }
        let folder = self.folders.entry(path.to_owned()).or_default();
        self.handles.held -= folder.handles();
        let result = folder.scan(path, now);
        folder.hold_files(&mut self.handles);
        if let Err(error) = &result
            && !folder.failing
            && error.kind() != io::ErrorKind::NotFound
        {
            tracing::warn!(folder = ?path, %error, "cannot read a container's logs; will keep trying");
        }
        folder.failing = result.is_err();
        folder.needs_polling |= folder.failing;
        if folder.logs.is_empty() && !folder.needs_polling {
            self.folders.remove(path);
        }
    }

    /// After a write to a file in `path`. Costs one `fstat` for each plain file where nothing else has happened.
    pub(super) fn note_write(&mut self, path: &Path, now: Instant) {
        let followed = self.folders.get_mut(path).filter(|folder| !folder.needs_listing).is_some_and(|folder| {
            let mut files = folder.logs.values_mut().flat_map(|log| &mut Arc::make_mut(log).files);
            files.all(|file| file.gzip || file.place != Place::Listed || follow_handle(file, now).unwrap_or(false))
        });
        if !followed {
            self.scan_folder(path, now);
        }
    }

    /// Whether [`Self::poll`] has anything to do.
    pub(super) fn needs_polling(&self) -> bool {
        self.folders.values().any(|folder| folder.needs_polling || folder.has(|file| file.place != Place::Listed))
    }

    /// Looks at what events do not cover, and deals with files that have left their folders.
    /// When `closing`, deleted files are copied at once, since their handles end with the process.
    pub fn poll(&mut self, needs: &Needs, closing: bool, now: Instant) {
        let due = |folder: &Folder| folder.needs_polling || folder.has(|file| file.place == Place::Unlisted);
        let due: Vec<_> = self.folders.iter().filter(|(_, folder)| due(folder)).map(|(path, _)| path.clone()).collect();
        due.iter().for_each(|path| self.scan_folder(path, now));

        let has_left = |file: &LogFile| file.place != Place::Listed;
        let done = self.store.settle(files_mut(&mut self.folders, has_left).collect(), needs, closing, now);
        for folder in self.folders.values_mut() {
            folder.logs.retain(|_, log| {
                if log.files.iter().any(|file| done.contains(&file.id)) {
                    Arc::make_mut(log).files.retain(|file| !done.contains(&file.id));
                }
                !log.files.is_empty()
            });
        }
        self.folders.retain(|_, folder| !folder.logs.is_empty() || folder.needs_polling);
        self.handles.held = self.folders.values().map(Folder::handles).sum();
    }
}

impl Folder {
    fn has(&self, wanted: impl Fn(&LogFile) -> bool) -> bool {
        self.logs.values().flat_map(|log| &log.files).any(wanted)
    }

    fn handles(&self) -> usize {
        self.logs.values().flat_map(|log| &log.files).filter(|file| file.handle.is_some()).count()
    }

    fn scan(&mut self, path: &Path, now: Instant) -> io::Result<()> {
        let (entries, has_link) = list(path)?;
        let mut result = Ok(());
        for restart in
            entries.iter().map(|entry| entry.name.restart).chain(self.logs.keys().copied()).collect::<BTreeSet<_>>()
        {
            let Some(key) = LogKey::of(path, restart) else { continue };
            let log = self.logs.entry(restart).or_insert_with(|| Arc::new(Log { key: key.into(), files: Vec::new() }));
            let start = entries.partition_point(|entry| entry.name.restart < restart);
            let end = entries.partition_point(|entry| entry.name.restart <= restart);
            result = result.and(rescan(Arc::make_mut(log), &entries[start..end], now));
        }
        self.logs.retain(|_, log| !log.files.is_empty());
        let is_followed = |entry: &Entry| self.has(|file| file.place == Place::Listed && file.path == entry.path);
        (self.needs_listing, self.needs_polling) = (!entries.iter().all(is_followed), has_link);
        result
    }

    /// Holds listed files open while there are descriptors to spare. A deleted file's handle is never given up here.
    fn hold_files(&mut self, handles: &mut Handles) {
        for file in self.logs.values_mut().flat_map(|log| Arc::make_mut(log).files.iter_mut().rev()) {
            if file.place == Place::Listed && handles.held >= handles.limit {
                file.handle = None;
            } else if file.place == Place::Listed && file.handle.is_none() {
                let is_same = |open: &File| open.metadata().is_ok_and(|found| Stamp::from(&found) == file.stamp);
                file.handle = File::open(&file.path).ok().filter(is_same).map(Arc::new);
            }
            handles.held += usize::from(file.handle.is_some());
        }
    }
}

fn files_mut(
    folders: &mut BTreeMap<PathBuf, Folder>,
    wanted: impl Fn(&LogFile) -> bool + Copy,
) -> impl Iterator<Item = &mut LogFile> {
    let logs = folders.values_mut().flat_map(|folder| folder.logs.values_mut());
    let logs = logs.filter(move |log| log.files.iter().any(wanted));
    logs.flat_map(|log| &mut Arc::make_mut(log).files).filter(move |file| wanted(file))
}

/// A folder that cannot be listed has none. What is already known in it is still scanned, and reports its own error.
fn subfolders(path: &Path) -> impl Iterator<Item = PathBuf> + use<> {
    let entries = fs::read_dir(path).into_iter().flatten().flatten();
    entries.filter(|entry| entry.file_type().is_ok_and(|kind| !kind.is_file())).map(|entry| entry.path())
}

/// The log files in a container's folder, oldest first, and whether any is a link.
fn list(path: &Path) -> io::Result<(Vec<Entry>, bool)> {
    let is_absent = |error: &io::Error| matches!(error.kind(), io::ErrorKind::NotFound | io::ErrorKind::NotADirectory);
    let (mut entries, mut has_link) = (Vec::new(), false);
    let listing = match fs::read_dir(path) {
        Err(error) if is_absent(&error) => return Ok((entries, has_link)),
        listing => listing?,
    };
    for item in listing {
        let item = item?;
        let Some(name) = item.file_name().to_str().and_then(FileName::parse) else { continue };
        has_link |= item.file_type().is_ok_and(|kind| kind.is_symlink());
        match fs::metadata(item.path()) {
            Ok(found) if found.is_file() => {
                entries.push(Entry { name, path: item.path().into(), stamp: (&found).into() })
            }
            Err(error) if !is_absent(&error) => return Err(error),
            _ => {}
        }
    }
    entries.sort_by(|a, b| a.name.cmp(&b.name));
    Ok((entries, has_link))
}
