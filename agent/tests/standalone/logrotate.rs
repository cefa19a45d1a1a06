//! The real logrotate, while numbered lines are written.

use std::collections::BTreeSet;
use std::fs::{self, File};
use std::io::{Read, Write};
use std::os::unix::fs::PermissionsExt;
use std::path::Path;
use std::process::Command;

use flate2::read::GzDecoder;
use rustix::process::Signal;

use crate::backend::Backend;
use crate::process::{Setup, eventually};

struct Application<'a> {
    setup: &'a Setup,
    written: u32,
}

impl Application<'_> {
    /// 64 bytes, so that no line crosses a page and no copy ends inside one.
    fn line(number: u32) -> String {
        format!("{number:063}")
    }

    fn write(&mut self) {
        // logrotate makes the new file, and may fail if it finds one there.
        let Ok(mut file) = File::options().append(true).open(self.setup.path("logs/app.log")) else { return };
        file.write_all((Self::line(self.written) + "\n").as_bytes()).unwrap();
        self.written += 1;
    }

    fn write_through_rotation(&mut self) {
        (0..100).for_each(|_| self.write());
        let mut command = Command::new("logrotate");
        command.arg("--force").arg("--state").args(["logrotate.state", "logrotate.conf"].map(|it| self.setup.path(it)));
        let mut logrotate = command.spawn().unwrap_or_else(|error| panic!("cannot run logrotate: {error}"));
        let most = self.written + 20_000;
        while self.written < most && logrotate.try_wait().unwrap().is_none() {
            self.write();
        }
        assert!(logrotate.wait().unwrap().success());
        self.write();
    }

    fn wait_for_last_line(&self, backend: &Backend) {
        eventually("the last line", || backend.bodies().contains(&Self::line(self.written - 1)));
    }
}

fn lines_on_disk(folder: &Path) -> BTreeSet<String> {
    let mut lines = BTreeSet::new();
    for path in fs::read_dir(folder).unwrap().map(|entry| entry.unwrap().path()) {
        let mut text = String::new();
        match path.extension().and_then(|extension| extension.to_str()) {
            None => lines.extend(lines_on_disk(&path)),
            Some("gz") => drop(GzDecoder::new(File::open(path).unwrap()).read_to_string(&mut text).unwrap()),
            Some(_) => text = fs::read_to_string(path).unwrap(),
        }
        lines.extend(text.lines().map(str::to_owned));
    }
    lines
}

/// logrotate itself destroys lines, such as those between its copy and its truncation. Every other line must arrive.
fn check(glob: &str, directives: &[&str]) {
    let backend = Backend::start();
    let setup = Setup::new(&backend, "[]");
    setup.set_glob(&backend, glob);
    fs::create_dir_all(setup.path("logs/old")).unwrap();
    File::create(setup.path("logs/app.log")).unwrap();
    let config = format!("{:?} {{\nrotate 100\n{}\n}}\n", setup.path("logs/app.log"), directives.join("\n"));
    fs::write(setup.path("logrotate.conf"), config).unwrap();
    // It refuses what others may write to, whatever the umask.
    for (name, mode) in [("logrotate.conf", 0o600), ("logs", 0o700)] {
        fs::set_permissions(setup.path(name), fs::Permissions::from_mode(mode)).unwrap();
    }
    let (agent, mut app) = (setup.start(), Application { setup: &setup, written: 0 });

    for _ in 0..3 {
        app.write_through_rotation();
        app.wait_for_last_line(&backend);
    }
    backend.set_down(true);
    (0..6).for_each(|_| app.write_through_rotation());
    backend.set_down(false);
    app.wait_for_last_line(&backend);
    assert!(agent.end(Signal::TERM).success());
    (0..3).for_each(|_| app.write_through_rotation());
    let _agent = setup.start();
    app.wait_for_last_line(&backend);

    let on_disk = lines_on_disk(&setup.path("logs"));
    eventually("every line on disk", || on_disk.is_subset(&backend.bodies().into_iter().collect()));
    let received = backend.bodies();
    let distinct: BTreeSet<_> = received.iter().collect();
    assert_eq!(received.len(), distinct.len(), "lines were repeated");
    assert!(received.iter().all(|line| line.len() == 63 && line.parse::<u32>().unwrap() < app.written));
    assert!(on_disk.len() >= 1200);
}

#[test]
fn create() {
    check("logs/app.log", &["create"]);
}

#[test]
fn create_and_compress() {
    check("logs/app.log", &["create", "compress"]);
}

#[test]
fn create_and_compress_later_under_a_glob_that_matches_the_rotations() {
    check("logs/*", &["create", "compress", "delaycompress"]);
}

#[test]
fn create_and_compress_into_another_folder() {
    check("logs/*.log", &["create", "compress", "olddir old"]);
}

#[test]
fn copytruncate() {
    check("logs/app.log", &["copytruncate"]);
}

#[test]
fn copytruncate_and_compress() {
    check("logs/app.log", &["copytruncate", "compress"]);
}

#[test]
fn copytruncate_and_compress_under_a_glob_that_matches_the_rotations() {
    check("logs/*", &["copytruncate", "compress"]);
}
