//! What the tools that gate a deployment make of an object. Each verdict comes from the tool's own code.

use anyhow::{Context, Result, ensure};
use serde_json::{Value, json};

use super::program::{in_repository, run};
use crate::wait;

/// Waits until `kubectl wait`, kstatus and Argo CD's check agree with `expected`, in this order.
/// `namespace` takes the records of some Helm releases.
pub fn await_verdicts(reference: &str, namespace: &str, expected: (bool, &str, &str)) -> Result<()> {
    wait::until(&format!("the verdicts on {reference} to be {expected:?}"), || {
        let object: Value = serde_json::from_str(&run("kubectl", &["get", reference, "--output=json"], "")?)?;
        let is_ready = run("kubectl", &["wait", "--for=condition=Ready", "--timeout=0", reference], "").is_ok();
        let (kstatus, argo_cd) = (kstatus(&object, namespace)?, argo_cd(&object)?);
        ensure!(
            (is_ready, kstatus.as_str(), argo_cd.as_str()) == expected,
            "{is_ready}, {kstatus}, {argo_cd}: {object:#}"
        );
        Ok(())
    })
}

/// Helm 4 waits with Flux's own kstatus library. Its chart here names the object, and sets nothing of its spec.
fn kstatus(object: &Value, namespace: &str) -> Result<String> {
    let (chart, release) = (tempfile::tempdir()?, format!("health-{:08x}", fastrand::u32(..)));
    let metadata = json!({"name": object["metadata"]["name"]});
    let manifest = json!({"apiVersion": object["apiVersion"], "kind": object["kind"], "metadata": metadata});
    std::fs::create_dir(chart.path().join("templates"))?;
    std::fs::write(chart.path().join("templates/object.yaml"), manifest.to_string())?;
    std::fs::write(chart.path().join("Chart.yaml"), "{apiVersion: v2, name: health, version: 1.0.0}")?;
    let adopt = ["--take-ownership", "--force-conflicts", "--disable-openapi-validation"];
    let install =
        ["install", &release, &chart.path().to_string_lossy(), "--namespace", namespace, "--wait", "--timeout=1s"];
    let Err(error) = run("helm", &[&install[..], &adopt].concat(), "") else { return Ok("Current".to_owned()) };
    let complaint = error.to_string();
    let (_, status) = complaint.split_once("status: ").context(error)?;
    Ok(status.chars().take_while(char::is_ascii_alphabetic).collect())
}

/// Runs the shipped check as Argo CD does: in Lua 5.1, with the object in `obj` and no libraries.
pub fn argo_cd(object: &Value) -> Result<String> {
    let script = lua(&in_repository("examples/gitops/argocd-health.lua").into());
    let program = format!(
        "local check = setfenv(assert(loadfile({script})), {{obj = {}, ipairs = ipairs}})
         local health = check()
         assert(#health.message > 0)
         io.write(health.status)",
        lua(object)
    );
    run("lua5.1", &["-"], &program)
}

fn lua(value: &Value) -> String {
    let table = |entries: Vec<String>| format!("{{{}}}", entries.join(","));
    match value {
        Value::Null => "nil".to_owned(),
        Value::Bool(_) | Value::Number(_) => value.to_string(),
        Value::String(text) => format!("'{}'", text.bytes().map(|byte| format!("\\{byte:03}")).collect::<String>()),
        Value::Array(items) => table(items.iter().map(lua).collect()),
        Value::Object(fields) => {
            table(fields.iter().map(|(key, field)| format!("[{}]={}", lua(&key.as_str().into()), lua(field))).collect())
        }
    }
}
