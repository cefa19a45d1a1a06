//! Stand-ins for the kubelet, an application and logrotate: they write, rotate and delete real files as those do.

use std::fs::{self, File};
use std::io::Write;
use std::path::{Path, PathBuf};
use std::time::SystemTime;

use flate2::write::GzEncoder;

pub struct Container {
    folder: PathBuf,
    restart: u32,
    lines: u64,
    rotations: u32,
}

impl Container {
    pub fn new(root: &Path, namespace: &str, pod: &str) -> Self {
        let folder = root.join(format!("{namespace}_{pod}_uid-{pod}/app"));
        fs::create_dir_all(&folder).unwrap();
        Self { folder, restart: 0, lines: 0, rotations: 0 }
    }

    pub fn live(&self) -> PathBuf {
        self.folder.join(format!("{}.log", self.restart))
    }

    pub fn line(&mut self, header: &str, content: &str) -> String {
        self.lines += 1;
        format!("2026-01-02T03:04:05.{:09}Z {header} {content}\n", self.lines)
    }

    pub fn write(&mut self, header: &str, content: &str) {
        let line = self.line(header, content);
        append(&self.live(), &line);
    }

    pub fn say(&mut self, content: &str) {
        self.write("stdout F", content);
    }

    pub fn restart(&mut self) {
        self.restart += 1;
    }

    /// This run's rotated files, oldest first.
    pub fn rotated(&self) -> Vec<PathBuf> {
        let prefix = format!("{}.", self.live().display());
        let mut paths: Vec<_> = fs::read_dir(&self.folder).unwrap().map(|entry| entry.unwrap().path()).collect();
        paths.retain(|path| path.to_str().unwrap().starts_with(&prefix));
        paths.sort();
        paths
    }

    fn next_rotation(&mut self) -> PathBuf {
        self.rotations += 1;
        append(&self.live(), "");
        format!("{}.20260102-{:06}", self.live().display(), self.rotations).into()
    }

    /// Gzips earlier rotations, renames the live file and opens a new one. Returns the old file's new name.
    pub fn rotate(&mut self) -> PathBuf {
        self.rotated().iter().filter(|path| path.extension().unwrap() != "gz").for_each(|path| gzip(path));
        let rotated = self.next_rotation();
        fs::rename(self.live(), &rotated).unwrap();
        append(&self.live(), "");
        rotated
    }

    pub fn copy(&mut self) {
        let copy = self.next_rotation();
        fs::copy(self.live(), copy).unwrap();
    }

    pub fn truncate(&self) {
        File::create(self.live()).unwrap();
    }

    pub fn delete_pod(self) {
        fs::remove_dir_all(self.folder.parent().unwrap()).unwrap();
    }
}

/// How a plain log's rotations are named.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Naming {
    /// `app.log.1`, which becomes `app.log.2`.
    Numbered,
    /// `app.log.1`, and then `app.log.2` for the next.
    Counted,
    Dated,
    DatedStem,
    Subfolder,
    Sibling,
}

impl Naming {
    pub const ALL: [Self; 6] =
        [Self::Numbered, Self::Counted, Self::Dated, Self::DatedStem, Self::Subfolder, Self::Sibling];
}

/// An application's log file. Each step of a rotation is apart, so that a test can look in between.
#[derive(Debug)]
pub struct PlainLog {
    pub live: PathBuf,
    /// Oldest first.
    pub rotated: Vec<PathBuf>,
    naming: Naming,
    rotations: u32,
}

impl PlainLog {
    pub fn new(live: PathBuf, naming: Naming) -> Self {
        fs::create_dir_all(live.parent().unwrap()).unwrap();
        append(&live, "");
        Self { live, rotated: Vec::new(), naming, rotations: 0 }
    }

    pub fn say(&self, line: &str) {
        append(&self.live, &format!("{line}\n"));
    }

    /// Makes room for a rotation, and names it.
    fn next_rotation(&mut self) -> PathBuf {
        self.rotations += 1;
        let (stem, count) = (self.live.file_stem().unwrap().to_str().unwrap(), self.rotations);
        let name = |number: usize| {
            self.live.with_file_name(match self.naming {
                Naming::Numbered => format!("{stem}.log.{number}"),
                Naming::Counted => format!("{stem}.log.{count}"),
                Naming::Dated => format!("{stem}.log-2026{count:04}"),
                Naming::DatedStem => format!("{stem}-2026-01-{count:02}.log"),
                Naming::Subfolder => format!("old/{stem}.log.{number}"),
                Naming::Sibling => format!("../archive/{stem}.log-2026{count:04}"),
            })
        };
        if matches!(self.naming, Naming::Numbered | Naming::Subfolder) {
            for (age, path) in self.rotated.iter_mut().rev().enumerate().rev() {
                let renamed = name(age + 2).with_added_extension(if is_gzip(path) { "gz" } else { "" });
                fs::rename(std::mem::replace(path, renamed.clone()), renamed).unwrap();
            }
        }
        let path = name(1);
        fs::create_dir_all(path.parent().unwrap()).unwrap();
        self.rotated.push(path.clone());
        path
    }

    /// The next line makes a new file.
    pub fn rename(&mut self) {
        append(&self.live, "");
        let rotation = self.next_rotation();
        fs::rename(&self.live, rotation).unwrap();
    }

    /// Calls `midway` when half of the copy is written.
    pub fn copy(&mut self, midway: impl FnOnce()) {
        append(&self.live, "");
        write_in_halves(&self.next_rotation(), &fs::read(&self.live).unwrap(), midway);
    }

    pub fn truncate(&self) {
        touch(&File::create(&self.live).unwrap());
    }

    /// Gzips the oldest plain rotation in place, as gzip does. Calls `midway` when half of that is written.
    pub fn compress(&mut self, midway: impl FnOnce()) {
        let Some(path) = self.rotated.iter_mut().find(|path| !is_gzip(path)) else { return };
        let zipped = path.with_added_extension("gz");
        write_in_halves(&zipped, &gzipped(&fs::read(&path).unwrap()), midway);
        fs::remove_file(std::mem::replace(path, zipped)).unwrap();
    }
}

fn is_gzip(path: &Path) -> bool {
    path.extension().is_some_and(|extension| extension == "gz")
}

fn write_in_halves(path: &Path, bytes: &[u8], midway: impl FnOnce()) {
    let (mut file, (first, second)) = (File::create(path).unwrap(), bytes.split_at(bytes.len() / 2));
    file.write_all(first).unwrap();
    touch(&file);
    midway();
    file.write_all(second).unwrap();
    touch(&file);
}

/// Tests do within one tick of the kernel's clock what takes hours in life.
fn touch(file: &File) {
    file.set_modified(SystemTime::now()).unwrap();
}

pub fn append(path: &Path, text: &str) {
    let mut file = File::options().create(true).append(true).open(path).unwrap();
    file.write_all(text.as_bytes()).unwrap();
    touch(&file);
}

pub fn gzipped(bytes: &[u8]) -> Vec<u8> {
    let mut encoder = GzEncoder::new(Vec::new(), flate2::Compression::fast());
    encoder.write_all(bytes).unwrap();
    encoder.finish().unwrap()
}

fn gzip(path: &Path) {
    let unfinished = format!("{}.tmp", path.display());
    fs::write(&unfinished, gzipped(&fs::read(path).unwrap())).unwrap();
    fs::rename(unfinished, format!("{}.gz", path.display())).unwrap();
    fs::remove_file(path).unwrap();
}
