//! Finds content that has left its name: first the file itself, and failing that, a gzip or a copy of it.

use std::cmp::Reverse;
use std::fs;
use std::io;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::time::Duration;

use super::candidate::Candidate;
use super::file::{LogFile, Place};
use super::index::Index;
use super::listing::{Entry, stamp_at};
use super::pass::Pass;
use super::{Log, Named, content, rotation};

/// Less content than this is too easily written twice to say that another file is the same one.
const TELLING_BYTES: u64 = 64;
/// How many files with the right first bytes and an unrelated name are compared further.
const LOOKALIKES: usize = 8;
/// A copy may have been begun this long before the last write that was seen.
pub(super) const COPY_TIME: Duration = Duration::from_secs(600);

/// Follows renames. This is done for every log before any looks for copies, so that no log takes another's file.
pub(super) fn by_inode(log: &mut Log, index: &Index, pass: &mut Pass) {
    for at in 0..log.files.len() {
        if log.files[at].place != Place::Unlisted {
            continue;
        }
        let file = log.files[at].clone();
        let is_deleted = file.handle.as_ref().is_some_and(|it| it.metadata().is_ok_and(|found| found.nlink() == 0));
        // A file that is replaced in one step may well go on in its replacement.
        log.files[at].has_ended |= is_deleted && log.named == Named::Nothing;
        let take = |pass: &mut Pass, log: &mut Log, mut entries: Vec<Entry>| {
            entries.retain(|entry| entry.stamp.is_same_file(&file.stamp));
            take_first(log, at, entries, index, pass, &|candidate| candidate.holds(&file))
        };
        let known = pass.survey.entries(current_name(&file).into_iter().chain(log.aliases().map(Path::to_owned)));
        let known = known.into_iter().chain(pass.arrivals.get(&file.stamp.inode).cloned()).collect();
        if is_deleted || file.has_ended || take(pass, log, known) {
            continue;
        }
        let kin = kin(log, &file, pass);
        if take(pass, log, kin) {
            continue;
        }
        let listings = folders(log, &file, pass).into_iter().filter_map(|folder| pass.survey.listing(&folder));
        let paths: Vec<_> = listings.filter_map(|listing| listing.with_inode(file.stamp.inode)).collect();
        let entries = pass.survey.entries(paths);
        take(pass, log, entries);
    }
}

/// Follows gzips, copies, and files that have the same content under a new inode.
pub(super) fn by_content(log: &mut Log, index: &Index, pass: &mut Pass) {
    let escapes = pass.survey.escapes;
    for at in 0..log.files.len() {
        let file = log.files[at].clone();
        if !matches!(file.place, Place::Unlisted | Place::Kept) {
            continue;
        }
        let is_telling = log.key.is_container_log() || file.gzip || file.readable >= TELLING_BYTES;
        let live = log.hops.last().cloned();
        let holds = |candidate: &Candidate| {
            let is_rotation = Some(&candidate.path) != live.as_ref();
            let is_successor = file.has_ended && (!is_rotation || candidate.stamp.is_same_file(&file.stamp));
            Ok((is_telling || is_rotation) && !is_successor && candidate.holds(&file)?)
        };
        let mut entries = kin(log, &file, pass);
        if take_first(log, at, entries.clone(), index, pass, &holds) || file.place == Place::Kept {
            continue;
        }
        let far = far_kin(log, &file, pass);
        entries.extend(far.clone());
        let further = [far, lookalikes(log, &file, is_telling, index, pass)].concat();
        if take_first(log, at, further, index, pass, &holds) || file.gzip || file.handle.is_some() {
            continue;
        }
        entries.retain(|entry| Some(&entry.path) != live.as_ref() && !entry.stamp.is_same_file(&file.stamp));
        let marks = log.marks.clone();
        let has_own_head = log.files.iter().all(|other| other.id == file.id || other.head != file.head);
        take_first(log, at, entries, index, pass, &|candidate| {
            for mark in marks.iter().filter(|mark| mark.copy_of == Some(file.id)) {
                if mark.lives_on_in(candidate)? {
                    return Ok(true);
                }
            }
            Ok(has_own_head && is_early_copy(candidate, &file)?)
        });
    }
    if log.has(|place| place == Place::Unlisted) {
        let is_conclusive = pass.survey.escapes == escapes && pass.survey.has_seen_all_beside(&log.hops);
        let missing = log.files.iter_mut().filter(|file| file.place == Place::Unlisted);
        missing.for_each(|file| file.note_vain_search(is_conclusive));
    }
}

/// The missing file that a rotation holds. A search misses one that is on the move, which must not then pass for new.
pub(super) fn missing_in<'a>(candidate: &Candidate, log: &'a mut Log) -> io::Result<Option<&'a mut LogFile>> {
    let is_own = |file: &LogFile| candidate.stamp.is_same_file(&file.stamp);
    let missing = log.files.iter_mut().filter(|file| file.place == Place::Unlisted);
    let mut missing: Vec<_> = missing.filter(|file| !(file.has_ended && is_own(file))).collect();
    missing.sort_by_key(|file| Reverse((is_own(file), file.readable)));
    for file in missing {
        if candidate.holds(file)? {
            return Ok(Some(file));
        }
    }
    Ok(None)
}

/// Copied, then written to, then truncated. A later file with the same header was written after this one's last line.
/// Only the first bytes can be compared, so this is asked only of rotations, and not where files share a header.
fn is_early_copy(candidate: &Candidate, file: &LogFile) -> io::Result<bool> {
    let is_contemporary = (file.born..=file.modified()).contains(&candidate.stamp.modified());
    Ok(is_contemporary && file.head.starts(&candidate.head) && candidate.end()?.0 < file.readable)
}

