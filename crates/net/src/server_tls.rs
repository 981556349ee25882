//! Loads the certificate with which the server speaks TLS itself.

use std::path::Path;
use std::sync::Arc;

use rustls::ServerConfig;
use rustls::pki_types::pem::PemObject;
use rustls::pki_types::{CertificateDer, PrivateKeyDer};

/// Both files are in PEM. The server's own certificate comes first in its file.
pub fn load(certificate: &Path, key: &Path) -> Result<Arc<ServerConfig>, String> {
    let chain = CertificateDer::pem_file_iter(certificate).and_then(Iterator::collect::<Result<Vec<_>, _>>);
    let chain = chain.map_err(|error| format!("{} cannot be read: {error}", certificate.display()))?;
    if chain.is_empty() {
        return Err(format!("{} has no certificate in PEM", certificate.display()));
    }
    let secret = PrivateKeyDer::from_pem_file(key).map_err(|error| {
        format!("{} cannot be read as a private key in PEM, with no passphrase: {error}", key.display())
    })?;
    let config = ServerConfig::builder_with_provider(rustls::crypto::aws_lc_rs::default_provider().into())
        .with_safe_default_protocol_versions()
        .and_then(|builder| builder.with_no_client_auth().with_single_cert(chain, secret));
    config
        .map(Arc::new)
        .map_err(|error| format!("{} and {} do not work together: {error}", certificate.display(), key.display()))
}
