use k8s_openapi::api::apps::v1::DaemonSet;

use super::*;

fn built(name: &str, spec: Value) -> Result<Value, FieldError> {
    let address = ([127, 0, 0, 1], 0).into();
    let settings = Settings {
        namespace: "logging".to_owned(),
        agent_image: "lockrise:1".to_owned(),
        agent_pull_policy: "IfNotPresent".to_owned(),
        control_addr: address,
        admin_addr: address,
    };
    let mut fleet = DynamicObject::new(name, &kinds::fleet()).data(json!({"spec": spec}));
    fleet.metadata.uid = Some("uid".to_owned());
    let daemon_set = build(&fleet, &settings)?;
    let typed: DaemonSet = serde_json::from_value(daemon_set.clone()).unwrap_or_else(|error| panic!("{error}"));
    assert_eq!(json!(typed), daemon_set, "a key is unknown to Kubernetes");
    Ok(daemon_set)
}

#[test]
fn the_default_agent_is_confined_and_finds_its_operator() {
    let daemon_set = built("edge", Value::Null).unwrap();
    assert_eq!(daemon_set["metadata"]["name"], "lockrise-agent-edge");
    assert_eq!(daemon_set["metadata"]["ownerReferences"][0]["uid"], "uid");
    let pod = &daemon_set["spec"]["template"]["spec"];
    assert_eq!(pod["volumes"][1]["hostPath"]["path"], "/var/lib/lockrise/edge");
    let agent = &pod["containers"][0];
    assert_eq!(agent["image"], "lockrise:1");
    assert_eq!(agent["args"][2], "https://lockrise-operator.logging.svc:9443");
    assert_eq!(agent["resources"]["limits"]["memory"], "512Mi");
    assert_eq!(agent["securityContext"]["capabilities"], json!({"drop": ["ALL"]}));
    assert_eq!(agent["volumeMounts"][0], json!({"name": "pod-logs", "mountPath": "/var/log/pods", "readOnly": true}));
}

#[test]
fn every_setting_reaches_the_pod() {
    let spec = json!({
        "image": "other:2",
        "imagePullPolicy": "never",
        "resources": {"limits": {"cpu": 2}},
        "storage": {"hostPath": "/data/"},
        "nodeSelector": {"pool": "edge"},
        "tolerations": [{"key": "edge", "operator": "Exists"}],
        "priorityClassName": "high",
    });
    let pod = &built("edge", spec.clone()).unwrap()["spec"]["template"]["spec"];
    let agent = &pod["containers"][0];
    assert_eq!((&agent["image"], &agent["imagePullPolicy"]), (&json!("other:2"), &json!("Never")));
    assert_eq!(agent["resources"], json!({"limits": {"cpu": "2"}, "requests": {}}));
    assert_eq!(pod["volumes"][1]["hostPath"]["path"], "/data/edge");
    assert_eq!(pod["nodeSelector"], json!({"pool": "edge", "kubernetes.io/os": "linux"}));
    assert_eq!((&pod["tolerations"], &pod["priorityClassName"]), (&spec["tolerations"], &json!("high")));
}

#[test]
fn a_name_must_fit_a_label() {
    assert_eq!(built(&"a".repeat(64), Value::Null).unwrap_err().path, "metadata.name");
}
