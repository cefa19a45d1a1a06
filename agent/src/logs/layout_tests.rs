use super::*;

#[test]
fn a_glob_leads_through_only_the_folders_that_can_hold_a_match() {
    let cases: [(&str, &str, &[&str]); 7] = [
        ("/var/log/syslog", "/var/log", &[]),
        ("/*.log", "/", &[]),
        ("/logs/app-*/{a,b}/*.log", "/logs", &["/logs/app-*", "/logs/app-*/{a,b}"]),
        ("/logs/**/*.log", "/logs", &["/logs/**"]),
        ("/logs/*/**", "/logs", &["/logs/*", "/logs/*/**"]),
        ("/logs/{a/b,c}/x.log", "/logs", &["/logs/**"]),
        ("/**/x.log", "/", &["/**"]),
    ];
    for (glob, root, folders) in cases {
        let found = way_to(glob);
        assert_eq!((found.0.as_path(), found.1), (Path::new(root), folders.iter().map(|it| it.to_string()).collect()));
    }
}
