use super::*;

const SHOP: &str = "\
apiVersion: lockrise.dev/v1alpha1
kind: ClusterPipeline
metadata: {name: shop}
spec:
  sources:
    - podLogs: {}
  sinks:
    - name: backend
      otlp: {endpoint: 'http://backend:4318', compression: None}
";

fn refusal(text: &str) -> String {
    parse(text).unwrap_err().to_string()
}

#[test]
fn a_file_as_editors_save_it_reads_like_a_clean_one() {
    let clean = parse(SHOP).unwrap();
    assert_eq!(clean[0].name, "clusterpipeline/shop");
    for variant in [
        SHOP.replace('\n', "\r\n"),
        format!("\u{feff}{SHOP}"),
        format!("---\n# nothing\n---\n{SHOP}---\n"),
        format!("apiVersion: v1\nkind: Namespace\nmetadata: {{name: shop}}\n---\n{SHOP}"),
        format!("{SHOP}  processors:\n    # - parseJson: {{}}\n"),
        SHOP.replace("None", "none"),
    ] {
        assert_eq!(parse(&variant).unwrap(), clean, "{variant}");
    }
}

#[test]
fn a_list_is_opened() {
    let object: Value = serde_saphyr::from_str(SHOP).unwrap();
    let list = serde_json::json!({"apiVersion": "v1", "kind": "List", "items": [object]});
    assert_eq!(parse(&list.to_string()).unwrap(), parse(SHOP).unwrap());
}

#[test]
fn a_near_miss_is_never_skipped_in_silence() {
    assert!(refusal(&SHOP.replace("ClusterPipeline", "ClusterPipline")).contains("kind: is \"ClusterPipline\""));
    assert!(refusal(&SHOP.replace("v1alpha1", "v1")).contains("apiVersion: is \"lockrise.dev/v1\""));
    assert!(refusal(&format!("{SHOP}processors: []\n")).contains("processors: unknown field"));
    assert!(refusal(&format!("{SHOP}---\n{SHOP}")).contains("earlier pipeline"));
    assert!(refusal(&format!("{SHOP}  sinks: []\n")).contains("duplicate"));
    assert!(refusal("").contains("no ClusterPipeline"));
}
