//! The operator's own CA: its key is in a Secret, and agents find its certificate in a ConfigMap.
//!
//! The server's key is made at each start and never leaves memory. Nothing expires: to replace the CA, delete the
//! Secret and restart the operator.

use futures::StreamExt;
use k8s_openapi::api::core::v1::{ConfigMap, Secret};
use kube::Api;
use kube::api::{Patch, PatchParams};
use kube::runtime::watcher::Config;
use rcgen::{
    BasicConstraints, CertificateParams, DistinguishedName, DnType, ExtendedKeyUsagePurpose, IsCa, Issuer, KeyPair,
    KeyUsagePurpose,
};
use serde_json::{Value, json};
use tonic::transport::Identity;

use crate::settings::{CA_CERTIFICATE_KEY, CA_OBJECT};
use crate::watch::{Change, changes};
use crate::{Context, MANAGER};

const CA_PRIVATE_KEY: &str = "ca.key";
const RETRY: std::time::Duration = std::time::Duration::from_secs(2);

struct Authority {
    certificate: String,
    key: KeyPair,
}

/// Loads or makes the CA, keeps it published, and returns the control server's identity.
pub async fn establish(Context { client, settings, .. }: &Context) -> anyhow::Result<Identity> {
    let secrets = Api::<Secret>::namespaced(client.clone(), &settings.namespace);
    // At installation, the operator may be running before its role is.
    let stored = until_it_works("read the CA", || secrets.get_opt(CA_OBJECT)).await;
    let authority = match stored.as_ref().and_then(Authority::read) {
        Some(authority) => authority,
        None => {
            tracing::info!("there is no usable CA, so a new one is made");
            let authority = Authority::generate()?;
            let data =
                json!({CA_CERTIFICATE_KEY: authority.certificate, CA_PRIVATE_KEY: authority.key.serialize_pem()});
            secrets.patch(CA_OBJECT, &applying(), &Patch::Apply(manifest("Secret", "stringData", data))).await?;
            authority
        }
    };
    let config_maps = Api::namespaced(client.clone(), &settings.namespace);
    tokio::spawn(keep_published(config_maps, authority.certificate.clone()));
    let (certificate, key) = authority.issue(&settings.control_host())?;
    Ok(Identity::from_pem(certificate, key))
}

/// No agent can start without the ConfigMap, so it is put back whenever it is changed or deleted.
async fn keep_published(api: Api<ConfigMap>, certificate: String) {
    let wanted = Patch::Apply(manifest("ConfigMap", "data", json!({CA_CERTIFICATE_KEY: certificate})));
    let params = applying();
    let mut changes = changes(api.clone(), Config::default().fields(&format!("metadata.name={CA_OBJECT}")));
    let mut is_published = false;
    while let Some(change) = changes.next().await {
        match change {
            Change::Put(found) => {
                is_published = found.data.unwrap_or_default().get(CA_CERTIFICATE_KEY) == Some(&certificate)
            }
            Change::Gone(_) => is_published = false,
            Change::Complete => {}
        }
        if !is_published {
            until_it_works("publish the CA", || api.patch(CA_OBJECT, &params, &wanted)).await;
        }
    }
}

async fn until_it_works<T, F: Future<Output = kube::Result<T>>>(task: &str, attempt: impl Fn() -> F) -> T {
    loop {
        match attempt().await {
            Ok(value) => return value,
            Err(error) => tracing::warn!(%error, "could not {task}, and will try again"),
        }
        tokio::time::sleep(RETRY).await;
    }
}

fn applying() -> PatchParams {
    PatchParams::apply(MANAGER).force()
}

fn manifest(kind: &str, field: &str, data: Value) -> Value {
    let labels = json!({"app.kubernetes.io/name": "lockrise", "app.kubernetes.io/managed-by": MANAGER});
    json!({"apiVersion": "v1", "kind": kind, "metadata": {"name": CA_OBJECT, "labels": labels}, field: data})
}

impl Authority {
    fn generate() -> Result<Self, rcgen::Error> {
        let key = KeyPair::generate()?;
        Ok(Self { certificate: Self::params().self_signed(&key)?.pem(), key })
    }

    fn read(secret: &Secret) -> Option<Self> {
        let text = |key| String::from_utf8(secret.data.as_ref()?.get(key)?.0.clone()).ok();
        Some(Self { certificate: text(CA_CERTIFICATE_KEY)?, key: KeyPair::from_pem(&text(CA_PRIVATE_KEY)?).ok()? })
    }

    /// A stored certificate is never parsed, so the name here must stay the same in every release.
    fn params() -> CertificateParams {
        let mut params = CertificateParams::default();
        params.distinguished_name = common_name("Lockrise control CA");
        params.is_ca = IsCa::Ca(BasicConstraints::Constrained(0));
        params.key_usages = vec![KeyUsagePurpose::KeyCertSign];
        params
    }

    /// A server's certificate and key, in PEM.
    fn issue(&self, host: &str) -> Result<(String, String), rcgen::Error> {
        let mut params = CertificateParams::new([host.to_owned()])?;
        params.distinguished_name = common_name(MANAGER);
        params.extended_key_usages = vec![ExtendedKeyUsagePurpose::ServerAuth];
        let key = KeyPair::generate()?;
        Ok((params.signed_by(&key, &Issuer::new(Self::params(), &self.key))?.pem(), key.serialize_pem()))
    }
}

fn common_name(name: &str) -> DistinguishedName {
    let mut distinguished = DistinguishedName::new();
    distinguished.push(DnType::CommonName, name);
    distinguished
}

#[cfg(test)]
#[path = "certificates_tests.rs"]
mod tests;