/// Moves the file at `at` to the first of `entries` that is free and `fits`. Says whether there was one.
fn take_first(
    log: &mut Log,
    at: usize,
    entries: Vec<Entry>,
    index: &Index,
    pass: &mut Pass,
    fits: &dyn Fn(&Candidate) -> io::Result<bool>,
) -> bool {
    let (id, stamp) = (log.files[at].id, log.files[at].stamp);
    for entry in entries {
        let is_own = entry.stamp.is_same_file(&stamp);
        let is_taken = index.owner(&entry.stamp).is_some()
            || log.files.iter().any(|file| file.id != id && file.claim() == Some(entry.stamp.inode()));
        let is_marked = log.marks.iter().any(|mark| mark.is_on(&entry.stamp) && mark.copy_of != Some(id));
        if is_taken || (is_marked && !is_own) {
            continue;
        }
        let Some(candidate) = pass.survey.open(&entry) else { continue };
        let mut take =
            || Ok(fits(&candidate)? && candidate.take_over(&mut log.files[at], pass.handles, pass.now).map(|()| true)?);
        let result = take();
        if pass.survey.check(&entry.path, result) == Some(true) {
            return true;
        }
    }
    false
}

/// The kernel knows where an open file has gone.
fn current_name(file: &LogFile) -> Option<PathBuf> {
    fs::read_link(content::link_to(file.handle.as_ref()?)).ok()
}

/// The files that have the log's names, or are named as their rotations, likeliest first.
fn kin(log: &Log, file: &LogFile, pass: &mut Pass) -> Vec<Entry> {
    let last_name = Some(&file.path).filter(|path| file.place != Place::Kept && !log.hops.contains(path));
    let mut kin = Vec::new();
    for name in log.hops.iter().chain(last_name) {
        kin.extend(pass.survey.rotations_of(name));
        kin.extend(pass.survey.entry(name));
    }
    // A log that began with a rotation has its gzip among the live name's, under any later number.
    for base in log.hops.iter().flat_map(|name| rotation::bases(name)) {
        kin.extend(pass.survey.rotations_of(&base).into_iter().filter(Entry::is_named_gzip));
    }
    // A file that is only known to hold a header is in the oldest of the rotations that begin with it.
    kin.sort_by_cached_key(|entry| {
        let is_unmoved = entry.path == file.path && entry.stamp.len == file.stamp.len;
        (!is_unmoved, log.hops.last() == Some(&entry.path), rotation::age(&entry.path), entry.path.clone())
    });
    kin
}

/// Where the log's files are or were, and the folders around.
fn folders(log: &Log, file: &LogFile, pass: &mut Pass) -> Vec<PathBuf> {
    let homes = log.hops.last().into_iter().chain([&file.path]).chain(log.listed().map(|file| &file.path));
    let mut folders: Vec<_> = homes.filter_map(|path| path.parent()).map(Path::to_owned).collect();
    if let Some(home) = folders.first() {
        // A container's neighbours are other containers.
        folders.extend(pass.survey.folders_near(home, !log.key.is_container_log()));
    }
    folders.sort();
    folders.dedup();
    folders
}

fn far_kin(log: &Log, file: &LogFile, pass: &mut Pass) -> Vec<Entry> {
    let folders = folders(log, file, pass);
    let mut kin = rotations_in(&folders, log, pass);
    kin.sort_by_cached_key(|entry| (rotation::age(&entry.path), entry.path.clone()));
    kin
}

/// The log's rotations in folders other than its own, such as logrotate's `olddir`.
/// A folder that has a file of the live name has rotations of its own.
pub(super) fn rotations_in(folders: &[PathBuf], log: &Log, pass: &mut Pass) -> Vec<Entry> {
    let Some(live) = log.hops.last() else { return Vec::new() };
    let away = folders.iter().filter(|folder| Some(folder.as_path()) != live.parent());
    let listings = away.filter_map(|folder| pass.survey.listing(folder));
    let paths: Vec<_> = listings.filter(|it| !it.has_name_of(live)).flat_map(|it| it.rotations_of(live)).collect();
    pass.survey.entries(paths)
}

/// Files with unrelated names that begin like `file`, and that may have been made from it.
fn lookalikes(log: &Log, file: &LogFile, is_telling: bool, index: &Index, pass: &mut Pass) -> Vec<Entry> {
    let was_truncated = matches!(stamp_at(&file.path), Ok(Some(found)) if found.is_same_file(&file.stamp));
    let mut found = Vec::new();
    for folder in folders(log, file, pass) {
        let Some(listing) = pass.survey.listing(&folder) else { continue };
        found.extend(listing.starting_with(file.head, LOOKALIKES, || {
            let is_recent = |path: &PathBuf| {
                let found = fs::symlink_metadata(path).ok().filter(fs::Metadata::is_file);
                found.and_then(|found| found.modified().ok()) >= Some(pass.earliest_copy)
            };
            let recent: Vec<_> = listing.paths().filter(is_recent).collect();
            let free = pass.survey.entries(recent).into_iter().filter(|entry| index.owner(&entry.stamp).is_none());
            free.filter_map(|entry| Candidate::open(&entry).ok()?.map(|it| (entry, it.head))).collect()
        }));
    }
    // A plain file that merely begins like one that was deleted, or that is wanted in its own right, is another file.
    found.retain(|entry| {
        let is_as_long = entry.stamp.len == file.stamp.len;
        let was_copied = was_truncated && (is_telling || is_as_long);
        let was_moved = is_as_long && !pass.is_wanted(entry);
        let is_anothers = rotation::bases(&entry.path).iter().any(|base| !index.at(base).is_empty());
        !is_anothers && entry.stamp.may_derive_from(&file.stamp) && (entry.is_named_gzip() || was_copied || was_moved)
    });
    found
}
