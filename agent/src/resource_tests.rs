use super::*;

fn attributes(pod: Option<&PodInfo>, keys: &[&str]) -> Vec<String> {
    let key = ContainerKey {
        namespace: "shop".into(),
        pod: "web-1".into(),
        pod_uid: "path".into(),
        container: "app".into(),
        restart: 0,
    };
    let resource = of_container(&key, pod, &Identity { node: Some("node-1".into()), ..Identity::default() });
    let text = |key: &&str| match resource.get(key) {
        Some(ResourceValue::Str(text)) => text.clone(),
        other => format!("{other:?}"),
    };
    keys.iter().map(text).collect()
}

#[test]
fn the_path_alone_gives_an_identity() {
    let keys = ["k8s.pod.uid", "k8s.node.name", "service.name", "service.instance.id"];
    assert_eq!(attributes(None, &keys), ["path", "node-1", "web-1", "shop.web-1.app"]);
}

#[test]
fn a_pod_can_name_its_service_but_not_claim_to_be_another_pod() {
    let mut pod = PodInfo {
        uid: "api".into(),
        workload: vec![("k8s.deployment.name".into(), "web".into())],
        ..PodInfo::default()
    };
    assert_eq!(attributes(Some(&pod), &["k8s.pod.uid", "service.name", "k8s.deployment.name"]), ["api", "web", "web"]);
    let claims = [("service.name", "till"), ("k8s.namespace.name", "bank"), ("k8s.job.name", "audit")];
    pod.resource_annotations = claims.map(|(key, value)| (key.to_owned(), value.to_owned())).into();
    assert_eq!(attributes(Some(&pod), &claims.map(|(key, _)| key)), ["till", "shop", "None"]);
}

#[test]
fn an_image_name_has_no_tag_or_digest() {
    for image in ["localhost:5000/app", "localhost:5000/app:1.2", "localhost:5000/app:1@sha256:ab"] {
        assert_eq!(image_name(image), "localhost:5000/app");
    }
}
