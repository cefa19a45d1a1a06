//! Gives each wanted path to the log that has its content, to the log that it is a rotation of, or to a new log.

use std::cell::OnceCell;
use std::collections::HashMap;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::Duration;

use super::adopt::adopt;
use super::candidate::Candidate;
use super::file::{LogFile, Sample};
use super::follow::is_in_place;
use super::listing::Entry;
use super::name::Name;
use super::pass::Pass;
use super::tracker::Tracker;
use super::{Log, LogKey};

/// A new file that only repeats a known one may be the first half of copy-and-truncate. After this long it is not.
const COPY_PATIENCE: Duration = Duration::from_secs(2);

/// The plain files from before this pass, by their first bytes.
type Originals = HashMap<Sample, LogFile>;

pub(super) fn admit_all(mut paths: Vec<PathBuf>, tracker: &mut Tracker, pass: &mut Pass) {
    // Files before links to them, and live names before their rotations.
    paths.sort_by_cached_key(|path| (path.is_symlink(), path.as_os_str().len(), path.clone()));
    paths.dedup();
    let originals = OnceCell::new();
    paths.iter().for_each(|path| admit(path, &originals, tracker, pass));
}

fn admit(path: &Path, originals: &OnceCell<Originals>, tracker: &mut Tracker, pass: &mut Pass) {
    let Some(key) = pass.layout.key_of(path) else { return };
    let entry = pass.survey.entry(path);
    let owner = |tracker: &Tracker| tracker.index.owner(&entry.as_ref()?.stamp).cloned();
    if owner(tracker).is_none() {
        let known = tracker.parent_of(path).or_else(|| tracker.get(&key).map(|log| log.key.clone()));
        match (known, &entry) {
            (Some(known), Some(entry)) => offer(&known, entry, tracker, pass),
            (Some(_), None) => {}
            (None, Some(entry)) if !key.is_container_log() && waits_as_copy(path, entry, originals, tracker, pass) => {}
            // A file that has come and gone may have left a rotation behind.
            (None, _) => start_log(key.into(), entry.clone(), tracker, pass),
        }
    }
    if let Some((owner, entry)) = owner(tracker).zip(entry) {
        add_alias(&owner, path, &entry, tracker, pass);
    }
}

fn offer(key: &Arc<LogKey>, entry: &Entry, tracker: &mut Tracker, pass: &mut Pass) {
    if entry.stamp.len > 0 && tracker.get(key).is_some_and(|log| !log.passes_over(&entry.stamp, true)) {
        pass.step(tracker, key, |log, index, pass| adopt(log, Some(entry.clone()), index, pass));
    }
}

fn start_log(key: Arc<LogKey>, entry: Option<Entry>, tracker: &mut Tracker, pass: &mut Pass) {
    tracker.insert(Log::new(key.clone()));
    pass.step(tracker, &key, |log, index, pass| {
        pass.resolve_names(log);
        adopt(log, entry, index, pass)
    });
}

fn add_alias(owner: &Arc<LogKey>, path: &Path, entry: &Entry, tracker: &mut Tracker, pass: &mut Pass) {
    let Some(log) = tracker.get(owner) else { return };
    let Some(file) = log.files.iter().find(|file| file.claim() == Some(entry.stamp.inode())) else { return };
    let (names, is_elsewhere) = (log.matched_names(), *file.path != *path);
    if is_elsewhere && !is_in_place(file) {
        // Its owner has yet to learn that it moved, or that it ended and left its inode to this file.
        pass.waiting.insert(path.to_owned(), pass.now);
    }
    let is_news = !names.contains(&path) && (is_elsewhere || pass.layout.has_own_audience(path, &names));
    if is_news && !owner.is_container_log() {
        tracker.edit(owner, |log, _| log.aliases.push(Name::new(path)));
    }
}

fn waits_as_copy(
    path: &Path,
    entry: &Entry,
    originals: &OnceCell<Originals>,
    tracker: &Tracker,
    pass: &mut Pass,
) -> bool {
    let originals = originals.get_or_init(|| {
        let plain = tracker.logs().flat_map(|log| log.listed()).filter(|file| !file.gzip);
        plain.map(|file| (file.head, file.clone())).collect()
    });
    let is_copy = || {
        let candidate = Candidate::open(entry).ok()??;
        let original = originals.get(&Sample::of(&candidate.head))?;
        let is_repeated = original.open().and_then(|file| candidate.is_copy_of(&file)).unwrap_or(false);
        Some((is_repeated || !is_in_place(original)) && candidate.stamp.may_derive_from(&original.stamp))
    };
    let since = tracker.waiting_since(path).unwrap_or(pass.now);
    let waits = !originals.is_empty() && pass.now < since + COPY_PATIENCE && is_copy() == Some(true);
    if waits {
        pass.waiting.insert(path.to_owned(), since);
    }
    waits
}
