//! Which plain files are the same file, and which ids their records get.

use std::ffi::OsStr;
use std::fs;
use std::os::unix::ffi::OsStrExt;
use std::time::Duration;

use lockrise_engine::ResourceValue;

use super::rig::{Limits, Rig};
use crate::testing::{Naming, PlainLog, append};

fn rig() -> Rig {
    Rig::of_files(Limits::default(), &["logs/*.log"])
}

#[test]
fn two_files_with_the_same_content_are_both_read() {
    let mut rig = rig();
    ["logs/a.log", "logs/b.log"].iter().for_each(|name| append(&rig.path(name), "same\n"));
    rig.run(1);
    append(&rig.path("logs/c.log"), "same\n");
    rig.run(4);
    fs::remove_file(rig.path("logs/a.log")).unwrap();
    append(&rig.path("logs/d.log"), "same\n");
    rig.run(4);
    assert_eq!(rig.distinct(), ["same"; 4]);
}

#[test]
fn generations_with_the_same_content_are_each_read() {
    let mut rig = rig();
    let mut log = PlainLog::new(rig.path("logs/app.log"), Naming::Numbered);
    log.say("ok");
    rig.run(1);
    log.rename();
    log.say("ok");
    rig.run(2);
    rig.stop();
    fs::remove_file(&log.live).unwrap();
    log.say("ok");
    log.say("too");
    rig.start();
    rig.run(4);
    assert_eq!(rig.distinct(), ["ok", "ok", "ok", "too"]);
}

#[test]
fn a_folder_that_is_restored_with_new_inodes_repeats_nothing() {
    let mut rig = rig();
    let mut log = PlainLog::new(rig.path("logs/app.log"), Naming::Numbered);
    let lines = ["1", "2", "3", "4"].map(|line| line.repeat(100));
    for line in &lines[..3] {
        log.compress(|| {});
        log.rename();
        log.say(line);
        rig.run(2);
    }
    rig.stop();
    fs::rename(rig.path("logs"), rig.path("backup")).unwrap();
    fs::create_dir(rig.path("logs")).unwrap();
    for entry in fs::read_dir(rig.path("backup")).unwrap().map(Result::unwrap) {
        fs::copy(entry.path(), rig.path("logs").join(entry.file_name())).unwrap();
    }
    fs::remove_dir_all(rig.path("backup")).unwrap();
    log.say(&lines[3]);
    rig.start();
    rig.run(4);
    assert_eq!(rig.distinct(), lines);
}

#[test]
fn ids_outlast_a_crash_a_rename_and_a_gzip() {
    let mut rig = rig();
    let mut log = PlainLog::new(rig.path("logs/app.log"), Naming::Numbered);
    log.say("1");
    rig.look(Duration::ZERO);
    rig.read();
    assert!(rig.requests.is_empty(), "nothing is read under an id that a crash would forget");
    rig.save();
    rig.read();
    rig.answer();
    log.rename();
    log.compress(|| {});
    rig.start();
    rig.run(2);
    assert_eq!((rig.bodies("a"), &rig.received["a"][0]), (vec!["1", "1"], &rig.received["a"][1]));
}

#[test]
fn the_same_file_gets_other_ids_from_another_agent() {
    let (mut first, mut second) = (rig(), rig());
    second.assign(super::rig::stable(first.reading("shared", &["logs/*.log"])));
    append(&first.path("logs/app.log"), "1\n");
    [&mut first, &mut second].iter_mut().for_each(|rig| rig.run(1));
    assert_ne!(first.received["a"][0].uid, second.received["a"][0].uid);
}

#[test]
fn records_name_the_matched_file_and_the_node() {
    let mut rig = rig();
    let mut log = PlainLog::new(rig.path("logs/app.log"), Naming::Dated);
    log.say("1");
    log.rename();
    log.say("2");
    rig.run(1);
    let [(_, origin)] = rig.agent.node().iter().collect::<Vec<_>>()[..] else { panic!("not one log") };
    let path = log.live.to_str().unwrap();
    for (key, value) in [("log.file.path", path), ("log.file.name", "app.log"), ("k8s.node.name", "node-1")] {
        assert_eq!(origin.resource.get(key), Some(&ResourceValue::Str(value.into())));
    }
}

#[test]
fn a_name_that_is_not_text_is_read_and_stored() {
    let mut rig = rig();
    let path = rig.path("logs").join(OsStr::from_bytes(b"caf\xe9\n.log"));
    for line in ["1\n", "2\n"] {
        append(&path, line);
        rig.run(1);
        rig.start();
    }
    assert_eq!(rig.distinct(), ["1", "2"]);
}

#[test]
fn descriptors_go_to_the_files_that_were_written_last() {
    let mut rig = Rig::of_files(Limits { handles: 8, ..Limits::default() }, &["logs/*.log"]);
    (0..40).for_each(|number| append(&rig.path(&format!("logs/{number}.log")), &format!("{number}\n")));
    rig.run(3);
    rig.received.clear();
    for name in ["logs/20.log", "logs/21.log", "logs/new.log"] {
        append(&rig.path(name), &format!("{name}\n"));
        (0..3).for_each(|_| rig.look(Duration::ZERO));
        fs::remove_file(rig.path(name)).unwrap();
    }
    rig.run(6);
    assert_eq!(rig.sorted_bodies("a"), ["logs/20.log", "logs/21.log", "logs/new.log"]);
}
