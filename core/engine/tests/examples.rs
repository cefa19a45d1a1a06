//! The manifests that users copy are valid.

use lockrise_api::manifest;
use lockrise_engine::Program;

#[test]
fn every_example_compiles() {
    let files: Vec<_> = std::fs::read_dir(concat!(env!("CARGO_MANIFEST_DIR"), "/../../examples")).unwrap().collect();
    assert!(!files.is_empty());
    for path in files.into_iter().map(|file| file.unwrap().path()).filter(|path| path.is_file()) {
        for pipeline in manifest::parse(&std::fs::read_to_string(&path).unwrap()).unwrap().pipelines {
            assert_eq!(Program::compile(&pipeline.spec.revision()).err(), None, "{path:?}");
        }
    }
}
