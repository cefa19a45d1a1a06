//! Files of the `files` source that are renamed, gzipped, copied and truncated.

use std::fs::{self, File};
use std::io::Write;
use std::time::Duration;

use super::rig::{Limits, Rig};
use crate::testing::{Naming, PlainLog, append, gzipped};

#[derive(Clone, Copy, Debug, PartialEq)]
enum Agent {
    Running,
    Behind,
    /// Behind, and with no descriptor to spare.
    Starved,
    Stopped,
}

fn start(glob: &str, naming: Naming) -> (Rig, PlainLog) {
    let rig = Rig::of_files(Limits::default(), &[glob]);
    let log = PlainLog::new(rig.path("logs/app.log"), naming);
    (rig, log)
}

/// Writes four generations, with `rotate` between them, under every naming, glob and condition of the agent.
fn check_rotations(rotate: impl Fn(&mut PlainLog, &mut dyn FnMut())) {
    let agents = [Agent::Running, Agent::Behind, Agent::Starved, Agent::Stopped];
    for (naming, agent) in Naming::ALL.into_iter().flat_map(|naming| agents.map(|agent| (naming, agent))) {
        for glob in ["logs/app.log", "logs/*", "logs/**"] {
            let handles = if agent == Agent::Starved { 0 } else { usize::MAX };
            let mut rig = Rig::of_files(Limits { handles, ..Limits::default() }, &[glob]);
            let mut log = PlainLog::new(rig.path("logs/app.log"), naming);
            let header = "#".repeat(1000);
            let mut said = vec![header.clone(), "first".to_owned()];
            said.iter().for_each(|line| log.say(line));
            rig.run(1);
            if agent == Agent::Stopped {
                rig.stop();
            }
            let mut pause = || match agent {
                Agent::Running => rig.run(1),
                Agent::Behind | Agent::Starved => rig.look(Duration::from_millis(100)),
                Agent::Stopped => {}
            };
            for generation in 0..3 {
                let lines = [format!("late {generation}"), header.clone(), format!("early {generation}")];
                log.say(&lines[0]);
                rotate(&mut log, &mut pause);
                lines[1..].iter().for_each(|line| log.say(line));
                said.extend(lines);
                pause();
            }
            if agent == Agent::Stopped {
                rig.start();
            }
            rig.run(4);
            let short = |line: &str| line.chars().take(8).collect::<String>();
            let [mut received, mut said] =
                [rig.distinct().into_iter().map(short).collect::<Vec<_>>(), said.iter().map(|it| short(it)).collect()];
            // Matched files in another folder that were never seen under the live name are logs of their own.
            if (glob, naming) == ("logs/**", Naming::Subfolder) {
                [&mut received, &mut said].iter_mut().for_each(|lines| lines.sort());
            }
            assert_eq!((received, rig.books().file_bytes_lost), (said, 0), "{naming:?} {agent:?} {glob}");
        }
    }
}

#[test]
fn renamed_files_are_read_once_and_in_order() {
    check_rotations(|log, _| log.rename());
}

#[test]
fn gzipped_files_are_read_once_and_in_order() {
    check_rotations(|log, pause| {
        log.rename();
        log.compress(pause);
    });
}

#[test]
fn files_that_are_gzipped_one_rotation_later_are_read_once_and_in_order() {
    check_rotations(|log, pause| {
        log.compress(pause);
        log.rename();
    });
}

#[test]
fn copied_and_truncated_files_are_read_once_and_in_order() {
    check_rotations(|log, pause| {
        log.copy(pause);
        log.truncate();
    });
}

#[test]
fn copied_truncated_and_gzipped_files_are_read_once_and_in_order() {
    check_rotations(|log, pause| {
        log.copy(&mut *pause);
        log.truncate();
        log.compress(pause);
    });
}

#[test]
fn known_content_is_found_under_any_name() {
    for name in ["logs/app.log.old", "logs/unrelated", "logs/other.log", "logs/a/b/done.txt", "elsewhere/app.log"] {
        for way in ["rename", "gzip", "copy"] {
            let (mut rig, log) = start("logs/*.log", Naming::Numbered);
            let first = "1".repeat(100);
            log.say(&first);
            rig.run(1);
            rig.stop();
            log.say("2");
            let (to, bytes) = (rig.path(name), fs::read(&log.live).unwrap());
            fs::create_dir_all(to.parent().unwrap()).unwrap();
            match way {
                "rename" => fs::rename(&log.live, to),
                "gzip" => fs::write(to.with_added_extension("gz"), gzipped(&bytes)).and(fs::remove_file(&log.live)),
                _ => fs::write(to, bytes).map(|()| log.truncate()),
            }
            .unwrap();
            log.say("3");
            rig.start();
            rig.run(3);
            assert_eq!(rig.distinct(), [&first, "2", "3"], "{name} {way}");
        }
    }
}

#[test]
fn an_open_file_is_followed_however_far_it_moves() {
    let (mut rig, log) = start("logs/*.log", Naming::Numbered);
    log.say("1");
    rig.run(1);
    fs::create_dir_all(rig.path("a/b/c")).unwrap();
    fs::rename(&log.live, rig.path("a/b/c/d")).unwrap();
    rig.run(5);
    append(&rig.path("a/b/c/d"), "2\n");
    rig.run(1);
    assert_eq!(rig.distinct(), ["1", "2"]);
}

