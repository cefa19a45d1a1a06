//! Secrets from the manifest file, and the `file` sink.

use std::fs::{self, File};

use rustix::process::Signal;
use serde_json::Value;

use crate::backend::Backend;
use crate::numbered;
use crate::process::{Setup, eventually};

fn pipeline(name: &str, sink: &str) -> String {
    let head = format!("apiVersion: lockrise.dev/v1alpha1\nkind: ClusterPipeline\nmetadata: {{name: {name}}}");
    format!("---\n{head}\nspec: {{sources: [podLogs: {{}}], sinks: [{{name: out, {sink}}}]}}\n")
}

fn bodies(json_lines: &str) -> Vec<String> {
    let list = |value: &Value| value.as_array().unwrap().clone();
    let requests = json_lines.lines().map(|line| serde_json::from_str::<Value>(line).unwrap());
    let scopes = requests.flat_map(|it| list(&it["resourceLogs"])).flat_map(|it| list(&it["scopeLogs"]));
    scopes.flat_map(|it| list(&it["logRecords"])).map(|it| it["body"]["stringValue"].as_str().unwrap().into()).collect()
}

#[test]
fn a_secret_is_awaited_and_rotated_and_never_written_down() {
    let backend = Backend::start();
    let setup = Setup::new(&backend, "[]");
    let header = "{name: Authorization, prefix: 'Bearer ', secretKeyRef: {name: backend, key: token}}";
    let sink = format!("otlp: {{endpoint: 'http://{}', protocol: GRPC, headers: [{header}]}}", backend.address);
    fs::write(setup.path("pipeline.yaml"), pipeline("test", &sink)).unwrap();
    let agent = setup.start();
    setup.write("web", &numbered(0..1));
    eventually("a failure", || agent.metric("sink_failing") == 1);
    assert!(setup.log().contains("key token of Secret backend is not in the file"));

    for token in ["hunter2-first", "hunter2-second"] {
        let secret =
            format!("{{apiVersion: v1, kind: Secret, metadata: {{name: backend}}, stringData: {{token: {token}}}}}");
        fs::write(setup.path("pipeline.yaml"), format!("{}---\n{secret}\n", pipeline("test", &sink))).unwrap();
        agent.signal(Signal::HUP);
        eventually("the token", || {
            setup.write("web", &numbered(1..2));
            backend.authorization() == format!("Bearer {token}")
        });
    }
    assert_eq!(backend.bodies()[0], "line 0");
    let metrics = agent.get("/metrics").1;
    assert!(agent.end(Signal::TERM).success());
    let state = String::from_utf8_lossy(&fs::read(setup.path("state/state")).unwrap()).into_owned();
    assert!(state.contains("secretKeyRef"), "the assignment is stored, and can be read");
    assert!([state, metrics, setup.log()].iter().all(|text| !text.contains("hunter2")));
}

#[test]
fn pipelines_share_a_file_and_standard_output() {
    let setup = Setup::new(&Backend::start(), "[]");
    let sinks = ["file: {}", "file: {path: '-'}", "file: {path: out.jsonl}", "file: {path: ./out.jsonl}"];
    let manifest: String = sinks.iter().zip(["a", "b", "c", "d"]).map(|(sink, name)| pipeline(name, sink)).collect();
    fs::write(setup.path("pipeline.yaml"), manifest).unwrap();
    setup.write("web", &numbered(0..5000));

    // A pipe takes a long line in many pieces.
    let (mut pipe, stdout) = std::io::pipe().unwrap();
    let mut copy = File::create(setup.path("stdout")).unwrap();
    let copying = std::thread::spawn(move || std::io::copy(&mut pipe, &mut copy));
    let agent = setup.start_with_stdout(stdout.into());
    agent.settled(4 * 5000);
    assert!(agent.end(Signal::TERM).success());
    copying.join().unwrap().unwrap();

    let mut twice = [numbered(0..5000), numbered(0..5000)].concat();
    twice.sort();
    for output in ["stdout", "out.jsonl"] {
        let mut found = bodies(&fs::read_to_string(setup.path(output)).unwrap());
        found.sort();
        assert!(found == twice, "{output}");
    }
}
