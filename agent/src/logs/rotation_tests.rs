use super::*;

fn is_rotation(name: &str, base: &str) -> bool {
    bases(&Path::new("/logs").join(name)).contains(&Path::new("/logs").join(base))
}

#[test]
fn the_usual_names_are_rotations() {
    let suffixes =
        [".1", ".12.gz", ".gz", "-20260102", ".2026-01-02_15", ".20260102-150405.gz", ".old", "-2026010203.backup"];
    let dated = ["app-2026-01-02.log", "app.2026-01-02.3.log.gz", "app-2026-01-02T15-04-05.000.log"];
    for name in suffixes.map(|suffix| format!("app.log{suffix}")).into_iter().chain(dated.map(String::from)) {
        assert!(is_rotation(&name, "app.log"), "{name}");
    }
    assert!(is_rotation("syslog.1", "syslog") && is_rotation("messages-20260102", "messages"));
}

#[test]
fn neighbours_are_not() {
    for name in ["app.log", "app-2.log", "app2.log", "app-error.log", "app.log.lock", "app.log.1.tmp", ".gz", ".1"] {
        assert!(!is_rotation(name, "app.log"), "{name}");
    }
    assert!(!is_rotation("node-2", "node"));
}

#[test]
fn numbers_count_backwards_and_dates_forwards() {
    for names in [["a.log.10.gz", "a.log.2", "a.log"], ["a-2026-01-02-9.log.gz", "a-2026-01-02-10.log", "a.log"]] {
        assert!(names.map(|name| age(Path::new(name))).is_sorted_by(|a, b| a < b), "{names:?}");
    }
}

#[test]
fn a_series_keeps_the_numbers_of_the_live_name() {
    let series = Series::of(Path::new("app1.3.log.gz"), Path::new("app1.log"));
    let names = ["app1.12.log", "app1.2.log.gz", "app2.3.log", "app1.log"];
    assert_eq!(names.map(|name| series.includes(Path::new(name))), [true, true, false, false]);
}