#[test]
fn one_rotation_with_an_unusual_name_shows_where_the_others_are() {
    let (mut rig, log) = start("logs/app.log", Naming::Numbered);
    log.say("1");
    rig.run(1);
    rig.stop();
    for (name, line) in [("logs/part-8.txt", "2"), ("logs/part-9.txt", "3"), ("logs/part-10.txt", "4")] {
        fs::rename(&log.live, rig.path(name)).unwrap();
        log.say(line);
    }
    rig.start();
    rig.run(3);
    assert_eq!(rig.distinct(), ["1", "2", "3", "4"]);
}

#[test]
fn lines_between_a_copy_and_its_truncation_are_read_in_time_or_counted() {
    for (is_behind, sees_copy) in [(false, true), (true, true), (true, false)] {
        let (mut rig, mut log) = start("logs/app.log", if sees_copy { Naming::Numbered } else { Naming::Subfolder });
        let first = "1".repeat(if sees_copy { 1 } else { 300 });
        log.say(&first);
        rig.run(1);
        log.say("2");
        log.copy(|| {});
        log.say("3");
        if is_behind {
            rig.look(Duration::ZERO)
        } else {
            rig.run(1)
        }
        log.truncate();
        log.compress(|| {});
        let compressed = File::open(&log.rotated[0]).unwrap();
        compressed.set_modified(rig.agent.node().get(0).unwrap().0.files[0].modified()).unwrap();
        log.say("4");
        rig.run(4);
        let expected = if is_behind { (vec![&first, "2", "4"], 2) } else { (vec![&first, "2", "3", "4"], 0) };
        assert_eq!((rig.distinct(), rig.books().file_bytes_lost), expected, "{is_behind} {sees_copy}");
    }
}

#[test]
fn a_writer_that_does_not_append_leaves_a_hole_that_hides_nothing() {
    let (mut rig, mut log) = start("logs/*", Naming::Numbered);
    let mut writer = File::create(&log.live).unwrap();
    let lines: Vec<_> = (0..8).map(|number| format!("{number:0300}")).collect();
    for pair in lines.chunks(2) {
        writeln!(writer, "{}", pair[0]).unwrap();
        rig.run(1);
        writeln!(writer, "{}", pair[1]).unwrap();
        log.copy(|| rig.look(Duration::ZERO));
        log.truncate();
    }
    rig.run(3);
    assert_eq!(rig.distinct(), lines);
}

#[test]
fn a_truncation_is_counted_and_starts_again_even_if_the_file_has_regrown() {
    let (mut rig, log) = start("logs/app.log", Naming::Numbered);
    let header = "#".repeat(5000);
    for line in ["a", "bb", "c"] {
        log.truncate();
        log.say(&header);
        log.say(line);
        rig.run(5);
    }
    assert_eq!(rig.distinct(), [&header, "a", &header, "bb", &header, "c"]);
    assert_eq!((rig.agent.node().snapshot().trouble.truncations, rig.files()), (2, 1));
}

#[test]
fn a_read_that_comes_after_a_truncation_takes_nothing_from_the_new_content() {
    let (mut rig, log) = start("logs/app.log", Naming::Numbered);
    let header = "#".repeat(300);
    log.say(&header);
    rig.run(1);
    log.say("old");
    rig.look(Duration::ZERO);
    log.truncate();
    log.say(&header);
    log.say("newer");
    rig.read();
    rig.run(6);
    assert_eq!((rig.distinct(), rig.books().file_bytes_lost), (vec![&header, &header, "newer"], 4));
}

#[test]
fn a_gzip_that_is_written_slowly_is_read_as_it_grows() {
    let mut rig = Rig::of_files(Limits::default(), &["logs/*.gz"]);
    let lines: Vec<_> = (0..3000).map(|number| number.to_string()).collect();
    let bytes = gzipped((lines.join("\n") + "\n").as_bytes());
    let mut file = File::create(rig.path("logs/upload.gz")).unwrap();
    let (first, rest) = bytes.split_at(1);
    for part in [first].into_iter().chain(rest.chunks(rest.len() / 3)) {
        file.write_all(part).unwrap();
        rig.run(1);
    }
    assert_eq!(rig.distinct(), lines);
    assert_eq!(rig.books().file_bytes_lost, 0);
}

#[test]
fn rotations_from_before_the_first_start_are_read_only_if_they_match() {
    for (glob, expected) in [("logs/app.log", &["3", "4", "5"][..]), ("logs/*", &["1", "2", "3", "4", "5"])] {
        let (mut rig, mut log) = start("nothing", Naming::Numbered);
        for line in ["1", "2"] {
            log.say(line);
            log.compress(|| {});
            log.rename();
        }
        log.say("3");
        rig.assign(super::rig::stable(rig.reading("first", &[glob])));
        rig.run(2);
        rig.stop();
        for line in ["4", "5"] {
            log.compress(|| {});
            log.rename();
            log.say(line);
        }
        rig.start();
        rig.run(2);
        assert_eq!(rig.distinct(), expected);
    }
}

#[test]
fn a_file_that_appears_and_rotates_while_the_agent_is_stopped_is_read_whole() {
    let mut rig = Rig::of_files(Limits::default(), &["logs/*.log"]);
    rig.stop();
    let mut log = PlainLog::new(rig.path("logs/app.log"), Naming::Numbered);
    log.say("1");
    log.rename();
    log.say("2");
    rig.start();
    rig.run(2);
    assert_eq!(rig.distinct(), ["1", "2"]);
}
