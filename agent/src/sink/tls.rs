//! The TLS settings of a sink's connections.

use std::sync::{Arc, LazyLock};

use lockrise_api::Protocol;
use rustls::{ClientConfig, RootCertStore};

/// Read by the first `https` request, and shared. The bundled roots serve an image that has none of its own.
static PUBLIC_ROOTS: LazyLock<Arc<RootCertStore>> = LazyLock::new(|| {
    let mut roots = RootCertStore { roots: webpki_roots::TLS_SERVER_ROOTS.to_vec() };
    roots.add_parsable_certificates(rustls_native_certs::load_native_certs().certs);
    Arc::new(roots)
});

/// Which authorities may vouch for a backend.
pub enum Trust {
    PublicRoots,
    Only(Arc<RootCertStore>),
}

impl Trust {
    /// For plain `http`, which should not pay for loading the roots.
    pub fn nobody() -> Self {
        Self::Only(Arc::new(RootCertStore::empty()))
    }

    pub fn client_config(&self, protocol: Protocol) -> Result<Arc<ClientConfig>, rustls::Error> {
        let roots = match self {
            Self::PublicRoots => Arc::clone(&PUBLIC_ROOTS),
            Self::Only(roots) => Arc::clone(roots),
        };
        #[allow(
            deprecated,
            reason = "ring lacks post-quantum key exchange, but is the provider that tonic and kube use"
        )]
        let provider = rustls::crypto::ring::default_provider();
        let mut config = ClientConfig::builder_with_provider(Arc::new(provider))
            .with_safe_default_protocol_versions()?
            .with_root_certificates(roots)
            .with_no_client_auth();
        config.alpn_protocols = match protocol {
            Protocol::Http => vec![b"h2".to_vec(), b"http/1.1".to_vec()],
            Protocol::Grpc => vec![b"h2".to_vec()],
        };
        Ok(Arc::new(config))
    }
}
