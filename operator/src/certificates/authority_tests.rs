use std::sync::Arc;
use std::time::SystemTime;

use k8s_openapi::api::core::v1::Secret;
use rustls::client::WebPkiServerVerifier;
use rustls::client::danger::ServerCertVerifier;
use rustls::pki_types::pem::PemObject;
use rustls::pki_types::{CertificateDer, UnixTime};

use super::super::ring::Ring;
use super::*;
use crate::hub::now;

const HOST: &str = "operator.logging.svc";
const HOUR: Duration = Duration::from_secs(3600);

fn is_trusted(bundle: &str, server: &CertifiedKey, host: &'static str, at: SystemTime) -> bool {
    let mut roots = rustls::RootCertStore::empty();
    roots.add_parsable_certificates(CertificateDer::pem_slice_iter(bundle.as_bytes()).map(Result::unwrap));
    let verifier = WebPkiServerVerifier::builder_with_provider(Arc::new(roots), crate::tls::provider());
    let at = UnixTime::since_unix_epoch(at.duration_since(SystemTime::UNIX_EPOCH).unwrap());
    verifier.build().unwrap().verify_server_cert(&server.cert[0], &[], &host.try_into().unwrap(), &[], at).is_ok()
}

fn stored(ring: &Ring) -> Option<Ring> {
    Ring::read(&Secret { data: Some(ring.to_data()), ..Secret::default() })
}

#[test]
fn a_stored_ca_vouches_for_its_own_server_under_its_own_name_until_it_expires() {
    let (ring, present) = (Ring::of(Authority::generate(now(), HOUR).unwrap()), SystemTime::now());
    let server = stored(&ring).unwrap().current.issue([HOST.to_owned()]).unwrap();
    assert!(is_trusted(&ring.bundle(), &server, HOST, present));
    assert!(is_trusted(&ring.bundle(), &server, HOST, present - HOUR), "a clock that is behind");
    assert!(!is_trusted(&ring.bundle(), &server, HOST, present + 2 * HOUR));
    assert!(!is_trusted(&ring.bundle(), &server, "other.logging.svc", present));
    assert!(!is_trusted(&Authority::generate(now(), HOUR).unwrap().certificate, &server, HOST, present));
}

#[test]
fn the_bundle_vouches_for_servers_of_every_ca_in_it() {
    let [previous, current, next] = [(); 3].map(|()| Authority::generate(now(), HOUR).unwrap());
    let servers = [&previous, &current, &next].map(|authority| authority.issue([HOST.to_owned()]).unwrap());
    let bundle = Ring { previous: Some(previous), current, next: Some(next) }.bundle();
    assert!(servers.iter().all(|server| is_trusted(&bundle, server, HOST, SystemTime::now())));
    assert!(!bundle.contains("PRIVATE"));
}

#[test]
fn a_damaged_secret_is_not_used() {
    let good = Authority::generate(now(), HOUR).unwrap();
    assert!(stored(&Ring::of(Authority { key: "not a key".to_owned(), ..good.clone() })).is_none());
    assert!(stored(&Ring { next: Some(Authority::default()), ..Ring::of(good) }).is_none());
    assert!(Ring::read(&Secret::default()).is_none());
}
