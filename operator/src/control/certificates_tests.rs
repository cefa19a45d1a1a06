use std::sync::Arc;

use k8s_openapi::ByteString;
use rustls::client::WebPkiServerVerifier;
use rustls::client::danger::ServerCertVerifier;
use rustls::pki_types::pem::PemObject;
use rustls::pki_types::{CertificateDer, UnixTime};

use super::*;

fn secret(certificate: &str, key: &str) -> Secret {
    let data = [(CA_CERTIFICATE_KEY, certificate), (CA_PRIVATE_KEY, key)];
    let data = data.map(|(name, text)| (name.to_owned(), ByteString(text.into())));
    Secret { data: Some(data.into()), ..Secret::default() }
}

fn is_trusted(authority: &Authority, server: &str, host: &'static str) -> bool {
    let der = |pem: &str| CertificateDer::from_pem_slice(pem.as_bytes()).unwrap();
    let mut roots = rustls::RootCertStore::empty();
    roots.add(der(&authority.certificate)).unwrap();
    #[allow(deprecated, reason = "ring is the one provider that the product is built with")]
    let provider = Arc::new(rustls::crypto::ring::default_provider());
    let verifier = WebPkiServerVerifier::builder_with_provider(Arc::new(roots), provider).build().unwrap();
    verifier.verify_server_cert(&der(server), &[], &host.try_into().unwrap(), &[], UnixTime::now()).is_ok()
}

#[test]
fn a_restarted_operator_is_trusted_under_its_own_name_only() {
    let first = Authority::generate().unwrap();
    let restarted = Authority::read(&secret(&first.certificate, &first.key.serialize_pem())).unwrap();
    let (server, _) = restarted.issue("operator.logging.svc").unwrap();
    assert!(is_trusted(&first, &server, "operator.logging.svc"));
    assert!(!is_trusted(&first, &server, "other.logging.svc"));
    assert!(!is_trusted(&Authority::generate().unwrap(), &server, "operator.logging.svc"));
}

#[test]
fn a_damaged_secret_is_not_used() {
    assert!(Authority::read(&secret("", "not a key")).is_none());
    assert!(Authority::read(&Secret::default()).is_none());
}
