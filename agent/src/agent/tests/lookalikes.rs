//! New content that resembles known content, and known content under a misleading name.

use std::fs;
use std::time::Duration;

use super::rig::{Limits, Rig, good, stable};
use crate::testing::{Naming, PlainLog, append};

fn start(glob: &str) -> (Rig, PlainLog) {
    let rig = Rig::of_files(Limits::default(), &[glob]);
    let log = PlainLog::new(rig.path("logs/app.log"), Naming::Numbered);
    (rig, log)
}

#[test]
fn a_plain_file_is_an_unpacked_gzip_only_if_its_checksum_says_so() {
    let header = "#".repeat(300);
    for (unpacked, expected) in [("old", vec![&header, "old"]), ("new", vec![&header, "old", &header, "new"])] {
        let (mut rig, mut log) = start("logs/app.log");
        [&header, "old"].iter().for_each(|line| log.say(line));
        log.rename();
        log.compress(|| {});
        log.truncate();
        rig.run(1);
        fs::remove_file(&log.rotated[0]).unwrap();
        append(&rig.path("logs/app.log.1"), &format!("{header}\n{unpacked}\n"));
        rig.run(4);
        assert_eq!(rig.distinct(), expected);
    }
}

#[test]
fn a_rotation_that_was_seen_before_its_live_file_does_not_take_that_files_copy() {
    for first in ["", "0\n"] {
        let (mut rig, mut log) = start("logs/*");
        append(&log.live, first);
        log.rename();
        rig.run(1);
        log.say("1");
        log.copy(|| {});
        rig.run(4);
        log.truncate();
        log.say("2");
        rig.run(4);
        assert_eq!(rig.distinct(), first.lines().chain(["1", "2"]).collect::<Vec<_>>());
    }
}

#[test]
fn a_rewritten_file_is_told_by_lines_that_differ_only_far_from_their_end() {
    let (mut rig, log) = start("logs/app.log");
    let lines = ["#", "1", "#", "2"].map(|start| format!("{start}{}", "-".repeat(3000)));
    for generation in lines.chunks(2) {
        log.truncate();
        generation.iter().for_each(|line| log.say(line));
        rig.run(2);
    }
    assert!(rig.distinct() == lines);
}

#[test]
fn what_is_written_again_after_a_file_was_seen_to_end_is_read_again() {
    for is_deleted in [false, true] {
        let (mut rig, log) = start("logs/app.log");
        let line = "done ".repeat(20);
        log.say(&line);
        rig.run(1);
        if is_deleted {
            fs::remove_file(&log.live).unwrap()
        } else {
            log.truncate()
        }
        rig.look(Duration::ZERO);
        log.say(&line);
        rig.run(4);
        assert_eq!(rig.distinct(), [&line, &line], "{is_deleted}");
    }
}

#[test]
fn a_containers_file_that_begins_like_a_forgotten_one_gets_other_ids() {
    let mut rig = Rig::new(stable(good()));
    let mut app = rig.container("shop", "web");
    let first = app.line("stdout F", "header");
    for second in ["1", "2"] {
        append(&app.live(), &first);
        app.say(second);
        rig.run(1);
        app.truncate();
        rig.run(5);
        assert_eq!(rig.files(), 0);
    }
    assert_eq!(rig.distinct(), ["header", "1", "header", "2"]);
}

#[test]
fn the_part_of_a_destroyed_line_does_not_take_the_id_of_the_whole() {
    let (mut rig, log) = start("logs/app.log");
    log.say("first half, second half");
    rig.look(Duration::ZERO);
    rig.save();
    rig.limits.job_bytes = 10;
    rig.read();
    rig.answer();
    rig.save();
    rig.limits.job_bytes = usize::MAX;
    rig.read();
    rig.answer();
    log.truncate();
    rig.start();
    rig.run(5);
    assert_eq!(rig.distinct(), ["first half, second half", "first half"]);
}
