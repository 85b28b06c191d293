//! TLS configuration: the trusted CAs and the client certificate.

use std::{fs, sync::Arc};

use base64::{Engine, prelude::BASE64_STANDARD};
use kube::{
    client::ConfigExt,
    config::{AuthInfo, Cluster},
};
use rustls::{
    ClientConfig,
    client::Resumption,
    crypto::aws_lc_rs::sign::any_supported_type,
    pki_types::{CertificateDer, PrivateKeyDer, pem::PemObject},
    sign::CertifiedKey,
};
use secrecy::ExposeSecret;

use super::{
    args::given,
    crypto::PROVIDER,
    target::Endpoint,
    verifier::{Verifier, short_rsa_key},
};

/// A client certificate and its key.
pub type Identity = Arc<CertifiedKey>;

/// The TLS settings that do not depend on the user.
pub fn trust(target: &Endpoint) -> Result<ClientConfig, String> {
    // kube uses the process's default provider. Installing fails only if one is installed already.
    PROVIDER.clone().install_default().ok();
    let mut config = kube::Config::new(target.server.clone());
    config.accept_invalid_certs = target.cluster.insecure_skip_tls_verify == Some(true);
    let verifier = match authority(&target.cluster)? {
        Some(_) if config.accept_invalid_certs => {
            return Err("a certificate authority cannot go with insecure-skip-tls-verify; keep one".to_owned());
        }
        Some(pem) => {
            Some(Verifier::new(bundle(&pem)).ok_or("certificate-authority is not a PEM certificate; replace it")?)
        }
        None => None,
    };
    // `None` loads the system's roots, which takes longer than all the rest of a connection.
    config.root_cert = (verifier.is_some() || config.accept_invalid_certs || !target.uses_tls()).then(Vec::new);
    let mut tls = config.rustls_client_config().map_err(|error| format!("{error}; check certificate-authority"))?;
    if let Some(verifier) = verifier {
        tls.dangerous().set_certificate_verifier(Arc::new(verifier));
    }
    // A resumed session would keep the client certificate that a plugin has since replaced.
    tls.resumption = Resumption::disabled();
    Ok(tls)
}

/// The cluster's certificate authority, as PEM.
pub fn authority(cluster: &Cluster) -> Result<Option<Vec<u8>>, String> {
    read("certificate-authority", given(&cluster.certificate_authority), given(&cluster.certificate_authority_data))
}

/// The client certificate that the kubeconfig or the flags give.
pub fn configured_identity(user: &AuthInfo) -> Result<Option<Identity>, String> {
    let chain = read("client-certificate", given(&user.client_certificate), given(&user.client_certificate_data))?;
    let Some(chain) = chain else { return Ok(None) };
    let key_data = user.client_key_data.as_ref().map(ExposeSecret::expose_secret);
    let key = read("client-key", given(&user.client_key), key_data)?;
    identity(&chain, &key.ok_or("the client certificate has no key; add client-key")?).map(Some)
}

pub fn identity(chain: &[u8], key: &[u8]) -> Result<Identity, String> {
    let chain = CertificateDer::pem_slice_iter(chain).collect::<Result<Vec<_>, _>>().unwrap_or_default();
    let leaf = chain.first().ok_or("client-certificate is not a PEM certificate; replace it")?;
    let key = PrivateKeyDer::from_pem_slice(key).ok();
    let key = key.and_then(|key| any_supported_type(&key).ok()).ok_or_else(|| {
        let usable = "RSA of 2048 to 8192 bits, P-256, P-384, P-521 or Ed25519";
        short_rsa_key(leaf).unwrap_or(format!("the client key is not usable; it must be unencrypted PEM: {usable}"))
    })?;
    // rustls's own check cannot parse the X.509 v1 certificates of `openssl x509 -req`, which the API server accepts.
    if let Some(public) = key.public_key()
        && !leaf.windows(public.len()).any(|bytes| bytes == public.as_ref())
    {
        return Err("the client key does not belong to the client certificate; use a matching pair".to_owned());
    }
    Ok(Arc::new(CertifiedKey::new(chain, key)))
}

/// The certificates in `pem`. As in kubectl, a damaged certificate is skipped.
fn bundle(pem: &[u8]) -> Vec<CertificateDer<'static>> {
    let text = String::from_utf8_lossy(pem);
    text.split("-----BEGIN")
        .filter_map(|block| CertificateDer::from_pem_slice(format!("-----BEGIN{block}").as_bytes()).ok())
        .collect()
}

/// Reads a field that is either a file's name or, as `<field>-data`, its content in base64.
fn read(field: &str, file: Option<&str>, data: Option<&str>) -> Result<Option<Vec<u8>>, String> {
    match (file, data) {
        (None, None) => Ok(None),
        (Some(_), Some(_)) => Err(format!("both {field} and {field}-data are set; keep one")),
        (Some(file), None) => {
            // A key pasted where its file's name belongs must not be printed.
            let shown = if file.len() > 200 || file.contains('\n') { "(not a file's name)" } else { file };
            fs::read(file).map(Some).map_err(|error| format!("cannot read {field} {shown}: {error}; check the path"))
        }
        (None, Some(data)) => {
            let decoded = BASE64_STANDARD.decode(data.replace(['\r', '\n'], ""));
            decoded.map(Some).map_err(|_| format!("{field}-data is not base64; encode it again"))
        }
    }
}
