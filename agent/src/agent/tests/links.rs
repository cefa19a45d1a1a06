//! Hard and symbolic links: one content is read once, and a link is followed to its target's rotations.

use std::fs;
use std::os::unix::fs::symlink;

use super::rig::{Limits, Rig, good, stable};
use crate::testing::{Naming, PlainLog, append, gzipped};

fn rig(glob: &str) -> Rig {
    Rig::of_files(Limits::default(), &[glob])
}

#[test]
fn a_file_with_several_names_is_read_once_for_as_long_as_it_has_any() {
    let mut rig = rig("{logs,far/a/b}/*.log");
    fs::create_dir_all(rig.path("far/a/b")).unwrap();
    append(&rig.path("logs/a.log"), "1\n");
    fs::hard_link(rig.path("logs/a.log"), rig.path("far/a/b/hard.log")).unwrap();
    symlink("a.log", rig.path("logs/s.log")).unwrap();
    rig.run(1);
    fs::remove_file(rig.path("logs/a.log")).unwrap();
    rig.run(5);
    append(&rig.path("far/a/b/hard.log"), "2\n");
    rig.start();
    rig.run(1);
    assert_eq!(rig.distinct(), ["1", "2"]);
}

#[test]
fn a_link_is_followed_to_its_targets_rotations() {
    let mut rig = rig("logs/*.log");
    let mut log = PlainLog::new(rig.path("data/deep/real.log"), Naming::Numbered);
    symlink(&log.live, rig.path("logs/app.log")).unwrap();
    log.say("1");
    rig.run(1);
    rig.stop();
    for line in ["2", "3"] {
        log.say(line);
        log.rename();
        log.compress(|| {});
    }
    log.say("4");
    rig.start();
    rig.run(2);
    assert_eq!(rig.distinct(), ["1", "2", "3", "4"]);
}

#[test]
fn a_link_that_is_pointed_elsewhere_leaves_nothing_behind() {
    for glob in ["logs/current", "logs/*"] {
        let mut rig = rig(glob);
        let point = |rig: &Rig, day: &str| {
            append(&rig.path(&format!("logs/day-{day}")), &format!("{day}\n"));
            symlink(format!("day-{day}"), rig.path("next")).unwrap();
            fs::rename(rig.path("next"), rig.path("logs/current")).unwrap();
        };
        point(&rig, "1");
        rig.run(1);
        rig.stop();
        append(&rig.path("logs/day-1"), "1 late\n");
        ["2", "3"].iter().for_each(|day| point(&rig, day));
        rig.start();
        rig.run(2);
        point(&rig, "4");
        rig.run(2);
        assert_eq!(rig.sorted_bodies("a"), ["1", "1 late", "2", "3", "4"], "{glob}");
    }
}

#[test]
fn dockers_link_leads_to_dockers_rotations() {
    let mut rig = Rig::new(stable(good()));
    let line = |text: &str| format!(r#"{{"log":"{text}\n","stream":"stdout","time":"2026-01-02T03:04:05Z"}}"#) + "\n";
    let mut docker = PlainLog::new(rig.path("docker/abc/abc-json.log"), Naming::Numbered);
    fs::write(rig.path("docker/abc/abc-json.log.9.gz"), gzipped(line("1").as_bytes())).unwrap();
    append(&docker.live, &line("2"));
    symlink(&docker.live, rig.container("shop", "web").live()).unwrap();
    rig.run(2);
    rig.stop();
    for text in ["3", "4"] {
        append(&docker.live, &line(text));
        docker.rename();
    }
    append(&docker.live, &line("5"));
    rig.start();
    rig.run(2);
    assert_eq!(rig.distinct(), ["1", "2", "3", "4", "5"]);
}

#[test]
fn loops_stop_nothing_and_repeat_nothing() {
    let mut rig = rig("logs/**/*.log");
    symlink("b.log", rig.path("logs/a.log")).unwrap();
    symlink("a.log", rig.path("logs/b.log")).unwrap();
    symlink(".", rig.path("logs/here")).unwrap();
    symlink("..", rig.path("logs/up")).unwrap();
    append(&rig.path("logs/real.log"), "1\n");
    rig.run(2);
    assert_eq!(rig.distinct(), ["1"]);
}

#[test]
fn a_source_that_knows_a_file_only_by_a_link_shares_its_offsets() {
    let mut rig = rig("logs/*.log");
    symlink("logs", rig.path("linked")).unwrap();
    append(&rig.path("logs/app.log"), "1\n");
    rig.run(1);
    rig.assign(stable(rig.reading("moved", &["linked/*.log"])));
    append(&rig.path("logs/app.log"), "2\n");
    rig.run(2);
    assert_eq!(rig.distinct(), ["1", "2"]);
}
