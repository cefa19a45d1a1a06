//! The `files` source, driven by the kernel's events. Each wait is far shorter than the time between full scans.

use std::fs::{self, File};
use std::io::Write;
use std::os::unix::fs::symlink;
use std::path::Path;
use std::time::{Duration, Instant};

use rustix::process::Signal;

use crate::backend::Backend;
use crate::process::{Setup, eventually};

const BEFORE_FULL_SCAN: Duration = Duration::from_secs(20);

fn say(path: &Path, line: &str) {
    fs::create_dir_all(path.parent().unwrap()).unwrap();
    File::options().create(true).append(true).open(path).unwrap().write_all(format!("{line}\n").as_bytes()).unwrap();
}

fn setup(glob: &str) -> (Backend, Setup) {
    let backend = Backend::start();
    let setup = Setup::new(&backend, "[]");
    setup.set_glob(&backend, glob);
    (backend, setup)
}

/// Waits for `line`, which must come next.
fn expect(backend: &Backend, so_far: &mut Vec<String>, line: &str) {
    let start = Instant::now();
    so_far.push(line.to_owned());
    eventually(line, || backend.bodies().len() >= so_far.len());
    assert_eq!(backend.bodies(), *so_far);
    assert!(start.elapsed() < BEFORE_FULL_SCAN, "only a full scan found {line:?}");
}

#[test]
fn folders_files_and_rotations_are_seen_as_they_appear() {
    let (backend, setup) = setup("logs/**/*.log");
    let (agent, live, mut lines) = (setup.start(), setup.path("logs/a/b/app.log"), Vec::new());
    let mut check = |path: &Path, line: &str| {
        say(path, line);
        expect(&backend, &mut lines, line);
    };
    check(&live, "in a new root");
    check(&setup.path("logs/a/c/d/app.log"), "in a new folder");
    fs::create_dir(setup.path("old")).unwrap();
    fs::rename(&live, setup.path("old/unrelated")).unwrap();
    check(&setup.path("old/unrelated"), "after a rename");
    check(&setup.path("old/unrelated"), "outside the glob");
    check(&live, "in a new file");
    fs::copy(&live, live.with_extension("log.1")).unwrap();
    File::create(&live).unwrap();
    check(&live, "after a truncation");
    fs::rename(setup.path("logs/a"), setup.path("logs/moved")).unwrap();
    check(&setup.path("logs/moved/b/app.log"), "in a renamed folder");
    fs::remove_dir_all(setup.path("logs")).unwrap();
    check(&live, "in a replaced root");
    agent.settled(8);
    assert_eq!((agent.metric("truncations_total"), agent.metric("files_unreadable")), (1, 0));
}

#[test]
fn writes_are_seen_through_links() {
    let (backend, setup) = setup("logs/*.log");
    let mut lines = Vec::new();
    say(&setup.path("hard/file"), "first");
    fs::create_dir(setup.path("logs")).unwrap();
    fs::hard_link(setup.path("hard/file"), setup.path("logs/hard.log")).unwrap();
    symlink("../one/file", setup.path("logs/soft.log")).unwrap();
    let _agent = setup.start();
    expect(&backend, &mut lines, "first");
    let mut check = |name: &str, line: &str| {
        say(&setup.path(name), line);
        expect(&backend, &mut lines, line);
    };
    check("one/file", "behind a link that dangled");
    check("one/file", "behind it again");
    check("hard/file", "through another name");
    symlink("../two/file", setup.path("next")).unwrap();
    fs::rename(setup.path("next"), setup.path("logs/soft.log")).unwrap();
    check("two/file", "behind the changed link");
    check("one/file", "late to the old target");
}

#[test]
fn a_new_glob_takes_effect_at_once_and_the_agents_own_files_are_left_out() {
    let (backend, setup) = setup("logs/a.log");
    let mut lines = Vec::new();
    ["a", "b"].iter().for_each(|name| say(&setup.path(&format!("logs/{name}.log")), name));
    let agent = setup.start();
    expect(&backend, &mut lines, "a");
    setup.set_glob(&backend, "{logs/*.log,agent.log,state/**}");
    agent.signal(Signal::HUP);
    expect(&backend, &mut lines, "b");
    assert_eq!(agent.metric("files"), 2);
}

#[test]
fn many_more_files_than_descriptors_are_read_and_rotated() {
    let (backend, setup) = setup("logs/*.log");
    let paths: Vec<_> = (0..1000).map(|number| setup.path(&format!("logs/{number}.log"))).collect();
    let say_all = |word: &str| paths.iter().enumerate().for_each(|(at, path)| say(path, &format!("{word} {at}")));
    say_all("first");
    let agent = setup.start_with_descriptors(128);
    agent.settled(1000);
    say_all("second");
    paths.iter().for_each(|path| fs::rename(path, path.with_extension("log.1")).unwrap());
    say_all("third");
    agent.settled(3000);
    let distinct: std::collections::BTreeSet<_> = backend.bodies().into_iter().collect();
    assert_eq!((distinct.len(), agent.metric("files_unreadable")), (3000, 0));
}
