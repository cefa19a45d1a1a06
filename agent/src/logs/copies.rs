//! The folder that holds copies of deleted files. Making or removing one can take seconds, so both are chores.

use std::collections::{HashMap, HashSet};
use std::fs::{self, File};
use std::io::{self, Seek};
use std::os::unix::fs::OpenOptionsExt;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use lockrise_engine::FileId;

use super::chore::Chore;
use super::file::{LogFile, Place, Stamp};
use super::name::Name;

pub(super) struct Copies {
    dir: PathBuf,
    /// Each with the stamp that its original had before the copying.
    made: HashMap<FileId, Stamp>,
    chore: Chore<(FileId, io::Result<Stamp>)>,
    is_failing: bool,
}

impl Copies {
    pub fn new(dir: PathBuf) -> Self {
        Self { dir, made: HashMap::new(), chore: Chore::idle(), is_failing: false }
    }

    fn path(&self, id: FileId) -> PathBuf {
        self.dir.join(id.to_string())
    }

    /// The folder has the last word on what is kept: the agent may have stopped between a copy and the next save.
    pub fn recover<'a>(&mut self, files: impl Iterator<Item = &'a mut LogFile>) {
        let mut unclaimed: HashSet<_> =
            fs::read_dir(&self.dir).into_iter().flatten().flatten().map(|e| e.path()).collect();
        for file in files {
            let copy = self.path(file.id);
            let is_whole = || fs::metadata(&copy).is_ok_and(|found| found.len() >= file.stamp.len);
            if (file.place == Place::Kept || (file.place == Place::Unlisted && is_whole())) && unclaimed.remove(&copy) {
                (file.place, file.path) = (Place::Kept, Name::new(copy));
                self.made.insert(file.id, file.stamp);
            } else if file.place == Place::Kept {
                file.give_up();
            }
        }
        unclaimed.into_iter().for_each(remove);
    }

    /// Works towards a folder with a copy of each of `files`, and of nothing else. Until a file's copy is made, or if
    /// that fails, its handle serves. With `wait`, all is done on return.
    pub fn update(&mut self, files: &mut [&mut LogFile], wait: bool) {
        self.take_in(files, wait);
        if self.chore.is_idle() {
            self.start_chore(files);
            self.take_in(files, wait);
        }
    }

    fn take_in(&mut self, files: &mut [&mut LogFile], wait: bool) {
        for (id, result) in self.chore.results(wait) {
            if let (Err(error), false) = (&result, std::mem::replace(&mut self.is_failing, result.is_err())) {
                tracing::warn!(%error, "cannot copy a deleted log into the state folder");
            }
            self.made.extend(result.ok().map(|stamp| (id, stamp)));
        }
        // A file that was written to meanwhile is copied again.
        let is_copied = |file: &LogFile| file.place == Place::Unlisted && self.made.get(&file.id) == Some(&file.stamp);
        for file in files.iter_mut().filter(|file| is_copied(file)) {
            (file.place, file.path, file.handle) = (Place::Kept, Name::new(self.path(file.id)), None);
        }
    }

    fn start_chore(&mut self, files: &[&mut LogFile]) {
        let kept: HashSet<_> = files.iter().filter(|file| file.place == Place::Kept).map(|file| file.id).collect();
        let surplus: Vec<_> = self.made.extract_if(|id, _| !kept.contains(id)).collect();
        let surplus: Vec<_> = surplus.into_iter().map(|(id, _)| self.path(id)).collect();
        // Weak, so that a file which stops being wanted before its turn is neither copied nor held open.
        let order =
            |file: &LogFile| Some((file.id, file.stamp, Arc::downgrade(file.handle.as_ref()?), self.path(file.id)));
        let orders: Vec<_> = files.iter().filter_map(|file| order(file)).collect();
        if surplus.is_empty() && orders.is_empty() {
            return;
        }
        let removals = surplus.into_iter().filter_map(|path| {
            remove(path);
            None
        });
        let copies = orders
            .into_iter()
            .filter_map(|(id, stamp, handle, path)| Some((id, copy(&*handle.upgrade()?, &path).map(|()| stamp))));
        self.chore = Chore::start(removals.chain(copies));
    }
}

fn copy(mut from: &File, path: &Path) -> io::Result<()> {
    let unfinished = path.with_extension("part");
    // The content is as the application wrote it, before any processor.
    let to = File::options().write(true).create(true).truncate(true).mode(0o600).open(&unfinished);
    let result = to.and_then(|mut to| {
        from.rewind()?;
        io::copy(&mut from, &mut to)?;
        to.sync_data()?;
        fs::rename(&unfinished, path)
    });
    remove(unfinished);
    result
}

fn remove(path: PathBuf) {
    match fs::remove_file(&path) {
        Err(error) if error.kind() != io::ErrorKind::NotFound => {
            tracing::warn!(?path, %error, "cannot remove a kept log")
        }
        _ => {}
    }
}
