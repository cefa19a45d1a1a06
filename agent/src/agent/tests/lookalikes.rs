//! New content that resembles known content, and known content under a misleading name.

use std::fs::{self, File};
use std::time::Duration;

use super::rig::{Limits, Rig, good, stable};
use crate::testing::{Naming, PlainLog, append, gzipped};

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
fn a_rotation_that_was_seen_before_its_live_file_is_followed_into_a_later_numbers_gzip() {
    let (mut rig, mut log) = start("logs/*");
    log.say("0");
    log.rename();
    rig.run(1);
    log.say("1");
    rig.run(1);
    rig.stop();
    log.rename();
    log.compress(|| {});
    log.say("2");
    rig.start();
    rig.run(4);
    assert_eq!(rig.bodies("a"), ["0", "1", "2"]);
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
fn a_copy_is_not_put_down_to_content_that_was_truncated_during_the_look() {
    let mut rig = Rig::of_files(Limits::default(), &["logs/app.log", "other/last.log"]);
    let mut log = PlainLog::new(rig.path("logs/app.log"), Naming::Dated);
    let last = PlainLog::new(rig.path("other/last.log"), Naming::Dated).live;
    log.say("1");
    log.copy(|| {});
    rig.run(2);
    append(&rig.path("logs/app.log.old"), "");
    let mut visits = 0;
    rig.look_amid(Duration::ZERO, &mut |folder| {
        // The second time, the first log has been followed but its rotations have not been looked at.
        visits += usize::from(Some(folder) == last.parent());
        if visits == 2 && log.rotated.len() == 1 {
            log.truncate();
            log.say("2");
            log.copy(|| {});
        }
    });
    log.truncate();
    log.say("3");
    rig.run(4);
    assert_eq!(rig.distinct(), ["1", "2", "3"]);
}

#[test]
fn a_truncated_file_does_not_take_the_rotation_of_a_neighbour_with_the_same_header() {
    let header = "#".repeat(300);
    for own_lines in [&[][..], &["a long line"]] {
        let (mut rig, log) = start("logs/*.log");
        append(&rig.path("logs/other.log"), "");
        [header.as_str()].iter().chain(own_lines).for_each(|line| log.say(line));
        rig.run(1);
        let (rotation, written) = (rig.path("logs/other.log.1.gz"), fs::metadata(&log.live).unwrap().modified());
        fs::write(&rotation, gzipped(format!("{header}\nb\n").as_bytes())).unwrap();
        File::open(rotation).unwrap().set_modified(written.unwrap()).unwrap();
        log.truncate();
        rig.run(4);
        assert_eq!(rig.distinct(), [&[header.as_str()], own_lines, &[&header, "b"]].concat());
    }
}

#[test]
fn a_rotation_that_moves_during_a_look_is_not_read_again() {
    let mut rig = Rig::of_files(Limits { handles: 0, ..Limits::default() }, &["logs/*"]);
    let mut log = PlainLog::new(rig.path("logs/app.log"), Naming::Numbered);
    let lines: Vec<_> = (0..40).map(|number| number.to_string()).collect();
    std::thread::scope(|scope| {
        let writer = scope.spawn(|| {
            for line in &lines {
                log.say(line);
                log.rename();
                log.truncate();
            }
        });
        while !writer.is_finished() {
            rig.run(1);
        }
    });
    rig.run(6);
    let mut expected: Vec<_> = lines.iter().map(String::as_str).collect();
    expected.sort_unstable();
    assert_eq!(rig.sorted_bodies("a"), expected);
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
