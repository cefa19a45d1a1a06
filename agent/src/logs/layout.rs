//! Where logs are looked for: under the kubelet's folder, or wherever globs lead.

use std::collections::{BTreeSet, HashSet};
use std::fs;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::SystemTime;

use globset::{GlobBuilder, GlobSet};
use lockrise_engine::FileSet;

use super::file::Stamp;
use super::listing::{is_absent, stat};
use super::name::Name;
use super::survey::Survey;
use super::{ContainerKey, GlobAges, Log, LogKey, rotation};

const WILDCARDS: [char; 5] = ['*', '?', '[', '{', '\\'];

pub(super) enum Layout {
    Pods(PathBuf),
    Globs(Globs),
}

#[derive(Default)]
pub(super) struct Globs {
    pub sets: Vec<FileSet>,
    pub ages: GlobAges,
    /// The folders that the globs name outright.
    roots: BTreeSet<PathBuf>,
    /// The folders on the way to a match.
    folders: GlobSet,
}

impl Globs {
    pub fn new(sets: Vec<FileSet>, earlier: &GlobAges, since: SystemTime) -> Self {
        let globs = || sets.iter().flat_map(FileSet::include);
        let ages = globs().map(|glob| (glob.clone(), earlier.get(glob).copied().unwrap_or(since))).collect();
        let (roots, folders): (_, Vec<_>) = globs().map(|glob| way_to(glob)).unzip();
        let compile = |glob: &String| GlobBuilder::new(glob).literal_separator(true).build().ok();
        let folders = GlobSet::new(folders.iter().flatten().filter_map(compile)).unwrap_or_default();
        Self { ages: Arc::new(ages), roots, folders, sets }
    }

    fn matching(&self, path: &Path) -> impl Iterator<Item = &FileSet> {
        self.sets.iter().filter(move |set| set.matches(path))
    }
}

/// The folder where a glob's wildcards begin, and a glob for each level of folders below it.
fn way_to(glob: &str) -> (PathBuf, Vec<String>) {
    let literal = &glob[..glob.find(WILDCARDS).unwrap_or(glob.len())];
    let root = literal.rfind('/').unwrap_or(0);
    let (mut folders, mut depth) = (Vec::new(), 0usize);
    for (at, character) in glob.char_indices().filter(|(at, _)| *at > root) {
        match character {
            '{' | '[' => depth += 1,
            '}' | ']' => depth = depth.saturating_sub(1),
            '/' if depth == 0 => folders.push(glob[..at].to_owned()),
            // Alternatives of several levels, or any number of levels: everything below may match.
            '/' | '*' if character == '/' || glob[..at].ends_with('*') => {
                let above = folders.last().map_or(&glob[..root], String::as_str);
                folders.push(format!("{above}/**"));
                break;
            }
            _ => {}
        }
    }
    (PathBuf::from(&glob[..root.max(1).min(glob.len())]), folders)
}

impl Layout {
    pub fn roots(&self) -> Vec<PathBuf> {
        match self {
            Self::Pods(root) => vec![root.clone()],
            Self::Globs(globs) => globs.roots.iter().cloned().collect(),
        }
    }

    /// Whether a folder at this path could lead to logs.
    pub fn enters(&self, folder: &Path) -> bool {
        match self {
            Self::Pods(root) => folder.strip_prefix(root).is_ok_and(|below| below.iter().count() <= 2),
            Self::Globs(globs) => globs.roots.contains(folder) || globs.folders.is_match(folder),
        }
    }

    /// The log that a file at this path would start. `None` if it is not wanted.
    pub fn key_of(&self, path: &Path) -> Option<LogKey> {
        match self {
            Self::Pods(root) => ContainerKey::of(path.strip_prefix(root).ok()?).map(LogKey::Container),
            Self::Globs(globs) => globs.matching(path).next().map(|_| LogKey::File { path: Name::new(path) }),
        }
    }

    pub fn matches(&self, path: &Path) -> bool {
        self.key_of(path).is_some()
    }

    /// For a rotation that no source matches: the name that it had, if a source matches that and does not exclude it.
    pub fn former_name(&self, path: &Path) -> Option<PathBuf> {
        let Self::Globs(globs) = self else { return None };
        let bases = if self.matches(path) { Vec::new() } else { rotation::bases(path) };
        bases.into_iter().find(|base| globs.matching(base).any(|set| !set.excludes(path)))
    }

    /// Whether some source matches `path` and none of `others`.
    pub fn has_own_audience(&self, path: &Path, others: &[&Path]) -> bool {
        let Self::Globs(globs) = self else { return false };
        globs.matching(path).any(|set| !others.iter().any(|other| set.matches(other)))
    }

    pub fn live_name(&self, key: &LogKey) -> PathBuf {
        match (key, self) {
            (LogKey::Container(key), Self::Pods(root)) => key.path(root),
            _ => key.name().map(|name| name.to_path_buf()).unwrap_or_default(),
        }
    }

    /// Rotations from before this are history. All of a container's past is wanted.
    pub fn wanted_since(&self, log: &Log) -> SystemTime {
        let Self::Globs(globs) = self else { return SystemTime::UNIX_EPOCH };
        let includes = log.matched_names().into_iter().flat_map(|name| globs.matching(name)).flat_map(FileSet::include);
        includes.filter_map(|glob| globs.ages.get(glob)).min().copied().unwrap_or_else(SystemTime::now)
    }

    /// The paths below `start` that are wanted, or named like rotations.
    /// `visit` sees each folder before it is listed, so that a watch there misses nothing.
    pub fn walk(&self, start: &Path, survey: &mut Survey, visit: &mut dyn FnMut(&Path)) -> Vec<PathBuf> {
        let (mut found, mut seen) = (Vec::new(), HashSet::new());
        // Links go last, so that a folder is known by its own name where it has one. Each is entered once.
        let (mut folders, mut links) = (vec![start.to_owned()], Vec::new());
        while let Some(folder) = folders.pop().or_else(|| links.pop()) {
            let Some(metadata) = survey.check(&folder, stat(&folder)).flatten().filter(fs::Metadata::is_dir) else {
                continue;
            };
            let stamp = Stamp::from(&metadata);
            if survey.is_own(&stamp) || !seen.insert(stamp.inode()) {
                continue;
            }
            visit(&folder);
            let items = fs::read_dir(&folder);
            if items.as_ref().is_err_and(is_absent) {
                continue;
            }
            for item in survey.check(&folder, items).into_iter().flatten().flatten() {
                let (path, Ok(kind)) = (item.path(), item.file_type()) else { continue };
                if (kind.is_dir() || kind.is_symlink()) && self.enters(&path) {
                    if kind.is_dir() { &mut folders } else { &mut links }.push(path.clone());
                }
                if !kind.is_dir() && (self.matches(&path) || !rotation::bases(&path).is_empty()) {
                    found.push(path);
                }
            }
        }
        found
    }
}

#[cfg(test)]
#[path = "layout_tests.rs"]
mod tests;
