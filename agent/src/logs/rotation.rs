//! What a file's name says about whose rotation it is, and how old.
//!
//! Names only matter for content that was never seen under the live name. Known content is found under any name.

use std::cmp::Reverse;
use std::ffi::OsStr;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

const SEPARATORS: &[u8] = b".-_";
/// As in `20260102`. Fewer digits count something.
const DATE_DIGITS: usize = 8;

/// Sorts oldest first.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Age {
    /// `.2`, `.1`, as logrotate counts.
    Numbered(Reverse<u64>),
    Dated(Vec<u64>),
    Unmarked,
}

/// The paths of which this one looks like a rotation, nearest first: `app.log.1` and `app.log` for `app.log.1.gz`.
pub(super) fn bases(path: &Path) -> Vec<PathBuf> {
    let (name, plain) = (file_name(path), unzipped(path));
    let mut bases = Vec::from_iter((plain != name).then(|| plain.to_vec()));
    // `node-2` is more likely a neighbour of `node` than its rotation.
    let is_rotation =
        |(base, suffix): &(&[u8], &[u8])| suffix.starts_with(b".") || base.contains(&b'.') || is_date(suffix);
    bases.extend(cuts(plain).filter(is_rotation).map(|(base, _)| base.to_vec()));
    // So is `app-2.log` of `app.log`.
    let (stem, extension) = split_extension(plain);
    let dated = cuts(stem).filter(|(_, suffix)| !extension.is_empty() && is_date(suffix));
    bases.extend(dated.map(|(base, _)| [base, extension].concat()));
    bases.iter().map(|base| path.with_file_name(OsStr::from_bytes(base))).collect()
}

pub(super) fn age(path: &Path) -> Age {
    let plain = unzipped(path);
    let suffix = cuts(plain).last().or_else(|| cuts(split_extension(plain).0).last()).map(|(_, suffix)| suffix);
    let suffix = suffix.unwrap_or_default();
    let runs = suffix.split(|byte| !byte.is_ascii_digit());
    let numbers: Vec<u64> = runs.filter_map(|run| str::from_utf8(run).ok()?.parse().ok()).collect();
    match numbers[..] {
        [] => Age::Unmarked,
        [number] if !is_date(suffix) => Age::Numbered(Reverse(number)),
        _ => Age::Dated(numbers),
    }
}

/// The names that differ from one rotation's only in their numbers.
#[derive(Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(super) struct Series {
    /// They all start with this.
    pub prefix: Vec<u8>,
    rest: Vec<u8>,
}

impl Series {
    /// Numbers that are part of the live name stay as they are: `app2.1.log` is not in the series of `app1.1.log`.
    pub fn of(rotation: &Path, live: &Path) -> Self {
        let (name, stem) = (unzipped(rotation), split_extension(file_name(live)).0);
        let own = if name.starts_with(stem) { stem.len() } else { 0 };
        let (prefix, rest) = name.split_at(own + name[own..].iter().take_while(|it| !it.is_ascii_digit()).count());
        Self { prefix: prefix.to_vec(), rest: without_numbers(rest) }
    }

    pub fn includes(&self, path: &Path) -> bool {
        unzipped(path).strip_prefix(&*self.prefix).is_some_and(|rest| without_numbers(rest) == self.rest)
    }
}

fn without_numbers(name: &[u8]) -> Vec<u8> {
    let mut shape: Vec<_> = name.iter().map(|byte| if byte.is_ascii_digit() { b'0' } else { *byte }).collect();
    shape.dedup_by(|a, b| (*a, *b) == (b'0', b'0'));
    shape
}

fn file_name(path: &Path) -> &[u8] {
    path.file_name().unwrap_or_default().as_bytes()
}

fn unzipped(path: &Path) -> &[u8] {
    file_name(path).strip_suffix(b".gz").filter(|name| !name.is_empty()).unwrap_or(file_name(path))
}

fn split_extension(name: &[u8]) -> (&[u8], &[u8]) {
    name.split_at(memchr::memrchr(b'.', name).filter(|dot| *dot > 0).unwrap_or(name.len()))
}

/// Each way to split a name before a run of numbers that ends it, shortest run first.
fn cuts(name: &[u8]) -> impl Iterator<Item = (&[u8], &[u8])> {
    let is_counter = |word: &[u8]| {
        let is_number = word.first().is_some_and(u8::is_ascii_digit)
            && word.iter().all(|byte| byte.is_ascii_digit() || b"TZ:+".contains(byte));
        // logrotate ends a name with `.backup` when the writer has made the new file before it could.
        is_number || matches!(word, b"old" | b"bak" | b"backup")
    };
    let mut end = name.len();
    std::iter::from_fn(move || {
        let separator = name[..end].iter().rposition(|byte| SEPARATORS.contains(byte));
        end = separator.filter(|at| *at > 0 && is_counter(&name[at + 1..end]))?;
        Some(name.split_at(end))
    })
}

fn is_date(suffix: &[u8]) -> bool {
    suffix.iter().filter(|byte| byte.is_ascii_digit()).count() >= DATE_DIGITS
}

#[cfg(test)]
#[path = "rotation_tests.rs"]
mod tests;
