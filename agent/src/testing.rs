//! A stand-in for the kubelet and the runtime: it writes, rotates and deletes real files as they do.

use std::fs::{self, File};
use std::io::Write;
use std::path::{Path, PathBuf};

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

pub fn append(path: &Path, text: &str) {
    File::options().create(true).append(true).open(path).unwrap().write_all(text.as_bytes()).unwrap();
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
